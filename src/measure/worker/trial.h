/* One provider on one case, inside a worker: its plan, its operands, and their launches. */
#pragma once

#include "measure/protocol.h"
#include "measure/verify/checker.h"

/* The worker's open device. */
typedef struct gs_station {
    const gs_backend *backend;
    gs_device *device;
    gs_device_info info;
    gs_pulse *pulse;
    gs_checker checker;
    bool is_library_worker;
} gs_station;

/* Starts zeroed. */
typedef struct gs_trial {
    const gs_station *station;
    const gs_provider *provider; /* NULL unless it is a GEMM. */
    gs_operator kernel;
    gs_case problem;
    gs_gemm gemm;
    gs_product shapes;
    void *plan;
    uint64_t seed;
    gs_findings findings;
    gs_rotation rotation;
    int64_t set;      /* The one that the next launch uses. */
    int64_t launches; /* On the timed operands. */
    double waited_before_us;
    gs_buffer *buffers[GS_OPERAND_COUNT], *workspace; /* NULL where the op has none. */
    uint64_t digests[2];                              /* Of A and B as filled. */
} gs_trial;

/* Plans and allocates. The empty op needs no entry. Call gs_trial_release afterwards, whatever the
 * status. */
gs_status gs_trial_start(gs_trial *trial, const gs_station *station, const gs_provider_entry *entry,
                         void *state, const gs_trial_request *request, gs_error *err);
void gs_trial_release(gs_trial *trial);

/* Gives every set the operands of the first, out of the cache. */
gs_status gs_trial_replicate(gs_trial *trial, gs_error *err);

/* GS_WRONG if a launch has used more than its plan asked for. */
gs_status gs_trial_check_workspace(const gs_trial *trial, gs_error *err);

/* The copy of an operand that belongs to a set. */
int64_t gs_trial_copy(const gs_trial *trial, int operand, int64_t set);

/* NULL if the back end offers none. */
gs_pool *gs_station_pool(const gs_station *station);
