"""gemmscope peak. How near it comes is for `make bench-peak` and tests/unit/search.c."""

import pytest
from conftest import ONE_THREAD

PEAK = ("--duration", 2, "--format", "jsonl")


def test_the_winner_is_measured_afresh_and_then_held(gemmscope):
    row = gemmscope.peak(*PEAK, *ONE_THREAD, "--layout", "NT").row
    assert (row["kind"], row["verdict"], row["complete"], row["layout"]) == (
        "peak",
        "ok",
        True,
        "NT",
    )
    assert row["shapes_tried"] >= 1 and row["exact_coverage"] == 1 and row["error"] > 0
    assert len(row["samples_us"]) == row["samples"] > 0 and row["launches"] > 0
    operations = 2e-6 * row["m"] * row["n"] * row["k"]
    assert row["burst_tflops"] == row["tflops"] == pytest.approx(operations / row["time_us"], 1e-4)
    assert row["sustained_tflops"] > 0 and row["peak_tflops"] > 0


def test_each_type_has_its_row_and_one_that_cannot_run_is_skipped(gemmscope):
    rows = gemmscope.peak(*PEAK, "--dtype", "int8,fp8", "--fast-accum").rows
    assert [(row["dtype"], row["status"]) for row in rows] == [
        ("int8", "ok"),
        ("float8_e4m3fn", "skipped"),
    ]
    assert [row["verdict"] for row in rows] == ["ok", None]
    assert (
        gemmscope.peak(*PEAK, "--dtype", "fp8", "--fast-accum", code=4).row["status"] == "skipped"
    )


def test_the_floor_applies(gemmscope):
    result = gemmscope.peak("--duration", 1, *ONE_THREAD, "--min-tflops", 1e6, code=1)
    assert all(word in result.out for word in ("burst", "sustained", "of the peak", "slow"))


def test_a_fast_but_wrong_kernel_gets_no_figure(gemmscope, faulty):
    row = gemmscope.peak(*PEAK, "--provider", faulty("drops_last_k"), code=3).row
    assert row["verdict"] == "wrong" and row["tflops"] is row["burst_tflops"] is None


def test_a_crash_during_the_search_is_not_forgotten(gemmscope, ailing):
    row = gemmscope.peak(*PEAK, *ailing("fragile")[2:], code=4).row
    assert row["verdict"] == "failed" and "crashed" in row["reason"] and row["tflops"] is None


@pytest.mark.slow
def test_a_burst_below_the_sustained_rate_is_measured_again(gemmscope, ailing):
    # A launch sleeps for 10 ms under the held load, and for 60 ms in a slow burst.
    # The rest before a burst is 2% of the duration, and this provider needs 30 ms.
    row = gemmscope.peak("--duration", 4, "--format", "jsonl", *ailing("stumbles")[2:]).row
    assert row["verdict"] == "ok" and row["burst_tflops"] >= 0.8 * row["sustained_tflops"]
    row = gemmscope("peak", *PEAK, *ailing("limps")[2:], code=4).row
    assert row["verdict"] == "failed" and "in 4 tries a burst reached only" in row["reason"]


def test_an_interrupted_search_gives_no_figure(gemmscope):
    process = gemmscope.start("peak", "--duration", "1h", "--format", "jsonl")
    assert process.stderr.readline().startswith(b"cpu: ")
    process.terminate()
    result = gemmscope.finish(process)
    assert result.code == 130 and (result.row["complete"], result.row["tflops"]) == (False, None)
    assert result.row["verdict"] == "incomplete"


def test_warnings_of_the_held_load_are_kept(gpu):
    # The stand-in's clock counts far less than its launches take, so it searches one shape.
    row = gpu("peak", "--duration", "10ms", "--format", "jsonl").row
    assert "under load, " in row["warnings"] and "multiplied for only" in row["warnings"]


def test_a_shape_cannot_be_given(gemmscope):
    assert "does not apply" in gemmscope("peak", "--shape", "8x8x8", code=2).err
    for flag in ("--lda=9000", "--groups=4", "--op=grouped-gemm"):
        assert "does not apply" in gemmscope("peak", flag, code=2).err


def test_the_search_keeps_whole_groups_of_weights(gemmscope):
    flags = ("--b-dtype", "int4", "--group-size", "256,channel", "--duration", "20ms")
    grouped, channel = gemmscope("peak", *flags, *ONE_THREAD, "--format=jsonl", code=None).rows
    assert (grouped["group_size"], grouped["k"] % 256) == (256, 0)
    assert channel["group_size"] == channel["k"]
