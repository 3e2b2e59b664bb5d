"""`plan`: memory, time and cost of serving a model, and the choice among set-ups."""

import json
import re
import statistics

import pytest
from conftest import read_rows, shared_data

LLAMA_70B = {
    "model_type": "llama",
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 80,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}
DEEPSEEK = {
    "model_type": "deepseek_v3",
    "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
}
PARTS = ["gemm_ms", "expert_ms", "attention_ms", "all_reduce_ms", "layer_ms"]


@pytest.fixture
def plan(gemmscope, tmp_path):
    def run(*flags, model=LLAMA_70B, target="h100-sxm", form="jsonl", code=0):
        (tmp_path / "m.json").write_text(json.dumps(model))
        return gemmscope("plan", "m.json", "--target", target, "--format", form, *flags, code=code)

    return run


def one(plan, tp, sequences, *flags, quantize="checkpoint", **options):
    return plan(
        f"--tp={tp}", f"--sequences={sequences}", f"--quantize={quantize}", *flags, **options
    ).row


def words(text):
    return " ".join(text.split())


def test_memory_is_the_weights_and_each_sequence_at_its_longest(plan):
    row = one(plan, 8, 256, "--prompt-tokens=4000", "--output-tokens=500")
    sequence = 4500 * 80 * 2 * 128 * 2 / 1e9
    assert row["weights_gb"] == pytest.approx(70.552 * 2 / 8, rel=1e-4)
    assert row["memory_gb"] == pytest.approx(row["weights_gb"] + 256 * sequence)
    assert row["most_sequences"] == (80 - row["weights_gb"]) // sequence and row["fits"]
    # The cache is read at its mean length, and no faster than the memory can.
    least_ms = 256 * sequence * 4250 / 4500 / 3352 * 1e3
    assert least_ms < row["attention_ms"] < 1.3 * least_ms


@pytest.mark.parametrize(
    "model, tp, flags, sequence_bytes",
    [
        # With more devices than KV heads, each still has one.
        (LLAMA_70B, 16, [], 2048 * 80 * 256 * 2),
        (LLAMA_70B, 8, ["--kv-dtype=fp8"], 2048 * 80 * 256),
        # Every device has all of the latents, in FP8 beside quantised weights.
        (DEEPSEEK, 16, [], 2048 * 61 * 576),
        ({"model_type": "gpt_oss"}, 8, [], 18 * (2048 + 128) * 128 * 2),
        # 12 layers of attention, and 36 of a state in float32.
        ({"model_type": "qwen3_next"}, 2, [], 2048 * 12 * 512 * 2 + 36 * (2**19 + 3 * 8192) * 2),
    ],
)
def test_each_kind_of_cache(plan, model, tp, flags, sequence_bytes):
    assert one(plan, tp, 1, *flags, model=model)["cache_gb"] == pytest.approx(sequence_bytes / 1e9)


def test_sparse_attention_reads_only_the_chosen_tokens(plan):
    def attention_ms(model_type):
        model = {**DEEPSEEK, "model_type": model_type}
        return one(plan, 8, 1, "--prompt-tokens=100000", model=model, target="b200")["attention_ms"]

    # An indexer's key has 128 elements and a latent 576.
    assert 128 / 576 < attention_ms("deepseek_v32") / attention_ms("deepseek_v3") < 0.5


def test_the_parts_add_up_and_the_cost_follows_from_them(plan):
    row = one(plan, 4, 32, "--price=h100-sxm=$2.50", model={"model_type": "mixtral"})
    assert min(row[part] for part in PARTS) > 0
    assert row["step_ms"] == pytest.approx(sum(row[part] for part in PARTS))
    assert row["tpot_ms"] == pytest.approx(row["step_ms"] + row["other_prefills_ms"])
    assert row["other_prefills_ms"] == pytest.approx(31 * row["prefill_ms"] / 1024, rel=0.1)
    request_s = (row["prefill_ms"] + 1024 * row["tpot_ms"]) / 1e3
    assert row["tokens_per_s"] == pytest.approx(32 * 1024 / request_s)
    assert row["tokens_per_s_per_user"] == pytest.approx(1000 / row["tpot_ms"])
    assert row["usd_per_million_tokens"] == pytest.approx(
        4 * 2.5 / 3600 / row["tokens_per_s"] * 1e6
    )
    alone = one(plan, 1, 1, model={"model_type": "llama"})
    assert alone["all_reduce_ms"] == alone["other_prefills_ms"] == 0
    assert alone["usd_per_million_tokens"] is None


