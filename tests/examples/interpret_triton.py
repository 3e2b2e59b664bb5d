"""Runs the example's kernels in Triton's interpreter, with the arguments that export.py binds.

Prints a JSON line for each, with its worst error. It needs the environment that has Triton.
"""

import json
import math
import os
import sys
from types import SimpleNamespace

import numpy as np

os.environ["TRITON_INTERPRET"] = "1"
sys.path.insert(0, sys.argv[1])

from binding import Target, bind  # noqa: E402
from kernels import contenders  # noqa: E402
from triton import JITFunction  # noqa: E402
from triton.runtime.interpreter import GridExecutor  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

# These two copy PyTorch's tensors to the host and back.
GridExecutor._init_args_hst = lambda self, args, kwargs: (args, kwargs)
GridExecutor._restore_args_dev = lambda *args: None

SMS = 3


def pointer(array):
    return SimpleNamespace(data_ptr=lambda: array.ctypes.data, dtype=array.dtype)


def worst_error(kernel, config, target, m, n, k):
    function = kernel.function
    kernel = type(kernel)(**{**vars(kernel), "function": JITFunction(function.fn)})
    binding = bind(kernel, config, target)
    batch = 2 if ["batch"] in kernel.grid else 1
    random = np.random.default_rng(1)
    a, b = (
        random.integers(-2, 3, shape).astype(target.dtype)
        for shape in ((batch, m, k), (batch, k, n))
    )
    # One item more than the batch shows a write past its end.
    stored = {"c": np.full((batch + 1, m, n), 999, target.out_dtype)}
    for name, array, order in zip("ab", (a, b), target.layout, strict=True):
        stored[name] = np.ascontiguousarray(array.swapaxes(1, 2) if order == "T" else array)
    sizes = {"m": m, "n": n, "k": k, "batch": batch}
    sizes |= {f"{axis}_tiles": -(-sizes[axis] // binding.tile[axis]) for axis in "mn"}
    for name, array in stored.items():
        sizes |= {f"ld{name}": array.shape[2], f"stride_{name}": array[0].size}

    def value(argument):
        array = stored.get(argument["is"])
        if array is None:
            return sizes[argument["is"]]
        if "block" not in argument:
            return pointer(array)
        return TensorDescriptor(
            pointer(array), array.shape[1:], [array.shape[2], 1], argument["block"]
        )

    grid = [math.prod(sizes[term] for term in axis) for axis in kernel.grid]
    grid[0] = min(grid[0], kernel.programs_per_sm * SMS or grid[0])
    values = {name: value(argument) for name, argument in binding.arguments.items()}
    function[tuple(grid)](**values, **binding.constants)
    expected = np.concatenate([a.astype(float) @ b.astype(float), np.full((1, m, n), 999)])
    return float(np.abs(stored["c"] - expected).max())


for layout in ("NN", "NT", "TN", "TT"):
    for target in (Target(90, "float16", layout), Target(80, "int8", layout)):
        for kernel in contenders(target):
            for config in kernel.configs[: None if layout == "NN" else 1]:
                m = 9 * config.kwargs["BLOCK_M"] + 16
                error = worst_error(kernel, config, target, m, config.kwargs["BLOCK_N"] + 48, 144)
                print(
                    json.dumps(
                        {"kernel": kernel.function.__name__, "layout": layout, "error": error}
                    )
                )
