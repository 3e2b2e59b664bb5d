#include "backend/cuda/connect.h"

#include <errno.h>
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
    /* Absent would let the run fall back to the CPU, on a machine that was rented for its GPU. */
    if (gs_cuda_status(cuda, "cuInit", result, err) == GS_OK) return GS_OK;
    gs_add_context(err, "the CUDA driver does not start (--device cpu leaves it alone)");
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
    };
    GS_TRY(GS_CU(cuDeviceGetName, gpu->name, (int)sizeof gpu->name - 1, cuda->device));
    for (size_t i = 0; i < GS_COUNT(attributes); i++)
        GS_TRY(GS_CU(cuDeviceGetAttribute, attributes[i].value, attributes[i].attribute,
                     cuda->device));
    gpu->capability = 10 * major + minor;
    return GS_OK;
}

/* As nvidia-smi and NVML write it. */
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

gs_status gs_cuda_connect(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    int ordinal = cuda->options.ordinal;
    GS_TRY(start_driver(cuda, err));
    GS_TRY(GS_CU(cuDeviceGetCount, &info->device_count));
    if (ordinal >= info->device_count)
        return gs_fail(err, GS_ABSENT, "there is no cuda:%d; the driver sees %d GPU%s", ordinal,
                       info->device_count, info->device_count == 1 ? "" : "s");
    GS_TRY(GS_CU(cuDeviceGet, &cuda->device, ordinal));
    GS_TRY(identify(cuda, info, err));
    void *context = NULL;
    GS_TRY(GS_CU(cuDevicePrimaryCtxRetain, &context, cuda->device));
    cuda->context = context;
    GS_TRY(GS_CU(cuCtxSetCurrent, context));
    return GS_CU(cuStreamCreate, &cuda->stream, GS_CU_STREAM_NON_BLOCKING);
}

void gs_cuda_disconnect(gs_cuda *cuda) {
    const gs_driver_api *driver = &cuda->driver;
    if (cuda->stream) driver->cuStreamDestroy_v2(cuda->stream);
    if (cuda->context && driver->cuDevicePrimaryCtxRelease_v2)
        driver->cuDevicePrimaryCtxRelease_v2(cuda->device);
}
