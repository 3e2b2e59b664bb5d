"""`fleet`: whom it names, and why."""

import json
import re

import pytest
from conftest import BRIEF, ROOT
from invented import save
from invented_fleet import (
    ABSENT,
    HEALTHY,
    SLOW,
    WRONG,
    as_csv,
    case,
    corrupt,
    others,
    peak,
    soak,
    sweep,
    unopened,
    write_cluster,
)


class Verdicts:
    def __init__(self, result):
        self.rows, self.err = result.rows, result.err
        self.suspects = {
            (row["host"], row["device_id"]): row["verdict"]
            for row in self.rows
            if row["verdict"] != "ok"
        }

    def __getitem__(self, host):
        (only,) = [row for row in self.rows if row["host"] == host]
        return only


@pytest.fixture
def merge(gemmscope):
    return lambda *args, code=0: Verdicts(gemmscope("fleet", *args, "--format=jsonl", code=code))


@pytest.fixture
def judge(merge, tmp_path):
    def run(*given, code=0):
        rows = [one for one in given if isinstance(one, dict)]
        flags = [one for one in given if isinstance(one, str)]
        return merge(save(tmp_path / "rows.jsonl", *rows), *flags, code=code)

    return run


def test_among_512_devices_it_names_just_the_planted_ones(merge, tmp_path):
    found = merge(*write_cluster(tmp_path / "results"), code=3)
    planted = {"slow": SLOW, "wrong": WRONG, "missing": ABSENT}
    assert found.suspects == {
        (host, f"cuda:{gpu}"): verdict for verdict, all in planted.items() for host, gpu in all
    }
    assert len(found.rows) == 512
    assert sum("within noise" in (row["note"] or "") for row in found.rows) > 10
    capped = found.rows[6 * 8 + 3]
    assert capped["tflops"] == 585 and capped["ratio"] == pytest.approx(0.9, abs=0.003)
    assert capped["ratio"] == pytest.approx(capped["tflops"] / capped["fleet_tflops"])
    assert capped["peers"] == 512 - len(ABSENT) - len(WRONG) - 1
    assert capped["differences"].startswith("power limit 500 W (peers 700 W); clock 1580 MHz")
    assert "498 ok, 3 slow, 2 wrong, 9 missing" in found.err and "503 devices on 63" in found.err


def test_the_gravest_verdict_is_the_exit_status(judge):
    slow, failed = case("a", tflops=600), unopened("b")
    wrong = case("c", status="wrong", reason="C[0,0] is 3")
    assert "Passed: 4 ok" in judge(*others()).err
    assert judge(*others(), slow, code=1)["a"]["reason"].startswith("85.7% of the median in bf")
    assert judge(*others(), slow, failed, code=4)["b"]["reason"] == "Xid 79"
    found = judge(*others(), slow, failed, wrong, case("c", m=64), code=3)
    assert "C[0,0] is 3" in found["c"]["reason"] and found["c"]["tflops"] is None


@pytest.mark.parametrize(
    ("share", "flags", "code"),
    [
        (0.951, (), 0),
        (0.9499, (), 1),
        (0.97, ("--threshold=2%",), 1),
        (0.9, ("--threshold=12",), 0),
    ],
)
def test_the_threshold(judge, share, flags, code):
    found = judge(*others(), case("a", tflops=700 * share), *flags, code=code)["a"]
    assert found["ratio"] == pytest.approx(share)
    assert "95.0%" not in (found["reason"] or "")


