#include "backend/cpu/cpu.h"

#include "backend/cpu/library_threads.h"
#include "backend/cpu/memory.h"
#include "backend/cpu/providers/vendor_lib.h"
#include "backend/library.h"
#include "backend/python/python.h"
#include "base/cgroup.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static gs_cpu *cpu_of(gs_device *device) {
    return (gs_cpu *)device;
}

/* Operands of twice the size of the last-level cache still hit in it. So this is 16 times the size,
 * falling to 4 times for the largest caches. */
static int64_t rotation_bytes(int64_t cache_bytes) {
    return gs_clamp(2048 * GS_MIB, 4 * cache_bytes, 16 * cache_bytes);
}

static int64_t default_sweep_size(const gs_cpu *cpu) {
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
    info->default_sweep_size = default_sweep_size(cpu);
    info->timers[GS_TIMER_HOST] = true;
    info->default_timer = GS_TIMER_HOST;
    gs_cpu_brand(info->name, sizeof info->name);
    if (!info->name[0]) GS_FORMAT(info->name, "CPU");
    GS_FORMAT(info->details, "%d thread%s on %d core%s, %s of cache", topology->threads,
              gs_plural(topology->threads), topology->cores, gs_plural(topology->cores),
              gs_bytes_text((double)topology->cache_bytes).text);
    gs_describe_features(cpu->features, info->details, sizeof info->details);
    double allowed = fmin(topology->hardware_threads, quota);
    if (topology->threads > allowed)
        GS_FORMAT(info->caution, "%d threads exceed the %g CPUs that this process may use",
                  topology->threads, allowed);
}

static void cpu_close(gs_device *device) {
    if (!device) return;
    gs_cpu_release(cpu_of(device)->bandwidth_buffer);
    gs_pool_free(cpu_of(device)->pool);
    free(device);
}

static gs_status cpu_open(const gs_device_options *options, bool library_worker, gs_device **out,
                          gs_device_info *info, gs_error *err) {
    GS_TRY(gs_refuse_other_options(&gs_cpu_backend, options, err));
    GS_TRY(gs_bind_to_cpus(options, info, err));
    int devices_on_host = 1 + options->neighbours;
    double quota = gs_cpu_quota("") / devices_on_host;
    gs_cpu found = {.features = gs_cpu_features(),
                    .has_quota = isfinite(quota),
                    .devices_on_host = devices_on_host};
    GS_TRY(gs_choose_isa(options->isa, found.features, &found.isa, err));
    GS_TRY(gs_read_topology(options->threads, quota, &found.topology, err));
    GS_TRY(gs_pool_create(found.topology.threads, found.topology.cpus, &found.pool, err));
    gs_cpu *cpu = gs_copy_of(&found, sizeof found);
    if (library_worker)
        gs_prepare_library_threads(&cpu->topology);
    else
        gs_confine_thread(0, cpu->topology.cpus, 1);
    describe(cpu, quota, info);
    *out = (gs_device *)cpu;
    return GS_OK;
}

static gs_pool *cpu_host_pool(gs_device *device) {
    return cpu_of(device)->pool;
}

