#include "backend/cpu/native/blocking.h"

#include "core/dtype.h"

enum {
    PAGE = 4096,
    SLICE_UNIT = 16,       /* Whole vectors, so that stored rows stay aligned. */
    USUAL_SLICE = 512,     /* Long enough that updating C costs little. */
    TRANSPOSED_GROUP = 96, /* A multiple of the rows of every strip and transposition. */
    STREAMING_LINES = 256,
};

static bool is_b_along(const gs_gemm *gemm, bool swapped) {
    return swapped ? !gemm->a_transposed : gemm->b_transposed;
}

static bool widens(const gs_native_problem *p) {
    return p->gemm->a_type != p->kernel->input;
}

/* The two forms of axpy, as thin_template.h names them. */
static bool in_streams(const gs_blocking *plan) {
    return plan->method == GS_AXPY && plan->rows.size <= GS_FEW_ROWS;
}

static bool in_bands(const gs_blocking *plan) {
    return plan->method == GS_AXPY && !in_streams(plan);
}

gs_method gs_thin_method(const gs_native_problem *problem, bool swapped) {
    int64_t rows = swapped ? problem->gemm->n : problem->gemm->m;
    int64_t cols = swapped ? problem->gemm->m : problem->gemm->n;
    const gs_word_format *format = problem->kernel->format;
    gs_method thin = is_b_along(problem->gemm, swapped) ? GS_DOT : GS_AXPY;
    bool suits = thin == GS_DOT ? rows == 1 : rows <= GS_MAX_STRIP_ROWS && cols >= format->columns;
    return suits && !widens(problem) && problem->gemm->k >= gs_thin_unit(format, thin) ? thin
                                                                                       : GS_STRIPS;
}

static gs_cut cut(int64_t total, int64_t parts, int64_t unit) {
    int64_t size = gs_min(gs_round_up(gs_ceil_div(total, parts), unit), total);
    return (gs_cut){total, unit, size, gs_ceil_div(total, size)};
}

static int64_t longest_slice(const gs_native_problem *p, const gs_blocking *plan,
                             int64_t block_words) {
    if (plan->method == GS_DOT) return block_words / 2;
    if (in_streams(plan)) return block_words / p->kernel->format->columns;
    if (in_bands(plan)) return p->kernel->format->axpy_steps;
    int64_t strip_bytes = p->kernel->unit->rows * plan->word_bytes;
    int64_t longest = gs_min(USUAL_SLICE, p->topology->l1_bytes * 2 / 3 / strip_bytes);
    /* If one block holds all of B, the time goes into reading A, best in long runs. */
    int64_t cols = gs_round_up(plan->cols.total, p->kernel->format->lanes);
    if (!plan->packs_a) longest = gs_max(longest, block_words / cols);
    /* With few rows it goes into reading B, likewise. */
    if (!plan->b_along) longest = gs_min(longest, gs_max(64, 2 * plan->rows.total));
    return gs_min(longest, block_words / gs_min(cols, p->kernel->format->columns));
}

static int64_t block_bytes(const gs_native_problem *p, const gs_blocking *plan) {
    int64_t l2 = p->topology->l2_bytes;
    /* These are quickest over whole stored rows, and fetch nothing that a block could displace. */
    if (in_streams(plan)) return l2;
    if (plan->method == GS_STRIPS && !plan->fetches_a) return l2;
    /* With few rows or columns, what is fetched ahead takes as much of L2 as the block does. */
    return gs_min(plan->rows.total, plan->cols.total) < STREAMING_LINES ? l2 / 4 : l2 * 3 / 8;
}

static void choose_slice_and_block(const gs_native_problem *p, gs_blocking *plan) {
    const gs_word_format *format = p->kernel->format;
    int64_t block_words =
        gs_min(block_bytes(p, plan), gs_thread_budget(p->topology) / 2) / plan->word_bytes;
    int64_t unit = plan->method == GS_AXPY ? GS_AXPY_STEPS : SLICE_UNIT;
    int64_t longest = gs_max(1, longest_slice(p, plan, block_words) / unit) * unit;
    int64_t words = gs_ceil_div(plan->k.size, format->depth);
    plan->steps = gs_round_up(gs_ceil_div(words, gs_ceil_div(words, longest)), unit);
    int64_t padded_steps = gs_round_up(plan->steps, SLICE_UNIT);
    int64_t packed_steps = plan->method == GS_STRIPS ? padded_steps : SLICE_UNIT;
    int64_t widest = gs_max(1, block_words / packed_steps / format->columns) * format->columns;
    int64_t cols = gs_round_up(plan->cols.size, format->lanes);
    plan->block_cols = cut(cols, gs_ceil_div(cols, widest), format->columns).size;
    int64_t packed_words = packed_steps * plan->block_cols;
    if (plan->method == GS_AXPY)
        packed_words = gs_max(packed_words, padded_steps * format->columns);
    plan->a_offset = gs_round_up(packed_words * plan->word_bytes, PAGE);
}

