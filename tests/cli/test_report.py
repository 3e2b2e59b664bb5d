"""`report`: what it finds and writes."""

import random
import re
import signal
from xml.etree import ElementTree

import pytest
from conftest import BRIEF, ONE_THREAD, ROOT, read_rows, wait_until
from invented import OLD_HEADER, at_rate, old_line, row, save

HOSTILE = '</title><script>alert(1)</script>"&|*x* [a](http://b) 日本語\x1b' + "w" * 90


def long_text(name, length=2500):
    """A path that differs from the others only at its very end."""
    return "/a/deep/folder" * (length // 14) + f"/{name}"


def findings_in(markdown):
    found = {}
    for lead, text in re.findall(r"^- \*\*(.*?)\.\*\* (.*)", markdown, re.M):
        found[lead] = found.get(lead, "") + text + "\n"
    return found


@pytest.fixture
def find(gemmscope, tmp_path):
    return lambda *rows: findings_in(gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out)


@pytest.fixture
def opening(gemmscope, tmp_path):
    """The title, the verdicts and the headline figures."""
    return lambda *rows: gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out.split("\n## ")[
        0
    ]


def test_healthy_rows_give_a_verdict_and_no_finding(find, opening):
    rows = [at_rate(rate, m) for rate, m in ((300, 128), (700, 512), (850, 4096))]
    assert find(*rows) == {}
    assert "**Near the hardware's limit:** weighted by time, the 3 GEMMs run at 83%" in opening(
        *rows
    )
    assert "- **850.0 TFLOPS** 86% of the peak, in bfloat16 4096x4096x4096" in opening(*rows)


def test_a_memory_bound_run_is_headlined_by_its_bandwidth(opening):
    text = opening(row(10.5, m=1))
    assert "Near the hardware's limit" in text and "limit is the memory's bandwidth" in text
    assert "**3197 GB/s** 95% of the bandwidth" in text and "of the peak" not in text


def test_the_verdict_names_the_winner_unless_the_timers_differ(opening):
    assert "**mine is fastest:** 2.00x as fast as cublaslt." in opening(
        row(), row(500, provider="mine")
    )
    assert "**No clear winner:**" in opening(row(), row(1005, provider="mine"))
    assert "**No ranking:**" in opening(row(), row(500, timer="trace"))
    text = opening(row(), row(provider="mine", status="wrong", reason="planted"))
    assert text.index("**Wrong results:**") < text.index("mine gave a wrong result")


def test_a_winner_that_failed_somewhere_is_qualified(opening):
    text = opening(row(), row(500, provider="mine"), row(m=7, provider="mine", status="failed"))
    assert "**mine is fastest where it ran:**" in text and "; it failed in 1 case." in text


def test_a_page_has_one_ratio_for_providers_that_took_turns(gemmscope, tmp_path):
    paired = {"baseline": "cublaslt", "speedup": 0.8, "speedup_low": 0.79, "speedup_high": 0.81}
    rows = row(run_id="r"), row(1500, provider="mine", run_id="r", **paired)
    gemmscope("report", save(tmp_path / "r.jsonl", *rows), "--output=r.html")
    assert set(
        re.findall(
            r"([\d.]+)(?:x\b| times as long as c)",
            re.sub(
                r"\d+x\d+x\d+|<style.*?</style>", "", (tmp_path / "r.html").read_text(), flags=re.S
            ),
        )
    ) == {"1.25"}


def test_a_bandwidth_that_changed_is_a_caution(find):
    found = find(row(20, m=1, peak_gbps=2000), row(20, m=2, peak_gbps=3000))
    assert "from 2000 to 3000 GB/s" in found["The memory's bandwidth changed"]


def test_findings_are_ranked_by_the_time_at_stake_in_the_workload(gemmscope, tmp_path):
    def findings(small_calls):
        about = {"workload": {"name": "net", "cases": 2}}
        small = row(3, 8, 8, 8, dtype="float16", count=small_calls, launch_floor_us=0.3, **about)
        page = gemmscope(
            "report", save(tmp_path / "r.jsonl", row(1000, count=1, **about), small)
        ).out
        assert page.startswith("# GEMM report: net on NVIDIA H100 SXM5")
        main = page.split("## Findings\n")[1].split("\n## ")[0]
        return re.findall(r"limit\.\*\* (\w+) .*\((.*) at stake\)", main)

    assert findings(1) == [("bfloat16", "861.1 µs")]
    assert findings(1000) == [("float16", "2.700 ms"), ("bfloat16", "861.1 µs")]


@pytest.mark.parametrize(
    "time_us, changes, cause",
    [
        (12, {}, "the weights set the time"),
        (80, {"launch_floor_us": 70}, "an empty kernel takes 70 µs"),
        (80, {"launch_floor_us": 2}, "The launch does not explain it"),
        (80, {}, "suggests a launch floor"),
        (20, {"launch_floor_us": 9}, "the launch, 9 µs, and reading the operands, 10 µs"),
    ],
)
def test_flat_time_gets_the_cause_that_the_rows_support(find, time_us, changes, cause):
    rows = [row(time_us * f, m=m, **changes) for f, m in ((1, 1), (1.01, 8), (1.02, 32), (3, 512))]
    found = find(*rows)
    assert ("Launch floor" in found) == (changes.get("launch_floor_us") == 70)
    assert re.search(rf"about {round(time_us * 1.01)} µs from M=1 to 32\.", str(found))
    assert cause in found["Flat time at small M"]


def test_a_cliff_is_what_noise_and_drift_do_not_explain(find):
    def curve(**changes):
        low = at_rate(420, 2048, **{"reference_us": 500, "kernel": "b", **changes})
        return at_rate(600, 1024, reference_us=500, kernel="a"), low, at_rate(650, 4096)

    cliff = find(*curve())["Cliff"]
    for part in ["to 420.0 at M=2048", "by 30%", "back to 650.0 at M=4096", "from a to b"]:
        assert part in cliff
    noisy, drifted = find(*curve(spread=0.3)), find(*curve(reference_us=700))
    assert "Cliff" not in noisy and "±30.0%" in noisy["Noise"]
    assert "Cliff" not in drifted and "factor of 1.40" in drifted["The machine's speed changed"]


def test_only_the_launch_is_at_stake_in_a_launch_floor(find):
    assert (
        "(700.0 µs at stake)" in find(row(100, m=1, count=10, launch_floor_us=70))["Launch floor"]
    )


def test_throttling(find):
    cool = row(throttle_reasons="idle", sm_clock_mhz=1980)
    assert "Throttling" not in find(cool, row(m=8, throttle_reasons="none"))
    text = find(cool, row(m=8, throttle_reasons="power_cap", sm_clock_mhz=1400))["Throttling"]
    assert re.search("1 of 2.*power_cap.*1400 MHz.*1980", text)


def test_a_weak_type_and_other_math(find):
    found = find(at_rate(700, 4096), at_rate(690, 4096, dtype="int8", peak_tflops=1979))
    assert re.search("int8 .* 34.9% .* bfloat16 reaches 70.7%", found["A type underperforms"])
    found = find(at_rate(700, 4096), at_rate(690, 4096, dtype="float32", math="bfloat16"))
    assert (
        "A type underperforms" not in found
        and "keeps fewer bits" in found["Multiplied in another type"]
    )


def test_gaps_name_what_differs(find):
    assert "Gap" not in find(row(), row(1020, provider="cublas"))
    gap = find(row(), row(1500, timer="host"))["Gap"]
    assert "host timer takes 1.50 times as long as event timer" in gap
    assert "Only the timer differs" in gap
    assert "timer, cache mode" in find(row(), row(1500, timer="host", cache="warm"))["Gap"]
    for other in [
        {"device_id": "cuda:1"},
        {"kernel": "b"},
        {"kernel": None},
        {"sm_clock_mhz": 900},
    ]:
        usual = {"kernel": "a", "sm_clock_mhz": 1900}
        assert "Only" not in find(row(**usual), row(1500, timer="host", **usual | other))["Gap"]


def test_a_gap_that_goes_both_ways_says_which(find):
    gap = find(row(), row(m=8), row(3000, provider="b"), row(500, m=8, provider="b"))["Gap"]
    assert re.search("b takes 1.22 times.* behind .*3000 against 1000.* ahead .*500.0 against", gap)


def test_doubtful_rows_are_not_flat_and_a_skewed_interval_is_noise(find):
    found = find(row(m=1), row(m=16, ci_high_us=1260))
    assert "Flat time at small M" not in found and "±26.0%" in found["Noise"]
    drifted = find(row(m=1, reference_us=1500), row(m=16, reference_us=580))
    assert "Flat time at small M" not in drifted


def test_an_old_row_above_its_peak_is_impossible(gemmscope, tmp_path):
    (tmp_path / "r.csv").write_text(f"{OLD_HEADER}\n{old_line(500, 8192)}\n")
    assert "240% of it" in findings_in(gemmscope("report", "r.csv").out)["Impossible"]


def test_another_math_is_neither_a_repeat_nor_held_to_the_published_best(gemmscope, tmp_path):
    rows = at_rate(50, 4096, dtype="float32"), at_rate(340, 4096, dtype="float32", math="tfloat32")
    out = gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out
    assert (
        "| float32 | 50.00 |" in out
        and "| float32 as tfloat32 | 340.0 | 34.4% | 34% of peak | - | - |" in out
    )
    assert "**340.0 TFLOPS** 34% of the peak, in float32 as tfloat32" in out


def test_each_layout_has_its_cubes_and_two_repeats_give_the_slower(find, opening):
    rates = (("NN", 512, 100), ("NN", 1024, 200), ("NT", 512, 100), ("NT", 1024, 50))
    cubes = [at_rate(rate, m, m, m, layout=layout) for layout, m, rate in rates]
    assert "falls by 50% for cubes NT" in find(*cubes)["Cliff"]
    repeats = at_rate(600, 4096), at_rate(300, 4096)
    assert "300.0 TFLOPS" in opening(*repeats) and "Repeats disagree" in find(*repeats)


def test_files_with_the_same_case_are_two_runs_and_repeats_have_a_median(gemmscope, tmp_path):
    save(tmp_path / "a.jsonl", row(500), row(1000), row(9000))
    save(tmp_path / "b.jsonl", row(2000))
    save(tmp_path / "c.jsonl", row(m=8))
    gap = findings_in(gemmscope("report", "a.jsonl", "b.jsonl").out)["Gap"]
    assert "b.jsonl takes 2.00 times" in gap
    assert "| b.jsonl |" in gemmscope("report", tmp_path / "a.jsonl", tmp_path / "b.jsonl").out
    (tmp_path / "new").mkdir()
    save(tmp_path / "new/a.jsonl", row(2000))
    assert "| new/a.jsonl |" in gemmscope("report", "a.jsonl", "new/a.jsonl").out
    assert "Set-up" not in gemmscope("report", "a.jsonl", "c.jsonl").out


def test_rows_without_a_time_come_first_and_get_no_figure(gemmscope, tmp_path):
    wrong = {**row(m=8, status="wrong", reason="off by one"), "time_us": 1.0, "tflops": 5e3}
    save(tmp_path / "r.jsonl", row(), row(m=9, status="skipped", reason="no room"), wrong)
    out = gemmscope("report", "r.jsonl").out
    assert list(findings_in(out)) == ["Wrong", "Far below the limit", "Skipped"]
    assert re.findall(r"^\| (ok|wrong|skipped) \|.*?NN \| (\S+)", out, re.M) == [
        ("wrong", "-"),
        ("skipped", "-"),
        ("ok", "1000"),
    ]


def test_best_points_are_compared_with_the_published_best(gemmscope, tmp_path):
    out = gemmscope("report", save(tmp_path / "r.jsonl", at_rate(427.5, 4096))).out
    assert "| bfloat16 | 427.5 | 43.2% | 43% of peak | 855.0 | 50.0% |" in out


def test_a_users_table_gives_the_peaks_that_rows_lack(gemmscope, tmp_path):
    save(tmp_path / "r.jsonl", at_rate(50, 4096, device="Mine", peak_tflops=None, peak_gbps=None))
    (tmp_path / "t.csv").write_text("name,bf16\nMine,200\n")
    assert "**Not graded:**" in gemmscope("report", "r.jsonl").out
    assert "25% of the peak" in gemmscope("report", "r.jsonl", "--device-table", "t.csv").out


def test_the_old_tools_files(gemmscope, legacy):
    v6e = findings_in(gemmscope("report", legacy / "results_v6e.csv").out)
    assert "bfloat16 at N=8192 K=8192 takes about 210 µs" in v6e["Flat time at small M"]
    assert re.match("float32 falls .* at M=4096\\.", v6e["Cliff"]) and v6e["Cliff"].count("\n") == 1
    gap = findings_in(gemmscope("report", *legacy.glob("results_v7*.csv")).out)["Gap"]
    assert "8192x8192x8192 NN: 1450 against 1017 µs" in gap
    assert "record no compiler flags, so the timer alone cannot be blamed" in gap


def test_user_text_is_escaped_in_markdown(gemmscope, tmp_path):
    save(tmp_path / "r.jsonl", row(label=HOSTILE + "\n# x", device=HOSTILE))
    out = gemmscope("report", "r.jsonl").out
    assert not re.search(r"(?<!\\)[<\[&\x1b]|(?<!\\):/|^# x", out, re.M)
    assert r"\|\*x\*" in out


@pytest.mark.unsanitized
def test_the_one_shot_form_of_the_old_tool(gemmscope, tmp_path):
    flags = ("--quick", "--dtype", "int8", "--output", "report.md", "--csv", "raw.csv")
    gemmscope(*flags, "--cache", "warm", "--warmup", "0", "--prof-iter", "1")
    assert len(read_rows(tmp_path / "raw.csv")) == 6
    assert "6 rows: 6 ok" in (tmp_path / "report.md").read_text()
    gemmscope("--skip-benchmark", "--device", "cpu", *ONE_THREAD, *flags)
    assert "| float32 |" in (tmp_path / "report.md").read_text().split("No GEMM was measured")[1]
    assert len(read_rows(tmp_path / "raw.csv")) == 6


def test_an_interrupted_or_resumed_run_reports_all_its_rows(gemmscope, faulty, tmp_path):
    flags = ("--shape=8x8x8,9x8x8", "--provider", faulty("hangs"), "--resume=r.jsonl", *BRIEF)
    rows = tmp_path / "r.jsonl"
    process = gemmscope.start(*flags, "--output=r.md", env={"FAULT_M": "9"})
    wait_until(lambda: rows.exists() and rows.stat().st_size > 0)
    process.send_signal(signal.SIGINT)
    assert gemmscope.finish(process).code == 130
    assert "1 row: 1 ok" in (tmp_path / "r.md").read_text()
    gemmscope(*flags, "--output=r.md", env={"FAULT_M": "10"})
    assert "2 rows: 2 ok" in (tmp_path / "r.md").read_text()


def test_a_refusal_leaves_the_files_alone(gemmscope, tmp_path):
    (tmp_path / "r.html").write_text("old")
    gemmscope("report", "absent.csv", "--output", "r.html", code=2)
    flags = ("--output=r.html", "--output=new.md", "--output=no/r.md")
    assert "cannot write no/r.md" in gemmscope.measure("--shape=8x8x8", *flags, code=2).err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"r.html": "old"}


