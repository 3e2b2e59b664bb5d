/* Defines NAME, the microkernel that multiplies weight panels by a quantised A in integers, and
 * scales the sums of each slice. Before each inclusion the includer defines
 *
 *   NAME, TARGET
 *   DOT_QUAD(is_narrow, s, a, b)  s plus the products of two quads; b has narrow or 8-bit codes
 *   SIGNED_BYTES                  if DOT_QUAD takes 8-bit codes as signed
 *   ADD_PAIRS(s)                  if DOT_QUAD sums narrow codes in the two halves of each lane:
 *                                 their sum. The halves may wrap, since their totals fit
 */
#include "backend/cpu/kernels/weight_decoding.h"

#define A_BYTES(k) ((k) + (int64_t)sizeof(gs_a_slice))

/* `layout` is how the run is stored: as its codes are, or in bytes once they are unpacked. */
SPECIALISED void LOCAL(run)(const gs_weight_code layout, const bool is_narrow, const int rows,
                            const slice *at, const int64_t run, words dots[][VECTORS]) {
    (void)is_narrow;
    const words *first = at->b + run * gs_run_words(layout) * VECTORS;
    const char *a = at->a + A_BYTES(run * GS_RUN_K);
    UNROLLED for (int64_t q = 0; q < QUADS; q++) {
        words b[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            b[v] = load_quad(layout, first + v, q);
#ifdef SIGNED_BYTES
            if (!is_narrow) b[v] ^= GS_TO_UNSIGNED;
#endif
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            words a_quad = broadcast_word(a + r * at->lda + 4 * q);
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                dots[r][v] = DOT_QUAD(is_narrow, dots[r][v], a_quad, b[v]);
            }
        }
    }
}

SPECIALISED words LOCAL(start)(const bool is_narrow, const char *a) {
    (void)is_narrow;
#ifdef SIGNED_BYTES
    if (!is_narrow) return (words){0};
#endif
#ifdef ADD_PAIRS
    if (is_narrow) return broadcast_word(a + offsetof(gs_a_slice, pair_starts));
#endif
    return broadcast_word(a + offsetof(gs_a_slice, start));
}

SPECIALISED void LOCAL(multiply)(const gs_weight_code layout, const bool is_narrow, const int rows,
                                 const slice *at, row_sums *sums) {
    words dots[GS_WEIGHT_MR][VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        words start = LOCAL(start)(is_narrow, at->a + r * at->lda);
        UNROLLED for (int v = 0; v < VECTORS; v++) dots[r][v] = start;
    }
    LOCAL(run)(layout, is_narrow, rows, at, 0, dots);
    if (layout != GS_CODE_6_BITS && at->k > GS_RUN_K)
        LOCAL(run)(layout, is_narrow, rows, at, 1, dots);
    UNROLLED for (int r = 0; r < rows; r++) {
        floats scale = (floats)broadcast_word(at->a + r * at->lda + offsetof(gs_a_slice, scale));
        UNROLLED for (int v = 0; v < VECTORS; v++) {
#ifdef ADD_PAIRS
            if (is_narrow) dots[r][v] = ADD_PAIRS(dots[r][v]);
#endif
            sums[r][v] =
                WEIGHT_MADD(sums[r][v], to_floats(dots[r][v]), scale * at->block->scale[v]);
        }
    }
}

/* Adds each block's offset times the sum of A's values. */
SPECIALISED void LOCAL(offsets)(const int rows, const superblock *at, const block_scales *blocks,
                                row_sums *totals) {
    const slice *first = &at->first;
    const char *a = first->a + offsetof(gs_a_slice, sum);
    row_sums sums[GS_WEIGHT_MR];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = totals[r][v];
    }
    ROLLED for (int64_t k = 0; k < at->k; k += first->k, a += A_BYTES(first->k)) {
        UNROLLED for (int r = 0; r < rows; r++) {
            floats a_sum = (floats)broadcast_word(a + r * first->lda);
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                sums[r][v] = WEIGHT_MADD(sums[r][v], blocks[k >> at->block_shift].offset[v], a_sum);
            }
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) totals[r][v] = sums[r][v];
    }
}

SPECIALISED void LOCAL(begin)(const gs_ukernel_args *args, const superblock *at,
                              const words *header, block_scales *scales, row_sums *sums) {
    load_header(args->weights, header, at->k, gs_middle_code(args->weights->code), scales);
    if (gs_has_zeros(args->weights)) WITH_WEIGHT_ROWS(args->rows, LOCAL(offsets), at, scales, sums);
}

SPECIALISED void LOCAL(slice)(const gs_weight_code code, const int rows, const slice *at,
                              row_sums *sums) {
    LOCAL(multiply)(code, code != GS_CODE_8_BITS, rows, at, sums);
}

