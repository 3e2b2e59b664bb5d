/* Transposes, conversions and epilogues, for packing and writing C, in each instruction set. */
#pragma once

#include "backend/cpu/kernels/weights.h"
#include "model/storage.h"

/* A function's instruction set. The rest of the program is built for any CPU. */
#ifndef GS_TARGET
#define GS_TARGET(features) __attribute__((target(features)))
#endif

/* out[j * ldo + i] = in[i * ldi + j], for elements of 32 or 64 bits. */
typedef void gs_transpose_fn(const void *in, int64_t ldi, int64_t rows, int64_t cols, void *out,
                             int64_t ldo);

/* Rounds float32 sums to a 16-bit output type. */
typedef void gs_narrow_fn(const float *sums, int64_t count, uint16_t *out);

/* out[i] = elements[first + i] * scales[i]. Converts an 8- or 4-bit float type to float32, or to
 * bfloat16 if bfloat16 holds the result exactly. */
typedef void gs_widen_scaled_fn(gs_dtype from, const uint8_t *elements, int64_t first,
                                int64_t count, const float *scales, gs_dtype to, void *out);

/* The opposite, for the old C and the bias. */
typedef void gs_widen_fn(const uint16_t *codes, int64_t count, float *out);

/* Replaces a row of k floats by its gs_a_slices. k is a multiple of GS_WEIGHT_K_MULTIPLE. */
typedef void gs_quantise_fn(const gs_weight_format *format, char *row, int64_t k);

/* What the epilogue of some elements of a row reads, all in the type of the sums. */
typedef struct gs_row_terms {
    const void *sums, *bias;
    const void *old_c;             /* NULL if beta is 0. */
    const void *up_sums, *up_bias; /* Under swiglu, where the others are the gate's. */
} gs_row_terms;

/* Applies the epilogue. It reads and writes whole vectors, so every array needs room for count
 * rounded up to a cache line. */
typedef void gs_finish_fn(const gs_epilogue *epilogue, const gs_row_terms *terms, int64_t count,
                          void *out);

typedef struct gs_converter {
    gs_transpose_fn *transpose_32, *transpose_64;
    gs_narrow_fn *to_bf16, *to_f16;
    gs_widen_fn *from_bf16, *from_f16;
    gs_widen_scaled_fn *widen_scaled;
    gs_quantise_fn *quantise;
    gs_finish_fn *finish_f64, *finish_f32, *finish_i32;
} gs_converter;

extern const gs_converter gs_portable_converter, gs_avx2_converter, gs_avx512_bf16_converter;
