#include "ops/gemm/epilogue.h"

#include "base/stats.h"
#include "ops/gemm/short_sums.h"

#include <float.h>
#include <math.h>

enum { LARGEST_ADDEND = 8 }; /* In units of its addend_size. */

/* No activation here rises faster than this. */
static const double steepest_slope = 1.13;

gs_expected gs_expected_sum(long double sum, double scale, const gs_bound *bound) {
    return (gs_expected){sum, bound->sum * scale + bound->product * fabs((double)sum), scale};
}

static gs_expected apply_linear_part(const gs_product *product, const gs_bound *bound,
                                     gs_position at, gs_expected sum) {
    const gs_epilogue *epilogue = &product->epilogue;
    gs_matrix old_c = product->c;
    old_c.data = product->old_c;
    long double scaled = epilogue->alpha * sum.value;
    double kept =
        epilogue->beta != 0 ? epilogue->beta * gs_matrix_at(&old_c, at.item, at.row, at.col) : 0;
    double bias = product->bias.rows ? gs_matrix_at(&product->bias, 0, 0, at.col) : 0;
    double terms = fabs((double)scaled) + fabs(kept) + fabs(bias);
    /* A kernel may start its sum from the addends, as the reference BLAS does from beta C. Every
     * addition then rounds them too. */
    double summing =
        fabs(epilogue->alpha) * sum.allowed + bound->accumulation * gs_in_quadrature(kept, bias);
    return (gs_expected){scaled + kept + bias, summing + bound->epilogue * terms,
                         fabs(epilogue->alpha) * sum.typical};
}

static gs_expected activate(gs_activation activation, const gs_bound *bound, gs_expected in) {
    if (activation == GS_RELU) return (gs_expected){fmaxl(in.value, 0), in.allowed, in.typical};
    double x = (double)in.value;
    /* (1 + tanh(y)) / 2 is the logistic function of 2 y. */
    double logit = activation == GS_GELU ? 2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x) : x;
    return (gs_expected){x / (1 + exp(-logit)),
                         steepest_slope * in.allowed + bound->activation * fabs(x), in.typical};
}

gs_expected gs_apply_epilogue(const gs_product *product, const gs_bound *bound, gs_position at,
                              const gs_expected sums[2]) {
    gs_activation activation = product->epilogue.activation;
    gs_expected out = apply_linear_part(product, bound, at, sums[0]);
    if (activation) out = activate(activation, bound, out);
    if (activation == GS_SWIGLU) {
        at.col += product->c.cols;
        gs_expected up = apply_linear_part(product, bound, at, sums[1]);
        out = (gs_expected){out.value * up.value,
                            out.allowed * (fabs((double)up.value) + up.allowed) +
                                fabs((double)out.value) * up.allowed,
                            out.typical * up.typical};
    }
    out.allowed += bound->output * fabs((double)out.value) + bound->floor;
    return out;
}

static double largest_output(gs_dtype type) {
    if (type == GS_INT32) return INT32_MAX;
    /* The checks square their values, so float64 is held to float32's range too. */
    return type == GS_FLOAT16 ? gs_from_float16(0x7BFF) : FLT_MAX / 2;
}

static double smallest_output(gs_dtype type) {
    return gs_dtypes[type].is_integer ? 1 : fmax(gs_dtypes[type].smallest_normal, FLT_MIN);
}

double gs_addend_size(const gs_gemm *gemm, gs_operand addend) {
    double size = fabs(addend == GS_BIAS ? gemm->alpha : gemm->alpha / gemm->beta);
    size = fmin(fmax(size, smallest_output(gemm->c_type)),
                largest_output(gemm->c_type) / LARGEST_ADDEND);
    return exp2(floor(log2(size)));
}

bool gs_is_exact_epilogue(const gs_gemm *gemm) {
    double alpha = fabs(gemm->alpha);
    return gemm->activation <= GS_RELU && gs_addend_size(gemm, GS_BIAS) == alpha &&
           (gemm->beta == 0 || gs_addend_size(gemm, GS_C) * fabs(gemm->beta) == alpha);
}

/* The root mean square of the timed values, rounded up. */
static double typical_value(gs_dtype type, gs_scaling scaling) {
    if (type == GS_MXFP4 || type == GS_NVFP4) return 1.3;
    return type == GS_INT8 && scaling == GS_SCALING_NONE ? 74 : 0.6;
}

gs_status gs_check_output_range(const gs_gemm *gemm, gs_error *err) {
    /* A sum exceeds this many standard deviations, or the product of two sums that many squares of
     * one, less than once in 10^12. */
    const double deviations = 7.2, squared_deviations = 27;
    if (!gs_has_epilogue(gemm)) return GS_OK;
    if (gemm->beta != 0 && !(fabs(gemm->beta) >= FLT_MIN && fabs(gemm->beta) <= FLT_MAX))
        return gs_fail(err, GS_UNSUPPORTED,
                       "beta is outside float32's range, so C cannot be verified");
    double alpha = fabs(gemm->alpha);
    double deviation = alpha * sqrt((double)gemm->k) * typical_value(gemm->a_type, gemm->scaling) *
                       typical_value(gemm->b_type, gemm->scaling);
    double addends =
        LARGEST_ADDEND *
        (alpha + (gemm->beta != 0 ? fabs(gemm->beta) * gs_addend_size(gemm, GS_C) : 0));
    double exact = alpha * GS_SHORT_SUM_RANGE + addends;
    bool is_gated = gemm->activation == GS_SWIGLU;
    double largest = is_gated ? fmax(exact * exact, squared_deviations * deviation * deviation)
                              : fmax(exact, deviations * deviation + addends);
    bool is_too_small = !gs_dtypes[gemm->c_type].is_integer &&
                        (is_gated ? alpha * alpha : alpha) < 4 * smallest_output(gemm->c_type);
    if (largest <= largest_output(gemm->c_type) && !is_too_small) return GS_OK;
    return gs_fail(err, GS_UNSUPPORTED,
                   "with this epilogue, C could be too %s for %s, so it cannot be verified; change "
                   "--alpha or --out-dtype",
                   is_too_small ? "small" : "large", gs_dtype_name(gemm->c_type));
}
