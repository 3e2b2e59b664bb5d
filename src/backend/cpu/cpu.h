/* The CPU back end: the open device, and what the back end's files offer each other. */
#pragma once

#include "backend/cpu/isa.h"
#include "backend/cpu/peak_loops.h"
#include "backend/providers.h"
#include "base/topology.h"

extern const gs_backend gs_cpu_backend;

/* The fastest trial so far on all threads, and on a single thread. See peaks.c. */
typedef struct gs_arithmetic_peak {
    const gs_peak_loop *loop;
    double tflops, per_cycle;
    double single_rate, single_per_cycle;
} gs_arithmetic_peak;

/* The open device, and the context of its providers' gs_target. */
typedef struct gs_cpu {
    gs_topology topology;
    unsigned features;
    const gs_isa *isa;
    gs_pool *pool;
    bool has_quota;
    bool pinned_caller;  /* In a library's worker: pin_threads has pinned the calling thread. */
    int devices_on_host; /* That share the memory and the CPU quota, this one included. */
    gs_arithmetic_peak peaks[GS_DTYPE_COUNT];
    gs_buffer *bandwidth_buffer; /* What gs_cpu_peak_gbps reads. Allocated on first use. */
} gs_cpu;

static inline const gs_cpu *gs_cpu_of(const gs_target *target) {
    return target->context;
}

extern const gs_provider gs_native_provider, gs_openblas_provider, gs_blis_provider,
    gs_mkl_provider, gs_cblas_provider, gs_onednn_provider, gs_ggml_provider,
    gs_ggml_stored_provider;

extern const gs_operator gs_native_topk;

/* Binds the process, before it has threads, to the CPUs that options name: the whole machine, a
 * NUMA node or a list of cores. Sets info's id. If the node is absent, info lists those that
 * exist. */
gs_status gs_bind_to_cpus(const gs_device_options *options, gs_device_info *info, gs_error *err);

/* Measures the arithmetic peak: the best of all trials so far, or NaN if the threads never had
 * their cores to themselves. */
void gs_cpu_peak_tflops(gs_cpu *cpu, gs_dtype math, double seconds, gs_peak *out);

/* Measures the memory bandwidth with one streaming read. */
void gs_cpu_peak_gbps(gs_cpu *cpu, gs_peak *out);

/* Times the reference loop on every thread at once: about half a millisecond at 3 GHz. */
double gs_cpu_reference_us(gs_cpu *cpu);

/* Whether an x86 core ran the loop at a rate that it can have to itself: two instructions in a
 * cycle, or one, or one in two, and so on. */
bool gs_is_full_issue_rate(const gs_peak_loop *loop, double operations_per_cycle);
