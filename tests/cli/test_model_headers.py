"""Cases from the headers of GGUF and safetensors files, which their own libraries write."""

import gzip
import json
import random
import struct

import gguf
import ml_dtypes
import numpy as np
import pytest
from models import LLAMA, MIXTRAL, by_label, sizes
from safetensors.numpy import save_file

Q = gguf.GGMLQuantizationType
BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn


@pytest.fixture
def shapes(gemmscope):
    return lambda *arguments, code=0: gemmscope("shapes", *arguments, "--format=jsonl", code=code)


def write_gguf(path, tensors, split=0, **metadata):
    writer = gguf.GGUFWriter(path, "llama", split_max_tensors=split)
    for key, value in metadata.items():
        writer.add_uint32(f"llama.{key.replace('__', '.')}", value)
    writer.add_token_list([f"token{i}" for i in range(100)])
    writer.add_array("nested", [[1.5, 2.5], [3.5]])
    for name, (shape, kind) in tensors.items():
        stored = np.zeros(gguf.quant_shape_to_byte_shape(shape, kind), np.uint8)
        writer.add_tensor(name, stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_model(down=Q.Q6_K):
    tensors = {"token_embd.weight": ((100, 256), Q.Q6_K), "output_norm.weight": ((256,), Q.F32)}
    for layer in range(2):
        for name, tensor in {
            "attn_norm.weight": ((256,), Q.F32),
            "attn_q.weight": ((256, 256), Q.Q4_K),
            "attn_k.weight": ((64, 256), Q.Q8_0),
            "attn_v.weight": ((64, 256), Q.Q6_K if layer else Q.Q4_0),
            "attn_output.weight": ((256, 256), Q.F16),
            "ssm_conv1d.weight": ((256, 4), Q.F32),
            "ssm_a": ((16, 256), Q.F32),
            "ssm_out.weight": ((256, 32), Q.BF16),
            "ffn_gate_inp.weight": ((4, 256), Q.F32),
            "ffn_up_exps.weight": ((4, 512, 256), Q.MXFP4),
            "ffn_up_exps.bias": ((4, 512), Q.F32),
            "ffn_down_exps.weight": ((4, 256, 512), down),
        }.items():
            tensors[f"blk.{layer}.{name}"] = tensor
    return tensors


GGUF_SIZES = dict(
    expert_used_count=2, embedding_length=256, attention__head_count=8, attention__head_count_kv=2
)


@pytest.fixture
def tiny_gguf(tmp_path):
    write_gguf(tmp_path / "tiny.gguf", gguf_model(), **GGUF_SIZES)
    return tmp_path / "tiny.gguf"


def test_gguf_gives_each_tensor_with_its_own_type(shapes, tiny_gguf):
    result = shapes(tiny_gguf, "--tokens", 3)
    keys = ("label", "m", "n", "k", "groups", "count", "dtype", "b_dtype", "act_quant")
    assert [tuple(row[key] for key in keys) for row in result.rows] == [
        ("q", 3, 256, 256, 1, 2, "float32", "q4_k", "int8"),
        ("k", 3, 64, 256, 1, 2, "float32", "q8_0", "int8"),
        ("v", 3, 64, 256, 1, 1, "float32", "q4_0", "int8"),
        ("v", 3, 64, 256, 1, 1, "float32", "q6_k", "int8"),
        ("o", 3, 256, 256, 1, 2, "float16", "float16", None),
        ("router", 3, 4, 256, 1, 2, "float32", "float32", None),
        ("expert_up", 6, 512, 256, 4, 2, "float32", "mxfp4", "int8"),
        ("expert_down", 6, 256, 512, 4, 2, "float32", "q6_k", "int8"),
        ("ssm_out", 3, 256, 32, 1, 2, "bfloat16", "bfloat16", None),
        ("lm_head", 3, 100, 256, 1, 1, "float32", "q6_k", "int8"),
    ]
    assert result.rows[0]["workload"]["name"] == "tiny decode"
    for said in ("embeddings: token_embd", "convolutions: blk.#.ssm_conv1d", "weight: blk.#.ssm_a"):
        assert said in result.err
    assert "vectors: output_norm, blk.#.attn_norm and more (5 tensors)" in result.err


def test_a_gguf_model_runs(gemmscope, tiny_gguf):
    rows = gemmscope.measure(tiny_gguf, "--provider", "native").rows
    assert len(rows) == 10 and {row["status"] for row in rows} == {"ok"}


def test_a_type_that_no_case_has_leaves_the_step_incomplete(shapes, tmp_path):
    write_gguf(tmp_path / "q5.gguf", gguf_model(down=Q.Q5_K), **GGUF_SIZES)
    result = shapes("q5.gguf")
    assert "2 with weights in q5_k" in result.err and result.rows[0]["workload"]["unread"] == 2
    found = by_label(shapes("q5.gguf", "--quantize", "q4_0"), "b_dtype")
    assert (found["expert_down"], found["lm_head"]) == (("q4_0",), ("q6_k",))


def test_every_type_of_ggml_has_its_size(gemmscope, tmp_path):
    # ggml's Q8_1 has two float16 beside its 32 codes, and the library counts two float32.
    for kind in set(Q) - {Q.Q8_1}:
        tensors = {"output.weight": ((256, 256), Q.F32), "blk.0.ffn_up.weight": ((256, 256), kind)}
        write_gguf(tmp_path / "one.gguf", tensors)
        gemmscope("shapes", "one.gguf", "--output", "one.json", "--overwrite")
        (weights,) = json.loads((tmp_path / "one.json").read_text())["model_weights"]["splits"]
        block, size = gguf.GGML_QUANT_SIZES[kind]
        assert weights["bytes"] / 256**2 - 4 == pytest.approx(size / block, abs=1e-4), kind


def test_the_header_alone_is_enough(shapes, tiny_gguf, tmp_path):
    whole, data = shapes(tiny_gguf).rows, tiny_gguf.read_bytes()
    header = data[: gguf.GGUFReader(tiny_gguf).data_offset]
    (tmp_path / "tiny.gguf.gz").write_bytes(gzip.compress(header))
    assert shapes("tiny.gguf.gz").rows == whole
    tiny_gguf.write_bytes(header)
    assert shapes(tiny_gguf).rows == whole
    tiny_gguf.write_bytes(header[:-100])
    assert "ends within its header" in shapes(tiny_gguf, code=2).err


def test_any_shard_of_a_gguf_model_gives_all_of_it(shapes, tiny_gguf, tmp_path):
    (tmp_path / "split").mkdir()
    write_gguf(tmp_path / "split/tiny.gguf", gguf_model(), split=10, **GGUF_SIZES)
    first, second, third = sorted((tmp_path / "split").iterdir())
    assert shapes(second).rows == shapes("split").rows == shapes(tiny_gguf).rows
    third.unlink()
    result = shapes(first)
    assert "1 of its 3 files is missing" in result.err and result.rows[0]["workload"]["unread"]
    write_gguf(tmp_path / "split/other.gguf", gguf_model())
    assert "several models" in shapes("split", code=2).err


def test_tensor_parallelism_needs_to_know_each_tensor(shapes, tiny_gguf, tmp_path):
    assert 'splits its "ssm_out"' in shapes(tiny_gguf, "--tp", 2, code=2).err
    plain = {name: (shape, Q.F16) for name, (shape, _) in gguf_model().items() if "ssm" not in name}
    write_gguf(tmp_path / "plain.gguf", plain, **GGUF_SIZES)
    found = by_label(shapes("plain.gguf", "--tp", 4), "n", "k")
    assert (found["q"], found["k"], found["o"]) == ((64, 256), (32, 256), (256, 64))


def llama_tensors(experts=0):
    shapes = {"model.embed_tokens": (1001, 256), "lm_head": (1001, 256), "model.norm": (256,)}
    block = {"q_proj": (256, 256), "k_proj": (64, 256), "v_proj": (64, 256), "o_proj": (256, 256)}
    layer = {f"self_attn.{name}": shape for name, shape in block.items()}
    up, down = (704, 256), (256, 704)
    if not experts:
        layer |= {"mlp.gate_proj": up, "mlp.up_proj": up, "mlp.down_proj": down}
    for i in range(experts):
        layer["block_sparse_moe.gate"] = (experts, 256)
        for name, shape in {"w1": up, "w2": down, "w3": up}.items():
            layer[f"block_sparse_moe.experts.{i}.{name}"] = shape
    shapes |= {f"model.layers.{i}.{name}": s for i in range(3) for name, s in layer.items()}
    return {f"{name}.weight": np.zeros(shape, np.float16) for name, shape in shapes.items()}


def write_shards(folder, tensors, config=None):
    folder.mkdir()
    names = {name: f"model-0000{i % 3 + 1}-of-00003.safetensors" for i, name in enumerate(tensors)}
    for file in set(names.values()):
        save_file({name: tensors[name] for name in names if names[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))
    if config:
        (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("config, experts", [(LLAMA, 0), (MIXTRAL, 8)])
def test_safetensors_give_the_cases_of_their_config(shapes, tmp_path, config, experts):
    write_shards(tmp_path / "tiny", llama_tensors(experts), config)
    for flags in ([], ["--tp=4", "--phase=prefill"], ["--quantize=fp8"]):
        expected = shapes("tiny/config.json", *flags).rows
        for name in ("", "model.safetensors.index.json", "model-00002-of-00003.safetensors"):
            assert shapes(f"tiny/{name}", *flags).rows == expected


def test_a_folders_weights_outrank_its_config_while_they_are_whole(shapes, tmp_path):
    write_shards(tmp_path / "tiny", llama_tensors(), {**LLAMA, "torch_dtype": None})
    assert {row["dtype"] for row in shapes("tiny").rows} == {"float16"}
    (tmp_path / "tiny/model-00002-of-00003.safetensors").unlink()
    result = shapes("tiny")
    assert "from config.json" in result.err and sizes(result)[0] == ("qkv", 1, 384, 256, 3)
    (tmp_path / "tiny/config.json").write_text('{"model_type": "novel"}')
    result = shapes("tiny")
    assert "model-00002-of-00003" in result.err and result.rows[0]["workload"]["unread"]


def test_experts_need_their_number_for_a_token(shapes, tmp_path):
    write_shards(tmp_path / "tiny", llama_tensors(8))
    assert "--experts-per-token" in shapes("tiny", code=2).err
    found = by_label(shapes("tiny", "--experts-per-token", 3), "m", "n", "groups")
    assert found["expert_gate_up"] == (3, 1408, 8)


def test_what_is_no_gemm_is_named(shapes, tmp_path):
    tensors = llama_tensors() | {
        name: np.zeros(shape, np.float16)
        for name, shape in {
            "model.visual.blocks.0.attn.qkv.weight": (96, 32),
            "model.layers.3.self_attn.q_proj.weight": (256, 256),
            "model.layers.0.mixer.conv1d.weight": (256, 1, 4),
            "model.layers.0.mixer.A_log": (256, 16),
            "model.layers.0.mixer.x_proj.weight": (48, 256),
            "model.layers.0.self_attn.q_norm.weight": (8, 32),
            "time_embedding.weight": (32, 16),
            "time_embedding.bias": (32,),
        }.items()
    }
    write_shards(tmp_path / "tiny", tensors, {**LLAMA, "num_nextn_predict_layers": 1})
    result = shapes("tiny")
    found = by_label(result, "n", "k", "count")
    assert found.pop("mixer.x_proj") == (48, 256, 1) and found.pop("time_embedding") == (32, 16, 1)
    assert found == by_label(shapes("tiny/config.json"), "n", "k", "count")
    for said in ("sound: model.visual", "prediction: model.layers.#.self_attn.q_proj", "A_log"):
        assert said in result.err
    assert "unread" not in result.rows[0]["workload"]


def test_a_decoder_without_a_head_is_no_encoder(shapes, tmp_path):
    tensors = llama_tensors()
    del tensors["lm_head.weight"]
    write_shards(tmp_path / "tiny", tensors, {**LLAMA, "tie_word_embeddings": False})
    result = shapes("tiny")
    assert result.rows[0]["workload"]["name"] == "tiny decode" and "has no lm_head" in result.err


def test_a_network_of_convolutions_has_no_whole_total(shapes, tmp_path):
    tensors = {"conv1.weight_v": (64, 3, 7, 7), "fc.weight": (10, 64)}
    save_file(
        {n: np.zeros(s, np.float32) for n, s in tensors.items()}, tmp_path / "net.safetensors"
    )
    assert shapes("net.safetensors").row["workload"]["unread"] == 1


N, K = 384, 512
CT_INT4 = {
    "quant_method": "compressed-tensors",
    "config_groups": {
        "g": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int", "group_size": 32}}
    },
}
ZEROS_AND_SCALES = {"qzeros": ((K // 64, N // 8), "i4"), "scales": ((K // 64, N), "f2")}
NVFP4 = {"weight": ((N, K // 2), "u1"), "weight_scale": ((N, K // 16), FP8)}
WORDS = {"weight_packed": ((N, K // 8), "i4"), "weight_scale": ((N, K // 32), BF16)}
E4M3 = "float8_e4m3fn"


def write_module(folder, parts, config=None):
    tensors = {f"layers.0.mlp.up_proj.{name}": np.zeros(*part) for name, part in parts.items()}
    save_file(tensors | {"norm.weight": np.zeros(K, BF16)}, folder / "one.safetensors")
    if config:
        (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    "parts, config, types",
    [
        ({"qweight": ((K, N // 8), "i4"), **ZEROS_AND_SCALES}, None, ("int4", None, 64)),
        ({"qweight": ((K // 8, N), "i4"), **ZEROS_AND_SCALES}, None, ("int4", None, 64)),
        (WORDS, {"quantization_config": CT_INT4}, ("int4", None, 32)),
        (
            {"weight": ((N, K // 4), "u4"), "scales": ((N, K // 64), BF16)},
            {"quantization": {"bits": 8, "group_size": 64}},
            ("int8", None, 64),
        ),
        (NVFP4, None, ("nvfp4", None, None)),
        ({**NVFP4, "input_scale": ((), "f4")}, None, ("nvfp4", "block16", None)),
        (
            {"weight": ((N, K // 2), "i1"), "scale": ((N, K // 32), "u1")},
            None,
            ("mxfp4", None, None),
        ),
        ({"weight": ((N, K), FP8), "weight_scale": ((), "f4")}, None, (E4M3, "tensor", None)),
        ({"weight": ((N, K), FP8), "weight_scale": ((N, 1), "f4")}, None, (E4M3, "row", None)),
        (
            {"weight": ((N, K), FP8), "weight_scale_inv": ((3, 4), "f4")},
            None,
            (E4M3, "block128", None),
        ),
        (
            {"weight": ((N, K), FP8), "weight_scale": ((N, K // 32), "u1")},
            None,
            ("mxfp8", "block32", None),
        ),
        ({"weight": ((N, K), "i1"), "SCB": ((N,), "f4")}, None, ("int8", None, None)),
    ],
)
def test_quantised_safetensors_are_unpacked(shapes, tmp_path, parts, config, types):
    write_module(tmp_path, parts, config)
    row = shapes("one.safetensors").row
    assert (row["n"], row["k"]) == (N, K)
    assert (row["b_dtype"], row["scaling"], row["group_size"]) == types
    weights_alone = types[0] != "int8" and not types[1] or types[2]
    assert row["dtype"] == ("bfloat16" if weights_alone else types[0])


@pytest.mark.parametrize(
    "parts, message",
    [
        (WORDS, "how many bits"),
        ({"weight": ((N * K // 2, 1), "u1"), "weight.absmax": ((64,), "f4")}, "bitsandbytes"),
        ({"weight": ((N, K // 2), "u1")}, "not known"),
        ({"weight": ((N, K), FP8), "weight_scale_inv": ((6, 8), "f4")}, "not 128 by 128"),
    ],
)
def test_a_packing_that_is_not_clear_is_never_guessed(shapes, tmp_path, parts, message):
    write_module(tmp_path, parts)
    assert message in shapes("one.safetensors", code=2).err


def test_gpt_oss_keeps_its_experts_in_blocks(shapes, tmp_path):
    parts = {
        "gate_up_proj_blocks": (4, 128, 3, 16),
        "gate_up_proj_scales": (4, 128, 3),
        "down_proj_blocks": (4, 96, 2, 16),
        "down_proj_scales": (4, 96, 2),
    }
    tensors = {f"layers.0.mlp.experts.{n}": np.zeros(s, np.uint8) for n, s in parts.items()}
    tensors["layers.0.mlp.experts.down_proj_bias"] = np.zeros((4, 96), BF16)
    save_file(tensors, tmp_path / "oss.safetensors")
    found = by_label(
        shapes("oss.safetensors", "--experts-per-token=2"), "n", "k", "groups", "b_dtype"
    )
    assert found == {"expert_gate_up": (128, 96, 4, "mxfp4"), "expert_down": (96, 64, 4, "mxfp4")}


def as_safetensors(header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


def gguf_start(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


KEY = struct.pack("<Q", 1) + b"k"


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.gguf", gguf_start(2**60, 0), "tensors, and the limit"),
        ("a.gguf", gguf_start(0, 2**60), "keys, and the limit"),
        ("a.gguf", gguf_start(0, 1) + struct.pack("<Q", 2**63), "bytes in a string"),
        ("a.gguf", gguf_start(0, 1) + KEY + struct.pack("<IIQ", 9, 10, 2**61), "items in an array"),
        ("a.gguf", gguf_start(0, 1) + KEY + b"\x09\0\0\0" + struct.pack("<IQ", 9, 1) * 9, "nested"),
        ("a.gguf", gguf_start(1, 0) + KEY + struct.pack("<IQQ", 2, 2**40, 2), "past the limits"),
        ("a.gguf", gguf_start(1, 0) + KEY + struct.pack("<IQI", 1, 32, 999), "type 999"),
        ("a.gguf", b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
        ("a.gguf", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.safetensors", b"<html>", "does not begin as"),
        ("a.safetensors", struct.pack("<Q", 2**39) + b"{}", "the limit is 100000000"),
        ("a.safetensors", struct.pack("<Q", 99) + b"{}", "ends within its header"),
        ("a.safetensors", as_safetensors({"w": {"dtype": "F16", "shape": [-1, 2]}}), "negative"),
        ("a.safetensors", as_safetensors({"w": {"dtype": "F16", "shape": "2x2"}}), "whole numbers"),
        ("a.safetensors", as_safetensors({}), "no GEMM found"),
        (
            "a.safetensors.index.json",
            b'{"weight_map": {"w": "../b.safetensors"}}',
            "its own folder",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_header_is_refused(shapes, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in shapes(name, code=2).err


def test_mutated_headers_are_read_or_refused(gemmscope, tiny_gguf, tmp_path):
    write_module(tmp_path, {"qweight": ((K, N // 8), "i4"), **ZEROS_AND_SCALES})
    chance = random.Random(1)
    for path, start, end in [(tiny_gguf, 1700, 3200), (tmp_path / "one.safetensors", 0, 400)]:
        data = path.read_bytes()[:4096]
        for _ in range(40):
            changed = bytearray(data)
            changed[chance.randrange(start, end)] = chance.choice(b"\x00\x01\xff.0189")
            path.write_bytes(changed)
            assert gemmscope.finish(gemmscope.start("shapes", path)).code in (0, 2)
