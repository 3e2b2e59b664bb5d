/* The charts of sweeps: the rate against M, and the speedup against threads. */
#include "report/report.h"
#include "report/scaling.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_MARKS = 48, FEW_CURVES = 6 };

void gs_plot_result(gs_plot *plot, const gs_report_model *model, const gs_result *r, gs_point at,
                    int shape) {
    GS_STRING(tooltip);
    gs_add_tooltip(&tooltip, model, r);
    gs_begin_group(plot, gs_colour_of(model, r), gs_text(&tooltip));
    gs_plot_mark(plot, at, shape);
    gs_end_group(plot);
}

typedef struct chart {
    const gs_report_model *model;
    gs_result_list curves[GS_COLOURS];
    size_t count;
    unsigned varied; /* The GS_BY_ keys in which its curves differ. */
} chart;

static int order_weights(const gs_report_model *model, gs_result_list a, gs_result_list b) {
    if (!gs_is_of_cubes(a) && !gs_is_of_cubes(b))
        return gs_order_by(model, GS_BY_WEIGHTS, a.rows[0], b.rows[0]);
    int order = GS_ORDER(gs_is_of_cubes(a), gs_is_of_cubes(b));
    return order ? order : GS_ORDER(a.rows[0]->problem.layout, b.rows[0]->problem.layout);
}

static unsigned differences(const gs_report_model *model, gs_result_list a, gs_result_list b) {
    unsigned keys = order_weights(model, a, b) ? GS_BY_WEIGHTS : 0;
    for (unsigned key = GS_BY_MACHINE; key <= GS_BY_MATH; key *= 2)
        keys |= gs_order_by(model, key, a.rows[0], b.rows[0]) ? key : 0;
    return keys;
}

/* The parts of a curve's name that keys asks for. */
static void add_name(gs_string *name, const gs_report_model *model, gs_result_list curve,
                     unsigned keys) {
    const gs_result *first = curve.rows[0];
    if (keys & GS_BY_TYPES) gs_add(name, "%s", gs_series_types_text(&first->problem).text);
    if (keys & GS_BY_WEIGHTS) gs_add_item(name, ", ", "%s", gs_curve_name(curve).text);
    if (keys & GS_BY_SETUP) gs_add_item(name, ", ", "%s", gs_setup_name(model, first));
}

static void add_label(gs_string *name, const chart *c, gs_result_list curve) {
    const gs_result *first = curve.rows[0];
    add_name(name, c->model, curve,
             c->varied & ~(GS_BY_MATH | GS_BY_MACHINE) ? c->varied : GS_BY_TYPES);
    if (gs_has_other_math(first)) gs_add(name, " as %s", first->math);
    gs_short_text fallbacks = gs_fallbacks_text(first);
    for (size_t i = 1; i < curve.count; i++)
        if (strcmp(gs_fallbacks_text(curve.rows[i]).text, fallbacks.text) != 0)
            fallbacks.text[0] = '\0';
    if (fallbacks.text[0]) gs_add(name, " (%s)", fallbacks.text);
}

static gs_point point_of(const gs_result *r) {
    return (gs_point){(double)r->problem.m, r->tflops};
}

/* The band is the 95% interval. */
static void draw_curve(gs_plot *plot, const chart *c, size_t number) {
    gs_result_list curve = c->curves[number];
    gs_point *line = gs_allocate(3 * curve.count, sizeof *line), *band = line + curve.count;
    bool has_band = true;
    for (size_t i = 0; i < curve.count; i++) {
        const gs_result *r = curve.rows[i];
        line[i] = point_of(r);
        band[i] = (gs_point){line[i].x, r->tflops * r->time_us / r->ci_low_us};
        band[2 * curve.count - 1 - i] =
            (gs_point){line[i].x, r->tflops * r->time_us / r->ci_high_us};
        has_band &= r->ci_low_us > 0 && r->ci_high_us > 0;
    }
    int colour = gs_colour_of(c->model, curve.rows[0]), alike = 0;
    for (size_t i = 0; i < number; i++)
        alike += gs_colour_of(c->model, c->curves[i].rows[0]) == colour;
    gs_begin_group(plot, colour, NULL);
    if (has_band) gs_plot_area(plot, band, 2 * curve.count, 0.2);
    gs_plot_line(plot, line, curve.count, alike % GS_GUIDE);
    gs_end_group(plot);
    for (size_t i = 0; i < curve.count; i += (curve.count + MOST_MARKS - 1) / MOST_MARKS)
        gs_plot_result(plot, c->model, curve.rows[i], line[i], (int)number);
    GS_STRING(label);
    add_label(&label, c, curve);
    gs_label_line(plot, line[curve.count - 1], colour, gs_text(&label));
    free(line);
}

static double limit_of(const gs_result *r) {
    return r->tflops / gs_share_of_limit(r);
}

