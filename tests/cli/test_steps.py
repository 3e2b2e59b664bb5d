"""What a workload's cases add up to, in `run`, `roofline` and `report`."""

import json
import re

import pytest
from conftest import BRIEF, read_rows, shared_data
from invented import row, save
from test_models import LLAMA
from test_report import HOSTILE

TWO_TYPES = "name,M,N,K,dtype,count\nwide,8,64,16,f32,3\nodd,8,16,64,uint8,2\n"


def totals(text, contender):
    """The cells of its line under each step's heading."""
    lines = re.findall(rf"ms (?:per step|in all).*\n(?:.+\n)*?{re.escape(contender)}  +(.*)", text)
    return [re.split(r"  +", line) for line in lines]


def table_of(markdown):
    section = markdown.split("## Workloads")[1].split("\n## ")[0]
    head, _, *lines = [line[2:-2].split(" | ") for line in re.findall(r"^\|.*", section, re.M)]
    return [dict(zip(head, line, strict=True)) for line in lines]


def sum_ms(rows, key="time_us"):
    return sum(r[key] * r["count"] for r in rows) / 1000


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.json").write_text(json.dumps(LLAMA))
    return "tiny.json"


def test_run_weights_each_case_by_its_count(gemmscope, tiny):
    result = gemmscope.measure(tiny, "--tokens", "1,8")
    assert "tiny decode, 8 tokens: GEMM time only, measured" in result.err
    for tokens, cells in zip((1, 8), totals(result.err, "native"), strict=True):
        expected = sum_ms(r for r in result.rows if r["m"] == tokens)
        assert float(cells[0]) == pytest.approx(expected, rel=1e-3)
        assert float(cells[1]) == pytest.approx(1000 * tokens / expected, rel=1e-3)
    assert "INCOMPLETE" not in result.err


@pytest.mark.unsanitized
def test_gpt2_runs_end_to_end_with_its_weights_out_of_the_cache(gemmscope, tmp_path):
    model = shared_data("workloads") / "models/gpt2.json"
    result = gemmscope("run", model, "--prof-iter", 6, "--output", "r.csv", "--output", "r.jsonl")
    rows = read_rows(tmp_path / "r.jsonl")
    assert [(r["status"], r["cache"]) for r in rows] == [("ok", "weights")] * 5
    ((per_step, *_),) = totals(result.out, "native")
    assert float(per_step) == pytest.approx(sum_ms(rows), rel=1e-3)
    assert table_of(gemmscope("report", "r.csv").out)[0]["ms per step"] == per_step


def test_a_case_that_did_not_run_makes_the_total_incomplete(gemmscope, tmp_path):
    (tmp_path / "two.csv").write_text(TWO_TYPES)
    result = gemmscope.measure("two.csv")
    assert totals(result.err, "native")[0][-1] == "INCOMPLETE: no time for 1 of 2 cases"
    assert re.search(r"^odd +2 +no time$", result.err, re.M)


def test_a_wrong_provider_gets_no_total_and_no_ratio(gemmscope, tiny, faulty):
    wrong = faulty("drops_last_k")
    result = gemmscope.measure(tiny, "--dtype", "f32", "--provider", f"native,{wrong}", code=3)
    assert totals(result.err, wrong) == [["-"] * 4 + ["INCOMPLETE: no time for 5 of 5 cases"]]
    assert totals(result.err, "native")[0][2] == "-"


def test_resumed_rows_count(gemmscope, tiny, tmp_path):
    gemmscope("run", tiny, *BRIEF, "--output", "r.jsonl")
    save(tmp_path / "r.jsonl", *read_rows(tmp_path / "r.jsonl")[:3])
    result = gemmscope("run", tiny, *BRIEF, "--resume", "r.jsonl")
    expected = sum_ms(read_rows(tmp_path / "r.jsonl"))
    assert float(totals(result.out, "native")[0][0]) == pytest.approx(expected, rel=1e-3)
    assert "INCOMPLETE" not in result.out


def test_a_single_launch_has_no_total(gemmscope, tiny):
    assert "GEMM time" not in gemmscope("run", tiny, "--single-launch").out


