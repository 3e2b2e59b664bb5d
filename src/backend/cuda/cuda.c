#include "backend/cuda/cuda.h"

#include "backend/cpu/topology.h"
#include "backend/cuda/capture.h"
#include "backend/cuda/connect.h"
#include "backend/cuda/events.h"
#include "backend/cuda/gate.h"
#include "backend/cuda/hopper/launcher.h"
#include "backend/cuda/images.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/module.h"
#include "backend/cuda/providers/providers.h"
#include "backend/cuda/sensors.h"
#include "backend/cuda/tracer.h"
#include "backend/library.h"

#include <stdlib.h>

static void cuda_close(gs_device *device) {
    gs_cuda *cuda = gs_cuda_of(device);
    gs_events_close(cuda);
    gs_tracer_close(cuda);
    gs_sensors_close(cuda);
    gs_cuda_unload_module(cuda);
    gs_hopper_unload(cuda);
    gs_cuda_release_scratch(cuda);
    gs_cuda_disconnect(cuda);
    gs_pool_free(cuda->pool);
    free(cuda);
}

static gs_status caution_if_absent(gs_status status, const char *consequence, gs_device_info *info,
                                   const gs_error *err) {
    if (status != GS_ABSENT) return status;
    gs_append(info->caution, sizeof info->caution, "; ", "%s, so %s", err->text, consequence);
    return GS_OK;
}

static gs_status equip(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    GS_TRY(gs_cuda_allocate_scratch(cuda, err));
    GS_TRY(caution_if_absent(gs_cuda_load_module(cuda, err),
                             "matrices are filled and checked on the host", info, err));
    gs_status gated = gs_events_open(cuda, err);
    GS_TRY(caution_if_absent(gated, "there is no event timer", info, err));
    if (gs_sensors_open(cuda, info, err) != GS_OK)
        gs_append(info->details, sizeof info->details, "; ", "no NVML, so no clocks or power");
    if (gs_tracer_open(cuda, err) != GS_OK)
        gs_append(info->details, sizeof info->details, "; ", "no CUPTI, so no trace timer");
    info->timers[GS_TIMER_HOST] = info->timers[GS_TIMER_NAIVE] = true;
    info->timers[GS_TIMER_EVENT] = gated == GS_OK;
    info->timers[GS_TIMER_TRACE] = cuda->tracer != NULL;
    info->default_timer = gated == GS_OK ? GS_TIMER_EVENT
                          : cuda->tracer ? GS_TIMER_TRACE
                                         : GS_TIMER_HOST;
    return gs_create_checking_pool(&cuda->pool, err);
}

static gs_status start(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    *info = (gs_device_info){
        .max_copies = 1 << 16, .quick_size = 8192, .most_batched = GS_MOST_GATED_LAUNCHES};
    gs_status status = gs_cuda_connect(cuda, info, err);
    if (status == GS_ABSENT && gs_cuda_left_out)
        gs_append(err->text, sizeof err->text, "; ", "%s", gs_cuda_left_out);
    GS_TRY(status);
    GS_TRY(gs_refuse_pjrt_options(&cuda->options, err));
    GS_TRY(gs_refuse_cpu_options(&cuda->options, err));
    info->narrow_wants_nt = true;
    info->units = cuda->gpu.sms;
    info->tile_m = 128;
    info->tile_n = 256;
    if (gs_is_nvidia(&cuda->gpu)) info->capability = cuda->gpu.capability;
    info->cache_bytes = cuda->gpu.l2_bytes;
    /* An L2 that does not evict in strict order would keep a part of only twice its size. */
    info->rotation_bytes = 4 * info->cache_bytes;
    return equip(cuda, info, err);
}

static gs_status cuda_open(const gs_device_options *options, bool library_worker, gs_device **out,
                           gs_device_info *info, gs_error *err) {
    (void)library_worker;
    gs_cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda) return gs_out_of_memory(err);
    cuda->options = *options;
    gs_status status = start(cuda, info, err);
    if (status == GS_OK) {
        *out = (gs_device *)cuda;
        return GS_OK;
    }
    cuda_close((gs_device *)cuda);
    /* A GPU that is too full to open is no case to be skipped. */
    if (status == GS_NO_MEMORY) status = GS_DEVICE;
    if (status == GS_DEVICE && info->id[0]) gs_add_context(err, "cannot open %s", info->id);
    return err->status = status;
}

static void *cuda_context(gs_device *device) {
    return device;
}

static void *cuda_stream(gs_device *device) {
    return gs_cuda_of(device)->stream;
}

static gs_pool *cuda_host_pool(gs_device *device) {
    return gs_cuda_of(device)->pool;
}

static gs_status timer_begin(gs_device *device, gs_timer timer, int samples, int launches,
                             gs_error *err) {
    gs_cuda *cuda = gs_cuda_of(device);
    cuda->timer = timer;
    if (timer == GS_TIMER_TRACE) return gs_tracer_begin(cuda, samples, launches, err);
    gs_events_begin(cuda, samples, launches);
    return GS_OK;
}

static gs_status timer_mark(gs_device *device, gs_error *err) {
    gs_cuda *cuda = gs_cuda_of(device);
    return cuda->timer == GS_TIMER_TRACE ? GS_OK : gs_events_mark(cuda, err);
}

static gs_status timer_end(gs_device *device, gs_block_times *timing, gs_error *err) {
    gs_cuda *cuda = gs_cuda_of(device);
    return (cuda->timer == GS_TIMER_TRACE ? gs_tracer_end : gs_events_end)(cuda, timing, err);
}

static void peak_tflops(gs_device *device, gs_dtype math, double seconds, gs_peak *out) {
    (void)seconds;
    *out = gs_gpu_peak_tflops(&gs_cuda_of(device)->gpu, math);
}

static void peak_gbps(gs_device *device, gs_peak *out) {
    *out = gs_gpu_peak_gbps(&gs_cuda_of(device)->gpu);
}

static const gs_provider_entry providers[] = {
    {"cublaslt", NULL, false, &gs_cublaslt_provider, NULL},
    {"cublaslt-tuned", NULL, false, &gs_cublaslt_tuned_provider, NULL},
    {"cublas", NULL, false, &gs_cublas_provider, NULL},
    {"native", NULL, false, &gs_cuda_native_provider, &gs_cuda_topk},
    {"cutlass", NULL, false, &gs_cutlass_provider, NULL},
    {"triton", "DIR", false, &gs_triton_provider, NULL},
    {"tilelang", "DIR", false, &gs_tilelang_provider, NULL},
    {0},
};

static const gs_provider_entry library = {"", NULL, false, &gs_library_provider, NULL};

const gs_backend gs_cuda_backend = {
    .kind = "cuda",
    .providers = providers,
    .library = &library,
    .empty = &gs_cuda_empty,
    .open = cuda_open,
    .close = cuda_close,
    .context = cuda_context,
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
    .wait = gs_cuda_wait,
    .timer_begin = timer_begin,
    .timer_mark = timer_mark,
    .timer_end = timer_end,
    .capture_begin = gs_cuda_capture_begin,
    .capture_end = gs_cuda_capture_end,
    .sense = gs_cuda_sense,
    .peak_tflops = peak_tflops,
    .peak_gbps = peak_gbps,
};
