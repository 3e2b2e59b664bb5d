/* The GEMM in a TPU's fusion, of which a profile shows only the outside. */
#pragma once

#include "workload/graphs/hlo_ops.h"

/* Looks for the one product of two operands that gives the result and the FLOPs. Its layout is
 * GS_UNSAID if the shapes allow several. */
gs_finding gs_infer_fused_gemm(const gs_instruction *fusion, double flops);
