/* The timeline of a PyTorch profile: the host's ops and annotations, the GPU's kernels, and the
 * launches that link the two. */
#pragma once

#include "formats/workload/graphs/periods.h"
#include "formats/workload/recording.h"

#include <jansson.h>

/* When an event ran on one of the host's threads. */
typedef struct gs_host_interval {
    double start_us, end_us;
    double duration_us; /* As recorded. The difference of two large times has lost digits. */
    uint32_t thread;
} gs_host_interval;

/* Like strcmp: by thread and then by start, with an event ahead of those that it encloses. */
int gs_order_intervals(const gs_host_interval *a, const gs_host_interval *b);

/* inner starts no earlier than outer. Times are rounded, so its end may lie just outside. */
static inline bool gs_interval_encloses(const gs_host_interval *outer,
                                        const gs_host_interval *inner) {
    return outer->thread == inner->thread && (inner->start_us + inner->end_us) / 2 < outer->end_us;
}

typedef struct gs_host_event {
    gs_host_interval when;
    uint32_t name; /* Among the timeline's names. */
    bool is_annotation;
} gs_host_event;

/* A kernel, a copy or a fill. Any id is NaN if the event lacks it. */
typedef struct gs_gpu_event {
    double op_id, launch_id, device;
    double start_us, duration_us;
    uint32_t name;
    bool is_gemm, is_template; /* The second is a GEMM that torch.compile wrote in Triton. */
} gs_gpu_event;

/* Starts zeroed. */
typedef struct gs_torch_timeline {
    gs_intern_table names;
    gs_host_event *host;
    gs_gpu_event *gpu;
    size_t host_count, host_capacity, gpu_count, gpu_capacity;
    gs_map ops, launches; /* A gs_host_event for each id by which a GPU's event may refer to it. */
    bool is_partial;      /* --step has chosen some windows. */
    gs_periods windows;
} gs_torch_timeline;

/* Keeps what it needs of a complete event, and passes over those of other kinds. */
void gs_add_to_timeline(gs_torch_timeline *timeline, const json_t *event,
                        const gs_host_interval *when);

/* Call it after the last event. step is from --step, or NULL for the whole profile. Names the
 * workload after `file` and what was chosen. */
gs_status gs_choose_windows(gs_torch_timeline *timeline, const char *step, const char *file,
                            gs_recording *out, gs_error *err);

/* The index of the window that holds the middle of an event of the host, or -1. */
int64_t gs_window_of(const gs_torch_timeline *timeline, const gs_host_interval *when);

/* Either may be NULL: a profile may lack the launches of the driver's API, or link a kernel to no
 * op. */
const gs_host_event *gs_op_of(const gs_torch_timeline *timeline, const gs_gpu_event *event);
const gs_host_event *gs_launch_of(const gs_torch_timeline *timeline, const gs_gpu_event *event);

void gs_torch_timeline_free(gs_torch_timeline *timeline);
