/* A measured GPU against the times that others measured on GPUs of its model. */
#include "base/stats.h"
#include "model/devices/expected.h"
#include "report/findings.h"
#include "report/report.h"

#include <math.h>
#include <string.h>

/* One in five measurements lies outside the band by chance, so a finding needs most of several. */
enum { FEWEST_CASES_FOR_FINDING = 3 };

typedef struct usual_times {
    size_t cases, faster, slower; /* The last two lie outside the band. */
    double median_ratio, slowest_ratio, stake_us;
    const gs_result *slowest;
    gs_expected slowest_expected;
} usual_times;

/* The tables hold plain products as a GPU's own clock times them. A borrowed time says too little
 * to judge a device by. */
static bool is_comparable(const gs_result *r) {
    const gs_case *c = &r->problem;
    return r->spec && c->op == GS_OP_GEMM && gs_ran_plainly(r) && !gs_has_other_math(r) &&
           r->timer && (strcmp(r->timer, "trace") == 0 || strcmp(r->timer, "event") == 0);
}

/* `run` times the product alone, so quantising A is taken out. */
static gs_expected usual_time_of(const gs_result *r) {
    gs_call_context context = {.groups_hit = 1,
                               .may_stay_in_cache = r->cache && strcmp(r->cache, "warm") == 0};
    gs_expected e = gs_expect_under(r->spec, &r->problem, &context);
    e.us -= e.quantise_us;
    e.low_us -= e.quantise_us;
    e.high_us -= e.quantise_us;
    return e;
}

static usual_times compare_with_usual(const gs_report_model *model, gs_result_list series) {
    usual_times t = {0};
    gs_series ratios = {0};
    for (size_t i = 0; i < series.count; i++) {
        const gs_result *r = series.rows[i];
        if (!is_comparable(r)) continue;
        gs_expected e = usual_time_of(r);
        if (isnan(e.us) || !gs_is_own_source(&e.source)) continue;
        double ratio = r->time_us / e.us;
        gs_series_add(&ratios, ratio);
        t.faster += r->time_us < e.low_us;
        t.slower += r->time_us > e.high_us;
        if (r->time_us > e.high_us)
            t.stake_us += gs_calls_in_workloads(model, r) * (r->time_us - e.us);
        if (ratio <= t.slowest_ratio) continue;
        t.slowest = r;
        t.slowest_ratio = ratio;
        t.slowest_expected = e;
    }
    t.cases = ratios.count;
    if (t.cases > 0) t.median_ratio = gs_estimate_median(ratios.values, ratios.count).median;
    gs_series_free(&ratios);
    return t;
}

void gs_find_slower_than_usual(const gs_report_model *model, gs_finding_list *list) {
    for (gs_result_list series = {0}; gs_next_group(model, model->points, GS_BY_SERIES, &series);) {
        usual_times t = compare_with_usual(model, series);
        if (t.slower < FEWEST_CASES_FOR_FINDING || 2 * t.slower <= t.cases) continue;
        gs_string *f = gs_new_finding(list, t.stake_us, t.slowest);
        if (f)
            GS_ADD_SENTENCE(f,
                            "%s%s takes %.2f times as long as is usual for the %s, in the median. "
                            "%zu of %zu cases are slower than the usual band.",
                            gs_series_name(t.slowest).text, gs_setup_suffix(model, t.slowest),
                            t.median_ratio, t.slowest->spec->name, t.slower, t.cases);
    }
}

static void begin_section(gs_page *page, const gs_report_model *model) {
    gs_heading(page, "Against the usual times");
    gs_small_print(page,
                   "Each measured time over the time expected of that model of GPU; above 1 is "
                   "slower. The band holds 80%% of the times that others measured on it, as short "
                   "bursts of linear layers (%s).",
                   gs_fits_credit);
    GS_STRING(headings);
    gs_add(&headings,
           "%s<Type|Median ratio|Cases|Faster|In the band|Slower|<Slowest case|"
           "Its µs|Expected µs",
           model->setup_count > 1 ? "<Set-up|" : "");
    gs_begin_table(page, gs_text(&headings), model->setup_count > GS_FEW_LINES);
}

void gs_write_usual_times(gs_page *page, const gs_report_model *model) {
    size_t lines = 0;
    for (gs_result_list series = {0}; gs_next_group(model, model->points, GS_BY_SERIES, &series);) {
        usual_times t = compare_with_usual(model, series);
        if (!t.slowest) continue;
        if (lines++ == 0) begin_section(page, model);
        if (model->setup_count > 1) gs_cell(page, "%s", gs_setup_name(model, t.slowest));
        gs_cell(page, "%s", gs_series_name(t.slowest).text);
        gs_cell(page, "%.2f", t.median_ratio);
        gs_cell(page, "%zu", t.cases);
        gs_cell(page, "%zu", t.faster);
        gs_cell(page, "%zu", t.cases - t.faster - t.slower);
        gs_cell(page, "%zu", t.slower);
        gs_cell(page, "%s", gs_shape_as_run(t.slowest).text);
        gs_cell(page, "%s", gs_figure(t.slowest->time_us).text);
        gs_cell(page, "%s", gs_figure(t.slowest_expected.us).text);
    }
    if (lines > 0) gs_end_table(page);
}
