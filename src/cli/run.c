/* gemmscope run */
#include "cli/run.h"

#include "cli/cli.h"
#include "cli/conclusions.h"
#include "cli/debugging.h"
#include "cli/edge_check.h"
#include "cli/gate.h"
#include "cli/measuring.h"
#include "cli/outputs.h"
#include "cli/recordings.h"
#include "cli/step_table.h"
#include "cli/table.h"
#include "formats/config/config.h"
#include "formats/config/edge_cases.h"
#include "results/code_facts.h"
#include "results/device_spec_rows.h"
#include "results/resume.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* One time through the cases, with one count of threads and one cache mode. */
typedef struct run_pass {
    gs_run_options options;
    size_t number, first_kept; /* The second is where its rows begin among those kept. */
    gs_session session;
    gs_run runs[GS_MAX_DEVICES];
    gs_progress progress;
    /* The sweep's cases and then any edge cases, whose faults --resume must know as its own. */
    gs_sweep all;
    uint16_t *done;   /* For each device and each of those, the providers that need no row. */
    unsigned faulted; /* A bit for each provider that has a wrong or failed row. */
    gs_summary summary;
    gs_table table;
    json_t *resumed;            /* For --print-kept, the rows to print after the header. */
    bool has_default_providers; /* Neither the user nor a recording chose any. */
} run_pass;

typedef struct run_state {
    const gs_run_options *options;
    FILE *prose;
    gs_sweep sweep;
    bool is_quick; /* The sweep is the default one. */
    gs_catalog catalog;
    gs_outputs outputs;
    gs_collection kept;    /* Rows kept for the conclusions and the reports. */
    gs_gate_record *gates; /* With --gate, one for each case and provider. */
    gs_summary totals;     /* Only its counts are used. */
    gs_account account;
    json_t *columns;
    gs_code_cache code;
    unsigned advised; /* See gs_advise_on_crash. */
    bool has_begun, lacks_devices, has_edge_faults;
    run_pass pass;
} run_state;

static const gs_run *first_run(const run_pass *pass) {
    return &pass->runs[gs_first_working_device(&pass->session.devices)->number];
}

static bool lacks_devices(const run_pass *pass) {
    return gs_report_missing_devices(&pass->options.devices, &pass->session, pass->runs->host);
}

static bool prints_table(const gs_run_options *options) {
    return options->io.format == GS_TABLE && !options->totals;
}

static gs_status add_default_providers(gs_worker_group *workers, const gs_sweep *sweep,
                                       gs_error *err) {
    bool has_op[GS_OP_COUNT] = {false};
    for (size_t i = 0; i < sweep->count; i++)
        has_op[sweep->cases[i].op] = true;
    const gs_provider_entry *last = NULL;
    for (gs_op op = 0; op < GS_OP_COUNT; op++) {
        const gs_provider_entry *entry = gs_default_provider(workers->backend, op);
        if (!has_op[op] || entry == last) continue;
        GS_TRY(gs_add_provider(workers, entry->name, err));
        last = entry;
    }
    return GS_OK;
}

static gs_status add_providers(const run_state *state, gs_worker_group *workers, gs_error *err) {
    const json_t *named = state->options->devices.providers;
    if (!named && workers->listed_count == 0)
        GS_TRY(add_default_providers(workers, &state->sweep, err));
    for (size_t i = 0; i < json_array_size(named); i++)
        GS_TRY(gs_add_provider(workers, json_string_value(json_array_get(named, i)), err));
    /* A shared number could pin a baseline to a slow kernel, and so flatter the others. */
    if (state->options->method.candidate != GS_AUTOMATIC && workers->listed_count > 1)
        return gs_fail(
            err, GS_INVALID,
            "--candidate needs one --provider, as each provider numbers its own candidates");
    return state->options->single_launch ? GS_OK : gs_add_unsharded_baseline(workers, err);
}

static gs_status count_row(run_state *state, json_t *row, gs_error *err) {
    const gs_run_options *options = state->options;
    gs_summary_add(&state->pass.summary, row);
    bool is_needed = options->io.page_count > 0 || state->pass.table.compares ||
                     gs_count_passes(options) > 1 || json_is_object(GS_GET(row, workload));
    return is_needed && !options->single_launch ? gs_collect_row(&state->kept, row, err) : GS_OK;
}

