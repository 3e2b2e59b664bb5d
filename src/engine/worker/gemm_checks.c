/* A grouped GEMM is checked as the plain products of its groups. */
#include "engine/worker/verification.h"
#include "ops/gemm/epilogue.h"
#include "ops/gemm/operands.h"
#include "ops/gemm/short_sums.h"
#include "ops/gemm/verify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A long K with few outputs needs many passes of the exact check. Beyond the first few they stop
 * at about this many elements filled, and the row gives the share of k that was covered. */
enum { CERTAIN_PASSES = 4, EXACT_ELEMENT_BUDGET = 1 << 25 };

/* One group's product, or the whole of a plain GEMM. */
typedef struct part {
    const gs_benchmark *bench;
    gs_checker checker;
    gs_row_group group;
    gs_product product;
    gs_filling filling;
    double *figure; /* Where the check puts what it has measured. */
} part;

typedef gs_status part_check(const part *p, gs_error *err);

typedef struct figures {
    double least, root_mean_square;
} figures;

static gs_status check_parts(const gs_operand_view *view, gs_filling filling, part_check *check,
                             figures *out, gs_error *err) {
    const gs_gemm *gemm = &view->bench->gemm;
    double figure = NAN, squares = 0, count = 0;
    part p = {.bench = view->bench, .checker = view->checker, .figure = &figure};
    if (gemm->groups) p.checker.groups = gs_case_groups_hit(&view->bench->problem);
    *out = (figures){NAN, NAN};
    while (gs_next_row_group(gemm, &view->product, &p.group)) {
        p.product = gs_group_product(&view->product, &p.group);
        p.filling = gs_group_filling(gemm, &p.group, filling);
        gs_status status = check(&p, err);
        squares += figure * figure;
        *out = (figures){fmin(out->least, figure), sqrt(squares / ++count)};
        if (status == GS_WRONG && gemm->groups)
            gs_add_context(err, "group %" PRId64 ", whose rows begin at %" PRId64, p.group.number,
                           p.group.first_row);
        GS_TRY(status);
    }
    return GS_OK;
}

/* share scales their usual size, and may be 0. */
static gs_status fill_addends(gs_operand_view *view, gs_fill_kind kind, uint64_t seed, double share,
                              gs_error *err) {
    const gs_gemm *gemm = &view->bench->gemm;
    gs_filling filling = {.kind = kind, .seed = gs_random(~seed, GS_C)};
    if (gemm->beta != 0) {
        gs_matrix old_c = view->product.c;
        old_c.data = view->product.old_c;
        filling.addend_size = share * gs_addend_size(gemm, GS_C);
        gs_fill(&old_c, &filling, view->checker.pool);
    }
    filling.seed = gs_random(~seed, GS_BIAS);
    filling.addend_size = share * gs_addend_size(gemm, GS_BIAS);
    return gemm->bias ? gs_view_fill(view, GS_BIAS, &filling, err) : GS_OK;
}

static gs_status verify_exact(const part *p, gs_error *err) {
    const gs_gemm *gemm = &p->bench->gemm;
    if (p->filling.pattern.range != GS_SHORT_SUM_RANGE)
        return gs_verify_exact(&p->checker, &p->product, &p->filling.pattern, err);
    gs_bound bound = gs_exact_bound(gemm, &p->bench->details.plan);
    return gs_verify_short_sums(&p->checker, &p->product, &p->filling, &bound, err);
}

/* The group with the fewest outputs needs the most. */
static int64_t passes_needed(const gs_operand_view *view, gs_filling filling) {
    const gs_gemm *gemm = &view->bench->gemm;
    int64_t passes = 1;
    for (gs_row_group group = {0}; gs_next_row_group(gemm, &view->product, &group);)
        passes = gs_max(passes, gs_group_filling(gemm, &group, filling).pattern.passes);
    return passes;
}

static gs_status check_exact(gs_operand_view *view, gs_error *err) {
    gs_benchmark *bench = view->bench;
    const gs_plan_info *plan = &bench->details.plan;
    gs_filling filling = {.kind = GS_FILL_EXACT,
                          .seed = bench->seed,
                          .pattern = gs_make_exact_pattern(
                              &bench->gemm, gs_exact_range(&bench->gemm, plan), bench->seed),
                          .quantises_a = gs_quantises_a(&bench->gemm, plan)};
    int64_t elements = gs_matrix_elements(&view->product.a) + gs_matrix_elements(&view->product.b);
    int64_t needed = passes_needed(view, filling);
    int64_t passes = gs_min(needed, gs_max(CERTAIN_PASSES, EXACT_ELEMENT_BUDGET / elements));
    GS_TRY(fill_addends(view, GS_FILL_EXACT_ADDEND, bench->seed, 1, err));
    for (; filling.pass < passes; filling.pass++) {
        GS_TRY(gs_view_fill(view, GS_B, &filling, err));
        /* An activation hides the negative sums, so each is also made with the other sign. */
        for (int turn = 0; turn < (bench->gemm.activation ? 2 : 1); turn++) {
            filling.negates_a = turn == 1;
            GS_TRY(gs_view_fill(view, GS_A, &filling, err));
            GS_TRY(gs_view_launch(view, err));
            gs_status status = check_parts(view, filling, verify_exact, &(figures){0}, err);
            GS_TRY(gs_view_try_again(view, status, err));
        }
    }
    bench->details.exact_coverage = (double)passes / (double)needed;
    return GS_OK;
}

