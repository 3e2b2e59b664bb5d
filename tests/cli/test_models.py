"""Cases from a Hugging Face config.json."""

import gzip
import json
import math

import pytest
from conftest import read_rows, shared_data
from models import LLAMA, MIXTRAL, by_label, shapes_of, sizes

# Billions, as each model's makers give them, less the norms and biases.
PARAMETERS = {
    "llama-3.1-8b": 8.030,
    "llama-3.1-70b": 70.552,
    "qwen3-32b": 32.761,
    "qwen3-30b-a3b": 30.532,
    "deepseek-v3": 671.025,
    "mixtral-8x7b": 46.703,
    "gpt-oss-120b": 116.789,
    "gemma-3-4b": 3.880,
    "gpt2": 0.124,
}
TIED = ("gemma-3-4b", "gpt2")
TYPES = {"": "bfloat16", "bf16": "bfloat16", "e4m3": "float8_e4m3fn", "mxfp4": "mxfp4"}


@pytest.fixture
def shapes(gemmscope, tmp_path):
    return shapes_of(gemmscope, tmp_path)


@pytest.mark.parametrize("name", PARAMETERS)
def test_real_models_give_their_known_projections_and_size(gemmscope, name):
    folder = shared_data("workloads")
    file = f"models/{name}.json"
    expected = [r for r in read_rows(folder / "expected_models.csv") if r["file"] == file]
    one = gemmscope("shapes", folder / file, "--format", "jsonl")
    assert len(one.rows) == len(expected)
    assert by_label(one, "m", "n", "k", "layout", "b_dtype", "count") == {
        r["projection"]: (
            int(r["active_per_token"]),
            int(r["N"]),
            int(r["K"]),
            "N" + r["transB"],
            TYPES[r["weight_type"]],
            int(r["layers"]),
        )
        for r in expected
    }
    rows = one.rows
    embedding = 0 if name in TIED else rows[-1]["n"] * rows[-1]["k"]
    weights = embedding + sum(r["n"] * r["k"] * r["batch"] * r["count"] * r["groups"] for r in rows)
    assert round(weights / 1e9, 3) == PARAMETERS[name]
    assert f"{PARAMETERS[name]:.3f} billion weights" in one.err


def test_a_dense_model(shapes):
    result = shapes(LLAMA, "--tokens", "1,7")
    assert sizes(result) == [
        case
        for m in (1, 7)
        for case in [
            ("qkv", m, 384, 256, 3),
            ("o", m, 256, 256, 3),
            ("gate_up", m, 1408, 256, 3),
            ("down", m, 256, 704, 3),
            ("lm_head", m, 1001, 256, 1),
        ]
    ]
    assert {(r["dtype"], r["layout"]) for r in result.rows} == {("float16", "NT")}
    assert result.rows[-1]["workload"] == {"name": "tiny decode", "tokens": 7, "cases": 5}
    assert "attention's own products are left out" in result.err


def test_head_dim_wins_and_a_text_config_hides_the_vision_tower(shapes):
    text = {**LLAMA, "head_dim": 48}
    outer = {"model_type": "llava", "vision_config": {"hidden_size": 64}, "text_config": text}
    found = by_label(shapes(outer), "n", "k")
    assert (found["qkv"], found["o"]) == ((576, 256), (256, 384))


def test_gpt2_ignores_the_keys_that_its_class_does(shapes):
    stray = {"intermediate_size": 1000, "head_dim": 96, "num_key_value_heads": 4}
    assert sizes(shapes({"model_type": "gpt2", **stray})) == sizes(shapes({"model_type": "gpt2"}))
    assert by_label(shapes({"model_type": "gpt2", "n_inner": 1000}), "n")["up"] == (1000,)


