/* The roofline charts: TFLOPS against arithmetic intensity, under each type's limits. */
#include "base/intern_table.h"
#include "report/report.h"

enum { MOST_MARKS = 2500 };

/* The points of one type that share a peak. */
typedef struct roof {
    const gs_result *first;
    double tflops, gbps;
} roof;

typedef struct chart {
    const gs_report_model *model;
    gs_result_list points;
    roof roofs[GS_COLOURS];
    int roof_count;
} chart;

static bool share_roof(const gs_result *a, const gs_result *b) {
    bool same_peak = a->peak_tflops == b->peak_tflops ||
                     (gs_has_measured_peak(a) && gs_has_measured_peak(b)) ||
                     (isnan(a->peak_tflops) && isnan(b->peak_tflops));
    return same_peak && a->math == b->math &&
           gs_order_axes(&a->problem, &b->problem, GS_ROLE_TYPES) == 0;
}

/* Takes points only until the chart has as many roofs as it can label. */
static chart plan(const gs_report_model *model, gs_result_list points) {
    chart c = {.model = model, .points = {points.rows, 0}};
    for (; c.points.count < points.count; c.points.count++) {
        const gs_result *r = points.rows[c.points.count];
        int i = 0;
        while (i < c.roof_count && !share_roof(c.roofs[i].first, r))
            i++;
        if (i == GS_COLOURS) break;
        if (i == c.roof_count) c.roofs[c.roof_count++] = (roof){r, NAN, NAN};
        c.roofs[i].tflops = fmax(c.roofs[i].tflops, r->peak_tflops);
        c.roofs[i].gbps = fmax(c.roofs[i].gbps, r->peak_gbps);
    }
    return c;
}

static void draw_roof(gs_plot *plot, const chart *c, const roof *r) {
    if (isnan(r->tflops)) return;
    int colour = c->model->setup_count > 1 ? GS_INK : gs_colour_of(c->model, r->first);
    double slope = r->gbps / 1000;
    double start = isnan(slope) ? plot->x.low : fmax(plot->x.low, plot->y.low / slope);
    const gs_point line[] = {{start, fmin(r->tflops, start * slope)},
                             {isnan(slope) ? start : r->tflops / slope, r->tflops},
                             {plot->x.high, r->tflops}};
    /* Dashes let a roof at the same height show through. */
    int beneath = 0;
    for (const roof *other = c->roofs; other < r; other++)
        beneath += fabs(gs_place_of(plot, (gs_point){1, other->tflops}).y -
                        gs_place_of(plot, line[2]).y) < 1;
    GS_STRING(text);
    gs_add(&text, "%s: peak %.*g", gs_series_name(r->first).text, r->tflops < 100 ? 3 : 5,
           r->tflops);
    gs_label_line(plot, line[2], colour, gs_text(&text));
    if (!isnan(slope)) gs_add(&text, ", ridge %.1f", line[1].x);
    gs_begin_group(plot, GS_GREY, NULL);
    gs_plot_line(plot, line, 2, GS_SOLID);
    gs_end_group(plot);
    gs_begin_group(plot, colour, gs_text(&text));
    gs_plot_line(plot, line + 1, 2, (gs_stroke)gs_min(beneath, GS_DOTTED));
    gs_end_group(plot);
}

static int shape_of(const chart *c, const gs_result *r) {
    return (int)gs_series_number(c->model, r);
}

/* Of very many points, leaves out a mark that would hide behind one like it. Gives their number. */
static size_t draw_points(gs_plot *plot, const chart *c) {
    gs_intern_table taken = {0};
    size_t hidden = 0;
    for (size_t i = 0; i < c->points.count; i++) {
        const gs_result *r = c->points.rows[i];
        gs_point at = {r->intensity, r->tflops}, place = gs_place_of(plot, at);
        const int cell[] = {(int)place.x, (int)place.y / 5, gs_colour_of(c->model, r)};
        uint32_t known = taken.count;
        if (c->points.count > MOST_MARKS && gs_add_key(&taken, cell, sizeof cell) != known)
            hidden++;
        else
            gs_plot_result(plot, c->model, r, at, shape_of(c, r));
    }
    gs_intern_table_free(&taken);
    return hidden;
}

