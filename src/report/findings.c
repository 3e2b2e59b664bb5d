/* The list of findings, and the kinds of finding that count rows. */
#include "report/findings.h"

#include "base/intern_table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double noisy_spread = 0.05, launch_share = 0.5, drift_ratio = 1.15;

gs_short_text gs_page_time(double time_us) {
    gs_short_text text = gs_time_text(time_us);
    if (time_us < 1e3) GS_FORMAT(text.text, "%s µs", gs_figure(time_us).text);
    return text;
}

typedef struct row_count {
    size_t count;
    const gs_result *worst;
    double score, stake_us;
    bool is_score_share_at_stake; /* Otherwise all of a row's time is. */
} row_count;

static void count_row(row_count *t, const gs_result *r, double score) {
    if (t->count++ == 0 || score > t->score) t->worst = r, t->score = score;
}

static void group_by_reason(const gs_report_model *model, gs_outcome status,
                            gs_finding_list *list) {
    gs_map reasons = {0};
    for (const gs_result *r = model->all->rows; r < model->all->rows + model->all->count; r++)
        if (r->status == status)
            count_row(gs_map_value(&reasons, &r->reason, sizeof r->reason, sizeof(row_count)), r,
                      0);
    for (uint32_t id = 0; id < reasons.keys.count; id++) {
        const row_count *t = (const row_count *)reasons.values + id;
        gs_string *f = gs_new_finding(list, (double)t->count, t->worst);
        if (!f) continue;
        if (t->count > 1) GS_ADD_SENTENCE(f, "%zu rows, such as", t->count);
        GS_ADD_SENTENCE(f, "%s%s: %s.", gs_case_name(t->worst).text,
                        gs_setup_suffix(model, t->worst),
                        gs_text_or(t->worst->reason, "no reason is given"));
    }
    gs_map_free(&reasons);
}

static void find_wrong(const gs_report_model *model, gs_finding_list *list) {
    group_by_reason(model, GS_OUTCOME_WRONG, list);
}

static void find_failed(const gs_report_model *model, gs_finding_list *list) {
    group_by_reason(model, GS_OUTCOME_FAILED, list);
}

static void find_skipped(const gs_report_model *model, gs_finding_list *list) {
    group_by_reason(model, GS_OUTCOME_SKIPPED, list);
}

/* Counts in *t the timed rows that score above least. If there are any, begins their finding, whose
 * weight is the time that the workloads spend in them. */
static gs_string *count_rows(const gs_report_model *model, gs_finding_list *list,
                             double (*score_of)(const gs_result *), double least, row_count *t) {
    for (const gs_result *r = model->all->rows; r < model->all->rows + model->all->count; r++) {
        if (!(r->time_us > 0 && score_of(r) > least)) continue;
        count_row(t, r, score_of(r));
        t->stake_us += r->time_us * (double)r->problem.count *
                       (t->is_score_share_at_stake ? fmin(1, score_of(r)) : 1);
    }
    gs_string *f = t->count ? gs_new_finding(list, t->stake_us, t->worst) : NULL;
    if (f) GS_ADD_SENTENCE(f, "In %zu of %zu timed rows", t->count, model->counts[GS_OUTCOME_OK]);
    return f;
}

static double launch_share_of(const gs_result *r) {
    return !gs_has_operands(&r->problem) ? NAN : r->launch_floor_us / r->time_us;
}

static void find_launch_floor(const gs_report_model *model, gs_finding_list *list) {
    row_count t = {.is_score_share_at_stake = true};
    gs_string *f = count_rows(model, list, launch_share_of, launch_share, &t);
    if (f)
        GS_ADD_SENTENCE(
            f,
            "an empty kernel takes over half as long as the case: %s against %s µs for %s%s. "
            "These rows measure the launch more than the kernel.",
            gs_figure(t.worst->launch_floor_us).text, gs_figure(t.worst->time_us).text,
            gs_case_name(t.worst).text, gs_setup_suffix(model, t.worst));
}

/* A lower clock scores higher. Throttle reasons other than these only say how the clock was set. */
static double throttling_of(const gs_result *r) {
    static const char *const causes[] = {"power", "thermal", "slowdown"};
    for (size_t i = 0; r->throttle_reasons && i < GS_COUNT(causes); i++)
        if (strstr(r->throttle_reasons, causes[i]))
            return r->sm_clock_mhz > 0 ? 1 / r->sm_clock_mhz : 0;
    return NAN;
}

