/* gemmscope run */
#include "cli/cli.h"
#include "cli/measuring.h"
#include "cli/pages.h"
#include "cli/step_table.h"
#include "cli/table.h"
#include "input/config.h"
#include "measure/peaks.h"
#include "results/code_facts.h"
#include "results/resume.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const double default_max_time_s = 1, quick_max_time_s = 0.4;

typedef struct run_state {
    const gs_options *options;
    gs_sweep sweep;
    gs_crew crew;
    gs_method method;
    gs_run run;
    gs_output outputs[GS_MAX_OUTPUTS];
    gs_pages pages;
    gs_catalog catalog;
    gs_collection kept; /* For the pages and the totals of workloads. */
    uint16_t *done;     /* For each case, the providers whose rows a resumed file already has. */
    gs_summary summary;
    gs_table table;
    json_t *columns;
    gs_progress progress;
    gs_code_cache code;
} run_state;

static gs_status enlist_defaults(gs_crew *crew, const gs_sweep *sweep, gs_error *err) {
    bool has_op[GS_OP_COUNT] = {false};
    for (size_t i = 0; i < sweep->count; i++)
        has_op[sweep->cases[i].op] = true;
    const gs_provider_entry *last = NULL;
    for (gs_op op = 0; op < GS_OP_COUNT; op++) {
        const gs_provider_entry *entry = gs_default_provider(crew->backend, op);
        if (!has_op[op] || entry == last) continue;
        GS_TRY(gs_crew_enlist(crew, entry->name, err));
        last = entry;
    }
    return GS_OK;
}

static gs_status load_providers(run_state *state, gs_error *err) {
    gs_crew *crew = &state->crew;
    const json_t *named = state->options->providers;
    if (!named) GS_TRY(enlist_defaults(crew, &state->sweep, err));
    for (size_t i = 0; i < json_array_size(named); i++)
        GS_TRY(gs_crew_enlist(crew, json_string_value(json_array_get(named, i)), err));
    /* It would hold a baseline to a slow kernel, and so flatter the rest. */
    if (state->method.pins_candidate && crew->listed_count > 1)
        return gs_fail(err, GS_INVALID,
                       "--candidate needs one --provider, as each numbers its own");
    if (!state->method.single_launch) GS_TRY(gs_crew_enlist_shadow(crew, err));
    return gs_load_providers(crew, err);
}

static gs_status choose_method(run_state *state, bool quick, gs_error *err) {
    const gs_options *options = state->options;
    const gs_device_info *device = &state->crew.device;
    gs_sampling sampling = {
        .timer = options->timer == GS_AUTOMATIC ? device->default_timer : (gs_timer)options->timer,
        .warmup = options->warmup == GS_AUTOMATIC ? state->sweep.warmup : options->warmup,
        .samples = options->prof_iter == GS_AUTOMATIC ? state->sweep.prof_iter : options->prof_iter,
        .max_time_s = quick ? quick_max_time_s : default_max_time_s,
        .strict_time = options->max_time_s > 0,
        .most_batched = device->most_batched,
        .min_time_s = options->min_time_s,
    };
    if (!device->timers[sampling.timer])
        return gs_fail(err, GS_INVALID, "%s has no %s timer; use --timer %s", device->id,
                       gs_timer_names[sampling.timer], gs_timer_names[device->default_timer]);
    if (sampling.strict_time) sampling.max_time_s = options->max_time_s;
    if ((sampling.strict_time || sampling.min_time_s > 0) && sampling.samples != GS_AUTOMATIC)
        gs_warn("%s does not apply: prof_iter asks for exactly %" PRId64 " launches",
                sampling.strict_time ? "--max-time" : "--min-time", sampling.samples);
    int cache = options->cache == GS_AUTOMATIC ? state->sweep.cache : options->cache;
    if (cache == GS_AUTOMATIC) cache = GS_CACHE_COLD;
    state->method = (gs_method){.sampling = sampling,
                                .seed = (uint64_t)options->seed,
                                .timeout_s = options->timeout_s,
                                .cache = options->single_launch ? GS_CACHE_WARM : (gs_cache)cache,
                                .single_launch = options->single_launch,
                                .pins_candidate = options->candidate != GS_AUTOMATIC,
                                .candidate = (int)options->candidate};
    return GS_OK;
}

static gs_status count_row(run_state *state, json_t *row, gs_error *err) {
    GS_TRY(gs_summary_add(&state->summary, row, err));
    bool adds_up = json_is_object(json_object_get(row, "workload")) && !state->method.single_launch;
    return state->options->page_count > 0 || adds_up ? gs_collect_row(&state->kept, row, err)
                                                     : GS_OK;
}

