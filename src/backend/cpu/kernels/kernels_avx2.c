/* Tiles of 6 rows by 2 vectors: 15 of the 16 registers. */
#include "backend/cpu/kernels/ukernels.h"

#include <immintrin.h>

#define VECTOR_BYTES 32
#define VECTORS 2
#define REGISTER __m256i

/* With prfchw, C is prefetched for writing. Haswell lacks the instruction, and ignores it. */
#define AVX2 GS_TARGET("avx2,fma,f16c,prfchw")
#define VNNI GS_TARGET("avx2,fma,f16c,prfchw,avxvnni")

typedef uint32_t u32x8 __attribute__((vector_size(32)));

/* With intrinsics, GCC moves the sums between registers and runs out of registers. */
AVX2 GS_INLINE __m256d fused_f64(__m256d sums, __m256d a, __m256d b) {
    __asm__ volatile("vfmadd231pd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
}

AVX2 GS_INLINE __m256 fused_f32(__m256 sums, __m256 a, __m256 b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
}

/* vpmaddubsw would take bytes as they are, but saturates on full-range operands. */
#define madd_i16(s, a, b) ((s) + (u32x8)_mm256_madd_epi16((__m256i)(a), (__m256i)(b)))
#define madd_i8(s, a, b) (u32x8) _mm256_dpbusd_avx_epi32((__m256i)(s), (__m256i)(b), (__m256i)(a))

#define load(p) _mm256_loadu_si256((const void *)(p))
#define load_half(p) _mm_loadu_si128((const void *)(p))
#define load_bf16_as_f32(p) ((u32x8)_mm256_cvtepu16_epi32(load_half(p)) << 16)
#define load_f16_as_f32(p) _mm256_cvtph_ps(load_half(p))
#define load_i8_as_i16(p) _mm256_cvtepi8_epi16(load_half(p))

AVX2 GS_INLINE __m256i load_part(const char *address, int64_t bytes) {
    static const int32_t masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_maskload_epi32((const int *)address, load((const char *)masks + 32 - bytes));
}

#define LOAD_PART load_part

AVX2 GS_INLINE void load_i16_pairs(const char *source, int64_t ld, __m256i *out) {
    out[0] = _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(load_half(source), load_half(source + ld)));
    out[1] = _mm256_cvtepi8_epi16(_mm_unpackhi_epi8(load_half(source), load_half(source + ld)));
}

AVX2 GS_INLINE void load_quads(const char *source, int64_t ld, __m256i *out) {
    __m256i first = _mm256_cvtepu8_epi16(load_half(source)) |
                    _mm256_slli_epi16(_mm256_cvtepu8_epi16(load_half(source + ld)), 8);
    __m256i second = _mm256_cvtepu8_epi16(load_half(source + 2 * ld)) |
                     _mm256_slli_epi16(_mm256_cvtepu8_epi16(load_half(source + 3 * ld)), 8);
    __m256i low = _mm256_unpacklo_epi16(first, second);
    __m256i high = _mm256_unpackhi_epi16(first, second);
    out[0] = _mm256_permute2x128_si256(low, high, 0x20);
    out[1] = _mm256_permute2x128_si256(low, high, 0x31);
}

#define NAME gs_ukernel_f64_avx2
#define TARGET AVX2
#define SUM_TYPE double
#define MADD fused_f64
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_f64_avx2
#define TARGET AVX2
#define SUM_TYPE double
#define MADD fused_f64
#define ELEMENT double
#define KR 1
#define LOAD_K_MAJOR load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_f32_avx2
#define TARGET AVX2
#define SUM_TYPE float
#define MADD fused_f32
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_f32_avx2
#define TARGET AVX2
#define SUM_TYPE float
#define MADD fused_f32
#define ELEMENT float
#define KR 1
#define LOAD_K_MAJOR load
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_bf16_as_f32_avx2
#define TARGET AVX2
#define SUM_TYPE float
#define MADD fused_f32
#define ELEMENT uint16_t
#define KR 1
#define WIDENS
#define LOAD_K_MAJOR load_bf16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_format_f16_as_f32_avx2
#define TARGET AVX2
#define SUM_TYPE float
#define MADD fused_f32
#define ELEMENT uint16_t
#define KR 1
#define WIDENS
#define LOAD_K_MAJOR load_f16_as_f32
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_i16_avx2
#define TARGET AVX2
#define SUM_TYPE uint32_t
#define MADD madd_i16
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_i8_as_i16_avx2
#define TARGET AVX2
#define SUM_TYPE uint32_t
#define MADD madd_i16
#define ELEMENT int8_t
#define KR 2
#define WIDENS
#define LOAD_K_MAJOR load_i8_as_i16
#define LOAD_MN_MAJOR load_i16_pairs
#include "backend/cpu/kernels/format_template.h"

#define NAME gs_ukernel_i8_avx2
#define TARGET VNNI
#define SUM_TYPE uint32_t
#define MADD madd_i8
#define UNSIGNED_B
#include "backend/cpu/kernels/ukernel_template.h"

#define NAME gs_format_i8_avx2
#define TARGET VNNI
#define SUM_TYPE uint32_t
#define MADD madd_i8
#define UNSIGNED_B
#define ELEMENT int8_t
#define KR 4
#define LOAD_K_MAJOR load
#define LOAD_MN_MAJOR load_quads
#include "backend/cpu/kernels/format_template.h"

#define WEIGHT_TARGET AVX2
#define WEIGHT_MADD fused_f32
#define LOOK_UP(table, indices) _mm256_shuffle_epi8((__m256i)(table), (__m256i)(indices))
#define FROM_FLOAT16 from_float16

AVX2 GS_INLINE __m256 from_float16(u32x8 pairs, const int half) {
    const __m256i order = _mm256_set_epi64x(0x0F0E0B0A07060302, 0x0D0C090805040100,
                                            0x0F0E0B0A07060302, 0x0D0C090805040100);
    __m256i sorted = _mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)pairs, order), 0xD8);
    return _mm256_cvtph_ps(half ? _mm256_extracti128_si256(sorted, 1)
                                : _mm256_castsi256_si128(sorted));
}

#define NAME gs_ukernel_dequantise_avx2
#define EXPAND gs_expand_avx2
#include "backend/cpu/kernels/dequantise_template.h"

#define add_pairs(s, pairs) madd_i16(s, pairs, _mm256_set1_epi16(1))

/* vpmaddubsw sums pairs of products in 16 bits. Those hold one quad of 8-bit codes, if their signs
 * are moved to A. */
AVX2 GS_INLINE words dot_quad(const bool is_narrow, words sums, words a, words b) {
    __m256i left = (__m256i)a, right = (__m256i)b;
    if (is_narrow) return (words)_mm256_add_epi16((__m256i)sums, _mm256_maddubs_epi16(right, left));
    return add_pairs(sums,
                     _mm256_maddubs_epi16(_mm256_abs_epi8(right), _mm256_sign_epi8(left, right)));
}

#define NAME gs_ukernel_integer_avx2
#define TARGET AVX2
#define DOT_QUAD dot_quad
#define ADD_PAIRS(pairs) add_pairs((words){0}, pairs)
#define SIGNED_BYTES
#include "backend/cpu/kernels/integer_template.h"

#define NAME gs_ukernel_integer_avx2_vnni
#define TARGET VNNI
#define DOT_QUAD(is_narrow, s, a, b) madd_i8(s, a, b)
#include "backend/cpu/kernels/integer_template.h"
