/* gemmscope run */
#include "cli/cli.h"
#include "cli/pages.h"
#include "cli/rig.h"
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
    gs_rig rig;
    gs_output outputs[GS_MAX_OUTPUTS];
    gs_pages pages;
    gs_collection kept; /* For the pages and the totals of workloads. */
    uint16_t *done;     /* For each device and case, the providers whose rows are not needed. */
    gs_summary summary;
    gs_table table;
    json_t *columns;
    size_t index; /* Of the case in hand, and what became of it on each device. */
    struct outcome {
        gs_measurement results[GS_MAX_PROVIDERS];
        gs_error error;
    } * outcomes;
    gs_code_cache code;
} run_state;

static uint16_t *done_on(const run_state *state, const gs_post *post, size_t index) {
    return &state->done[(size_t)post->number * state->sweep.count + index];
}

static const gs_run *first_run(const run_state *state) {
    return &state->rig.runs[gs_node_first(&state->rig.node)->number];
}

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

static gs_status enlist(const run_state *state, gs_crew *crew, gs_error *err) {
    const json_t *named = state->options->providers;
    if (!named) GS_TRY(enlist_defaults(crew, &state->sweep, err));
    for (size_t i = 0; i < json_array_size(named); i++)
        GS_TRY(gs_crew_enlist(crew, json_string_value(json_array_get(named, i)), err));
    /* It would hold a baseline to a slow kernel, and so flatter the rest. */
    if (state->options->candidate != GS_AUTOMATIC && crew->listed_count > 1)
        return gs_fail(err, GS_INVALID,
                       "--candidate needs one --provider, as each numbers its own");
    return state->options->single_launch ? GS_OK : gs_crew_enlist_shadow(crew, err);
}

