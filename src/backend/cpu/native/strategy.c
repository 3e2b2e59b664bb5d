#include "backend/cpu/native/strategy.h"

#include <math.h>

/* The cost model. The unit is one vector multiply-add of the packed microkernel. The costs were
 * fitted on a Zen 3 so that the model picks the fastest strategy, and so are only roughly times. */
enum {
    /* For one vector. */
    UPDATE_COST = 2,
    READ_B_COST = 3,
    READ_A_COST = 11,
    COPY_COST = 14,
    TRANSPOSE_COST = 26,
    QUANTISE_COST = 30,
    SUM_LANES_COST = 30,
    REDUCE_COST = 50,
    /* For one element that a transpose moves alone. */
    LANE_COST = 5,
    /* For a stored row. */
    WRITE_ROW_COST = 80,     /* Starting to move a segment of sums to C. */
    ROW_START_COST = 90,     /* Starting to read a segment of B in place. */
    SHARED_READ_COST = 310,  /* Sharing the row with a core that prefetches our cache lines. */
    SHARED_WRITE_COST = 430, /* The same, when both cores write. */
    /* For a microkernel. */
    SKINNY_TILE_COST = 150,
    TILE_COST = 300,
    CALL_COST = 800,
    /* For a launch. */
    TASK_COST = 2000,
    DISPATCH_COST = 3200,
    THREAD_COST = 60,
};

/* Of one multiply-add in the other microkernels. Axpy's sums may outgrow the cache. */
static const double skinny_cost = 1.65, dot_cost = 2, axpy_cost = 1.1, large_axpy_cost = 1.8;

/* Cores differ in speed, so the last one finishes late by about this fraction of a task. */
static const double tail_fraction = 0.03;

/* The sizes of one task, or of a part of it. */
typedef struct extent {
    const gs_native_problem *problem;
    const gs_blocking *blocking;
    double rows, cols, steps, lanes, kc_blocks, nc_blocks;
} extent;

static double vectors_in_row(const extent *task) {
    return ceil(task->cols / task->lanes);
}

/* Transposes are made of blocks of 8 by 4 lanes. */
static double cost_of_transposing(const extent *task, double rows, double cols) {
    double in_blocks = floor(rows / 8) * 8 * floor(cols / 4) * 4;
    return TRANSPOSE_COST * rows * cols / task->lanes + LANE_COST * (rows * cols - in_blocks);
}

static double cost_of_packing_b(const extent *task) {
    return task->blocking->b_k_major ? cost_of_transposing(task, task->cols, task->steps)
                                     : COPY_COST * vectors_in_row(task) * task->steps;
}

/* For the microkernels that hold tiles of sums. */
static double cost_of_tiles(const extent *task) {
    enum { LATENCY = 8 }; /* A step takes this long however few its sums are. */
    const gs_blocking *blocking = task->blocking;
    const gs_kernel *kernel = task->problem->kernel;
    double tile_rows = ceil(task->rows / (double)blocking->mr);
    double tiles = tile_rows * ceil(task->cols / kernel->format->nr);
    double in_step = task->rows * vectors_in_row(task);
    if (blocking->kind == GS_SKINNY) {
        double edges = blocking->cols.size % blocking->col_multiple ? tile_rows : 0;
        return skinny_cost * (in_step + (tiles + edges) / 4) * task->steps +
               SKINNY_TILE_COST * (tile_rows * task->nc_blocks + edges) * task->kc_blocks;
    }
    double least = tiles * LATENCY / (vectors_in_row(task) == 1 ? 2 : 1);
    double speedup = blocking->kind == GS_INTEGER_DOT ? 2 : kernel->tile->speedup;
    double calls = ceil(task->rows / (double)blocking->call_rows) * task->nc_blocks;
    return fmax(in_step, least) * task->steps / speedup +
           (TILE_COST * tiles + CALL_COST * calls) * task->kc_blocks;
}

