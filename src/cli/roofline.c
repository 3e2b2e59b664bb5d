/* gemmscope roofline */
#include "cli/cli.h"
#include "cli/outputs.h"
#include "cli/recordings.h"
#include "cli/roofline_table.h"
#include "cli/step_table.h"
#include "cli/targets.h"
#include "formats/config/config.h"
#include "model/devices/device_spec.h"
#include "report/report.h"
#include "results/predicted.h"
#include "results/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct roofline_options {
    gs_io_options io;
    gs_case_options cases;
    gs_target_options targets;
    json_t *shard_counts; /* A list, or NULL. */
    gs_precision precision;
    gs_shard_axis shard_axis;
    double network_gbps; /* 0 if not given. */
    bool totals;
} roofline_options;

enum { QUICK_SIZE = 8192, MOST_ROWS = 1000000 };

typedef struct roofline_state {
    const roofline_options *options;
    gs_targets targets;
    gs_sweep sweep;
    const gs_case *main_case; /* The gs_main_weights_case of the step that is being predicted. */
    gs_roofline_table table;
    int64_t rows, predicted;
    gs_predicted_steps steps;
    gs_outputs outputs;
    gs_error write_error; /* The first failure to save a row. */
    /* For cases with recorded times. */
    gs_lost_time lost;
    const gs_case_loss **losses; /* For each of the sweep's cases, or NULL. */
    gs_account account;
} roofline_state;

static gs_status take_target_from_profile(roofline_state *state, gs_error *err) {
    const gs_profile *profile = &state->sweep.profile;
    state->targets.specs[0] =
        profile->device[0] ? gs_catalog_find(&state->targets.catalog, profile->device) : NULL;
    state->targets.count = 1;
    if (state->targets.specs[0]) return GS_OK;
    if (profile->device[0])
        return gs_fail(err, GS_INVALID,
                       "roofline: it was recorded on \"%s\", which the table of devices lacks; add "
                       "that with --device-table, or give another --target NAME",
                       profile->device);
    if (profile->kind == GS_KIND_CPU)
        return gs_fail(err, GS_INVALID,
                       "roofline: it was recorded on a CPU, whose roof must be measured: give it "
                       "to `gemmscope run` on that machine, or give its --calibration FILE. For "
                       "another device, give --target NAME");
    return gs_fail(err, GS_INVALID,
                   "roofline: %sexpected --target NAME; `gemmscope devices --known` lists them",
                   profile->kind ? "the recording does not name its device, so " : "");
}

/* The device that the recording was made on, whether or not it is a target. Failing that, the only
 * target. */
static gs_compared_device device_for_recording(const roofline_state *state) {
    const gs_profile *profile = &state->sweep.profile;
    const gs_device_spec *spec =
        profile->device[0] ? gs_catalog_find(&state->targets.catalog, profile->device) : NULL;
    if (!spec && (state->targets.count == 1 || profile->device[0] || profile->kind == GS_KIND_CPU))
        spec = state->targets.specs[0];
    return spec ? gs_device_of_spec(&state->targets.catalog, spec, (int)state->options->precision)
                : (gs_compared_device){0};
}

/* Puts the cases in the order of the time that they lose, with those that have no time last. */
static void rank_cases(roofline_state *state) {
    gs_sweep *sweep = &state->sweep;
    gs_case *ranked = gs_allocate(sweep->count, sizeof *ranked), *next = ranked;
    for (gs_case_loss *loss = state->lost.cases; loss < state->lost.cases + state->lost.count;
         loss++) {
        *next = *loss->problem;
        loss->problem = next++;
    }
    for (const gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++)
        if (!(c->recorded_total_us > 0)) *next++ = *c;
    free(sweep->cases);
    sweep->cases = ranked;
}

static void grade_recording(roofline_state *state) {
    gs_sweep *sweep = &state->sweep;
    state->losses = gs_allocate(sweep->count, sizeof(gs_case_loss *));
    if (!gs_has_recorded_times(sweep)) return;
    gs_compared_device device = device_for_recording(state);
    gs_find_lost_time(sweep, &state->targets.catalog, &device, NULL, &state->lost);
    if (gs_is_same_step(&sweep->cases->step, &sweep->cases[sweep->count - 1].step))
        rank_cases(state);
    for (size_t i = 0; i < state->lost.count; i++)
        state->losses[state->lost.cases[i].problem - sweep->cases] = &state->lost.cases[i];
    state->account = gs_write_account(&state->lost);
}