static gs_status take_resumed_row(void *state, json_t *row, gs_error *err) {
    const char *status = gs_get_text(row, "status");
    if (strcmp(status, "wrong") == 0 || strcmp(status, "failed") == 0)
        gs_warn("kept as %s (delete its row to retry): %s %s on %s: %s", status,
                gs_get_text(row, "dtype"), gs_shape_of(row).text, gs_get_text(row, "provider"),
                gs_get_text(row, "reason"));
    return count_row(state, row, err);
}

static gs_status begin_outputs(run_state *state, gs_error *err) {
    const gs_options *options = state->options;
    state->kept.catalog = &state->catalog;
    GS_TRY(gs_open_pages(options, &state->pages, err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_open(&state->outputs[i], options->outputs[i], err));
    if (!options->resume) {
        for (int i = 0; i < options->output_count; i++)
            GS_TRY(gs_output_begin(&state->outputs[i], NULL, err));
        return GS_OK;
    }
    gs_resumption job = {.run = &state->run,
                         .sweep = &state->sweep,
                         .warn = gs_warn,
                         .visit = take_resumed_row,
                         .context = state,
                         .done = state->done};
    GS_TRY(gs_resume(&job, state->outputs, options->output_count, err));
    if (job.unlike > 0)
        gs_warn("%" PRId64 " of the rows kept had another library version, seed or --prof-iter",
                job.unlike);
    if (job.foreign > 0)
        gs_warn("%" PRId64 " rows in the output are of other cases, settings or hosts; they are "
                "kept, but do not count",
                job.foreign);
    fprintf(stderr, "resuming: %" PRId64 " of %zu rows are already there\n", job.found,
            state->sweep.count * (size_t)state->crew.listed_count);
    return GS_OK;
}

/* Everything that can be refused is, before an output file is touched. */
static gs_status set_up(run_state *state, gs_error *err) {
    const gs_options *options = state->options;
    GS_TRY(gs_load_sweep(options, &state->sweep, err));
    GS_TRY(gs_open_device(options, &state->progress, &state->catalog, &state->crew, err));
    bool quick = state->sweep.count == 0;
    if (quick)
        GS_TRY(
            gs_quick_sweep(state->crew.device.quick_size, &options->overrides, &state->sweep, err));
    gs_choose_layouts(&state->crew.device, &state->sweep);
    GS_TRY(choose_method(state, quick, err));
    GS_TRY(load_providers(state, err));
    state->run = gs_new_run(&state->crew, &state->method);
    state->table = gs_fit_table(&state->run, &state->sweep);
    state->columns = gs_result_column_names();
    state->done = calloc(state->sweep.count, sizeof *state->done);
    return state->done ? begin_outputs(state, err) : gs_out_of_memory(err);
}

static gs_status publish(run_state *state, const gs_case *problem, json_t *row, gs_error *err) {
    const gs_options *options = state->options;
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_write(&state->outputs[i], row, err));
    GS_TRY(count_row(state, row, err));
    if (options->format == GS_TABLE) {
        gs_print_table_row(stdout, &state->table, problem, row);
        return GS_OK;
    }
    gs_write_row(stdout, options->format, state->columns, row);
    if (gs_get_text(row, "reason")[0] || gs_get_text(row, "warnings")[0])
        gs_print_table_row(stderr, &state->table, problem, row);
    return GS_OK;
}

static gs_status run_case(run_state *state, size_t index, gs_error *err) {
    const gs_case *problem = &state->sweep.cases[index];
    int count = state->crew.listed_count;
    gs_measurement results[GS_MAX_PROVIDERS];
    for (int slot = 0; slot < count; slot++)
        results[slot].wanted = !(state->done[index] >> slot & 1);
    gs_status status = gs_measure_case(&state->crew, &state->method, problem, results, err);
    gs_progress_erase(&state->progress);
    for (int slot = 0; slot < count && status == GS_OK; slot++) {
        if (!results[slot].wanted) continue;
        json_t *row = gs_finished_row(&state->run, problem, slot, &results[slot]);
        if (results[slot].outcome.status == GS_OK)
            json_object_set_new(row, "code",
                                gs_code_facts(&state->code, &results[slot].findings,
                                              state->crew.device.capability));
        status = publish(state, problem, row, err);
        json_decref(row);
    }
    gs_measurements_free(results, state->crew.member_count);
    for (int i = 0; i < state->options->output_count && status == GS_OK; i++)
        status = gs_output_sync(&state->outputs[i], err);
    return status == GS_OK ? gs_flush_output(err) : status;
}