class TestSeveralCases:
    PEERS = tuple(row for i in range(6) for row in sweep(f"peer{i}", 1, 1, 0.91 + 0.03 * i))

    def test_one_case_within_its_interval_or_the_peers_scatter_is_a_note(self, judge):
        wide = sweep("a", 0.92, 1, 1, spread=0.06)
        found = judge(*self.PEERS, *wide, *sweep("b", 1, 1, 0.85))
        assert "down to 92.0%" in found["a"]["note"] and "within noise" in found["b"]["note"]
        assert found["a"]["ratio"] == pytest.approx(1)
        assert found["a"]["worst_ratio"] == pytest.approx(0.92)

    def test_one_bad_case_does_not_hide(self, judge):
        found = judge(*self.PEERS, *sweep("a", 1.02, 0.92, 1.05), code=1)["a"]
        assert found["case"] == "bfloat16 2048x4096x4096 NN" and "1 of 3 cases" in found["reason"]

    def test_most_cases_low_is_slow_however_noisy(self, judge):
        found = judge(*self.PEERS, *sweep("a", 0.93, 0.94, 1, spread=0.1), code=1)
        assert found.suspects == {("a", "cuda:0"): "slow"}

    def test_good_cases_do_not_outvote_a_soak(self, judge):
        rows = [*self.PEERS, *others(6, soak), *sweep("a", 1, 1, 1), *soak("a", tflops=610)]
        assert judge(*rows, code=1)["a"]["test"] == "soak"

    def test_a_device_that_lacks_cases(self, judge):
        skipped = case("b", m=4096, status="skipped", reason="out of memory")
        found = judge(*self.PEERS, *sweep("a", 1), *sweep("b", 1, 1), skipped, code=1)
        assert found["a"]["verdict"] == "missing" and "lacks 2 of the 3" in found["a"]["reason"]
        assert "skipped: out of memory" in found["b"]["reason"]

    def test_a_case_that_few_ran_is_not_asked_of_all(self, judge):
        found = judge(*self.PEERS, *sweep("a", 1, 1, 1, 0.2))
        assert found["a"]["note"] == "no peers in 1 of 4 tests"

    def test_a_device_that_did_nothing(self, judge):
        found = judge(*others(), case("a", status="skipped", reason="too big"), code=4)
        assert "nothing was measured" in found["a"]["reason"]


class TestPeers:
    def test_models_are_judged_apart(self, judge):
        older = [
            case(f"old{i}", tflops=rate, device="A100") for i, rate in enumerate((260, 260, 99))
        ]
        found = judge(*others(), *older, code=1)
        assert found.suspects == {("old2", "cuda:0"): "slow"} and "old0 has A100" in found.err
        assert "Several models" not in judge(*others()).err

    @pytest.mark.parametrize(
        ("change", "said"),
        [
            ({"settings": {"threads": 2}}, "threads=2"),
            ({"provider": "native"}, "ran with native"),
            ({"timer": "host"}, "host timer"),
            ({"cache": "warm"}, "warm cache"),
            ({"math": "float32"}, "multiplied in float32"),
        ],
    )
    def test_another_method_is_neither_pooled_nor_passed(self, judge, change, said):
        found = judge(*others(), case("a", tflops=100, **change), code=1)
        assert (found["a"]["verdict"], found["a"]["ratio"]) == ("missing", None)
        assert said in found["a"]["reason"] and found["peer0"]["peers"] == 3

    def test_no_peers_and_one_peer_are_said(self, judge):
        found = judge(case("a"), case("b", tflops=650), case("c", device="B200"), code=1)
        assert found["b"]["ratio"] == pytest.approx(650 / 700) and "one peer" in found["a"]["note"]
        assert found["c"]["ratio"] is None and "no peers" in found["c"]["note"]
        assert "2 ok (1 with no peers)" in found.err

    def test_a_slow_majority_is_a_caution(self, judge):
        assert "median may be slow" in judge(*others(tflops=500), case("a"), case("b")).err

    def test_peaks_are_grouped_without_their_shape_on_the_sustained_rate(self, judge):
        rows = [peak(f"n{i}", 780 - 30 * i, 650, 1024 << i) for i in range(4)]
        found = judge(*rows, peak("a", 800, 600, 512), code=1)
        assert found.suspects == {("a", "cuda:0"): "slow"}
        assert (found["a"]["tflops"], found["a"]["peers"]) == (600, 4)

    def test_what_differs_but_not_what_is_unknown(self, judge):
        hot = {"temperature_c": 88.0, "throttle_reasons": "hw_thermal", "power_w": 680.0}
        hot["versions"] = {"driver": "535.1", "library": "12.1"}
        blind = dict.fromkeys(HEALTHY)
        found = judge(*others(), case("a", 0, 600, **hot), case("b", 0, 600, **blind), code=1)
        assert found["a"]["differences"] == (
            "temperature 88 C (peers 66 C); throttling hw_thermal (peers power_cap); "
            "driver 535.1 (peers 550.54); library 12.1 (peers 12.4)"
        )
        assert found["b"]["differences"] is None

    def test_a_lighter_load_is_noted(self, judge):
        assert "by itself" in judge(*others(concurrent_devices=8), case("a"))["a"]["note"]

    def test_an_op_with_no_flops_is_compared_by_time(self, judge):
        topk = {"op": "topk-softmax", "n": 128, "k": 8, "dtype": "float32"}
        found = judge(*others(**topk), case("a", tflops=350, **topk), code=1)["a"]
        assert (found["ratio"], found["tflops"]) == (0.5, None)


