/* The cases that several set-ups ran. */
#include "report/charts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CASES = 8, MOST_BARS = 8, MOST_IN_LEGEND = 16 };

static const char heading[] = "Side by side";

/* One case, fastest first. Of too many set-ups, the fastest and the slowest. */
typedef struct contest {
    const gs_result *rows[MOST_BARS];
    size_t count, entrants;
} contest;

typedef struct sample {
    contest contests[MOST_CASES];
    size_t count, shared;
} sample;

static int by_time(const void *a, const void *b) {
    int order = GS_ORDER(gs_result_at(a)->time_us, gs_result_at(b)->time_us);
    return order ? order : GS_ORDER(gs_result_at(a)->order, gs_result_at(b)->order);
}

static contest contest_of(gs_span group) {
    const gs_result *kept[MOST_BARS + 1];
    contest c = {.entrants = group.count};
    for (size_t i = 0; i < group.count; i++) {
        kept[c.count++] = group.rows[i];
        qsort(kept, c.count, sizeof(gs_result *), by_time);
        if (c.count > MOST_BARS) kept[MOST_BARS / 2] = kept[--c.count];
    }
    qsort(kept, c.count, sizeof(gs_result *), by_time);
    memcpy(c.rows, kept, c.count * sizeof(gs_result *));
    return c;
}

/* Of too many cases: from each stretch of them, the one that most set-ups ran, and then the
 * largest. */
static sample sample_of(const gs_study *study, gs_span of_types) {
    sample s = {0};
    gs_span chosen[MOST_CASES] = {{0}};
    for (gs_span group = {0}; gs_next_group(study, of_types, GS_BY_CASE, &group);)
        s.shared += group.count > 1;
    s.count = (size_t)gs_min((int64_t)s.shared, MOST_CASES);
    size_t index = 0;
    for (gs_span group = {0}; s.shared && gs_next_group(study, of_types, GS_BY_CASE, &group);) {
        if (group.count < 2) continue;
        gs_span *best = &chosen[index++ * s.count / s.shared];
        if (group.count >= best->count) *best = group;
    }
    for (size_t i = 0; i < s.count; i++)
        s.contests[i] = contest_of(chosen[i]);
    return s;
}

static void draw_bar(gs_canvas *canvas, const gs_study *study, const contest *c, const gs_result *r,
                     double longest_us) {
    const double left = gs_width_of("S12345 "),
                 room = GS_CANVAS_WIDTH - left - gs_width_of(" 0.001234 µs 10.00x");
    double middle = canvas->y + GS_LINE_HEIGHT / 2.0, scale = room / longest_us;
    double ratio = r->time_us / c->rows[0]->time_us;
    uint32_t number = gs_setup_number(study, r);
    gs_short_text label;
    gs_begin_group(canvas, (int)(number % GS_COLOURS), gs_details_of(study, r).text);
    GS_FORMAT(label.text, "S%u", number + 1);
    gs_draw_text(canvas, left - 6, middle, "end", "tick", label.text);
    fprintf(canvas->out,
            "<rect class=\"mark\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"10\"/>", left,
            middle - 5, fmax(1, r->time_us * scale));
    if (!isnan(gs_spread_of(r)))
        fprintf(canvas->out, "<path class=\"whisker\" d=\"M%.1f %.1fv8m0-4H%.1fm0-4v8\"/>",
                left + r->ci_low_us * scale, middle - 4, left + r->ci_high_us * scale);
    gs_short_text time = gs_figure(r->time_us);
    if (r->time_us >= 1e8) GS_FORMAT(time.text, "%.3g", r->time_us);
    GS_FORMAT(label.text, "%s µs %5.*fx", time.text, ratio < 100 ? 2 : 0, fmin(ratio, 99999));
    gs_draw_text(canvas, GS_CANVAS_WIDTH - 2, middle, "end", "", label.text);
    gs_end_group(canvas);
    canvas->y += GS_LINE_HEIGHT;
}

