"""Recorded times against the roof and against their replay, and the totals of steps."""

import csv
import json
import socket

import pytest
from conftest import BRIEF, ONE_THREAD, shared_data
from log_lines import lt
from pytest import approx
from torch_events import kernel, linked, op, torch_trace

H100 = {"kind": "GPU", "device": "NVIDIA H100 80GB HBM3"}
TFLOPS, GBPS = 989.4, 3352


def case(m, n, k, us, calls=1, **more):
    times = {"count": calls, "recorded_us": us, "recorded_total_us": us * calls}
    return {"M.N.K": [m, n, k], "dtype": "bf16", "layout": "NT", "workload": "w", **times, **more}


def floor_us(m, n, k):
    return max(2 * m * n * k / TFLOPS / 1e6, 2 * (m * k + n * k + m * n) / GBPS / 1e3)


def prose(text):
    return " ".join(text.split())


@pytest.fixture
def roofline(gemmscope, config):
    def run(*given, code=0, **recording):
        cases = [one for one in given if isinstance(one, dict)]
        flags = [one for one in given if isinstance(one, str)]
        name = config(*cases, recording=recording or H100)
        return gemmscope("roofline", name, "--format=jsonl", *flags, code=code)

    return run


def test_a_real_gpu_profile_is_ranked_with_no_flag(gemmscope):
    profile = shared_data("traces") / "gpu_h100_kineto.json.gz"
    out = prose(gemmscope("roofline", profile).out)
    assert out.startswith("Where gpu_h100_kineto.json.gz loses time on NVIDIA H100 SXM5")
    assert "GEMMs are 63.9% of the 309.4 us" in out and "padding N to 30528" in out
    rows = gemmscope("roofline", profile, "--format=jsonl").rows
    assert [(row["n"], row["k"], row["causes"].split(",")[0]) for row in rows] == [
        (512, 512, "launch-bound"),
        (512, 2048, "launch-bound"),
        (30522, 512, "misaligned"),
        (2048, 512, "launch-bound"),
    ]
    assert rows[1]["recorded_us"] == approx(8.2245)


def test_cases_are_ranked_by_the_time_that_all_their_calls_lose(roofline):
    cube, small = (8192, 8192, 8192), (2048, 2048, 2048)
    result = roofline(case(*cube, 1300), case(*small, 30, calls=20), case(4096, 4096, 4096, 100))
    assert [row["m"] for row in result.rows] == [2048, 8192, 4096]
    lost = [600 - 20 * floor_us(*small), 1300 - floor_us(*cube), 100 - floor_us(4096, 4096, 4096)]
    assert [row["lost_us"] for row in result.rows] == approx(lost)
    assert lost[2] < 0 and result.rows[2]["causes"] == "faster than the roof"


@pytest.mark.parametrize(
    "entry, causes, said",
    [
        (case(8192, 8192, 8192, 1300), None, ""),
        (case(8192, 8192, 8192, 3000), "unexplained", "Up to 1.889 ms"),
        (case(16, 256, 256, 4, calls=100), "launch-bound", "Up to 395.6 us"),
        # Half of 128 MiB at 3,352 GB/s.
        (case(1, 8192, 8192, 45), "memory-bound", "Up to 20.02 us"),
        (case(1, 8192, 8192, 12, b_dtype="int4"), "memory-bound", "twice the batch"),
        (case(8192, 8192, 8191, 3000), "misaligned", "padding K to 8192"),
        (case(8192, 8188, 8192, 3000), "misaligned", "padding N to 8192"),
        (case(8192, 8192, 8192, 3000, lda=8194), "misaligned", "padding lda to 8200"),
        # 12 by 11 tiles fill the 132 SMs once.
        (case(1537, 2816, 8192, 150), "just past a tile or wave", "M = 1536 in place of 1537"),
        (case(1536, 2816, 8192, 85), None, ""),
        (
            case(8192, 8192, 8192, 1300, calls=10, recorded_total_us=20000),
            "a few slow calls",
            "Up to 7.000 ms",
        ),
    ],
    ids=range(11),
)
def test_a_cause_with_what_to_try_and_the_saving(roofline, entry, causes, said):
    result = roofline(entry)
    assert result.row["causes"] == causes and said in prose(result.err)
    assert ("What to try" in result.err) == bool(causes)


