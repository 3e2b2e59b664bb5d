"""What a browser makes of the pages."""

import json
import re

import pytest
from invented import row, save
from test_report import EXTREMES, HOSTILE, random_rows


def look_at(browser, page):
    assert "GEMM report" in browser.look_at(page)
    return browser.evaluate(
        "Array.from(document.querySelectorAll('h2, figcaption b'), (h) => h.textContent)"
    )


CHARTS = {"Roofline", "Rate against M", "Speed against the fastest", "Side by side"}


@pytest.mark.unsanitized
class TestInChromium:
    def test_the_check_sees_faults(self, browser, tmp_path):
        labels = '<text y="20">one</text><text y="22">two</text><text x="290" y="60">three</text>'
        table = '<div class="table" style="width:9px;overflow:auto">wide</div>'
        (tmp_path / "bad.html").write_text(f"<svg>{labels}</svg>{table}<script>oops()</script>")
        browser.open(tmp_path / "bad.html")
        assert browser.faults()[:3] == ["overlap: two / one", "cut: three", "clipped: wide"]
        assert "oops" in str(browser.faults()[3])

    def test_the_old_tools_files(self, browser, gemmscope, legacy, tmp_path):
        files = sorted(legacy.glob("results_*.csv"))
        gemmscope("report", files[1], "--output=r.html")
        assert "Share of the limit, shape by shape" in look_at(browser, tmp_path / "r.html")
        gemmscope("report", *files, "--output=r.html")
        assert set(look_at(browser, tmp_path / "r.html")) >= CHARTS

    def test_the_other_kinds_of_page(self, browser, gemmscope, tmp_path):
        save(tmp_path / "old.jsonl", *(row(m=m) for m in (8, 512, 4096)))
        save(tmp_path / "new.jsonl", row(m=8), row(700, m=512), row(1500, m=4096))
        threads = [row(1000 / n**0.9, settings={"threads": n}) for n in (1, 2, 4, 8)]
        save(tmp_path / "threads.jsonl", *threads)
        (tmp_path / "m.json").write_text('{"model_type": "llama"}')
        recorded = {
            "M.N.K": [141, 30522, 512],
            "dtype": "bf16",
            "workload": "w",
            "recorded_total_us": 41,
        }
        (tmp_path / "recorded.json").write_text(json.dumps({"cases": [recorded]}))
        for command, answer in [
            ("compare old.jsonl new.jsonl", "Slower: the new run takes 1.50x as long"),
            ("report threads.jsonl", "6.50x as fast (81% efficiency)"),
            ("plan m.json --target=h100-sxm,b200 --max-tpot=30", "Most tokens from a chip"),
            ("roofline recorded.json --target=h100-sxm", "The GEMMs that lose most"),
            ("--skip-benchmark --device=cpu --threads=1", "No GEMM was measured"),
        ]:
            gemmscope(*command.split(), "--output=r.html", "--overwrite", code=None)
            assert answer in browser.look_at(tmp_path / "r.html")

    def test_dark_screens_and_paper(self, browser, gemmscope, tmp_path):
        gemmscope("report", save(tmp_path / "r.jsonl", row()), "--output=r.html")
        papers = []
        for view in [("dark", "screen"), ("dark", "print"), ("light", "screen")]:
            browser.open(tmp_path / "r.html", 1280, *view)
            papers.append(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert papers[0] != papers[1] == papers[2] == "rgb(255, 255, 255)"
        is_open = "Array.from(document.querySelectorAll('details'), (fold) => fold.open)"
        assert browser.evaluate(is_open) == [False, False]
        browser.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert browser.evaluate(is_open) == [True, False]

    def test_a_live_run(self, browser, gemmscope, faulty, tmp_path):
        providers = f"native,{faulty('none')},{faulty('crashes')}"
        cases = ("--shape=8x64x64,64x64x64,96x96x96", "--dtype=float32,int8")
        gemmscope.measure(*cases, "--provider", providers, "--output=r.html", code=4)
        assert set(look_at(browser, tmp_path / "r.html")) >= CHARTS

    def test_hostile_text_and_extreme_figures(self, browser, gemmscope, tmp_path):
        name = save(tmp_path / "r.jsonl", *EXTREMES)
        gemmscope("report", name, "--output=r.html", "--output=r.svg")
        look_at(browser, tmp_path / "r.html")
        assert browser.evaluate("document.scripts.length + document.links.length") == 1
        assert HOSTILE.replace("\x1b", "?") in browser.evaluate("document.body.innerText")
        browser.open(tmp_path / "r.svg")
        assert (
            browser.evaluate("document.querySelectorAll('text').length") > 20
            and browser.faults() == []
        )

    def test_5000_rows_sort_filter_and_show_tooltips(self, browser, gemmscope, tmp_path):
        rows = [*random_rows(4999), row(status="failed", reason="it hung")]
        gemmscope("report", save(tmp_path / "r.jsonl", *rows), "--output=r.html")
        browser.open(tmp_path / "r.html")
        assert browser.faults() == []
        browser.evaluate("var table = [...document.querySelectorAll('table')].pop()")
        column = "Array.from(table.tBodies[0].rows, (row) => row.cells[6].textContent)"
        browser.evaluate("table.rows[0].cells[6].click(); table.rows[0].cells[6].click()")
        *rates, last = browser.evaluate(column)
        assert (len(rates), last) == (4999, "-") and rates == sorted(rates, key=float, reverse=True)
        browser.evaluate("var box = table.parentNode.previousSibling; box.value = 'HUNG bfloat16'")
        browser.evaluate("box.dispatchEvent(new Event('input'))")
        assert browser.evaluate("table.querySelectorAll('tbody tr:not([hidden])').length") == 1
        over = "new PointerEvent('pointerover', {bubbles: true})"
        browser.evaluate(f"document.querySelector('g title + .mark').dispatchEvent({over})")
        assert re.search(r"µs \(.* TFLOPS, MFU", browser.evaluate("tip.hidden || tip.innerText"))
