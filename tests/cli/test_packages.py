"""The tarball, the wheel and the .deb, packed from this build. tests/packages builds them anew."""

import os
import platform
import re
import subprocess
import sys
import zipfile

import pytest
from conftest import ROOT, Program
from suites import cannot_run_here
from test_cuda import SMALL, link

NOTICES = {
    "libjansson4",
    "libhwloc15",
    "libcsv3",
    "libmd0",
    "libudev1",
    "libnanopb-dev",
    "LGPL-2.1",
}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compiled_files(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".cubin"]
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def libraries_from_outside(folder):
    ours = [path for path in compiled_files(folder) if "gemmscope" in path.name]
    loaded = output_of("ldd", *ours)
    found = re.findall(r"(\S+) => (.*)", loaded)
    return {name for name, place in found if not place.startswith(str(folder))}


def check_glibc_floor(folder):
    # From 2.38, glibc's headers give even strtol a new version.
    if tuple(map(int, platform.libc_ver()[1].split("."))) >= (2, 38):
        cannot_run_here("this system's glibc is too new to build for 2.34")
    symbols = output_of("objdump", "--dynamic-syms", *compiled_files(folder))
    newer = [line for line in symbols.splitlines() if re.search(r"GLIBC_2\.(3[5-9]|[4-9]\d)", line)]
    assert newer == [] and output_of(ROOT / "scripts/glibc-floor", folder) == "2.34\n"


def check_sweep(program):
    rows = program.measure("smoke", "--largest", 2, "--threads", 1).rows
    assert [row["status"] for row in rows] == ["ok"] * 2


def test_the_tarball(gemmscope, unpacked):
    gemmscope.path = unpacked / "bin/gemmscope"
    check_sweep(gemmscope)
    assert libraries_from_outside(unpacked) == {"libc.so.6", "libm.so.6"}
    assert (unpacked / "share/man/man1/gemmscope.1").exists()
    assert {path.name for path in (unpacked / "share/licenses").iterdir()} >= NOTICES
    check_glibc_floor(unpacked)
    assert "needs glibc 2.34 or later" in (unpacked / "REQUIREMENTS").read_text()


def test_a_library_that_needs_a_newer_glibc_raises_the_floor(tmp_path):
    if tuple(map(int, platform.libc_ver()[1].split("."))) < (2, 35):
        cannot_run_here("needs glibc 2.35")
    source = "#include <math.h>\ndouble f(double a, double b) { return hypot(a, b); }"
    output_of("cc", "-shared", "-fPIC", "-xc", "-", "-lm", "-o", tmp_path / "a.so.1", input=source)
    result = Program(ROOT / "scripts/glibc-floor", tmp_path)(tmp_path)
    assert result.out == "2.35\n" and "will not start on glibc 2.34" in result.err


@pytest.fixture(scope="module")
def wheel(build, tmp_path_factory):
    """What `make wheel` gives, except that CMake installs this build and compiles nothing."""
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(prebuilt NONE)\n"
        f'install(SCRIPT "{build}/cmake_install.cmake")\n'
    )
    output_of(ROOT / "scripts/wheel", folder, f"-Ccmake.source-dir={folder}")
    (made,) = folder.glob("*.whl")
    return made


