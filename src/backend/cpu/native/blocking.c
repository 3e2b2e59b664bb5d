#include "backend/cpu/native/blocking.h"

#include "core/dtype.h"

#include <math.h>

enum { MAX_THREAD_BYTES = 16 << 20, PAGE = 4096 };

/* A multiple of every kernel's rows, and of those that a transposition takes. */
enum { TRANSPOSED_GROUP = 96 };

/* Slices are whole vectors long, so that stored rows stay aligned. */
enum { SLICE_UNIT = 16 };

/* Rough costs of handling one vector of words, where a multiply-add of it costs 1. */
enum { READ_COST = 4, COPY_COST = 10, TRANSPOSE_COST = 30 };

/* Of starting on another stored row, and of waking the team and each member of it. */
enum { ROW_COST = 20, TEAM_COST = 2000, MEMBER_COST = 60 };

/* Cores differ in speed, so the last one ends about this share of a part late. */
static const double lateness = 0.1;

typedef struct problem {
    const gs_kernel *kernel;
    const gs_gemm *gemm;
    const gs_topology *topology;
    int64_t budget; /* One thread's workspace. */
    bool widens, a_along, b_along;
} problem;

/* Into at most `parts` near-equal ones, each a multiple of unit. */
static gs_cut cut(int64_t total, int64_t parts, int64_t unit) {
    int64_t size = gs_min(gs_round_up(gs_ceil_div(total, parts), unit), total);
    return (gs_cut){total, size, gs_ceil_div(total, size)};
}

static int64_t longest_slice(const problem *p, const gs_blocking *plan, int64_t block_words) {
    const gs_word_format *format = p->kernel->format;
    if (plan->method == GS_DOT) return block_words / 2;
    if (plan->method == GS_AXPY) return 4 * GS_AXPY_STEPS;
    int64_t strip_bytes = p->kernel->unit->rows * plan->word_bytes;
    int64_t longest = gs_min(512, p->topology->l1_bytes * 2 / 3 / strip_bytes);
    /* If one block holds all of B, the time goes into reading A, best in long runs. */
    if (!plan->packs_a)
        longest = gs_max(longest, block_words / gs_round_up(plan->cols.total, format->lanes));
    /* With few rows it goes into reading B, likewise. */
    if (!p->b_along) longest = gs_min(longest, gs_max(64, 2 * plan->rows.total));
    return gs_min(longest, block_words / format->lanes);
}

static void choose_slice_and_block(const problem *p, gs_blocking *plan) {
    const gs_word_format *format = p->kernel->format;
    int64_t block_words = gs_min(p->topology->l2_bytes * 8 / 16, p->budget / 3) / plan->word_bytes;
    int64_t longest = longest_slice(p, plan, block_words);
    int64_t unit = plan->method == GS_AXPY ? GS_AXPY_STEPS : SLICE_UNIT;
    int64_t words = gs_ceil_div(plan->k.size, format->depth);
    int64_t slices = gs_ceil_div(words, gs_max(1, longest / unit) * unit);
    plan->steps = gs_round_up(gs_ceil_div(words, slices), unit);
    int64_t packed_steps =
        plan->method == GS_DOT ? SLICE_UNIT : gs_round_up(plan->steps, SLICE_UNIT);
    /* An axpy reads one block while it fetches the next. */
    if (plan->method == GS_AXPY) block_words = block_words * 8 / 16;
    int64_t widest = gs_max(1, block_words / packed_steps / format->columns) * format->columns;
    int64_t cols = gs_round_up(plan->cols.size, format->lanes);
    plan->block_cols = cut(cols, gs_ceil_div(cols, widest), format->columns).size;
    plan->a_offset = gs_round_up(packed_steps * plan->block_cols * plan->word_bytes, PAGE);
}

/* Rows are padded by a line, so that they do not share cache sets. */
static int64_t padded(int64_t bytes) {
    return gs_round_up(bytes, GS_LINE_BYTES) + GS_LINE_BYTES;
}

static void lay_out_workspace(const problem *p, gs_blocking *plan) {
    bool thin = plan->method != GS_STRIPS;
    bool in_groups = plan->swapped || !p->a_along || p->widens;
    plan->group_rows = thin        ? GS_MAX_STRIP_ROWS
                       : in_groups ? TRANSPOSED_GROUP
                                   : p->kernel->unit->rows;
    int64_t group_rows = gs_min(plan->group_rows, plan->rows.size);
    plan->keeps_a = plan->packs_a && plan->cols.size > plan->block_cols;
    plan->lda = padded(plan->steps * plan->word_bytes);
    plan->sums_offset = plan->a_offset + (plan->keeps_a ? plan->rows.size : group_rows) * plan->lda;

    bool in_c = !plan->swapped && plan->k.parts == 1 && p->gemm->c_type == p->kernel->sum;
    plan->keeps_sums =
        thin || plan->k.total > gs_min(plan->k.size, plan->steps * p->kernel->format->depth);
    int64_t sums_cols = plan->keeps_sums ? plan->cols.size : plan->block_cols;
    plan->ld_sums = in_c ? 0 : padded(sums_cols * plan->word_bytes);
    plan->thread_bytes = gs_round_up(
        plan->sums_offset + (plan->keeps_sums ? plan->rows.size : group_rows) * plan->ld_sums,
        PAGE);
}