/* Only where all the chart's curves have the same limit. */
static void draw_limit(gs_plot *plot, const chart *c) {
    gs_result_list curve = c->curves[0];
    if (c->varied & ~GS_BY_SETUP || isnan(limit_of(curve.rows[curve.count - 1]))) return;
    for (size_t i = 1; i < c->count; i++)
        if (c->curves[i].rows[0]->cache != curve.rows[0]->cache) return;
    gs_point *line = gs_allocate(curve.count, sizeof *line);
    for (size_t i = 0; i < curve.count; i++)
        line[i] = (gs_point){point_of(curve.rows[i]).x, limit_of(curve.rows[i])};
    gs_begin_group(plot, GS_INK, NULL);
    gs_plot_line(plot, line, curve.count, GS_GUIDE);
    gs_end_group(plot);
    gs_label_line(plot, line[curve.count - 1], GS_INK, "the limit");
    free(line);
}

/* If there are more curves than colours, takes evenly spaced ones. */
static void draw_chart(gs_gallery *gallery, const gs_report_model *model,
                       const gs_result_list *curves, size_t count, const gs_chart_axis axes[2]) {
    chart c = {.model = model, .count = (size_t)gs_min((int64_t)count, GS_COLOURS)};
    for (size_t i = 0; i < c.count; i++) {
        c.curves[i] = curves[count > GS_COLOURS ? i * (count - 1) / (GS_COLOURS - 1) : i];
        c.varied |= differences(model, c.curves[0], c.curves[i]);
    }
    const gs_setup *setup = gs_setup_of(model, curves->rows[0]);
    GS_STRING(title);
    add_name(&title, model, *curves, ~c.varied & (GS_BY_TYPES | GS_BY_WEIGHTS));
    if (!gs_begin_chart(
            gallery, title.length ? gs_text(&title) : gallery->heading,
            c.varied & GS_BY_MACHINE
                ? ""
                : gs_text(c.varied & GS_BY_SETUP ? &setup->machine_name : &setup->title)))
        return;
    gs_plot plot;
    gs_begin_plot(&plot, gallery, axes[0], axes[1]);
    draw_limit(&plot, &c);
    for (size_t i = 0; i < c.count; i++)
        draw_curve(&plot, &c, i);
    gs_end_plot(&plot);
    if (count > c.count) gs_chart_note(gallery, "These are %zu of %zu curves.", c.count, count);
    gs_end_chart(gallery);
}

/* A linear scale would flatten the slower curves if the fastest is far above them. */
static void choose_axes(const gs_report_model *model, gs_chart_axis axes[2]) {
    gs_chart_axis tops = {0};
    axes[0] = (gs_chart_axis){.label = "M", .spacing = GS_POWERS_OF_2};
    axes[1] = (gs_chart_axis){.label = "TFLOPS"};
    for (const gs_result_list *c = model->curves; c < model->curves + model->curve_count; c++) {
        gs_extend_axis(&tops, gs_fastest_of(*c)->tflops);
        for (size_t i = 0; i < c->count; i++) {
            gs_extend_axis(&axes[0], point_of(c->rows[i]).x);
            gs_extend_axis(&axes[1], c->rows[i]->tflops);
            gs_extend_axis(&axes[1], limit_of(c->rows[i]));
        }
    }
    if (axes[1].high > 20 * tops.low) axes[1].spacing = GS_POWERS_OF_10;
}

/* The curves of one chart differ in what the page's colours stand for. */
static int order_charts(const gs_report_model *model, gs_result_list a, gs_result_list b) {
    int order = model->setup_count > 1 ? gs_order_by(model, GS_BY_TYPES, a.rows[0], b.rows[0]) : 0;
    return order ? order : order_weights(model, a, b);
}

static int by_chart(const void *left, const void *right, void *model) {
    const gs_result_list *a = left, *b = right;
    int order = order_charts(model, *a, *b);
    return order ? order : gs_order_by(model, GS_BY_SERIES, a->rows[0], b->rows[0]);
}

/* A few curves, which differ in their weights or in their series, but not in both. */
static bool fit_one_chart(const gs_report_model *model) {
    unsigned varied = 0;
    for (size_t i = 1; i < model->curve_count && i < FEW_CURVES; i++)
        varied |= differences(model, model->curves[0], model->curves[i]);
    return model->curve_count <= FEW_CURVES &&
           (varied == GS_BY_WEIGHTS || !(varied & GS_BY_WEIGHTS));
}

bool gs_is_one_sweep(const gs_report_model *model) {
    size_t points = 0;
    for (size_t i = 0; i < model->curve_count; i++) {
        if (model->curves[i].count < 3) return false;
        points += model->curves[i].count;
    }
    return fit_one_chart(model) && points >= model->points.count;
}