def test_a_price_is_of_a_whole_chip(plan):
    row = one(plan, 4, 32, "--price=tpu-v7=6", target="tpu-v7")
    assert row["chips"] == 2 and row["tokens_per_s_per_chip"] == pytest.approx(
        row["tokens_per_s"] / 2
    )
    assert row["usd_per_million_tokens"] == pytest.approx(12 / 3600 / row["tokens_per_s"] * 1e6)


def test_all_reduces_beyond_the_links_take_the_network(plan):
    inside, outside = (one(plan, tp, 256)["all_reduce_ms"] for tp in (8, 16))
    assert outside > 3 * inside > 0
    assert one(plan, 16, 256, "--network=3200Gb/s")["all_reduce_ms"] < outside / 2


def test_dense_gemms_turn_compute_bound_near_the_ridge(plan):
    assert 295 < one(plan, 1, 1, target="h100-sxm")["compute_bound_from"] < 330


def test_what_does_not_fit_has_no_cost_and_is_never_recommended(plan):
    result = plan("--tp=1,2", "--quantize=bf16", "--sequences=1,4096", "--price=h100-sxm=2")
    assert [(r["fits"], r["recommended"]) for r in result.rows] == [
        (False, False),
        (False, False),
        (True, True),
        (False, False),
    ]
    unfit = [r for r in result.rows if not r["fits"]]
    assert {(r["tokens_per_s"], r["usd_per_million_tokens"]) for r in unfit} == {(None, None)}
    result = plan("--tp=1", "--quantize=bf16")
    assert "None of these set-ups holds" in words(result.err) and not result.row["recommended"]


def test_the_answer_is_the_cheapest_row_that_is_fast_enough(plan):
    prices = "--price=h100-sxm=2,b200=9"
    result = plan(prices, "--max-tpot=25ms", target="h100-sxm,b200")
    allowed = [r for r in result.rows if r["fits"] and r["tpot_ms"] <= 25]
    (chosen,) = [r for r in result.rows if r["recommended"]]
    assert chosen == min(allowed, key=lambda r: r["usd_per_million_tokens"])
    assert all(r["meets_max_tpot"] == (r["tpot_ms"] <= 25) for r in result.rows)
    table = plan(prices, "--max-tpot=25", target="h100-sxm,b200", form="table").out
    last = words(table.split("\n\n")[-1])
    assert last.startswith(
        f"Cheapest within 25 ms per token {chosen['tp']} x {chosen['target']} in "
        f"{chosen['weights']}, with {chosen['sequences']} sequences"
    )
    assert "None of these set-ups reaches 1 ms" in words(plan("--max-tpot=1").err)


def test_without_prices_the_answer_has_most_tokens_from_a_chip(plan):
    rows = plan(target="h100-sxm,tpu-v7").rows
    (chosen,) = [r for r in rows if r["recommended"]]
    assert chosen["tokens_per_s_per_chip"] == max(r["tokens_per_s_per_chip"] or 0 for r in rows)


def test_a_device_without_a_price_is_not_called_the_cheapest(plan):
    result = plan("--price=h100-sxm=100", target="h100-sxm,b200")
    assert {r["target"] for r in result.rows if r["recommended"]} == {"h100-sxm"}
    assert "b200 could not be ranked by cost" in words(result.err)


def test_the_sweep_chooses_types_and_sizes_for_each_device(plan):
    def set_ups(target, model):
        rows = plan(model=model, target=target).rows
        return {(r["weights"], r["tp"]) for r in rows if r["fits"]}

    assert {weights for weights, _ in set_ups("b200", LLAMA_70B)} == {"bf16", "fp8", "nvfp4"}
    assert {weights for weights, _ in set_ups("tpu-v6e", LLAMA_70B)} == {"bf16", "int8"}
    assert set_ups("h100-sxm", DEEPSEEK) == {("fp8", 16), ("fp8", 32)}
    assert {weights for weights, _ in set_ups("a100-sxm-80gb", DEEPSEEK)} == {"fp8-w8a16"}
    rows = plan("--tp=2", "--quantize=bf16").rows
    assert [r["sequences"] for r in rows] == [1, 2, 4, 8, 16, rows[0]["most_sequences"]]


def test_a_set_up_that_cannot_be_is_a_skipped_row(plan):
    rows = plan("--tp=3,8", "--quantize=fp8,nvfp4", "--sequences=8").rows
    assert [r["status"] for r in rows] == ["skipped", "ok", "skipped", "skipped"]
    assert "does not divide" in rows[0]["reason"] and "nvfp4-w4a16" in rows[3]["reason"]
    assert rows[0]["tpot_ms"] is None and list(rows[0]) == list(rows[1])
    assert "no set-up could be estimated" in plan("--quantize=nvfp4", code=4).err


