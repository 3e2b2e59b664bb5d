#pragma once

#include "backend/backend.h"

extern const gs_provider gs_cublaslt_provider, gs_cublaslt_tuned_provider, gs_cublas_provider,
    gs_cuda_native_provider, gs_triton_provider, gs_tilelang_provider;
extern const gs_operator gs_cuda_topk, gs_cuda_empty;