#define LAST_CODE GS_CODE_E2M1
#include "backend/cpu/kernels/weight_streams_template.h"

SPECIALISED void LOCAL(unpack)(const gs_weight_code code, const words *run, int64_t k, words *out) {
    ROLLED for (; k > 0; k -= GS_RUN_K, run += (ptrdiff_t)gs_run_words(code) * VECTORS) {
        UNROLLED for (int i = 0; i < QUADS * VECTORS; i++) {
            *out++ = load_quad(code, run + i % VECTORS, i / VECTORS);
        }
    }
}

/* One tile of a superblock whose codes are bytes. Each slice prefetches `pace` bytes further. */
SPECIALISED void LOCAL(tile)(const int rows, const bool is_narrow, const superblock *in,
                             row_sums *sums, const char *ahead, int64_t pace) {
    slice at = in->first;
    ROLLED for (int64_t k = 0; k < in->k; k += at.k, ahead += pace) {
        for (size_t i = 0; i < (is_narrow ? 2 : 4) * sizeof(row_sums); i += GS_LINE_BYTES)
            __builtin_prefetch(ahead + i);
        at.block = &in->first.block[k >> in->block_shift];
        LOCAL(multiply)(GS_CODE_8_BITS, is_narrow, rows, &at, sums);
        at.a += A_BYTES(at.k);
        at.b += at.k / 4 * VECTORS;
    }
}

TARGET __attribute__((noinline)) static void LOCAL(any_tile)(int64_t rows,
                                                             const gs_weight_format *format,
                                                             const superblock *at, row_sums *sums,
                                                             const char *ahead, int64_t pace) {
    if (gs_has_zeros(format)) WITH_WEIGHT_ROWS(rows, LOCAL(offsets), at, at->first.block, sums);
    if (format->code == GS_CODE_8_BITS)
        WITH_WEIGHT_ROWS(rows, LOCAL(tile), false, at, sums, ahead, pace);
    else
        WITH_WEIGHT_ROWS(rows, LOCAL(tile), true, at, sums, ahead, pace);
}

/* With several tiles, each superblock is unpacked once for all of them, and each tile prefetches a
 * share of the next. Multiplying takes so long that one stream is enough. */
TARGET static void LOCAL(many_rows)(const gs_ukernel_args *args) {
    const gs_weight_format *format = args->weights;
    const gs_weight_code code = format->code;
    superblock at = first_superblock(args);
    const int64_t whole_bytes = WEIGHT_NR * gs_weight_column_bytes(format, GS_SUPERBLOCK_K);
    const int64_t share = whole_bytes / gs_ceil_div(args->rows, GS_WEIGHT_MR),
                  pace = share / at.slices;
    for (int64_t col = 0; col < args->cols; col += WEIGHT_NR) {
        row_sums sums[GS_INTEGER_MR];
        start_sums(args, col, sums);
        const char *a = args->a, *header = args->b + col * args->ldb;
        for (int64_t left = args->steps; left > 0; left -= GS_SUPERBLOCK_K) {
            superblock_scales scales;
            alignas(VECTOR_BYTES) words bytes[GS_SUPERBLOCK_K / 4 * VECTORS];
            const words *codes = (const words *)header + (ptrdiff_t)format->header_words * VECTORS;
            at.k = gs_min(left, GS_SUPERBLOCK_K);
            load_header(format, (const words *)header, at.k, gs_middle_code(code), scales);
            if (code == GS_CODE_4_BITS) LOCAL(unpack)(GS_CODE_4_BITS, codes, at.k, bytes);
            if (code == GS_CODE_6_BITS) LOCAL(unpack)(GS_CODE_6_BITS, codes, at.k, bytes);
            if (code == GS_CODE_E2M1) LOCAL(unpack)(GS_CODE_E2M1, codes, at.k, bytes);
            at.first.b = code == GS_CODE_8_BITS ? codes : bytes;
            at.first.block = scales;
            header += whole_bytes;
            const char *ahead = header;
            for (int64_t row = 0; row < args->rows; row += GS_WEIGHT_MR, ahead += share) {
                at.first.a = a + row * args->lda;
                LOCAL(any_tile)
                (gs_min(args->rows - row, GS_WEIGHT_MR), format, &at, sums + row, ahead, pace);
            }
            a += at.slices * A_BYTES(at.first.k);
        }
        store_sums(args, col, sums);
    }
}

TARGET void NAME(const gs_ukernel_args *args) {
    (args->rows <= GS_WEIGHT_MR ? LOCAL(few_rows) : LOCAL(many_rows))(args);
}

#undef NAME
#undef TARGET
#undef DOT_QUAD
#undef SIGNED_BYTES
#undef ADD_PAIRS
#undef A_BYTES
