/* Works out which blocks each layer of a model has: by its family's rule, unless the config lists
 * them. */
#include "formats/workload/models/family.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What one entry of a list says of its layer. */
typedef enum entry {
    FULL,
    WINDOWED,
    RECURRENT,
    INDEXED,
    SPARSE_COMPRESSED,
    DENSE_COMPRESSED,
    MLP_ALONE,
    EXPERTS_ALONE,
    DENSE,
    SPARSE,
    OWN_INDEXER,
    NO_INDEXER,
    ENTRIES
} entry;

/* clang-format off */
#define LAYER_TYPES {                                                                              \
    [FULL] = "full_attention attention", [WINDOWED] = "sliding_attention chunked_attention",       \
    [RECURRENT] = "linear_attention mamba", [MLP_ALONE] = "mlp", [EXPERTS_ALONE] = "moe",          \
    [INDEXED] = "indexed_attention deepseek_sparse_attention minimax_m3_sparse",                   \
    [SPARSE_COMPRESSED] = "compressed_sparse_attention",                                           \
    [DENSE_COMPRESSED] = "heavily_compressed_attention"}

/* The keys that hold an entry for each layer: a name or a number in a list, or a letter of a
 * string. A later key overrides an earlier one, as in transformers. */
static const struct list {
    const char *key;
    const char *spellings[ENTRIES]; /* Patterns between spaces. */
} lists[] = {
    {"hybrid_override_pattern", {[RECURRENT] = "M", [FULL] = "[*]", [MLP_ALONE] = "-", [EXPERTS_ALONE] = "E"}},
    {"attn_type_list", {[RECURRENT] = "0", [FULL] = "1"}},
    {"hybrid_layer_pattern", {[FULL] = "0", [WINDOWED] = "1"}},
    {"compress_ratios", {[WINDOWED] = "0", [SPARSE_COMPRESSED] = "4", [DENSE_COMPRESSED] = "128"}},
    {"sparse_attention_config.sparse_attention_freq", {[FULL] = "0", [INDEXED] = "1"}},
    {"layers_block_type", LAYER_TYPES},
    {"layer_types", LAYER_TYPES},
    {"moe_layer_freq", {[DENSE] = "0", [SPARSE] = "1"}},
    {"mlp_layer_types", {[DENSE] = "dense", [SPARSE] = "sparse moe hash_moe"}},
    {"index_topk_pattern", {[OWN_INDEXER] = "F full", [NO_INDEXER] = "S shared"}},
    {"indexer_types", {[OWN_INDEXER] = "full", [NO_INDEXER] = "shared"}},
};
/* clang-format on */

static int64_t length_of(const json_t *list) {
    if (gs_config_number(list) > 0) return 0; /* A period, as "moe_layer_freq" can be. */
    return (int64_t)(json_is_string(list) ? json_string_length(list) : json_array_size(list));
}

static gs_short_text entry_text(const json_t *list, int64_t index) {
    gs_short_text text = {"?"};
    const json_t *value = json_array_get(list, (size_t)index);
    if (json_is_string(list)) GS_FORMAT(text.text, "%c", json_string_value(list)[index]);
    if (json_is_string(value)) GS_FORMAT(text.text, "%.60s", json_string_value(value));
    if (json_is_number(value)) GS_FORMAT(text.text, "%g", json_number_value(value));
    return text;
}

static void set_mixer(const gs_architecture *a, gs_mixer mixer, gs_layer *layer) {
    layer->mixer = mixer;
    layer->has_indexer =
        mixer == GS_SPARSE_COMPRESSED || (a->sizes.kv_rank && a->sizes.index_heads);
    if (a->traits & GS_ONE_BLOCK_A_LAYER) layer->has_mlp = layer->has_experts = false;
}

static void set_experts(const gs_architecture *a, bool has_experts, gs_layer *layer) {
    layer->has_experts = has_experts;
    layer->has_mlp = !has_experts || a->traits & GS_EXPERTS_BESIDE_MLP;
}

static bool family_has(const gs_architecture *a, entry what) {
    switch (what) {
    case RECURRENT:
        return a->family->recurrence != GS_NO_RECURRENCE;
    case INDEXED:
    case OWN_INDEXER:
    case NO_INDEXER:
        return a->sizes.index_heads > 0;
    case SPARSE_COMPRESSED:
    case DENSE_COMPRESSED:
        return a->family->attention == GS_COMPRESSED;
    case MLP_ALONE:
        return a->traits & GS_ONE_BLOCK_A_LAYER;
    case EXPERTS_ALONE:
        return a->traits & GS_ONE_BLOCK_A_LAYER && a->sizes.experts;
    case SPARSE:
        return a->sizes.experts > 0;
    default:
        return what < ENTRIES;
    }
}