/* Rows are padded by a line, so that they do not share cache sets. */
static int64_t padded(int64_t bytes) {
    return gs_round_up(bytes, GS_LINE_BYTES) + GS_LINE_BYTES;
}

static void lay_out_workspace(const gs_native_problem *p, gs_blocking *plan) {
    bool thin = plan->method != GS_STRIPS;
    plan->group_rows = p->kernel->unit->rows;
    if (plan->swapped || !plan->a_along || widens(p)) plan->group_rows = TRANSPOSED_GROUP;
    if (thin) plan->group_rows = GS_MAX_STRIP_ROWS;
    int64_t group_rows = gs_min(plan->group_rows, plan->rows.size);
    plan->keeps_a = plan->packs_a && plan->cols.size > plan->block_cols;
    plan->lda = padded(plan->steps * plan->word_bytes);
    plan->sums_offset = plan->a_offset + (plan->keeps_a ? plan->rows.size : group_rows) * plan->lda;

    /* An axpy passes over all its rows for each panel, so they need the padding. */
    bool in_c = !plan->swapped && plan->k.parts == 1 && p->gemm->c_type == p->kernel->sum &&
                !in_bands(plan);
    plan->keeps_sums =
        thin || plan->k.total > gs_min(plan->k.size, plan->steps * p->kernel->format->depth);
    int64_t sums_rows = plan->keeps_sums ? plan->rows.size : group_rows;
    int64_t sums_cols = plan->keeps_sums ? plan->cols.size : plan->block_cols;
    plan->ld_sums = in_c ? 0 : padded(sums_cols * plan->word_bytes);
    plan->thread_bytes = gs_round_up(plan->sums_offset + sums_rows * plan->ld_sums, PAGE);
}

/* Whether the rows of a strip, read where they lie, would push each other out of L1's sets, and
 * are read often enough for a copy to pay. */
static bool crowds_l1(const gs_native_problem *p, const gs_blocking *plan) {
    enum { WAYS_FOR_B = 2, PAYING_COLUMNS = 512 };
    int64_t rows = p->kernel->unit->rows;
    if (plan->method != GS_STRIPS) return in_bands(plan);
    if (rows > GS_STRIP_ROWS) return plan->cols.total > rows;
    int64_t ld = plan->swapped ? p->gemm->ldb : p->gemm->lda;
    return ld * gs_dtypes[p->kernel->input].bits / 8 % PAGE == 0 &&
           rows + WAYS_FOR_B >= p->topology->l1_bytes / PAGE && plan->cols.total >= PAYING_COLUMNS;
}

gs_blocking gs_blocking_of(const gs_native_problem *problem, const gs_approach *approach) {
    const gs_kernel *kernel = problem->kernel;
    const gs_gemm *gemm = problem->gemm;
    bool swapped = approach->swapped;
    gs_blocking plan = {
        .method = approach->method,
        .swapped = swapped,
        .a_along = is_b_along(gemm, !swapped),
        .b_along = is_b_along(gemm, swapped),
        .rows = cut(swapped ? gemm->n : gemm->m, approach->row_parts, kernel->unit->rows),
        .cols = cut(swapped ? gemm->m : gemm->n, approach->col_parts, kernel->format->columns),
        .k = cut(gemm->k, approach->k_parts, (int64_t)SLICE_UNIT * kernel->format->depth),
        .word_bytes = gs_dtypes[kernel->sum].bits / 8,
    };
    plan.tasks = gemm->batch * plan.rows.parts * plan.cols.parts * plan.k.parts;
    plan.threads = (int)gs_min(problem->topology->threads, plan.tasks);
    plan.packs_a =
        widens(problem) || !plan.a_along || kernel->format->converts || crowds_l1(problem, &plan);
    /* Against one narrow panel, the rows of A are long streams that come in faster unasked. */
    plan.fetches_a = plan.packs_a || plan.cols.total > kernel->format->columns ||
                     kernel->format->columns * plan.word_bytes > GS_LINE_BYTES;
    choose_slice_and_block(problem, &plan);
    lay_out_workspace(problem, &plan);
    return plan;
}
