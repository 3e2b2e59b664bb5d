#include "ops/gemm/verify.h"

#include "base/text.h"
#include "ops/gemm/epilogue.h"
#include "ops/gemm/integer_weights.h"
#include "ops/gemm/operands.h"
#include "ops/gemm/short_sums.h"
#include "ops/gemm/wrong_elements.h"

#include <inttypes.h>
#include <math.h>

enum { SAMPLED_ELEMENTS = 256, PROBED_ELEMENTS = GS_MOST_SPOTS };

/* No checksum passes through an activation, so more elements are sampled. */
enum { ACTIVATED_SAMPLES = 8 * SAMPLED_ELEMENTS, LEAST_IN_A_GROUP = 16, COMPARED_SPANS = 16 };

static gs_position position_of(const gs_matrix *c, int64_t index) {
    return (gs_position){index / c->cols / c->rows, index / c->cols % c->rows, index % c->cols};
}

static gs_short_text element_name(const gs_matrix *c, gs_position at) {
    gs_short_text out;
    GS_FORMAT(out.text, "C[%" PRId64 ",%" PRId64 "]", at.row, at.col);
    if (c->batch > 1) gs_append(out.text, sizeof out.text, " of ", "batch item %" PRId64, at.item);
    return out;
}

/* Elements of C, each beside what it should be. They are compared a batch at a time. */
typedef struct batch {
    int64_t count;
    gs_spot spots[SAMPLED_ELEMENTS];
    gs_element elements[SAMPLED_ELEMENTS];
    gs_expected expected[SAMPLED_ELEMENTS];
} batch;

/* The scale of each sum is raised to least_scale. */
static gs_status recompute(const gs_checker *checker, const gs_product *product,
                           const gs_bound *bound, double least_scale, batch *b, gs_error *err) {
    gs_element up[SAMPLED_ELEMENTS];
    bool is_gated = product->epilogue.activation == GS_SWIGLU;
    GS_TRY(checker->recompute(checker, product, b->spots, b->count, b->elements, err));
    if (is_gated) {
        gs_spot up_spots[SAMPLED_ELEMENTS];
        for (int64_t i = 0; i < b->count; i++) {
            up_spots[i] = b->spots[i];
            up_spots[i].at.col += product->c.cols;
        }
        GS_TRY(checker->recompute(checker, product, up_spots, b->count, up, err));
    }
    for (int64_t i = 0; i < b->count; i++) {
        gs_element *parts[] = {&b->elements[i], is_gated ? &up[i] : &b->elements[i]};
        gs_expected sums[2];
        for (size_t part = 0; part < GS_COUNT(parts); part++) {
            double scale = fmax(parts[part]->scale, least_scale);
            sums[part] = gs_expected_sum(parts[part]->reference, scale, bound);
        }
        b->expected[i] = gs_apply_epilogue(product, bound, b->spots[i].at, sums);
    }
    return GS_OK;
}

static int64_t count_samples(const gs_checker *checker, const gs_matrix *c, int64_t wanted) {
    if (checker->groups) wanted = gs_max(LEAST_IN_A_GROUP, wanted / checker->groups);
    return gs_min(wanted, gs_matrix_elements(c));
}

/* The batch that begins with sample `first` of `count`. The samples are every element of a small C;
 * of a large one both ends, and the rest at random. */
static void choose_spots(const gs_product *product, uint64_t seed, int64_t first, int64_t count,
                         batch *b) {
    int64_t elements = gs_matrix_elements(&product->c);
    b->count = gs_min(SAMPLED_ELEMENTS, count - first);
    for (int64_t i = first; i < first + b->count; i++) {
        int64_t index = i == 1 ? elements - 1 : gs_random_below(seed, i, elements);
        b->spots[i - first] = (gs_spot){
            position_of(&product->c, elements == count || i == 0 ? i : index), 0, product->a.cols};
    }
}

static double error_of(const batch *b, int64_t i) {
    return (double)fabsl(b->elements[i].value - b->expected[i].value);
}

static gs_status blame(const gs_matrix *c, const batch *b, int64_t i, double allowed,
                       gs_error *err) {
    gs_short_text name = element_name(c, b->spots[i].at);
    if (b->elements[i].poisoned)
        return gs_fail(err, GS_WRONG,
                       "%s was never written, or was added to without being cleared first",
                       name.text);
    int digits = c->type == GS_FLOAT64 ? 17 : 10;
    gs_set_error(err, GS_WRONG, "%s is %.*g, not %.*g", name.text, digits, b->elements[i].value,
                 digits, (double)b->expected[i].value);
    if (allowed > 0) gs_append(err->text, sizeof err->text, " ", "to within %.2g", allowed);
    return GS_WRONG;
}

static bool is_wrong(const batch *b, int64_t i) {
    return !(error_of(b, i) <= b->expected[i].allowed); /* This way round, NaN fails. */
}

