/* Counts a log's calls, and removes those logged twice. AMD's libraries can log one call in several
 * logging layers, and rocBLAS hands calls to hipBLASLt, which logs them again. Each layer is
 * counted separately, and a GEMM's count is the highest of them. */
#pragma once

#include "formats/workload/logs/call.h"
#include "formats/workload/logs/ranks.h"

/* The most detailed layers come first. Where layers repeat a call, the first one's is kept. */
typedef enum gs_log_layer {
    GS_HIPBLASLT_COMMANDS,
    GS_HIPBLASLT_PROFILE,
    GS_ROCBLAS_COMMANDS,
    GS_ROCBLAS_PROFILE,
    GS_HIPBLASLT_TRACE,
    GS_BENCH_RESULTS,
    GS_SINGLE_LAYER, /* For a library that logs each call once. */
    GS_LOG_LAYERS
} gs_log_layer;

/* Starts zeroed. */
typedef struct gs_call_counts {
    gs_intern_table keys;
    gs_intern_table reasons; /* Why calls are unsupported. */
    int64_t *counts;         /* One for each key. */
    gs_map times;            /* A gs_call_times for the id of each key that has some. */
    size_t capacity;
} gs_call_counts;

/* writer is an index into writers. Nothing is recorded until gs_record_call_counts, because the
 * ranks are known only at the end of the log. */
gs_status gs_count_call(gs_call_counts *call_counts, gs_log_layer layer, gs_writers *writers,
                        uint32_t writer, const gs_replay *replay, gs_error *err);

/* Drops the repeats, and records the calls of the writers that are chosen. */
gs_status gs_record_call_counts(gs_call_counts *call_counts, const gs_writers *writers,
                                gs_recording *out, gs_error *err);

void gs_call_counts_free(gs_call_counts *call_counts);
