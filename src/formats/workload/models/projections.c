#include "formats/workload/models/projections.h"

#include <fnmatch.h>
#include <string.h>

/* The rows leave out the members that are 0. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define P(name) [GS_PROJ_##name]

/* clang-format off */
const gs_projection_info gs_projections[GS_PROJECTIONS] = {
    P(FC) = {"fc", .traits = GS_OUTSIDE_LAYERS},
    P(PER_LAYER_INPUTS) = {"per_layer_inputs", NULL, "per-layer inputs", GS_SPLIT_N, GS_OUTSIDE_LAYERS},
    P(Q_A) = {"q_a"},
    P(KV_A) = {"kv_a"},
    P(Q) = {"q", "qkv", "attention heads", GS_SPLIT_N},
    P(K) = {"k", "qkv", "KV heads", GS_SPLIT_N_OR_COPY},
    P(V) = {"v", "qkv", "KV heads", GS_SPLIT_N_OR_COPY},
    P(Q_B) = {"q_b", NULL, "attention heads", GS_SPLIT_N},
    P(KV_B) = {"kv_b", NULL, "attention heads", GS_SPLIT_N},
    P(COMPRESS_KV) = {"compress_kv", "compress_kv_gate", .traits = GS_STAYS_WIDE},
    P(COMPRESS_GATE) = {"compress_gate", "compress_kv_gate", .traits = GS_STAYS_WIDE},
    P(INDEX_Q) = {"index_q"},
    P(INDEX_K) = {"index_k", "index_k_gate"},
    P(INDEX_GATE) = {"index_gate", "index_k_gate", .traits = GS_STAYS_WIDE},
    P(INDEX_WEIGHTS) = {"index_weights", .traits = GS_STAYS_WIDE},
    P(O_A) = {"o_a", NULL, "groups of heads", GS_SPLIT_BATCH},
    P(O) = {"o", NULL, "attention heads", GS_SPLIT_K},
    P(CROSS_Q) = {"cross_q", NULL, "attention heads", GS_SPLIT_N},
    P(CROSS_K) = {"cross_k", "cross_kv", "KV heads", GS_SPLIT_N_OR_COPY},
    P(CROSS_V) = {"cross_v", "cross_kv", "KV heads", GS_SPLIT_N_OR_COPY},
    P(CROSS_O) = {"cross_o", NULL, "attention heads", GS_SPLIT_K},
    P(LINEAR_QKV) = {"linear_qkv", "linear_qkvz", "heads of linear attention", GS_SPLIT_N},
    P(LINEAR_Z) = {"linear_z", "linear_qkvz", "heads of linear attention", GS_SPLIT_N},
    P(LINEAR_B) = {"linear_b", "linear_ba", "heads of linear attention", GS_SPLIT_N},
    P(LINEAR_A) = {"linear_a", "linear_ba", "heads of linear attention", GS_SPLIT_N},
    P(LINEAR_GATE) = {"linear_gate", NULL, "heads of linear attention", GS_SPLIT_N},
    P(LINEAR_OUT) = {"linear_out", NULL, "heads of linear attention", GS_SPLIT_K},
    P(MAMBA_IN) = {"mamba_in", "mamba_in", "Mamba heads or groups", GS_SPLIT_N_OR_COPY},
    P(MAMBA_OUT) = {"mamba_out", NULL, "Mamba heads", GS_SPLIT_K},
    P(GATE) = {"gate", "gate_up", "MLP columns", GS_SPLIT_N},
    P(UP) = {"up", "gate_up", "MLP columns", GS_SPLIT_N},
    P(DOWN) = {"down", NULL, "MLP columns", GS_SPLIT_K},
    P(SHARED_GATE) = {"shared_gate_proj", "shared_gate_up", "columns of the shared expert", GS_SPLIT_N},
    P(SHARED_UP) = {"shared_up", "shared_gate_up", "columns of the shared expert", GS_SPLIT_N},
    P(SHARED_DOWN) = {"shared_down", NULL, "columns of the shared expert", GS_SPLIT_K},
    P(SHARED_WEIGHT) = {"shared_gate", .traits = GS_STAYS_WIDE},
    P(ROUTER) = {"router", .traits = GS_STAYS_WIDE},
    P(LATENT_IN) = {"latent_in"},
    P(EXPERT_GATE) = {"expert_gate", "expert_gate_up", "columns of an expert", GS_SPLIT_N, GS_OF_EXPERTS},
    P(EXPERT_UP) = {"expert_up", "expert_gate_up", "columns of an expert", GS_SPLIT_N, GS_OF_EXPERTS},
    P(EXPERT_DOWN) = {"expert_down", NULL, "columns of an expert", GS_SPLIT_K, GS_OF_EXPERTS},
    P(LATENT_OUT) = {"latent_out"},
    P(PER_LAYER_GATE) = {"per_layer_gate"},
    P(PER_LAYER_OUT) = {"per_layer_out"},
    P(HYPER_CONNECTION) = {"hyper_connection", .traits = GS_STAYS_WIDE},
    P(OTHER) = {"other", .split = GS_SPLIT_UNKNOWN},
    P(HYPER_HEAD) = {"hyper_head", .traits = GS_STAYS_WIDE | GS_OUTSIDE_LAYERS},
    P(POOLER) = {"pooler", .traits = GS_STAYS_WIDE | GS_OUTSIDE_LAYERS},
    P(HEAD_TRANSFORM) = {"head_transform", .traits = GS_STAYS_WIDE | GS_OUTSIDE_LAYERS},
    P(HEAD) = {"lm_head", NULL, NULL, GS_SPLIT_N_PADDED, GS_STAYS_WIDE | GS_OUTSIDE_LAYERS},
    P(EMBEDDING) = {"embedding", NULL, NULL, GS_SPLIT_N_PADDED, GS_STAYS_WIDE | GS_OUTSIDE_LAYERS},
};

