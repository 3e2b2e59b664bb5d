/* The heat maps of the share of the limit, over M and the weights' shape. */
#include "report/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COLUMNS = 8, MOST_LINES = 16, NARROWEST_CHART = 340 };

typedef struct cell {
    const gs_result *best, *worst;
    double total;
    size_t count;
} cell;

typedef struct heat_map {
    const gs_report_model *model;
    bool in_tflops, binned;
    int columns, lines;
    gs_short_text column_labels[MOST_COLUMNS], line_labels[MOST_LINES];
    /* Strides and groups are too long for a label, which has the letter of a footnote instead. */
    gs_short_text footnotes[MOST_LINES];
    int footnote_count;
    int64_t first_m[MOST_COLUMNS];
    cell cells[MOST_LINES][MOST_COLUMNS];
    double left, full;
} heat_map;

static double value_of(const heat_map *m, const gs_result *r) {
    return m->in_tflops ? r->tflops : 100 * gs_share_of_limit(r);
}

/* list must not be empty. */
static size_t count_groups(const gs_report_model *model, gs_result_list list, unsigned keys) {
    size_t count = 1;
    for (size_t i = 1; i < list.count; i++)
        count += gs_order_by(model, keys, list.rows[i - 1], list.rows[i]) != 0;
    return count;
}

static char footnote_for(heat_map *m, gs_short_text text) {
    int number = 0;
    while (number < m->footnote_count && strcmp(m->footnotes[number].text, text.text) != 0)
        number++;
    if (number == m->footnote_count) m->footnotes[m->footnote_count++] = text;
    return (char)('a' + number);
}

static gs_short_text line_label_of(heat_map *m, const gs_case *c) {
    gs_short_text label;
    GS_FORMAT(label.text, "%" PRId64 "x%" PRId64, c->n, c->k);
    if (c->layout != GS_NN)
        gs_append(label.text, sizeof label.text, " ", "%s", gs_layout_name(c->layout));
    if (c->batch > 1) gs_append(label.text, sizeof label.text, " ", "b%" PRId64, c->batch);
    gs_case unbatched = *c;
    unbatched.batch = 1;
    gs_short_text details = gs_curve_details(&unbatched);
    if (details.text[0])
        gs_append(label.text, sizeof label.text, " ", "(%c)", footnote_for(m, details));
    return label;
}

static void plan_lines(heat_map *m, gs_result_list points, size_t weights) {
    m->lines = (int)gs_min((int64_t)weights, MOST_LINES);
    m->binned |= weights > MOST_LINES;
    size_t index = 0;
    for (gs_result_list group = {0}; gs_next_group(m->model, points, GS_BY_WEIGHTS, &group);
         index++) {
        gs_short_text *label = &m->line_labels[index * m->lines / weights];
        if (!label->text[0]) *label = line_label_of(m, &group.rows[0]->problem);
        m->left = fmax(m->left, gs_width_of(label->text) + 6);
    }
}

static void plan_columns(heat_map *m, gs_result_list sorted, size_t sizes) {
    gs_short_text widest;
    GS_FORMAT(widest.text, "%05" PRId64, sorted.rows[sorted.count - 1]->problem.m);
    int fit = (int)((NARROWEST_CHART - m->left) / (gs_width_of(widest.text) + 5));
    m->columns = (int)gs_clamp(gs_min(fit, (int64_t)sizes), 1, MOST_COLUMNS);
    m->binned |= sizes > (size_t)m->columns;
    size_t index = 0;
    for (gs_result_list group = {0}; gs_next_group(m->model, sorted, GS_BY_M, &group); index++) {
        size_t column = index * m->columns / sizes;
        if (m->first_m[column]) continue;
        m->first_m[column] = group.rows[0]->problem.m;
        GS_FORMAT(m->column_labels[column].text, "%" PRId64, m->first_m[column]);
    }
}

