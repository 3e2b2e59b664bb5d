#include "backend/cpu/cpu.h"

#include "backend/cpu/allowance.h"
#include "backend/cpu/library_threads.h"
#include "backend/cpu/memory.h"
#include "backend/cpu/peaks.h"
#include "backend/cpu/reference.h"
#include "backend/cpu/share.h"
#include "backend/cpu/topk/operator.h"
#include "backend/library.h"
#include "core/text.h"

#include <math.h>
#include <stdlib.h>

static gs_cpu *cpu_of(gs_device *device) {
    return (gs_cpu *)device;
}

/* Twice the last cache still hits in it. The 16 times used here shrink to 4 on the largest. */
static int64_t rotation_bytes(int64_t cache_bytes) {
    return gs_clamp(2048 * GS_MIB, 4 * cache_bytes, 16 * cache_bytes);
}

static int64_t quick_size(const gs_cpu *cpu) {
    int strength = cpu->topology.threads * (cpu->isa->needs ? 8 : 1);
    return strength >= 128 ? 4096 : strength >= 16 ? 2048 : 1024;
}

static void describe(const gs_cpu *cpu, double quota, gs_device_info *info) {
    const gs_topology *topology = &cpu->topology;
    info->units = info->threads = topology->threads;
    /* Libraries' microkernels have up to 48 rows and 64 columns, mostly divisors of those. */
    info->tile_m = 48;
    info->tile_n = 64;
    info->cache_bytes = topology->cache_bytes;
    info->rotation_bytes = rotation_bytes(topology->cache_bytes);
    info->max_copies = 1 << 20;
    info->quick_size = quick_size(cpu);
    info->timers[GS_TIMER_HOST] = true;
    info->default_timer = GS_TIMER_HOST;
    gs_cpu_brand(info->name, sizeof info->name);
    if (!info->name[0]) GS_FORMAT(info->name, "CPU");
    GS_FORMAT(info->details, "%d thread%s on %d core%s, %s of cache", topology->threads,
              topology->threads == 1 ? "" : "s", topology->cores, topology->cores == 1 ? "" : "s",
              gs_bytes_text((double)topology->cache_bytes).text);
    gs_describe_features(cpu->features, info->details, sizeof info->details);
    double allowed = fmin(topology->hardware_threads, quota);
    if (topology->threads > allowed)
        GS_FORMAT(info->caution, "%d threads exceed the %g CPUs that this process may use",
                  topology->threads, allowed);
}

static void cpu_close(gs_device *device) {
    if (!device) return;
    gs_pool_free(cpu_of(device)->pool);
    free(device);
}

static gs_status cpu_open(const gs_device_options *options, bool library_worker, gs_device **out,
                          gs_device_info *info, gs_error *err) {
    GS_TRY(gs_refuse_pjrt_options(options, err));
    GS_TRY(gs_take_share_of_machine(options, info, err));
    int sharers = 1 + options->neighbours;
    double quota = gs_cpu_quota("") / sharers;
    gs_cpu found = {
        .features = gs_cpu_features(), .has_quota = isfinite(quota), .sharers = sharers};
    GS_TRY(gs_choose_isa(options->isa, found.features, &found.isa, err));
    GS_TRY(gs_read_topology(options->threads, quota, &found.topology, err));
    GS_TRY(gs_pool_create(found.topology.threads, found.topology.cpus, &found.pool, err));
    gs_cpu *cpu = malloc(sizeof *cpu);
    if (!cpu) {
        gs_pool_free(found.pool);
        return gs_out_of_memory(err);
    }
    *cpu = found;
    if (library_worker)
        gs_prepare_library_threads(&cpu->topology);
    else
        gs_confine_thread(0, cpu->topology.cpus, 1);
    describe(cpu, quota, info);
    *out = (gs_device *)cpu;
    return GS_OK;
}

static void *cpu_context(gs_device *device) {
    return device;
}

static gs_pool *cpu_host_pool(gs_device *device) {
    return cpu_of(device)->pool;
}

