/* The matrices of each kind of block, and what the block keeps of a sequence. */
#include "formats/workload/models/family.h"

/* Where the next matrices go. */
typedef struct site {
    gs_model *model;
    const gs_architecture *architecture;
    const gs_model_sizes *sizes;
    int dtype;
    int64_t layer;
    bool in_encoder;
} site;

/* heads is how many pieces tensor parallelism can make of it, or 0. */
static gs_linear *add(const site *at, gs_projection projection, int64_t n, int64_t k,
                      int64_t heads) {
    gs_linear *linear = gs_add_linear(at->model, projection, at->layer, n, k);
    unsigned traits = gs_projections[projection].traits;
    linear->heads = heads;
    linear->dtype = at->dtype;
    linear->in_encoder = at->in_encoder;
    linear->experts = traits & GS_OF_EXPERTS ? at->sizes->experts : 0;
    linear->is_stored_k_by_n =
        at->architecture->traits & GS_STORED_K_BY_N && !(traits & GS_OUTSIDE_LAYERS);
    return linear;
}

/* The indexer keeps one key for each so many tokens. */
static void set_index(const gs_model_sizes *s, int tokens, gs_layer_cache *cache) {
    cache->index = (double)s->index_size / tokens;
    cache->index_work = (double)s->index_heads * cache->index;
}

static gs_layer_cache add_grouped_query(const site *at, const gs_layer *layer) {
    const gs_model_sizes *s = at->sizes;
    const gs_architecture *a = at->architecture;
    int64_t value_size = s->value_size ? s->value_size : layer->head_size, kv = layer->kv_heads;
    int64_t queries = a->family->attention == GS_GATED_QUERY ? 2 : 1;
    /* EAGLE-3's first layer reads the token's embedding beside the target's state. */
    int64_t input = a->stack == GS_EAGLE3 && at->layer == 0 ? 2 * s->hidden : s->hidden;
    add(at, GS_PROJ_Q, queries * s->heads * layer->head_size, input, s->heads);
    if (!layer->shares_kv) add(at, GS_PROJ_K, kv * layer->head_size, input, kv);
    if (!layer->shares_kv && !layer->uses_k_as_v) add(at, GS_PROJ_V, kv * value_size, input, kv);
    add(at, GS_PROJ_O, s->hidden, s->heads * value_size, s->heads);
    double width = (double)(layer->head_size + value_size), work = (double)s->heads * width;
    gs_layer_cache cache = {.heads = kv,
                            .entry = (double)kv * width,
                            .is_borrowed = layer->shares_kv,
                            .decode_work = work,
                            .prefill_work = work};
    if (!layer->has_indexer) return cache;
    add(at, GS_PROJ_INDEX_Q, s->index_heads * s->index_size, s->hidden, 0);
    add(at, GS_PROJ_INDEX_K, s->index_size, s->hidden, 0);
    set_index(s, 1, &cache);
    cache.chosen = s->index_chosen * s->index_block;
    return cache;
}

static void add_indexer_queries(const site *at) {
    const gs_model_sizes *s = at->sizes;
    add(at, GS_PROJ_INDEX_Q, s->index_heads * s->index_size, s->q_rank, 0);
    add(at, GS_PROJ_INDEX_WEIGHTS, s->index_heads, s->hidden, 0);
}

static gs_layer_cache add_latent(const site *at, const gs_layer *layer) {
    const gs_model_sizes *s = at->sizes;
    int64_t queries = s->heads * (s->nope_size + s->rope_size), cached = s->kv_rank + s->rope_size;
    if (s->q_rank) add(at, GS_PROJ_Q_A, s->q_rank, s->hidden, 0);
    add(at, GS_PROJ_KV_A, cached, s->hidden, 0);
    add(at, s->q_rank ? GS_PROJ_Q_B : GS_PROJ_Q, queries, s->q_rank ? s->q_rank : s->hidden,
        s->heads);
    add(at, GS_PROJ_KV_B, s->heads * (s->nope_size + s->value_size), s->kv_rank, s->heads);
    add(at, GS_PROJ_O, s->hidden, s->heads * s->value_size, s->heads);
    /* Decode attends to the latents themselves. So does prefill, if it attends to only some. */
    gs_layer_cache cache = {.heads = 1,
                            .entry = (double)cached,
                            .chosen = s->index_chosen,
                            .decode_work = (double)(s->heads * (cached + s->kv_rank))};
    cache.prefill_work =
        s->index_chosen ? cache.decode_work : (double)(queries + s->heads * s->value_size);
    if (!layer->has_indexer) return cache;
    add_indexer_queries(at);
    add(at, GS_PROJ_INDEX_K, s->index_size, s->hidden, 0);
    set_index(s, 1, &cache);
    return cache;
}

