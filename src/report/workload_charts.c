/* The charts of workloads: a sweep of tokens, the steps' totals, and each step's layers. */
#include "report/workloads.h"

#include <stdlib.h>

enum { MOST_TOTALS = 32, MOST_LAYERS = 12, FEWEST_FOR_CURVE = 3 };

/* In a report of one set-up, colours stand for types, and a step may have several. */
static int colour_of(const gs_workloads *w, const gs_step_time *t) {
    if (w->model) return w->model->setup_count > 1 ? gs_colour_of(w->model, t->first) : GS_INK;
    return gs_series_colour(
        gs_add_key((gs_intern_table *)&w->contenders, &t->contender, sizeof(char *)));
}

static const char *subtitle_of(const gs_workloads *w) {
    return w->model ? "GEMM time only" : "GEMM time only; predicted, not measured";
}

static void add_total(gs_string *text, const gs_workloads *w, const gs_step_times *s,
                      const gs_step_time *t) {
    if (t->timed > 0) {
        gs_add(text, "%s ms", gs_ms_per_step(&s->step, t).text);
        if (!w->model && gs_is_whole_step(&s->step, t))
            gs_add(text, " (%s)", gs_band_ms(&s->step, t).text);
        if (s->step.tokens > 0) gs_add(text, ", %s tokens/s", gs_tokens_per_s(&s->step, t).text);
        if (!isnan(t->over_best)) gs_add(text, ", %s", gs_over_best_text(t).text);
        if (t->borrowed_us > 0) gs_add(text, "; %s", gs_step_basis(t).text);
    }
    GS_STRING(remarks);
    gs_add_step_remarks(&remarks, &s->step, t);
    if (remarks.length) gs_add_item(text, "; ", "%s", gs_text(&remarks));
}

/* One contender's whole steps of one workload. */
typedef struct sweep_point {
    const gs_step_times *step;
    const gs_step_time *time;
    uint32_t curve;
} sweep_point;

static gs_point rate_of(const sweep_point *p) {
    double tokens = (double)p->step->step.tokens;
    return (gs_point){tokens, 1e6 * tokens / p->time->time_us};
}

static int by_curve(const void *left, const void *right) {
    const sweep_point *a = left, *b = right;
    int order = GS_ORDER(a->curve, b->curve);
    return order ? order : GS_ORDER(rate_of(a).x, rate_of(b).x);
}

static void draw_token_curve(gs_plot *plot, const gs_workloads *w, const sweep_point *points,
                             size_t count, bool names_workload) {
    gs_point *line = gs_allocate(count, sizeof *line);
    int colour = colour_of(w, points->time);
    for (size_t i = 0; i < count; i++) {
        GS_STRING(tooltip);
        gs_add_step_name(&tooltip, &points[i].step->step);
        gs_add(&tooltip, " (%s): ", points->time->contender);
        add_total(&tooltip, w, points[i].step, points[i].time);
        line[i] = rate_of(&points[i]);
        gs_begin_group(plot, colour, gs_text(&tooltip));
        gs_plot_mark(plot, line[i], (int)points->curve);
        gs_end_group(plot);
    }
    gs_begin_group(plot, colour, NULL);
    gs_plot_line(plot, line, count, GS_SOLID);
    gs_end_group(plot);
    GS_STRING(label);
    if (names_workload) gs_add(&label, "%s", points->step->step.workload);
    if (!names_workload || w->contenders.count > 1)
        gs_add_item(&label, ", ", "%s", points->time->contender);
    gs_label_line(plot, line[count - 1], colour, gs_text(&label));
    free(line);
}

