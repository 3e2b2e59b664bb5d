/* The real AVX2 kernels, with a model of the one AVX-VNNI instruction that they use. */
#include <immintrin.h>
#include <stdint.h>

__attribute__((noinline, target("avx2"))) static __m256i dot_quads(__m256i sums, __m256i a,
                                                                   __m256i b) {
    typedef uint32_t words __attribute__((vector_size(32)));
    typedef uint8_t unsigned_bytes __attribute__((vector_size(32)));
    typedef int8_t signed_bytes __attribute__((vector_size(32)));
    words out = (words)sums;
    for (int i = 0; i < 32; i++)
        out[i / 4] += (uint32_t)(((unsigned_bytes)a)[i] * ((signed_bytes)b)[i]);
    return (__m256i)out;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define _mm256_dpbusd_avx_epi32 dot_quads

#include "backend/cpu/kernels/kernels_avx2.c" /* NOLINT(bugprone-suspicious-include) */
