/* gemmscope timers */
#include "analysis/timers/comparison.h"
#include "analysis/timers/timer_sweep.h"
#include "analysis/timers/timer_table.h"
#include "cli/cli.h"
#include "cli/measuring.h"
#include "cli/outputs.h"
#include "cli/table.h"
#include "cli/timer_report.h"
#include "engine/supervisor/device_limits.h"
#include "results/summary.h"

#include <math.h>
#include <signal.h>
#include <string.h>

static const double default_max_time_s = 0.3, profiler_flush_s = 300;

typedef struct timers_options {
    gs_io_options io;
    gs_case_options cases;
    gs_device_choice devices;
    gs_method_options method;
    const char *rows_path;  /* The rows of an earlier run, or NULL. */
    const char *trace_path; /* Or NULL. */
    json_t *where;
} timers_options;

typedef struct timers_state {
    const timers_options *options;
    gs_sweep timer_sweep;
    gs_worker_group workers;
    gs_catalog catalog;
    gs_progress progress;
    gs_query query;
    gs_timer_table table;
    gs_outputs outputs;
    gs_summary summary;
} timers_state;

static gs_status set_up_device(timers_state *state, gs_error *err) {
    const timers_options *options = state->options;
    gs_worker_group *workers = &state->workers;
    if (json_array_size(options->devices.providers) > 1)
        return gs_fail(err, GS_INVALID, "--provider: timers takes one; `run` compares several");
    GS_TRY(gs_open_device(&options->devices, &state->progress, &state->catalog, workers, err));
    GS_TRY(gs_make_timer_sweep(workers->device.default_sweep_size, options->cases.shapes,
                               &options->cases.overrides, &state->timer_sweep, err));
    gs_choose_layouts(&workers->device, &state->timer_sweep);
    GS_TRY(gs_add_timer_providers(
        workers, json_string_value(json_array_get(options->devices.providers, 0)), err));
    return gs_load_providers(workers, err);
}

/* All input is validated before an output file is touched. */
static gs_status set_up(timers_state *state, gs_error *err) {
    const timers_options *options = state->options;
    for (size_t i = 0; i < json_array_size(options->where); i++)
        GS_TRY(
            gs_add_where(&state->query, json_string_value(json_array_get(options->where, i)), err));
    GS_TRY(options->rows_path ? gs_read_timer_table(options->rows_path, &state->table, err)
                              : set_up_device(state, err));
    return gs_open_outputs(&options->io, &state->outputs, err);
}

static gs_status measure(timers_state *state, gs_error *err) {
    const timers_options *options = state->options;
    const gs_device_info *device = &state->workers.device;
    /* The time limit is never strict, since an offset is of no use without its interval. */
    gs_method method = {{.warmup = GS_AUTOMATIC,
                         .samples = GS_AUTOMATIC,
                         .max_time_s = options->method.max_time_s > 0 ? options->method.max_time_s
                                                                      : default_max_time_s,
                         .max_sample_launches = device->max_sample_launches},
                        (uint64_t)options->method.seed,
                        options->devices.timeout_s,
                        (gs_cache)options->method.cache,
                        .compares_timers = true};
    gs_run run = gs_new_run(&state->workers, &method);
    bool traces = device->timers[GS_TIMER_TRACE] && options->method.timer == GS_AUTOMATIC;
    size_t count = state->timer_sweep.count;
    size_t steps = traces ? 2 * count : count;
    state->progress = gs_progress_start(steps, (double)steps);
    for (size_t step = 0; step < steps; step++) {
        size_t point = step < count ? step : step - count;
        const gs_case *problem = &state->timer_sweep.cases[point];
        gs_timer_case *line = &state->table.lines[point];
        gs_progress_begin_case(&state->progress, problem, 1);
        GS_TRY(gs_measure_timer_modes(&state->workers, &run, problem, step >= count, line, err));
        gs_progress_end_case(&state->progress);
        state->table.count += step < count;
    }
    return GS_OK;
}

static gs_status add_profiler(timers_state *state, gs_error *err) {
    const char *path = state->options->trace_path;
    gs_trace trace = {0};
    gs_status status = gs_load_trace(path, &state->query, &trace, err);
    if (status == GS_OK && (status = gs_add_profiler_rows(&state->table, &trace, err)) != GS_OK)
        gs_add_context(err, "%s", path);
    gs_trace_free(&trace);
    if (status != GS_OK && !state->options->rows_path)
        gs_append(err->text, sizeof err->text, "; ",
                  "if the profiler writes its export later, run: timers ROWS --trace FILE");
    return status;
}

static gs_status publish_row(timers_state *state, json_t *columns, const json_t *row,
                             gs_error *err) {
    const timers_options *options = state->options;
    if (options->io.format != GS_TABLE) gs_write_row(stdout, options->io.format, columns, row);
    return gs_save_row(&state->outputs, columns, row, err);
}

/* Rows are written only at the end, since their offsets depend on the last pass. */
static gs_status publish_rows(timers_state *state, json_t *columns, gs_error *err) {
    const timers_options *options = state->options;
    gs_write_header(stdout, options->io.format, columns);
    for (gs_timer_case *line = state->table.lines; line < state->table.lines + state->table.count;
         line++)
        for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++)
            if (line->rows[mode]) GS_TRY(publish_row(state, columns, line->rows[mode], err));
    GS_TRY(gs_sync_outputs(&state->outputs, err));
    return gs_flush_output(err);
}

