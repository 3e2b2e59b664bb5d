/* gemmscope check */
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/debugging.h"
#include "cli/measuring.h"
#include "cli/outputs.h"
#include "cli/table.h"
#include "formats/config/config.h"
#include "formats/config/edge_cases.h"
#include "results/device_spec_rows.h"

#include <inttypes.h>
#include <string.h>

/* One bug fails many cases, and each hang takes a minute. */
enum { MOST_FAULTS = 5 };

typedef struct check_options {
    gs_io_options io;
    gs_case_options cases;
    gs_device_choice devices;
    gs_method_options method;
} check_options;

typedef struct provider_record {
    gs_summary summary;  /* Only its counts are used. */
    json_t *right_types; /* Its keys are the types of A in the cases that passed. */
    gs_string first_refusal;
    bool has_ended;
} provider_record;

typedef struct check_state {
    const check_options *options;
    FILE *prose;
    gs_sweep sweep;
    gs_catalog catalog;
    gs_session session;
    gs_run runs[GS_MAX_DEVICES];
    gs_progress progress;
    gs_outputs outputs;
    json_t *columns;
    gs_summary summary;
    provider_record providers[GS_MAX_PROVIDERS];
    unsigned advised;
} check_state;

/* The bundled config adds the narrow formats, epilogues, quantised weights and groups. */
static gs_status add_conformance_cases(gs_sweep *sweep, gs_error *err) {
    char path[PATH_MAX];
    if (!gs_find_bundled_config("conformance", path))
        return gs_fail(err, GS_IO, "the bundled configs are missing; see `gemmscope configs`");
    gs_sweep more;
    gs_status status = gs_read_config(path, &(gs_overrides){0}, gs_warn, &more, err);
    size_t capacity = sweep->count;
    for (size_t i = 0; i < more.count && status == GS_OK; i++) {
        more.cases[i].label = NULL;
        GS_PUSH(sweep->cases, capacity, sweep->count, more.cases[i]);
    }
    gs_sweep_free(&more);
    return status;
}

static gs_status choose_cases(check_state *state, const gs_worker_group *workers, gs_error *err) {
    const gs_case_options *cases = &state->options->cases;
    GS_TRY(gs_load_sweep(cases, &state->sweep, err));
    if (state->sweep.count > 0) return GS_OK;
    gs_overrides overrides = cases->overrides;
    bool is_narrowed = false;
    for (gs_axis axis = 0; axis < GS_AXES; axis++)
        is_narrowed |= overrides.values[axis] != NULL;
    /* A Python function does not say which types it takes, so it gets the default of `run`. */
    json_t *usual_type = json_pack("[s]", "float32");
    for (int slot = 0; slot < workers->listed_count; slot++)
        if (workers->providers[slot].is_python && workers->providers[slot].is_users) {
            is_narrowed = true;
            if (!overrides.values[GS_AXIS_DTYPE]) overrides.values[GS_AXIS_DTYPE] = usual_type;
        }
    gs_status status = gs_edge_sweep(&overrides, &state->sweep, err);
    json_decref(usual_type);
    return status == GS_OK && !is_narrowed ? add_conformance_cases(&state->sweep, err) : status;
}

static gs_status set_up(check_state *state, gs_error *err) {
    const check_options *options = state->options;
    const json_t *named = options->devices.providers;
    GS_TRY(gs_load_catalog(NULL, gs_warn, &state->catalog, err));
    GS_TRY(gs_open_session(&options->devices, &state->progress, &state->catalog, &state->session,
                           state->runs, err));
    gs_worker_group *workers = &state->session.devices.contexts->workers;
    if (!named) GS_TRY(gs_add_provider(workers, workers->backend->providers->name, err));
    for (size_t i = 0; i < json_array_size(named); i++)
        GS_TRY(gs_add_provider(workers, json_string_value(json_array_get(named, i)), err));
    GS_TRY(choose_cases(state, workers, err));
    gs_choose_layouts(&workers->device, &state->sweep);
    gs_seed_routing(&state->sweep, options->method.seed);
    bool pins_candidate = options->method.candidate != GS_AUTOMATIC;
    state->session.methods[0] = (gs_method){.seed = (uint64_t)options->method.seed,
                                            .timeout_s = options->devices.timeout_s,
                                            .cache = GS_CACHE_WARM,
                                            .single_launch = true,
                                            .checks_fully = true,
                                            .tries_all_candidates = !pins_candidate,
                                            .pins_candidate = pins_candidate,
                                            .candidate = (int)options->method.candidate};
    GS_TRY(gs_session_load_providers(&state->session, err));
    for (int slot = 0; slot < workers->listed_count; slot++)
        state->providers[slot].right_types = json_object();
    return gs_open_outputs(&options->io, &state->outputs, err);
}