class TestSoaks:
    @pytest.mark.parametrize(
        ("rows", "verdict", "said"),
        [
            (soak("a")[:3], "failed", "no summary"),
            (soak("a", summary={"complete": False, "elapsed_s": 60}), "failed", "stopped after"),
            (soak("a", summary={"complete": None}), "failed", "stopped after"),
            (soak("a", summary={"verdict": "incomplete"}), "failed", "stopped after"),
            (soak("a", summary={"sustained_tflops": None}), "failed", "no sustained rate"),
            (corrupt(soak("a")), "wrong", "C[5,9]"),
            (corrupt(soak("a"))[:4], "wrong", "C[5,9]"),
            (soak("a", summary={"wrong_launches": 1, "complete": False}), "wrong", "differed"),
            (soak("a", summary={"verdict": "slow", "min_tflops": 660}), "slow", "floor of 660"),
            (soak("a", summary={"verdict": "slow"}), "slow", "called it slow"),
            (soak("a", seconds=10), "missing", "its own took 10s"),
        ],
    )
    def test_what_must_not_pass(self, judge, rows, verdict, said):
        code = {"failed": 4, "wrong": 3}.get(verdict, 1)
        for order in (rows, rows[::-1]):
            found = judge(*others(make=soak), *order, code=code)
            assert found.suspects == {("a", "cuda:0"): verdict} and said in found["a"]["reason"]

    def test_the_whole_soaks_count_is_the_evidence(self, gemmscope, judge):
        rows = corrupt(soak("a", summary={"status": "wrong", "reason": "82 of 27043 differed"}))
        for order in (rows, rows[::-1]):
            assert judge(*order, code=3)["a"]["reason"].endswith(": 82 of 27043 differed")
            report = gemmscope("report", "rows.jsonl").out
            assert "82 of 27043" in report and "one bit" not in report and "S2" not in report
        assert "in one interval, one bit" in judge(*rows[:-1], code=3)["a"]["reason"]
        assert "one bit" in gemmscope("report", "rows.jsonl").out

    def test_its_warnings_are_notes(self, judge):
        rows = soak("a", summary={"warnings": "the load paused"})
        assert judge(*others(make=soak), *rows)["a"]["note"] == "its soak warns: the load paused"

    def test_an_expected_soak(self, judge):
        rows = [*others(), *soak("peer0"), *soak("peer1", seconds=59)]
        assert not judge(*rows).suspects
        found = judge(*rows, "--expect-soak=1m", code=1)
        assert found.suspects == {(f"peer{i}", "cuda:0"): "missing" for i in (1, 2, 3)}
        assert found["peer2"]["reason"] == "it has not finished a soak of 1m"

    def test_a_report_gives_the_floor_and_the_method(self, gemmscope, tmp_path):
        rows = soak("a", summary={"verdict": "slow", "min_tflops": 660})
        report = gemmscope("report", save(tmp_path / "a.jsonl", *rows)).out
        assert "sustained 650.0 TFLOPS, under its floor of 660" in report
        assert "mean of its second half" in report

    def test_report_and_compare_take_the_summary(self, gemmscope, tmp_path):
        old = save(tmp_path / "old.jsonl", *soak("a"), case("a", m=8192))
        rows = gemmscope("compare", old, old, "--format=jsonl").rows
        rates = [2 * 8192 * 4096**2 / row["new_time_us"] / 1e6 for row in rows]
        assert rates == pytest.approx([650, 700])
        report = gemmscope("report", old).out
        assert "650.0" in report and "689.0" not in report and "Repeats" not in report

    @pytest.mark.parametrize(
        ("rows", "code"),
        [
            (soak("a")[:3], 4),
            (soak("a", summary={"complete": False}), 4),
            (corrupt(soak("a", summary={"status": "wrong"})), 3),
            (soak("a", seconds=10), 1),
            ([case("a", 0, 650, 8192)], 1),
            ([peak("a", 650, 650, 8192)], 1),
        ],
    )
    def test_compare_takes_nothing_else_for_a_soak(self, gemmscope, tmp_path, rows, code):
        files = save(tmp_path / "old.jsonl", *soak("a")), save(tmp_path / "new.jsonl", *rows)
        found = gemmscope("compare", *files, "--format=jsonl", code=code).rows
        assert {row["verdict"] for row in found} == {"missing"}


