/* Findings along M. Each set-up and type gets one at most, which tells of its other curves too. */
#include "report/findings.h"

#include "core/stats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const double flat_ratio = 1.1, cliff_share = 0.85, explained_share = 0.6;

/* Something on a curve, at one of its points. */
typedef struct sighting {
    gs_span curve;
    size_t at;
    double weight; /* 0 if there is nothing. */
} sighting;

typedef sighting look_fn(gs_span curve);
typedef void tell_fn(const gs_study *study, const sighting *s, size_t others, struct gs_finding *f);

static void look_along(const gs_study *study, look_fn *look, tell_fn *tell, gs_shortlist *list) {
    sighting best = {0};
    size_t seen = 0;
    for (size_t i = 0; i < study->curve_count; i++) {
        sighting s = look(study->curves[i]);
        seen += s.weight > 0 && !gs_is_of_cubes(s.curve); /* Cubes repeat other curves' points. */
        if (s.weight > best.weight) best = s;
        if (i + 1 < study->curve_count && gs_order_by(study, GS_BY_SERIES, study->curves[i].rows[0],
                                                      study->curves[i + 1].rows[0]) == 0)
            continue;
        struct gs_finding *f = best.curve.rows ? gs_offer(list, best.weight) : NULL;
        if (f) tell(study, &best, seen - !gs_is_of_cubes(best.curve), f);
        best = (sighting){0};
        seen = 0;
    }
}

/* Whether equal times would be more than chance. */
static bool are_sure(const gs_result *a, const gs_result *b) {
    double noise = 1 + fmax(gs_spread_of(a), gs_spread_of(b));
    double drift = fmax(a->reference_us / b->reference_us, b->reference_us / a->reference_us);
    return !(fmax(noise, drift) > flat_ratio);
}

/* `at` is the last point of the level stretch. */
static sighting look_for_flat(gs_span curve) {
    sighting s = {.curve = curve};
    const gs_case *first = &curve.rows[0]->problem;
    double least = curve.rows[0]->time_us, most = least;
    for (; s.at + 1 < curve.count; s.at++) {
        least = fmin(least, curve.rows[s.at + 1]->time_us);
        most = fmax(most, curve.rows[s.at + 1]->time_us);
        if (most > flat_ratio * least || !are_sure(curve.rows[0], curve.rows[s.at + 1])) break;
    }
    if (!gs_is_of_cubes(curve) && curve.rows[s.at]->problem.m / 2 >= first->m)
        s.weight = (double)first->n * (double)first->k;
    return s;
}

static gs_short_text roughly(double value) {
    gs_short_text text;
    double unit = pow(10, floor(log10(value)) - 1);
    GS_FORMAT(text.text, "%.12g", round(value / unit) * unit);
    return text;
}

static void explain_flat(const gs_result *r, struct gs_finding *f) {
    double memory_us = r->time_us * r->gbps / r->peak_gbps;
    if (r->launch_floor_us >= explained_share * r->time_us) {
        GS_SAY(f, "It is a launch floor: an empty kernel takes %s µs.",
               roughly(r->launch_floor_us).text);
    } else if (memory_us >= explained_share * r->time_us) {
        GS_SAY(
            f,
            "Reading the operands takes %s µs at the memory's peak, so the weights set the time.",
            roughly(memory_us).text);
    } else if (r->launch_floor_us + memory_us >= explained_share * r->time_us) {
        GS_SAY(f,
               "Most of it is the launch, %s µs, and reading the operands, %s µs at the memory's "
               "peak.",
               roughly(r->launch_floor_us).text, roughly(memory_us).text);
    } else {
        if (memory_us > 0)
            GS_SAY(f, "Reading the operands takes only %s µs at the memory's peak.",
                   roughly(memory_us).text);
        if (r->launch_floor_us > 0 || (r->timer && strcmp(r->timer, "trace") == 0))
            GS_SAY(f, "The launch does not explain it, so the kernel probably does work that is "
                      "the same for any small M, such as packing B or filling a tile.");
        else
            GS_SAY(f, "That suggests a launch floor: a fixed cost for each call, such as the "
                      "host's dispatch, inside the timer.");
    }
}

static void tell_of_flat(const gs_study *study, const sighting *s, size_t others,
                         struct gs_finding *f) {
    const gs_result *first = s->curve.rows[0];
    gs_series times = {0};
    for (size_t i = 0; i <= s->at; i++)
        gs_series_add(&times, s->curve.rows[i]->time_us);
    GS_SAY(f, "%s at %s%s takes about %s µs from M=%" PRId64 " to %" PRId64 ".",
           gs_case_types_text(&first->problem).text, gs_curve_name(s->curve).text,
           gs_where(study, first).text,
           roughly(gs_estimate_median(times.values, times.count).median).text, first->problem.m,
           s->curve.rows[s->at]->problem.m);
    gs_series_free(&times);
    explain_flat(first, f);
    if (others)
        GS_SAY(f, "Time is flat for %zu other shape%s too.", others, gs_plural((int64_t)others));
}

gs_status gs_find_flat_time(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    look_along(study, look_for_flat, tell_of_flat, list);
    return GS_OK;
}

/* A drop that neither the intervals nor a change in the machine account for. */
static bool drops(const gs_result *before, const gs_result *after) {
    double share = after->tflops / before->tflops;
    double noise = 1 + fmax(0, gs_spread_of(before)) + fmax(0, gs_spread_of(after));
    return share * noise * fmax(1, after->reference_us / before->reference_us) <= cliff_share;
}

/* `at` is the first point after the steepest drop. */
static sighting look_for_cliff(gs_span curve) {
    sighting s = {.curve = curve};
    for (size_t i = 1; i < curve.count; i++) {
        double loss = 1 - curve.rows[i]->tflops / curve.rows[i - 1]->tflops;
        if (loss > s.weight && drops(curve.rows[i - 1], curve.rows[i]))
            s = (sighting){curve, i, loss};
    }
    return s;
}

static void tell_of_cliff(const gs_study *study, const sighting *s, size_t others,
                          struct gs_finding *f) {
    const gs_result *before = s->curve.rows[s->at - 1], *after = s->curve.rows[s->at];
    GS_SAY(f,
           "%s%s drops from M=%" PRId64 ": for %s it falls by %.0f%%, from %s TFLOPS at M=%" PRId64
           " to %s.",
           gs_case_types_text(&after->problem).text, gs_where(study, after).text, after->problem.m,
           gs_curve_name(s->curve).text, 100 * s->weight, gs_figure(before->tflops).text,
           before->problem.m, gs_figure(after->tflops).text);
    size_t back = s->at + 1;
    while (back < s->curve.count && s->curve.rows[back]->tflops <= cliff_share * before->tflops)
        back++;
    if (back < s->curve.count)
        GS_SAY(f, "It is back to %s at M=%" PRId64 ".", gs_figure(s->curve.rows[back]->tflops).text,
               s->curve.rows[back]->problem.m);
    else if (back > s->at + 1)
        GS_SAY(f, "It stays low up to M=%" PRId64 ".", s->curve.rows[back - 1]->problem.m);
    if (before->kernel && after->kernel && before->kernel != after->kernel)
        GS_SAY(f, "The kernel changes there, from %.100s to %.100s.", before->kernel,
               after->kernel);
    if (others)
        GS_SAY(f, "There is a cliff in %zu other shape%s too.", others, gs_plural((int64_t)others));
}

gs_status gs_find_cliffs(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    look_along(study, look_for_cliff, tell_of_cliff, list);
    return GS_OK;
}
