"""`fleet`: its verdicts on rates and soaks."""

import pytest
from invented import save
from invented_fleet import (
    ABSENT,
    HEALTHY,
    SLOW,
    WRONG,
    case,
    corrupt,
    others,
    peak,
    soak,
    sweep,
    unopened,
    write_cluster,
)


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


def test_the_worst_verdict_is_the_exit_status(judge):
    slow, failed = case("a", tflops=600), unopened("b")
    wrong = case("c", status="wrong", reason="C[0,0] is 3")
    assert "Passed: 4 ok" in judge(*others()).err
    assert judge(*others(), slow, code=1)["a"]["reason"].startswith("85.7% of the median rate in")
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
        said = judge(*others(tflops=500), case("a"), case("b", tflops=690)).err
        assert "median may be slow. a cuda:0, GPU-a-0 is 40.0% faster than the median" in said
        assert "2 of the 6 devices compared beat" in said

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
            (soak("a", summary={"verdict": "slow"}), "slow", "reported as slow"),
            (soak("a", seconds=10), "missing", "ran it for 10s"),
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