class TestTheFloor:
    def test_it_is_for_the_soak_or_else_the_fastest_case(self, judge):
        assert not judge(*sweep("a", 0.1, 1), "--min-tflops=690").suspects
        found = judge(*sweep("a", 0.1, 1), *soak("a"), "--min-tflops=690", code=1)["a"]
        assert found["tflops"] == 650 and "under the floor of 690" in found["reason"]

    def test_it_finds_a_fleet_that_is_slow_throughout(self, judge):
        assert len(judge(*others(), "--min-tflops=701", code=1).suspects) == 4

    def test_several_types_need_one_named(self, judge):
        rows = [case("a"), case("a", 0, 1400, dtype="float16"), case("b", device="B200")]
        assert "--dtype" in judge(*rows, "--min-tflops=800", code=2).err
        assert judge(*rows, "--min-tflops=800", "--dtype=bf16", code=1)["a"]["verdict"] == "slow"
        found = judge(*rows, "--min-tflops=800", "--dtype=half", code=1)
        assert found.suspects == {("b", "cuda:0"): "missing"}
        assert "needs --min-tflops" in judge(*rows, "--dtype=bf16", code=2).err

    def test_a_cpu_beside_accelerators_is_neither_held_to_it_nor_counted(self, judge):
        cpu = case("a", 0, 2, device_id="cpu", device="EPYC", device_uuid=None)
        found = judge(case("a"), cpu, "--min-tflops=600", "--expect-devices=2", code=1)
        assert found.suspects == {("a", None): "missing"}

    @pytest.mark.parametrize("flag", ["--min-tflops=600", "--expect-soak=1m"])
    def test_a_host_that_fell_back_to_its_cpu(self, judge, flag):
        cpu = soak("b", 0, 2, device_id="cpu", device="EPYC", device_uuid=None)
        assert judge(*soak("a"), *cpu, flag, code=1).suspects == {("b", None): "missing"}


