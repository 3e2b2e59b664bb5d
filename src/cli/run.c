/* gemmscope run */
#include "cli/cli.h"
#include "cli/gate.h"
#include "cli/measuring.h"
#include "cli/outputs.h"
#include "cli/recordings.h"
#include "cli/table.h"
#include "formats/config/config.h"
#include "results/code_facts.h"
#include "results/resume.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct run_options {
    gs_io_options io;
    gs_case_options cases;
    gs_device_choice devices;
    gs_method_options method;
    gs_load load;              /* Plain if not given. */
    int64_t warmup, prof_iter; /* Or GS_AUTOMATIC. */
    double min_time_s;         /* 0 if not given. */
    double threshold;          /* A share of 1. */
    bool single_launch, gate, skip_benchmark, resume, print_kept, totals, calibrate;
} run_options;

static const double default_max_time_s = 1, quick_max_time_s = 0.4;

/* Under --gate, the limit for each provider in one attempt. Only a noisy case, or one near the
 * threshold, reaches it. */
static const double gate_max_time_s = 2;

typedef struct run_state {
    const run_options *options;
    gs_sweep sweep;
    gs_catalog catalog;
    gs_session session;
    gs_run runs[GS_MAX_DEVICES];
    gs_progress progress;
    gs_outputs outputs;
    gs_collection kept;    /* Rows kept for the reports and the totals of workloads. */
    uint16_t *done;        /* For each device and case, the providers whose rows are not needed. */
    gs_gate_record *gates; /* With --gate, one for each case and provider. */
    gs_summary summary;
    gs_table table;
    json_t *columns;
    json_t *resumed; /* For --print-kept, the rows to print after the header. */
    gs_code_cache code;
    bool has_default_providers; /* Neither the user nor a recording chose any. */
} run_state;

static const gs_run *first_run(const run_state *state) {
    return &state->runs[gs_first_working_device(&state->session.devices)->number];
}

