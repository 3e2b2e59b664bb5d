/* What strip_template.h and format_template.h share. A file of kernels defines once
 *
 *   VECTOR_BYTES   the size of a register
 *   VECTORS        how many make a row of a panel
 *   REGISTER       the type that ACROSS fills
 *
 * and before each inclusion of a template, which undefines them,
 *
 *   NAME, TARGET   the name of what it defines, and its functions' attributes
 *   WORD           the scalar type of a sum; unsigned for integers, so that sums may wrap
 *   MADD(s, a, b)  s plus the products in each lane of a and b, all vectors of WORD
 *   UNSIGNED_B     if MADD takes b as unsigned bytes
 *
 * and for a strip, if compilers do not merge a broadcast from memory into MADD,
 *
 *   MADD_AT(s, address, b)  adds to s, with the word at that address in every lane of a
 */

#define JOIN_EXPANDED(a, b) a##_##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define OWN(name) JOIN(NAME, name)
#define VECTOR OWN(vector)
#define UNALIGNED OWN(unaligned)
#define LANES (VECTOR_BYTES / (int64_t)sizeof(WORD))
#define COLUMNS (VECTORS * LANES)

/* With their bounds constant the loops unroll, and the arrays become registers. Instrumented
 * builds would take minutes over that. */
#ifdef GS_KEEP_LOOPS
#define UNROLLED
#define SPECIALISED TARGET __attribute__((noinline, unused)) static
#else
#ifdef __clang__ /* Given a count, it would unroll by that before it knows the bounds. */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif
#define SPECIALISED TARGET GS_INLINE
#endif

typedef WORD VECTOR __attribute__((vector_size(VECTOR_BYTES)));
typedef WORD UNALIGNED __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

TARGET GS_INLINE VECTOR OWN(spread)(const char *address) {
    WORD word;
    memcpy(&word, address, sizeof word);
    return word - (VECTOR){0}; /* x - 0 is x, bit for bit, and compilers make it a broadcast. */
}

SPECIALISED WORD OWN(total)(VECTOR sums) {
    typedef WORD piece __attribute__((vector_size(16)));
    union {
        VECTOR whole;
        piece pieces[VECTOR_BYTES / 16];
    } split = {sums};
    piece folded = split.pieces[0];
    UNROLLED for (int i = 1; i < VECTOR_BYTES / 16; i++) folded += split.pieces[i];
    WORD total = 0;
    UNROLLED for (size_t i = 0; i < 16 / sizeof(WORD); i++) total += folded[i];
    return total;
}

/* What a row's sums start from: it takes back the 128 that was added to every byte of B. */
SPECIALISED WORD OWN(bias)(const char *row, int64_t steps) {
#ifdef UNSIGNED_B
    const VECTOR added = GS_TO_UNSIGNED - (VECTOR){0};
    enum { CHAINS = 4 }; /* One alone would wait on the instruction's latency. */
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
        rest = MADD(rest, OWN(spread)(row + p * 4), added);
    return -(OWN(total)(sums) + rest[0]);
#else
    (void)row, (void)steps;
    return 0;
#endif
}