static gs_status verify_precision(const part *p, gs_error *err) {
    return gs_verify_precision(&p->checker, &p->product, &p->bench->gemm, &p->bench->details.plan,
                               p->filling.seed, p->figure, err);
}

/* In the case's own shape, since libraries choose their kernels by shape. */
static gs_status check_precision(gs_operand_view *view, gs_error *err) {
    gs_benchmark *bench = view->bench;
    /* Every check of an integer product is exact. */
    if (gs_dtypes[bench->gemm.a_type].is_integer) return GS_OK;
    const gs_filling probe = {.kind = GS_FILL_PROBE, .seed = bench->seed};
    figures bits;
    GS_TRY(fill_addends(view, GS_FILL_ADDEND, bench->seed, 0, err));
    GS_TRY(gs_view_fill(view, GS_A, &probe, err));
    GS_TRY(gs_view_launch(view, err));
    gs_status status = check_parts(view, probe, verify_precision, &bits, err);
    bench->details.math_bits = bits.least;
    return status;
}

static gs_filling timed_values(const gs_operand_view *view) {
    return (gs_filling){.kind = GS_FILL_RANDOM, .seed = view->bench->seed};
}

static gs_status before(gs_operand_view *view, gs_error *err) {
    const gs_filling timed = timed_values(view);
    GS_TRY(gs_name_check(check_exact(view, err), "exact check", err));
    GS_TRY(gs_view_fill(view, GS_B, &timed, err));
    GS_TRY(gs_name_check(check_precision(view, err), "precision probe", err));
    GS_TRY(fill_addends(view, GS_FILL_ADDEND, timed.seed, 1, err));
    return gs_view_fill(view, GS_A, &timed, err);
}

static gs_status verify_random(const part *p, gs_error *err) {
    gs_bound bound = gs_element_bound(&p->bench->gemm, &p->bench->details.plan);
    return gs_verify_random(&p->checker, &p->product, &bound, p->filling.seed, p->figure, err);
}

static gs_status verify(gs_operand_view *view, gs_error *err) {
    figures error;
    gs_status status = check_parts(view, timed_values(view), verify_random, &error, err);
    if (!isnan(error.root_mean_square)) view->bench->details.error = error.root_mean_square;
    return status;
}

gs_status gs_fill_gemm_inputs(gs_operand_view *view, const gs_filling *filling, gs_error *err) {
    GS_TRY(gs_view_fill(view, GS_A, filling, err));
    GS_TRY(gs_view_fill(view, GS_B, filling, err));
    /* The addends are as small as the smallest rows, whose errors they would otherwise hide. */
    return fill_addends(view, GS_FILL_ADDEND, filling->seed,
                        filling->row_factor > 0 ? filling->row_factor : 1, err);
}

static gs_status fill(gs_operand_view *view, gs_error *err) {
    const gs_filling timed = timed_values(view);
    return gs_fill_gemm_inputs(view, &timed, err);
}

static gs_status verify_differences(const part *p, gs_error *err) {
    gs_bound bound = gs_element_bound(&p->bench->gemm, &p->bench->details.plan);
    char *first_c = (char *)p->bench->first_output + p->group.offsets[GS_C].elements;
    return gs_verify_differences(&p->checker, &p->product, first_c, &bound, err);
}

/* Without an activation, the checksum has reached every element. */
static gs_status compare(gs_operand_view *view, gs_error *err) {
    gs_benchmark *bench = view->bench;
    size_t bytes = (size_t)gs_matrix_bytes(&view->product.c);
    if (!bench->gemm.activation) return GS_OK;
    if (bench->first_output)
        return check_parts(view, timed_values(view), verify_differences, &(figures){0}, err);
    if (!(bench->first_output = malloc(bytes))) return gs_out_of_memory(err);
    memcpy(bench->first_output, view->product.c.data, bytes);
    return GS_OK;
}

const gs_op_checks gs_gemm_checks = {before, verify, fill, compare};
