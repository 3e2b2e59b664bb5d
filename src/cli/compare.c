/* gemmscope compare */
#include "analysis/compare/notes.h"
#include "cli/cli.h"
#include "cli/gate.h"
#include "cli/outputs.h"

#include <math.h>

typedef struct compare_options {
    gs_io_options io;
    double threshold, drift; /* Shares of 1. The drift is NaN if not given. */
    bool force;
} compare_options;

typedef struct compare_state {
    const compare_options *options;
    gs_catalog catalog;
    gs_collection all;
    gs_run_comparison comparison;
    gs_outputs outputs;
} compare_state;

static gs_status judge(compare_state *state, gs_error *err) {
    const compare_options *options = state->options;
    if (json_array_size(options->io.inputs) != 2)
        return gs_fail(err, GS_INVALID, "compare: expected two result files, OLD and NEW");
    gs_catalog_open(&state->catalog);
    state->all.catalog = &state->catalog;
    GS_TRY(gs_collect_input(&options->io, 0, &state->all, err));
    size_t old_count = state->all.count;
    GS_TRY(gs_collect_input(&options->io, 1, &state->all, err));
    gs_compare_criteria criteria = {.threshold = options->threshold, .drift = options->drift};
    GS_TRY(
        gs_compare_runs(&state->all, old_count, criteria, options->force, &state->comparison, err));
    if (state->comparison.case_count > 0) return GS_OK;
    return gs_fail(err, GS_UNSUPPORTED, "nothing to compare: every case was skipped in both runs");
}

static gs_status publish(compare_state *state, gs_error *err) {
    const compare_options *options = state->options;
    const gs_run_comparison *c = &state->comparison;
    GS_TRY(gs_open_outputs(&options->io, &state->outputs, err));
    GS_TRY(gs_write_verdict_pages(&state->outputs.pages, c, err));
    for (size_t i = 0; i < c->case_count; i++)
        GS_TRY(gs_publish_row(&state->outputs, options->io.format, i == 0,
                              gs_verdict_row(c, &c->cases[i]), err));
    bool as_table = options->io.format == GS_TABLE;
    return gs_print_verdicts(as_table ? stdout : stderr, c, as_table, err);
}

static int compare_main(const void *given) {
    const compare_options *options = given;
    compare_state state = {.options = options};
    gs_error err;
    gs_status status = judge(&state, &err);
    if (status == GS_OK) status = publish(&state, &err);
    int code = status == GS_OK ? gs_exit_status_of(&state.comparison) : gs_report(status, &err);
    gs_close_outputs(&state.outputs);
    gs_comparison_free(&state.comparison);
    gs_collection_free(&state.all);
    gs_catalog_free(&state.catalog);
    return code;
}

static void set_defaults(void *target) {
    compare_options *options = target;
    options->threshold = GS_DEFAULT_THRESHOLD;
    options->drift = NAN;
}

/* clang-format off */
#define OWN(member) GS_MEMBER(compare_options, member)
static const gs_option criteria_options[] = {
    {"--threshold", "PERCENT", "the change in time that matters (default 5%)",
        gs_percent_option, OWN(threshold)},
    {"--drift", "PERCENT", "how far your repeats of a run differ (default 5% for a net ratio, else 8%)",
        gs_percent_option, OWN(drift)},
    {"--force", NULL, "compare across timers, cache modes, math, providers and settings",
        gs_switch_option, OWN(force)},
    {0},
};

static const gs_option_set criteria_set = {"Criteria", criteria_options, set_defaults, NULL};

const gs_command gs_compare_command = {
    "compare", "OLD NEW", "say which cases have become slower or faster", sizeof(compare_options),
    {{.set = &criteria_set}, {.set = &gs_output_set}},
    {{"--output", ".md, .html, .xml (JUnit), .jsonl or .csv; repeatable"}},
    .most_inputs = SIZE_MAX, .extensions = "html md xml jsonl csv", .run = compare_main,
    .examples = {"old.jsonl new.jsonl",
                 "old.jsonl new.jsonl --threshold 10% -o junit.xml"}};
/* clang-format on */
