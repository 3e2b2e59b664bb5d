/* The results of many devices, merged and given verdicts. docs/fleet.md has the rules. NULL and NaN
 * mean unknown. Strings are interned, so equal strings have equal pointers. */
#pragma once

#include "base/intern_table.h"
#include "model/health.h"
#include "model/row.h"

/* In order of severity. */
typedef enum gs_fleet_verdict {
    GS_FLEET_OK,
    GS_FLEET_MISSING,
    GS_FLEET_SLOW,
    GS_FLEET_FAILED,
    GS_FLEET_WRONG,
    GS_FLEET_VERDICTS
} gs_fleet_verdict;

extern const char *const gs_fleet_verdict_names[GS_FLEET_VERDICTS];

/* The command that measured. Each says more about sustained speed than the one before. */
typedef enum gs_test_kind { GS_TEST_RUN, GS_TEST_PEAK, GS_TEST_SOAK, GS_TEST_KINDS } gs_test_kind;

extern const char *const gs_test_names[GS_TEST_KINDS];

enum {
    GS_FEWEST_FOR_MEDIAN = 3,
    GS_NOISE_SIGMAS = 5 /* Noise exceeds this once in three million cases. */
};

/* What a device was asked to do: a row's identity, but without the shape for `peak`. */
typedef struct gs_task {
    gs_test_kind test;
    uint32_t number; /* In the order of reading. */
    gs_op op;
    gs_dtype dtype;
    bool is_plain;        /* A GEMM with neither groups nor weights that alone are quantised. */
    const char *name;     /* "bfloat16 8192x8192x8192 NN" */
    const char *provider; /* NULL if the rows name none. */
    const char *method;   /* "cublaslt, event timer, cold cache" */
    /* The handicap that all of the task's rows have, or NULL. It follows the provider in method. */
    const char *handicap;
    const char *plain_method; /* Without the handicap. */
    double operations;
} gs_task;

enum {
    GS_POWER_LIMIT,
    GS_CLOCK,
    GS_POWER,
    GS_TEMPERATURE,
    GS_THROTTLED,
    GS_CONCURRENCY,
    GS_METRICS
};
enum {
    GS_THROTTLING,
    GS_DRIVER,
    GS_LIBRARY,
    GS_KERNEL_NAME,
    GS_PACKING,
    GS_GROUPING,
    GS_PROGRAM,
    GS_LABELS
};

/* The telemetry and the software versions that may explain a rate. */
typedef struct gs_test_conditions {
    double metrics[GS_METRICS];
    const char *labels[GS_LABELS];
} gs_test_conditions;

/* The devices of one model that did one task, in the same math and for the same duration. */
typedef struct gs_peer_group {
    const gs_task *task;
    const char *model, *math;
    const char *name;  /* "30m soak of bfloat16 8192x8192x8192 NN" */
    const char *setup; /* The model and the method. */
    double duration_s;
    size_t devices;   /* Those that have a rate. */
    double reference; /* The median rate; with two devices, the higher rate. */
    double low, high; /* Rates. */
    double sigma;     /* From the median absolute deviation, as a share of the reference. */
    double least_checked_percent;
    gs_test_conditions typical; /* The median of each metric, and the most common of each label. */
} gs_peer_group;

typedef struct gs_soak_interval {
    float elapsed_s, load_s, tflops;
    bool throttled, wrong;
} gs_soak_interval;

typedef enum gs_result_role {
    GS_ROLE_PRIMARY,
    GS_ROLE_REPEAT,     /* It counts, but another result gives the device's rate. */
    GS_ROLE_SUPERSEDED, /* A re-test superseded it. */
    GS_ROLE_OLD_CARD    /* It is from a card that has since been replaced. */
} gs_result_role;

