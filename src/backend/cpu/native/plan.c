#include "backend/cpu/native/plan.h"

#include "backend/cpu/native/pack_weights.h"
#include "base/memory.h"

#include <stdlib.h>

enum {
    READING_ROWS = 8,     /* Reading a B takes about as long as multiplying it by this many rows. */
    TASKS_PER_THREAD = 8, /* Enough that groups of unequal size end together. */
};

static int64_t work_of(int64_t rows) {
    return rows + READING_ROWS;
}

/* A group's share of the tasks, if there are `hit` groups with rows. */
static int group_tasks(const gs_native_problem *whole, int64_t hit, int64_t rows) {
    int threads = whole->topology->threads;
    double share = (double)work_of(rows) / (double)(whole->gemm->m + READING_ROWS * hit);
    return (int)gs_min(threads, 1 + (int64_t)(share * TASKS_PER_THREAD * threads));
}

/* A dense vector lies in memory as its transpose does. This names the layout that reads faster. */
static gs_gemm with_plainest_layout(const gs_gemm *given) {
    gs_gemm gemm = *given;
    if (gemm.groups || gemm.packed || gemm.scaling || gemm.a_type != gemm.b_type) return gemm;
    if (gemm.k == 1) {
        if (!gemm.a_transposed && gemm.lda == 1) gemm.a_transposed = true, gemm.lda = gemm.m;
        if (gemm.b_transposed && gemm.ldb == 1) gemm.b_transposed = false, gemm.ldb = gemm.n;
        return gemm;
    }
    if (gemm.m == 1 && gemm.a_transposed && gemm.lda == 1)
        gemm.a_transposed = false, gemm.lda = gemm.k;
    if (gemm.n == 1 && !gemm.b_transposed && gemm.ldb == 1)
        gemm.b_transposed = true, gemm.ldb = gemm.k;
    return gemm;
}

gs_native_plan *gs_plan_native(const gs_native_problem *problem, gs_blocking_fn *choose,
                               gs_pool *pool) {
    int64_t hit = gs_groups_with_rows(problem->gemm);
    gs_native_plan *plan = gs_allocate(1, sizeof *plan + (size_t)hit * sizeof plan->parts[0]);
    *plan = (gs_native_plan){problem->kernel, problem->weights, with_plainest_layout(problem->gemm),
                             .pool = pool};
    const gs_gemm *gemm = &plan->gemm;
    const gs_product shapes = gs_product_of(gemm);
    plan->b = shapes.b;
    if (plan->weights) plan->weight_format = gs_weight_format_of(&shapes.b);
    for (gs_row_group group = {0}; gs_next_row_group(gemm, &shapes, &group);) {
        gs_gemm plain = gs_group_gemm(gemm, group.rows);
        gs_native_problem own = *problem;
        own.gemm = &plain;
        own.group_tasks = hit > 1 ? group_tasks(problem, hit, group.rows) : 0;
        gs_native_part part = {choose(&own), group, gs_product_of(&plain).a, plan->tasks};
        if (part.blocking.tasks == 0) {
            free(plan);
            return NULL;
        }
        plan->parts[plan->part_count++] = part;
        plan->tasks += part.blocking.tasks;
        plan->thread_bytes = gs_max(plan->thread_bytes, part.blocking.thread_bytes);
    }
    plan->threads = (int)gs_min(problem->topology->threads, plan->tasks);
    return plan;
}

gs_ukernel_kind gs_main_kind(const gs_native_plan *plan) {
    int64_t work[GS_UKERNEL_KINDS] = {0};
    gs_ukernel_kind busiest = GS_PACKED_GEMM;
    for (const gs_native_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
        gs_ukernel_kind kind = part->blocking.kind;
        work[kind] += work_of(part->group.rows);
        if (work[kind] > work[busiest]) busiest = kind;
    }
    return busiest;
}
