"""`compare`, and the reading of results that it shares with `report`."""

import json
import random
import re
from xml.etree import ElementTree

import pytest
from conftest import read_rows, shared_data
from invented import OLD_HEADER, old_line, row, save
from test_report import long_text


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
        (900, 0.01, "same", 0),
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


@pytest.mark.parametrize(
    "time_us, verdict", [(670, "unclear"), (1000, "unclear"), (1300, "slower")]
)
def test_slower_needs_the_time_itself_to_rise(compare, time_us, verdict):
    judged = compare(row(reference_us=900), row(time_us, reference_us=480)).row
    assert judged["ratio"] > 1.2 and judged["verdict"] == verdict


def test_noise_in_the_reference_loop_alone_fails_nothing(compare):
    judged = compare(row(reference_us=550), row(1010, reference_us=500), code=0).row
    assert (judged["ratio"], judged["ratio_basis"]) == (1.01, "time")


def test_a_few_microseconds_on_several_threads_are_drift(compare):
    def judged(old_us, new_us, threads, *args):
        sides = [row(time_us, settings={"threads": threads}) for time_us in (old_us, new_us)]
        return compare(*sides, *args).row["verdict"]

    assert judged(5, 8.8, 2) == "unclear"
    assert judged(5, 15, 2) == judged(500, 880, 2) == "slower"
    assert judged(5, 8.8, 1) == judged(5, 8.8, 2, "--drift", "2%") == "slower"


def test_faster_needs_the_time_itself_to_fall(compare):
    assert compare(row(reference_us=480), row(1000, reference_us=900)).row["verdict"] == "same"
    assert compare(row(), row(900), code=0).row["note"] == "it may be faster"


def test_slower_needs_the_fastest_sample_to_slow_too(compare):
    old = row(fastest_share=0.95)
    assert compare(old, row(1600, fastest_share=0.6), code=5).row["ratio_low"] < 1
    assert compare(old, row(1600, fastest_share=0.95), code=1).row["verdict"] == "slower"


def test_slower_memory_explains_only_the_time_spent_reading(compare):
    def judged(time_us, m, gbps):
        cpu = {"m": m, "peak_source": "measured", "peak_tflops": 1}
        return compare(row(time_us, **cpu, peak_gbps=60), row(1.6 * time_us, **cpu, peak_gbps=gbps))

    explained = judged(600, 1, 37).row
    assert explained["verdict"] == "unclear" and "was 60 GB/s, is 37" in explained["note"]
    assert judged(600, 1, 60).row["verdict"] == "slower"
    assert judged(150000, 4096, 37).row["verdict"] == "slower"


@pytest.mark.parametrize(
    "warning, verdict",
    [
        ("its threads often waited for a core, so other work shares them", "unclear"),
        ("a CPU quota held the run back in 7 periods", "unclear"),
        ("the kernel may split K, and add the parts in 16 bits, which loses precision", "slower"),
    ],
)
def test_warnings_carry_over_and_a_disturbed_run_proves_nothing(compare, warning, verdict):
    judged = compare(row(), row(2000, warnings=warning)).row
    assert (judged["verdict"], judged["note"]) == (verdict, f"the new row warns: {warning}")
    assert (judged["old_warnings"], judged["new_warnings"]) == (None, warning)
    judged = compare(row(2000, warnings=warning), row(), code=0).row
    assert judged["verdict"] == {"unclear": "same", "slower": "faster"}[verdict]
    assert f"the old row warns: {warning}" in judged["note"]
    assert compare(row(warnings=warning), row(2000), code=1)


@pytest.mark.parametrize("change", [{"host": "other"}, {"peak_tflops": 495}], ids=str)
def test_nothing_is_netted_between_two_machines(compare, change):
    judged = compare(row(reference_us=500), row(2000, reference_us=1000, **change), code=1).row
    assert (judged["ratio"], judged["ratio_basis"]) == (2, "time")


def test_one_rows_low_peak_is_not_another_machine(compare):
    old = [row(m=m, reference_us=500) for m in (4096, 8192)]
    assert compare(old, [row(2000, reference_us=1000, peak_tflops=495), old[1]], code=0)


