"""Top-k softmax from the command line. tests/unit/topk_*.c try its kernels and its proof."""

import pytest
from conftest import BRIEF, read_rows

OP = ("--op", "topk-softmax")
ROUTER = {"op": "topk-softmax", "tokens": 4, "experts": 16, "topk": 2}


def sizes(rows):
    return [(int(row["tokens"]), int(row["experts"]), int(row["topk"])) for row in rows]


def test_a_row_has_bytes_and_no_flops(gemmscope):
    row = gemmscope.measure(*OP, "--tokens", 64, "--dtype", "bfloat16").row
    assert (row["op"], row["status"], row["provider"]) == ("topk-softmax", "ok", "native")
    assert sizes([row]) == [(row["m"], row["n"], row["k"])] == [(64, 128, 8)]
    assert (row["dtype"], row["math"], row["out_dtype"]) == ("bfloat16", "float32", "float32")
    moved = 64 * (128 * 2 + 8 * (4 + 4))
    assert row["bandwidth_gbps"] == pytest.approx(moved / row["time_us"] / 1000)
    assert 0 < row["error"] < 2**-22 and row["settings"]["renormalize"] is False
    for key in ("tflops", "mfu_percent", "peak_tflops", "layout", "math_bits", "exact_coverage"):
        assert row[key] is None, key


def test_flags_multiply_and_other_types_are_skipped(gemmscope):
    flags = ("--tokens", "1,3", "--experts", "5,70", "--topk", "1,5", "--renormalize")
    rows = gemmscope.measure(*OP, *flags, "--dtype", "f32,bf16,f16,f64", "--isa", "portable").rows
    assert [row["status"] for row in rows] == ["ok"] * 24 + ["skipped"] * 8
    assert set(sizes(rows)) == {(m, n, k) for m in (1, 3) for n in (5, 70) for k in (1, 5)}
    assert {(row["kernel"], row["settings"]["renormalize"]) for row in rows[:24]} == {
        ("portable_topk", True)
    }
    assert rows[-1]["reason"] == "no top-k kernel for float64 logits"


def test_a_cold_cache_rotates_the_logits(gemmscope):
    row = gemmscope.measure(*OP, "--tokens", 4096, "--cache", "cold").row
    assert row["status"] == "ok" and row["rotated_bytes"] > 4096 * 128 * 4


def test_shapes_lists_the_default_sweep_and_flags_override_a_config(gemmscope, config):
    rows = gemmscope("shapes", *OP, "--format", "jsonl").rows
    assert sizes(rows) == [(1, 128, 8), (64, 128, 8), (4096, 128, 8)]
    name = config({**ROUTER, "renormalize": [False, True]})
    rows = gemmscope("shapes", name, "--tokens", 9, "--format", "jsonl").rows
    assert sizes(rows) == [(9, 16, 2)] * 2
    assert [row["settings"]["renormalize"] for row in rows] == [False, True]
    assert "top 2 of 4x16 renormalized" in gemmscope("shapes", name).out


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((*OP, "--topk", 129), "topk is 129, but there are only 128 experts"),
        ((*OP, "--tokens", 0), "--tokens: expected a whole number from 1"),
        ((*OP, "--experts", "many"), "--experts: expected a whole number from 1"),
        ((*OP, "--tokens", 2**32, "--experts", 2**32), "too large"),
        ((*OP, "--layout", "nt"), "layout is for op gemm"),
        ((*OP, "--quick"), "--quick is a sweep of GEMMs"),
        (("--shape", "8x8x8", "--renormalize"), "renormalize is for op topk-softmax"),
        (("--op", "softmax"), "expected gemm, grouped-gemm or topk-softmax"),
    ],
)
def test_bad_flags(gemmscope, args, message):
    assert message in gemmscope("run", *args, code=2).err


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({**ROUTER, "topk": 17}, "topk is 17, but there are only 16 experts"),
        ({**ROUTER, "batch": 4}, "batch is for op gemm"),
        ({**ROUTER, "renormalize": "perhaps"}, "renormalize"),
        ({"op": "topk-softmax", "tokens": 4, "topk": 2}, "experts"),
    ],
)
def test_bad_configs(gemmscope, config, entry, message):
    err = gemmscope("run", config(entry), code=2).err
    assert "cases[0]" in err and message in err


def test_a_provider_with_no_kernel_is_skipped(gemmscope, faulty):
    ours, theirs = gemmscope.measure(
        *OP, "--tokens", 2, "--provider", f"native,{faulty('none')}"
    ).rows
    assert (ours["status"], theirs["status"]) == ("ok", "skipped")
    assert theirs["reason"] == "no kernel for op topk-softmax"


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_resuming_tells_ops_and_renormalizing_apart(gemmscope, config, tmp_path, name):
    entries = [ROUTER, {**ROUTER, "renormalize": True}, {"M.N.K": [[4, 16, 2]]}]
    for count in (1, 3):
        gemmscope.measure(config(*entries[:count]), "--resume", name)
        assert len(read_rows(tmp_path / name)) == count
    assert gemmscope.measure(config(*entries), "--resume", name).rows == []
    *routers, gemm = read_rows(tmp_path / name)
    assert sizes(routers) == [(4, 16, 2)] * 2 and not any(row["tflops"] for row in routers)
    assert gemm["op"] == "gemm" and not gemm["tokens"]


def test_the_summary_of_a_mixed_sweep_counts_only_gemms(gemmscope, config):
    out = gemmscope("run", *BRIEF, config({"M.N.K": [[8, 8, 8], [9, 9, 9]]}, ROUTER)).out
    assert "top 2 of 4x16" in out and "3 verified" in out
    (summary,) = [line for line in out.split("shape\n")[1].splitlines() if "float32  " in line]
    assert summary.split()[:2] == ["float32", "2"]