static void draw_token_sweep(gs_gallery *gallery, const gs_workloads *w) {
    sweep_point *points = NULL;
    size_t count = 0, capacity = 0;
    gs_intern_table curves = {0};
    gs_chart_axis x = {.label = "tokens in a step", .spacing = GS_POWERS_OF_2},
                  y = {.label = "tokens/s", .spacing = GS_POWERS_OF_10};
    bool names_workload = false;
    for (const gs_step_times *s = w->steps; s < w->steps + w->count; s++)
        for (const gs_step_time *t = s->times; t < s->times + s->count; t++) {
            if (!s->step.tokens || !gs_is_whole_step(&s->step, t)) continue;
            const void *key[] = {s->step.workload, t->contender};
            GS_PUSH(points, capacity, count,
                    (sweep_point){s, t, gs_add_key(&curves, key, sizeof key)});
            gs_extend_axis(&x, rate_of(&points[count - 1]).x);
            gs_extend_axis(&y, rate_of(&points[count - 1]).y);
            names_workload |= s->step.workload != points->step->step.workload;
        }
    if (count > 0 && count >= FEWEST_FOR_CURVE * (size_t)curves.count &&
        gs_begin_chart(gallery, "Tokens per second against the size of a step", subtitle_of(w))) {
        qsort(points, count, sizeof *points, by_curve);
        gs_plot plot;
        gs_begin_plot(&plot, gallery, x, y);
        for (size_t first = 0, end = 0; first < count && points[first].curve < GS_COLOURS;
             first = end) {
            while (end < count && points[end].curve == points[first].curve)
                end++;
            draw_token_curve(&plot, w, points + first, end - first, names_workload);
        }
        gs_end_plot(&plot);
        if (curves.count > GS_COLOURS) gs_chart_note(gallery, "The table has the other set-ups.");
        gs_end_chart(gallery);
    }
    gs_intern_table_free(&curves);
    free(points);
}

static void draw_totals(gs_gallery *gallery, const gs_workloads *w) {
    double longest_us = 0;
    size_t count = 0, drawn = 0;
    for (const gs_step_times *s = w->steps; s < w->steps + w->count; s++)
        for (const gs_step_time *t = s->times; t < s->times + s->count; t++)
            if (count++ < MOST_TOTALS && gs_can_be_ranked(s, t))
                longest_us = fmax(longest_us, t->time_us);
    if (count < 2 || !gs_begin_chart(gallery, "The time of a step", subtitle_of(w))) return;
    gs_begin_bars(gallery);
    for (const gs_step_times *s = w->steps; s < w->steps + w->count && drawn < MOST_TOTALS; s++) {
        GS_STRING(name);
        gs_add_step_name(&name, &s->step);
        if (w->contenders.count > 1) gs_bar_heading(gallery, gs_text(&name));
        for (const gs_step_time *t = s->times; t < s->times + s->count && drawn < MOST_TOTALS;
             t++, drawn++) {
            GS_STRING(figures);
            add_total(&figures, w, s, t);
            gs_bar bar = {colour_of(w, t),
                          .to = gs_can_be_ranked(s, t) ? t->time_us / longest_us : 0,
                          .solid_to = t->floor_us / longest_us};
            gs_bar_line(gallery, w->contenders.count > 1 ? t->contender : gs_text(&name), &bar, 1,
                        "%s", gs_text(&figures));
        }
    }
    gs_end_bars(gallery);
    if (drawn < count) gs_chart_note(gallery, "The table has the other set-ups and steps.");
    gs_end_chart(gallery);
}

static size_t shown_count(const gs_step_times *s) {
    return (size_t)gs_min((int64_t)s->count, GS_COLOURS);
}

/* Steps of the same size invite comparison, so their layers share a scale. */
static double longest_layer_us(const gs_workloads *w, int64_t tokens) {
    double longest_us = 0;
    for (const gs_step_times *s = w->steps; s < w->steps + w->count; s++)
        for (size_t t = 0; t < shown_count(s) && s->step.tokens == tokens; t++)
            for (int i = 0; i < s->share_count && i < MOST_LAYERS; i++)
                longest_us = fmax(longest_us, s->times[t].shares[i].time_us);
    return longest_us;
}

