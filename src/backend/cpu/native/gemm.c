/* The loop nest of the native GEMM. From the outside in: tasks, kc, nc, mc, microkernel. */
#include "backend/cpu/native/gemm.h"

#include "backend/cpu/native/output.h"
#include "backend/cpu/native/pack_weights.h"
#include "backend/cpu/native/prepack.h"

#include <stdalign.h>
#include <string.h>

/* One thread's unit of work: a rectangle of C, over a range of k. The functions below count rows
 * and columns from the rectangle's top left corner. */
typedef struct gemm_task {
    const gs_native_plan *plan;
    const gs_kernel *kernel;
    const gs_blocking *blocking;
    gs_ukernel_fn *ukernel; /* The one that reads panels. */
    gs_stored_operand a, b;
    int64_t first_row, first_col, rows, cols, first_k, end_k;
    int64_t half; /* 1 after the gate, under swiglu. */
    gs_output output;
    char *packed_a, *packed_b, *sums;
} gemm_task;

/* clang-format off */
#define ADDER(name, type)                                                                          \
    static void name(char *sums, const char *others, int64_t count) {                              \
        _Pragma("omp simd")                                                                        \
        for (int64_t i = 0; i < count; i++)                                                        \
            ((type *)sums)[i] += ((const type *)others)[i];                                        \
    }
ADDER(add_doubles, double)
ADDER(add_floats, float)
ADDER(add_integers, uint32_t)
/* clang-format on */

/* sums += others, in the kernel's type. */
static void add_sums(const gemm_task *task, char *sums, const char *others, int64_t rows,
                     int64_t cols) {
    gs_dtype type = task->kernel->sum;
    void (*add)(char *, const char *, int64_t) = type == GS_FLOAT64   ? add_doubles
                                                 : type == GS_FLOAT32 ? add_floats
                                                                      : add_integers;
    int64_t ld = task->blocking->ld_sums;
    for (int64_t r = 0; r < rows; r++)
        add(sums + r * ld, others + r * ld, cols);
}

/* One kc x nc block of B. */
typedef struct block {
    int64_t k, k_count, col, cols;
    int64_t unpacked_cols; /* These leading columns go to axpy or dot; the rest are packed. */
} block;

/* Under swiglu, the second half is further along the GEMM's own B, which may be A here. */
static int64_t start_of_half(const gemm_task *task, const gs_stored_operand *operand) {
    return task->half && operand->shape->is_b ? task->plan->gemm.n / 2 : 0;
}

static gs_region a_region(const gemm_task *task, const block *at, int64_t row, int64_t rows) {
    return (gs_region){start_of_half(task, &task->a) + task->first_row + row, rows, at->k,
                       at->k_count};
}

static gs_region b_region(const gemm_task *task, const block *at, int64_t skipped) {
    return (gs_region){start_of_half(task, &task->b) + task->first_col + at->col + skipped,
                       at->cols - skipped, at->k, at->k_count};
}

/* The memory from which a block of B will be read. */
static inline gs_prefetch_region b_bytes(const gemm_task *task, const block *at) {
    const gs_native_plan *plan = task->plan;
    const char *b = (const char *)task->b.elements;
    if (at->k_count == 0) return (gs_prefetch_region){0};
    if (plan->gemm.packed) {
        int64_t matrix = task->b.item * task->blocking->halves + task->half;
        int64_t bytes = gs_column_bytes(plan, at->k_count);
        return (gs_prefetch_region){
            b + gs_prepacked_offset(plan, matrix, at->k, task->first_col + at->col),
            gs_round_up(at->cols, task->blocking->col_multiple), bytes, bytes};
    }
    return gs_stored_bytes(&task->b, b_region(task, at, 0));
}

