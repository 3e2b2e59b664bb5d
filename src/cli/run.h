/* What the two files of `run` share. */
#pragma once

#include "cli/options.h"
#include "engine/session.h"

typedef struct gs_run_options {
    gs_io_options io;
    gs_case_options cases;
    gs_device_choice devices;
    gs_method_options method;
    /* The values of --threads and --cache, or NULL. The run is repeated for each pair. */
    json_t *thread_counts, *cache_modes;
    gs_load load;              /* Plain if not given. */
    int64_t warmup, prof_iter; /* Or GS_AUTOMATIC. */
    double min_time_s;         /* 0 if not given. */
    double threshold;          /* A share of 1. */
    bool single_launch, gate, skip_benchmark, resume, print_kept, totals, calibrate;
} gs_run_options;

/* How many times the cases are measured: once for each count of threads and each cache mode. */
size_t gs_count_passes(const gs_run_options *options);

/* The options with the threads and the cache mode of that pass. */
gs_run_options gs_options_of_pass(const gs_run_options *options, size_t pass);

/* quick says that the sweep is the default one. */
gs_status gs_choose_run_method(const gs_run_options *options, const gs_sweep *sweep, bool quick,
                               const gs_device_context *dev, gs_method *out, gs_error *err);

int gs_run_main(const void *given);
