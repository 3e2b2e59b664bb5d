"""`compare`, and the reading of results that it shares with `report`."""

import json
import random
from xml.etree import ElementTree

import pytest
from conftest import read_rows
from invented import OLD_HEADER, old_line, row, save


@pytest.fixture
def compare(gemmscope, tmp_path):
    def run(old, new, *args, code=None):
        sides = [side if isinstance(side, list) else [side] for side in (old, new)]
        files = save(tmp_path / "old.jsonl", *sides[0]), save(tmp_path / "new.jsonl", *sides[1])
        return gemmscope("compare", *files, "--format", "jsonl", *args, code=code)

    return run


@pytest.mark.parametrize(
    "time_us, spread, verdict, code",
    [
        (1050, 0.01, "same", 0),
        (950, 0.3, "same", 0),
        (1100, 0.01, "unclear", 5),
        (1300, 0.01, "slower", 1),
        (1300, 0.2, "unclear", 5),
        (700, 0.01, "faster", 0),
    ],
)
def test_verdicts(compare, time_us, spread, verdict, code):
    judged = compare(row(), row(time_us, spread=spread), code=code).row
    assert (judged["verdict"], judged["ratio"]) == (verdict, pytest.approx(time_us / 1000))
    assert judged["ratio_low"] < judged["ratio"] < judged["ratio_high"]


def test_the_threshold_and_the_drift_are_the_users(compare):
    assert compare(row(), row(1100), "--threshold", "10%").row["verdict"] == "same"
    assert compare(row(), row(1100), "--drift", "1").row["verdict"] == "slower"
    assert "5%" in compare(row(), row(), "--threshold", "0.05", code=2).err


def test_a_slower_machine_is_not_a_slower_library(compare):
    result = compare(row(reference_us=500), row(1400, reference_us=700), code=0)
    assert (result.row["ratio"], result.row["time_ratio"]) == pytest.approx((1, 1.4))
    assert "machine itself changed" in result.err
    hidden = compare(row(reference_us=700), row(1000, reference_us=500), code=1)
    assert hidden.row["verdict"] == "slower"


def test_the_reference_excuses_neither_another_device_nor_memory(compare):
    result = compare(row(reference_us=500), row(2000, reference_us=1000, device="Other"), code=1)
    assert result.row["ratio"] == 2 and "so the ratios compare the two" in result.err
    assert compare(row(m=1, reference_us=500), row(m=1, reference_us=1000)).row["ratio"] == 1


def test_many_cases_widen_each_interval(compare):
    old = [row(m=4096 + i) for i in range(200)]
    assert compare(old[0], row(1180)).row["verdict"] == "slower"
    result = compare(old, [row(1180), *old[1:]], code=5)
    assert [one["verdict"] for one in result.rows] == ["unclear"] + ["same"] * 199
    assert "as a whole" not in result.err
    assert "as a whole has slowed" in compare(old, [row(1180, m=r["m"]) for r in old], code=5).err


def test_the_geometric_mean(compare):
    assert "geometric mean 2.000" in compare([row(), row(m=8)], [row(8000), row(500, m=8)]).err


def test_drifting_repeats_raise_no_alarm_and_a_slowdown_does(compare):
    chance = random.Random(5)

    def run(factor):
        speeds = [chance.uniform(1, 1.3) for _ in range(20)]
        return [
            row(1e3 * factor * s * chance.gauss(1, 0.015), m=4096 + i, reference_us=500 * s)
            for i, s in enumerate(speeds)
        ]

    assert "slower" not in {one["verdict"] for one in compare(run(1), run(1)).rows}
    assert {one["verdict"] for one in compare(run(1), run(1.3)).rows} == {"slower"}


@pytest.mark.parametrize(
    "change, advice",
    [
        ({"timer": "host"}, "--timer event"),
        ({"cache": "warm"}, "--cache cold"),
        ({"math": "float32"}, "--dtype"),
    ],
)
def test_another_method_is_refused(compare, change, advice):
    refused = compare(row(), row(**change), code=2)
    assert advice in refused.err and "--force" in refused.err and not refused.out
    forced = compare(row(), row(**change), "--force", code=0)
    assert f"{next(iter(change))} was" in forced.row["note"]