def test_padding_on_a_tpu(roofline):
    result = roofline(case(8192, 1032, 8192, 250), kind="TPU", device="tpu-v6e")
    assert "N = 1024 in place of 1032" in prose(result.err)


def test_the_time_around_the_gemms(roofline):
    def ops(name, us):
        return {"total_us": us, "longest": [{"name": name, "calls": 1, "total_us": us}]}

    whole = {"cases_us": 1300, "elapsed_us": 5200, "idle_us": 2600}
    others = {"other_ops": ops("softmax", 1040), "other_gemms": ops("vllm::moe_forward", 260)}
    err = prose(roofline(case(8192, 8192, 8192, 1300), **H100, **whole, **others).err)
    assert "50.0% of the 2.600 ms that the GPU spent in kernels, and 25.0% of the profile's" in err
    assert "260.0 us, or 10.0%, is not ranked" in err and "vllm::moe_forward (260.0 us)" in err
    assert "1. Up to 2.600 ms: time between ops" in err
    assert "2. Up to 1.040 ms: time in other ops" in err and "softmax (1.040 ms)" in err


def test_times_are_graded_only_against_their_own_device(roofline):
    entry = case(8192, 8192, 8192, 3000)
    other, own = roofline(entry, "--target=tpu-v6e,h100-sxm").rows
    assert (other["lost_us"], other["recorded_device"]) == (None, H100["device"])
    assert own["lost_us"] > 0
    assert roofline(entry, "--shards=2").row["lost_us"] is None
    for recording in {"kind": "CPU"}, {"kind": "TPU"}, {"kind": "GPU", "device": "Voodoo 2"}:
        result = roofline(entry, "--target=h100-sxm", **recording)
        assert result.row["lost_us"] is None and "are not graded" in prose(result.err)
    result = roofline(entry, "--target=h100-sxm", kind="GPU")
    assert result.row["lost_us"] > 0 and "taken to be NVIDIA H100" in prose(result.err)
    result = roofline(entry, "--target=h100-sxm,mi300x", kind="GPU")
    assert [row["lost_us"] for row in result.rows] == [None, None]


def test_a_profile_with_no_known_device_needs_a_target(roofline):
    entry = case(8, 8, 8, 3)
    assert "`gemmscope run` on that machine" in roofline(entry, kind="CPU", code=2).err
    assert "does not name its device" in roofline(entry, kind="GPU", code=2).err
    assert '"Voodoo 2", which the table' in roofline(entry, device="Voodoo 2", code=2).err


