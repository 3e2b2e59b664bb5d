"""Expected times in `roofline` and `report`, and calibration."""

import csv
import gzip
import json
import random
import statistics

import pytest
from conftest import BRIEF, shared_data
from invented import row, save
from pytest import approx
from test_models import LLAMA

BF16 = {"dtype": "bfloat16", "layout": "NT"}


@pytest.fixture
def expect(gemmscope, tmp_path):
    """Gives the rows for some cases, each a dictionary or just a shape in bfloat16."""

    def run(cases, *flags, **settings):
        cases = [c if isinstance(c, dict) else {"M.N.K": c, **BF16} for c in cases]
        labelled = [{**c, "label": str(i)} for i, c in enumerate(cases)]
        (tmp_path / "cases.json").write_text(
            json.dumps({"cases": labelled, "benchmark_settings": settings})
        )
        return gemmscope("roofline", "cases.json", "--format=jsonl", *flags).rows

    return run


def random_shapes(count, seed=1, most=(14, 14, 14), least=(0, 6, 6)):
    draw = random.Random(seed)
    return [
        [int(2 ** draw.uniform(*ends)) for ends in zip(least, most, strict=True)]
        for _ in range(count)
    ]


def width(r):
    return r["expected_high_us"] / r["expected_us"]


def test_on_every_device_the_band_holds_the_time_and_lies_above_the_floor(gemmscope, expect):
    known = [r["short_name"] for r in gemmscope("devices", "--known", "--format=jsonl").rows]
    kinds = [
        {"dtype": "bf16"},
        {"dtype": "f32"},
        {"dtype": "fp8"},
        {"dtype": "nvfp4"},
        {"dtype": "bf16", "b_dtype": "int8", "group_size": "none"},
        {"dtype": "bf16", "op": "grouped-gemm", "groups": 8},
    ]
    cases = [
        {"M.N.K": [m, n, k * 32], **kind}
        for kind in kinds
        for m, n, k in random_shapes(4, most=(12, 14, 9), least=(0, 6, 0))
    ]
    rows = [
        r
        for first in range(0, len(known), 64)
        for r in expect(cases, "--target", ",".join(known[first : first + 64]), cache="cold")
        if r["status"] == "ok" and r["peak_gbps"]
    ]
    assert len(rows) > 500
    for r in rows:
        assert r["floor_us"] * 0.999999 <= r["expected_low_us"] <= r["expected_us"], r
        assert r["expected_us"] < r["expected_high_us"] and "L2" not in r["expected_basis"], r


def errors(rows, times_us):
    return [abs(r["expected_us"] / us - 1) for r, us in zip(rows, times_us, strict=True)]


@pytest.mark.parametrize("target", ["h100-sxm", "b200", "a100-sxm-80gb"])
def test_the_times_match_real_measurements(expect, target):
    with gzip.open(shared_data("measured") / f"gemm-{target}.csv.gz", "rt") as lines:
        table = [r for r in csv.DictReader(lines) if r["dtype"] == "bfloat16"]
    sample = random.Random(2).sample(table, 1000)
    rows = expect([[int(r[size]) for size in "MNK"] for r in sample], "--target", target)
    times = [float(r["time_us"]) for r in sample]
    deciles = statistics.quantiles(errors(rows, times), n=10)
    assert deciles[4] < 0.08 and deciles[8] < 0.25
    pairs = zip(rows, times, strict=True)
    assert 720 < sum(r["expected_low_us"] <= us <= r["expected_high_us"] for r, us in pairs) < 880


def test_a_small_all_reduce_takes_its_latency(expect):
    # NCCL took 25.4 µs for 1 MiB on 8 H100s, and 2,111 µs for 512 MiB.
    flags = "--target=h100-sxm", "--shard=k", "--shards=8"
    small, large = expect([[64, 8192, 64], [32768, 8192, 64]], *flags)
    assert small["collective_us"] == approx(4.08, rel=0.01)
    assert small["expected_collective_us"] == approx(25.4, rel=0.1)
    assert large["expected_collective_us"] == approx(2111, rel=0.1)
    assert small["expected_total_us"] == approx(
        small["expected_us"] + small["expected_collective_us"]
    )
    assert small["expected_collective_basis"].startswith("fitted to h100-sxm")
    (far,) = expect([[64, 8192, 64]], *flags[:2], "--shards=16")
    assert far["expected_collective_basis"].startswith("borrowed")


def test_a_device_without_data_borrows_with_a_wider_band(expect):
    own, near, far = expect([[512, 8192, 8192]], "--target=h100-sxm,h100-pcie,mi300x")
    assert own["expected_basis"] == "fitted to h100-sxm's GEMMs in bfloat16"
    assert all(r["expected_basis"].startswith("borrowed from h100-sxm") for r in (near, far))
    assert width(own) < width(near) < width(far)


