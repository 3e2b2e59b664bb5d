"""gemmscope soak"""

import signal
import time
from pathlib import Path

import pytest
from conftest import read_rows, wait_until
from workers import is_alive, signal_all, workers_of

SMALL = ("--shape", "96x80x256")
ON_GPU = ("--shape", "64x64x256", "--dtype", "bf16")


def timing(duration=1, interval=0.25):
    return ("soak", "--duration", duration, "--interval", interval, "--format", "jsonl")


def lines_in(path):
    return path.read_text().count("\n") if path.exists() else 0


def split(rows):
    *intervals, summary = rows
    assert {row["kind"] for row in intervals} <= {"interval"} and summary["kind"] == "summary"
    return intervals, summary


def test_a_sound_device_passes_and_its_figures_add_up(gemmscope, tmp_path):
    result = gemmscope(*timing(), *SMALL, "--output", "a.jsonl", "--output", "a.csv")
    intervals, summary = split(result.rows)
    assert 2 <= len(intervals) <= 4 and summary["elapsed_s"] >= summary["duration_s"] == 1
    assert (summary["status"], summary["verdict"], summary["complete"]) == ("ok", "ok", True)
    for key in ("launches", "checked_launches"):
        assert summary[key] == sum(row[key] for row in intervals) > 0
    share = summary["checked_launches"] / summary["launches"]
    assert summary["checked_percent"] == pytest.approx(100 * share, rel=1e-4)
    assert summary["tflops"] == summary["sustained_tflops"] and summary["burst_tflops"] > 0
    for row in result.rows:
        assert row["tflops"] == pytest.approx(2e-6 * 96 * 80 * 256 / row["time_us"], rel=1e-4)
        assert row["throttled"] is row["sm_clock_mhz"] is row["samples"] is None
    # The launches at their mean time fit into the time that passed.
    assert sum(1e-6 * row["time_us"] * row["launches"] for row in intervals) < summary["elapsed_s"]
    assert read_rows(tmp_path / "a.jsonl") == result.rows
    assert [row["kind"] for row in read_rows(tmp_path / "a.csv")] == [
        r["kind"] for r in result.rows
    ]
    assert "verdict    ok" in result.err


def test_one_flipped_bit_is_caught_with_its_time_and_position(gemmscope, ailing, tmp_path):
    args = ("soak", "--duration", "1h", "--interval", 0.25, "--output", "a.jsonl", *ailing("flips"))
    process = gemmscope.start(*args, env={"AILING_ONSET_S": "2"})
    path = tmp_path / "a.jsonl"
    wait_until(
        lambda: process.poll() is not None or lines_in(path) and "differed" in path.read_text()
    )
    process.terminate()
    result = gemmscope.finish(process)
    intervals, summary = split(read_rows(path))
    assert result.code == 3 and summary["verdict"] == "wrong"
    assert summary["tflops"] is summary["burst_tflops"] is summary["sustained_tflops"] is None
    place = [summary[f"wrong_{key}"] for key in ("elements", "item", "row", "column", "bits")]
    assert place == [1, 0, 17, 5, "0x1"] and "row 17, column 5" in result.out
    first = next(row for row in intervals if row["status"] == "wrong")
    before = intervals[: intervals.index(first)]
    assert first["tflops"] is None and first["wrong_at_s"] == summary["wrong_at_s"]
    assert (
        max([0, *(row["elapsed_s"] for row in before)]) < first["wrong_at_s"] < first["elapsed_s"]
    )
    assert 0 < first["wrong_launch"] - sum(row["launches"] for row in before) <= first["launches"]


def test_a_launch_that_writes_nothing_does_not_pass_on_the_last_output(gemmscope, ailing):
    _, summary = split(gemmscope(*timing(2), *ailing("idles"), code=3).rows)
    assert summary["verdict"] == "wrong"
    assert summary["wrong_elements"] == 32 * 32 and "not written" in summary["reason"]


def test_slow_is_judged_on_the_sustained_rate(gemmscope, ailing):
    # Once ill it takes 50 ms for half a million operations.
    _, summary = split(gemmscope(*timing(2), *ailing("slows"), "--min-tflops", 2e-5, code=1).rows)
    assert (summary["status"], summary["verdict"], summary["min_tflops"]) == ("ok", "slow", 2e-5)
    assert summary["sustained_tflops"] < 1.1e-5


def test_a_rate_that_collapses_for_a_while_is_slow(gemmscope, ailing, merge):
    # For one second of the first half, a launch takes 200 ms in place of 2 ms.
    result = gemmscope(*timing(3), *ailing("dips"), "--output", "a.jsonl", code=1)
    _, summary = split(result.rows)
    assert (summary["status"], summary["verdict"], summary["min_tflops"]) == ("ok", "slow", None)
    assert summary["lowest_percent"] < 35 and summary["lowest_at_s"] < 2
    assert "its rate fell to" in result.err
    assert "its rate fell to" in gemmscope("report", "a.jsonl").out
    (verdict,) = merge("a.jsonl", code=1).rows
    assert verdict["verdict"] == "slow" and verdict["reason"].count("its rate fell to") == 1


