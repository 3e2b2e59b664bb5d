"""The engine's side of an accelerator, through the stand-in whose launches take 8 us."""

import pytest

CASE = ("--shape", "16x16x16")


@pytest.mark.parametrize(("timer", "mode"), [("event", "legacy"), ("trace", "trace")])
def test_a_device_timer_gives_the_time(standin, timer, mode):
    row = standin(*CASE, "--timer", timer, "--format", "jsonl").row
    assert (row["time_us"], row["timer"], row["timing_mode"]) == (8, timer, mode)
    assert row["launches_per_sample"] == (1 if timer == "trace" else 31)
    assert (row["tflops"], row["mfu_percent"]) == pytest.approx((0.001024, 51.2))
    assert (row["bound"], row["peak_source"]) == ("compute", "datasheet")
    assert (row["device_id"], row["device_uuid"]) == ("standin:0", "GPU-0")
    assert (row["reference_us"], row["pinning"], row["settings"]) == (None, None, {})


def test_the_default_timer_is_the_devices_and_no_trace_means_host(standin):
    assert standin.measure(*CASE).row["timer"] == "event"
    assert standin.measure(*CASE, "--no-trace").row["timer"] == "host"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("drops_an_event", "it saw 5 of 6 launches"),
        ("no_profiler", "the profiler is in use"),
        ("nan_clock", "read nan"),
    ],
)
def test_a_timer_that_fails_is_never_swapped(standin, fault, reason):
    row = standin.measure(*CASE, "--timer", "trace", env={"STANDIN_FAULT": fault}, code=4).row
    assert (row["status"], row["timer"], row["time_us"]) == ("failed", "trace", None)
    assert reason in row["reason"] and "--timer host" in row["reason"]


def test_impossible_figures_are_wrong_not_clamped(standin):
    stopped = standin.measure(*CASE, env={"STANDIN_FAULT": "stopped_clock"}, code=3).row
    assert stopped["reason"] == "impossible: the timer saw no time pass"
    row = standin.measure("--shape", "32x16x17", code=3).row
    assert "0.002176 TFLOPS, where the datasheet peak in float32 is 0.002" in row["reason"]


def test_an_unknown_peak_gives_no_mfu(standin):
    row = standin.measure(*CASE, "--dtype", "float64").row
    assert row["status"] == "ok"
    assert [row[field] for field in ("peak_tflops", "mfu_percent", "bound")] == [None] * 3


def test_beating_the_memory_roof_is_a_warning_only_when_cold(standin):
    case = ("--shape", "1x60x60")
    assert standin.measure(*case).row["warnings"] is None
    cold = standin.measure(*case, "--cache", "cold").row
    assert "not wholly cold" in cold["warnings"]
    assert (cold["bound"], cold["roofline_percent"]) == ("memory", pytest.approx(186))


def test_a_capped_rotation_is_a_warning(standin):
    row = standin.measure("--shape", "4x4x4", "--cache", "cold").row
    assert row["rotated_bytes"] == 64 * 3 * 64
    assert "may have come from the cache" in row["warnings"]


def test_a_device_without_a_cache_says_null(standin):
    row = standin.measure(*CASE, "--cache", "cold", env={"STANDIN_FAULT": "no_cache"}).row
    assert (row["cache"], row["rotated_bytes"]) == (None, 0)


def test_declared_math_sets_the_bound_and_the_peak(standin):
    providers = "kernel:declared_tf32,kernel:hidden_tf32"
    declared, hidden = standin.measure(*CASE, "--provider", providers, code=3).rows
    assert (declared["status"], declared["math"]) == ("ok", "tfloat32")
    assert declared["peak_tflops"] == 0.016
    assert hidden["status"] == "wrong"


@pytest.mark.parametrize("behaviour", ["crashes", "errs"])
def test_losing_a_shared_worker_costs_only_the_culprits_row(standin, behaviour):
    rows = standin.measure(
        *("--shape", "13x8x8,8x8x8", "--provider", f"plain,kernel:{behaviour},kernel:fine"),
        *("--prof-iter", 30),
        code=4,
    ).rows
    assert [row["status"] for row in rows] == ["ok", "failed", "ok", "ok", "ok", "ok"]
    assert [row["samples"] for row in rows] == [30, None, 30, 30, 30, 30]


def test_the_best_device_that_is_present_is_the_default(standin):
    absent = {"STANDIN_FAULT": "absent"}
    assert standin.measure(*CASE, env=absent).row["device_id"] == "cpu"
    assert "no driver" in standin.measure(*CASE, "--device", "standin:0", env=absent, code=4).err
