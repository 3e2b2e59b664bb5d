/* The totals of workloads, on the terminal. */
#pragma once

#include "results/step_times.h"

/* A contender is a row's provider. Prints nothing if no row is of a workload. */
gs_status gs_print_step_times(FILE *out, const gs_result *rows, size_t count, bool predicted,
                              gs_error *err);
