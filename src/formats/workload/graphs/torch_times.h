/* Shares out the time of a PyTorch profile among its GEMMs and its other ops. */
#pragma once

#include "formats/workload/graphs/torch_events.h"

/* An op that counts as a GEMM, or a compilation by torch.compile. No call lies within another. */
typedef struct gs_torch_call {
    gs_host_interval when;
    const char *name; /* Of its op. NULL for a compilation, whose time is no part of the run. */
    int cases;        /* How many cases it has: 0 if it is unsupported, and 2 for fused experts. */
    /* The results. */
    double times_us[2]; /* Of each case, or NaN. */
    bool has_kernels, is_tfloat32;
} gs_torch_call;

/* calls are in the order of gs_order_intervals. Both functions fill in their results, and add the
 * profile's other times to out. */

/* A call's time is that of the kernels that it launched. Any other GEMM kernel is unsupported. */
void gs_time_gpu_calls(gs_torch_timeline *timeline, gs_torch_call *calls, size_t count,
                       gs_recording *out);

/* A call's time is its own, with the ops within it. Reorders the timeline's events. */
void gs_time_cpu_calls(gs_torch_timeline *timeline, gs_torch_call *calls, size_t count,
                       gs_recording *out);