static void draw_contest(gs_canvas *canvas, const gs_study *study, const contest *c) {
    gs_name name;
    GS_FORMAT(name.text, "%s", gs_shape_text(&c->rows[0]->problem).text);
    for (size_t i = 0; i < c->count; i++)
        if (gs_has_other_math(c->rows[i]))
            gs_append(name.text, sizeof name.text, ", ", "S%u as %.40s",
                      gs_setup_number(study, c->rows[i]) + 1, c->rows[i]->math);
    if (c->entrants > c->count)
        gs_append(name.text, sizeof name.text, ": ", "both ends of %zu", c->entrants);
    canvas->y += GS_LINE_HEIGHT / 4.0;
    gs_draw_lines(canvas, 0, "", name.text);
    double longest_us = 0;
    for (size_t i = 0; i < c->count; i++)
        longest_us = fmax(longest_us, fmax(c->rows[i]->time_us, c->rows[i]->ci_high_us));
    for (size_t i = 0; i < c->count; i++)
        draw_bar(canvas, study, c, c->rows[i], longest_us);
}

static void draw_legend(gs_canvas *canvas, const gs_study *study, const sample *s) {
    bool shown[GS_MOST_SETUPS] = {false};
    for (const contest *c = s->contests; c < s->contests + s->count; c++)
        for (size_t i = 0; i < c->count; i++)
            shown[gs_setup_number(study, c->rows[i])] = true;
    int entries = 0;
    for (size_t i = 0; i < study->setup_count; i++)
        if (shown[i] && entries++ < MOST_IN_LEGEND)
            gs_draw_legend_entry(canvas, (int)(i % GS_COLOURS), 2, study->setups[i].name.text);
    if (entries > MOST_IN_LEGEND)
        gs_draw_lines(canvas, 0, "tick", "Point at a bar for the others' names.");
}

static void draw(gs_gallery *gallery, const gs_study *study, const sample *s) {
    gs_canvas canvas;
    gs_short_text subtitle = {""};
    if (s->shared > s->count)
        GS_FORMAT(subtitle.text, "%zu of %zu shared cases", s->count, s->shared);
    if (!gs_begin_chart(gallery, &canvas, gs_case_types_text(&s->contests[0].rows[0]->problem).text,
                        subtitle.text))
        return;
    draw_legend(&canvas, study, s);
    for (size_t i = 0; i < s->count; i++)
        draw_contest(&canvas, study, &s->contests[i]);
    gs_end_canvas(&canvas, gallery->page);
}

static void add_lines(gs_page *page, const gs_study *study, const contest *c) {
    for (size_t i = 0; i < c->count; i++) {
        const gs_result *r = c->rows[i];
        gs_cell(page, "%s", gs_case_name(r).text);
        gs_cell(page, "%s", gs_setup_of(study, r)->name.text);
        gs_cell(page, "%s", gs_figure(r->time_us).text);
        gs_cell(page, "%s", gs_percent(100 * gs_spread_of(r)).text);
        gs_cell(page, "%.2f", r->time_us / c->rows[0]->time_us);
    }
}

gs_status gs_draw_side_by_side(gs_page *page, const gs_study *study, gs_error *err) {
    gs_gallery gallery = {page, heading,
                          "The time of each case, and its ratio to the fastest; shorter is better. "
                          "Whiskers are 95% intervals within a run, where the rows have them.",
                          0, false};
    size_t shown = 0, shared = 0;
    for (gs_span of_types = {0}; gs_next_group(study, study->by_case, GS_BY_TYPES, &of_types);) {
        sample s = sample_of(study, of_types);
        if (s.count == 0) continue;
        if (page->markup == GS_HTML) {
            draw(&gallery, study, &s);
            continue;
        }
        if (shown == 0) gs_heading(page, heading);
        if (shown == 0) gs_begin_table(page, "<Case|<Set-up|Time, µs|±|Over the fastest", false);
        for (size_t i = 0; i < s.count; i++)
            add_lines(page, study, &s.contests[i]);
        shown += s.count;
        shared += s.shared;
    }
    if (shown > 0) gs_end_table(page);
    if (shared > shown) gs_paragraph(page, "These are %zu of the %zu shared cases.", shown, shared);
    return gs_end_gallery(&gallery, err);
}
