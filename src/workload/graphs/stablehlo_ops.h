/* The GEMM in one op of StableHLO or MHLO, in its pretty or its generic form. */
#pragma once

#include "workload/graphs/values.h"

/* op is without its dialect, and rest is what follows it. False for an op that is no product. */
bool gs_find_in_mlir_op(gs_word op, const char *rest, const gs_values *values, gs_finding *out);

/* The next value that text names, without its %. Empty if there is none. */
gs_word gs_next_mlir_value(const char *text);
