/* Defines a gs_pack_format: the packing routines, and the streaming, axpy and dot microkernels.
 * Besides what template.h lists, the includer defines
 *
 *   ELEMENT, KR                the stored type, and how many elements fill a lane
 *   LOAD_K_MAJOR(p)            one vector from the contiguous elements at p
 *   LOAD_MN_MAJOR(p, ld, out)  VECTORS vectors interleaved from KR stored rows, if KR > 1
 *   WIDENS                     if KR elements are narrower than a lane
 */
#define ELEMENT_BYTES ((int64_t)sizeof(ELEMENT))
#define LOAD_B(address) ((VECTOR)LOAD_K_MAJOR(address))
#define B_BYTES (LANES * KR * ELEMENT_BYTES)
#include "backend/cpu/kernels/template.h"

TARGET GS_INLINE VECTOR LOCAL(apply_xor)(VECTOR values, uint32_t xor_mask) {
    typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));
    return KR == 4 ? (VECTOR)((bits)values ^ xor_mask) : values;
}

SPECIALISED void LOCAL(load_step)(const char *source, int64_t ld, uint32_t xor_mask, VECTOR *step) {
#if KR == 1
    (void)ld;
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        step[v] = (VECTOR)LOAD_K_MAJOR(source + v * LANES * ELEMENT_BYTES);
    }
#else
    REGISTER values[VECTORS];
    LOAD_MN_MAJOR(source, ld, values);
    UNROLLED for (int v = 0; v < VECTORS; v++) step[v] = (VECTOR)values[v];
#endif
    UNROLLED for (int v = 0; v < VECTORS; v++) step[v] = LOCAL(apply_xor)(step[v], xor_mask);
}

TARGET static void LOCAL(pack_k_major)(const char *source, int64_t k, uint32_t xor_mask,
                                       char *out) {
    UNALIGNED *values = (UNALIGNED *)out;
    for (; k >= LANES * KR; k -= LANES * KR, source += LANES * KR * ELEMENT_BYTES)
        *values++ = LOCAL(apply_xor)((VECTOR)LOAD_K_MAJOR(source), xor_mask);
    if (k == 0) return;
    char padded[LANES * KR * ELEMENT_BYTES] = {0};
    memcpy(padded, source, (size_t)(k * ELEMENT_BYTES));
    *values = LOCAL(apply_xor)((VECTOR)LOAD_K_MAJOR(padded), xor_mask);
}

TARGET static void LOCAL(pack_mn_major)(const char *source, int64_t ld, int64_t k, int64_t width,
                                        uint32_t xor_mask, char *out, int64_t ldo) {
    for (; width == NR && k >= KR; k -= KR, source += KR * ld, out += ldo) {
        VECTOR step[VECTORS];
        LOCAL(load_step)(source, ld, xor_mask, step);
        UNROLLED for (int v = 0; v < VECTORS; v++)((UNALIGNED *)out)[v] = step[v];
    }
    /* A narrow panel is read at full width as long as the read stays inside the matrix. The sums
     * made from the spare lanes are never used. */
    int64_t spare = (NR - width) * ELEMENT_BYTES;
    for (; k > 0; k -= KR, source += KR * ld, out += ldo) {
        VECTOR step[VECTORS];
        if ((k - KR) * ld >= spare) {
            LOCAL(load_step)(source, ld, xor_mask, step);
        } else {
            char padded[KR][NR * ELEMENT_BYTES] = {0};
            for (int64_t d = 0; d < gs_min(KR, k); d++)
                memcpy(padded[d], source + d * ld, (size_t)(width * ELEMENT_BYTES));
            LOCAL(load_step)((const char *)padded, sizeof padded[0], xor_mask, step);
        }
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            if (v * LANES < width) ((UNALIGNED *)out)[v] = step[v];
        }
    }
}

#include "backend/cpu/kernels/streaming_template.h"
#include "backend/cpu/kernels/unpacked_template.h"

#ifdef WIDENS
#include "backend/cpu/kernels/tile_template.h"

TARGET static void LOCAL(widening)(const gs_ukernel_args *args) {
    WITH_CONSTANT_ROWS(args->rows, LOCAL(panels), args);
}
#endif

const gs_pack_format NAME = {
    .kr = KR,
    .lanes = LANES,
    .nr = NR,
    .axpy_kc = AXPY_KC,
    .pack_k_major = LOCAL(pack_k_major),
    .pack_mn_major = LOCAL(pack_mn_major),
    .axpy = LOCAL(axpy),
    .dot = LOCAL(dot),
    .streaming = LOCAL(streaming),
#ifdef WIDENS
    .converts = true,
    .widening = LOCAL(widening),
#endif
};

#undef NAME
#undef TARGET
#undef SUM_TYPE
#undef MADD
#undef UNSIGNED_B
#undef ELEMENT
#undef KR
#undef WIDENS
#undef LOAD_K_MAJOR
#undef LOAD_MN_MAJOR
#undef LOAD_B
#undef B_BYTES
