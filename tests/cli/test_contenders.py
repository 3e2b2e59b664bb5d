"""Libraries and exported kernels on the stand-in GPU. tests/examples has the real frameworks'."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import Program, disassemblers, read_rows

CASE = ("--shape", "40x96x64", "--dtype", "bf16")
NAMES = ["a", "b", "c", "m", "n", "k", "lda", "ldb", "ldc", "stride_a", "stride_b", "stride_c"]


def arguments(*names):
    kinds = {name: "i64" if "stride" in name else "i32" for name in NAMES[3:]}
    return [{"is": name, **({"type": kinds[name]} if name in kinds else {})} for name in names]


ARITHMETIC = {"dtype": "bfloat16", "out_dtype": "bfloat16", "math": "bfloat16", "layout": "NN"}
COMMON = {**ARITHMETIC, "name": "contender", "arch": "sm_90", "accumulator": "truncated"}
COMMON |= {"config": "small", "tile": {"m": 32, "n": 16, "k": 16}}
TRITON = {**COMMON, "file": "contender.cubin", "threads": 128, "shared_bytes": 0}
TRITON["grid"] = [["m_tiles", "n_tiles"], ["batch"]]
TRITON["arguments"] = [*arguments(*NAMES), {"is": "scratch", "bytes": 0}]
TILELANG = {**COMMON, "file": "libcontender.so", "arguments": arguments(*"abckmn")}


@pytest.fixture
def export(cuda_libraries, tmp_path, monkeypatch):
    """Writes a manifest with a kernel for each set of changes, and gives the provider's name."""
    folder = tmp_path / "my kernels"
    folder.mkdir()
    for path in cuda_libraries.glob("*contender.*"):
        shutil.copy(path, folder)
    monkeypatch.setenv("STANDIN_TWIN_contender", " ".join(["bfloat16", "NN", *NAMES]))
    monkeypatch.setenv("STANDIN_LAUNCHES", str(tmp_path / "launches.jsonl"))

    def write(*changes, kind="triton", **top):
        kernels = [{"triton": TRITON, "tilelang": TILELANG}[kind] | one for one in changes or [{}]]
        manifest = {"format": 1, "framework": kind, "version": "9.9", "kernels": kernels, **top}
        (folder / "manifest.json").write_text(json.dumps(manifest))
        return f"{kind}:my kernels"

    return write


@pytest.fixture
def library(cuda_libraries):
    return cuda_libraries / "libcontender.so"


def test_a_library_shares_the_operands_checks_and_timers(gpu, library):
    for timer in ("event", "trace"):
        vendor, mine = gpu.measure(
            *CASE, "--timer", timer, "--provider", f"cublaslt,{library}"
        ).rows
        assert (mine["status"], mine["kernel"], mine["baseline"]) == ("ok", "contender", "cublaslt")
        assert mine["speedup"] < 0.9 and mine["error"] == pytest.approx(vendor["error"], rel=0.2)
        assert mine["code"] is None


def test_work_on_another_stream_is_never_timed(gpu, library):
    row = gpu.measure(*CASE, "--provider", library, CONTENDER="default_stream", code=4).row
    assert row["status"] == "failed" and "queues nothing on the stream" in row["reason"]


def test_cutlass_is_found_or_explained(gpu, library, tmp_path):
    assert "build libgemmscope-cutlass.so" in gpu.measure("--provider", "cutlass", code=4).err
    shutil.copy(library, tmp_path / "libgemmscope-cutlass.so")
    row = gpu.measure(*CASE, "--provider", "cutlass", env={"LD_LIBRARY_PATH": tmp_path}).row
    assert (row["provider"], row["status"]) == ("cutlass", "ok")


def test_cutlass_is_taken_from_the_contenders_and_never_from_the_samples(
    gpu, build, library, tmp_path
):
    program = Program(Path(shutil.copy(build / "gemmscope", tmp_path)), tmp_path)
    command = ("run", "--cuda-lib-dir", library.parent, *CASE, "--provider", "cutlass")
    for folder, code in (("samples", 4), ("examples", 4), ("contenders", 0)):
        (tmp_path / folder / "cutlass").mkdir(parents=True)
        shutil.copy(library, tmp_path / folder / "cutlass/libgemmscope-cutlass.so")
        program(*command, "--single-launch", code=code)


def test_rows_have_the_facts_of_the_kernel_that_ran(gpu, library, export):
    def code(provider, **options):
        result = gpu.measure(*CASE, "--batch", "1,1", "--provider", provider, **options)
        assert result.rows[0]["code"] == result.rows[1]["code"]
        return result.rows[0]["code"], result.err

    cubin = library.with_name("contender.cubin")
    facts, _ = code(library, CONTENDER_CODE=cubin, env=disassemblers())
    assert (facts["kernel"], facts["level"], facts["matrix_family"]) == (
        "contender",
        "sass",
        "HMMA",
    )
    assert facts["shared_dynamic_bytes"] == 12345
    assert code(library, CONTENDER_CODE=cubin, env=disassemblers(), GPUS="a100")[0] is None
    facts, said = code(library, CONTENDER_CODE="missing.cubin")
    assert facts is None and said.count("missing.cubin: cannot open") == 1
    if not shutil.which("nvdisasm", path="/usr/local/cuda/bin"):
        facts, said = code(export(), env={"PATH": "", "CUDA_HOME": "", "CUDA_PATH": ""})
        assert (facts["level"], facts["uses_matrix_unit"], facts["registers"]) == (
            "ptx",
            True,
            None,
        )
        assert said.count("without NVIDIA's cuobjdump") == 1


