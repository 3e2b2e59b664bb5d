/* The families of models that are read from a config. The defaults are those of transformers 5. */
#include "formats/workload/models/family.h"

#include <string.h>
#include <strings.h>

/* The rows leave out the members that are 0. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define OWN_KEYS(...) .own_keys = ((const gs_own_key[]){__VA_ARGS__, {0}})
#define EXPERTS(count, chosen, size)                                                               \
    .experts = (count), .experts_per_token = (chosen), .expert_intermediate = (size)
#define LATENT(q, nope, value)                                                                     \
    .q_rank = (q), .kv_rank = 512, .nope_size = (nope), .rope_size = 64, .value_size = (value)
#define INDEXER(heads, chosen) .index_heads = (heads), .index_size = 128, .index_chosen = (chosen)
#define GATED_DELTA                                                                                \
    .full_period = 4, .key_heads = 16, .key_size = 128, .value_heads = 32,                         \
    .recurrent_value_size = 128, .conv_size = 4
#define QWEN_WINDOW(first) .window = 4096, .first_windowed = (first)
#define BERT(vocabulary) 768, 3072, 12, 12, 0, 0, vocabulary, .positions = 512
#define IMAGES(patch) .image_size = 224, .patch_size = (patch), .channels = 3

/* clang-format off */
#define QWEN_HYBRID .attention = GS_GATED_QUERY, .recurrence = GS_GATED_DELTA, .other_keys = "attn_output_gate"
#define T5_KEYS OWN_KEYS( \
    {"hidden_size", "d_model"}, {"intermediate_size", "d_ff"}, {"num_hidden_layers", "num_decoder_layers"}, \
    {"num_attention_heads", "num_heads"}, {"head_dim", "d_kv"}, {"encoder_layers", "num_layers"})
#define BART_KEYS(positions) OWN_KEYS( \
    {"hidden_size", "d_model"}, {"intermediate_size", "decoder_ffn_dim"}, {"num_hidden_layers", "decoder_layers"}, \
    {"num_attention_heads", "decoder_attention_heads encoder_attention_heads"}, {"num_key_value_heads", ""}, \
    {"max_position_embeddings", positions})

/* The first seven sizes are: hidden, MLP, layers, heads, KV heads, head and vocabulary. Of those,
 * one that is 0 follows from the others. */
