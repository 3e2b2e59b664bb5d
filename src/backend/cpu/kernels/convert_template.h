/* The functions of a gs_converter as plain loops, which the compiler vectorises for the includer's
 * TARGET. The includer adds the functions that need intrinsics to be fast. */

#include "model/narrow.h"

#include <float.h>

TARGET static void narrow_bf16(const float *restrict sums, int64_t count, uint16_t *restrict out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = gs_to_bfloat16(sums[i]);
}

TARGET static void widen_bf16(const uint16_t *restrict codes, int64_t count, float *restrict out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = gs_from_bfloat16(codes[i]);
}

/* What widen_scaled does, for i from begin to end. */
TARGET static inline void widen_each(gs_dtype from, const uint8_t *restrict elements, int64_t first,
                                     int64_t begin, int64_t end, const float *restrict scales,
                                     gs_dtype to, void *restrict out) {
#define WIDEN_EACH(value)                                                                          \
    for (int64_t i = begin; i < end; i++) {                                                        \
        float scaled = (value)*scales[i];                                                          \
        if (to == GS_FLOAT32)                                                                      \
            ((float *)out)[i] = scaled;                                                            \
        else                                                                                       \
            ((uint16_t *)out)[i] = gs_to_bfloat16(scaled);                                         \
    }
    static const float e2m1[16] = {0,     0.5F,  1,  1.5F,  2,  3,  4,  6,
                                   -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6};
    if (from == GS_MXFP4 || from == GS_NVFP4) {
        WIDEN_EACH(e2m1[gs_nibble_at(elements, first + i)])
    } else if (from == GS_FLOAT8_E5M2) {
        WIDEN_EACH(gs_from_e5m2(elements[first + i]))
    } else {
        WIDEN_EACH(gs_from_e4m3fn(elements[first + i]))
    }
#undef WIDEN_EACH
}

TARGET static inline void transpose_lanes(const char *in, int64_t ldi, int64_t rows, int64_t cols,
                                          char *out, int64_t ldo, const int64_t size) {
    for (int64_t j = 0; j < cols; j++)
        for (int64_t i = 0; i < rows; i++)
            memcpy(out + (j * ldo + i) * size, in + (i * ldi + j) * size, (size_t)size);
}

TARGET static void transpose_64(const void *in, int64_t ldi, int64_t rows, int64_t cols, void *out,
                                int64_t ldo) {
    transpose_lanes(in, ldi, rows, cols, out, ldo, 8);
}

/* The scale that takes the largest value to 127. Compared as integers, a NaN is the largest. */
TARGET static inline float int8_scale(const float *values, int64_t count) {
    int32_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t size = (int32_t)(gs_float_bits(values[i]) & 0x7FFFFFFF);
        largest = size > largest ? size : largest;
    }
    float scale = gs_bits_float((uint32_t)largest) / INT8_MAX;
    return scale < FLT_MIN ? FLT_MIN : scale;
}

TARGET static inline char *write_slice(const int8_t *codes, const int count, float scale,
                                       int middle, char *out) {
    int32_t sum = 0, first_pairs = 0;
    for (int i = 0; i < count; i++) {
        sum += codes[i];
        first_pairs += codes[i] * (i % 4 < 2);
    }
    gs_a_slice slice = {
        scale,
        scale * (float)sum,
        -middle * sum,
        {(int16_t)(-middle * first_pairs), (int16_t)(-middle * (sum - first_pairs))}};
    memcpy(out, &slice, sizeof slice);
    memcpy(out + sizeof slice, codes, (size_t)count);
    return out + sizeof slice + count;
}

TARGET static void quantise(const gs_weight_format *format, char *row, int64_t k) {
    enum { SHARED = GS_WEIGHT_K_MULTIPLE }; /* The k with one scale. */
    /* Adding this rounds to a whole number, and leaves it in the low bits. */
    const float rounder = 0x1.8p23F;
    const int middle = gs_middle_code(format->code);
    const bool has_short_slices = gs_slice_k(format) < SHARED;
    char *out = row;
    for (int64_t first = 0; first < k; first += SHARED) {
        const float *values = (const float *)row + first;
        const float scale = int8_scale(values, SHARED), inverse = 1 / scale;
        int8_t codes[SHARED];
        for (int i = 0; i < SHARED; i++)
            codes[i] = (int8_t)gs_float_bits(values[i] * inverse + rounder);
        if (has_short_slices) {
            out = write_slice(codes, GS_RUN_K, scale, middle, out);
            out = write_slice(codes + GS_RUN_K, GS_RUN_K, scale, middle, out);
        } else {
            out = write_slice(codes, SHARED, scale, middle, out);
        }
    }
}

#define NAME finish_f64
#define REAL double
#define BITS uint64_t
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define DEGREE 13
#include "backend/cpu/kernels/epilogue_template.h"

#define NAME finish_f32
#define REAL float
#define BITS uint32_t
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define DEGREE 7
#include "backend/cpu/kernels/epilogue_template.h"

/* Integers wrap, as their sums do. */
TARGET static void finish_i32(const gs_epilogue *epilogue, const gs_row_terms *terms, int64_t count,
                              void *out) {
    const uint32_t alpha = (uint32_t)llrint(epilogue->alpha),
                   beta = (uint32_t)llrint(epilogue->beta);
    const int32_t least = epilogue->activation == GS_RELU ? 0 : INT32_MIN;
    const uint32_t *sums = terms->sums, *bias = terms->bias;
    const uint32_t *old_c = terms->old_c ? terms->old_c : sums; /* Then beta is 0. */
    for (int64_t i = 0; i < count; i++) {
        int32_t x = (int32_t)(alpha * sums[i] + beta * old_c[i] + bias[i]);
        ((int32_t *)out)[i] = x < least ? least : x;
    }
}

/* The members that every converter takes from this file, or from functions of the same names. */
#define CONVERTER_SLOTS                                                                            \
    .transpose_32 = transpose_32, .transpose_64 = transpose_64, .to_f16 = narrow_f16,              \
    .from_bf16 = widen_bf16, .from_f16 = widen_f16, .widen_scaled = widen_scaled,                  \
    .quantise = quantise, .finish_f64 = finish_f64, .finish_f32 = finish_f32,                      \
    .finish_i32 = finish_i32
