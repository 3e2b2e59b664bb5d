#include "backend/cuda/cuda.h"

#include "backend/cuda/images.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/module.h"
#include "backend/cuda/providers/blas.h"
#include "backend/cuda/stream_blocker.h"
#include "backend/cuda/timers.h"
#include "backend/library.h"
#include "backend/python/python.h"
#include "base/topology.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

gs_status gs_cuda_status(const gs_cuda *cuda, const char *call, int result, gs_error *err) {
    if (result == 0) return GS_OK;
    const char *name = NULL;
    const char *meaning = NULL;
    cuda->driver.cuGetErrorName(result, &name);
    cuda->driver.cuGetErrorString(result, &meaning);
    return gs_fail(err, result == GS_CUDA_ERROR_OUT_OF_MEMORY ? GS_NO_MEMORY : GS_DEVICE,
                   "%s: %s (%s, %d)", call, meaning ? meaning : "failed",
                   name ? name : "unknown error", result);
}

gs_status gs_cuda_wait(gs_device *device, gs_error *err) {
    const gs_cuda *cuda = gs_cuda_of(device);
    return GS_CU(cuStreamSynchronize, cuda->stream);
}

static gs_status start_driver(gs_cuda *cuda, gs_error *err) {
    const char *folder = cuda->search.folder = cuda->options.cuda_lib_dir;
    if (folder[0] && access(folder, R_OK | X_OK) != 0)
        return gs_fail(err, GS_INVALID, "--cuda-lib-dir: %.300s: %s", folder, strerror(errno));
    if (gs_open_cuda_library(&cuda->search, GS_LIB_DRIVER, &cuda->driver, err) != GS_OK) {
        gs_add_context(err, "no CUDA driver can be loaded");
        return GS_ABSENT;
    }
    int result = cuda->driver.cuInit(0);
    if (result == GS_CUDA_ERROR_NO_DEVICE)
        return gs_fail(err, GS_ABSENT, "the CUDA driver sees no GPU");
    if (result == GS_CUDA_ERROR_STUB_LIBRARY)
        return gs_fail(err, GS_ABSENT, "libcuda is the toolkit's stub, not a driver");
    /* GS_ABSENT would let the run fall back to the CPU, on a machine rented for its GPU. */
    if (gs_cuda_status(cuda, "cuInit", result, err) == GS_OK) return GS_OK;
    gs_add_context(err, "the CUDA driver does not start (--device cpu runs without it)");
    return err->status = GS_DEVICE;
}

