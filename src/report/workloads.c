/* The time of each step of a workload, as stacked bars and as a table. */
#include "report/report.h"
#include "results/step_times.h"

#include <math.h>

enum { MOST_BARS = 16, MOST_NAMED_SHARES = 3, BAR_HEIGHT = 14 };

typedef struct workload_section {
    const gs_report_model *model; /* NULL for predictions, whose contender is their `provider`. */
    const char *only_setup;       /* The contender if the model has one set-up. */
    gs_gallery gallery;
    const char *total_heading;
    size_t lines;
} workload_section;

static const char *contender_of(void *context, const gs_result *r) {
    const workload_section *s = context;
    if (!s->model) return r->provider;
    return s->model->setup_count > 1 ? gs_setup_name(s->model, r) : s->only_setup;
}

static void add_share_tooltip(gs_string *text, const gs_step_times *s, const gs_step_time *t,
                              int i) {
    gs_add(text, "%s: %s ms, %s of the step", gs_text(&s->names[i].text),
           gs_figure(t->shares[i].time_us * 1e-3).text,
           gs_percent(100 * t->shares[i].time_us / t->time_us).text);
    if (!t->cases_differ) gs_add(text, ", in %.0f launches", s->names[i].launches);
    if (t->shares[i].bound) gs_add(text, "; bound: %s", t->shares[i].bound);
}

/* A total that lacks cases would look faster than the others, so beside them it gets no bar. */
static bool has_bar(const gs_step_times *s, const gs_step_time *t) {
    return t->timed > 0 && (s->count == 1 || gs_timed_all(&s->step, t));
}

static void draw_bar(gs_canvas *canvas, const gs_step_times *s, const gs_step_time *t,
                     double longest_us, bool predicted) {
    canvas->y += GS_LINE_HEIGHT / 2.0;
    gs_draw_lines(canvas, 0, "", t->contender);
    double x = 0;
    for (int i = 0; i < s->share_count && has_bar(s, t); i++) {
        double width = GS_CANVAS_WIDTH * t->shares[i].time_us / longest_us;
        if (!(width > 0)) continue;
        GS_STRING(tooltip);
        add_share_tooltip(&tooltip, s, t, i);
        gs_begin_group(canvas, (int)gs_min(i, GS_GREY), gs_text(&tooltip));
        fprintf(canvas->out,
                "<rect class=\"slice\" x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%d\"/>", x,
                canvas->y, width, BAR_HEIGHT);
        gs_end_group(canvas);
        x += width;
    }
    if (has_bar(s, t)) canvas->y += BAR_HEIGHT + 1;
    if (t->timed > 0) {
        GS_STRING(line);
        gs_add(&line, "%s%s %s", has_bar(s, t) ? "" : "no bar: ", gs_ms_per_step(&s->step, t).text,
               gs_total_heading(&s->step));
        if (predicted && gs_is_whole_step(&s->step, t))
            gs_add(&line, " (%s)", gs_band_ms(&s->step, t).text);
        if (s->step.tokens > 0) gs_add(&line, ", %s tokens/s", gs_tokens_per_s(&s->step, t).text);
        if (!isnan(t->over_best)) gs_add(&line, ", %s", gs_over_best_text(t).text);
        if (t->borrowed_us > 0) gs_add(&line, "; %s", gs_step_basis(t).text);
        gs_draw_lines(canvas, 0, "tick", gs_text(&line));
    }
    GS_STRING(remarks);
    gs_add_step_remarks(&remarks, &s->step, t);
    gs_draw_lines(canvas, 0, gs_is_whole_step(&s->step, t) ? "tick" : "title", gs_text(&remarks));
}

static void draw_step(void *context, const gs_step_times *s) {
    workload_section *section = context;
    gs_canvas canvas;
    GS_STRING(step_name);
    if (!gs_begin_chart(&section->gallery, &canvas, gs_add_step_name(&step_name, &s->step),
                        section->model ? "GEMM time only"
                                       : "GEMM time only; predicted, not measured"))
        return;
    size_t bars = (size_t)gs_min((int64_t)s->count, MOST_BARS);
    double longest_us = 0;
    for (size_t i = 0; i < bars; i++)
        if (has_bar(s, &s->times[i])) longest_us = fmax(longest_us, s->times[i].time_us);
    for (int i = 0; i < s->share_count && i <= GS_GREY && longest_us > 0; i++)
        gs_draw_legend_entry(&canvas, i, 2,
                             i == GS_GREY && i + 1 < s->share_count ? "the rest"
                                                                    : gs_text(&s->names[i].text));
    for (size_t i = 0; i < bars; i++)
        draw_bar(&canvas, s, &s->times[i], longest_us, !section->model);
    if (bars < s->count) gs_draw_note(&canvas, "The table has the other set-ups.");
    gs_end_canvas(&canvas, section->gallery.page);
}