def test_changed_peaks_or_another_type_are_borrowed_too(expect, tmp_path):
    (tmp_path / "t.csv").write_text("name,bfloat16\nh100-sxm,500\n")
    (changed,) = expect([[512, 8192, 8192]], "--target=h100-sxm", "--device-table=t.csv")
    (weights,) = expect(
        [{"M.N.K": [8, 4096, 4096], **BF16, "b_dtype": "int4"}], "--target=h100-sxm"
    )
    assert all(r["expected_basis"].startswith("borrowed") for r in (changed, weights))


def test_quantising_a_is_a_term_of_its_own(expect):
    cases = [
        {"M.N.K": [m, 4096, 4096], "dtype": d} for d, m in [("bf16", 8), ("fp8", 8), ("fp8", 8192)]
    ]
    wide, short, long = expect(cases, "--target=h100-sxm")
    assert (
        0 == wide["quantise_us"] < short["quantise_us"] < long["quantise_us"] < long["expected_us"]
    )


def test_only_a_lone_case_may_stay_in_l2(gemmscope, expect, tmp_path):
    (warm,), (cold,) = (
        expect([[16, 1024, 2048]], "--target=l40s", cache=c) for c in ("warm", "cold")
    )
    assert "stay in L2" in warm["expected_basis"] and warm["expected_us"] < cold["expected_us"]
    (tmp_path / "l.csv").write_text("M,N,K,dtype,layout\n16,1024,2048,bf16,NT\n")
    in_step = gemmscope("roofline", "l.csv", "--target=l40s", "--format=jsonl").row
    assert in_step["expected_us"] == cold["expected_us"]
    assert "L2" not in gemmscope("roofline", "--target=tpu-v7", "--shape=128x8192x8192").out


def test_a_step_is_no_slower_than_a_larger_one_in_the_same_tile(gemmscope, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(LLAMA))
    flags = "--quantize=fp8", "--tokens=129,256", "--totals", "--format=jsonl"
    for target in "h100-sxm", "mi300x":
        odd, whole = gemmscope("roofline", "m.json", "--target", target, *flags).rows
        assert odd["step_ms"] <= whole["step_ms"]


def test_a_tiny_product_in_float32_is_not_held_up_by_idle_cores(expect):
    cases = [{"M.N.K": [1, 24, 16384], "dtype": dtype} for dtype in ("bf16", "f32")]
    narrow, wide = expect(cases, "--target=b200")
    assert wide["expected_us"] < 2 * narrow["expected_us"]


def test_gpt_oss_is_faster_on_a_b200_than_on_an_h100(gemmscope):
    model = shared_data("workloads") / "models/gpt-oss-120b.json"
    flags = "--tokens=16", "--target=b200,h100-sxm", "--totals", "--format=jsonl"
    b200, h100 = gemmscope("roofline", model, *flags).rows
    assert b200["step_ms"] < h100["step_ms"] / 2 and b200["borrowed_percent"] > 50
    assert h100["tokens_per_s"] == approx(16000 / h100["step_ms"])


# An invented device: 20 µs to launch, and then half of its peak or 70% of its bandwidth.
PEAKS = {"device": "Invented CPU", "peak_tflops": 2.0, "peak_gbps": 100.0, "provider": "mine"}


def invented_us(m, n, k, tflops=2.0, gbps=100.0):
    compute_us, memory_us = 2 * m * n * k / tflops / 0.5e6, 2 * (m * k + n * k + m * n) / gbps / 700
    return 20 + (compute_us**3 + memory_us**3) ** (1 / 3)


def calibration(device=PEAKS, count=24, **changes):
    shapes = random_shapes(count, seed=3, most=(12, 13, 13), least=(0, 8, 8))
    peaks = device["peak_tflops"], device["peak_gbps"]
    return [row(invented_us(*s, *peaks), *s, layout="NT", **{**device, **changes}) for s in shapes]


def test_a_calibration_predicts_other_shapes(expect, tmp_path):
    shapes = random_shapes(50, seed=4, most=(12, 13, 13), least=(0, 8, 8))
    rows = expect(shapes, "--calibration", save(tmp_path / "c.jsonl", *calibration()))
    assert max(errors(rows, [invented_us(*s) for s in shapes])) < 0.05
    assert rows[0]["device"] == "Invented CPU"
    assert (
        rows[0]["expected_basis"] == "fitted to the calibration's 24 shapes in bfloat16 NT on mine"
    )


def test_the_fastest_provider_counts_and_a_wrong_row_does_not(expect, tmp_path):
    slow = [{**r, "provider": "slow", "time_us": 3 * r["time_us"]} for r in calibration()]
    wrong = calibration(status="wrong", reason="planted", provider="cheat")
    (mixed,) = expect(
        [[64, 2048, 2048]],
        "--calibration",
        save(tmp_path / "c.jsonl", *slow, *wrong, *calibration()),
    )
    assert mixed["expected_us"] == approx(invented_us(64, 2048, 2048), rel=0.05)


