/* Continuing a sweep from its own result files. */
#pragma once

#include "input/sweep.h"
#include "results/output.h"
#include "results/record.h"

typedef struct gs_resumption {
    /* Set by the caller. */
    const gs_run *runs; /* One for each device. */
    int run_count;
    const gs_sweep *sweep;
    gs_warn_fn *warn;
    gs_row_fn *visit; /* Gets each row of this sweep that is already there. */
    void *context;
    uint16_t
        *done; /* For each run and then each case, a bit for each provider's slot. Starts zeroed. */
    /* Filled in. */
    int64_t found;
    int64_t unlike;  /* Of those found, the ones with another library version, seed or count. */
    int64_t foreign; /* Rows that are not of this sweep. */
} gs_resumption;

/* Begins the open outputs after their last whole rows. A row of the sweep that only some of them
 * have is copied to the rest. No file is changed unless all can be read. */
gs_status gs_resume(gs_resumption *job, gs_output *outputs, int count, gs_error *err);
