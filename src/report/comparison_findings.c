/* Findings from comparisons: between set-ups that ran the same cases, and between number formats.
 */
#include "base/intern_table.h"
#include "report/findings.h"
#include "report/standings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double notable_ratio = 1.05, notable_in_one_case = 1.25;

typedef struct result_pair {
    const gs_result *a, *b;
} result_pair;

static double ratio_of(result_pair pair) {
    return gs_time_ratio(pair.b, pair.a).median;
}

typedef struct setup_gap {
    result_pair least, most; /* By their ratios. */
    double log_sum;
    double
        behind_us[2]; /* What the first, and the second, loses in the cases where it is slower. */
    size_t cases;
} setup_gap;

static void add_pair(const gs_report_model *model, gs_map *all, const gs_result *a,
                     const gs_result *b) {
    const uint32_t key[] = {gs_setup_number(model, a), gs_setup_number(model, b)};
    setup_gap *gap = gs_map_value(all, &key, sizeof key, sizeof *gap);
    result_pair pair = {a, b};
    if (gap->cases == 0) *gap = (setup_gap){.least = pair, .most = pair};
    if (ratio_of(pair) < ratio_of(gap->least)) gap->least = pair;
    if (ratio_of(pair) > ratio_of(gap->most)) gap->most = pair;
    gap->log_sum += log(ratio_of(pair));
    gap->behind_us[a->time_us < b->time_us] +=
        gs_calls_in_workloads(model, b) * fabs(a->time_us - b->time_us);
    gap->cases++;
}

static bool differ_notably(double a, double b) {
    return fabs(log(a / b)) > log(notable_ratio);
}

/* Lists what is known to differ. Returns whether one row records a field that the other lacks. */
static bool list_differences(const gs_result *a, const gs_result *b, gs_string *list) {
    bool same_provider = a->provider == b->provider, has_unknowns = false;
    const struct {
        const char *name;
        const void *a, *b;
        bool counts;
    } traits[] = {{"device", a->device, b->device, true},
                  {"host", a->host, b->host, true},
                  {"device id", a->device_id, b->device_id, true},
                  {"provider", a->provider, b->provider, true},
                  {"math", a->math, b->math, true},
                  {"packing", a->packing, b->packing, true},
                  {"grouping", a->grouping, b->grouping, true},
                  {"timer", a->timer, b->timer, true},
                  {"cache mode", a->cache, b->cache, true},
                  {"load", gs_load_of(a), gs_load_of(b), true},
                  {"driver", a->driver, b->driver, true},
                  {"settings", a->settings, b->settings, same_provider},
                  {"library", a->library, b->library, same_provider},
                  {"kernel", a->kernel, b->kernel, same_provider},
                  {"throttling", a->throttle_reasons, b->throttle_reasons, true}};
    for (size_t i = 0; i < GS_COUNT(traits); i++) {
        has_unknowns |= !traits[i].a != !traits[i].b;
        if (traits[i].counts && traits[i].a && traits[i].b && traits[i].a != traits[i].b)
            gs_add_item(list, ", ", "%s", traits[i].name);
    }
    /* The clock is expected to differ between burst and sustained load. */
    bool clock_moved =
        gs_load_of(a) == gs_load_of(b) && differ_notably(a->sm_clock_mhz, b->sm_clock_mhz);
    if (a->device == b->device && (clock_moved || differ_notably(a->reference_us, b->reference_us)))
        gs_add_item(list, ", ", "the machine's own speed");
    return has_unknowns;
}

static void name_causes(const gs_result *a, const gs_result *b, gs_string *f) {
    GS_STRING(list);
    bool has_unknowns = list_differences(a, b, &list);
    if (a->device == b->device && a->timer != b->timer && (a->legacy || b->legacy))
        GS_ADD_SENTENCE(
            f,
            "They seem to differ in timer, but %s no compiler flags, so the timer alone cannot "
            "be blamed.",
            a->legacy && b->legacy ? "the files record" : "one file records");
    else if (strcmp(gs_text(&list), "timer") == 0 && !has_unknowns && !a->legacy)
        GS_ADD_SENTENCE(f, "Only the timer differs; gemmscope timers shows why that matters.");
    else if (list.length > 0 && strcmp(gs_text(&list), "provider") != 0 &&
             strcmp(gs_text(&list), "device") != 0)
        GS_ADD_SENTENCE(f, "As far as the rows show, they differ in: %s.", gs_text(&list));
}

/* In the gap's pairs, the set-up that is slower on the whole then comes first. */
static setup_gap slower_first(setup_gap gap) {
    if (gap.log_sum >= 0) return gap;
    return (setup_gap){{gap.most.b, gap.most.a},
                       {gap.least.b, gap.least.a},
                       -gap.log_sum,
                       {gap.behind_us[1], gap.behind_us[0]},
                       gap.cases};
}

