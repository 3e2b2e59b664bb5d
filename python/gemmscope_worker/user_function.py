"""A user's function: loading it, finding its framework, and matching its parameters to a case."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .case import Array, Case, Kernel, Refusal, Status
from .framework import Framework

# The framework whose arrays go with each package.
_FRAMEWORKS = {"torch": "torch", "triton": "torch", "jax": "jax", "jaxlib": "jax", "numpy": "numpy"}
_ANNOTATIONS = {
    "torch": "torch|Tensor",
    "jax": "jax|jnp|^Array$",
    "numpy": r"numpy|np\.|(?i:ndarray)",
}

# The parameters that a function may have after a and b, and what each gets if a case has no use
# for it and it has no default.
_PARAMETERS: dict[str, object] = {
    "out": None,
    "out_dtype": None,
    "alpha": 1.0,
    "beta": 0.0,
    "bias": None,
    "activation": "none",
    "a_scales": None,
    "b_scales": None,
    "b_zero_points": None,
    "group_rows": None,
    "fast_accum": False,
}
_CLAIMS = ("math", "narrow_partial_sums", "approximate_activation")


def _run_module(path: Path) -> ModuleType:
    """As a script would run, but under its own name. Bytecode is not cached, since an edit within
    the same second could otherwise go unnoticed."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror}", Status.ABSENT) from None
    path = path.resolve()
    root, packages = path.parent, list[str]()
    while (root / "__init__.py").exists() and root != root.parent:
        root, packages = root.parent, [root.name, *packages]
    name = ".".join([*packages, path.stem])
    module = ModuleType(f"{name}_contender" if name in sys.modules or name in _FRAMEWORKS else name)
    module.__package__ = ".".join(packages)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path[:0] = [str(root), str(path.parent)]
    sys.argv = [str(path)]
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _used_by(value: object) -> list[object]:
    if isinstance(value, functools.partial):
        return [value.func]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if not isinstance(value, FunctionType):
        return [type(value).__call__] if callable(value) else []
    # An import inside the function leaves only the package's name.
    names = list(_names_in(value.__code__))
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    used += [ModuleType(name) for name in names if name in _FRAMEWORKS]
    return used + list(inspect.getclosurevars(value).nonlocals.values())


def _frameworks_of(values: Iterable[object]) -> set[str]:
    modules: list[object] = []
    for value in values:
        if isinstance(value, ModuleType):
            modules.append(value.__name__)
        elif isinstance(value, FunctionType):
            modules.append(value.__globals__.get("__name__"))
        else:
            modules += [base.__module__ for base in type(value).__mro__]
            modules.append(getattr(value, "__module__", None) if callable(value) else None)
    packages = {str(module).partition(".")[0] for module in modules}
    return {_FRAMEWORKS[package] for package in packages if package in _FRAMEWORKS}


