/* gemmscope timers */
#include "cli/cli.h"
#include "cli/measuring.h"
#include "cli/timers_report.h"
#include "cli/trace.h"
#include "results/output.h"
#include "timers/ladder.h"
#include "timers/profiler.h"
#include "timers/survey.h"

#include <signal.h>
#include <sys/stat.h>

static const double default_max_time_s = 0.3, profiler_flush_s = 300;

typedef struct timers_state {
    const gs_options *options;
    gs_sweep ladder;
    gs_crew crew;
    gs_catalog catalog;
    gs_progress progress;
    gs_query query;
    gs_sheet sheet;
    gs_output outputs[GS_MAX_OUTPUTS];
    gs_summary summary;
} timers_state;

static gs_status set_up_device(timers_state *state, gs_error *err) {
    const gs_options *options = state->options;
    gs_crew *crew = &state->crew;
    if (json_array_size(options->providers) > 1)
        return gs_fail(err, GS_INVALID, "--provider: timers takes one; `run` compares several");
    GS_TRY(gs_open_device(options, &state->progress, &state->catalog, crew, err));
    GS_TRY(gs_make_ladder(crew->device.quick_size, options->shapes, &options->overrides,
                          &state->ladder, err));
    gs_choose_layouts(&crew->device, &state->ladder);
    GS_TRY(
        gs_enlist_for_survey(crew, json_string_value(json_array_get(options->providers, 0)), err));
    return gs_load_providers(crew, err);
}

