/* Loads any file that describes GEMMs as cases that replay them, grouped into steps. */
#pragma once

#include "formats/config/axes.h"
#include "formats/workload/reader.h"

/* NULL and 0 stand for an option that was not given. */
typedef struct gs_workload_options {
    const char *from, *step;
    json_t *dims;
    gs_rank_choice rank;
    int64_t tp, largest;
    const char *model_flag; /* The name of a given flag that applies only to models. */
    gs_phase phase;
    int assume_llama; /* 0 or 1. */
    json_t *quantize; /* A list of texts that gs_parse_quantize takes. */
} gs_workload_options;

/* Also reads a config. inform receives what was read and what was left out. Call gs_sweep_free
 * whatever the status. */
gs_status gs_load_cases(const char *path, const gs_workload_options *options,
                        const gs_overrides *overrides, gs_warn_fn *warn, gs_warn_fn *inform,
                        gs_sweep *out, gs_error *err);

/* Makes a step of each combination of the flags' values, brings each step's cases together, and
 * merges those that the flags have made the same. Cases of no workload stay as they are. inform
 * receives what the flags have left out. */
gs_status gs_arrange_steps(gs_sweep *sweep, const gs_overrides *overrides, gs_warn_fn *inform,
                           gs_error *err);

/* Keeps the cases of each step, or of a plain config, that have the most operations in all. */
void gs_keep_largest(gs_sweep *sweep, int64_t count, gs_warn_fn *inform);
