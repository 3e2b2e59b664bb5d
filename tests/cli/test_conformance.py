"""One suite of cases for every back end and provider."""

import math
import os
import random

import pytest
from conftest import ROOT, cpu_has, lacks_peer
from suites import cannot_run_here
from workers import busy_threads

TYPES = ["float64", "float32", "bfloat16", "float16", "int8"]
LAYOUTS = ["NN", "NT", "TN", "TT"]
EDGES = [
    [1, 1, 1],
    [1, 1, 1500],
    [1, 65, 33],
    [65, 1, 33],
    [33, 65, 1],
    [5, 15, 3],
    [6, 16, 4],
    [7, 17, 5],
    [12, 64, 64],
    [13, 63, 513],
]


@pytest.fixture
def suite(config):
    def write(largest):
        draw = random.Random(2026).randint
        shapes = EDGES + [[draw(1, largest) for _ in "MNK"] for _ in range(6)]
        return config(
            {"dtype": TYPES, "layout": LAYOUTS, "M.N.K": shapes},
            {"dtype": TYPES, "layout": LAYOUTS, "M.N.K": [[9, 20, 31]], "batch": 3},
            {"dtype": TYPES[2:4], "out_dtype": "float32", "layout": LAYOUTS, "M.N.K": shapes[-3:]},
        )

    return write


def conforms(program, suite, *args):
    """Gives the rows that ran. None may be wrong or failed."""
    rows = program.measure(suite, "--warmup", "0", "--prof-iter", "1", *args).rows
    assert len(rows) == 5 * 4 * 17 + 2 * 4 * 3
    ran = [row for row in rows if row["status"] != "skipped"]
    assert {row["status"] for row in ran} == {"ok"}
    assert {row["exact_coverage"] for row in ran} == {1}
    assert {row["layout"] for row in ran} == set(LAYOUTS)
    return ran


@pytest.fixture(params=["portable", "avx2", "avx512", "amx", "neon"])
def isa(request):
    if not cpu_has(request.param):
        cannot_run_here(f"this CPU has no {request.param}")
    return request.param


@pytest.mark.extended
def test_native(gemmscope, suite, isa):
    ran = conforms(gemmscope, suite(300), "--isa", isa)
    assert len(ran) == 364
    assert all(row["settings"]["isa"] == isa for row in ran)
    others = {"amx": ("avx512",), "neon": ("portable_i8",)}.get(isa, ())
    assert all(row["kernel"].startswith((isa, *others)) for row in ran)
    assert any("_amx_" in row["kernel"] for row in ran) == (isa == "amx")


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 5])
def test_native_on_other_thread_counts(gemmscope, suite, threads):
    ran = conforms(gemmscope, suite(300), "--threads", threads)
    assert len(ran) == 364
    assert {row["settings"]["threads"] for row in ran} == {threads}


NARROW = [
    {"dtype": ["fp8", "e5m2"], "scaling": ["none", "tensor", "row", "block128"]},
    {"dtype.b_dtype": [["fp8", "e5m2"], ["e5m2", "fp8"]], "scaling": ["tensor", "block128"]},
    {"dtype": ["mxfp8", "mxfp4", "nvfp4"]},
]


def bytes_moved(row):
    m, n, k, batch = row["m"], row["n"], row["k"], row["batch"]
    bits = 4 if row["dtype"].endswith("fp4") else 8
    elements = sum(math.ceil(batch * lines * k * bits / 8) for lines in (m, n))
    scales = {
        "row": 4 * (m + n),
        "block128": 4 * (m + math.ceil(n / 128)) * math.ceil(k / 128),
        "block32": (m + n) * math.ceil(k / 32),
        "block16": (m + n) * math.ceil(k / 16),
    }.get(row["scaling"], 0)
    return elements + batch * (scales + m * n * (4 if row["out_dtype"] == "float32" else 2))