static void find_throttling(const gs_report_model *model, gs_finding_list *list) {
    row_count t = {0};
    gs_string *f = count_rows(model, list, throttling_of, -1, &t);
    if (!f) return;
    double highest_mhz = 0;
    for (const gs_result *r = model->all->rows; r < model->all->rows + model->all->count; r++)
        if (r->device == t.worst->device) highest_mhz = fmax(highest_mhz, r->sm_clock_mhz);
    GS_ADD_SENTENCE(f, "the device lowered its clock, as in %s%s, and gave the reason %s.",
                    gs_case_name(t.worst).text, gs_setup_suffix(model, t.worst),
                    t.worst->throttle_reasons);
    if (highest_mhz > t.worst->sm_clock_mhz)
        GS_ADD_SENTENCE(f, "That case ran at %.0f MHz, and others at up to %.0f.",
                        t.worst->sm_clock_mhz, highest_mhz);
}

/* The rows of one set-up that have the least and the most of some figure. */
typedef struct figure_range {
    const gs_result *least, *most;
    double low, high;
} figure_range;

/* Extends a set-up's range by one row, and keeps in *widest the widest range of any set-up. */
static void extend_range(figure_range *own, figure_range *widest, const gs_result *r,
                         double figure) {
    if (!own->least || figure < own->low) own->least = r, own->low = figure;
    if (!own->most || figure > own->high) own->most = r, own->high = figure;
    if (!widest->least || own->high / own->low > widest->high / widest->low) *widest = *own;
}

static bool has_drifted(figure_range range) {
    return range.least && range.high / range.low > drift_ratio;
}

static void find_drift(const gs_report_model *model, gs_finding_list *list) {
    figure_range *ranges = gs_allocate(model->setup_count, sizeof *ranges), widest = {0};
    for (const gs_result *r = model->all->rows; r < model->all->rows + model->all->count; r++)
        if (r->reference_us > 0)
            extend_range(&ranges[gs_setup_number(model, r)], &widest, r, r->reference_us);
    free(ranges);
    gs_string *f = has_drifted(widest) ? gs_new_finding(list, INFINITY, widest.most) : NULL;
    if (f)
        GS_ADD_SENTENCE(f,
                        "A fixed loop, which is timed beside every case, took from %s to %s µs, "
                        "the longest during %s%s. Either other work "
                        "shared the cores, or their clock fell. "
                        "Rows measured at different moments may differ by that factor of %.2f.",
                        gs_figure(widest.low).text, gs_figure(widest.high).text,
                        gs_case_name(widest.most).text, gs_setup_suffix(model, widest.most),
                        widest.high / widest.low);
}

/* On a CPU the bandwidth is measured beside each case, and each row is graded against its own. */
static void find_varied_bandwidth(const gs_report_model *model, gs_finding_list *list) {
    figure_range *ranges = gs_allocate(model->setup_count, sizeof *ranges), widest = {0};
    double stake_us = 0;
    for (size_t i = 0; i < model->by_case.count; i++) {
        const gs_result *r = model->by_case.rows[i];
        if (!gs_is_memory_bound(r)) continue;
        extend_range(&ranges[gs_setup_number(model, r)], &widest, r, r->peak_gbps);
        stake_us += gs_weighted_us(model, r);
    }
    free(ranges);
    gs_string *f = has_drifted(widest) ? gs_new_finding(list, stake_us, widest.least) : NULL;
    if (f)
        GS_ADD_SENTENCE(
            f,
            "It was measured beside each case, and gave from %s to %s GB/s, the least beside %s%s. "
            "Each share of the bandwidth is of the case's own measurement, so those shares do not "
            "compare well.",
            gs_figure(widest.low).text, gs_figure(widest.high).text,
            gs_case_name(widest.least).text, gs_setup_suffix(model, widest.least));
}

static void find_noise(const gs_report_model *model, gs_finding_list *list) {
    row_count t = {0};
    gs_string *f = count_rows(model, list, gs_spread_of, noisy_spread, &t);
    if (f)
        GS_ADD_SENTENCE(f,
                        "the time is uncertain by more than ±%g%%, and by up to ±%s for %s%s. A "
                        "longer --max-time helps.",
                        100 * noisy_spread, gs_percent(100 * t.score).text,
                        gs_case_name(t.worst).text, gs_setup_suffix(model, t.worst));
}

