#include "report/scaling.h"

#include "base/intern_table.h"

#include <math.h>
#include <stdlib.h>

double gs_thread_count(const gs_result *r) {
    return gs_get_number(r->settings, "threads");
}

double gs_scaling_efficiency(const gs_result *first, const gs_result *r) {
    return first->time_us / r->time_us * gs_thread_count(first) / gs_thread_count(r);
}

typedef struct sorting {
    const gs_report_model *model;
    gs_varied varied;
    uint32_t *families; /* For each set-up. Those of a family differ only in what is varied. */
} sorting;

static void number_families(sorting *s) {
    gs_intern_table keys = {0};
    for (size_t i = 0; i < s->model->setup_count; i++) {
        const gs_result *r = s->model->setups[i].first;
        GS_STRING(key);
        json_t *varied = json_object();
        if (s->varied == GS_OVER_THREADS)
            json_object_set(varied, "threads", json_object_get(r->settings, "threads"));
        gs_add_settings(&key, r->settings, varied);
        json_decref(varied);
        const char *const same[] = {r->device,
                                    r->host,
                                    r->device_id,
                                    r->contender,
                                    r->timer,
                                    r->driver,
                                    s->varied == GS_OVER_THREADS ? r->cache : NULL};
        for (size_t part = 0; part < GS_COUNT(same); part++)
            gs_add(&key, " %p", (const void *)same[part]);
        s->families[i] = gs_add_key(&keys, gs_text(&key), key.length);
    }
    gs_intern_table_free(&keys);
}

static int by_series(const sorting *s, const gs_result *a, const gs_result *b) {
    int order = gs_order_by(s->model, GS_BY_CASE, a, b);
    if (!order)
        order = GS_ORDER(s->families[gs_setup_number(s->model, a)],
                         s->families[gs_setup_number(s->model, b)]);
    return order ? order : gs_order_by(s->model, GS_BY_MATH, a, b);
}

static int by_series_and_value(const void *left, const void *right, void *context) {
    const sorting *s = context;
    const gs_result *a = gs_result_at(left), *b = gs_result_at(right);
    int order = by_series(s, a, b);
    if (!order) order = GS_ORDER(gs_thread_count(a), gs_thread_count(b));
    return order ? order : gs_order_by(s->model, GS_BY_SETUP, a, b);
}

/* Two runs of one setting are a comparison, and no series. */
static bool has_each_value_once(gs_result_list rows, gs_varied varied) {
    if (varied == GS_OVER_CACHE_MODES && rows.count > GS_CACHE_COUNT) return false;
    for (size_t i = 1; i < rows.count; i++)
        if (varied == GS_OVER_THREADS
                ? !(gs_thread_count(rows.rows[i]) > gs_thread_count(rows.rows[i - 1]))
                : rows.rows[i]->cache == rows.rows[i - 1]->cache ||
                      rows.rows[i]->cache == rows.rows[0]->cache || !rows.rows[i]->cache ||
                      !rows.rows[0]->cache)
            return false;
    return true;
}

gs_scaling_series gs_find_scaling(const gs_report_model *model, gs_varied varied) {
    size_t count = model->by_case.count;
    sorting s = {model, varied, gs_allocate(model->setup_count, sizeof(uint32_t))};
    gs_scaling_series all = {.varied = varied, .rows = gs_allocate(count + 1, sizeof(gs_result *))};
    number_families(&s);
    for (size_t i = 0; i < count; i++)
        all.rows[i] = model->by_case.rows[i];
    qsort_r(all.rows, count, sizeof(gs_result *), by_series_and_value, &s);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_series(&s, all.rows[first], all.rows[end]) == 0)
            end++;
        gs_result_list rows = {all.rows + first, end - first};
        if (rows.count > 1 && has_each_value_once(rows, varied))
            GS_PUSH(all.series, all.capacity, all.count, rows);
    }
    free(s.families);
    return all;
}

void gs_scaling_free(gs_scaling_series *all) {
    free(all->series);
    free(all->rows);
    *all = (gs_scaling_series){0};
}

static const gs_result *last_of(gs_result_list series) {
    return series.rows[series.count - 1];
}

static bool have_same_value(const gs_result *a, const gs_result *b, gs_varied varied) {
    return varied == GS_OVER_THREADS ? gs_thread_count(a) == gs_thread_count(b)
                                     : a->cache == b->cache;
}

/* The series of one provider that have the same two ends as the longest one. */
static void add_mean(gs_string *text, const gs_scaling_series *all, gs_result_list longest,
                     const char *contender, size_t *cases) {
    const gs_result *first = longest.rows[0], *last = last_of(longest);
    double log_sum = 0;
    size_t count = 0;
    for (const gs_result_list *s = all->series; s < all->series + all->count; s++) {
        if (s->rows[0]->contender != contender ||
            !have_same_value(s->rows[0], first, all->varied) ||
            !have_same_value(last_of(*s), last, all->varied))
            continue;
        log_sum += log(s->rows[0]->time_us / last_of(*s)->time_us);
        count++;
    }
    if (count == 0) return;
    double speedup = exp(log_sum / (double)count);
    gs_add_item(text, ", and ", "%s is %s as fast", gs_text_or(contender, "the device"),
                gs_times_text(speedup).text);
    if (all->varied == GS_OVER_THREADS)
        gs_add(text, " (%.0f%% efficiency)",
               100 * speedup * gs_thread_count(first) / gs_thread_count(last));
    if (count > *cases) *cases = count;
}

void gs_add_scaling_conclusion(gs_string *text, const gs_scaling_series *all) {
    enum { MOST_PROVIDERS = 4 };
    if (all->count == 0) return;
    gs_result_list longest = all->series[0];
    for (size_t i = 1; i < all->count; i++)
        if (all->series[i].count > longest.count) longest = all->series[i];
    gs_intern_table providers = {0};
    GS_STRING(means);
    size_t cases = 0;
    for (size_t i = 0; i < all->count && providers.count < MOST_PROVIDERS; i++) {
        const char *contender = all->series[i].rows[0]->contender;
        uint32_t known = providers.count;
        if (gs_add_key(&providers, &contender, sizeof contender) == known)
            add_mean(&means, all, longest, contender, &cases);
    }
    gs_intern_table_free(&providers);
    const gs_result *first = longest.rows[0], *last = last_of(longest);
    if (all->varied == GS_OVER_THREADS)
        gs_add(text, "With %g threads in place of %g, ", gs_thread_count(last),
               gs_thread_count(first));
    else
        gs_add(text, "With --cache %s in place of %s, ", last->cache, first->cache);
    gs_add(text, "%s%s.", gs_text(&means), cases > 1 ? ", in the geometric mean of the cases" : "");
}