/* One head serves as K and V. The window's tokens are kept whole, and all tokens compressed. */
static gs_layer_cache add_compressed(const site *at, const gs_layer *layer) {
    enum { SPARSE_RATIO = 4, DENSE_RATIO = 128 };
    const gs_model_sizes *s = at->sizes;
    int64_t queries = s->heads * s->head_size;
    add(at, GS_PROJ_Q_A, s->q_rank, s->hidden, 0);
    add(at, GS_PROJ_KV_A, s->head_size, s->hidden, 0);
    add(at, GS_PROJ_Q_B, queries, s->q_rank, s->heads);
    add(at, GS_PROJ_O_A, s->o_rank, queries / s->o_groups, 0)->batch = s->o_groups;
    add(at, GS_PROJ_O, s->hidden, s->o_groups * s->o_rank, s->o_groups);
    gs_layer_cache cache = {.heads = 1,
                            .entry = (double)s->head_size,
                            .window = s->window,
                            .decode_work = 2 * (double)queries,
                            .prefill_work = 2 * (double)queries};
    if (layer->mixer < GS_SPARSE_COMPRESSED) return cache;
    /* Under the sparse ratio, each token goes into two overlapping entries. */
    bool is_sparse = layer->mixer == GS_SPARSE_COMPRESSED;
    for (gs_projection p = GS_PROJ_COMPRESS_KV; p <= GS_PROJ_COMPRESS_GATE; p++)
        add(at, p, (is_sparse ? 2 : 1) * s->head_size, s->hidden, 0);
    cache.ratio = is_sparse ? SPARSE_RATIO : DENSE_RATIO;
    if (!is_sparse) return cache;
    add_indexer_queries(at);
    for (gs_projection p = GS_PROJ_INDEX_K; p <= GS_PROJ_INDEX_GATE; p++)
        add(at, p, 2 * s->index_size, s->hidden, 0)->stays_wide = true;
    set_index(s, SPARSE_RATIO, &cache);
    cache.chosen = s->index_chosen;
    return cache;
}

/* A recurrent layer's convolution keeps the inputs of the tokens before this one. */
static double convolution_state(const gs_model_sizes *s, int64_t channels) {
    return (double)channels * (double)(s->conv_size - 1);
}

static gs_layer_cache add_gated_delta(const site *at) {
    const gs_model_sizes *s = at->sizes;
    int64_t values = s->value_heads * s->recurrent_value_size;
    int64_t qkv = 2 * s->key_heads * s->key_size + values;
    add(at, GS_PROJ_LINEAR_QKV, qkv, s->hidden, s->key_heads);
    add(at, GS_PROJ_LINEAR_Z, values, s->hidden, s->value_heads);
    add(at, GS_PROJ_LINEAR_B, s->value_heads, s->hidden, s->value_heads);
    add(at, GS_PROJ_LINEAR_A, s->value_heads, s->hidden, s->value_heads);
    add(at, GS_PROJ_LINEAR_OUT, s->hidden, values, s->value_heads);
    return (gs_layer_cache){.heads = s->value_heads,
                            .state = (double)(values * s->key_size) + convolution_state(s, qkv)};
}

static gs_layer_cache add_lightning(const site *at) {
    const gs_model_sizes *s = at->sizes;
    int64_t width = s->heads * s->head_size;
    add(at, GS_PROJ_LINEAR_QKV, 3 * width, s->hidden, s->heads);
    add(at, GS_PROJ_LINEAR_GATE, width, s->hidden, s->heads);
    add(at, GS_PROJ_LINEAR_OUT, s->hidden, width, s->heads);
    return (gs_layer_cache){.heads = s->heads, .state = (double)(width * s->head_size)};
}

