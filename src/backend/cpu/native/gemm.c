#include "backend/cpu/native/gemm.h"

#include "backend/cpu/native/choice.h"
#include "backend/cpu/native/part.h"

#include <stdalign.h>

/* In one cache line, which is all that another core must fetch before it starts. */
typedef struct launch {
    alignas(GS_LINE_BYTES) const gs_native_plan *plan;
    const void *a, *b, *a_scales, *b_scales;
    char *c, *workspace;
} launch;

/* Takes the next digit off a task's number. */
static int64_t start_of(const gs_cut *cut, int64_t *task) {
    if (cut->parts == 1) return 0;
    int64_t index = *task % cut->parts;
    *task /= cut->parts;
    return index * cut->size;
}

static gs_part part_of(const launch *call, int64_t task, int64_t thread) {
    const gs_native_plan *plan = call->plan;
    const gs_gemm *gemm = plan->gemm;
    const gs_blocking *blocking = &plan->blocking;
    int64_t k = start_of(&blocking->k, &task);
    int64_t col = start_of(&blocking->cols, &task);
    int64_t row = start_of(&blocking->rows, &task);
    gs_source a = {&plan->shapes.a, call->a, call->a_scales, gemm->lda, gemm->stride_a};
    gs_source b = {&plan->shapes.b, call->b, call->b_scales, gemm->ldb, gemm->stride_b};
    int64_t corner = blocking->swapped ? col * gemm->ldc + row : row * gemm->ldc + col;
    char *workspace = call->workspace + thread * blocking->thread_bytes;
    return (gs_part){
        .kernel = plan->kernel,
        .blocking = blocking,
        .gemm = gemm,
        .a = blocking->swapped ? b : a,
        .b = blocking->swapped ? a : b,
        .item = task,
        .first_row = row,
        .first_col = col,
        .rows = gs_min(blocking->rows.size, blocking->rows.total - row),
        .cols = gs_min(blocking->cols.size, blocking->cols.total - col),
        .first_k = k,
        .end_k = gs_min(k + blocking->k.size, gemm->k),
        .c = call->c + (task * gemm->stride_c + corner) * (gs_dtypes[gemm->c_type].bits / 8),
        .packed_b = workspace,
        .packed_a = workspace + blocking->a_offset,
        .sums = workspace + blocking->sums_offset,
    };
}

static void multiply(void *context, int64_t task, int thread) {
    gs_part part = part_of(context, task, thread);
    gs_multiply_part(&part);
}

/* The threads that shared a rectangle's k each total a share of its longer side, in order of k. */
static void gather(void *context, int64_t task, int thread) {
    (void)thread;
    const gs_blocking *blocking = &((const launch *)context)->plan->blocking;
    int64_t sharers = blocking->k.parts;
    gs_part part = part_of(context, task, task - task % sharers);
    bool by_rows = part.rows > part.cols;
    int64_t side = by_rows ? part.rows : part.cols;
    int64_t share = gs_round_up(gs_ceil_div(side, sharers), GS_LINE_BYTES / 2);
    int64_t first = task % sharers * share;
    if (first >= side) return;
    int64_t row = by_rows ? first : 0;
    int64_t col = by_rows ? 0 : first;
    int64_t rows = by_rows ? gs_min(share, side - first) : part.rows;
    int64_t cols = by_rows ? part.cols : gs_min(share, side - first);
    char *sums = part.sums + row * blocking->ld_sums + col * blocking->word_bytes;
    for (int64_t other = 1; other < sharers; other++)
        gs_add_sums(&part, sums, sums + other * blocking->thread_bytes, rows, cols);
    gs_write_sums(&part, sums, row, rows, col, cols);
}

gs_native_plan gs_plan_native(const gs_kernel *kernel, const gs_gemm *gemm,
                              const gs_topology *topology, gs_pool *pool) {
    return (gs_native_plan){kernel, gemm, gs_product_of(gemm),
                            gs_choose_blocking(&(gs_native_problem){kernel, gemm, topology}), pool};
}

void gs_native_gemm(const gs_native_plan *plan, const gs_operands *operands) {
    const gs_blocking *blocking = &plan->blocking;
    launch call = {
        plan,        operands->a,        operands->b, operands->a_scales, operands->b_scales,
        operands->c, operands->workspace};
    gs_pool_run(plan->pool, blocking->tasks, multiply, &call);
    if (blocking->k.parts > 1) gs_pool_run(plan->pool, blocking->tasks, gather, &call);
}
