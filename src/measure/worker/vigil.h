/* A soak, inside a worker: launches without a pause, whose outputs must all have the same bits. */
#pragma once

#include "measure/worker/spot_checks.h"
#include "measure/worker/trial.h"

/* Starts zeroed. */
typedef struct gs_vigil {
    gs_trial *trial;
    unsigned char *expected; /* A verified C, on the host. */
    uint64_t digest;         /* Of that. */
    gs_spot_checks checks;
    int64_t launches;
} gs_vigil;

/* On a prepared trial. Fails unless the provider repeats a right output bit for bit. */
gs_status gs_vigil_begin(gs_vigil *vigil, gs_trial *trial, gs_error *err);

/* Goes on for about that long, and at least one launch. A wrong output is only tallied. */
gs_status gs_vigil_keep(gs_vigil *vigil, gs_timer timer, double seconds, gs_tally *out,
                        gs_error *err);

void gs_vigil_end(gs_vigil *vigil);