typedef struct element_check {
    const gs_checker *checker;
    const gs_product *product;
    const gs_bound *bound;
} element_check;

static bool mark_wrong(void *context, const gs_position *places, int64_t count, bool *wrong) {
    const element_check *check = context;
    batch b;
    for (int64_t done = 0; done < count; done += SAMPLED_ELEMENTS) {
        b.count = gs_min(SAMPLED_ELEMENTS, count - done);
        for (int64_t i = 0; i < b.count; i++)
            b.spots[i] = (gs_spot){places[done + i], 0, check->product->a.cols};
        if (recompute(check->checker, check->product, check->bound, 0, &b, &(gs_error){0}) != GS_OK)
            return false;
        for (int64_t i = 0; i < b.count; i++)
            wrong[done + i] = is_wrong(&b, i);
    }
    return true;
}

static gs_status judge(const gs_matrix *c, const batch *b, gs_error *err) {
    for (int64_t i = 0; i < b->count; i++)
        if (is_wrong(b, i)) return blame(c, b, i, b->expected[i].allowed, err);
    return GS_OK;
}

/* For elements that are whole sums: also says how many others are wrong, and where. */
static gs_status judge_and_survey(element_check check, const batch *b, gs_error *err) {
    if (judge(&check.product->c, b, err) == GS_OK) return GS_OK;
    int64_t first = 0;
    while (!is_wrong(b, first))
        first++;
    gs_survey_wrong_elements(check.product, b->spots[first].at, mark_wrong, &check, err);
    return GS_WRONG;
}

/* count elements that follow each other in C. */
static gs_status check_elements(const gs_checker *checker, const gs_product *product, int64_t first,
                                int64_t count, const gs_bound *bound, gs_error *err) {
    batch b;
    for (int64_t done = 0; done < count; done += SAMPLED_ELEMENTS) {
        b.count = gs_min(SAMPLED_ELEMENTS, count - done);
        for (int64_t i = 0; i < b.count; i++)
            b.spots[i] = (gs_spot){position_of(&product->c, first + done + i), 0, product->a.cols};
        GS_TRY(recompute(checker, product, bound, 0, &b, err));
        GS_TRY(judge_and_survey((element_check){checker, product, bound}, &b, err));
    }
    return GS_OK;
}

/* Only a product on the host has padding. */
static gs_status check_padding(const gs_matrix *c, gs_error *err) {
    int64_t row = gs_find_written_padding(c);
    if (row < 0) return GS_OK;
    return gs_fail(err, GS_WRONG, "the provider wrote into the padding after row %" PRId64 " of C",
                   row % c->rows);
}

/* The checks that reach every element. A suspect is then recomputed, to name it to the user. */
static gs_status check_whole(const gs_checker *checker, const gs_product *product,
                             const gs_checksum *checksum, gs_error *err) {
    const gs_matrix *c = &product->c;
    const gs_bound *bound = &checksum->bound;
    int64_t stray = -1;
    GS_TRY(check_padding(c, err));
    GS_TRY(checker->find_stray(checker, c, bound->sum == 0, &stray, err));
    if (stray >= 0) GS_TRY(check_elements(checker, product, stray, 1, bound, err));
    if (product->epilogue.activation) return GS_OK;

    int64_t row = -1;
    GS_TRY(checker->find_wrong_row(checker, product, checksum, &row, err));
    if (row < 0) return GS_OK;
    GS_TRY(check_elements(checker, product, row * c->cols, c->cols, bound, err));
    return gs_fail(err, GS_WRONG, "row %" PRId64 " of C has the wrong sum", row % c->rows);
}

gs_status gs_verify_exact(const gs_checker *checker, const gs_product *product,
                          const gs_exact_pattern *pattern, gs_error *err) {
    double largest_sum = (double)gs_min(pattern->range, 4 * pattern->k) * (double)product->c.cols;
    gs_checksum checksum = {.weight_bits = (int)fmax(0, 52 - ceil(log2(largest_sum))),
                            .seed = pattern->seed};
    return check_whole(checker, product, &checksum, err);
}

gs_status gs_verify_short_sums(const gs_checker *checker, const gs_product *product,
                               const gs_filling *filling, const gs_bound *bound, gs_error *err) {
    int64_t wrong = -1;
    GS_TRY(check_padding(&product->c, err));
    GS_TRY(gs_find_wrong_short_sum(product, filling, bound, checker->pool, &wrong, err));
    if (wrong < 0) return GS_OK;
    GS_TRY(check_elements(checker, product, wrong, 1, bound, err));
    return gs_fail(err, GS_WRONG, "%s is wrong",
                   element_name(&product->c, position_of(&product->c, wrong)).text);
}

