"""What the engine really launches, seen from inside a library, and what its rows say."""

import json
import math
import os
import re
import statistics
import subprocess
import sys
from collections import namedtuple

import pytest
from conftest import BRIEF, ONE_THREAD
from suites import cannot_run_here

Call = namedtuple("Call", "library time a b c first_of_b cpus omp_threads poisoned")
CHECKS_BEFORE, MOST_CHECKED_ONE_BY_ONE = 2, 63


@pytest.fixture
def calls(gemmscope, tmp_path):
    def run(*args):
        log = tmp_path / "calls.log"
        log.unlink(missing_ok=True)
        env = {"FAULT_LOG": str(log), "FAULT_SPINS": str(tmp_path / "spins.log")}
        rows = gemmscope.measure("--shape", "24x24x24", *args, env=env).rows
        return rows, [Call(*line.split()) for line in log.read_text().splitlines()]

    return run


@pytest.mark.parametrize(
    ("library", "warmup", "timed", "more"),
    [("none", 0, 1, 0), ("slow", 2, 3, 0), ("none", 7, 300, MOST_CHECKED_ONE_BY_ONE)],
)
def test_counts_are_obeyed_exactly(calls, faulty, library, warmup, timed, more):
    (row,), seen = calls("--provider", faulty(library), "--warmup", warmup, "--prof-iter", timed)
    # The checks after timing end with the last launch into a poisoned C. Control launches follow.
    last_check = max(i for i, call in enumerate(seen) if call.poisoned == "1")
    assert 0 <= last_check - (CHECKS_BEFORE + warmup + timed) <= more
    assert (row["warmup_launches"], row["samples"]) == (warmup, timed)
    assert (len(row["samples_us"]), row["stop_reason"]) == (timed, "count")


@pytest.mark.parametrize(
    ("cache", "distinct"), [("cold", (50, 50, 50)), ("weights", (1, 50, 1)), ("warm", (1, 1, 1))]
)
def test_each_cache_mode_rotates_its_operands(calls, faulty, cache, distinct):
    (row,), seen = calls("--provider", faulty("none"), "--cache", cache, "--prof-iter", 50)
    timed = seen[CHECKS_BEFORE + 1 :][:50]
    assert tuple(len({getattr(call, name) for call in timed}) for name in "abc") == distinct
    assert len({call.first_of_b for call in timed}) == 1
    assert row["cache"] == cache
    assert (row["rotated_bytes"] > 16 << 20) == (cache != "warm")


def test_providers_take_turns_on_the_same_seeded_operands(calls, faulty):
    both = f"{faulty('first')},{faulty('second')}"
    rows, seen = calls("--provider", both, "--prof-iter", 40)
    order = [call.library for call in seen]
    assert sum(a != b for a, b in zip(order, order[1:], strict=False)) >= 10
    # Both pass their checks, and then each warms up with one launch.
    first, second = seen[2 * CHECKS_BEFORE :][:2]
    assert first.library != second.library and first.first_of_b == second.first_of_b
    assert rows[1]["baseline"] == rows[0]["provider"]
    assert rows[1]["speedup_low"] <= rows[1]["speedup"] <= rows[1]["speedup_high"]
    assert calls("--provider", both)[1][2 * CHECKS_BEFORE].first_of_b == first.first_of_b
    assert (
        calls("--provider", both, "--seed", 2)[1][2 * CHECKS_BEFORE].first_of_b != first.first_of_b
    )


def test_the_ratio_says_which_provider_is_faster(gemmscope, faulty):
    # One of them sleeps for 150 ms in every call.
    rows = gemmscope.measure("--shape", "4x4x4", "--provider", f"{faulty('slow')},native").rows
    assert rows[1]["speedup"] > 1


def test_one_librarys_threads_are_stopped_during_anothers_turn(calls, faulty, tmp_path):
    _, seen = calls("--provider", f"{faulty('spins')},{faulty('slow')}", "--prof-iter", 3)
    spins = [float(line.split()[0]) for line in (tmp_path / "spins.log").read_text().splitlines()]
    assert spins
    for call in seen:
        assert not [t for t in spins if float(call.time) < t < float(call.time) + 0.15]


