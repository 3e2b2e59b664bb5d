/* The memory that a model's weights take on one device, which its cases do not show: a step reaches
 * only some of the experts, and the embedding is not a GEMM. */
#pragma once

#include "model/case.h"

#include <jansson.h>

enum { GS_MOST_SPLITS = 32 };

/* Starts zeroed, which stands for a workload that is not a model. */
typedef struct gs_weights {
    int64_t tp;   /* The --tp that the cases were made for. */
    bool retyped; /* A flag has replaced the model's types, so the cases' types set the size. */
    /* Under --quantize, the words in the names of the steps that these weights are of; and the
     * weights of the other steps, which this owns. */
    char of_steps[64];
    struct gs_weights *next;
    int quantised_type; /* A gs_dtype: the one that most quantised weights have; or -1. */
    int count;
    /* One device's share at each --tp that divides the model, from 1 upwards. */
    struct gs_weights_split {
        int64_t tp;
        double elements, bytes;
        /* The part of those that is in quantised_type, whose scales a flag may change. */
        double quantised_elements, quantised_bytes;
    } splits[GS_MOST_SPLITS];
} gs_weights;

static inline bool gs_is_same_step(const gs_step *a, const gs_step *b) {
    return a->workload == b->workload && a->tokens == b->tokens;
}

/* The bytes that one element of the case's B takes, with its share of the scales and zero points,
 * if B has many columns. */
double gs_bytes_per_weight(const gs_case *c);

/* The case that shows how a step stores its weights: the one that has most of them, among those
 * with a quantised B if there are any. Its step begins at first, and ends by end. */
const gs_case *gs_main_weights_case(const gs_case *first, const gs_case *end);

/* One device's bytes of weights at splits[index], in the step of that gs_main_weights_case. */
double gs_weight_bytes(const gs_weights *weights, int index, const gs_case *main_case);

/* K must be a multiple of this: a GGUF block, or a group that is less than all of K, or else 1. */
int64_t gs_k_unit(const gs_case *c);

/* The case with K rounded up from k to whole units. A scale for a whole channel stays one. */
gs_case gs_with_k(const gs_case *c, int64_t k);

/* Adds a copy of one step's weights, unless all has those of such steps already. */
void gs_add_weights(gs_weights *all, const gs_weights *one);

const gs_weights *gs_weights_of(const gs_weights *all, const gs_step *step);

void gs_weights_free(gs_weights *all);

/* A saved config's "model_weights". */
json_t *gs_weights_json(const gs_weights *weights);
gs_status gs_read_weights(const json_t *model, gs_weights *out, gs_error *err);
