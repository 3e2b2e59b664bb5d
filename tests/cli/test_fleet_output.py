"""`fleet`: its table, its Markdown and its page."""

import csv
import hashlib
import io
import re

import pytest
from conftest import read_rows
from invented import save
from invented_fleet import (
    case,
    corrupt,
    others,
    soak,
    unopened,
    write_cluster,
)

HOSTILE = '=</title><script>alert(1)</script>"&|*x* [a](http://b) 日本語\x1b' + "w" * 90


def test_the_table_ends_with_the_suspects(gemmscope, tmp_path):
    name = save(tmp_path / "r.jsonl", *others(), case("a", 0, 560, sm_clock_mhz=1400.0))
    out = gemmscope("fleet", name, code=1).out
    assert re.search(r"^a +cuda:0 +slow +80.0% +560.0 +700.0 ", out, re.M)
    assert "differs in clock 1400 MHz (peers 1755 MHz)" in out
    assert out.endswith("Not passed: 4 ok, 1 slow. The results cover 5 devices on 5 hosts.\n")


def test_absent_devices_are_one_suspect_and_a_slow_curve_is_drawn(gemmscope, tmp_path):
    broken = [row for i in range(9) for row in corrupt(soak(f"bad{i}"))]
    name = save(tmp_path / "r.jsonl", *others(make=soak), *broken, *soak("a", tflops=500))
    out = gemmscope("fleet", name, "--expect-devices=4", "--output=r.html", code=3).out
    assert out.count("missing  a, 3 devices\n") == 1
    assert ">a cuda:0: slow</text>" in (tmp_path / "r.html").read_text()


def test_text_from_files_is_escaped(gemmscope, tmp_path):
    name = save(tmp_path / "r.jsonl", *others(), unopened(HOSTILE, reason=HOSTILE))
    assert "\x1b" not in gemmscope("fleet", name, "--output=r.md", code=4).out
    markdown = (tmp_path / "r.md").read_text()
    assert "\\<script\\>" in markdown and not re.search(r"[^\\](<script|\[a)", markdown)
    assert "from 2026-03-01 10:00 to 2026-03-01 10:00 UTC" in markdown
    rows = list(csv.DictReader(io.StringIO(gemmscope("fleet", name, "--format=csv", code=4).out)))
    assert rows[0]["host"] == "'" + HOSTILE


def test_long_names_and_many_failures_are_not_cut(gemmscope, tmp_path):
    def text(word, count):
        return " ".join([word] * count) + " end"

    host = ".".join(["rack-" + "x" * 55] * 4)
    wrong, failed, driver = text("mismatch", 70), text("fault", 100), text("nightly", 150)
    warnings = [f"{letter} {text('température', 30)}" for letter in "abcdefghijklmnopqrst"]
    rows = [
        case(host, m=64, status="wrong", reason=wrong),
        case(host, m=128, status="failed", reason=failed),
        case(host, tflops=350, warnings="; ".join(warnings), versions={"driver": driver}),
        *(case(f"other-{host}", gpu, device=text("model", 150)) for gpu in range(2)),
    ]
    name = save(tmp_path / "rows.jsonl", *others(), *rows)
    outputs = [f"--output=r.{kind}" for kind in ("jsonl", "md", "html")]
    terminal = gemmscope("fleet", name, "--min-tflops=600", *outputs, code=3).out

    (row,) = [row for row in read_rows(tmp_path / "r.jsonl") if row["host"] == host]
    assert f": {wrong}; " in row["reason"] and f": {failed}; " in row["reason"]
    assert row["reason"].endswith("is under the floor of 600 TFLOPS")
    assert row["note"] == "its run warns: " + "; ".join(warnings)
    assert row["differences"] == f"driver {driver} (peers 550.54)"
    pages = [(tmp_path / f"r.{kind}").read_text() for kind in ("md", "html")]
    for output in terminal, *pages:
        assert f"{host} cuda:0, GPU-{host}-0" in output
        assert row["reason"] in output and row["differences"] in output
        assert f"other-{host} has {text('model', 150)}, and peer0 has" in output
    assert all(row["note"] in page for page in pages)


