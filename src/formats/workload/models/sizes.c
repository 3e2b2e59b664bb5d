/* Reads a model's sizes from its config, and refuses a config with sizes that would be missed. */
#include "formats/workload/models/family.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_VOCABULARY = 1 << 30, MOST_WINDOW = 1 << 30 };

/* The rows leave out the members that are 0. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

typedef enum need {
    ALWAYS,   /* Every model has it. */
    DERIVED,  /* Where it is null, or has no default, it follows from the others. */
    FAMILY,   /* Only a family with a default has it. */
    OPTIONAL, /* Likewise, and it may be null or 0. */
} need;

/* clang-format off */
static const struct size_key {
    size_t offset;
    need need;
    const char *names; /* Between spaces. A family's own keys stand in for the first. */
    int64_t most;      /* 0 for GS_MOST_SIZE. */
} keys[] = {
#define KEY(member, ...) {offsetof(gs_model_sizes, member), __VA_ARGS__}
    KEY(hidden, ALWAYS, "hidden_size"),
    KEY(intermediate, DERIVED, "intermediate_size"),
    KEY(layers, ALWAYS, "num_hidden_layers", GS_MOST_LAYERS),
    KEY(heads, ALWAYS, "num_attention_heads"),
    KEY(kv_heads, DERIVED, "num_key_value_heads"),
    KEY(head_size, DERIVED, "head_dim"),
    KEY(vocabulary, ALWAYS, "vocab_size", MOST_VOCABULARY),
    KEY(value_size, FAMILY, "v_head_dim"),
    KEY(positions, FAMILY, "max_position_embeddings"),
    KEY(token_types, OPTIONAL, "type_vocab_size"),
    KEY(experts, OPTIONAL, "num_experts num_local_experts n_routed_experts", GS_MAX_GROUPS),
    KEY(experts_per_token, OPTIONAL, "num_experts_per_tok top_k_experts"),
    KEY(expert_intermediate, FAMILY, "moe_intermediate_size"),
    KEY(expert_latent, OPTIONAL, "moe_latent_size"),
    KEY(shared_experts, OPTIONAL, "n_shared_experts"),
    KEY(shared_intermediate, OPTIONAL,
        "shared_expert_intermediate_size shared_intermediate_size moe_shared_expert_intermediate_size"),
    KEY(first_dense, OPTIONAL, "first_k_dense_replace"),
    KEY(sparse_step, FAMILY, "decoder_sparse_step"),
    KEY(q_rank, OPTIONAL, "q_lora_rank"),
    KEY(kv_rank, FAMILY, "kv_lora_rank"),
    KEY(nope_size, FAMILY, "qk_nope_head_dim"),
    KEY(rope_size, FAMILY, "qk_rope_head_dim"),
    KEY(o_rank, FAMILY, "o_lora_rank"),
    KEY(o_groups, FAMILY, "o_groups"),
    KEY(index_heads, FAMILY, "index_n_heads"),
    KEY(index_size, FAMILY, "index_head_dim"),
    KEY(index_chosen, FAMILY, "index_topk"),
    KEY(index_block, FAMILY, "index_block_size"),
    KEY(window, OPTIONAL, "sliding_window", MOST_WINDOW),
    KEY(first_windowed, OPTIONAL, "max_window_layers"),
    KEY(full_period, OPTIONAL, "sliding_window_pattern full_attention_interval"),
    KEY(full_head_size, OPTIONAL, "global_head_dim"),
    KEY(full_kv_heads, OPTIONAL, "num_global_key_value_heads"),
    KEY(windowed_kv_heads, FAMILY, "swa_num_key_value_heads"),
    KEY(shared_kv_layers, OPTIONAL, "num_kv_shared_layers"),
    KEY(key_heads, FAMILY, "linear_num_key_heads"),
    KEY(key_size, FAMILY, "linear_key_head_dim"),
    KEY(value_heads, FAMILY, "linear_num_value_heads"),
    KEY(recurrent_value_size, FAMILY, "linear_value_head_dim"),
    KEY(state_size, FAMILY, "ssm_state_size mamba_d_state"),
    KEY(conv_size, FAMILY, "linear_conv_kernel_dim conv_kernel mamba_d_conv"),
    KEY(mamba_expand, FAMILY, "mamba_expand"),
    KEY(per_layer_input, OPTIONAL, "hidden_size_per_layer_input"),
    KEY(per_layer_vocabulary, OPTIONAL, "vocab_size_per_layer_input", MOST_VOCABULARY),
    KEY(streams, FAMILY, "hc_mult"),
    KEY(encoder_layers, FAMILY, "encoder_layers", GS_MOST_LAYERS),
    KEY(encoder_intermediate, FAMILY, "encoder_ffn_dim"),
    KEY(image_size, FAMILY, "image_size"),
    KEY(patch_size, FAMILY, "patch_size"),
    KEY(channels, FAMILY, "num_channels"),
    KEY(mlp_ratio, FAMILY, "mlp_ratio"),
    KEY(mel_bins, FAMILY, "num_mel_bins"),
    KEY(draft_vocabulary, OPTIONAL, "draft_vocab_size", MOST_VOCABULARY),
    KEY(target_hidden, OPTIONAL, "target_hidden_size"),
    KEY(target_states, OPTIONAL, "num_aux_hidden_states"),
};