static gs_status take_resumed_row(void *context, json_t *row, gs_error *err) {
    run_state *state = context;
    if (state->options->print_kept) gs_add_to_list(&state->pass.resumed, json_incref(row));
    const char *status = GS_GET(row, status);
    if (strcmp(status, "wrong") == 0 || strcmp(status, "failed") == 0)
        gs_warn("kept as %s (delete its row to retry): %s %s on %s: %s", status, GS_GET(row, dtype),
                gs_row_shape_text(row).text, GS_GET(row, provider), GS_GET(row, reason));
    return count_row(state, row, err);
}

static gs_status begin_outputs(run_state *state, gs_error *err) {
    const gs_run_options *options = state->options;
    run_pass *pass = &state->pass;
    if (pass->number > 0 && !options->resume) return GS_OK;
    /* Each pass looks for its own rows, in the files as the pass before left them. */
    gs_close_outputs(&state->outputs);
    state->outputs = (gs_outputs){0};
    GS_TRY(gs_open_outputs(&options->io, &state->outputs, err));
    if (!options->resume) return GS_OK;
    gs_resumption job = {.runs = pass->runs,
                         .run_count = pass->session.devices.count,
                         .sweep = &pass->all,
                         .columns = state->columns,
                         .warn = gs_warn,
                         .visit = take_resumed_row,
                         .context = state,
                         .done = pass->done};
    GS_TRY(gs_resume(&job, state->outputs.rows, state->outputs.count, err));
    for (gs_outdated cause = GS_OTHER_LIBRARY; cause < GS_OUTDATED_CAUSES; cause++)
        if (job.outdated[cause] > 0)
            gs_warn("%" PRId64 " stored row%s cannot be kept, because %s", job.outdated[cause],
                    gs_plural(job.outdated[cause]), gs_outdated_causes[cause]);
    if (job.other_seeds > 0)
        gs_warn("%" PRId64 " of the rows kept had another --seed", job.other_seeds);
    if (job.foreign > 0 && gs_count_passes(options) == 1)
        gs_warn("the output has %" PRId64 " row%s of other cases, settings or hosts, which will "
                "stay in the file but not count in this run",
                job.foreign, gs_plural(job.foreign));
    gs_tell("resuming: %" PRId64 " of %zu rows are already there", job.found,
            state->sweep.count * (size_t)first_run(pass)->workers->listed_count *
                (size_t)gs_count_working_devices(&pass->session.devices));
    return GS_OK;
}

/* Every pass has the cases of the first. */
static gs_status finish_sweep(run_state *state, const gs_device_info *device, gs_error *err) {
    const gs_run_options *options = state->options;
    state->is_quick = state->sweep.count == 0;
    if (state->is_quick)
        GS_TRY((options->calibrate ? gs_calibration_sweep : gs_quick_sweep)(
            device->default_sweep_size, &options->cases.overrides, &state->sweep, err));
    gs_choose_layouts(device, &state->sweep);
    gs_seed_routing(&state->sweep, options->method.seed);
    if (json_array_size(options->cache_modes) > 1 && device->cache_bytes == 0)
        return gs_fail(err, GS_INVALID,
                       "--cache: %s has no cache that gemmscope can control, so the modes would "
                       "all be the same",
                       device->id);
    size_t rows = state->sweep.count * json_array_size(options->devices.providers);
    if (options->gate) state->gates = gs_allocate(rows, sizeof *state->gates);
    return GS_OK;
}

/* An outside profiler expects no launch but those that were asked for. */
static void list_all_cases(run_state *state) {
    run_pass *pass = &state->pass;
    gs_case *edges = NULL;
    bool needs_edges = pass->number == 0 && !pass->options.single_launch &&
                       gs_has_users_provider(first_run(pass)->workers);
    size_t count = state->sweep.count,
           more = needs_edges ? gs_few_edge_cases(&state->sweep, &edges) : 0;
    pass->all =
        (gs_sweep){.cases = gs_allocate(count + more, sizeof(gs_case)), .count = count + more};
    for (size_t i = 0; i < count + more; i++)
        pass->all.cases[i] = i < count ? state->sweep.cases[i] : edges[i - count];
    free(edges);
}

