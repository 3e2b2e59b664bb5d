/* Repeats of one case as one row. */
#pragma once

#include "results/likeness.h"

/* One that was wrong or failed stands for all. Otherwise *out has their median time, their median
 * time over the reference loop's, and an interval that covers how far they disagree. */
gs_status gs_pool_repeats(const gs_result **repeats, size_t count, gs_result *out, gs_error *err);