/* The shares are sorted for all contenders together, so this searches for one's largest. */
static void add_largest_shares_cell(gs_page *page, const gs_step_times *s, const gs_step_time *t) {
    GS_STRING(list);
    bool named[GS_MOST_SHARES] = {false};
    for (int rank = 0; rank < MOST_NAMED_SHARES; rank++) {
        int largest = -1;
        for (int i = 0; i < s->share_count; i++)
            if (!named[i] && t->shares[i].time_us > (largest < 0 ? 0 : t->shares[largest].time_us))
                largest = i;
        if (largest < 0) break;
        named[largest] = true;
        gs_add_item(&list, ", ", "%s %s", gs_text(&s->names[largest].text),
                    gs_percent(100 * t->shares[largest].time_us / t->time_us).text);
    }
    gs_cell(page, "%s", gs_text(&list));
}

static void list_step(void *context, const gs_step_times *s) {
    workload_section *section = context;
    gs_page *page = section->gallery.page;
    if (section->lines == 0 && section->gallery.offered == 0) {
        gs_heading(page, section->gallery.heading);
        gs_paragraph(page, "%s", section->gallery.caption);
    }
    if (section->lines == 0) {
        GS_STRING(headings);
        gs_add(&headings,
               "<Step|<Set-up|%s|%s|tokens/s|Over the best|Memory-bound|<Remarks|<Largest shares",
               section->total_heading, section->model ? "±" : "80% band|Floor ms|<Basis");
        gs_begin_table(page, gs_text(&headings), false);
    }
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++, section->lines++) {
        double spread = fmax(t->high_us - t->time_us, t->time_us - t->low_us) / t->time_us;
        GS_STRING(step_name);
        gs_cell(page, "%s", gs_add_step_name(&step_name, &s->step));
        gs_cell(page, "%s", t->contender);
        gs_cell(page, "%s", gs_ms_per_step(&s->step, t).text);
        if (section->model) {
            gs_cell(page, "%s", gs_percent(100 * spread).text);
        } else {
            gs_cell(page, "%s", gs_band_ms(&s->step, t).text);
            gs_cell(page, "%s", gs_floor_ms(&s->step, t).text);
            gs_cell(page, "%s", gs_step_basis(t).text);
        }
        gs_cell(page, "%s", gs_tokens_per_s(&s->step, t).text);
        gs_cell(page, "%s", gs_over_best_text(t).text);
        gs_cell(page, "%s", gs_memory_bound_text(t).text);
        GS_STRING(remarks);
        gs_add_step_remarks(&remarks, &s->step, t);
        gs_cell(page, "%s", gs_text(&remarks));
        add_largest_shares_cell(page, s, t);
    }
}

static void write_section(workload_section *s, const gs_result *rows, size_t count) {
    for (const gs_result *r = rows; r < rows + count; r++)
        if (r->problem.step.workload && (!s->total_heading || !r->problem.step.tokens))
            s->total_heading = gs_total_heading(&r->problem.step);
    if (s->gallery.page->markup == GS_HTML) {
        gs_add_up_steps(rows, count, &(gs_step_visitor){contender_of, draw_step, s});
        gs_end_gallery(&s->gallery);
    }
    gs_add_up_steps(rows, count, &(gs_step_visitor){contender_of, list_step, s});
    if (s->lines > 0) gs_end_table(s->gallery.page);
}

#define HOW_SUMMED ", multiplied by how often one step calls it."
#define GEMM_TIME_ONLY                                                                             \
    " This is GEMM time only: a real step also has every other op, and the gaps between them."

void gs_write_workloads(gs_page *page, const gs_report_model *model) {
    const gs_result *first = model->all->rows;
    GS_STRING(only_setup);
    gs_add(&only_setup, "%s", gs_machine_name(model, first));
    if (first->contender) gs_add_item(&only_setup, ", ", "%s", first->contender);
    const char *caption = "Each case's time" HOW_SUMMED GEMM_TIME_ONLY;
    workload_section s = {model, gs_text(&only_setup),
                          .gallery = {page, "Workloads", .caption = caption}};
    write_section(&s, model->all->rows, model->all->count);
}

void gs_write_predicted_workloads(gs_page *page, const gs_result *rows, size_t count,
                                  const gs_account *account) {
    const char *caption =
        "The time that a good library is expected to take for each case" HOW_SUMMED
        " Nothing here was measured: a model was fitted to earlier measurements. A borrowed time "
        "uses those of another device or type, and has a wider band. The floor is the least that "
        "the peaks allow." GEMM_TIME_ONLY;
    workload_section s = {.gallery = {page, "Workloads", .caption = caption}};
    gs_begin_page(page, "Expected GEMM time: a prediction");
    gs_write_lost_time(page, account);
    write_section(&s, rows, count);
    gs_end_page(page);
}
