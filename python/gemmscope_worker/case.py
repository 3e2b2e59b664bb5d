"""A case as the engine describes it, and the ways in which one can be refused."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

Array = Any  # Of the framework in use.


class Status(IntEnum):
    """As gs_status in provider.h."""

    INVALID = 1
    UNSUPPORTED = 2
    NO_MEMORY = 3
    DEVICE = 4
    ABSENT = 5
    WRONG = 6


class Refusal(Exception):
    """A sentence for the user, which needs no traceback."""

    def __init__(self, reason: str, status: Status = Status.UNSUPPORTED) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Layout:
    """An array without its address. Strides count elements."""

    dtype: str
    shape: list[int]
    strides: list[int]

    def is_dense(self) -> bool:
        """Whether it is row-major, with no gaps."""
        step = 1
        for size, stride in zip(reversed(self.shape), reversed(self.strides)):
            if size > 1 and stride != step:
                return False
            step *= size
        return True

    def transposed(self) -> Layout:
        shape, strides = (sizes[:-2] + sizes[:-3:-1] for sizes in (self.shape, self.strides))
        return Layout(self.dtype, shape, strides)


@dataclass
class Case:
    dtype: str
    b_dtype: str
    scaling: str | None
    alpha: float
    beta: float
    activation: str
    fast_accum: bool
    group_rows: list[int]
    arrays: dict[str, Layout]  # By the name of the parameter that takes each.

    @property
    def out(self) -> Layout:
        return self.arrays["out"]

    @property
    def has_epilogue(self) -> bool:
        is_scaled = (self.alpha, self.beta) != (1, 0)
        return is_scaled or "bias" in self.arrays or self.activation != "none"


@dataclass
class Kernel:
    """What runs one case. Its function takes a and b, and then the other arrays by name."""

    function: Callable[..., Array]
    name: str
    returns_c: bool
    loops_over_groups: bool = False  # The function is then called for each group.
    constants: dict[str, object] = field(default_factory=dict)  # More keywords for every call.
    claims: dict[str, object] = field(default_factory=dict)  # Of its arithmetic.

    def with_constants(self) -> Callable[..., Array]:
        return functools.partial(self.function, **self.constants)