/* Everything that can be refused is refused before an output file is touched. */
static gs_status set_up_pass(run_state *state, gs_error *err) {
    run_pass *pass = &state->pass;
    const gs_run_options *options = &pass->options;
    GS_TRY(gs_open_session(&options->devices, &pass->progress, &state->catalog, &pass->session,
                           pass->runs, err));
    gs_device_set *devices = &pass->session.devices;
    if (pass->number == 0) GS_TRY(finish_sweep(state, &first_run(pass)->workers->device, err));
    /* --candidate, --shards and an outside profiler are each about one provider. */
    if (!options->devices.providers && options->method.candidate == GS_AUTOMATIC &&
        options->devices.device.shards <= 1 && !options->single_launch)
        gs_add_recorded_libraries(devices, &state->sweep.profile);
    pass->has_default_providers =
        !options->devices.providers && first_run(pass)->workers->listed_count == 0;
    for (gs_device_context *dev = devices->contexts; dev < devices->contexts + devices->count;
         dev++) {
        if (dev->lost.status != GS_OK) continue;
        GS_TRY(gs_choose_run_method(options, &state->sweep, state->is_quick, dev,
                                    &pass->session.methods[dev->number], err));
        GS_TRY(add_providers(state, &dev->workers, err));
    }
    GS_TRY(gs_session_load_providers(&pass->session, err));
    if (options->method.timer == GS_AUTOMATIC) gs_suit_timers_to_providers(&pass->session);
    /* Also said at the end, but nobody should have to wait for a run that has already failed. */
    lacks_devices(pass);
    pass->table = gs_fit_table(state->prose, first_run(pass), &state->sweep,
                               gs_session_id_width(&pass->session));
    list_all_cases(state);
    pass->done = gs_allocate(pass->all.count * (size_t)devices->count, sizeof *pass->done);
    return begin_outputs(state, err);
}

static gs_status write_row(run_state *state, const gs_case *problem, json_t *row, gs_error *err) {
    const gs_run_options *options = state->options;
    GS_TRY(gs_save_row(&state->outputs, state->columns, row, err));
    GS_TRY(count_row(state, row, err));
    if (options->io.format != GS_TABLE && !options->totals)
        gs_write_row(stdout, options->io.format, state->columns, row);
    if (prints_table(options) || GS_GET(row, reason)[0] || GS_GET(row, warnings)[0])
        gs_print_table_row(state->prose, &state->pass.table, problem, row);
    return GS_OK;
}

static bool is_done(void *context, int device, size_t index, int slot) {
    const run_state *state = context;
    return state->pass.done[(size_t)device * state->pass.all.count + index] >> slot & 1;
}

static bool is_edge_done(void *context, int device, size_t index, int slot) {
    return is_done(context, device, ((const run_state *)context)->sweep.count + index, slot);
}

static void on_start(void *state, size_t cases_left, double expected_s) {
    ((run_state *)state)->pass.progress = gs_progress_start(cases_left, expected_s);
}

static void on_case_start(void *state, const gs_case *problem, double expected_s) {
    gs_progress_begin_case(&((run_state *)state)->pass.progress, problem, expected_s);
}

static gs_status on_result(void *context, const gs_case *problem, const gs_device_context *dev,
                           int slot, const gs_measurement *result, gs_error *err) {
    run_state *state = context;
    const gs_run *run = &state->pass.runs[dev->number];
    gs_progress_erase(&state->pass.progress);
    json_t *row = result ? gs_finished_row(run, problem, slot, result)
                         : gs_lost_row(run, problem, &dev->lost);
    if (result && result->outcome.status == GS_OK)
        GS_SET(row, code,
               gs_code_facts(&state->code, &result->details, dev->workers.device.capability));
    gs_set_recorded_device(row, &state->sweep.profile);
    gs_status status = write_row(state, problem, row, err);
    if (gs_tone_of(GS_GET(row, status)) == GS_BAD) state->pass.faulted |= 1U << slot;
    if (result)
        gs_advise_on_crash(&state->options->io, run, slot, problem, result, &state->advised);
    json_decref(row);
    return status;
}

static gs_status on_case_end(void *context, gs_error *err) {
    run_state *state = context;
    gs_progress_end_case(&state->pass.progress);
    GS_TRY(gs_sync_outputs(&state->outputs, err));
    return gs_flush_output(err);
}

static gs_status print_heading(run_state *state, gs_error *err) {
    const gs_run_options *options = state->options;
    const run_pass *pass = &state->pass;
    if (state->has_begun) fputc('\n', state->prose);
    gs_print_devices(state->prose, &pass->session.devices);
    gs_print_method(state->prose, first_run(pass));
    if (prints_table(options)) gs_print_table_header(stdout, &pass->table);
    if (!options->totals && !state->has_begun)
        gs_write_header(stdout, options->io.format, state->columns);
    for (size_t i = 0; i < json_array_size(pass->resumed) && !options->totals; i++)
        gs_write_row(stdout, options->io.format, state->columns, json_array_get(pass->resumed, i));
    state->has_begun = true;
    return gs_flush_output(err);
}