def test_roofline_writes_rows_and_pages(roofline, tmp_path):
    entry = case(8192, 8192, 8191, 3000, label="<b>=x")
    row = roofline(entry, *[f"--output=out.{kind}" for kind in ("jsonl", "csv", "html")]).row
    assert json.loads((tmp_path / "out.jsonl").read_text()) == row
    (stored,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert list(stored) == list(row) and float(stored["lost_us"]) == approx(row["lost_us"])
    page = (tmp_path / "out.html").read_text()
    assert "padding K to 8192" in page and "<b>=x" not in page


def test_predicted_totals(roofline, gemmscope, tmp_path):
    entries = case(8192, 8192, 8192, 1300, calls=2), case(1, 8192, 8192, 45, dtype="fp8")
    flags = "--totals", "--target=h100-sxm,a100-sxm-80gb", "--output=cases.jsonl"
    whole, part = roofline(*entries, *flags).rows
    cases = [json.loads(line) for line in (tmp_path / "cases.jsonl").read_text().splitlines()]
    for total, field in ("step_ms", "expected_us"), ("floor_ms", "floor_us"):
        assert whole[total] == approx(sum(c[field] * c["count"] for c in cases[:2]) / 1e3)
    assert (whole["target"], whole["complete"], whole["recorded_ms"]) == ("h100-sxm", True, 2.645)
    assert (part["step_ms"], part["complete"]) == (None, False)
    assert "no time for 1 of 2 cases" in part["warnings"]
    out = roofline(*entries, "--totals", "--format=table").out
    assert "ms in all" in out and "intensity" not in out
    for command in ("roofline", "--target=h100-sxm"), ("run",):
        assert "are of none" in gemmscope(*command, "--shape=8x8x8", "--totals", code=2).err


def test_measured_totals(gemmscope, config, tmp_path):
    name = config(case(8, 16, 16, 5, calls=3), case(16, 16, 16, 7))
    total = gemmscope.measure(name, *ONE_THREAD, "--totals", "--output=cases.jsonl").row
    cases = [json.loads(line) for line in (tmp_path / "cases.jsonl").read_text().splitlines()]
    assert total["step_ms"] == approx(sum(c["time_us"] * c["count"] for c in cases) / 1e3)
    assert (total["provider"], total["recorded_ms"]) == ("native", 0.022)
    assert [row["recorded_us"] for row in cases] == [5, 7]


def test_a_replay_is_on_the_recordings_library_beside_native(
    gemmscope, config, openblas_in, tmp_path
):
    recording = {"kind": "CPU", "host": socket.gethostname(), "libraries": ["openblas"]}
    entry = case(32, 32, 32, 9000, calls=10, dtype="f32", layout="NN")
    env = {"LD_LIBRARY_PATH": openblas_in("lib")}

    def replay(*flags, **changes):
        name = config(entry, recording={**recording, **changes})
        return gemmscope("run", name, *BRIEF, *ONE_THREAD, "--resume=rows.jsonl", *flags, env=env)

    assert "recorded on OpenBLAS, and is replayed on that" in replay().err
    rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    assert [row["provider"] for row in rows] == ["openblas", "native"]
    # The findings are checked on stored rows, whose times are invented.
    for row, us in zip(rows, (3000, 1000), strict=True):
        row.update(time_us=us, ci_low_us=us - 1, ci_high_us=us + 1, handicap="")
        row.update(peak_tflops=2 * 32**3 / 500e6, peak_gbps=1000)
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    out = prose(replay("--output=page.md").out)
    assert "recorded us openblas us native us roof us" in out
    assert "10 9000 3000 1000 500.0 90.00 85.00" in out
    assert "Replayed on openblas they take 30.00 ms: 0.333 times" in out
    assert "1. Up to 60.00 ms: time around the GEMM" in out
    assert "2. Up to 20.00 ms: slower library" in out
    assert "time around the GEMM" in (tmp_path / "page.md").read_text()
    out = prose(replay(host="elsewhere").out)
    assert "a CPU of host elsewhere" in out and "90.00 - slower library" in out
    assert "time around" not in out
    out = prose(replay("--provider=native").out)
    assert "recorded on OpenBLAS, and no replay here is on that" in out
    assert "Up to 80.00 ms: slower library" in out


def test_a_library_that_is_not_here_is_named(gemmscope, tmp_path):
    (tmp_path / "app.log").write_text(lt() + "\n")
    result = gemmscope.measure("app.log", *ONE_THREAD)
    assert result.row["provider"] == "native"
    assert "recorded on cuBLASLt, but is NOT replayed on that" in result.err
    (tmp_path / "cpu.json").write_text(torch_trace(op("aten::mm", 0, 9, [24, 56], [56, 80])))
    result = gemmscope.measure("cpu.json", *ONE_THREAD)
    providers = [row["provider"] for row in result.rows]
    assert providers[-1] == "native"
    for name in "MKL", "OpenBLAS":
        assert (f"{name} (not found here" in result.err) == (name.lower() not in providers)


def test_a_gpus_profile_is_replayed_on_cublaslt(gpu, tmp_path):
    product = linked(op("aten::mm", 0, 9, [128, 64], [64, 128], kind="c10::BFloat16"), 1)
    events = product, kernel("nvjet_tst_64x16", 3, op_id=1)
    gpus = [{"id": 0, "name": "Tesla T4"}]
    (tmp_path / "gpu.json").write_text(torch_trace(*events, deviceProperties=gpus))
    result = gpu.measure("gpu.json", "--device=cuda")
    assert [row["provider"] for row in result.rows] == ["cublaslt", "native"]
    assert "recorded on Tesla T4, and not on this" in prose(result.err)
