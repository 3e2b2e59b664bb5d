/* gemmscope roofline */
#include "base/intern_table.h"
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/outputs.h"
#include "cli/recordings.h"
#include "cli/table.h"
#include "formats/config/config.h"
#include "model/devices/device_spec.h"
#include "report/report.h"
#include "results/device_spec_rows.h"
#include "results/predicted.h"
#include "results/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct roofline_options {
    gs_io_options io;
    gs_case_options cases;
    json_t *targets, *shard_counts; /* Lists, or NULL. */
    const char *device_table;
    gs_precision precision;
    gs_shard_axis shard_axis;
    double network_gbps; /* 0 if not given. */
    bool totals;
} roofline_options;

enum { QUICK_SIZE = 8192, MOST_TARGETS = 64, MOST_ROWS = 1000000 };

static const double default_network_gbps = 50;

typedef struct roofline_state {
    const roofline_options *options;
    gs_catalog catalog;
    gs_sweep sweep;
    const gs_case *main_case; /* The gs_main_weights_case of the step that is being predicted. */
    const gs_device_spec *targets[MOST_TARGETS];
    size_t target_count;
    gs_columns table;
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
    state->targets[0] =
        profile->device[0] ? gs_catalog_find(&state->catalog, profile->device) : NULL;
    state->target_count = 1;
    if (state->targets[0]) return GS_OK;
    if (profile->device[0])
        return gs_fail(err, GS_INVALID,
                       "roofline: it was recorded on \"%s\", which the table of devices lacks; add "
                       "that with --device-table, or give another --target NAME",
                       profile->device);
    if (profile->kind == GS_KIND_CPU)
        return gs_fail(
            err, GS_INVALID,
            "roofline: it was recorded on a CPU, whose roof must be measured: give it "
            "to `gemmscope run` on that machine. For another device, give --target NAME");
    return gs_fail(err, GS_INVALID,
                   "roofline: %sexpected --target NAME; `gemmscope devices --known` lists them",
                   profile->kind ? "the recording does not name its device, so " : "");
}

/* The device that the recording was made on, whether or not it is a target. Failing that, the only
 * target. */
static gs_compared_device device_for_recording(const roofline_state *state) {
    const gs_profile *profile = &state->sweep.profile;
    const gs_device_spec *spec =
        profile->device[0] ? gs_catalog_find(&state->catalog, profile->device) : NULL;
    if (!spec && (state->target_count == 1 || profile->device[0] || profile->kind == GS_KIND_CPU))
        spec = state->targets[0];
    return spec ? gs_device_of_spec(&state->catalog, spec, (int)state->options->precision)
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
    gs_find_lost_time(sweep, &state->catalog, &device, NULL, &state->lost);
    if (gs_is_same_step(&sweep->cases->step, &sweep->cases[sweep->count - 1].step))
        rank_cases(state);
    for (size_t i = 0; i < state->lost.count; i++)
        state->losses[state->lost.cases[i].problem - sweep->cases] = &state->lost.cases[i];
    state->account = gs_write_account(&state->lost);
}

static gs_status set_up(roofline_state *state, gs_error *err) {
    const roofline_options *options = state->options;
    state->target_count = json_array_size(options->targets);
    if (state->target_count > MOST_TARGETS)
        return gs_fail(err, GS_INVALID, "--target: the limit is %d devices", MOST_TARGETS);
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, &state->catalog, err));
    for (size_t i = 0; i < state->target_count; i++)
        GS_TRY(gs_catalog_resolve(&state->catalog,
                                  json_string_value(json_array_get(options->targets, i)),
                                  &state->targets[i], err));
    GS_TRY(gs_load_sweep(&options->cases, &state->sweep, err));
    if (state->target_count == 0) GS_TRY(take_target_from_profile(state, err));
    for (size_t i = 0; i < json_array_size(options->shard_counts); i++)
        gs_explain_shards(&state->sweep,
                          json_integer_value(json_array_get(options->shard_counts, i)));
    if (state->sweep.count == 0)
        GS_TRY(gs_quick_sweep(QUICK_SIZE, &options->cases.overrides, &state->sweep, err));
    size_t counts = (size_t)gs_max((int64_t)json_array_size(options->shard_counts), 1);
    if (state->sweep.count * state->target_count * counts > MOST_ROWS)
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
    return (gs_deployment){(int)options->precision,
                           options->shard_axis,
                           shards,
                           options->network_gbps > 0 ? options->network_gbps : default_network_gbps,
                           &state->sweep.weights,
                           state->main_case};
}

/* A step's total says why the step does not fit, so its cases' lines need not each repeat that. */
static const char *warnings_of(const json_t *row) {
    const char *warnings = GS_GET(row, warnings);
    bool is_of_step = json_is_object(GS_GET(row, workload));
    return is_of_step && strstr(warnings, GS_DOES_NOT_FIT) ? GS_DOES_NOT_FIT : warnings;
}

