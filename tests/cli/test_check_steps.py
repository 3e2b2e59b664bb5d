"""What check-gpu and check-tpu share: options, the deadline, the results folder and the summary."""

import os
import re
import signal
import subprocess

import pytest
from checks import ScriptedCheck, Summary, archived
from conftest import read_rows, wait_until


@pytest.fixture
def check(tmp_path):
    return ScriptedCheck("gpu", tmp_path)


def output_of(check, *args, code=0):
    result = check.program.finish(check.start(*args))
    assert result.code == code, result.err
    return result.out + result.err


@pytest.mark.parametrize(("kind", "reserve_s"), [("gpu", 10), ("tpu", 35)])
def test_the_limits_fit_the_deadline(tmp_path, kind, reserve_s):
    check = ScriptedCheck(kind, tmp_path)
    limits = [int(line.split()[1]) for line in output_of(check, "--list").splitlines()]
    deadline_s = int(re.search(r"default (\d+)s", output_of(check, "--help"))[1])
    assert f"over {reserve_s} s" in output_of(check, "--deadline", "1", code=2)
    assert len(limits) > 10 and sum(limits) + reserve_s <= deadline_s < 600
    assert not check.calls() and not list(tmp_path.glob("gemmscope-*"))


def test_a_step_may_use_spare_time_but_not_a_later_steps(check):
    check("--steps", "types,sweep", "--deadline=5m")
    assert 25 < check.limit_s("types") <= 300 - 10 - 30
    assert 35 < check.limit_s("sweep") <= 300 - 10


@pytest.mark.parametrize("stop", ["kill -9", "outer timeout"])
@pytest.mark.parametrize("kind", ["gpu", "tpu"])
def test_a_check_that_is_killed_halfway_leaves_its_results(tmp_path, kind, stop):
    check = ScriptedCheck(kind, tmp_path)
    changes = {"conformance": {"hang": True, "label": "last"}}
    args = ("--output", "out", "--steps", "run,conformance,soak")
    process = check.start(*args, changes=changes, start_new_session=True)
    try:
        wait_until(lambda: check.calls("conformance"))
    finally:
        # `timeout` signals the whole process group too.
        os.killpg(process.pid, signal.SIGKILL if stop == "kill -9" else signal.SIGTERM)
    assert check.program.finish(process).code == (-9 if stop == "kill -9" else 130)
    summary = Summary.of(check.out)
    assert summary.headline.startswith("INCOMPLETE")
    assert summary.without("not chosen") == {
        "run": "passed",
        "conformance": "UNFINISHED",
        "soak": "NOT REACHED",
    }
    rows = read_rows(check.out / "rows.jsonl")
    assert "label" not in rows[0] and rows[-1]["label"] == "last"
    assert "a message from conformance" in (check.out / "log.txt").read_text()
    files = archived(check.out)
    assert Summary(files["summary.txt"].decode()).verdicts == summary.verdicts
    assert files["steps/run/rows.jsonl"]


def test_a_killed_script_leaves_nothing_running(check):
    process = check.start("--steps", "run", changes={"run": {"hang": True}}, start_new_session=True)
    wait_until(lambda: check.calls("run"))
    process.kill()
    process.wait()

    def survivors():
        listing = subprocess.run(["ps", "-o", "stat=", "-s", str(process.pid)], capture_output=True)
        return [state for state in listing.stdout.split() if not state.startswith(b"Z")]

    wait_until(lambda: not survivors())
    assert check.program.finish(process).code == -9


def test_a_signal_to_the_script_alone_stops_its_step_and_keeps_a_wrong_product(check):
    changes = {"run": {"hang": True, "status": "wrong"}}
    process = check.start("--output", "out", "--steps", "run,soak", changes=changes)
    wait_until(lambda: check.calls("run"))
    process.terminate()
    assert check.program.finish(process).code == 3
    assert Summary.of(check.out).problems == {"run": "FAILED (3)", "soak": "NOT REACHED"}


def test_steps_that_the_deadline_left_out_are_no_pass(check):
    summary = check(
        "--steps", "run,soak", "--deadline", 12, changes={"run": {"hang": True}}, code=4
    )
    assert summary.headline.startswith("INCOMPLETE") and summary.verdicts["soak"] == "NO TIME"
    assert "deadline of 12 s" in summary.texts["soak"]
    assert summary.verdicts["run"] in ("OUT OF TIME", "NO TIME")


def test_steps_that_were_not_chosen_are_listed(check):
    summary = check("--steps=hopper-*", "--steps", "run", "--skip", "hopper-1")
    assert summary.without("not chosen") == dict.fromkeys(["run", "hopper-0", "hopper-2"], "passed")
    assert summary.headline.startswith("PASSED IN PART") and "32 not chosen" in summary.headline


def test_a_check_in_which_nothing_could_run_says_so(check):
    summary = check("--steps", "triton", code=4)
    assert summary.headline.startswith("NOTHING WAS CHECKED")
    assert "make check-pack" in summary.texts["triton"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--steps", "run,sok"], "no step 'sok'"),
        (["--skip", "sok"], "no step 'sok'"),
        (["--steps", "run", "--skip", "run"], "no step is left"),
        (["--deadline", "soon"], "takes a time"),
        (["--output"], "needs a value"),
        (["--steps="], "needs a value"),
        (["--output", "bin/gemmscope/out"], "cannot make"),
    ],
)
def test_bad_options(check, args, message):
    assert message in output_of(check, *args, code=2) and not check.calls()


def test_earlier_results_are_never_replaced(check):
    check("--steps", "run")
    before = {path: path.read_bytes() for path in check.out.rglob("*") if path.is_file()}
    assert "already has" in output_of(check, "--output", "out", "--steps", "soak", code=2)
    assert before == {path: path.read_bytes() for path in check.out.rglob("*") if path.is_file()}


def test_by_default_the_folder_and_the_archive_are_in_the_current_folder(check):
    output_of(check, "--steps", "run")
    (folder,) = check.folder.glob("gemmscope-gpu-*Z")
    assert archived(check.folder)["rows.jsonl"] == (folder / "rows.jsonl").read_bytes() != b""


def test_other_arguments_go_to_gemmscope(check):
    summary = check("--device", "cuda:1", "--steps", "run,device,soak,all-devices", "--seed=2")
    calls = [" ".join(call["args"]) for call in check.calls() if call["args"] != ["--version"]]
    assert len(calls) == 3 and all("--device cuda:1 --seed=2" in call for call in calls)
    assert summary.verdicts["all-devices"] == "not run"
