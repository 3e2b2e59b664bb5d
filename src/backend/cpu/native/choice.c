#include "backend/cpu/native/choice.h"

#include <math.h>

/* Where one multiply-add of vectors costs 1. */
enum {
    /* For a vector of words. */
    READ_COST = 4,
    COPY_COST = 10,
    TRANSPOSE_COST = 30,
    GATHER_COST = 60,
    /* For a stored row. */
    RUN_COST = 40,           /* Starting on a piece of it. */
    SEAM_COST = 200,         /* Sharing it with a core whose prefetcher takes our lines. */
    WRITTEN_SEAM_COST = 600, /* The same where both write. */
    /* For a launch. */
    PART_COST = 2000,
    TEAM_COST = 3200,
    MEMBER_COST = 60,
};

/* Cores differ in speed, so the last one ends about this share of a part late. */
static const double lateness = 0.03;

static double cost_of_multiplying(const gs_native_problem *p, const gs_blocking *plan) {
    if (plan->method == GS_STRIPS) return 1.0 / p->kernel->unit->speedup;
    /* An axpy goes through all its sums for every slice. */
    int64_t sums_bytes = plan->rows.size * plan->cols.size * plan->word_bytes;
    return plan->method == GS_AXPY && sums_bytes > p->topology->l2_bytes / 4 ? 3 : 1.1;
}

static double part_time(const gs_native_problem *p, const gs_blocking *plan) {
    const gs_word_format *format = p->kernel->format;
    double rows = (double)plan->rows.size;
    double vectors = (double)gs_ceil_div(plan->cols.size, format->lanes);
    double words = (double)gs_ceil_div(plan->k.size, format->depth);
    double blocks = (double)gs_ceil_div(plan->cols.size, plan->block_cols);
    double slices = ceil(words / (double)plan->steps);

    double per_a = READ_COST * blocks;
    if (plan->packs_a) per_a += plan->a_along ? COPY_COST : TRANSPOSE_COST;
    double per_b = READ_COST;
    if (plan->method == GS_STRIPS) per_b = plan->b_along ? TRANSPOSE_COST : COPY_COST;
    double per_c = 2 * slices + TRANSPOSE_COST * plan->swapped + GATHER_COST * (plan->k.parts > 1);
    double runs = plan->b_along ? (double)plan->cols.size * slices : (double)plan->k.size * blocks;
    /* Whole stored rows run on into each other, and a cut of K breaks that stream. */
    if (plan->method == GS_DOT && plan->k.parts > 1) runs *= 2;
    if (plan->method == GS_STRIPS) runs += rows * slices * blocks;
    double seams = 0;
    if (plan->cols.parts > 1 && !plan->swapped)
        seams = WRITTEN_SEAM_COST * rows * (plan->ld_sums ? 1 : slices);
    if (plan->cols.parts > 1 && plan->method == GS_AXPY) seams = SEAM_COST * (double)plan->k.size;

    return cost_of_multiplying(p, plan) * rows * vectors * words +
           per_a * rows * words / format->lanes + per_b * vectors * words + per_c * rows * vectors +
           RUN_COST * runs + seams + PART_COST;
}

static double estimated_time(const gs_native_problem *p, const gs_blocking *plan) {
    double waves = (double)gs_ceil_div(plan->tasks, plan->threads);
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
static bool consider(const gs_native_problem *p, const gs_blocking *plan, choice *best) {
    if (plan->thread_bytes > gs_thread_budget(p->topology)) return false;
    double time = estimated_time(p, plan);
    if (time < best->time) *best = (choice){*plan, time};
    return true;
}

/* The parts of the next finer cut, or 0. It takes longer strides once each thread has had one. */
static int64_t finer(const gs_cut *cut, int threads) {
    if (cut->size <= cut->unit) return 0;
    int64_t parts = gs_ceil_div(cut->total, gs_round_up(cut->size, cut->unit) - cut->unit);
    return cut->parts < threads ? parts
                                : gs_max(parts, gs_round_up(cut->parts * 9 / 8 + 1, threads));
}

static void try_cuts(const gs_native_problem *p, gs_method method, bool swapped, choice *best) {
    enum { ENOUGH_WAVES = 8 };
    const int threads = p->topology->threads;
    gs_blocking plan;
    for (int64_t rows = 1; rows > 0; rows = finer(&plan.rows, threads)) {
        for (int64_t cols = 1; cols > 0; cols = finer(&plan.cols, threads)) {
            plan = gs_blocking_of(p, &(gs_approach){method, swapped, rows, cols, 1});
            if (consider(p, &plan, best) && plan.tasks / threads >= ENOUGH_WAVES) break;
            if (threads / plan.tasks < 2) continue;
            plan = gs_blocking_of(
                p, &(gs_approach){method, swapped, rows, cols, threads / plan.tasks});
            consider(p, &plan, best);
        }
    }
}

gs_blocking gs_choose_blocking(const gs_native_problem *problem) {
    choice best = {.time = INFINITY};
    for (int swapped = 0; swapped < 2; swapped++) {
        try_cuts(problem, GS_STRIPS, swapped, &best);
        gs_method thin = gs_thin_method(problem, swapped);
        if (thin != GS_STRIPS) try_cuts(problem, thin, swapped, &best);
    }
    return best.plan;
}
