// CuTe's one call into the driver. Left to itself, it looks the function up for every tensor map,
// and only prints a failure.
#include "runtime.hpp"

#include <cudaTypedefs.h>

#include <utility>

static thread_local CUresult first_failure = CUDA_SUCCESS;

static PFN_cuTensorMapEncodeTiled_v12000 find_encoder() {
    void *function = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
    return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    static const auto encode = find_encoder();
    CUresult result = encode ? encode(map, type, rank, address, sizes, strides, box, steps,
                                      interleave, swizzle, promotion, fill)
                             : CUDA_ERROR_NOT_FOUND;
    if (first_failure == CUDA_SUCCESS) first_failure = result;
    return result;
}

gs_status contender::check_tensor_maps(gs_error *err) {
    CUresult result = std::exchange(first_failure, CUDA_SUCCESS);
    if (result == CUDA_SUCCESS) return GS_OK;
    return fail(err, GS_DEVICE, "cuTensorMapEncodeTiled failed with error %d", int(result));
}
