#include "backend/cpu/native/widen.h"

#include "backend/cpu/native/pack.h"

#include <stdalign.h>

/* A piece fits L1. Its lines are whole panels, and its k whole words, of every kernel. */
enum { PIECE_ELEMENTS = 8192, PIECE_COLS_OF_K = 128, PIECE_COLS_OF_LINES = 256 };

enum { WORD_BYTES = sizeof(float), CACHE_LINE = 64 };

static float scale_of(const gs_source *from, int64_t item, int64_t line, int64_t block) {
    return gs_load_scale(from->shape->scaling, from->scales,
                         gs_scale_index(from->shape, item, line, block));
}

static void scales_along_k(const gs_source *from, const gs_region *piece, int64_t line,
                           float *out) {
    int shift = gs_block_shift(from->shape->scaling);
    for (int64_t i = 0; i < piece->length;) {
        int64_t block = (piece->k + i) >> shift;
        float scale = scale_of(from, piece->item, line, block);
        int64_t end = gs_min(((block + 1) << shift) - piece->k, piece->length);
        /* Blocks are multiples of 16, and the next one overwrites any excess. */
        for (; i < end; i += 16)
            for (int j = 0; j < 16; j++)
                out[i + j] = scale;
        i = end;
    }
}

static void scales_across_lines(const gs_source *from, const gs_region *piece, int64_t k,
                                float *out) {
    int shift = gs_block_shift(from->shape->scaling);
    if (k > piece->k && k >> shift == (k - 1) >> shift) return; /* As for the last k. */
    for (int64_t i = 0; i < piece->lines; i++)
        out[i] = scale_of(from, piece->item, piece->line + i, k >> shift);
}

/* The result lies the same way round as the source. */
static gs_slice widen_piece(const gs_kernel *kernel, const gs_source *from, const gs_region *piece,
                            char *out) {
    bool along_k = gs_is_k_contiguous(from->shape);
    int64_t first_row = along_k ? piece->line : piece->k;
    int64_t rows = along_k ? piece->lines : piece->length;
    int64_t cols = along_k ? piece->length : piece->lines;
    int64_t first = piece->item * from->stride + (along_k ? piece->k : piece->line);
    int64_t row_bytes = cols * gs_dtypes[kernel->input].bits / 8;
    int halving = gs_dtypes[from->shape->type].bits == 4;
    alignas(64) float scales[PIECE_COLS_OF_LINES + 16];
    for (int64_t i = 0; i < cols; i++)
        scales[i] = 1;
    for (int64_t row = first_row; row < first_row + rows; row++, out += row_bytes) {
        if (from->scales && along_k) scales_along_k(from, piece, row, scales);
        if (from->scales && !along_k) scales_across_lines(from, piece, row, scales);
        /* For the piece below this one. */
        if (row + rows < gs_stored_rows(from->shape))
            for (int64_t col = 0; col < cols; col += CACHE_LINE << halving)
                __builtin_prefetch(
                    from->elements + ((first + (row + rows) * from->ld + col) >> halving), 0, 2);
        kernel->converter->widen_scaled(from->shape->type, from->elements, first + row * from->ld,
                                        cols, scales, kernel->input, out);
    }
    return (gs_slice){out - rows * row_bytes, row_bytes, along_k, piece->lines, piece->length};
}

void gs_widen_and_pack(const gs_kernel *kernel, const gs_source *from, const gs_region *region,
                       gs_packed out) {
    alignas(64) char widened[PIECE_ELEMENTS * sizeof(float)];
    bool along_k = gs_is_k_contiguous(from->shape);
    int64_t piece_k = along_k ? PIECE_COLS_OF_K : PIECE_ELEMENTS / PIECE_COLS_OF_LINES;
    int64_t piece_lines = PIECE_ELEMENTS / piece_k;
    int64_t steps = gs_packed_steps(kernel, region->length);
    for (int64_t line = 0; line < region->lines; line += piece_lines) {
        for (int64_t k = 0; k < region->length; k += piece_k) {
            gs_region piece = {region->item, region->line + line,
                               gs_min(piece_lines, region->lines - line), region->k + k,
                               gs_min(piece_k, region->length - k)};
            gs_slice slice = widen_piece(kernel, from, &piece, widened);
            int64_t word = k / kernel->format->depth;
            if (out.as == GS_A)
                gs_pack_a(kernel, &slice, out.data + line * out.lda + word * WORD_BYTES, out.lda);
            else
                gs_pack_b(kernel, &slice, out.data + line * steps * WORD_BYTES, steps, word);
        }
    }
}