static void apply(const gs_architecture *a, entry what, gs_layer *layer) {
    static const gs_mixer mixers[] = {[FULL] = GS_FULL_ATTENTION,
                                      [WINDOWED] = GS_WINDOWED_ATTENTION,
                                      [RECURRENT] = GS_RECURRENT,
                                      [INDEXED] = GS_FULL_ATTENTION,
                                      [SPARSE_COMPRESSED] = GS_SPARSE_COMPRESSED,
                                      [DENSE_COMPRESSED] = GS_DENSE_COMPRESSED,
                                      [MLP_ALONE] = GS_NO_MIXER,
                                      [EXPERTS_ALONE] = GS_NO_MIXER};
    if (what < GS_COUNT(mixers)) set_mixer(a, mixers[what], layer);
    if (what >= MLP_ALONE && what <= SPARSE)
        set_experts(a, what == EXPERTS_ALONE || what == SPARSE, layer);
    if (what == INDEXED || what >= OWN_INDEXER) layer->has_indexer = what != NO_INDEXER;
}

/* A list may go on to the layers for multi-token prediction. */
static gs_status read_list(const json_t *text, const struct list *list, gs_architecture *a,
                           gs_error *err) {
    const json_t *value = gs_nested_value(text, list->key);
    int64_t length = length_of(value);
    if (length > 0 && length < a->sizes.layers)
        return gs_fail(err, GS_INVALID, "\"%s\" describes %" PRId64 " of its %" PRId64 " layers",
                       list->key, length, a->sizes.layers);
    for (int64_t i = 0; i < gs_min(length, a->sizes.layers); i++) {
        gs_short_text name = entry_text(value, i);
        entry what = 0;
        while (what < ENTRIES && !gs_fits_any(list->spellings[what], name.text))
            what++;
        if (!family_has(a, what))
            return gs_fail(err, GS_INVALID,
                           "\"%s\" says that layer %" PRId64 " is \"%s\", which a %s does not have",
                           list->key, i, name.text, gs_family_name(a->family).text);
        apply(a, what, &a->layers[i]);
    }
    return GS_OK;
}

static gs_mixer usual_mixer(const gs_architecture *a, int64_t layer) {
    const gs_model_sizes *s = &a->sizes;
    bool is_full = s->full_period && (layer + 1) % s->full_period == 0;
    if (a->family->attention == GS_COMPRESSED)
        return layer > 2 && layer % 2 ? GS_SPARSE_COMPRESSED : GS_DENSE_COMPRESSED;
    if (a->family->recurrence == GS_LIGHTNING) return layer % 2 ? GS_RECURRENT : GS_FULL_ATTENTION;
    if (a->family->recurrence) return is_full ? GS_FULL_ATTENTION : GS_RECURRENT;
    /* MiMo's first layer has full attention, and so has Gemma 4's last. */
    is_full |= a->family->defaults.windowed_kv_heads && layer == 0;
    is_full |= a->family->defaults.full_head_size && layer == s->layers - 1;
    return is_full || !s->window || layer < s->first_windowed ? GS_FULL_ATTENTION
                                                              : GS_WINDOWED_ATTENTION;
}

static bool lists_layer(const json_t *numbers, int64_t layer) {
    for (size_t i = 0; i < json_array_size(numbers); i++)
        if (gs_config_number(json_array_get(numbers, i)) == (double)layer) return true;
    return false;
}

static bool usually_has_experts(const json_t *text, const gs_model_sizes *s, int64_t layer) {
    const json_t *listed = json_object_get(text, "moe_layers");
    if (!s->experts) return false;
    if (json_is_array(listed)) return lists_layer(listed, layer);
    return layer >= s->first_dense && (layer + 1) % gs_max(s->sparse_step, 1) == 0 &&
           !(s->sparse_step && lists_layer(json_object_get(text, "mlp_only_layers"), layer));
}

/* GLM-5.2 runs an indexer in only some layers, and the layers after each reuse its choice. */
static void share_indexers(const json_t *text, gs_architecture *a) {
    const json_t *offset = json_object_get(text, "index_skip_topk_offset");
    int64_t period =
        (int64_t)fmin(gs_config_number(json_object_get(text, "index_topk_freq")), GS_MOST_LAYERS);
    int64_t first =
        offset ? gs_max(0, (int64_t)fmin(gs_config_number(offset), GS_MOST_LAYERS)) - 1 : 1;
    for (int64_t i = 0; i < a->sizes.layers && period > 1; i++)
        a->layers[i].has_indexer &= gs_max(i - first, 0) % period == 0;
}

