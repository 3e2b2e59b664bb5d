/* Which exported kernels can run a case. */
#pragma once

#include "backend/cuda/exported/manifest.h"

/* For any quantity from GS_IS_M to GS_IS_SMS. */
int64_t gs_size_for(const gs_exported_kernel *kernel, gs_quantity which, const gs_gemm *gemm,
                    const gs_gpu *gpu);

/* What an argument that is no address holds. */
int64_t gs_scalar_for(const gs_exported_kernel *kernel, const gs_argument *argument,
                      const gs_gemm *gemm, const gs_gpu *gpu);

/* In blocks, of which a program has `cluster`. A double, as the product may be past any limit. */
double gs_grid_along(const gs_exported_kernel *kernel, int axis, const gs_gemm *gemm,
                     const gs_gpu *gpu);

static inline const void *gs_address_for(const gs_argument *argument, const gs_operands *operands) {
    return argument->is == GS_IS_A   ? operands->a
           : argument->is == GS_IS_B ? operands->b
                                     : operands->c;
}

/* 0 if it fits. Otherwise err says why not, and a higher number means a nearer miss. */
int gs_misfit(const gs_exported_kernel *kernel, const gs_gemm *gemm, const gs_cuda *cuda,
              gs_error *err);