/* Points args at the block's panels, and first makes them unless they are ready. */
static inline void prepare_b(const gemm_task *task, const block *at, gs_ukernel_args *args) {
    const gs_native_plan *plan = task->plan;
    const gs_pack_format *format = task->kernel->format;
    args->b = task->packed_b;
    args->ldb = args->steps * task->blocking->lane_bytes;
    if (task->blocking->b_in_place) {
        gs_prefetch_region stored = b_bytes(task, at);
        args->b = stored.first;
        args->b_step = stored.ld;
        args->ldb = task->blocking->lane_bytes;
        return;
    }
    if (!plan->gemm.packed && !plan->weights) {
        if (at->unpacked_cols < at->cols)
            gs_pack(task->kernel, &task->b, b_region(task, at, at->unpacked_cols),
                    (gs_pack_target){GS_B, task->packed_b, 0});
        return;
    }
    char *weights = task->packed_b + task->blocking->weights_offset;
    gs_region region = b_region(task, at, 0);
    if (!plan->gemm.packed)
        gs_pack_weights(task->kernel, &plan->weight_format, &task->b, &region, weights);
    const char *panels = plan->gemm.packed ? b_bytes(task, at).first : weights;
    if (!task->blocking->expands_b) {
        args->b = panels;
        args->ldb = gs_column_bytes(plan, at->k_count);
    } else if (!plan->weights) {
        format->pack_k_major(panels, args->cols * args->steps * format->kr, 0, task->packed_b);
    } else {
        plan->weights->expand(&plan->weight_format, panels, args->cols, args->steps * format->kr,
                              task->kernel->math == GS_BFLOAT16, task->packed_b);
        for (int64_t col = 0; task->kernel->tile->rearrange && col < args->cols; col += format->nr)
            task->kernel->tile->rearrange(task->packed_b + col * args->ldb, args->steps,
                                          format->nr);
    }
}

static void pack_a(const gemm_task *task, gs_region region, int64_t steps, char *out) {
    const gs_blocking *blocking = task->blocking;
    gs_pack(task->kernel, &task->a, region, (gs_pack_target){GS_A, out, blocking->lda});
    if (!task->plan->weights) return;
    int64_t filled = gs_packed_steps(task->kernel, region.k_count);
    for (int64_t row = 0; row < region.mn_count; row++, out += blocking->lda) {
        memset(out + filled * blocking->lane_bytes, 0,
               (size_t)((steps - filled) * blocking->lane_bytes));
        if (blocking->kind == GS_INTEGER_DOT)
            task->kernel->converter->quantise(&task->plan->weight_format, out, steps);
    }
}

/* Past the end of the task, the block's k_count is 0. */
static block block_at(const gemm_task *task, int64_t k, int64_t col) {
    const gs_blocking *blocking = task->blocking;
    const gs_pack_format *format = task->kernel->format;
    block at = {k, gs_min(blocking->kc * format->kr, task->end_k - k), col,
                gs_min(blocking->nc, task->cols - col), 0};
    int64_t unit = gs_unpacked_k_multiple(format, blocking->kind);
    if (!gs_reads_b_in_place(blocking->kind) || at.k_count < unit) return at;
    at.k_count -= at.k_count % unit;
    at.unpacked_cols = blocking->kind == GS_DOT ? at.cols : at.cols - at.cols % format->nr;
    return at;
}

static block block_after(const gemm_task *task, const block *at) {
    return at->col + at->cols < task->cols ? block_at(task, at->k, at->col + at->cols)
                                           : block_at(task, at->k + at->k_count, 0);
}

/* Divides the rows of a region among microkernel calls, each of which prefetches its portion. */
typedef struct prefetch_plan {
    gs_prefetch_region *current;
    int64_t rows_left, rows_per_call, calls_left;
} prefetch_plan;

static inline prefetch_plan plan_prefetch(gs_prefetch_region *current, gs_prefetch_region whole,
                                          int64_t calls) {
    *current = (gs_prefetch_region){whole.first, 0, whole.bytes, whole.ld};
    return (prefetch_plan){current, whole.rows, calls > 1 ? gs_ceil_div(whole.rows, calls) : 0,
                           calls};
}

/* The early calls may get no rows, since what is prefetched last is likeliest to stay in L2. */
static inline void advance_prefetch(prefetch_plan *from) {
    gs_prefetch_region *current = from->current;
    if (from->rows_left > 0) current->first += current->rows * current->ld;
    from->calls_left--;
    current->rows = gs_max(0, from->rows_left - from->rows_per_call * from->calls_left);
    from->rows_left -= current->rows;
}

