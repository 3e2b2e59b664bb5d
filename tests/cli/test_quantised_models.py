"""The types of a quantised model's cases, from its config or from --quantize."""

import collections
import json

import pytest
from conftest import shared_data
from models import LLAMA, MIXTRAL, by_label, shapes_of

AWQ = {"quant_method": "awq", "bits": 4, "group_size": 64, "zero_point": True, "version": "gemm"}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 64, "desc_act": False, "sym": False}


@pytest.fixture
def shapes(gemmscope, tmp_path):
    return shapes_of(gemmscope, tmp_path)


def scheme(bits, kind, strategy, activations=True, **more):
    numbers = {"num_bits": bits, "type": kind, "strategy": strategy, **more}
    group = {"targets": ["Linear"], "weights": numbers}
    group["input_activations"] = numbers if activations else None
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}}


@pytest.mark.parametrize(
    "quantisation, types",
    [
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, ("float8_e4m3fn", "block128")),
        ({"quant_method": "fp8", "ignored_layers": ["lm_head"]}, ("float8_e4m3fn", "tensor")),
        ({"quant_method": "fbgemm_fp8"}, ("float8_e4m3fn", "row")),
        (scheme(8, "float", "channel"), ("float8_e4m3fn", "row")),
        (scheme(8, "int", "channel"), ("int8", None)),
        (scheme(4, "float", "tensor_group", group_size=16), ("nvfp4", "block16")),
    ],
)
def test_quantisation_spares_the_router_and_the_head(shapes, quantisation, types):
    found = by_label(shapes({**MIXTRAL, "quantization_config": quantisation}), "dtype", "scaling")
    assert found["qkv"] == found["expert_down"] == types
    assert found["router"] == found["lm_head"] == ("float16", None)


@pytest.mark.parametrize(
    "quantisation",
    [
        {"quant_method": "gptq", "bits": 3, "group_size": 64},
        {"quant_method": "gptq", "group_size": 64},
        {"quant_method": "fp8", "weight_block_size": [64, 64]},
        {"quant_method": "fp8", "ignored_layers": ["re:(?!.*mlp).*"]},
        {"quant_method": "fp8", "ignored_layers": ["re:((a{99}){99}){99}"]},
        {"quant_method": "fp8", "ignored_layers": "lm_head"},
        {"quant_method": "aqlm"},
        {"quant_algo": "W4A8_AWQ"},
        {
            "quant_algo": "MIXED_PRECISION",
            "quantized_layers": {"blocks.0.ff": {"quant_algo": "FP8"}},
        },
        scheme(8, "int", "tensor", activations=False),
        scheme(6, "float", "group", activations=False, group_size=32),
        scheme(4, "int", "group", group_size=64),
    ],
)
def test_a_quantisation_that_no_case_follows_needs_a_dtype(shapes, quantisation):
    model = {**LLAMA, "quantization_config": quantisation}
    assert "--dtype" in shapes(model, code=2).err
    rows = shapes(model, "--dtype", "bf16").rows
    assert {(r["dtype"], r["workload"]["name"]) for r in rows} == {
        ("bfloat16", "tiny decode, as bfloat16")
    }


@pytest.mark.parametrize(
    "quantisation, weights",
    [
        (AWQ, ("int4", None, 64)),
        ({**GPTQ, "bits": 8, "group_size": 32}, ("int8", None, 32)),
        ({**GPTQ, "group_size": -1}, ("int4", None, 704)),
        (scheme(4, "int", "group", False, group_size=32), ("int4", None, 32)),
        (scheme(8, "int", "channel", False, group_size=None), ("int8", None, 704)),
        (scheme(8, "float", "channel", False), ("float8_e4m3fn", "row", None)),
        (scheme(4, "float", "tensor_group", False, group_size=16), ("nvfp4", None, None)),
        ({"quant_method": "mxfp4"}, ("mxfp4", None, None)),
    ],
)
def test_weights_alone_are_quantised_beside_the_models_own_type(
    shapes, gemmscope, quantisation, weights
):
    model = {**MIXTRAL, "quantization_config": quantisation}
    result = shapes(model, "--output", "saved.json")
    assert {(r["dtype"], r["out_dtype"]) for r in result.rows} == {("float16", "float16")}
    found = by_label(result, "b_dtype", "scaling", "group_size")
    assert found["expert_down"] == weights
    assert found["router"] == found["lm_head"] == ("float16", None, None)
    assert gemmscope("shapes", "saved.json", "--format", "jsonl").rows == result.rows
    # Nothing of the checkpoint's scheme stays with another type.
    other = by_label(shapes(model, "--b-dtype", "q4_0"), "b_dtype", "scaling", "group_size")
    assert set(other.values()) == {("q4_0", None, None)}


