"""Kernels as a user might have written them, for export.py --kernel."""

import triton
import triton.language as tl

TILES = {"BLOCK_SIZE_M": 64, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32}


@triton.autotune(
    [triton.Config(TILES, num_warps=4), triton.Config({**TILES, "BLOCK_SIZE_M": 128}, num_ctas=2)],
    key=["M", "N", "K"],
)
@triton.jit
def mine(
    x_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    lda,
    ldb,
    ldc,
    BLOCK_SIZE_M: tl.constexpr,
    BLOCK_SIZE_N: tl.constexpr,
    BLOCK_SIZE_K: tl.constexpr,
    PRECISION: tl.constexpr,
):
    """Descriptors that are made in the kernel need scratch memory."""
    a = tl.make_tensor_descriptor(x_ptr, [M, K], [lda, 1], [BLOCK_SIZE_M, BLOCK_SIZE_K])
    b = tl.make_tensor_descriptor(b_ptr, [K, N], [ldb, 1], [BLOCK_SIZE_K, BLOCK_SIZE_N])
    c = tl.make_tensor_descriptor(c_ptr, [M, N], [ldc, 1], [BLOCK_SIZE_M, BLOCK_SIZE_N])
    top, left = tl.program_id(0) * BLOCK_SIZE_M, tl.program_id(1) * BLOCK_SIZE_N
    sums = tl.zeros((BLOCK_SIZE_M, BLOCK_SIZE_N), tl.float32)
    for done in range(0, K, BLOCK_SIZE_K):
        sums = tl.dot(a.load([top, done]), b.load([done, left]), sums, input_precision=PRECISION)
    c.store([top, left], sums.to(c.dtype))


@triton.jit
def careless(a, b, c, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, HALF: tl.constexpr):
    square = tl.arange(0, BM)[:, None] * BN + tl.arange(0, BN)[None, :]
    sums = tl.dot(
        tl.load(a + square), tl.load(b + square), out_dtype=tl.float16 if HALF else tl.float32
    )
    tl.store(c + square, sums.to(tl.float16))
