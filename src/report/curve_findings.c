/* Findings along M: flat time and cliffs. Each set-up and type gets at most one finding of a kind,
 * which also counts the other curves that show the same. */
#include "report/findings.h"

#include "base/stats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const double flat_ratio = 1.1, cliff_share = 0.85, explained_share = 0.6;

/* A flat stretch or a cliff, at one point of a curve. */
typedef struct curve_feature {
    gs_result_list curve;
    size_t at;
    bool exists;
    double stake_us;
} curve_feature;

typedef curve_feature detect_fn(const gs_report_model *model, gs_result_list curve);
typedef void describe_fn(const gs_report_model *model, const curve_feature *found, size_t others,
                         gs_string *f);

static void scan_curves(const gs_report_model *model, detect_fn *detect, describe_fn *describe,
                        gs_finding_list *list) {
    curve_feature best = {0};
    size_t seen = 0;
    double stake_us = 0;
    for (size_t i = 0; i < model->curve_count; i++) {
        curve_feature found = detect(model, model->curves[i]);
        /* Cubes repeat other curves' points. */
        if (found.exists && !gs_is_of_cubes(found.curve)) seen++, stake_us += found.stake_us;
        if (found.exists && (!best.exists || found.stake_us > best.stake_us)) best = found;
        if (i + 1 < model->curve_count && gs_order_by(model, GS_BY_SERIES, model->curves[i].rows[0],
                                                      model->curves[i + 1].rows[0]) == 0)
            continue;
        gs_string *f = best.exists ? gs_new_finding(list, fmax(stake_us, best.stake_us),
                                                    best.curve.rows[best.at])
                                   : NULL;
        if (f) describe(model, &best, seen - !gs_is_of_cubes(best.curve), f);
        best = (curve_feature){0};
        seen = 0;
        stake_us = 0;
    }
}

/* Whether noise and drift are small enough for equal times to mean something. */
static bool are_precise(const gs_result *a, const gs_result *b) {
    double noise = 1 + fmax(gs_spread_of(a), gs_spread_of(b));
    double drift = fmax(a->reference_us / b->reference_us, b->reference_us / a->reference_us);
    return !(fmax(noise, drift) > flat_ratio);
}

/* `at` is the last point of the level stretch. What the limits do not explain is at stake. */
static curve_feature detect_flat_time(const gs_report_model *model, gs_result_list curve) {
    curve_feature found = {.curve = curve};
    const gs_case *first = &curve.rows[0]->problem;
    double least = curve.rows[0]->time_us, most = least;
    for (; found.at + 1 < curve.count; found.at++) {
        least = fmin(least, curve.rows[found.at + 1]->time_us);
        most = fmax(most, curve.rows[found.at + 1]->time_us);
        if (most > flat_ratio * least || !are_precise(curve.rows[0], curve.rows[found.at + 1]))
            break;
    }
    found.exists = !gs_is_of_cubes(curve) && curve.rows[found.at]->problem.m / 2 >= first->m;
    for (size_t i = 0; i <= found.at; i++)
        found.stake_us += gs_weighted_us(model, curve.rows[i]) *
                          (1 - fmin(1, fmax(0, gs_share_of_limit(curve.rows[i]))));
    return found;
}

static gs_short_text roughly(double value) {
    gs_short_text text;
    double unit = pow(10, floor(log10(value)) - 1);
    GS_FORMAT(text.text, "%.12g", round(value / unit) * unit);
    return text;
}

static void explain_flat(const gs_result *r, gs_string *f) {
    double memory_us = r->time_us * r->gbps / r->peak_gbps;
    if (r->launch_floor_us >= explained_share * r->time_us) {
        GS_ADD_SENTENCE(f, "It is a launch floor: an empty kernel takes %s µs.",
                        roughly(r->launch_floor_us).text);
    } else if (memory_us >= explained_share * r->time_us) {
        GS_ADD_SENTENCE(
            f,
            "Reading the operands takes %s µs at the memory's peak, so the weights set the time.",
            roughly(memory_us).text);
    } else if (r->launch_floor_us + memory_us >= explained_share * r->time_us) {
        GS_ADD_SENTENCE(
            f,
            "Most of it is the launch, %s µs, and reading the operands, %s µs at the memory's "
            "peak.",
            roughly(r->launch_floor_us).text, roughly(memory_us).text);
    } else {
        if (memory_us > 0)
            GS_ADD_SENTENCE(f, "Reading the operands takes only %s µs at the memory's peak.",
                            roughly(memory_us).text);
        if (r->launch_floor_us > 0 || (r->timer && strcmp(r->timer, "trace") == 0))
            GS_ADD_SENTENCE(
                f, "The launch does not explain it, so the kernel probably does work that is "
                   "the same for any small M, such as packing B or filling a tile.");
        else
            GS_ADD_SENTENCE(
                f, "The flat time suggests a launch floor: a fixed cost for each call, such as the "
                   "host's dispatch, inside the timer.");
    }
}

