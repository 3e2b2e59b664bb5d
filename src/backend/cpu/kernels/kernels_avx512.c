/* Tiles of 6 rows by 4 vectors: 29 of the 32 registers, and 10 loads for 24 multiplications. */
#include "backend/cpu/kernels/ukernels.h"

#include <immintrin.h>

#define VECTOR_BYTES 64
#define VECTORS 4
#define REGISTER __m512i

#define AVX512 GS_TARGET("avx512f,avx512bw")
#define BF16 GS_TARGET("avx512f,avx512bw,avx512bf16")
#define VNNI GS_TARGET("avx512f,avx512bw,avx512vnni")

typedef uint32_t u32x16 __attribute__((vector_size(64)));

#define fused_f64(s, a, b) _mm512_fmadd_pd(a, b, s)
#define fused_f32(s, a, b) _mm512_fmadd_ps(a, b, s)
#define madd_i16(s, a, b) ((s) + (u32x16)_mm512_madd_epi16((__m512i)(a), (__m512i)(b)))
#define madd_bf16(s, a, b) _mm512_dpbf16_ps(s, (__m512bh)(a), (__m512bh)(b))
#define madd_i8(s, a, b) (u32x16) _mm512_dpbusd_epi32((__m512i)(s), (__m512i)(b), (__m512i)(a))

/* In a tile one vector wide, a separate broadcast before every multiply-add costs Zen 4 a fifth of
 * its speed. These use the instruction's embedded broadcast. */
#define madd_at(instruction, s, address, b)                                                        \
    __asm__(instruction " %2%{1to16%}, %1, %0"                                                     \
            : "+v"(s)                                                                              \
            : "v"(b), "m"(*(const char(*)[4])(address)))
#define madd_bf16_at(s, address, b) madd_at("vdpbf16ps", s, address, b)
#define madd_i8_at(s, address, b) madd_at("vpdpbusd", s, address, b)

#define load(p) _mm512_loadu_si512(p)
#define load_half(p) _mm256_loadu_si256((const void *)(p))
#define load_bf16_as_f32(p) ((u32x16)_mm512_cvtepu16_epi32(load_half(p)) << 16)
#define load_f16_as_f32(p) _mm512_cvtph_ps(load_half(p))
#define load_i8_as_i16(p) _mm512_cvtepi8_epi16(load_half(p))

#define LOAD_PART(p, bytes) _mm512_maskz_loadu_epi32((1U << (bytes) / 4) - 1, p)

/* Unpack instructions work within each 16 bytes, so the next two functions permute columns
 * first. */
AVX512 GS_INLINE void make_pairs(__m512i first, __m512i second, __m512i *out) {
    const __m512i order = {0, 4, 1, 5, 2, 6, 3, 7};
    first = _mm512_permutexvar_epi64(order, first);
    second = _mm512_permutexvar_epi64(order, second);
    out[0] = _mm512_unpacklo_epi16(first, second);
    out[1] = _mm512_unpackhi_epi16(first, second);
}