def test_threads_reach_a_library_and_confine_it(calls, faulty):
    (row,), seen = calls("--provider", faulty("none"), "--threads", 1)
    assert {(call.cpus, call.omp_threads) for call in seen} == {("1", "1")}
    assert (row["settings"], row["pinning"]) == ({"threads": 1}, "core")


def test_a_library_with_no_standing_team_keeps_all_the_cores(calls, faulty):
    if len(os.sched_getaffinity(0)) < 2:
        cannot_run_here("needs two CPUs")
    # Threads that it started in a call would inherit the caller's affinity.
    (row,), seen = calls("--provider", faulty("has_a_helper"), "--threads", 2)
    assert ({call.cpus for call in seen}, row["pinning"]) == ({"2"}, "set")


def test_sharing_a_core_is_a_warning(gemmscope):
    pin = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
    with subprocess.Popen([*pin, sys.executable, "-c", "while True: pass"]) as rival:
        try:
            args = ("--shape", "512x512x512", "--isa", "portable", "--prof-iter", 40)
            row = gemmscope.measure(*args, prefix=pin).row
        finally:
            rival.kill()
    assert "waited for a core" in row["warnings"]


def test_the_default_thread_count_respects_affinity(gemmscope):
    last = max(os.sched_getaffinity(0))
    result = gemmscope.measure("--shape", "8x8x8", prefix=("taskset", "-c", str(last)))
    assert result.row["settings"]["threads"] == 1


def test_a_case_that_runs_from_cache_has_no_memory_roof(gemmscope):
    thin = ("--shape", "1x256x256", *ONE_THREAD)
    warm = gemmscope.measure(*thin, "--output", "r.jsonl").row
    assert (warm["peak_gbps"], warm["bound"]) == (None, "compute")
    assert warm["roofline_percent"] == pytest.approx(warm["mfu_percent"])
    assert "| compute |" in gemmscope("report", "r.jsonl").out
    for cache in ("weights", "cold"):
        row = gemmscope.measure(*thin, "--cache", cache).row
        assert row["peak_gbps"] > 0 and row["bound"] == "memory"


def test_each_case_has_its_own_memory_roof_and_providers_share_it(gemmscope, faulty):
    args = ("--shape", "1x256x256,1x512x512", "--provider", f"native,{faulty('none')}")
    roofs = [row["peak_gbps"] for row in gemmscope.measure(*args, "--cache", "cold").rows]
    assert roofs[0] == roofs[1] != roofs[2] == roofs[3]


def test_a_rows_figures_follow_from_its_samples(gemmscope):
    row = gemmscope(
        *("--shape", "96x80x64", "--dtype", "int8", "--batch", 3, "--layout", "nt"),
        *("--max-time", "0.2", *ONE_THREAD, "--format", "jsonl"),
    ).row
    samples = sorted(row["samples_us"])
    operations, size = 2 * 96 * 80 * 64 * 3, 3 * (96 * 64 + 64 * 80 + 96 * 80 * 4)
    floor_us = max(operations / row["peak_tflops"] / 1e6, size / row["peak_gbps"] / 1e3)
    expected = {
        "samples": len(samples),
        "time_us": statistics.median(samples),
        "tflops": operations / row["time_us"] / 1e6,
        "bandwidth_gbps": size / row["time_us"] / 1e3,
        "mfu_percent": 100 * row["tflops"] / row["peak_tflops"],
        "intensity": operations / size,
        "roofline_percent": 100 * floor_us / row["time_us"],
    }
    assert {field: row[field] for field in expected} == pytest.approx(expected, rel=1e-9)
    assert row["stop_reason"] in ("converged", "max_time")
    assert row["reference_us"] > 0
    labels = [
        "cache",
        "timer",
        "timing_mode",
        "layout",
        "out_dtype",
        "math",
        "peak_source",
        "error",
    ]
    assert [row[field] for field in labels] == [
        *("cold", "host", "legacy", "NT", "int32", "int8", "measured", 0)
    ]


