"""Holds every family of models to the weights that transformers builds for it."""

import collections
import json
import struct
import subprocess

from conftest import ROOT, shared_data

CAUSAL = """Llama Mistral Ministral Ministral3 Mixtral Qwen2 Qwen2Moe Qwen3 Qwen3Moe Qwen3Next
    Qwen3_5 Qwen3_5Moe Llama4 Gemma Gemma2 Gemma3 Gemma4 Phi Phi3 Phi4Multimodal Phimoe GPTNeoX
    GptOss Starcoder2 DeepseekV2 DeepseekV3 DeepseekV32 DeepseekV4 Glm Glm4 Glm4Moe Glm4MoeLite
    GlmMoeDsa MiniMax MiniMaxM2 MiMoV2Flash NemotronH Granite GraniteMoe GraniteMoeShared
    GraniteMoeHybrid Olmo Olmo2 Olmo3 Olmoe Cohere Cohere2 SmolLM3"""
GENERATIVE = "Qwen2VL Qwen2_5_VL Qwen3VL Qwen3VLMoe MiniMaxM3Sparse T5 MT5 UMT5 Bart MBart Whisper"
OTHERS = """GPT2LMHeadModel BertModel BertForMaskedLM RobertaForMaskedLM XLMRobertaModel
    CamembertModel MPNetModel DistilBertForMaskedLM ModernBertForMaskedLM ViTModel Dinov2Model
    Dinov2WithRegistersModel T5EncoderModel Qwen3Model"""
CLASSES = [
    *(f"{family}ForCausalLM" for family in CAUSAL.split()),
    *(f"{family}ForConditionalGeneration" for family in GENERATIVE.split()),
    *OTHERS.split(),
]


def build_models(folder, sources):
    script = ROOT / "tests/peers/transformers_models.py"
    subprocess.run([ROOT / "build/torch/bin/python", script, folder, *sources], check=True)


def forward_rows(gemmscope, path):
    """Training is the phase in which an encoder and its decoder both run."""
    result = gemmscope("shapes", path, "--phase=train", "--tokens=2", "--format=jsonl")
    return [row for row in result.rows if not row["label"].endswith(("_dgrad", "_wgrad"))]


def differences(gemmscope, path, folder):
    counts = collections.Counter()
    for row in forward_rows(gemmscope, path):
        counts[row["n"], row["k"], row["groups"] * row["batch"]] += row["count"]
    for *gemm, count in json.loads((folder / "gemms.json").read_text()):
        counts[tuple(gemm)] -= count
    return {gemm: excess for gemm, excess in counts.items() if excess}


def module_names(weights):
    data = weights.read_bytes()
    header = json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])
    return [name.removesuffix(".weight") for name, t in header.items() if len(t["shape"]) > 1]


def still_quantised(gemmscope, folder):
    """A checkpoint's list of exceptions has its own names for modules."""
    config = json.loads((folder / "config.json").read_text())
    exceptions = module_names(folder / "model.safetensors")
    config["quantization_config"] = {"quant_method": "fp8", "modules_to_not_convert": exceptions}
    (folder / "spared.json").write_text(json.dumps(config))
    return [r["label"] for r in forward_rows(gemmscope, folder / "spared.json") if r["scaling"]]


# One test builds them all, as starting transformers takes longer than building many.
def test_every_family_has_the_weights_that_transformers_builds(gemmscope, tmp_path):
    build_models(tmp_path, CLASSES)
    faults = {}
    for name in CLASSES:
        usual, small = tmp_path / name, tmp_path / f"{name}-small"
        faults[name, "defaults"] = differences(gemmscope, usual, usual)
        faults[name, "config"] = differences(gemmscope, small / "config.json", small)
        faults[name, "header"] = differences(gemmscope, small / "model.safetensors", small)
        faults[name, "exceptions"] = still_quantised(gemmscope, small)
    assert {where: fault for where, fault in faults.items() if fault} == {}


def test_todays_models_have_the_weights_that_transformers_builds(gemmscope, tmp_path):
    configs = sorted(shared_data("workloads/models-2026").glob("*/config.json"))
    build_models(tmp_path, configs)
    faults = {
        c.parent.name: differences(gemmscope, c.parent, tmp_path / c.parent.name) for c in configs
    }
    assert len(faults) >= 14 and {name: fault for name, fault in faults.items() if fault} == {}
