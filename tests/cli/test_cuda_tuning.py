"""cuBLASLt's candidates, and the choice among them, on the stand-in libraries."""

import re

import pytest

TUNED = ("--provider", "cublaslt-tuned")
BOTH = ("--provider", "cublaslt,cublaslt-tuned")
SQUARE = ("--shape", "128x128x256", "--dtype", "bf16")


def test_tuning_finds_the_faster_kernel_and_measures_it_afresh(gpu):
    args = (*SQUARE, *BOTH, "--provider", "cublas", "--prof-iter", "30")
    first, tuned, plain = gpu.measure(*args, SLOWDOWN=1000).rows
    assert tuned["kernel"] != first["kernel"] and tuned["speedup_low"] > 1.01
    assert tuned["samples"] == 30
    assert plain["versions"]["library"] == "cuBLAS 13.1.0"
    assert gpu.measure(*SQUARE, *TUNED, CANDIDATES=1).row["kernel"] == first["kernel"]


@pytest.mark.parametrize("timer", ["host", "trace", "event-naive"])
def test_tuning_uses_the_runs_own_timer(gpu, timer):
    row = gpu.measure(*SQUARE, *TUNED, "--timer", timer, SLOWDOWN=10000, FAULT="matmul_syncs").row
    assert (row["status"], row["timer"]) == ("ok", timer)
    # Only the try at start-up has used the gate.
    assert gpu.log["calls"]["cuStreamWaitValue32_v2"] == 1


@pytest.mark.parametrize("fault", ["", "split_k_undeclared"])
def test_split_k_into_16_bits_is_narrow_unless_it_sums_in_the_compute_type(gpu, fault):
    def is_narrow(*args):
        row = gpu.measure("--shape", "16x16x1024", "--dtype", "bf16", *args, FAULT=fault).row
        return "parts in 16 bits" in (row["warnings"] or "")

    assert is_narrow()
    assert not is_narrow("--out-dtype", "f32")
    assert not is_narrow(*TUNED, "--candidate", 1)
    assert not is_narrow("--provider", "cublas")


def test_a_candidate_that_will_not_start_is_dropped(gpu):
    # Launches this long come one to a turn, so the fourth is the second candidate's first.
    slow = {"SLOWDOWN": 200000, "CANDIDATES": 2}
    row = gpu.measure(*SQUARE, *TUNED, **slow, FAIL="cublasLtMatmul:4").row
    assert row["time_us"] > 10000 and "1 candidate would not start" in row["warnings"]
    sticky = gpu.measure(*SQUARE, *TUNED, **slow, FAULT="illegal_address:4", code=4).row
    assert sticky["status"] == "failed"


def test_the_split_k_that_drops_the_last_terms_is_passed_over(gpu):
    args = ("--shape", "16x16x11528", "--dtype", "f16")
    faulty = {"SLOWDOWN": 1000, "FAULT": "split_k_drops_tail"}
    first, tuned = gpu.measure(*args, *BOTH, **faulty, code=3).rows
    assert first["status"] == "wrong" and first["reason"].startswith("exact check")
    assert re.fullmatch(
        r"algorithm 66, tile \d+, split-K 9, reduction scheme 2", first["algorithm"]
    )
    assert "xmma" in first["kernel"] and "algorithm" not in first["kernel"]
    assert tuned["status"] == "ok" and tuned["candidate"] == 1
    said = "1 faster candidate gave a wrong product and was passed over; to see the fault again, "
    assert said + "give --candidate 0: exact check: C[" in tuned["warnings"]
    assert gpu.measure(*args, *TUNED, "--candidate", 0, **faulty, code=3).row["status"] == "wrong"
    assert gpu.measure(*args, *TUNED, SLOWDOWN=1000).row["candidate"] == 0


def test_with_no_right_candidate_there_is_no_figure(gpu):
    row = gpu.measure(*SQUARE, *TUNED, CANDIDATES=3, FAULT="skip_last_k", code=3).row
    assert "no other candidate is right either" in row["reason"] and "xmma" in row["kernel"]


def test_a_fault_that_does_not_repeat_is_not_blamed_on_the_candidate(gpu):
    # Each candidate has 2 first launches and 7 in the final, and the first one more to warm up.
    # So the 20th product is the winner's exact check.
    slow = {"SLOWDOWN": 200000, "CANDIDATES": 2}
    row = gpu.measure(*SQUARE, *TUNED, **slow, FAULT="wrong_element:20", code=3).row
    assert row["status"] == "wrong" and "or the device is faulty" in row["reason"]