#define FUSED_QKV(name) P(Q) = name, P(K) = name, P(V) = name
#define ATTENTION(block, q, k, v, o) P(Q) = block q, P(K) = block k, P(V) = block v, P(O) = block o
#define MLP(block, gate, up, down) P(GATE) = block gate, P(UP) = block up, P(DOWN) = block down
#define SHARED(block, gate, up, down) \
    P(SHARED_GATE) = block gate, P(SHARED_UP) = block up, P(SHARED_DOWN) = block down
#define NUMBERED_EXPERTS(block) P(EXPERT_GATE) = block "experts.#.w1", \
    P(EXPERT_UP) = block "experts.#.w3", P(EXPERT_DOWN) = block "experts.#.w2"
/* Each expert is a module, or else one tensor holds them all. */
#define EXPERTS(block) \
    P(EXPERT_GATE) = block "experts.#.gate_proj " block "experts.gate_up_proj", \
    P(EXPERT_UP) = block "experts.#.up_proj " block "experts.gate_up_proj", \
    P(EXPERT_DOWN) = block "experts.#.down_proj " block "experts.down_proj"

/* A module that a row leaves out has Llama's name. Where two rows give one name to different
 * projections, a checkpoint's tensor is taken for the earlier row's. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma): the macros join a block to a name. */
