/* Rate against intensity, under the roofs. */
#include "report/charts.h"

#include <math.h>
#include <string.h>

enum { MOST_MARKS = 2500 };

/* The points of one type that share a peak. */
typedef struct roof {
    const gs_result *first;
    double tflops, gbps;
} roof;

typedef struct plot {
    const gs_study *study;
    gs_span points;
    roof roofs[GS_COLOURS];
    int roof_count;
    uint32_t
        setups[GS_SHAPES_OF_MARK + 1]; /* With the last, there are too many for a shape each. */
    int setup_count;
    gs_axis x, y;
} plot;

static bool is_measured(const gs_result *r) {
    return r->peak_source && strcmp(r->peak_source, "measured") == 0;
}

static bool share_roof(const gs_result *a, const gs_result *b) {
    bool same_peak = a->peak_tflops == b->peak_tflops || (is_measured(a) && is_measured(b)) ||
                     (isnan(a->peak_tflops) && isnan(b->peak_tflops));
    return same_peak && a->math == b->math && gs_order_types(&a->problem, &b->problem) == 0;
}

static int roof_of(const plot *p, const gs_result *r) {
    int i = 0;
    while (i < p->roof_count && !share_roof(p->roofs[i].first, r))
        i++;
    return i;
}

static int shape_of(const plot *p, const gs_result *r) {
    int i = 0;
    while (i < p->setup_count && p->setups[i] != gs_setup_number(p->study, r))
        i++;
    return i;
}

/* Takes as many of the points as there are colours for. */
static plot plan(const gs_study *study, gs_span points) {
    plot p = {.study = study,
              .points = {points.rows, 0},
              .x = {"FLOP per byte", GS_POWERS_OF_10, 0, 0, 0, 0},
              .y = {"TFLOPS", GS_POWERS_OF_10, 0, 0, 0, 0}};
    for (; p.points.count < points.count; p.points.count++) {
        const gs_result *r = points.rows[p.points.count];
        int i = roof_of(&p, r);
        if (i == GS_COLOURS) break;
        if (i == p.roof_count) p.roofs[p.roof_count++] = (roof){r, NAN, NAN};
        p.roofs[i].tflops = fmax(p.roofs[i].tflops, r->peak_tflops);
        p.roofs[i].gbps = fmax(p.roofs[i].gbps, r->peak_gbps);
        if (shape_of(&p, r) == p.setup_count && p.setup_count <= GS_SHAPES_OF_MARK)
            p.setups[p.setup_count++] = gs_setup_number(study, r);
        gs_include(&p.x, r->intensity);
        gs_include(&p.y, r->tflops);
    }
    for (const roof *r = p.roofs; r < p.roofs + p.roof_count; r++) {
        gs_include(&p.x, 1000 * r->tflops / r->gbps);
        gs_include(&p.y, r->tflops);
    }
    return p;
}

static void draw_roof(gs_canvas *canvas, const plot *p, int colour) {
    const roof *r = &p->roofs[colour];
    if (isnan(r->tflops)) return;
    double slope = r->gbps / 1000;
    double start = isnan(slope) ? p->x.low : fmax(p->x.low, p->y.low / slope);
    double ridge = isnan(slope) ? p->x.low : r->tflops / slope;
    double corner = gs_place_on(&p->x, ridge), level = gs_place_on(&p->y, r->tflops);
    fprintf(canvas->out, "<path class=\"line c%d\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", GS_GREY,
            gs_place_on(&p->x, start), gs_place_on(&p->y, fmin(r->tflops, start * slope)), corner,
            level);
    /* Dashes let a roof at the same height show through. */
    int beneath = 0;
    for (const roof *other = p->roofs; other < r; other++)
        beneath += fabs(gs_place_on(&p->y, other->tflops) - level) < 1;
    fprintf(canvas->out,
            "<path class=\"line c%d\" d=\"M%.1f %.1fH%.1f\" stroke-dasharray=\"%d %d\"/>\n", colour,
            corner, level, p->x.to, 12 / (beneath + 1), 12 - 12 / (beneath + 1));
}

