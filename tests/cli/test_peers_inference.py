"""Packing, epilogues, strides, quantised weights and groups on the CPU's real libraries."""

import os
import platform
import random
from pathlib import Path

import pytest
from conftest import ONE_THREAD, ROOT, lacks_peer
from suites import cannot_run_here

LAYOUTS = ["NN", "NT", "TN", "TT"]
ACTIVATIONS = ["none", "relu", "gelu", "silu", "swiglu"]
GROUPS = {"op": "grouped-gemm", "layout": ["NN", "NT"], "M": 24, "group_rows": [5, 0, 1, 18, 0]}

# Why a library may skip a case on a CPU that lacks the instructions for its types.
NO_KERNEL = ("no matmul for this case", "only its slow reference kernel", "without VNNI")


def has_flags(flags):
    return set(flags.split()) <= set(Path("/proc/cpuinfo").read_text().split())


@pytest.fixture
def run(gemmscope, config):
    """Gives a library's rows for some entries of a config. None may be wrong or failed."""

    def measure(library, *entries, flags=(), **options):
        quick = ("--warmup", "0", "--prof-iter", "1", *ONE_THREAD, *flags)
        result = gemmscope.measure(
            config(*entries), "--provider", library, *quick, code=None, **options
        )
        if "cannot open shared object" in result.err:
            lacks_peer(result.err.strip())
        assert [row for row in result.rows if row["status"] not in ("ok", "skipped")] == []
        assert result.rows, result.err
        return result.rows

    return measure


def drawn(count, **choices):
    """Seeded cases, each with one of every key's choices, in shapes with ragged edges."""
    draw = random.Random(count)
    shapes = {"M": [1, 2, 7, 37], "N": [2, 20, 68, 132], "K": [1, 33, 96, 520], "layout": LAYOUTS}
    options = {**shapes, "batch": [1, 1, 3], "packed": [False, True], **choices}
    cases = [{key: draw.choice(values) for key, values in options.items()} for _ in range(count)]
    for case in cases:
        if case.get("activation") == "swiglu":
            # oneDNN's kernels multiply by the other half only where C is dense.
            case.update(N=2 * case["N"], beta=0, pad=0)
    return cases


LINEAR = {"alpha": [1, -3, 0.3], "beta": [0, 1, -0.7], "pad": [0, 3, 16]}
WHOLE = {"alpha": [1, -3], "beta": [0, 2], "pad": [0, 3]}
EPILOGUES = {**LINEAR, "bias": [False, True], "activation": ACTIVATIONS}


def verified(rows):
    assert [row.get("reason") for row in rows if row["status"] != "ok"] == []
    return rows


def verified_or_without_kernel(rows):
    for row in rows:
        assert row["status"] == "ok" or any(text in row["reason"] for text in NO_KERNEL), row
    return [row for row in rows if row["status"] == "ok"]


@pytest.mark.parametrize("library", ["openblas", "blis"])
def test_cblas_takes_alpha_beta_and_strides(run, library):
    grouped = {**GROUPS, "N.K": [[20, 33]], "packed": True, "beta": 2, "pad": 1}
    rows = verified(run(library, *drawn(14, dtype=["float32", "float64"], **LINEAR), grouped))
    assert {row["packing"] for row in rows if row["packed"]} == {"as stored"}
    assert [row["grouping"] for row in rows[-2:]] == ["loop", "loop"]


@pytest.mark.parametrize("library", ["openblas", "mkl"])
def test_a_blas_starts_c_from_the_bias(run, library):
    groups = {"op": "grouped-gemm", "M.N.K": [[9, 20, 33]], "groups": 3, "bias": True}
    rows = run(library, *drawn(12, dtype=["float32", "float64"], bias=[True], **LINEAR), groups)
    assert {row["status"] for row in rows} == {"ok"} and rows[-1]["grouping"] == "loop"
    assert all("after copying the bias to C" in row["kernel"] for row in rows)


def test_cblas_skips_what_it_cannot_be_asked(run):
    asked = [{"activation": "relu"}, {"ldb": 2**31}, {"ldc": 2**31}]
    rows = run("openblas", *[{"M.N.K": [[1, 8, 1]], **one} for one in asked])
    words = ["an activation", "must fit 32 bits", "must fit 32 bits"]
    assert [word in row["reason"] for row, word in zip(rows, words, strict=True)] == [True] * 3


def test_mkl_packs_every_type(run):
    rows = run(
        "mkl",
        *drawn(12, dtype=["float32", "float64"], **LINEAR),
        *drawn(13, dtype=["bfloat16", "float16"], out_dtype=["float32"], **LINEAR),
        *drawn(8, dtype=["int8"], **WHOLE),
    )
    # So small an int8 case may get no time, but only after its products have been verified.
    rows = [row for row in rows if "the CPU has learned" not in (row.get("reason") or "")]
    sums_are_exact = has_flags("GenuineIntel avx512_vnni") or (
        has_flags("AuthenticAMD") and not has_flags("avx512f")
    )
    verified([row for row in rows if row["dtype"] != "int8" or sums_are_exact])
    ran = verified_or_without_kernel(rows)
    for row in ran:
        assert row.get("packing") == ("packed" if row["packed"] else None)
        assert ("_compute" in row["kernel"]) == row["packed"]
    assert {row["dtype"] for row in ran if row["packed"]} == {row["dtype"] for row in ran}


