"""The provider `ggml`, on the library that `scripts/need peers` builds."""

import subprocess

import pytest
from conftest import ROOT, cpu_has
from suites import cannot_run_here
from workers import busy_threads

LIB = ROOT / "build/peers/lib"
FLOATS = ["float32", "float16", "bfloat16"]
QUANTISED = ["q8_0", "q4_0", "q4_k", "q6_k"]
REPACKED_UNDER_AVX2 = {"q4_0": "q4_0_8x8", "q4_k": "q4_K_8x8", "mxfp4": "mxfp4_8x8"}
W8 = {"dtype": "float32", "act_quant": "int8", "layout": "NT"}
SHAPE = {"M.N.K": [[9, 520, 512]]}


@pytest.fixture(autouse=True)
def library(monkeypatch):
    if not (LIB / "libggml-cpu.so").exists():
        pytest.skip("scripts/need peers builds ggml")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(LIB))


@pytest.fixture
def verified(gemmscope, config):
    def run(*entries, cache="warm", threads=1):
        args = ("--provider", "ggml", "--cache", cache, "--threads", threads)
        rows = gemmscope.measure(config(*entries), *args, code=None).rows
        # A case this small may get no time, but only after its products have been verified.
        reasons = [row["reason"] for row in rows if row["status"] != "ok"]
        assert [reason for reason in reasons if "the CPU has learned" not in reason] == []
        return rows

    return run


def needs_plain_avx2():
    if not cpu_has("avx2") or cpu_has("amx"):
        cannot_run_here("ggml has other kernels on this CPU")


def test_quantised_weights_packed_and_as_stored(verified):
    shapes = {"M.N.K": [[1, 1032, 768], [9, 520, 512], [6, 517, 256]]}
    rows = verified(
        {**W8, **shapes, "b_dtype": QUANTISED, "packed": [False, True]},
        {**W8, **shapes, "b_dtype": "mxfp4", "packed": True},
    )
    assert len(rows) == 27
    for row in rows:
        assert (row["math"], row["exact_coverage"]) == ("int8", 1)
        # Rounding a uniform value to 255 steps leaves an error of 1/254 of its size.
        assert 0.003 < row["error"] < 0.005
        assert "(llama-cpp-python-" in row["versions"]["library"]
        assert row["versions"]["library_checksum"] and row["handicap"] is None
    needs_plain_avx2()
    for row in rows:
        layout = row["packed"] and row["n"] % 8 == 0 and REPACKED_UNDER_AVX2.get(row["b_dtype"])
        if layout:
            assert row["kernel"].endswith(f" mul_mat {layout} (CPU_REPACK)")
        else:
            assert row["kernel"].lower().endswith(f" mul_mat {row['b_dtype']}")
        assert bool(row["packed_bytes"]) == bool(layout or row["b_dtype"] == "mxfp4")


def test_ggml_stored_never_repacks(gemmscope, config):
    cases = config({**W8, **SHAPE, "b_dtype": ["q4_k", "mxfp4"], "packed": True})
    args = ("--provider", "ggml,ggml-stored", "--threads", 1)
    rows = gemmscope.measure(cases, *args, code=None).rows
    assert not [row for row in rows if row["status"] != "ok" and "learned" not in row["reason"]]
    assert [row["kernel"].split()[-1] for row in rows[1::2]] == ["q4_K", "mxfp4"]
    needs_plain_avx2()
    assert all(row["kernel"].endswith("(CPU_REPACK)") for row in rows[::2])


def test_math_says_whether_a_is_rounded(verified):
    needs_plain_avx2()
    shapes = {"M.N.K": [[1, 260, 1024], [9, 260, 512]], "layout": "NT"}
    rows = verified({"dtype": "float32", "b_dtype": FLOATS, **shapes})
    for row in rows:
        rounds = row["b_dtype"] == "bfloat16"
        assert row["math"] == ("bfloat16" if rounds else "float32")
        assert (row["math_bits"] < 10) == rounds


def test_epilogues_batches_and_strides(verified):
    extras = {
        "scale + scale + add + add": {"alpha": -2.5, "beta": 0.75, "bias": True},
        "add + gelu": {"bias": True, "activation": "gelu", "M.N.K": [[9, 264, 4096]]},
        "scale + relu": {"alpha": 0.5, "activation": "relu"},
        "add + silu": {"beta": 1, "activation": "silu", "batch": 2},
        "add + swiglu + cpy": {"bias": True, "activation": "swiglu", "ldc": 263},
        "cpy + add + cpy + add + cpy": {"beta": 1, "bias": True, "out_dtype": "bfloat16"},
        "cpy": {"pad": 32, "batch": 2},
        "": {"ldb": 544},
        "scale": {"alpha": 2, "lda": 515},
    }
    types = {**W8, "b_dtype": ["float32", "q4_0"], "packed": True}
    rows = verified(*({**types, **SHAPE, **extra} for extra in extras.values()))
    assert [row["kernel"].partition(" + ")[2] for row in rows] == [
        ops for ops in extras for _ in range(2)
    ]