def test_tensor_parallelism_copies_kv_heads_and_pads_the_head(shapes):
    assert by_label(shapes(LLAMA, "--tp", 4), "n", "k") == {
        "qkv": (128, 256),
        "o": (256, 64),
        "gate_up": (352, 256),
        "down": (256, 176),
        "lm_head": (251, 256),
    }
    assert by_label(shapes(MIXTRAL, "--tp", 2), "n", "k")["router"] == (8, 256)
    assert "--tp 3 does not divide its 8 attention heads" in shapes(LLAMA, "--tp", 3, code=2).err


def test_a_model_has_tokens_and_no_batch(shapes, gemmscope):
    assert "--tokens" in shapes(LLAMA, "--batch", 8, code=2).err
    shapes(LLAMA, "--output", "saved.json")
    assert "--tokens" in gemmscope("shapes", "saved.json", "--batch", 8, code=2).err


def test_prefill_has_one_row_of_logits(shapes):
    found = by_label(shapes(LLAMA, "--phase", "prefill"), "m")
    assert (found["down"], found["lm_head"]) == ((4096,), (1,))


def test_training_adds_both_gradients_in_their_layouts(shapes):
    found = by_label(shapes(LLAMA, "--phase", "train", "--tokens", 50), "m", "n", "k", "layout")
    assert len(found) == 15
    assert found["down"] == (50, 256, 704, "NT")
    assert found["down_dgrad"] == (50, 704, 256, "NN")
    assert found["down_wgrad"] == (256, 704, 50, "TN")
    gpt2 = shapes({"model_type": "gpt2"}, "--phase", "train", "--tokens", 50)
    found = by_label(gpt2, "m", "n", "k", "layout")
    assert found["up"] == (50, 3072, 768, "NN")
    assert found["up_dgrad"] == (50, 768, 3072, "NT")
    assert found["up_wgrad"] == (768, 3072, 50, "TN")


def test_an_expert_layer_is_one_grouped_case_for_each_projection(shapes):
    keys = ("op", "m", "groups", "experts_per_token", "routing", "count")
    found = by_label(shapes(MIXTRAL, "--tokens", 5), *keys)
    assert (
        found["expert_gate_up"] == found["expert_down"] == ("grouped-gemm", 10, 8, 2, "random", 3)
    )
    assert found["router"] == ("gemm", 5, 1, None, None, 3)


def test_random_routing_hits_as_many_experts_as_chance_does(shapes):
    rows = shapes(
        {"model_type": "deepseek_v3"}, "--tokens", "1,32", "--routing", "random,even"
    ).rows
    hit = {(r["m"], r["routing"]): r["groups_hit"] for r in rows if r["label"] == "expert_down"}
    by_chance = pytest.approx(256 * (1 - (1 - 8 / 256) ** 32), abs=4)
    assert hit == {(8, "random"): 8, (8, "even"): 8, (256, "random"): by_chance, (256, "even"): 256}
    assert {r["workload"]["cases"] for r in rows} == {13}


def test_only_the_input_gradient_of_experts_is_grouped(shapes):
    result = shapes(MIXTRAL, "--phase", "train", "--tokens", 50)
    down = [r for r in result.rows if r["label"].startswith("expert_down")]
    assert [(r["m"], r["n"], r["k"], r["layout"], r["groups"], r["count"]) for r in down] == [
        (100, 256, 704, "NT", 8, 3),
        (100, 704, 256, "NN", 8, 3),
        (256, 704, 12, "TN", 1, 4 * 3),
        (256, 704, 13, "TN", 1, 4 * 3),
    ]
    assert "each is a plain GEMM" in result.err


def test_the_table_shows_groups_and_strides(gemmscope):
    groups = ("--op", "grouped-gemm", "--group-rows", "5,0,3")
    out = gemmscope("shapes", "--shape", "8x16x32", *groups, "--ldb", 24).out
    assert "ldb 24 groups 3 rows 5,0,3, 2 hit" in out