/* in_proj gives z, x and dt for each head, and B and C for each group of heads. */
static gs_layer_cache add_mamba2(const site *at) {
    const gs_model_sizes *s = at->sizes;
    int64_t width = s->value_heads * s->recurrent_value_size, bc = 2 * s->key_heads * s->state_size;
    add(at, GS_PROJ_MAMBA_IN, 2 * width + s->value_heads, s->hidden, s->value_heads);
    add(at, GS_PROJ_MAMBA_IN, bc, s->hidden, s->key_heads);
    add(at, GS_PROJ_MAMBA_OUT, s->hidden, width, s->value_heads);
    return (gs_layer_cache){.heads = s->value_heads,
                            .state =
                                (double)(width * s->state_size) + convolution_state(s, width + bc)};
}

static gs_layer_cache add_mixer(const site *at, const gs_layer *layer) {
    const gs_family *family = at->architecture->family;
    if (layer->mixer == GS_NO_MIXER) return (gs_layer_cache){0};
    if (layer->mixer == GS_RECURRENT)
        return family->recurrence == GS_GATED_DELTA ? add_gated_delta(at)
               : family->recurrence == GS_LIGHTNING ? add_lightning(at)
                                                    : add_mamba2(at);
    if (family->attention == GS_COMPRESSED) return add_compressed(at, layer);
    gs_layer_cache cache =
        family->attention == GS_LATENT ? add_latent(at, layer) : add_grouped_query(at, layer);
    if (layer->mixer == GS_WINDOWED_ATTENTION) cache.window = at->sizes->window;
    return cache;
}

static void add_cross_attention(const site *at) {
    const gs_model_sizes *s = at->sizes;
    for (gs_projection p = GS_PROJ_CROSS_Q; p <= GS_PROJ_CROSS_V; p++)
        add(at, p, s->heads * s->head_size, s->hidden, s->heads);
    add(at, GS_PROJ_CROSS_O, s->hidden, s->heads * s->head_size, s->heads);
}

/* gate is the first of the MLP's three projections. */
static void add_mlp(const site *at, gs_projection gate, int64_t width, int64_t intermediate) {
    if (intermediate == 0) return;
    if (!(at->architecture->traits & GS_UNGATED)) add(at, gate, intermediate, width, 0);
    add(at, gate + 1, intermediate, width, 0);
    add(at, gate + 2, width, intermediate, 0);
}

static void add_experts(const site *at) {
    const gs_model_sizes *s = at->sizes;
    add_mlp(at, GS_PROJ_SHARED_GATE, s->hidden, s->shared_intermediate);
    if (s->shared_intermediate && at->architecture->traits & GS_WEIGHTED_SHARED)
        add(at, GS_PROJ_SHARED_WEIGHT, 1, s->hidden, 0);
    add(at, GS_PROJ_ROUTER, s->experts, s->hidden, 0);
    add_mlp(at, GS_PROJ_EXPERT_GATE, s->expert_latent ? s->expert_latent : s->hidden,
            s->expert_intermediate);
    if (!s->expert_latent) return;
    add(at, GS_PROJ_LATENT_IN, s->expert_latent, s->hidden, 0);
    add(at, GS_PROJ_LATENT_OUT, s->hidden, s->expert_latent, 0);
}

/* Hyper-connections mix several copies of the hidden state, in float32. */
static void add_stream_mixer(const site *at, gs_projection projection, int64_t n) {
    add(at, projection, n, at->sizes->streams * at->sizes->hidden, 0)->dtype = GS_FLOAT32;
}