static bool is_same_file(const char *path, const char *other) {
    struct stat a;
    struct stat b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Everything that can be refused is, before an output file is touched. */
static gs_status set_up(timers_state *state, gs_error *err) {
    const gs_options *options = state->options;
    for (int i = 0; i < options->output_count && options->trace_path; i++)
        if (is_same_file(options->outputs[i], options->trace_path))
            return gs_fail(err, GS_INVALID, "--output would replace %.300s, which --trace reads",
                           options->trace_path);
    for (int i = 0; i < options->where_count; i++)
        GS_TRY(gs_add_where(&state->query, options->where[i], err));
    GS_TRY(options->rows_path ? gs_read_sheet(options->rows_path, &state->sheet, err)
                              : set_up_device(state, err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_open(&state->outputs[i], options->outputs[i], err));
    return GS_OK;
}

static gs_status measure(timers_state *state, gs_error *err) {
    const gs_options *options = state->options;
    const gs_device_info *device = &state->crew.device;
    /* The time is never strict, as an offset is no use without its interval. */
    gs_method method = {
        {.warmup = GS_AUTOMATIC,
         .samples = GS_AUTOMATIC,
         .max_time_s = options->max_time_s > 0 ? options->max_time_s : default_max_time_s,
         .most_batched = device->most_batched},
        (uint64_t)options->seed,
        options->timeout_s,
        (gs_cache)options->cache,
        .studies_timers = true};
    gs_run run = gs_new_run(&state->crew, &method);
    bool traces = device->timers[GS_TIMER_TRACE] && options->timer == GS_AUTOMATIC;
    size_t count = state->ladder.count;
    size_t steps = traces ? 2 * count : count;
    state->progress = gs_progress_start(steps, (double)steps);
    for (size_t step = 0; step < steps; step++) {
        size_t rung = step < count ? step : step - count;
        const gs_case *problem = &state->ladder.cases[rung];
        gs_line *line = &state->sheet.lines[rung];
        gs_progress_begin_case(&state->progress, problem, 1);
        GS_TRY(gs_survey_case(&state->crew, &run, problem, step >= count, line, err));
        gs_progress_end_case(&state->progress);
        state->sheet.count += step < count;
    }
    return GS_OK;
}

static gs_status add_profiler(timers_state *state, gs_error *err) {
    const char *path = state->options->trace_path;
    gs_trace trace = {0};
    gs_status status = gs_load_trace(path, &state->query, &trace, err);
    if (status == GS_OK && (status = gs_add_profiler_rows(&state->sheet, &trace, err)) != GS_OK)
        gs_add_context(err, "%s", path);
    gs_trace_free(&trace);
    if (status != GS_OK && !state->options->rows_path)
        gs_append(err->text, sizeof err->text, "; ",
                  "an export that comes later goes with the saved rows: timers ROWS --trace FILE");
    return status;
}

static gs_status publish_row(timers_state *state, const json_t *columns, const json_t *row,
                             gs_error *err) {
    const gs_options *options = state->options;
    if (options->format != GS_TABLE) gs_write_row(stdout, options->format, columns, row);
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_write(&state->outputs[i], row, err));
    return GS_OK;
}

/* Rows wait until the end, since their offsets need the last pass. */
static gs_status publish_rows(timers_state *state, json_t *columns, gs_error *err) {
    const gs_options *options = state->options;
    gs_write_header(stdout, options->format, columns);
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_begin_with(&state->outputs[i], columns, err));
    for (gs_line *line = state->sheet.lines; line < state->sheet.lines + state->sheet.count; line++)
        for (gs_way way = 0; way < GS_WAYS; way++)
            if (line->rows[way]) GS_TRY(publish_row(state, columns, line->rows[way], err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_sync(&state->outputs[i], err));
    return gs_flush_output(err);
}

static gs_status report(timers_state *state, gs_error *err) {
    FILE *prose = state->options->format == GS_TABLE ? stdout : stderr;
    gs_sheet *sheet = &state->sheet;
    if (sheet->count == 0) return GS_OK;
    for (const gs_line *line = sheet->lines; line < sheet->lines + sheet->count; line++)
        for (gs_way way = 0; way < GS_WAYS; way++)
            if (line->rows[way]) GS_TRY(gs_summary_add(&state->summary, line->rows[way], err));
    gs_comparison comparison = gs_compare_ways(sheet);
    gs_print_times(prose, sheet);
    gs_print_offsets(prose, &comparison);
    json_t *columns = gs_sheet_columns();
    gs_status status = publish_rows(state, columns, err);
    json_decref(columns);
    return status;
}

/* What was measured is reported even after an interruption, or with an export that does not fit. */
static int measure_and_report(timers_state *state) {
    const gs_options *options = state->options;
    gs_error err;
    gs_error output_err;
    gs_status status = options->rows_path ? GS_OK : measure(state, &err);
    gs_progress_erase(&state->progress);
    /* A profiler that lives in the worker writes its file when that ends. */
    state->crew.watch.exit_limit_s = profiler_flush_s;
    if (!gs_crew_close(&state->crew))
        gs_warn("a worker was killed before it had ended, so a profiler's file may be incomplete");
    gs_progress_erase(&state->progress);
    if (status == GS_OK && options->trace_path) status = add_profiler(state, &err);
    if (status != GS_OK && options->rows_path) return gs_report(status, &err);
    int output_code = gs_report(report(state, &output_err), &output_err);
    int code = gs_report(status, &err);
    if (state->summary.wrong > 0) return GS_EXIT_WRONG;
    return code ? code : output_code ? output_code : gs_verdict(&state->summary);
}

int gs_timers_command(const gs_options *options) {
    static timers_state state;
    state.options = options;
    if (options->output_count > 0) signal(SIGPIPE, SIG_IGN);
    gs_error err;
    int code = gs_report(set_up(&state, &err), &err);
    if (code == GS_EXIT_OK) code = measure_and_report(&state);
    for (int i = 0; i < options->output_count; i++)
        gs_output_close(&state.outputs[i]);
    gs_crew_close(&state.crew);
    gs_catalog_free(&state.catalog);
    gs_sheet_free(&state.sheet);
    gs_summary_free(&state.summary);
    gs_sweep_free(&state.ladder);
    return code;
}