/* Patterns of keys that change a model's matrices. A config is refused if it uses one that its
 * family does not read. */
static const struct indicator {
    const char *meaning, *patterns;
} indicators[] = {
    {"a draft model for speculative decoding", "draft_* eagle_* medusa_* dflash_* target_hidden_size"},
    {"experts", "*expert* *moe_*"},
    {"latent attention", "*_lora_rank"},
    {"recurrent layers", "*mamba* *ssm_* linear_*_head* linear_attn_*"},
    {"an encoder", "type_vocab_size is_encoder_decoder encoder_layers"},
    {"attention with more projections", "index_head_dim *_output_gate *cross_attention*"},
    {"layers of different sizes", "block_configs *per_layer* global_head_dim num_kv_shared_layers"},
    {"a size that would be missed",
     "*intermediate_size* *head_dim* *_heads *hidden_size* *ffn* *_rank embedding_size hc_mult"},
};
/* clang-format on */

/* These fit the patterns above, and change no matrix of the language model. Heads for multi-token
 * prediction run only under speculative decoding. */
static const char harmless_keys[] =
    "*mtp_* mm_* vision_* audio_* pooler_* qk_head_dim moe_layer_freq *router* *dropout* *_loss* "
    "*_bias *_kernels *chunk_size *_eps *_overlap output_*";

#define EACH_KEY(key) for (const struct size_key *key = keys; key < keys + GS_COUNT(keys); key++)

static int64_t *member_of(const gs_model_sizes *sizes, const struct size_key *key) {
    return (int64_t *)((char *)sizes + key->offset);
}

static bool has_size(const gs_family *family, const struct size_key *key) {
    return key->need <= DERIVED || *member_of(&family->defaults, key) != 0;
}

static const char *names_in(const gs_family *family, const struct size_key *key) {
    size_t length = strcspn(key->names, " ");
    for (const gs_own_key *own = family->own_keys; own && own->usual; own++)
        if (strlen(own->usual) == length && strncmp(own->usual, key->names, length) == 0)
            return own->own;
    return key->names;
}

/* Configs list many keys that are switched off, and a dense model may count one expert. */
static bool is_in_use(const char *key, const json_t *value) {
    if (json_is_array(value)) return json_array_size(value) > 0;
    return json_is_true(value) || json_object_size(value) > 0 ||
           gs_config_number(value) > !strstr(key, "shared_expert");
}

static bool is_known_key(const gs_family *family, const char *name) {
    EACH_KEY(key) {
        if (has_size(family, key) && (gs_fits_any(names_in(family, key), name) ||
                                      (key->need <= DERIVED && gs_fits_any(key->names, name))))
            return true;
    }
    return gs_fits_any(family->other_keys, name) || gs_fits_any(harmless_keys, name) ||
           (family->stack == GS_ENCODER_DECODER && strcmp(name, "is_encoder_decoder") == 0);
}

/* A Llama's MLP has a gate, and so three matrices. Models with another activation than SiLU or a
 * GLU have two, except for models like Gemma, which name their activation in "hidden_activation".
 */