@pytest.mark.parametrize("interface", ["LP64", "ILP64"])
def test_mkl_runs_unpacked_groups_in_one_call(run, interface):
    case = {**GROUPS, "dtype": ["float32", "float64"], "N.K": [[20, 33]], "packed": [False, True]}
    rows = run(
        "mkl",
        {**case, "alpha": -3, "beta": 0.5, "pad": 3},
        env={"MKL_INTERFACE_LAYER": interface},
    )
    assert len(verified(rows)) == 8
    for row in rows:
        assert ("gemm_batch" in row["kernel"]) == (not row["packed"])
        assert (row["grouping"] == "loop") == row["packed"]


@pytest.mark.parametrize("library", ["mkl", "onednn"])
def test_every_rotated_copy_is_packed(run, library):
    case = {"M.N.K": [[8, 1024, 2048]], "layout": "NT", "packed": True}
    (row,) = verified(run(library, case, flags=("--cache", "weights")))
    assert row["packing"] == "packed"
    assert row["packed_bytes"] >= 4 * 1024 * 2048
    assert row["rotated_bytes"] >= 2 * 4 * 1024 * 2048


def test_onednn_fuses_epilogues(run):
    rows = verified(run("onednn", *drawn(50, **EPILOGUES)))
    assert {row["activation"] for row in rows if row.get("packing") == "packed"} == {*ACTIVATIONS}
    assert all((" + " in row["kernel"]) == (row["activation"] == "swiglu") for row in rows)


def test_onednn_on_the_types_that_not_every_cpu_has(run):
    rows = run(
        "onednn",
        *drawn(24, dtype=["bfloat16", "float16"], **EPILOGUES),
        *drawn(10, dtype=["int8"], K=[33, 96], bias=[True], activation=["none", "relu"], **WHOLE),
        *drawn(12, dtype=["bfloat16"], b_dtype=["fp8", "e5m2"], scaling=["tensor", "row"]),
    )
    ran = {row["b_dtype"] for row in verified_or_without_kernel(rows)}
    assert "bfloat16" in ran or not has_flags("avx512_bf16")
    assert "int8" in ran or not has_flags("avx512_vnni")


def test_onednn_says_packed_only_where_it_changes_b(run):
    if platform.machine() != "x86_64":
        cannot_run_here("the layouts are those of oneDNN's x86 kernels")
    # For one row, its kernel wants each column of B in one piece, which is how NT stores it.
    case = {"N.K": [[64, 96]], "packed": True}
    rows = run(
        "onednn", {**case, "M.layout": [[1, "NT"], [1, "NN"], [8, "NT"]]}, {**case, **GROUPS}
    )
    assert [row["packing"] for row in verified(rows)] == ["as stored"] + ["packed"] * 4


def quantised(count, **choices):
    sizes = {"K": [96, 480], "group_size": [16, 32, "channel"], **EPILOGUES, "pad": [0, 2]}
    return drawn(count, b_dtype=["int4", "int8"], **{**sizes, **choices})


def test_onednn_decompresses_weights(run):
    types = ["float32", "float32", "bfloat16", "float16"]
    rows = run(
        "onednn",
        *quantised(40, dtype=types, packed=[True], act_quant=["none", "int8"], pad=[0, 3]),
        {**GROUPS, "N.K": [[20, 96]], "b_dtype": "int4", "group_size": 32, "packed": True},
        {"M.N.K": [[7, 20, 33]], "b_dtype": "int8", "group_size": "none", "packed": [False, True]},
    )
    ran = verified_or_without_kernel(rows)
    if has_flags("avx2"):
        verified([row for row in rows if row["dtype"] == "float32"])
    assert all(row["math"] in (row["dtype"], "float32") for row in ran)


def test_onednn_gives_its_reason_for_a_skip(run):
    reasons = {
        "no matmul for float32 x q4_0": {"b_dtype": "q4_0", "layout": "NT"},
        "no matmul for float32 x mxfp4": {"b_dtype": "mxfp4"},
        "no matmul for float32 x float8_e4m3fn": {"b_dtype": "fp8", "scaling": "block128"},
        "an even number of columns": {"b_dtype": "int4", "N": 7},
        "a power of two or all of K": {"b_dtype": "int8", "K": 3072, "group_size": 1536},
        "an even ldb": {"b_dtype": "int4", "pad": 1},
        "needs separate scales": {"b_dtype": "int8", "activation": "swiglu"},
        "no gap between batch items' scales": {"b_dtype": "int8", "N": 7, "batch": 2},
    }
    rows = run("onednn", *[{"M": 4, "N": 8, "K": 128, **case} for case in reasons.values()])
    for row, reason in zip(rows, reasons, strict=True):
        assert reason in row["reason"]
    if has_flags("avx2"):
        assert all(row["reason"].endswith("it runs with --packed") for row in rows[-3:])


def test_onednns_reference_kernel_agrees_on_stored_weights(run, tmp_path):
    """Few CPUs have a kernel that reads float16 scales as they are stored. The reference kernel
    does, and is not refused in a copy of the library where it has another name."""
    library = ROOT / "build/peers/lib/libdnnl.so.3"
    if not library.exists():
        lacks_peer(f"{library} is missing")
    renamed = tmp_path / library.name
    renamed.write_bytes(library.read_bytes().replace(b"ref:any", b"REF:any"))
    env = {
        "LD_LIBRARY_PATH": f"{tmp_path}:{library.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}",
        "ONEDNN_MAX_CPU_ISA": "SSE41",
    }
    small = {"M": [1, 5], "N": [2, 20], "K": [96]}
    rows = run(
        "onednn",
        *quantised(16, **small, activation=ACTIVATIONS[:-1]),
        *quantised(4, **small, activation=["swiglu"], packed=[True]),
        env=env,
    )
    renamed.unlink()
    assert all(row["kernel"].startswith("REF:any") for row in verified(rows))
    assert {row.get("packing") for row in rows} == {None, "as stored", "packed"}