@pytest.mark.extended
def test_native_on_narrow_formats(gemmscope, config, isa):
    shapes = [
        [1, 1, 1, 1, "float32"],
        [5, 7, 33, 3, "float16"],
        [131, 133, 259, 1, "bfloat16"],
        [13, 70, 1100, 1, "float32"],
    ]
    grid = {"layout": LAYOUTS, "M.N.K.batch.out_dtype": shapes}
    suite = config(*[{**types, **grid} for types in NARROW])
    rows = gemmscope.measure(suite, "--warmup", "0", "--prof-iter", "1", "--isa", isa).rows
    assert [row["status"] for row in rows] == ["ok"] * 15 * 16
    best = gemmscope.measure("--shape", "8x8x8", "--dtype", "bf16", "--isa", isa).row["math"]
    vectors = "avx512" if isa == "amx" else isa
    for row in rows:
        assert row["math"] == ("float32" if row["scaling"] in ("row", "block128") else best)
        assert row["kernel"].startswith(
            f"{vectors}_{'bf16' if row['math'] != 'float32' else 'f32'}_"
        )
        assert row["exact_coverage"] == 1
        operations = 2 * row["m"] * row["n"] * row["k"] * row["batch"]
        assert operations / row["intensity"] == pytest.approx(bytes_moved(row), abs=0.01)


def test_scales_are_rotated_with_their_operands(gemmscope, config):
    types = [["fp8", "row"], ["fp8", "block128"], ["mxfp8", None], ["nvfp4", None]]
    suite = config({"dtype.scaling": types, "M.N.K.batch": [[33, 65, 131, 3]]})
    rows = gemmscope.measure(suite, "--cache", "cold").rows
    assert [row["status"] for row in rows] == ["ok"] * 4


def test_native_runs_all_of_the_shipped_suite_but_fast_accumulation(gemmscope):
    rows = gemmscope.measure(ROOT / "configs/conformance.json", "--prof-iter", 1).rows
    for row in rows:
        assert row["status"] == ("skipped" if row["settings"].get("fast_accum") else "ok")
    assert {"mxfp8", "mxfp4", "nvfp4"} < {row["dtype"] for row in rows}


def test_a_plain_cblas_library(gemmscope, suite, faulty):
    ran = conforms(gemmscope, suite(60), "--provider", faulty("none"))
    assert [row["dtype"] for row in ran] == ["float32"] * 68


@pytest.mark.parametrize("timer", ["host", "event"])
def test_an_asynchronous_device(standin, config, timer):
    suite = config(
        {"dtype": TYPES, "layout": LAYOUTS, "M.N.K": [[1, 1, 300], [7, 17, 5]], "batch": [1, 3]}
    )
    rows = standin.measure(suite, "--timer", timer, "--cache", "cold").rows
    assert [row["status"] for row in rows] == ["ok"] * 80


def test_openxlas_cpu_plugin(gemmscope, suite, cpu_plugin):
    assert len(conforms(gemmscope, suite(300), "--pjrt-plugin", cpu_plugin)) == 364


PEERS = {"openblas": "OpenBLAS", "blis": "BLIS", "mkl": "Math Kernel", "onednn": "oneDNN 3"}


@pytest.fixture(params=PEERS)
def peer(request, gemmscope):
    found = gemmscope("devices", "--device", "cpu", "--provider", request.param, code=None)
    if "cannot open shared object" in found.err:
        lacks_peer(found.err.strip())
    return request.param


def test_a_peer(gemmscope, suite, peer):
    ran = conforms(gemmscope, suite(300), "--provider", peer)
    assert sum(row["dtype"] == "float32" for row in ran) == 68
    assert all(PEERS[peer] in row["versions"]["library"] for row in ran)


def test_a_variable_that_steers_a_peer_is_part_of_the_settings(gemmscope, peer):
    name, value = {
        "openblas": ("OPENBLAS_L2_SIZE", "512"),
        "blis": ("BLIS_ARCH_TYPE", "-1"),
        "mkl": ("MKL_CBWR", "AUTO"),
        "onednn": ("ONEDNN_CPU_ISA_HINTS", "PREFER_YMM"),
    }[peer]
    env = {name: value, "OMP_MAX_ACTIVE_LEVELS": "0"}
    row = gemmscope.measure("--shape", "512x512x64", "--provider", peer, env=env).row
    assert f"{name}={value}" in row["settings"]["environment"]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_peer_runs_as_many_threads_as_asked(gemmscope, peer, threads):
    process = gemmscope.start(
        *("--shape", "768x768x768", "--provider", peer, "--threads", threads, "--cache", "warm"),
        *("--prof-iter", "1000000"),
        env={"OMP_NUM_THREADS": "7", "OPENBLAS_NUM_THREADS": "1", "BLIS_JC_NT": "3"},
    )
    try:
        affinities = busy_threads(process.pid)
    finally:
        process.terminate()
        gemmscope.finish(process)
    assert len(affinities) == threads
    assert all(len(cpus) == 1 for cpus in affinities)
    assert len(set().union(*affinities)) == min(threads, len(os.sched_getaffinity(0)))
