#include "workload/models/sizes.h"

#include "input/values.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

/* Products of three of them still fit. */
enum { MOST = 1 << 20, MOST_VOCABULARY = 1 << 30 };

typedef struct family {
    const char *type;
    /* A saved config may leave out what its class in transformers defaults to. */
    gs_model_sizes defaults;
} family;

/* clang-format off */
static const family families[] = {
    {"llama", {4096, 11008, 32, 32, 0, 0, 32000, .tied = false}},
    {"mistral", {4096, 14336, 32, 32, 8, 0, 32000, .tied = false}},
    {"mixtral", {4096, 14336, 32, 32, 8, 0, 32000, .experts = 8, .chosen = 2}},
    {"qwen2", {4096, 22016, 32, 32, 32, 0, 151936, .tied = false}},
    {"qwen2_moe", {2048, 5632, 24, 16, 16, 0, 151936, .experts = 60, .chosen = 4,
                   .expert_inner = 1408, .shared_inner = 5632, .sparse_step = 1}},
    {"qwen3", {4096, 22016, 32, 32, 32, 128, 151936, .tied = false}},
    {"qwen3_moe", {2048, 6144, 24, 32, 4, 0, 151936, .experts = 128, .chosen = 8,
                   .expert_inner = 768, .sparse_step = 1}},
    {"gemma", {3072, 24576, 28, 16, 16, 256, 256000, .tied = true}},
    {"gemma2", {2304, 9216, 26, 8, 4, 256, 256000, .tied = true}},
    {"gemma3_text", {2304, 9216, 26, 8, 4, 256, 262208, .tied = true}},
    {"phi3", {3072, 8192, 32, 32, 0, 0, 32064, .tied = false}},
    {"gpt2", {768, 0, 12, 12, 0, 0, 50257, .tied = true, .is_gpt2 = true}},
    {"gpt_oss", {2880, 2880, 36, 64, 8, 64, 201088, .experts = 128, .chosen = 4}},
    {"deepseek_v3", {7168, 18432, 61, 128, 128, 0, 129280, .experts = 256, .chosen = 8,
                     .expert_inner = 2048, .shared_experts = 1, .first_dense = 3, .q_rank = 1536,
                     .kv_rank = 512, .plain_size = 128, .rotary_size = 64, .value_size = 128}},
};

typedef enum need {
    ALWAYS,   /* Every model has it. */
    DERIVED,  /* Where it is null, or has no default, it follows from the others. */
    FAMILY,   /* Only a family with a default has it. */
    OPTIONAL, /* Likewise, and it may be null or 0. */
} need;

static const struct size_key {
    size_t offset;
    need need;
    const char *names[3]; /* The second is GPT-2's own, except for the experts. */
} keys[] = {
#define KEY(member, need, ...) {offsetof(gs_model_sizes, member), need, {__VA_ARGS__}}
    KEY(hidden, ALWAYS, "hidden_size", "n_embd"),
    KEY(inner, DERIVED, "intermediate_size", "n_inner"),
    KEY(layers, ALWAYS, "num_hidden_layers", "n_layer"),
    KEY(heads, ALWAYS, "num_attention_heads", "n_head"),
    KEY(kv_heads, DERIVED, "num_key_value_heads"),
    KEY(head_size, DERIVED, "head_dim"),
    KEY(vocabulary, ALWAYS, "vocab_size"),
    KEY(experts, OPTIONAL, "num_experts", "num_local_experts", "n_routed_experts"),
    KEY(chosen, FAMILY, "num_experts_per_tok"),
    KEY(expert_inner, FAMILY, "moe_intermediate_size"),
    KEY(shared_experts, OPTIONAL, "n_shared_experts"),
    KEY(shared_inner, OPTIONAL, "shared_expert_intermediate_size"),
    KEY(first_dense, OPTIONAL, "first_k_dense_replace"),
    KEY(sparse_step, FAMILY, "decoder_sparse_step"),
    KEY(q_rank, OPTIONAL, "q_lora_rank"),
    KEY(kv_rank, FAMILY, "kv_lora_rank"),
    KEY(plain_size, FAMILY, "qk_nope_head_dim"),
    KEY(rotary_size, FAMILY, "qk_rope_head_dim"),
    KEY(value_size, FAMILY, "v_head_dim"),
};
/* clang-format on */

