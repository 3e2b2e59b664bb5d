"""Small models, and ways to look at their cases."""

import json

LLAMA = {
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 704,
    "num_hidden_layers": 3,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 1001,
    "torch_dtype": "float16",
}
MIXTRAL = {**LLAMA, "model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}


def shapes_of(gemmscope, tmp_path):
    def of(model, *flags, code=0):
        (tmp_path / "tiny").mkdir(exist_ok=True)
        (tmp_path / "tiny/config.json").write_text(json.dumps(model))
        return gemmscope("shapes", "tiny", "--format", "jsonl", *flags, code=code)

    return of


def sizes(result):
    return [(r["label"], r["m"], r["n"], r["k"], r["count"]) for r in result.rows]


def by_label(result, *keys):
    return {r["label"]: tuple(r[key] for key in keys) for r in result.rows}