static gs_status set_up(roofline_state *state, gs_error *err) {
    const roofline_options *options = state->options;
    GS_TRY(gs_find_targets(&options->targets, &state->targets, err));
    GS_TRY(gs_load_sweep(&options->cases, &state->sweep, err));
    if (state->targets.count == 0) GS_TRY(take_target_from_profile(state, err));
    for (size_t i = 0; i < json_array_size(options->shard_counts); i++)
        gs_explain_shards(&state->sweep,
                          json_integer_value(json_array_get(options->shard_counts, i)));
    if (state->sweep.count == 0)
        GS_TRY(gs_quick_sweep(QUICK_SIZE, &options->cases.overrides, &state->sweep, err));
    size_t counts = (size_t)gs_max((int64_t)json_array_size(options->shard_counts), 1);
    if (state->sweep.count * state->targets.count * counts > MOST_ROWS)
        return gs_fail(err, GS_INVALID, "cases, targets and shards come to over %d rows",
                       MOST_ROWS);
    if (options->io.page_count > 0) GS_TRY(gs_require_steps(&state->sweep, "--output charts", err));
    if (options->totals) GS_TRY(gs_require_steps(&state->sweep, "--totals prints", err));
    grade_recording(state);
    return gs_open_outputs(&options->io, &state->outputs, err);
}

static bool prints_table(const roofline_state *state) {
    return state->options->io.format == GS_TABLE && !state->options->totals;
}

static gs_deployment premises_of(const roofline_state *state, int64_t shards) {
    const roofline_options *options = state->options;
    int cache = state->sweep.cache;
    return (gs_deployment){.precision = (int)options->precision,
                           .axis = options->shard_axis,
                           .shards = shards,
                           .network_gbps = options->network_gbps > 0 ? options->network_gbps
                                                                     : GS_DEFAULT_NETWORK_GBPS,
                           .weights = &state->sweep.weights,
                           .main_case = state->main_case,
                           .may_stay_in_cache = cache == GS_AUTOMATIC || cache == GS_CACHE_WARM};
}

/* Only the device of the recording, undivided, has a lost time. */
static void set_loss(const roofline_state *state, const gs_device_spec *part,
                     const gs_case *problem, int64_t shards, json_t *row) {
    const gs_case_loss *loss = state->losses[problem - state->sweep.cases];
    bool applies = loss && part == state->lost.device.spec && shards <= 1 && !isnan(loss->lost_us);
    GS_STRING(causes);
    gs_set_recorded_device(row, &state->sweep.profile);
    GS_SET(row, lost_us, applies ? loss->lost_us : NAN);
    GS_SET(row, causes, applies ? gs_add_causes(&causes, loss) : NULL);
}

static void publish(roofline_state *state, const gs_device_spec *part, const gs_case *problem,
                    int64_t shards, const char *remark) {
    const roofline_options *options = state->options;
    gs_deployment premises = premises_of(state, shards);
    bool never_compute_bound = false;
    json_t *row = gs_predicted_row(part, problem, &premises, &never_compute_bound);
    set_loss(state, part, problem, shards, row);
    bool ok = !GS_GET(row, reason)[0];
    state->predicted += ok && !remark[0];
    if (prints_table(state) && (ok || !remark[0]))
        gs_add_roofline_line(&state->table, row, never_compute_bound, remark);
    if (problem->step.workload && !remark[0])
        gs_keep_prediction(&state->steps, part, problem, &premises, row);
    if (remark[0] || state->write_error.status != GS_OK)
        json_decref(row);
    else
        gs_publish_row(&state->outputs, options->totals ? GS_TABLE : options->io.format,
                       state->rows++ == 0, row, &state->write_error);
}

static bool was_asked(const json_t *counts, int64_t shards) {
    for (size_t i = 0; i < json_array_size(counts); i++)
        if (json_integer_value(json_array_get(counts, i)) == shards) return true;
    return false;
}

/* A table also shows both sides of the step out of the domain. */
static void publish_case(roofline_state *state, const gs_device_spec *part,
                         const gs_case *problem) {
    static const char *const remarks[] = {"(the whole domain)", "(one more)"};
    const json_t *counts = state->options->shard_counts;
    gs_deployment premises = premises_of(state, 0);
    int64_t domain = gs_domain_devices(part) / gs_tp_of(&premises);
    int64_t side = counts && prints_table(state) && domain > 1 ? 0 : 2;
    if (!counts) publish(state, part, problem, 0, "");
    for (size_t i = 0; counts && i <= json_array_size(counts); i++) {
        int64_t shards = json_integer_value(json_array_get(counts, i));
        for (; side < 2 && (!shards || domain + side < shards); side++)
            if (!was_asked(counts, domain + side))
                publish(state, part, problem, domain + side, remarks[side]);
        if (shards) publish(state, part, problem, shards, "");
    }
}

static void publish_target(roofline_state *state, const gs_device_spec *part) {
    const roofline_options *options = state->options;
    if (prints_table(state)) state->table = gs_start_roofline_table(options->shard_counts);
    const gs_case *first = state->sweep.cases, *end = first + state->sweep.count;
    for (const gs_case *c = first; c < end && !ferror(stdout); c++) {
        if (c == first || !gs_is_same_step(&c->step, &c[-1].step))
            state->main_case = gs_main_weights_case(c, end);
        publish_case(state, part, c);
    }
    gs_deployment premises = premises_of(state, 0);
    if (prints_table(state))
        gs_print_roofline_table(&state->table, part, &state->sweep, &premises,
                                options->network_gbps == 0);
}

static gs_status draw_steps(gs_page *page, const void *subject, gs_error *err) {
    (void)err;
    const roofline_state *state = subject;
    gs_write_predicted_workloads(page, state->steps.rows, state->steps.count, &state->account);
    return GS_OK;
}

