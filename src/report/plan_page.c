#include "report/plan_page.h"

#include "report/canvas.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_MARKS = 16, MOST_LINES = 2000 };

static void write_table(gs_page *page, const gs_plan_table *table) {
    size_t count = json_array_size(table->lines);
    gs_begin_table(page, gs_text(&table->headings), count > GS_FEW_LINES);
    for (size_t i = 0; i < count && i < MOST_LINES; i++) {
        const json_t *line = json_array_get(table->lines, i);
        const char *remark = json_string_value(json_array_get(line, json_array_size(line) - 1));
        page->row_class = strstr(remark, "recommended") == remark ? "good" : NULL;
        for (size_t j = 0; j < json_array_size(line); j++)
            gs_cell(page, "%s", json_string_value(json_array_get(line, j)));
    }
    gs_end_table(page);
    if (count > MOST_LINES)
        gs_paragraph(page, "These are the first %d of %zu lines. A .csv has all.", MOST_LINES,
                     count);
}

/* All charts of a page have these axes. Cost is shown only if every target has a price. */
typedef struct plot {
    const gs_serving_plan *plan;
    bool shows_cost;
    gs_chart_axis x, y;
} plot;

static double user_rate(const gs_serving_point *e) {
    return 1000 / e->time.tpot_ms;
}

static double height_of(const plot *p, const gs_serving_point *e) {
    return p->shows_cost ? e->usd_per_million : e->tokens_per_s_per_chip;
}

static plot make_plot(const gs_serving_plan *plan) {
    plot p = {.plan = plan, .shows_cost = true};
    for (size_t i = 0; i < plan->question->target_count; i++)
        p.shows_cost &= !isnan(plan->question->targets[i].usd_per_hour);
    p.x = (gs_chart_axis){.label = "tokens/s for a user", .spacing = GS_POWERS_OF_10};
    p.y = (gs_chart_axis){.label =
                              p.shows_cost ? "$ per million output tokens" : "tokens/s from a chip",
                          .spacing = GS_POWERS_OF_10};
    for (size_t i = 0; i < plan->count; i++)
        for (size_t j = 0; j < plan->setups[i]->count && plan->setups[i]->estimates[j].fits; j++) {
            gs_extend_axis(&p.x, user_rate(&plan->setups[i]->estimates[j]));
            gs_extend_axis(&p.y, height_of(&p, &plan->setups[i]->estimates[j]));
        }
    return p;
}

/* Drawing the axes widens them, so each chart starts from a copy. */
static bool begin_chart(gs_gallery *gallery, gs_canvas *canvas, plot *p, const char *title,
                        const char *subtitle) {
    double limit = p->plan->question->max_tpot_ms;
    if (!gs_begin_chart(gallery, canvas, title, subtitle)) return false;
    gs_draw_axes(canvas, &p->x, &p->y);
    if (!(limit > 0 && 1000 / limit > p->x.low && 1000 / limit < p->x.high)) return true;
    double x = gs_axis_position(&p->x, 1000 / limit);
    bool has_room_at_left = x > (p->x.from + p->x.to) / 2;
    gs_short_text label;
    GS_FORMAT(label.text, "%g ms per token", limit);
    fprintf(canvas->out, "<path class=\"whisker\" d=\"M%.1f %.1fV%.1f\"/>", x, p->y.from, p->y.to);
    gs_draw_text(canvas, has_room_at_left ? x - 4 : x + 4, p->y.to + GS_LINE_HEIGHT / 2.0,
                 has_room_at_left ? "end" : "start", "tick", label.text);
    return true;
}

typedef struct style {
    int colour, shape, dashes;
} style;

static void draw_point(gs_canvas *canvas, const plot *p, const gs_serving_point *e, style look) {
    double x = gs_axis_position(&p->x, user_rate(e)), y = gs_axis_position(&p->y, height_of(p, e));
    GS_STRING(tooltip);
    gs_add(&tooltip, "%s, %s, %" PRId64 " sequence%s: ", e->setup->target->spec->short_name,
           gs_setup_text(e->setup).text, e->sequences, gs_plural(e->sequences));
    gs_begin_group(canvas, look.colour, gs_add_estimate_text(&tooltip, e));
    gs_draw_mark(canvas, x, y, look.shape);
    if (e == p->plan->best)
        fprintf(canvas->out, "<circle class=\"whisker\" cx=\"%.1f\" cy=\"%.1f\" r=\"8\"/>", x, y);
    gs_end_group(canvas);
}

static void draw_curve(gs_canvas *canvas, const plot *p, const gs_serving_point *const *points,
                       size_t count, style look, const char *name) {
    if (count == 0) return;
    static const char *const dashes[] = {"none", "6 3", "2 3"};
    fprintf(canvas->out, "<path class=\"line c%d\" stroke-dasharray=\"%s\" d=\"", look.colour,
            dashes[look.dashes % GS_COUNT(dashes)]);
    for (size_t i = 0; i < count; i++)
        fprintf(canvas->out, "%c%.1f %.1f", i ? 'L' : 'M',
                gs_axis_position(&p->x, user_rate(points[i])),
                gs_axis_position(&p->y, height_of(p, points[i])));
    fputs("\"/>\n", canvas->out);
    for (size_t i = 0; i < count; i++)
        if (i % ((count + MOST_MARKS - 1) / MOST_MARKS) == 0 || points[i] == p->plan->best)
            draw_point(canvas, p, points[i], look);
    gs_draw_legend_entry(canvas, look.colour, look.shape, name);
}