def test_a_widened_type_is_graded_against_the_math_that_ran(gemmscope):
    widened = ("--shape", "64x64x64", "--dtype", "bf16", "--isa", "portable", *ONE_THREAD)
    row = gemmscope.measure(*widened).row
    assert (row["dtype"], row["math"]) == ("bfloat16", "float32")
    assert 2**-11 < row["error"] < 2**-8
    table = gemmscope(*BRIEF, *widened).out
    assert (
        len(re.findall(r"\d\* ", table.split("\n\n")[1])) == 1
        and "* bfloat16 was multiplied as float32" in table
    )


def test_capped_passes_of_the_exact_check_are_reported(gemmscope):
    row = gemmscope.measure("--shape", "1x1x2000000", "--dtype", "bf16").row
    assert row["exact_coverage"] == pytest.approx(8 / math.ceil(1999998 / 62))
    assert "covered only 0.025% of k" in row["warnings"]


def test_what_no_provider_runs_is_skipped_not_substituted(gemmscope, config):
    shape = {"M": 8, "N": 8, "K": 8}
    unsupported = [
        {"dtype": ["tf32", "uint8"], **shape},
        {"dtype": "mxfp4", "scaling": "row", **shape},
        {"dtype": "fp8", "fast_accum": True, **shape},
        {"dtype": "bf16", "b_dtype": "float16", **shape},
        {"dtype": "int8", "out_dtype": "float32", **shape},
        {"dtype": "float32", "scaling": "row", **shape},
    ]
    rows = gemmscope.measure(config(*unsupported, shape)).rows
    assert [row["status"] for row in rows] == ["skipped"] * 7 + ["ok"]
    assert rows[2]["reason"] == "no kernel for mxfp4 with row scaling"
    assert rows[3]["reason"].startswith("no fast accumulation")
    assert rows[4]["reason"] == "no kernel for bfloat16 x float16"
    gemmscope.measure(config(*unsupported), code=4)


def test_a_case_too_big_for_memory_says_what_it_needs(gemmscope):
    rows = gemmscope.measure("--shape", "1048576x1048576x1048576,1x1x1099511627776,4x4x4").rows
    assert [row["status"] for row in rows] == ["skipped", "skipped", "ok"]
    assert rows[0]["reason"].startswith("needs 12 TiB of memory")
    assert rows[1]["reason"].startswith("needs 8 TiB of memory")


@pytest.mark.slow
def test_a_case_past_two_to_the_31_elements(gemmscope):
    row = gemmscope.measure(
        *("--shape", "65600x1x32800", "--dtype", "int8", "--warmup", 0, "--prof-iter", 1), code=None
    ).row
    if row["status"] == "skipped" and row["reason"].startswith("needs "):
        cannot_run_here(row["reason"])
    assert row["status"] == "ok"


MEASURE_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


@pytest.mark.extended
@pytest.mark.parametrize(
    ("shape", "cache"),
    [("2048x2048x1100", "warm"), ("64x64x64", "cold"), ("1x1x40000000", "warm")],
)
def test_memory_stays_within_the_operands_and_128_mib(gemmscope, shape, cache):
    args = ["--shape", shape, "--dtype", "bf16", "--cache", cache, "--format", "jsonl"]
    command = [sys.executable, "-c", MEASURE_MEMORY, gemmscope.path, *args, "--prof-iter", "1"]
    line, peak = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    row = json.loads(line)
    m, n, k = map(int, shape.split("x"))
    assert int(peak) < max(2 * (m * k + k * n + m * n), row["rotated_bytes"]) + (128 << 20)


def test_a_row_is_never_far_above_its_memory_roof_without_a_word(gemmscope, faulty):
    # The busy loop interrupts the roof's long read, and spares most of the short launches.
    busy = subprocess.Popen(["sh", "-c", "while :; do :; done"])
    try:
        shapes = ",".join(f"1x{1024 + 16 * i}x1024" for i in range(6))
        providers = ("--provider", f"{faulty('none')},native")
        rows = gemmscope(
            "run", "--shape", shapes, *providers, "--max-time", "20ms", "--format", "jsonl"
        ).rows
    finally:
        busy.kill()
        busy.wait()
    assert [row["peak_gbps"] for row in rows[::2]] == [row["peak_gbps"] for row in rows[1::2]]
    for row in rows:
        assert row["bandwidth_gbps"] <= 1.101 * row["peak_gbps"] or "faster than the memory" in (
            row["warnings"] or ""
        )