static void size_layers(const json_t *text, gs_architecture *a) {
    const gs_model_sizes *s = &a->sizes;
    bool has_k_as_v = json_is_true(json_object_get(text, "attention_k_eq_v"));
    bool doubles_mlp = json_is_true(json_object_get(text, "use_double_wide_mlp"));
    bool has_own_sizes = json_is_object(json_object_get(text, "per_layer_config"));
    for (int64_t i = 0; i < s->layers; i++) {
        gs_layer *layer = &a->layers[i];
        bool is_full = layer->mixer == GS_FULL_ATTENTION, is_wider = is_full && !has_own_sizes;
        layer->uses_k_as_v = is_full && has_k_as_v;
        layer->shares_kv = i >= s->layers - s->shared_kv_layers;
        layer->intermediate = s->intermediate * (doubles_mlp && layer->shares_kv ? 2 : 1);
        layer->head_size = is_wider && s->full_head_size ? s->full_head_size : s->head_size;
        layer->kv_heads =
            is_wider && has_k_as_v && s->full_kv_heads ? s->full_kv_heads : s->kv_heads;
        if (!is_full && a->family->defaults.windowed_kv_heads)
            layer->kv_heads = s->windowed_kv_heads ? s->windowed_kv_heads : 2 * s->kv_heads;
    }
}

static gs_status read_own_sizes(json_t *sizes, gs_layer *layer, gs_error *err) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(sizes, key, value) {
        int64_t *size = strcmp(key, "head_dim") == 0              ? &layer->head_size
                        : strcmp(key, "num_key_value_heads") == 0 ? &layer->kv_heads
                                                                  : NULL;
        if (!size) return gs_fail(err, GS_INVALID, "a layer's own \"%.60s\" is not supported", key);
        GS_TRY(gs_read_integer(value, 1, GS_MOST_SIZE, size, err));
    }
    return GS_OK;
}

static gs_status read_per_layer_config(json_t *text, gs_architecture *a, gs_error *err) {
    const char *key = NULL;
    json_t *sizes = NULL, *all = json_object_get(text, "per_layer_config");
    json_object_foreach(all, key, sizes) {
        int64_t index = 0;
        gs_status status = gs_parse_integer(key, &index) && index >= 0 && index < a->sizes.layers
                               ? read_own_sizes(sizes, &a->layers[index], err)
                               : gs_fail(err, GS_INVALID, "it has no layer \"%.60s\"", key);
        if (status != GS_OK) gs_add_context(err, "\"per_layer_config\"");
        GS_TRY(status);
    }
    return GS_OK;
}

/* Where a layer is one block, the list of blocks decides how many layers there are. */
static gs_status count_blocks(const json_t *text, gs_architecture *a, gs_error *err) {
    a->sizes.layers = 0;
    for (const struct list *list = lists; list < lists + GS_COUNT(lists); list++) {
        int64_t length = length_of(gs_nested_value(text, list->key));
        if (list->spellings[MLP_ALONE] && length) a->sizes.layers = length;
    }
    if (a->sizes.layers > 0 && a->sizes.layers <= GS_MOST_LAYERS) return GS_OK;
    return gs_fail(err, GS_INVALID,
                   "expected a \"hybrid_override_pattern\" or \"layers_block_type\" of up to %d "
                   "layers",
                   GS_MOST_LAYERS);
}

gs_status gs_read_layers(json_t *text, gs_architecture *a, gs_error *err) {
    if (a->traits & GS_ONE_BLOCK_A_LAYER) GS_TRY(count_blocks(text, a, err));
    a->layers = gs_allocate((size_t)a->sizes.layers, sizeof *a->layers);
    for (int64_t i = 0; i < a->sizes.layers; i++) {
        set_experts(a, usually_has_experts(text, &a->sizes, i), &a->layers[i]);
        set_mixer(a, usual_mixer(a, i), &a->layers[i]);
    }
    for (const struct list *list = lists; list < lists + GS_COUNT(lists); list++) {
        if (strcmp(list->key, "index_topk_pattern") == 0) share_indexers(text, a);
        GS_TRY(read_list(text, list, a, err));
    }
    size_layers(text, a);
    return read_per_layer_config(text, a, err);
}