static int64_t cpu_free_bytes(gs_device *device, const gs_gemm *gemm) {
    (void)gemm;
    /* The rest is for the checks and for a library's own buffers. */
    return gs_max(0, gs_available_bytes("") / cpu_of(device)->sharers - 128 * GS_MIB);
}

static gs_status cpu_allocate(gs_device *device, const gs_gemm *gemm, gs_operand operand,
                              const gs_matrix *shape, int64_t copies, gs_buffer **out,
                              gs_error *err) {
    (void)gemm;
    if (operand == GS_OPERAND_COUNT)
        return gs_cpu_allocate_workspace(cpu_of(device), gs_matrix_bytes(shape), out, err);
    return gs_cpu_allocate(cpu_of(device), gs_matrix_bytes(shape), copies, out, err);
}

static void cpu_peak_tflops(gs_device *device, gs_dtype math, double seconds, gs_peak *out) {
    gs_cpu_peak_tflops(cpu_of(device), math, seconds, out);
}

static void cpu_peak_gbps(gs_device *device, gs_peak *out) {
    gs_cpu_peak_gbps(cpu_of(device), out);
}

static void cpu_reference(gs_device *device, double *time_us, int64_t *throttled_periods) {
    *throttled_periods = cpu_of(device)->has_quota ? gs_throttled_periods("") : 0;
    *time_us = gs_cpu_reference_us(cpu_of(device));
}

static void cpu_loosen_threads(gs_device *device) {
    gs_cpu *cpu = cpu_of(device);
    if (cpu->pinned_by_us) gs_confine_thread(0, cpu->topology.cpus, cpu->topology.threads);
    cpu->pinned_by_us = false;
}

static bool cpu_pin_threads(gs_device *device) {
    gs_cpu *cpu = cpu_of(device);
    /* Our own team, and one that OpenMP has bound, is pinned already. */
    if (!gs_caller_is_pinned()) cpu->pinned_by_us = gs_pin_library_threads(&cpu->topology);
    return gs_caller_is_pinned() && cpu->topology.threads <= cpu->topology.hardware_threads;
}

static double cpu_waited_us(gs_device *device) {
    (void)device;
    return gs_threads_waited_us();
}

static gs_status plan_nothing(void *state, const gs_case *problem, gs_plan_info *info, void **plan,
                              gs_error *err) {
    (void)state, (void)problem, (void)info, (void)err;
    *plan = NULL;
    return GS_OK;
}

/* It wakes no thread, as the smallest GEMMs do not either. */
static gs_status launch_nothing(void *plan, const gs_operands *operands, gs_error *err) {
    (void)plan, (void)operands, (void)err;
    return GS_OK;
}

static const gs_operator empty = {plan_nothing, launch_nothing, free};

static const gs_provider_entry providers[] = {
    {"native", NULL, false, &gs_native_provider, &gs_native_topk},
    {"openblas", NULL, true, &gs_openblas_provider, NULL},
    {"blis", NULL, true, &gs_blis_provider, NULL},
    {"mkl", NULL, true, &gs_mkl_provider, NULL},
    {"onednn", NULL, true, &gs_onednn_provider, NULL},
    {"cblas", "PATH", true, &gs_cblas_provider, NULL},
    {0},
};

static const gs_provider_entry library = {"", NULL, true, &gs_library_provider, NULL};

const gs_backend gs_cpu_backend = {
    .kind = "cpu",
    .providers = providers,
    .library = &library,
    .empty = &empty,
    .open = cpu_open,
    .close = cpu_close,
    .context = cpu_context,
    .host_pool = cpu_host_pool,
    .free_bytes = cpu_free_bytes,
    .allocate = cpu_allocate,
    .release = gs_cpu_release,
    .address = gs_cpu_address,
    .map = gs_cpu_map,
    .replicate = gs_cpu_replicate,
    .peak_tflops = cpu_peak_tflops,
    .peak_gbps = cpu_peak_gbps,
    .reference = cpu_reference,
    .loosen_threads = cpu_loosen_threads,
    .pin_threads = cpu_pin_threads,
    .waited_us = cpu_waited_us,
};
