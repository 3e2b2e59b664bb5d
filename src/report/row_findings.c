/* Findings that count rows. */
#include "report/findings.h"

#include "core/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double noisy_spread = 0.05, launch_share = 0.5, drift_ratio = 1.15;

typedef struct tally {
    size_t count;
    const gs_result *worst;
    double score;
} tally;

static void count_in(tally *t, const gs_result *r, double score) {
    if (t->count++ == 0 || score > t->score) *t = (tally){t->count, r, score};
}

static gs_status group_by_reason(const gs_study *study, gs_outcome status, gs_shortlist *list,
                                 gs_error *err) {
    tally *tallies = calloc(study->counts[status] + 1, sizeof *tallies);
    if (!tallies) return gs_out_of_memory(err);
    gs_keys reasons = {0};
    gs_status result = GS_OK;
    for (const gs_result *r = study->all->rows;
         r < study->all->rows + study->all->count && result == GS_OK; r++) {
        uint32_t id = 0;
        if (r->status == status &&
            (result = gs_add_key(&reasons, &r->reason, sizeof r->reason, &id, err)) == GS_OK)
            count_in(&tallies[id], r, 0);
    }
    for (const tally *t = tallies; t->count > 0; t++) {
        struct gs_finding *f = gs_offer(list, (double)t->count);
        if (!f) continue;
        if (t->count > 1) GS_SAY(f, "%zu rows, such as", t->count);
        GS_SAY(f, "%s%s: %.600s.", gs_case_name(t->worst).text, gs_where(study, t->worst).text,
               gs_text_or(t->worst->reason, "no reason is given"));
    }
    gs_keys_free(&reasons);
    free(tallies);
    return result;
}

gs_status gs_find_wrong(const gs_study *study, gs_shortlist *list, gs_error *err) {
    return group_by_reason(study, GS_OUTCOME_WRONG, list, err);
}

gs_status gs_find_failed(const gs_study *study, gs_shortlist *list, gs_error *err) {
    return group_by_reason(study, GS_OUTCOME_FAILED, list, err);
}

gs_status gs_find_skipped(const gs_study *study, gs_shortlist *list, gs_error *err) {
    return group_by_reason(study, GS_OUTCOME_SKIPPED, list, err);
}

/* Counts the timed rows that score above least. */
static tally tally_of(const gs_study *study, double (*score_of)(const gs_result *), double least) {
    tally t = {0};
    for (const gs_result *r = study->all->rows; r < study->all->rows + study->all->count; r++)
        if (r->time_us > 0 && score_of(r) > least) count_in(&t, r, score_of(r));
    return t;
}

static struct gs_finding *open_count(const gs_study *study, gs_shortlist *list, const tally *t) {
    struct gs_finding *f = t->count ? gs_offer(list, 0) : NULL;
    if (f) GS_SAY(f, "In %zu of %zu timed rows", t->count, study->counts[GS_OUTCOME_OK]);
    return f;
}

static double launch_share_of(const gs_result *r) {
    return r->problem.op == GS_OP_EMPTY ? NAN : r->launch_floor_us / r->time_us;
}

gs_status gs_find_launch_floor(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    tally t = tally_of(study, launch_share_of, launch_share);
    struct gs_finding *f = open_count(study, list, &t);
    if (f)
        GS_SAY(f,
               "an empty kernel takes over half as long as the case: %s against %s µs for %s%s. "
               "They measure the launch more than the kernel.",
               gs_figure(t.worst->launch_floor_us).text, gs_figure(t.worst->time_us).text,
               gs_case_name(t.worst).text, gs_where(study, t.worst).text);
    return GS_OK;
}

/* The lower its clock, the higher. The other reasons only say how the clock was set. */
static double throttling_of(const gs_result *r) {
    static const char *const causes[] = {"power", "thermal", "slowdown"};
    for (size_t i = 0; r->throttle_reasons && i < GS_COUNT(causes); i++)
        if (strstr(r->throttle_reasons, causes[i]))
            return r->sm_clock_mhz > 0 ? 1 / r->sm_clock_mhz : 0;
    return NAN;
}