static void find_ungated_mlp(const json_t *text, gs_string *evidence) {
    static const char *const names[] = {"hidden_act", "activation_function", "mlp_hidden_act"};
    static const char *const gated[] = {"silu", "swi", "glu", NULL};
    for (size_t i = 0; i < GS_COUNT(names) && !json_object_get(text, "hidden_activation"); i++) {
        const char *name = json_string_value(json_object_get(text, names[i]));
        if (!name || gs_mentions_any(name, gated)) continue;
        gs_add(evidence, "its \"%s\", %.40s, is that of an MLP without a Llama's gate", names[i],
               name);
        return;
    }
}

/* Adds a clause that names the evidence of layers which the family does not have, if there is any.
 */
static void find_other_layers(json_t *text, const gs_family *family, gs_string *evidence) {
    static const char *const drafts[] = {"Eagle", "Draft", "Medusa", "NextN", "MTP", NULL};
    const char *key = NULL, *class = gs_class_of(text);
    json_t *value = NULL;
    json_object_foreach(text, key, value) {
        for (size_t i = 0; i < GS_COUNT(indicators) && is_in_use(key, value); i++) {
            if (!gs_fits_any(indicators[i].patterns, key) || is_known_key(family, key)) continue;
            gs_add(evidence, "its \"%.60s\" shows %s", key, indicators[i].meaning);
            return;
        }
    }
    if (class && family->stack < GS_EAGLE && gs_mentions_any(class, drafts))
        gs_add(evidence, "its class shows %s", indicators[0].meaning);
    else if (family == &gs_assumed_llama)
        find_ungated_mlp(text, evidence);
}

#define GIVE_WEIGHTS ". Give its GGUF or safetensors files, whose headers list every matrix"

static gs_status choose_family(json_t *config, bool assume_llama, const gs_family **out,
                               gs_recording *notes, gs_error *err) {
    GS_STRING(unknown);
    GS_STRING(evidence);
    const gs_family *found = gs_find_family(config, &unknown);
    const char *type = gs_text_or(json_string_value(gs_inherited(config, "model_type")), "");
    *out = found ? found : &gs_assumed_llama;
    find_other_layers(gs_text_config(config), *out, &evidence);
    if (found && evidence.length)
        return gs_fail(err, GS_INVALID, "it cannot be read as a %s: %s" GIVE_WEIGHTS,
                       gs_family_name(found).text, gs_text(&evidence));
    if (evidence.length)
        return gs_fail(err, GS_INVALID, "%s, and %s" GIVE_WEIGHTS, gs_text(&unknown),
                       gs_text(&evidence));
    if (!found && !assume_llama)
        return gs_fail(err, GS_INVALID,
                       "%s" GIVE_WEIGHTS
                       ", or --assume llama if its layers are the same as Llama's",
                       gs_text(&unknown));
    if (!found)
        gs_record_note(notes,
                       "%s. It is read as a dense Llama, as you asked: any other layers that it "
                       "has are left out",
                       gs_text(&unknown));
    else if (found->stack >= GS_EAGLE)
        gs_record_note(notes, "it is read as a draft model of %s, as vLLM builds one",
                       found->stack == GS_EAGLE ? "EAGLE" : "EAGLE-3");
    else if (!gs_fits_any(found->types, type))
        gs_record_note(notes, "it is read as the %s that its \"architectures\" names",
                       gs_family_name(found).text);
    return GS_OK;
}

double gs_config_number(const json_t *value) {
    int64_t whole = 0;
    bool is_text = json_is_string(value) && gs_parse_integer(json_string_value(value), &whole);
    return fmax(is_text ? (double)whole : json_number_value(value), 0);
}

json_t *gs_nested_value(const json_t *object, const char *key) {
    const char *dot = strchr(key, '.');
    if (!dot) return json_object_get(object, key);
    return json_object_get(json_object_getn(object, key, (size_t)(dot - key)), dot + 1);
}