static void describe_gap(const gs_report_model *model, setup_gap gap, gs_string *f) {
    const gs_result *slow = gap.most.a, *fast = gap.most.b;
    gs_add(f, "%s takes %.2f times as long as %s", gs_setup_name(model, slow),
           exp(gap.log_sum / (double)gap.cases), gs_setup_name(model, fast));
    if (gap.cases > 1)
        GS_ADD_SENTENCE(
            f,
            "in the geometric mean of %zu shared cases (from %.2f to %.2f). It is furthest "
            "behind in",
            gap.cases, ratio_of(gap.least), ratio_of(gap.most));
    else
        GS_ADD_SENTENCE(f, "in their one shared case,");
    bool overlap = slow->ci_low_us <= fast->ci_high_us;
    GS_ADD_SENTENCE(f, "%s: %s against %s µs%s.", gs_case_name(slow).text,
                    gs_figure(slow->time_us).text, gs_figure(fast->time_us).text,
                    overlap ? ", with intervals that overlap" : "");
    /* A row's reason is about the fastest provider, which may be a third one. */
    if (slow->loss_reason && slow->run_id == fast->run_id && fast->provider &&
        (model->setup_count == 2 || strstr(slow->loss_reason, fast->provider)))
        GS_ADD_SENTENCE(f, "The likely reason: %s.", slow->loss_reason);
    name_causes(slow, fast, f);
    if (1 / ratio_of(gap.least) > notable_in_one_case)
        GS_ADD_SENTENCE(f, "But it is ahead in %s: %s against %s µs.",
                        gs_case_name(gap.least.a).text, gs_figure(gap.least.a->time_us).text,
                        gs_figure(gap.least.b->time_us).text);
}

/* Pairs each row of one case with the first earlier row of the same device. Failing that, pairs it
 * with the first earlier row of any device, but a row of the Python tool only with one of the same
 * timer. */
static void pair_setups(const gs_report_model *model, gs_result_list group, gs_map *all) {
    for (size_t j = 1; j < group.count; j++) {
        const gs_result *b = group.rows[j], *baseline = NULL;
        for (size_t i = 0; i < j && !(baseline && baseline->device == b->device); i++) {
            const gs_result *a = group.rows[i];
            if (a->device == b->device ||
                (!baseline && (a->timer == b->timer || !(a->legacy || b->legacy))))
                baseline = a;
        }
        if (baseline && gs_has_operands(&b->problem)) add_pair(model, all, baseline, b);
    }
}

void gs_find_gaps(const gs_report_model *model, gs_finding_list *list) {
    gs_map all = {0};
    for (gs_result_list group = {0}; gs_next_group(model, model->by_case, GS_BY_CASE, &group);)
        pair_setups(model, group, &all);
    for (uint32_t i = 0; i < all.keys.count; i++) {
        setup_gap gap = slower_first(((const setup_gap *)all.values)[i]);
        const gs_result *slow = gap.most.a, *fast = gap.most.b;
        double mean_log = gap.log_sum / (double)gap.cases;
        /* Other hardware or another cache mode is expected to differ, so no time is at stake. */
        bool is_avoidable =
            gs_order_by(model, GS_BY_MACHINE, slow, fast) == 0 && slow->cache == fast->cache;
        bool notable = mean_log > log(notable_ratio) ||
                       fmax(ratio_of(gap.most), 1 / ratio_of(gap.least)) > notable_in_one_case;
        gs_string *f =
            notable
                ? gs_new_finding(list, is_avoidable ? gap.behind_us[0] : -1 / (1 + mean_log), slow)
                : NULL;
        if (f) describe_gap(model, gap, f);
    }
    gs_map_free(&all);
}

static double beyond_limit_us(const gs_report_model *model, const gs_result *r) {
    return gs_weighted_us(model, r) * (1 - gs_share_of_limit(r));
}

static void describe_low_share(const gs_report_model *model, const gs_result *r, size_t others,
                               gs_string *f) {
    GS_ADD_SENTENCE(f, "%s%s", gs_case_name(r).text, gs_setup_suffix(model, r));
    if (r->problem.label) gs_add(f, ", for %s,", r->problem.label);
    GS_ADD_SENTENCE(f, "takes %s, where %s allows %s.", gs_page_time(r->time_us).text,
                    gs_is_memory_bound(r)                     ? "the memory's bandwidth"
                    : gs_order_texts(r->bound, "launch") == 0 ? "the launch"
                                                              : "the peak",
                    gs_page_time(r->time_us * gs_share_of_limit(r)).text);
    if (others)
        GS_ADD_SENTENCE(f, "%zu more case%s of this type %s under %.0f%% of the limit.", others,
                        gs_plural((int64_t)others), others == 1 ? "is" : "are",
                        100 * GS_LOW_SHARE_OF_LIMIT);
}

/* A case that another provider runs faster is left to the gap between them. */
static bool is_beaten(const gs_report_model *model, gs_result_list rivals, const gs_result *r) {
    for (size_t i = 0; i < rivals.count; i++)
        if (rivals.rows[i]->time_us < r->time_us && rivals.rows[i]->cache == r->cache &&
            gs_order_by(model, GS_BY_MACHINE, r, rivals.rows[i]) == 0)
            return true;
    return false;
}