void gs_draw_curves(gs_gallery *gallery, const void *subject) {
    const gs_report_model *model = subject;
    size_t count = model->curve_count;
    if (count == 0) return;
    gallery->heading = "Rate against M";
    gallery->caption =
        "Higher is faster. All charts against M have one scale. A band is a 95% interval.";
    gs_chart_axis axes[2];
    choose_axes(model, axes);
    gs_result_list *curves =
        memcpy(gs_allocate(count, sizeof *curves), model->curves, count * sizeof *curves);
    qsort_r(curves, count, sizeof *curves, by_chart, (void *)model);
    bool is_one_series = gs_order_by(model, GS_BY_SERIES, model->curves[0].rows[0],
                                     model->curves[count - 1].rows[0]) == 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        if (is_one_series || fit_one_chart(model))
            end = (size_t)gs_min((int64_t)count, (int64_t)first + FEW_CURVES);
        else
            while (end < count && order_charts(model, curves[first], curves[end]) == 0)
                end++;
        draw_chart(gallery, model, curves + first, end - first, axes);
    }
    free(curves);
}

static gs_point speedup_of(gs_result_list series, size_t i) {
    return (gs_point){gs_thread_count(series.rows[i]),
                      series.rows[0]->time_us / series.rows[i]->time_us};
}

/* What a label must name, besides the shape. */
typedef struct varied_traits {
    bool provider, types, cache;
} varied_traits;

static void draw_speedup(gs_plot *plot, const gs_report_model *model, gs_result_list series,
                         int number, const varied_traits *varied) {
    const gs_result *last = series.rows[series.count - 1];
    gs_point *line = gs_allocate(series.count, sizeof *line);
    for (size_t i = 0; i < series.count; i++)
        line[i] = speedup_of(series, i);
    gs_begin_group(plot, GS_INK, NULL);
    gs_plot_line(plot, line, series.count, GS_SOLID);
    gs_end_group(plot);
    for (size_t i = 0; i < series.count; i++)
        gs_plot_result(plot, model, series.rows[i], line[i], number);
    GS_STRING(label);
    if (varied->provider) gs_add(&label, "%s", gs_text_or(last->contender, ""));
    if (varied->types) gs_add_item(&label, ", ", "%s", gs_arithmetic_name(last).text);
    gs_add_item(&label, ", ", "%s", gs_shape_as_run(last).text);
    if (varied->cache) gs_add(&label, ", %s", gs_text_or(last->cache, ""));
    gs_add(&label, ": %.0f%%", 100 * gs_scaling_efficiency(series.rows[0], last));
    gs_label_line(plot, line[series.count - 1], GS_INK, gs_text(&label));
    free(line);
}

void gs_draw_scaling(gs_gallery *gallery, const void *subject) {
    enum { LINES = 5 };
    const gs_report_model *model = subject;
    gs_scaling_series all = gs_find_scaling(model, GS_OVER_THREADS);
    gallery->heading = "Speedup against threads";
    gallery->caption = "The speed over that with the fewest threads. A label ends with the scaling "
                       "efficiency: the share of the ideal speedup that the most threads reach.";
    gs_chart_axis x = {.label = "threads", .spacing = GS_POWERS_OF_2},
                  y = {.label = "speedup", .spacing = GS_POWERS_OF_2, .suffix = "x"};
    varied_traits varied = {0};
    for (const gs_result_list *s = all.series; s < all.series + all.count; s++)
        for (size_t i = 0; i < s->count; i++) {
            const gs_result *r = s->rows[i], *first = all.series->rows[0];
            varied.provider |= r->contender != first->contender;
            varied.types |= gs_order_by(model, GS_BY_TYPES | GS_BY_MATH, r, first) != 0;
            varied.cache |= r->cache != first->cache;
            gs_extend_axis(&x, speedup_of(*s, i).x);
            gs_extend_axis(&y, speedup_of(*s, i).y);
        }
    const gs_point ideal[] = {{x.low, 1}, {x.high, x.high / x.low}};
    gs_extend_axis(&y, ideal[1].y);
    for (size_t first = 0; first < all.count; first += LINES) {
        if (!gs_begin_chart(gallery, gallery->heading,
                            varied.types ? "" : gs_arithmetic_name(all.series[first].rows[0]).text))
            continue;
        gs_plot plot;
        gs_begin_plot(&plot, gallery, x, y);
        gs_begin_group(&plot, GS_GREY, NULL);
        gs_plot_line(&plot, ideal, 2, GS_GUIDE);
        gs_end_group(&plot);
        gs_label_line(&plot, ideal[1], GS_GREY, "ideal");
        for (size_t i = first; i < all.count && i < first + LINES; i++)
            draw_speedup(&plot, model, all.series[i], (int)(i - first), &varied);
        gs_end_plot(&plot);
        gs_end_chart(gallery);
    }
    gs_scaling_free(&all);
}
