#include "analysis/plan/advice.h"

#include "model/devices/expected.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *heading, *words, *remedy;
} time_parts[GS_TIME_PARTS] = {
    {"GEMMs", "the dense GEMMs", "more devices would shorten them"},
    {"experts", "the experts", "more devices would shorten them"},
    {"attention", "attention over the cache",
     "shorter sequences or a narrower --kv-dtype would shorten it"},
    {"all-reduces", "the all-reduces", "a smaller tp or faster links would shorten them"},
    {"layers", "the small kernels of each layer", "a larger batch would share them"},
    {"prefills", "other requests' prefills",
     "shorter prompts or a smaller batch would shorten them"}};

/* An estimate deserves no more than three digits. */
gs_short_text gs_plan_figure(double value) {
    gs_short_text text = {"-"};
    if (!(value >= 0)) return text;
    int decimals = value > 0 ? 2 - (int)floor(log10(value * 1.0005)) : 0;
    double unit = pow(10, -decimals);
    GS_FORMAT(text.text, "%.*f", (int)gs_max(decimals, 0), round(value / unit) * unit);
    return text;
}

gs_short_text gs_setup_text(const gs_serving_setup *setup) {
    gs_short_text text;
    GS_FORMAT(text.text, "%s, tp %" PRId64, setup->weights, setup->tp);
    return text;
}

const char *gs_add_estimate_text(gs_string *text, const gs_serving_point *e) {
    gs_add(
        text,
        "%s ms per output token, which is %s tokens/s for a user, and %s tokens/s from each chip",
        gs_plan_figure(e->time.tpot_ms).text, gs_plan_figure(1000 / e->time.tpot_ms).text,
        gs_plan_figure(e->tokens_per_s_per_chip).text);
    if (!isnan(e->usd_per_million))
        gs_add(text, ", for $%s per million output tokens",
               gs_plan_figure(e->usd_per_million).text);
    return gs_text(text);
}

static double usd_per_hour(const gs_serving_setup *setup) {
    return setup->chips * setup->target->usd_per_hour;
}

static void add_choice(gs_string *text, const gs_serving_point *e) {
    const gs_serving_setup *setup = e->setup;
    const gs_device_spec *spec = setup->target->spec;
    gs_add(text, "%g x %s in %s", setup->chips, spec->short_name, setup->weights);
    if (setup->chips != (double)setup->tp)
        gs_add(text, " (tp %" PRId64 ", with %d devices on a chip)", setup->tp,
               spec->devices_per_chip);
    gs_add(text, ", with %" PRId64 " sequence%s at once", e->sequences, gs_plural(e->sequences));
}

GS_PRINTF(2, 3) static void add_cell(json_t *line, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    json_array_append_new(line, text.length ? gs_text_json(text.bytes) : json_string(""));
}

static json_t *begin_line(gs_plan_table *table, const gs_serving_setup *setup) {
    json_t *line = json_array();
    json_array_append_new(table->lines, line);
    add_cell(line, "%s", setup->target->spec->short_name);
    add_cell(line, "%s", setup->weights);
    add_cell(line, "%" PRId64, setup->tp);
    return line;
}

static void add_remarks(const gs_serving_plan *plan, const gs_serving_setup *setup,
                        const gs_serving_point *e, gs_string *text) {
    const gs_device_spec *spec = setup->target->spec;
    if (!e) gs_add(text, "%s", setup->reason);
    if (e && e == plan->best) gs_add(text, "recommended");
    if (e && !e->fits)
        gs_add(text, "does not fit: %s GB with the cache, of %g", gs_plan_figure(e->memory_gb).text,
               spec->memory_gb);
    if (e && e->fits && !e->meets_tpot) gs_add(text, "too slow");
    if (e && e->fits && setup->tp > gs_max(gs_domain_devices(spec), 1))
        gs_add_item(text, "; ", "%s",
                    gs_domain_devices(spec) > 1 ? "over the network" : "links as --network");
    if (!e || e != setup->best) return;
    if (setup->is_borrowed)
        gs_add_item(text, "; ", "%s", gs_has_own_fit(spec) ? "type not measured" : "datasheet");
    if (!plan->question->sequences && e == &setup->estimates[setup->count - 1] &&
        e->sequences < setup->most_sequences)
        gs_add_item(text, "; ", "largest batch tried");
}

