/* The cases that several set-ups ran, set side by side. */
#include "report/report.h"
#include "report/standings.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SHAPES = 12, MOST_TYPES = 8, MOST_BARS = 8, MOST_RELATIVE_CASES = 12 };

static const char heading[] = "Side by side";

/* The rows of one case, fastest first. If there are too many, the middle ones are dropped. */
typedef struct case_bars {
    const gs_result *rows[MOST_BARS];
    size_t count, setup_count;
} case_bars;

static double time_over(const gs_result *r, const gs_result *other) {
    return gs_time_ratio(other, r).median;
}

static int by_time(const void *a, const void *b) {
    int order = GS_ORDER(time_over(gs_result_at(a), gs_result_at(b)), 1);
    return order ? order : GS_ORDER(gs_result_at(a), gs_result_at(b));
}

static case_bars select_bars(gs_result_list group) {
    const gs_result *kept[MOST_BARS + 1];
    case_bars c = {.setup_count = group.count};
    for (size_t i = 0; i < group.count; i++) {
        kept[c.count++] = group.rows[i];
        qsort(kept, c.count, sizeof(gs_result *), by_time);
        if (c.count > MOST_BARS) kept[MOST_BARS / 2] = kept[--c.count];
    }
    qsort(kept, c.count, sizeof(gs_result *), by_time);
    memcpy(c.rows, kept, c.count * sizeof(gs_result *));
    return c;
}

/* Groups of rows that agree in some keys, of which each has a case that several set-ups ran. */
typedef struct selection {
    gs_result_list sorted, groups[MOST_SHAPES];
    size_t count, candidates;
} selection;

static size_t count_shared(const gs_report_model *model, gs_result_list group) {
    size_t rows = 0;
    for (gs_result_list rivals = {0}; gs_next_group(model, group, GS_BY_CASE, &rivals);)
        rows += rivals.count > 1 ? rivals.count : 0;
    return rows;
}

/* If there are too many groups, splits them into equal stretches and takes one from each: the one
 * that most set-ups ran, and on a tie the largest. The caller frees sorted.rows. */
static selection select_groups(const gs_report_model *model, unsigned keys, size_t most) {
    selection s = {
        .sorted = gs_sorted_by(model, model->by_case, (const unsigned[]){keys, GS_BY_SERIES, 0})};
    for (gs_result_list group = {0}; gs_next_group(model, s.sorted, keys, &group);)
        s.candidates += count_shared(model, group) > 0;
    s.count = (size_t)gs_min((int64_t)s.candidates, (int64_t)most);
    size_t index = 0;
    for (gs_result_list group = {0}; s.count && gs_next_group(model, s.sorted, keys, &group);) {
        if (count_shared(model, group) == 0) continue;
        gs_result_list *best = &s.groups[index++ * s.count / s.candidates];
        if (count_shared(model, group) >= count_shared(model, *best)) *best = group;
    }
    return s;
}

static void add_how(gs_string *text, const gs_report_model *model, const gs_result *r) {
    gs_short_text fallbacks = gs_fallbacks_text(r);
    gs_add(text, "%s", gs_setup_name(model, r));
    if (gs_has_other_math(r)) gs_add(text, " as %s", r->math);
    if (fallbacks.text[0]) gs_add(text, " (%s)", fallbacks.text);
}

static void draw_case(gs_gallery *gallery, const gs_report_model *model, const case_bars *c,
                      double longest_us) {
    GS_STRING(name);
    gs_add(&name, "%s", gs_series_types_text(&c->rows[0]->problem).text);
    if (c->setup_count > c->count)
        gs_add(&name, ": the fastest and slowest of %zu", c->setup_count);
    gs_bar_heading(gallery, gs_text(&name));
    for (size_t i = 0; i < c->count; i++) {
        const gs_result *r = c->rows[i];
        GS_STRING(tooltip);
        gs_add_tooltip(&tooltip, model, r);
        gs_string_clear(&name);
        add_how(&name, model, r);
        gs_bar bar = {gs_colour_of(model, r), .to = r->time_us / longest_us,
                      .low = r->ci_low_us / longest_us, .high = r->ci_high_us / longest_us,
                      .tooltip = gs_text(&tooltip)};
        gs_bar_line(gallery, gs_text(&name), &bar, 1, "%s µs%s%s", gs_figure(r->time_us).text,
                    i ? ", " : "", i ? gs_times_text(time_over(r, c->rows[0])).text : "");
    }
}

static void draw_shape(gs_gallery *gallery, const gs_report_model *model, gs_result_list shape,
                       const char *subtitle) {
    if (!gs_begin_chart(gallery, gs_shape_text(&shape.rows[0]->problem).text, subtitle)) return;
    double longest_us = 0;
    for (size_t i = 0; i < shape.count; i++)
        longest_us = fmax(longest_us, fmax(shape.rows[i]->time_us, shape.rows[i]->ci_high_us));
    size_t types = 0;
    gs_begin_bars(gallery);
    for (gs_result_list rivals = {0}; gs_next_group(model, shape, GS_BY_TYPES, &rivals);) {
        case_bars c = select_bars(rivals);
        if (types++ < MOST_TYPES) draw_case(gallery, model, &c, longest_us);
    }
    gs_end_bars(gallery);
    if (types > MOST_TYPES) gs_chart_note(gallery, "These are %d of %zu types.", MOST_TYPES, types);
    gs_end_chart(gallery);
}

