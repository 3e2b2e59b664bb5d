/* Estimates how a model would be served on each of some devices, types, tensor-parallel sizes and
 * batch sizes, and chooses among them. docs/plan.md gives the formulas. */
#pragma once

#include "analysis/plan/serving.h"
#include "model/devices/catalog.h"

enum { GS_MOST_ESTIMATES = 1000000, GS_MOST_SEQUENCES = 1 << 20 };

/* The value of --quantize for a plan that stands for the model as it is. */
#define GS_AS_CHECKPOINT "checkpoint"

typedef struct gs_plan_target {
    const gs_device_spec *spec;
    double usd_per_hour; /* Of a whole chip; NaN if it was not given. */
} gs_plan_target;

/* A list that is NULL is chosen by the sweep. */
typedef struct gs_plan_question {
    const char *path;
    bool assume_llama;
    const gs_plan_target *targets;
    size_t target_count;
    const json_t *tps, *quantize, *sequences;
    const gs_serving_fit *fit;
    gs_traffic traffic;
    int kv_dtype;       /* A gs_dtype, or GS_UNSPECIFIED. */
    double max_tpot_ms; /* 0 for none. */
} gs_plan_question;

/* One batch size of a set-up. */
typedef struct gs_serving_point {
    const struct gs_serving_setup *setup;
    int64_t sequences;
    bool fits, meets_tpot;
    double memory_gb; /* On one device. */
    gs_decode_time time;
    /* These are NaN if it does not fit. The first is of all the set-up's devices together. */
    double tokens_per_s, tokens_per_s_per_chip, usd_per_million;
} gs_serving_point;

/* A model in one type, on some devices of one kind. */
typedef struct gs_serving_setup {
    const gs_plan_target *target;
    const char *quantize; /* As the flag would give it. */
    char weights[32];     /* "fp8" */
    int weight_bits;
    bool is_borrowed; /* As in gs_server. */
    int64_t tp;
    double chips;
    char reason[320]; /* Why it has no estimates, or "". */
    gs_dtype kv_dtype;
    double weights_gb, sequence_gb; /* On one device; the second for a sequence at its longest. */
    int64_t most_sequences;         /* That fit. */
    int64_t compute_bound_from;     /* Sequences; 0 if never. */
    double prefill_ms;
    gs_serving_point *estimates; /* By rising batch size. */
    size_t count, capacity;
    const gs_serving_point *best; /* The cheapest of those that fit and are fast enough, or NULL. */
} gs_serving_setup;

/* Starts zeroed. */
typedef struct gs_serving_plan {
    const gs_plan_question *question;
    gs_short_text model;
    char qualifiers[256];      /* What the model's name must say: "assumed to be a Llama". */
    double billions;           /* Of weights. */
    gs_serving_setup **setups; /* By target, type and tp. */
    size_t count, capacity, estimate_count;
    bool has_prices, has_experts;
    const gs_serving_point *best; /* NULL if nothing fits and is fast enough. */
} gs_serving_plan;

/* Call gs_serving_plan_free whatever the status. */
gs_status gs_make_plan(const gs_plan_question *question, gs_serving_plan *out, gs_error *err);

void gs_serving_plan_free(gs_serving_plan *plan);

static inline bool gs_is_checkpoint(const gs_serving_setup *setup) {
    return setup->quantize == NULL;
}

/* Whether a costs less than b, or without prices gives more tokens from a chip. Either may be NULL.
 * One with a price comes before one without. */
bool gs_is_cheaper(const gs_serving_point *a, const gs_serving_point *b);

/* The closest thing to a server of this device that has been measured, for the field `basis`. */
const char *gs_plan_basis(const gs_serving_setup *setup);

/* estimate is NULL for the one row of a set-up that has none. */
json_t *gs_plan_row(const gs_serving_plan *plan, const gs_serving_setup *setup,
                    const gs_serving_point *estimate);
