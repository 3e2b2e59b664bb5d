#include "backend/cpu/native/prepack.h"

#include "backend/cpu/native/pack_weights.h"

#include <stdalign.h>
#include <string.h>

enum {
    TASK_COLS = 256, /* A multiple of every nr. */
    CHUNK_STEPS = 64,
};

/* Every part has the same kc, columns and halves. */
static const gs_blocking *layout_of(const gs_native_plan *plan) {
    return &plan->parts[0].blocking;
}

static int64_t block_k(const gs_native_plan *plan) {
    return layout_of(plan)->kc * plan->kernel->format->kr;
}

static int64_t matrix_count(const gs_native_plan *plan) {
    return plan->b.batch * layout_of(plan)->halves;
}

static int64_t stored_lane_bytes(const gs_kernel *kernel) {
    return kernel->format->kr * gs_dtypes[kernel->input].bits / 8;
}

int64_t gs_column_bytes(const gs_native_plan *plan, int64_t k) {
    if (plan->weights) return gs_weight_column_bytes(&plan->weight_format, k);
    return gs_packed_steps(plan->kernel, k) * stored_lane_bytes(plan->kernel);
}

int64_t gs_prepacked_offset(const gs_native_plan *plan, int64_t matrix, int64_t k, int64_t col) {
    int64_t cols = gs_round_up(layout_of(plan)->cols.total, layout_of(plan)->col_multiple);
    return cols * (matrix * gs_column_bytes(plan, plan->gemm.k) + gs_column_bytes(plan, k)) +
           col * gs_column_bytes(plan, gs_min(block_k(plan), plan->gemm.k - k));
}

int64_t gs_prepacked_bytes(const gs_native_plan *plan) {
    return gs_prepacked_offset(plan, matrix_count(plan), 0, 0);
}

/* Undoes what packing did to widen the elements of some lanes, which loses nothing. */
static void narrow_lanes(const gs_kernel *kernel, const char *lanes, int64_t count, char *out) {
    if (!kernel->format->converts) {
        memcpy(out, lanes, (size_t)(count * stored_lane_bytes(kernel)));
        return;
    }
    if (kernel->input != GS_INT8) {
        (kernel->input == GS_BFLOAT16 ? kernel->converter->to_bf16 : kernel->converter->to_f16)(
            (const float *)lanes, count, (uint16_t *)out);
        return;
    }
    int64_t kr = kernel->format->kr;
    for (int64_t i = 0; i < count * kr; i++)
        out[i] = lanes[i * (4 / kr)]; /* The low byte. */
}

/* The region is one panel, which is padded to nr columns. */
static void pack_whole_panel(const gs_kernel *kernel, const gs_stored_operand *from,
                             gs_region region, char *out) {
    alignas(64) char wide[CHUNK_STEPS * GS_MAX_PANEL_ROW_BYTES];
    const gs_pack_format *format = kernel->format;
    int64_t width = gs_round_up(region.mn_count, format->lanes);
    int64_t step_bytes = format->nr * stored_lane_bytes(kernel);
    int64_t chunk_k = (int64_t)CHUNK_STEPS * format->kr;
    for (int64_t end = region.k + region.k_count; region.k < end; region.k += chunk_k) {
        region.k_count = gs_min(chunk_k, end - region.k);
        gs_pack(kernel, from, region, (gs_pack_target){GS_B, wide, 0});
        int64_t steps = gs_packed_steps(kernel, region.k_count);
        if (width < format->nr) memset(out, 0, (size_t)(steps * step_bytes));
        for (int64_t step = 0; step < steps; step++, out += step_bytes)
            narrow_lanes(kernel, wide + step * width * gs_dtypes[kernel->sum].bits / 8, width, out);
    }
}

typedef struct job {
    const gs_native_plan *plan;
    const gs_operands *operands;
    char *packed;
    int64_t tasks_in_matrix;
} job;

static void pack_columns(void *context, int64_t index, int thread) {
    (void)thread;
    const job *all = context;
    const gs_native_plan *plan = all->plan;
    const gs_kernel *kernel = plan->kernel;
    const gs_blocking *layout = layout_of(plan);
    int64_t matrix = index / all->tasks_in_matrix;
    int64_t first = index % all->tasks_in_matrix * TASK_COLS;
    int64_t end = gs_min(first + TASK_COLS, layout->cols.total);
    gs_stored_operand b = {.shape = &plan->b,
                           .elements = all->operands->b,
                           .scales = all->operands->b_scales,
                           .zero_points = all->operands->b_zero_points,
                           .ld = plan->gemm.ldb,
                           .stride = plan->gemm.stride_b,
                           .item = matrix / layout->halves};
    for (int64_t k = 0; k < plan->gemm.k; k += block_k(plan)) {
        for (int64_t col = first; col < end; col += kernel->format->nr) {
            gs_region panel = {matrix % layout->halves * layout->cols.total + col,
                               gs_min(kernel->format->nr, end - col), k,
                               gs_min(block_k(plan), plan->gemm.k - k)};
            char *out = all->packed + gs_prepacked_offset(plan, matrix, k, col);
            if (plan->weights)
                gs_pack_weights(kernel, &plan->weight_format, &b, &panel, out);
            else if (layout->col_multiple == kernel->format->nr)
                pack_whole_panel(kernel, &b, panel, out);
            else
                gs_pack(kernel, &b, panel, (gs_pack_target){GS_B, out, 0});
        }
    }
}

void gs_prepack(const gs_native_plan *plan, const gs_operands *operands, void *packed) {
    job all = {plan, operands, packed, gs_ceil_div(layout_of(plan)->cols.total, TASK_COLS)};
    gs_pool_run(plan->pool, matrix_count(plan) * all.tasks_in_matrix, pack_columns, &all);
}
