/* A family of models is a row of a table: which blocks its layers are made of, and their sizes. */
#pragma once

#include "formats/workload/models/model.h"

/* In a family's defaults, 0 means that it has no such part, and so takes no such key. GS_MAYBE
 * means that it has the part only if its config says so. */
enum { GS_MAYBE = -1 };

/* A product of three sizes must fit in 64 bits. */
enum { GS_MOST_SIZE = 1 << 20, GS_MOST_LAYERS = 1024 };

typedef struct gs_model_sizes {
    int64_t hidden, intermediate, layers, heads, kv_heads, head_size, vocabulary;
    int64_t value_size; /* Where a head of V differs from one of Q and K. */
    int64_t positions, token_types;
    int64_t experts, experts_per_token, expert_intermediate, expert_latent;
    int64_t shared_experts, shared_intermediate;
    int64_t first_dense, sparse_step;
    int64_t q_rank, kv_rank, nope_size, rope_size, o_rank, o_groups; /* Of latent attention. */
    int64_t index_heads, index_size, index_chosen, index_block;
    int64_t window, first_windowed;
    int64_t full_period; /* Each so many layers, one has full attention. */
    int64_t full_head_size, full_kv_heads, windowed_kv_heads, shared_kv_layers;
    int64_t key_heads, key_size, value_heads, state_size, conv_size; /* Of recurrent layers. */
    int64_t recurrent_value_size, mamba_expand;
    int64_t per_layer_input, per_layer_vocabulary, streams;
    int64_t encoder_layers, encoder_intermediate;
    int64_t image_size, patch_size, channels, mlp_ratio, mel_bins;
    int64_t draft_vocabulary, target_hidden, target_states;
} gs_model_sizes;

typedef enum gs_attention {
    GS_GROUPED_QUERY,
    GS_GATED_QUERY, /* q_proj also gives a gate for each element of the output. */
    GS_LATENT,
    GS_COMPRESSED /* DeepSeek V4's. */
} gs_attention;

typedef enum gs_recurrence {
    GS_NO_RECURRENCE,
    GS_GATED_DELTA,
    GS_LIGHTNING,
    GS_MAMBA2
} gs_recurrence;

typedef enum gs_stack { GS_DECODER, GS_ENCODER, GS_ENCODER_DECODER, GS_EAGLE, GS_EAGLE3 } gs_stack;

enum {
    GS_TIED = 1 << 0,
    GS_UNGATED = 1 << 1,            /* An MLP has two matrices. */
    GS_STORED_K_BY_N = 1 << 2,      /* As GPT-2's Conv1D modules are. */
    GS_WEIGHTED_SHARED = 1 << 3,    /* A column of weights scales the shared expert's output. */
    GS_EXPERTS_BESIDE_MLP = 1 << 4, /* A layer with experts has its dense MLP too. */
    GS_SHARED_IS_THE_MLP = 1 << 5,  /* Without experts, the shared expert's size is the MLP's. */
    GS_ONE_BLOCK_A_LAYER = 1 << 6,  /* A layer has attention or an MLP, and not both. */
    GS_WINDOW_IS_SWITCHED = 1 << 7, /* The window applies only under use_sliding_window. */
    GS_HAS_POOLER = 1 << 8,
};

/* The keys, between spaces, that a family has in place of the usual one. With none, the size is
 * fixed. A dot leads into an object. */
typedef struct gs_own_key {
    const char *usual, *own;
} gs_own_key;

typedef struct gs_family {
    const char *types;   /* Its values of model_type, between spaces. Messages use the first. */
    const char *classes; /* How the names of its classes begin, between spaces. */
    /* A saved config may leave out what its class in transformers defaults to. */
    gs_model_sizes defaults;
    gs_naming naming;
    unsigned traits;
    gs_attention attention;
    gs_recurrence recurrence;
    gs_stack stack;
    const gs_own_key *own_keys; /* Ends with a zeroed one. May be NULL. */
    const char *other_keys;     /* Patterns of more keys that are read, or that change no size. */
} gs_family;

/* The family that --assume llama gives. It has no defaults. */
extern const gs_family gs_assumed_llama;

/* By model_type, or by the class in "architectures". NULL if it is not known, and why then holds a
 * clause that says so. */
const gs_family *gs_find_family(json_t *config, gs_string *why);

gs_short_text gs_family_name(const gs_family *family);

/* The first class in "architectures", or NULL. */
const char *gs_class_of(const json_t *config);

typedef enum gs_mixer {
    GS_NO_MIXER,
    GS_FULL_ATTENTION,
    GS_WINDOWED_ATTENTION,
    GS_RECURRENT,
    GS_SPARSE_COMPRESSED, /* Compressed by 4, with an indexer. */
    GS_DENSE_COMPRESSED   /* Compressed by 128. */
} gs_mixer;

typedef struct gs_layer {
    gs_mixer mixer;
    bool has_indexer, has_mlp, has_experts;
    bool shares_kv; /* It attends to an earlier layer's cache. */
    bool uses_k_as_v;
    int64_t kv_heads, head_size, intermediate;
} gs_layer;

/* All that a config says of a model's shape. */
typedef struct gs_architecture {
    const gs_family *family;
    gs_model_sizes sizes;
    unsigned traits; /* The family's, as the config has changed them. */
    gs_stack stack;
    bool has_head, has_pooler;
    double context;
    gs_layer *layers; /* sizes.layers of them. The caller frees them. */
} gs_architecture;

/* Fills all but the layers. Refuses a family, or a key that changes sizes, that is not known. */
gs_status gs_read_sizes(json_t *config, bool assume_llama, gs_architecture *out,
                        gs_recording *notes, gs_error *err);

/* Works out which layer has which blocks. text is the language model's config. */
gs_status gs_read_layers(json_t *text, gs_architecture *a, gs_error *err);

/* The value at a key in which a dot leads into an object, or NULL. */
json_t *gs_nested_value(const json_t *object, const char *key);

/* Adds each block's matrices and cache. They are in dtype, and are not yet quantised. */
void gs_build_model(const gs_architecture *architecture, int dtype, gs_model *out);
