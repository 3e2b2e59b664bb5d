#include "measure/verify/operands.h"
#include "measure/verify/verify.h"
#include "measure/worker/op_proofs.h"

/* A long K with few outputs needs many passes of the exact check. Beyond the first few they stop
 * at about this many elements filled, and the row gives the share of k that was covered. */
enum { CERTAIN_PASSES = 4, EXACT_ELEMENT_BUDGET = 1 << 25 };

static gs_status prove_exact(gs_view *view, gs_error *err) {
    gs_trial *trial = view->trial;
    gs_exact_pattern pattern = gs_make_exact_pattern(
        &trial->gemm, gs_exact_range(&trial->gemm, &trial->findings.plan), trial->seed);
    int64_t elements = gs_matrix_elements(&view->product.a) + gs_matrix_elements(&view->product.b);
    int64_t passes =
        gs_min(pattern.passes, gs_max(CERTAIN_PASSES, EXACT_ELEMENT_BUDGET / elements));
    for (int64_t pass = 0; pass < passes; pass++) {
        gs_filling filling = {GS_FILL_EXACT, pattern.seed, pattern, pass};
        GS_TRY(gs_view_fill(view, GS_A, &filling, err));
        GS_TRY(gs_view_fill(view, GS_B, &filling, err));
        GS_TRY(gs_view_launch(view, err));
        GS_TRY(gs_verify_exact(&view->checker, &view->product, &pattern, err));
    }
    trial->findings.exact_coverage = (double)passes / (double)pattern.passes;
    return GS_OK;
}

/* In the case's own shape, since libraries choose their kernels by shape. */
static gs_status prove_precision(gs_view *view, gs_error *err) {
    gs_trial *trial = view->trial;
    if (gs_dtypes[trial->gemm.a_type].is_integer) return GS_OK; /* Every check of it is exact. */
    GS_TRY(
        gs_view_fill(view, GS_A, &(gs_filling){.kind = GS_FILL_PROBE, .seed = trial->seed}, err));
    GS_TRY(gs_view_launch(view, err));
    return gs_verify_precision(&view->checker, &view->product, &trial->gemm, &trial->findings.plan,
                               trial->seed, &trial->findings.math_bits, err);
}

static gs_status before(gs_view *view, gs_error *err) {
    const gs_filling timed = {.kind = GS_FILL_RANDOM, .seed = view->trial->seed};
    GS_TRY(gs_name_check(prove_exact(view, err), "exact check", err));
    GS_TRY(gs_view_fill(view, GS_B, &timed, err));
    GS_TRY(gs_name_check(prove_precision(view, err), "precision probe", err));
    return gs_view_fill(view, GS_A, &timed, err);
}

static gs_status verify(gs_view *view, gs_error *err) {
    gs_trial *trial = view->trial;
    gs_bound bound = gs_element_bound(&trial->gemm, &trial->findings.plan);
    return gs_verify_random(&view->checker, &view->product, &bound, trial->seed,
                            &trial->findings.error, err);
}

static gs_status fill(gs_view *view, gs_error *err) {
    const gs_filling timed = {.kind = GS_FILL_RANDOM, .seed = view->trial->seed};
    GS_TRY(gs_view_fill(view, GS_A, &timed, err));
    return gs_view_fill(view, GS_B, &timed, err);
}

const gs_op_proof gs_gemm_proof = {before, verify, fill};