static void add_line(const gs_serving_plan *plan, gs_plan_table *table,
                     const gs_serving_setup *setup, const gs_serving_point *e) {
    json_t *line = begin_line(table, setup);
    bool fits = e && e->fits;
    const double figures[] = {fits ? e->time.step_ms : NAN, fits ? e->time.tpot_ms : NAN,
                              fits ? 1000 / e->time.tpot_ms : NAN,
                              fits ? e->tokens_per_s_per_chip : NAN,
                              fits ? e->usd_per_million : NAN};
    GS_STRING(remarks);
    add_cell(line, "%s", gs_plan_figure(e ? setup->weights_gb : NAN).text);
    add_cell(line, e ? "%" PRId64 : "-", setup->most_sequences);
    add_cell(line, fits || (e && plan->question->sequences) ? "%" PRId64 : "-",
             e ? e->sequences : 0);
    for (size_t i = 0; i < GS_COUNT(figures) - !plan->has_prices; i++)
        add_cell(line, "%s", gs_plan_figure(figures[i]).text);
    add_remarks(plan, setup, e, &remarks);
    add_cell(line, "%s", gs_text(&remarks));
}

static gs_plan_table begin_table(const gs_serving_plan *plan) {
    gs_plan_table table = {.lines = json_array()};
    gs_add(&table.headings,
           "<target|<weights|tp|?weights GB|?most fit|sequences|?step ms|TPOT ms|user tok/s|"
           "chip tok/s|%s<!",
           plan->has_prices ? "$/M tok|" : "");
    return table;
}

/* The figures that decide come first, where a narrow screen still shows them. */
static gs_plan_table list_targets(const gs_serving_plan *plan, const gs_serving_point *const *best,
                                  size_t count) {
    gs_plan_table table = {.lines = json_array()};
    gs_add(&table.headings, "<target|%schip tok/s|user tok/s|chips|<weights|sequences|%s<!",
           plan->has_prices ? "$/M tok|" : "", plan->has_prices ? "$ an hour|" : "");
    for (size_t i = 0; i < count; i++) {
        const gs_serving_point *e = best[i];
        json_t *line = json_array();
        GS_STRING(remarks);
        add_remarks(plan, e->setup, e, &remarks);
        add_cell(line, "%s", e->setup->target->spec->short_name);
        if (plan->has_prices) add_cell(line, "%s", gs_plan_figure(e->usd_per_million).text);
        add_cell(line, "%s", gs_plan_figure(e->tokens_per_s_per_chip).text);
        add_cell(line, "%s", gs_plan_figure(1000 / e->time.tpot_ms).text);
        add_cell(line, "%g", e->setup->chips);
        add_cell(line, "%s", e->setup->weights);
        add_cell(line, "%" PRId64, e->sequences);
        if (plan->has_prices) add_cell(line, "%s", gs_plan_figure(usd_per_hour(e->setup)).text);
        add_cell(line, "%s", gs_text(&remarks));
        json_array_append_new(table.lines, line);
    }
    return table;
}

static gs_plan_table list_setups(const gs_serving_plan *plan) {
    gs_plan_table table = begin_table(plan);
    for (size_t i = 0; i < plan->count; i++) {
        const gs_serving_setup *setup = plan->setups[i];
        if (!plan->question->sequences || !setup->count)
            add_line(plan, &table, setup, setup->best ? setup->best : setup->estimates);
        for (size_t j = 0; j < setup->count && plan->question->sequences; j++)
            add_line(plan, &table, setup, &setup->estimates[j]);
    }
    return table;
}

static int cheapest_first(const void *left, const void *right) {
    const gs_serving_point *a = *(const gs_serving_point *const *)left,
                           *b = *(const gs_serving_point *const *)right;
    return gs_is_cheaper(b, a) - gs_is_cheaper(a, b);
}

/* Returns how many targets have a set-up that fits and is fast enough. */
static size_t rank_targets(const gs_serving_plan *plan,
                           const gs_serving_point *best[GS_MOST_TARGETS]) {
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++) {
        const gs_serving_point **own = &best[plan->setups[i]->target - plan->question->targets];
        count += !*own && plan->setups[i]->best;
        if (gs_is_cheaper(plan->setups[i]->best, *own)) *own = plan->setups[i]->best;
    }
    qsort(best, GS_MOST_TARGETS, sizeof(gs_serving_point *), cheapest_first);
    return count;
}