def section(markdown, heading):
    return markdown.split(f"## {heading}\n")[1].split("\n## ")[0]


def test_the_report_is_a_document_to_sign(gemmscope, tmp_path):
    counters = {"ecc_corrected": 3, "ecc_uncorrected": 0, "remapped_rows": 0, "xid_errors": 0}
    end = {"command": "gemmscope soak --duration 1m", "device_serial": "1650923000042"}
    end |= {"health_before": counters, "health_after": {**counters, "ecc_corrected": 5}}
    name = save(tmp_path / "r.jsonl", *others(make=soak), *soak("a", summary=end))
    parties = ("--customer", "Big & Co", "--order=PO 7", "-o", "r.md")
    gemmscope("fleet", name, *parties)
    page = (tmp_path / "r.md").read_text()
    assert page.startswith("# Acceptance report: NVIDIA H100 SXM5\n\n**PASS** Passed: 5 ok.")
    assert "- Customer: Big \\& Co\n- Supplier: ...." in page and "- Order: PO 7\n" in page
    assert "| 1650923000042 | GPU-a-0 |" in section(page, "Devices")
    assert (
        "rose on 1 of the 1 " in page
        and "| a | cuda:0 | soak | 3 / 5 | 0 / 0 | - | 0 / 0 | 0 / 0 |" in page
    )
    untested = section(page, "What was not tested")
    assert (
        "NVLink" in untested
        and "4 of 5 devices have no counts" in untested
        and "no soak" not in untested
    )
    assert re.findall("^    (.*)", section(page, "To repeat it"), re.M) == [
        "gemmscope soak --duration 1m",
        "gemmscope fleet r.jsonl --customer 'Big & Co' '--order=PO 7' -o r.md",
    ]
    digest = hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
    assert f"| r.jsonl | {digest} |" in section(page, "Evidence")
    assert section(page, "Signatures").count("Signature: ...") == 2


def test_a_soak_curve_has_the_colour_of_its_verdict(gemmscope, tmp_path):
    rows = *others(3, soak), *soak("a", tflops=500), *corrupt(soak("b"))
    gemmscope("fleet", save(tmp_path / "r.jsonl", *rows), "--output=r.html", code=3)
    found = re.findall(
        r'<g class="(c\d+)"><title>(\w+) cuda:0, GPU', (tmp_path / "r.html").read_text()
    )
    colours = {host: colour for colour, host in found}
    assert colours["peer0"] == colours["peer1"] == colours["peer2"]
    assert len({colours["peer0"], colours["a"], colours["b"]}) == 3


def awkward(folder):
    rows = [*others(3, soak), *soak(HOSTILE, 0, 1e-6, device_id=HOSTILE), *soak("b", 0, 1e9)]
    rows += [*corrupt(soak("c"))[:3], *(case("big.example.org", gpu) for gpu in range(19))]
    return [save(folder.with_suffix(".jsonl"), *rows, *corrupt(soak("d", device=HOSTILE), 0)[:1])]


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (write_cluster, "Every device"),
        (lambda folder: write_cluster(folder, 170, (), 2), "7 of 7 such hosts"),
        (awkward, HOSTILE.replace("\x1b", "?")),
    ],
    ids=["512", "1360", "awkward"],
)
def test_the_page_in_chromium(browser, gemmscope, tmp_path, write, said):
    gemmscope("fleet", *write(tmp_path / "results"), "--output=r.html", code=3)
    assert "FAIL Not passed" in browser.look_at(tmp_path / "r.html")
    text = browser.evaluate("document.body.innerText")
    for part in ("Criteria", "Signatures", "Soak curves", "Distribution", said):
        assert part in text
    assert browser.evaluate("document.scripts.length + document.links.length") == 1