json_t *gs_text_config(json_t *config) {
    json_t *nested = json_object_get(config, "text_config");
    return json_is_object(nested) ? nested : config;
}

static const char *type_of(json_t *config) {
    const char *outer = json_string_value(json_object_get(config, "model_type"));
    const char *own = json_string_value(json_object_get(gs_text_config(config), "model_type"));
    return own ? own : outer && strcmp(outer, "gemma3") == 0 ? "gemma3_text" : outer;
}

/* A size of experts, latent attention or a recurrent layer. Dense models may have one expert. */
static const char *key_unlike_llama(json_t *text) {
    static const char *const patterns[] = {"*expert*", "*moe_*", "*_lora_rank",
                                           "*mamba*",  "*ssm_*", "linear_*_head*"};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(text, key, value) {
        if (json_number_value(json_is_array(value) ? json_array_get(value, 0) : value) <= 1)
            continue;
        for (size_t i = 0; i < GS_COUNT(patterns); i++)
            if (fnmatch(patterns[i], key, 0) == 0) return key;
    }
    return NULL;
}

static gs_status find_family(json_t *config, bool assume_llama, gs_model_sizes *defaults,
                             gs_recording *notes, gs_error *err) {
    const char *type = type_of(config);
    char known[256] = "";
    for (const family *f = families; f < families + GS_COUNT(families); f++) {
        *defaults = f->defaults;
        if (type && strcmp(type, f->type) == 0) return GS_OK;
        gs_append(known, sizeof known, ", ", "%s", f->type);
    }
    *defaults = (gs_model_sizes){.is_assumed = true};
    const char *unlike = key_unlike_llama(gs_text_config(config));
    if (unlike)
        return gs_fail(err, GS_INVALID,
                       "its model_type, \"%.60s\", is none of %s, and its \"%.60s\" shows layers "
                       "that a Llama lacks",
                       type ? type : "", known, unlike);
    if (!assume_llama)
        return gs_fail(err, GS_INVALID,
                       "its model_type, \"%.60s\", is none of %s. If its layers are the same as "
                       "Llama's, give --assume llama",
                       type ? type : "", known);
    gs_record_note(notes,
                   "\"%.60s\" is read as a dense Llama, as you asked: any other layers that it has "
                   "are left out",
                   type ? type : "");
    return GS_OK;
}

static gs_status read_size(const json_t *text, const struct size_key *key, gs_model_sizes *out,
                           char *defaulted, size_t size, gs_error *err) {
    int64_t *member = (int64_t *)((char *)out + key->offset);
    if (key->need >= FAMILY && *member == 0) return GS_OK;
    const char *found = NULL;
    /* GPT-2's class takes no notice of the usual names for these. */
    size_t first = out->is_gpt2 && key->need == DERIVED;
    for (size_t i = first; i < GS_COUNT(key->names) && key->names[i]; i++) {
        const json_t *value = json_object_get(text, key->names[i]);
        int64_t number = 0;
        if (!value || (found && json_is_null(value))) continue;
        bool may_lack = key->need == DERIVED || key->need == OPTIONAL;
        if (!(may_lack && json_is_null(value)) &&
            gs_read_integer(value, key->need != OPTIONAL,
                            member == &out->vocabulary ? MOST_VOCABULARY : MOST, &number,
                            err) != GS_OK) {
            gs_add_context(err, "\"%s\"", key->names[i]);
            return GS_INVALID;
        }
        if (found && number != *member)
            return gs_fail(err, GS_INVALID, "\"%s\" and \"%s\" disagree", found, key->names[i]);
        found = key->names[i];
        *member = number;
    }
    if (found) return GS_OK;
    if (*member == 0 && key->need == ALWAYS)
        return gs_fail(err, GS_INVALID, "expected a key \"%s\"", key->names[0]);
    if (*member > 0) gs_append(defaulted, size, ", ", "%s %" PRId64, key->names[0], *member);
    return GS_OK;
}