static bool is_done(void *context, int device, size_t index, int slot) {
    (void)device, (void)index;
    return ((const check_state *)context)->providers[slot].has_ended;
}

static void on_start(void *state, size_t cases_left, double expected_s) {
    ((check_state *)state)->progress = gs_progress_start(cases_left, expected_s);
}

static void on_case_start(void *state, const gs_case *problem, double expected_s) {
    gs_progress_begin_case(&((check_state *)state)->progress, problem, expected_s);
}

static void print_fault(check_state *state, const gs_case *problem, const json_t *row) {
    gs_progress_erase(&state->progress);
    fputc('\n', state->prose);
    gs_print_conclusion(state->prose, GS_BAD, "%s: %s on %s %s", GS_GET(row, status),
                        gs_row_provider_text(row).text, gs_case_types_text(problem).text,
                        gs_shape_text(problem).text);
    gs_print_line(state->prose, "  %s", GS_GET(row, reason));
}

static gs_status on_result(void *context, const gs_case *problem, const gs_device_context *dev,
                           int slot, const gs_measurement *result, gs_error *err) {
    (void)dev;
    check_state *state = context;
    provider_record *record = &state->providers[slot];
    json_t *row = gs_finished_row(state->runs, problem, slot, result);
    gs_summary_add(&state->summary, row);
    gs_summary_add(&record->summary, row);
    if (result->outcome.status == GS_OK) {
        json_object_set_new(record->right_types, gs_dtype_name(problem->dtype), json_true());
    } else if (strcmp(GS_GET(row, status), "skipped") != 0) {
        print_fault(state, problem, row);
        gs_advise_on_crash(&state->options->io, state->runs, slot, problem, result,
                           &state->advised);
        record->has_ended = record->summary.wrong + record->summary.failed == MOST_FAULTS ||
                            strstr(result->outcome.text, GS_HANG_REASON);
    } else if (record->first_refusal.length == 0) {
        gs_add(&record->first_refusal, "%s %s: %s", gs_case_types_text(problem).text,
               gs_shape_text(problem).text, result->outcome.text);
    }
    if (state->options->io.format != GS_TABLE) {
        gs_progress_erase(&state->progress);
        gs_write_row(stdout, state->options->io.format, state->columns, row);
    }
    gs_status status = gs_save_row(&state->outputs, state->columns, row, err);
    json_decref(row);
    return status;
}

static gs_status on_case_end(void *context, gs_error *err) {
    gs_progress_end_case(&((check_state *)context)->progress);
    return gs_flush_output(err);
}

static void print_verdict(FILE *out, const char *name, const provider_record *record) {
    const gs_summary *counts = &record->summary;
    int64_t faults = counts->wrong + counts->failed;
    GS_STRING(types);
    for (void *at = json_object_iter(record->right_types); at;
         at = json_object_iter_next(record->right_types, at))
        gs_add_item(&types, ", ", "%s", json_object_iter_key(at));
    if (faults > 0)
        gs_print_conclusion(out, GS_BAD,
                            "%s %s %" PRId64 " of the %" PRId64 " cases that it ran%s.", name,
                            counts->failed ? "fails" : "is wrong in", faults, faults + counts->ok,
                            record->has_ended ? ", and the check stopped there" : "");
    else if (counts->ok > 0)
        gs_print_conclusion(out, GS_GOOD,
                            "%s is right in all %" PRId64 " case%s that it takes, in %s.", name,
                            counts->ok, gs_plural(counts->ok), gs_text(&types));
    else
        gs_print_conclusion(out, GS_DOUBTFUL, "%s takes none of the cases, so nothing was checked.",
                            name);
    if (counts->skipped > 0)
        gs_print_line(out, "  It skipped %" PRId64 ", such as %s", counts->skipped,
                      gs_text(&record->first_refusal));
}

