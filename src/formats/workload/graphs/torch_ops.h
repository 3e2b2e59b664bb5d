/* The GEMM in one op of a PyTorch profile. */
#pragma once

#include "formats/workload/graphs/finding.h"

#include <jansson.h>

typedef enum gs_torch_op_kind {
    GS_TORCH_MM,
    GS_TORCH_BMM,
    GS_TORCH_SCALED,
    GS_TORCH_LINEAR,
    GS_TORCH_MKLDNN_LINEAR,
    GS_TORCH_MKL_LINEAR,
    GS_TORCH_INT8_WEIGHTS,
    GS_TORCH_INT4_WEIGHTS,
    GS_TORCH_DYNAMIC_INT4,
    GS_TORCH_QUANTIZED_LINEAR, /* Its finding's N is GS_UNKNOWN_SIZE. */
    GS_TORCH_ONEDNN_QLINEAR,
    GS_TORCH_FUSED_EXPERTS, /* It has a second GEMM. */
    GS_TORCH_GROUPED,
    GS_TORCH_SCALED_GROUPED,
    GS_TORCH_VECTORS,
    GS_TORCH_OPAQUE /* Unsupported, unless it holds one of the others. */
} gs_torch_op_kind;

typedef struct gs_torch_op {
    const char *name;
    gs_torch_op_kind kind;
    int first; /* The index of the input A. An input before A is added to the product. */
} gs_torch_op;

/* False for an op that multiplies no matrices. out may point to name. */
bool gs_find_torch_op(const char *name, gs_torch_op *out);

/* args is the `args` object of the op's event. */
gs_finding gs_find_in_torch_op(const gs_torch_op *op, const json_t *args);

/* which is 0 for the GEMM before the activation, and 1 for the one after it. */
gs_finding gs_find_in_fused_experts(const gs_torch_op *op, const json_t *args, int which);

/* Whether the op allocates a tensor. If so, gives its last size and the product of the others. */
bool gs_find_torch_allocation(const char *name, const json_t *args, int64_t *rows,
                              int64_t *columns);