@pytest.mark.parametrize(
    "ailment, reason", [("crashes", "crashed"), ("hangs", "hung"), ("wanders", "varying order")]
)
def test_a_soak_that_cannot_go_on_fails(gemmscope, ailing, ailment, reason):
    _, summary = split(gemmscope(*timing(60), *ailing(ailment), "--timeout", 1, code=4).rows)
    assert (summary["verdict"], summary["complete"], summary["tflops"]) == ("failed", False, None)
    assert reason in summary["reason"]


def test_no_work_done_is_a_failure(gemmscope):
    summary = gemmscope(*timing(), *SMALL, "--dtype", "fp8", "--fast-accum", code=4).row
    assert (summary["status"], summary["verdict"], summary["launches"]) == ("skipped", "failed", 0)


def test_a_wrong_product_is_never_taken_for_the_right_one(gemmscope, faulty):
    row = gemmscope(*timing(), *SMALL, "--provider", faulty("drops_last_k"), code=3).row
    assert row["verdict"] == "wrong"


def test_a_scheduler_ends_it_cleanly(gemmscope, tmp_path):
    process = gemmscope.start(*timing("2h", 0.1), *SMALL, "--output", "a.jsonl")
    wait_until(lambda: lines_in(tmp_path / "a.jsonl") >= 3)
    # Slurm signals every process of the job, and a launcher may pass the signal on again.
    workers = workers_of(process.pid)
    signal_all([*workers, process.pid, process.pid], signal.SIGTERM)
    result = gemmscope.finish(process)
    _, summary = split(read_rows(tmp_path / "a.jsonl"))
    assert result.code == 130 and not any(map(is_alive, workers))
    assert (summary["status"], summary["verdict"], summary["complete"]) == (
        "ok",
        "incomplete",
        False,
    )
    assert summary["elapsed_s"] < summary["duration_s"] == 7200 and summary["sustained_tflops"] > 0


def test_a_pause_is_not_counted_as_load(gemmscope, tmp_path):
    process = gemmscope.start(*timing(1.5, 0.1), *SMALL, "--output", "a.jsonl")
    wait_until(lambda: lines_in(tmp_path / "a.jsonl") >= 1)
    process.send_signal(signal.SIGSTOP)
    time.sleep(2)
    process.send_signal(signal.SIGCONT)
    _, summary = split(gemmscope.finish(process).rows)
    assert summary["verdict"] == "ok" and summary["elapsed_s"] > 3
    assert "the load paused" in summary["warnings"]


def test_a_suspended_job_is_neither_loaded_nor_slow(gemmscope, ailing, tmp_path):
    # This provider spends nearly all of its time within a launch.
    args = (*timing(1, 0.1), *ailing("slows"), "--output", "a.jsonl")
    process = gemmscope.start(*args, env={"AILING_ONSET_S": "0"})
    wait_until(lambda: lines_in(tmp_path / "a.jsonl") >= 1)
    job = [*workers_of(process.pid), process.pid]
    signal_all(job, signal.SIGSTOP)
    time.sleep(2)
    signal_all(job, signal.SIGCONT)
    intervals, summary = split(gemmscope.finish(process).rows)
    assert summary["verdict"] == "ok" and "the load paused" in summary["warnings"]
    assert 1 <= summary["load_s"] < summary["elapsed_s"] - 1.9
    assert sum(1e-6 * row["time_us"] * row["launches"] for row in intervals) <= summary["load_s"]


def test_memory_stays_flat(gemmscope, tmp_path):
    def resident_kib(after_rows):
        wait_until(lambda: lines_in(tmp_path / "a.jsonl") >= after_rows)
        pids = [process.pid, *workers_of(process.pid)]
        return 4 * sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)

    args = ("--duration", "1h", "--interval", 0.05, "--shape", "8x8x8", "--output", "a.jsonl")
    process = gemmscope.start("soak", *args)
    early, late = resident_kib(10), resident_kib(70)
    process.terminate()
    assert gemmscope.finish(process).code == 130 and late - early < 300


def test_a_gpus_rows_have_its_sensors_and_throttling_is_marked(gpu):
    intervals, summary = split(gpu(*timing(), *ON_GPU, FAULT="throttled").rows)
    for row in [*intervals, summary]:
        assert row["throttled"] is True and row["throttle_reasons"] == "power_cap"
        assert row["tflops"] > 0 and row["timer"] == "event"
        assert row["sm_clock_mhz"] > 0 and (row["temperature_c"], row["power_limit_w"]) == (60, 700)
    assert summary["throttled_percent"] == 100 and summary["power_w"] == 700
    assert summary["published_tflops"] > 700
    assert gpu(*timing(0.3), *ON_GPU).rows[-1]["throttled"] is False


def test_a_gpus_wrong_element_is_located(gpu):
    summary = gpu(*timing(2), *ON_GPU, FAULT="wrong_element:12+", code=3).rows[-1]
    assert (
        summary["wrong_elements"] == 1
        and summary["wrong_launches"] == summary["checked_launches"] > 0
    )
    assert summary["wrong_operand"] == "C" and "whose A and B are intact" in summary["reason"]


