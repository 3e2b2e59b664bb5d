/* gemmscope roofline */
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/pages.h"
#include "cli/step_table.h"
#include "hardware/published.h"
#include "input/config.h"
#include "report/report.h"
#include "results/part_rows.h"
#include "results/predicted.h"
#include "results/predicted_steps.h"
#include "results/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { QUICK_SIZE = 8192, MOST_TARGETS = 64, MOST_ROWS = 1000000 };

static const double default_network_gbps = 50;

typedef struct roofline_state {
    const gs_options *options;
    gs_catalog catalog;
    gs_sweep sweep;
    const gs_part *targets[MOST_TARGETS];
    size_t target_count;
    json_t *columns; /* Set by the first row. */
    gs_columns table;
    int64_t predicted;
    gs_predicted_steps steps;
    gs_pages pages;
} roofline_state;

static gs_status set_up(roofline_state *state, gs_error *err) {
    const gs_options *options = state->options;
    state->target_count = json_array_size(options->targets);
    if (state->target_count == 0)
        return gs_fail(err, GS_INVALID,
                       "roofline: expected --target NAME; `gemmscope devices --known` lists them");
    if (state->target_count > MOST_TARGETS)
        return gs_fail(err, GS_INVALID, "--target: the limit is %d devices", MOST_TARGETS);
    GS_TRY(gs_load_catalog(options->device_table, gs_warn, &state->catalog, err));
    for (size_t i = 0; i < state->target_count; i++)
        GS_TRY(gs_catalog_resolve(&state->catalog,
                                  json_string_value(json_array_get(options->targets, i)),
                                  &state->targets[i], err));
    GS_TRY(gs_load_sweep(options, &state->sweep, err));
    if (state->sweep.count == 0)
        GS_TRY(gs_quick_sweep(QUICK_SIZE, &options->overrides, &state->sweep, err));
    size_t counts = (size_t)gs_max((int64_t)json_array_size(options->shard_counts), 1);
    if (state->sweep.count * state->target_count * counts > MOST_ROWS)
        return gs_fail(err, GS_INVALID, "cases, targets and shards come to over %d rows",
                       MOST_ROWS);
    bool has_steps = false;
    for (size_t i = 0; i < state->sweep.count; i++)
        has_steps |= state->sweep.cases[i].step.workload != NULL;
    if (options->page_count > 0 && !has_steps)
        return gs_fail(err, GS_INVALID,
                       "--output charts the total of a model, graph, log or list, and these cases "
                       "are of none; --format csv prints their rows");
    return gs_open_pages(options, &state->pages, err);
}

static gs_premises premises_of(const gs_options *options, int64_t shards) {
    return (gs_premises){(int)options->device.precision, options->device.shard_axis, shards,
                         options->network_gbps > 0 ? options->network_gbps : default_network_gbps};
}

static void add_line(gs_columns *table, const json_t *row, bool sharded, const char *remark) {
    gs_add_cell(table, "%s", gs_types_of(row).text);
    gs_add_cell(table, "%s", gs_shape_of(row).text);
    if (sharded) gs_add_cell(table, "%.0f", gs_get_number(row, "shards"));
    gs_add_cell(table, "%s", gs_figure(gs_get_number(row, "intensity")).text);
    gs_add_cell(table, "%s", gs_get_text(row, "bound")[0] ? gs_get_text(row, "bound") : "-");
    gs_add_cell(table, "%s", gs_figure(gs_get_number(row, "floor_us")).text);
    double from_m = gs_get_number(row, "compute_bound_from_m");
    bool has_roof = !isnan(gs_get_number(row, "floor_us") + gs_get_number(row, "ridge"));
    if (isnan(from_m))
        gs_add_cell(table, "%s", has_roof ? "never" : "-");
    else
        gs_add_cell(table, "%.0f", from_m);
    gs_add_cell(table, "%s", gs_percent(gs_get_number(row, "padding_loss_percent")).text);
    gs_add_cell(table, "%s", gs_percent(gs_get_number(row, "wave_loss_percent")).text);
    if (sharded) {
        gs_add_cell(table, "%s", gs_figure(gs_get_number(row, "collective_us")).text);
        gs_add_cell(table, "%s", gs_figure(gs_get_number(row, "fabric_gbps")).text);
        gs_add_cell(table, "%s", gs_figure(gs_get_number(row, "total_us")).text);
    }
    char notes[1024] = "";
    const char *const parts[] = {gs_get_text(row, "label"), remark, gs_get_text(row, "reason"),
                                 gs_get_text(row, "warnings")};
    for (size_t i = 0; i < GS_COUNT(parts); i++)
        if (parts[i][0]) gs_append(notes, sizeof notes, "; ", "%s", parts[i]);
    gs_add_cell(table, "%s", notes);
}

static gs_status publish(roofline_state *state, const gs_part *part, const gs_case *problem,
                         int64_t shards, const char *remark, gs_error *err) {
    const gs_options *options = state->options;
    gs_premises premises = premises_of(options, shards);
    json_t *row = gs_predicted_row(part, problem, &premises);
    bool ok = !gs_get_text(row, "reason")[0];
    state->predicted += ok && !remark[0];
    if (!state->columns) {
        state->columns = gs_keys_of(row);
        gs_write_header(stdout, options->format, state->columns);
    }
    if (options->format != GS_TABLE)
        gs_write_row(stdout, options->format, state->columns, row);
    else if (ok || !remark[0])
        add_line(&state->table, row, shards > 0, remark);
    gs_status status = problem->step.workload && !remark[0]
                           ? gs_keep_prediction(&state->steps, part, problem, row, err)
                           : GS_OK;
    json_decref(row);
    return status;
}