/* The result of one task on one device in one run. */
typedef struct gs_test_result {
    const char *host, *device_id, *uuid, *run, *model, *math, *reason, *warnings, *file;
    const char *serial, *command;
    gs_health health_before, health_after;
    const gs_task *task; /* NULL for a failure before any task. */
    const gs_peer_group *peers;
    size_t entry, order; /* The index of its device while grouping, and its place in the input. */
    gs_outcome status;
    gs_result_role role;
    bool is_final; /* False for a soak that has only intervals. */
    bool reported_slow;
    const char *dip; /* Describes a fall in a soak's rate that makes the device slow, or NULL. */
    double rank;
    double began, ended; /* Seconds since 1970. */
    double rate;         /* TFLOPS; or launches a second, for an op that is not a GEMM. */
    double best_rate;    /* The top of the rate's 95% interval. */
    double duration_s, elapsed_s, min_tflops, checked_percent;
    gs_test_conditions conditions;
    gs_soak_interval *intervals;
    size_t interval_count, interval_capacity;
} gs_test_result;

typedef enum gs_entry_kind { GS_ENTRY_DEVICE, GS_ENTRY_BAD_FILE, GS_ENTRY_ABSENT } gs_entry_kind;

/* A line of the output: a device, an unreadable file, or an absent host or device. */
typedef struct gs_fleet_entry {
    gs_entry_kind kind;
    const char *host, *device_id, *uuid, *model, *file;
    bool host_is_guess;  /* The host was guessed from a file's name. */
    const char *removal; /* The evidence that the device has left the host, or NULL. */
    bool has_moved;      /* To another host. */
    double rank, began, ended;
    gs_test_result *results;
    size_t result_count;
    gs_fleet_verdict verdict;
    const gs_test_result *shown; /* The result whose rate is reported, or NULL. */
    size_t rate_count, compared_count;
    double worst_ratio;
    const char *reason, *differences, *note;
} gs_fleet_entry;

typedef struct gs_fleet_criteria {
    double threshold;     /* A share of the peers' median. */
    double min_tflops;    /* Or 0. */
    gs_dtype floor_dtype; /* The type that min_tflops applies to. */
    bool has_floor_dtype;
    bool floor_is_for_plain; /* It passes over the tasks that are not plain. */
    double soak_s;           /* The shortest soak that each device must have finished, or 0. */
    int64_t devices;         /* Expected on each host, or 0. */
    const char *host_list;   /* A path, or NULL. */
} gs_fleet_criteria;

/* Starts zeroed, except for the criteria. */
typedef struct gs_fleet {
    gs_fleet_criteria criteria;
    json_t *texts;          /* The interned strings. */
    json_t *files;          /* The paths that were read, except files of `fleet`'s own output. */
    json_t *passed_over;    /* Path -> why the file was not read. */
    json_t *expected_hosts; /* Host name -> whether anything was found for the host. */
    json_t *unlisted_hosts; /* The keys are the hosts that have results but were not expected. */
    gs_task **tasks;
    gs_test_result *results;
    gs_peer_group *groups;
    gs_fleet_entry *entries; /* Sorted by host and device when the merge ends. */
    size_t task_count, result_count, group_count, entry_count;
    size_t task_capacity, result_capacity, entry_capacity;
    bool has_accelerators;
    size_t most_devices, fewest_devices; /* Among the hosts that wrote a file. */
    const char *fewest_on;               /* The host that has fewest_devices. */
    size_t counts[GS_FLEET_VERDICTS];
} gs_fleet;

/* paths is a list of files and folders. */
gs_status gs_merge_fleet(gs_fleet *fleet, const json_t *paths, gs_error *err);
void gs_fleet_free(gs_fleet *fleet);

/* Formats text of any length as valid UTF-8, and interns it: the fleet owns it. NULL if empty. */
const char *gs_fleet_text(const gs_fleet *fleet, const char *format, ...) GS_PRINTF(2, 3);

/* The index just past the last entry of the host of entries[first]. */
size_t gs_end_of_host(const gs_fleet *fleet, size_t first);

static inline bool gs_fleet_has_passed(const gs_fleet *fleet) {
    return fleet->counts[GS_FLEET_OK] == fleet->entry_count;
}

/* Whether the result counts towards its device's verdict. */
static inline bool gs_is_current(const gs_test_result *result) {
    return result->role <= GS_ROLE_REPEAT;
}

/* Whether the result gives the rate at which its device is compared with its peers. */
bool gs_has_primary_rate(const gs_test_result *result);

/* The result's rate over its peers' rate; NaN if either is unknown. */
double gs_ratio_of(const gs_test_result *result);

/* NaN unless the task is a GEMM. */
double gs_tflops_of(const gs_task *task, double rate);
