"""Checks what `make examples` has built, as far as that can be done with no GPU."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "build/samples"
HERE = Path(__file__).parent

# What any Linux that runs gemmscope has.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)|ld-linux[\w-]+)\.so\.\d")


def pytest_addoption(parser):
    parser.addoption("--build", default="build/test", help="a build folder with the tests on")


def run(*command, code=0, env=None, **options):
    # A real GPU must not see the invented addresses.
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": "", **(env or {})}
    words = list(map(str, command))
    done = subprocess.run(words, env=env, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == code, done.stderr + done.stdout[-2000:]
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def foreign_needs(library):
    """The libraries that it names, less the system's."""
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", library).stdout)
    assert needed
    return [name for name in needed if not SYSTEM_LIBRARY.fullmatch(name)]


def expected_map(address, rows, columns, batch, element_bytes):
    """A tensor map lists the innermost side first, and its strides are in bytes."""
    row_bytes = columns * element_bytes
    return (address, [columns, rows, batch], [row_bytes, rows * row_bytes])


def maps_in(records):
    return sorted((r["address"], r["sizes"], r["strides"]) for r in records if r["is"] == "map")


@pytest.fixture(scope="session")
def build(request):
    return Path(request.config.getoption("--build")).resolve()


@pytest.fixture(scope="session")
def inspect(build):
    """Gives the rows of `gemmscope inspect` for these files."""
    path = f"{ROOT}/build/disassemblers/bin:{os.environ['PATH']}"

    def rows(*files):
        command = (build / "gemmscope", "inspect", "--format", "jsonl", *files)
        return json_lines(run(*command, env={"PATH": path}).stdout)

    return rows


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    """The examples' folder in a fresh install."""
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", build, "--prefix", prefix)
    return prefix / "share/gemmscope/examples"


@pytest.fixture(scope="session")
def recording_runtime(tmp_path_factory):
    """Flags with which nvcc links recording_runtime.c in the place of CUDA's runtime."""
    compiled = tmp_path_factory.mktemp("runtime") / "recording_runtime.o"
    strict = "-Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra,-Werror"
    run("nvcc", strict, "-c", HERE / "recording_runtime.c", "-o", compiled)
    return f"--cudart=none --cudadevrt=none {compiled}"