/* A guess at the seconds that what is left of a case will take; 0 if nothing is. */
static double effort_of(const run_state *state, size_t index, double peak_tflops) {
    const double set_up_s = 0.2, untimed_launches = 3;
    const gs_sampling *sampling = &state->method.sampling;
    double launch_s = (double)gs_case_operations(&state->sweep.cases[index]) * 1e-12 / peak_tflops;
    double sampling_s = sampling->samples == GS_AUTOMATIC
                            ? fmax(fmax(sampling->max_time_s / 2, sampling->min_time_s),
                                   GS_FEWEST_FOR_INTERVAL * launch_s)
                            : (double)sampling->samples * launch_s;
    int providers = state->crew.listed_count - __builtin_popcount(state->done[index]);
    double warmup = sampling->warmup == GS_AUTOMATIC ? 1 : (double)sampling->warmup;
    return providers * (set_up_s + (untimed_launches + warmup) * launch_s + sampling_s);
}

/* Where ops have different default providers, each runs only its own. */
static void share_out_ops(run_state *state) {
    const gs_crew *crew = &state->crew;
    for (size_t i = 0; i < state->sweep.count && !state->options->providers; i++) {
        const char *own = gs_default_provider(crew->backend, state->sweep.cases[i].op)->name;
        for (int slot = 0; slot < crew->listed_count; slot++)
            if (strcmp(crew->members[slot].name, own) != 0) state->done[i] |= 1U << slot;
    }
}

static gs_status run_sweep(run_state *state, gs_error *err) {
    share_out_ops(state);
    /* A CPU's peak loop would fill an outside profiler's samples. */
    double peak_tflops = state->method.single_launch ? 1 : gs_nominal_tflops(&state->crew);
    size_t total = 0;
    double total_effort = 0;
    for (size_t i = 0; i < state->sweep.count; i++) {
        double effort = effort_of(state, i, peak_tflops);
        total += effort > 0;
        total_effort += effort;
    }
    state->progress = gs_progress_start(total, total_effort);
    for (size_t i = 0; i < state->sweep.count; i++) {
        double effort = effort_of(state, i, peak_tflops);
        if (effort == 0) continue;
        gs_progress_begin_case(&state->progress, &state->sweep.cases[i], effort);
        GS_TRY(run_case(state, i, err));
        gs_progress_end_case(&state->progress);
    }
    return GS_OK;
}

static gs_status explain(run_state *state, FILE *prose, gs_error *err) {
    const gs_collection *kept = &state->kept;
    GS_TRY(gs_print_step_times(prose, kept->rows, kept->count, false, err));
    fflush(prose);
    return kept->count > 0 && state->pages.count > 0 ? gs_write_reports(&state->pages, kept, err)
                                                     : GS_OK;
}

static int measure_and_report(run_state *state, int64_t start_ns) {
    const gs_options *options = state->options;
    FILE *prose = options->format == GS_TABLE ? stdout : stderr;
    gs_error err;
    gs_print_setting(prose, &state->run);
    if (options->format == GS_TABLE) gs_print_table_header(stdout, &state->table);
    gs_write_header(stdout, options->format, state->columns);
    gs_status status = gs_flush_output(&err);
    if (status == GS_OK) status = run_sweep(state, &err);
    state->progress.enabled = false;
    gs_print_summary(prose, &state->table, &state->summary, gs_seconds_since(start_ns));
    /* A sweep that was cut short still gets its report. */
    gs_error page_err;
    int page_code = gs_report(explain(state, prose, &page_err), &page_err);
    int verdict = gs_verdict(&state->summary);
    if (status == GS_OK)
        return page_code != GS_EXIT_OK && verdict != GS_EXIT_WRONG ? page_code : verdict;
    if (options->output_count > 0)
        gs_append(err.text, sizeof err.text, "; ",
                  "the same command with --resume goes on from here");
    int code = gs_report(status, &err);
    return state->summary.wrong > 0 ? GS_EXIT_WRONG : code;
}

int gs_run_command(const gs_options *options) {
    if (options->skip_benchmark) return gs_devices_command(options);
    int64_t start_ns = gs_now_ns();
    static run_state state;
    state.options = options;
    state.code.warn = gs_warn;
    /* With rows at stake, a reader that goes away deserves a message. */
    if (options->output_count > 0) signal(SIGPIPE, SIG_IGN);
    gs_error err;
    int code = gs_report(set_up(&state, &err), &err);
    if (code == GS_EXIT_OK) code = measure_and_report(&state, start_ns);
    for (int i = 0; i < options->output_count; i++)
        gs_output_close(&state.outputs[i]);
    gs_crew_close(&state.crew);
    gs_close_pages(&state.pages);
    gs_collection_free(&state.kept);
    gs_catalog_free(&state.catalog);
    gs_summary_free(&state.summary);
    gs_code_cache_free(&state.code);
    gs_sweep_free(&state.sweep);
    json_decref(state.columns);
    free(state.done);
    return code;
}