static void describe_flat_time(const gs_report_model *model, const curve_feature *found,
                               size_t others, gs_string *f) {
    const gs_result *first = found->curve.rows[0];
    gs_series times = {0};
    for (size_t i = 0; i <= found->at; i++)
        gs_series_add(&times, found->curve.rows[i]->time_us);
    GS_ADD_SENTENCE(f, "%s at %s%s takes about %s µs from M=%" PRId64 " to %" PRId64 ".",
                    gs_case_types_text(&first->problem).text, gs_curve_name(found->curve).text,
                    gs_setup_suffix(model, first),
                    roughly(gs_estimate_median(times.values, times.count).median).text,
                    first->problem.m, found->curve.rows[found->at]->problem.m);
    gs_series_free(&times);
    explain_flat(first, f);
    if (others)
        GS_ADD_SENTENCE(f, "Time is flat for %zu other shape%s too.", others,
                        gs_plural((int64_t)others));
}

void gs_find_flat_time(const gs_report_model *model, gs_finding_list *list) {
    scan_curves(model, detect_flat_time, describe_flat_time, list);
}

/* A drop that neither the intervals nor a change in the machine account for. Nor must a fall in
 * intensity, which comes when a few more rows reach many more groups. */
static bool drops(const gs_result *before, const gs_result *after) {
    double share = after->tflops / before->tflops * fmax(1, before->intensity / after->intensity);
    double noise = 1 + fmax(0, gs_spread_of(before)) + fmax(0, gs_spread_of(after));
    return share * noise * fmax(1, after->reference_us / before->reference_us) <= cliff_share;
}

static double fall_at(gs_result_list curve, size_t i) {
    return 1 - curve.rows[i]->tflops / curve.rows[i - 1]->tflops;
}

/* `at` is the first point after the drop that costs the most time. */
static curve_feature detect_cliff(const gs_report_model *model, gs_result_list curve) {
    curve_feature found = {.curve = curve};
    for (size_t i = 1; i < curve.count; i++) {
        double stake_us = fall_at(curve, i) * gs_weighted_us(model, curve.rows[i]);
        if (stake_us > found.stake_us && drops(curve.rows[i - 1], curve.rows[i]))
            found = (curve_feature){curve, i, true, stake_us};
    }
    return found;
}

static void describe_cliff(const gs_report_model *model, const curve_feature *found, size_t others,
                           gs_string *f) {
    const gs_result *before = found->curve.rows[found->at - 1],
                    *after = found->curve.rows[found->at];
    GS_ADD_SENTENCE(
        f, "%s%s falls by %.0f%% for %s: from %s TFLOPS at M=%" PRId64 " to %s at M=%" PRId64 ".",
        gs_case_types_text(&after->problem).text, gs_setup_suffix(model, after),
        100 * fall_at(found->curve, found->at), gs_curve_name(found->curve).text,
        gs_figure(before->tflops).text, before->problem.m, gs_figure(after->tflops).text,
        after->problem.m);
    size_t back = found->at + 1;
    while (back < found->curve.count &&
           found->curve.rows[back]->tflops <= cliff_share * before->tflops)
        back++;
    if (back < found->curve.count)
        GS_ADD_SENTENCE(f, "It is back to %s at M=%" PRId64 ".",
                        gs_figure(found->curve.rows[back]->tflops).text,
                        found->curve.rows[back]->problem.m);
    else if (back > found->at + 1)
        GS_ADD_SENTENCE(f, "It stays low up to M=%" PRId64 ".",
                        found->curve.rows[back - 1]->problem.m);
    if (before->kernel && after->kernel && before->kernel != after->kernel)
        GS_ADD_SENTENCE(f, "The kernel changes there, from %s to %s.", before->kernel,
                        after->kernel);
    if (others)
        GS_ADD_SENTENCE(f, "There is a cliff in %zu other shape%s too.", others,
                        gs_plural((int64_t)others));
}

void gs_find_cliffs(const gs_report_model *model, gs_finding_list *list) {
    scan_curves(model, detect_cliff, describe_cliff, list);
}