def test_the_skill_uses_flags_that_exist(gemmscope):
    recipe = (ROOT / "skills/chip-performance-test/SKILL.md").read_text()
    commands = re.findall(r"^gemmscope (\w+)(.*)", recipe, re.M)
    assert {"devices", "run", "report"} <= {name for name, _ in commands}
    for name, rest in commands:
        assert set(re.findall(r"--[\w-]+", rest)) <= set(gemmscope(name, "--help").out.split())


def random_rows(count):
    chance = random.Random(1)
    return [
        at_rate(
            chance.uniform(20, 800),
            chance.randrange(1, 40) * 512,
            *chance.choices([1024, 2880, 4096, 14336, 128256], k=2),
            dtype=chance.choice(["bfloat16", "float16", "int8"]),
            device_id=f"cuda:{chance.randrange(12)}",
            spread=chance.uniform(0, 0.1),
        )
        for _ in range(count)
    ]


EXTREMES = [
    *(row(t, m=m, device=HOSTILE, label=HOSTILE) for t, m in ((1e-3, 1), (1e12, 2**31))),
    row(5e9, m=1, device=HOSTILE, provider=HOSTILE, spread=0.9, kernel=HOSTILE),
    row(m=3, device="Unknown", peak_tflops=None, peak_gbps=None),
    row(m=5, device="Unknown", peak_tflops=None, peak_gbps=None, ci_low_us=None),
    *(row(m=1, n=n, k=n, batch=1000, layout="TT", peak_gbps=None) for n in (1, 10**7)),
    row(op="topk-softmax", m=64, n=128, k=8),
    row(op="empty", m=None, n=None, k=None),
    row(m=7, status="failed", reason=HOSTILE),
]