@pytest.mark.parametrize(
    "name, sidecar",
    [
        ("quant_config.json", {"w_bit": 4, "q_group_size": 32, "zero_point": True}),
        ("quantize_config.json", {"bits": 4, "group_size": 32, "damp_percent": 0.01}),
    ],
)
def test_awq_and_gptq_are_read_from_a_file_beside_the_config(shapes, tmp_path, name, sidecar):
    shapes(LLAMA)
    (tmp_path / "tiny" / name).write_text(json.dumps(sidecar))
    assert by_label(shapes(LLAMA), "b_dtype", "group_size")["down"] == ("int4", 32)
    (tmp_path / "tiny" / name).write_text("{")
    assert name in shapes(LLAMA, code=2).err


LATENT = {"q_a", "kv_a", "q_b", "kv_b", "o"}
DENSE, SHARED = {"gate_up", "down"}, {"shared_gate_up", "shared_down"}
EXPERT_MODULES = [
    f"mlp.experts.{i}.{name}_proj" for i in range(8) for name in ("gate", "up", "down")
]


@pytest.mark.parametrize(
    "lists, spared",
    [
        ({"modules_to_not_convert": ["gate", "self_attn.kv_a_proj_with_mqa"]}, {"kv_a"}),
        (
            {"ignore": ["re:.*self_attn.*", r"re:.*mlp\.(gate|up|gate_up|down)_proj.*"]},
            LATENT | DENSE,
        ),
        ({"modules_to_not_convert": ["language_model.layers.*.self_attn"]}, LATENT),
        ({"dynamic": {"-:.*shared_expert.*": {}}}, SHARED),
        ({"modules_in_block_to_quantize": [EXPERT_MODULES]}, LATENT | DENSE | SHARED),
    ],
)
def test_exceptions_spare_their_projections(shapes, lists, spared):
    model = {"model_type": "deepseek_v3", "n_routed_experts": 8}
    rows = shapes({**model, "quantization_config": {**GPTQ, **lists}}).rows
    assert {r["label"] for r in rows if r["b_dtype"] != "int4"} == spared | {"router", "lm_head"}


def test_a_fused_module_stands_for_its_projections(shapes):
    lists = {"modules_in_block_to_quantize": [["self_attn.qkv_proj"], ["self_attn.o_proj"]]}
    rows = shapes({**LLAMA, "model_type": "phi3", "quantization_config": {**GPTQ, **lists}}).rows
    assert {r["label"] for r in rows if r["b_dtype"] == "int4"} == {"qkv", "o"}


def test_gptq_may_quantise_the_head_and_reorder_k(shapes):
    result = shapes({**LLAMA, "quantization_config": {**GPTQ, "lm_head": True, "desc_act": True}})
    assert {r["b_dtype"] for r in result.rows} == {"int4"} and "act-order" in result.err
    assert "act-order" not in shapes({**LLAMA, "quantization_config": GPTQ}).err


def test_tensor_parallelism_cuts_no_group(shapes):
    model = {**LLAMA, "quantization_config": AWQ}
    assert "at --tp 2 its down has a K of 352" in shapes(model, "--tp", 2, code=2).err
    found = by_label(shapes(model, "--tp", 2, "--group-size", 32), "k", "group_size")
    assert (found["down"], found["lm_head"]) == ((352, 32), (256, None))


def test_a_split_that_cuts_blocks_of_scales_says_so(shapes):
    model = with_scheme({"quant_method": "fp8", "weight_block_size": [128, 128]})
    assert "in down, whose K is 352" in shapes(model, "--tp", 2).err
    assert "cuts" not in shapes({**model, "intermediate_size": 512}, "--tp", 2).err


