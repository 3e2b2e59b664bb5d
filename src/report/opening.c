/* The top of a report: what it is about, what it concludes, and its main figures. */
#include "base/intern_table.h"
#include "report/report.h"
#include "report/scaling.h"
#include "report/standings.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FIGURES = 5 };

/* The names that the rows have, as "A", "A and B", or "5 things". Of a name, only what comes before
 * `end` counts. Gives their number. */
static uint32_t add_names(gs_string *text, const gs_result *rows, size_t count,
                          const char *(*name_of)(const gs_result *), const char *end,
                          const char *things) {
    gs_intern_table met = {0};
    GS_STRING(names);
    for (const gs_result *r = rows; r < rows + count; r++) {
        const char *name = name_of(r), *cut = name && end ? strstr(name, end) : NULL;
        size_t length = cut ? (size_t)(cut - name) : name ? strlen(name) : 0;
        uint32_t known = met.count;
        if (name && gs_add_key(&met, name, length) == known && known < 2)
            gs_add_item(&names, " and ", "%.*s", (int)length, name);
    }
    uint32_t distinct = met.count;
    if (distinct > 2)
        gs_add(text, "%u %s", distinct, things);
    else
        gs_add(text, "%s", gs_text(&names));
    gs_intern_table_free(&met);
    return distinct;
}

static const char *workload_of(const gs_result *r) {
    return r->problem.step.workload;
}

static const char *device_of(const gs_result *r) {
    return gs_text_or(r->device, "an unnamed device");
}

bool gs_add_workload_names(gs_string *text, const gs_result *rows, size_t count) {
    return add_names(text, rows, count, workload_of, ", as ", "workloads") > 0;
}

static void write_title(gs_page *page, const gs_report_model *model) {
    const gs_collection *all = model->all;
    GS_STRING(title);
    gs_add(&title, "GEMM report: ");
    if (gs_add_workload_names(&title, all->rows, all->count)) gs_add(&title, " on ");
    if (model->machine_count == 1)
        gs_add(&title, "%s", gs_machine_name(model, all->rows));
    else
        add_names(&title, all->rows, all->count, device_of, NULL, "models of device");
    gs_begin_page(page, gs_text(&title));
}

static void write_sources(gs_page *page, const gs_report_model *model) {
    enum { MOST_FILES = 6 };
    const gs_collection *all = model->all;
    GS_STRING(counts);
    GS_STRING(files);
    GS_STRING(rest);
    for (gs_outcome status = 0; status < GS_OUTCOMES; status++)
        if (model->counts[status])
            gs_add_item(&counts, ", ", "%zu %s", model->counts[status], gs_outcome_names[status]);
    const char *first = "", *last = "";
    size_t file_count = 0;
    for (const gs_result *r = all->rows; r < all->rows + all->count; r++) {
        if (r->date[0] && (!first[0] || strcmp(r->date, first) < 0)) first = r->date;
        if (strcmp(r->date, last) > 0) last = r->date;
        if (r->file && (r == all->rows || r->file != r[-1].file) && file_count++ < MOST_FILES)
            gs_add_item(&files, ", ", "%s", basename(r->file));
    }
    if (file_count > MOST_FILES) gs_add(&files, " and %zu more", file_count - MOST_FILES);
    if (first[0])
        gs_add(&rest, " Measured %s%s%s.", first, strcmp(first, last) != 0 ? " to " : "",
               strcmp(first, last) != 0 ? last : "");
    if (model->setup_count == 1 && all->rows->contender)
        gs_add(&rest, " The provider is %s.", all->rows->contender);
    gs_small_print(page, "%zu row%s%s%s: %s.%s", all->count, gs_plural((int64_t)all->count),
                   files.length ? " from " : "", gs_text(&files), gs_text(&counts), gs_text(&rest));
}