static gs_layer_cache add_layer(const site *at, const gs_layer *layer) {
    const gs_model_sizes *s = at->sizes;
    gs_layer_cache cache = add_mixer(at, layer);
    if (at->architecture->stack == GS_ENCODER_DECODER && !at->in_encoder) add_cross_attention(at);
    if (layer->has_mlp) add_mlp(at, GS_PROJ_GATE, s->hidden, layer->intermediate);
    if (layer->has_experts) add_experts(at);
    if (s->per_layer_input) {
        add(at, GS_PROJ_PER_LAYER_GATE, s->per_layer_input, s->hidden, 0);
        add(at, GS_PROJ_PER_LAYER_OUT, s->hidden, s->per_layer_input, 0);
    }
    for (int block = 0; block < 2 && s->streams; block++)
        add_stream_mixer(at, GS_PROJ_HYPER_CONNECTION, (2 + s->streams) * s->streams);
    return cache;
}

static void add_inputs(const site *at) {
    const gs_model_sizes *s = at->sizes;
    const gs_architecture *a = at->architecture;
    bool is_the_head = a->traits & GS_TIED && a->has_head && s->draft_vocabulary == s->vocabulary;
    if (s->vocabulary && !is_the_head) add(at, GS_PROJ_EMBEDDING, s->vocabulary, s->hidden, 0);
    if (a->stack == GS_EAGLE) add(at, GS_PROJ_FC, s->hidden, 2 * s->hidden, 0);
    if (s->target_states) add(at, GS_PROJ_FC, s->hidden, s->target_states * s->target_hidden, 0);
    if (!s->per_layer_input) return;
    add(at, GS_PROJ_PER_LAYER_INPUTS, s->layers * s->per_layer_input, s->hidden, 0);
    add(at, GS_PROJ_EMBEDDING, s->per_layer_vocabulary, s->layers * s->per_layer_input, 0);
}

static void add_outputs(const site *at) {
    const gs_architecture *a = at->architecture;
    const gs_model_sizes *s = at->sizes;
    if (s->streams) add_stream_mixer(at, GS_PROJ_HYPER_HEAD, s->streams);
    if (a->has_pooler) add(at, GS_PROJ_POOLER, s->hidden, s->hidden, 0);
    if (!a->has_head) return;
    if (a->stack == GS_ENCODER) add(at, GS_PROJ_HEAD_TRANSFORM, s->hidden, s->hidden, 0);
    add(at, GS_PROJ_HEAD, s->draft_vocabulary, s->hidden, 0);
}

/* The embeddings of positions and token types, and the convolutions that take in images or sound.
 */
static double table_elements(const gs_model_sizes *s) {
    double rows = (double)(s->positions + s->token_types);
    if (s->patch_size) {
        int64_t side = s->image_size / s->patch_size;
        rows += (double)(side * side + s->channels * s->patch_size * s->patch_size);
    }
    if (s->mel_bins) rows += 3 * (double)(s->mel_bins + s->hidden);
    return rows * (double)s->hidden;
}

void gs_build_model(const gs_architecture *a, int dtype, gs_model *out) {
    const gs_model_sizes *s = &a->sizes;
    site at = {out, a, s, dtype, .layer = -1};
    out->layers = s->layers, out->encoder_layers = s->encoder_layers;
    out->heads = s->heads, out->experts_per_token = s->experts_per_token;
    out->has_no_decoder = a->stack == GS_ENCODER;
    out->hidden = s->hidden;
    out->context = s->positions ? (double)s->positions : a->context;
    int64_t side = s->patch_size ? s->image_size / s->patch_size : 0;
    out->input_tokens = side ? side * side + 1 : s->mel_bins ? s->positions : 0;
    out->fuses = true;
    out->table_elements = table_elements(s);
    out->table_bytes =
        out->table_elements * (dtype == GS_UNSPECIFIED ? 2 : gs_dtypes[dtype].bits / 8.0);
    if (!out->has_no_decoder) out->caches = gs_allocate((size_t)s->layers, sizeof *out->caches);
    add_inputs(&at);
    add_outputs(&at);
    for (at.layer = 0; at.layer < s->layers; at.layer++) {
        gs_layer_cache cache = add_layer(&at, &a->layers[at.layer]);
        if (out->caches) out->caches[at.layer] = cache;
    }
    gs_layer encoder_layer = a->layers[0];
    encoder_layer.intermediate = s->encoder_intermediate;
    at.in_encoder = true;
    for (at.layer = 0; at.layer < s->encoder_layers; at.layer++)
        add_layer(&at, &encoder_layer);
}
