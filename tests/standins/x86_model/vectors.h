/* The AVX-512 instructions that the kernels use, lane by lane as Intel's manual defines them. */
#pragma once

#include "model/half.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names. */
typedef float __m512 __attribute__((vector_size(64)));
typedef double __m512d __attribute__((vector_size(64)));
typedef long long __m512i __attribute__((vector_size(64)));
typedef long long __m256i __attribute__((vector_size(32)));
typedef uint16_t __m512bh __attribute__((vector_size(64)));

typedef uint32_t model_u32 __attribute__((vector_size(64)));
typedef int16_t model_i16 __attribute__((vector_size(64)));
typedef uint8_t model_u8 __attribute__((vector_size(64)));
typedef int8_t model_i8 __attribute__((vector_size(64)));

MODEL __m512 _mm512_fmadd_ps(__m512 a, __m512 b, __m512 c) {
    for (int i = 0; i < 16; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

MODEL __m512d _mm512_fmadd_pd(__m512d a, __m512d b, __m512d c) {
    for (int i = 0; i < 8; i++)
        c[i] = fma(a[i], b[i], c[i]);
    return c;
}

/* The odd pair is added first. */
MODEL __m512 _mm512_dpbf16_ps(__m512 sums, __m512bh a, __m512bh b) {
    for (int i = 31; i >= 0; i--)
        sums[i / 2] = fmaf(gs_from_bfloat16(a[i]), gs_from_bfloat16(b[i]), sums[i / 2]);
    return sums;
}

MODEL __m512i _mm512_madd_epi16(__m512i a, __m512i b) {
    model_i16 left = (model_i16)a;
    model_i16 right = (model_i16)b;
    model_u32 sums = {0};
    for (int i = 0; i < 32; i++)
        sums[i / 2] += (uint32_t)(left[i] * right[i]);
    return (__m512i)sums;
}

/* a is unsigned and b is signed. The sums saturate. */
MODEL __m512i _mm512_maddubs_epi16(__m512i a, __m512i b) {
    model_u8 left = (model_u8)a;
    model_i8 right = (model_i8)b;
    model_i16 sums = {0};
    for (int i = 0; i < 64; i += 2) {
        int sum = left[i] * right[i] + left[i + 1] * right[i + 1];
        sums[i / 2] = (int16_t)gs_max(INT16_MIN, gs_min(sum, INT16_MAX));
    }
    return (__m512i)sums;
}

/* Each 16 bytes are a table of their own. */
MODEL __m512i _mm512_shuffle_epi8(__m512i tables, __m512i indices) {
    model_u8 out = (model_u8)indices;
    for (int i = 0; i < 64; i++)
        out[i] = out[i] & 128 ? 0 : ((model_u8)tables)[i - i % 16 + out[i] % 16];
    return (__m512i)out;
}

/* a is unsigned and b is signed. */
MODEL __m512i _mm512_dpbusd_epi32(__m512i start, __m512i a, __m512i b) {
    model_u8 left = (model_u8)a;
    model_i8 right = (model_i8)b;
    model_u32 sums = (model_u32)start;
    for (int i = 0; i < 64; i++)
        sums[i / 4] += (uint32_t)(left[i] * right[i]);
    return (__m512i)sums;
}

MODEL __m512i _mm512_loadu_si512(const void *address) {
    __m512i loaded;
    memcpy(&loaded, address, sizeof loaded);
    return loaded;
}

/* A lane whose bit is clear is not touched in memory. */
MODEL __m512i _mm512_maskz_loadu_epi32(uint16_t mask, const void *address) {
    uint32_t lanes[16] = {0};
    for (size_t i = 0; i < 16; i++)
        if (mask >> i & 1) memcpy(lanes + i, (const char *)address + 4 * i, 4);
    return _mm512_loadu_si512(lanes);
}

MODEL __m512i _mm512_add_epi16(__m512i a, __m512i b) {
    typedef uint16_t halves __attribute__((vector_size(64)));
    return (__m512i)((halves)a + (halves)b);
}

/* Keeps the low half of each lane. */
MODEL __m256i _mm512_cvtepi32_epi16(__m512i a) {
    uint16_t halves __attribute__((vector_size(32))) = {0};
    for (int i = 0; i < 16; i++)
        halves[i] = (uint16_t)((model_u32)a)[i];
    return (__m256i)halves;
}

MODEL __m256i _mm256_loadu_si256(const void *address) {
    __m256i loaded;
    memcpy(&loaded, address, sizeof loaded);
    return loaded;
}

#define WIDEN(name, result, from, to, convert)                                                     \
    MODEL result name(__m256i a) {                                                                 \
        from narrow __attribute__((vector_size(32)));                                              \
        to wide __attribute__((vector_size(64)));                                                  \
        memcpy(&narrow, &a, sizeof a);                                                             \
        for (size_t i = 0; i < sizeof a / sizeof(from); i++)                                       \
            wide[i] = (to)convert(narrow[i]);                                                      \
        return (result)wide;                                                                       \
    }
WIDEN(_mm512_cvtepu16_epi32, __m512i, uint16_t, uint32_t, +)
WIDEN(_mm512_cvtepi8_epi16, __m512i, int8_t, int16_t, +)
WIDEN(_mm512_cvtph_ps, __m512, uint16_t, float, gs_from_float16)

#define PERMUTE(name, lanes, count)                                                                \
    MODEL __m512i name(__m512i index, __m512i a) {                                                 \
        lanes out = {0};                                                                           \
        for (int i = 0; i < (count); i++)                                                          \
            out[i] = ((lanes)a)[((lanes)index)[i] % (count)];                                      \
        return (__m512i)out;                                                                       \
    }
PERMUTE(_mm512_permutexvar_epi32, model_u32, 16)
PERMUTE(_mm512_permutexvar_epi64, __m512i, 8)

/* Within each 16 bytes, which hold `count` lanes, one half of a alternates with that of b. */
#define UNPACK(name, lanes, count, half)                                                           \
    MODEL __m512i name(__m512i a, __m512i b) {                                                     \
        lanes out = {0};                                                                           \
        for (int i = 0; i < 4 * (count); i++)                                                      \
            out[i] = ((                                                                            \
                lanes)(i % 2 ? b : a))[i - i % (count) + (half) * (count) / 2 + i % (count) / 2];  \
        return (__m512i)out;                                                                       \
    }
UNPACK(_mm512_unpacklo_epi8, model_u8, 16, 0)
UNPACK(_mm512_unpackhi_epi8, model_u8, 16, 1)
UNPACK(_mm512_unpacklo_epi16, model_i16, 8, 0)
UNPACK(_mm512_unpackhi_epi16, model_i16, 8, 1)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