static gs_plan_table break_down(const gs_serving_point *const *best, size_t count) {
    gs_plan_table table = {.lines = json_array()};
    bool is_shown[GS_TIME_PARTS] = {0};
    gs_add(&table.headings, "<target|<weights|?tp|?sequences");
    for (gs_time_part part = 0; part < GS_TIME_PARTS; part++) {
        for (size_t i = 0; i < count; i++)
            is_shown[part] |= best[i]->time.parts_ms[part] > 0;
        if (is_shown[part]) gs_add(&table.headings, "|%s", time_parts[part].heading);
    }
    gs_add(&table.headings, "|TPOT|?one prefill");
    for (size_t i = 0; i < count; i++) {
        json_t *line = begin_line(&table, best[i]->setup);
        add_cell(line, "%" PRId64, best[i]->sequences);
        for (gs_time_part part = 0; part < GS_TIME_PARTS; part++)
            if (is_shown[part])
                add_cell(line, "%s", gs_plan_figure(best[i]->time.parts_ms[part]).text);
        add_cell(line, "%s", gs_plan_figure(best[i]->time.tpot_ms).text);
        add_cell(line, "%s", gs_plan_figure(best[i]->setup->prefill_ms).text);
    }
    return table;
}

/* Adds a paragraph to the answer, and empties text. */
static void say(json_t *answer, const char *lead, gs_string *text) {
    if (text->length)
        json_array_append_new(answer,
                              json_pack("[oo]", gs_text_json(lead), gs_text_json(text->bytes)));
    gs_string_clear(text);
}

static void add_limits(const gs_serving_plan *plan, gs_string *text) {
    const gs_serving_point *e = plan->best;
    const gs_serving_setup *setup = e->setup;
    const gs_serving_point *next = e + 1 < setup->estimates + setup->count ? e + 1 : NULL;
    gs_time_part largest = 0;
    for (gs_time_part part = 0; part < GS_TIME_PARTS; part++)
        if (e->time.parts_ms[part] > e->time.parts_ms[largest]) largest = part;
    if (e->sequences == setup->most_sequences || (next && !next->fits))
        gs_add(text,
               "Memory limits the batch: %" PRId64
               " sequences of %s GB each fit beside %s GB of weights on a device. ",
               setup->most_sequences, gs_plan_figure(setup->sequence_gb).text,
               gs_plan_figure(setup->weights_gb).text);
    else if (next && !next->meets_tpot)
        gs_add(text,
               "A larger batch would take over %g ms per token, though memory would hold %" PRId64
               " sequences. ",
               plan->question->max_tpot_ms, setup->most_sequences);
    else if (!next)
        gs_add(text,
               "It is the largest batch that was tried; memory would hold %" PRId64 " sequences. ",
               setup->most_sequences);
    else
        gs_add(text, "The larger batches that were tried give no more tokens a second. ");
    gs_add(text, "The largest part of a token's time, %.0f%%, is %s: %s%s. ",
           100 * e->time.parts_ms[largest] / e->time.tpot_ms, time_parts[largest].words,
           time_parts[largest].remedy,
           largest <= GS_TIME_EXPERTS && setup->weight_bits > 4 ? ", as would narrower weights"
                                                                : "");
    if (!setup->compute_bound_from)
        gs_add(text, "Taken together, its GEMMs spend longer on memory traffic than on arithmetic "
                     "at any batch size.");
    else
        gs_add(text, "Its GEMMs turn compute-bound at %" PRId64 " sequences%s.",
               setup->compute_bound_from,
               setup->compute_bound_from > setup->most_sequences ? ", more than fit" : "");
}

static struct gs_serving_error error_of(const gs_serving_plan *plan) {
    return plan->has_experts ? plan->question->fit->expert_error : plan->question->fit->dense_error;
}

static void add_rival(const gs_serving_plan *plan, const gs_serving_point *rival, gs_string *text) {
    const gs_serving_point *best = plan->best;
    double ratio = isnan(rival->usd_per_million)
                       ? best->tokens_per_s_per_chip / rival->tokens_per_s_per_chip
                       : rival->usd_per_million / best->usd_per_million;
    add_choice(text, rival);
    if (isnan(rival->usd_per_million))
        gs_add(text, ", gives %s tokens/s from each chip",
               gs_plan_figure(rival->tokens_per_s_per_chip).text);
    else
        gs_add(text, ", costs $%s per million tokens, which is %.2f times as much",
               gs_plan_figure(rival->usd_per_million).text, ratio);
    bool is_comparable = isnan(rival->usd_per_million) == isnan(best->usd_per_million);
    gs_add(text, "%s.",
           is_comparable && ratio < 1 + error_of(plan).high
               ? ". That is within the estimate's error, so measure both"
               : "");
}