def test_a_device_that_nobody_measured_says_so(plan):
    result = plan(target="mi300x")
    assert {r["basis"] for r in result.rows} == {"another device"}
    assert "rests on the device's datasheet alone" in words(result.err)
    assert "datasheet" not in plan().err


def test_a_type_that_nobody_measured_says_so(plan):
    result = plan("--tp=4", "--sequences=1", "--quantize=int4")
    assert result.row["basis"] == "another type" and "type was not measured" in words(result.err)
    assert one(plan, 4, 1, quantize="fp8")["basis"] == "measured servers"


def test_a_sequence_past_the_models_context_is_named(plan):
    model = {**LLAMA_70B, "max_position_embeddings": 2048}
    assert one(plan, 4, 1, model=model)["warnings"] is None
    row = one(plan, 4, 1, "--prompt-tokens=1025", model=model)
    assert row["warnings"] == "past its context of 2048 tokens"


def test_a_chip_of_two_devices_is_not_planned_as_one(plan):
    assert "Name the device" in plan(target="tpu-v7-chip", code=2).err


def test_numbers_in_a_config_may_be_text(plan):
    quantised = {"quant_method": "fp8", "weight_block_size": ["128", "128"]}
    as_text = {**DEEPSEEK, "moe_layer_freq": "1", "quantization_config": quantised}
    assert one(plan, 16, 1, model=as_text) == one(plan, 16, 1, model=DEEPSEEK)


def test_the_page_leads_with_the_answer_and_has_one_scale(plan, tmp_path):
    outputs = [f"--output=p.{kind}" for kind in ("html", "md", "csv")]
    result = plan("--price=h100-sxm=2,b200=5", *outputs, target="h100-sxm,b200")
    page = (tmp_path / "p.html").read_text()
    charts = page.split("<figure>")[1:]
    ticks = [re.findall(r'class="tick[^>]*>[^<]*', chart.split("</figure>")[0]) for chart in charts]
    assert len(charts) == 3 and ticks[0] == ticks[1] == ticks[2]
    assert page.index("Cheapest") < page.index("<table") and "nan" not in page.split("<body>")[1]
    title, _, answer, *_ = (tmp_path / "p.md").read_text().split("\n\n")
    assert title == "# Serving m: an estimate" and answer.startswith("**Cheapest:**")
    assert len(read_rows(tmp_path / "p.csv")) == len(result.rows)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--price=b200=3"], "not among the targets"),
        (["--price=h100-sxm=2,h100-sxm=3"], "two prices"),
        (["--price=h100-sxm=2,50"], "TARGET=USD_PER_HOUR"),
        (["--price=h100-sxm=-1"], "TARGET=USD_PER_HOUR"),
        (["--max-tpot=1s"], "milliseconds"),
        (["--sequences=1,024"], "ambiguous"),
        (["--kv-dtype=q4_0"], "fp8"),
    ],
)
def test_bad_flags(plan, flags, message):
    assert message in plan(*flags, code=2).err


def test_only_a_decoders_config_has_a_plan(plan, gemmscope):
    assert "has an encoder" in plan(model={"model_type": "t5"}, code=2).err
    assert "config.json" in gemmscope("plan", "m.gguf", "--target=b200", code=2).err
    assert "--target" in gemmscope("plan", "m.json", code=2).err


@pytest.mark.unsanitized
def test_measured_servers_are_within_the_stated_error(gemmscope):
    """The constants were fitted to these servers, so this only keeps the two in step."""
    groups, errors = {}, []
    for row in read_rows(shared_data("measured") / "serving.csv"):
        keys = ("model", "target", "weights", "prompt_tokens", "output_tokens")
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    for (model, target, weights, prompt, output), servers in groups.items():
        rows = gemmscope(
            "plan",
            shared_data("workloads") / f"models/{model}.json",
            *(f"--target={target}", f"--quantize={weights}", "--format=jsonl"),
            *(f"--prompt-tokens={prompt}", f"--output-tokens={output}"),
            *{f"--{key}={server[key]}" for server in servers for key in ("tp", "sequences")},
        ).rows
        times = {(str(r["tp"]), str(r["sequences"])): r["tpot_ms"] for r in rows}
        errors += [abs(times[s["tp"], s["sequences"]] / float(s["tpot_ms"]) - 1) for s in servers]
    deciles = statistics.quantiles(errors, n=10)
    assert len(errors) > 800 and deciles[4] < 0.10 and deciles[8] < 0.30
