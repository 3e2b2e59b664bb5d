#include "runtime.hpp"

#include <cstdarg>
#include <cstdio>

namespace contender {

gs_status fail(gs_error *err, gs_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);
    return err->status = status;
}

static gs_status check(cudaError_t result, const char *doing, const Kernel &kernel, gs_error *err) {
    if (result == cudaSuccess) return GS_OK;
    return fail(err, result == cudaErrorMemoryAllocation ? GS_NO_MEMORY : GS_DEVICE, "%s %s: %s",
                doing, kernel.name, cudaGetErrorString(result));
}

gs_status describe_current_gpu(Gpu *gpu, gs_error *err) {
    int major = 0, minor = 0;
    cudaError_t result = cudaGetDevice(&gpu->ordinal);
    auto read = [&](cudaDeviceAttr attribute, int *value) {
        if (result == cudaSuccess) result = cudaDeviceGetAttribute(value, attribute, gpu->ordinal);
    };
    read(cudaDevAttrComputeCapabilityMajor, &major);
    read(cudaDevAttrComputeCapabilityMinor, &minor);
    read(cudaDevAttrMultiProcessorCount, &gpu->multiprocessors);
    read(cudaDevAttrMaxSharedMemoryPerBlockOptin, &gpu->shared_bytes);
    gpu->capability = 10 * major + minor;
    if (result == cudaSuccess) return GS_OK;
    return fail(err, GS_ABSENT, "this build of CUTLASS needs a GPU, and a driver for CUDA %d: %s",
                CUDART_VERSION / 1000, cudaGetErrorString(result));
}

static bool has_clusters(const Kernel &kernel) {
    return kernel.cluster.x * kernel.cluster.y > 1;
}

static cudaLaunchConfig_t configure(const Kernel &kernel, dim3 grid, void *stream,
                                    cudaLaunchAttribute *cluster) {
    cluster->id = cudaLaunchAttributeClusterDimension;
    cluster->val.clusterDim = {kernel.cluster.x, kernel.cluster.y, kernel.cluster.z};
    return {.gridDim = grid,
            .blockDim = dim3(kernel.threads),
            .dynamicSmemBytes = size_t(kernel.shared_bytes),
            .stream = cudaStream_t(stream),
            .attrs = cluster,
            .numAttrs = has_clusters(kernel) ? 1U : 0U};
}

gs_status load(const Kernel &kernel, int *resident_clusters, gs_error *err) {
    cudaError_t result = cudaFuncSetAttribute(
        kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize, kernel.shared_bytes);
    // A GPC with an odd SM leaves it idle, and a grid that counted on it would take two waves.
    *resident_clusters = 0;
    if (result == cudaSuccess && has_clusters(kernel)) {
        cudaLaunchAttribute cluster;
        cudaLaunchConfig_t config = configure(kernel, kernel.cluster, nullptr, &cluster);
        result = cudaOccupancyMaxActiveClusters(resident_clusters, kernel.function, &config);
    }
    return check(result, "loading", kernel, err);
}

gs_status queue(const Kernel &kernel, dim3 grid, void *parameters, void *stream, gs_error *err) {
    cudaLaunchAttribute cluster;
    cudaLaunchConfig_t config = configure(kernel, grid, stream, &cluster);
    return check(cudaLaunchKernelExC(&config, kernel.function, &parameters), "launching", kernel,
                 err);
}

} // namespace contender
