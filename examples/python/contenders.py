"""Two functions for `gemmscope run --provider python:contenders.py:FUNCTION`.

Without a GPU, TRITON_INTERPRET=1 runs the Triton kernel on the CPU. That is slow, but verifies it.
"""

# mypy: allow-untyped-decorators
import os

import torch
import triton
import triton.language as tl


@torch.compile
def compiled(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """Returns C, and so runs every case that needs nothing but a bias."""
    return a @ b if bias is None else a @ b + bias


CONFIGS = [
    triton.Config({"tile_m": 64, "tile_n": 64, "tile_k": 32}, num_warps=4, num_stages=3),
    triton.Config({"tile_m": 128, "tile_n": 128, "tile_k": 32}, num_warps=8, num_stages=3),
]


# The interpreter has no timer to tune with.
@triton.autotune(CONFIGS[:1] if os.getenv("TRITON_INTERPRET") else CONFIGS, key=["m", "n", "k"])
@triton.jit
def kernel(  # type: ignore[no-untyped-def]
    a, b, c, m, n, k, a_row, a_col, b_row, b_col, c_row,
    tile_m: tl.constexpr, tile_n: tl.constexpr, tile_k: tl.constexpr,
):  # fmt: skip
    rows = (tl.program_id(0).to(tl.int64) * tile_m + tl.arange(0, tile_m))[:, None]
    cols = (tl.program_id(1).to(tl.int64) * tile_n + tl.arange(0, tile_n))[None, :]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for first in range(0, k, tile_k):
        ks = first + tl.arange(0, tile_k)
        a_tile = tl.load(a + rows * a_row + ks[None, :] * a_col, (rows < m) & (ks[None, :] < k), 0)
        b_tile = tl.load(b + ks[:, None] * b_row + cols * b_col, (ks[:, None] < k) & (cols < n), 0)
        # Triton would otherwise multiply float32 as TF32, and the row would be `wrong`.
        sums = tl.dot(a_tile, b_tile, sums, input_precision="ieee")
    tl.store(c + rows * c_row + cols, sums.to(c.dtype.element_ty), (rows < m) & (cols < n))


def with_triton(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    """Fills `out`. A and B are views, so their strides tell the layout."""
    types = torch.float32, torch.float16, torch.bfloat16
    if a.dim() != 2 or a.dtype != b.dtype or a.dtype not in types:
        raise NotImplementedError("it takes one pair of matrices in float32, float16 or bfloat16")
    (m, k), n = a.shape, b.shape[1]

    def grid(tile: dict[str, int]) -> tuple[int, int]:
        return triton.cdiv(m, tile["tile_m"]), triton.cdiv(n, tile["tile_n"])

    kernel[grid](a, b, out, m, n, k, *a.stride(), *b.stride(), out.stride(0))