def test_no_gradient_has_packed_or_quantised_weights(shapes):
    rows = shapes({**LLAMA, "quantization_config": AWQ}, "--phase", "train", "--tokens", 50).rows
    assert {r["label"] for r in rows if r["b_dtype"] == "int4"} == {"qkv", "o", "gate_up", "down"}
    for flags in (["--packed"], ["--b-dtype", "q4_0"]):
        assert "holds activations" in shapes(LLAMA, "--phase", "train", *flags, code=2).err


def test_scaling_spares_what_is_not_quantised(shapes):
    model = {**MIXTRAL, "quantization_config": {"quant_method": "fp8"}}
    found = by_label(shapes(model, "--scaling", "row"), "scaling")
    assert (found["qkv"], found["router"], found["lm_head"]) == (("row",), (None,), (None,))
    # With nothing to take it, no total may pass for one with row scaling.
    assert {r["scaling"] for r in shapes(LLAMA, "--scaling", "row").rows} == {"row"}


def test_a_quantisation_is_found_wherever_it_is_kept(shapes, tmp_path):
    older = shapes({**LLAMA, "compression_config": scheme(8, "int", "channel")})
    assert by_label(older, "dtype")["qkv"] == ("int8",)
    mlx = {**LLAMA, "quantization": {"group_size": 64, "bits": 4}}
    assert "--dtype" in shapes(mlx, code=2).err
    (tmp_path / "tiny/hf_quant_config.json").write_text("{}")
    assert "hf_quant_config.json" in shapes(LLAMA, code=2).err
    assert {r["dtype"] for r in shapes(mlx, "--dtype", "fp8").rows} == {"float8_e4m3fn"}


@pytest.mark.parametrize(
    "quantisation, dtype",
    [(scheme(8, "float", "channel"), "float8_e4m3fn"), ({"config_groups": {}}, "float16")],
)
def test_sparse_weights_are_said_to_replay_as_dense(shapes, quantisation, dtype):
    def with_structure(structure, *flags):
        sparse = {**quantisation, "sparsity_config": {"sparsity_structure": structure}}
        return shapes({**LLAMA, "quantization_config": sparse}, *flags)

    assert with_structure("2:4").rows[0]["dtype"] == dtype
    for result in (with_structure("2:4"), with_structure("2:4", "--dtype", "bf16")):
        assert "2:4 sparse, and replay as dense" in result.err
        assert "2:4 sparse weights as dense" in result.rows[0]["workload"]["name"]
    assert "sparse" not in with_structure("unstructured").err


def types_by_label(result):
    found = collections.defaultdict(dict)
    for row in result.rows:
        found[row["label"]][row["b_dtype"]] = row["count"]
    return found


def with_scheme(quantisation, model=LLAMA):
    return {**model, "quantization_config": quantisation}


@pytest.mark.parametrize(
    "pattern",
    [
        "model.layers.1.self_attn",
        "layers.1.self_attn",
        "language_model.model.layers.1.self_attn*",
        "model.language_model.layers.1.self_attn.*",
        "*.1.self_attn",
        r"re:model\.layers\.1\.self_attn\.[qkvo]_proj$",
        r"re:language_model.model.layers.(?:1|77)\.self_attn\.\w+?",
        r"model\.layers\.[^02-9]\.self_attn",
    ],
)
def test_an_exception_spares_one_layer_however_it_is_written(shapes, pattern):
    model = {**LLAMA, "num_hidden_layers": 12}
    result = shapes(with_scheme({**AWQ, "modules_to_not_convert": [pattern]}, model))
    found = types_by_label(result)
    assert found["qkv"] == found["o"] == {"int4": 11, "float16": 1}
    assert found["down"] == {"int4": 12} and "exceptions" not in result.err


def test_matrices_of_different_types_are_not_fused(shapes):
    listed = {"modules_in_block_to_quantize": [["self_attn.q_proj"], ["mlp.down_proj"]]}
    found = by_label(shapes(with_scheme({**GPTQ, **listed})), "n", "b_dtype")
    assert (found["q"], found["k"], found["v"]) == ((256, "int4"), (64, "float16"), (64, "float16"))
    assert (found["gate_up"], found["down"]) == ((1408, "float16"), (256, "int4"))


def test_gptq_gives_a_layer_a_scheme_of_its_own(shapes):
    dynamic = {r"-:.*\.0\.mlp.*": {}, r"+:.*\.[01]\..*": {"bits": 8, "group_size": 32}}
    result = shapes(with_scheme({**GPTQ, "dynamic": dynamic}))
    found = types_by_label(result)
    assert found["down"] == {"float16": 1, "int8": 1, "int4": 1}
    assert found["qkv"] == {"int8": 2, "int4": 1}
    groups = {(r["b_dtype"], r["group_size"]) for r in result.rows}
    assert groups == {("int8", 32), ("int4", 64), ("float16", None)}