static size_t add_points(const gs_serving_setup *setup, const gs_serving_point **points,
                         size_t count) {
    for (size_t i = 0; i < setup->count && setup->estimates[i].fits; i++)
        points[count++] = &setup->estimates[i];
    return count;
}

static int fastest_first(const void *left, const void *right) {
    return GS_ORDER((*(const gs_serving_point *const *)left)->time.tpot_ms,
                    (*(const gs_serving_point *const *)right)->time.tpot_ms);
}

/* Of each target, the points that no other beats in both speed and cost. */
static void draw_frontiers(gs_gallery *gallery, plot p, const gs_serving_point **points) {
    const gs_serving_plan *plan = p.plan;
    gs_canvas canvas;
    if (!begin_chart(gallery, &canvas, &p, "All devices", "the best set-up of each, at each speed"))
        return;
    for (size_t t = 0; t < plan->question->target_count; t++) {
        const gs_plan_target *target = &plan->question->targets[t];
        size_t count = 0, kept = 0;
        for (size_t i = 0; i < plan->count; i++)
            if (plan->setups[i]->target == target)
                count = add_points(plan->setups[i], points, count);
        qsort(points, count, sizeof(gs_serving_point *), fastest_first);
        for (size_t i = 0; i < count; i++)
            if (kept == 0 || gs_is_cheaper(points[i], points[kept - 1])) points[kept++] = points[i];
        draw_curve(&canvas, &p, points, kept, (style){(int)(t % GS_COLOURS), (int)t, 0},
                   target->spec->short_name);
    }
    gs_end_canvas(&canvas, gallery->page);
}

/* The position of a key among those met so far, which gives it one colour or shape in all charts.
 */
static int number_of(gs_intern_table *met, const void *key, size_t size) {
    return (int)gs_add_key(met, key, size);
}

static void draw_targets(gs_gallery *gallery, const plot *shared, const gs_serving_point **points) {
    const gs_serving_plan *plan = shared->plan;
    gs_intern_table tps = {0}, types = {0};
    for (size_t first = 0, end = 0; first < plan->count; first = end) {
        const gs_plan_target *target = plan->setups[first]->target;
        bool has_points = false;
        for (end = first; end < plan->count && plan->setups[end]->target == target; end++)
            has_points |= add_points(plan->setups[end], points, 0) > 0;
        plot p = *shared;
        gs_canvas canvas;
        if (!has_points ||
            !begin_chart(gallery, &canvas, &p, target->spec->short_name, target->spec->name))
            continue;
        for (size_t i = first; i < end; i++) {
            const gs_serving_setup *setup = plan->setups[i];
            size_t count = add_points(setup, points, 0);
            if (count == 0) continue;
            int type = number_of(&types, setup->weights, strlen(setup->weights));
            style look = {number_of(&tps, &setup->tp, sizeof setup->tp) % GS_COLOURS, type, type};
            draw_curve(&canvas, &p, points, count, look, gs_setup_text(setup).text);
        }
        gs_end_canvas(&canvas, gallery->page);
    }
    gs_intern_table_free(&tps);
    gs_intern_table_free(&types);
}

static void draw_charts(gs_page *page, const gs_serving_plan *plan) {
    plot p = make_plot(plan);
    if (page->markup != GS_HTML || p.x.high == 0) return;
    const gs_serving_point **points = gs_allocate(plan->estimate_count, sizeof(gs_serving_point *));
    GS_STRING(caption);
    gs_add(&caption,
           "%s and to the right is better. Along a curve, a larger batch is slower for each user "
           "and %s. All charts have one scale.%s%s",
           p.shows_cost ? "Down" : "Up", p.shows_cost ? "cheaper" : "gives more tokens in all",
           plan->best ? " The ring marks the recommendation." : "",
           plan->question->max_tpot_ms > 0 ? " Left of the upright line is too slow." : "");
    gs_gallery gallery = {page, p.shows_cost ? "Speed against cost" : "Speed against throughput",
                          gs_text(&caption), 0};
    if (plan->question->target_count > 1) draw_frontiers(&gallery, p, points);
    draw_targets(&gallery, &p, points);
    gs_end_gallery(&gallery);
    free(points);
}

void gs_write_plan_page(gs_page *page, const gs_serving_plan *plan, const gs_plan_advice *advice) {
    gs_begin_page(page, gs_text(&advice->title));
    gs_begin_list(page);
    for (size_t i = 0; i < json_array_size(advice->answer); i++) {
        const json_t *pair = json_array_get(advice->answer, i);
        gs_list_item(page, json_string_value(json_array_get(pair, 0)),
                     json_string_value(json_array_get(pair, 1)), i == 0 && !plan->best);
    }
    gs_list_item(page, "What was assumed", gs_text(&advice->premises), false);
    gs_end_list(page);
    char date[16];
    strftime(date, sizeof date, "%Y-%m-%d", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    gs_paragraph(page, "Estimated on %s.", date);
    if (plan->best) {
        gs_heading(page, "The best of each device");
        write_table(page, &advice->targets);
        gs_paragraph(page, GS_DATASHEET_LEGEND);
    }
    draw_charts(page, plan);
    if (plan->best) {
        gs_heading(page, "Where the time goes");
        gs_paragraph(page, "Milliseconds per output token, for the best of each device.");
        write_table(page, &advice->breakdown);
    }
    gs_heading(page,
               plan->question->sequences ? "Every set-up" : "Every set-up, at its best batch size");
    write_table(page, &advice->setups);
    gs_paragraph(page, GS_PLAN_LEGEND);
    gs_end_page(page);
}