/* For a last panel that overhangs the right edge of C: its sums go through a scratch tile. */
static void multiply_with_edge(const gemm_task *task, gs_ukernel_args *args, int64_t cols) {
    const gs_kernel *kernel = task->kernel;
    alignas(64) char scratch[GS_INTEGER_MR][GS_MAX_PANEL_ROW_BYTES];
    int64_t whole = cols - cols % kernel->format->nr;
    int64_t lane_bytes = task->blocking->lane_bytes;
    gs_ukernel_args edge = *args;
    if (whole > 0) {
        edge.cols = whole;
        task->ukernel(&edge);
        edge.prefetch[0].rows = edge.prefetch[1].rows = 0;
    }
    edge.cols = args->cols - whole;
    edge.b += whole * args->ldb;
    edge.c = (char *)scratch;
    edge.ldc = sizeof scratch[0];
    char *c = args->c + whole * lane_bytes;
    size_t bytes = (size_t)((cols - whole) * lane_bytes);
    for (int64_t r = 0; edge.accumulate && r < edge.rows; r++) {
        memset(scratch[r], 0, sizeof scratch[r]);
        memcpy(scratch[r], c + r * args->ldc, bytes);
    }
    task->ukernel(&edge);
    for (int64_t r = 0; r < edge.rows; r++)
        memcpy(c + r * args->ldc, scratch[r], bytes);
}

/* Multiplies all the rows in one call of axpy or dot. */
static void multiply_unpacked(const gemm_task *task, const block *at,
                              const gs_ukernel_args *rows_args) {
    const gs_pack_format *format = task->kernel->format;
    gs_prefetch_region b = gs_stored_bytes(&task->b, b_region(task, at, 0));
    gs_ukernel_args unpacked = *rows_args;
    unpacked.cols = at->unpacked_cols;
    unpacked.steps = at->k_count / format->kr;
    unpacked.b = b.first;
    unpacked.ldb = b.ld;
    (task->blocking->kind == GS_DOT ? format->dot : format->axpy)(&unpacked);
}

/* Multiplies up to mc rows by one block. args arrives describing all those rows, and is changed in
 * place: copying it for each call would stall on the previous call's stores. */
static inline void macrokernel(const gemm_task *task, const block *at, gs_ukernel_args *args,
                               gs_prefetch_region a_prefetch, prefetch_plan *b_prefetch) {
    if (task->blocking->kind == GS_SKINNY) {
        args->cols = at->cols;
        task->ukernel(args);
        return;
    }
    int64_t max_rows = task->blocking->call_rows;
    int64_t left = args->rows;
    bool unpacked = at->unpacked_cols > 0;
    prefetch_plan next_a =
        plan_prefetch(&args->prefetch[0], a_prefetch,
                      unpacked || left <= max_rows ? 1 : gs_ceil_div(left, max_rows));
    int64_t cols = at->cols - at->unpacked_cols;
    if (unpacked) {
        advance_prefetch(&next_a);
        advance_prefetch(b_prefetch);
        multiply_unpacked(task, at, args);
        args->c += at->unpacked_cols * task->blocking->lane_bytes;
    }
    for (; left > 0 && cols > 0; left -= args->rows) {
        args->rows = gs_next_rows(left, max_rows);
        advance_prefetch(&next_a);
        advance_prefetch(b_prefetch);
        if (args->cols == cols || task->blocking->ld_sums)
            task->ukernel(args);
        else
            multiply_with_edge(task, args, cols);
        if (left == args->rows) break;
        args->a += args->rows * args->lda;
        args->c += args->rows * args->ldc;
    }
}

/* The memory from which the next mc rows of A, starting at `row`, will be read. */
static inline gs_prefetch_region a_to_prefetch(const gemm_task *task, const block *at,
                                               int64_t row) {
    const gs_blocking *blocking = task->blocking;
    if (at->k_count == 0 || !blocking->prefetches_a) return (gs_prefetch_region){0};
    int64_t rows = gs_next_rows(task->rows - row, blocking->mc);
    if (!blocking->keeps_a || at->col == 0)
        return gs_stored_bytes(&task->a, a_region(task, at, row, rows));
    return (gs_prefetch_region){task->packed_a + row * blocking->lda, rows, blocking->lda,
                                blocking->lda};
}