def test_compressed_tensors_mixes_groups_and_prefers_the_closer_target(shapes):
    def group(targets, *arguments, **more):
        return {**scheme(*arguments, **more)["config_groups"]["group_0"], "targets": targets}

    groups = {
        "a": group(["Linear"], 8, "float", "channel"),
        "b": group(["re:.*block_sparse_moe.*"], 4, "int", "group", False, group_size=32),
        "c": group(["lm_head", "model.layers.2.self_attn.o_proj"], 8, "int", "channel"),
    }
    mixed = {"quant_method": "compressed-tensors", "config_groups": groups}
    found = types_by_label(shapes(with_scheme(mixed, MIXTRAL)))
    assert found["o"] == {"float8_e4m3fn": 2, "int8": 1} and found["lm_head"] == {"int8": 1}
    assert found["expert_down"] == {"int4": 3} and found["router"] == {"float16": 3}


def test_int4_weights_beside_int8_activations(shapes):
    w4a8 = scheme(4, "int", "group", group_size=64)
    w4a8["config_groups"]["group_0"]["input_activations"] = {"num_bits": 8, "type": "int"}
    found = by_label(shapes(with_scheme(w4a8)), "dtype", "b_dtype", "act_quant")
    assert found["down"] == ("float16", "int4", "int8")


