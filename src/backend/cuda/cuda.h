/* The CUDA back end. Everything is queued on one stream of the device's primary context. */
#pragma once

#include "backend/cuda/gpu.h"
#include "backend/cuda/libraries.h"

extern const gs_backend gs_cuda_backend;

typedef struct gs_cuda {
    gs_device_options options;
    gs_cuda_search search;
    gs_driver_api driver;
    gs_gpu gpu;
    int device, driver_version;
    void *context, *stream;
    char *scratch; /* For the checks, and to be written over when the cache must be emptied. */
    int64_t scratch_bytes;
    gs_pool *pool;
    gs_timer timer; /* The one that has begun. */
    /* Each is NULL where the device does without. */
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