/* Axpy and dot leave the last values of k to the packed microkernel, and axpy the last columns. */
static double cost_of_edges(const extent *task) {
    const gs_blocking *blocking = task->blocking;
    const gs_pack_format *format = task->problem->kernel->format;
    extent last_k = *task, last_cols = *task;
    last_k.steps =
        (double)(blocking->k.size % gs_unpacked_k_multiple(format, blocking->kind)) / format->kr;
    last_cols.cols = blocking->kind == GS_AXPY ? (double)(blocking->cols.size % format->nr) : 0;
    last_k.kc_blocks = last_cols.nc_blocks = 1;
    return (last_k.steps > 0 ? cost_of_tiles(&last_k) + cost_of_packing_b(&last_k) : 0) +
           (last_cols.cols > 0 ? cost_of_tiles(&last_cols) + cost_of_packing_b(&last_cols) : 0);
}

static double cost_of_multiplying(const extent *task) {
    const gs_blocking *blocking = task->blocking;
    if (!gs_reads_b_in_place(blocking->kind)) return cost_of_tiles(task);
    if (blocking->kind == GS_DOT) {
        /* Each tile of rows widens B anew. */
        double each = dot_cost + task->problem->kernel->format->converts * 2.0 / GS_DOT_MR;
        double per_column = ceil(task->steps / task->lanes) * (each * task->rows + READ_B_COST) +
                            SUM_LANES_COST * task->rows * task->kc_blocks;
        return ceil(task->cols / GS_STREAMS) * GS_STREAMS * per_column + cost_of_edges(task);
    }
    int64_t sums_bytes = blocking->rows.size * blocking->cols.size * blocking->lane_bytes;
    double each = sums_bytes > task->problem->topology->l2_bytes / 4 ? large_axpy_cost : axpy_cost;
    return each * task->rows * vectors_in_row(task) * task->steps + cost_of_edges(task);
}

static double cost_of_a(const extent *task) {
    const gs_blocking *blocking = task->blocking;
    double vectors = task->rows * task->steps / task->lanes;
    double cost = READ_A_COST * task->nc_blocks * vectors;
    if (blocking->kind == GS_INTEGER_DOT) cost += QUANTISE_COST * vectors;
    if (!blocking->packs_a) return cost;
    return cost + (blocking->a_k_major ? COPY_COST * vectors
                                       : cost_of_transposing(task, task->steps, task->rows));
}

static double cost_of_b(const extent *task) {
    const gs_blocking *blocking = task->blocking;
    double vectors = vectors_in_row(task) * task->steps;
    if (blocking->kind == GS_AXPY)
        return READ_B_COST * vectors +
               (ROW_START_COST * task->nc_blocks + SHARED_READ_COST * (blocking->cols.count > 1)) *
                   (double)blocking->k.size;
    /* Whole stored rows are read as one stream, which blocks and splits of K break. */
    if (blocking->kind == GS_DOT)
        return ROW_START_COST * task->cols * (task->kc_blocks - 1 + (blocking->k.count > 1));
    if (!task->problem->gemm->packed && !blocking->b_in_place) return cost_of_packing_b(task);
    if (blocking->expands_b) return COPY_COST * vectors;
    /* A quantised B is a quarter of the size, or less. */
    return READ_B_COST * vectors / (task->problem->weights ? 4 : 1);
}

static double cost_of_c(const extent *task) {
    const gs_blocking *blocking = task->blocking;
    double cost = (UPDATE_COST * task->kc_blocks + REDUCE_COST * (blocking->k.count > 1)) *
                  task->rows * vectors_in_row(task);
    if (blocking->cols.count > 1 && !blocking->swapped && blocking->kind != GS_AXPY)
        cost += SHARED_WRITE_COST * task->rows * (blocking->ld_sums ? 1 : task->kc_blocks);
    if (!blocking->ld_sums) return cost;
    if (!blocking->swapped) return cost + WRITE_ROW_COST * task->rows * task->nc_blocks;
    return cost + cost_of_transposing(task, task->rows, task->cols) +
           WRITE_ROW_COST * task->cols * ceil(task->rows / GS_TRANSPOSED_MC);
}