static void draw_legend(gs_canvas *canvas, const plot *p) {
    for (int i = 0; i < p->roof_count; i++) {
        const roof *r = &p->roofs[i];
        gs_name text = gs_arithmetic_name(r->first);
        double ridge = 1000 * r->tflops / r->gbps;
        if (isnan(r->tflops))
            gs_append(text.text, sizeof text.text, ": ", "no known peak");
        else
            gs_append(text.text, sizeof text.text, ": ", "peak %.*g", r->tflops < 100 ? 3 : 5,
                      r->tflops);
        if (!isnan(ridge)) gs_append(text.text, sizeof text.text, ", ", "ridge %.1f", ridge);
        gs_draw_legend_entry(canvas, i, 0, text.text);
    }
    for (int i = 0;
         i < p->setup_count && p->setup_count <= GS_SHAPES_OF_MARK && p->study->setup_count > 1;
         i++)
        gs_draw_legend_entry(canvas, GS_GREY, i, p->study->setups[p->setups[i]].name.text);
}

static void draw(gs_canvas *canvas, plot *p) {
    gs_draw_axes(canvas, &p->x, &p->y);
    for (int i = 0; i < p->roof_count; i++)
        draw_roof(canvas, p, i);
    /* In a crowd, a mark that would hide behind one of its colour is left out. */
    enum { CELL = 5, CELLS = GS_CANVAS_WIDTH / CELL + 1 };
    uint8_t taken[CELLS][CELLS] = {{0}};
    size_t hidden = 0;
    for (size_t i = 0; i < p->points.count; i++) {
        const gs_result *r = p->points.rows[i];
        int colour = roof_of(p, r);
        double x = gs_place_on(&p->x, r->intensity), y = gs_place_on(&p->y, r->tflops);
        uint8_t *cell = &taken[(int)(x / CELL)][(int)((y - p->y.to) / CELL)];
        bool hides = p->points.count > MOST_MARKS && *cell >> colour & 1;
        *cell |= 1U << colour;
        hidden += hides;
        if (hides) continue;
        gs_begin_group(canvas, colour, gs_details_of(p->study, r).text);
        gs_draw_mark(canvas, x, y, p->setup_count > GS_SHAPES_OF_MARK ? 0 : shape_of(p, r));
        gs_end_group(canvas);
    }
    draw_legend(canvas, p);
    gs_short_text note;
    GS_FORMAT(note.text, "%zu points behind others are left out.", hidden);
    if (hidden) gs_draw_lines(canvas, 0, "tick", note.text);
}

static gs_short_text subtitle_of(const plot *p) {
    gs_short_text text = {"the memory's peak is unknown"};
    double gbps = NAN;
    for (int i = 0; i < p->roof_count; i++)
        gbps = fmax(gbps, p->roofs[i].gbps);
    if (gbps > 0)
        GS_FORMAT(text.text, "memory %.*g GB/s%s", gbps < 100 ? 3 : 5, gbps,
                  is_measured(p->points.rows[0]) ? "; peaks are the highest measured" : "");
    return text;
}

gs_status gs_draw_rooflines(gs_page *page, const gs_study *study, gs_error *err) {
    gs_gallery gallery = {page, "Roofline",
                          "Each line is a type's limit: the memory's bandwidth on the slope, "
                          "arithmetic on the level. They "
                          "meet at the ridge. With a warm cache a point may lie above the slope.",
                          0, false};
    bool alone = page->markup == GS_SVG;
    gs_canvas canvas;
    if (alone && study->points.count == 0)
        return gs_fail(err, GS_INVALID, "no GEMM has a time, so there is no roofline to draw");
    if (alone && !gs_begin_canvas(&canvas)) return gs_out_of_memory(err);
    for (gs_span machine = {0}; gs_next_group(study, study->points, GS_BY_MACHINE, &machine);)
        for (gs_span rest = machine; rest.count > 0;) {
            plot p = plan(study, rest);
            rest = (gs_span){rest.rows + p.points.count, rest.count - p.points.count};
            gs_name title = gs_machine_name(machine.rows[0]);
            if (alone) {
                if (p.points.rows != study->points.rows) canvas.y += GS_LINE_HEIGHT;
                gs_draw_lines(&canvas, 0, "title", title.text);
                gs_draw_lines(&canvas, 0, "", subtitle_of(&p).text);
                draw(&canvas, &p);
            } else if (gs_begin_chart(&gallery, &canvas, title.text, subtitle_of(&p).text)) {
                draw(&canvas, &p);
                gs_end_canvas(&canvas, page);
            }
        }
    if (alone) gs_end_canvas(&canvas, page);
    return gs_end_gallery(&gallery, err);
}
