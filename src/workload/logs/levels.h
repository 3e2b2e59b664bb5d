/* AMD's libraries can log one call several ways, and rocBLAS hands calls to hipBLASLt, which logs
 * them again. Each way is counted apart, and a GEMM ran as often as the highest count says. */
#pragma once

#include "workload/logs/call.h"

/* Those that say the most come first, and theirs is the account that is kept. */
typedef enum gs_log_level {
    GS_HIPBLASLT_COMMANDS,
    GS_HIPBLASLT_PROFILE,
    GS_ROCBLAS_COMMANDS,
    GS_ROCBLAS_PROFILE,
    GS_HIPBLASLT_TRACE,
    GS_BENCH_RESULTS,
    GS_LOG_LEVELS,
    GS_ONLY_LEVEL /* Of a library that logs a call once. */
} gs_log_level;

/* Starts zeroed. */
typedef struct gs_levels {
    gs_keys accounts;
    int64_t *counts; /* For each of accounts. */
    size_t capacity;
} gs_levels;

/* A call at GS_ONLY_LEVEL goes straight to out. The rest wait for gs_settle_levels. */
gs_status gs_add_at_level(gs_levels *levels, gs_log_level level, const gs_replay *replay,
                          gs_recording *out, gs_error *err);

gs_status gs_settle_levels(const gs_levels *levels, gs_recording *out, gs_error *err);

void gs_levels_free(gs_levels *levels);
