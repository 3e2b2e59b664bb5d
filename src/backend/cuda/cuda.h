/* The CUDA back end. Everything is queued on one stream of the device's primary context. */
#pragma once

#include "backend/cuda/gpu.h"
#include "backend/cuda/libraries.h"
#include "backend/providers.h"

extern const gs_backend gs_cuda_backend;
extern const gs_provider gs_cublaslt_provider, gs_cublaslt_tuned_provider, gs_cublas_provider,
    gs_cuda_native_provider, gs_triton_provider, gs_tilelang_provider;
extern const gs_operator gs_cuda_topk, gs_cuda_empty;

typedef struct gs_cuda {
    gs_device_options options;
    gs_cuda_search search;
    gs_driver_api driver;
    gs_gpu gpu;
    int device, driver_version;
    void *context, *stream;
    char *scratch; /* Used by the checks, and overwritten to flush the L2. */
    int64_t scratch_bytes;
    gs_buffer *buffers; /* A list of all that are allocated. */
    gs_pool *pool;
    gs_timer timer; /* The timer of the current block of samples. */
    /* Each is NULL if it is not available on this device. */
    struct gs_cuda_module *module;
    struct gs_cuda_events *events;
    struct gs_cuda_tracer *tracer;
    struct gs_cuda_sensors *sensors;
    void *hopper; /* The module of our GEMM, once a case has needed it. */
} gs_cuda;

static inline gs_cuda *gs_cuda_of(gs_device *device) {
    return (gs_cuda *)device;
}

/* Turns a driver's result into a status: GS_NO_MEMORY or GS_DEVICE, unless it is success. */
gs_status gs_cuda_status(const gs_cuda *cuda, const char *call, int result, gs_error *err);

/* Calls the driver. Needs `cuda` and `err` in scope. */
#define GS_CU(function, ...)                                                                       \
    gs_cuda_status(cuda, #function, cuda->driver.function(__VA_ARGS__), err)

gs_status gs_cuda_wait(gs_device *device, gs_error *err);

/* gs_backend slots that list a launch's kernels, by capturing the launch into a graph that is
 * never run. */
gs_status gs_cuda_capture_begin(gs_device *device, gs_error *err);
void gs_cuda_capture_end(gs_device *device, gs_captured *out);

/* Clocks, power and temperature come from NVML, and no setting is changed. Opening adds the
 * driver's version and the power limit to info. */
gs_status gs_sensors_open(gs_cuda *cuda, gs_device_info *info, gs_error *err);
void gs_sensors_close(gs_cuda *cuda);
gs_health gs_cuda_read_health(gs_device *device);
bool gs_cuda_read_sensors(gs_device *device, gs_sensor_reading *out);