static const gs_family families[] = {
    {"llama", "Llama", {4096, 11008, 32, 32, 0, 0, 32000}},
    {"llama4 llama4_text", "Llama4 Llama4Text",
     {5120, 16384, 48, 40, 8, 128, 202048, EXPERTS(16, 1, 8192), .shared_experts = 1, .sparse_step = 1,
      .window = 8192, .full_period = 4}, GS_NAMES_LLAMA4,
     OWN_KEYS({"intermediate_size", "intermediate_size_mlp"}, {"moe_intermediate_size", "intermediate_size"},
              {"n_shared_experts", ""}, {"decoder_sparse_step", "interleave_moe_layer_step"},
              {"sliding_window", "attention_chunk_size"}, {"sliding_window_pattern", "no_rope_layer_interval"}),
     .other_keys = "moe_layers"},
    {"mistral ministral", "Mistral Ministral", {4096, 14336, 32, 32, 8, 0, 32000, .window = 4096}},
    {"ministral3", "Ministral3", {4096, 14336, 34, 32, 8, 128, 131072, .window = GS_MAYBE}},
    {"mixtral", "Mixtral", {4096, 14336, 32, 32, 8, 0, 32000, EXPERTS(8, 2, 0), .window = GS_MAYBE}, GS_NAMES_MIXTRAL},

    {"qwen2", "Qwen2", {4096, 22016, 32, 32, 32, 0, 151936, QWEN_WINDOW(28)}, .traits = GS_WINDOW_IS_SWITCHED},
    {"qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text", "Qwen2VL Qwen2_5_VL",
     {8192, 29568, 80, 64, 8, 0, 152064, QWEN_WINDOW(80)}, .traits = GS_WINDOW_IS_SWITCHED},
    {"qwen2_moe", "Qwen2Moe",
     {2048, 5632, 24, 16, 16, 0, 151936, EXPERTS(60, 4, 1408), .shared_intermediate = 5632, .sparse_step = 1},
     .traits = GS_WEIGHTED_SHARED},
    {"qwen3", "Qwen3", {4096, 22016, 32, 32, 32, 128, 151936, QWEN_WINDOW(28)}, .traits = GS_WINDOW_IS_SWITCHED},
    {"qwen3_moe", "Qwen3Moe", {2048, 6144, 24, 32, 4, 0, 151936, EXPERTS(128, 8, 768), .sparse_step = 1, .window = 4096},
     .traits = GS_WINDOW_IS_SWITCHED},
    {"qwen3_vl qwen3_vl_text", "Qwen3VL Qwen3VLText", {4096, 22016, 32, 32, 32, 128, 151936}},
    {"qwen3_vl_moe qwen3_vl_moe_text", "Qwen3VLMoe Qwen3VLMoeText",
     {2048, 5632, 24, 16, 16, 0, 151936, EXPERTS(60, 4, 1408), .sparse_step = 1}},
    {"qwen3_next", "Qwen3Next",
     {2048, 5632, 48, 16, 2, 256, 151936, EXPERTS(512, 10, 512), .shared_intermediate = 512, .sparse_step = 1, GATED_DELTA},
     GS_NAMES_QWEN3_NEXT, GS_WEIGHTED_SHARED, QWEN_HYBRID},
    {"qwen3_5 qwen3_5_text", "Qwen3_5 Qwen3_5Text", {4096, 12288, 32, 16, 4, 256, 248320, GATED_DELTA}, QWEN_HYBRID},
    {"qwen3_5_moe qwen3_5_moe_text", "Qwen3_5Moe Qwen3_5MoeText",
     {2048, 0, 40, 16, 2, 256, 248320, EXPERTS(256, 8, 512), .shared_intermediate = 512, GATED_DELTA},
     .traits = GS_WEIGHTED_SHARED, QWEN_HYBRID},

    {"gemma", "Gemma", {3072, 24576, 28, 16, 16, 256, 256000}, .traits = GS_TIED},
    {"gemma2", "Gemma2", {2304, 9216, 26, 8, 4, 256, 256000, .window = 4096, .full_period = 2}, .traits = GS_TIED},
    {"gemma3_text gemma3", "Gemma3 Gemma3Text", {2304, 9216, 26, 8, 4, 256, 262208, .window = 4096, .full_period = 6},
     .traits = GS_TIED},
    {"gemma4 gemma4_text", "Gemma4 Gemma4Text",
     {2304, 9216, 30, 8, 4, 256, 262144, EXPERTS(GS_MAYBE, GS_MAYBE, GS_MAYBE), .window = 512, .full_period = 6,
      .full_head_size = 512, .full_kv_heads = GS_MAYBE, .shared_kv_layers = GS_MAYBE, .per_layer_input = 256,
      .per_layer_vocabulary = 262144}, GS_NAMES_GEMMA4, GS_TIED | GS_EXPERTS_BESIDE_MLP,
     OWN_KEYS({"moe_intermediate_size", "moe_intermediate_size expert_intermediate_size"}),
     .other_keys = "enable_moe_block per_layer_config attention_k_eq_v use_double_wide_mlp"},

    {"phi", "Phi", {2048, 8192, 24, 32, 0, 0, 51200}, GS_NAMES_PHI, GS_UNGATED},
    {"phi3", "Phi3", {3072, 8192, 32, 32, 0, 0, 32064, .window = GS_MAYBE}, GS_NAMES_PHI3},
    {"phi4_multimodal phi4mm", "Phi4Multimodal Phi4MM", {3072, 8192, 32, 32, 8, 0, 200064, .window = GS_MAYBE}, GS_NAMES_PHI3},
    {"phimoe", "Phimoe", {4096, 6400, 32, 32, 8, 0, 32064, EXPERTS(16, 2, 0), .window = GS_MAYBE}, GS_NAMES_MIXTRAL},

    {"gpt2", "GPT2", {768, 0, 12, 12, 0, 0, 50257, .positions = 1024}, GS_NAMES_GPT2,
     GS_TIED | GS_UNGATED | GS_STORED_K_BY_N,
     OWN_KEYS({"hidden_size", "hidden_size n_embd"}, {"intermediate_size", "n_inner"},
              {"num_hidden_layers", "num_hidden_layers n_layer"}, {"num_attention_heads", "num_attention_heads n_head"},
              {"num_key_value_heads", ""}, {"head_dim", ""}, {"max_position_embeddings", "n_positions"})},
    {"gpt_neox", "GPTNeoX", {6144, 24576, 44, 64, 0, 0, 50432}, GS_NAMES_NEOX, GS_UNGATED,
     OWN_KEYS({"num_key_value_heads", ""})},
    {"gpt_oss", "GptOss", {2880, 2880, 36, 64, 8, 64, 201088, EXPERTS(128, 4, 0), .window = 128, .full_period = 2},
     GS_NAMES_GPT_OSS, .other_keys = "experts_per_token"},
    {"starcoder2", "Starcoder2", {3072, 12288, 30, 24, 2, 0, 49152, .window = GS_MAYBE}, GS_NAMES_STARCODER2,
     GS_TIED | GS_UNGATED},

    {"deepseek_v2", "DeepseekV2",
     {4096, 11008, 32, 32, 0, 0, 102400, EXPERTS(64, GS_MAYBE, 1407), .shared_experts = 2, .first_dense = GS_MAYBE,
      LATENT(1536, 128, 128)}, .attention = GS_LATENT},
    {"deepseek_v3 kimi_k2", "DeepseekV3",
     {7168, 18432, 61, 128, 128, 0, 129280, EXPERTS(256, 8, 2048), .shared_experts = 1, .first_dense = 3,
      LATENT(1536, 128, 128)}, .attention = GS_LATENT},
    {"deepseek_v32", "DeepseekV32",
     {7168, 18432, 61, 128, 128, 0, 129280, EXPERTS(256, 8, 2048), .shared_experts = 1, .first_dense = 3,
      LATENT(1536, 128, 128), INDEXER(64, 2048)}, .attention = GS_LATENT},
    {"deepseek_v4", "DeepseekV4",
     {4096, 0, 43, 64, 1, 512, 129280, EXPERTS(256, 6, 2048), .shared_experts = 1, .q_rank = 1024, .o_rank = 1024,
      .o_groups = 8, INDEXER(64, 512), .window = 128, .streams = 4}, GS_NAMES_DEEPSEEK_V4,
     .attention = GS_COMPRESSED, .other_keys = "qk_rope_head_dim"},

    {"glm4 glm", "Glm4 Glm", {4096, 13696, 40, 32, 2, 128, 151552}, GS_NAMES_GLM4},
    {"glm4_moe", "Glm4Moe", {4096, 10944, 46, 96, 8, 0, 151552, EXPERTS(128, 8, 1408), .shared_experts = 1, .first_dense = 1}},
    {"glm4_moe_lite", "Glm4MoeLite",
     {2048, 10240, 47, 20, 20, 0, 154880, EXPERTS(64, 4, 1536), .shared_experts = 1, .first_dense = 1,
      LATENT(768, 192, 256)}, .attention = GS_LATENT},
    {"glm_moe_dsa", "GlmMoeDsa",
     {6144, 12288, 78, 64, 64, 0, 154880, EXPERTS(256, 8, 2048), .shared_experts = 1, .first_dense = 3,
      LATENT(2048, 192, 256), INDEXER(32, 2048)}, .attention = GS_LATENT},

    {"minimax minimax_text_01 minimax_m1", "MiniMax MiniMaxText01 MiniMaxM1",
     {4096, 14336, 32, 32, 8, 0, 32000, EXPERTS(8, 2, 0)}, GS_NAMES_MIXTRAL, .recurrence = GS_LIGHTNING},
    {"minimax_m2", "MiniMaxM2", {3072, 1536, 62, 48, 8, 128, 200064, EXPERTS(256, 8, 0)}, GS_NAMES_MIXTRAL},
    {"minimax_m3 minimax_m3_vl minimax_m3_vl_text", "MiniMaxM3 MiniMaxM3Sparse MiniMaxM3VL",
     {6144, 12288, 60, 64, 4, 128, 200064, EXPERTS(128, 4, 3072), .shared_intermediate = 3072, INDEXER(4, 16),
      .index_block = 128}, GS_NAMES_MIXTRAL,
     OWN_KEYS({"intermediate_size", "dense_intermediate_size"},
              {"moe_intermediate_size", "intermediate_size moe_intermediate_size"},
              {"index_n_heads", "index_n_heads sparse_attention_config.sparse_num_index_heads"},
              {"index_head_dim", "index_head_dim sparse_attention_config.sparse_index_dim"},
              {"index_topk", "index_topk_blocks sparse_attention_config.sparse_topk_blocks"},
              {"index_block_size", "index_block_size sparse_attention_config.sparse_block_size"}),
     .other_keys = "n_shared_experts"},
    {"mimo_v2_flash", "MiMoV2Flash",
     {4096, 16384, 48, 64, 4, 192, 152576, EXPERTS(256, 8, 2048), .first_dense = 1, .value_size = 128, .window = 128,
      .full_period = 6, .windowed_kv_heads = GS_MAYBE},
     OWN_KEYS({"num_attention_heads", "num_attention_heads swa_num_attention_heads"},
              {"head_dim", "head_dim swa_head_dim"}, {"v_head_dim", "v_head_dim swa_v_head_dim"})},

    {"nemotron_h", "NemotronH",
     {4096, 21504, GS_MAYBE, 32, 8, 128, 131072, EXPERTS(8, 2, 7688), .shared_intermediate = 7688,
      .expert_latent = GS_MAYBE, .key_heads = 8, .value_heads = 128, .recurrent_value_size = 64, .state_size = 128,
      .conv_size = 4}, GS_NAMES_NEMOTRON_H, GS_UNGATED | GS_ONE_BLOCK_A_LAYER, .recurrence = GS_MAMBA2,
     OWN_KEYS({"head_dim", "head_dim attention_head_dim"}, {"linear_num_key_heads", "n_groups mamba_n_groups"},
              {"linear_num_value_heads", "mamba_num_heads"}, {"linear_value_head_dim", "mamba_head_dim"}),
     .other_keys = "n_shared_experts moe_shared_expert_overlap time_step_rank mamba_expand"},
    {"granite", "Granite", {4096, 11008, 32, 32, 0, 0, 32000}},
    {"granitemoe granitemoeshared", "GraniteMoe GraniteMoeShared",
     {4096, 11008, 32, 32, 0, 0, 32000, EXPERTS(8, 2, 0), .shared_intermediate = GS_MAYBE}, GS_NAMES_GRANITE},
    {"granitemoehybrid", "GraniteMoeHybrid",
     {4096, 11008, 32, 32, 0, 0, 32000, EXPERTS(8, 2, 0), .shared_intermediate = 1024, .key_heads = 1,
      .value_heads = 128, .state_size = 256, .conv_size = 4, .mamba_expand = 2}, GS_NAMES_GRANITE,
     GS_SHARED_IS_THE_MLP, .recurrence = GS_MAMBA2,
     OWN_KEYS({"linear_num_key_heads", "mamba_n_groups"}, {"linear_num_value_heads", "mamba_n_heads"}),
     .other_keys = "mamba_d_head"},
    {"olmo olmo2", "Olmo Olmo2", {4096, 11008, 32, 32, 0, 0, 50304}},
    {"olmo3", "Olmo3", {4096, 11008, 32, 32, 0, 0, 50304, .window = 4096, .full_period = 4}},
    {"olmoe", "Olmoe", {2048, 2048, 16, 16, 0, 0, 50304, EXPERTS(64, 8, 0)}},
    {"cohere", "Cohere", {8192, 22528, 40, 64, 0, 0, 256000}, .traits = GS_TIED},
    {"cohere2", "Cohere2", {8192, 22528, 40, 64, 0, 0, 256000, .window = 4096, .full_period = 4}, .traits = GS_TIED},
    {"smollm3", "SmolLM3", {2048, 11008, 36, 16, 4, 0, 128256, .window = GS_MAYBE},
     .traits = GS_TIED | GS_WINDOW_IS_SWITCHED},

    {"bert xlm-roberta camembert", "Bert XLMRoberta Camembert", {BERT(30522), .token_types = 2}, GS_NAMES_BERT,
     GS_TIED | GS_UNGATED | GS_HAS_POOLER, .stack = GS_ENCODER},
    {"roberta", "Roberta", {BERT(50265), .token_types = 2}, GS_NAMES_BERT, GS_TIED | GS_UNGATED | GS_HAS_POOLER,
     .stack = GS_ENCODER},
    {"mpnet", "MPNet", {BERT(30527)}, GS_NAMES_MPNET, GS_TIED | GS_UNGATED | GS_HAS_POOLER, .stack = GS_ENCODER},
    {"distilbert", "DistilBert", {768, 3072, 6, 12, 0, 0, 30522, .positions = 512}, GS_NAMES_DISTILBERT,
     GS_TIED | GS_UNGATED, .stack = GS_ENCODER,
     OWN_KEYS({"hidden_size", "dim"}, {"intermediate_size", "hidden_dim"}, {"num_hidden_layers", "n_layers"},
              {"num_attention_heads", "n_heads"})},
    {"modernbert", "ModernBert", {768, 1152, 22, 12, 0, 0, 50368}, GS_NAMES_MODERNBERT, GS_TIED, .stack = GS_ENCODER},
    {"vit", "ViT", {768, 3072, 12, 12, 0, 0, GS_MAYBE, IMAGES(16)}, GS_NAMES_VIT, GS_UNGATED | GS_HAS_POOLER,
     .stack = GS_ENCODER},
    {"dinov2 dinov2_with_registers", "Dinov2 Dinov2WithRegisters", {768, 0, 12, 12, 0, 0, GS_MAYBE, IMAGES(14), .mlp_ratio = 4},
     GS_NAMES_VIT, GS_UNGATED, .stack = GS_ENCODER, OWN_KEYS({"intermediate_size", ""})},

    {"t5", "T5", {512, 2048, GS_MAYBE, 8, 0, 64, 32128, .encoder_layers = 6}, GS_NAMES_T5, GS_TIED | GS_UNGATED,
     .stack = GS_ENCODER_DECODER, T5_KEYS},
    {"mt5 umt5", "MT5 UMT5", {512, 1024, GS_MAYBE, 6, 0, 64, 250112, .encoder_layers = 8}, GS_NAMES_T5,
     .stack = GS_ENCODER_DECODER, T5_KEYS},
    {"bart mbart", "Bart MBart",
     {1024, 4096, 12, 16, 0, 0, 50265, .encoder_layers = 12, .encoder_intermediate = 4096, .positions = 1024},
     GS_NAMES_BART, GS_TIED | GS_UNGATED, .stack = GS_ENCODER_DECODER, BART_KEYS("max_position_embeddings")},
    {"whisper", "Whisper",
     {384, 1536, 4, 6, 0, 0, 51865, .encoder_layers = 4, .encoder_intermediate = 1536, .positions = 1500, .mel_bins = 80},
     GS_NAMES_BART, GS_TIED | GS_UNGATED, .stack = GS_ENCODER_DECODER, BART_KEYS("max_source_positions")},
};

