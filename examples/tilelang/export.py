"""Exports TileLang kernels for `gemmscope run --provider tilelang:FOLDER`. It needs no GPU."""

import argparse
import json
import multiprocessing
import os
import runpy
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import Any

import library
import manifest
import tilelang
from kernel import Kernel, Refused


@cache
def load_kernels(file: Path) -> dict[str, Kernel]:
    if not file.is_file():
        raise Refused(f"{file} is not a file")
    sys.path.append(str(file.resolve().parent))
    kernels = runpy.run_path(str(file)).get("KERNELS")
    if not isinstance(kernels, list) or not kernels or {type(each) for each in kernels} != {Kernel}:
        raise Refused(f"{file} must define KERNELS, a list of Kernel")
    by_name = {kernel.name: kernel for kernel in kernels}
    if len(by_name) < len(kernels):
        raise Refused(f"{file} gives two kernels one name")
    return by_name


def select(file: Path, patterns: list[str]) -> list[str]:
    names = list(load_kernels(file))
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise Refused(f"no kernel matches {pattern}; --list names them")
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def export_kernel(file: Path, folder: Path, name: str) -> dict[str, Any]:
    kernel = load_kernels(file)[name]
    source_file, library_file = folder / f"{name}.cu", folder / f"{name}.so"
    try:
        program = kernel.program()
        if not isinstance(program, tilelang.tvm.tirx.PrimFunc):
            raise Refused("program must give a T.prim_func; for a tilelang.jit, call its get_tir")
        program = program.with_attr("global_symbol", name)
        configs = {**program.attrs.get("tilelang_pass_configs", {}), **kernel.pass_configs}
        source = library.generate_source(program, kernel.arch, configs)
        entry = manifest.describe(kernel, program, source, library_file.name)
        source_file.write_text(source)
        flags = library.requested_flags(program, configs)
        notes = library.compile_library(source_file, library_file, kernel.arch, flags)
    except Refused as reason:
        raise Refused(f"{name}: {reason}") from None
    for note in notes:
        print(f"warning: {name}: {note}", file=sys.stderr)
    print(library_file, flush=True)
    return entry


def export(file: Path, folder: Path, names: list[str], jobs: int) -> None:
    library.find_nvcc()
    folder.mkdir(parents=True, exist_ok=True)
    # An old manifest must not outlive the libraries that it describes.
    manifest_file = folder / "manifest.json"
    manifest_file.unlink(missing_ok=True)
    export_named = partial(export_kernel, file, folder)
    if min(jobs, len(names)) == 1:
        entries = [export_named(name) for name in names]
    else:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            entries = list(pool.map(export_named, names))
    head = {"format": 1, "framework": "tilelang", "version": tilelang.__version__}
    manifest_file.write_text(json.dumps({**head, "kernels": entries}, indent=1) + "\n")
    print(manifest_file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument(
        "--kernels",
        type=Path,
        default=Path(__file__).with_name("matmul.py"),
        metavar="FILE",
        help="a Python file that defines KERNELS (default: matmul.py)",
    )
    parser.add_argument(
        "--only", action="append", metavar="PATTERN", help="such as 'sm90a_bf16_*'; repeatable"
    )
    parser.add_argument("--list", action="store_true", help="name the kernels, and export none")
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not arguments.list and arguments.folder is None:
        parser.error("name a folder")
    try:
        names = select(arguments.kernels, arguments.only or ["*"])
        if arguments.list:
            print(*names, sep="\n")
        else:
            export(arguments.kernels, arguments.folder, names, arguments.jobs)
    except (Refused, OSError) as reason:
        parser.exit(2, f"{parser.prog}: {reason}\n")


if __name__ == "__main__":
    main()
