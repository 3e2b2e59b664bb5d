/* gemmscope plan */
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/outputs.h"
#include "cli/targets.h"
#include "report/plan_page.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct plan_options {
    gs_io_options io;
    const char *model;
    gs_target_options targets;
    json_t *prices, *tps, *quantize, *sequences; /* Lists, or NULL. */
    gs_traffic traffic;
    int kv_dtype, assume_llama;
    double max_tpot_ms;
} plan_options;

typedef struct plan_state {
    gs_targets targets;
    gs_plan_target priced[GS_MOST_TARGETS];
    gs_plan_question question;
    gs_serving_plan plan;
    gs_plan_advice advice;
    gs_outputs outputs;
} plan_state;

static gs_plan_target *find_target(plan_state *state, const gs_device_spec *spec) {
    for (size_t i = 0; i < state->targets.count; i++)
        if (state->priced[i].spec == spec) return &state->priced[i];
    return NULL;
}

static gs_status set_prices(const json_t *prices, plan_state *state, gs_error *err) {
    for (size_t i = 0; i < json_array_size(prices); i++) {
        const json_t *pair = json_array_get(prices, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        const gs_device_spec *spec = NULL;
        GS_TRY(gs_catalog_resolve(&state->targets.catalog, name, &spec, err));
        gs_plan_target *target = find_target(state, spec);
        if (!target)
            return gs_fail(err, GS_INVALID, "%s is not among the targets", spec->short_name);
        if (!isnan(target->usd_per_hour))
            return gs_fail(err, GS_INVALID, "%s has two prices", spec->short_name);
        target->usd_per_hour = json_real_value(json_array_get(pair, 1));
    }
    return GS_OK;
}

/* Without --target, the devices are those that have a price. */
static gs_status find_targets(const plan_options *options, gs_targets *out, gs_error *err) {
    gs_target_options wanted = options->targets;
    json_t *priced = json_array();
    for (size_t i = 0; i < json_array_size(options->prices); i++)
        json_array_append(priced, json_array_get(json_array_get(options->prices, i), 0));
    if (!wanted.names) wanted.names = priced;
    gs_status status = gs_find_targets(&wanted, out, err);
    json_decref(priced);
    return status;
}

static gs_status ask(const plan_options *options, plan_state *state, gs_error *err) {
    gs_plan_question *question = &state->question;
    *question = (gs_plan_question){.path = options->model,
                                   .assume_llama = options->assume_llama,
                                   .tps = options->tps,
                                   .quantize = options->quantize,
                                   .sequences = options->sequences,
                                   .traffic = options->traffic,
                                   .fit = &gs_fitted_serving,
                                   .kv_dtype = options->kv_dtype,
                                   .max_tpot_ms = options->max_tpot_ms};
    GS_TRY(find_targets(options, &state->targets, err));
    if (!options->model || state->targets.count == 0)
        return gs_fail(err, GS_INVALID,
                       "plan: expected a model's config.json, and --target NAME,...; `gemmscope "
                       "devices --known` lists them");
    question->target_count = state->targets.count;
    question->targets = state->priced;
    for (size_t i = 0; i < question->target_count; i++)
        state->priced[i] = (gs_plan_target){state->targets.specs[i], NAN};
    gs_status status = set_prices(options->prices, state, err);
    if (status != GS_OK) gs_add_context(err, "--price");
    return status;
}

static gs_status publish_rows(plan_state *state, gs_row_format format, gs_error *err) {
    bool is_first = true;
    for (size_t i = 0; i < state->plan.count && (format != GS_TABLE || state->outputs.count); i++) {
        const gs_serving_setup *setup = state->plan.setups[i];
        for (size_t j = 0; j == 0 || j < setup->count; j++, is_first = false)
            GS_TRY(gs_publish_row(
                &state->outputs, format, is_first,
                gs_plan_row(&state->plan, setup, setup->count ? &setup->estimates[j] : NULL), err));
    }
    return gs_sync_outputs(&state->outputs, err);
}

static void print_table(const gs_plan_table *table) {
    gs_columns columns = gs_start_columns(gs_text(&table->headings));
    for (size_t i = 0; i < json_array_size(table->lines); i++) {
        const json_t *line = json_array_get(table->lines, i);
        for (size_t j = 0; j < json_array_size(line); j++)
            gs_add_cell(&columns, "%s", json_string_value(json_array_get(line, j)));
    }
    gs_print_columns(stdout, &columns);
}

static void print_tables(const plan_state *state) {
    const gs_plan_advice *advice = &state->advice;
    gs_print_line(stdout, "%s", gs_text(&advice->title));
    gs_print_wrapped(stdout, 2, gs_text(&advice->premises));
    putchar('\n');
    print_table(&advice->setups);
    gs_print_wrapped(stdout, 0, GS_PLAN_LEGEND);
    if (!state->question.sequences)
        puts("Each set-up is at its best batch size; --format csv has every size.");
    if (!state->plan.best) return;
    puts("\nMilliseconds per output token, for the best of each device:");
    print_table(&advice->breakdown);
}

/* The recommendation comes last, where a terminal leaves it in sight. */
static void print_answer(FILE *out, const json_t *answer) {
    for (size_t i = json_array_size(answer); i-- > 0;) {
        const json_t *pair = json_array_get(answer, i);
        fputc('\n', out);
        gs_print_conclusion(out, GS_NEUTRAL, "%s", json_string_value(json_array_get(pair, 0)));
        gs_print_wrapped(out, 2, json_string_value(json_array_get(pair, 1)));
    }
}

static gs_status draw_plan(gs_page *page, const void *subject, gs_error *err) {
    (void)err;
    const plan_state *state = subject;
    gs_write_plan_page(page, &state->plan, &state->advice);
    return GS_OK;
}

static gs_status publish(const plan_options *options, plan_state *state, gs_error *err) {
    bool prints_table = options->io.format == GS_TABLE;
    GS_TRY(publish_rows(state, options->io.format, err));
    if (state->plan.estimate_count == 0) {
        const gs_serving_setup *first = state->plan.setups[0];
        return gs_fail(err, GS_UNSUPPORTED, "no set-up could be estimated: %s, %s: %s",
                       first->target->spec->short_name, gs_setup_text(first).text, first->reason);
    }
    state->advice = gs_advise_on_plan(&state->plan);
    if (prints_table) print_tables(state);
    fflush(stdout);
    print_answer(prints_table ? stdout : stderr, state->advice.answer);
    return gs_write_pages(&state->outputs.pages, draw_plan, state, err);
}

static int plan_main(const void *given) {
    const plan_options *options = given;
    plan_state state = {0};
    gs_error err;
    gs_status status = ask(options, &state, &err);
    if (status == GS_OK) status = gs_make_plan(&state.question, &state.plan, &err);
    if (status == GS_OK) status = gs_open_outputs(&options->io, &state.outputs, &err);
    if (status == GS_OK) status = publish(options, &state, &err);
    gs_close_outputs(&state.outputs);
    gs_plan_advice_free(&state.advice);
    gs_serving_plan_free(&state.plan);
    gs_targets_free(&state.targets);
    return gs_report(status, &err);
}

static gs_status add_type(const gs_option *option, const char *item, void *list, gs_error *err) {
    if (strcasecmp(item, GS_AS_CHECKPOINT) != 0) return gs_add_quantize(option, item, list, err);
    gs_add_to_list(list, json_string(GS_AS_CHECKPOINT));
    return GS_OK;
}

static gs_status parse_types(const gs_option *option, const char *text, void *list, gs_error *err) {
    return gs_parse_items(option, text, add_type, list, err);
}

/* Reads a number above 0, which may be followed by the unit. */
static bool parse_amount(const char *text, const char *unit, double *out) {
    char *end = NULL;
    *out = strtod(text, &end);
    end += strspn(end, " ");
    return *out > 0 && *out < 1e9 && (!*end || strcasecmp(end, unit) == 0);
}

static gs_status add_price(const gs_option *option, const char *item, void *list, gs_error *err) {
    (void)option;
    const char *equals = strrchr(item, '=');
    double price = 0;
    if (!equals || equals == item ||
        !parse_amount(equals + 1 + strspn(equals + 1, " $"), "/h", &price))
        return gs_refuse_text(item, "TARGET=USD_PER_HOUR with a decimal point, such as h100=2.50",
                              err);
    GS_STRING(name);
    gs_add(&name, "%.*s", (int)(equals - item), item);
    gs_add_to_list(list, json_pack("[of]", json_string_nocheck(gs_trim(name.bytes)), price));
    return GS_OK;
}

static gs_status parse_prices(const gs_option *option, const char *text, void *list,
                              gs_error *err) {
    return gs_parse_items(option, text, add_price, list, err);
}

static gs_status parse_tpot(const gs_option *option, const char *text, void *ms, gs_error *err) {
    (void)option;
    return parse_amount(text, "ms", ms) ? GS_OK
                                        : gs_refuse_text(text, "milliseconds, such as 50", err);
}

static gs_status parse_kv_dtype(const gs_option *option, const char *text, void *member,
                                gs_error *err) {
    (void)option;
    gs_dtype type = GS_BFLOAT16;
    if (!gs_parse_dtype(text, &type) || !(gs_is_weight_only(type, GS_INT8) || gs_is_float8(type) ||
                                          type == GS_INT8 || type == GS_NVFP4))
        return gs_refuse_text(text, "bfloat16, float16, float32, fp8, int8 or nvfp4", err);
    *(int *)member = (int)type;
    return GS_OK;
}

static void set_defaults(void *target) {
    enum { USUAL_TOKENS = 1024 };
    plan_options *options = target;
    options->traffic = (gs_traffic){USUAL_TOKENS, USUAL_TOKENS, GS_DEFAULT_NETWORK_GBPS};
    options->kv_dtype = GS_UNSPECIFIED;
}

/* clang-format off */
#define OWN(member) GS_MEMBER(plan_options, member)
static const gs_option setup_options[] = {
    {"--config", "MODEL", "a Hugging Face config.json, or its folder",
        gs_text_option, OWN(model), .traits = GS_NAMES_INPUT, .expected = "only one model"},
    {"--target", "NAME,...", "such as h100, b200 or tpu-v6e; `devices --known` lists them",
        gs_names_option, OWN(targets.names), .traits = GS_HOLDS_JSON},
    {"--price", "TARGET=USD,...", "what an hour of a whole chip costs you; repeatable",
        parse_prices, OWN(prices), .traits = GS_HOLDS_JSON},
    {"--tp", "N,...", "the devices that share one copy of the model (default: powers of two that hold it)",
        gs_counts_option, OWN(tps), .traits = GS_HOLDS_JSON, .least = 1, .most = 1 << 20},
    {"--quantize", "TYPE,...", "checkpoint, bf16, fp8, int8, int4, nvfp4, mxfp4, fp8-w8a16... (default: the "
        "checkpoint, and the narrower types that each device multiplies in)",
        parse_types, OWN(quantize), .traits = GS_HOLDS_JSON},
    {"--kv-dtype", "TYPE", "the KV cache's type (default: fp8 beside quantised weights, else the model's own)",
        parse_kv_dtype, OWN(kv_dtype)},
    {"--network", "RATE", GS_NETWORK_HELP, gs_network_option, OWN(traffic.network_gbps)},
    GS_DEVICE_TABLE_OPTION(OWN(targets.device_table)),
    GS_CALIBRATION_OPTION(OWN(targets.calibration)),
    GS_ASSUME_OPTION(OWN(assume_llama)),
    {0},
};
static const gs_option traffic_options[] = {
    {"--sequences", "N,...", "the requests in flight (default: powers of two, and the most that fit, up to 1024)",
        gs_counts_option, OWN(sequences), .traits = GS_HOLDS_JSON, .least = 1, .most = GS_MOST_SEQUENCES},
    {"--prompt-tokens", "N", "the length of each prompt (default 1024)",
        gs_integer_option, OWN(traffic.prompt_tokens), .least = 1, .most = 1 << 24},
    {"--output-tokens", "N", "the length of each answer (default 1024)",
        gs_integer_option, OWN(traffic.output_tokens), .least = 1, .most = 1 << 24},
    {"--max-tpot", "MS", "the longest time per output token that will do", parse_tpot, OWN(max_tpot_ms)},
    {0},
};
static const gs_option_set setup_set = {"Set-ups", setup_options, set_defaults, NULL};
static const gs_option_set traffic_set = {"Traffic", traffic_options, NULL, NULL};

const gs_command gs_plan_command = {
    "plan", "MODEL", "choose a device, type and batch size to serve a model",
    sizeof(plan_options), {{.set = &setup_set}, {.set = &traffic_set}, {.set = &gs_output_set}},
    {{"--output", "a page (.html, .md) or rows (.jsonl, .csv); repeatable"}},
    .argument_flag = "--config", .extensions = "html md jsonl csv", .run = plan_main,
    .examples = {"config.json --target h100,h200,b200",
                 "config.json --price h100=2.5,b200=5 --max-tpot 30 -o plan.html"}};
/* clang-format on */