class TestDepartures:
    @staticmethod
    def node(host, cards, at=0, **changes):
        together = {"concurrent_devices": len(cards), **changes}
        return [
            row
            for gpu, card in enumerate(cards)
            for row in soak(host, gpu, at=at, device_uuid=card, **together)
        ]

    @staticmethod
    def missing(found):
        return {(r["host"], r["device_uuid"]) for r in found.rows if r["verdict"] == "missing"}

    @pytest.mark.parametrize(
        ("after", "gone"), [("AB", "C"), ("BC", "A"), ("A", "BC"), ("XY", "ABC"), ("AX", "C")]
    )
    def test_a_card_that_the_retest_did_not_find(self, judge, after, gone):
        rows = self.node("a", "ABC") + self.node("a", after, at=900)
        found = judge(*rows, "--expect-devices=3", code=1)
        assert self.missing(found) == {("a", card) for card in gone}
        assert all("did not find it" in row["reason"] for row in found.rows if row["reason"])

    def test_a_device_with_no_uuid(self, judge):
        rows = self.node("a", [None] * 2) + self.node("a", [None], at=900)
        assert judge(*rows, code=1).suspects == {("a", "cuda:1"): "missing"}

    def test_what_is_no_departure(self, judge):
        first, short = self.node("a", "ABC"), self.node("a", "AB", at=900)
        judge(*first, *short, *self.node("a", "ABC", at=1800))
        judge(*first, *self.node("a", "A", at=900, concurrent_devices=None))
        judge(*self.node("a", "A", rank=0), *self.node("a", "B", at=70, rank=1))
        judge(*first, *self.node("a", [None], at=900, device_id="cpu:0", device="EPYC"))
        resumed = case("a", at=900, device_uuid="A", concurrent_devices=1)
        judge(*first, resumed)

    def test_a_borrowed_card_counts_once(self, judge):
        rows = self.node("a", "AB") + self.node("b", "C") + self.node("b", "CB", at=900)
        found = judge(*rows, "--expect-devices=2", code=1)
        assert self.missing(found) == {("a", "B")} and "are of 3 devices" in found.err

    def test_swapped_cards_pass_once_both_hosts_are_retested(self, judge):
        before = self.node("a", "AB") + self.node("b", "CD")
        after = self.node("a", "AD", at=900) + self.node("b", "CB", at=900)
        assert len(judge(*before, *after, "--expect-devices=2").rows) == 4

    def test_real_runs(self, gpu, merge):
        for name, gpus in (("1", "h100,h100"), ("2", "h100")):
            flags = ("--device=cuda:all", "--shape=64x64x256", f"--output={name}.jsonl")
            gpu("soak", "--duration=0.3", *flags, GPUS=gpus)
        found = merge("1.jsonl", "2.jsonl", "--expect-devices=2", "--threshold=99%", code=1)
        assert [row["verdict"] for row in found.rows] == ["ok", "missing"]


class TestWhichDevice:
    def test_ranks_that_each_see_one_gpu(self, judge):
        ranks = [case("a", i, 700 - 100 * (i == 2), device_id="cuda:0", rank=i) for i in range(4)]
        found = judge(*ranks, unopened("a", at=-300, rank=4), "--expect-devices=5", code=4)
        verdicts = [(row["rank"], row["verdict"]) for row in found.rows]
        assert verdicts == list(enumerate(("ok", "ok", "slow", "ok", "failed")))

    @pytest.mark.parametrize("uuid", ["GPU-1", None])
    def test_two_ranks_on_one_device(self, judge, uuid):
        twice = [case("a", 0, 350 * (i + 1), at=i, rank=i, device_uuid=uuid) for i in range(2)]
        found = judge(*others(), *twice, code=1)["a"]
        assert found["ratio"] == pytest.approx(0.5) and "more than once" in found["note"]

    def test_a_cpu_and_its_nodes_are_not_three_devices(self, judge):
        ids = {"cpu": 64, "cpu:0": 32, "cpu:1": 32}
        rows = [
            case("a", device_id=id, device_uuid=None, settings={"threads": threads})
            for id, threads in ids.items()
        ]
        assert judge(*rows, "--expect-devices=3", code=1).suspects == {("a", None): "missing"}

    @pytest.mark.parametrize(
        ("first", "said"),
        [
            (case("a", tflops=600), "was slow, at 85.7%"),
            (case("a", status="failed", math=None), "was failed"),
            (unopened("a"), "was failed"),
        ],
    )
    def test_a_retest_stands_and_is_noted(self, judge, first, said):
        found = judge(*others(), case("a", at=900), first)["a"]
        assert found["note"] == f"re-tested: an earlier result {said}"

    def test_a_later_failure_stands_too(self, judge):
        assert judge(*others(), case("a"), unopened("a", at=900), code=4)["a"]["tflops"] is None

    def test_no_retest_clears_a_wrong_product(self, judge):
        found = judge(*corrupt(soak("a")), *soak("a", at=900), code=3)["a"]
        assert "leave out rows.jsonl" in found["note"]

    def test_an_easier_retest_clears_nothing(self, judge):
        first = soak("a", tflops=500, summary={"verdict": "slow", "min_tflops": 600})
        assert judge(*first, *soak("a", at=900, seconds=10), code=1)["a"]["tflops"] == 500
        assert judge(*first, *soak("a", tflops=550, at=900), code=1)["a"]["tflops"] == 550
        found = judge(*first, *soak("a", at=900))["a"]
        assert found["tflops"] == 650 and found["note"].endswith("slow, under its floor of 600")

    def test_a_retest_that_no_peer_matches_does_not_pass(self, judge):
        rows = [*soak("a", tflops=500), *soak("a", tflops=500, at=900, seconds=7200)]
        assert "its own took 2h" in judge(*others(make=soak), *rows, code=1)["a"]["reason"]

    def test_a_replaced_card_leaves_unless_it_serves_elsewhere(self, judge):
        before = [case("a", 0), case("a", 1, status="wrong")]
        after = [case("a", 0, at=900), case("a", 1, at=900, device_uuid="GPU-new")]
        found = judge(*before, *after, "--expect-devices=2").rows
        assert len(found) == 2 and "it replaces GPU-a-1: that was wrong" in found[1]["note"]
        moved = case("b", at=900, device_uuid="GPU-a-1")
        assert judge(*before, *after, moved, code=3).suspects == {("a", "cuda:1"): "wrong"}

    def test_cards_tested_one_by_one_replace_nothing(self, judge):
        rows = [case("a", status="wrong"), case("a", 1, at=900, device_id="cuda:0")]
        assert len(judge(*rows, code=3).rows) == 2