class UserFunction:
    def __init__(self, file: str, name: str) -> None:
        self.name = name
        self.module = _run_module(Path(file))
        self.function: Callable[..., Array] = self._find(os.path.basename(file))
        try:
            parameters = list(inspect.signature(self.function).parameters.values())
        except ValueError:  # A built-in function does not say.
            parameters = list(inspect.signature(lambda a, b: None).parameters.values())
        self.first_annotation = parameters[0].annotation if parameters else None
        self.parameters = self._check(parameters)

    def _find(self, file: str) -> Any:
        try:
            found = functools.reduce(getattr, self.name.split("."), self.module)
        except AttributeError:
            own = [
                name
                for name, value in vars(self.module).items()
                if callable(value) and getattr(value, "__module__", None) == self.module.__name__
            ]
            choices = f"; it has {', '.join(own)}" if own else ""
            raise Refusal(f"{file} has no function {self.name}{choices}", Status.INVALID) from None
        if any(base.__name__ == "KernelInterface" for base in type(found).__mro__):
            reason = f"{self.name} is a Triton kernel; name the function that launches it"
            raise Refusal(reason, Status.INVALID)
        if not callable(found):
            raise Refusal(f"{self.name} is not a function", Status.INVALID)
        return found

    def _check(self, parameters: list[inspect.Parameter]) -> dict[str, bool]:
        """Gives each parameter that we may fill, and whether it must be given."""
        by_position = [p for p in parameters if p.kind <= p.VAR_POSITIONAL][:2]
        if len(by_position) < 2 and not any(p.kind == p.VAR_POSITIONAL for p in by_position):
            raise Refusal(
                f"{self.name} must take A and B as its first two arguments", Status.INVALID
            )
        named = [
            p
            for p in parameters
            if p not in by_position and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        ]
        for p in named:
            if p.default is p.empty and p.name not in _PARAMETERS:
                raise Refusal(
                    f"{self.name} needs `{p.name}`, which gemmscope cannot give. After A and B, a "
                    f"parameter needs a default or one of these names: {', '.join(_PARAMETERS)}",
                    Status.INVALID,
                )
        return {p.name: p.default is p.empty for p in named if p.name in _PARAMETERS}

    def framework(self, usual: str) -> str:
        """By the annotation of A, or else by the nearest code that uses a framework."""
        annotation = self.first_annotation
        text = (
            annotation
            if isinstance(annotation, str)
            else str(getattr(annotation, "__module__", ""))
        )
        for name, pattern in _ANNOTATIONS.items():
            if re.search(pattern, text):
                return name
        itself: list[object] = [self.function]
        used = _used_by(self.function)
        used_in_turn = [value for user in used for value in _used_by(user)]
        imported = vars(self.module).values()
        for values in itself, used, used_in_turn, imported:
            found = _frameworks_of(values)
            if values is imported and self.parameters.get("out"):
                found.discard("jax")  # Its arrays cannot be filled.
            if found >= {"torch", "jax"}:
                raise Refusal(
                    f"{self.name} may take PyTorch's arrays or JAX's; annotate its first parameter "
                    "as torch.Tensor or jax.Array",
                    Status.INVALID,
                )
            if found:
                usual = max(found, key=lambda name: name != "numpy")
                break
        if values is imported:
            print(
                f"{self.name} names no framework, and is given the arrays of {usual}; "
                "to choose, annotate its first parameter",
                file=sys.stderr,
            )
        return usual

    def kernel(self, framework: Framework, case: Case) -> Kernel:
        if self.parameters.get("out") and not framework.has_views:
            raise Refusal("JAX's arrays cannot be filled, so it cannot have `out`", Status.INVALID)
        fills = "out" in self.parameters and framework.has_views
        loops = (
            bool(case.group_rows) and "group_rows" not in self.parameters and framework.has_views
        )
        values: dict[str, object] = {
            name: getattr(case, name)
            for name in ("alpha", "beta", "activation", "fast_accum")
            if getattr(case, name) != _PARAMETERS[name]
        }
        if case.group_rows and not loops:
            values["group_rows"] = framework.integers(case.group_rows)
        needed = [*values, *(name for name in case.arrays if name not in ("a", "b", "out"))]
        for name in needed:
            if name not in self.parameters:
                raise Refusal(
                    f"the case needs a parameter `{name}`, which {self.name} does not have"
                )
        if case.beta != 0 and not fills:
            raise Refusal("beta updates C in place, so it needs a parameter `out`")
        if "out_dtype" in self.parameters:
            values["out_dtype"] = framework.dtype(case.out.dtype)
        for name in self.parameters:
            # A default of the function's own, such as an activation, would make it another product.
            is_given = name in values or (name in case.arrays and (name != "out" or fills))
            if not is_given and (self.parameters[name] or name in ("alpha", "beta")):
                values[name] = _PARAMETERS[name]
        # A partial stands for the function within it.
        declaring = getattr(self.function, "func", None), self.function
        claims = {name: getattr(f, name) for f in declaring for name in _CLAIMS if hasattr(f, name)}
        if "math" in claims:
            claims["math"] = str(claims["math"])
        name = f"{self.name}, on {framework.name}'s arrays"
        return Kernel(self.function, name, not fills, loops, values, claims)
