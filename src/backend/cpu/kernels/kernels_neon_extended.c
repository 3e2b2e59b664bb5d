/* Kernels for Arm's dot-product, BF16 and I8MM extensions. The build enables them for this file. */
#include "backend/cpu/kernels/neon.h"

#define madd_bf16(s, a, b) vbfdotq_f32(s, vreinterpretq_bf16_f32(a), vreinterpretq_bf16_f32(b))
#define madd_i8(s, a, b) (uint32x4_t) vdotq_s32((int32x4_t)(s), (int8x16_t)(a), (int8x16_t)(b))

GS_INLINE void make_pairs(uint8x16_t first, uint8x16_t second, uint8x16_t *out) {
    out[0] = (uint8x16_t)vzip1q_u16((uint16x8_t)first, (uint16x8_t)second);
    out[1] = (uint8x16_t)vzip2q_u16((uint16x8_t)first, (uint16x8_t)second);
}

GS_INLINE void load_pairs(const char *source, int64_t ld, uint8x16_t *out) {
    make_pairs(load(source), load(source + ld), out);
    make_pairs(load(source + 16), load(source + ld + 16), out + 2);
}

GS_INLINE void load_quads(const char *source, int64_t ld, uint8x16_t *out) {
    uint8x16x2_t first = vzipq_u8(load(source), load(source + ld));
    uint8x16x2_t second = vzipq_u8(load(source + 2 * ld), load(source + 3 * ld));
    make_pairs(first.val[0], second.val[0], out);
    make_pairs(first.val[1], second.val[1], out + 2);
}

#define NAME gs_format_bf16_neon
#define TARGET
#define SUM_TYPE float
#define MADD madd_bf16
#define ELEMENT uint16_t
#define KR 2
#define LOAD_K_MAJOR load
#define LOAD_MN_MAJOR load_pairs
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_i8_neon
#define TARGET
#define SUM_TYPE uint32_t
#define MADD madd_i8
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_i8_neon
#define TARGET
#define SUM_TYPE uint32_t
#define MADD madd_i8
#define ELEMENT int8_t
#define KR 4
#define LOAD_K_MAJOR load
#define LOAD_MN_MAJOR load_quads
#include "backend/cpu/kernels/format_template.h"

#include "backend/cpu/kernels/weight_decoding.h"

#define NAME gs_ukernel_integer_neon
#define TARGET
#define DOT_QUAD(is_narrow, s, a, b) madd_i8(s, a, b)
#define SIGNED_BYTES
#include "backend/cpu/kernels/integer_template.h"

#define TARGET

enum { PANEL_COLS = 4 * VECTORS };

/* bfmmla and smmla multiply two rows by two columns over two steps, into a 2x2 block of sums. So
 * each pair of a panel's steps is interleaved, which puts a column's two lanes side by side. */
void gs_interleave_steps(char *panel, int64_t steps, int64_t width) {
    for (uint32_t *lanes = (uint32_t *)panel; steps > 0; steps -= 2, lanes += 2 * width) {
        uint32_t second[PANEL_COLS];
        for (int64_t j = 0; j < width; j += 4)
            vst1q_u32(second + j, vld1q_u32(lanes + width + j));
        for (int64_t j = width - 4; j >= 0; j -= 4)
            vst2q_u32(lanes + 2 * j,
                      ((uint32x4x2_t){{vld1q_u32(lanes + j), vld1q_u32(second + j)}}));
    }
}

SPECIALISED uint64x2_t multiply_block(const bool is_float, uint64x2_t sums, uint8x16_t a,
                                      uint8x16_t b) {
    if (!is_float) return (uint64x2_t)vmmlaq_s32((int32x4_t)sums, (int8x16_t)a, (int8x16_t)b);
    return (uint64x2_t)vbfmmlaq_f32((float32x4_t)sums, vreinterpretq_bf16_u8(a),
                                    vreinterpretq_bf16_u8(b));
}

SPECIALISED void store_block(const bool is_float, uint64x2_t sums, char *c, bool accumulate) {
    if (accumulate && is_float) sums = (uint64x2_t)((float32x4_t)sums + (float32x4_t)load(c));
    if (accumulate && !is_float) sums = (uint64x2_t)((uint32x4_t)sums + (uint32x4_t)load(c));
    vst1q_u8((uint8_t *)c, (uint8x16_t)sums);
}

/* An odd last row is multiplied twice and stored once. */
SPECIALISED void multiply_tile(const bool is_float, const int pairs, const int vectors,
                               const gs_ukernel_args *args, int64_t col,
                               gs_prefetcher *prefetcher) {
    const uint8_t *a[GS_MR];
    UNROLLED for (int r = 0; r < 2 * pairs; r++) {
        a[r] = (const uint8_t *)args->a + gs_min(r, args->rows - 1) * args->lda;
    }
    const char *b = args->b + col * args->steps * 4;
    uint64x2_t sums[GS_MR / 2][2 * VECTORS] = {0};
    for (int64_t at = 0; at < args->steps * 4; at += 8) {
        gs_prefetch_next(prefetcher);
        uint8x16_t rows[GS_MR / 2];
        UNROLLED for (int64_t i = 0; i < pairs; i++) {
            rows[i] = vcombine_u8(vld1_u8(a[2 * i] + at), vld1_u8(a[2 * i + 1] + at));
        }
        UNROLLED for (int j = 0; j < 2 * vectors; j++, b += VECTOR_BYTES) {
            UNROLLED for (int i = 0; i < pairs; i++) {
                sums[i][j] = multiply_block(is_float, sums[i][j], rows[i], load(b));
            }
        }
    }
    UNROLLED for (int64_t i = 0; i < pairs; i++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            char *c = args->c + 2 * i * args->ldc + col * 4 + v * VECTOR_BYTES;
            uint64x2_t left = sums[i][2 * v];
            uint64x2_t right = sums[i][2 * v + 1];
            store_block(is_float, vzip1q_u64(left, right), c, args->accumulate);
            if (2 * i + 1 < args->rows)
                store_block(is_float, vzip2q_u64(left, right), c + args->ldc, args->accumulate);
        }
    }
}

SPECIALISED void multiply_panels(const bool is_float, const int pairs,
                                 const gs_ukernel_args *args) {
    gs_prefetcher prefetcher =
        gs_start_prefetch(args->prefetch, gs_ceil_div(args->cols, PANEL_COLS) * args->steps / 2);
    int64_t col = 0;
    for (; col + PANEL_COLS <= args->cols; col += PANEL_COLS)
        multiply_tile(is_float, pairs, VECTORS, args, col, &prefetcher);
    if (args->cols - col == 4) multiply_tile(is_float, pairs, 1, args, col, &prefetcher);
    if (args->cols - col == 8) multiply_tile(is_float, pairs, 2, args, col, &prefetcher);
    if (args->cols - col == 12) multiply_tile(is_float, pairs, 3, args, col, &prefetcher);
}

SPECIALISED void multiply_rows(const bool is_float, const gs_ukernel_args *args) {
    if (args->rows > 4)
        multiply_panels(is_float, 3, args);
    else if (args->rows > 2)
        multiply_panels(is_float, 2, args);
    else
        multiply_panels(is_float, 1, args);
}

void gs_ukernel_bf16_mmla(const gs_ukernel_args *args) {
    multiply_rows(true, args);
}

void gs_ukernel_i8_mmla(const gs_ukernel_args *args) {
    multiply_rows(false, args);
}
