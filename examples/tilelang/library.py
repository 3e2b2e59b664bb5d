"""Turns a TileLang program into a library that exports init, call and get_last_error.

These are the steps of TileLang's `cython` back end, which ends by loading the library and so cannot
itself be used without a GPU.
"""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tilelang
from kernel import Refused
from tilelang import tvm
from tilelang.contrib import nvcc
from tilelang.env import CUTLASS_INCLUDE_DIR, TILELANG_TEMPLATE_PATH
from tilelang.jit.adapter.wrapper import TLWrapper


def generate_source(program: Any, arch: str, pass_configs: Mapping[str, Any]) -> str:
    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    with tvm.transform.PassContext(opt_level=3, config=dict(pass_configs)), target:
        lowered = tilelang.lower(program, target=target)
    wrapper = TLWrapper(target)
    wrapper.assign_optimized_module(tvm.IRModule({program.attrs["global_symbol"]: program}))
    wrapper.assign_pass_configs(dict(pass_configs))
    wrapper.assign_host_module(lowered.host_mod)
    wrapper.assign_device_module(lowered.device_mod)
    return in_stream_order(wrapper.wrap(lowered.kernel_source))


def in_stream_order(source: str) -> str:
    """TileLang lets a launch start before the last has ended, which would hide part of its time."""
    source, launches = re.subn(r"(programmaticStreamSerializationAllowed = )1;", r"\g<1>0;", source)
    if launches != source.count("cudaLaunchKernelEx("):
        raise Refused("this TileLang launches in a way that is not known to keep launches apart")
    return source


def requested_flags(program: Any, pass_configs: Mapping[str, Any]) -> list[str]:
    keys = tilelang.PassConfigKey
    configured = pass_configs.get(keys.TL_DEVICE_COMPILE_FLAGS, [])
    flags = [configured] if isinstance(configured, str) else list(configured)
    flags += program.attrs.get("tilelang_compile_flags", [])
    if pass_configs.get(keys.TL_ENABLE_FAST_MATH):
        flags.append("--use_fast_math")
    if (level := pass_configs.get(keys.TL_PTXAS_REGISTER_USAGE_LEVEL)) is not None:
        flags.append(f"--ptxas-options=--register-usage-level={int(level)}")
    return [word for flag in flags for word in str(flag).split()]


def find_nvcc() -> str:
    if not tilelang.env.CUDA_HOME or not os.access(nvcc.get_nvcc_compiler(), os.X_OK):
        raise Refused("nvcc was not found; put it on PATH, or set CUDA_HOME")
    return str(nvcc.get_nvcc_compiler())


def compile_library(source: Path, library: Path, arch: str, flags: list[str]) -> list[str]:
    """Gives ptxas's notes of spills and of serialised wgmma, either of which slows a kernel."""
    # The runtime is linked in and finds the driver itself, so the library needs no -lcuda.
    command = [
        *(find_nvcc(), "-std=c++20", "-O2", "-w", "-shared", "-Xcompiler=-fPIC", "-Xptxas=-v"),
        f"-gencode=arch={arch.replace('sm_', 'compute_')},code={arch}",
        *(f"-I{folder}" for folder in (CUTLASS_INCLUDE_DIR, TILELANG_TEMPLATE_PATH)),
        *(f"-L{folder}" for folder in nvcc.get_cuda_library_dirs()),
        *(*flags, str(source.resolve()), "-o", str(library.resolve())),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise Refused(f"nvcc failed:\n{done.stdout}{done.stderr}")
    return re.findall(r"\(C75\d+\).*|\b[1-9]\d* bytes spill stores", done.stderr)
