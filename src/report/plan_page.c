#include "report/plan_page.h"

#include "report/plot.h"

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
        for (size_t j = 0; j < json_array_size(line); j++)
            gs_cell(page, "%s", json_string_value(json_array_get(line, j)));
    }
    gs_end_table(page);
    if (count > MOST_LINES)
        gs_paragraph(page, "These are the first %d of %zu lines. A .csv has all.", MOST_LINES,
                     count);
}

/* All charts of a page have these axes. Cost is shown only if every target has a price. */
typedef struct chart {
    const gs_serving_plan *plan;
    bool shows_cost;
    gs_chart_axis x, y;
    const gs_serving_point **points; /* Room for all the plan's estimates. */
} chart;

static double user_rate(const gs_serving_point *e) {
    return 1000 / e->time.tpot_ms;
}

static double height_of(const chart *c, const gs_serving_point *e) {
    return c->shows_cost ? e->usd_per_million : e->tokens_per_s_per_chip;
}

static chart make_chart(const gs_serving_plan *plan) {
    chart c = {.plan = plan, .shows_cost = true};
    for (size_t i = 0; i < plan->question->target_count; i++)
        c.shows_cost &= !isnan(plan->question->targets[i].usd_per_hour);
    c.x = (gs_chart_axis){.label = "tokens/s for a user", .spacing = GS_POWERS_OF_10};
    c.y = (gs_chart_axis){.label =
                              c.shows_cost ? "$ per million output tokens" : "tokens/s from a chip",
                          .spacing = GS_POWERS_OF_10};
    for (size_t i = 0; i < plan->count; i++)
        for (size_t j = 0; j < plan->setups[i]->count && plan->setups[i]->estimates[j].fits; j++) {
            gs_extend_axis(&c.x, user_rate(&plan->setups[i]->estimates[j]));
            gs_extend_axis(&c.y, height_of(&c, &plan->setups[i]->estimates[j]));
        }
    return c;
}

static bool begin_chart(gs_gallery *gallery, gs_plot *plot, const chart *c, const char *title,
                        const char *subtitle) {
    double limit = c->plan->question->max_tpot_ms;
    if (!gs_begin_chart(gallery, title, subtitle)) return false;
    gs_begin_plot(plot, gallery, c->x, c->y);
    gs_short_text label;
    GS_FORMAT(label.text, "%g ms per token", limit);
    if (limit > 0 && 1000 / limit > plot->x.low && 1000 / limit < plot->x.high)
        gs_plot_threshold(plot, 1000 / limit, label.text);
    return true;
}

/* Colour stands for the device. */
static int colour_of(const chart *c, const gs_plan_target *target) {
    return gs_series_colour((size_t)(target - c->plan->question->targets));
}