static void add_alternative(const gs_serving_plan *plan, const gs_serving_point *alternative,
                            const gs_serving_point *runner_up, gs_string *text) {
    if (alternative == runner_up)
        gs_add(text, "The best is %s, the next device.",
               runner_up->setup->target->spec->short_name);
    else
        add_rival(plan, alternative, text);
}

static bool has_measured_servers(const gs_device_spec *spec) {
    return gs_fits_any("h100-sxm b200", spec->short_name) && !spec->given;
}

const char *gs_plan_basis(const gs_serving_setup *setup) {
    const gs_device_spec *spec = setup->target->spec;
    if (!gs_has_own_fit(spec)) return "another device";
    if (setup->is_borrowed) return "another type";
    return has_measured_servers(spec) ? "measured servers" : "measured GEMMs";
}

static void add_certainty(const gs_serving_plan *plan, gs_string *text) {
    GS_STRING(borrowing);
    GS_STRING(unserved);
    GS_STRING(unpriced);
    for (size_t i = 0; i < plan->question->target_count; i++) {
        const gs_plan_target *target = &plan->question->targets[i];
        if (!gs_has_own_fit(target->spec))
            gs_add_item(&borrowing, ", ", "%s", target->spec->short_name);
        else if (!has_measured_servers(target->spec))
            gs_add_item(&unserved, ", ", "%s", target->spec->short_name);
        if (plan->has_prices && isnan(target->usd_per_hour))
            gs_add_item(&unpriced, ", ", "%s", target->spec->short_name);
    }
    gs_add(text,
           "These are estimates. Against vLLM, SGLang and TensorRT-LLM on H100 and B200, with up "
           "to 512 sequences, the time per output token of "
           "a %s that the fit had not seen was off by %.0f%% in the median, and by over %.0f%% one "
           "time in ten.",
           plan->has_experts ? "mixture of experts" : "dense model", 100 * error_of(plan).median,
           100 * error_of(plan).high);
    if (unserved.length)
        gs_add(text, " On %s, GEMMs were measured but no server, so expect a larger error.",
               unserved.bytes);
    if (borrowing.length)
        gs_add(text,
               " Nothing was measured on %s: those figures are the datasheet's at another device's "
               "efficiency, and may be much further off.",
               borrowing.bytes);
    if (unpriced.length)
        gs_add(text, " Without a --price, %s could not be ranked by cost.", unpriced.bytes);
    gs_add(text, " The devices are taken to be busy all the time. Pipeline and expert parallelism, "
                 "separate servers for prefill, "
                 "prefix caching and speculative decoding are left out, and can each do better.");
}

static void add_shortfall(const gs_serving_plan *plan, gs_string *text) {
    const gs_serving_point *fastest = NULL;
    for (size_t i = 0; i < plan->count; i++)
        for (size_t j = 0; j < plan->setups[i]->count; j++) {
            const gs_serving_point *e = &plan->setups[i]->estimates[j];
            if (e->fits && (!fastest || e->time.tpot_ms < fastest->time.tpot_ms)) fastest = e;
        }
    if (!fastest) {
        gs_add(text, "None of these set-ups holds the model and its cache. Try a larger --tp, "
                     "narrower weights with --quantize, or fewer or shorter sequences.");
        return;
    }
    gs_add(text, "None of these set-ups reaches %g ms per output token. The fastest is ",
           plan->question->max_tpot_ms);
    add_choice(text, fastest);
    gs_add(text, ": ");
    gs_add_estimate_text(text, fastest);
    gs_add(text, ".");
}

