/* Describes an operand to TMA, the copy engine of Hopper and later. */
#pragma once

#include "backend/cuda/cuda.h"
#include "backend/cuda/hopper/geometry.h"

/* The matrix as it is stored, innermost first: columns, rows, and with a rank of 3 the batch. */
typedef struct gs_map_shape {
    int rank;
    uint32_t box[3];
    int swizzle_bytes; /* 0, 32, 64 or 128. */
} gs_map_shape;

/* GS_UNSUPPORTED unless TMA can reach that operand of this case. */
gs_status gs_check_mappable(const gs_cuda *cuda, const gs_gemm *gemm, gs_operand operand,
                            gs_error *err);

gs_status gs_encode_map(const gs_cuda *cuda, const gs_gemm *gemm, gs_operand operand,
                        const gs_map_shape *shape, const void *address, gs_tensor_map *out,
                        gs_error *err);