static void write_faults(gs_page *page, const gs_report_model *model) {
    size_t wrong = model->counts[GS_OUTCOME_WRONG], failed = model->counts[GS_OUTCOME_FAILED];
    if (wrong + failed == 0) return;
    GS_STRING(text);
    if (wrong) gs_add(&text, "%zu gave a wrong result", wrong);
    if (failed) gs_add_item(&text, " and ", "%zu crashed, hung or reported an error", failed);
    GS_STRING(sentence);
    gs_add(&sentence, "%s: of %zu row%s, %s. No figure on this page counts %s.",
           wrong ? "Wrong results" : "Failures", model->all->count,
           gs_plural((int64_t)model->all->count), gs_text(&text),
           wrong + failed == 1 ? "it" : "them");
    gs_verdict(page, GS_BAD, gs_text(&sentence));
}

/* Whether the set-ups are one provider on one device, run in several ways. */
static bool has_one_contender(const gs_report_model *model) {
    const gs_result *first = model->setups->first;
    for (const gs_setup *s = model->setups; s < model->setups + model->setup_count; s++)
        if (s->first->contender != first->contender || s->first->device != first->device)
            return false;
    return true;
}

/* Different kinds of device have different timers, but one device should keep to one. */
static bool has_mixed_timers(const gs_report_model *model) {
    gs_map timers = {0};
    bool is_mixed = false;
    for (const gs_setup *s = model->setups; s < model->setups + model->setup_count; s++) {
        const gs_result *r = s->first, **known = gs_map_value(&timers, &r->device, sizeof r->device,
                                                              sizeof(gs_result *));
        if (!(s->time_us > 0)) continue;
        is_mixed |= *known && (*known)->timer != r->timer;
        *known = r;
    }
    gs_map_free(&timers);
    return is_mixed;
}

static void add_comparison(gs_string *text, const gs_report_model *model) {
    if (has_mixed_timers(model)) {
        gs_add(text, "No ranking: one device was measured with different timers, so a shorter time "
                     "may not be a faster GEMM.");
        return;
    }
    for (gs_varied varied = 0; varied <= GS_OVER_CACHE_MODES && has_one_contender(model);
         varied++) {
        gs_scaling_series all = gs_find_scaling(model, varied);
        if (all.count && text->length) gs_add(text, " ");
        gs_add_scaling_conclusion(text, &all);
        gs_scaling_free(&all);
    }
    if (text->length) return;
    gs_standings standings = gs_rank_setups(model);
    gs_add_standings(text, &standings);
    gs_standings_free(&standings);
}

/* All the GEMMs' time against all their limits, so that each counts by the time that it takes. */
static gs_tone add_grade(gs_string *text, const gs_report_model *model) {
    const double high_share = 0.8, impossible_share = 1.25;
    double time_us = 0, floor_us = 0, memory_us = 0, launch_us = 0;
    size_t graded = 0;
    for (size_t i = 0; i < model->points.count; i++) {
        const gs_result *r = model->points.rows[i];
        double us = gs_weighted_us(model, r);
        if (isnan(gs_share_of_limit(r))) continue;
        graded++;
        time_us += us;
        floor_us += us * gs_share_of_limit(r);
        memory_us += gs_is_memory_bound(r) ? us : 0;
        launch_us += gs_order_texts(r->bound, "launch") == 0 ? us : 0;
    }
    if (graded == 0) {
        gs_add(text, model->points.count
                         ? "Not graded: the device's peaks for these types are unknown."
                         : "No speed to report: no GEMM has a time.");
        return GS_DOUBTFUL;
    }
    double share = floor_us / time_us, compute_us = time_us - memory_us - launch_us;
    double most_us = fmax(compute_us, fmax(memory_us, launch_us));
    gs_add(text, "%s: ",
           share > impossible_share ? "Above the hardware's limit, so a time or a peak is wrong"
           : share >= high_share    ? "Near the hardware's limit"
           : share >= GS_LOW_SHARE_OF_LIMIT ? "Below the hardware's limit"
                                            : "Far below the hardware's limit");
    if (model->points.count == 1)
        gs_add(text, "the GEMM runs");
    else if (graded < model->points.count)
        gs_add(text, "weighted by time, the %zu of %zu GEMMs that have a known peak run", graded,
               model->points.count);
    else
        gs_add(text, "weighted by time, the %zu GEMMs run", graded);
    gs_add(text, " at %.0f%% of the speed that the hardware allows. The limit is %s", 100 * share,
           most_us == memory_us   ? "the memory's bandwidth"
           : most_us == launch_us ? "the cost of a launch"
                                  : "the arithmetic peak");
    if (most_us < 0.995 * time_us) gs_add(text, " for %.0f%% of the time", 100 * most_us / time_us);
    gs_add(text, ".");
    if (share > impossible_share) return GS_BAD;
    return share >= high_share              ? GS_GOOD
           : share >= GS_LOW_SHARE_OF_LIMIT ? GS_NEUTRAL
                                            : GS_DOUBTFUL;
}

