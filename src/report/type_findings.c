/* Findings about the number formats. */
#include "report/findings.h"

#include <math.h>
#include <stdlib.h>

static const double weak_share = 0.6;

gs_status gs_find_best(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    for (gs_span machine = {0}; gs_next_group(study, study->points, GS_BY_MACHINE, &machine);) {
        const gs_result *fastest = gs_fastest_of(machine), *closest = fastest;
        for (size_t i = 0; i < machine.count; i++)
            if (machine.rows[i]->mfu_percent > fmax(0, closest->mfu_percent))
                closest = machine.rows[i];
        struct gs_finding *f = gs_offer(list, fastest->tflops);
        if (!f) continue;
        GS_SAY(f, "The highest rate%s is %s TFLOPS, for %s%s.",
               machine.count < study->points.count ? " on this device" : "",
               gs_figure(fastest->tflops).text, gs_case_name(fastest).text,
               gs_where(study, fastest).text);
        if (fastest->mfu_percent > 0)
            GS_SAY(f, "That is %s of its peak.", gs_percent(fastest->mfu_percent).text);
        if (closest->mfu_percent > fmax(0, fastest->mfu_percent) + 1)
            GS_SAY(f, "Closest to a peak is %s%s, at %s.", gs_case_name(closest).text,
                   gs_setup_of(study, closest) == gs_setup_of(study, fastest)
                       ? ""
                       : gs_where(study, closest).text,
                   gs_percent(closest->mfu_percent).text);
    }
    return GS_OK;
}

/* Against the roof that applies, so that a wide type is not blamed for its bytes. */
static double efficiency_of(const gs_result *r) {
    return isnan(r->floor_us) ? r->mfu_percent / 100 : r->floor_us / r->time_us;
}

static int by_setup_and_shape(const void *a, const void *b, void *study) {
    int order =
        gs_order_by(study, GS_BY_SETUP | GS_BY_WEIGHTS | GS_BY_M, gs_result_at(a), gs_result_at(b));
    return order ? order : gs_order_by(study, GS_BY_TYPES, gs_result_at(a), gs_result_at(b));
}

static void tell_of_weak(const gs_study *study, const gs_result *weak, const gs_result *strong,
                         struct gs_finding *f) {
    GS_SAY(
        f,
        "At its fastest shape, %s%s reaches %s of its roof, where %s reaches %s: %s against %s µs.",
        gs_case_name(weak).text, gs_where(study, weak).text,
        gs_percent(100 * efficiency_of(weak)).text, gs_case_types_text(&strong->problem).text,
        gs_percent(100 * efficiency_of(strong)).text, gs_figure(weak->time_us).text,
        gs_figure(strong->time_us).text);
    if (weak->part && weak->part->int8_disputed && weak->problem.dtype == GS_INT8)
        GS_SAY(f, "This device's int8 peak is disputed.");
}

/* Each type's fastest point meets the other types at the same shape. */
gs_status gs_find_weak_types(const gs_study *study, gs_shortlist *list, gs_error *err) {
    gs_span sorted = {calloc(study->points.count + 1, sizeof(gs_result *)), 0};
    bool *is_fastest = calloc(study->all->count, sizeof *is_fastest);
    if (!sorted.rows || !is_fastest) {
        free(sorted.rows);
        free(is_fastest);
        return gs_out_of_memory(err);
    }
    for (gs_span group = {0}; gs_next_group(study, study->points, GS_BY_SERIES, &group);) {
        is_fastest[gs_fastest_of(group)->order] = true;
        for (size_t i = 0; i < group.count; i++)
            sorted.rows[sorted.count++] = group.rows[i];
    }
    if (sorted.count)
        qsort_r(sorted.rows, sorted.count, sizeof(gs_result *), by_setup_and_shape, (void *)study);
    for (gs_span shape = {0};
         gs_next_group(study, sorted, GS_BY_SETUP | GS_BY_WEIGHTS | GS_BY_M, &shape);) {
        const gs_result *strong = shape.rows[0];
        for (size_t i = 0; i < shape.count; i++)
            if (efficiency_of(shape.rows[i]) > fmax(0, efficiency_of(strong)))
                strong = shape.rows[i];
        for (size_t i = 0; i < shape.count; i++) {
            double share = efficiency_of(shape.rows[i]) /
                           (efficiency_of(strong) > 1 ? 1 : efficiency_of(strong));
            struct gs_finding *f = is_fastest[shape.rows[i]->order] && share < weak_share
                                       ? gs_offer(list, -share)
                                       : NULL;
            if (f) tell_of_weak(study, shape.rows[i], strong, f);
        }
    }
    free(sorted.rows);
    free(is_fastest);
    return GS_OK;
}

gs_status gs_find_other_math(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    const gs_result *last = NULL;
    for (gs_span group = {0}; gs_next_group(study, study->points, GS_BY_SERIES, &group);) {
        const gs_result *r = gs_fastest_of(group);
        gs_dtype math = r->problem.dtype;
        if (!gs_has_other_math(r) || !gs_parse_dtype(r->math, &math)) continue;
        /* A fleet would repeat it for every device. */
        if (last && last->provider == r->provider && last->math == r->math &&
            gs_order_by(study, GS_BY_MACHINE | GS_BY_TYPES, last, r) == 0)
            continue;
        last = r;
        bool narrower = gs_dtypes[math].precision < gs_dtypes[r->problem.dtype].precision;
        struct gs_finding *f = gs_offer(list, narrower);
        if (f)
            GS_SAY(f, "%s%s is multiplied in %s, which %s. Its MFU is against the peak for %s.",
                   gs_case_types_text(&r->problem).text, gs_where(study, r).text, r->math,
                   narrower ? "keeps fewer bits" : "gains no arithmetic speed from the narrow type",
                   r->math);
    }
    return GS_OK;
}
