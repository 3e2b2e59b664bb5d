"""Providers that come as libraries, --single-launch and --candidate."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import BRIEF

CASE = ("--shape", "8x12x16", "--dtype", "float32")


@pytest.fixture
def mine(build, tmp_path):
    shutil.copy(build / "tests/libscripted_provider.so", tmp_path / "libmine.so")
    return "./libmine.so"


@pytest.mark.unsanitized
def test_the_example_builds_against_the_installed_header(gemmscope, unpacked, tmp_path):
    source = unpacked / "share/gemmscope/examples/cpu/provider.c"
    command = re.search(r"cc -O3.*", source.read_text())[0]
    shutil.copy(source, tmp_path)
    env = {**os.environ, "PKG_CONFIG_PATH": str(unpacked / "share/pkgconfig")}
    subprocess.run(
        f"{command} -Wall -Wextra -Werror", shell=True, check=True, cwd=tmp_path, env=env
    )
    args = ("--threads", 1, "--shape", "33x65x129", "--batch", "1,3", "--layout", "NN,NT")
    rows = gemmscope.measure(*args, "--provider", "native,openblas,./libmine.so").rows
    assert {row["provider"] for row in rows if row["status"] == "ok"} == {
        "native",
        "openblas",
        "./libmine.so",
    }
    for row in rows[2::3]:
        if row["layout"] == "NN":
            assert (row["kernel"], row["baseline"]) == ("rows_of_b", "native")
            assert row["math_bits"] > 23 and row["versions"]["library"] == "example 1.0"
        else:
            assert row["status"] == "skipped" and "GS_FEATURE_TRANSPOSED" in row["reason"]


def test_a_library_is_named_in_any_usual_way(gemmscope, mine, tmp_path):
    (tmp_path / "my kernels").mkdir()
    shutil.copy(tmp_path / mine, tmp_path / "my kernels/12:30.so")
    shutil.copy(tmp_path / mine, tmp_path / "plain")
    names = [mine, "libmine.so", f"{tmp_path}/libmine.so:a:b", "my kernels/12:30.so", "./plain"]
    rows = gemmscope.measure(*CASE, "--threads", 1, "--provider", ",".join(names)).rows
    assert [(row["provider"], row["status"]) for row in rows] == [(name, "ok") for name in names]
    assert [row["versions"]["library"] for row in rows[1:4]] == [" on 1", "a:b on 1", " on 1"]


@pytest.mark.parametrize(
    "table,message",
    [
        ("abi", "it is for version 2 of the provider interface, and gemmscope"),
        ("short", "must set struct_size, open, plan, launch, plan_free and kind"),
        ("no_launch", "must set struct_size"),
        ("cuda", "it is for --device cuda, not cpu"),
    ],
)
def test_a_table_that_cannot_be_used(gemmscope, mine, table, message):
    result = gemmscope.measure(*CASE, "--provider", mine, env={"SCRIPTED_TABLE": table}, code=2)
    assert f"cannot use provider {mine}: " in result.err and message in result.err


def test_a_table_from_a_later_header(gemmscope, mine):
    result = gemmscope.measure(*CASE, "--provider", mine, env={"SCRIPTED_TABLE": "long"})
    assert result.row["status"] == "ok"


@pytest.mark.parametrize(
    "flags,feature",
    [
        ("--layout TN", "TRANSPOSED"),
        ("--batch 2", "BATCH"),
        ("--dtype float8_e4m3fn --b-dtype float8_e5m2", "MIXED_TYPES"),
        ("--dtype float8_e4m3fn --scaling row", "SCALES"),
        ("--dtype float8_e4m3fn --fast-accum", "FAST_ACCUM"),
    ],
)
def test_plan_sees_only_the_features_that_a_library_knows(gemmscope, mine, flags, feature):
    def reason(table):
        args = ("--shape", "16x16x16", *flags.split(), "--provider", f"{mine}:refuses")
        row = gemmscope.measure(*args, env={"SCRIPTED_TABLE": table}, code=None).row
        assert row["status"] == "skipped"
        return row["reason"]

    assert reason("plain").endswith(f"the provider does not declare GS_FEATURE_{feature}")
    assert (reason("batch_and_more") == "plan ran") == (feature == "BATCH")
    assert reason("declares_nothing") == reason("first_release") == "plan ran"


def test_declaring_features_turns_a_wrong_row_into_a_skip(gemmscope, mine):
    def statuses(table):
        args = (*CASE, "--batch", "1,2", "--provider", f"{mine},native")
        rows = gemmscope.measure(*args, env={"SCRIPTED_TABLE": table}, code=None).rows
        return [row["status"] for row in rows]

    # The library multiplies only the first item of a batch.
    assert statuses("declares_nothing") == ["ok", "ok", "wrong", "ok"]
    assert statuses("plain") == ["ok", "ok", "skipped", "ok"]


def test_files_that_are_no_provider(gemmscope, mine, faulty, tmp_path):
    def refusal(name, code):
        return gemmscope.measure(*CASE, "--provider", name, code=code).err

    (tmp_path / "notes.so").write_text("not a library" * 10)
    assert "No such file" in refusal("./missing.so", 4)
    assert "invalid ELF header" in refusal("notes.so", 4)
    assert "for a BLAS, use cblas:PATH" in refusal(faulty("none").removeprefix("cblas:"), 2)
    assert "the provider's open returned status 5, and no reason" in refusal(f"{mine}:absent", 4)
    assert "./LIBRARY.so" in refusal("mine", 2)


@pytest.mark.parametrize(
    "script,status,reason",
    [
        ("skips_k", "wrong", "exact check"),
        ("hides_tf32", "wrong", ""),
        ("crashes", "failed", "crashed"),
        ("overruns", "wrong", "outside its workspace"),
        ("narrow_sums", "skipped", "16-bit partial sums of a wider C"),
        ("bad_math", "failed", "`math` is out of range"),
        ("endless_splits", "failed", "`narrow_partial_sums` is out of range"),
        ("short_sums", "failed", "only FP8 units have"),
        ("fp8_math", "skipped", "float32 multiplied as float8_e5m2 cannot be verified"),
        ("odd_status", "failed", "the provider's plan returned status -7"),
        ("interrupts", "failed", "the provider's plan returned status 8"),
    ],
)
def test_a_library_at_fault_spoils_only_its_own_row(gemmscope, mine, script, status, reason):
    bad, good = gemmscope.measure(*CASE, "--provider", f"{mine}:{script},native", code=None).rows
    assert (bad["status"], bad["time_us"]) == (status, None) and reason in bad["reason"]
    assert good["status"] == "ok"


def test_texts_that_fill_their_arrays(gemmscope, mine):
    row = gemmscope.measure(*CASE, "--provider", f"{mine}:unended").row
    assert (row["kernel"], row["versions"]["library"]) == ("k" * 255, "v" * 127)


def test_arithmetic_that_differs_from_the_baselines_gives_a_warning(gemmscope, mine):
    for order in (f"native,{mine}:admits_tf32", f"{mine}:admits_tf32,native"):
        first, second = gemmscope.measure(*CASE, "--provider", order).rows
        said = f"it multiplies in {second['math']} and its baseline in {first['math']}"
        assert "tfloat32" in said and said in second["warnings"]


def test_the_fastest_candidate_is_taken_unless_one_is_named(gemmscope, mine):
    args = (*CASE, "--provider", f"{mine}:candidates")
    tuned, native = gemmscope.measure(*args, "--provider", "native").rows
    assert (tuned["candidate"], tuned["kernel"], native["candidate"]) == (2, "number 2", None)
    assert "candidate" not in tuned["settings"] and tuned["math"] == "float32"
    pinned = gemmscope.measure(*args, "--candidate", 3).row
    assert (pinned["candidate"], pinned["settings"]["candidate"]) == (3, 3)
    assert pinned["math"] == "tfloat32"
    beyond = gemmscope.measure(*args, "--candidate", 4, code=4).row
    assert beyond["reason"] == "the highest --candidate for this case is 3"
    assert "case is 0" in gemmscope.measure(*CASE, "--candidate", 1, code=4).row["reason"]
    both = gemmscope.measure(*args, "--provider", "native", "--candidate", 0, code=2)
    assert "--candidate needs one --provider" in both.err


def test_candidates_that_break_the_rules(gemmscope, mine):
    args = (*CASE, "--provider", f"{mine}:greedy")
    assert gemmscope.measure(*args).row["candidate"] == 0
    assert "more workspace" in gemmscope.measure(*args, "--candidate", 2, code=4).row["reason"]
    result = gemmscope.measure(*args, env={"SCRIPTED_TABLE": "no_choose"}, code=4)
    assert "the provider has no choose" in result.row["reason"]


def test_the_table_gives_each_loss_with_its_interval(gemmscope, mine):
    providers = f"{mine}:fp8_math,native,{mine}:slow"
    args = ("--provider", providers, "--warmup", 1, "--prof-iter", 24)
    result = gemmscope("run", *CASE, "--cache", "warm", *args, "--output", "rows.jsonl")
    found = re.findall(r"([\d.]+)x slower \(([\d.]+)-([\d.]+)\)", result.out)[-1]
    ratio, low, high = map(float, found)
    assert 2 < low <= ratio <= high and " is fastest: " in result.out.splitlines()[-1]


def test_single_launch_launches_once_and_still_checks(gemmscope, mine, tmp_path):
    log = tmp_path / "launches"
    args = ("run", "--shape", "8x8x8,4x4x64", "--single-launch", "--format", "jsonl", "--provider")
    rows = gemmscope(*args, f"{mine}:candidates", "--candidate", 3, env={"SCRIPTED_LOG": log}).rows
    assert log.read_text() == "3\n3\n"
    for row in rows:
        assert row["status"] == "ok" and row["error"] < 1e-6 and row["settings"]["single_launch"]
        assert {row[key] for key in ("time_us", "tflops", "timer", "exact_coverage")} == {None}
    rows = gemmscope(*args, f"{mine}:skips_k,{mine}:crashes,native", code=3).rows
    assert [row["status"] for row in rows] == ["wrong", "failed", "ok"] * 2


def test_single_launch_rows_never_pass_for_timings(gemmscope):
    once = ("run", *CASE, "--single-launch")
    assert "checked and not timed" in gemmscope(*once, "--output", "rows.csv").out
    assert "1 of 1 rows" in gemmscope(*once, "--resume", "rows.csv").err
    assert "which time nothing" in gemmscope("report", "rows.csv", code=2).err
    assert "0 of 1 rows" in gemmscope("run", *CASE, *BRIEF, "--resume", "rows.csv").err
    for extra in (("--timer", "host"), ("--prof-iter", 3), ("--output", "page.html")):
        assert "--single-launch times nothing" in gemmscope(*once, *extra, code=2).err
    topk = gemmscope("run", "--op", "topk-softmax", "--single-launch")
    assert "3 verified" in topk.out
