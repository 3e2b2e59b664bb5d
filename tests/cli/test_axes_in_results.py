"""The commands that read rows keep apart the cases that differ in packing, weights, epilogue,
strides or groups, and say what the provider really did."""

import json
import re

import pytest
from conftest import BRIEF, RELEASED, read_rows
from invented import at_rate, row, save
from invented_fleet import case, others, peak, soak
from test_report import findings_in

GROUPED = {"op": "grouped-gemm", "groups": 4}
INT4 = {"b_dtype": "int4", "group_size": 128}

# Each differs from an earlier one in a single axis.
VARIANTS = [
    {},
    {"packed": True},
    {"alpha": 0.1},
    {"alpha": 0.25},
    {"beta": 1},
    {"bias": True},
    {"activation": "relu"},
    {"activation": "swiglu"},
    {"lda": 136},
    {"ldb": 136},
    {"ldc": 136},
    INT4,
    {**INT4, "group_size": 32},
    {**INT4, "act_quant": "int8"},
    {"b_dtype": "int8", "group_size": 0},
    {"b_dtype": "int8", "group_size": 128},
    {**GROUPED, "groups": 1},
    GROUPED,
    {**GROUPED, "routing": "even"},
    {**GROUPED, "routing": "skewed"},
    {**GROUPED, "experts_per_token": 2},
    {**GROUPED, "routing_seed": 2},
    {**GROUPED, "group_rows": [128, 0, 0, 0]},
    {**GROUPED, "group_rows": [0, 128, 0, 0]},
]


def table_under(heading, markdown):
    section = markdown.split(f"## {heading}")[1].split("\n## ")[0]
    head, _, *lines = [line[2:-2].split(" | ") for line in re.findall(r"^\|.*", section, re.M)]
    return [dict(zip(head, line, strict=True)) for line in lines]


def texts_in(page):
    charts = "".join(re.findall(r"<figure.*?</figure>", page, re.S))
    return re.findall(r">([^<]+)<", re.sub(r"</text><text [^>]*>(?=[a-zA-Z(])", " ", charts))


@pytest.fixture
def report(gemmscope, tmp_path):
    def run(*rows):
        gemmscope("report", save(tmp_path / "r.jsonl", *rows), "--output=r.md", "--output=r.html")
        return (tmp_path / "r.md").read_text(), (tmp_path / "r.html").read_text()

    return run


def test_no_two_variants_are_pooled_or_named_alike(gemmscope, report, merge, tmp_path):
    rows = [row(100 + 50 * i, 128, 128, 128, **own) for i, own in enumerate(VARIANTS)]
    markdown, _ = report(*rows)
    names = {(line["Type"], line["MxNxK"]) for line in table_under("All rows", markdown)}
    assert len(names) == len(VARIANTS) and "Repeats disagree" not in markdown

    new = save(tmp_path / "new.jsonl", *reversed(rows))
    verdicts = gemmscope("compare", "r.jsonl", new, "--format", "jsonl").rows
    assert [one["ratio"] for one in verdicts] == [1] * len(VARIANTS)

    fleet = [{**one, "host": f"node{i}", "run_id": "r"} for i in range(3) for one in rows]
    assert not merge(save(tmp_path / "fleet.jsonl", *fleet)).suspects


def test_a_csv_gives_back_every_axis_and_resumes(gemmscope, tmp_path):
    cases = [{"M.N.K": [128, 128, 128], "dtype": "bf16", **own} for own in VARIANTS]
    (tmp_path / "c.json").write_text(json.dumps({"cases": cases}))
    command = ("run", "c.json", *BRIEF, "--threads", 1)
    gemmscope(*command, "--output", "r.csv", "--output", "r.jsonl")
    count = len(VARIANTS)
    assert f"{count} of {count} rows" in gemmscope(*command, "--resume", "r.csv").err
    timed = [one for one in read_rows(tmp_path / "r.jsonl") if one["status"] == "ok"]
    verdicts = gemmscope("compare", "r.jsonl", "r.csv", "--format", "jsonl", code=None).rows
    assert [one["time_ratio"] for one in verdicts] == pytest.approx([1] * len(timed))
    assert not any(" was " in (one["note"] or "") for one in verdicts)


def test_rows_from_before_the_axes_are_plain(gemmscope, merge, tmp_path):
    defaults = {"packed": False, "alpha": 1.0, "beta": 0.0, "bias": False, "activation": "none"}
    defaults |= {"lda": 4096, "ldb": 4096, "ldc": 4096, "groups": 1, "group_size": None}
    files = save(tmp_path / "old.jsonl", row()), save(tmp_path / "new.jsonl", row(**defaults))
    assert gemmscope("compare", *files, "--format", "jsonl").row["verdict"] == "same"
    fleet = save(tmp_path / "f.jsonl", *others(), case("new", tflops=500, **defaults))
    assert merge(fleet, code=1).suspects == {("new", "cuda:0"): "slow"}