def test_roofline_sets_devices_side_by_side(gemmscope, tmp_path):
    (tmp_path / "two.csv").write_text(
        "name,M,N,K,count\nbig,8192,8192,8192,2\nthin,1,8192,8192,5\n"
    )
    flags = ("--target", "h100-sxm,tpu-v7", "--output", "r.md")
    result = gemmscope("roofline", "two.csv", *flags)
    big_ms, thin_ms = 2 * 2 * 8192**3 / 989.4e9, 5 * 2 * (8192**2 + 2 * 8192) / 3352e6
    big, thin = gemmscope("roofline", "two.csv", "--target=h100-sxm", "--format=jsonl").rows
    ((total, band, floor, rate, ratio, memory_bound, basis),) = totals(result.out, "h100-sxm")
    ((best, *_, other_basis),) = totals(result.out, "tpu-v7 (1/2 of a chip)")
    assert float(floor) == pytest.approx(big_ms + thin_ms, rel=1e-3) and rate == "-"
    ends = [sum_ms([big, thin], f"expected{end}_us") for end in ("", "_low", "_high")]
    assert [float(ms) for ms in (total, *band.split(" to "))] == pytest.approx(ends, rel=2e-3)
    assert ratio == f"{float(total) / float(best):.2f}x"
    assert memory_bound == f"{sum_ms([thin], 'expected_us') / ends[0]:.1%}"
    assert (basis, other_basis) == ("own", "borrowed")
    assert re.search(rf"^thin +5 +{memory_bound} +memory", result.out, re.M)
    assert "two.csv: GEMM time only, expected, not measured" in result.out
    page = (tmp_path / "r.md").read_text()
    assert "Nothing here was measured" in page and table_of(page)[0]["ms in all"] == total


def test_a_sharded_total_has_its_collectives(gemmscope, tiny):
    flags = ("--target", "h100-sxm", "--shard", "k", "--shards", "1,4", "--format", "jsonl")
    result = gemmscope("roofline", tiny, *flags)
    for shards, name in ((1, "h100-sxm"), (4, "h100-sxm, k over 4, plus collectives")):
        rows = [r for r in result.rows if r["shards"] == shards]
        total, _, floor, *_ = totals(result.err, name)[0]
        assert float(total) == pytest.approx(sum_ms(rows, "expected_total_us"), rel=1e-3)
        assert float(floor) == pytest.approx(sum_ms(rows, "total_us"), rel=1e-3)


def test_what_was_left_out_follows_the_total(gemmscope, tmp_path):
    (tmp_path / "l.csv").write_text("M,N,K,op\n3,8,8,mm\n1,8,8,mm\n1,8,8,topk-softmax\n")
    out = gemmscope("roofline", "l.csv", "--target", "h100-sxm", "--largest", 1).out
    assert totals(out, "h100-sxm")[0][-1] == (
        "INCOMPLETE: --largest kept 75.0% of the FLOPs; 1 unsupported or malformed GEMM left out"
    )


def test_many_shares_end_with_the_rest(gemmscope, tmp_path):
    (tmp_path / "l.csv").write_text("M,N,K\n" + "".join(f"{m},64,64\n" for m in range(1, 61)))
    out = gemmscope("roofline", "l.csv", "--target", "h100-sxm").out
    shares = re.findall(r"^(.+?)  +(\d+)  +([\d.]+)% +memory$", out, re.M)
    assert shares[0][0] == "bfloat16 60x64x64 NN" and shares[-1][:2] == ("41 others", "41")
    assert sum(float(share) for *_, share in shares) == pytest.approx(100, abs=1)


def test_roofline_has_no_page_for_plain_cases(gemmscope, tmp_path):
    result = gemmscope("roofline", "--target", "h100-sxm", "--output", "r.html", code=2)
    assert "--format csv" in result.err and not (tmp_path / "r.html").exists()


def step(*times_us, name="net", **changes):
    about = {"name": name, "tokens": 4, "cases": 2}
    return [
        row(time_us, m=m, label=label, count=count, workload=about, **changes)
        for time_us, (m, label, count) in zip(
            times_us, [(4096, "a", 10), (4, "b", 1)], strict=False
        )
    ]


def test_a_report_adds_up_each_set_up(gemmscope, tmp_path):
    rows = [*step(300, 1000), *step(900, 1000), *step(100, 1000), *step(700, 1000, provider="mine")]
    rows += [*step(1, provider="half"), row(5)]
    ours, mine, half = table_of(gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out)
    assert ours == {
        "Step": "net, 4 tokens",
        "Set-up": "cublaslt",
        "ms per step": "4.000",
        "±": "1.0%",
        "tokens/s": "1000",
        "Over the best": "1.00x",
        "Memory-bound": "25.0%",
        "Largest shares": "a 75.0%, b 25.0%",
        "Remarks": "",
    }
    assert (mine["ms per step"], mine["Over the best"]) == ("8.000", "2.00x")
    assert (half["ms per step"], half["Over the best"]) == ("at least 0.01000", "-")
    assert "INCOMPLETE" in half["Remarks"]


