/* From any file that holds GEMMs to the cases that replay them. */
#pragma once

#include "input/axes.h"
#include "workload/reader.h"

/* NULL and 0 stand for an option that was not given. */
typedef struct gs_workload_options {
    const char *from;
    json_t *dims;
    int64_t tp, largest;
    const char *model_flag; /* One that was given and that only a model obeys. */
    gs_phase phase;
    bool assume_llama;
} gs_workload_options;

/* Takes a config too. tell receives what was read and what was left out. Call gs_sweep_free
 * whatever the status. */
gs_status gs_load_cases(const char *path, const gs_workload_options *options,
                        const gs_overrides *overrides, gs_warn_fn *warn, gs_warn_fn *tell,
                        gs_sweep *out, gs_error *err);
