/* The GEMM of `native` on CUDA. Its state is the gs_cuda, and its plans are freed with free. */
#pragma once

#include "backend/cuda/cuda.h"

gs_status gs_hopper_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                         gs_error *err);
gs_status gs_hopper_choose(void *handle, int32_t number, gs_plan_info *info, gs_error *err);
gs_status gs_hopper_launch(void *handle, const gs_operands *operands, gs_error *err);

void gs_hopper_unload(gs_cuda *cuda);