static void multiply_block(const gemm_task *task, const block *at, const block *next) {
    const gs_native_plan *plan = task->plan;
    const gs_blocking *blocking = task->blocking;
    int64_t padded_k = plan->weights ? gs_round_up(at->k_count, GS_WEIGHT_K_MULTIPLE) : at->k_count;
    gs_ukernel_args args = {
        .cols = gs_round_up(at->cols - at->unpacked_cols, blocking->col_multiple),
        .steps = gs_packed_steps(task->kernel, padded_k),
        .ldc = blocking->ld_sums ? blocking->ld_sums : plan->gemm.ldc * blocking->lane_bytes,
        .accumulate = at->k > task->first_k,
        .weights = &plan->weight_format};
    prepare_b(task, at, &args);
    prefetch_plan next_b = plan_prefetch(
        &args.prefetch[1], blocking->prefetches_b ? b_bytes(task, next) : (gs_prefetch_region){0},
        at->unpacked_cols > 0 ? 1 : gs_ceil_div(task->rows, blocking->call_rows));
    bool packs_a = blocking->packs_a || args.steps * task->kernel->format->kr != at->k_count;
    bool writes = blocking->ld_sums && at->k_count + at->k == task->end_k &&
                  blocking->k.count == 1 && task->half == blocking->halves - 1;
    for (int64_t row = 0, rows = 0; row < task->rows; row += rows) {
        rows = gs_next_rows(task->rows - row, blocking->mc);
        gs_prefetch_region a = gs_stored_bytes(&task->a, a_region(task, at, row, rows));
        char *packed = task->packed_a + (blocking->keeps_a ? row * blocking->lda : 0);
        if (packs_a && (!blocking->keeps_a || at->col == 0))
            pack_a(task, a_region(task, at, row, rows), args.steps, packed);
        char *sums = blocking->ld_sums ? task->sums : task->output.c;
        if (!blocking->ld_sums || blocking->keeps_sums)
            sums += row * args.ldc + at->col * blocking->lane_bytes;
        args.rows = rows;
        args.a = packs_a ? packed : a.first;
        args.lda = packs_a ? blocking->lda : blocking->a_k_major ? a.ld : blocking->lane_bytes;
        args.a_step = packs_a || blocking->a_k_major ? blocking->lane_bytes : a.ld;
        args.c = sums + task->half * blocking->up_offset;
        bool last = row + rows == task->rows;
        macrokernel(task, at, &args, a_to_prefetch(task, last ? next : at, last ? 0 : row + rows),
                    &next_b);
        if (writes) gs_write_sums(&task->output, sums, row, rows, at->col, at->cols);
    }
}

/* Fills the task's rectangle of C. With split-K it fills only the task's partial sums. */
static void multiply_task(const gemm_task *task) {
    block at = block_at(task, task->first_k, 0);
    /* No earlier call has prefetched the first rows of A. Packing B hides the latency. */
    if (task->blocking->mc == GS_MR) gs_prefetch_all(a_to_prefetch(task, &at, 0));
    while (at.k_count > 0) {
        block next = block_after(task, &at);
        multiply_block(task, &at, &next);
        at = next;
    }
}

/* A plain product needs only the first cache line, which another core must fetch before it starts.
 */
typedef struct launch {
    alignas(GS_LINE_BYTES) const gs_native_plan *plan;
    const uint8_t *a, *b;
    const char *a_scales, *b_scales, *bias;
    char *c, *workspace;
    const void *b_zero_points;
} launch;

/* The parts' tasks are numbered in one series, and so share one queue. */
static const gs_native_part *part_with_task(const gs_native_plan *plan, int64_t index) {
    const gs_native_part *part = plan->parts;
    for (int64_t count = plan->part_count; count > 1; count -= count / 2)
        if (part[count / 2].first_task <= index) part += count / 2;
    return part;
}

static gs_ukernel_fn *panel_ukernel(const gs_native_plan *plan, gs_ukernel_kind kind) {
    if (kind == GS_DEQUANT || kind == GS_INTEGER_DOT) return plan->weights->ukernel;
    if (kind == GS_SKINNY) return plan->kernel->skinny;
    if (kind == GS_STREAMING) return plan->kernel->format->streaming;
    return kind == GS_WIDENING ? plan->kernel->format->widening : plan->kernel->ukernel;
}

/* A task's index is a mixed-radix number. Removes its lowest digit, and returns the start of the
 * range that the digit selects. */
static int64_t take_start(const gs_partition *split, int64_t *index) {
    if (split->count == 1) return 0;
    int64_t position = *index % split->count;
    *index /= split->count;
    return position * split->size;
}