static const struct naming {
    const char *layers;
    const char *modules[GS_PROJECTIONS];
} namings[GS_NAMINGS] = {
    [GS_NAMES_LLAMA] = {"layers", {
        ATTENTION("self_attn.", "q_proj", "k_proj", "v_proj", "o_proj"),
        MLP("mlp.", "gate_proj", "up_proj", "down_proj"), EXPERTS("mlp."),
        P(Q_A) = "self_attn.q_a_proj", P(KV_A) = "self_attn.kv_a_proj_with_mqa",
        P(Q_B) = "self_attn.q_b_proj", P(KV_B) = "self_attn.kv_b_proj",
        P(INDEX_Q) = "self_attn.indexer.wq_b", P(INDEX_K) = "self_attn.indexer.wk",
        P(INDEX_WEIGHTS) = "self_attn.indexer.weights_proj",
        P(LINEAR_QKV) = "linear_attn.in_proj_qkv", P(LINEAR_Z) = "linear_attn.in_proj_z",
        P(LINEAR_B) = "linear_attn.in_proj_b", P(LINEAR_A) = "linear_attn.in_proj_a",
        P(LINEAR_OUT) = "linear_attn.out_proj",
        P(SHARED_GATE) = "mlp.shared_experts.gate_proj mlp.shared_expert.gate_proj",
        P(SHARED_UP) = "mlp.shared_experts.up_proj mlp.shared_expert.up_proj",
        P(SHARED_DOWN) = "mlp.shared_experts.down_proj mlp.shared_expert.down_proj",
        P(SHARED_WEIGHT) = "mlp.shared_expert_gate", P(ROUTER) = "mlp.gate",
        P(FC) = "fc", P(HEAD) = "lm_head", P(EMBEDDING) = "embed_tokens"}},
    [GS_NAMES_PHI3] = {"layers", {
        FUSED_QKV("self_attn.qkv_proj"), P(GATE) = "mlp.gate_up_proj", P(UP) = "mlp.gate_up_proj"}},
    [GS_NAMES_PHI] = {"layers", {P(O) = "self_attn.dense", P(UP) = "mlp.fc1", P(DOWN) = "mlp.fc2"}},
    [GS_NAMES_GLM4] = {"layers", {P(GATE) = "mlp.gate_up_proj", P(UP) = "mlp.gate_up_proj"}},
    [GS_NAMES_GPT2] = {"h", {
        FUSED_QKV("attn.c_attn"), P(O) = "attn.c_proj", P(UP) = "mlp.c_fc", P(DOWN) = "mlp.c_proj",
        P(EMBEDDING) = "wte"}},
    [GS_NAMES_NEOX] = {"layers", {
        FUSED_QKV("attention.query_key_value"), P(O) = "attention.dense",
        P(UP) = "mlp.dense_h_to_4h", P(DOWN) = "mlp.dense_4h_to_h",
        P(HEAD) = "embed_out lm_head", P(EMBEDDING) = "embed_in"}},
    [GS_NAMES_STARCODER2] = {"layers", {P(UP) = "mlp.c_fc", P(DOWN) = "mlp.c_proj"}},
    [GS_NAMES_BERT] = {"encoder.layer", {
        ATTENTION("attention.", "self.query", "self.key", "self.value", "output.dense"),
        P(UP) = "intermediate.dense", P(DOWN) = "output.dense", P(POOLER) = "pooler.dense",
        P(HEAD_TRANSFORM) = "predictions.transform.dense lm_head.dense",
        P(HEAD) = "predictions.decoder lm_head.decoder", P(EMBEDDING) = "word_embeddings"}},
    [GS_NAMES_DISTILBERT] = {"layer", {
        ATTENTION("attention.", "q_lin", "k_lin", "v_lin", "out_lin"), P(UP) = "ffn.lin1",
        P(DOWN) = "ffn.lin2", P(HEAD_TRANSFORM) = "vocab_transform", P(HEAD) = "vocab_projector"}},
    [GS_NAMES_MPNET] = {"encoder.layer", {
        ATTENTION("attention.attn.", "q", "k", "v", "o"), P(UP) = "intermediate.dense",
        P(DOWN) = "output.dense", P(POOLER) = "pooler.dense", P(HEAD_TRANSFORM) = "lm_head.dense",
        P(HEAD) = "lm_head.decoder"}},
    [GS_NAMES_MODERNBERT] = {"layers", {
        FUSED_QKV("attn.Wqkv"), P(O) = "attn.Wo", MLP("mlp.", "Wi", "Wi", "Wo"),
        P(HEAD_TRANSFORM) = "head.dense", P(HEAD) = "decoder", P(EMBEDDING) = "tok_embeddings"}},
    [GS_NAMES_VIT] = {"encoder.layer", {
        ATTENTION("attention.", "attention.query", "attention.key", "attention.value", "output.dense"),
        P(UP) = "intermediate.dense mlp.fc1", P(DOWN) = "output.dense mlp.fc2",
        P(POOLER) = "pooler.dense"}},
    [GS_NAMES_T5] = {"block", {
        ATTENTION("layer.#.SelfAttention.", "q", "k", "v", "o"),
        P(CROSS_Q) = "layer.#.EncDecAttention.q", P(CROSS_K) = "layer.#.EncDecAttention.k",
        P(CROSS_V) = "layer.#.EncDecAttention.v", P(CROSS_O) = "layer.#.EncDecAttention.o",
        P(GATE) = "layer.#.DenseReluDense.wi_0", P(DOWN) = "layer.#.DenseReluDense.wo",
        P(UP) = "layer.#.DenseReluDense.wi layer.#.DenseReluDense.wi_1", P(EMBEDDING) = "shared"}},
    [GS_NAMES_BART] = {"layers", {
        P(O) = "self_attn.out_proj", P(UP) = "fc1", P(DOWN) = "fc2", P(HEAD) = "lm_head proj_out",
        P(CROSS_Q) = "encoder_attn.q_proj", P(CROSS_K) = "encoder_attn.k_proj",
        P(CROSS_V) = "encoder_attn.v_proj", P(CROSS_O) = "encoder_attn.out_proj"}},
    [GS_NAMES_MIXTRAL] = {"layers", {
        NUMBERED_EXPERTS("block_sparse_moe."), P(ROUTER) = "block_sparse_moe.gate",
        SHARED("block_sparse_moe.shared_experts.", "gate_proj", "up_proj", "down_proj"),
        P(INDEX_Q) = "self_attn.index_q_proj", P(INDEX_K) = "self_attn.index_k_proj",
        P(LINEAR_QKV) = "self_attn.qkv_proj", P(LINEAR_GATE) = "self_attn.output_gate",
        P(LINEAR_OUT) = "self_attn.out_proj"}},
    [GS_NAMES_GPT_OSS] = {"layers", {P(ROUTER) = "mlp.router"}},
    [GS_NAMES_LLAMA4] = {"layers", {
        MLP("feed_forward.", "gate_proj", "up_proj", "down_proj"), EXPERTS("feed_forward."),
        SHARED("feed_forward.shared_expert.", "gate_proj", "up_proj", "down_proj"),
        P(ROUTER) = "feed_forward.router"}},
    [GS_NAMES_GEMMA4] = {"layers", {
        EXPERTS(""), P(ROUTER) = "router.proj", P(PER_LAYER_INPUTS) = "per_layer_model_projection",
        P(PER_LAYER_GATE) = "per_layer_input_gate", P(PER_LAYER_OUT) = "per_layer_projection"}},
    [GS_NAMES_GRANITE] = {"layers", {
        MLP("shared_mlp.", "input_linear", "input_linear", "output_linear"),
        SHARED("shared_mlp.", "input_linear", "input_linear", "output_linear"),
        P(EXPERT_GATE) = "block_sparse_moe.input_linear", P(EXPERT_UP) = "block_sparse_moe.input_linear",
        P(EXPERT_DOWN) = "block_sparse_moe.output_linear", P(ROUTER) = "block_sparse_moe.router.layer",
        P(MAMBA_IN) = "mamba.in_proj", P(MAMBA_OUT) = "mamba.out_proj"}},
    [GS_NAMES_QWEN3_NEXT] = {"layers", {
        P(LINEAR_QKV) = "linear_attn.in_proj_qkvz", P(LINEAR_Z) = "linear_attn.in_proj_qkvz",
        P(LINEAR_B) = "linear_attn.in_proj_ba", P(LINEAR_A) = "linear_attn.in_proj_ba"}},
    [GS_NAMES_NEMOTRON_H] = {"layers", {
        ATTENTION("mixer.", "q_proj", "k_proj", "v_proj", "o_proj"),
        P(MAMBA_IN) = "mixer.in_proj", P(MAMBA_OUT) = "mixer.out_proj",
        P(UP) = "mixer.up_proj", P(DOWN) = "mixer.down_proj", P(ROUTER) = "mixer.gate",
        P(SHARED_UP) = "mixer.shared_experts.up_proj", P(SHARED_DOWN) = "mixer.shared_experts.down_proj",
        P(EXPERT_UP) = "mixer.experts.#.up_proj mixer.experts.up_proj",
        P(EXPERT_DOWN) = "mixer.experts.#.down_proj mixer.experts.down_proj",
        P(LATENT_IN) = "mixer.fc1_latent_proj", P(LATENT_OUT) = "mixer.fc2_latent_proj",
        P(EMBEDDING) = "backbone.embeddings model.embeddings"}},
    [GS_NAMES_DEEPSEEK_V4] = {"layers", {
        P(Q_A) = "attn.wq_a self_attn.q_a_proj", P(KV_A) = "attn.wkv self_attn.kv_proj",
        P(Q_B) = "attn.wq_b self_attn.q_b_proj", P(O_A) = "attn.wo_a self_attn.o_a_proj",
        P(O) = "attn.wo_b self_attn.o_b_proj", P(INDEX_Q) = "attn.indexer.wq_b",
        P(COMPRESS_KV) = "attn.compressor.wkv", P(COMPRESS_GATE) = "attn.compressor.wgate",
        P(INDEX_K) = "attn.indexer.compressor.wkv", P(INDEX_GATE) = "attn.indexer.compressor.wgate",
        P(INDEX_WEIGHTS) = "attn.indexer.weights_proj", NUMBERED_EXPERTS("ffn."),
        SHARED("ffn.shared_experts.", "w1", "w3", "w2"), P(ROUTER) = "ffn.gate",
        P(HYPER_CONNECTION) = "hc_attn_fn hc_ffn_fn", P(HYPER_HEAD) = "hc_head_fn hc_head.hc_fn",
        P(HEAD) = "head lm_head", P(EMBEDDING) = "embed"}},
    /* Meta's and Mistral's own checkpoints, which have no config that is read. */
    [GS_NAMES_META] = {"layers", {
        ATTENTION("attention.", "wq", "wk", "wv", "wo"), MLP("feed_forward.", "w1", "w3", "w2"),
        NUMBERED_EXPERTS("feed_forward."), P(ROUTER) = "feed_forward.gate", P(HEAD) = "output"}},
    [GS_NAMES_GGUF] = {"blk", {
        P(Q) = "attn_q attn_qkv", P(K) = "attn_k attn_qkv", P(V) = "attn_v attn_qkv",
        P(O) = "attn_output attn_o", P(Q_A) = "attn_q_a", P(KV_A) = "attn_kv_a_mqa",
        P(Q_B) = "attn_q_b", P(KV_B) = "attn_kv_b", P(INDEX_Q) = "indexer.attn_q_b",
        P(INDEX_K) = "indexer.attn_k", P(INDEX_WEIGHTS) = "indexer.proj",
        P(CROSS_Q) = "cross_attn_q", P(CROSS_K) = "cross_attn_k", P(CROSS_V) = "cross_attn_v",
        P(CROSS_O) = "cross_attn_o", MLP("ffn_", "gate", "up", "down"),
        SHARED("ffn_", "gate_shexp", "up_shexp", "down_shexp"),
        P(SHARED_WEIGHT) = "ffn_gate_inp_shexp", P(ROUTER) = "ffn_gate_inp",
        P(EXPERT_GATE) = "ffn_gate_exps ffn_gate_up_exps ffn_gate.#",
        P(EXPERT_UP) = "ffn_up_exps ffn_gate_up_exps ffn_up.#", P(EXPERT_DOWN) = "ffn_down_exps ffn_down.#",
        P(LATENT_IN) = "ffn_latent_down", P(LATENT_OUT) = "ffn_latent_up",
        P(HEAD) = "output", P(EMBEDDING) = "token_embd"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */
/* clang-format on */

const char *gs_module_names(gs_naming naming, gs_projection projection) {
    return gs_text_or(namings[naming].modules[projection],
                      gs_text_or(namings[GS_NAMES_LLAMA].modules[projection], ""));
}

const char *gs_layers_name(gs_naming naming) {
    return namings[naming].layers;
}

bool gs_next_word(const char **list, gs_short_text *word) {
    if (!*list) return false;
    *list += strspn(*list, " ");
    int length = (int)strcspn(*list, " ");
    GS_FORMAT(word->text, "%.*s", length, *list);
    *list += length;
    return length > 0;
}

bool gs_fits_any(const char *list, const char *text) {
    for (gs_short_text pattern; gs_next_word(&list, &pattern);)
        if (fnmatch(pattern.text, text, 0) == 0) return true;
    return false;
}

static bool ends_with_module(const char *name, const char *module) {
    size_t length = strlen(name), own = strlen(module);
    return own <= length && strcmp(name + length - own, module) == 0 &&
           (own == length || name[length - own - 1] == '.');
}

gs_module_match gs_recognise_module(const char *name, bool is_gguf) {
    gs_module_match best = {GS_PROJ_OTHER, false, 0};
    bool is_in_a_layer = strchr(name, '#') || strstr(name, "midlayer.");
    for (gs_naming naming = 0; naming < GS_NAMINGS; naming++) {
        const char *const *modules = namings[naming].modules;
        for (gs_projection p = 0; p < GS_PROJECTIONS && is_gguf == (naming == GS_NAMES_GGUF); p++) {
            if (is_in_a_layer == !!(gs_projections[p].traits & GS_OUTSIDE_LAYERS)) continue;
            const char *list = modules[p];
            for (gs_short_text word; gs_next_word(&list, &word);) {
                if (strlen(word.text) <= best.length || !ends_with_module(name, word.text))
                    continue;
                bool is_fused = gs_projections[p].fused && gs_fits_any(modules[p + 1], word.text);
                best = (gs_module_match){p, is_fused, strlen(word.text)};
            }
        }
    }
    return best;
}
