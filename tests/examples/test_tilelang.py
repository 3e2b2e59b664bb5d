import json
import re
import sys

import pytest
from conftest import HERE, ROOT, SAMPLES, expected_map, foreign_needs, json_lines, maps_in, run

FOLDER = SAMPLES / "tilelang"
SOURCES = ROOT / "examples/tilelang"
PYTHON = ROOT / "build/torch/bin/python"
OWN = ("--kernels", HERE / "own_tilelang_kernels.py")
ADDRESSES = {"a": 1 << 36, "b": 2 << 36, "c": 3 << 36, "stream": 4 << 36}

# Run in a Python that has no TileLang. Each argument is a C type and a value, as in c_int32=8.
CALL = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.get_last_error.restype = ctypes.c_char_p
arguments = [getattr(ctypes, t)(int(v)) for t, v in (word.split("=") for word in sys.argv[2:])]
if library.init() or library.call(*arguments):
    sys.exit(library.get_last_error().decode())
"""


def read_manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def call(folder, kernel, case, code=0):
    """Passes a case as the manifest says to."""
    values = {**ADDRESSES, **case}
    c_types = {None: "c_void_p", "i32": "c_int32", "i64": "c_int64"}
    arguments = [*kernel["arguments"], {"is": "stream"}]
    words = [f"{c_types[each.get('type')]}={values[each['is']]}" for each in arguments]
    return run(sys.executable, "-c", CALL, folder / kernel["file"], *words, code=code)


@pytest.fixture(scope="module")
def kernels():
    return read_manifest(FOLDER)["kernels"]


@pytest.fixture
def export(installed, tmp_path):
    def with_options(*options, **rest):
        script = installed / "tilelang/export.py"
        return run(PYTHON, script, tmp_path, "--jobs", 1, *options, **rest)

    return with_options


def test_the_manifest_names_the_pinned_version_and_both_architectures(kernels):
    pinned = re.search(r"tilelang==(\S+)", (SOURCES / "requirements.txt").read_text())[1]
    head = {"format": 1, "framework": "tilelang", "version": pinned}
    assert read_manifest(FOLDER) == {**head, "kernels": kernels}
    assert {kernel["arch"] for kernel in kernels} == {"sm_80", "sm_90a"}
    for kernel in kernels:
        dtype = "bfloat16" if "_bf16_" in kernel["file"] else "float16"
        assert kernel["dtype"] == kernel["out_dtype"] == kernel["math"] == dtype
        assert kernel["accumulator"] == "truncated"
        assert kernel["grid"] == [["n_tiles"], ["m_tiles"], ["batch"]]


def test_every_kernel_uses_tensor_cores_without_spills(inspect, kernels):
    for kernel in kernels:
        (row,) = inspect(FOLDER / kernel["file"])
        hopper = kernel["arch"] == "sm_90a"
        assert (row["kernel"], row["arch"]) == (kernel["name"], kernel["arch"])
        assert row["uses_matrix_unit"] is True
        assert row["matrix_family"] == ("HGMMA" if hopper else "HMMA")
        assert row["tma_count" if hopper else "async_copy_count"] > 0
        assert row["spill_store_bytes"] == row["local_stores"] == 0


def test_libraries_load_without_tvm_and_say_that_there_is_no_gpu(kernels):
    for kernel in kernels:
        assert foreign_needs(FOLDER / kernel["file"]) == []
        failed = call(FOLDER, kernel, {"m": 128, "n": 128, "k": 128, "batch": 1}, code=1)
        assert failed.stderr.startswith("Failed to get the current device")


def test_arguments_are_in_the_order_of_the_generated_call(kernels):
    orders = set()
    for kernel in kernels:
        source = (FOLDER / kernel["file"]).with_suffix(".cu").read_text()
        names = re.findall(r"(\w+),", re.search(r"int call\(.*", source)[0])
        assert [argument["is"] for argument in kernel["arguments"]] == names
        orders.add(tuple(names))
    assert len(orders) > 1


def test_every_row_of_every_operand_is_held_to_16_bytes(kernels):
    for kernel in kernels:
        a, b = kernel["layout"]
        for size in ("m" if a == "T" else "k", "k" if b == "T" else "n", "n"):
            assert kernel["multiples"][size] % 8 == 0


def test_a_call_made_from_the_manifest_reaches_the_right_matrices(
    export, recording_runtime, tmp_path
):
    export("--only", "sm90a_bf16_tn_64x128*", env={"NVCC_APPEND_FLAGS": recording_runtime})
    (kernel,) = read_manifest(tmp_path)["kernels"]
    m, n, k, batch = 200, 328, 461, 3
    records = json_lines(call(tmp_path, kernel, {"m": m, "n": n, "k": k, "batch": batch}).stdout)
    assert maps_in(records) == [
        expected_map(ADDRESSES["a"], k, m, batch, 2),
        expected_map(ADDRESSES["b"], k, n, batch, 2),
        expected_map(ADDRESSES["c"], m, n, batch, 2),
    ]
    launch = records[-1]
    assert (launch["symbol"], launch["grid"]) == (kernel["name"], [3, 4, batch])
    assert (launch["stream"], launch["overlaps"]) == (ADDRESSES["stream"], False)
    assert launch["shared_bytes"] == kernel["shared_bytes"]


def test_a_user_s_kernel_is_described_from_its_tensors_and_code(
    export, recording_runtime, tmp_path
):
    export(*OWN, "--only", "padded_floats", env={"NVCC_APPEND_FLAGS": recording_runtime})
    (kernel,) = read_manifest(tmp_path)["kernels"]
    assert (kernel["dtype"], kernel["math"]) == ("tfloat32", "tfloat32")
    assert (kernel["out_dtype"], kernel["sizes"]) == ("float32", {"k": 256})
    scalars = [(argument["is"], argument["type"]) for argument in kernel["arguments"][3:]]
    assert scalars == [("m", "i32"), ("n", "i64"), ("lda", "i32")]
    (launch,) = json_lines(call(tmp_path, kernel, {"m": 640, "n": 192, "lda": 256}).stdout)
    assert (launch["grid"], kernel["grid"]) == ([3, 10, 1], [["n_tiles"], ["m_tiles"], []])


@pytest.mark.parametrize(
    "name, words",
    [
        ("wrong_layout", "columns stands where k belongs"),
        ("short_sums", "sums in float16"),
        ("undeclared_fp8", "FP8 needs accumulator"),
    ],
)
def test_a_kernel_that_would_be_mislabelled_leaves_no_manifest(export, tmp_path, name, words):
    (tmp_path / "manifest.json").write_text("{}")
    assert re.search(f"{name}: .*{words}", export(*OWN, "--only", name, code=2).stderr)
    assert not (tmp_path / "manifest.json").exists()


def test_the_whole_list_covers_every_layout_in_16_bits(export):
    names = export("--list").stdout.split()
    for arch in ("sm80", "sm90a"):
        for kind in (f"{t}_{x}" for t in ("bf16", "fp16") for x in ("nn", "nt", "tn", "tt")):
            assert sum(name.startswith(f"{arch}_{kind}_") for name in names) >= 5


def test_a_pattern_that_matches_nothing_is_an_error(export):
    assert "no kernel matches sm70_*" in export("--only", "sm70_*", code=2).stderr
