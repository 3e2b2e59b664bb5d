/* The time of each step of a workload, measured or predicted: as a table, and as a page's answer.
 */
#include "report/workloads.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NAMED_SHARES = 3, MOST_FIGURES = 4 };

static const char *contender_of(void *context, const gs_result *r) {
    const gs_workloads *w = context;
    if (!w->model) return r->provider;
    return w->model->setup_count > 1 ? gs_setup_name(w->model, r) : gs_text(&w->only_setup);
}

static void keep_step(void *context, const gs_step_times *step) {
    gs_workloads *w = context;
    GS_PUSH(w->steps, w->capacity, w->count, *step);
    gs_step_times *kept = &w->steps[w->count - 1];
    kept->times = memcpy(gs_allocate(step->count, sizeof *step->times), step->times,
                         step->count * sizeof *step->times);
    for (int i = 0; i < step->share_count; i++) {
        kept->names[i].text = (gs_string){0};
        gs_add(&kept->names[i].text, "%s", gs_text(&step->names[i].text));
    }
    for (size_t i = 0; i < step->count; i++)
        gs_add_key(&w->contenders, &step->times[i].contender, sizeof(char *));
}

static void add_up(gs_workloads *w, const gs_result *rows, size_t count) {
    gs_add_up_steps(rows, count, &(gs_step_visitor){contender_of, keep_step, w});
}

void gs_find_workloads(const gs_report_model *model, gs_workloads *w) {
    const gs_result *first = model->all->rows;
    *w = (gs_workloads){.model = model};
    gs_add(&w->only_setup, "%s", gs_machine_name(model, first));
    if (first->contender) gs_add_item(&w->only_setup, ", ", "%s", first->contender);
    add_up(w, model->all->rows, model->all->count);
}

