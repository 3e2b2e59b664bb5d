/* The native provider's top-k softmax. Its state is the gs_cpu. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/topk/router.h"

#include <stdlib.h>

/* Work is counted in logits, and choosing one expert costs as much as several logits. */
enum { WORK_PER_CHOICE = 16, MIN_WORK_PER_THREAD = 1 << 14 };

/* Puts index in the hole at `at`, or below it. The heap has its smallest value on top. */
static void sift_down(const float *values, int32_t *heap, int64_t size, int64_t at, int32_t index) {
    for (int64_t child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && values[heap[child + 1]] < values[heap[child]];
        if (values[heap[child]] >= values[index]) break;
        heap[at] = heap[child];
    }
    heap[at] = index;
}

void gs_choose_by_heap(const float *values, int64_t n, int64_t k, int32_t *indices) {
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(values, indices, k, i, (int32_t)i);
    for (int64_t i = k; i < n; i++)
        if (values[i] > values[indices[0]]) sift_down(values, indices, k, 0, (int32_t)i);
    for (int64_t size = k - 1; size > 0; size--) {
        int32_t least = indices[0];
        sift_down(values, indices, size, 0, indices[size]);
        indices[size] = least;
    }
}

typedef struct variant {
    const char *name;
    unsigned needs;
    gs_route_fn *route;
} variant;

static const variant variants[] = {
#if defined(__x86_64__)
    {"avx512_topk", GS_AVX512, gs_route_avx512},
    {"avx2_topk", GS_AVX2, gs_route_avx2},
#endif
    {"portable_topk", 0, gs_route_portable},
};

typedef struct topk_plan {
    const gs_case *problem;
    gs_route_fn *route;
    gs_pool *pool;
    int64_t tasks, scratch_bytes;
} topk_plan;

static gs_status topk_plan_for(void *state, const gs_case *problem, gs_plan_info *info, void **out,
                               gs_error *err) {
    const gs_cpu *cpu = state;
    gs_dtype type = problem->dtype;
    if (type != GS_FLOAT32 && type != GS_BFLOAT16 && type != GS_FLOAT16)
        return gs_fail(err, GS_UNSUPPORTED, "no top-k kernel for %s logits", gs_dtype_name(type));
    if (problem->n > INT32_MAX)
        return gs_fail(err, GS_UNSUPPORTED, "the experts are too many for an int32 index");
    const variant *best = variants;
    while ((cpu->features & cpu->isa->allows & best->needs) != best->needs)
        best++;
    topk_plan *plan = gs_allocate(1, sizeof *plan);
    int64_t least_tokens =
        gs_ceil_div(MIN_WORK_PER_THREAD, problem->n + WORK_PER_CHOICE * problem->k);
    *plan = (topk_plan){problem, best->route, cpu->pool,
                        gs_clamp(problem->m / least_tokens, 1, cpu->topology.threads),
                        (gs_padded_floats(problem->n) + gs_padded_floats(problem->k)) *
                            (int64_t)sizeof(float)};
    GS_FORMAT(info->kernel, "%s", best->name);
    info->math = GS_FLOAT32;
    info->workspace_bytes = (uint64_t)(plan->tasks * plan->scratch_bytes);
    *out = plan;
    return GS_OK;
}

typedef struct launch {
    const topk_plan *plan;
    const gs_operands *operands;
} launch;

static void route_task(void *context, int64_t task, int thread) {
    (void)thread;
    const topk_plan *plan = ((const launch *)context)->plan;
    const gs_operands *operands = ((const launch *)context)->operands;
    const gs_case *problem = plan->problem;
    gs_router_job job = {.problem = problem,
                         .first = problem->m * task / plan->tasks,
                         .end = problem->m * (task + 1) / plan->tasks,
                         .logits = operands->a,
                         .weights = operands->c,
                         .indices = (int32_t *)operands->c + problem->m * problem->k,
                         .scratch = (char *)operands->workspace + task * plan->scratch_bytes};
    plan->route(&job);
}

static gs_status topk_launch(void *context, const gs_operands *operands, gs_error *err) {
    (void)err;
    const topk_plan *plan = context;
    gs_pool_run(plan->pool, plan->tasks, route_task, &(launch){plan, operands});
    return GS_OK;
}

const gs_operator gs_native_topk = {topk_plan_for, topk_launch, free};
