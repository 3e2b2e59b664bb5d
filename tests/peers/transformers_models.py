"""Builds models with transformers on the meta device, and writes down their weights.

Run by the Python of build/torch: transformers_models.py OUT CONFIG_OR_CLASS...

For each model, a folder under OUT gets a config.json, a model.safetensors that is only a header,
and gemms.json, which lists the GEMMs as [N, K, matrices, count]. A class gives two models: one with
the class's defaults and a config that states no size, and a small one whose sizes all differ.
"""

import collections
import json
import re
import struct
import sys
from pathlib import Path

import torch
import transformers
from transformers.core_model_loading import revert_weight_conversion

# fmt: off
SMALL = dict(
    hidden_size=384, d_model=384, dim=384, n_embd=384, vocab_size=1000, pad_token_id=0,
    intermediate_size=640, d_ff=640, hidden_dim=640, n_inner=640, decoder_ffn_dim=640,
    encoder_ffn_dim=896, intermediate_size_mlp=768, dense_intermediate_size=768, mlp_ratio=3,
    num_hidden_layers=7, n_layer=7, n_layers=7, num_layers=3, num_decoder_layers=2,
    encoder_layers=3, decoder_layers=2, num_attention_heads=12, n_head=12, n_heads=12, num_heads=12,
    encoder_attention_heads=12, decoder_attention_heads=12, num_key_value_heads=2, head_dim=48,
    d_kv=48, num_experts=5, num_local_experts=5, n_routed_experts=5, num_experts_per_tok=3,
    top_k_experts=3, moe_intermediate_size=128, shared_expert_intermediate_size=256,
    shared_intermediate_size=256, moe_shared_expert_intermediate_size=256, n_shared_experts=2,
    first_k_dense_replace=2, interleave_moe_layer_step=2, decoder_sparse_step=2, moe_latent_size=96,
    enable_moe_block=True, q_lora_rank=160, kv_lora_rank=96, qk_nope_head_dim=40,
    qk_rope_head_dim=16, v_head_dim=56, o_lora_rank=80, o_groups=3, index_n_heads=6,
    index_head_dim=32, hc_mult=3, linear_num_key_heads=2, linear_num_value_heads=6,
    linear_key_head_dim=24, linear_value_head_dim=40, mamba_num_heads=16, mamba_head_dim=24,
    n_groups=2, ssm_state_size=40, mamba_n_heads=16, mamba_n_groups=2, mamba_d_state=40,
    hidden_size_per_layer_input=24, vocab_size_per_layer_input=900, attention_k_eq_v=True,
    use_double_wide_mlp=True, feed_forward_proj="gated-gelu",
)
# What only some classes take, or need in order to show all their blocks.
MORE = {
    "DeepseekV4": dict(n_shared_experts=1),  # It ignores any other number.
    "Gemma4": dict(num_global_key_value_heads=1, global_head_dim=64, num_kv_shared_layers=1),
    "GlmMoeDsa": dict(index_topk_freq=3),
    "GraniteMoeHybrid": dict(layer_types=["mamba"] * 5 + ["attention"] * 2),
    "MiniMaxM3Sparse": dict(mlp_layer_types=["dense"] + ["sparse"] * 6,
                            layer_types=["full_attention"] * 2 + ["indexed_attention"] * 5),
    "NemotronH": dict(hybrid_override_pattern="ME*M-EM"),
}
# Without these, the class's defaults are no model that could run.
NEEDED = {
    "DeepseekV2": dict(num_experts_per_tok=6),
    "Glm4Moe": dict(head_dim=128),
    "Ministral": dict(head_dim=128),
    "NemotronH": dict(hybrid_override_pattern="ME*-"),
}
# Engines multiply these modules of one parent as one GEMM.
FUSED = [
    "q_proj k_proj v_proj", "query key value", "q_lin k_lin v_lin", "q k v", "gate_proj up_proj",
    "wi_0 wi_1", "in_proj_qkv in_proj_z", "in_proj_b in_proj_a",
]
# fmt: on
OTHER_TOWERS = re.compile(r"visual|vision|audio|multi_modal|image_embed")


