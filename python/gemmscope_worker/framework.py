"""What the worker needs of NumPy, PyTorch and JAX. Each is imported only when it is chosen."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .case import Array, Case, Kernel, Layout, Refusal, Status


@dataclass
class Device:
    kind: str  # "cpu" or "cuda"
    ordinal: int
    threads: int


class Framework(ABC):
    name: str  # As its makers write it.
    has_views = True  # Its arrays can be written to, and sliced without a copy.

    def __init__(self, device: Device) -> None:
        self.device = device

    @staticmethod
    def load(module: str) -> Any:
        if module not in sys.modules and not importlib.util.find_spec(module):
            raise Refusal(missing_package(module), Status.ABSENT)
        return importlib.import_module(module)

    @abstractmethod
    def describe(self) -> dict[str, object]:
        """`version`; `libraries`, a text that names those under it; `variables` that steer it, each
        with whether it is a handicap; and `has_own_stream`."""

    @abstractmethod
    def own_kernel(self, case: Case) -> Kernel:
        """The framework's own product."""

    @abstractmethod
    def dtype(self, name: str) -> object:
        """The framework's object for a type."""

    @abstractmethod
    def wrap(self, layout: Layout, address: int) -> Array:
        """An array over the engine's memory, with no copy."""

    @abstractmethod
    def integers(self, values: list[int]) -> Array:
        """A new array of int32 on the device."""

    @abstractmethod
    def type_of(self, result: object) -> str | None:
        """The name of an array's type. None unless it is a plain array on the device: another
        class could put off its work until it is read."""

    @abstractmethod
    def join(self, parts: Sequence[Array]) -> Array:
        """One dense array of the parts' rows."""

    @abstractmethod
    def address(self, array: Array) -> int: ...

    def begin(self, case: Case, stream: int) -> None:  # noqa: B027
        """Called before each case."""

    def claims(self, case: Case) -> dict[str, object]:
        """How any function of this framework departs from the device's usual arithmetic."""
        return {}

    def adapt(self, kernel: Kernel, case: Case) -> Callable[..., Array]:
        """The kernel's function as it is timed."""
        return kernel.with_constants()


def missing_package(module: str) -> str:
    return f"{sys.executable} has no package {module}; install it, or set GEMMSCOPE_PYTHON"
