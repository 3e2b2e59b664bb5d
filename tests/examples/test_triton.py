"""examples/triton: its cubins, its manifest, and their launches on the stand-in GPU."""

import json
import re

import pytest
from conftest import HERE, ROOT, SAMPLES, json_lines, run

FOLDER = SAMPLES / "triton"
PYTHON = (ROOT / "build/torch/bin/python", "-B")
TOOLS = ROOT / "build/disassemblers/bin"

# The Python functions' parameters as Triton lowers them, in layout NN.
TWINS = {
    "matmul": "a b c m n k lda ldb ldc stride_a stride_b stride_c",
    "matmul_tma": "a _ _ _ _ b _ _ _ _ c _ _ _ _ m n k",
    "mine": "a b c m n k lda ldb ldc",
}


def kernels_in(folder):
    return json.loads((folder / "manifest.json").read_text())["kernels"]


def parameter_sizes(cubin):
    dump = run(TOOLS / "cuobjdump", "-elf", cubin).stdout
    table = re.findall(r"Ordinal : (\w+)\s+Offset\s*: \w+\s+Size\s*: (\w+)", dump)
    return [size for _, size in sorted((int(place, 16), int(size, 16)) for place, size in table)]


def manifest_sizes(kernel):
    widths = {"i32": 4, "i64": 8, None: 8}
    return [128 if "box" in one else widths[one.get("type")] for one in kernel["arguments"]]


@pytest.fixture
def measure(build, tmp_path):
    """Gives the rows of a run on the stand-in GPU, and the last launch."""

    def rows(folder, dtype, *args, gpu="h100", code=0):
        log = tmp_path / "launches.jsonl"
        log.write_text("{}\n")
        env = {f"STANDIN_TWIN_{name}": f"{dtype} NN {words}" for name, words in TWINS.items()}
        env |= {"STANDIN_LAUNCHES": str(log), "STANDIN_GPUS": gpu, "PATH": str(TOOLS)}
        command = (build / "gemmscope", "run", "--cuda-lib-dir", build / "tests/cuda")
        options = ("--provider", f"triton:{folder}", "--shape", "136x272x48", "--format", "jsonl")
        done = run(*command, *options, "--dtype", dtype, *args, env=env, code=code)
        return json_lines(done.stdout), json_lines(log.read_text())[-1]

    return rows


@pytest.fixture
def export(installed, tmp_path):
    def kernels(*args, code=0):
        done = run(*PYTHON, installed / "triton/export.py", tmp_path / "out", *args, code=code)
        return done.stderr if code else kernels_in(tmp_path / "out")

    return kernels


def test_each_kernel_uses_tensor_cores_at_every_level_that_decides(inspect):
    kernels = kernels_in(FOLDER)
    assert {kernel["arch"] for kernel in kernels} == {"sm_80", "sm_90a"}
    for kernel in kernels:
        stem = FOLDER / kernel["file"]
        ttir, ttgir, ptx, sass = inspect(
            *map(stem.with_suffix, (".ttir", ".ttgir", ".ptx", ".cubin"))
        )
        assert [row["uses_matrix_unit"] for row in (ttir, ttgir, ptx, sass)] == [None] + [True] * 3
        hopper = kernel["arch"] == "sm_90a" and kernel["tile"]["m"] >= 64
        assert (sass["kernel"], sass["arch"]) == (kernel["name"], kernel["arch"])
        assert sass["matrix_family"] == ("HGMMA" if hopper else "HMMA")
        assert sass["tma_count" if kernel["name"] == "matmul_tma" else "async_copy_count"] > 0
        assert sass["spill_store_bytes"] <= 8


def test_the_manifest_matches_each_cubins_parameter_table():
    for kernel in kernels_in(FOLDER):
        assert manifest_sizes(kernel) == parameter_sizes(FOLDER / kernel["file"]), kernel["file"]