@pytest.mark.parametrize(
    "flags, column",
    [(("--b-dtype", "int8"), "group_size"), (("--op", "grouped-gemm", "--groups", 1), "groups")],
)
def test_an_older_csv_takes_no_row_that_it_would_read_as_another(
    gemmscope, tmp_path, flags, column
):
    stored = (RELEASED / "sweep.csv").read_bytes()
    (tmp_path / "old.csv").write_bytes(stored)
    result = gemmscope.measure("--shape=8x8x128", *flags, "--resume", "old.csv", code=2)
    assert f"no column `{column}`" in result.err and (tmp_path / "old.csv").read_bytes() == stored


def test_charts_name_groups_and_strides(report):
    shapes = [{}, {"ldb": 4104}, GROUPED, {**GROUPED, "routing": "even"}]
    rows = [at_rate(300, m, **own) for own in shapes for m in (512, 1024)]
    rows += [at_rate(300, m, layout="TN", lda=m + 8) for m in (512, 1024)]
    texts = texts_in(report(*rows)[1])
    assert {"bfloat16", "grouped bfloat16", "bfloat16, N=4096 K=4096 TN lda M+8"} <= set(texts)
    assert {"(a) ldb 4104", "(a) groups 4", "(b) groups 4 routing even"} <= set(texts)


def test_cubes_make_a_curve_only_if_nothing_else_differs(report):
    def cubes(*variants):
        rows = [at_rate(300, *[512 << i] * 3, **own) for i, own in enumerate(variants)]
        return any("cubes" in text for text in texts_in(report(*rows)[1]))

    assert cubes({}, {})
    assert not cubes({}, {"lda": 2000}) and not cubes(GROUPED, {**GROUPED, "groups": 8})


def test_reaching_more_groups_is_no_cliff(gemmscope, report):
    flags = ("--op=grouped-gemm", "--groups=16", "--routing=skewed", "--dtype=bf16")
    shapes = ",".join(f"{m}x4096x4096" for m in range(1, 40))
    floors = gemmscope("roofline", "--target=h100-sxm", "--shape", shapes, *flags, "--format=jsonl")
    own = {**GROUPED, "groups": 16, "routing": "skewed"}
    rows = [row(one["floor_us"] * 1.1, one["m"], spread=0, **own) for one in floors.rows]
    assert "Cliff" not in findings_in(report(*rows)[0])
    rows[20]["time_us"] = rows[20]["ci_low_us"] = rows[20]["ci_high_us"] = rows[20]["time_us"] * 2
    assert "at M=21." in findings_in(report(*rows)[0])["Cliff"]


def test_what_the_provider_really_did_is_said(gemmscope, report, tmp_path):
    own = {**GROUPED, "packed": True, "workload": {"name": "moe", "cases": 1}}
    fast = row(**own, packing="packed", grouping="grouped")
    slow = row(2000, **own, packing="as stored", grouping="loop")
    markdown, page = report(fast, {**slow, "provider": "cublas"})
    found = findings_in(markdown)
    assert "In 1 of 2" in found["A loop over the groups"] and "In 1 of 2" in found["Not packed"]
    assert "provider, packing, grouping" in found["Gap"] and "ran as loops" in markdown
    notes = [line["Notes"] for line in table_under("All rows", markdown)]
    assert ["B as stored, a loop over the groups" in note for note in notes] == [False, True]
    assert "cublas (B as stored, a loop over the groups)" in " ".join(texts_in(page))

    files = save(tmp_path / "old.jsonl", fast), save(tmp_path / "new.jsonl", slow)
    note = gemmscope("compare", *files, "--format", "jsonl", code=1).row["note"]
    assert "packing was packed, is as stored; grouping was grouped, is loop" in note


def test_a_fleet_says_which_device_looped(merge, tmp_path):
    rows = [*others(**GROUPED, grouping="grouped"), case("odd", 0, 400, **GROUPED, grouping="loop")]
    found = merge(save(tmp_path / "f.jsonl", *rows), code=1)
    (odd,) = [one for one in found.rows if one["host"] == "odd"]
    assert "grouping loop (peers grouped)" in odd["differences"]


def test_a_fleets_floor_is_for_plain_gemms_if_it_has_any(merge, tmp_path):
    experts = others(make=soak, tflops=90, at=100, **GROUPED)
    merge(save(tmp_path / "a.jsonl", *others(make=soak), *experts), "--min-tflops", 600)
    merge(save(tmp_path / "b.jsonl", *experts), "--min-tflops", 600, code=1)
    quick = others(tflops=900, **INT4, act_quant="int8", math="int8")
    merge(save(tmp_path / "c.jsonl", *others(tflops=500), *quick), "--min-tflops", 600, code=1)


def test_peaks_with_a_scale_for_each_channel_are_peers(merge, tmp_path):
    def found(host, sustained, k):
        own = {"b_dtype": "int4", "k": k, "group_size": k, "lda": k + 8, "ldb": 4104, "ldc": 4104}
        return peak(host, 700, sustained, 4096) | own

    rows = [found(f"node{i}", 500 if i == 0 else 650, 1024 * (i + 1)) for i in range(4)]
    result = merge(save(tmp_path / "f.jsonl", *rows), code=1)
    assert result.suspects == {("node0", "cuda:0"): "slow"}
    assert "int4 group size channel NN pad 8" in result.rows[0]["reason"]