static bool lacks_devices(const run_state *state) {
    return gs_report_missing_devices(&state->options->devices, &state->session, state->runs->host);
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

/* Exact counts of launches run back to back, unless a load is named too. */
static gs_status choose_load(const run_options *options, const gs_device_info *device,
                             gs_sampling *sampling, gs_error *err) {
    const double least_sustained_s = 1; /* A power limit swings the clock within this time. */
    bool counted = sampling->warmup != GS_AUTOMATIC || sampling->samples != GS_AUTOMATIC;
    sampling->load = options->load;
    if (options->load && !device->power_limited)
        return gs_fail(err, GS_INVALID,
                       "--load is for --device cuda; `gemmscope soak` loads any device");
    if (!options->load && device->power_limited && !counted && !options->single_launch)
        sampling->load = GS_LOAD_BURST;
    if (options->load != GS_LOAD_SUSTAINED) return GS_OK;
    if (options->warmup != GS_AUTOMATIC)
        return gs_fail(
            err, GS_INVALID,
            "--warmup does not apply: --load sustained warms up until the clock has settled");
    sampling->warmup = GS_AUTOMATIC;
    if (!sampling->strict_time)
        sampling->min_time_s = fmax(sampling->min_time_s, least_sustained_s);
    return GS_OK;
}

static bool has_page(const run_options *options, const char *extension) {
    for (int i = 0; i < options->io.page_count; i++)
        if (gs_has_extension(options->io.pages[i], extension)) return true;
    return false;
}

/* Why a gate cannot run with these options, or NULL. */
static const char *why_gate_is_refused(const run_options *options) {
    if (json_array_size(options->devices.providers) < 2)
        return "it needs two providers or more, the old one first, as in --provider "
               "mkl@OLD,mkl@NEW";
    if (options->load == GS_LOAD_SUSTAINED)
        return "it judges paired turns, but under --load sustained the providers do not take turns";
    if (options->prof_iter != GS_AUTOMATIC)
        return "it samples until it can decide, so it cannot obey --prof-iter; --max-time limits "
               "it";
    if (options->single_launch || options->skip_benchmark)
        return "it needs times, and --single-launch and --skip-benchmark measure none";
    if (options->resume) return "it cannot --resume, since stored rows do not keep their turns";
    if (options->totals) return "it prints verdicts, and not --totals";
    if (options->devices.scope == GS_ALL_DEVICES)
        return "it judges one device, so name one in place of --device all";
    if (has_page(options, "svg")) return "its pages are .md, .html and .xml, and not .svg";
    return NULL;
}

static gs_status check_gate_options(const run_options *options, gs_error *err) {
    if (options->gate) {
        const char *reason = why_gate_is_refused(options);
        return reason ? gs_fail(err, GS_INVALID, "--gate: %s", reason) : GS_OK;
    }
    if (gs_given_among(&options->io, "--threshold"))
        return gs_fail(err, GS_INVALID, "--threshold needs --gate");
    if (has_page(options, "xml"))
        return gs_fail(err, GS_INVALID,
                       "--output: a JUnit file holds verdicts, so it needs --gate");
    return GS_OK;
}

static void sample_for_gate(const run_options *options, gs_sampling *sampling) {
    sampling->gated = true;
    sampling->gate_threshold = options->threshold;
    sampling->samples = GS_AUTOMATIC; /* Like any flag, --gate overrides a config's count. */
    sampling->max_time_s = gate_max_time_s;
}

static gs_status choose_method(run_state *state, const gs_device_context *dev, bool quick,
                               gs_error *err) {
    const run_options *options = state->options;
    const gs_device_info *device = &dev->workers.device;
    gs_sampling sampling = {
        .warmup = options->warmup == GS_AUTOMATIC ? state->sweep.warmup : options->warmup,
        .samples = options->prof_iter == GS_AUTOMATIC ? state->sweep.prof_iter : options->prof_iter,
        .max_time_s = quick ? quick_max_time_s : default_max_time_s,
        .strict_time = options->method.max_time_s > 0,
        .max_sample_launches = device->max_sample_launches,
        .min_time_s = options->min_time_s,
    };
    GS_TRY(gs_choose_timer(options->method.timer, &dev->workers, &sampling.timer, err));
    if (options->gate) sample_for_gate(options, &sampling);
    if (sampling.strict_time) sampling.max_time_s = options->method.max_time_s;
    if ((sampling.strict_time || sampling.min_time_s > 0) && sampling.samples != GS_AUTOMATIC &&
        dev == gs_first_working_device(dev->devices))
        gs_warn("%s does not apply: prof_iter asks for exactly %" PRId64 " launches",
                sampling.strict_time ? "--max-time" : "--min-time", sampling.samples);
    GS_TRY(choose_load(options, device, &sampling, err));
    int cache = options->method.cache == GS_AUTOMATIC ? state->sweep.cache : options->method.cache;
    if (cache == GS_AUTOMATIC) cache = GS_CACHE_COLD;
    state->session.methods[dev->number] =
        (gs_method){.sampling = sampling,
                    .seed = (uint64_t)options->method.seed,
                    .timeout_s = options->devices.timeout_s,
                    .cache = options->single_launch ? GS_CACHE_WARM : (gs_cache)cache,
                    .single_launch = options->single_launch,
                    .pins_candidate = options->method.candidate != GS_AUTOMATIC,
                    .candidate = (int)options->method.candidate};
    return GS_OK;
}

static gs_status count_row(run_state *state, json_t *row, gs_error *err) {
    gs_summary_add(&state->summary, row);
    bool adds_up = json_is_object(GS_GET(row, workload)) && !state->options->single_launch;
    bool needed = state->options->io.page_count > 0 || state->options->gate || adds_up;
    return needed ? gs_collect_row(&state->kept, row, err) : GS_OK;
}

static gs_status take_resumed_row(void *context, json_t *row, gs_error *err) {
    run_state *state = context;
    if (state->options->print_kept) gs_add_to_list(&state->resumed, json_incref(row));
    const char *status = GS_GET(row, status);
    if (strcmp(status, "wrong") == 0 || strcmp(status, "failed") == 0)
        gs_warn("kept as %s (delete its row to retry): %s %s on %s: %s", status, GS_GET(row, dtype),
                gs_row_shape_text(row).text, GS_GET(row, provider), GS_GET(row, reason));
    return count_row(state, row, err);
}

static gs_status begin_outputs(run_state *state, gs_error *err) {
    const run_options *options = state->options;
    state->kept.catalog = &state->catalog;
    GS_TRY(gs_open_outputs(&options->io, &state->outputs, err));
    if (!options->resume) return GS_OK;
    gs_resumption job = {.runs = state->runs,
                         .run_count = state->session.devices.count,
                         .sweep = &state->sweep,
                         .columns = state->columns,
                         .warn = gs_warn,
                         .visit = take_resumed_row,
                         .context = state,
                         .done = state->done};
    GS_TRY(gs_resume(&job, state->outputs.rows, state->outputs.count, err));
    for (gs_outdated cause = GS_OTHER_LIBRARY; cause < GS_OUTDATED_CAUSES; cause++)
        if (job.outdated[cause] > 0)
            gs_warn("%" PRId64 " stored row%s cannot be kept, because %s", job.outdated[cause],
                    gs_plural(job.outdated[cause]), gs_outdated_causes[cause]);
    if (job.other_seeds > 0)
        gs_warn("%" PRId64 " of the rows kept had another --seed", job.other_seeds);
    if (job.foreign > 0)
        gs_warn("the output has %" PRId64
                " row%s of other cases, settings or hosts, which will stay but not count",
                job.foreign, gs_plural(job.foreign));
    fprintf(stderr, "resuming: %" PRId64 " of %zu rows are already there\n", job.found,
            state->sweep.count * (size_t)first_run(state)->workers->listed_count *
                (size_t)gs_count_working_devices(&state->session.devices));
    return GS_OK;
}

/* Everything that can be refused is refused before an output file is touched. */
static gs_status set_up(run_state *state, gs_error *err) {
    const run_options *options = state->options;
    GS_TRY(gs_load_sweep(&options->cases, &state->sweep, err));
    if (options->totals) GS_TRY(gs_require_steps(&state->sweep, "--totals prints", err));
    gs_explain_shards(&state->sweep, options->devices.device.shards);
    GS_TRY(gs_open_session(&options->devices, &state->progress, &state->catalog, &state->session,
                           state->runs, err));
    gs_device_set *devices = &state->session.devices;
    const gs_device_info *device = &gs_first_working_device(devices)->workers.device;
    bool quick = state->sweep.count == 0;
    if (quick)
        GS_TRY((options->calibrate ? gs_calibration_sweep : gs_quick_sweep)(
            device->default_sweep_size, &options->cases.overrides, &state->sweep, err));
    gs_choose_layouts(device, &state->sweep);
    gs_seed_routing(&state->sweep, options->method.seed);
    /* --candidate, --shards and an outside profiler are each about one provider. */
    if (!options->devices.providers && options->method.candidate == GS_AUTOMATIC &&
        options->devices.device.shards <= 1 && !options->single_launch)
        gs_add_recorded_libraries(devices, &state->sweep.profile);
    state->has_default_providers =
        !options->devices.providers && first_run(state)->workers->listed_count == 0;
    for (gs_device_context *dev = devices->contexts; dev < devices->contexts + devices->count;
         dev++) {
        if (dev->lost.status != GS_OK) continue;
        GS_TRY(choose_method(state, dev, quick, err));
        GS_TRY(add_providers(state, &dev->workers, err));
    }
    GS_TRY(gs_session_load_providers(&state->session, err));
    if (options->method.timer == GS_AUTOMATIC) gs_suit_timers_to_providers(&state->session);
    /* Also said at the end, but nobody should have to wait for a run that has already failed. */
    lacks_devices(state);
    state->table = gs_fit_table(first_run(state), &state->sweep);
    state->table.id_width = gs_session_id_width(&state->session);
    state->columns = gs_result_column_names();
    state->done = gs_allocate(state->sweep.count * (size_t)devices->count, sizeof *state->done);
    size_t rows = state->sweep.count * json_array_size(options->devices.providers);
    if (options->gate) state->gates = gs_allocate(rows, sizeof *state->gates);
    return begin_outputs(state, err);
}

static gs_status write_row(run_state *state, const gs_case *problem, json_t *row, gs_error *err) {
    const run_options *options = state->options;
    GS_TRY(gs_save_row(&state->outputs, state->columns, row, err));
    GS_TRY(count_row(state, row, err));
    if (options->io.format == GS_TABLE && !options->totals) {
        gs_print_table_row(stdout, &state->table, problem, row);
        return GS_OK;
    }
    if (!options->totals) gs_write_row(stdout, options->io.format, state->columns, row);
    if (GS_GET(row, reason)[0] || GS_GET(row, warnings)[0])
        gs_print_table_row(stderr, &state->table, problem, row);
    return GS_OK;
}

static bool is_done(void *context, int device, size_t index, int slot) {
    const run_state *state = context;
    return state->done[(size_t)device * state->sweep.count + index] >> slot & 1;
}

static void on_start(void *state, size_t cases_left, double expected_s) {
    ((run_state *)state)->progress = gs_progress_start(cases_left, expected_s);
}

static void on_case_start(void *state, const gs_case *problem, double expected_s) {
    gs_progress_begin_case(&((run_state *)state)->progress, problem, expected_s);
}

static gs_status on_result(void *context, const gs_case *problem, const gs_device_context *dev,
                           int slot, const gs_measurement *result, gs_error *err) {
    run_state *state = context;
    const gs_run *run = &state->runs[dev->number];
    gs_progress_erase(&state->progress);
    json_t *row = result ? gs_finished_row(run, problem, slot, result)
                         : gs_lost_row(run, problem, &dev->lost);
    if (result && result->outcome.status == GS_OK)
        GS_SET(row, code,
               gs_code_facts(&state->code, &result->details, dev->workers.device.capability));
    gs_set_recorded_device(row, &state->sweep.profile);
    gs_status status = write_row(state, problem, row, err);
    json_decref(row);
    return status;
}

static gs_status on_case_end(void *context, gs_error *err) {
    run_state *state = context;
    gs_progress_end_case(&state->progress);
    GS_TRY(gs_sync_outputs(&state->outputs, err));
    return gs_flush_output(err);
}

static gs_status write_totals_and_pages(run_state *state, FILE *prose, gs_error *err) {
    const gs_collection *kept = &state->kept;
    gs_row_format format = state->options->io.format;
    if (state->options->totals && format != GS_TABLE)
        gs_print_total_rows(format, kept->rows, kept->count, false);
    else
        gs_print_step_times(state->options->totals ? stdout : prose, kept->rows, kept->count,
                            false);
    gs_status status = state->options->totals ? gs_flush_output(err) : GS_OK;
    /* Shards have the roof of several devices, and a recording is of one. */
    gs_account account = {0};
    if (state->options->devices.device.shards <= 1)
        account = gs_account_for_replay(&state->sweep, &state->catalog, first_run(state)->workers,
                                        first_run(state)->host, kept);
    if (account.cells) fputc('\n', prose);
    gs_print_account(prose, &account);
    fflush(prose);
    gs_pages *pages = &state->outputs.pages;
    if (kept->count > 0 && pages->count > 0 &&
        gs_write_reports(pages, kept, &account, err) != GS_OK)
        status = err->status;
    gs_account_free(&account);
    return status;
}

/* A sweep that was cut short gets no verdict, since the cases that it lacks might be slower. */
static int conclude_gate(run_state *state, FILE *prose, gs_status status, const gs_error *err) {
    int code = status == GS_OK
                   ? gs_conclude_gate(json_array_size(state->options->devices.providers),
                                      state->options->threshold, &state->kept, state->gates,
                                      &state->outputs.pages, prose)
                   : gs_report(status, err);
    if (state->summary.wrong > 0) return GS_EXIT_WRONG;
    return status == GS_OK && lacks_devices(state) ? GS_EXIT_DEVICE : code;
}

static int measure_and_report(run_state *state, int64_t start_ns) {
    const run_options *options = state->options;
    bool prints_table = options->io.format == GS_TABLE && !options->totals;
    FILE *prose = prints_table ? stdout : stderr;
    gs_error err;
    gs_print_devices(prose, &state->session.devices);
    gs_print_method(prose, first_run(state));
    if (prints_table) gs_print_table_header(stdout, &state->table);
    if (!options->totals) gs_write_header(stdout, options->io.format, state->columns);
    for (size_t i = 0; i < json_array_size(state->resumed) && !options->totals; i++)
        gs_write_row(stdout, options->io.format, state->columns, json_array_get(state->resumed, i));
    gs_status status = gs_flush_output(&err);
    const gs_sweep_job job = {.cases = state->sweep.cases,
                              .count = state->sweep.count,
                              .default_providers = state->has_default_providers,
                              .gates = state->gates,
                              .context = state,
                              .is_done = is_done,
                              .on_start = on_start,
                              .on_case_start = on_case_start,
                              .on_result = on_result,
                              .on_case_end = on_case_end};
    if (status == GS_OK) status = gs_session_run(&state->session, &job, &err);
    gs_progress_erase(&state->progress);
    state->progress.enabled = false;
    gs_print_summary(prose, &state->table, &state->summary, gs_seconds_since(start_ns));
    if (options->gate) return conclude_gate(state, prose, status, &err);
    /* A sweep that was cut short still gets its report. */
    gs_error page_err;
    int page_code = gs_report(write_totals_and_pages(state, prose, &page_err), &page_err);
    int verdict = gs_run_exit_status(&state->summary);
    bool incomplete = lacks_devices(state) || gs_count_working_devices(&state->session.devices) <
                                                  state->session.devices.count;
    if (incomplete && verdict != GS_EXIT_WRONG) verdict = GS_EXIT_DEVICE;
    if (status == GS_OK)
        return page_code != GS_EXIT_OK && verdict != GS_EXIT_WRONG ? page_code : verdict;
    if (options->io.output_count > 0)
        gs_append(err.text, sizeof err.text, "; ",
                  "the same command with --resume goes on from here");
    int code = gs_report(status, &err);
    return state->summary.wrong > 0 ? GS_EXIT_WRONG : code;
}

static int run_main(const void *given) {
    const run_options *options = given;
    if (options->skip_benchmark) return gs_describe_devices(&options->io, &options->devices);
    int64_t start_ns = gs_now_ns();
    static run_state state;
    state.options = options;
    state.code.warn = gs_warn;
    /* When rows go to a file, a closed pipe must end the run with a message, not a signal. */
    if (options->io.output_count > 0) signal(SIGPIPE, SIG_IGN);
    gs_error err;
    int code = gs_report(set_up(&state, &err), &err);
    if (code == GS_EXIT_OK) code = measure_and_report(&state, start_ns);
    gs_close_outputs(&state.outputs);
    gs_collection_free(&state.kept);
    gs_device_set_close(&state.session.devices);
    gs_catalog_free(&state.catalog);
    gs_summary_free(&state.summary);
    gs_code_cache_free(&state.code);
    gs_sweep_free(&state.sweep);
    json_decref(state.columns);
    json_decref(state.resumed);
    free(state.done);
    free(state.gates);
    return code;
}

static gs_status parse_csv(const gs_option *option, const char *path, void *options,
                           gs_error *err) {
    if (gs_has_extension(path, "csv")) return gs_output_option(option, path, options, err);
    return gs_refuse_text(path, "a name that ends in .csv", err);
}

static gs_status parse_resume(const gs_option *option, const char *path, void *options,
                              gs_error *err) {
    ((run_options *)options)->resume = true;
    if (gs_has_extension(path, "jsonl") || gs_has_extension(path, "csv"))
        return gs_output_option(option, path, options, err);
    return path[0] ? gs_refuse_text(path, "a name that ends in .jsonl or .csv", err) : GS_OK;
}

static void set_defaults(void *target) {
    run_options *options = target;
    options->warmup = options->prof_iter = GS_AUTOMATIC;
    options->threshold = GS_DEFAULT_THRESHOLD;
}

static gs_status check_calibration_options(const run_options *options, const gs_io_options *io,
                                           gs_error *err) {
    const char *flag =
        gs_given_among(io, "--shape --quick --shards --single-launch --skip-benchmark");
    if (options->cases.config || flag)
        return gs_fail(err, GS_INVALID, "--calibrate times shapes of its own, so it cannot take %s",
                       gs_text_or(flag, "a file of cases"));
    if (!gs_ops[options->cases.op].is_gemm)
        return gs_fail(err, GS_INVALID, "--calibrate is for GEMMs");
    if (options->method.cache == GS_CACHE_WARM)
        return gs_fail(err, GS_INVALID,
                       "--calibrate needs the operands to come from memory, not --cache warm");
    if (io->output_count == 0 && io->format == GS_TABLE)
        gs_warn("--calibrate: add --output FILE.jsonl to keep the rows for --calibration");
    return GS_OK;
}

static gs_status finish_options(void *target, const gs_io_options *io, gs_error *err) {
    run_options *options = target;
    options->devices.device.keep_logs = options->single_launch;
    if (options->method.max_time_s > 0 && options->min_time_s > options->method.max_time_s)
        return gs_fail(err, GS_INVALID, "--min-time is more than --max-time");
    const char *timing_flag = gs_given_among(
        io,
        "--timer --no-trace --cache --load --warmup --prof-iter --min-time --max-time --totals");
    if (options->single_launch && (timing_flag || io->page_count > 0))
        return gs_fail(err, GS_INVALID, "%s does not apply: --single-launch times nothing",
                       gs_text_or(timing_flag, "a report"));
    if (options->calibrate) GS_TRY(check_calibration_options(options, io, err));
    if (options->resume && io->output_count == 0)
        return gs_fail(err, GS_INVALID,
                       "--resume: expected a file to continue, or --output with rows");
    if (options->print_kept && io->format == GS_TABLE)
        return gs_fail(err, GS_INVALID, "--print-kept needs --format csv or jsonl");
    return check_gate_options(options, err);
}

/* clang-format off */
#define OWN(member) GS_MEMBER(run_options, member)
static const gs_option sampling_options[] = {
    {"--load", "MODE", "on an NVIDIA GPU, burst (default) rests it before each short turn, and "
        "sustained times it after its clock has settled. Without this option, exact counts of "
        "launches run back to back",
        gs_choice_option, OWN(load), GS_CHOICES(gs_load_names), .least = GS_LOAD_BURST},
    {"--warmup", "N", "exactly N untimed launches (default: by time)",
        gs_integer_option, OWN(warmup), .most = GS_MAX_ITERATIONS},
    {"--prof-iter", "N", "exactly N timed launches (default: until the interval is tight)",
        gs_integer_option, OWN(prof_iter), .least = 1, .most = GS_MAX_ITERATIONS},
    {"--min-time", "TIME", "sample at least that long, however tight the interval; for `compare`",
        gs_duration_option, OWN(min_time_s)},
    {"--single-launch", NULL, "launch each case once, check it and time nothing, for an outside "
        "profiler", gs_switch_option, OWN(single_launch)},
    {"--calibrate", NULL, "time the 24 shapes from whose rows --calibration predicts others",
        gs_switch_option, OWN(calibrate)},
    {"--gate", NULL, "fail if a provider is slower than the first, judged from their paired turns",
        gs_switch_option, OWN(gate)},
    {"--threshold", "PERCENT", "with --gate, the change in time that matters (default 5%)",
        gs_percent_option, OWN(threshold)},
    {0},
};

static const gs_option file_options[] = {
    {"--csv", "FILE", "the same as --output FILE.csv", .parse = parse_csv},
    {"--resume", "[FILE]", "keep the rows that are in the outputs, or in FILE, and measure the rest",
        .parse = parse_resume},
    {"--print-kept", NULL, "with --format csv or jsonl, also print the rows that --resume keeps",
        gs_switch_option, OWN(print_kept)},
    {"--totals", NULL, GS_TOTALS_HELP, gs_switch_option, OWN(totals)},
    {"--skip-benchmark", NULL, "only describe the hardware, in the report too",
        gs_switch_option, OWN(skip_benchmark)},
    {0},
};

static const gs_option_set sampling_set = {NULL, sampling_options, set_defaults, finish_options};
static const gs_option_set file_set = {.options = file_options};

const gs_command gs_run_command = {
    "run", "[FILE]", "measure and verify GEMMs", sizeof(run_options),
    {GS_USE(gs_case_set, run_options, cases), GS_USE(gs_workload_set, run_options, cases),
     GS_USE(gs_device_choice_set, run_options, devices), GS_USE(gs_backend_set, run_options, devices),
     GS_USE(gs_method_set, run_options, method), {.set = &sampling_set},
     {.set = &gs_output_set}, {.set = &file_set}},
    .argument_flag = "--config", .extensions = "html md svg xml jsonl csv", .measures = true,
    .takes_many_devices = true, .run = run_main};
/* clang-format on */