static double part_time(const problem *p, const gs_blocking *plan) {
    const gs_word_format *format = p->kernel->format;
    double rows = (double)plan->rows.size;
    double vectors = (double)gs_ceil_div(plan->cols.size, format->lanes);
    double words = (double)gs_ceil_div(plan->k.size, format->depth);
    double blocks = (double)gs_ceil_div(plan->cols.size, plan->block_cols);
    double slices = ceil(words / (double)plan->steps);

    double multiplying = rows * vectors * words;
    if (plan->method == GS_STRIPS) multiplying /= p->kernel->unit->speedup;
    if (plan->method == GS_AXPY) multiplying *= 1.3;
    double per_b = plan->method != GS_STRIPS ? READ_COST : p->b_along ? TRANSPOSE_COST : COPY_COST;
    double b_rows = p->b_along ? (double)plan->cols.size * slices : (double)plan->k.size * blocks;
    double per_a = (!p->a_along     ? TRANSPOSE_COST
                    : plan->packs_a ? COPY_COST
                                    : 0) +
                   READ_COST * blocks;
    double per_c =
        2 * slices + (plan->swapped ? TRANSPOSE_COST : 0) + (plan->k.parts > 1 ? 2 * COPY_COST : 0);
    return multiplying + per_b * vectors * words + ROW_COST * b_rows +
           per_a * rows * words / format->lanes + per_c * rows * vectors;
}

static int64_t tasks_of(const problem *p, const gs_blocking *plan) {
    return p->gemm->batch * plan->rows.parts * plan->cols.parts * plan->k.parts;
}

static double estimated_time(const problem *p, const gs_blocking *plan) {
    double waves = (double)gs_ceil_div(tasks_of(p, plan), plan->threads);
    if (plan->threads == 1) return waves * part_time(p, plan);
    double dispatches = plan->k.parts > 1 ? 2 : 1;
    return (waves + lateness) * part_time(p, plan) +
           dispatches * (TEAM_COST + MEMBER_COST * plan->threads);
}

typedef struct choice {
    gs_blocking plan;
    double time;
} choice;

/* False if it does not fit the workspace. */
static bool consider(const problem *p, gs_blocking plan, choice *best) {
    plan.threads = (int)gs_min(p->topology->threads, tasks_of(p, &plan));
    choose_slice_and_block(p, &plan);
    lay_out_workspace(p, &plan);
    if (plan.thread_bytes > p->budget) return false;
    double time = estimated_time(p, &plan);
    if (time < best->time) *best = (choice){plan, time};
    return true;
}

/* The next finer cut, in longer strides once every thread has had a part. False if there is none.
 */
static bool refine(gs_cut *current, int64_t unit, int threads) {
    if (current->size <= unit) return false;
    int64_t parts = gs_ceil_div(current->total, gs_round_up(current->size, unit) - unit);
    if (current->parts >= threads)
        parts = gs_max(parts, gs_round_up(current->parts * 9 / 8 + 1, threads));
    *current = cut(current->total, parts, unit);
    return true;
}

static void try_cuts(const problem *p, gs_blocking plan, choice *best) {
    const gs_word_format *format = p->kernel->format;
    const int threads = p->topology->threads;
    const gs_cut whole_cols = plan.cols;
    const gs_cut whole_k = plan.k;
    do {
        plan.cols = whole_cols;
        bool enough = false;
        do {
            plan.k = whole_k;
            bool fits = consider(p, plan, best);
            enough = fits && tasks_of(p, &plan) >= (int64_t)8 * threads;
            plan.k = cut(whole_k.total, gs_max(1, threads / tasks_of(p, &plan)),
                         (int64_t)SLICE_UNIT * format->depth);
            if (plan.k.parts > 1) consider(p, plan, best);
        } while (!enough && refine(&plan.cols, format->columns, threads));
    } while (refine(&plan.rows, p->kernel->unit->rows, threads));
}

gs_blocking gs_choose_blocking(const gs_kernel *kernel, const gs_gemm *gemm,
                               const gs_topology *topology) {
    choice best = {.time = INFINITY};
    for (int swapped = 0; swapped < 2; swapped++) {
        const problem p = {
            .kernel = kernel,
            .gemm = gemm,
            .topology = topology,
            .budget = gs_min(MAX_THREAD_BYTES, GS_WORKSPACE_BUDGET / topology->threads),
            .widens = gemm->a_type != kernel->input,
            .a_along = swapped ? gemm->b_transposed : !gemm->a_transposed,
            .b_along = swapped ? !gemm->a_transposed : gemm->b_transposed,
        };
        gs_blocking plan = {
            .swapped = swapped,
            .packs_a = p.widens || !p.a_along || kernel->format->converts,
            .rows = cut(swapped ? gemm->n : gemm->m, 1, 1),
            .cols = cut(swapped ? gemm->m : gemm->n, 1, 1),
            .k = cut(gemm->k, 1, 1),
            .word_bytes = gs_dtypes[kernel->sum].bits / 8,
        };
        try_cuts(&p, plan, &best);
        plan.method = p.b_along ? GS_DOT : GS_AXPY;
        if (!p.widens && plan.rows.total <= (p.b_along ? 1 : GS_MAX_STRIP_ROWS) &&
            plan.cols.total >= kernel->format->columns)
            try_cuts(&p, plan, &best);
    }
    return best.plan;
}