/* Drafts keep the model_type of a Llama, so only their class or their keys tell them. transformers
 * has no class for them; they are as vLLM builds them. */
static const gs_family eagle = {"eagle", "", {4096, 11008, 1, 32, 0, 0, 32000}, .stack = GS_EAGLE};
static const gs_family eagle3 = {
    "eagle3", "", {4096, 11008, 1, 32, 0, 0, 32000, .draft_vocabulary = GS_MAYBE, .target_hidden = GS_MAYBE,
                   .target_states = GS_MAYBE}, .stack = GS_EAGLE3, .other_keys = "eagle_config"};
/* clang-format on */

const gs_family gs_assumed_llama = {.types = "llama", .classes = ""};

#define EACH_FAMILY(f) for (const gs_family *f = families; f < families + GS_COUNT(families); f++)

gs_short_text gs_family_name(const gs_family *family) {
    gs_short_text name;
    const char *types = family->types;
    gs_next_word(&types, &name);
    return name;
}

const char *gs_class_of(const json_t *config) {
    return json_string_value(json_array_get(json_object_get(config, "architectures"), 0));
}

static const gs_family *family_of_type(const char *type) {
    EACH_FAMILY(f) {
        if (gs_fits_any(f->types, type)) return f;
    }
    return NULL;
}