void gs_find_low_shares(const gs_report_model *model, gs_finding_list *list) {
    gs_result_list low = {gs_allocate(model->by_case.count + 1, sizeof(gs_result *)), 0};
    for (gs_result_list rivals = {0}; gs_next_group(model, model->by_case, GS_BY_CASE, &rivals);)
        for (size_t i = 0; i < rivals.count; i++) {
            const gs_result *r = rivals.rows[i];
            if (gs_is_gemm(&r->problem) && gs_share_of_limit(r) < GS_LOW_SHARE_OF_LIMIT &&
                !is_beaten(model, rivals, r))
                low.rows[low.count++] = r;
        }
    gs_result_list sorted = gs_sorted_by(model, low, (const unsigned[]){GS_BY_SERIES, 0});
    for (gs_result_list series = {0}; gs_next_group(model, sorted, GS_BY_SERIES, &series);) {
        const gs_result *costliest = series.rows[0];
        double stake_us = 0;
        for (size_t i = 0; i < series.count; i++) {
            stake_us += beyond_limit_us(model, series.rows[i]);
            if (beyond_limit_us(model, series.rows[i]) > beyond_limit_us(model, costliest))
                costliest = series.rows[i];
        }
        gs_string *f = gs_new_finding(list, stake_us, costliest);
        if (f) describe_low_share(model, costliest, series.count - 1, f);
    }
    free(sorted.rows);
    free(low.rows);
}

static void describe_weak_type(const gs_report_model *model, const gs_result *weak,
                               const gs_result *strong, gs_string *f) {
    GS_ADD_SENTENCE(f,
                    "At its fastest shape, %s%s reaches %s of its limit, where %s reaches %s: %s "
                    "against %s µs.",
                    gs_case_name(weak).text, gs_setup_suffix(model, weak),
                    gs_percent(100 * gs_share_of_limit(weak)).text,
                    gs_series_types_text(&strong->problem).text,
                    gs_percent(100 * gs_share_of_limit(strong)).text, gs_figure(weak->time_us).text,
                    gs_figure(strong->time_us).text);
    if (weak->spec && weak->spec->int8_disputed && weak->problem.dtype == GS_INT8)
        GS_ADD_SENTENCE(f, "This device's int8 peak is disputed.");
}

/* Compares each type's fastest point with the other types at the same shape. */
void gs_find_weak_types(const gs_report_model *model, gs_finding_list *list) {
    const unsigned keys = GS_BY_SETUP | GS_BY_WEIGHTS | GS_BY_M;
    gs_result_list sorted =
        gs_sorted_by(model, model->points, (const unsigned[]){keys, GS_BY_TYPES, 0});
    bool *is_fastest = gs_allocate(model->all->count, sizeof *is_fastest);
    for (gs_result_list group = {0}; gs_next_group(model, model->points, GS_BY_SERIES, &group);)
        is_fastest[gs_fastest_of(group) - model->all->rows] = true;
    for (gs_result_list shape = {0}; gs_next_group(model, sorted, keys, &shape);) {
        const gs_result *strong = shape.rows[0];
        for (size_t i = 0; i < shape.count; i++)
            if (gs_share_of_limit(shape.rows[i]) > fmax(0, gs_share_of_limit(strong)))
                strong = shape.rows[i];
        for (size_t i = 0; i < shape.count; i++) {
            const gs_result *r = shape.rows[i];
            double share = gs_share_of_limit(r) /
                           (gs_share_of_limit(strong) > 1 ? 1 : gs_share_of_limit(strong));
            gs_string *f = is_fastest[r - model->all->rows] && share < GS_LOW_SHARE_OF_LIMIT
                               ? gs_new_finding(list, gs_weighted_us(model, r) * (1 - share), r)
                               : NULL;
            if (f) describe_weak_type(model, r, strong, f);
        }
    }
    free(sorted.rows);
    free(is_fastest);
}

void gs_find_other_math(const gs_report_model *model, gs_finding_list *list) {
    const gs_result *last = NULL;
    for (gs_result_list group = {0}; gs_next_group(model, model->points, GS_BY_SERIES, &group);) {
        const gs_result *r = gs_fastest_of(group);
        gs_dtype math = r->problem.dtype;
        if (!gs_has_other_math(r) || !gs_parse_dtype(r->math, &math)) continue;
        /* Otherwise the rows of a fleet would repeat the finding for every device. */
        if (last && last->provider == r->provider && last->math == r->math &&
            gs_order_by(model, GS_BY_MACHINE | GS_BY_TYPES, last, r) == 0)
            continue;
        last = r;
        bool narrower = gs_dtypes[math].precision < gs_dtypes[r->problem.dtype].precision;
        gs_string *f = gs_new_finding(list, narrower, r);
        if (f)
            GS_ADD_SENTENCE(
                f, "%s%s is multiplied in %s, which %s. It is graded against the peak for %s%s.",
                gs_series_types_text(&r->problem).text, gs_setup_suffix(model, r), r->math,
                narrower ? "keeps fewer bits" : "gains no arithmetic speed from the narrow type",
                r->math,
                gs_has_measured_peak(r) && gs_multiplies_narrow_codes(math, r->problem.b_dtype)
                    ? " times narrower weights"
                    : "");
    }
}
