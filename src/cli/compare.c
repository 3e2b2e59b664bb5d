/* gemmscope compare */
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/pages.h"
#include "report/verdicts.h"

typedef struct compare_state {
    const gs_options *options;
    gs_catalog catalog;
    gs_collection all;
    gs_run_comparison comparison;
    gs_pages pages;
    gs_output outputs[GS_MAX_OUTPUTS];
} compare_state;

static gs_status judge(compare_state *state, gs_error *err) {
    const gs_options *options = state->options;
    if (json_array_size(options->inputs) != 2)
        return gs_fail(err, GS_INVALID, "compare: expected two result files, OLD and NEW");
    GS_TRY(gs_catalog_open(&state->catalog, err));
    state->all.catalog = &state->catalog;
    GS_TRY(gs_collect_input(options, 0, &state->all, err));
    size_t old_count = state->all.count;
    GS_TRY(gs_collect_input(options, 1, &state->all, err));
    gs_criterion criterion = {.threshold = options->threshold, .drift = options->drift};
    GS_TRY(gs_compare_runs(&state->all, old_count, criterion, options->force, &state->comparison,
                           err));
    if (state->comparison.matches.count > 0) return GS_OK;
    return gs_fail(err, GS_UNSUPPORTED, "nothing to compare: every case was skipped in both runs");
}

static gs_status print_table(const gs_run_comparison *c, gs_error *err) {
    gs_columns table = gs_start_columns(GS_VERDICT_HEADINGS);
    for (size_t i = 0; i < c->matches.count; i++) {
        gs_verdict_line line = gs_verdict_line_of(c, &c->matches.list[i]);
        for (size_t cell = 0; cell < GS_COUNT(line.cells); cell++)
            gs_add_cell(&table, "%s", line.cells[cell].text);
    }
    gs_print_columns(stdout, &table);
    putchar('\n');
    return gs_end_columns(&table, err);
}

static gs_status write_row(compare_state *state, size_t index, json_t *row, json_t *columns,
                           gs_error *err) {
    const gs_options *options = state->options;
    if (index == 0) gs_write_header(stdout, options->format, columns);
    if (options->format != GS_TABLE) gs_write_row(stdout, options->format, columns, row);
    for (gs_output *out = state->outputs; out < state->outputs + options->output_count; out++) {
        if (index == 0) GS_TRY(gs_output_begin_with(out, columns, err));
        GS_TRY(gs_output_write(out, row, err));
    }
    return GS_OK;
}

static gs_status write_rows(compare_state *state, gs_error *err) {
    const gs_run_comparison *c = &state->comparison;
    gs_status status = GS_OK;
    json_t *columns = NULL;
    for (size_t i = 0; i < c->matches.count && status == GS_OK; i++) {
        json_t *row = gs_verdict_row(c, &c->matches.list[i]);
        if (!columns) columns = gs_keys_of(row);
        status = write_row(state, i, row, columns, err);
        json_decref(row);
    }
    json_decref(columns);
    return status;
}

static gs_status draw_verdicts(gs_page *page, const void *comparison, gs_error *err) {
    (void)err;
    gs_write_verdicts(page, comparison);
    return GS_OK;
}

static gs_status publish(compare_state *state, gs_error *err) {
    const gs_options *options = state->options;
    const gs_run_comparison *c = &state->comparison;
    GS_TRY(gs_open_pages(options, &state->pages, err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_open(&state->outputs[i], options->outputs[i], err));
    GS_TRY(gs_write_pages(&state->pages, draw_verdicts, c, err));
    if (options->format != GS_TABLE || options->output_count > 0) GS_TRY(write_rows(state, err));
    if (options->format == GS_TABLE) GS_TRY(print_table(c, err));
    FILE *prose = options->format == GS_TABLE ? stdout : stderr;
    for (int i = 0; i < c->remark_count; i++)
        gs_print_line(prose, "%s", c->remarks[i].text);
    gs_print_line(prose, "%s", gs_conclusion_of(c).text);
    return gs_flush_output(err);
}

static int exit_status_of(const gs_run_comparison *c) {
    if (c->any_wrong) return GS_EXIT_WRONG;
    if (c->any_failed) return GS_EXIT_DEVICE;
    if (c->counts[GS_SLOWER] || c->counts[GS_MISSING]) return GS_EXIT_GATE;
    return c->counts[GS_UNCLEAR] ? GS_EXIT_UNCLEAR : GS_EXIT_OK;
}

int gs_compare_command(const gs_options *options) {
    compare_state state = {.options = options};
    gs_error err;
    gs_status status = judge(&state, &err);
    if (status == GS_OK) status = publish(&state, &err);
    int code = status == GS_OK ? exit_status_of(&state.comparison) : gs_report(status, &err);
    for (int i = 0; i < options->output_count; i++)
        gs_output_close(&state.outputs[i]);
    gs_close_pages(&state.pages);
    gs_matches_free(&state.comparison.matches);
    gs_collection_free(&state.all);
    gs_catalog_free(&state.catalog);
    return code;
}