static double task_time(const gs_native_problem *problem, const gs_blocking *blocking) {
    const gs_pack_format *format = problem->kernel->format;
    int64_t steps = gs_ceil_div(blocking->k.size, format->kr);
    const extent task = {.problem = problem,
                         .blocking = blocking,
                         .rows = (double)blocking->rows.size,
                         .cols = (double)blocking->cols.size,
                         .steps = (double)steps,
                         .lanes = format->lanes,
                         .kc_blocks = (double)gs_ceil_div(steps, blocking->kc),
                         .nc_blocks = (double)gs_ceil_div(blocking->cols.size, blocking->nc)};
    double half =
        cost_of_multiplying(&task) + cost_of_a(&task) + cost_of_b(&task) + cost_of_c(&task);
    return (double)blocking->halves * half + TASK_COST;
}

static double estimated_time(const gs_native_problem *problem, const gs_blocking *blocking) {
    double waves = (double)gs_ceil_div(blocking->tasks, blocking->threads);
    if (blocking->threads == 1) return waves * task_time(problem, blocking);
    double dispatches = blocking->k.count > 1 ? 2 : 1;
    return (waves + tail_fraction) * task_time(problem, blocking) +
           dispatches * (DISPATCH_COST + THREAD_COST * blocking->threads);
}

typedef struct candidate {
    gs_blocking blocking;
    double time;
} candidate;

/* False if the blocking does not fit the workspace. */
static bool consider(const gs_native_problem *problem, const gs_blocking *blocking,
                     candidate *best) {
    if (blocking->thread_bytes > gs_thread_budget(problem->topology)) return false;
    double time = estimated_time(problem, blocking);
    if (time < best->time) *best = (candidate){*blocking, time};
    return true;
}

/* The count of the next finer partition, or 0 if there is none. Once every thread has a task, the
 * count grows in larger steps. */
static int64_t next_split_count(const gs_partition *split, int threads) {
    if (split->size <= split->multiple) return 0;
    int64_t count =
        gs_ceil_div(split->total, gs_round_up(split->size, split->multiple) - split->multiple);
    return split->count < threads ? count
                                  : gs_max(count, gs_round_up(split->count * 9 / 8 + 1, threads));
}

static void try_splits(const gs_native_problem *problem, gs_ukernel_kind kind, bool swapped,
                       candidate *best) {
    enum { ENOUGH_WAVES = 8 };
    const int threads = gs_threads_of_problem(problem);
    gs_blocking blocking;
    for (int64_t rows = 1; rows > 0; rows = next_split_count(&blocking.rows, threads)) {
        for (int64_t cols = 1; cols > 0; cols = next_split_count(&blocking.cols, threads)) {
            blocking = gs_blocking_of(problem, &(gs_strategy){kind, swapped, rows, cols, 1});
            if (consider(problem, &blocking, best) && blocking.tasks / threads >= ENOUGH_WAVES)
                break;
            if (problem->group_tasks || threads / blocking.tasks < 2) continue;
            blocking = gs_blocking_of(
                problem, &(gs_strategy){kind, swapped, rows, cols, threads / blocking.tasks});
            consider(problem, &blocking, best);
        }
    }
}

gs_blocking gs_choose_blocking(const gs_native_problem *problem) {
    candidate best = {.time = INFINITY};
    if (gs_has_fixed_panels(problem)) {
        try_splits(problem, gs_special_kind(problem, false), false, &best);
        return best.blocking;
    }
    for (int swapped = 0; swapped < 2; swapped++) {
        try_splits(problem, GS_PACKED_GEMM, swapped, &best);
        if (problem->kernel->skinny) try_splits(problem, GS_SKINNY, swapped, &best);
        gs_ukernel_kind unpacked = gs_special_kind(problem, swapped);
        if (unpacked != GS_PACKED_GEMM) try_splits(problem, unpacked, swapped, &best);
    }
    return best.blocking;
}