@pytest.mark.parametrize(
    "change",
    [
        {"m": 8},
        {"n": 8},
        {"k": 8},
        {"batch": 2},
        {"layout": "NT"},
        {"out_dtype": "float32"},
        {"b_dtype": "int8"},
        {"provider": "cublas"},
        {"settings": {"shards": 2}},
    ],
    ids=str,
)
def test_another_identity_is_missing(compare, change):
    rows = compare(row(), row(**change), code=1).rows
    assert [(one["verdict"], one["ratio"]) for one in rows] == [("missing", None)] * 2


def test_each_device_of_a_node_meets_itself(compare):
    old = [row(1000), row(2000, device_id="cuda:1")]
    assert [one["ratio"] for one in compare(old, old[::-1], code=0).rows] == [1, 1]
    assert compare(old, old[:1], code=1).rows[1]["verdict"] == "missing"


def test_ranks_that_each_call_their_gpu_cuda0(gemmscope, compare):
    old = [row(device_uuid=f"GPU-{card}") for card in "abcd"]
    found = compare(old, [row(2000, device_uuid="GPU-c"), *old[:2]], code=1).rows
    assert [one["verdict"] for one in found] == ["same", "same", "slower", "missing"]
    assert found[2]["device_id"] == "cuda:0 GPU-c"
    assert [one["verdict"] for one in compare(old, old[0], code=1).rows].count("missing") == 3
    assert compare(old[0], old[1], code=0).row["device_id"] == "cuda:0"
    compare(old, old)
    assert "S4 cuda:0 GPU-d" in gemmscope("report", "old.jsonl").out


def test_repeats_count_with_their_disagreement(compare):
    judged = compare(row(), [row(), row(2000)], code=5).row
    assert judged["ratio"] == 1.5 and judged["ratio_low"] < 1.05
    assert compare([row(t) for t in (700, 1000, 1300)], [row(t) for t in (900, 1250, 1600)], code=5)
    busy = [row(t, reference_us=r) for t, r in ((1000, 500), (1375, 500), (1600, 800))]
    assert compare(row(reference_us=500), busy).row["ratio"] == pytest.approx(1)


@pytest.mark.parametrize("place", ["host", "device_id"])
def test_places_with_other_names_are_pooled(compare, place):
    old = [row(**{place: "a"}), row(**{place: "b"})]
    result = compare(old, [row(**{place: "c"}), row(2000, **{place: "d"})], code=5)
    assert "count as repeats" in result.err


def test_what_else_changed_is_said(compare):
    old = row(kernel="a", error=1e-3, versions={"library": "13.0"}, label="x")
    note = compare(old, row(kernel="b", error=4e-3, versions={"library": "13.1"})).row["note"]
    assert note == "kernel was a, is b; library was 13.0, is 13.1; error was 0.001, is 0.004"


@pytest.mark.parametrize("status, code", [("wrong", 3), ("failed", 4), ("skipped", 1)])
def test_a_case_that_no_longer_runs_outranks_a_slow_one(compare, status, code):
    new = [row(status=status, reason="why"), row(2000, m=8)]
    assert "why" in compare([row(), row(m=8)], new, code=code).rows[0]["note"]


