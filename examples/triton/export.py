"""Compiles Triton GEMMs, with no GPU, for `gemmscope run --provider triton:FOLDER`."""

import argparse
import ast
import itertools
import json
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton
from binding import TYPES, Json, Kernel, Refusal, Target, bind, find_axis
from describe import describe
from kernels import contenders
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

LEVELS = ("ttir", "ttgir", "ptx")


def export(kernel: Kernel, config: Any, target: Target, stem: Path) -> Json:
    binding = bind(kernel, config, target)
    names = kernel.function.arg_names
    hints = {
        (names.index(name),): [["tt.divisibility", by]] for name, by in binding.divisors.items()
    }
    options = {
        key: getattr(config, key) for key in ("num_warps", "num_stages", "num_ctas", "maxnreg")
    }
    # Left to itself, tl.dot multiplies float32 as TF32.
    precision = "ieee" if target.dtype == "float32" else "tf32"
    options["default_dot_input_precision"] = triton.knobs.language.fp32_default = precision
    triton.knobs.language.default_fp_fusion = True
    compiled = triton.compile(
        ASTSource(kernel.function, binding.signature, binding.constants, hints),
        target=GPUTarget("cuda", target.capability, 32),
        options=options,
    )
    entry = describe(compiled, kernel, binding, target)
    for level in LEVELS:
        stem.with_suffix(f".{level}").write_text(compiled.asm[level])
    stem.with_suffix(".cubin").write_bytes(compiled.asm["cubin"])
    tile = "x".join(map(str, binding.tile.values()))
    summary = f"{tile}, {entry['threads'] // 32} warps, {config.num_stages} stages"
    for key, value in config.all_kwargs().items():
        varies = any(other.all_kwargs().get(key) != value for other in kernel.configs)
        if varies and key not in ("num_warps", "num_stages") and not find_axis(key, kernel.aliases):
            summary += f", {key}={value}"
    return {"file": f"{stem.name}.cubin", "config": summary, **entry}


def literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def load_kernel(arguments: argparse.Namespace) -> Kernel:
    path, _, name = arguments.kernel.rpartition(":")
    if not Path(path).is_file():
        raise Refusal(f"--kernel: expected FILE.py:FUNCTION, not {arguments.kernel}")
    sys.path.insert(0, str(Path(path).parent))
    function = runpy.run_path(path).get(name)
    configs = getattr(function, "configs", [triton.Config({})])
    while function and not isinstance(function, triton.JITFunction):
        function = getattr(function, "fn", None)
    if not function:
        raise Refusal(f"{path} has no @triton.jit function named {name}")
    constants = {key: literal(value) for key, value in arguments.constant}
    if unknown := (constants.keys() | dict(arguments.alias).keys()) - set(function.arg_names):
        raise Refusal(f"{name} has no parameter {min(unknown)}")
    grid = [[term.strip() for term in axis.split("*")] for axis in arguments.grid.split(",")]
    return Kernel(
        function, configs, grid, arguments.programs_per_sm, constants, dict(arguments.alias)
    )


def list_of(*choices: str) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        known = {choice.lower(): choice for choice in choices}
        words = [word.strip().lower() for word in text.split(",")]
        if not all(word in known for word in words):
            raise argparse.ArgumentTypeError(f"expected a list of {', '.join(choices)}")
        return list(dict.fromkeys(known[word] for word in words))

    return parse


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    return name, value


def parse_arguments() -> argparse.Namespace:
    archs = [f"sm_{number}" for number in (80, 86, 89, 90, 100, 103, 120)]
    dtypes = [name for name, (*_, out) in TYPES.items() if out]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--arch", type=list_of(*archs), default="sm_80,sm_90", help="default: %(default)s")
    add("--dtype", type=list_of(*dtypes), default="bfloat16,float16", help="default: %(default)s")
    add(
        "--layout",
        type=list_of("NN", "NT", "TN", "TT"),
        default="NN,NT",
        help="default: %(default)s",
    )
    add("--fast-accum", action="store_true", help="never promote FP8 sums, as in gemmscope")
    add = parser.add_argument_group("your own kernel").add_argument
    add("--kernel", metavar="FILE.py:FUNCTION", help="with each config of its @triton.autotune")
    add("--constant", type=pair, action="append", default=[], metavar="NAME=VALUE")
    add("--alias", type=pair, action="append", default=[], metavar="NAME=MEANING")
    add("--grid", default="m_tiles*n_tiles", help="up to three axes (default: %(default)s)")
    add("--programs-per-sm", type=int, default=0, metavar="N", help="for a persistent kernel")
    return parser.parse_args()


def export_all(arguments: argparse.Namespace) -> None:
    own = [load_kernel(arguments)] if arguments.kernel else []
    manifest = arguments.folder / "manifest.json"
    arguments.folder.mkdir(parents=True, exist_ok=True)
    manifest.unlink(missing_ok=True)  # It would describe cubins that are about to be replaced.
    entries: list[Json] = []
    layouts: dict[str, str] = {}
    for arch, dtype, layout in itertools.product(arguments.arch, arguments.dtype, arguments.layout):
        target = Target(int(arch.removeprefix("sm_")), dtype, layout, arguments.fast_accum)
        if dtype.startswith("float8") and target.capability < 89:
            print(f"{arch} has no FP8", file=sys.stderr)
            continue
        jobs = [
            (kernel, config) for kernel in own or contenders(target) for config in kernel.configs
        ]
        for number, (kernel, config) in enumerate(jobs):
            entry = export(
                kernel, config, target, arguments.folder / f"{arch}_{dtype}_{layout}_{number}"
            )
            ptx = (arguments.folder / entry["file"]).with_suffix(".ptx").read_text()
            if layouts.setdefault(ptx, layout) != layout:
                raise Refusal("the kernel is the same in two layouts; give the one --layout it has")
            print("{file}: {name} {config}; {math} math, {accumulator} sums".format(**entry))
            entries.append(entry)
    if not entries:
        raise Refusal("there is nothing to export")
    contents = {
        "format": 1,
        "framework": "triton",
        "version": triton.__version__,
        "kernels": entries,
    }
    manifest.write_text(json.dumps(contents, indent=1) + "\n")


if __name__ == "__main__":
    try:
        export_all(parse_arguments())
    except (Refusal, OSError) as refusal:
        sys.exit(f"export.py: {refusal}")
    except triton.CompilationError as error:
        sys.exit(f"export.py: {error}\nA kernel for one layout or type needs --layout or --dtype.")