def test_the_higher_peak_of_narrow_codes_is_not_another_machine(compare):
    plain = {"dtype": "int8", "math": "int8", "peak_tflops": 1000}
    narrow = {"b_dtype": "mxfp4", "act_quant": "int8", "math": "int8", "peak_tflops": 1600}
    new = [row(2000, reference_us=1000, **plain), row(reference_us=1000, **narrow)]
    judged = compare([row(reference_us=500, **plain)], new, code=None).rows[0]
    assert (judged["verdict"], judged["ratio_basis"]) == ("same", "net")


def labelled(**times_us):
    return [row(time_us, label=label) for label, time_us in times_us.items()]


@pytest.mark.parametrize(
    "old, new, ratios",
    [
        (labelled(q=1000, k=1000, v=1000), labelled(v=3000, q=1000, k=1000), [1, 1, 3]),
        (labelled(q=1000, k=2000), labelled(k=2000, q=3000), [3, 1]),
        (labelled(a=1000, b=1000, c=1000), labelled(q=1000, k=1000, v=3000), [1, 1, 3]),
        ([row()], labelled(q=1000, k=1000, v=3000), [1, 1, 3]),
        (labelled(q=3000, k=3000, v=1000), [row(3000)], [1, 1, 3]),
        ([row(count=n) for n in (1, 2, 3)], [row(), row(count=2), row(3000, count=3)], [1, 1, 3]),
    ],
    ids=["one of three", "reordered", "renamed", "labelled since", "no longer", "counts"],
)
def test_labels_of_one_shape_are_judged_apart(compare, old, new, ratios):
    found = [one["ratio"] for one in compare(old, new, code=1).rows]
    assert sorted(found) == sorted(ratios)


@pytest.mark.parametrize("old, new", [("mkl@a", "mkl@b"), ("mkl", "mkl@b"), ("cblas:a", "cblas:b")])
def test_another_build_of_a_library_matches(compare, old, new):
    assert compare(row(provider=old), row(provider=new), code=0).row["verdict"] == "same"


def step(*times_us):
    """A step whose first case runs ten times, and each of the others once."""
    workload = {"name": "toy", "tokens": 8, "cases": 3, "unread": 0, "flop_share": 1}
    return [
        row(time_us, n=4096 + i, label=f"layer{i}", count=1 if i else 10, workload=workload)
        for i, time_us in enumerate(times_us)
    ]


@pytest.mark.parametrize(
    "times_us, verdict, code",
    [
        ((600, 1500, 1100), "faster", 0),
        ((1000, 1400, 1000), "same", 0),
        ((1100, 1000, 1000), "unclear", 5),
        ((1300, 700, 1000), "slower", 1),
    ],
)
def test_a_workload_passes_or_fails_by_its_total(compare, times_us, verdict, code):
    total_ms = (10 * times_us[0] + times_us[1] + times_us[2]) / 1000
    for one in compare(step(1000, 1000, 1000), step(*times_us), code=code).rows:
        assert (one["step_verdict"], one["old_step_ms"]) == (verdict, 12)
        assert (one["new_step_ms"], one["step_ratio"]) == pytest.approx((total_ms, total_ms / 12))
        assert one["step_ratio_low"] < one["step_ratio"] < one["step_ratio_high"]


