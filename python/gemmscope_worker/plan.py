"""One case's calls: the arrays for each set of operands, and the checks of what a call returns."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

from .case import Array, Case, Kernel, Refusal, Status
from .framework import Framework

Call = Callable[[], object]
Arrays = dict[str, Array]


def _nothing(a: Array, b: Array, **rest: object) -> None:
    pass


def _call_each(calls: list[Call]) -> list[object]:
    return [call() for call in calls]


class Plan:
    def __init__(self, framework: Framework, case: Case, kernel: Kernel) -> None:
        self.framework, self.case, self.kernel = framework, case, kernel
        if kernel.returns_c and not case.out.is_dense():
            raise Refusal("it returns a C of its own, which cannot have the case's padding")
        self.layouts = {n: a for n, a in case.arrays.items() if n != "out" or not kernel.returns_c}
        for layout in self.layouts.values():
            framework.dtype(layout.dtype)
        self.function = framework.adapt(kernel, case)
        ends = list(itertools.accumulate(case.group_rows))
        self.groups = {
            g: slice(end - rows, end)
            for g, (rows, end) in enumerate(zip(case.group_rows, ends))
            if rows
        }
        self.sets: dict[
            int, list[Arrays]
        ] = {}  # By the address of B. Each has the calls of one launch.

    def bind(self, sets: list[dict[str, int]]) -> None:
        @functools.cache
        def wrap(name: str, address: int) -> Array:
            return self.framework.wrap(self.layouts[name], address)

        for addresses in sets:
            arrays = {name: wrap(name, addresses[name]) for name in self.layouts}
            self.sets[addresses["b"]] = (
                self._split(arrays) if self.kernel.loops_over_groups else [arrays]
            )

    def _split(self, arrays: Arrays) -> list[Arrays]:
        return [
            {name: array[rows if name in ("a", "out") else group] for name, array in arrays.items()}
            for group, rows in self.groups.items()
        ]

    def _calls_of(self, function: Callable[..., object]) -> dict[int, Call]:
        def bound(a: Array, b: Array, **rest: Array) -> Call:
            return functools.partial(function, a, b, **rest)

        if self.kernel.loops_over_groups:
            return {
                key: functools.partial(_call_each, [bound(**arrays) for arrays in parts])
                for key, parts in self.sets.items()
            }
        return {key: bound(**arrays) for key, (arrays,) in self.sets.items()}

    def calls(self) -> dict[int, Call]:
        return self._calls_of(self.function)

    def empty_calls(self) -> dict[int, Call]:
        return self._calls_of(_nothing)

    def _parts(self, result: Array) -> list[tuple[Array, list[int]]]:
        """Each call's result, with the shape that it should have."""
        shape = self.case.out.shape
        if not self.kernel.loops_over_groups:
            return [(result, shape)]
        return [
            (c, [rows.stop - rows.start, shape[1]]) for c, rows in zip(result, self.groups.values())
        ]

    def check_first(self, result: Array) -> None:
        """Names the usual mistakes, which the engine would see only as a wrong element."""
        framework = self.framework
        if self.kernel.returns_c:
            self.dense_c(result)
            return
        for (c, _), arrays in zip(self._parts(result), next(iter(self.sets.values()))):
            if framework.type_of(c) and framework.address(c) != framework.address(arrays["out"]):
                raise Refusal(
                    "it has a parameter `out`, but returned another array; fill `out`, or remove "
                    "the parameter",
                    Status.INVALID,
                )

    def dense_c(self, result: Array) -> Array:
        """The whole of a returned C, row-major. That takes a copy only if it is not so already."""
        framework, wanted = self.framework, self.case.out.dtype
        for c, shape in self._parts(result):
            dtype = framework.type_of(c)
            if c is None:
                raise Refusal(
                    "it returned None; return C, or fill a parameter named `out`", Status.INVALID
                )
            if not dtype:
                raise Refusal(
                    f"it returned a {type(c).__module__}.{type(c).__qualname__}, where it must "
                    f"return a dense {framework.name} array, of no subclass, on A's device",
                    Status.INVALID,
                )
            if list(c.shape) != shape:
                raise Refusal(
                    f"it returned the shape {list(c.shape)}, and C is {shape}", Status.WRONG
                )
            if dtype != wanted:
                raise Refusal(f"it returns {dtype}, and the case's C is {wanted} (see --out-dtype)")
        return framework.join([c for c, _ in self._parts(result)])