@pytest.mark.parametrize("rows", [EXTREMES, EXTREMES[-1:], random_rows(400)], ids=len)
def test_every_number_in_a_chart_is_one(gemmscope, tmp_path, rows):
    gemmscope("report", save(tmp_path / "r.jsonl", *rows), "--output=r.html")
    page = (tmp_path / "r.html").read_text()
    for chart in re.findall('<div class="plot".*?</div>', page, re.S):
        ElementTree.fromstring(chart)
    assert not re.search(r"(?<![A-KN-UW-Za-z])(nan|inf)\b|\(null\)", page)


def test_points_lie_where_the_axes_say(gemmscope, tmp_path):
    save(tmp_path / "r.jsonl", at_rate(200, 3000, 3000, 3000), at_rate(10, 30, 30, 30))
    gemmscope("report", "r.jsonl", "--output=r.svg")
    svg = (tmp_path / "r.svg").read_text()
    x, y = re.search(r'3000x3000x3000.*?x="([\d.]+)%" y="([\d.]+)', svg).groups()
    assert re.search(rf'x1="{x}%"[^>]*/><text[^>]*>1000<', svg)
    (tick,) = re.findall(r'y1="([\d.]+)"[^>]*/><text[^>]*"end">200<', svg)
    assert float(y) == pytest.approx(float(tick), abs=0.06)
    assert "bfloat16: peak 989.4, ridge 295.2" in svg