static void write_answer(const gs_serving_plan *plan, const gs_serving_point *runner_up,
                         json_t *answer) {
    const gs_serving_point *best = plan->best, *unchanged = NULL, *wider = NULL;
    double limit = plan->question->max_tpot_ms;
    GS_STRING(text);
    GS_STRING(lead);
    for (size_t i = 0; i < plan->count; i++) {
        const gs_serving_setup *setup = plan->setups[i];
        if (gs_is_checkpoint(setup) && gs_is_cheaper(setup->best, unchanged))
            unchanged = setup->best;
        if (setup->weight_bits >= 8 && gs_is_cheaper(setup->best, wider)) wider = setup->best;
    }
    if (!best) {
        add_shortfall(plan, &text);
        say(answer, "No set-up will do", &text);
    } else {
        gs_add(&lead, "%s", isnan(best->usd_per_million) ? "Most tokens from a chip" : "Cheapest");
        if (limit > 0) gs_add(&lead, " within %g ms per token", limit);
        add_choice(&text, best);
        gs_add(&text, ": ");
        gs_add_estimate_text(&text, best);
        if (!isnan(best->usd_per_million))
            gs_add(&text, ". The set-up costs $%s an hour",
                   gs_plan_figure(usd_per_hour(best->setup)).text);
        gs_add(&text, ". A prompt takes %s ms to prefill.%s",
               gs_plan_figure(best->setup->prefill_ms).text,
               limit > 0 ? "" : " No speed for a user was asked for; --max-tpot sets one.");
        if (!gs_is_checkpoint(best->setup))
            gs_add(&text, " Quantising can cost accuracy, which is not estimated here.");
        if (best->setup->is_borrowed)
            gs_add(&text, " %s, so measure it before you decide.",
                   gs_has_own_fit(best->setup->target->spec)
                       ? "This type was not measured on the device"
                       : "This rests on the device's datasheet alone");
        say(answer, gs_text(&lead), &text);
        add_limits(plan, &text);
        say(answer, "What limits it", &text);
        if (runner_up) add_rival(plan, runner_up, &text);
        say(answer, "The next device", &text);
    }
    /* Only some devices have 4-bit arithmetic, so this compares them all on equal terms. */
    if (best && wider && wider != best && wider != unchanged) {
        add_alternative(plan, wider, runner_up, &text);
        say(answer, "With weights of 8 bits or more", &text);
    }
    if (best && unchanged && unchanged != best) {
        add_alternative(plan, unchanged, runner_up, &text);
        say(answer, "With the checkpoint as it is", &text);
    }
    add_certainty(plan, &text);
    say(answer, "How sure this is", &text);
}

static void write_premises(const gs_serving_plan *plan, gs_string *text) {
    const gs_plan_question *q = plan->question;
    gs_add(text,
           "%s billion weights. Each request has a prompt of %" PRId64
           " tokens and an output of %" PRId64 ". The KV cache is in %s.",
           gs_plan_figure(plan->billions).text, q->traffic.prompt_tokens, q->traffic.output_tokens,
           q->kv_dtype != GS_UNSPECIFIED
               ? gs_dtype_name((gs_dtype)q->kv_dtype)
               : "FP8 where the weights are quantised, and otherwise in the model's own type");
    for (size_t i = 0; i < q->target_count; i++) {
        const gs_plan_target *target = &q->targets[i];
        gs_add(text, "%s%s (%s)", i ? "; " : " The devices are ", target->spec->name,
               target->spec->short_name);
        if (!isnan(target->usd_per_hour)) gs_add(text, " at $%g a chip-hour", target->usd_per_hour);
    }
    gs_add(text, ".");
}

gs_plan_advice gs_advise_on_plan(const gs_serving_plan *plan) {
    const gs_serving_point *best[GS_MOST_TARGETS] = {0};
    size_t count = rank_targets(plan, best);
    gs_plan_advice advice = {.setups = list_setups(plan),
                             .targets = list_targets(plan, best, count),
                             .breakdown = break_down(best, count),
                             .answer = json_array()};
    gs_add(&advice.title, "Serving %s%s%s: an estimate", plan->model.text,
           plan->qualifiers[0] ? ", " : "", plan->qualifiers);
    write_premises(plan, &advice.premises);
    write_answer(plan, best[1], advice.answer);
    return advice;
}

void gs_plan_advice_free(gs_plan_advice *advice) {
    gs_plan_table *tables[] = {&advice->setups, &advice->targets, &advice->breakdown};
    for (size_t i = 0; i < GS_COUNT(tables); i++) {
        gs_string_free(&tables[i]->headings);
        json_decref(tables[i]->lines);
    }
    gs_string_free(&advice->title);
    gs_string_free(&advice->premises);
    json_decref(advice->answer);
}