static gs_status read_size(json_t *config, const struct size_key *key, gs_architecture *out,
                           gs_string *defaulted, gs_error *err) {
    int64_t *member = member_of(&out->sizes, key);
    const char *names = names_in(out->family, key);
    bool may_lack = key->need == DERIVED || key->need == OPTIONAL || *member == GS_MAYBE;
    gs_short_text first = {""}, found = {""};
    *member = gs_max(*member, 0);
    for (gs_short_text name; gs_next_word(&names, &name);) {
        const json_t *value = gs_nested_value(gs_text_config(config), name.text);
        /* The format of vLLM's speculators has a draft's own sizes outside its layer's. */
        if (!value && out->stack == GS_EAGLE3) value = json_object_get(config, name.text);
        int64_t number = 0;
        if (!first.text[0]) first = name;
        if (!value || (found.text[0] && json_is_null(value))) continue;
        if (!(may_lack && json_is_null(value)) &&
            gs_read_integer(value, key->need != OPTIONAL, key->most ? key->most : GS_MOST_SIZE,
                            &number, err) != GS_OK) {
            gs_add_context(err, "\"%s\"", name.text);
            return GS_INVALID;
        }
        if (found.text[0] && *member && number != *member)
            return gs_fail(err, GS_INVALID, "\"%s\" and \"%s\" disagree", found.text, name.text);
        found = name;
        *member = number;
    }
    if (found.text[0] || !first.text[0]) return GS_OK;
    if (*member == 0 && !may_lack)
        return gs_fail(err, GS_INVALID, "expected a key \"%s\"", first.text);
    /* Those that only place the windows are no sizes of matrices. */
    bool is_shown = member != &out->sizes.window && member != &out->sizes.first_windowed &&
                    member != &out->sizes.full_period && member != &out->sizes.sparse_step;
    if (*member > 0 && is_shown) gs_add_item(defaulted, ", ", "%s %" PRId64, first.text, *member);
    return GS_OK;
}

static bool is_on(const json_t *text, const char *key) {
    return json_is_true(json_object_get(text, key));
}

/* The switches of a config that add or remove a part. */
static void read_switches(json_t *config, gs_architecture *a) {
    const json_t *text = gs_text_config(config),
                 *tied = gs_inherited(config, "tie_word_embeddings");
    const char *t5_mlp = gs_get_text(text, "feed_forward_proj");
    gs_model_sizes *s = &a->sizes;
    if (json_is_boolean(tied))
        a->traits = json_is_true(tied) ? a->traits | GS_TIED : a->traits & ~GS_TIED;
    if (a->family->naming == GS_NAMES_T5 && t5_mlp[0])
        a->traits = strstr(t5_mlp, "gated") ? a->traits & ~GS_UNGATED : a->traits | GS_UNGATED;
    if (a->traits & GS_WINDOW_IS_SWITCHED && !is_on(text, "use_sliding_window")) s->window = 0;
    /* Phi-4-mini has a window that is longer than any sequence. */
    a->context = gs_config_number(json_object_get(text, "max_position_embeddings"));
    if (a->context > 0 && (double)s->window >= a->context) s->window = 0;
    if (a->traits & GS_EXPERTS_BESIDE_MLP && !is_on(text, "enable_moe_block")) s->experts = 0;
    if (a->stack != GS_EAGLE3) return;
    size_t listed =
        json_array_size(gs_nested_value(config, "eagle_config.eagle_aux_hidden_state_layer_ids"));
    if (!s->target_states) s->target_states = listed ? (int64_t)listed : 3;
    if (json_is_false(gs_nested_value(config, "eagle_config.use_aux_hidden_state")))
        s->target_states = 0;
}

static gs_status check_sizes(const json_t *text, const gs_architecture *a, gs_error *err) {
    const gs_model_sizes *s = &a->sizes;
    if (!s->intermediate && a->family == &gs_assumed_llama)
        return gs_fail(err, GS_INVALID, "expected a key \"intermediate_size\"");
    if (!s->head_size && !s->kv_rank && s->hidden % s->heads != 0)
        return gs_fail(err, GS_INVALID,
                       "it has no \"head_dim\", and its heads do not divide its hidden size");
    if (s->experts && !s->experts_per_token)
        return gs_fail(err, GS_INVALID,
                       "expected a key \"num_experts_per_tok\" beside its experts");
    if (s->experts && s->experts_per_token > s->experts)
        return gs_fail(err, GS_INVALID,
                       "\"num_experts_per_tok\" is more than the number of experts");
    if (gs_config_number(json_object_get(text, "moe_layer_freq")) > 1)
        return gs_fail(err, GS_INVALID, "a \"moe_layer_freq\" above 1 is not supported");
    if (s->o_groups && (s->heads % s->o_groups != 0 || !s->q_rank || !s->head_size))
        return gs_fail(err, GS_INVALID,
                       "expected a \"q_lora_rank\", a \"head_dim\", and \"o_groups\" that divide "
                       "its heads");
    if (s->index_heads && s->kv_rank && !s->q_rank)
        return gs_fail(err, GS_INVALID, "its indexer needs a \"q_lora_rank\"");
    if (s->mamba_expand && s->mamba_expand * s->hidden % s->value_heads != 0)
        return gs_fail(err, GS_INVALID,
                       "\"mamba_n_heads\" does not divide its Mamba layers' width");
    if (a->family->attention == GS_GATED_QUERY &&
        json_is_false(json_object_get(text, "attn_output_gate")))
        return gs_fail(err, GS_INVALID, "an \"attn_output_gate\" that is false is not supported");
    return GS_OK;
}

