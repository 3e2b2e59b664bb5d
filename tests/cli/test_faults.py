"""Libraries that are wrong, crash or hang on purpose."""

import pytest

SHAPE = "37x29x41"
RATES = ["time_us", "tflops", "bandwidth_gbps", "mfu_percent", "samples_us", "roofline_percent"]


def assert_no_figures(row):
    assert [row[field] for field in RATES] == [None] * len(RATES)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("off_by_an_ulp", "exact check: C[0,0] is"),
        ("nan", "exact check: C[0,0] is nan"),
        ("drops_last_k", "exact check"),
        ("zeroes_a", "changed its input A"),
        ("overruns", "wrote outside C: up to 4 bytes past the end"),
        ("tf32", "precision probe: a product keeps 10."),
        ("bf16x3", "where float32 math must keep 20"),
        ("idles_later", " timing: C[0,0] was never written"),
        ("nan_later", " timing: C[0,0] is nan"),
    ],
)
@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_a_wrong_product(gemmscope, faulty, fault, reason, cache):
    result = gemmscope.measure(
        "--shape", SHAPE, "--provider", faulty(fault), "--cache", cache, code=3
    )
    assert result.row["status"] == "wrong"
    assert reason in result.row["reason"]
    assert reason in result.err
    assert_no_figures(result.row)


@pytest.mark.parametrize("fault", ["off_by_one", "off_later"])
@pytest.mark.parametrize("at", [0, 28, 500, 777, 36 * 29, 37 * 29 - 1])
def test_one_wrong_element_anywhere(gemmscope, faulty, fault, at):
    row = gemmscope.measure(
        "--shape", SHAPE, "--provider", faulty(fault), env={"FAULT_AT": str(at)}, code=3
    ).row
    assert f"C[{at // 29},{at % 29}] is" in row["reason"]


@pytest.mark.parametrize(("cache", "call"), [("warm", 9), ("cold", 4), ("cold", 7)])
def test_a_fault_in_one_timed_launch_whose_output_survives(gemmscope, faulty, cache, call):
    # Two checks and a warm-up come before the six timed calls.
    args = ("--shape", SHAPE, "--provider", faulty("nan_once"), "--cache", cache)
    assert "is nan" in gemmscope.measure(*args, env={"FAULT_CALL": str(call)}, code=3).row["reason"]


def test_a_transposed_operand(gemmscope, faulty):
    gemmscope.measure("--shape", "32x32x32", "--provider", faulty("transposes_b"), code=3)


def test_tf32_is_caught_where_the_sums_own_error_would_hide_it(gemmscope, faulty):
    row = gemmscope.measure("--shape", "4x4x131072", "--provider", faulty("tf32"), code=3).row
    assert row["math_bits"] < 12


def test_working_only_when_checked_is_caught(gemmscope, faulty):
    provider = faulty("idles_unless_watched")
    row = gemmscope.measure("--shape", "300x300x300", "--provider", provider, code=3).row
    assert row["reason"].startswith("check on new values")
    assert_no_figures(row)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crashes", "Segmentation fault"),
        ("crashes_later", "Segmentation fault"),
        ("exits", "exited with status 0"),
        ("hangs", "a launch did not return within 2 s"),
        ("hangs_later", "a launch did not return within 2 s"),
    ],
)
def test_a_crash_or_hang_costs_one_row(gemmscope, faulty, fault, reason):
    rows = gemmscope.measure(
        *("--shape", "8x8x8,9x9x9,10x10x10", "--provider", f"{faulty(fault)},native"),
        *("--timeout", "2s"),
        env={"FAULT_M": "9"},
        code=4,
    ).rows
    assert [row["status"] for row in rows] == ["ok", "ok", "failed", "ok", "ok", "ok"]
    assert reason in rows[2]["reason"]
    assert_no_figures(rows[2])


def test_the_timeout_is_for_one_launch_not_for_all(gemmscope, faulty):
    gemmscope.measure(
        "--shape", "4x4x4", "--provider", faulty("slow"), "--prof-iter", "20", "--timeout", "2"
    )


def test_wrong_outranks_failed(gemmscope, faulty):
    providers = f"{faulty('crashes')},{faulty('nan')},native"
    rows = gemmscope.measure("--shape", SHAPE, "--provider", providers, code=3).rows
    assert [row["status"] for row in rows] == ["failed", "wrong", "ok"]
    assert rows[2]["baseline"] is None


def test_what_a_library_prints_stays_out_of_the_rows(gemmscope, faulty):
    result = gemmscope.measure("--shape", SHAPE, "--provider", faulty("prints"))
    assert result.row["status"] == "ok"
    assert "chatter" in result.err


def test_a_library_that_cannot_be_used_stops_the_run_before_any_file(gemmscope, faulty, tmp_path):
    for provider, reason in [
        ("cblas:nowhere.so", "nowhere.so"),
        ("cblas:libm.so.6", "does not export cblas_sgemm"),
        (faulty("crashes_on_load"), "crashed"),
    ]:
        result = gemmscope.measure("--provider", provider, "--output", "r.csv", code=4)
        assert reason in result.err
        assert not (tmp_path / "r.csv").exists()