static void add_line(gs_columns *table, const json_t *row, bool sharded, bool never_compute_bound,
                     const char *remark) {
    gs_add_cell(table, "%s", gs_row_types_text(row).text);
    gs_add_cell(table, "%s", gs_row_shape_text(row).text);
    if (sharded) gs_add_cell(table, "%.0f", GS_GET(row, shards));
    gs_add_cell(table, "%s", gs_figure(GS_GET(row, intensity)).text);
    gs_add_cell(table, "%s", GS_GET(row, bound)[0] ? GS_GET(row, bound) : "-");
    gs_add_cell(table, "%s", gs_figure(GS_GET(row, floor_us)).text);
    double from_m = GS_GET(row, compute_bound_from_m);
    if (isnan(from_m))
        gs_add_cell(table, "%s", never_compute_bound ? "never" : "-");
    else
        gs_add_cell(table, "%.0f", from_m);
    gs_add_cell(table, "%s", gs_percent(GS_GET(row, padding_loss_percent)).text);
    gs_add_cell(table, "%s", gs_percent(GS_GET(row, wave_loss_percent)).text);
    if (sharded) {
        gs_add_cell(table, "%s", gs_figure(GS_GET(row, collective_us)).text);
        gs_add_cell(table, "%s", gs_figure(GS_GET(row, fabric_gbps)).text);
        gs_add_cell(table, "%s", gs_figure(GS_GET(row, total_us)).text);
    }
    char notes[1024] = "";
    const char *const parts[] = {GS_GET(row, label), remark, GS_GET(row, reason), warnings_of(row)};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i][0]) gs_append(notes, sizeof notes, "; ", "%s", parts[i]);
    gs_add_cell(table, "%s", notes);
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
        add_line(&state->table, row, shards > 0, never_compute_bound, remark);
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

static void print_peak(const gs_device_spec *part, const gs_case *c, const gs_prediction *p) {
    printf("  %s", gs_dtype_name(c->dtype));
    if (c->b_dtype != c->dtype) printf(" x %s", gs_dtype_name(c->b_dtype));
    if (p->arithmetic.math != c->dtype) printf(", as %s", gs_dtype_name(p->arithmetic.math));
    if (p->arithmetic.passes > 1) printf(" in %d passes", p->arithmetic.passes);
    printf(": %.6g TFLOPS (%s)", p->peak_tflops, gs_spec_peak_source(part, p->arithmetic.math));
    if (!isnan(p->ridge))
        printf(", %.6g GB/s%s, ridge %.1f", p->peak_gbps,
               part->given && part->given->gbps > 0 ? " (user)" : "", p->ridge);
    const gs_published *best = gs_published_for(part, c, p->arithmetic.math);
    if (best) printf("; published best %.6g", best->tflops);
    putchar('\n');
}

/* A line for each pair of types and each type that they are multiplied in. A plain product stands
 * for the line if there is one, since only that has a published best. */
static void print_peaks(const roofline_state *state, const gs_device_spec *part) {
    int precision = (int)state->options->precision;
    gs_map lines = {0};
    for (const gs_case *c = state->sweep.cases; c < state->sweep.cases + state->sweep.count; c++) {
        if (!gs_is_gemm(c)) continue;
        const gs_dtype key[] = {c->dtype, c->b_dtype, gs_arithmetic_of(part, c, precision).math};
        const gs_case **shown = gs_map_value(&lines, key, sizeof key, sizeof(gs_case *));
        if (!*shown || gs_published_for(part, c, key[2])) *shown = c;
    }
    const gs_case **shown = lines.values;
    for (uint32_t i = 0; shown && i < lines.keys.count; i++) {
        gs_prediction p = gs_predict(part, shown[i], precision);
        if (!isnan(p.peak_tflops)) print_peak(part, shown[i], &p);
    }
    gs_map_free(&lines);
}

static void print_fabric(const roofline_state *state, const gs_device_spec *part) {
    const roofline_options *options = state->options;
    gs_deployment premises = premises_of(state, 0);
    int64_t domain = gs_domain_devices(part);
    printf("  splitting %s ends in an %s of C\n", gs_shard_axis_names[premises.axis],
           premises.axis == GS_SHARD_K ? "all-reduce" : "all-gather");
    if (domain > 1)
        gs_print_line(stdout, "  up to %" PRId64 " devices, the scale-up domain: over %s", domain,
                      part->fabric ? part->fabric : "their links");
    if (domain > 0)
        printf("  from %" PRId64 " devices: over a network of %g GB/s each%s\n", domain + 1,
               premises.network_gbps, options->network_gbps > 0 ? "" : " (assumed; see --network)");
}