static int check_and_report(check_state *state, int64_t start_ns) {
    const gs_worker_group *workers = state->runs->workers;
    const gs_sweep_job job = {.cases = state->sweep.cases,
                              .count = state->sweep.count,
                              .context = state,
                              .is_done = is_done,
                              .on_start = on_start,
                              .on_case_start = on_case_start,
                              .on_result = on_result,
                              .on_case_end = on_case_end};
    gs_error err, sync_err;
    gs_print_devices(state->prose, &state->session.devices);
    gs_print_line(state->prose, "checking %zu case%s, and timing none", job.count,
                  gs_plural((int64_t)job.count));
    gs_write_header(stdout, state->options->io.format, state->columns);
    gs_status status = gs_flush_output(&err);
    if (status == GS_OK) status = gs_session_run(&state->session, &job, &err);
    gs_progress_erase(&state->progress);
    state->progress.enabled = false;
    if (gs_sync_outputs(&state->outputs, &sync_err) != GS_OK) status = (err = sync_err).status;
    gs_print_counts(state->prose, &state->summary, gs_seconds_since(start_ns));
    int code = gs_report(status, &err);
    for (int slot = 0; slot < workers->listed_count && status == GS_OK; slot++) {
        print_verdict(state->prose, gs_provider_label(&workers->providers[slot]).text,
                      &state->providers[slot]);
        /* Another provider's success must not hide that this one ran nothing. */
        if (gs_run_exit_status(&state->providers[slot].summary) != GS_EXIT_OK)
            code = GS_EXIT_DEVICE;
    }
    return state->summary.wrong > 0 ? GS_EXIT_WRONG : code;
}

static int check_main(const void *given) {
    int64_t start_ns = gs_now_ns();
    static check_state state;
    state.options = given;
    state.prose = state.options->io.format == GS_TABLE ? stdout : stderr;
    state.columns = gs_result_column_names();
    gs_error err;
    int code = gs_report(set_up(&state, &err), &err);
    if (code == GS_EXIT_OK) code = check_and_report(&state, start_ns);
    gs_close_outputs(&state.outputs);
    gs_device_set_close(&state.session.devices);
    gs_catalog_free(&state.catalog);
    gs_sweep_free(&state.sweep);
    json_decref(state.columns);
    for (provider_record *r = state.providers; r < state.providers + GS_MAX_PROVIDERS; r++) {
        json_decref(r->right_types);
        gs_string_free(&r->first_refusal);
    }
    return code;
}

static gs_status finish_options(void *target, const gs_io_options *io, gs_error *err) {
    (void)io;
    const check_options *options = target;
    if (gs_ops[options->cases.op].is_gemm) return GS_OK;
    return gs_fail(err, GS_INVALID, "--op: `check` takes gemm or grouped-gemm");
}

/* clang-format off */
static const gs_option debugging_options[] = {
    {"--in-process", NULL, "load the provider into this process, where gdb sees it. A crash or a hang "
        "then ends the command", gs_switch_option, GS_MEMBER(check_options, devices.device.in_process)},
    {0},
};

static const gs_option_set debugging_set = {NULL, debugging_options, NULL, finish_options};

const gs_command gs_check_command = {
    "check", "[FILE]", "test a kernel on awkward shapes, with no timing", sizeof(check_options),
    {GS_USE(gs_device_choice_set, check_options, devices, .except = "--device-table --expect-devices"),
     GS_USE(gs_method_set, check_options, method, .except = "--timer --no-trace --cache --max-time"),
     {.set = &debugging_set},
     GS_USE(gs_case_set, check_options, cases, .except = "--experts --topk --renormalize"),
     GS_USE(gs_workload_set, check_options, cases, .except = "--quick"),
     GS_USE(gs_backend_set, check_options, devices, .except = "--shards --shard --dump"),
     {.set = &gs_output_set}},
    {{"--shape", "check these shapes in place of the awkward ones"},
     {"--dtype", "A's type (default: all that a library takes; float32 for a Python function)"},
     {"--layout", "NN, NT, TN or TT (default: all four)"},
     {"--op", "gemm (default) or grouped-gemm"},
     {"--device", "cpu, cpu:N, cuda:N, tpu:N or pjrt:N (default: the best one present)"},
     {"--candidate", "check only this one of a provider's kernels (default: all)"},
     {"--output", "rows (.jsonl, .csv); repeatable"}},
    .argument_flag = "--config", .extensions = "jsonl csv", .measures = true, .run = check_main,
    .examples = {"--provider ./libmine.so", "--provider python:mine.py:matmul --dtype bf16"}};
/* clang-format on */