static gs_collection rows_of_pass(const run_state *state) {
    gs_collection rows = state->kept;
    if (rows.rows) rows.rows += state->pass.first_kept;
    rows.count -= state->pass.first_kept;
    return rows;
}

static void print_account(const run_state *state) {
    if (state->account.cells) fputc('\n', state->prose);
    gs_print_account(state->prose, &state->account);
}

static void summarise_pass(run_state *state) {
    const run_pass *pass = &state->pass;
    const gs_device_set *devices = &pass->session.devices;
    gs_collection rows = rows_of_pass(state);
    gs_print_summary(state->prose, &pass->table, &pass->summary,
                     gs_count_passes(state->options) == 1);
    state->totals.ok += pass->summary.ok;
    state->totals.wrong += pass->summary.wrong;
    state->totals.failed += pass->summary.failed;
    state->totals.skipped += pass->summary.skipped;
    state->lacks_devices |=
        lacks_devices(pass) || gs_count_working_devices(devices) < devices->count;
    /* Shards have the roof of several devices, and a recording is of one. */
    if (pass->options.devices.device.shards <= 1 && !pass->options.gate)
        state->account = gs_account_for_replay(
            &state->sweep, &state->catalog, first_run(pass)->workers, first_run(pass)->host, &rows);
    if (gs_count_passes(state->options) == 1) return;
    print_account(state);
    gs_account_free(&state->account);
    gs_print_winner(state->prose, &rows);
}

/* The rows must explain the exit status, so a fault gets one unless the sweep has shown it too. */
static gs_status write_edge_faults(run_state *state, gs_edge_check *edges, gs_status status,
                                   gs_error *err) {
    for (int slot = 0; slot < GS_MAX_PROVIDERS; slot++) {
        const struct gs_edge_fault *fault = &edges->faults[slot];
        if (fault->row && !(state->pass.faulted >> slot & 1) && status == GS_OK) {
            state->has_edge_faults = true;
            status = write_row(state, fault->problem, fault->row, err);
            if (status == GS_OK) status = gs_sync_outputs(&state->outputs, err);
        }
        json_decref(fault->row);
    }
    return status;
}

static gs_status measure_pass(run_state *state, gs_error *err) {
    run_pass *pass = &state->pass;
    const gs_sweep_job job = {.cases = state->sweep.cases,
                              .count = state->sweep.count,
                              .default_providers = pass->has_default_providers,
                              .gates = state->gates,
                              .context = state,
                              .is_done = is_done,
                              .on_start = on_start,
                              .on_case_start = on_case_start,
                              .on_result = on_result,
                              .on_case_end = on_case_end};
    gs_edge_check edges = {.io = &state->options->io,
                           .runs = pass->runs,
                           .job = {.cases = pass->all.cases + job.count,
                                   .count = pass->all.count - job.count,
                                   .context = state,
                                   .is_done = is_edge_done},
                           .advised = &state->advised};
    gs_status status = print_heading(state, err);
    if (status == GS_OK && edges.job.count > 0)
        status = gs_check_edges(&pass->session, &edges, err);
    if (status == GS_OK) status = gs_session_run(&pass->session, &job, err);
    gs_progress_erase(&pass->progress);
    status = write_edge_faults(state, &edges, status, err);
    pass->progress.enabled = false;
    summarise_pass(state);
    return status;
}

static void end_pass(run_pass *pass) {
    gs_device_set_close(&pass->session.devices);
    gs_summary_free(&pass->summary);
    json_decref(pass->resumed);
    free(pass->all.cases);
    free(pass->done);
    memset(pass, 0, sizeof *pass);
}

/* The last pass stays open, so that a device that is slow to close does not delay the results. */
static gs_status measure_all(run_state *state, gs_error *err) {
    const gs_run_options *options = state->options;
    GS_TRY(gs_load_sweep(&options->cases, &state->sweep, err));
    if (options->totals) GS_TRY(gs_require_steps(&state->sweep, "--totals prints", err));
    gs_explain_shards(&state->sweep, options->devices.device.shards);
    GS_TRY(gs_load_catalog(options->devices.device_table, gs_warn, &state->catalog, err));
    for (size_t number = 0; number < gs_count_passes(options); number++) {
        end_pass(&state->pass);
        state->pass.options = gs_options_of_pass(options, number);
        state->pass.number = number;
        state->pass.first_kept = state->kept.count;
        GS_TRY(set_up_pass(state, err));
        GS_TRY(measure_pass(state, err));
    }
    return GS_OK;
}