/* What follows the family's name must fit one of the patterns. A class whose name goes on after
 * "CausalLM", as LlamaForCausalLMEagle3 does, has other layers. */
static bool is_class_of(const gs_family *family, const char *class, const char *patterns) {
    const char *names = family->classes;
    if (gs_fits_any("*CausalLM?*", class)) return false;
    for (gs_short_text name; gs_next_word(&names, &name);)
        if (strncasecmp(class, name.text, strlen(name.text)) == 0 &&
            gs_fits_any(patterns, class + strlen(name.text)))
            return true;
    return false;
}

static const gs_family *family_of_class(const char *class) {
    EACH_FAMILY(f) {
        if (is_class_of(f, class, "Model For[A-Z]* LMHeadModel EncoderModel")) return f;
    }
    return NULL;
}

static const gs_family *draft_family(json_t *config, const char *type) {
    const char *class = gs_text_or(gs_class_of(config), "");
    if (!gs_fits_any("llama mistral qwen2 qwen3", type)) return NULL;
    if (gs_fits_any("*ForCausalLMEagle3 Eagle3*ForCausalLM Eagle3Speculator Eagle3DraftModel",
                    class))
        return &eagle3;
    if (gs_fits_any("*ForCausalLMEagle Eagle[A-Z]*ForCausalLM", class)) return &eagle;
    bool has_plain_class = !class[0] || family_of_class(class);
    return has_plain_class && gs_inherited(config, "draft_vocab_size") ? &eagle3 : NULL;
}

const gs_family *gs_find_family(json_t *config, gs_string *why) {
    json_t *text = gs_text_config(config);
    const char *type = gs_text_or(json_string_value(gs_inherited(config, "model_type")), "");
    const char *class = gs_class_of(text);
    const gs_family *named = family_of_type(type), *found = draft_family(config, type);
    if (!found && class) found = family_of_class(class);
    if (!found && named && (!class || is_class_of(named, class, "*"))) found = named;
    /* The outer class of a multimodal model does not say which language model is inside it. */
    if (!found && !class && !gs_get_text(text, "model_type")[0] && gs_class_of(config))
        found = family_of_class(gs_class_of(config));
    if (found) return found;
    if (named)
        gs_add(why, "its \"architectures\" names %.80s, which is not a class of %s", class, type);
    else
        gs_add(why, "its model_type, \"%.60s\", is not a family that is known", type);
    return NULL;
}