def test_an_unknown_family_is_refused_unless_assumed(shapes):
    model = {**LLAMA, "model_type": "novel"}
    assert "novel" in shapes(model, code=2).err
    assumed = shapes(model, "--assume", "llama")
    assert sizes(assumed) == sizes(shapes(LLAMA)) and "read as a dense Llama" in assumed.err
    assert assumed.rows[0]["workload"]["name"] == "tiny decode, assumed to be a Llama"
    assert shapes(LLAMA, "--assume", "llama").rows[0]["workload"]["name"] == "tiny decode"
    del model["hidden_size"]
    assert "hidden_size" in shapes(model, "--assume", "llama", code=2).err


@pytest.mark.parametrize(
    "key", ["num_experts", "n_routed_experts", "moe_topk", "kv_lora_rank", "mamba_d_state"]
)
def test_what_is_plainly_no_llama_is_not_assumed_to_be(shapes, key):
    model = {**LLAMA, "model_type": "novel"}
    assert key in shapes({"text_config": {**model, key: 8}}, "--assume", "llama", code=2).err
    assert len(shapes({**model, key: 0}, "--assume", "llama").rows) == 5


@pytest.mark.parametrize(
    "change, message",
    [
        ({"hidden_size": 0}, "hidden_size"),
        ({"hidden_size": 1e30}, "hidden_size"),
        ({"intermediate_size": [704, 512, 704]}, "intermediate_size"),
        ({"num_attention_heads": 7}, "head_dim"),
        ({"torch_dtype": "int4"}, "torch_dtype"),
    ],
)
def test_sizes_that_make_no_sense_are_named(shapes, change, message):
    assert message in shapes({**LLAMA, **change}, code=2).err


def test_a_model_in_the_hubs_cache_has_its_own_name(gemmscope, tmp_path):
    folder = tmp_path / "models--owner--Tiny-1B/snapshots/0123abcd"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("\ufeff" + json.dumps(LLAMA))
    row = gemmscope("shapes", folder / "config.json", "--format", "jsonl").rows[0]
    assert row["workload"]["name"] == "Tiny-1B decode"


@pytest.mark.parametrize(
    "change, cause",
    [
        (
            {"model_type": "deepseek_v3", "architectures": ["Eagle3DeepseekV2ForCausalLM"]},
            "draft model",
        ),
        ({"architectures": ["DFlashDraftModel"]}, "draft model"),
        ({"model_type": "mixtral", "draft_vocab_size": 500}, "draft_vocab_size"),
        ({"model_type": "qwen3_moe", "moe_latent_size": 64}, "moe_latent_size"),
        ({"model_type": "qwen3_moe", "n_shared_experts": 1}, "n_shared_experts"),
        ({"ffn_hidden_size": 512}, "ffn_hidden_size"),
        ({"v_head_dim": 16}, "v_head_dim"),
        ({"model_type": "dinov2", "use_swiglu_ffn": True}, "use_swiglu_ffn"),
        ({"model_type": "bert", "add_cross_attention": True}, "add_cross_attention"),
        ({"layer_types": ["full_attention", "mamba", "full_attention"]}, 'layer 1 is "mamba"'),
        ({"layer_types": ["full_attention"]}, "describes 1 of its 3 layers"),
        ({"num_local_experts": 8}, "num_local_experts"),
        ({"block_configs": [{"ffn": 1}]}, "block_configs"),
        ({"model_type": "deepseek_v3", "index_head_dim": 128}, "index_head_dim"),
        ({"model_type": "electra", "type_vocab_size": 2}, "an encoder"),
        ({"model_type": "gptj", "hidden_act": "gelu"}, "without a Llama's gate"),
    ],
)
def test_other_layers_are_refused_even_if_a_llama_is_assumed(shapes, change, cause):
    for flags in ((), ("--assume", "llama")):
        message = shapes({**LLAMA, **change}, *flags, code=2).err
        assert cause in message and "--assume" not in message