/* A roof's label names a type, so only set-ups and the types that have no roof need a key. */
static void draw_key(gs_gallery *gallery, const chart *c) {
    const gs_report_model *model = c->model;
    GS_STRING(text);
    size_t entries = 0;
    gs_begin_key(gallery);
    for (gs_result_list rows = {0};
         model->setup_count > 1 && gs_next_group(model, c->points, GS_BY_SETUP, &rows);) {
        const gs_result *r = rows.rows[0];
        if (entries++ < GS_COLOURS)
            gs_key_entry(gallery, gs_colour_of(model, r), shape_of(c, r), gs_setup_name(model, r));
    }
    for (const roof *r = c->roofs; r < c->roofs + c->roof_count; r++) {
        if (!isnan(r->tflops)) continue;
        gs_string_clear(&text);
        gs_add(&text, "%s: no known peak", gs_series_name(r->first).text);
        gs_key_entry(gallery, model->setup_count > 1 ? GS_INK : gs_colour_of(model, r->first),
                     shape_of(c, r->first), gs_text(&text));
    }
    gs_end_key(gallery);
    if (entries > GS_COLOURS)
        gs_chart_note(gallery, "Point at a mark for the names of the other set-ups.");
}

static void draw(gs_gallery *gallery, const chart *c, gs_chart_axis x, gs_chart_axis y) {
    const gs_result *first = c->points.rows[0];
    GS_STRING(title);
    GS_STRING(subtitle);
    double gbps = NAN;
    for (int i = 0; i < c->roof_count; i++)
        gbps = fmax(gbps, c->roofs[i].gbps);
    gs_add(&title, "Roofline of %s",
           c->model->setup_count > 1 ? gs_machine_name(c->model, first)
                                     : gs_text(&c->model->setups->title));
    if (c->model->setup_count > 1)
        gs_add(&subtitle, "%s", gs_series_types_text(&first->problem).text);
    if (gbps > 0)
        gs_add_item(&subtitle, "; ", "memory %.*g GB/s%s", gbps < 100 ? 3 : 5, gbps,
                    gs_has_measured_peak(first) ? "; peaks are the highest measured" : "");
    else
        gs_add_item(&subtitle, "; ", "the memory's peak is unknown");
    if (!gs_begin_chart(gallery, gs_text(&title), gs_text(&subtitle))) return;
    gs_plot plot;
    gs_begin_plot(&plot, gallery, x, y);
    for (int i = 0; i < c->roof_count; i++)
        draw_roof(&plot, c, &c->roofs[i]);
    size_t hidden = draw_points(&plot, c);
    gs_end_plot(&plot);
    draw_key(gallery, c);
    if (hidden) gs_chart_note(gallery, "%zu points behind others are left out.", hidden);
    gs_end_chart(gallery);
}

void gs_draw_rooflines(gs_gallery *gallery, const void *subject) {
    const gs_report_model *model = subject;
    gallery->heading = "Roofline";
    gallery->caption =
        "Each mark is a GEMM, and the closer it is to the line, the closer to the "
        "hardware's limit. The sloping part is the memory's bandwidth, and the level "
        "part is the arithmetic peak. With a warm cache a mark may lie above the slope.";
    gs_chart_axis x = {.label = "FLOP per byte", .spacing = GS_POWERS_OF_10},
                  y = {.label = "TFLOPS", .spacing = GS_POWERS_OF_10};
    for (size_t i = 0; i < model->points.count; i++) {
        const gs_result *r = model->points.rows[i];
        gs_extend_axis(&x, r->intensity);
        gs_extend_axis(&x, 1000 * r->peak_tflops / r->peak_gbps);
        gs_extend_axis(&y, r->tflops);
        gs_extend_axis(&y, r->peak_tflops);
    }
    unsigned keys = model->setup_count > 1 ? GS_BY_MACHINE | GS_BY_TYPES : GS_BY_MACHINE;
    for (gs_result_list group = {0}; gs_next_group(model, model->points, keys, &group);)
        for (gs_result_list rest = group; rest.count > 0;) {
            chart c = plan(model, rest);
            rest = (gs_result_list){rest.rows + c.points.count, rest.count - c.points.count};
            draw(gallery, &c, x, y);
        }
}
