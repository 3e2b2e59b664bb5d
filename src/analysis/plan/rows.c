/* The rows of a plan. docs/plan.md describes their fields. */
#include "analysis/plan/plan.h"

#include <math.h>

static void set_count(json_t *row, const char *key, int64_t count, bool is_known) {
    json_object_set_new(row, key, is_known ? json_integer(count) : json_null());
}

static void set_truth(json_t *row, const char *key, bool value, bool is_known) {
    json_object_set_new(row, key, is_known ? json_boolean(value) : json_null());
}

json_t *gs_plan_row(const gs_serving_plan *plan, const gs_serving_setup *setup,
                    const gs_serving_point *estimate) {
    static const char *const part_fields[GS_TIME_PARTS] = {
        "gemm_ms", "expert_ms", "attention_ms", "all_reduce_ms", "layer_ms", "other_prefills_ms"};
    const gs_plan_question *question = plan->question;
    const gs_serving_point *e = estimate ? estimate : &(gs_serving_point){0};
    double known = estimate ? 1 : NAN;
    json_t *row = json_object();
    gs_set_text(row, "kind", "plan");
    gs_set_text(row, "model", plan->model.text);
    gs_set_text(row, "target", setup->target->spec->short_name);
    gs_set_text(row, "weights", setup->weights);
    gs_set_text(row, "quantize", setup->quantize);
    gs_set_integer(row, "tp", setup->tp);
    gs_set_number(row, "chips", setup->chips);
    set_count(row, "sequences", e->sequences, estimate);
    gs_set_integer(row, "prompt_tokens", question->traffic.prompt_tokens);
    gs_set_integer(row, "output_tokens", question->traffic.output_tokens);
    gs_set_text(row, "kv_dtype", estimate ? gs_dtype_name(setup->kv_dtype) : NULL);
    gs_set_text(row, "status", estimate ? "ok" : "skipped");
    gs_set_text(row, "reason", setup->reason);
    set_truth(row, "fits", e->fits, estimate);
    set_truth(row, "meets_max_tpot", e->meets_tpot, estimate && question->max_tpot_ms > 0);
    set_truth(row, "recommended", estimate && estimate == plan->best, true);
    gs_set_number(row, "memory_gb", known * e->memory_gb);
    gs_set_number(row, "weights_gb", known * setup->weights_gb);
    gs_set_number(row, "cache_gb", known * (double)e->sequences * setup->sequence_gb);
    set_count(row, "most_sequences", setup->most_sequences, estimate);
    gs_set_number(row, "step_ms", known * e->time.step_ms);
    gs_set_number(row, "tpot_ms", known * e->time.tpot_ms);
    gs_set_number(row, "prefill_ms", known * setup->prefill_ms);
    gs_set_number(row, "tokens_per_s", known * e->tokens_per_s);
    gs_set_number(row, "tokens_per_s_per_chip", known * e->tokens_per_s_per_chip);
    gs_set_number(row, "tokens_per_s_per_user", e->fits ? 1000 / e->time.tpot_ms : NAN);
    gs_set_number(row, "usd_per_million_tokens", known * e->usd_per_million);
    set_count(row, "compute_bound_from", setup->compute_bound_from, setup->compute_bound_from > 0);
    for (gs_time_part i = 0; i < GS_TIME_PARTS; i++)
        gs_set_number(row, part_fields[i], known * e->time.parts_ms[i]);
    gs_set_text(row, "basis", estimate ? gs_plan_basis(setup) : NULL);
    gs_set_text(row, "warnings", plan->qualifiers);
    return row;
}
