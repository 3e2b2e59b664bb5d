/* A model as the list of its weight matrices. A config or a checkpoint's header fills it, and
 * gs_record_model makes the GEMMs of one step from it. */
#pragma once

#include "formats/config/values.h"
#include "formats/workload/models/projections.h"
#include "formats/workload/reader.h"

/* How a matrix is quantised. Zeroed, it is not. */
typedef struct gs_scheme {
    bool is_quantised;
    gs_dtype type;
    gs_scaling scaling;
    bool weights_only;      /* A is given in the model's own type. */
    gs_act_quant act_quant; /* Beside weights_only. */
    int64_t group_size;     /* Of integer weights alone; GS_WHOLE_CHANNEL; or else 0. */
} gs_scheme;

/* The type with its usual scaling and groups. */
gs_scheme gs_scheme_in(gs_dtype type, bool weights_only);
bool gs_is_same_scheme(const gs_scheme *a, const gs_scheme *b);

/* As --quantize would name it: "fp8" or "nvfp4-w4a16". wide is the type if it is not quantised. */
gs_short_text gs_scheme_name(const gs_scheme *scheme, gs_dtype wide);

/* One value of --quantize. */
typedef struct gs_requantisation {
    gs_dtype type;
    gs_scheme scheme;   /* Zeroed for a wide type. */
    bool is_type_alone; /* It does not say whether the activations have the type too. */
    char name[64];      /* For the step's name. */
} gs_requantisation;

gs_status gs_parse_quantize(const char *text, gs_requantisation *out, gs_error *err);

/* One matrix of one layer, whole. */
typedef struct gs_linear {
    gs_projection projection;
    const char *label; /* In place of the projection's own, or NULL. */
    size_t order;      /* In which it was added. */
    int64_t layer;     /* Only matrices of one layer are fused. */
    int64_t n, k, batch;
    int64_t experts; /* 0 unless each expert has such a matrix. */
    gs_split split;
    int64_t heads;   /* How many pieces a split can make of it; 0 for any number. */
    bool in_encoder; /* Of a model that has a decoder too. */
    bool is_stored_k_by_n, stays_wide;
    int dtype; /* Of the activations, and of weights that are not quantised; or GS_UNSPECIFIED. */
    gs_scheme scheme;
    const char *foreign_type; /* The name of a stored type that no case has, or NULL. */
    double foreign_bytes;     /* That one weight of that type takes. */
} gs_linear;

/* What one layer's attention or recurrence keeps of a sequence, and the work that it does on that.
 * Sizes are in elements and work is in multiply-adds, both over all devices. */
typedef struct gs_layer_cache {
    int64_t heads;    /* Among how many devices it can be shared before they need copies. */
    double entry;     /* K and V of one token. */
    int64_t window;   /* Only so many of the latest tokens have an entry; 0 for all. */
    int64_t ratio;    /* Beside the window, each so many tokens are compressed to an entry; or 0. */
    int64_t chosen;   /* Attention reads only so many entries, beside any window; 0 for all. */
    double index;     /* The keys by which an indexer chooses those, for each token. */
    double state;     /* Of a recurrent layer, for the whole sequence. */
    bool is_borrowed; /* The entries are an earlier layer's, and take no more memory. */
    double decode_work, prefill_work; /* For a new token and each entry that it attends to. */
    double index_work;                /* For a new token and each token before it. */
} gs_layer_cache;

/* Starts zeroed. */
typedef struct gs_model {
    gs_linear *linears;
    size_t count, capacity;
    gs_layer_cache *caches; /* One for each layer of the decoder. NULL if they are not known. */
    int64_t layers, encoder_layers;
    int64_t hidden; /* 0 if it is not known. */
    int64_t heads;  /* Every --tp divides it. 0 if it is not known. */
    int64_t experts_per_token;
    double context;       /* The longest sequence that its config allows. 0 if it is not known. */
    int64_t input_tokens; /* Of one image or sound, which its encoder always takes; or 0. */
    bool has_no_decoder;
    bool fuses; /* Its engines multiply q, k and v at once, and likewise gate and up. */
    double table_elements, table_bytes; /* Other weights that are no GEMM, such as positions. */
    char qualifiers[160];               /* What the step's name must say: "nf4 weights as int4". */
    json_t *labels;                     /* Holds the labels that came from a file. */
} gs_model;

#define GS_EACH_LINEAR(l, model)                                                                   \
    for (gs_linear *l = (model)->linears; l && l < (model)->linears + (model)->count; l++)

/* Returns the new matrix, which is valid until the next is added. */
gs_linear *gs_add_linear(gs_model *model, gs_projection projection, int64_t layer, int64_t n,
                         int64_t k);

void gs_model_free(gs_model *model);

/* A config's number, which may be written as text. 0 for a negative one, and for anything else. */
double gs_config_number(const json_t *value);

/* From a Hugging Face config. Call gs_model_free whatever the status. */
gs_status gs_read_model_config(const gs_workload_request *request, const char *file,
                               gs_model *model, gs_recording *notes, gs_error *err);

/* Applies the flags that replace a checkpoint's types, as gs_record_model does itself. */
void gs_retype_model(const gs_workload_request *request, gs_model *model, gs_recording *out);

/* name is the model's own. Reorders the matrices, and applies --quantize to them. */
gs_status gs_record_model(const gs_workload_request *asked, const char *name, gs_model *model,
                          gs_recording *out, gs_error *err);

/* Says how much the decoder keeps of a sequence, if that is known. */
void gs_note_caches(const gs_model *model, gs_recording *notes);

/* The name of the model whose config or weights are in this file. */
gs_short_text gs_model_name(const char *file);

/* The part of a Hugging Face config that describes the language model. */
json_t *gs_text_config(json_t *config);

/* The key's value in the language model's config, or else in the outer one. NULL for null. */
json_t *gs_inherited(json_t *config, const char *key);

/* Whether a config makes an encoder of a family of decoders, as some embedding models do. */
bool gs_is_bidirectional(json_t *config);

/* Whether a config's class has a head over the vocabulary. True if it names no class. */
bool gs_predicts_tokens(const json_t *config);
