/* Reads and writes JSON configs. After a function that fills a sweep, call gs_sweep_free whatever
 * the status. */
#pragma once

#include "formats/config/axes.h"
#include "formats/config/sweep.h"
#include "io/file.h"

#include <stdio.h>

gs_status gs_read_config(const char *path, const gs_overrides *overrides, gs_warn_fn *warn,
                         gs_sweep *out, gs_error *err);

/* shapes is a list of [M, N, K]. */
gs_status gs_sweep_of_shapes(json_t *shapes, const gs_overrides *overrides, gs_sweep *out,
                             gs_error *err);

/* For an op that has default_sizes. */
gs_status gs_default_sweep(gs_op op, const gs_overrides *overrides, gs_sweep *out, gs_error *err);

/* The default sweep: cubes up to `size`, and a linear layer at three batch sizes. */
gs_status gs_quick_sweep(int64_t size, const gs_overrides *overrides, gs_sweep *out, gs_error *err);

/* The shapes from which a device's expected times can be fitted. size is as for gs_quick_sweep. */
gs_status gs_calibration_sweep(int64_t size, const gs_overrides *overrides, gs_sweep *out,
                               gs_error *err);

/* Writes a config that gives the same cases again. */
void gs_write_config(FILE *out, const gs_sweep *sweep);
