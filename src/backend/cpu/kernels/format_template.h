/* A gs_word_format: the packers, and the kernels of thin_template.h. Besides what
 * template.h lists, the includer defines
 *
 *   ELEMENT, DEPTH      the stored type, and how many make a word
 *   ALONG(p)            a vector of words from the contiguous elements at p
 *   ACROSS(p, ld, out)  VECTORS vectors of words from DEPTH stored rows, if DEPTH > 1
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
    for (; width == COLUMNS && k >= DEPTH; k -= DEPTH, source += DEPTH * ld, out += ldo) {
        VECTOR step[VECTORS];
        OWN(load_step)(source, ld, flip, step);
        UNROLLED for (int v = 0; v < VECTORS; v++)((UNALIGNED *)out)[v] = step[v];
    }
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

#include "backend/cpu/kernels/thin_template.h"

const gs_word_format NAME = {
    .depth = DEPTH,
    .lanes = LANES,
    .columns = COLUMNS,
    .axpy_steps = AXPY_SLICE,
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
