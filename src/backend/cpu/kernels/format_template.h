/* A gs_word_format: the packers, and the two kernels that read B where it lies. Besides what
 * template.h lists, the includer defines
 *
 *   ELEMENT, DEPTH      the stored type, and how many make a word
 *   ALONG(p)            a vector of words from the contiguous elements at p
 *   ACROSS(p, ld, out)  VECTORS vectors of words from DEPTH stored rows; not needed for a depth of
 * 1
 */
#include "backend/cpu/kernels/template.h"

#define ELEMENT_BYTES ((int64_t)sizeof(ELEMENT))

TARGET GS_INLINE VECTOR OWN(flipped)(VECTOR words, uint32_t flip) {
    typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));
    return DEPTH == 4 ? (VECTOR)((bits)words ^ flip) : words;
}

SPECIALISED void OWN(load_step)(const char *source, int64_t ld, uint32_t flip, VECTOR *step) {
#if DEPTH == 1
    (void)ld;
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        step[v] = (VECTOR)ALONG(source + v * LANES * ELEMENT_BYTES);
    }
#else
    REGISTER words[VECTORS];
    ACROSS(source, ld, words);
    UNROLLED for (int v = 0; v < VECTORS; v++) step[v] = (VECTOR)words[v];
#endif
    UNROLLED for (int v = 0; v < VECTORS; v++) step[v] = OWN(flipped)(step[v], flip);
}

TARGET static void OWN(along)(const char *source, int64_t k, uint32_t flip, char *out) {
    UNALIGNED *words = (UNALIGNED *)out;
    for (; k >= LANES * DEPTH; k -= LANES * DEPTH, source += LANES * DEPTH * ELEMENT_BYTES)
        *words++ = OWN(flipped)((VECTOR)ALONG(source), flip);
    if (k == 0) return;
    char padded[LANES * DEPTH * ELEMENT_BYTES] = {0};
    memcpy(padded, source, (size_t)(k * ELEMENT_BYTES));
    *words = OWN(flipped)((VECTOR)ALONG(padded), flip);
}

TARGET static void OWN(across)(const char *source, int64_t ld, int64_t k, int64_t width,
                               uint32_t flip, char *out, int64_t ldo) {
    /* A narrow panel is read at full width as long as that stays inside the matrix. What lands in
     * the spare lanes makes sums that nobody reads. */
    int64_t spare = (COLUMNS - width) * ELEMENT_BYTES;
    for (; k > 0; k -= DEPTH, source += DEPTH * ld, out += ldo) {
        VECTOR step[VECTORS];
        if ((k - DEPTH) * ld >= spare) {
            OWN(load_step)(source, ld, flip, step);
        } else {
            char padded[DEPTH][COLUMNS * ELEMENT_BYTES] = {0};
            for (int64_t d = 0; d < gs_min(DEPTH, k); d++)
                memcpy(padded[d], source + d * ld, (size_t)(width * ELEMENT_BYTES));
            OWN(load_step)((const char *)padded, sizeof padded[0], flip, step);
        }
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if (v * LANES < width) ((UNALIGNED *)out)[v] = step[v];
        }
    }
}

#ifdef UNSIGNED_B
#define FLIP GS_TO_UNSIGNED
#else
#define FLIP 0
#endif

/* The strip kernel turned round: six steps of B stay in registers while the sums pass by. */
TARGET static void OWN(axpy)(const gs_strip *given) {
    const gs_strip strip = *given;
    WORD bias[GS_MAX_STRIP_ROWS];
    for (int64_t r = 0; r < strip.rows; r++)
        bias[r] = OWN(bias)(strip.a + r * strip.lda, strip.steps);
    gs_fetcher fetcher = gs_start_fetching(
        given->ahead, strip.cols / COLUMNS * (strip.steps / GS_AXPY_STEPS) * strip.rows);
    for (int64_t col = 0; col < strip.cols; col += COLUMNS) {
        const char *b = strip.b + col * ELEMENT_BYTES;
        for (int64_t first = 0; first < strip.steps; first += GS_AXPY_STEPS) {
            VECTOR steps[GS_AXPY_STEPS][VECTORS];
            UNROLLED for (int p = 0; p < GS_AXPY_STEPS; p++, b += DEPTH * strip.ldb) {
                OWN(load_step)(b, strip.ldb, FLIP, steps[p]);
            }
            const char *a = strip.a + first * (int64_t)sizeof(WORD);
            char *c = strip.c + col * (int64_t)sizeof(WORD);
            for (int64_t r = 0; r < strip.rows; r++, a += strip.lda, c += strip.ldc) {
                gs_fetch_some(&fetcher);
                VECTOR sums[VECTORS];
                UNROLLED for (int v = 0; v < VECTORS; v++) {
                    sums[v] = (VECTOR){0};
                    if (first > 0 || strip.accumulate) sums[v] = ((UNALIGNED *)c)[v];
                    if (FLIP && first == 0) sums[v] += bias[r];
                }
                UNROLLED for (int p = 0; p < GS_AXPY_STEPS; p++) {
                    VECTOR spread = OWN(spread)(a + p * sizeof(WORD));
                    UNROLLED for (int v = 0; v < VECTORS; v++) {
                        sums[v] = MADD(sums[v], spread, steps[p][v]);
                    }
                }
                UNROLLED for (int v = 0; v < VECTORS; v++)((UNALIGNED *)c)[v] = sums[v];
            }
        }
    }
}

/* Four columns at once, far apart, so that each is one long stream for the core's prefetcher. */
TARGET static void OWN(dot)(const gs_strip *given) {
    enum { STREAMS = 4 };
    const gs_strip strip = *given;
    const WORD bias = OWN(bias)(strip.a, strip.steps);
    const int64_t apart = gs_ceil_div(strip.cols, STREAMS);
    for (int64_t col = 0; col < apart; col++) {
        const char *b[STREAMS];
        VECTOR sums[STREAMS];
        UNROLLED for (int s = 0; s < STREAMS; s++) {
            b[s] = strip.b + gs_min(col + s * apart, strip.cols - 1) * strip.ldb;
            sums[s] = (VECTOR){0};
        }
        for (int64_t p = 0; p < strip.steps; p += LANES) {
            VECTOR words = *(const UNALIGNED *)(strip.a + p * (int64_t)sizeof(WORD));
            UNROLLED for (int s = 0; s < STREAMS; s++) {
                VECTOR stored = (VECTOR)ALONG(b[s] + p * DEPTH * ELEMENT_BYTES);
                sums[s] = MADD(sums[s], words, OWN(flipped)(stored, FLIP));
            }
        }
        UNROLLED for (int s = 0; s < STREAMS; s++) {
            if (col + s * apart >= strip.cols) continue;
            WORD *c = (WORD *)strip.c + col + s * apart;
            *c = OWN(total)(sums[s]) + bias + (strip.accumulate ? *c : 0);
        }
    }
}

const gs_word_format NAME = {
    .depth = DEPTH,
    .lanes = LANES,
    .columns = COLUMNS,
    .converts = DEPTH * sizeof(ELEMENT) != sizeof(WORD),
    .along = OWN(along),
    .across = OWN(across),
    .axpy = OWN(axpy),
    .dot = OWN(dot),
};

#undef NAME
#undef TARGET
#undef WORD
#undef MADD
#undef UNSIGNED_B
#undef ELEMENT
#undef DEPTH
#undef ALONG
#undef ACROSS
#undef FLIP
