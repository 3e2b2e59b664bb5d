"""`fleet`: the files that it reads, broken ones too."""

import json
import re

import pytest
from conftest import BRIEF, ROOT
from invented import save
from invented_fleet import (
    as_csv,
    case,
    others,
    soak,
)


class TestFiles:
    @pytest.fixture
    def folder(self, tmp_path):
        (tmp_path / "out").mkdir()
        for host in ("n1", "n2", "n10.site"):
            save(tmp_path / f"out/{host}.jsonl", case(host))
        return tmp_path / "out"

    @pytest.mark.parametrize(
        ("name", "content", "host"),
        [
            ("n1-3.jsonl", b"", "n1"),
            ("soak-n10.rank3.jsonl", b"srun: error: task 3 killed\n", "n10.site"),
            ("n2/rows.csv", b"\x00\xff\x01\n" * 99, "n2"),
            ("n77.rank3.jsonl", b"[1]\n{}\n", "n77"),
            ("n\udcff.jsonl", b"", "n?"),
            ("x.jsonl", json.dumps(case("n5")).encode()[:-9], "n5"),
            ("x.jsonl", json.dumps(case("n2")).encode() + b'\n{"timest', "n2"),
            ("x.jsonl", json.dumps({**case("n2"), "time_us": "fast"}).encode(), "n2"),
        ],
    )
    def test_an_unreadable_one_marks_its_host(self, merge, folder, name, content, host):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
        found = merge("out", code=4)
        assert found.suspects == {(host, None): "failed"} and len(found.rows) == 4

    def test_an_expected_host_or_a_folder_names_it(self, merge, folder, tmp_path):
        (tmp_path / "hosts").write_text("n1 n2 n10 gpu-3")
        (folder / "gpu-3-17.jsonl").touch()
        assert merge("out", "--expect-hosts=hosts", code=4).suspects == {("gpu-3", None): "failed"}
        (tmp_path / "by/a").mkdir(parents=True)
        save(tmp_path / "by/a/out.jsonl", case("a"))
        assert merge("by", "by/b/out.jsonl", code=4).suspects == {("b", None): "failed"}

    def test_rows_after_a_tear_in_a_joined_file_still_count(self, merge, tmp_path):
        a, b, c = (json.dumps(one) for one in (case("a"), case("b", status="wrong"), case("c")))
        (tmp_path / "all.jsonl").write_text(f"oops\n{c}{a}\n{a[:99]}{b}\n")
        found = merge("all.jsonl", code=3)
        assert found.suspects == {
            ("c", None): "failed",
            ("a", None): "failed",
            ("b", "cuda:0"): "wrong",
        }
        good, bad = as_csv([case("a")]), as_csv([case("b", 0, 9), case("c", 0, 9)])
        (tmp_path / "all.csv").write_text(good + 'x,"y"z\n' + bad)
        assert len(merge("all.csv", code=4).rows) == 4

    def test_both_forms_and_its_own_output_count_once(self, gemmscope, merge, tmp_path):
        rows = [*others(make=soak), *others(), *soak("a", tflops=600), case("a")]
        (tmp_path / "out").mkdir()
        save(tmp_path / "out/all.jsonl", *rows)
        outputs = [f"--output=out/fleet.{kind}" for kind in ("jsonl", "csv", "html", "md")]
        first = merge("out", *outputs, code=1)
        saved = as_csv(rows, ";").replace(";true", ";TRUE").replace(";false", ";FALSE")
        (tmp_path / "out/saved.csv").write_text("\ufeff" + saved)
        (tmp_path / "out/loop").symlink_to(".")
        assert merge("out", "out/all.jsonl", *outputs, code=1).rows == first.rows
        assert "10 measurements in 2 files" in (tmp_path / "out/fleet.md").read_text()
        alone = merge("out/saved.csv", code=1).rows
        assert alone == [{**row, "file": "out/saved.csv"} for row in first.rows]
        assert "verdict of `fleet`" in gemmscope("report", "out/fleet.jsonl", code=2).err

    def test_it_overwrites_no_evidence(self, merge, folder):
        before = (folder / "n1.jsonl").read_text()
        assert "also an input" in merge("out", "--output=out/n1.jsonl", code=2).err
        assert (folder / "n1.jsonl").read_text() == before

    def test_nothing_to_read_is_bad_usage(self, merge, tmp_path):
        (tmp_path / "empty").mkdir()
        assert "expected result files" in merge(code=2).err
        assert "No such file" in merge("absent", code=2).err
        assert "expected results" in merge("empty", code=2).err

    def test_a_real_run(self, gemmscope, merge):
        gemmscope("run", *BRIEF, "--shape=32x32x32", "--output=r.jsonl", "--output=r.csv")
        (found,) = merge(".", "--expect-devices=1").rows
        assert (found["device_id"], found["tests"]) == ("cpu", 1) and "more" not in found["note"]
        documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/fleet.md").read_text()))
        assert set(found) <= documented