gs_status gs_find_throttling(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    tally t = tally_of(study, throttling_of, -1);
    struct gs_finding *f = open_count(study, list, &t);
    if (!f) return GS_OK;
    double highest_mhz = 0;
    for (const gs_result *r = study->all->rows; r < study->all->rows + study->all->count; r++)
        if (r->device == t.worst->device) highest_mhz = fmax(highest_mhz, r->sm_clock_mhz);
    GS_SAY(f, "the device held its clock down, as in %s%s: %.200s.", gs_case_name(t.worst).text,
           gs_where(study, t.worst).text, t.worst->throttle_reasons);
    if (highest_mhz > t.worst->sm_clock_mhz)
        GS_SAY(f, "That ran at %.0f MHz, and others at up to %.0f.", t.worst->sm_clock_mhz,
               highest_mhz);
    return GS_OK;
}

gs_status gs_find_drift(const gs_study *study, gs_shortlist *list, gs_error *err) {
    tally(*ends)[2] = calloc(study->setup_count, sizeof *ends);
    if (!ends) return gs_out_of_memory(err);
    tally widest = {0};

    for (const gs_result *r = study->all->rows; r < study->all->rows + study->all->count; r++) {
        if (!(r->reference_us > 0)) continue;
        tally *own = ends[gs_setup_number(study, r)];
        count_in(&own[0], r, -r->reference_us);
        count_in(&own[1], r, r->reference_us);
        count_in(&widest, own[1].worst, own[1].score / -own[0].score);
    }
    free(ends);
    struct gs_finding *f = widest.worst && widest.score > drift_ratio ? gs_offer(list, 0) : NULL;
    if (f)
        GS_SAY(f,
               "A fixed reference loop took from %s to %s µs, the longest during %s%s. Other work "
               "shared the cores, or their clock fell; "
               "rows measured at different moments may differ by that factor of %.2f.",
               gs_figure(widest.worst->reference_us / widest.score).text,
               gs_figure(widest.worst->reference_us).text, gs_case_name(widest.worst).text,
               gs_where(study, widest.worst).text, widest.score);
    return GS_OK;
}

gs_status gs_find_noise(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    tally t = tally_of(study, gs_spread_of, noisy_spread);
    struct gs_finding *f = open_count(study, list, &t);
    if (f)
        GS_SAY(
            f,
            "the interval is wider than ±%g%%, up to ±%s for %s%s. A longer --max-time narrows it.",
            100 * noisy_spread, gs_percent(100 * t.score).text, gs_case_name(t.worst).text,
            gs_where(study, t.worst).text);
    return GS_OK;
}

gs_status gs_find_unrepeatable(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    const gs_result *const *ends = study->least_repeatable;
    struct gs_finding *f =
        ends[0] && ends[1]->time_us > drift_ratio * ends[0]->time_us ? gs_offer(list, 0) : NULL;
    if (f)
        GS_SAY(f, "%s%s took from %s to %s µs.", gs_case_name(ends[0]).text,
               gs_where(study, ends[0]).text, gs_figure(ends[0]->time_us).text,
               gs_figure(ends[1]->time_us).text);
    return GS_OK;
}

/* A run has already turned away those that no clock could explain. */
static double unchecked_mfu_of(const gs_result *r) {
    return r->legacy || r->mfu_percent > 125 ? r->mfu_percent : NAN;
}

gs_status gs_find_impossible(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    tally t = tally_of(study, unchecked_mfu_of, 100);
    struct gs_finding *f = open_count(study, list, &t);
    if (f)
        GS_SAY(f,
               "the rate exceeds the peak, up to %s of it for %s%s. The time or the peak is wrong, "
               "and so is whatever below rests on them.",
               gs_percent(t.score).text, gs_case_name(t.worst).text, gs_where(study, t.worst).text);
    return GS_OK;
}

static double has_warnings(const gs_result *r) {
    return r->warnings != NULL;
}

gs_status gs_find_warnings(const gs_study *study, gs_shortlist *list, gs_error *err) {
    (void)err;
    tally t = tally_of(study, has_warnings, 0);
    struct gs_finding *f = open_count(study, list, &t);
    if (f)
        GS_SAY(f, "there is a warning, as for %s%s: %.600s.", gs_case_name(t.worst).text,
               gs_where(study, t.worst).text, t.worst->warnings);
    return GS_OK;
}