def test_the_class_decides_where_it_is_not_of_the_model_type(shapes):
    kimi = {"model_type": "kimi_k2", "architectures": ["DeepseekV3ForCausalLM"]}
    assert sizes(shapes(kimi)) == sizes(shapes({"model_type": "deepseek_v3"}))
    custom = {**LLAMA, "architectures": ["OurForCausalLM"], "hidden_act": "silu"}
    assert "OurForCausalLM" in shapes(custom, code=2).err
    assert sizes(shapes(custom, "--assume", "llama")) == sizes(shapes(LLAMA))


def test_a_config_as_python_or_gzip_writes_it(shapes, gemmscope, tmp_path):
    model = {**LLAMA, "limits": [-math.inf, math.inf, math.nan], "remark": 'NaN \\" Infinity'}
    assert sizes(shapes(model)) == sizes(shapes(LLAMA))
    assert 'not "NaN"' in shapes({**LLAMA, "head_dim": math.nan}, code=2).err
    (tmp_path / "tiny.json.gz").write_bytes(gzip.compress(json.dumps(model).encode()))
    assert gemmscope("shapes", "tiny.json.gz", "--format", "jsonl").rows == shapes(LLAMA).rows


def test_a_separator_of_thousands_makes_no_list_of_tokens(shapes):
    for tokens in ("4,096", "1,2,048", "1,000,000"):
        assert "is ambiguous" in shapes(LLAMA, "--tokens", tokens, code=2).err
    assert "for one, write 8192" in shapes(LLAMA, "--tokens", "8,192").err
    result = shapes(LLAMA, "--tokens", "1,128,4096")
    assert {row["m"] for row in result.rows} == {1, 128, 4096} and "warning" not in result.err


NEXT = {"model_type": "qwen3_next"}
NEMOTRON = {"model_type": "nemotron_h", "hybrid_override_pattern": "M*-", "n_groups": 2}


def test_tensor_parallelism_splits_each_block_as_engines_do(shapes):
    found = by_label(shapes(NEXT, "--tp", 4), "n", "k")
    # 4 of 16 gated heads beside one of 2 KV heads; 4 key heads and 8 value heads.
    assert found["qkv"] == ((2 * 4 + 2) * 256, 2048)
    assert (found["linear_qkvz"], found["linear_ba"]) == (((8 + 16) * 128, 2048), (16, 2048))
    assert found["linear_out"] == (2048, 8 * 128)
    # 32 of 128 heads, and a copy of one of the 2 groups.
    assert by_label(shapes(NEMOTRON, "--tp", 4), "n")["mamba_in"] == (32 * 129 + 2 * 128,)
    found = by_label(shapes({"model_type": "deepseek_v4"}, "--tp", 4), "n", "k", "batch")
    assert (found["o_a"], found["o"]) == ((1024, 4096, 2), (4096, 2048, 1))
    assert found["index_q"] == (8192, 1024, 1)
    assert "8 groups of heads" in shapes({"model_type": "deepseek_v4"}, "--tp", 16, code=2).err


@pytest.mark.parametrize(
    "model, cache",
    [
        # 32 layers x K and V x 8 heads x 128 x 2 bytes.
        ({"model_type": "llama", "num_key_value_heads": 8}, "128 KiB for each token\n"),
        # 61 layers x (512 + 64) x 2 bytes; and the indexer's key of 128.
        ({"model_type": "deepseek_v3"}, "68.6 KiB for each token\n"),
        ({"model_type": "deepseek_v32"}, "83.9 KiB for each token\n"),
        # Every other one of 36 layers has a window.
        (
            {"model_type": "gpt_oss"},
            "36 KiB for each token; up to 4.5 MiB in the 18 layers with a window of 128 tokens",
        ),
        ({"model_type": "mistral"}, "up to 512 MiB in the 32 layers with a window of 4096 tokens"),
        ({"model_type": "mistral", "sliding_window": None}, "128 KiB for each token\n"),
        ({"model_type": "mistral", "max_position_embeddings": 2048}, "128 KiB for each token\n"),
        ({"model_type": "qwen2", "sliding_window": 64}, "512 KiB for each token\n"),
        # 12 layers of attention; 36 of 32 x 128 x 128, with 3 x 8192 for the convolution.
        (NEXT, "24 KiB for each token; 37.7 MiB of recurrent state"),
    ],
)
def test_what_a_sequence_keeps(shapes, model, cache):
    assert f"cache, in 16 bits: {cache}" in shapes(model).err


