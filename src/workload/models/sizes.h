/* A transformer's sizes, from its Hugging Face config. */
#pragma once

#include "workload/reader.h"

/* In each, 0 means that the model has no such part. */
typedef struct gs_model_sizes {
    int64_t hidden, inner, layers, heads, kv_heads, head_size, vocabulary;
    int64_t experts, chosen, expert_inner, shared_experts, shared_inner, first_dense, sparse_step;
    int64_t q_rank, kv_rank, plain_size, rotary_size, value_size; /* Of latent attention. */
    int64_t sparse_layers;
    bool tied;
    bool is_gpt2; /* Its MLP has no gate, and its blocks' weights are stored [K,N]. */
    bool has_head;
    bool is_assumed; /* Its family is unknown, and was taken for Llama's. */
} gs_model_sizes;

/* The part of config that describes the language model. */
json_t *gs_text_config(json_t *config);

gs_status gs_read_model_sizes(json_t *config, bool assume_llama, gs_model_sizes *out,
                              gs_recording *notes, gs_error *err);
