/* A case as the arrays that a Python function is given. */
#pragma once

#include "backend/backend.h"

/* An object with the type, shape and strides of each array that the case has, under the name of
 * the function's parameter. GS_UNSUPPORTED if strides cannot describe one of them. */
gs_status gs_describe_arrays(const gs_gemm *gemm, json_t **out, gs_error *err);

/* An object with the address of each. */
json_t *gs_array_addresses(const gs_operands *operands);