static gs_status choose_method(run_state *state, const gs_post *post, bool quick, gs_error *err) {
    const gs_options *options = state->options;
    const gs_device_info *device = &post->crew.device;
    gs_sampling sampling = {
        .warmup = options->warmup == GS_AUTOMATIC ? state->sweep.warmup : options->warmup,
        .samples = options->prof_iter == GS_AUTOMATIC ? state->sweep.prof_iter : options->prof_iter,
        .max_time_s = quick ? quick_max_time_s : default_max_time_s,
        .strict_time = options->max_time_s > 0,
        .most_batched = device->most_batched,
        .min_time_s = options->min_time_s,
    };
    GS_TRY(gs_choose_timer(options, &post->crew, &sampling.timer, err));
    if (sampling.strict_time) sampling.max_time_s = options->max_time_s;
    if ((sampling.strict_time || sampling.min_time_s > 0) && sampling.samples != GS_AUTOMATIC &&
        post == gs_node_first(post->node))
        gs_warn("%s does not apply: prof_iter asks for exactly %" PRId64 " launches",
                sampling.strict_time ? "--max-time" : "--min-time", sampling.samples);
    int cache = options->cache == GS_AUTOMATIC ? state->sweep.cache : options->cache;
    if (cache == GS_AUTOMATIC) cache = GS_CACHE_COLD;
    state->rig.methods[post->number] =
        (gs_method){.sampling = sampling,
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
    bool adds_up =
        json_is_object(json_object_get(row, "workload")) && !state->options->single_launch;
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
    state->kept.catalog = &state->rig.catalog;
    GS_TRY(gs_open_pages(options, &state->pages, err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_open(&state->outputs[i], options->outputs[i], err));
    if (!options->resume) {
        for (int i = 0; i < options->output_count; i++)
            GS_TRY(gs_output_begin(&state->outputs[i], NULL, err));
        return GS_OK;
    }
    gs_resumption job = {.runs = state->rig.runs,
                         .run_count = state->rig.node.count,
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
            state->sweep.count * (size_t)first_run(state)->crew->listed_count *
                (size_t)gs_node_present(&state->rig.node));
    return GS_OK;
}

/* Everything that can be refused is, before an output file is touched. */
static gs_status set_up(run_state *state, gs_error *err) {
    const gs_options *options = state->options;
    GS_TRY(gs_load_sweep(options, &state->sweep, err));
    GS_TRY(gs_rig_open(&state->rig, options, err));
    gs_node *node = &state->rig.node;
    const gs_device_info *device = &gs_node_first(node)->crew.device;
    bool quick = state->sweep.count == 0;
    if (quick) GS_TRY(gs_quick_sweep(device->quick_size, &options->overrides, &state->sweep, err));
    gs_choose_layouts(device, &state->sweep);
    for (gs_post *post = node->posts; post < node->posts + node->count; post++) {
        if (post->lost.status != GS_OK) continue;
        GS_TRY(choose_method(state, post, quick, err));
        GS_TRY(enlist(state, &post->crew, err));
    }
    GS_TRY(gs_rig_load_providers(&state->rig, err));
    state->table = gs_fit_table(first_run(state), &state->sweep);
    state->table.id_width = gs_rig_id_width(&state->rig);
    state->columns = gs_result_column_names();
    state->done = calloc(state->sweep.count * (size_t)node->count, sizeof *state->done);
    state->outcomes = calloc((size_t)node->count, sizeof *state->outcomes);
    return state->done && state->outcomes ? begin_outputs(state, err) : gs_out_of_memory(err);
}

static gs_status write_row(run_state *state, const gs_case *problem, json_t *row, gs_error *err) {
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

/* Takes over the row. */
static gs_status publish(run_state *state, const gs_case *problem, json_t *row, gs_error *err) {
    gs_status status = write_row(state, problem, row, err);
    json_decref(row);
    return status;
}

static void measure_on(gs_post *post, void *context) {
    run_state *state = context;
    struct outcome *out = &state->outcomes[post->number];
    for (int slot = 0; slot < post->crew.listed_count; slot++)
        out->results[slot].wanted = !(*done_on(state, post, state->index) >> slot & 1);
    out->error.status =
        gs_measure_case(&post->crew, &state->rig.methods[post->number],
                        &state->sweep.cases[state->index], out->results, &out->error);
}

static gs_status publish_device(run_state *state, const gs_post *post, gs_error *err) {
    const gs_case *problem = &state->sweep.cases[state->index];
    const gs_run *run = &state->rig.runs[post->number];
    const struct outcome *out = &state->outcomes[post->number];
    if (post->lost.status != GS_OK)
        return publish(state, problem, gs_lost_row(run, problem, &post->lost), err);
    if (out->error.status != GS_OK) {
        *err = out->error;
        return err->status;
    }
    for (int slot = 0; slot < post->crew.listed_count; slot++) {
        const gs_measurement *result = &out->results[slot];
        if (!result->wanted) continue;
        json_t *row = gs_finished_row(run, problem, slot, result);
        if (result->outcome.status == GS_OK)
            json_object_set_new(
                row, "code",
                gs_code_facts(&state->code, &result->findings, post->crew.device.capability));
        GS_TRY(publish(state, problem, row, err));
    }
    return GS_OK;
}

static gs_status run_case(run_state *state, size_t index, gs_error *err) {
    gs_node *node = &state->rig.node;
    gs_status status = GS_OK;
    state->index = index;
    gs_node_each(node, measure_on, state);
    gs_progress_erase(&state->rig.progress);
    for (const gs_post *post = node->posts; post < node->posts + node->count; post++) {
        if (status == GS_OK) status = publish_device(state, post, err);
        gs_measurements_free(state->outcomes[post->number].results, post->crew.member_count);
    }
    for (int i = 0; i < state->options->output_count && status == GS_OK; i++)
        status = gs_output_sync(&state->outputs[i], err);
    return status == GS_OK ? gs_flush_output(err) : status;
}

/* A guess at the seconds that what is left of a case will take; 0 if nothing is. */
static double effort_of(const run_state *state, size_t index, double peak_tflops) {
    const double set_up_s = 0.2, untimed_launches = 3;
    const gs_sampling *sampling = &first_run(state)->method->sampling;
    double launch_s = (double)gs_case_operations(&state->sweep.cases[index]) * 1e-12 / peak_tflops;
    double sampling_s = sampling->samples == GS_AUTOMATIC
                            ? fmax(fmax(sampling->max_time_s / 2, sampling->min_time_s),
                                   GS_FEWEST_FOR_INTERVAL * launch_s)
                            : (double)sampling->samples * launch_s;
    const gs_node *node = &state->rig.node;
    int64_t providers = 0;
    for (const gs_post *post = node->posts; post < node->posts + node->count; post++)
        providers = gs_max(providers, post->crew.listed_count -
                                          __builtin_popcount(*done_on(state, post, index)));
    double warmup = sampling->warmup == GS_AUTOMATIC ? 1 : (double)sampling->warmup;
    return (double)providers * (set_up_s + (untimed_launches + warmup) * launch_s + sampling_s);
}

/* Where ops have different default providers, each runs only its own. */
static void share_out_ops(gs_post *post, void *context) {
    run_state *state = context;
    const gs_crew *crew = &post->crew;
    for (size_t i = 0; i < state->sweep.count && !state->options->providers; i++) {
        const char *own = gs_default_provider(crew->backend, state->sweep.cases[i].op)->name;
        for (int slot = 0; slot < crew->listed_count; slot++)
            if (strcmp(crew->members[slot].name, own) != 0) *done_on(state, post, i) |= 1U << slot;
    }
}

static gs_status run_sweep(run_state *state, gs_error *err) {
    gs_node_each(&state->rig.node, share_out_ops, state);
    /* A CPU's peak loop would fill an outside profiler's samples. */
    double peak_tflops = state->options->single_launch
                             ? 1
                             : gs_nominal_tflops(&gs_node_first(&state->rig.node)->crew);
    size_t total = 0;
    double total_effort = 0;
    for (size_t i = 0; i < state->sweep.count; i++) {
        double effort = effort_of(state, i, peak_tflops);
        total += effort > 0;
        total_effort += effort;
    }
    state->rig.progress = gs_progress_start(total, total_effort);
    for (size_t i = 0; i < state->sweep.count; i++) {
        double effort = effort_of(state, i, peak_tflops);
        if (effort == 0) continue;
        gs_progress_begin_case(&state->rig.progress, &state->sweep.cases[i], effort);
        GS_TRY(run_case(state, i, err));
        gs_progress_end_case(&state->rig.progress);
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
    gs_print_devices(prose, &state->rig.node);
    gs_print_method(prose, first_run(state));
    if (options->format == GS_TABLE) gs_print_table_header(stdout, &state->table);
    gs_write_header(stdout, options->format, state->columns);
    gs_status status = gs_flush_output(&err);
    if (status == GS_OK) status = run_sweep(state, &err);
    state->rig.progress.enabled = false;
    gs_print_summary(prose, &state->table, &state->summary, gs_seconds_since(start_ns));
    /* A sweep that was cut short still gets its report. */
    gs_error page_err;
    int page_code = gs_report(explain(state, prose, &page_err), &page_err);
    int verdict = gs_verdict(&state->summary);
    bool lacks_devices = gs_rig_lacks_devices(&state->rig) ||
                         gs_node_present(&state->rig.node) < state->rig.node.count;
    if (lacks_devices && verdict != GS_EXIT_WRONG) verdict = GS_EXIT_DEVICE;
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
    gs_close_pages(&state.pages);
    gs_collection_free(&state.kept);
    gs_rig_close(&state.rig);
    gs_summary_free(&state.summary);
    gs_code_cache_free(&state.code);
    gs_sweep_free(&state.sweep);
    json_decref(state.columns);
    free(state.done);
    free(state.outcomes);
    return code;
}