static void fill(heat_map *m, gs_result_list points, size_t weights) {
    for (size_t i = 0; i < points.count; i++)
        m->in_tflops |= isnan(gs_share_of_limit(points.rows[i]));
    m->full = m->in_tflops ? gs_fastest_of(points)->tflops : 100;
    size_t index = 0;
    for (gs_result_list group = {0}; gs_next_group(m->model, points, GS_BY_WEIGHTS, &group);
         index++)
        for (size_t i = 0, column = 0; i < group.count; i++) {
            const gs_result *r = group.rows[i];
            while ((int)column + 1 < m->columns && m->first_m[column + 1] <= r->problem.m)
                column++;
            cell *c = &m->cells[index * m->lines / weights][column];
            if (!c->best || value_of(m, r) > value_of(m, c->best)) c->best = r;
            if (!c->worst || value_of(m, r) < value_of(m, c->worst)) c->worst = r;
            c->total += value_of(m, r);
            c->count++;
        }
}

static void draw_cell(FILE *out, const heat_map *m, const cell *c) {
    if (c->count == 0) {
        fputs("<b></b>", out);
        return;
    }
    double share = c->total / (double)c->count / m->full;
    GS_STRING(tooltip);
    if (c->count == 1)
        gs_add_tooltip(&tooltip, m->model, c->best);
    else
        gs_add(&tooltip, "The mean of %zu cases, from %s at %s to %s at %s", c->count,
               gs_percent(100 * value_of(m, c->worst) / m->full).text,
               gs_shape_text(&c->worst->problem).text,
               gs_percent(100 * value_of(m, c->best) / m->full).text,
               gs_shape_text(&c->best->problem).text);
    gs_short_text figure;
    GS_FORMAT(figure.text, "%.*f", share < 0.0995, 100 * share);
    gs_write_markup(out, "<span style=\"--share:%d%%\" title=\"%s\"><i>%s</i></span>",
                    (int)(4 + 56 * fmin(share, 1)), gs_text(&tooltip),
                    share < 100 ? figure.text : "?");
}

static void draw(gs_gallery *gallery, const heat_map *m, int colour) {
    FILE *out = gallery->page->out;
    gs_write_markup(out,
                    "<div class=\"heat c%d\" style=\"grid-template-columns:auto "
                    "repeat(%d,1fr)\"><b class=\"side\">NxK \\ M</b>",
                    colour, m->columns);
    for (int column = 0; column < m->columns; column++)
        gs_write_markup(out, "<b>%s</b>", m->column_labels[column].text);
    for (int line = 0; line < m->lines; line++) {
        gs_write_markup(out, "\n<b class=\"side\">%s</b>", m->line_labels[line].text);
        for (int column = 0; column < m->columns; column++)
            draw_cell(out, m, &m->cells[line][column]);
    }
    fputs("</div>\n", out);
    for (int i = 0; i < m->footnote_count; i++)
        gs_chart_note(gallery, "(%c) %s", 'a' + i, m->footnotes[i].text);
    if (m->binned)
        gs_chart_note(gallery,
                      "Each cell is the mean of the cases from its labels up to the next labels.");
    if (m->in_tflops)
        gs_chart_note(gallery, "No known peak: 100 is the best, %s TFLOPS.",
                      gs_figure(m->full).text);
}

void gs_draw_heat_maps(gs_gallery *gallery, const void *subject) {
    const gs_report_model *model = subject;
    gallery->heading = "Share of the limit, shape by shape";
    gallery->caption = "Per cent of the speed that the hardware allows, with M across and the "
                       "weights' N and K down. An empty cell has no time.";
    for (gs_result_list points = {0}; gs_next_group(model, model->points, GS_BY_SERIES, &points);) {
        const gs_result *first = points.rows[0];
        size_t weights = count_groups(model, points, GS_BY_WEIGHTS);
        bool are_cubes = true;
        for (size_t i = 0; i < points.count; i++)
            are_cubes &= gs_is_cube(&points.rows[i]->problem);
        /* One curve says all that such a map would. */
        if (weights < 2 || are_cubes) continue;
        if (!gs_begin_chart(gallery, gs_series_name(first).text,
                            gs_text(&gs_setup_of(model, first)->title)))
            continue;
        gs_result_list sorted = gs_sorted_by(model, points, (const unsigned[]){GS_BY_M, 0});
        heat_map m = {.model = model, .left = gs_width_of("NxK \\ M ")};
        plan_lines(&m, points, weights);
        plan_columns(&m, sorted, count_groups(model, sorted, GS_BY_M));
        fill(&m, points, weights);
        draw(gallery, &m, gs_colour_of(model, first));
        gs_end_chart(gallery);
        free(sorted.rows);
    }
}
