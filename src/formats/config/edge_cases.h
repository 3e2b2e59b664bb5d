/* Awkward sizes, on which a kernel that mishandles partial tiles goes wrong. */
#pragma once

#include "formats/config/axes.h"

/* A few small cases in each of the sweep's first types and layouts. The caller frees *cases. */
size_t gs_few_edge_cases(const gs_sweep *sweep, gs_case **cases);

/* Many, in the types that the overrides name or else in the common ones. */
gs_status gs_edge_sweep(const gs_overrides *overrides, gs_sweep *out, gs_error *err);