def test_the_fastest_config_that_fits_is_chosen(gpu, export):
    wide = {"config": "wide", "threads": 256, "multiples": {"n": 32}, "shared_bytes": 100_000}
    provider = export(
        {}, {"arch": "sm_80", "file": "absent.cubin"}, {**wide, "shared_bytes": 300_000}, wide
    )
    rows = gpu.measure(*CASE, "--shape", "9x24x8", "--batch", 3, "--provider", provider).rows
    assert [(row["kernel"], row["candidate"]) for row in rows] == [
        ("contender wide", 1),
        ("contender small", None),
    ]
    assert rows[0]["versions"]["library"] == "Triton 9.9" and not gpu.log["live"].get("modules")


@pytest.mark.parametrize(
    "changes,grid,cluster",
    [
        ({}, [12, 1, 1], 1),
        ({"grid": [["n_tiles"], [], ["m_tiles"]]}, [6, 1, 2], 1),
        ({"cluster": 2}, [24, 1, 1], 2),
        ({"programs_per_sm": 2, "tile": {"m": 1, "n": 1}}, [264, 1, 1], 1),
        ({"programs_per_sm": 1, "cluster": 2, "tile": {"m": 1, "n": 1}}, [132, 1, 1], 2),
    ],
)
def test_the_launch_follows_the_manifest(gpu, export, tmp_path, changes, grid, cluster):
    gpu.measure(*CASE, "--provider", export(changes))
    launch = read_rows(tmp_path / "launches.jsonl")[-1]
    assert (launch["grid"], launch["cluster"]) == (grid, cluster)
    assert launch["arguments"][3:] == [40, 96, 64, 64, 96, 96, 2560, 6144, 3840, 0]


def test_scratch_is_given_where_it_is_asked_for(gpu, export, tmp_path):
    scratch = {"arguments": [*arguments(*NAMES), {"is": "scratch", "bytes": 1 << 24}]}
    gpu.measure(*CASE, "--provider", export(scratch))
    address = read_rows(tmp_path / "launches.jsonl")[-1]["arguments"][-1]
    assert address > 0 and address % 256 == 0
    row = gpu.measure(*CASE, "--provider", export(scratch), MEMORY_MIB=280, code=4).row
    assert row["reason"].startswith("needs 192 MiB")


@pytest.mark.parametrize(
    "changes,args,status,reason",
    [
        ({"arch": "sm_80"}, "", "skipped", "no kernel was exported for sm_90"),
        ({"layout": "NT"}, "", "skipped", "for layout NN"),
        ({"multiples": {"lda": 48}}, "", "skipped", "need K to be a multiple of 48"),
        ({"sizes": {"m": 64}}, "", "skipped", "exported for M = 40"),
        ({"grid": [["m_tiles"]]}, "--batch 2", "skipped", "take no batch"),
        ({}, "--batch 65536", "skipped", "grid would be too large"),
        ({"shared_bytes": 300_000}, "", "skipped", "cannot give a block 293 KiB"),
        ({"arguments": [{"is": "stride_a", "type": "i8"}]}, "", "skipped", "8-bit argument"),
        ({"accumulator": "14_bits_promoted"}, "", "failed", "only FP8 units"),
        (
            {"arguments": arguments(*NAMES)},
            "",
            "failed",
            "13 parameters, and the manifest lists 12",
        ),
        (
            {"arguments": arguments(*NAMES[1:])},
            "",
            "failed",
            "2 has 8 bytes, and the manifest's `m`",
        ),
        ({"name": "other"}, "", "failed", "contender.cubin: other: cuModuleGetFunction"),
        ({"file": "absent.cubin"}, "", "failed", "absent.cubin: cuModuleLoad"),
    ],
)
def test_kernels_that_cannot_run_a_case(gpu, export, changes, args, status, reason):
    row = gpu.measure(*CASE, *args.split(), "--provider", export(changes), code=4).row
    assert row["status"] == status and reason in row["reason"]


