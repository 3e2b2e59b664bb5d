/* What the native GEMM decides before its launches. */
#pragma once

#include "backend/cpu/native/strategy.h"
#include "base/pool.h"
#include "model/matrix.h"

/* One group that has rows, or the whole of a GEMM without groups. */
typedef struct gs_native_part {
    gs_blocking blocking;
    gs_row_group group;
    gs_matrix a; /* The shape of the group's own rows. */
    int64_t first_task;
} gs_native_part;

typedef struct gs_native_plan {
    const gs_kernel *kernel;
    const gs_weight_kernel *weights; /* NULL unless B goes through weight panels. */
    gs_gemm gemm;
    gs_pool *pool;
    int64_t tasks;        /* Of all the parts. */
    int64_t thread_bytes; /* Of the workspace. */
    int threads;
    gs_matrix b;
    gs_weight_format weight_format;
    int64_t part_count;
    gs_native_part parts[];
} gs_native_plan;

/* How each part is split: gs_choose_blocking, or a test's own choice. */
typedef gs_blocking gs_blocking_fn(const gs_native_problem *problem);

/* NULL if the threads' workspaces do not fit their budget. Release the plan with free. */
gs_native_plan *gs_plan_native(const gs_native_problem *problem, gs_blocking_fn *choose,
                               gs_pool *pool);

/* The kind of microkernel that does the bulk of the work. */
gs_ukernel_kind gs_main_kind(const gs_native_plan *plan);