static gs_status report(timers_state *state, gs_error *err) {
    FILE *prose = state->options->io.format == GS_TABLE ? stdout : stderr;
    gs_timer_table *table = &state->table;
    if (table->count == 0) return GS_OK;
    for (const gs_timer_case *line = table->lines; line < table->lines + table->count; line++)
        for (gs_timer_mode mode = 0; mode < GS_TIMER_MODES; mode++)
            if (line->rows[mode]) gs_summary_add(&state->summary, line->rows[mode]);
    gs_timer_comparison comparison = gs_compare_timer_modes(table);
    gs_print_timer_times(prose, table);
    gs_print_timer_offsets(prose, &comparison);
    json_t *columns = gs_timer_table_columns();
    gs_status status = publish_rows(state, columns, err);
    json_decref(columns);
    return status;
}

/* What was measured is reported even after an interruption, or with an export that does not fit. */
static int measure_and_report(timers_state *state) {
    const timers_options *options = state->options;
    gs_error err;
    gs_error output_err;
    gs_status status = options->rows_path ? GS_OK : measure(state, &err);
    gs_progress_erase(&state->progress);
    /* A profiler that is loaded into the worker writes its file when the worker exits. */
    state->workers.watchdog.exit_limit_s = profiler_flush_s;
    if (!gs_worker_group_close(&state->workers))
        gs_warn("a worker was killed before it had ended, so a profiler's file may be incomplete");
    gs_progress_erase(&state->progress);
    if (status == GS_OK && options->trace_path) status = add_profiler(state, &err);
    if (status != GS_OK && options->rows_path) return gs_report(status, &err);
    int output_code = gs_report(report(state, &output_err), &output_err);
    int code = gs_report(status, &err);
    if (state->summary.wrong > 0) return GS_EXIT_WRONG;
    return code ? code : output_code ? output_code : gs_run_exit_status(&state->summary);
}

static int timers_main(const void *given) {
    const timers_options *options = given;
    static timers_state state;
    state.options = options;
    if (options->io.output_count > 0) signal(SIGPIPE, SIG_IGN);
    gs_error err;
    int code = gs_report(set_up(&state, &err), &err);
    if (code == GS_EXIT_OK) code = measure_and_report(&state);
    gs_close_outputs(&state.outputs);
    gs_worker_group_close(&state.workers);
    gs_catalog_free(&state.catalog);
    gs_timer_table_free(&state.table);
    gs_summary_free(&state.summary);
    gs_sweep_free(&state.timer_sweep);
    return code;
}

static gs_status finish_options(void *target, const gs_io_options *io, gs_error *err) {
    timers_options *options = target;
    options->rows_path = json_string_value(json_array_get(io->inputs, 0));
    if (options->method.cache == GS_AUTOMATIC) options->method.cache = GS_CACHE_WARM;
    const char *flag = NULL;
    json_t *values = NULL;
    json_object_foreach(io->given, flag, values) {
        if (options->rows_path &&
            !gs_is_listed(flag, "--trace --where --output --overwrite --format --help --version"))
            return gs_fail(err, GS_INVALID,
                           "%s does not apply: with saved rows nothing is measured", flag);
    }
    return options->where && !options->trace_path
               ? gs_fail(err, GS_INVALID, "--where needs --trace FILE")
               : GS_OK;
}

/* clang-format off */
static const gs_option profiler_options[] = {
    {"--trace", "FILE", "add a column from a profiler's export of the same run", gs_text_option,
        GS_MEMBER(timers_options, trace_path), .traits = GS_NAMES_INPUT, .expected = "one profiler's file"},
    {"--where", "KEY=TEXT", "which of the export's events are the device's, if it does not say",
        gs_where_option, GS_MEMBER(timers_options, where), .traits = GS_HOLDS_JSON},
    {0},
};

static const gs_option_set profiler_set = {"An outside profiler", profiler_options, NULL, finish_options};

const gs_command gs_timers_command = {
    "timers", "[ROWS]", "compare the timers on the same kernels",
    sizeof(timers_options),
    {GS_USE(gs_case_set, timers_options, cases, .except = GS_GROUPED_GEMM_FLAGS),
     GS_USE(gs_device_choice_set, timers_options, devices, .except = "--expect-devices"),
     GS_USE(gs_backend_set, timers_options, devices, .except = "--shards --shard --dump"),
     GS_USE(gs_method_set, timers_options, method, .except = "--timer --candidate"),
     {.set = &profiler_set}, {.set = &gs_output_set}},
    {{"--shape", "the GEMMs (default: cubes sized for the device)"},
     {"--tokens", "the rows of logits in the top-k softmaxes (default: sized for the device)"},
     {"--device", "cpu, cpu:N, cuda:N, tpu:N or pjrt:N"},
     {"--provider", "the provider that runs the GEMMs"},
     {"--no-trace", "leave out the trace timer, as is needed under another profiler"},
     {"--cache", "warm (default), cold, or weights (only B is cold)"},
     {"--max-time", "the longest to sample each case and timer (default 0.3s)"},
     {"--output", "rows (.jsonl, .csv); {host} and {rank} are filled in; repeatable"}},
    .most_inputs = 1, .extensions = "jsonl csv", .measures = true, .run = timers_main,
    .examples = {"--shape 256..4096"}};
/* clang-format on */
