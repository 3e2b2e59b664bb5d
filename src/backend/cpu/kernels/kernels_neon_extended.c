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
#define WORD float
#define MADD madd_bf16
#define ELEMENT uint16_t
#define DEPTH 2
#define ALONG load
#define ACROSS load_pairs
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_strip_i8_neon
#define TARGET
#define WORD uint32_t
#define MADD madd_i8
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_i8_neon
#define TARGET
#define WORD uint32_t
#define MADD madd_i8
#define ELEMENT int8_t
#define DEPTH 4
#define ALONG load
#define ACROSS load_quads
#include "backend/cpu/kernels/format_template.h"

#define TARGET

enum { COLUMNS_OF_PANEL = 4 * VECTORS };

/* bfmmla and smmla multiply two rows by two columns over two words, into a 2x2 block of sums. So
 * each two steps of a panel become, column by column, that column's two words. */
void gs_pair_steps(char *panel, int64_t steps, int64_t width) {
    for (uint32_t *words = (uint32_t *)panel; steps > 0; steps -= 2, words += 2 * width) {
        uint32_t second[COLUMNS_OF_PANEL];
        for (int64_t j = 0; j < width; j += 4)
            vst1q_u32(second + j, vld1q_u32(words + width + j));
        for (int64_t j = width - 4; j >= 0; j -= 4)
            vst2q_u32(words + 2 * j,
                      ((uint32x4x2_t){{vld1q_u32(words + j), vld1q_u32(second + j)}}));
    }
}

SPECIALISED uint64x2_t multiply_block(const bool floats, uint64x2_t sums, uint8x16_t a,
                                      uint8x16_t b) {
    if (!floats) return (uint64x2_t)vmmlaq_s32((int32x4_t)sums, (int8x16_t)a, (int8x16_t)b);
    return (uint64x2_t)vbfmmlaq_f32((float32x4_t)sums, vreinterpretq_bf16_u8(a),
                                    vreinterpretq_bf16_u8(b));
}

SPECIALISED void store_sums(const bool floats, uint64x2_t sums, char *c, bool accumulate) {
    if (accumulate && floats) sums = (uint64x2_t)((float32x4_t)sums + (float32x4_t)load(c));
    if (accumulate && !floats) sums = (uint64x2_t)((uint32x4_t)sums + (uint32x4_t)load(c));
    vst1q_u8((uint8_t *)c, (uint8x16_t)sums);
}

/* An odd last row is multiplied twice and stored once. */
SPECIALISED void multiply_tile(const bool floats, const int pairs, const int vectors,
                               const gs_strip *strip, int64_t col, gs_fetcher *fetcher) {
    const uint8_t *a[GS_STRIP_ROWS];
    UNROLLED for (int r = 0; r < 2 * pairs; r++) {
        a[r] = (const uint8_t *)strip->a + gs_min(r, strip->rows - 1) * strip->lda;
    }
    const char *b = strip->b + col * strip->steps * 4;
    uint64x2_t sums[GS_STRIP_ROWS / 2][2 * VECTORS] = {0};
    for (int64_t at = 0; at < strip->steps * 4; at += 8) {
        gs_fetch_some(fetcher);
        uint8x16_t rows[GS_STRIP_ROWS / 2];
        UNROLLED for (int64_t i = 0; i < pairs; i++) {
            rows[i] = vcombine_u8(vld1_u8(a[2 * i] + at), vld1_u8(a[2 * i + 1] + at));
        }
        UNROLLED for (int j = 0; j < 2 * vectors; j++, b += VECTOR_BYTES) {
            UNROLLED for (int i = 0; i < pairs; i++) {
                sums[i][j] = multiply_block(floats, sums[i][j], rows[i], load(b));
            }
        }
    }
    UNROLLED for (int64_t i = 0; i < pairs; i++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            char *c = strip->c + 2 * i * strip->ldc + col * 4 + v * VECTOR_BYTES;
            uint64x2_t left = sums[i][2 * v];
            uint64x2_t right = sums[i][2 * v + 1];
            store_sums(floats, vzip1q_u64(left, right), c, strip->accumulate);
            if (2 * i + 1 < strip->rows)
                store_sums(floats, vzip2q_u64(left, right), c + strip->ldc, strip->accumulate);
        }
    }
}

SPECIALISED void multiply_panels(const bool floats, const int pairs, const gs_strip *strip) {
    gs_fetcher fetcher = gs_start_fetching(
        strip->ahead, gs_ceil_div(strip->cols, COLUMNS_OF_PANEL) * strip->steps / 2);
    int64_t col = 0;
    for (; col + COLUMNS_OF_PANEL <= strip->cols; col += COLUMNS_OF_PANEL)
        multiply_tile(floats, pairs, VECTORS, strip, col, &fetcher);
    if (strip->cols - col == 4) multiply_tile(floats, pairs, 1, strip, col, &fetcher);
    if (strip->cols - col == 8) multiply_tile(floats, pairs, 2, strip, col, &fetcher);
    if (strip->cols - col == 12) multiply_tile(floats, pairs, 3, strip, col, &fetcher);
}

SPECIALISED void multiply_strip(const bool floats, const gs_strip *strip) {
    if (strip->rows > 4)
        multiply_panels(floats, 3, strip);
    else if (strip->rows > 2)
        multiply_panels(floats, 2, strip);
    else
        multiply_panels(floats, 1, strip);
}

void gs_strip_bf16_mmla(const gs_strip *strip) {
    multiply_strip(true, strip);
}

void gs_strip_i8_mmla(const gs_strip *strip) {
    multiply_strip(false, strip);
}