static void derive_sizes(gs_architecture *a) {
    gs_model_sizes *s = &a->sizes;
    if (!s->intermediate) s->intermediate = (s->mlp_ratio ? s->mlp_ratio : 4) * s->hidden;
    if (!s->expert_intermediate) s->expert_intermediate = s->intermediate;
    if (!s->encoder_intermediate) s->encoder_intermediate = s->intermediate;
    if (!s->shared_intermediate)
        s->shared_intermediate = s->shared_experts * s->expert_intermediate;
    if (a->traits & GS_SHARED_IS_THE_MLP && !s->experts) s->intermediate = s->shared_intermediate;
    if (!s->kv_heads) s->kv_heads = s->heads;
    if (!s->head_size) s->head_size = s->hidden / s->heads;
    if (s->mamba_expand) s->recurrent_value_size = s->mamba_expand * s->hidden / s->value_heads;
    if (!s->layers) s->layers = s->encoder_layers;
    if (!s->draft_vocabulary) s->draft_vocabulary = s->vocabulary;
    if (!s->target_hidden) s->target_hidden = s->hidden;
}

bool gs_predicts_tokens(const json_t *config) {
    const char *class = gs_class_of(config);
    return !class || gs_fits_any("*CausalLM* *LMHead* *Generation* *DoubleHeads* *MaskedLM "
                                 "*PreTraining Eagle3*",
                                 class);
}

bool gs_is_bidirectional(json_t *config) {
    return json_is_true(gs_inherited(config, "use_bidirectional_attention")) ||
           json_is_false(gs_inherited(config, "is_causal"));
}

/* An embedding model or a classifier has the same layers, and no head over the vocabulary. */
static void read_class(json_t *config, gs_architecture *a, gs_recording *notes) {
    const char *class = gs_class_of(config);
    if (class && a->stack == GS_ENCODER_DECODER && strstr(class, "EncoderModel")) {
        a->stack = GS_ENCODER;
        a->sizes.layers = a->sizes.encoder_layers, a->sizes.encoder_layers = 0;
    }
    bool is_bare = class ? gs_fits_any("*Model", class) && !gs_predicts_tokens(config)
                         : a->stack == GS_ENCODER;
    a->has_head = a->sizes.vocabulary && !is_bare && gs_predicts_tokens(config);
    if (!a->has_head && a->stack == GS_DECODER && gs_is_bidirectional(config))
        a->stack = GS_ENCODER;
    a->has_pooler = is_bare && a->traits & GS_HAS_POOLER;
    if (class && !a->has_head)
        gs_record_note(notes, "a %.80s has no lm_head%s", class,
                       is_bare ? "" : "; any head of its own is left out");
}

gs_status gs_read_sizes(json_t *config, bool assume_llama, gs_architecture *out,
                        gs_recording *notes, gs_error *err) {
    const json_t *text = gs_text_config(config);
    GS_STRING(defaulted);
    GS_TRY(choose_family(config, assume_llama, &out->family, notes, err));
    out->sizes = out->family->defaults;
    out->traits = out->family->traits;
    out->stack = out->family->stack;
    EACH_KEY(key) {
        if (has_size(out->family, key)) GS_TRY(read_size(config, key, out, &defaulted, err));
    }
    read_switches(config, out);
    GS_TRY(check_sizes(text, out, err));
    derive_sizes(out);
    read_class(config, out, notes);
    if (json_is_object(json_object_get(config, "text_config")) ||
        json_is_object(json_object_get(config, "vision_config")))
        gs_record_note(notes, "only the language model is read");
    if (defaulted.length)
        gs_record_note(notes, "sizes taken from the family's defaults: %s", gs_text(&defaulted));
    return GS_OK;
}