def test_files_for_ci(compare, tmp_path):
    name = 'a<b>&"|`x`\x01'
    old = [row(m=m, provider=name) for m in (1, 2, 3, 4)]
    new = [row(t, m=m, provider=name) for t, m in ((1000, 1), (2000, 2), (1100, 3))]
    compare(old, new, *[f"--output=c.{end}" for end in ("xml", "md", "csv")], code=1)
    suite = ElementTree.parse(tmp_path / "c.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    cases = suite.findall("testcase")
    assert [case[0].tag for case in cases] == ["system-out", "failure", "skipped", "failure"]
    assert cases[0].get("classname") == name[:-1] + "?"
    assert r"| slower | bfloat16 | 2x4096x4096 NN | a\<b\>\&" in (tmp_path / "c.md").read_text()
    assert read_rows(tmp_path / "c.csv")[1]["ratio"] == "2.0"


def test_an_input_is_never_overwritten(compare, tmp_path):
    assert "also an input" in compare(row(), row(), "--output", "./new.jsonl", code=2).err
    assert read_rows(tmp_path / "new.jsonl") == [row()]


def test_our_csv_and_our_jsonl_are_the_same_run(gemmscope):
    cases = ("--shape", "8x8x8,16x8x8", "--dtype", "bf16,fp8,mxfp8,tf32")
    gemmscope.measure(*cases, "--output", "a.jsonl", "--csv", "a.csv")
    result = gemmscope("compare", "a.jsonl", "a.csv", "--format", "jsonl")
    assert [(one["ratio"], one["note"]) for one in result.rows] == [(1, None)] * 6
    assert "warning" not in result.err


OLD = [OLD_HEADER, old_line(212.5625, 128), old_line(1646.25, 8192)]


def reordered(line):
    return ",".join(reversed(line.split(",")))


def without_mode(line):
    return line.replace("timing_mode,", "").replace("trace,", "")


def european(line):
    return line.replace(",", ";").replace(".", ",")


SAVED = {
    "plain": "\n".join(OLD),
    "older": "\n".join(map(without_mode, OLD)),
    "mark": "\ufeff" + "\r\n".join(OLD) + "\r\n",
    "european": "\n".join(map(european, OLD)),
    "exponent": "\n".join(map(european, OLD)).replace("212,5625", "2.125625e2"),
    "pasted": "\n".join(OLD).replace(" ", "\u00a0", 1),
    "reordered": "\n".join(map(reordered, OLD)),
    "titled": "Results, March\n\n" + "\n,,,,,,,,,,,,\n".join(OLD) + "\n\n",
    "joined": "\n".join([*OLD[:2], reordered(OLD[0]), reordered(OLD[2])]),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_old_csv_as_people_save_it(gemmscope, tmp_path, form):
    (tmp_path / "old.csv").write_text(SAVED[form])
    ours = {"n": 8192, "k": 8192, "timer": "trace", "cache": None, "provider": "xla"}
    save(tmp_path / "new.jsonl", row(212.5625, m=128, **ours), row(1646.25 * 1.06, m=8192, **ours))
    result = gemmscope("compare", "old.csv", "new.jsonl", "--format", "jsonl", code=1)
    assert [one["old_time_us"] for one in result.rows] == [212.5625, 1646.25]
    assert [(one["verdict"], one["ratio_low"]) for one in result.rows] == [
        ("same", None),
        ("slower", None),
    ]
    assert "match anything" in result.err
    assert "S2" not in gemmscope("report", "old.csv").out


def test_old_rows_are_warm(gemmscope, tmp_path):
    (tmp_path / "old.csv").write_text(SAVED["older"])
    save(tmp_path / "new.jsonl", row(m=128, n=8192, k=8192))
    assert "--cache warm" in gemmscope("compare", "old.csv", "new.jsonl", code=2).err


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.csv", "\n".join(OLD)[:-30]),
        ("a.csv", "\n".join(OLD)[:-4]),
        ("a.jsonl", "\n" + json.dumps(row()) + "\n" + json.dumps(row(m=8))[:-9]),
        (
            "a.csv",
            "device,dtype,m,n,k,tflops,time_us\n"
            "x,bf16,1000,1000,1000,2,1000\nx,bf16,2000,1000,1000,2,20",
        ),
    ],
    ids=["cells", "last cell", "jsonl", "last cell is the time"],
)
def test_a_torn_last_line_is_a_warning(gemmscope, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    result = gemmscope("compare", name, name, "--format", "jsonl")
    assert result.row["ratio"] == 1 and "line 3 is torn" in result.err


@pytest.mark.parametrize(
    "text, message",
    [
        (f"{OLD[0]}\n{OLD[1][:-30]}\n{OLD[2]}\n", "line 2: expected 13 cells"),
        (f"{OLD[0]}\n{OLD[1].replace('212.5625', 'fast')}\n", "line 2: `time_us`"),
        (f"{OLD[0]}\n{OLD[1].replace('212.5625', '-1')}\n", "line 2: `time_us`"),
        ("device;dtype;m;n;k;time_us\nx;bf16;8;8;8;1.646\n", 'line 2: `time_us`: "1.646" is amb'),
        (f"{OLD[0]}\n{OLD[1].replace('trace', 'xprof')}\n", "line 2: `timing_mode`"),
        ('{"m": 1, ' + json.dumps(row())[1:] + "\n", "duplicate"),
        (f"{OLD[0]},m\n", "two columns are `m`"),
        (f"{OLD[0]}\n", "no rows"),
        ("", "no rows"),
        (json.dumps(row(schema=2)) + "\n", "newer gemmscope"),
        (json.dumps(row(kind="prediction")) + "\n", "prediction"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_names_its_line(gemmscope, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    assert message in gemmscope("compare", "a.csv", "a.csv", code=2).err