def test_the_operands_cycle_through_most_of_a_gpus_memory(gpu, gemmscope):
    small = {"MEMORY_MIB": 200, "GPUS": "t4"}
    case = (*timing(0.1), "--shape", "64x64x256", "--dtype", "f32", "--provider", "cublas")
    summary = gpu(*case, **small).rows[-1]
    more = gpu(*case, **{**small, "MEMORY_MIB": 240}).rows[-1]
    assert (summary["verdict"], summary["cache"]) == ("ok", "cold")
    # Nine tenths of the 40 MiB more are filled.
    assert (more["rotated_bytes"] - summary["rotated_bytes"]) / 2**20 == pytest.approx(36, abs=0.2)
    assert gpu(*case, "--cache", "warm", **small).rows[-1]["rotated_bytes"] == 0
    assert gemmscope(*timing(0.1), *SMALL).rows[-1]["rotated_bytes"] == 0


def test_a_corrupt_copy_is_named(gpu):
    args = (*timing(2), *ON_GPU, "--provider", "cublas")
    # cuBLAS is column-major, so what it calls A is the case's B.
    summary = gpu(*args, FAULT="modify_a:12+", code=3).rows[-1]
    copies = summary["rotated_bytes"] // (2 * (64 * 256 * 2 + 64 * 64))
    assert summary["wrong_operand"] == "B" and 0 <= summary["wrong_copy"] < copies
    assert f"copy {summary['wrong_copy']} of {copies}, whose B has changed" in summary["reason"]


def test_an_impossible_rate_is_wrong(gpu):
    summary = gpu(*timing(0.5), "--shape", "256x256x256", FAULT="fast_clock", code=3).rows[-1]
    assert summary["verdict"] == "wrong" and "impossible" in summary["reason"]


@pytest.mark.parametrize(
    "args, message",
    [
        (("--duration", "soon"), "a time above zero"),
        (("--dtype", "f32,bf16"), "one GEMM"),
        (("--interval", "1ms"), "shortest"),
        (("--min-tflops", "fast"), "a number above zero"),
        (("--min-tflops", "nan"), "a number above zero"),
        (("--provider", "native,openblas"), "takes one"),
        (("--timer", "trace"), "pauses the load"),
    ],
)
def test_refusals_leave_the_output_alone(gemmscope, tmp_path, args, message):
    (tmp_path / "a.jsonl").write_text("earlier\n")
    assert message in gemmscope("soak", *args, "--output", "a.jsonl", code=2).err
    assert (tmp_path / "a.jsonl").read_text() == "earlier\n"


def test_a_gpu_that_shares_the_hosts_memory_does_not_fill_it(gpu):
    args = ("soak", "--shape", "32x32x32", "--duration", "0.1", "--format", "jsonl")
    summary = gpu(*args, INTEGRATED=1).rows[-1]
    assert (summary["cache"], summary["rotated_bytes"]) == ("warm", 0)


def test_a_grouped_gemm_can_be_soaked_and_no_other_op(gemmscope):
    groups = ("--op", "grouped-gemm", "--groups", 8, "--packed", "--seed", 5)
    _, summary = split(gemmscope(*timing(0.2, 0.1), *SMALL, *groups).rows)
    assert (summary["verdict"], summary["groups"], summary["routing_seed"]) == ("ok", 8, 5)
    assert summary["checked_launches"] > 0 and summary["packing"] and summary["grouping"]
    assert "gemm or grouped-gemm" in gemmscope("soak", "--op", "topk-softmax", code=2).err


def test_a_gpus_error_counters_are_read_before_and_after(gpu):
    def summary(**options):
        return gpu(*timing(0.1), *ON_GPU, "--cache=warm", **options).rows[-1]

    sound = summary()
    counts = {"ecc_corrected": 3, "ecc_uncorrected": 0, "retired_pages": None, "remapped_rows": 0}
    assert (
        sound["health_before"]
        == sound["health_after"]
        == {**counts, "xid_errors": 0, "first_xid": None}
    )
    assert sound["device_serial"] == "1650923000000" and sound["command"].startswith(
        "gemmscope soak --duration 0.1 "
    )
    worn = summary(FAULT="corrected_ecc")
    assert worn["verdict"] == "ok" and "reported 1 corrected ECC error" in worn["warnings"]
    for fault, said in (
        ("uncorrected_ecc", "1 uncorrectable ECC error"),
        ("xid", "1 Xid error (the first is Xid 94)"),
    ):
        failed = summary(FAULT=fault, code=4)
        assert failed["verdict"] == "failed" and failed["reason"].endswith(said)
    older = gpu(*timing(0.1), "--shape=64", "--dtype=f32", "--cache=warm", GPUS="t4").rows[-1]
    assert (older["health_after"]["retired_pages"], older["health_after"]["remapped_rows"]) == (
        2,
        None,
    )
