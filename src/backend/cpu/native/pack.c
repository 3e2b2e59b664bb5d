#include "backend/cpu/native/pack.h"

#include <stdalign.h>
#include <string.h>

/* A source that needs transposing is first packed into a chunk of this size. */
enum { CHUNK_ROWS = 16, CHUNK_COLS = 256, CHUNK_LD = CHUNK_COLS + 16, SHORT_ROW = 128 };

/* Panels are filled this many steps at a time, so that stored rows are read in order. */
enum { STEP_BLOCK = 8 };

typedef struct packing {
    gs_pack_source source;
    gs_pack_format format;
    gs_transpose_fn *transpose;
    int64_t element_bytes, lane_bytes;
    int64_t steps, padding;
    uint32_t xor_mask;
} packing;

static packing start_packing(const gs_kernel *kernel, const gs_pack_source *source,
                             uint32_t xor_mask) {
    int64_t lane_bytes = gs_dtypes[kernel->sum].bits / 8;
    int64_t steps = gs_ceil_div(source->k, kernel->format->kr);
    return (packing){
        .source = *source,
        .format = *kernel->format,
        .transpose =
            lane_bytes == 8 ? kernel->converter->transpose_64 : kernel->converter->transpose_32,
        .element_bytes = gs_dtypes[kernel->input].bits / 8,
        .lane_bytes = lane_bytes,
        .steps = steps,
        .padding = gs_packed_steps(kernel, source->k) - steps,
        .xor_mask = xor_mask,
    };
}

/* These two pack `steps` steps starting at `step`, or fewer if the source ends first. */
static void pack_k_major(const packing *job, int64_t mn, int64_t step, int64_t steps, char *out) {
    int64_t k = step * job->format.kr;
    job->format.pack_k_major(job->source.data + mn * job->source.ld + k * job->element_bytes,
                             gs_min(steps * job->format.kr, job->source.k - k), job->xor_mask, out);
}

static void pack_mn_major(const packing *job, int64_t mn, int64_t step, int64_t steps, char *out,
                          int64_t ldo) {
    int64_t k = step * job->format.kr;
    job->format.pack_mn_major(job->source.data + k * job->source.ld + mn * job->element_bytes,
                              job->source.ld, gs_min(steps * job->format.kr, job->source.k - k),
                              gs_min(job->format.nr, job->source.mn_count - mn), job->xor_mask, out,
                              ldo);
}

/* Whether the source is already lanes, in rows so short that copying each would cost more than it
 * gains. */
static bool has_short_rows_of_lanes(const packing *job, int64_t lanes) {
    return job->element_bytes == job->lane_bytes && lanes < SHORT_ROW;
}

static void transpose_into_rows(const packing *job, char *out, int64_t lda) {
    if (has_short_rows_of_lanes(job, job->source.ld / job->lane_bytes)) {
        job->transpose(job->source.data, job->source.ld / job->lane_bytes, job->steps,
                       job->source.mn_count, out, lda / job->lane_bytes);
        return;
    }
    alignas(64) char chunk[CHUNK_ROWS * CHUNK_LD * 8];
    for (int64_t mn = 0; mn < job->source.mn_count; mn += CHUNK_COLS) {
        int64_t mn_count = gs_min(CHUNK_COLS, job->source.mn_count - mn);
        for (int64_t step = 0; step < job->steps; step += CHUNK_ROWS) {
            int64_t steps = gs_min(CHUNK_ROWS, job->steps - step);
            for (int64_t i = 0; i < mn_count; i += job->format.nr)
                pack_mn_major(job, mn + i, step, steps, chunk + i * job->lane_bytes,
                              CHUNK_LD * job->lane_bytes);
            job->transpose(chunk, CHUNK_LD, steps, mn_count,
                           out + mn * lda + step * job->lane_bytes, lda / job->lane_bytes);
        }
    }
}