static gs_status derive(const json_t *text, gs_model_sizes *s, gs_error *err) {
    if (!s->inner && !s->is_gpt2)
        return gs_fail(err, GS_INVALID, "expected a key \"intermediate_size\"");
    if (!s->head_size && !s->kv_rank && s->hidden % s->heads != 0)
        return gs_fail(err, GS_INVALID,
                       "it has no \"head_dim\", and its heads do not divide its hidden size");
    if (s->experts && s->chosen > s->experts)
        return gs_fail(err, GS_INVALID, "\"num_experts_per_tok\" is more than its experts");
    if (json_is_true(json_object_get(text, "add_cross_attention")) ||
        json_number_value(json_object_get(text, "moe_layer_freq")) > 1)
        return gs_fail(
            err, GS_INVALID,
            "neither \"add_cross_attention\" nor a \"moe_layer_freq\" above 1 is supported");
    if (!s->inner) s->inner = 4 * s->hidden;
    if (!s->kv_heads) s->kv_heads = s->heads;
    if (!s->head_size) s->head_size = s->hidden / s->heads;
    if (!s->expert_inner) s->expert_inner = s->inner;
    return GS_OK;
}

static int64_t count_sparse_layers(const json_t *text, const gs_model_sizes *s) {
    const json_t *dense = s->sparse_step ? json_object_get(text, "mlp_only_layers") : NULL;
    int64_t count = 0;
    for (int64_t layer = s->first_dense; layer < s->layers && s->experts; layer++) {
        bool sparse = (layer + 1) % gs_max(s->sparse_step, 1) == 0;
        for (size_t i = 0; i < json_array_size(dense) && sparse; i++)
            sparse = json_number_value(json_array_get(dense, i)) != (double)layer;
        count += sparse;
    }
    return count;
}

/* An embedding model or a classifier has the same layers, and no head over the vocabulary. */
static bool predicts_tokens(const json_t *config, gs_recording *notes) {
    const char *class =
        json_string_value(json_array_get(json_object_get(config, "architectures"), 0));
    if (!class || strstr(class, "CausalLM") || strstr(class, "LMHead") ||
        strstr(class, "Generation") || strstr(class, "DoubleHeads"))
        return true;
    gs_record_note(notes, "a %.80s has no lm_head; any head of its own is left out", class);
    return false;
}

gs_status gs_read_model_sizes(json_t *config, bool assume_llama, gs_model_sizes *out,
                              gs_recording *notes, gs_error *err) {
    const json_t *text = gs_text_config(config);
    char defaulted[320] = "";
    GS_TRY(find_family(config, assume_llama, out, notes, err));
    for (size_t i = 0; i < GS_COUNT(keys); i++)
        GS_TRY(read_size(text, &keys[i], out, defaulted, sizeof defaulted, err));
    GS_TRY(derive(text, out, err));
    out->sparse_layers = count_sparse_layers(text, out);
    out->has_head = predicts_tokens(config, notes);
    const json_t *tied = json_object_get(text, "tie_word_embeddings");
    if (!tied) tied = json_object_get(config, "tie_word_embeddings");
    if (json_is_boolean(tied)) out->tied = json_is_true(tied);
    if (text != config) gs_record_note(notes, "only the language model, in text_config, is read");
    if (defaulted[0])
        gs_record_note(notes, "sizes that it leaves to its family's defaults: %s", defaulted);
    return GS_OK;
}