def fused_name(name):
    parent, _, leaf = name.rpartition(".")
    if "compressor" in parent and leaf in ("kv_proj", "gate_proj"):
        return parent, "kv_gate"
    is_apart = "indexer" in parent or (
        parent.endswith(("encoder_attn", "EncDecAttention")) and leaf.startswith("q")
    )
    group = next((group for group in FUSED if leaf in group.split() and not is_apart), leaf)
    return parent, group


def matrices(model):
    """Yields each module's name, N, K, and how many matrices of that shape one call has."""
    for name, module in model.named_modules():
        kind = type(module).__name__
        if OTHER_TOWERS.search(name):
            continue
        if kind.endswith("Experts"):
            for leaf, weights in module.named_parameters():
                if weights.dim() == 3:
                    experts, n, k = weights.shape
                    if kind in ("Llama4TextExperts", "GptOssExperts", "Qwen3VLMoeTextExperts"):
                        n, k = (k, n) if is_k_by_n(module) else (n, k)
                    yield f"{name}.{leaf}", n, k, experts
        elif kind == "Conv1D":
            yield name, module.nf, module.nx, 1
        elif kind.endswith("GroupedLinear"):
            n, k = module.weight.shape
            yield name, n // module.n_groups, k, module.n_groups
        elif isinstance(module, torch.nn.Linear):
            yield name, *module.weight.shape, 1
        elif re.search("Router$|HyperConnection$|HyperHead$", kind):
            for weights in module.parameters(recurse=False):
                if weights.dim() == 2:
                    yield name, *weights.shape, 1


def is_k_by_n(experts):
    return experts.gate_up_proj.shape[2] == 2 * experts.down_proj.shape[1]


def gemms(model):
    widths = collections.Counter()
    for name, n, k, copies in matrices(model):
        widths[fused_name(name), k, copies] += n
    counts = collections.Counter((n, k, copies) for (_, k, copies), n in widths.items())
    return [[*gemm, count] for gemm, count in counts.items()]


def write_header(path, tensors):
    header = {
        name: {"dtype": "BF16", "shape": list(tensor.shape), "data_offsets": [0, 0]}
        for name, tensor in tensors.items()
    }
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text)


def describe(folder, model_class, config, text, with_header=False):
    with torch.device("meta"):
        model = model_class(config)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(text)
    (folder / "gemms.json").write_text(json.dumps(gemms(model)))
    if with_header:
        tensors = revert_weight_conversion(model, dict(model.named_parameters()))
        write_header(folder / "model.safetensors", tensors)


def describe_class(out, name):
    model_class, family = getattr(transformers, name), re.sub("For[A-Z].*|Model$", "", name)
    config_class = model_class.config_class
    stated = {"architectures": [name], **NEEDED.get(family, {})}
    bare = json.dumps({"model_type": config_class.model_type, **stated})
    describe(out / name, model_class, config_class(**stated), bare)

    nested = getattr(config_class, "sub_configs", {}).get("text_config")
    fields = (nested or config_class).__dataclass_fields__
    sizes = {key: value for key, value in SMALL.items() if key in fields} | MORE.get(family, {})
    if "kv_lora_rank" in sizes:
        sizes["num_key_value_heads"] = sizes["num_attention_heads"]
    config = config_class(architectures=[name], **({"text_config": sizes} if nested else sizes))
    describe(out / f"{name}-small", model_class, config, config.to_json_string(), with_header=True)


def describe_config(out, path):
    stated = json.loads(path.read_text())
    if not hasattr(transformers, stated["architectures"][0]):
        stated = stated["text_config"]
    model_class = getattr(transformers, stated["architectures"][0])
    stated.pop("model_type")
    config = model_class.config_class(**stated)
    describe(out / path.parent.name, model_class, config, path.read_text())


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    for argument in sys.argv[2:]:
        if argument.endswith(".json"):
            describe_config(Path(sys.argv[1]), Path(argument))
        else:
            describe_class(Path(sys.argv[1]), argument)