static bool was_asked(const json_t *counts, int64_t shards) {
    for (size_t i = 0; i < json_array_size(counts); i++)
        if (json_integer_value(json_array_get(counts, i)) == shards) return true;
    return false;
}

/* A table also shows both sides of the step out of the domain. */
static gs_status publish_case(roofline_state *state, const gs_part *part, const gs_case *problem,
                              gs_error *err) {
    static const char *const remarks[] = {"(the whole domain)", "(one more)"};
    const json_t *counts = state->options->shard_counts;
    int64_t domain = gs_domain_devices(part);
    int64_t side = counts && state->options->format == GS_TABLE && domain > 1 ? 0 : 2;
    if (!counts) return publish(state, part, problem, 0, "", err);
    for (size_t i = 0; i <= json_array_size(counts); i++) {
        int64_t shards = json_integer_value(json_array_get(counts, i));
        for (; side < 2 && (!shards || domain + side < shards); side++)
            if (!was_asked(counts, domain + side))
                GS_TRY(publish(state, part, problem, domain + side, remarks[side], err));
        if (shards) GS_TRY(publish(state, part, problem, shards, "", err));
    }
    return GS_OK;
}

static void print_peaks(const roofline_state *state, const gs_part *part) {
    bool said[GS_DTYPE_COUNT][GS_DTYPE_COUNT] = {{false}};
    for (const gs_case *c = state->sweep.cases; c < state->sweep.cases + state->sweep.count; c++) {
        if (c->op != GS_OP_GEMM || said[c->dtype][c->b_dtype]) continue;
        said[c->dtype][c->b_dtype] = true;
        gs_prediction p = gs_predict(part, c, (int)state->options->device.precision);
        if (isnan(p.peak_tflops)) continue;
        printf("  %s", gs_dtype_name(c->dtype));
        if (c->b_dtype != c->dtype) printf(" x %s", gs_dtype_name(c->b_dtype));
        if (p.arithmetic.math != c->dtype) printf(", as %s", gs_dtype_name(p.arithmetic.math));
        if (p.arithmetic.passes > 1) printf(" in %d passes", p.arithmetic.passes);
        printf(": %.6g TFLOPS (%s)", p.peak_tflops, gs_part_peak_source(part, p.arithmetic.math));
        if (!isnan(p.ridge))
            printf(", %.6g GB/s%s, ridge %.1f", p.peak_gbps,
                   part->given && part->given->gbps > 0 ? " (user)" : "", p.ridge);
        const gs_published *best = gs_published_for(part, c, p.arithmetic.math);
        if (best) printf("; published best %.6g", best->tflops);
        putchar('\n');
    }
}

static void print_fabric(const gs_options *options, const gs_part *part) {
    gs_premises premises = premises_of(options, 0);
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

static gs_status publish_target(roofline_state *state, const gs_part *part, gs_error *err) {
    const gs_options *options = state->options;
    bool sharded = options->shard_counts;
    state->table = gs_start_columns(
        sharded ? "<dtype|MxNxK|shards|intensity|<bound|floor us|compute from M|padding|waves|"
                  "collective us|at GB/s|total us|<"
                : "<dtype|MxNxK|intensity|<bound|floor us|compute from M|padding|waves|<");
    gs_status status = GS_OK;
    for (size_t i = 0; i < state->sweep.count && status == GS_OK && !ferror(stdout); i++)
        status = publish_case(state, part, &state->sweep.cases[i], err);
    if (options->format == GS_TABLE) {
        gs_short_text share = gs_chip_share(part);
        gs_print_line(stdout, "%s (%s)%s%s: predicted, not measured", part->name, part->short_name,
                      share.text[0] ? ", " : "", share.text);
        print_peaks(state, part);
        if (sharded) print_fabric(options, part);
        putchar('\n');
        gs_print_columns(stdout, &state->table);
        putchar('\n');
    }
    GS_TRY(gs_end_columns(&state->table, err));
    return status;
}

static gs_status draw_steps(gs_page *page, const void *subject, gs_error *err) {
    const gs_predicted_steps *steps = subject;
    return gs_write_predicted_workloads(page, steps->rows, steps->count, err);
}

static gs_status publish_steps(roofline_state *state, gs_error *err) {
    fflush(stdout);
    GS_TRY(gs_print_step_times(state->options->format == GS_TABLE ? stdout : stderr,
                               state->steps.rows, state->steps.count, true, err));
    return gs_write_pages(&state->pages, draw_steps, &state->steps, err);
}

int gs_roofline_command(const gs_options *options) {
    roofline_state state = {.options = options};
    gs_error err;
    gs_status status = set_up(&state, &err);
    for (size_t i = 0; i < state.target_count && status == GS_OK; i++)
        status = publish_target(&state, state.targets[i], &err);
    if (status == GS_OK && options->format == GS_TABLE)
        puts("`floor us` is the least that the peaks allow one device, with no launch cost. "
             "`padding`\n"
             "and `waves` are shares of the arithmetic that go idle, and are not in the floor.");
    if (status == GS_OK && state.predicted == 0)
        status = gs_fail(&err, GS_UNSUPPORTED, "no case could be predicted");
    if (status == GS_OK) status = publish_steps(&state, &err);
    gs_close_pages(&state.pages);
    gs_predicted_steps_free(&state.steps);
    json_decref(state.columns);
    gs_sweep_free(&state.sweep);
    gs_catalog_free(&state.catalog);
    return gs_report(status, &err);
}
