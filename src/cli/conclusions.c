#include "cli/conclusions.h"

#include "base/intern_table.h"
#include "cli/columns.h"
#include "report/scaling.h"
#include "report/standings.h"

#include <math.h>

static bool has_several_providers(const gs_collection *all) {
    for (size_t i = 1; i < all->count; i++)
        if (all->rows[i].provider && all->rows[i].provider != all->rows->provider) return true;
    return false;
}

void gs_print_winner(FILE *out, const gs_collection *rows) {
    gs_report_model model = {0};
    if (has_several_providers(rows) &&
        gs_build_report_model(rows, &model, &(gs_error){0}) == GS_OK) {
        gs_standings standings = gs_rank_setups(&model);
        GS_STRING(sentence);
        gs_add_standings(&sentence, &standings);
        if (sentence.length) gs_print_conclusion(out, GS_NEUTRAL, "%s", gs_text(&sentence));
        gs_standings_free(&standings);
    }
    gs_report_model_free(&model);
}

typedef struct worst_loss {
    const gs_result *loser, *winner;
    double ratio;
} worst_loss;

/* The rows of one case and device follow each other, and the first has no baseline. */
static size_t find_winner(const gs_collection *all, size_t first, const gs_result **winner) {
    size_t end = first + 1;
    *winner = &all->rows[first];
    for (; end < all->count && (all->rows[end].baseline || !(all->rows[end].time_us > 0)); end++)
        if (all->rows[end].time_us > 0 &&
            gs_order_cases(&all->rows[end].problem, &(*winner)->problem) == 0 &&
            gs_time_ratio(*winner, &all->rows[end]).median < 1)
            *winner = &all->rows[end];
    return end;
}

void gs_print_loss_reasons(FILE *out, const gs_collection *rows) {
    gs_map losses = {0};
    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        const gs_result *winner = NULL;
        end = find_winner(rows, first, &winner);
        for (const gs_result *r = rows->rows + first; r < rows->rows + end; r++) {
            double ratio = r->loss_reason ? gs_time_ratio(winner, r).median : NAN;
            if (!(ratio > 1) || gs_order_cases(&r->problem, &winner->problem) != 0) continue;
            worst_loss *worst =
                gs_map_value(&losses, &r->contender, sizeof r->contender, sizeof *worst);
            if (ratio > worst->ratio) *worst = (worst_loss){r, winner, ratio};
        }
    }
    const worst_loss *worst = losses.values;
    for (uint32_t i = 0; worst && i < losses.keys.count; i++) {
        if (i == 0)
            fputs("\nWhere each provider is furthest behind, and the likely reason:\n", out);
        gs_print_line(out, "  %s is %s slower than %s on %s", worst[i].loser->contender,
                      gs_times_text(worst[i].ratio).text, worst[i].winner->contender,
                      gs_case_name(worst[i].loser).text);
        gs_print_line(out, "    %s", worst[i].loser->loss_reason);
    }
    gs_map_free(&losses);
}

static void print_scaling_table(FILE *out, const gs_report_model *model,
                                const gs_scaling_series *all) {
    bool is_over_threads = all->varied == GS_OVER_THREADS;
    gs_columns table =
        gs_start_columns(is_over_threads ? "<dtype|MxNxK|<set-up|time us|?TFLOPS|speedup|efficiency"
                                         : "<dtype|MxNxK|<set-up|time us|?TFLOPS|speedup");
    for (const gs_result_list *s = all->series; s < all->series + all->count; s++)
        for (size_t i = 0; i < s->count; i++) {
            const gs_result *first = s->rows[0], *r = s->rows[i];
            gs_add_cell(&table, "%s", gs_arithmetic_name(r).text);
            gs_add_cell(&table, "%s", gs_shape_text(&r->problem).text);
            gs_add_cell(&table, "%s", gs_setup_name(model, r));
            gs_add_cell(&table, "%s", gs_figure(r->time_us).text);
            gs_add_cell(&table, "%s", gs_figure(r->tflops).text);
            gs_add_cell(&table, "%s", i ? gs_times_text(first->time_us / r->time_us).text : "");
            if (is_over_threads)
                gs_add_cell(&table, "%s",
                            i ? gs_percent(100 * gs_scaling_efficiency(first, r)).text : "");
        }
    fputc('\n', out);
    gs_print_line(out, is_over_threads ? "Scaling with threads. Efficiency is the speedup over the "
                                         "growth in threads."
                                       : "Each cache mode against the first.");
    gs_print_columns(out, &table);
}

void gs_print_scaling_tables(FILE *out, const gs_report_model *model) {
    for (gs_varied varied = GS_OVER_THREADS; varied <= GS_OVER_CACHE_MODES; varied++) {
        gs_scaling_series all = gs_find_scaling(model, varied);
        if (all.count > 0) print_scaling_table(out, model, &all);
        gs_scaling_free(&all);
    }
}

void gs_print_scaling_conclusions(FILE *out, const gs_report_model *model) {
    for (gs_varied varied = GS_OVER_THREADS; varied <= GS_OVER_CACHE_MODES; varied++) {
        gs_scaling_series all = gs_find_scaling(model, varied);
        GS_STRING(sentence);
        gs_add_scaling_conclusion(&sentence, &all);
        if (sentence.length) gs_print_conclusion(out, GS_NEUTRAL, "%s", gs_text(&sentence));
        gs_scaling_free(&all);
    }
}
