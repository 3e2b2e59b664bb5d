/* Defines NAME, a gs_finish_fn for one float type. The includer defines TARGET and VECTOR_BYTES,
 * and before each inclusion
 *
 *   NAME, REAL, BITS  the function, its float type, and the unsigned integer of that size
 *   MANTISSA_BITS, EXPONENT_BIAS
 *   DEGREE            of the Taylor series that gives exp to the last place for |x| <= ln(2) / 2
 */
#include "backend/cpu/kernels/unrolling.h"

#define REALS LOCAL(reals)
#define MASK LOCAL(mask)

typedef REAL REALS __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));
typedef BITS MASK __attribute__((vector_size(VECTOR_BYTES)));

TARGET GS_INLINE REALS LOCAL(replace)(REALS values, MASK where, REAL other) {
    return (REALS)(((MASK)values & ~where) | ((MASK)(other - (REALS){0}) & where));
}

/* Below the least x, 1 + exp(x) is 1. At the greatest, exp(x) is infinite. */
TARGET GS_INLINE REALS LOCAL(clamp)(REALS x) {
    const REAL least = -2 * MANTISSA_BITS, most = (REAL)((EXPONENT_BIAS + 1) * M_LN2);
    x = LOCAL(replace)(x, (MASK)(x < least), least);
    return LOCAL(replace)(x, (MASK)(x > most), most);
}

/* For a clamped x. exp(x) is 2^n exp(r), where r = x - n ln(2). */
TARGET GS_INLINE REALS LOCAL(exp)(REALS x) {
    static const double inverse_factorials[] = {1,
                                                1,
                                                1 / 2.0,
                                                1 / 6.0,
                                                1 / 24.0,
                                                1 / 120.0,
                                                1 / 720.0,
                                                1 / 5040.0,
                                                1 / 40320.0,
                                                1 / 362880.0,
                                                1 / 3628800.0,
                                                1 / 39916800.0,
                                                1 / 479001600.0,
                                                1 / 6227020800.0};
    /* ln(2) in two parts, the first so short that n times it is exact. */
    const REAL ln2_high = (REAL)0.693359375, ln2_low = (REAL)-2.121944400546905828e-4;
    /* Adding this rounds to a whole number, and leaves n's biased exponent in the low bits. */
    const REAL rounder = (REAL)((BITS)3 << (MANTISSA_BITS - 1)) + EXPONENT_BIAS;
    REALS rounded = x * (REAL)M_LOG2E + rounder;
    REALS n = rounded - rounder;
    REALS r = x - n * ln2_high - n * ln2_low;
    REALS series = (REAL)inverse_factorials[DEGREE] - (REALS){0};
    for (int i = DEGREE - 1; i >= 0; i--)
        series = series * r + (REAL)inverse_factorials[i];
    return series * (REALS)((MASK)rounded << MANTISSA_BITS);
}

TARGET static void NAME(const gs_epilogue *epilogue, const gs_row_terms *terms, int64_t count,
                        void *out) {
    const gs_row_terms in = *terms;
    const gs_activation activation = epilogue->activation;
    const REAL alpha = (REAL)epilogue->alpha, beta = (REAL)epilogue->beta;
    const int64_t vectors = gs_ceil_div(count, VECTOR_BYTES / sizeof(REAL));
    REALS *values = out;
    for (int64_t i = 0; i < vectors; i++) {
        REALS x = alpha * ((const REALS *)in.sums)[i];
        if (in.old_c) x += beta * ((const REALS *)in.old_c)[i];
        x += ((const REALS *)in.bias)[i];
        if (activation == GS_RELU) x = LOCAL(replace)(x, (MASK)(x < 0), 0);
        values[i] = x;
    }
    if (activation == GS_ACTIVATION_NONE || activation == GS_RELU) return;
    /* (1 + tanh(y)) / 2 is the logistic function of 2 y. */
    const double slope = M_SQRT2 * M_2_SQRTPI;
    /* In one loop, each vector would be a chain too long for the core to overlap with the next. */
    enum { BATCH = 16 };
    for (int64_t first = 0; first < vectors; first += BATCH) {
        const int64_t batch = gs_min(BATCH, vectors - first);
        REALS *x = values + first, powers[BATCH];
        for (int64_t i = 0; i < batch; i++) {
            REALS logit = x[i];
            if (activation == GS_GELU)
                logit *= (REAL)slope + (REAL)(slope * 0.044715) * x[i] * x[i];
            powers[i] = LOCAL(clamp)(-logit);
        }
        for (int64_t i = 0; i < batch; i++)
            powers[i] = LOCAL(exp)(powers[i]);
        for (int64_t i = 0; i < batch; i++)
            x[i] /= 1 + powers[i];
    }
    for (int64_t i = 0; activation == GS_SWIGLU && i < vectors; i++)
        values[i] *= alpha * ((const REALS *)in.up_sums)[i] + ((const REALS *)in.up_bias)[i];
}

#undef NAME
#undef REAL
#undef BITS
#undef MANTISSA_BITS
#undef EXPONENT_BIAS
#undef DEGREE