static void find_unrepeatable(const gs_report_model *model, gs_finding_list *list) {
    const gs_result *const *ends = model->least_repeatable;
    gs_string *f =
        ends[0] && ends[1]->time_us > drift_ratio * ends[0]->time_us
            ? gs_new_finding(list, ends[1]->time_us * (double)ends[1]->problem.count, ends[1])
            : NULL;
    if (f)
        GS_ADD_SENTENCE(f, "%s%s took from %s to %s µs.", gs_case_name(ends[0]).text,
                        gs_setup_suffix(model, ends[0]), gs_figure(ends[0]->time_us).text,
                        gs_figure(ends[1]->time_us).text);
}

/* `run` refuses a rate above 125% of the peak, and allows less because a clock can boost. So a row
 * of ours is suspect only above 125%, and a row of the Python tool above 100%. */
static double unchecked_mfu_of(const gs_result *r) {
    return r->legacy || r->mfu_percent > 125 ? r->mfu_percent : NAN;
}

static void find_impossible(const gs_report_model *model, gs_finding_list *list) {
    row_count t = {0};
    gs_string *f = count_rows(model, list, unchecked_mfu_of, 100, &t);
    if (f)
        GS_ADD_SENTENCE(
            f,
            "the rate exceeds the peak, up to %s of it for %s%s. The time or the peak is wrong, "
            "and so is every figure below that uses these rows.",
            gs_percent(t.score).text, gs_case_name(t.worst).text, gs_setup_suffix(model, t.worst));
}

static double time_if_looped(const gs_result *r) {
    return gs_looped_over_groups(r) ? r->time_us : 0;
}

static void find_loops(const gs_report_model *model, gs_finding_list *list) {
    row_count t = {0};
    gs_string *f = count_rows(model, list, time_if_looped, 0, &t);
    if (f)
        GS_ADD_SENTENCE(f,
                        "the provider had no grouped kernel for the case, and was called once for "
                        "each group that has rows, as in %s%s.",
                        gs_case_name(t.worst).text, gs_setup_suffix(model, t.worst));
}

static double time_if_as_stored(const gs_result *r) {
    return gs_left_b_as_stored(r) ? r->time_us : 0;
}

static void find_unpacked(const gs_report_model *model, gs_finding_list *list) {
    row_count t = {0};
    gs_string *f = count_rows(model, list, time_if_as_stored, 0, &t);
    if (f)
        GS_ADD_SENTENCE(f,
                        "B could have been packed beforehand, but the provider had nothing to "
                        "prepare, as in %s%s. Any packing that it does is in the time.",
                        gs_case_name(t.worst).text, gs_setup_suffix(model, t.worst));
}

static double has_warnings(const gs_result *r) {
    return r->warnings != NULL;
}

static void find_warnings(const gs_report_model *model, gs_finding_list *list) {
    row_count t = {0};
    gs_string *f = count_rows(model, list, has_warnings, 0, &t);
    if (f)
        GS_ADD_SENTENCE(f, "gemmscope gave a warning. That of %s%s is: %s.",
                        gs_case_name(t.worst).text, gs_setup_suffix(model, t.worst),
                        t.worst->warnings);
}

/* A fault makes rows or figures unusable, a cost is time that could be saved, and a caution says
 * how far the figures can be trusted. */
typedef enum finding_class { FAULT, COST, CAUTION } finding_class;

static const struct finding_kind {
    const char *lead;
    gs_finder_fn *find;
    finding_class class;
    bool is_always_shown; /* However little time it concerns. */
} kinds[] = {
    {"Wrong", find_wrong, FAULT, true},
    {"Failed", find_failed, FAULT, true},
    {"Impossible", find_impossible, FAULT, true},
    {"Slower than usual", gs_find_slower_than_usual, COST, false},
    {"Gap", gs_find_gaps, COST, false},
    {"Far below the limit", gs_find_low_shares, COST, false},
    {"Cliff", gs_find_cliffs, COST, false},
    {"Flat time at small M", gs_find_flat_time, COST, false},
    {"Launch floor", find_launch_floor, COST, false},
    {"A type underperforms", gs_find_weak_types, COST, false},
    {"Skipped", find_skipped, CAUTION, true},
    {"Warnings", find_warnings, CAUTION, true},
    {"Multiplied in another type", gs_find_other_math, CAUTION, true},
    {"A loop over the groups", find_loops, CAUTION, false},
    {"Not packed", find_unpacked, CAUTION, false},
    {"Throttling", find_throttling, CAUTION, false},
    {"The machine's speed changed", find_drift, CAUTION, false},
    {"The memory's bandwidth changed", find_varied_bandwidth, CAUTION, false},
    {"Noise", find_noise, CAUTION, false},
    {"Repeats disagree", find_unrepeatable, CAUTION, false},
};