def test_the_wheel(wheel, cuda_libraries, offline, gemmscope, tmp_path):
    gemmscope.python = ""
    venv = tmp_path / "my env"
    output_of(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    output_of(*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    (packages,) = venv.glob("lib/python3*/site-packages")
    version = gemmscope("--version").out.split()[1]
    assert wheel.name.startswith(f"gemmscope-{version}-py3-none-manylinux_")
    gemmscope.path = venv / "bin/gemmscope"
    check_sweep(gemmscope)
    # Its own interpreter has become a worker by the time that it looks for the package.
    refusal = gemmscope("--provider=numpy", code=4).err
    assert f"{venv}/bin/python" in refusal and "has no package numpy" in refusal
    # Every Linux that manylinux covers has zlib.
    assert libraries_from_outside(packages) == {"libc.so.6", "libm.so.6", "libz.so.1"}
    assert {path.name for path in (packages / "gemmscope/share/licenses").iterdir()} >= NOTICES
    assert "gemmscope/py.typed" in zipfile.ZipFile(wheel).namelist()

    # Its own CUDA 12 comes before the CUDA 13 of the environment that is active.
    link(cuda_libraries, packages / "nvidia/cublas/lib", "cublasLt", "cublas", major=12)
    link(
        cuda_libraries, tmp_path / "other/lib/python3.12/site-packages/nvidia/cu13/lib", "cublasLt"
    )
    driver = link(cuda_libraries, tmp_path / "driver", "cuda", "nvidia-ml")
    env = {"LD_LIBRARY_PATH": driver, "VIRTUAL_ENV": tmp_path / "other"}
    # The second is as under `pip install --target`, where the interpreter does not tell.
    for gemmscope.path in (venv / "bin/gemmscope", packages / "gemmscope/bin/gemmscope"):
        result = gemmscope.measure(*SMALL, "--provider", "cublaslt", env=env)
        assert " 12.9." in result.row["versions"]["library"] and "on the host" not in result.err
    # An empty file is enough to show which libtpu is opened.
    (packages / "libtpu").mkdir()
    (packages / "libtpu/libtpu.so").touch()
    gemmscope.path = venv / "bin/gemmscope"
    refusal = gemmscope("--device", "tpu:0", prefix=offline, code=4).err
    assert f"{packages.relative_to(venv)}/libtpu/libtpu.so: file too short" in refusal
    (packages / "libtpu/libtpu.so").unlink()
    check_glibc_floor(packages)
    assert "manylinux_2_34" in wheel.name


def test_the_deb(build, gemmscope, tmp_path):
    # With Make as the generator CPack would first build, under the other tests.
    cpack = ("cpack", "--config", build / "CPackConfig.cmake", "-D", "CPACK_CMAKE_GENERATOR=Ninja")
    output_of(*cpack, "-B", tmp_path, umask=0o077)
    (deb,) = tmp_path.glob("gemmscope_*.deb")
    depends = output_of("dpkg-deb", "--field", deb, "Depends")
    assert all(
        name in depends for name in ("libjansson4", "libhwloc15", "libcsv3", "libmd0", "zlib1g")
    )
    for entry in output_of("dpkg-deb", "--contents", deb).splitlines():
        assert re.match(r"(-rw-r--r--|[-d]rwxr-xr-x) root/root", entry)
    output_of("dpkg-deb", "--extract", deb, tmp_path / "root")
    for name in [
        "include/gemmscope/provider.h",
        "share/man/man1/gemmscope.1.gz",
        "share/bash-completion/completions/gemmscope",
        "share/zsh/vendor-completions/_gemmscope",
        "share/fish/vendor_completions.d/gemmscope.fish",
        "share/doc/gemmscope/licenses/libnanopb-dev",
    ]:
        assert (tmp_path / "root/usr" / name).is_file()
    gemmscope.path = tmp_path / "root/usr/bin/gemmscope"
    check_sweep(gemmscope)


def test_a_build_names_every_missing_package_at_once(tmp_path):
    nowhere = tmp_path / "empty"
    hidden = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("LIBRARY", "INCLUDE")]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DCMAKE_FIND_ROOT_PATH={nowhere}", *hidden]
    env = {**os.environ, "PKG_CONFIG_LIBDIR": str(nowhere), "PKG_CONFIG_PATH": ""}
    done = subprocess.run(
        [*command, "-DNANOPB_GENERATOR=OFF"], env=env, capture_output=True, text=True
    )
    (packages,) = re.findall(r"apt-get install (.*)", done.stderr)
    assert done.returncode != 0 and done.stderr.count("CMake Error") == 1
    assert (
        packages
        == "libjansson-dev libhwloc-dev libmd-dev libcsv-dev zlib1g-dev libnanopb-dev nanopb"
    )
    assert all(name in (ROOT / "scripts/need").read_text() for name in packages.split())
