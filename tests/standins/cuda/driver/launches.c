#include "driver/launches.h"

#include "driver/entry.h"
#include "driver/functions.h"
#include "gpu/handles.h"
#include "gpu/switches.h"

CUresult launch_submit(const launch_request *request, work *kernel) {
    kernel->kernel = request->function->name;
    kernel->grid = request->grid[0];
    kernel->block = request->threads;
    kernel->shared_bytes = request->shared_bytes;
    return stream_submit(request->stream, kernel);
}

static CUresult start(const launch_request *request, bool is_plain) {
    CUfunction f = request->function;
    if (!handle_is(f, "functions") || !handle_is(f->module, "modules") ||
        f->module->context != request->stream->context)
        return explain(CUDA_ERROR_INVALID_HANDLE, "not a function of a module that is loaded");
    const unsigned *grid = request->grid;
    if (grid[0] - 1 >= INT32_MAX || grid[1] - 1 >= 65535 || grid[2] - 1 >= 65535 ||
        request->threads - 1 >= 1024)
        return explain(CUDA_ERROR_INVALID_VALUE, "a grid or a block is empty or too large");
    if (!is_plain || !request->arguments)
        return explain(CUDA_ERROR_INVALID_VALUE,
                       "only one-dimensional blocks and kernelParams are modelled");
    if (request->shared_bytes > f->most_shared_bytes)
        return explain(CUDA_ERROR_INVALID_VALUE,
                       "more shared memory than the function was allowed");
    if (grid[0] % request->cluster != 0)
        return explain(CUDA_ERROR_INVALID_VALUE, "the grid is no whole number of clusters");
    return (f->code ? own_launch : f->hopper ? hopper_launch : foreign_launch)(request);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
    ENTER_STREAM(hStream);
    const launch_request request = {
        f, hStream, {gridDimX, gridDimY, gridDimZ}, blockDimX, sharedMemBytes, 1, kernelParams};
    return start(&request, blockDimY == 1 && blockDimZ == 1 && !extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
    CUstream stream = config->hStream;
    ENTER_STREAM(stream);
    launch_request request = {f,
                              stream,
                              {config->gridDimX, config->gridDimY, config->gridDimZ},
                              config->blockDimX,
                              config->sharedMemBytes,
                              1,
                              kernelParams};
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
            const CUlaunchAttributeValue *value = &config->attrs[i].value;
            if (!value->clusterDim.x || value->clusterDim.y != 1 || value->clusterDim.z != 1)
                return explain(CUDA_ERROR_INVALID_VALUE, "only clusters along x are modelled");
            request.cluster = value->clusterDim.x;
        }
    return start(&request, config->blockDimY == 1 && config->blockDimZ == 1 && !extra);
}