/* A memory-bound case is measured by its bandwidth: its share of the arithmetic peak says nothing.
 */
static void write_rate(gs_page *page, const gs_report_model *model, const gs_result *r,
                       bool may_be_in_gbps) {
    bool by_memory = gs_is_memory_bound(r);
    double percent = by_memory ? 100 * gs_share_of_limit(r) : r->mfu_percent;
    GS_STRING(text);
    if (gs_setup_suffix(model, r)[0]) gs_add(&text, "%s: ", gs_setup_name(model, r));
    if (percent > 0)
        gs_add(&text, "%.*f%% of the %s, in ", percent < 9.95, percent,
               by_memory ? "bandwidth" : "peak");
    gs_headline_figure(page, GS_NEUTRAL,
                       gs_figure(by_memory && may_be_in_gbps ? r->gbps : r->tflops).text,
                       by_memory && may_be_in_gbps ? "GB/s" : "TFLOPS", "%s%s", gs_text(&text),
                       gs_case_name(r).text);
}

static int fastest_first(const void *a, const void *b) {
    int order = GS_ORDER(gs_result_at(b)->tflops, gs_result_at(a)->tflops);
    return order ? order : GS_ORDER(gs_result_at(a), gs_result_at(b));
}

/* The best of each type and set-up, and the best bandwidth if none of those shows one. */
static void write_rates(gs_page *page, const gs_report_model *model) {
    if (model->points.count == 0) return;
    const gs_result *bests[MOST_FIGURES + 1], *streaming = NULL;
    size_t count = 0;
    for (gs_result_list series = {0}; gs_next_group(model, model->points, GS_BY_SERIES, &series);) {
        bests[count++] = gs_fastest_of(series);
        qsort(bests, count, sizeof(gs_result *), fastest_first);
        count -= count > MOST_FIGURES;
    }
    for (size_t i = 0; i < model->points.count; i++) {
        const gs_result *r = model->points.rows[i];
        if (gs_is_memory_bound(r) && (!streaming || r->gbps > streaming->gbps)) streaming = r;
    }
    /* The figures of rival set-ups need one unit. */
    bool are_memory_bound = true;
    for (size_t i = 0; i < count; i++)
        are_memory_bound &= gs_is_memory_bound(bests[i]);
    gs_begin_figures(page);
    for (size_t i = 0; i < count; i++) {
        write_rate(page, model, bests[i], are_memory_bound || model->setup_count == 1);
        if (gs_is_memory_bound(bests[i])) streaming = NULL;
    }
    if (streaming && model->setup_count == 1) write_rate(page, model, streaming, true);
    gs_end_figures(page);
}

void gs_write_opening(gs_page *page, const gs_report_model *model) {
    write_title(page, model);
    write_sources(page, model);
    write_faults(page, model);
    if (gs_write_account_answer(page, model->account)) return;
    GS_STRING(verdict);
    gs_tone tone = GS_NEUTRAL;
    if (model->setup_count > 1) add_comparison(&verdict, model);
    if (verdict.length == 0) tone = add_grade(&verdict, model);
    gs_verdict(page, tone, gs_text(&verdict));
    if (!gs_write_step_figures(page, model)) write_rates(page, model);
}