gs_status gs_verify_precision(const gs_checker *checker, const gs_product *product,
                              const gs_gemm *gemm, const gs_plan_info *plan, uint64_t seed,
                              double *bits, gs_error *err) {
    const gs_matrix *c = &product->c;
    const gs_bound bound = gs_probe_bound(gemm, plan);
    /* A kernel may take a zero point off after multiplying, which leaves a small product with the
     * rounding error of a large one. */
    double least_scale = gs_has_integer_codes(&product->b) ? GS_PROBE_VALUE * GS_TYPICAL_WEIGHT : 0;
    int64_t count = count_samples(checker, c, PROBED_ELEMENTS);
    double worst = 0;
    batch b;
    *bits = NAN;
    for (int64_t first = 0; first < count; first += SAMPLED_ELEMENTS) {
        choose_spots(product, seed, first, count, &b);
        for (gs_spot *spot = b.spots; spot < b.spots + b.count; spot++)
            *spot = (gs_spot){spot->at,
                              gs_probe_column(&product->a, seed, spot->at.item, spot->at.row), 1};
        GS_TRY(recompute(checker, product, &bound, least_scale, &b, err));
        if (gemm->activation) GS_TRY(judge(c, &b, err));
        for (int64_t i = 0; i < b.count && !gemm->activation; i++) {
            /* The least scaled products are subnormal in float16, where rounding is coarser. */
            double error =
                error_of(&b, i) / fmax(b.expected[i].typical, gs_dtypes[c->type].smallest_normal);
            /* No format is this coarse, so it is a fault and not a loss of precision. */
            if (!(error <= 0.25)) return blame(c, &b, i, 0, err);
            worst = fmax(worst, error);
        }
    }
    if (gemm->activation) return GS_OK;
    /* The output type cannot show more bits than it has. */
    *bits = fmin(-log2(worst), gs_dtypes[c->type].precision);
    if (worst <= bound.sum) return GS_OK;
    return gs_fail(err, GS_WRONG, "a product keeps %.1f bits, where %s math must keep %.0f", *bits,
                   gs_dtype_name(plan->math), -log2(bound.sum));
}

gs_status gs_verify_random(const gs_checker *checker, const gs_product *product,
                           const gs_bound *bound, uint64_t seed, double *error, gs_error *err) {
    /* With these weights, sums of int8 products stay below 2^53 for any B under 2^48 bytes. */
    enum { INTEGER_WEIGHT_BITS = 10 };
    gs_checksum checksum = {*bound, bound->sum == 0 ? INTEGER_WEIGHT_BITS : 0, seed};
    GS_TRY(check_whole(checker, product, &checksum, err));

    int64_t count = count_samples(
        checker, &product->c, product->epilogue.activation ? ACTIVATED_SAMPLES : SAMPLED_ELEMENTS);
    double squares = 0;
    batch b;
    for (int64_t first = 0; first < count; first += SAMPLED_ELEMENTS) {
        choose_spots(product, seed, first, count, &b);
        GS_TRY(recompute(checker, product, bound, 0, &b, err));
        /* A few quantised weights may all be 0. */
        for (int64_t i = 0; i < b.count; i++)
            squares +=
                b.expected[i].typical > 0 ? pow(error_of(&b, i) / b.expected[i].typical, 2) : 0;
        *error = sqrt(squares / (double)(first + b.count));
        GS_TRY(judge_and_survey((element_check){checker, product, bound}, &b, err));
    }
    return GS_OK;
}

/* The index of the largest difference among count elements from first, or -1 if they are equal. */
static int64_t find_largest_difference(const gs_matrix *one, const gs_matrix *other, int64_t first,
                                       int64_t count) {
    double values[2][SAMPLED_ELEMENTS], largest = 0;
    int64_t index = -1;
    for (int64_t end = first + count, some = 0; first < end; first += some) {
        gs_position at = position_of(one, first);
        some = gs_min(SAMPLED_ELEMENTS, gs_min(end - first, one->cols - at.col));
        gs_matrix_read_row(one, at.item, at.row, at.col, some, values[0]);
        gs_matrix_read_row(other, at.item, at.row, at.col, some, values[1]);
        for (int64_t i = 0; i < some; i++) {
            double difference = fabs(values[0][i] - values[1][i]);
            if (isnan(difference)) return first + i;
            if (difference > largest) largest = difference, index = first + i;
        }
    }
    return index;
}

gs_status gs_verify_differences(const gs_checker *checker, const gs_product *product, void *other_c,
                                const gs_bound *bound, gs_error *err) {
    gs_product other = *product;
    other.c.data = other_c;
    int64_t elements = gs_matrix_elements(&product->c);
    int64_t span = gs_ceil_div(elements, COMPARED_SPANS);
    for (int64_t first = 0; first < elements; first += span) {
        int64_t index =
            find_largest_difference(&product->c, &other.c, first, gs_min(span, elements - first));
        if (index < 0) continue;
        GS_TRY(check_elements(checker, product, index, 1, bound, err));
        GS_TRY(check_elements(checker, &other, index, 1, bound, err));
    }
    return GS_OK;
}