def test_an_encoder_runs_in_prefill_and_its_decoder_in_decode(shapes):
    decoder = {"qkv", "o", "cross_q", "cross_o", "up", "down", "lm_head"}
    encoder = {"encoder_qkv", "encoder_o", "encoder_up", "encoder_down", "cross_kv"}
    decode = by_label(shapes({"model_type": "t5"}, "--tokens", 8), "m")
    assert decode == dict.fromkeys(decoder, (8,))
    prefill = by_label(shapes({"model_type": "t5"}, "--phase", "prefill", "--tokens", 8), "m")
    assert prefill == dict.fromkeys(decoder, (1,)) | dict.fromkeys(encoder, (8,))


def test_an_image_or_a_sound_is_the_default_input(shapes):
    assert by_label(shapes({"model_type": "vit"}), "m")["up"] == (14 * 14 + 1,)
    assert by_label(shapes({"model_type": "whisper"}), "m")["up"] == (1,)
    row = shapes({"model_type": "whisper"}, "--phase", "prefill").rows[0]
    assert (row["label"], row["m"], row["workload"]["tokens"]) == ("encoder_qkv", 1500, 1500)


def test_a_bidirectional_embedding_model_keeps_no_cache(shapes):
    model = {"architectures": ["Gemma3TextModel"], "use_bidirectional_attention": True}
    result = shapes(model)
    assert result.rows[0]["workload"]["name"] == "tiny forward" and "cache" not in result.err


def test_an_encoder_alone_has_one_forward_phase(shapes):
    model = {"model_type": "bert", "architectures": ["BertForMaskedLM"]}
    rows = shapes(model, "--phase", "prefill", "--tokens", 8).rows
    assert rows == shapes(model, "--tokens", 8).rows
    assert {(r["m"], r["workload"]["name"]) for r in rows} == {(8, "tiny forward")}


@pytest.mark.parametrize(
    "change, fc, qkv, vocabulary",
    [
        ({"architectures": ["LlamaForCausalLMEagle3"]}, 768, 512, 1001),
        ({"draft_vocab_size": 500, "target_hidden_size": 100}, 300, 512, 500),
        ({"architectures": ["EagleLlamaForCausalLM"]}, 512, 256, 1001),
    ],
)
def test_a_draft_takes_in_its_targets_states(shapes, change, fc, qkv, vocabulary):
    found = by_label(shapes({**LLAMA, "num_hidden_layers": 1, **change}), "n", "k")
    assert (found["fc"], found["qkv"]) == ((256, fc), (384, qkv))
    assert found["lm_head"] == (vocabulary, 256)


def test_a_draft_as_speculators_saves_it(shapes):
    layer = {**LLAMA, "num_hidden_layers": 1}
    saved = {"architectures": ["Eagle3Speculator"], "transformer_layer_config": layer}
    draft = {"draft_vocab_size": 500}
    assert sizes(shapes({**saved, **draft})) == sizes(shapes({**layer, **draft}))


def test_another_number_of_experts_for_a_token(shapes):
    result = shapes(MIXTRAL, "--experts-per-token", 3, "--tokens", 5)
    assert by_label(result, "m", "experts_per_token")["expert_down"] == (15, 3)
    assert result.rows[0]["workload"]["name"] == "tiny decode, 3 experts a token"
    assert "9 of its 8 experts" in shapes(MIXTRAL, "--experts-per-token", 9, code=2).err
    assert "no experts" in shapes(LLAMA, "--experts-per-token", 2, code=2).err