static size_t kept_count(const gs_finding_list *list) {
    return list->candidates < GS_MOST_FINDINGS_PER_KIND ? list->candidates
                                                        : GS_MOST_FINDINGS_PER_KIND;
}

gs_string *gs_new_finding(gs_finding_list *list, double weight, const gs_result *example) {
    size_t place = kept_count(list);
    list->candidates++;
    while (place > 0 && list->findings[place - 1].weight < weight)
        place--;
    if (place == GS_MOST_FINDINGS_PER_KIND) return NULL;
    /* The last place is either empty, or holds the finding that is now dropped. */
    gs_report_finding *finding = &list->findings[place],
                      *last = &list->findings[kept_count(list) - 1];
    gs_string_free(&last->text);
    memmove(finding + 1, finding, (size_t)(last - finding) * sizeof *finding);
    *finding = (gs_report_finding){.weight = weight, .example = example};
    return &finding->text;
}

typedef struct ranked_finding {
    const struct finding_kind *kind;
    gs_report_finding finding;
    size_t place; /* In the order of finding. */
    gs_finding_section section;
} ranked_finding;

struct gs_findings {
    ranked_finding items[GS_COUNT(kinds) * GS_MOST_FINDINGS_PER_KIND];
    size_t count;
};

static int by_rank(const void *left, const void *right) {
    const ranked_finding *a = left, *b = right;
    int order = GS_ORDER(a->kind->class, b->kind->class);
    if (!order && a->kind->class == COST) order = GS_ORDER(b->finding.weight, a->finding.weight);
    return order ? order : GS_ORDER(a->place, b->place);
}

static void assign_sections(const gs_report_model *model, gs_findings *all) {
    enum { MOST_MAIN_COSTS = 4 };
    const double least_share = 0.01;
    int main_costs = 0;
    for (ranked_finding *f = all->items; f < all->items + all->count; f++) {
        bool matters =
            f->kind->is_always_shown ||
            f->finding.weight >= least_share * gs_setup_of(model, f->finding.example)->time_us;
        if (matters && f->kind->class == COST) matters = main_costs++ < MOST_MAIN_COSTS;
        f->section = !matters                    ? GS_OTHER_FINDINGS
                     : f->kind->class == CAUTION ? GS_CAUTIONS
                                                 : GS_MAIN_FINDINGS;
    }
}

gs_findings *gs_find_all(const gs_report_model *model) {
    gs_findings *all = gs_allocate(1, sizeof *all);
    for (const struct finding_kind *kind = kinds; kind < kinds + GS_COUNT(kinds); kind++) {
        gs_finding_list list = {0};
        kind->find(model, &list);
        size_t count = kept_count(&list);
        if (list.candidates > count)
            GS_ADD_SENTENCE(&list.findings[count - 1].text, "Not listed: %zu more of this kind.",
                            list.candidates - count);
        for (size_t i = 0; i < count; i++, all->count++)
            all->items[all->count] =
                (ranked_finding){.kind = kind, .finding = list.findings[i], .place = all->count};
    }
    qsort(all->items, all->count, sizeof *all->items, by_rank);
    assign_sections(model, all);
    return all;
}

void gs_findings_free(gs_findings *all) {
    for (size_t i = 0; i < all->count; i++)
        gs_string_free(&all->items[i].finding.text);
    free(all);
}

void gs_write_findings(gs_page *page, const gs_findings *all, gs_finding_section section) {
    static const gs_tone tones[] = {[FAULT] = GS_BAD, [COST] = GS_NEUTRAL, [CAUTION] = GS_DOUBTFUL};
    size_t written = 0;
    for (const ranked_finding *f = all->items; f < all->items + all->count; f++) {
        if (f->section != section) continue;
        if (written == 0 && section == GS_OTHER_FINDINGS)
            gs_begin_fold(page, "Smaller findings", true);
        else if (written == 0)
            gs_heading(page, section == GS_CAUTIONS ? "Cautions" : "Findings");
        if (written++ == 0) gs_begin_list(page);
        gs_short_text stake;
        GS_FORMAT(stake.text, "%s at stake", gs_page_time(f->finding.weight).text);
        gs_list_item(page, tones[f->kind->class], f->kind->lead, gs_text(&f->finding.text),
                     f->kind->class == COST && f->finding.weight > 0 ? stake.text : NULL);
    }
    if (written > 0) gs_end_list(page);
    if (written > 0 && section == GS_OTHER_FINDINGS) gs_end_fold(page);
}