@pytest.mark.parametrize("gpu,arch", [("h100", "sm_90a"), ("a100", "sm_80")])
def test_gemmscope_launches_every_config(measure, gpu, arch):
    for number, kernel in enumerate(one for one in kernels_in(FOLDER) if one["arch"] == arch):
        (row,), launch = measure(
            FOLDER, "bfloat16", "--single-launch", "--candidate", number, gpu=gpu
        )
        assert (row["status"], row["kernel"]) == ("ok", f"{kernel['name']} {kernel['config']}")
        m, n, k = map(int, kernel["config"].partition(",")[0].split("x"))
        assert launch["grid"] == [-(-136 // m) * -(-272 // n), 1, 1]
        assert launch["arguments"][-2:] == [0, 0] and row["code"]["uses_matrix_unit"]
        assert row["code"]["shared_dynamic_bytes"] == kernel["shared_bytes"]
        if kernel["name"] == "matmul_tma":
            a, b = launch["arguments"][:5], launch["arguments"][5:10]
            assert a == [{"sizes": [48, 136, 1], "box": [k, m, 1], "swizzle": 128}, 136, 48, 48, 1]
            assert b == [
                {"sizes": [272, 48, 1], "box": [64, k, 1], "swizzle": 128},
                48,
                272,
                272,
                1,
            ]


def test_a_batch_and_a_small_gpu_get_the_configs_that_suit_them(measure):
    brief = ("--cache", "warm", "--prof-iter", 2)
    (row,), launch = measure(FOLDER, "bfloat16", "--batch", 3, *brief)
    assert (row["status"], launch["kernel"], launch["grid"][1]) == ("ok", "matmul", 3)
    assert measure(FOLDER, "bfloat16", *brief, gpu="l40s")[0][0]["status"] == "ok"


def test_the_kernels_multiply_in_tritons_interpreter():
    results = json_lines(
        run(*PYTHON, HERE / "interpret_triton.py", ROOT / "examples/triton").stdout
    )
    assert len({(result["kernel"], result["layout"]) for result in results}) == 8
    assert {result["error"] for result in results} == {0}


MINE = ("--kernel", f"{HERE}/own_triton_kernels.py:mine", "--arch", "sm_90", "--layout", "NN")
NAMED = ("--alias", "x_ptr=a", "--grid", "m_tiles,n_tiles")


def test_a_users_kernel_with_scratch_and_clusters(export, measure, tmp_path):
    kernels = export(*MINE, *NAMED, "--dtype", "float16", "--constant", "PRECISION=None")
    for number, kernel in enumerate(kernels):
        assert manifest_sizes(kernel) == parameter_sizes(tmp_path / "out" / kernel["file"])
        (row,), launch = measure(
            tmp_path / "out", "float16", "--single-launch", "--candidate", number
        )
        assert row["status"] == "ok" and launch["arguments"][-2] > 0
        assert (launch["grid"], launch["cluster"]) == [([3, 5, 1], 1), ([4, 5, 1], 2)][number]
    assert [kernel["config"].rpartition(" ")[2] for kernel in kernels] == [
        "num_ctas=1",
        "num_ctas=2",
    ]


def test_arithmetic_is_read_from_the_compiled_code(export):
    def arithmetic(dtype, precision):
        kernels = export(*MINE, *NAMED, "--dtype", dtype, "--constant", f"PRECISION={precision}")
        return {(kernel["math"], kernel["accumulator"]) for kernel in kernels}

    assert arithmetic("float32", None) == {("float32", "rounded")}
    assert (
        arithmetic("float32", "tf32") == arithmetic("tfloat32", None) == {("tfloat32", "truncated")}
    )
    assert arithmetic("float8_e4m3fn", None) == {("float8_e4m3fn", "14_bits")}
    ours = export("--arch", "sm_90", "--layout", "NT", "--dtype", "float8_e4m3fn")
    assert ours[0]["accumulator"] == "14_bits_promoted"


@pytest.mark.parametrize(
    "args,message",
    [
        ((), "what is the parameter x_ptr?"),
        (NAMED, "give --constant PRECISION=VALUE"),
        ((*NAMED[:2], "--constant", "PRECISION=None"), "the kernel uses the grid's y"),
        ((*NAMED, "--constant", "PRECISION=tf32x3", "--dtype", "float32"), "use ieee or tf32"),
        (("--alias", "y_ptr=a"), "mine has no parameter y_ptr"),
    ],
)
def test_what_the_user_must_add_is_named(export, args, message):
    assert message in export(*MINE, *args, code=1)


@pytest.mark.parametrize(
    "half,args,message",
    [
        (True, ("--dtype", "float16"), "sums in 16 bits"),
        (False, ("--dtype", "bfloat16"), "rounds to f16, which does not suit bfloat16"),
        (False, ("--dtype", "float16", "--layout", "NN,NT"), "the same in two layouts"),
    ],
)
def test_a_kernel_that_would_only_be_wrong_is_refused(export, half, args, message):
    constants = [f"--constant={one}" for one in ("BM=32", "BN=32", "BK=32", f"HALF={half}")]
    careless = ("--kernel", f"{HERE}/own_triton_kernels.py:careless", "--arch", "sm_80")
    assert message in export(*careless, *constants, *args, code=1)