static void find_task(const launch *call, int64_t index, int64_t thread, gemm_task *task) {
    const gs_native_plan *plan = call->plan;
    const gs_gemm *gemm = &plan->gemm;
    const gs_native_part *part = part_with_task(plan, index);
    const gs_blocking *blocking = &part->blocking;
    const gs_offsets *starts = part->group.offsets;
    int64_t item = index - part->first_task;
    task->plan = plan;
    task->kernel = plan->kernel;
    task->blocking = blocking;
    task->ukernel = panel_ukernel(plan, blocking->kind);
    task->first_k = take_start(&blocking->k, &item);
    task->first_col = take_start(&blocking->cols, &item);
    task->first_row = take_start(&blocking->rows, &item);
    task->end_k = gs_min(task->first_k + blocking->k.size, gemm->k);
    task->cols = gs_min(blocking->cols.size, blocking->cols.total - task->first_col);
    task->rows = gs_min(blocking->rows.size, blocking->rows.total - task->first_row);
    task->half = 0;
    *(blocking->swapped ? &task->b : &task->a) =
        (gs_stored_operand){.shape = &part->a,
                            .elements = call->a + starts[GS_A].elements,
                            .scales = call->a_scales ? call->a_scales + starts[GS_A].scales : NULL,
                            .ld = gemm->lda,
                            .stride = gemm->stride_a,
                            .item = item};
    *(blocking->swapped ? &task->a : &task->b) =
        (gs_stored_operand){.shape = &plan->b,
                            .elements = call->b,
                            .scales = call->b_scales,
                            .zero_points = plan->weights ? call->b_zero_points : NULL,
                            .ld = gemm->ldb,
                            .stride = gemm->stride_b,
                            .item = item + part->group.number};
    int64_t c_row = blocking->swapped ? task->first_col : task->first_row;
    int64_t c_col = blocking->swapped ? task->first_row : task->first_col;
    int64_t c_bytes = gs_dtypes[gemm->c_type].bits / 8;
    char *c = call->c + starts[GS_C].elements +
              (item * gemm->stride_c + c_row * gemm->ldc + c_col) * c_bytes;
    const char *bias = gemm->bias ? call->bias + starts[GS_BIAS].elements + c_col * c_bytes : NULL;
    task->output = (gs_output){plan->kernel, gemm, blocking, c, bias, gs_has_epilogue(gemm)};
    task->packed_b = call->workspace + thread * plan->thread_bytes;
    task->packed_a = task->packed_b + blocking->a_offset;
    task->sums = task->packed_b + blocking->sums_offset;
}

static void run_task(void *context, int64_t index, int thread) {
    gemm_task task;
    find_task(context, index, thread, &task);
    for (; task.half < task.blocking->halves; task.half++)
        multiply_task(&task);
}

/* Adds up the partial sums of split-K, in order of k. Each thread that worked on a rectangle
 * reduces one chunk of the rectangle's longer side. */
static void reduce_split_k(void *context, int64_t index, int thread) {
    (void)thread;
    const gs_native_plan *plan = ((const launch *)context)->plan;
    const gs_blocking *blocking = &plan->parts[0].blocking;
    int64_t splits = blocking->k.count;
    gemm_task task;
    find_task(context, index, index - index % splits, &task);
    bool by_rows = task.rows > task.cols;
    int64_t side = by_rows ? task.rows : task.cols;
    int64_t chunk = gs_round_up(gs_ceil_div(side, splits), GS_LINE_BYTES / 2);
    int64_t first = index % splits * chunk;
    if (first >= side) return;
    int64_t row = by_rows ? first : 0;
    int64_t col = by_rows ? 0 : first;
    int64_t rows = by_rows ? gs_min(chunk, side - first) : task.rows;
    int64_t cols = by_rows ? task.cols : gs_min(chunk, side - first);
    char *sums = task.sums + row * blocking->ld_sums + col * blocking->lane_bytes;
    for (int64_t half = 0; half < blocking->halves; half++) {
        char *own = sums + half * blocking->up_offset;
        for (int64_t other = 1; other < splits; other++)
            add_sums(&task, own, own + other * plan->thread_bytes, rows, cols);
    }
    gs_write_sums(&task.output, sums, row, rows, col, cols);
}

void gs_native_gemm(const gs_native_plan *plan, const gs_operands *operands) {
    launch call = {.plan = plan,
                   .a = operands->a,
                   .b = operands->b,
                   .a_scales = operands->a_scales,
                   .b_scales = operands->b_scales,
                   .bias = operands->bias,
                   .c = operands->c,
                   .workspace = operands->workspace,
                   .b_zero_points = operands->b_zero_points};
    gs_pool_run(plan->pool, plan->tasks, run_task, &call);
    /* Only a plan of one part splits k. */
    if (plan->parts[0].blocking.k.count > 1)
        gs_pool_run(plan->pool, plan->tasks, reduce_split_k, &call);
}