static int64_t cpu_free_bytes(gs_device *device, const gs_gemm *gemm) {
    (void)gemm;
    /* The rest is for the checks and for a library's own buffers. */
    return gs_max(0, gs_available_bytes("") / cpu_of(device)->devices_on_host - 128 * GS_MIB);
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

static void cpu_unpin_threads(gs_device *device) {
    gs_cpu *cpu = cpu_of(device);
    if (cpu->pinned_caller) gs_confine_thread(0, cpu->topology.cpus, cpu->topology.threads);
    cpu->pinned_caller = false;
}

static bool cpu_pin_threads(gs_device *device) {
    gs_cpu *cpu = cpu_of(device);
    /* Our own pool, and threads that OpenMP has bound, are pinned already. */
    if (!gs_caller_is_pinned()) cpu->pinned_caller = gs_pin_library_threads(&cpu->topology);
    return gs_caller_is_pinned() && cpu->topology.threads <= cpu->topology.hardware_threads;
}

static double cpu_waited_us(gs_device *device) {
    (void)device;
    return gs_threads_waited_us();
}

static int cpu_find_threads(gs_device *device, gs_thread_place *out, int most) {
    const gs_topology *topology = &cpu_of(device)->topology;
    return gs_confine_thread(0, topology->cpus, topology->threads)
               ? gs_find_ready_threads(out, most)
               : 0;
}

static gs_status plan_nothing(void *state, const gs_case *problem, gs_plan_info *info, void **plan,
                              gs_error *err) {
    (void)state, (void)problem, (void)info, (void)err;
    *plan = NULL;
    return GS_OK;
}

/* Wakes no thread, just as the smallest GEMMs wake none. */
static gs_status launch_nothing(void *plan, const gs_operands *operands, gs_error *err) {
    (void)plan, (void)operands, (void)err;
    return GS_OK;
}

static const gs_operator empty = {plan_nothing, launch_nothing, free};

static gs_status usual_arithmetic(gs_device *device, const gs_gemm *gemm, gs_plan_info *info,
                                  gs_error *err) {
    if (gemm->a_type == GS_TFLOAT32) return gs_fail(err, GS_UNSUPPORTED, "only a GPU has tfloat32");
    gs_dtype widened = gs_is_narrow_float(gemm->a_type) ? GS_BFLOAT16 : gemm->a_type;
    info->math = gs_math_for(widened, cpu_of(device)->features);
    return GS_OK;
}

static gs_status copy(gs_device *device, void *to, const void *from, int64_t bytes, gs_error *err) {
    (void)device, (void)err;
    memmove(to, from, (size_t)bytes);
    return GS_OK;
}

static const gs_python_slots python = {usual_arithmetic, copy};

static const gs_provider_entry providers[] = {
    {"native", NULL, false, &gs_native_provider, {[GS_OP_TOPK_SOFTMAX] = &gs_native_topk}},
    {"openblas", NULL, true, &gs_openblas_provider, {NULL}},
    {"blis", NULL, true, &gs_blis_provider, {NULL}},
    {"mkl", NULL, true, &gs_mkl_provider, {NULL}},
    {"onednn", NULL, true, &gs_onednn_provider, {NULL}},
    {"ggml", NULL, true, &gs_ggml_provider, {NULL}},
    {"ggml-stored", NULL, true, &gs_ggml_stored_provider, {NULL}},
    {"cblas", "PATH", true, &gs_cblas_provider, {NULL}},
    {"numpy", NULL, true, &gs_numpy_provider, {NULL}},
    GS_PYTHON_PROVIDERS,
    {0},
};

static const gs_provider_entry library = {"", NULL, true, &gs_library_provider, {NULL}};

static gs_status parse_cores(const gs_option *option, const char *text, void *cores,
                             gs_error *err) {
    (void)option;
    return gs_set_cores((gs_device_options *)((char *)cores - offsetof(gs_device_options, cores)),
                        text, err);
}

/* The name is checked when the device opens, since that finds out what the CPU can run. */
static gs_status parse_isa(const gs_option *option, const char *text, void *isa, gs_error *err) {
    (void)err;
    gs_format(isa, option->size, "%s", text);
    return GS_OK;
}

/* clang-format off */
#define OWN(member) GS_MEMBER(gs_device_options, member), .traits = GS_IMPLIES_DEVICE
static const gs_option cpu_options[] = {
    {"--threads", "N", "the threads on a CPU (default: one for each core that may be used)",
        gs_integer_option, OWN(threads), .least = 1, .most = GS_MAX_THREADS, .heading = "CPUs"},
    {"--cores", "LIST", "use only these cores of the CPU, such as 0-3,8", parse_cores, OWN(cores)},
    {"--isa", "NAME", "hold native to amx, avx512, avx_vnni, avx2, neon or portable. The first four hold "
        "onednn too",
        parse_isa, OWN(isa)},
    {0},
};
/* clang-format on */

const gs_backend gs_cpu_backend = {
    .options = cpu_options,
    .options_are_for = "--device cpu",
    .kind = "cpu",
    .providers = providers,
    .library = &library,
    .empty = &empty,
    .python = &python,
    .locate_library = gs_locate_vendor_lib,
    .open = cpu_open,
    .close = cpu_close,
    .host_pool = cpu_host_pool,
    .free_bytes = cpu_free_bytes,
    .allocate = cpu_allocate,
    .release = gs_cpu_release,
    .address = gs_cpu_address,
    .map = gs_cpu_map,
    .replicate = gs_cpu_replicate,
    .evict = gs_cpu_evict_copy,
    .peak_tflops = cpu_peak_tflops,
    .peak_gbps = cpu_peak_gbps,
    .reference = cpu_reference,
    .unpin_threads = cpu_unpin_threads,
    .pin_threads = cpu_pin_threads,
    .waited_us = cpu_waited_us,
    .find_threads = cpu_find_threads,
};
