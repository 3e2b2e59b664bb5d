/* The cases of a workload, grouped into the steps whose times add up. */
#pragma once

#include "input/axes.h"

/* Makes a step of each combination of the flags' values, brings each step's cases together, and
 * merges those that the flags have made the same. Cases of no workload stay as they are. */
gs_status gs_arrange_steps(gs_sweep *sweep, const gs_overrides *overrides, gs_error *err);

/* Keeps the cases of each step, or of a plain config, that have the most operations in all. */
gs_status gs_keep_largest(gs_sweep *sweep, int64_t count, gs_warn_fn *tell, gs_error *err);