def test_modelopt_is_read_from_its_own_file_layer_by_layer(shapes, tmp_path):
    layers = {
        "model.layers.0.self_attn.o_proj": {"quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"},
        "model.layers.1.block_sparse_moe.experts": {"quant_algo": "NVFP4"},
        "lm_head": {"quant_algo": "W4A16_NVFP4"},
        "mtp.layers.0.mlp": {"quant_algo": "FP8"},
    }
    own = {"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}}
    shapes(MIXTRAL)
    (tmp_path / "tiny/hf_quant_config.json").write_text(json.dumps(own))
    rows = shapes(MIXTRAL).rows
    assert [
        (r["label"], r["dtype"], r["b_dtype"], r["count"])
        for r in rows
        if r["b_dtype"] != "float16"
    ] == [
        ("o", "float8_e4m3fn", "float8_e4m3fn", 1),
        ("expert_gate_up", "nvfp4", "nvfp4", 1),
        ("expert_down", "nvfp4", "nvfp4", 1),
        ("lm_head", "float16", "nvfp4", 1),
    ]


def test_the_experts_of_a_layer_have_one_scheme(shapes):
    def sparing(experts):
        names = [f"model.layers.1.block_sparse_moe.experts.{i}.w2" for i in experts]
        return with_scheme({"quant_method": "fp8", "ignored_layers": names}, MIXTRAL)

    assert types_by_label(shapes(sparing(range(8))))["expert_down"]["float16"] == 1
    assert "experts 0 and 3 of layer 1" in shapes(sparing([3]), code=2).err


def test_an_exception_that_fits_nothing_is_named(shapes):
    names = [
        "model.visual.*",
        "model.layers.0.input_layernorm",
        "model.layers.3.mlp",
        "blocks.0.ff",
    ]
    err = shapes(with_scheme({"quant_method": "fp8", "ignored_layers": names})).err
    assert '1 of its exceptions names no matrix of the cases: "blocks.0.ff"' in err


def test_bitsandbytes(shapes):
    method = {"quant_method": "bitsandbytes", "llm_int8_skip_modules": ["o_proj"]}
    nf4 = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": "bfloat16"}
    result = shapes(with_scheme({**method, **nf4}))
    found = by_label(result, "dtype", "b_dtype", "group_size")
    assert found["down"] == ("bfloat16", "int4", 64) and found["o"] == ("float16", "float16", None)
    assert result.rows[0]["workload"]["name"] == "tiny decode, nf4 weights as int4"
    found = by_label(shapes(with_scheme({**method, "load_in_8bit": True})), "dtype")
    assert (found["down"], found["o"], found["lm_head"]) == (("int8",), ("float16",), ("float16",))


@pytest.mark.parametrize(
    "folder, quantised",
    [
        ("Qwen--Qwen3-32B-FP8-Static-PerTensor", {"float8_e4m3fn": "qkv o gate_up down"}),
        ("moonshotai--Kimi-K2.5", {"int4": "expert_gate_up expert_down"}),
        ("nvidia--Qwen3-235B-A22B-NVFP4", {"nvfp4": "qkv o expert_gate_up expert_down"}),
        (
            "nvidia--Qwen3.6-35B-A3B-NVFP4",
            {
                "float8_e4m3fn": "qkv o linear_qkvz linear_out",
                "nvfp4": "shared_gate_up shared_down expert_gate_up expert_down lm_head",
            },
        ),
        (
            "deepseek-ai--DeepSeek-V4-Flash",
            {
                "float8_e4m3fn": "q_a kv_a q_b index_q o_a o shared_gate_up shared_down",
                "mxfp4": "expert_gate_up expert_down",
            },
        ),
    ],
)
def test_real_checkpoints(gemmscope, folder, quantised):
    path, found = shared_data("workloads/models-2026") / folder, collections.defaultdict(list)
    for row in gemmscope("shapes", path, "--format=jsonl").rows:
        if row["b_dtype"] not in ("bfloat16", "float32"):
            found[row["b_dtype"]].append(row["label"])
    assert {dtype: " ".join(labels) for dtype, labels in found.items()} == quantised


@pytest.mark.parametrize(
    "name, types, said",
    [
        ("fp8", ("float8_e4m3fn", "float8_e4m3fn", None), "float8_e4m3fn"),
        ("FP8-W8A16", ("float16", "float8_e4m3fn", "none"), "float8_e4m3fn-w8a16"),
        ("int8", ("int8", "int8", None), "int8"),
        ("int4", ("float16", "int4", "none"), "int4"),
        ("nvfp4", ("nvfp4", "nvfp4", None), "nvfp4"),
        ("mxfp4", ("float16", "mxfp4", "none"), "mxfp4"),
        ("mxfp4-w4a4", ("mxfp4", "mxfp4", None), "mxfp4-w4a4"),
        ("q4_k", ("float32", "q4_k", "int8"), "q4_k"),
    ],
)
def test_quantize_replaces_the_scheme_and_spares_routers_and_the_head(shapes, name, types, said):
    model = with_scheme({"quant_method": "aqlm"}, {**MIXTRAL, "intermediate_size": 512})
    result = shapes(model, "--quantize", name)
    found = by_label(result, "dtype", "b_dtype", "act_quant")
    assert found["qkv"] == found["expert_down"] == types
    assert found["router"] == found["lm_head"] == ("float16", "float16", None)
    assert result.rows[0]["workload"]["name"] == f"tiny decode, quantised to {said}"


def test_quantize_keeps_a_checkpoint_that_has_the_type_already(shapes):
    model = with_scheme({"quant_method": "mxfp4"}, MIXTRAL)
    assert by_label(shapes(model, "--quantize=mxfp4"), "b_dtype") == by_label(
        shapes(model), "b_dtype"
    )
    assert by_label(shapes(model, "--quantize=mxfp4-w4a16"), "b_dtype")["qkv"] == ("mxfp4",)


def test_quantize_makes_a_step_of_each_type(shapes):
    rows = shapes(with_scheme(AWQ), "--quantize", "bf16,fp8", "--tokens", "1,2").rows
    assert [(r["workload"]["name"], r["m"], r["dtype"]) for r in rows if r["label"] == "down"] == [
        (f"tiny decode, {how} {dtype}", m, dtype)
        for how, dtype in [("unquantised in", "bfloat16"), ("quantised to", "float8_e4m3fn")]
        for m in (1, 2)
    ]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--quantize=int3"], "expected a type"),
        (["--quantize=int4-w4a4"], "expected a type"),
        (["--quantize=bf16-w16a16"], "expected a type"),
        (["--quantize=fp8,e4m3"], "each type once"),
        (["--quantize=fp8", "--dtype=bf16"], "either --quantize"),
        (["--quantize=int4"], "see --group-size"),
        (["--quantize=q4_k"], "its block size, 256"),
    ],
)
def test_a_quantize_that_makes_no_sense(shapes, flags, message):
    assert message in shapes(LLAMA, *flags, code=2).err
