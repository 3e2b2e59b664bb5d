/* The time of each step of a workload, as stacked bars and as a table. */
#include "report/charts.h"
#include "report/report.h"
#include "results/step_times.h"

#include <math.h>

enum { MOST_BARS = 16, MOST_NAMED_SHARES = 3, BAR_HEIGHT = 14 };

typedef struct section {
    const gs_study *study; /* NULL for predictions, which name their contender as `provider`. */
    gs_name only_setup;
    gs_gallery gallery;
    size_t lines;
} section;

static const char *contender_of(void *context, const gs_result *r) {
    const section *s = context;
    if (!s->study) return r->provider;
    return s->study->setup_count > 1 ? gs_setup_of(s->study, r)->name.text : s->only_setup.text;
}

static gs_details share_details(const gs_step_times *s, const gs_step_time *t, int i) {
    gs_details d;
    GS_FORMAT(d.text, "%s: %s ms, %s of the step", s->names[i].text,
              gs_figure(t->shares[i].time_us * 1e-3).text,
              gs_percent(100 * t->shares[i].time_us / t->time_us).text);
    if (!t->is_unlike)
        gs_append(d.text, sizeof d.text, ", ", "in %.0f launches", s->names[i].launches);
    if (t->shares[i].bound) gs_append(d.text, sizeof d.text, "; ", "bound: %s", t->shares[i].bound);
    return d;
}

static void draw_bar(gs_canvas *canvas, const gs_step_times *s, const gs_step_time *t,
                     double longest_us) {
    gs_details line;
    canvas->y += GS_LINE_HEIGHT / 2.0;
    gs_draw_lines(canvas, 0, "", t->contender);
    double x = 0;
    for (int i = 0; i < s->share_count; i++) {
        double width = GS_CANVAS_WIDTH * t->shares[i].time_us / longest_us;
        if (!(width > 0)) continue;
        gs_begin_group(canvas, (int)gs_min(i, GS_GREY), share_details(s, t, i).text);
        fprintf(canvas->out,
                "<rect class=\"slice\" x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%d\"/>", x,
                canvas->y, width, BAR_HEIGHT);
        gs_end_group(canvas);
        x += width;
    }
    if (t->timed > 0) {
        canvas->y += BAR_HEIGHT + 1;
        GS_FORMAT(line.text, "%s ms a step", gs_ms_per_step(&s->step, t).text);
        if (s->step.tokens > 1)
            gs_append(line.text, sizeof line.text, ", ", "%s ms a token",
                      gs_ms_per_token(&s->step, t).text);
        if (!isnan(t->over_best))
            gs_append(line.text, sizeof line.text, ", ", "%s", gs_over_best_text(t).text);
        gs_draw_lines(canvas, 0, "tick", line.text);
    }
    gs_draw_lines(canvas, 0, gs_is_whole_step(&s->step, t) ? "tick" : "title",
                  gs_step_remarks(&s->step, t).text);
}

static gs_status draw_step(void *context, const gs_step_times *s, gs_error *err) {
    section *section = context;
    gs_canvas canvas;
    (void)err;
    if (!gs_begin_chart(&section->gallery, &canvas, gs_step_name(&s->step).text,
                        section->study ? "GEMM time only"
                                       : "GEMM time only; predicted, not measured"))
        return GS_OK;
    for (int i = 0; i < s->share_count && i <= GS_GREY; i++)
        gs_draw_legend_entry(
            &canvas, i, 2, i == GS_GREY && i + 1 < s->share_count ? "the rest" : s->names[i].text);
    size_t bars = (size_t)gs_min((int64_t)s->count, MOST_BARS);
    double longest_us = 0;
    for (size_t i = 0; i < bars; i++)
        longest_us = fmax(longest_us, s->times[i].time_us);
    for (size_t i = 0; i < bars; i++)
        draw_bar(&canvas, s, &s->times[i], longest_us);
    if (bars < s->count) gs_draw_lines(&canvas, 0, "tick", "The table has the other set-ups.");
    gs_end_canvas(&canvas, section->gallery.page);
    return GS_OK;
}

