"""Saves a function of this process as a file that the program's worker can load.

The worker is a new interpreter. A fork would need no saving, but PyTorch, JAX and CUDA do not
survive one.
"""

from __future__ import annotations

import copy
import functools
import inspect
import io
import linecache
import marshal
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from ._errors import InputError

_FILE = """\
import linecache, pickle, sys
sys.path[:0] = {path!r}
for _name, _lines in {sources!r}.items():
    linecache.cache[_name] = (0, None, _lines, _name)
{imports}
globals()[{name!r}] = _function = pickle.loads({pickled!r})
for _name, _value in {attributes!r}.items():
    setattr(_function, _name, _value)
"""


def _call(function: Callable[..., Any], keywords: dict[str, Any], argument: object) -> Any:
    return function(argument, **keywords)


def _jit_again(kernel: Any) -> tuple[Any, ...]:
    """A Triton kernel holds locks and compiled code, so its function is decorated again."""
    names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    options = getattr(kernel, "kwargs", None) or {name: getattr(kernel, name) for name in names}
    return _call, (sys.modules["triton"].jit, options, kernel.fn)


def _compile_options(wrapper: Any) -> dict[str, Any]:
    """What torch.compile was given, out of the function that it returned."""
    context = (
        getattr(wrapper, "dynamo_ctx", None) or inspect.getclosurevars(wrapper).nonlocals["self"]
    )
    backend = context.callback
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    options = {"fullgraph": context.fullgraph, "dynamic": backend.dynamic}
    if isinstance(backend, sys.modules["torch"]._TorchCompileInductorWrapper):
        return {**options, "options": backend.config}
    return {**options, **backend.kwargs, "backend": backend.compiler_fn}


def _compile_in_place(module: Any, **options: Any) -> Any:
    module.compile(**options)
    return module


def _compile_again(value: Any) -> tuple[Any, ...] | None:
    """The same for what torch.compile has wrapped. None for anything else."""
    torch = sys.modules.get("torch")
    if not torch:
        return None
    if type(value) is FunctionType and "get_compiler_config" in vars(value):
        original = vars(value)["_torchdynamo_orig_callable"]
        return _call, (torch.compile, _compile_options(value), original)
    if not isinstance(value, torch.nn.Module):
        return None
    if type(value).__name__ == "OptimizedModule":
        return _call, (torch.compile, _compile_options(value), value._orig_mod)
    # A copy of a module forgets that its compile() was called.
    if wrapper := value._compiled_call_impl:
        return _call, (_compile_in_place, _compile_options(wrapper), copy.copy(value))
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also notes the files and cells that the functions came from. Triton reads their text."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: object) -> Any:
        kind = type(value)
        is_kernel = kind.__name__ in ("JITFunction", "InterpretedFunction")
        if is_kernel and kind.__module__.startswith("triton."):
            return _jit_again(value)
        if isinstance(value, CodeType):
            # cloudpickle would drop the file's name. Version 2 gives the same bytes every time.
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
            return marshal.loads, (marshal.dumps(value, 2),)
        return _compile_again(value) or super().reducer_override(value)


def _attributes_of(function: Any) -> dict[str, object]:
    """Those that declare its arithmetic are lost where it is decorated again."""
    inner = _attributes_of(function.func) if isinstance(function, functools.partial) else {}
    own = getattr(function, "__dict__", {}).items() if not inspect.ismethod(function) else ()
    plain = {name: value for name, value in own if type(value) in (str, bool) and name[0] != "_"}
    return {**inner, **plain}


def save(function: Any, name: str, folder: Path) -> None:
    pickled = io.BytesIO()
    pickler = _Pickler(pickled)
    try:
        pickler.dump(function)
    except Exception as error:
        raise InputError(
            f"{name} cannot be sent to the worker ({type(error).__name__}: {error}); define it in "
            f"a file, and give provider='python:FILE.py:FUNCTION'"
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
        attributes=_attributes_of(function),
        pickled=pickled.getvalue(),
    )
    (folder / f"{name}.py").write_text(text, encoding="utf-8")
