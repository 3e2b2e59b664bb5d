/* What ukernel_template.h and format_template.h share. Each kernels_*.c defines once
 *
 *   VECTOR_BYTES   the size of a register
 *   VECTORS        the vectors in one row of a panel
 *   REGISTER       the type that LOAD_MN_MAJOR fills
 *
 * and if it can do better than copying through memory,
 *
 *   LOAD_PART(p, bytes)  a vector of that many bytes from p, which are whole lanes, and then zeros
 *
 * and before each inclusion of a template, which undefines them,
 *
 *   NAME, TARGET   the name of what the template defines, and its functions' attributes
 *   SUM_TYPE       the scalar type of a sum; unsigned for integers, so that sums may wrap
 *   MADD(s, a, b)  s plus the products in each lane of a and b, all vectors of SUM_TYPE
 *   UNSIGNED_B     if MADD takes b as unsigned bytes
 *
 * and for a microkernel, if compilers do not merge a broadcast from memory into MADD,
 *
 *   MADD_AT(s, address, b)  adds to s, taking every lane of a from that address
 *
 * The two templates define LOAD_B(p), one vector of a panel, and B_BYTES, the bytes that it reads.
 */

#include "backend/cpu/kernels/unrolling.h"

#define VECTOR LOCAL(vector)
#define UNALIGNED LOCAL(unaligned)
#define LANES (VECTOR_BYTES / (int64_t)sizeof(SUM_TYPE))
#define NR (VECTORS * LANES)
#define K_UNROLL 4 /* Steps between prefetches. */

/* Calls a function whose first parameter must be a constant, from 1 to GS_MR. */
#define WITH_CONSTANT_ROWS(rows, function, ...)                                                    \
    ((rows) == 6   ? function(6, __VA_ARGS__)                                                      \
     : (rows) == 5 ? function(5, __VA_ARGS__)                                                      \
     : (rows) == 4 ? function(4, __VA_ARGS__)                                                      \
     : (rows) == 3 ? function(3, __VA_ARGS__)                                                      \
     : (rows) == 2 ? function(2, __VA_ARGS__)                                                      \
                   : function(1, __VA_ARGS__))

#ifndef LOAD_PART
typedef char part __attribute__((vector_size(VECTOR_BYTES)));

GS_INLINE part load_part(const char *address, int64_t bytes) {
    part lanes = {0};
    if (bytes == VECTOR_BYTES) memcpy(&lanes, address, VECTOR_BYTES);
    for (int64_t at = 0; bytes < VECTOR_BYTES && at < bytes; at += 4)
        memcpy((char *)&lanes + at, address + at, 4);
    return lanes;
}

#define LOAD_PART load_part
#endif

typedef SUM_TYPE VECTOR __attribute__((vector_size(VECTOR_BYTES)));
typedef SUM_TYPE UNALIGNED __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

TARGET GS_INLINE VECTOR LOCAL(broadcast)(const char *address) {
    SUM_TYPE value;
    memcpy(&value, address, sizeof value);
    return value - (VECTOR){0}; /* x - 0 is x, bit for bit, and compilers make it a broadcast. */
}

SPECIALISED SUM_TYPE LOCAL(sum_lanes)(VECTOR sums) {
    typedef SUM_TYPE vector128 __attribute__((vector_size(16)));
    union {
        VECTOR whole;
        vector128 pieces[VECTOR_BYTES / 16];
    } split = {sums};
    vector128 folded = split.pieces[0];
    UNROLLED for (int i = 1; i < VECTOR_BYTES / 16; i++) folded += split.pieces[i];
    typedef uint64_t halves __attribute__((vector_size(16)));
    folded += (vector128)(halves){((halves)folded)[1], ((halves)folded)[1]};
    return sizeof(SUM_TYPE) == 8 ? folded[0] : folded[0] + folded[1];
}

/* The initial value of a row's sums. It cancels the 128 that was added to every byte of B. */
SPECIALISED SUM_TYPE LOCAL(compensation)(const char *row, int64_t steps) {
#ifdef UNSIGNED_B
    const VECTOR added = GS_TO_UNSIGNED - (VECTOR){0};
    enum { CHAINS = 4 }; /* A single chain would wait on the instruction's latency. */
    VECTOR chains[CHAINS] = {{0}};
    int64_t p = 0;
    for (; p + CHAINS * LANES <= steps; p += CHAINS * LANES)
        UNROLLED for (int i = 0; i < CHAINS; i++) {
            chains[i] = MADD(chains[i], ((const UNALIGNED *)(row + p * 4))[i], added);
        }
    VECTOR sums = chains[0] + chains[1] + chains[2] + chains[3];
    VECTOR rest = {0};
    for (; p + LANES <= steps; p += LANES)
        sums = MADD(sums, *(const UNALIGNED *)(row + p * 4), added);
    for (; p < steps; p++)
        rest = MADD(rest, LOCAL(broadcast)(row + p * 4), added);
    return -(LOCAL(sum_lanes)(sums) + rest[0]);
#else
    (void)row, (void)steps;
    return 0;
#endif
}

/* One step of a tile. Registers: 6 * VECTORS sums, VECTORS for B, one for A and one spare. */
SPECIALISED void LOCAL(step)(const int rows, const int vectors, const int chain, const char *a,
                             int64_t lda, const char *b, VECTOR sums[][VECTORS]) {
    VECTOR step[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) step[v] = LOAD_B(b + v * B_BYTES);
    UNROLLED for (int r = 0; r < rows; r++) {
#if defined MADD_AT && !defined GS_KEEP_LOOPS /* Sanitizers cannot see into assembly. */
        if (vectors == 1) {
            MADD_AT(sums[r][chain], a + r * lda, step[0]);
            continue;
        }
#endif
        VECTOR a_lanes = LOCAL(broadcast)(a + r * lda);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r][v + chain] = MADD(sums[r][v + chain], a_lanes, step[v]);
        }
    }
}