void gs_pack_a(const gs_kernel *kernel, const gs_pack_source *source, char *out, int64_t lda) {
    const packing job = start_packing(kernel, source, 0);
    if (!source->k_major) transpose_into_rows(&job, out, lda);
    for (int64_t mn = 0; mn < source->mn_count; mn++, out += lda) {
        if (source->k_major) pack_k_major(&job, mn, 0, job.steps, out);
        if (job.padding)
            memset(out + job.steps * job.lane_bytes, 0, (size_t)(job.padding * job.lane_bytes));
    }
}

/* The width, in lanes, of the panel that starts at column mn. */
static int64_t panel_width(const packing *job, int64_t mn) {
    int64_t left = job->source.mn_count - mn;
    return left >= job->format.nr ? job->format.nr : gs_round_up(left, job->format.lanes);
}

static void transpose_into_panel(const packing *job, int64_t first_mn, char *out) {
    alignas(64) char chunk[CHUNK_ROWS * CHUNK_LD * 8];
    int64_t width = panel_width(job, first_mn);
    int64_t used = gs_min(width, job->source.mn_count - first_mn);
    /* Left-over bytes could be subnormal numbers, which are slow. */
    if (used < width) memset(out, 0, (size_t)(job->steps * width * job->lane_bytes));
    if (has_short_rows_of_lanes(job, job->steps)) {
        job->transpose(job->source.data + first_mn * job->source.ld,
                       job->source.ld / job->lane_bytes, used, job->steps, out, width);
        return;
    }
    for (int64_t mn = 0; mn < used; mn += CHUNK_ROWS) {
        int64_t mn_count = gs_min(CHUNK_ROWS, used - mn);
        for (int64_t step = 0; step < job->steps; step += CHUNK_COLS) {
            int64_t steps = gs_min(CHUNK_COLS, job->steps - step);
            for (int64_t i = 0; i < mn_count; i++)
                pack_k_major(job, first_mn + mn + i, step, steps,
                             chunk + i * CHUNK_LD * job->lane_bytes);
            job->transpose(chunk, CHUNK_LD, mn_count, steps,
                           out + (step * width + mn) * job->lane_bytes, width);
        }
    }
}

void gs_pack_b(const gs_kernel *kernel, const gs_pack_source *source, char *out,
               int64_t panel_steps, int64_t first_step) {
    const packing job = start_packing(kernel, source, kernel->xor_mask);
    int64_t step_block =
        source->k_major || source->mn_count <= job.format.nr ? job.steps : STEP_BLOCK;
    for (int64_t step = 0; step < job.steps; step += step_block) {
        for (int64_t mn = 0; mn < source->mn_count; mn += job.format.nr) {
            int64_t width = panel_width(&job, mn);
            int64_t row_bytes = width * job.lane_bytes;
            char *panel = out + mn * panel_steps * job.lane_bytes + first_step * row_bytes;
            if (source->k_major)
                transpose_into_panel(&job, mn, panel);
            else
                pack_mn_major(&job, mn, step, step_block, panel + step * row_bytes, row_bytes);
            if (step + step_block < job.steps) continue;
            if (job.padding)
                memset(panel + job.steps * row_bytes, 0, (size_t)(job.padding * row_bytes));
            if (kernel->tile->rearrange)
                kernel->tile->rearrange(panel, job.steps + job.padding, width);
        }
    }
}

/* Widening works on chunks that fit L1. For every kernel, a chunk is whole panels and steps. */
enum { CHUNK_ELEMENTS = 8192, CHUNK_K = 128, CHUNK_MN = 256 };

enum { LANE_BYTES = sizeof(float) };

static float scale_of(const gs_stored_operand *from, int64_t mn, int64_t scale_block) {
    return gs_load_scale(from->shape->scaling, from->scales,
                         gs_scale_index(from->shape, from->item, mn, scale_block));
}

