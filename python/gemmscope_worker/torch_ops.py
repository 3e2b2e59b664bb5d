"""The op that a PyTorch program would call for a case, for `--provider torch`."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

from .case import Array, Case, Kernel, Refusal

_WIDE = ("float64", "float32", "tfloat32", "bfloat16", "float16")


def _activation(torch: Any, name: str) -> Callable[[Array], Array]:
    functional = torch.nn.functional

    def swiglu(c: Array) -> Array:
        gate, up = c.chunk(2, -1)
        return functional.silu(gate) * up

    gelu = functools.partial(functional.gelu, approximate="tanh")
    functions: dict[str, Callable[[Array], Array]]
    functions = {"relu": torch.relu_, "gelu": gelu, "silu": functional.silu, "swiglu": swiglu}
    return functions[name]


def _product(torch: Any, case: Case, has_batch: bool) -> tuple[Callable[..., Array], str]:
    """alpha A B + beta C + bias, as a function that may be given `out`."""
    name, adding_name = ("bmm", "baddbmm") if has_batch else ("mm", "addmm")
    multiply, add = getattr(torch, name), getattr(torch, adding_name)
    alpha, beta = case.alpha, case.beta
    if case.out.dtype != case.arrays["a"].dtype:
        out_dtype = getattr(torch, case.out.dtype)
        multiply, add = (functools.partial(op, out_dtype=out_dtype) for op in (multiply, add))
    if "bias" in case.arrays and beta != 0:
        raise Refusal("PyTorch has no op that adds both a bias and the old C")
    if "bias" in case.arrays:
        return lambda a, b, bias, out=None: add(bias, a, b, alpha=alpha, out=out), adding_name
    if (alpha, beta) == (1, 0):
        return multiply, name
    if case.activation != "none":
        raise Refusal("PyTorch has no activation after alpha or beta, unless there is a bias")
    return lambda a, b, out: add(out, a, b, alpha=alpha, beta=beta, out=out), adding_name


def _has_grouped_kernel(torch: Any, place: Any, case: Case) -> bool:
    """Elsewhere, and for other types, grouped_mm is itself a loop over the groups."""
    is_plain = not case.has_epilogue and case.out.is_dense()
    if not (case.group_rows and is_plain and case.dtype == case.out.dtype == "bfloat16"):
        return False
    is_new_gpu = place.type == "cuda" and torch.cuda.get_device_capability(place)[0] in (9, 10)
    return is_new_gpu and hasattr(torch, "_grouped_mm")


def _wide(torch: Any, place: Any, case: Case) -> Kernel:
    if _has_grouped_kernel(torch, place, case):
        ends = list(itertools.accumulate(case.group_rows))
        offsets = torch.tensor(ends, dtype=torch.int32, device=place)
        return Kernel(torch._grouped_mm, "torch._grouped_mm", True, constants={"offs": offsets})
    product, name = _product(torch, case, len(case.out.shape) == 3)
    loops = bool(case.group_rows)
    if case.activation == "none":
        return Kernel(product, f"torch.{name}", False, loops)
    activate = _activation(torch, case.activation)

    def activated(a: Array, b: Array, **bias: Array) -> Array:
        return activate(product(a, b, **bias))

    return Kernel(activated, f"torch.{name}, then {case.activation}", True, loops)


def _scaled(torch: Any, place: Any, case: Case) -> Kernel:
    if (case.alpha, case.beta, case.activation) != (1, 0, "none"):
        raise Refusal("torch._scaled_mm has no epilogue but a bias")
    one = torch.ones((), device=place)
    options = {"out_dtype": getattr(torch, case.out.dtype), "use_fast_accum": case.fast_accum}
    packs_pairs = case.dtype.endswith("fp4")
    has_tiles = case.scaling in ("block32", "block16")

    def multiply(
        a: Array, b: Array, a_scales: Array = one, b_scales: Array = one, **rest: Array
    ) -> Array:
        if packs_pairs:
            a, b = a.view(torch.float4_e2m1fn_x2), b.view(torch.float4_e2m1fn_x2)
        if has_tiles:
            a_scales, b_scales = a_scales.view(-1), b_scales.view(-1)
        return torch._scaled_mm(a, b, a_scales, b_scales, **rest, **options)

    if has_tiles and place.type == "cpu":
        raise Refusal("PyTorch has the block formats only on a GPU")
    return Kernel(multiply, "torch._scaled_mm", False, bool(case.group_rows))


def choose_op(torch: Any, place: Any, case: Case) -> Kernel:
    if case.dtype in _WIDE and case.b_dtype != case.dtype:
        raise Refusal(f"PyTorch has no op for {case.b_dtype} weights as they are stored here")
    if case.dtype in _WIDE:
        return _wide(torch, place, case)
    if len(case.out.shape) == 3:
        raise Refusal(f"PyTorch has no batched product in {case.dtype}")
    if not case.dtype.endswith("int8"):
        return _scaled(torch, place, case)
    if case.has_epilogue:
        raise Refusal("torch._int_mm has no epilogue")
    return Kernel(torch._int_mm, "torch._int_mm", False, bool(case.group_rows))
