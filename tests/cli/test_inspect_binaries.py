"""`inspect` on what nvcc compiles during the test, held against ptxas's own report."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, disassemblers
from suites import cannot_run_here

SOURCE = ROOT / "tests/fixtures/inspect/kernels.cu"
REPORT = re.compile(
    r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes spill stores, (\d+) bytes spill loads"
    r".*?Used (\d+) registers",
    re.S,
)
CUBIN_HEAD = b"\x7fELF".ljust(18, b"\0") + b"\xbe\0"


@pytest.fixture(scope="module")
def nvcc(build, tmp_path_factory):
    """Gives the file that it made, and what ptxas said of each kernel and arch."""
    compiler = re.search(r"^GS_NVCC:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)[1]
    if not Path(compiler).is_file():
        pytest.skip("the build found no nvcc")

    def compile(*options):
        made = tmp_path_factory.mktemp("nvcc") / "made"
        command = [compiler, SOURCE, "-Xptxas", "-v", "-o", made, *options]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
        return made, {found[:2]: tuple(map(int, found[2:])) for found in REPORT.findall(log)}

    return compile


@pytest.fixture(scope="module")
def library(nvcc):
    targets = [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in ["80", "90a"]]
    return nvcc("-shared", "-Xcompiler", "-fPIC", *targets)


@pytest.fixture
def inspect(gemmscope):
    def run(*args, env=None):
        rows = gemmscope("inspect", "--format", "jsonl", *args, env=env or disassemblers()).rows
        return {(row["kernel"], row["arch"]): row for row in rows}

    return run


def check(rows, report):
    figures = ["spill_store_bytes", "spill_load_bytes", "registers"]
    assert {key: tuple(row[name] for name in figures) for key, row in rows.items()} == report
    for (kernel, _), row in rows.items():
        assert row["matrix_family"] == ("DMMA" if kernel == "gemm" else "none")
        assert (row["spill_store_bytes"] > 0) == (kernel == "spilling")
        assert (row["shared_static_bytes"] >= 256) == (kernel == "gemm_printing")


def test_a_cubin_whose_name_looks_like_an_option(inspect, nvcc, tmp_path):
    cubin, report = nvcc("-cubin", "-arch=sm_90")
    shutil.copy(cubin, tmp_path / "-o $(x), y")
    check(inspect("--", "-o $(x), y"), report)


def test_a_library(inspect, library):
    assert len(library[1]) == 6
    check(inspect(library[0]), library[1])


def test_only_what_is_wanted_is_disassembled(inspect, library, tmp_path):
    tools = Path(disassemblers()["PATH"].partition(":")[0])
    spy = tmp_path / "cuobjdump"
    spy.write_text(f'#!/bin/sh\n"{tools}/cuobjdump" "$@" | tee -a listing\n')
    spy.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{disassemblers()['PATH']}"}
    rows = inspect(library[0], "--kernel", "gemm", "--arch", "sm_90", env=env)
    assert list(rows) == [("gemm", "sm_90a")]
    assert re.findall(r"Function : (\w+)", (tmp_path / "listing").read_text()) == ["gemm"]
    assert len(inspect(library[0], "--kernel", "ing", "--arch", "sm_80")) == 2


def test_a_library_without_sass_gives_its_ptx(inspect, nvcc):
    made, _ = nvcc("-shared", "-Xcompiler", "-fPIC", "-gencode=arch=compute_80,code=compute_80")
    row = inspect(made)["gemm", "sm_80"]
    assert (row["level"], row["matrix_family"], row["registers"]) == ("ptx", "mma.sync", None)


def test_a_separate_function_is_followed_or_said_not_to_be(inspect, nvcc):
    def gemm(kind):
        rows = inspect(nvcc(kind, "-rdc=true", "-arch=sm_80")[0])
        assert len(rows) == 3
        return rows["gemm", "sm_80"]

    assert gemm("-cubin")["matrix_family"] == "DMMA"
    unnamed = gemm("-fatbin")
    assert unnamed["uses_matrix_unit"] is None and "not counted" in unnamed["findings"]


def test_the_tools_are_found_under_cuda_home(inspect, library):
    env = {"PATH": "", "CUDA_HOME": disassemblers()["PATH"].partition("/bin:")[0]}
    assert len(inspect(library[0], "--kernel", "gemm", "--arch", "sm_80", env=env)) == 1


def test_a_missing_tool_is_named(gemmscope, tmp_path):
    if os.access("/usr/local/cuda/bin/nvdisasm", os.X_OK):
        cannot_run_here("the toolkit's own nvdisasm is always found")
    (tmp_path / "a.cubin").write_bytes(CUBIN_HEAD)
    env = dict.fromkeys(["PATH", "CUDA_HOME", "CUDA_PATH"], "")
    said = gemmscope("inspect", "a.cubin", env=env, code=4).err
    assert "needs NVIDIA's nvdisasm" in said and "pip install" in said


def test_what_the_tools_refuse_is_bad_input(gemmscope, tmp_path):
    (tmp_path / "cut.cubin").write_bytes(CUBIN_HEAD)
    assert "nvdisasm failed" in gemmscope("inspect", "cut.cubin", env=disassemblers(), code=2).err


def test_a_tool_that_dies_leaves_no_rows(gemmscope, tmp_path):
    (tmp_path / "a.cubin").write_bytes(CUBIN_HEAD)
    dying = tmp_path / "nvdisasm"
    dying.write_text(f'#!/bin/sh\n/bin/cat "{SOURCE.parent}/nvdisasm.sass"\nkill -KILL $$\n')
    dying.chmod(0o755)
    result = gemmscope("inspect", "a.cubin", env={"PATH": str(tmp_path)}, code=2)
    assert "nvdisasm was ended" in result.err and result.out == ""


@pytest.mark.parametrize("arch", ["sm_90", "sm_100"])
def test_a_debug_build_does_not_tell_its_local_accesses(nvcc, inspect, arch):
    made, _ = nvcc("-cubin", "-G", f"-arch={arch}")
    row = inspect(made, "--kernel", "spilling")["spilling", arch]
    assert (row["local_loads"], row["local_stores"]) == (None, None)
