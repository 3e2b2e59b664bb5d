/* Kernels' facts for a terminal. */
#pragma once

#include "inspect/inspect.h"

/* A line for each kernel. */
gs_status gs_print_kernel_list(const gs_kernel_list *list, gs_error *err);

/* A column for each. Kernels of one name stand together, or all of them if `as_one`. */
gs_status gs_print_side_by_side(const gs_kernel_list *list, bool as_one, gs_error *err);
