"""`inspect` on a CPU's code, through objdump."""

import platform
import shutil
import subprocess

import pytest
from suites import cannot_run_here

X86 = {
    "scalar": ("mulss %xmm0,%xmm1", 0, "no FMA"),
    "avx2": ("vfmadd231ps %ymm0,%ymm1,%ymm2", 256, "256-bit vectors; FMA"),
    "vnni": ("vpdpbusd %zmm0,%zmm1,%zmm2", 512, "512-bit vectors; VNNI"),
    "amx": ("tdpbf16ps %tmm0,%tmm1,%tmm2", 0, "AMX"),
}
ARM = {
    "neon": ("fmla v0.4s, v1.4s, v2.4s", 128, "128-bit vectors; FMA"),
    "dot": ("sdot v0.4s, v1.16b, v2.16b", 128, "int8 dot products"),
}


def check(gemmscope, tmp_path, functions, assembler, env=None):
    source = "".join(
        f".globl {name}\n{name}:\n{code}\n{code}\nret\n" for name, (code, *_) in functions.items()
    )
    subprocess.run([*assembler, "-o", tmp_path / "a.o"], input=source, text=True, check=True)
    rows = {
        one["kernel"]: one for one in gemmscope("inspect", "a.o", "--format=jsonl", env=env).rows
    }
    assert set(rows) == set(functions)
    for name, (_, bits, said) in functions.items():
        assert (rows[name]["vector_bits"] or 0, rows[name]["multiply_count"]) == (bits, 2)
        assert said in rows[name]["findings"] and rows[name]["uses_matrix_unit"] == (name == "amx")


def test_x86(gemmscope, tmp_path):
    if platform.machine() != "x86_64":
        cannot_run_here("needs an assembler for x86-64")
    check(gemmscope, tmp_path, X86, ["as"])


@pytest.mark.extended
def test_aarch64(gemmscope, tmp_path):
    (tmp_path / "objdump").symlink_to(shutil.which("aarch64-linux-gnu-objdump"))
    check(
        gemmscope,
        tmp_path,
        ARM,
        ["aarch64-linux-gnu-as", "-march=armv8.4-a"],
        {"PATH": str(tmp_path)},
    )


def test_a_missing_objdump_is_named(gemmscope, tmp_path):
    assert "objdump" in gemmscope("inspect", "/bin/sh", env={"PATH": str(tmp_path)}, code=None).err