class TestHosts:
    @pytest.mark.parametrize(
        "text",
        [
            "n08\nn09\nn10\nn11",
            "\ufeff# rack 1\r\nn08  # new\r\n\r\nN09\r\nn10.site.org\r\nn11\r\nn11\r\n",
            "n08 slots=8\nn09 slots=8 max_slots=8\nn10:8\nroot@n11 8\n",
            "n[08-10,11]",
            "NODELIST\nn0[8-9],n[1-1][0,1]\n",
            "NodeName=n[08-11] Gres=gpu:8 Features=a,b\n",
            "NODELIST  NODES PARTITION STATE\nn[08,09],n10  3 gpu* idle\nn11  1 gpu* down*\n",
            'Host,Rack\n"n[08,09]",r1\nn10,"r 2"\nn11,r2\n,\n',
            'hostname\r"n08";"n09"\rn10, n11',
        ],
    )
    def test_lists_as_people_have_them(self, judge, tmp_path, text):
        (tmp_path / "hosts").write_bytes(text.encode())
        rows = case("n08.site.org"), case("n09"), case("n10"), case("n110")
        found = judge(*rows, "--expect-hosts=hosts", code=1)
        assert found.suspects == {("n11", None): "missing"} and "such as n110" in found.err

    @pytest.mark.parametrize(
        ("text", "said"),
        [
            ("# none\n", "names no host"),
            ("a\nn[9-1]", "line 2"),
            ("n[1-4", "expected ranges"),
            ("n[1-999999999]", "the limit is"),
            ('{"hosts": 1}', "not a host's name"),
        ],
    )
    def test_lists_that_are_refused(self, judge, tmp_path, text, said):
        (tmp_path / "hosts").write_text(text)
        assert said in judge(case("a"), "--expect-hosts=hosts", code=2).err

    def test_one_name_does_not_answer_for_two_domains(self, judge, tmp_path):
        (tmp_path / "hosts").write_text("a.east a.west b.east b.west")
        found = judge(case("a.east"), case("b"), "--expect-hosts=hosts", code=1)
        assert {host for host, _ in found.suspects} == {"a.west", "b.east", "b.west"}

    def test_uneven_hosts_are_a_caution(self, judge):
        assert "b has results for 1 device," in judge(case("a"), case("a", 1), case("b")).err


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
