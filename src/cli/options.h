/* The command line. One table gives the parser and the help. */
#pragma once

#include "input/axes.h"
#include "measure/measure.h"
#include "results/lines.h"
#include "workload/workload.h"

typedef enum gs_command {
    GS_RUN = 1,
    GS_DEVICES = 2,
    GS_SHAPES = 4,
    GS_TRACE = 8,
    GS_TIMERS = 16,
    GS_ROOFLINE = 32,
    GS_REPORT = 64,
    GS_COMPARE = 128,
    GS_INSPECT = 256,
    GS_PEAK = 512,
    GS_SOAK = 1024,
    GS_FLEET = 2048,
} gs_command;

enum { GS_MAX_OUTPUTS = 8, GS_MAX_FILTERS = 16 };

/* Which devices --device names. */
typedef enum gs_reach { GS_ONE_DEVICE, GS_ALL_DEVICES, GS_LOCAL_DEVICE } gs_reach;

/* For accepting a cluster. 0 and NULL were not given. */
typedef struct gs_acceptance {
    double duration_s, interval_s, min_tflops, expected_soak_s;
    int64_t expected_devices;
    const char *expected_hosts; /* A path. */
    gs_reach reach;
} gs_acceptance;

typedef struct gs_options {
    gs_command command;
    bool help, version;

    const char *config;
    json_t *shapes; /* Lists of [M, N, K], or NULL. */
    gs_overrides overrides;
    gs_workload_options workload;
    bool quick;
    gs_op op;

    gs_device_options device;
    bool shard_axis_given, shards_given;
    json_t *providers; /* Names, or NULL. */
    const char *device_table;
    bool known, skip_benchmark;

    json_t *targets, *shard_counts; /* Lists, or NULL. */
    double network_gbps;            /* 0 if not given. */

    json_t *inputs;          /* Paths of files to read, or NULL. */
    double threshold, drift; /* Shares. The drift is NaN if not given. */
    gs_acceptance acceptance;
    bool force;

    bool single_launch;
    int timer;                                /* A gs_timer, or GS_AUTOMATIC. */
    int cache;                                /* A gs_cache, or GS_AUTOMATIC. */
    int64_t warmup, prof_iter;                /* Or GS_AUTOMATIC. */
    double min_time_s, max_time_s, timeout_s; /* 0 if not given. */
    int64_t seed;
    int64_t candidate;       /* Or GS_AUTOMATIC. */
    const char *timing_flag; /* One that was given and that says how to time. */

    const char *kernel, *arch; /* Or NULL. */

    const char *rows_path;      /* Of an earlier `timers`, or NULL. */
    const char *measuring_flag; /* One that was given and that only a measurement can obey. */
    const char *trace_path;
    const char *match;                 /* Or NULL. */
    const char *where[GS_MAX_FILTERS]; /* Each is KEY=TEXT. */
    int where_count;

    gs_row_format format;
    const char *outputs[GS_MAX_OUTPUTS]; /* Files of rows. */
    const char *pages[GS_MAX_OUTPUTS];   /* Files for people. */
    json_t *output_names;                /* Keeps those alive that were made for this rank. */
    int output_count, page_count;
    bool resume;
} gs_options;

/* argv[0] is skipped. Call gs_options_free afterwards, whatever the status. */
gs_status gs_parse_options(gs_command command, int argc, char **argv, gs_options *out,
                           gs_error *err);
void gs_options_free(gs_options *options);

void gs_print_options(FILE *out, gs_command command);