def on_a_line(provider, launch_us, tflops, sizes=(128, 512, 4096), **changes):
    times = [launch_us + 2 * size**3 / tflops / 1e6 for size in sizes]
    return [
        row(us, s, s, s, provider=provider, **changes) for us, s in zip(times, sizes, strict=True)
    ]


def test_a_loss_is_split_into_launch_cost_and_steady_rate(gemmscope, tmp_path):
    def section(*rows):
        page = gemmscope("report", save(tmp_path / "r.jsonl", *rows)).out
        return page.partition("## Launch cost and steady rate")[2].partition("## ")[0]

    vendor = on_a_line("cublaslt", 3, 700)
    text = section(*vendor, *on_a_line("late", 9, 700), *on_a_line("slow", 2, 350))
    late, slow = [line for line in text.splitlines() if " vs " in line]
    assert "9.000 vs 3.000 | 700.0 vs 700.0 | 66.6% at 128³: launch 66.6%, rate 0.0%" in late
    assert "2.9% at 4096³: launch 2.9%, rate 0.0%" in late
    assert "350.0 vs 700.0" in slow and "49.5% at 4096³: launch -0.3%, rate 49.7%" in slow
    assert not section(*vendor, *on_a_line("mine", 9, 700, timer="host"))
    assert "8 times the side" in section(*vendor, *on_a_line("mine", 9, 700, sizes=(128, 512)))
    assert "add a larger" in section(*vendor, *on_a_line("mine", 500, 700))