/* The shares are in the order of all the contenders together, so one's own largest are sought. */
static gs_details largest_shares(const gs_step_times *s, const gs_step_time *t, int most) {
    gs_details d = {""};
    bool named[GS_MOST_SHARES] = {false};
    for (int rank = 0; rank < most; rank++) {
        int largest = -1;
        for (int i = 0; i < s->share_count; i++)
            if (!named[i] && t->shares[i].time_us > (largest < 0 ? 0 : t->shares[largest].time_us))
                largest = i;
        if (largest < 0) break;
        named[largest] = true;
        gs_append(d.text, sizeof d.text, ", ", "%.60s %s", s->names[largest].text,
                  gs_percent(100 * t->shares[largest].time_us / t->time_us).text);
    }
    return d;
}

static gs_status list_step(void *context, const gs_step_times *s, gs_error *err) {
    section *section = context;
    gs_page *page = section->gallery.page;
    (void)err;
    if (section->lines == 0 && section->gallery.offered == 0) {
        gs_heading(page, section->gallery.heading);
        gs_paragraph(page, "%s", section->gallery.caption);
    }
    if (section->lines == 0)
        gs_begin_table(page,
                       "<Step|<Set-up|ms per step|±|ms per token|Over the best|Memory-bound|"
                       "<Remarks|<Largest shares",
                       false);
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++, section->lines++) {
        double spread = fmax(t->high_us - t->time_us, t->time_us - t->low_us) / t->time_us;
        gs_cell(page, "%s", gs_step_name(&s->step).text);
        gs_cell(page, "%s", t->contender);
        gs_cell(page, "%s", gs_ms_per_step(&s->step, t).text);
        gs_cell(page, "%s", gs_percent(100 * spread).text);
        gs_cell(page, "%s", gs_ms_per_token(&s->step, t).text);
        gs_cell(page, "%s", gs_over_best_text(t).text);
        gs_cell(page, "%s", gs_memory_bound_text(t).text);
        gs_cell(page, "%s", gs_step_remarks(&s->step, t).text);
        gs_cell(page, "%s", largest_shares(s, t, MOST_NAMED_SHARES).text);
    }
    return GS_OK;
}

static gs_status write_section(section *s, const gs_result *rows, size_t count, gs_error *err) {
    if (s->gallery.page->markup == GS_HTML) {
        GS_TRY(gs_add_up_steps(rows, count, &(gs_step_visitor){contender_of, draw_step, s}, err));
        GS_TRY(gs_end_gallery(&s->gallery, err));
    }
    GS_TRY(gs_add_up_steps(rows, count, &(gs_step_visitor){contender_of, list_step, s}, err));
    if (s->lines > 0) gs_end_table(s->gallery.page);
    return GS_OK;
}

#define GEMM_TIME_ONLY                                                                             \
    " This is GEMM time only: a real step also has every other op, and the gaps between them."

gs_status gs_write_workloads(gs_page *page, const gs_study *study, gs_error *err) {
    section s = {
        .study = study,
        .only_setup = gs_machine_name(study->all->rows),
        .gallery = {.page = page,
                    .heading = "Workloads",
                    .caption = "Each case's time, by how often one step calls it." GEMM_TIME_ONLY}};
    if (study->all->rows->provider)
        gs_append(s.only_setup.text, sizeof s.only_setup.text, ", ", "%s",
                  study->all->rows->provider);
    return write_section(&s, study->all->rows, study->all->count, err);
}

gs_status gs_write_predicted_workloads(gs_page *page, const gs_result *rows, size_t count,
                                       gs_error *err) {
    section s = {.gallery = {.page = page,
                             .heading = "Workloads",
                             .caption =
                                 "The least time that each device's peaks allow each case, with no "
                                 "launch cost, by how often one step calls it. Nothing here was "
                                 "measured." GEMM_TIME_ONLY}};
    gs_begin_page(page, "GEMM time at the roofline: a prediction");
    GS_TRY(write_section(&s, rows, count, err));
    gs_end_page(page);
    return GS_OK;
}