void gs_draw_side_by_side(gs_gallery *gallery, const void *model) {
    if (gallery->part == GS_FIRST_CHART) return;
    selection s = select_groups(model, GS_BY_WEIGHTS | GS_BY_M, MOST_SHAPES);
    gs_short_text subtitle = {""};
    if (s.candidates > s.count) GS_FORMAT(subtitle.text, "one of %zu shared shapes", s.candidates);
    gallery->heading = heading;
    gallery->caption =
        "The time of each case, and its ratio to the fastest; shorter is better. The "
        "bars of one shape have one scale. A thin line is a 95% interval within a run.";
    for (size_t i = 0; i < s.count; i++)
        draw_shape(gallery, model, s.groups[i], subtitle.text);
    free(s.sorted.rows);
}

void gs_write_side_by_side(gs_page *page, const gs_report_model *model) {
    selection s = select_groups(model, GS_BY_WEIGHTS | GS_BY_M, MOST_SHAPES);
    if (s.count) gs_heading(page, heading);
    if (s.count) gs_begin_table(page, "<Case|<Set-up|Time, µs|±|Over the fastest", false);
    for (const gs_result_list *shape = s.groups; shape < s.groups + s.count; shape++)
        for (gs_result_list rivals = {0}; gs_next_group(model, *shape, GS_BY_TYPES, &rivals);) {
            case_bars c = select_bars(rivals);
            for (size_t i = 0; i < c.count && c.count > 1; i++) {
                gs_cell(page, "%s", gs_case_name(c.rows[i]).text);
                gs_cell(page, "%s", gs_setup_name(model, c.rows[i]));
                gs_cell(page, "%s", gs_figure(c.rows[i]->time_us).text);
                gs_cell(page, "%s", gs_percent(100 * gs_spread_of(c.rows[i])).text);
                gs_cell(page, "%.2f", time_over(c.rows[i], c.rows[0]));
            }
        }
    if (s.count) gs_end_table(page);
    if (s.candidates > s.count)
        gs_paragraph(page, "These are %zu of the %zu shared shapes.", s.count, s.candidates);
    free(s.sorted.rows);
}

/* A thin bar for each set-up, in the order of the key. */
static void draw_relative_case(gs_gallery *gallery, const gs_report_model *model,
                               gs_result_list rivals) {
    case_bars c = select_bars(rivals);
    if (c.count < 2) return;
    const gs_result *fastest = c.rows[0];
    double lead = time_over(c.rows[1], fastest);
    gs_result_list shown =
        gs_sorted_by(model, (gs_result_list){c.rows, c.count}, (const unsigned[]){GS_BY_SETUP, 0});
    gs_string tooltips[MOST_BARS] = {0};
    gs_bar bars[MOST_BARS];
    for (size_t i = 0; i < c.count; i++) {
        const gs_result *r = shown.rows[i];
        gs_add_tooltip(&tooltips[i], model, r);
        bars[i] = (gs_bar){gs_colour_of(model, r), .to = time_over(fastest, r),
                           .tooltip = gs_text(&tooltips[i])};
    }
    GS_STRING(name);
    GS_STRING(winner);
    gs_add(&name, "%s %s", gs_case_types_text(&fastest->problem).text,
           gs_shape_text(&fastest->problem).text);
    add_how(&winner, model, fastest);
    gs_bar_line(gallery, gs_text(&name), bars, c.count, "%s by %s", gs_text(&winner),
                gs_times_text(lead).text);
    for (size_t i = 0; i < c.count; i++)
        gs_string_free(&tooltips[i]);
    free(shown.rows);
}

void gs_draw_relative_speeds(gs_gallery *gallery, const void *subject) {
    const gs_report_model *model = subject;
    selection s = select_groups(model, GS_BY_CASE, MOST_RELATIVE_CASES);
    gs_short_text subtitle = {""};
    if (s.candidates > s.count)
        GS_FORMAT(subtitle.text, "%zu of %zu shared cases", s.count, s.candidates);
    gallery->heading = "Who is fastest";
    gallery->caption =
        "Longer is faster, and a full bar is the fastest in that case. On the right is "
        "the fastest, with its lead over the next.";
    if (s.count && gs_begin_chart(gallery, "Speed against the fastest", subtitle.text)) {
        gs_begin_key(gallery);
        for (size_t i = 0; i < model->setup_count && i <= GS_COLOURS; i++)
            if (model->setups[i].time_us > 0)
                gs_key_entry(gallery, gs_series_colour(i), 2,
                             i < GS_COLOURS ? gs_text(&model->setups[i].name) : "the others");
        gs_end_key(gallery);
        gs_begin_bars(gallery);
        for (size_t i = 0; i < s.count; i++)
            draw_relative_case(gallery, model, s.groups[i]);
        gs_end_bars(gallery);
        gs_end_chart(gallery);
    }
    free(s.sorted.rows);
}