def test_arithmetic_is_aligned_with_the_case(gpu, export, monkeypatch):
    monkeypatch.setenv("STANDIN_TWIN_contender", " ".join(["float32", "NN", *NAMES]))
    provider = export({"dtype": "float32", "out_dtype": "float32", "math": "tfloat32"})
    true, short = gpu.measure(*CASE[:2], "--dtype", "f32,tf32", "--provider", provider).rows
    assert "multiply in TF32 run as tfloat32" in true["reason"] and short["status"] == "ok"
    liar = export({"dtype": "float32", "out_dtype": "float32", "math": "float32"})
    assert gpu.measure(*CASE[:2], "--provider", liar, code=3).row["status"] == "wrong"

    fp8 = {"dtype": "fp8", "math": "fp8", "layout": "NT"}
    for accumulator, flags in (("14_bits", ()), ("14_bits_promoted", ("--fast-accum",))):
        provider = export({**fp8, "accumulator": accumulator})
        row = gpu.measure(*CASE[:2], "--dtype", "fp8", *flags, "--provider", provider, code=4).row
        assert row["status"] == "skipped" and "fast" in row["reason"]


@pytest.mark.parametrize(
    "changes,top,message",
    [
        ({}, {"format": 2}, "it is of format 2, and this gemmscope reads 1"),
        ({}, {"framework": "tilelang"}, "its kernels are for --provider tilelang:DIR"),
        ({}, {"kernels": []}, '"kernels": expected a list of 1 to 4096'),
        ({"threads": None}, {}, 'kernels[0]: "threads": it is missing'),
        ({"tile": {"m": 0, "n": 1}}, {}, '"tile": "m": expected'),
        ({"arch": "hopper"}, {}, '"arch": expected such as sm_80'),
        ({"math": "mxfp8"}, {}, "a type without block scales"),
        ({"multiples": {"a": 8}}, {}, '"multiples": expected m, n, k'),
        ({"grid": [["tiles"]]}, {}, '"grid": expected m, n, k'),
        ({"arguments": [{"is": "m"}]}, {}, 'arguments[0]: "type": it is missing'),
        ({"arguments": [{"is": "a", "box": [64, 512]}]}, {}, '"box": expected'),
    ],
)
def test_a_bad_manifest_is_refused_before_anything_runs(gpu, export, changes, top, message):
    result = gpu.measure(*CASE, "--provider", export(changes, **top), code=2)
    assert "my kernels: manifest.json: " in result.err and message in result.err


def test_tilelang_is_called_through_its_exports(gpu, export):
    provider = export(kind="tilelang")
    rows = gpu.measure(*CASE, "--provider", f"{provider},{provider}/manifest.json").rows
    assert [(row["status"], row["kernel"]) for row in rows] == [("ok", "contender small")] * 2
    assert "No such file" in gpu.measure("--provider", "tilelang:nowhere", code=2).err


@pytest.mark.parametrize(
    "changes,args,fault,status,reason",
    [
        ({}, "", "init_fails", "failed", "libcontender.so: its init failed: as the test asked"),
        ({}, "", "call_fails", "failed", "libcontender.so: as the test asked"),
        ({"file": "absent.so"}, "", "", "failed", "absent.so: cannot open"),
        ({"shared_bytes": 232_449}, "", "init_fails", "skipped", "cannot give a block 227 KiB"),
        ({}, "--batch 65536", "", "skipped", "batch gives 65536 blocks, and its z holds 65535"),
        ({}, "--shape 2097121x8x8", "", "skipped", "m_tiles gives 65536 blocks, and its y holds"),
        # The largest that fit get as far as the library.
        ({"shared_bytes": 232_448}, "--batch 65535", "init_fails", "failed", "its init failed"),
        ({}, "--shape 2097120x8x8", "init_fails", "failed", "its init failed"),
    ],
)
def test_tilelang_skips_only_what_does_not_fit(gpu, export, changes, args, fault, status, reason):
    grid = {"grid": [["n_tiles"], ["m_tiles"], ["batch"]]}
    provider = export(grid | changes, kind="tilelang")
    case = args.split() if "--shape" in args else ("--shape", "8x8x8", *args.split())
    # The stand-in's kernel ignores a batch, so the check of edges may add a row.
    result = gpu.measure(
        *case, "--dtype", "bf16", "--provider", provider, CONTENDER=fault, code=None
    )
    (row,) = [one for one in result.rows if one["label"] != "edge check"]
    assert result.code == (4 if len(result.rows) == 1 else 3)
    assert row["status"] == status and reason in row["reason"]


def test_a_triton_kernel_that_fits_is_never_passed_over_for_a_drivers_error(gpu, export):
    provider = export({}, {"shared_bytes": 100_000})
    row = gpu.measure(*CASE, "--provider", provider, FAIL="cuFuncSetAttribute", code=4).row
    assert row["status"] == "failed" and "cuFuncSetAttribute" in row["reason"]


@pytest.mark.parametrize(
    "function, reason",
    [("cuLaunchKernelEx", "cuLaunchKernelEx"), ("cuFuncGetParamInfo", "0 parameters")],
)
def test_a_drivers_error_fails_the_row(gpu, export, function, reason):
    row = gpu.measure(*CASE, "--provider", export(), FAIL=function, code=4).row
    assert row["status"] == "failed" and reason in row["reason"]