static gs_status write_conclusions(run_state *state, double seconds, gs_error *err) {
    const gs_run_options *options = state->options;
    const gs_collection *kept = &state->kept;
    bool has_passes = gs_count_passes(options) > 1 && kept->count > 0;
    gs_report_model setups = {0};
    gs_status status = has_passes ? gs_build_report_model(kept, &setups, err) : GS_OK;
    has_passes &= status == GS_OK;
    const gs_step_source steps = {kept->rows, kept->count, false, has_passes ? &setups : NULL};
    if (options->totals && options->io.format != GS_TABLE)
        gs_print_total_rows(options->io.format, &steps);
    else
        gs_print_step_times(options->totals ? stdout : state->prose, &steps);
    if (options->totals && status == GS_OK) status = gs_flush_output(err);
    print_account(state);
    if (has_passes) gs_print_scaling_tables(state->prose, &setups);
    gs_print_loss_reasons(state->prose, kept);
    gs_print_counts(state->prose, &state->totals, seconds);
    if (has_passes)
        gs_print_scaling_conclusions(state->prose, &setups);
    else
        gs_print_winner(state->prose, kept);
    gs_report_model_free(&setups);
    fflush(state->prose);
    gs_pages *pages = &state->outputs.pages;
    if (kept->count > 0 && pages->count > 0 &&
        gs_write_reports(pages, kept, &state->account, err) != GS_OK)
        status = err->status;
    return status;
}

/* A sweep that was cut short gets no verdict, since the cases that it lacks might be slower. */
static int conclude_gate(run_state *state, double seconds, gs_status status, const gs_error *err) {
    gs_print_counts(state->prose, &state->totals, seconds);
    if (state->has_edge_faults) {
        gs_print_conclusion(state->prose, GS_BAD,
                            "No verdict on speed: a provider failed the check of edges.");
        return gs_run_exit_status(&state->totals);
    }
    int code = status == GS_OK
                   ? gs_conclude_gate(json_array_size(state->options->devices.providers),
                                      state->options->threshold, &state->kept, state->gates,
                                      &state->outputs.pages, state->prose)
                   : gs_report(status, err);
    if (state->totals.wrong > 0) return GS_EXIT_WRONG;
    return status == GS_OK && state->lacks_devices ? GS_EXIT_DEVICE : code;
}

/* A sweep that was cut short still gets its report. */
static int conclude(run_state *state, double seconds, gs_status status, gs_error *err) {
    gs_error page_err;
    int page_code = gs_report(write_conclusions(state, seconds, &page_err), &page_err);
    int verdict = gs_run_exit_status(&state->totals);
    if (state->lacks_devices && verdict != GS_EXIT_WRONG) verdict = GS_EXIT_DEVICE;
    if (status == GS_OK)
        return page_code != GS_EXIT_OK && verdict != GS_EXIT_WRONG ? page_code : verdict;
    if (state->options->io.output_count > 0)
        gs_append(err->text, sizeof err->text, "; ",
                  "the same command with --resume goes on from here");
    int code = gs_report(status, err);
    return state->totals.wrong > 0 ? GS_EXIT_WRONG : code;
}

int gs_run_main(const void *given) {
    const gs_run_options *options = given;
    if (options->skip_benchmark) return gs_describe_devices(&options->io, &options->devices);
    int64_t start_ns = gs_now_ns();
    static run_state state;
    state.options = options;
    state.prose = prints_table(options) ? stdout : stderr;
    state.kept.catalog = &state.catalog;
    state.columns = gs_result_column_names();
    state.code.warn = gs_warn;
    /* When rows go to a file, a closed pipe must end the run with a message, not a signal. */
    if (options->io.output_count > 0) signal(SIGPIPE, SIG_IGN);
    gs_error err;
    gs_status status = measure_all(&state, &err);
    double seconds = gs_seconds_since(start_ns);
    int code = !state.has_begun ? gs_report(status, &err)
               : options->gate  ? conclude_gate(&state, seconds, status, &err)
                                : conclude(&state, seconds, status, &err);
    gs_close_outputs(&state.outputs);
    gs_collection_free(&state.kept);
    end_pass(&state.pass);
    gs_account_free(&state.account);
    gs_catalog_free(&state.catalog);
    gs_code_cache_free(&state.code);
    gs_sweep_free(&state.sweep);
    json_decref(state.columns);
    free(state.gates);
    return code;
}