def test_compiled_code_stands_beside_the_timings(gemmscope, tmp_path):
    code = {"arch": "sm_90a", "level": "sass", "matrix_family": "HGMMA", "matrix_count": 4}
    code |= {"registers": 168, "shared_dynamic_bytes": 1024, "shared_static_bytes": 1024}
    code["findings"] = "tensor cores, with TMA loads"
    mine = on_a_line("mine", 9, 700, kernel="big", code=code)
    odd = row(provider="odd", kernel="edited", code={"registers": "many", "matrix_count": [1]})
    page = gemmscope("report", save(tmp_path / "r.jsonl", row(), *mine, odd)).out
    big, edited = re.findall(
        r"^\| (?:mine|odd) .*", page.split("## Compiled code")[1].split("## ")[0], re.M
    )
    assert "big | bfloat16 4096x4096x4096 NN | 205.3 |" in big
    assert "with TMA loads (sm_90a sass, 4 HGMMA, 168 registers, 2 KiB shared)" in big
    assert "edited" in edited and "registers" not in edited


def test_long_texts_are_never_cut(gemmscope, tmp_path):
    names = "host device provider other label kernel warning reason"
    texts = {name: long_text(name) for name in names.split()}
    host, device, provider, other, label, kernel, warning, reason = texts.values()
    common = {"host": host, "device": device, "label": label, "kernel": kernel}
    common["workload"] = {"name": "net", "tokens": 4, "cases": 2}
    rows = [
        row(time_us, m=m, provider=name, warnings=warning, **common)
        for name, time_us in ((provider, 1000), (other, 2000))
        for m in (4096, 8192)
    ]
    failed = row(m=8, provider=provider, status="failed", reason=reason, host=host, device=device)
    gemmscope(
        "report", save(tmp_path / "r.jsonl", *rows, failed), "--output=r.md", "--output=r.html"
    )
    markdown = (tmp_path / "r.md").read_text()
    found = findings_in(markdown)
    assert f"{other} takes 2.00 times as long as {provider}" in found["Gap"]
    assert f"({provider}): {reason}." in found["Failed"] and f"{warning}." in found["Warnings"]
    assert (
        markdown.startswith(f"# GEMM report: net on {device}\n") and f"| {label} 100% |" in markdown
    )
    page = (tmp_path / "r.html").read_text()
    assert f"kernel {kernel}, {label}</title>" in page
    # A line's label may be cut short, but then the chart's key has all of it.
    for text in markdown, re.sub(r"<text [^>]*>[^<]*", "", page):
        assert "/deep" not in re.sub("|".join(texts.values()), "", text)
