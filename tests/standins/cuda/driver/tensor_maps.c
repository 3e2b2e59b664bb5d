#include "driver/tensor_maps.h"

#include "driver/entry.h"
#include "gpu/switches.h"

#include <string.h>

span tensor_map_span(const tensor_map *map) {
    span whole = {map->address, map->strides[0]};
    for (int i = 0; i < 3; i++)
        whole.bytes += (map->sizes[i] - 1) * map->strides[i];
    return whole;
}

static const char *broken_rule(const tensor_map *map) {
    uint64_t inner_bytes = map->box[0] * map->strides[0];
    if (map->address % 16 != 0) return "a tensor's address is not a multiple of 16";
    if (inner_bytes % 16 != 0 || (map->swizzle_bytes && inner_bytes > map->swizzle_bytes))
        return "a box's row is no multiple of 16 bytes, or is wider than its swizzle";
    for (int i = 0; i < 3; i++) {
        if (!map->sizes[i] || map->sizes[i] > 1ULL << 32 || !map->box[i] || map->box[i] > 256)
            return "a tensor or a box is empty or too large";
        if (i > 0 && (map->strides[i] % 16 != 0 || map->strides[i] >> 40))
            return "a stride is no multiple of 16 bytes, or is too large";
    }
    return NULL;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType,
                                cuuint32_t tensorRank, void *globalAddress,
                                const cuuint64_t *globalDim, const cuuint64_t *globalStrides,
                                const cuuint32_t *boxDim, const cuuint32_t *elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion l2Promotion,
                                CUtensorMapFloatOOBfill oobFill) {
    static const uint64_t element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    ENTER_CONTEXT(CUDA_ERROR_INVALID_VALUE);
    if (context_current()->model->capability < 90) return CUDA_ERROR_NOT_SUPPORTED;
    if (tensorRank < 1 || tensorRank > 3 || tensorDataType > CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 ||
        interleave || oobFill || swizzle > CU_TENSOR_MAP_SWIZZLE_128B ||
        l2Promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
        return explain(CUDA_ERROR_INVALID_VALUE, "only plain tensors of rank 1 to 3 are modelled");
    tensor_map map = {.address = (uintptr_t)globalAddress,
                      .sizes = {1, 1, 1},
                      .strides = {element_bytes[tensorDataType]},
                      .box = {1, 1, 1},
                      .swizzle_bytes = swizzle ? 16U << swizzle : 0};
    for (cuuint32_t i = 0; i < tensorRank; i++) {
        if (elementStrides[i] != 1) return explain(CUDA_ERROR_INVALID_VALUE, "a box has gaps");
        map.sizes[i] = globalDim[i];
        map.box[i] = boxDim[i];
        if (i > 0) map.strides[i] = globalStrides[i - 1];
    }
    if (broken_rule(&map)) return explain(CUDA_ERROR_INVALID_VALUE, broken_rule(&map));
    memset(tensorMap, 0, sizeof *tensorMap);
    memcpy(tensorMap, &map, sizeof map);
    return CUDA_SUCCESS;
}