static gs_status publish_steps(roofline_state *state, gs_error *err) {
    const gs_predicted_steps *steps = &state->steps;
    gs_row_format format = state->options->io.format;
    const gs_step_source source = {steps->rows, steps->count, true, NULL};
    fflush(stdout);
    if (state->options->totals && format != GS_TABLE)
        gs_print_total_rows(format, &source);
    else
        gs_print_step_times(format == GS_TABLE ? stdout : stderr, &source);
    GS_TRY(gs_sync_outputs(&state->outputs, err));
    return gs_write_pages(&state->outputs.pages, draw_steps, state, err);
}

static int roofline_main(const void *given) {
    const roofline_options *options = given;
    roofline_state state = {.options = options};
    gs_error err;
    gs_status status = set_up(&state, &err);
    if (status == GS_OK && state.account.cells) {
        FILE *prose = prints_table(&state) ? stdout : stderr;
        gs_print_account(prose, &state.account);
        fputc('\n', prose);
    }
    for (size_t i = 0; i < state.targets.count && status == GS_OK; i++)
        publish_target(&state, state.targets.specs[i]);
    if (state.write_error.status != GS_OK) status = (err = state.write_error).status;
    if (status == GS_OK && prints_table(&state)) gs_print_roofline_legend();
    if (status == GS_OK && state.predicted == 0)
        status = gs_fail(&err, GS_UNSUPPORTED, "no case could be predicted");
    if (status == GS_OK) status = publish_steps(&state, &err);
    gs_close_outputs(&state.outputs);
    gs_account_free(&state.account);
    gs_lost_time_free(&state.lost);
    free(state.losses);
    gs_predicted_steps_free(&state.steps);
    gs_sweep_free(&state.sweep);
    gs_targets_free(&state.targets);
    return gs_report(status, &err);
}

static gs_status add_shard_count(const gs_option *option, const char *item, void *list,
                                 gs_error *err) {
    int64_t count = 0;
    GS_TRY(gs_read_integer_text(item, option->least, option->most, &count, err));
    gs_add_to_list(list, json_integer(count));
    return GS_OK;
}

static gs_status parse_shards(const gs_option *option, const char *text, void *list,
                              gs_error *err) {
    GS_TRY(gs_check_thousands(text, option->flag, err));
    return gs_parse_ranges(option, text, add_shard_count, list, err);
}

static gs_status finish_options(void *options, const gs_io_options *io, gs_error *err) {
    const char *flag = gs_given_among(io, "--shard --network");
    if (!flag || ((roofline_options *)options)->shard_counts) return GS_OK;
    return gs_fail(err, GS_INVALID, "%s needs --shards N", flag);
}

/* clang-format off */
#define OWN(member) GS_MEMBER(roofline_options, member)
static const gs_option target_options[] = {
    {"--target", "NAME,...", "such as h100-sxm or tpu-v6e; `devices --known` lists them (default: a "
        "profile's own device)",
        gs_names_option, OWN(targets.names), .traits = GS_HOLDS_JSON},
    GS_DEVICE_TABLE_OPTION(OWN(targets.device_table)),
    GS_CALIBRATION_OPTION(OWN(targets.calibration)),
    {"--precision", "NAME", "default, high or highest: the bfloat16 passes of float32 on a TPU",
        gs_choice_option, OWN(precision), GS_CHOICES(gs_precision_names)},
    {"--shards", "N,...", "split each product over N devices",
        parse_shards, OWN(shard_counts), .traits = GS_HOLDS_JSON, .least = 1, .most = 1 << 20},
    {"--shard", "AXIS", "the axis to split: m (default), n or k",
        gs_choice_option, OWN(shard_axis), GS_CHOICES(gs_shard_axis_names)},
    {"--network", "RATE", GS_NETWORK_HELP, gs_network_option, OWN(network_gbps)},
    {0},
};

static const gs_option total_options[] = {
    {"--totals", NULL, GS_TOTALS_HELP, gs_switch_option, OWN(totals)},
    {0},
};

static const gs_option_set total_set = {.options = total_options};
static const gs_option_set target_set = {"Target", target_options, NULL, finish_options};

const gs_command gs_roofline_command = {
    "roofline", "[FILE]", "predict GEMM times, or rank a profile's lost time",
    sizeof(roofline_options),
    {{.set = &target_set}, GS_USE(gs_case_set, roofline_options, cases),
     GS_USE(gs_workload_set, roofline_options, cases), {.set = &gs_output_set},
     {.set = &total_set}},
    {{"--quick", "the short sweep that `run` has on an accelerator (the default)"},
     {"--output", "rows (.jsonl, .csv), or a workload's totals (.html, .md); repeatable"}},
    .argument_flag = "--config", .extensions = "html md jsonl csv", .run = roofline_main,
    .group = "Predict",
    .examples = {"--shape 4096 --dtype bf16,fp8 --target h100,b200",
                 "config.json --tokens 1..256 --target h200 -o steps.html",
                 "profile.json"}};
/* clang-format on */
