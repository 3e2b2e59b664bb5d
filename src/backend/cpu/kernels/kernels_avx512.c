/* Tiles of 6 rows by 4 vectors: 29 of the 32 registers, and 10 loads for 24 multiplications. */
#include "backend/cpu/kernels/members.h"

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

/* Against one vector of B, a broadcast of its own for every multiplication costs Zen 4 a fifth. */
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

/* Unpacking works within each 16 bytes, so both of these first deal the columns out to those. */
AVX512 GS_INLINE void make_pairs(__m512i first, __m512i second, __m512i *out) {
    const __m512i dealt = {0, 4, 1, 5, 2, 6, 3, 7};
    first = _mm512_permutexvar_epi64(dealt, first);
    second = _mm512_permutexvar_epi64(dealt, second);
    out[0] = _mm512_unpacklo_epi16(first, second);
    out[1] = _mm512_unpackhi_epi16(first, second);
}

AVX512 GS_INLINE void load_quads(const char *source, int64_t ld, __m512i *out) {
    const __m512i dealt = (__m512i)(u32x16){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i k0 = _mm512_permutexvar_epi32(dealt, load(source));
    __m512i k1 = _mm512_permutexvar_epi32(dealt, load(source + ld));
    __m512i k2 = _mm512_permutexvar_epi32(dealt, load(source + 2 * ld));
    __m512i k3 = _mm512_permutexvar_epi32(dealt, load(source + 3 * ld));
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

#define NAME gs_strip_f64_avx512
#define TARGET AVX512
#define WORD double
#define MADD fused_f64
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_f64_avx512
#define TARGET AVX512
#define WORD double
#define MADD fused_f64
#define ELEMENT double
#define DEPTH 1
#define ALONG load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_strip_f32_avx512
#define TARGET AVX512
#define WORD float
#define MADD fused_f32
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_f32_avx512
#define TARGET AVX512
#define WORD float
#define MADD fused_f32
#define ELEMENT float
#define DEPTH 1
#define ALONG load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_bf16_as_f32_avx512
#define TARGET AVX512
#define WORD float
#define MADD fused_f32
#define ELEMENT uint16_t
#define DEPTH 1
#define ALONG load_bf16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_f16_as_f32_avx512
#define TARGET AVX512
#define WORD float
#define MADD fused_f32
#define ELEMENT uint16_t
#define DEPTH 1
#define ALONG load_f16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_strip_i16_avx512
#define TARGET AVX512
#define WORD uint32_t
#define MADD madd_i16
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_i8_as_i16_avx512
#define TARGET AVX512
#define WORD uint32_t
#define MADD madd_i16
#define ELEMENT int8_t
#define DEPTH 2
#define ALONG load_i8_as_i16
#define ACROSS load_i16_pairs
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_strip_bf16_avx512
#define TARGET BF16
#define WORD float
#define MADD madd_bf16
#define MADD_AT madd_bf16_at
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_bf16_avx512
#define TARGET BF16
#define WORD float
#define MADD madd_bf16
#define ELEMENT uint16_t
#define DEPTH 2
#define ALONG load
#define ACROSS load_pairs
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_strip_i8_avx512
#define TARGET VNNI
#define WORD uint32_t
#define MADD madd_i8
#define MADD_AT madd_i8_at
#define UNSIGNED_B
#include "backend/cpu/kernels/strip_template.h"

#define NAME gs_format_i8_avx512
#define TARGET VNNI
#define WORD uint32_t
#define MADD madd_i8
#define UNSIGNED_B
#define ELEMENT int8_t
#define DEPTH 4
#define ALONG load
#define ACROSS load_quads
#include "backend/cpu/kernels/format_template.h"