static void load_k_major_scales(const gs_stored_operand *from, const gs_region *chunk, int64_t mn,
                                float *out) {
    int shift = gs_block_shift(from->shape->scaling);
    for (int64_t i = 0; i < chunk->k_count;) {
        int64_t scale_block = (chunk->k + i) >> shift;
        float scale = scale_of(from, mn, scale_block);
        int64_t end = gs_min(((scale_block + 1) << shift) - chunk->k, chunk->k_count);
        /* Scale blocks are multiples of 16 long, and the next block overwrites any excess. */
        for (; i < end; i += 16)
            for (int j = 0; j < 16; j++)
                out[i + j] = scale;
        i = end;
    }
}

static void load_mn_major_scales(const gs_stored_operand *from, const gs_region *chunk, int64_t k,
                                 float *out) {
    int shift = gs_block_shift(from->shape->scaling);
    if (k > chunk->k && k >> shift == (k - 1) >> shift) return; /* The scales of k - 1 apply. */
    for (int64_t i = 0; i < chunk->mn_count; i++)
        out[i] = scale_of(from, chunk->mn + i, k >> shift);
}

/* The result has the same storage order as the source. */
static gs_pack_source widen_chunk(const gs_kernel *kernel, const gs_stored_operand *from,
                                  const gs_region *chunk, char *out) {
    bool k_major = gs_is_k_major(from->shape);
    int64_t first_row = k_major ? chunk->mn : chunk->k;
    int64_t rows = k_major ? chunk->mn_count : chunk->k_count;
    int64_t cols = k_major ? chunk->k_count : chunk->mn_count;
    int64_t first = from->item * from->stride + (k_major ? chunk->k : chunk->mn);
    int64_t row_bytes = cols * gs_dtypes[kernel->input].bits / 8;
    int index_shift = gs_dtypes[from->shape->type].bits == 4;
    alignas(64) float scales[CHUNK_MN + 16];
    for (int64_t i = 0; i < cols; i++)
        scales[i] = 1;
    for (int64_t row = first_row; row < first_row + rows; row++, out += row_bytes) {
        if (from->scales && k_major) load_k_major_scales(from, chunk, row, scales);
        if (from->scales && !k_major) load_mn_major_scales(from, chunk, row, scales);
        /* Prefetches the chunk below this one. */
        if (row + rows < gs_stored_rows(from->shape))
            for (int64_t col = 0; col < cols; col += GS_LINE_BYTES << index_shift)
                __builtin_prefetch(from->elements +
                                       ((first + (row + rows) * from->ld + col) >> index_shift),
                                   0, 2);
        kernel->converter->widen_scaled(from->shape->type, from->elements, first + row * from->ld,
                                        cols, scales, kernel->input, out);
    }
    return (gs_pack_source){out - rows * row_bytes, row_bytes, k_major, chunk->mn_count,
                            chunk->k_count};
}

void gs_widen_and_pack(const gs_kernel *kernel, const gs_stored_operand *from,
                       const gs_region *region, gs_pack_target out) {
    alignas(64) char widened[CHUNK_ELEMENTS * sizeof(float)];
    bool k_major = gs_is_k_major(from->shape);
    int64_t chunk_k = k_major ? CHUNK_K : CHUNK_ELEMENTS / CHUNK_MN;
    int64_t chunk_mn = CHUNK_ELEMENTS / chunk_k;
    int64_t panel_steps = gs_packed_steps(kernel, region->k_count);
    for (int64_t mn = 0; mn < region->mn_count; mn += chunk_mn) {
        for (int64_t k = 0; k < region->k_count; k += chunk_k) {
            gs_region chunk = {region->mn + mn, gs_min(chunk_mn, region->mn_count - mn),
                               region->k + k, gs_min(chunk_k, region->k_count - k)};
            gs_pack_source source = widen_chunk(kernel, from, &chunk, widened);
            int64_t step = k / kernel->format->kr;
            if (out.as == GS_A)
                gs_pack_a(kernel, &source, out.data + mn * out.lda + step * LANE_BYTES, out.lda);
            else
                gs_pack_b(kernel, &source, out.data + mn * panel_steps * LANE_BYTES, panel_steps,
                          step);
        }
    }
}
