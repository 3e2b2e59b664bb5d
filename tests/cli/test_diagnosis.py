"""What a kernel's author is told about a wrong product, a crash or a loss; and `check`."""

import shlex
import subprocess

import pytest
from suites import cannot_run_here


@pytest.mark.parametrize(
    "fault, said",
    [
        (
            "breaks_edges",
            "120 of 1720 elements are wrong, in the last 3 columns; a second launch gives the "
            "same output; the smallest failing shape found is 1x1x1 NN",
        ),
        (
            "every_16th_row",
            "in every 16th row (from row 15); a second launch gives the "
            "same output; the smallest failing shape found is 16x1x1 NN",
        ),
        ("races", "a second launch gives another output, which suggests a race"),
        ("overruns", "wrote outside C: up to 4 bytes past the end"),
    ],
)
def test_a_wrong_product_is_described(gemmscope, faulty, fault, said):
    shape = "64x43x9" if fault == "every_16th_row" else "40x43x9"
    assert (
        said
        in gemmscope.measure("--shape", shape, "--provider", faulty(fault), code=3).row["reason"]
    )


def test_broken_edges_do_not_pass_a_sweep_of_powers_of_two(gemmscope, faulty):
    result = gemmscope.measure("--shape=64", "--provider", faulty("breaks_edges"), code=3)
    timed, edge = result.rows
    assert (timed["status"], edge["status"], edge["label"]) == ("ok", "wrong", "edge check")
    assert "an awkward size" in result.err
    assert gemmscope.measure("--shape=64", "--provider", faulty("none")).row["status"] == "ok"


def test_check_runs_awkward_cases_and_times_none(gemmscope, faulty):
    def check(fault, code):
        args = ("--provider", faulty(fault), "--dtype=f32", "--layout=NN,NT", "--format=jsonl")
        return gemmscope("check", *args, code=code).rows

    rows = check("none", 0)
    assert {one["status"] for one in rows} == {"ok"} and not any(one["time_us"] for one in rows)
    assert {1, 3, 4099} <= {one["k"] for one in rows} and {1, 3} == {one["batch"] for one in rows}
    broken = check("breaks_edges", 3)
    assert broken and all((one["status"] == "wrong") == (one["n"] % 8 > 0) for one in broken)


@pytest.mark.extended
def test_a_crash_prints_a_command_that_stops_gdb_in_the_provider(gemmscope, faulty, tmp_path):
    err = gemmscope.measure(
        "--shape=8", "--provider", faulty("crashes"), env={"FAULT_M": "8"}, code=4
    ).err
    (command,) = [shlex.split(line) for line in err.splitlines() if "gdb --args" in line]
    assert command[:3] == ["gdb", "--args", str(gemmscope.path)] and "8x8x8" in command
    batch = [
        "gdb",
        "-nx",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
        "-ex",
        "run",
        "-ex",
        "backtrace",
        "--args",
        gemmscope.path,
    ]
    done = subprocess.run(
        [*batch, *command[3:]], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    if "ptrace" in done.stderr:
        cannot_run_here("gdb may not trace a process")
    assert "SIGSEGV" in done.stdout and "cblas_sgemm" in done.stdout


def loser_of(gemmscope, faulty, **options):
    args = (
        "--shape=64",
        "--threads=1",
        "--provider",
        f"native,{faulty('delayed')}",
        "--prof-iter=60",
    )
    winner, loser = gemmscope.measure(*args, **options).rows
    assert winner["loss_reason"] is None
    return loser


def test_a_loss_is_explained_by_the_counters_and_the_winners_kernel(gemmscope, faulty, build):
    loser = loser_of(gemmscope, faulty, env={"LD_PRELOAD": f"{build}/tests/libevent_counters.so"})
    assert (
        loser["cycles"]
        == loser["instructions"]
        == pytest.approx(64 * loser["cache_misses"], rel=1e-3)
    )
    assert "native runs " in loser["loss_reason"]


@pytest.mark.slow
def test_a_fixed_delay_is_the_cost_of_a_launch(gemmscope, faulty):
    assert "the cost of a launch: even 16x16x16" in loser_of(gemmscope, faulty)["loss_reason"]
