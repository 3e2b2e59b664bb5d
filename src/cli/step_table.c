#include "cli/step_table.h"

#include "cli/cli.h"
#include "cli/columns.h"
#include "results/result_order.h"
#include "results/total_rows.h"

typedef struct step_printer {
    const gs_step_source *source;
    FILE *out;
    gs_row_format format;
    int64_t rows_printed;
} step_printer;

static const char *contender_of(void *context, const gs_result *r) {
    const gs_report_model *setups = ((const step_printer *)context)->source->setups;
    if (setups) return gs_setup_name(setups, r);
    return gs_text_or(r->contender, r->provider); /* A prediction has a provider alone. */
}

static void print_totals(const step_printer *p, const gs_step_times *s) {
    GS_STRING(headings);
    gs_add(&headings, "<|%s|%s", gs_total_heading(&s->step),
           p->source->predicted ? "80% band|?floor ms|tokens/s|over best|?memory-bound|<basis|<"
                                : "tokens/s|over best|?memory-bound|<");
    gs_columns table = gs_start_columns(gs_text(&headings));
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++) {
        gs_add_cell(&table, "%s", t->contender);
        gs_add_cell(&table, "%s", gs_ms_per_step(&s->step, t).text);
        if (p->source->predicted) {
            gs_add_cell(&table, "%s", gs_band_ms(&s->step, t).text);
            gs_add_cell(&table, "%s", gs_floor_ms(&s->step, t).text);
        }
        gs_add_cell(&table, "%s", gs_tokens_per_s(&s->step, t).text);
        gs_add_cell(&table, "%s", gs_over_best_text(t).text);
        gs_add_cell(&table, "%s", gs_memory_bound_text(t).text);
        if (p->source->predicted) gs_add_cell(&table, "%s", gs_step_basis(t).text);
        GS_STRING(remarks);
        gs_add_step_remarks(&remarks, &s->step, t);
        gs_add_cell(&table, "%s", gs_text(&remarks));
    }
    gs_print_columns(p->out, &table);
}

static void print_shares(const step_printer *p, const gs_step_times *s, const gs_step_time *first,
                         const gs_step_time *end) {
    bool any_fits = false;
    for (const gs_step_time *t = first; t < end; t++)
        any_fits |= !t->does_not_fit;
    if (!any_fits) return;
    gs_columns table = gs_start_columns("<share of the time, and its bound|?launches");
    for (const gs_step_time *t = first; t < end; t++)
        gs_add_column(&table, false, t->contender);
    for (int i = 0; i < s->share_count; i++) {
        gs_add_cell(&table, "%s", gs_text(&s->names[i].text));
        gs_add_cell(&table, "%.0f", s->names[i].launches);
        for (const gs_step_time *t = first; t < end; t++)
            if (t->shares[i].time_us > 0)
                gs_add_cell(&table, "%s %7s",
                            gs_percent(100 * t->shares[i].time_us / t->time_us).text,
                            gs_text_or(t->shares[i].bound, "unknown"));
            else
                gs_add_cell(&table, "no time");
    }
    fputc('\n', p->out);
    gs_print_columns(p->out, &table);
}

static void print_step(void *context, const gs_step_times *s) {
    const step_printer *p = context;
    fputc('\n', p->out);
    GS_STRING(step_name);
    gs_print_line(p->out, "%s: GEMM time only, %s", gs_add_step_name(&step_name, &s->step),
                  p->source->predicted ? "expected, not measured" : "measured");
    print_totals(p, s);
    int screen = gs_screen_width(p->out);
    size_t across = screen > 0 && screen < 110 ? 3 : 4;
    for (size_t i = 0; i < s->count; i += across)
        print_shares(p, s, s->times + i,
                     s->times + gs_min((int64_t)(i + across), (int64_t)s->count));
}

void gs_print_step_times(FILE *out, const gs_step_source *source) {
    step_printer p = {.source = source, .out = out};
    gs_add_up_steps(source->rows, source->count, &(gs_step_visitor){contender_of, print_step, &p});
}

static void print_rows_of_step(void *context, const gs_step_times *s) {
    step_printer *p = context;
    for (const gs_step_time *t = s->times; t < s->times + s->count; t++)
        gs_print_row(p->format, p->rows_printed++ == 0,
                     gs_total_row(&s->step, t, p->source->predicted));
}

void gs_print_total_rows(gs_row_format format, const gs_step_source *source) {
    step_printer p = {.source = source, .format = format};
    gs_add_up_steps(source->rows, source->count,
                    &(gs_step_visitor){contender_of, print_rows_of_step, &p});
}
