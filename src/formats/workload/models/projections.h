/* The weight matrices that models have, and what checkpoints call them. */
#pragma once

#include "base/text.h"

/* In the order of a step's cases. Those that engines fuse into one GEMM are neighbours. */
typedef enum gs_projection {
    GS_PROJ_FC, /* With which a draft model takes in its target's hidden states. */
    GS_PROJ_PER_LAYER_INPUTS,
    GS_PROJ_Q_A,
    GS_PROJ_KV_A,
    GS_PROJ_Q,
    GS_PROJ_K,
    GS_PROJ_V,
    GS_PROJ_Q_B,
    GS_PROJ_KV_B,
    GS_PROJ_COMPRESS_KV,
    GS_PROJ_COMPRESS_GATE,
    GS_PROJ_INDEX_Q,
    GS_PROJ_INDEX_K,
    GS_PROJ_INDEX_GATE,
    GS_PROJ_INDEX_WEIGHTS,
    GS_PROJ_O_A,
    GS_PROJ_O,
    GS_PROJ_CROSS_Q,
    GS_PROJ_CROSS_K,
    GS_PROJ_CROSS_V,
    GS_PROJ_CROSS_O,
    GS_PROJ_LINEAR_QKV,
    GS_PROJ_LINEAR_Z,
    GS_PROJ_LINEAR_B,
    GS_PROJ_LINEAR_A,
    GS_PROJ_LINEAR_GATE,
    GS_PROJ_LINEAR_OUT,
    GS_PROJ_MAMBA_IN,
    GS_PROJ_MAMBA_OUT,
    GS_PROJ_GATE,
    GS_PROJ_UP,
    GS_PROJ_DOWN,
    GS_PROJ_SHARED_GATE,
    GS_PROJ_SHARED_UP,
    GS_PROJ_SHARED_DOWN,
    GS_PROJ_SHARED_WEIGHT, /* The one column that weights the shared expert's output. */
    GS_PROJ_ROUTER,
    GS_PROJ_LATENT_IN,
    GS_PROJ_EXPERT_GATE,
    GS_PROJ_EXPERT_UP,
    GS_PROJ_EXPERT_DOWN,
    GS_PROJ_LATENT_OUT,
    GS_PROJ_PER_LAYER_GATE,
    GS_PROJ_PER_LAYER_OUT,
    GS_PROJ_HYPER_CONNECTION,
    GS_PROJ_OTHER, /* A tensor of a checkpoint whose name is none of these. */
    GS_PROJ_HYPER_HEAD,
    GS_PROJ_POOLER,
    GS_PROJ_HEAD_TRANSFORM,
    GS_PROJ_HEAD,
    GS_PROJ_EMBEDDING, /* It takes memory, and is no GEMM. */
    GS_PROJECTIONS
} gs_projection;

/* What tensor parallelism does to a matrix. */
typedef enum gs_split {
    GS_SPLIT_NONE, /* Each device has all of it. */
    GS_SPLIT_N,
    GS_SPLIT_N_OR_COPY, /* With more devices than heads, each device has a copy of one head. */
    GS_SPLIT_N_PADDED,
    GS_SPLIT_K,
    GS_SPLIT_BATCH,
    GS_SPLIT_UNKNOWN
} gs_split;

enum {
    GS_STAYS_WIDE = 1, /* It is quantised only by a scheme that names it. */
    GS_OUTSIDE_LAYERS = 2,
    GS_OF_EXPERTS = 4
};

typedef struct gs_projection_info {
    const char *label;
    const char *fused;  /* The label of the GEMM that it shares with its neighbours, or NULL. */
    const char *pieces; /* What the split shares out, for messages: "attention heads". */
    gs_split split;
    unsigned traits;
} gs_projection_info;

extern const gs_projection_info gs_projections[GS_PROJECTIONS];

/* Each kind of checkpoint has its own names for modules. */
typedef enum gs_naming {
    GS_NAMES_LLAMA,
    GS_NAMES_PHI3,
    GS_NAMES_PHI,
    GS_NAMES_GLM4,
    GS_NAMES_GPT2,
    GS_NAMES_NEOX,
    GS_NAMES_STARCODER2,
    GS_NAMES_BERT,
    GS_NAMES_DISTILBERT,
    GS_NAMES_MPNET,
    GS_NAMES_MODERNBERT,
    GS_NAMES_VIT,
    GS_NAMES_T5,
    GS_NAMES_BART,
    GS_NAMES_MIXTRAL,
    GS_NAMES_GPT_OSS,
    GS_NAMES_LLAMA4,
    GS_NAMES_GEMMA4,
    GS_NAMES_GRANITE,
    GS_NAMES_QWEN3_NEXT,
    GS_NAMES_NEMOTRON_H,
    GS_NAMES_DEEPSEEK_V4,
    GS_NAMES_META,
    GS_NAMES_GGUF,
    GS_NAMINGS
} gs_naming;

/* The names of a module within its layer, between spaces. A # stands for a number. */
const char *gs_module_names(gs_naming naming, gs_projection projection);

/* What comes before the number of a layer: "layers". */
const char *gs_layers_name(gs_naming naming);

typedef struct gs_module_match {
    gs_projection projection;
    bool is_fused; /* The module holds its neighbours too, as qkv_proj does. */
    size_t length; /* Of the end of the name that matched. */
} gs_module_match;

/* The projection that a module of a checkpoint is. name has a # in place of each number. */
gs_module_match gs_recognise_module(const char *name, bool is_gguf);

/* Takes the first word off a list of words between spaces. False at the end of the list. */
bool gs_next_word(const char **list, gs_short_text *word);

/* Whether text fits one of the list's words, which are patterns for fnmatch. list may be NULL. */
bool gs_fits_any(const char *list, const char *text);