def test_a_wrong_repeat_or_two_workloads_of_one_name_leave_a_total_incomplete(gemmscope, tmp_path):
    wrong = [*step(1, 1), *step(1, status="wrong", reason="planted")]
    same_name = [*step(1, 1, name="twin"), *step(1, 1, name="twin", n=64)]
    lines = table_of(gemmscope("report", save(tmp_path / "r.jsonl", *wrong, *same_name)).out)
    assert "no time for 1 of 2" in lines[0]["Remarks"]
    assert "of several workloads" in lines[1]["Remarks"]


@pytest.mark.parametrize(
    "change", [{"count": 11}, {"m": 8}, {"batch": 2}, {"layout": "NT"}, {"dtype": "float16"}]
)
def test_workloads_of_one_name_with_other_cases_get_no_ratio(gemmscope, tmp_path, change):
    first, second = step(200, 200, provider="mine")
    rows = [*step(100, 100), {**first, **change}, second]
    lines = table_of(gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out)
    assert [line["Over the best"] for line in lines] == ["-", "-"]
    assert all("NOT COMPARABLE" in line["Remarks"] for line in lines)


def test_a_layout_that_a_device_may_choose_keeps_the_ratio(gemmscope, tmp_path):
    rows = [*step(1, 1, dtype="int8"), *step(2, 2, dtype="int8", layout="NT", provider="mine")]
    lines = table_of(gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out)
    assert [line["Over the best"] for line in lines] == ["1.00x", "2.00x"]


@pytest.mark.unsanitized
def test_the_charts_in_a_browser(gemmscope, tmp_path, browser):
    (tmp_path / "m.json").write_text('{"model_type": "deepseek_v3"}')
    flags = (
        "--tokens",
        "1,4096",
        "--tp",
        8,
        "--target",
        "h100-sxm,b200,tpu-v7",
        "--output",
        "predicted.html",
    )
    gemmscope("roofline", "m.json", *flags)
    rows = [*step(300, 1000, name=HOSTILE), *step(700, name=HOSTILE, provider=HOSTILE)]
    gemmscope("report", save(tmp_path / "r.jsonl", *rows), "--output", "measured.html")
    assert "Predicted, not measured: b200 is fastest" in browser.look_at(
        tmp_path / "predicted.html"
    )
    assert "4.000 ms" in browser.look_at(tmp_path / "measured.html")


def bars_in(page, title):
    """For each line of the chart, the length of each of its bars, in per cent."""
    chart = page.split(f"<figcaption><b>{title}</b>")[1].split("</figure>")[0]
    return [
        [
            sum(map(float, re.findall(r"<i [^>]*width:([\d.]+)", bar)))
            for bar in line.split('<span class="c')[1:]
        ]
        for line in re.findall(r'class="track">.*', chart)
    ]


def page_of(gemmscope, tmp_path, *rows):
    gemmscope("report", save(tmp_path / "r.jsonl", *rows), "--output=r.html")
    return (tmp_path / "r.html").read_text()


def test_steps_of_one_size_share_a_scale(gemmscope, tmp_path):
    rows = *step(400, 1000, name="wide"), *step(200, 500, name="narrow", dtype="float8_e4m3fn")
    page = page_of(gemmscope, tmp_path, *rows)
    assert bars_in(page, "The time of a step") == [
        [pytest.approx(100, abs=0.02)],
        [pytest.approx(50, abs=0.02)],
    ]
    wide, narrow = (sum(bars_in(page, f"{name}, 4 tokens"), []) for name in ("wide", "narrow"))
    assert wide + narrow == pytest.approx([100, 25, 50, 12.5], abs=0.02)


def test_a_total_that_lacks_a_case_gets_no_bar_beside_a_whole_one(gemmscope, tmp_path):
    page = page_of(gemmscope, tmp_path, *step(300, 1000), *step(700, provider="half"))
    assert bars_in(page, "The time of a step") == [[pytest.approx(100, abs=0.02)], [0]]


def test_a_sweep_of_tokens_is_a_curve(gemmscope, tmp_path):
    rows = [
        row(100 + tokens, m=tokens, workload={"name": "net", "tokens": tokens, "cases": 1})
        for tokens in (1, 8, 64)
    ]
    main_chart = page_of(gemmscope, tmp_path, *rows).split("<figure>")[1]
    assert "Tokens per second" in main_chart and "390244 tokens/s" in main_chart
