/* MFU against M. */
#include "report/charts.h"

#include <math.h>

enum { MOST_MARKS = 48 };

typedef struct plot {
    const gs_study *study;
    gs_span curves[GS_COLOURS];
    int count;
    bool in_tflops, several_setups;
    gs_axis x, y;
} plot;

static double height_of(const plot *p, const gs_result *r) {
    return p->in_tflops ? r->tflops : r->mfu_percent;
}

/* Of too many, some from all along. */
static plot plan(const gs_study *study, const gs_span *curves, size_t count) {
    plot p = {.study = study, .count = (int)gs_min((int64_t)count, GS_COLOURS)};
    for (int i = 0; i < p.count; i++) {
        p.curves[i] = curves[count > GS_COLOURS ? i * (count - 1) / (GS_COLOURS - 1) : (size_t)i];
        p.several_setups |=
            gs_order_by(study, GS_BY_SETUP, curves[0].rows[0], p.curves[i].rows[0]) != 0;
        for (size_t j = 0; j < p.curves[i].count; j++)
            p.in_tflops |= isnan(p.curves[i].rows[j]->mfu_percent);
    }
    p.x = (gs_axis){.label = "M", .spacing = GS_POWERS_OF_2};
    p.y =
        (gs_axis){.label = p.in_tflops ? "TFLOPS (no known peak)" : "MFU, %", .spacing = GS_LINEAR};
    if (!p.in_tflops) gs_include(&p.y, 100);
    for (int i = 0; i < p.count; i++)
        for (size_t j = 0; j < p.curves[i].count; j++) {
            gs_include(&p.x, (double)p.curves[i].rows[j]->problem.m);
            gs_include(&p.y, height_of(&p, p.curves[i].rows[j]));
        }
    return p;
}

static void draw_point(gs_canvas *canvas, const plot *p, int colour, const gs_result *r) {
    double x = gs_place_on(&p->x, (double)r->problem.m), height = height_of(p, r);
    gs_begin_group(canvas, colour, gs_details_of(p->study, r).text);
    if (r->ci_low_us > 0 && r->ci_high_us > 0)
        fprintf(canvas->out, "<path class=\"line\" d=\"M%.1f %.1fV%.1f\"/>", x,
                fmax(p->y.to, gs_place_on(&p->y, height * r->time_us / r->ci_high_us)),
                fmax(p->y.to, gs_place_on(&p->y, height * r->time_us / r->ci_low_us)));
    gs_draw_mark(canvas, x, gs_place_on(&p->y, height), colour);
    gs_end_group(canvas);
}

static void draw_curve(gs_canvas *canvas, const plot *p, int colour) {
    gs_span curve = p->curves[colour];
    fprintf(canvas->out, "<path class=\"line c%d\" d=\"", colour);
    for (size_t i = 0; i < curve.count; i++)
        fprintf(canvas->out, "%c%.1f %.1f", i ? 'L' : 'M',
                gs_place_on(&p->x, (double)curve.rows[i]->problem.m),
                gs_place_on(&p->y, height_of(p, curve.rows[i])));
    fputs("\"/>\n", canvas->out);
    for (size_t i = 0; i < curve.count; i += (curve.count + MOST_MARKS - 1) / MOST_MARKS)
        draw_point(canvas, p, colour, curve.rows[i]);
    gs_details name;
    const gs_result *first = curve.rows[0];
    GS_FORMAT(name.text, "%s", gs_curve_name(curve).text);
    if (p->several_setups)
        gs_append(name.text, sizeof name.text, ", ", "%s", gs_setup_of(p->study, first)->name.text);
    /* MFU is against the peak of the type that was multiplied in. */
    if (gs_has_other_math(first))
        gs_append(name.text, sizeof name.text, ", ", "as %s", first->math);
    gs_draw_legend_entry(canvas, colour, colour, name.text);
}

static void draw(gs_gallery *gallery, const gs_study *study, const gs_span *curves, size_t count) {
    plot p = plan(study, curves, count);
    const gs_result *first = curves[0].rows[0];
    gs_canvas canvas;
    gs_name where = p.several_setups || study->setup_count == 1 ? gs_machine_name(first)
                                                                : gs_setup_of(study, first)->name;
    if (!gs_begin_chart(gallery, &canvas, gs_case_types_text(&first->problem).text, where.text))
        return;
    gs_draw_axes(&canvas, &p.x, &p.y);
    for (int i = 0; i < p.count; i++)
        draw_curve(&canvas, &p, i);
    gs_short_text note;
    GS_FORMAT(note.text, "%d of %zu curves; the heat map has all.", p.count, count);
    if (count > GS_COLOURS) gs_draw_lines(&canvas, 0, "tick", note.text);
    gs_end_canvas(&canvas, gallery->page);
}

static size_t count_alike(const gs_study *study, size_t first, unsigned keys) {
    size_t end = first + 1;
    while (end < study->curve_count &&
           gs_order_by(study, keys, study->curves[first].rows[0], study->curves[end].rows[0]) == 0)
        end++;
    return end - first;
}

gs_status gs_draw_curves(gs_page *page, const gs_study *study, gs_error *err) {
    gs_gallery gallery = {
        page, "MFU against M",
        "The share of the peak as M grows, with 95% intervals where the rows have them.", 0, false};
    for (size_t first = 0; first < study->curve_count;) {
        size_t together = count_alike(study, first, GS_BY_MACHINE | GS_BY_TYPES);
        for (size_t end = first + together, count = 0; first < end; first += count) {
            count = together <= GS_COLOURS ? together : count_alike(study, first, GS_BY_SERIES);
            draw(&gallery, study, study->curves + first, count);
        }
    }
    return gs_end_gallery(&gallery, err);
}
