"""What a file of kernels tells export.py. The rest is read from the program and its code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

ARCHS = ("sm_80", "sm_90a")
LAYOUTS = ("NN", "NT", "TN", "TT")
ACCUMULATORS = ("rounded", "truncated", "14_bits", "14_bits_promoted")
SCALARS = ("m", "n", "k", "batch", "lda", "ldb", "ldc", "stride_a", "stride_b", "stride_c")


class Refused(Exception):
    """A kernel cannot be exported, for the reason given."""


@dataclass(frozen=True)
class Kernel:
    name: str  # Of its files, and the start of its symbol.
    arch: str
    layout: str
    program: Callable[[], Any]  # Gives a T.prim_func of the tensors A, B and C, in that order.
    tile: tuple[int, int, int]  # M, N and K.
    config: str = ""  # For people; by default, the tile.
    multiples: Mapping[str, int] = field(default_factory=dict)  # What the program assumes.
    accumulator: str | None = None  # Needed for FP8, where the code does not show it.
    pass_configs: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.name.isidentifier() and self.name.isascii()):
            raise Refused(f"{self.name}: a name must be a C identifier")
        self._expect("arch", self.arch, ARCHS)
        self._expect("layout", self.layout, LAYOUTS)
        if self.accumulator is not None:
            self._expect("accumulator", self.accumulator, ACCUMULATORS)
        for scalar in self.multiples:
            self._expect("a key of multiples", scalar, SCALARS)
        if len(self.tile) != 3 or min(*self.tile, *self.multiples.values()) < 1:
            raise Refused(f"{self.name}: tile takes three positive sizes, and multiples any number")

    def _expect(self, what: str, value: str, choices: tuple[str, ...]) -> None:
        if value not in choices:
            raise Refused(f"{self.name}: {what} is {value!r}, not one of {', '.join(choices)}")