def test_a_cpu_borrows_for_another_layout_and_for_no_other_type(expect, tmp_path):
    shape = {"M.N.K": [8, 2048, 2048], **BF16}
    cases = [shape, {**shape, "layout": "NN"}, {**shape, "b_dtype": "int4"}]
    own, layout, weights = expect(
        cases, "--calibration", save(tmp_path / "c.jsonl", *calibration())
    )
    assert layout["expected_basis"].startswith("borrowed") and width(layout) > width(own)
    assert weights["expected_us"] is None and weights["floor_us"] > 0


def test_a_calibration_of_a_known_device_serves_its_other_types_and_a_plan(
    gemmscope, expect, tmp_path
):
    tpu = {"device": "Google TPU v6e (Trillium)", "peak_tflops": 918.0, "peak_gbps": 1638.0}
    flag = "--calibration=" + save(tmp_path / "c.jsonl", *calibration(tpu))
    shape = {"M.N.K": [8, 2048, 2048], **BF16}
    own, other, h100, _ = expect([shape, {**shape, "dtype": "int8"}], flag, "--target=v6e,h100-sxm")
    assert own["expected_us"] == approx(invented_us(8, 2048, 2048, 918, 1638), rel=0.1)
    assert other["expected_basis"].startswith(
        "borrowed from the calibration's 24 shapes in bfloat16"
    )
    assert h100["expected_basis"].startswith("fitted to h100-sxm")
    (tmp_path / "m.json").write_text(json.dumps(LLAMA))
    setup = "plan", "m.json", "--tp=1", "--sequences=1", "--quantize=bf16", "--format=jsonl"
    calibrated, borrowed = gemmscope(*setup, flag).row, gemmscope(*setup, "--target=v6e").row
    assert (calibrated["basis"], borrowed["basis"]) == ("measured GEMMs", "another device")
    assert calibrated["gemm_ms"] > 4 * borrowed["gemm_ms"]


def test_a_plan_on_a_calibrated_cpu_needs_only_its_memory(gemmscope, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(LLAMA))
    (tmp_path / "t.csv").write_text("name,memory_gb\nInvented CPU,640\n")
    flags = "plan", "m.json", "--calibration", save(tmp_path / "c.jsonl", *calibration())
    assert "no rows in float16" in gemmscope(*flags, "--device-table=t.csv", code=4).err
    flags += ("--quantize=bf16",)
    assert "its memory_gb is not known" in gemmscope(*flags, code=4).err
    out = gemmscope(*flags, "--device-table=t.csv").out
    assert "GEMMs were measured but no server" in " ".join(out.split())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (calibration(count=5), "it needs 12"),
        (calibration(cache="warm"), "came from memory"),
        (calibration() + calibration({**PEAKS, "device": "Another"}), "two devices"),
        (calibration(settings={"threads": 1}) + calibration(settings={"threads": 2}), "threads"),
        ([row(100 + n, 1, 1024 + n, **PEAKS) for n in range(24)], "bound by compute"),
    ],
)
def test_a_calibration_that_cannot_tell_is_refused(gemmscope, tmp_path, rows, message):
    name = save(tmp_path / "c.jsonl", *rows)
    assert message in gemmscope("roofline", "--calibration", name, code=2).err


@pytest.mark.slow
def test_calibrate_measures_what_a_calibration_needs(gemmscope, expect):
    gemmscope("run", "--calibrate", *BRIEF, "--cache=cold", "--dtype=f32", "--output=c.csv")
    (r,) = expect([{"M.N.K": [8, 512, 512], "dtype": "f32", "layout": "NT"}], "--calibration=c.csv")
    assert r["expected_basis"] == "fitted to the calibration's 24 shapes in float32 NT on native"


@pytest.mark.parametrize("flag", ["--shape=8x8x8", "--cache=warm", "--op=topk-softmax"])
def test_calibrate_refuses_what_would_spoil_it(gemmscope, flag):
    assert "--calibrate" in gemmscope("run", "--calibrate", flag, code=2).err


def test_a_report_sets_a_gpu_against_its_usual_times(gemmscope, expect, tmp_path):
    shapes = [[m, 8192, 8192] for m in (1, 64, 1024, 4096)]
    usual = [r["expected_us"] for r in expect(shapes, "--target=h100-sxm", cache="cold")]

    def report(ratio, **changes):
        rows = [row(ratio * us, *s, **changes) for us, s in zip(usual, shapes, strict=True)]
        return gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out

    assert "| bfloat16 | 1.00 | 4 | 0 | 4 | 0 |" in report(1) and "than usual" not in report(1)
    assert "takes 1.50 times as long as is usual" in report(1.5)
    for other in {"timer": "host"}, {"device": "AMD MI300X"}, {"math": "float32"}:
        assert "usual" not in report(1.5, **other)
