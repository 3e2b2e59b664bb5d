#include "backend/cpu/kernels/convert.h"

#include <immintrin.h>

#define TARGET GS_TARGET("avx2,fma,f16c")
#define VECTOR_BYTES 32
#include "backend/cpu/kernels/convert_template.h"

TARGET static void narrow_f16(const float *sums, int64_t count, uint16_t *out) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(out + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(sums + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < count; i++)
        out[i] = gs_to_float16(sums[i]);
}

TARGET static void widen_f16(const uint16_t *codes, int64_t count, float *out) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(codes + i))));
    for (; i < count; i++)
        out[i] = gs_from_float16(codes[i]);
}

/* The halves_of_ functions make 16 float16 values. An e5m2 code is a float16's upper byte. */
TARGET static inline __m256i halves_of_e5m2(__m128i codes) {
    return _mm256_slli_epi16(_mm256_cvtepu8_epi16(codes), 8);
}

/* The results are 256 times too small, which the caller corrects. */
TARGET static inline __m256i halves_of_e4m3fn(__m128i codes) {
    const __m256i magnitude = _mm256_set1_epi16(0x7F << 7);
    __m256i shifted = _mm256_slli_epi16(_mm256_cvtepi8_epi16(codes), 7);
    __m256i nan = _mm256_cmpeq_epi16(_mm256_and_si256(shifted, magnitude), magnitude);
    return _mm256_or_si256(_mm256_andnot_si256(_mm256_set1_epi16(0x4000), shifted), nan);
}

/* Every e2m1 value is also an e5m2 one. */
TARGET static inline __m256i halves_of_e2m1(__m128i pairs) {
    static const uint8_t as_e5m2[16] = {0x00, 0x38, 0x3C, 0x3E, 0x40, 0x42, 0x44, 0x46,
                                        0x80, 0xB8, 0xBC, 0xBE, 0xC0, 0xC2, 0xC4, 0xC6};
    __m128i codes =
        _mm_and_si128(_mm_unpacklo_epi8(pairs, _mm_srli_epi16(pairs, 4)), _mm_set1_epi8(15));
    return halves_of_e5m2(_mm_shuffle_epi8(_mm_loadu_si128((const void *)as_e5m2), codes));
}

TARGET static inline void store_scaled(__m256i halves, float factor, const float *scales,
                                       gs_dtype to, void *out, int64_t i) {
    __m256 low =
        _mm256_cvtph_ps(_mm256_castsi256_si128(halves)) * factor * _mm256_loadu_ps(scales + i);
    __m256 high = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)) * factor *
                  _mm256_loadu_ps(scales + i + 8);
    if (to == GS_FLOAT32) {
        _mm256_storeu_ps((float *)out + i, low);
        _mm256_storeu_ps((float *)out + i + 8, high);
        return;
    }
    __m256i codes = _mm256_packus_epi32(_mm256_srli_epi32(_mm256_castps_si256(low), 16),
                                        _mm256_srli_epi32(_mm256_castps_si256(high), 16));
    _mm256_storeu_si256((void *)((uint16_t *)out + i), _mm256_permute4x64_epi64(codes, 0xD8));
}

TARGET static void widen_scaled(gs_dtype from, const uint8_t *elements, int64_t first,
                                int64_t count, const float *scales, gs_dtype to, void *out) {
    int64_t i = 0;
    if (from == GS_MXFP4 || from == GS_NVFP4) {
        i = gs_min(first & 1, count); /* The run may start in the middle of a byte. */
        widen_each(from, elements, first, 0, i, scales, to, out);
        for (; i + 16 <= count; i += 16)
            store_scaled(halves_of_e2m1(_mm_loadu_si64(elements + ((first + i) >> 1))), 1, scales,
                         to, out, i);
    } else if (from == GS_FLOAT8_E5M2) {
        for (; i + 16 <= count; i += 16)
            store_scaled(halves_of_e5m2(_mm_loadu_si128((const void *)(elements + first + i))), 1,
                         scales, to, out, i);
    } else {
        for (; i + 16 <= count; i += 16)
            store_scaled(halves_of_e4m3fn(_mm_loadu_si128((const void *)(elements + first + i))),
                         256, scales, to, out, i);
    }
    widen_each(from, elements, first, i, count, scales, to, out);
}

/* Rows i and i + 4 are loaded side by side, which leaves a 4x4 transpose within each half. */
TARGET static inline void transpose_8x4(const float *in, int64_t ldi, float *out, int64_t ldo) {
    __m256 rows[4];
    for (int64_t i = 0; i < 4; i++)
        rows[i] = _mm256_loadu2_m128(in + (i + 4) * ldi, in + i * ldi);
    __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
    __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
    __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
    __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
    _mm256_storeu_ps(out, _mm256_shuffle_ps(low01, low23, 0x44));
    _mm256_storeu_ps(out + ldo, _mm256_shuffle_ps(low01, low23, 0xEE));
    _mm256_storeu_ps(out + 2 * ldo, _mm256_shuffle_ps(high01, high23, 0x44));
    _mm256_storeu_ps(out + 3 * ldo, _mm256_shuffle_ps(high01, high23, 0xEE));
}

TARGET static void transpose_32(const void *in, int64_t ldi, int64_t rows, int64_t cols, void *out,
                                int64_t ldo) {
    const float *from = in;
    float *to = out;
    int64_t whole_rows = rows / 8 * 8;
    int64_t whole_cols = cols / 4 * 4;
    for (int64_t j = 0; j < whole_cols; j += 4)
        for (int64_t i = 0; i < whole_rows; i += 8)
            transpose_8x4(from + i * ldi + j, ldi, to + j * ldo + i, ldo);
    transpose_lanes((const char *)(from + whole_cols), ldi, whole_rows, cols - whole_cols,
                    (char *)(to + whole_cols * ldo), ldo, 4);
    transpose_lanes((const char *)(from + whole_rows * ldi), ldi, rows - whole_rows, cols,
                    (char *)(to + whole_rows), ldo, 4);
}

const gs_converter gs_avx2_converter = {CONVERTER_SLOTS, .to_bf16 = narrow_bf16};

/* vcvtne2ps2bf16 flushes subnormal results to zero, but vdpbf16ps has already done the same. */
GS_TARGET("avx512f,avx512bw,avx512bf16")
static void narrow_bf16_avx512(const float *sums, int64_t count, uint16_t *out) {
    int64_t i = 0;
    for (; i + 32 <= count; i += 32)
        _mm512_storeu_si512(out + i, (__m512i)_mm512_cvtne2ps_pbh(_mm512_loadu_ps(sums + i + 16),
                                                                  _mm512_loadu_ps(sums + i)));
    if (i < count) narrow_bf16(sums + i, count - i, out + i);
}

const gs_converter gs_avx512_bf16_converter = {CONVERTER_SLOTS, .to_bf16 = narrow_bf16_avx512};