AVX512 GS_INLINE void load_quads(const char *source, int64_t ld, __m512i *out) {
    const __m512i order = (__m512i)(u32x16){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i k0 = _mm512_permutexvar_epi32(order, load(source));
    __m512i k1 = _mm512_permutexvar_epi32(order, load(source + ld));
    __m512i k2 = _mm512_permutexvar_epi32(order, load(source + 2 * ld));
    __m512i k3 = _mm512_permutexvar_epi32(order, load(source + 3 * ld));
    __m512i low01 = _mm512_unpacklo_epi8(k0, k1);
    __m512i high01 = _mm512_unpackhi_epi8(k0, k1);
    __m512i low23 = _mm512_unpacklo_epi8(k2, k3);
    __m512i high23 = _mm512_unpackhi_epi8(k2, k3);
    out[0] = _mm512_unpacklo_epi16(low01, low23);
    out[1] = _mm512_unpackhi_epi16(low01, low23);
    out[2] = _mm512_unpacklo_epi16(high01, high23);
    out[3] = _mm512_unpackhi_epi16(high01, high23);
}

AVX512 GS_INLINE void load_pairs(const char *source, int64_t ld, __m512i *out) {
    make_pairs(load(source), load(source + ld), out);
    make_pairs(load(source + 64), load(source + ld + 64), out + 2);
}

AVX512 GS_INLINE void load_i16_pairs(const char *source, int64_t ld, __m512i *out) {
    make_pairs(load_i8_as_i16(source), load_i8_as_i16(source + ld), out);
    make_pairs(load_i8_as_i16(source + 32), load_i8_as_i16(source + ld + 32), out + 2);
}

#define NAME gs_ukernel_f64_avx512
#define TARGET AVX512
#define SUM_TYPE double
#define MADD fused_f64
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_f64_avx512
#define TARGET AVX512
#define SUM_TYPE double
#define MADD fused_f64
#define ELEMENT double
#define KR 1
#define LOAD_K_MAJOR load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_f32_avx512
#define TARGET AVX512
#define SUM_TYPE float
#define MADD fused_f32
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_f32_avx512
#define TARGET AVX512
#define SUM_TYPE float
#define MADD fused_f32
#define ELEMENT float
#define KR 1
#define LOAD_K_MAJOR load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_bf16_as_f32_avx512
#define TARGET AVX512
#define SUM_TYPE float
#define MADD fused_f32
#define ELEMENT uint16_t
#define KR 1
#define WIDENS
#define LOAD_K_MAJOR load_bf16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_f16_as_f32_avx512
#define TARGET AVX512
#define SUM_TYPE float
#define MADD fused_f32
#define ELEMENT uint16_t
#define KR 1
#define WIDENS
#define LOAD_K_MAJOR load_f16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_i16_avx512
#define TARGET AVX512
#define SUM_TYPE uint32_t
#define MADD madd_i16
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_i8_as_i16_avx512
#define TARGET AVX512
#define SUM_TYPE uint32_t
#define MADD madd_i16
#define ELEMENT int8_t
#define KR 2
#define WIDENS
#define LOAD_K_MAJOR load_i8_as_i16
#define LOAD_MN_MAJOR load_i16_pairs
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_bf16_avx512
#define TARGET BF16
#define SUM_TYPE float
#define MADD madd_bf16
#define MADD_AT madd_bf16_at
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_bf16_avx512
#define TARGET BF16
#define SUM_TYPE float
#define MADD madd_bf16
#define ELEMENT uint16_t
#define KR 2
#define LOAD_K_MAJOR load
#define LOAD_MN_MAJOR load_pairs
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_i8_avx512
#define TARGET VNNI
#define SUM_TYPE uint32_t
#define MADD madd_i8
#define MADD_AT madd_i8_at
#define UNSIGNED_B
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_i8_avx512
#define TARGET VNNI
#define SUM_TYPE uint32_t
#define MADD madd_i8
#define UNSIGNED_B
#define ELEMENT int8_t
#define KR 4
#define LOAD_K_MAJOR load
#define LOAD_MN_MAJOR load_quads
#include "backend/cpu/kernels/format_template.h"

#define WEIGHT_TARGET AVX512
#define WEIGHT_MADD fused_f32
#define LOOK_UP(table, indices) _mm512_shuffle_epi8((__m512i)(table), (__m512i)(indices))
#define FROM_FLOAT16(pairs, i)                                                                     \
    _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)((pairs) >> 16 * (i))))

#define NAME gs_ukernel_dequantise_avx512
#define EXPAND gs_expand_avx512
#include "backend/cpu/kernels/dequantise_template.h"

#define ONES (0x00010001 - (words){0})
#define multiply_bytes(a, b) _mm512_maddubs_epi16((__m512i)(b), (__m512i)(a))

/* vpmaddubsw sums pairs of products in 16 bits, which 8-bit codes would overflow. So those are
 * multiplied a nibble at a time. */
AVX512 GS_INLINE words dot_quad(const bool is_narrow, words sums, words a, words b) {
    if (is_narrow) return (words)_mm512_add_epi16((__m512i)sums, multiply_bytes(a, b));
    sums = madd_i16(sums, multiply_bytes(a, b & 0x0F0F0F0F), ONES);
    return madd_i16(sums, multiply_bytes(a, b >> 4 & 0x0F0F0F0F), ONES << 4);
}

#define NAME gs_ukernel_integer_avx512
#define TARGET AVX512
#define DOT_QUAD dot_quad
#define ADD_PAIRS(pairs) madd_i16((words){0}, pairs, ONES)
#include "backend/cpu/kernels/integer_template.h"

#define NAME gs_ukernel_integer_avx512_vnni
#define TARGET VNNI
#define DOT_QUAD(is_narrow, s, a, b) madd_i8(s, a, b)
#include "backend/cpu/kernels/integer_template.h"