static gs_status read_gpu(gs_cuda *cuda, gs_error *err) {
    gs_gpu *gpu = &cuda->gpu;
    int major = 0;
    int minor = 0;
    const struct {
        int attribute;
        int *value;
    } attributes[] = {
        {GS_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {GS_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {GS_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &gpu->sms},
        {GS_CU_DEVICE_ATTRIBUTE_WARP_SIZE, &gpu->warp_size},
        {GS_CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &gpu->clock_khz},
        {GS_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &gpu->memory_clock_khz},
        {GS_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &gpu->bus_bits},
        {GS_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &gpu->l2_bytes},
        {GS_CU_DEVICE_ATTRIBUTE_INTEGRATED, &gpu->integrated},
    };
    GS_TRY(GS_CU(cuDeviceGetName, gpu->name, (int)sizeof gpu->name - 1, cuda->device));
    for (size_t i = 0; i < GS_COUNT(attributes); i++)
        GS_TRY(GS_CU(cuDeviceGetAttribute, attributes[i].value, attributes[i].attribute,
                     cuda->device));
    gpu->capability = 10 * major + minor;
    return GS_OK;
}

/* Formats the UUID as nvidia-smi and NVML do. */
static void read_uuid(const gs_cuda *cuda, gs_device_info *info) {
    unsigned char bytes[16];
    if (!cuda->driver.cuDeviceGetUuid_v2 ||
        cuda->driver.cuDeviceGetUuid_v2(bytes, cuda->device) != 0)
        return;
    GS_FORMAT(info->uuid, "%s", strstr(cuda->gpu.name, " MIG ") ? "MIG" : "GPU");
    for (size_t i = 0; i < sizeof bytes; i++)
        gs_append(info->uuid, sizeof info->uuid,
                  i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", "%02x", bytes[i]);
}

static gs_status identify(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    enum { TURING = 75 }; /* The oldest that CUDA 13 runs on. */
    const gs_gpu *gpu = &cuda->gpu;
    int version = 0;
    size_t memory_bytes = 0;
    GS_TRY(read_gpu(cuda, err));
    GS_TRY(GS_CU(cuDriverGetVersion, &version));
    GS_TRY(GS_CU(cuDeviceTotalMem_v2, &memory_bytes, cuda->device));
    cuda->search.newest_major = version >= 13000 && gpu->capability >= TURING ? 13 : 12;
    GS_FORMAT(info->id, "cuda:%d", cuda->options.ordinal);
    GS_FORMAT(info->name, "%s", gpu->name);
    cuda->driver_version = version;
    GS_FORMAT(info->driver, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    GS_FORMAT(info->details, "compute capability %d.%d, %d SMs, %s, %s of L2", gpu->capability / 10,
              gpu->capability % 10, gpu->sms, gs_bytes_text((double)memory_bytes).text,
              gs_bytes_text(gpu->l2_bytes).text);
    read_uuid(cuda, info);
    return GS_OK;
}

static gs_status create_context(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    int ordinal = cuda->options.ordinal;
    GS_TRY(start_driver(cuda, err));
    GS_TRY(GS_CU(cuDeviceGetCount, &info->device_count));
    if (ordinal >= info->device_count)
        return gs_fail(err, GS_ABSENT, "there is no cuda:%d; the driver sees %d GPU%s", ordinal,
                       info->device_count, gs_plural(info->device_count));
    GS_TRY(GS_CU(cuDeviceGet, &cuda->device, ordinal));
    GS_TRY(identify(cuda, info, err));
    void *context = NULL;
    GS_TRY(GS_CU(cuDevicePrimaryCtxRetain, &context, cuda->device));
    cuda->context = context;
    GS_TRY(GS_CU(cuCtxSetCurrent, context));
    return GS_CU(cuStreamCreate, &cuda->stream, GS_CU_STREAM_NON_BLOCKING);
}

static void cuda_close(gs_device *device) {
    gs_cuda *cuda = gs_cuda_of(device);
    const gs_driver_api *driver = &cuda->driver;
    gs_cuda_close_timers(cuda);
    gs_sensors_close(cuda);
    gs_cuda_unload_module(cuda);
    if (cuda->hopper) driver->cuModuleUnload(cuda->hopper);
    if (cuda->scratch) driver->cuMemFree_v2((uintptr_t)cuda->scratch);
    if (cuda->stream) driver->cuStreamDestroy_v2(cuda->stream);
    if (cuda->context && driver->cuDevicePrimaryCtxRelease_v2)
        driver->cuDevicePrimaryCtxRelease_v2(cuda->device);
    gs_pool_free(cuda->pool);
    free(cuda);
}

static gs_status caution_if_absent(gs_status status, const char *consequence, gs_device_info *info,
                                   const gs_error *err) {
    if (status != GS_ABSENT) return status;
    gs_append(info->caution, sizeof info->caution, "; ", "%s, so %s", err->text, consequence);
    return GS_OK;
}

static gs_status open_optional_components(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    GS_TRY(gs_cuda_allocate_scratch(cuda, err));
    GS_TRY(caution_if_absent(gs_cuda_load_module(cuda, err),
                             "matrices are filled and checked on the host", info, err));
    gs_status event_timer = gs_events_open(cuda, err);
    GS_TRY(caution_if_absent(event_timer, "there is no event timer", info, err));
    if (gs_sensors_open(cuda, info, err) != GS_OK)
        gs_append(info->details, sizeof info->details, "; ", "no NVML, so no clocks or power");
    if (gs_tracer_open(cuda, err) != GS_OK)
        gs_append(info->details, sizeof info->details, "; ", "no CUPTI, so no trace timer");
    info->timers[GS_TIMER_HOST] = info->timers[GS_TIMER_NAIVE] = true;
    info->timers[GS_TIMER_EVENT] = event_timer == GS_OK;
    info->timers[GS_TIMER_TRACE] = cuda->tracer != NULL;
    info->default_timer = event_timer == GS_OK ? GS_TIMER_EVENT
                          : cuda->tracer       ? GS_TIMER_TRACE
                                               : GS_TIMER_HOST;
    return gs_create_checking_pool(&cuda->pool, err);
}

static gs_status start(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    *info = (gs_device_info){.max_copies = 1 << 16,
                             .default_sweep_size = 8192,
                             .max_sample_launches = GS_MOST_BLOCKED_LAUNCHES};
    gs_status status = create_context(cuda, info, err);
    if (status == GS_ABSENT && gs_why_no_cuda_kernels)
        gs_append(err->text, sizeof err->text, "; ", "%s", gs_why_no_cuda_kernels);
    GS_TRY(status);
    GS_TRY(gs_refuse_other_options(&gs_cuda_backend, &cuda->options, err));
    info->power_limited = info->prefers_nt_for_narrow_types = true;
    info->soaks_memory = !cuda->gpu.integrated;
    info->units = cuda->gpu.sms;
    info->tile_m = 128;
    info->tile_n = 256;
    if (gs_is_nvidia(&cuda->gpu)) info->capability = cuda->gpu.capability;
    info->cache_bytes = cuda->gpu.l2_bytes;
    /* The L2 does not evict in strict order, so twice its size would still give some hits. */
    info->rotation_bytes = 4 * info->cache_bytes;
    return open_optional_components(cuda, info, err);
}

static gs_status cuda_open(const gs_device_options *options, bool library_worker, gs_device **out,
                           gs_device_info *info, gs_error *err) {
    (void)library_worker;
    gs_cuda *cuda = gs_allocate(1, sizeof *cuda);
    cuda->options = *options;
    gs_status status = start(cuda, info, err);
    if (status == GS_OK) {
        *out = (gs_device *)cuda;
        return GS_OK;
    }
    cuda_close((gs_device *)cuda);
    /* GS_NO_MEMORY would mean a skipped case, but a GPU that is too full to open is a failure. */
    if (status == GS_NO_MEMORY) status = GS_DEVICE;
    if (status == GS_DEVICE && info->id[0]) gs_add_context(err, "cannot open %s", info->id);
    return err->status = status;
}

static void *cuda_stream(gs_device *device) {
    return gs_cuda_of(device)->stream;
}

static gs_pool *cuda_host_pool(gs_device *device) {
    return gs_cuda_of(device)->pool;
}

static void peak_tflops(gs_device *device, gs_dtype math, double seconds, gs_peak *out) {
    (void)seconds;
    *out = gs_gpu_peak_tflops(&gs_cuda_of(device)->gpu, math);
}

static void peak_gbps(gs_device *device, gs_peak *out) {
    *out = gs_gpu_peak_gbps(&gs_cuda_of(device)->gpu);
}

static gs_status usual_arithmetic(gs_device *device, const gs_gemm *gemm, gs_plan_info *info,
                                  gs_error *err) {
    (void)err;
    gs_set_usual_arithmetic(&gs_cuda_of(device)->gpu, gemm, info);
    return GS_OK;
}

static const gs_python_slots python = {usual_arithmetic, gs_cuda_copy};

static const gs_provider_entry providers[] = {
    {"cublaslt", NULL, false, &gs_cublaslt_provider, {NULL}},
    {"cublaslt-tuned", NULL, false, &gs_cublaslt_tuned_provider, {NULL}},
    {"cublas", NULL, false, &gs_cublas_provider, {NULL}},
    {"native", NULL, false, &gs_cuda_native_provider, {[GS_OP_TOPK_SOFTMAX] = &gs_cuda_topk}},
    {"cutlass", NULL, false, &gs_cutlass_provider, {NULL}},
    {"triton", "DIR", false, &gs_triton_provider, {NULL}},
    {"tilelang", "DIR", false, &gs_tilelang_provider, {NULL}},
    GS_PYTHON_PROVIDERS,
    {0},
};

static const gs_provider_entry library = {"", NULL, false, &gs_library_provider, {NULL}};

/* A GPU's providers share a process. cuBLASLt needs no other CUDA library but the driver, so
 * several copies of it can live there. */
static gs_status locate_library(const gs_provider_entry *entry, const char *path,
                                char folder[PATH_MAX], gs_error *err) {
    (void)path;
    folder[0] = '\0';
    if (entry->provider == &gs_cublaslt_provider || entry->provider == &gs_cublaslt_tuned_provider)
        return GS_OK;
    if (entry->provider != &gs_cublas_provider) return gs_refuse_library_path(entry, err);
    return gs_fail(
        err, GS_INVALID,
        "two versions of cuBLAS cannot be compared in one process: they would share their kernels, "
        "as both use the cuBLASLt that was loaded first. Use cublaslt@PATH, or "
        "choose one cuBLAS with --cuda-lib-dir");
}

/* clang-format off */
static const gs_option cuda_options[] = {
    {"--cuda-lib-dir", "DIR", "take CUDA's libraries from this folder",
        gs_path_option, GS_MEMBER(gs_device_options, cuda_lib_dir), .traits = GS_IMPLIES_DEVICE,
        .heading = "NVIDIA GPUs"},
    {"--kernel-module", "FILE", "our CUDA kernels as built for another vendor's GPU; or none, to fill "
        "and check on the host", gs_path_option, GS_MEMBER(gs_device_options, kernel_module),
        .traits = GS_IMPLIES_DEVICE | GS_NAMES_INPUT},
    {0},
};
/* clang-format on */

const gs_backend gs_cuda_backend = {
    .options = cuda_options,
    .options_are_for = "--device cuda:N",
    .kind = "cuda",
    .providers = providers,
    .library = &library,
    .empty = &gs_cuda_empty,
    .python = &python,
    .locate_library = locate_library,
    .open = cuda_open,
    .close = cuda_close,
    .stream = cuda_stream,
    .host_pool = cuda_host_pool,
    .kernel_runner = gs_cuda_kernel_runner,
    .free_bytes = gs_cuda_free_bytes,
    .allocate = gs_cuda_allocate,
    .release = gs_cuda_release,
    .address = gs_cuda_address,
    .map = gs_cuda_map,
    .upload = gs_cuda_upload,
    .replicate = gs_cuda_replicate,
    .evict = gs_cuda_evict,
    .wait = gs_cuda_wait,
    .timer_begin = gs_cuda_timer_begin,
    .timer_mark = gs_cuda_timer_mark,
    .timer_end = gs_cuda_timer_end,
    .capture_begin = gs_cuda_capture_begin,
    .capture_end = gs_cuda_capture_end,
    .read_sensors = gs_cuda_read_sensors,
    .read_health = gs_cuda_read_health,
    .peak_tflops = peak_tflops,
    .peak_gbps = peak_gbps,
};
