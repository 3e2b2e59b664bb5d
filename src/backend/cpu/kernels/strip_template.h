/* The strip kernel for vector instructions. See template.h for what the includer defines.
 *
 * Registers: 6 * VECTORS sums, VECTORS for a step of B, one for A and one spare. */
#include "backend/cpu/kernels/template.h"

#define ROUND 4 /* Steps between prefetches. */

SPECIALISED void OWN(step)(const int rows, const int vectors, const int phase, const char *a,
                           int64_t lda, const VECTOR *b, VECTOR sums[][VECTORS]) {
    VECTOR step[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        step[v] = b[v];
        /* A core cannot fetch four lines a step from L2 by guessing alone. */
        if (VECTOR_BYTES == 64 && vectors > 1) __builtin_prefetch(b + (ptrdiff_t)8 * vectors + v);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
#if defined MADD_AT && !defined GS_KEEP_LOOPS /* Instruments cannot see into assembly. */
        if (vectors == 1) {
            MADD_AT(sums[r][phase], a + r * lda, step[0]);
            continue;
        }
#endif
        VECTOR spread = OWN(spread)(a + r * lda);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r][v + phase] = MADD(sums[r][v + phase], spread, step[v]);
        }
    }
}

SPECIALISED void OWN(tile)(const int rows, const int vectors, const gs_strip *strip,
                           const WORD *bias, int64_t col, gs_fetcher *fetcher) {
    /* One column of sums would wait on the instruction's latency, so two take turns. */
    const int phases = vectors == 1 ? 2 : 1;
    const char *a = strip->a;
    const int64_t lda = strip->lda;
    const VECTOR *b = (const VECTOR *)strip->b + col / LANES * strip->steps;
    char *c = strip->c + col * (int64_t)sizeof(WORD);
    const int64_t ldc = strip->ldc;
    VECTOR sums[GS_STRIP_ROWS][VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (v * VECTOR_BYTES % GS_LINE_BYTES == 0)
                __builtin_prefetch((UNALIGNED *)(c + r * ldc) + v, 1, 2);
            sums[r][v] = bias[r] - (VECTOR){0};
        }
        if (phases == 2) sums[r][1] = (VECTOR){0};
    }

    for (int64_t rounds = strip->steps / ROUND; rounds > 0; rounds--) {
        gs_fetch_some(fetcher);
        UNROLLED for (int p = 0; p < ROUND; p++, a += sizeof(WORD), b += vectors) {
            OWN(step)(rows, vectors, p % phases, a, lda, b, sums);
        }
    }
    _Pragma("GCC unroll 1") for (int64_t p = strip->steps % ROUND; p > 0;
                                 p--, a += sizeof(WORD), b += vectors) {
        OWN(step)(rows, vectors, 0, a, lda, b, sums);
    }

    const bool accumulate = strip->accumulate;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNALIGNED *row = (UNALIGNED *)(c + r * ldc);
        if (phases == 2) sums[r][0] += sums[r][1];
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (accumulate) sums[r][v] += row[v];
            row[v] = sums[r][v];
        }
    }
}

SPECIALISED void OWN(panels)(const int rows, const gs_strip *strip) {
    WORD bias[GS_STRIP_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) {
        bias[r] = OWN(bias)(strip->a + r * strip->lda, strip->steps);
    }
    gs_fetcher fetcher =
        gs_start_fetching(strip->ahead, gs_ceil_div(strip->cols, COLUMNS) * (strip->steps / ROUND));
    int64_t col = 0;
    for (; col + COLUMNS <= strip->cols; col += COLUMNS)
        OWN(tile)(rows, VECTORS, strip, bias, col, &fetcher);
    int64_t left = (strip->cols - col) / LANES;
    if (left == 1) OWN(tile)(rows, 1, strip, bias, col, &fetcher);
#if VECTORS == 4
    if (left == 2) OWN(tile)(rows, 2, strip, bias, col, &fetcher);
    if (left == 3) OWN(tile)(rows, 3, strip, bias, col, &fetcher);
#endif
}

TARGET void NAME(const gs_strip *strip) {
    if (strip->rows == 6) OWN(panels)(6, strip);
    if (strip->rows == 5) OWN(panels)(5, strip);
    if (strip->rows == 4) OWN(panels)(4, strip);
    if (strip->rows == 3) OWN(panels)(3, strip);
    if (strip->rows == 2) OWN(panels)(2, strip);
    if (strip->rows == 1) OWN(panels)(1, strip);
}

#undef NAME
#undef TARGET
#undef WORD
#undef MADD
#undef MADD_AT
#undef UNSIGNED_B