def test_the_total_leads_every_output(gemmscope, compare, tmp_path):
    compare(step(1000, 1000, 1000), step(600, 1500, 1100), "--output=c.md", "--output=c.xml")
    for text in gemmscope("compare", "old.jsonl", "new.jsonl").out, (tmp_path / "c.md").read_text():
        tables = text[text.index("verdict") :]  # A page's answer comes before them.
        assert tables.index("toy, 8 tokens") < tables.index("0.717") < tables.index("slower")
    suite = ElementTree.parse(tmp_path / "c.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["4", "0", "0"]
    assert suite[0].get("name").startswith("step of toy") and not suite.findall("*/failure")


def test_a_total_never_hides_a_case_that_it_lacks(compare):
    old = step(1000, 1000, 1000)
    lacking = compare(old, step(500, 500), code=1)
    assert (lacking.rows[0]["step_verdict"], lacking.rows[0]["step_ratio"]) == ("missing", None)
    one_shape = [{**case, "n": 4096} for case in old]
    assert compare(one_shape, one_shape[:2], code=1).rows[2]["verdict"] == "missing"
    assert "INCOMPLETE: no time for 1 of 3" in compare(old[:2], step(500, 500), code=0).err
    assert compare([*old, row(m=8)], [*step(500, 500, 500), row(2000, m=8)], code=1)


@pytest.mark.parametrize(
    "old, new, code, verdicts",
    [
        ("repeat2", "repeat1", 5, {"same", "unclear"}),
        ("repeat1", "repeat2", 0, {"same"}),
        ("quiet", "shared", 5, {"same", "unclear"}),
        ("zen5", "zen3", 1, {"slower"}),
        ("labels-old", "labels-new", 1, {"same", "slower"}),
    ],
)
def test_recorded_runs(gemmscope, old, new, code, verdicts):
    files = [shared_data("faults") / f"results/{name}.jsonl" for name in (old, new)]
    rows = gemmscope("compare", *files, "--format", "jsonl", code=code).rows
    assert {one["verdict"] for one in rows} == verdicts
    assert all(("other work shares" in (one["note"] or "")) == (new == "shared") for one in rows)


def test_another_device_or_a_memory_bound_case_gets_no_net_ratio(compare):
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
    # Where the machine became faster by as much, the time itself shows nothing.
    assert "same" not in {one["verdict"] for one in compare(run(1), run(1.3), code=1).rows}
    assert {one["verdict"] for one in compare(run(1), run(1.6)).rows} == {"slower"}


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


def test_each_device_of_a_node_is_matched_with_itself(compare):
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
    assert "| cuda:0 GPU-d |" in gemmscope("report", "old.jsonl").out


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


def test_a_junit_name_says_renormalized_once(compare, tmp_path):
    rows = [row(m=4, n=16, k=2, op="topk-softmax", settings={"renormalize": True})]
    compare(rows, rows, "--output=c.xml", code=0)
    name = ElementTree.parse(tmp_path / "c.xml").find(".//testcase").get("name")
    assert name.count("renormalize") == 1


def test_long_texts_are_never_cut(gemmscope, compare, tmp_path):
    label, warning = long_text("label"), long_text("warning")
    providers = [f"mkl@{long_text(side)}" for side in ("old", "new")]
    hosts = [long_text(side, 900) for side in ("first", "second")]
    old = row(label=label, provider=providers[0], host=hosts[0])
    new = row(label=label, provider=providers[1], host=hosts[1], warnings=warning)
    note = f"the new row warns: {warning}; provider was {providers[0]}, is {providers[1]}"
    assert (
        compare(old, new, "--output=c.md", "--output=c.html", "--output=c.xml").row["note"] == note
    )
    pages = [(tmp_path / f"c.{end}").read_text().replace("\\", "") for end in ("md", "html", "xml")]
    for text in gemmscope("compare", "old.jsonl", "new.jsonl").out, *pages:
        assert (
            f"({label})" in text
            and note in text
            and re.sub('title="[^"]*"', "", text).count(providers[1]) == 2
        )
        assert f"The host was {hosts[0]} and is {hosts[1]}." in text


def test_an_input_is_never_overwritten(compare, tmp_path):
    assert "also an input" in compare(row(), row(), "--output", "./new.jsonl", code=2).err
    assert read_rows(tmp_path / "new.jsonl") == [row()]


def test_our_csv_and_our_jsonl_are_the_same_run(gemmscope):
    cases = ("--shape", "8x8x8,16x8x8", "--dtype", "bf16,fp8,mxfp8,tf32")
    gemmscope.measure(*cases, "--output", "a.jsonl", "--csv", "a.csv")
    result = gemmscope("compare", "a.jsonl", "a.csv", "--format", "jsonl")
    assert [one["ratio"] for one in result.rows] == [1] * 6
    for one in result.rows:
        assert one["note"] == (one["new_warnings"] and f"both rows warn: {one['new_warnings']}")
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


def test_a_row_says_how_fast_its_fastest_sample_was(gemmscope):
    measured = gemmscope.measure("--shape", "8x8x8").row
    fastest_us = measured["fastest_share"] * measured["time_us"]
    assert fastest_us == pytest.approx(min(measured["samples_us"]))