def test_a_grouped_case_is_one_mul_mat_id(verified):
    grouped = {"op": "grouped-gemm", "layout": "NT", "M.N.K": [[13, 520, 512]]}
    grouped |= {"group_rows": [0, 9, 1, 0, 3], "groups": 5}
    fused = {"bias": True, "activation": "swiglu", "pad": 256}
    rows = verified(
        {**grouped, **W8, "b_dtype": ["q4_k", "q8_0"], "packed": [False, True]},
        {**grouped, **W8, **fused, "b_dtype": "mxfp4", "packed": True},
        {**grouped, **W8, "b_dtype": "mxfp4", "packed": True, "ldb": 515},
        {**grouped, "dtype": ["float32", "bfloat16"], "bias": True},
        threads=2,
    )
    assert len(rows) == 8
    assert all(" mul_mat_id " in row["kernel"] and row["grouping"] != "loop" for row in rows)


def test_float16_groups_run_as_a_loop(verified):
    """ggml_mul_mat_id would abort on them."""
    needs_plain_avx2()
    case = {"op": "grouped-gemm", "groups": 2, "dtype": "float16", "layout": "NT", **SHAPE}
    (row,) = verified(case)
    assert row["grouping"] == "loop" and " mul_mat f16" in row["kernel"]


def test_each_rotated_copy_is_repacked(verified):
    case = {**W8, "b_dtype": "q4_0", "packed": True, "bias": True, "M.N.K": [[2, 1024, 1024]]}
    (row,) = verified(case, cache="cold")
    assert row["rotated_bytes"] > 4 * 1024 * 1024


def test_what_it_cannot_run_is_skipped_with_the_reason(gemmscope, config):
    reasons = {
        "needs --act-quant int8": {"b_dtype": "q4_0", "act_quant": "none"},
        "needs --packed": {"b_dtype": "mxfp4"},
        "a multiple of 32": {"b_dtype": "mxfp4", "packed": True, "M.N.K": [[2, 8, 48]]},
        "needs an A in float32": {"b_dtype": "q4_k", "dtype": "bfloat16"},
        "no kernel for float32 x int4": {"b_dtype": "int4"},
        "no kernel for float64": {"dtype": "float64"},
        "only the layout NT": {"layout": "NN"},
        "table is in float16": {"activation": "gelu", "alpha": 0.001},
        "at most 2147483647": {"M.N.K": [[1, 1, 2**31]]},
    }
    suite = config(*({**W8, **SHAPE, **case} for case in reasons.values()))
    rows = gemmscope.measure(suite, "--provider", "ggml", code=None).rows
    assert [row["status"] for row in rows] == ["skipped"] * len(reasons)
    for row, reason in zip(rows, reasons, strict=True):
        assert reason in row["reason"]


def test_it_runs_as_many_pinned_threads_as_asked(gemmscope):
    case = ("--shape", "256x768x768", "--dtype", "float32", "--layout", "NT", "--cache", "warm")
    args = ("--provider", "ggml", "--threads", "2", "--prof-iter", "1000000")
    process = gemmscope.start(*case, *args, env={"OMP_NUM_THREADS": "7"})
    try:
        affinities = busy_threads(process.pid)
    finally:
        process.terminate()
        gemmscope.finish(process)
    assert [len(cpus) for cpus in affinities] == [1, 1]


@pytest.fixture
def altered(gemmscope, tmp_path):
    """Runs the real library from another folder, with these functions in place of its own."""

    def run(source, *args, **options):
        for part in LIB.glob("libggml*.so.*"):
            (tmp_path / part.name).symlink_to(part)
        real = ("-xnone", "-Wl,--no-as-needed", LIB / "libggml-cpu.so")
        command = ("cc", "-shared", "-fPIC", "-o", tmp_path / "libggml-cpu.so", "-xc", "-", *real)
        subprocess.run(command, input=source, text=True, check=True)
        case = ("--shape", "8x8x8", "--dtype", "float32", "--layout", "NT", "--single-launch")
        return gemmscope("run", *case, "--format=jsonl", "--provider=ggml@.", *args, **options)

    return run


def answering(answer, *extensions):
    return "".join(f"int ggml_cpu_has_{name}(void) {{ return {answer}; }}" for name in extensions)


WIDE = ("avx", "avx2", "avx_vnni", "avx512", "amx_int8")


@pytest.mark.parametrize(
    "source,env,handicap",
    [
        ("", {"GGML_CPU_TILED_MM": "1"}, None),
        ("", {"GGML_CPU_TILED_MM": "0"}, "with GGML_CPU_TILED_MM=0"),
        (answering(0, *WIDE), {}, "SSE kernels, older than the CPU"),
        (answering(0, "llamafile"), {}, "built without GGML_LLAMAFILE"),
    ],
)
def test_a_slow_build_has_a_handicap(altered, source, env, handicap):
    if not cpu_has("avx2"):
        cannot_run_here("this CPU has no AVX2")
    row = altered(source, env=env).row
    assert (row["provider"], row["handicap"]) == ("ggml@.", handicap)


@pytest.mark.parametrize(
    "source,reason",
    [
        ("long ggml_type_size(int type) { return 4; }", "is not bf16 with 1 element in 2 bytes"),
        ('const char *ggml_type_name(int type) { return "f32"; }', "type 30 is not bf16"),
        ("void *ggml_get_data(void *tensor) { return 0; }", "cannot use memory"),
        ("void *ggml_backend_reg_get_proc_address() { return 0; }", "that uses OpenMP"),
        (answering(1, "avx2", "neon"), "which this CPU lacks"),
    ],
)
def test_a_library_that_does_not_match_is_refused(altered, source, reason):
    assert reason in altered(source, "--threads", "2", code=4).err
