"""Saves a function of this process as a file that the program's worker can load.

The worker is a new interpreter. A fork would need no saving, but PyTorch, JAX and CUDA do not
survive one.
"""

from __future__ import annotations

import inspect
import io
import linecache
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from ._errors import InputError

_FILE = """\
import linecache, pickle, sys
sys.path[:0] = {path!r}
for _name, _lines in {sources!r}.items():
    linecache.cache[_name] = (0, None, _lines, _name)
{imports}
globals()[{name!r}] = pickle.loads({pickled!r})
"""


def _call(function: Callable[..., Any], keywords: dict[str, Any], argument: object) -> Any:
    return function(argument, **keywords)


def _jit_again(kernel: Any) -> tuple[Any, ...]:
    """A Triton kernel holds locks and compiled code, so its function is decorated again."""
    names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    options = getattr(kernel, "kwargs", None) or {name: getattr(kernel, name) for name in names}
    return _call, (sys.modules["triton"].jit, options, kernel.fn)


def _compile_again(compiled: Any) -> tuple[Any, ...]:
    """The same for torch.compile, with the options that it was given."""
    torch = sys.modules["torch"]
    is_module = isinstance(compiled, torch.nn.Module)
    context = (
        compiled.dynamo_ctx if is_module else inspect.getclosurevars(compiled).nonlocals["self"]
    )
    backend = context.callback
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    options = {"fullgraph": context.fullgraph, "dynamic": backend.dynamic}
    if isinstance(backend, torch._TorchCompileInductorWrapper):
        options["options"] = backend.config
    else:
        options.update(backend.kwargs, backend=backend.compiler_fn)
    original = compiled._orig_mod if is_module else compiled._torchdynamo_orig_callable
    return _call, (torch.compile, options, original)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also notes the files and cells that the functions came from. Triton reads their text."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: object) -> Any:
        kind = type(value)
        if kind.__module__.startswith("triton.") and kind.__name__ in (
            "JITFunction",
            "InterpretedFunction",
        ):
            return _jit_again(value)
        is_wrapper = kind is FunctionType and "get_compiler_config" in vars(value)
        if is_wrapper or kind.__name__ == "OptimizedModule":
            return _compile_again(value)
        if isinstance(value, FunctionType) and value.__module__ == "__main__":
            file = value.__code__.co_filename
            self.sources[file] = linecache.getlines(file)
        return super().reducer_override(value)


def save(function: Any, name: str, folder: Path) -> None:
    pickled = io.BytesIO()
    pickler = _Pickler(pickled)
    try:
        pickler.dump(function)
    except Exception as error:
        raise InputError(
            f"{name} cannot be sent to the worker ({type(error).__name__}: {error}); define it in "
            f"a file, and give provider='python:FILE.py:{name}'"
        ) from error
    # As in a file, what was imported beside the function tells its framework if nothing else does.
    beside = getattr(function, "__globals__", {}).values()
    packages = {v.__name__.partition(".")[0] for v in beside if isinstance(v, ModuleType)}
    imports = "\n".join(f"import {package}" for package in sorted(packages & {"torch", "jax"}))
    text = _FILE.format(
        path=[str(entry) for entry in sys.path],
        sources=pickler.sources,
        imports=imports,
        name=name,
        pickled=pickled.getvalue(),
    )
    (folder / f"{name}.py").write_text(text, encoding="utf-8")