void gs_workloads_free(gs_workloads *w) {
    for (gs_step_times *s = w->steps; s < w->steps + w->count; s++) {
        for (int i = 0; i < s->share_count; i++)
            gs_string_free(&s->names[i].text);
        free(s->times);
    }
    free(w->steps);
    gs_string_free(&w->only_setup);
    gs_intern_table_free(&w->contenders);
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

static void list_step(gs_page *page, const gs_workloads *w, const gs_step_times *s) {
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++) {
        double spread = fmax(t->high_us - t->time_us, t->time_us - t->low_us) / t->time_us;
        GS_STRING(step_name);
        gs_cell(page, "%s", gs_add_step_name(&step_name, &s->step));
        gs_cell(page, "%s", t->contender);
        gs_cell(page, "%s", gs_ms_per_step(&s->step, t).text);
        if (w->model) {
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

#define HOW_SUMMED ", multiplied by how often one step calls it."
#define GEMM_TIME_ONLY                                                                             \
    " This is GEMM time only: a real step also has every other op, and the gaps between them."

static void write_table(gs_page *page, const gs_workloads *w, const char *caption) {
    if (w->count == 0) return;
    const gs_step *named = &w->steps->step;
    size_t lines = 0;
    for (const gs_step_times *s = w->steps; s < w->steps + w->count; lines += s++->count)
        if (!s->step.tokens) named = &s->step;
    GS_STRING(headings);
    gs_add(&headings,
           "<Step|<Set-up|%s|%s|tokens/s|Over the best|Memory-bound|<Remarks|<Largest shares",
           gs_total_heading(named), w->model ? "±" : "80% band|Floor ms|<Basis");
    gs_heading(page, "Workloads");
    gs_small_print(page, "%s", caption);
    gs_begin_table(page, gs_text(&headings), lines > GS_FEW_LINES);
    for (size_t i = 0; i < w->count; i++)
        list_step(page, w, &w->steps[i]);
    gs_end_table(page);
}

void gs_write_workloads(gs_page *page, const gs_report_model *model) {
    gs_workloads w;
    gs_find_workloads(model, &w);
    write_table(page, &w, "Each case's time" HOW_SUMMED GEMM_TIME_ONLY);
    gs_workloads_free(&w);
}

/* The fastest of those that have a bar, or NULL. */
static const gs_step_time *best_of(const gs_step_times *s) {
    const gs_step_time *best = NULL;
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++)
        if (gs_can_be_ranked(s, t) && (!best || t->time_us < best->time_us)) best = t;
    return best;
}

static void write_step_figure(gs_page *page, const gs_workloads *w, const gs_step_times *s,
                              const gs_step_time *t) {
    GS_STRING(text);
    if (w->contenders.count > 1) gs_add(&text, "%s: ", t->contender);
    gs_add(&text, "the GEMMs of ");
    gs_add_step_name(&text, &s->step);
    if (s->step.tokens > 0) gs_add(&text, "; %s tokens/s", gs_tokens_per_s(&s->step, t).text);
    gs_headline_figure(page, GS_NEUTRAL, gs_ms_per_step(&s->step, t).text, "ms", "%s",
                       gs_text(&text));
}

/* For one step, each contender's total. For several, the best total of evenly spaced steps. */
static bool write_figures(gs_page *page, const gs_workloads *w) {
    size_t choices = w->count == 1 ? w->steps->count : w->count, written = 0;
    size_t count = (size_t)gs_min((int64_t)choices, MOST_FIGURES);
    for (size_t i = 0; i < count; i++) {
        size_t at = count > 1 ? i * (choices - 1) / (count - 1) : 0;
        const gs_step_times *s = &w->steps[w->count == 1 ? 0 : at];
        const gs_step_time *t = w->count == 1 ? &s->times[at] : best_of(s);
        if (!t || !gs_can_be_ranked(s, t)) continue;
        if (written++ == 0) gs_begin_figures(page);
        write_step_figure(page, w, s, t);
    }
    if (written) gs_end_figures(page);
    return written > 0;
}

bool gs_write_step_figures(gs_page *page, const gs_report_model *model) {
    gs_workloads w;
    gs_find_workloads(model, &w);
    bool has_figures = write_figures(page, &w);
    gs_workloads_free(&w);
    return has_figures;
}

static void write_expectation(gs_page *page, const gs_workloads *w) {
    const gs_step_times *s = w->steps;
    while (s < w->steps + w->count && !best_of(s))
        s++;
    if (s == w->steps + w->count) {
        gs_verdict(page, GS_DOUBTFUL,
                   "No prediction: no device has a time for a whole step. The table says why.");
        return;
    }
    const gs_step_time *t = best_of(s);
    GS_STRING(text);
    gs_add(&text, "Predicted, not measured: %s%s should spend %s ms", t->contender,
           s->count > 1 && !t->cases_differ ? " is fastest, and" : "",
           gs_ms_per_step(&s->step, t).text);
    if (gs_is_whole_step(&s->step, t)) gs_add(&text, " (%s)", gs_band_ms(&s->step, t).text);
    gs_add(&text, " in the GEMMs of ");
    gs_add_step_name(&text, &s->step);
    gs_add(&text, ".");
    gs_verdict(page, GS_NEUTRAL, gs_text(&text));
    write_figures(page, w);
}

static void draw_account(gs_gallery *gallery, const void *account) {
    gs_draw_account(gallery, account);
}

void gs_write_predicted_workloads(gs_page *page, const gs_result *rows, size_t count,
                                  const gs_account *account) {
    gs_workloads w = {0};
    add_up(&w, rows, count);
    GS_STRING(title);
    gs_add(&title, "Expected GEMM time of ");
    if (!gs_add_workload_names(&title, rows, count)) gs_add(&title, "these cases");
    if (w.contenders.count == 1) gs_add(&title, " on %s", w.steps->times->contender);
    gs_add(&title, ": a prediction");
    gs_begin_page(page, gs_text(gs_is_account(account) ? &account->title : &title));
    if (!gs_write_account_answer(page, account)) write_expectation(page, &w);
    bool has_account = gs_draw_gallery(page, GS_FIRST_CHART, draw_account, account);
    if (!has_account) gs_draw_gallery(page, GS_FIRST_CHART, gs_draw_steps, &w);
    gs_write_lost_time(page, account);
    write_table(
        page, &w,
        "The time that a good library is expected to take for each case" HOW_SUMMED
        " Nothing here was measured: a model was fitted to earlier measurements. A borrowed time "
        "uses those of another device or type, and has a wider band. The floor is the least that "
        "the peaks allow." GEMM_TIME_ONLY);
    gs_draw_gallery(page, has_account ? GS_ALL_CHARTS : GS_OTHER_CHARTS, gs_draw_steps, &w);
    gs_end_page(page);
    gs_workloads_free(&w);
}