static void draw_layer(gs_gallery *gallery, const gs_workloads *w, const gs_step_times *s,
                       int layer, double longest_us) {
    gs_string tooltips[GS_COLOURS] = {0};
    gs_bar bars[GS_COLOURS];
    GS_STRING(figures);
    for (size_t i = 0; i < shown_count(s); i++) {
        const gs_step_time *t = &s->times[i];
        const gs_share *share = &t->shares[layer];
        gs_short_text ms = gs_figure(share->time_us > 0 ? share->time_us * 1e-3 : NAN);
        gs_add(&tooltips[i], "%s (%s): %s ms, %s of the step", gs_text(&s->names[layer].text),
               t->contender, ms.text, gs_percent(100 * share->time_us / t->time_us).text);
        if (!t->cases_differ) gs_add(&tooltips[i], ", in %.0f launches", s->names[layer].launches);
        if (share->bound) gs_add(&tooltips[i], "; bound: %s", share->bound);
        bars[i] =
            (gs_bar){colour_of(w, t), .to = share->time_us / longest_us,
                     .solid_to = share->floor_us / longest_us, .tooltip = gs_text(&tooltips[i])};
        gs_add_item(&figures, " / ", "%s", ms.text);
    }
    gs_add(&figures, " ms");
    if (s->count == 1)
        gs_add(&figures, ", %s",
               gs_percent(100 * s->times->shares[layer].time_us / s->times->time_us).text);
    gs_bar_line(gallery, gs_text(&s->names[layer].text), bars, shown_count(s), "%s",
                gs_text(&figures));
    for (size_t i = 0; i < shown_count(s); i++)
        gs_string_free(&tooltips[i]);
}

static void draw_layers(gs_gallery *gallery, const gs_workloads *w, const gs_step_times *s) {
    GS_STRING(title);
    bool has_time = false;
    for (size_t i = 0; i < shown_count(s); i++)
        has_time |= s->times[i].timed > 0;
    if (!has_time || !gs_begin_chart(gallery, gs_add_step_name(&title, &s->step), subtitle_of(w)))
        return;
    double longest_us = longest_layer_us(w, s->step.tokens);
    if (w->contenders.count > 1) {
        gs_begin_key(gallery);
        for (size_t i = 0; i < shown_count(s); i++)
            gs_key_entry(gallery, colour_of(w, &s->times[i]), 2, s->times[i].contender);
        gs_end_key(gallery);
    }
    gs_begin_bars(gallery);
    for (int i = 0; i < s->share_count && i < MOST_LAYERS; i++)
        draw_layer(gallery, w, s, i, longest_us);
    gs_end_bars(gallery);
    if (s->share_count > MOST_LAYERS)
        gs_chart_note(gallery, "These are the %d layers that take longest.", MOST_LAYERS);
    if (s->count == 1) {
        GS_STRING(total);
        add_total(&total, w, s, s->times);
        gs_chart_note(gallery, "In all: %s.", gs_text(&total));
    }
    gs_end_chart(gallery);
}

void gs_draw_steps(gs_gallery *gallery, const void *workloads) {
    const gs_workloads *w = workloads;
    const char *about_bars =
        "A shorter bar is faster, and its pale part is the time beyond the hardware's "
        "limit. Steps with the same number of tokens have one scale.";
    gallery->heading = "Where a step's time goes";
    gallery->caption = gallery->part == GS_FIRST_CHART ? "Higher is faster." : about_bars;
    draw_token_sweep(gallery, w);
    gallery->caption = about_bars;
    /* The totals of a single step are already the page's headline figures. */
    if (w->count > 1) draw_totals(gallery, w);
    for (size_t i = 0; i < w->count; i++)
        draw_layers(gallery, w, &w->steps[i]);
    if (w->count == 1) draw_totals(gallery, w);
}

void gs_draw_workloads(gs_gallery *gallery, const void *model) {
    gs_workloads w;
    gs_find_workloads(model, &w);
    gs_draw_steps(gallery, &w);
    gs_workloads_free(&w);
}