static void publish_target(roofline_state *state, const gs_device_spec *part) {
    const roofline_options *options = state->options;
    bool sharded = options->shard_counts;
    if (prints_table(state))
        state->table = gs_start_columns(
            sharded ? "<dtype|MxNxK|shards|intensity|<bound|floor us|compute from M|padding|waves|"
                      "collective us|at GB/s|total us|<"
                    : "<dtype|MxNxK|intensity|<bound|floor us|compute from M|padding|waves|<");
    const gs_case *first = state->sweep.cases, *end = first + state->sweep.count;
    for (const gs_case *c = first; c < end && !ferror(stdout); c++) {
        if (c == first || !gs_is_same_step(&c->step, &c[-1].step))
            state->main_case = gs_main_weights_case(c, end);
        publish_case(state, part, c);
    }
    if (prints_table(state)) {
        gs_short_text share = gs_chip_share(part);
        gs_print_line(stdout, "%s (%s)%s%s: predicted, not measured", part->name, part->short_name,
                      share.text[0] ? ", " : "", share.text);
        print_peaks(state, part);
        if (sharded) print_fabric(state, part);
        putchar('\n');
        gs_print_columns(stdout, &state->table);
        putchar('\n');
    }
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
    fflush(stdout);
    if (state->options->totals && format != GS_TABLE)
        gs_print_total_rows(format, steps->rows, steps->count, true);
    else
        gs_print_step_times(format == GS_TABLE ? stdout : stderr, steps->rows, steps->count, true);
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
    for (size_t i = 0; i < state.target_count && status == GS_OK; i++)
        publish_target(&state, state.targets[i]);
    if (state.write_error.status != GS_OK) status = (err = state.write_error).status;
    if (status == GS_OK && prints_table(&state))
        puts("`floor us` is the least that the peaks allow one device, with no launch cost. "
             "`padding`\n"
             "and `waves` are shares of the arithmetic that go idle, and are not in the floor.");
    if (status == GS_OK && state.predicted == 0)
        status = gs_fail(&err, GS_UNSUPPORTED, "no case could be predicted");
    if (status == GS_OK) status = publish_steps(&state, &err);
    gs_close_outputs(&state.outputs);
    gs_account_free(&state.account);
    gs_lost_time_free(&state.lost);
    free(state.losses);
    gs_predicted_steps_free(&state.steps);
    gs_sweep_free(&state.sweep);
    gs_catalog_free(&state.catalog);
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
    return gs_parse_items(option, text, add_shard_count, list, err);
}

static gs_status parse_network(const gs_option *option, const char *text, void *gbps,
                               gs_error *err) {
    (void)option;
    if (gs_parse_link_rate(text, gbps)) return GS_OK;
    return gs_refuse_text(text, "a rate in bits or bytes, such as 400Gb/s or 50GB/s", err);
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
        gs_names_option, OWN(targets), .traits = GS_HOLDS_JSON},
    {"--device-table", "FILE", "add to the table of peaks, or override it, from CSV or JSON",
        gs_text_option, OWN(device_table), .traits = GS_NAMES_INPUT, .expected = "one file"},
    {"--precision", "NAME", "default, high or highest: the bfloat16 passes of float32 on a TPU",
        gs_choice_option, OWN(precision), GS_CHOICES(gs_precision_names)},
    {"--shards", "N,...", "split each product over N devices",
        parse_shards, OWN(shard_counts), .traits = GS_HOLDS_JSON, .least = 1, .most = 1 << 20},
    {"--shard", "AXIS", "the axis to split: m (default), n or k",
        gs_choice_option, OWN(shard_axis), GS_CHOICES(gs_shard_axis_names)},
    {"--network", "RATE", "each device's rate beyond its own links: 400Gb/s (default), 50GB/s...",
        parse_network, OWN(network_gbps)},
    {0},
};

static const gs_option total_options[] = {
    {"--totals", NULL, GS_TOTALS_HELP, gs_switch_option, OWN(totals)},
    {0},
};

static const gs_option_set total_set = {.options = total_options};
static const gs_option_set target_set = {"Target", target_options, NULL, finish_options};

const gs_command gs_roofline_command = {
    "roofline", "[FILE]", "predict the limits of cases on a --target, with no hardware",
    sizeof(roofline_options),
    {{.set = &target_set}, GS_USE(gs_case_set, roofline_options, cases),
     GS_USE(gs_workload_set, roofline_options, cases), {.set = &gs_output_set},
     {.set = &total_set}},
    {{"--quick", "the short sweep that `run` has on an accelerator (the default)"},
     {"--output", "rows (.jsonl, .csv), or a workload's totals (.html, .md); repeatable"}},
    .argument_flag = "--config", .extensions = "html md jsonl csv", .run = roofline_main};
/* clang-format on */