static void draw_curve(gs_plot *plot, const chart *c, size_t count, int shape, gs_stroke stroke,
                       const char *name) {
    if (count == 0) return;
    int colour = colour_of(c, c->points[0]->setup->target);
    gs_point *line = gs_allocate(count, sizeof *line), *fastest = line;
    for (size_t i = 0; i < count; i++) {
        line[i] = (gs_point){user_rate(c->points[i]), height_of(c, c->points[i])};
        if (line[i].x > fastest->x) fastest = &line[i];
    }
    gs_begin_group(plot, colour, name);
    gs_plot_line(plot, line, count, stroke);
    gs_end_group(plot);
    for (size_t i = 0; i < count; i++) {
        const gs_serving_point *e = c->points[i];
        if (i % ((count + MOST_MARKS - 1) / MOST_MARKS) != 0 && e != c->plan->best) continue;
        GS_STRING(tooltip);
        gs_add(&tooltip, "%s, %s, %" PRId64 " sequence%s: ", e->setup->target->spec->short_name,
               gs_setup_text(e->setup).text, e->sequences, gs_plural(e->sequences));
        gs_begin_group(plot, colour, gs_add_estimate_text(&tooltip, e));
        gs_plot_mark(plot, line[i], shape);
        if (e == c->plan->best) gs_plot_ring(plot, line[i]);
        gs_end_group(plot);
    }
    gs_label_line(plot, *fastest, colour, name);
    free(line);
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
static void draw_frontiers(gs_gallery *gallery, const chart *c) {
    const gs_serving_plan *plan = c->plan;
    gs_plot plot;
    if (!begin_chart(gallery, &plot, c, "All devices", "the best set-up of each, at each speed"))
        return;
    for (size_t t = 0; t < plan->question->target_count; t++) {
        const gs_plan_target *target = &plan->question->targets[t];
        size_t count = 0, kept = 0;
        for (size_t i = 0; i < plan->count; i++)
            if (plan->setups[i]->target == target)
                count = add_points(plan->setups[i], c->points, count);
        qsort(c->points, count, sizeof(gs_serving_point *), fastest_first);
        for (size_t i = 0; i < count; i++)
            if (kept == 0 || gs_is_cheaper(c->points[i], c->points[kept - 1]))
                c->points[kept++] = c->points[i];
        draw_curve(&plot, c, kept, (int)t, GS_SOLID, target->spec->short_name);
    }
    gs_end_plot(&plot);
    gs_end_chart(gallery);
}

/* In all these charts, a mark's shape stands for the number of devices, and dashes for the type. */
static void draw_targets(gs_gallery *gallery, const chart *c) {
    const gs_serving_plan *plan = c->plan;
    gs_intern_table tps = {0}, types = {0};
    for (size_t first = 0, end = 0; first < plan->count; first = end) {
        const gs_plan_target *target = plan->setups[first]->target;
        bool has_points = false;
        for (end = first; end < plan->count && plan->setups[end]->target == target; end++)
            has_points |= add_points(plan->setups[end], c->points, 0) > 0;
        gs_plot plot;
        if (!has_points ||
            !begin_chart(gallery, &plot, c, target->spec->short_name, target->spec->name))
            continue;
        for (size_t i = first; i < end; i++) {
            const gs_serving_setup *setup = plan->setups[i];
            uint32_t type = gs_add_key(&types, setup->weights, strlen(setup->weights));
            draw_curve(&plot, c, add_points(setup, c->points, 0),
                       (int)gs_add_key(&tps, &setup->tp, sizeof setup->tp), type % GS_GUIDE,
                       gs_setup_text(setup).text);
        }
        gs_end_plot(&plot);
        gs_end_chart(gallery);
    }
    gs_intern_table_free(&tps);
    gs_intern_table_free(&types);
}

static void draw_charts(gs_gallery *gallery, const void *subject) {
    const gs_serving_plan *plan = subject;
    chart c = make_chart(plan);
    if (c.x.high == 0) return;
    c.points = gs_allocate(plan->estimate_count, sizeof(gs_serving_point *));
    GS_STRING(caption);
    gs_add(&caption,
           "%s and to the right is better. Along a curve, a larger batch is slower for each user "
           "and %s. All charts have one scale.%s%s",
           c.shows_cost ? "Down" : "Up", c.shows_cost ? "cheaper" : "gives more tokens in all",
           plan->best ? " The ring marks the recommendation." : "",
           plan->question->max_tpot_ms > 0 ? " Left of the upright line is too slow." : "");
    gallery->heading = c.shows_cost ? "Speed against cost" : "Speed against throughput";
    gallery->caption = gs_text(&caption);
    if (plan->question->target_count > 1) draw_frontiers(gallery, &c);
    draw_targets(gallery, &c);
    free(c.points);
}

static const char *answer_text(const gs_plan_advice *advice, size_t item, size_t part) {
    return json_string_value(json_array_get(json_array_get(advice->answer, item), part));
}

static void write_figures(gs_page *page, const gs_serving_point *best) {
    gs_begin_figures(page);
    gs_headline_figure(page, GS_NEUTRAL, best->setup->target->spec->short_name, "",
                       "%s, with %" PRId64 " sequence%s at a time", gs_setup_text(best->setup).text,
                       best->sequences, gs_plural(best->sequences));
    if (!isnan(best->usd_per_million))
        gs_headline_figure(page, GS_NEUTRAL, gs_plan_figure(best->usd_per_million).text, "$",
                           "per million output tokens");
    gs_headline_figure(page, GS_NEUTRAL, gs_plan_figure(best->time.tpot_ms).text, "ms",
                       "per token, for each user");
    gs_headline_figure(page, GS_NEUTRAL, gs_plan_figure(best->tokens_per_s_per_chip).text,
                       "tokens/s", "from each chip");
    gs_end_figures(page);
}

void gs_write_plan_page(gs_page *page, const gs_serving_plan *plan, const gs_plan_advice *advice) {
    gs_begin_page(page, gs_text(&advice->title));
    char date[16];
    strftime(date, sizeof date, "%Y-%m-%d", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    gs_small_print(page, "Estimated on %s.", date);
    GS_STRING(verdict);
    gs_add(&verdict, "%s: %s", answer_text(advice, 0, 0), answer_text(advice, 0, 1));
    gs_verdict(page, plan->best ? GS_NEUTRAL : GS_BAD, gs_text(&verdict));
    if (plan->best) write_figures(page, plan->best);
    gs_begin_panes(page);
    gs_draw_gallery(page, GS_FIRST_CHART, draw_charts, plan);
    gs_next_pane(page);
    gs_begin_list(page);
    size_t last = json_array_size(advice->answer) - 1; /* It says how sure the rest is. */
    for (size_t i = 1; i < last; i++)
        gs_list_item(page, GS_NEUTRAL, answer_text(advice, i, 0), answer_text(advice, i, 1), NULL);
    gs_end_list(page);
    gs_end_panes(page);
    gs_paragraph(page, "%s. %s", answer_text(advice, last, 0), answer_text(advice, last, 1));
    if (plan->best) {
        gs_heading(page, "The best of each device");
        write_table(page, &advice->targets);
        gs_small_print(page, GS_DATASHEET_LEGEND);
    }
    gs_draw_gallery(page, GS_OTHER_CHARTS, draw_charts, plan);
    if (plan->best) {
        gs_heading(page, "Where the time goes");
        gs_small_print(page, "Milliseconds per output token, for the best of each device.");
        write_table(page, &advice->breakdown);
    }
    gs_heading(page, "What was assumed");
    gs_paragraph(page, "%s", gs_text(&advice->premises));
    gs_begin_fold(
        page, plan->question->sequences ? "Every set-up" : "Every set-up, at its best batch size",
        true);
    write_table(page, &advice->setups);
    gs_small_print(page, GS_PLAN_LEGEND);
    gs_end_fold(page);
    gs_end_page(page);
}
