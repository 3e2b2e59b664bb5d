/* The sets of options that several commands share. Each command's own are in its file. */
#pragma once

#include "cli/command.h"
#include "engine/measure.h"
#include "formats/workload/workload.h"

/* Which cases to run. */
typedef struct gs_case_options {
    const char *config;
    char bundled_config[PATH_MAX]; /* config points here if the user named a bundled one. */
    json_t *shapes;                /* A list of [M, N, K], or NULL. */
    gs_overrides overrides;
    gs_workload_options workload;
    bool quick;
    gs_op op;
} gs_case_options;

/* Which devices --device names. */
typedef enum gs_device_scope { GS_ONE_DEVICE, GS_ALL_DEVICES, GS_LOCAL_DEVICE } gs_device_scope;

/* Where to run the cases. 0 and NULL were not given. */
typedef struct gs_device_choice {
    gs_device_options device;
    gs_device_scope scope;
    json_t *providers; /* A list of names. */
    const char *device_table;
    double timeout_s;
    int64_t expected_devices;
} gs_device_choice;

/* How to time the cases. */
typedef struct gs_method_options {
    int timer, cache;  /* A gs_timer and a gs_cache, or GS_AUTOMATIC. */
    double max_time_s; /* 0 if not given. */
    int64_t seed;
    int64_t candidate; /* Or GS_AUTOMATIC. */
} gs_method_options;

/* The flags of gs_case_set that a command leaves out if it runs no grouped GEMM. */
#define GS_GROUPED_GEMM_FLAGS "--op --groups --group-rows --routing --experts-per-token"

extern const gs_option_set gs_case_set, gs_workload_set;         /* In a gs_case_options. */
extern const gs_option_set gs_device_choice_set, gs_backend_set; /* In a gs_device_choice. */
extern const gs_option_set gs_method_set;                        /* In a gs_method_options. */
extern const gs_option_set gs_output_set;                        /* In a gs_io_options. */

/* Fills the sets whose rows come from the table of axes and from the back ends. */
void gs_gather_options(void);

/* Parsers for the commands' own rows. The first takes a gs_io_options. */
gs_option_parser gs_output_option;
gs_option_parser gs_rate_option;  /* double */
gs_option_parser gs_where_option; /* json_t *, a list of KEY=TEXT */

gs_option_parser gs_counts_option;  /* json_t *, a rising list of numbers, which ranges may give */
gs_option_parser gs_network_option; /* double, in GB/s */
gs_option_parser gs_add_quantize;   /* Adds one type to a json_t *, a list of texts. */

enum { GS_DEFAULT_NETWORK_GBPS = 50 };
#define GS_NETWORK_HELP "each device's rate beyond its own links: 400Gb/s (default), 50GB/s..."

/* clang-format off */
#define GS_DEVICE_TABLE_OPTION(member)                                                             \
    {"--device-table", "FILE", "add to the table of peaks, or override it, from CSV or JSON",      \
        gs_text_option, member, .traits = GS_NAMES_INPUT, .expected = "one file"}
/* clang-format on */

extern const char *const gs_assumed_families[2];
#define GS_ASSUME_OPTION(member)                                                                   \
    {                                                                                              \
        "--assume", "llama", "read a model of an unknown family as a Llama", gs_choice_option,     \
            member, GS_CHOICES(gs_assumed_families), .least = 1                                    \
    }

/* For a list of counts, where a user may have written 4,096 for 4096. */
gs_status gs_check_thousands(const char *text, const char *flag, gs_error *err);

enum { GS_MOST_EXPECTED_DEVICES = 4096 };

#define GS_CACHE_HELP                                                                              \
    "cold (default) keeps all operands out of the cache, weights (the default for decode) keeps "  \
    "only B out, and warm lets all stay"

#define GS_TOTALS_HELP "print each step's total on standard output, in place of the cases"

#define GS_DEFAULT_THRESHOLD 0.05
