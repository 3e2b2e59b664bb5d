/* The rows of --totals. docs/workloads.md lists their fields. */
#pragma once

#include "results/step_times.h"

/* One contender's total for a step, as a new row. A prediction's contender is a target, and a
 * measurement's a provider. */
json_t *gs_total_row(const gs_step *step, const gs_step_time *time, bool predicted);
