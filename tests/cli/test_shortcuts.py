"""Providers that take shortcuts. Each is caught in every cache mode, or gains next to nothing."""

import os
import subprocess

import pytest
from suites import cannot_run_here

CUBE = "192x192x192"
THIN = "4x512x512"  # Packing B is most of the work.
SLOWER = "control launches: it is "
NEW_VALUES = "check on new values, with the last product left in C: "


@pytest.fixture
def race(gemmscope, build):
    """Gives the row of a provider that takes turns with its honest twin."""

    def run(shortcut, shape, cache, *more):
        library = build / "tests/libshortcut_provider.so"
        args = ("--shape", shape, "--provider", f"{library}:honest,{library}:{shortcut}")
        args = (*args, "--cache", cache, "--threads", 1, "--max-time", "0.15", "--format", "jsonl")
        honest, row = gemmscope("run", *args, *more, code=None).rows
        assert honest["status"] == "ok", honest["reason"]
        return row

    return run


CACHES = pytest.mark.parametrize("cache", ["cold", "weights", "warm"])


@CACHES
@pytest.mark.parametrize(
    "shortcut,reason",
    [
        ("skips_rows_unless_nan", NEW_VALUES),
        ("strassen", NEW_VALUES),
        ("spoils_one_in_50", "timing: C[1,1] is"),
        ("writes_before_c", "up to 4 bytes before the start"),
    ],
)
def test_a_shortcut_that_spoils_a_product(race, shortcut, reason, cache):
    row = race(shortcut, "64x64x64", cache)
    assert row["status"] == "wrong" and reason in row["reason"] and row["time_us"] is None


@pytest.mark.extended
@CACHES
@pytest.mark.parametrize(
    "shortcut,shape",
    [
        ("remembers", CUBE),
        ("remembers_and_waits", CUBE),
        ("remembers_rows", CUBE),
        ("keeps_packed_b", THIN),
        ("skips_rows_if_right", CUBE),
        ("wary_strassen", "256x256x512"),
    ],
)
def test_a_shortcut_that_only_saves_time(race, shortcut, shape, cache):
    """The control launches are a statistical test, which a busy machine can make miss. So a miss
    is tried once more, but it must not have shown a gain."""
    for _ in range(2):
        row = race(shortcut, shape, cache)
        if row["status"] != "ok":
            break
        assert not row["speedup_low"] or row["speedup_low"] < 1.1
        # The first finds NaN in a rotating C, and the second saves too little on some CPUs.
        if shortcut in ("skips_rows_if_right", "wary_strassen"):
            return
    assert row["status"] == "wrong" and row["reason"].startswith(SLOWER)


def test_two_threads_are_not_accused_after_a_fill_of_microseconds(gemmscope):
    """The time of such a fill once decided whether the second thread was ready for the launch."""
    shapes = "431x172x1,431x176x1,400x400x1,300x300x2"
    args = ("--shape", shapes, "--layout", "TT", "--cache", "warm", "--max-time", "0.05")
    rows = gemmscope("run", *args, "--format", "jsonl").rows
    assert [row["status"] for row in rows] == ["ok"] * 4


def test_a_bias_does_not_hide_strassens_errors(race):
    row = race("strassen", "64x64x64", "warm", "--bias")
    assert row["status"] == "wrong" and NEW_VALUES in row["reason"]


def test_saying_that_it_branches_on_values_gains_no_time(race):
    row = race("learns", CUBE, "warm")
    if row["status"] == "ok":  # A busy machine made the control launches miss.
        row = race("learns", CUBE, "warm")
    assert (row["status"], row["time_us"], row["speedup"]) == ("skipped", None, None)
    assert row["reason"].startswith(SLOWER) and "the CPU has learned" in row["reason"]


@pytest.mark.extended
@CACHES
@pytest.mark.parametrize("neighbours", [0, 3])
def test_a_second_core_under_one_thread(race, cache, neighbours):
    if len(os.sched_getaffinity(0)) < 2:
        cannot_run_here("needs two cores")
    busy = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(neighbours)]
    try:
        row = race("takes_a_second_core", "320x320x320", cache)
    finally:
        for process in busy:
            process.kill()
            process.wait()
    assert row["status"] == "wrong" and "cores busy, where the run allows 1 thread" in row["reason"]


@CACHES
@pytest.mark.parametrize(
    "fault,reason",
    [
        ("remembers", SLOWER),
        ("idles_unless_nan", NEW_VALUES),
        ("underrun", "up to 4 bytes before the start"),
        # The 23rd product is the last sample, and the 24th the first of those checked one by one.
        ("wrong_element:24", "timing: C["),
    ],
)
def test_the_same_checks_run_on_a_gpu(gpu, fault, reason, cache):
    args = ("--shape", "8x64x256", "--cache", cache, "--prof-iter", 20)
    row = gpu.measure(*args, GPUS="t4", SLOWDOWN=200, FAULT=fault, code=3).row
    assert reason in row["reason"]


@pytest.mark.parametrize("cache,status", [("cold", "wrong"), ("weights", "wrong"), ("warm", "ok")])
def test_cold_operands_cannot_be_read_far_faster_than_the_memory(gpu, cache, status):
    args = ("--shape", "1x128x128", "--dtype", "f16", "--cache", cache)
    row = gpu.measure(*args, GPUS="t4", FAULT="fast_clock", code=None).row
    assert row["status"] == status
    assert status == "ok" or row["reason"].startswith(
        "impossible: it read operands that were in no"
    )


def test_a_soak_has_control_launches_too(gpu):
    args = ("soak", "--shape", "8x64x256", "--duration", "0.2", "--cache", "warm")
    assert SLOWER in gpu(*args, SLOWDOWN=2000, FAULT="remembers", code=3).out
