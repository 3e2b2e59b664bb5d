"""The Triton GEMMs that are exported unless --kernel names another, and their configs."""

import triton
import triton.language as tl
from binding import Kernel, Target

# Triton reads a parameter's annotation as its type, so only the constants have one.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators


@triton.jit
def locate(index, m, n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """A tile's first row and column. Tiles run down bands of 8 rows, which share B in L2."""
    band_tiles = 8 * tl.cdiv(n, BLOCK_N)
    top = index // band_tiles * 8
    height = tl.minimum(tl.cdiv(m, BLOCK_M) - top, 8)
    return (top + index % band_tiles % height) * BLOCK_M, index % band_tiles // height * BLOCK_N


@triton.jit
def matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    stride_am,
    stride_ak,
    stride_bk,
    stride_bn,
    stride_cm,
    stride_ab,
    stride_bb,
    stride_cb,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SUM_TYPE: tl.constexpr,
    MAX_IMPRECISE: tl.constexpr,
):
    top, left = locate(tl.program_id(0), m, n, BLOCK_M, BLOCK_N)
    item = tl.program_id(1).to(tl.int64)
    # Offsets within a tile stay 32-bit, which saves registers.
    a += item * stride_ab + top.to(tl.int64) * stride_am
    b += item * stride_bb + left.to(tl.int64) * stride_bn
    c += item * stride_cb + top.to(tl.int64) * stride_cm + left
    rows, columns, depths = tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_N), tl.arange(0, BLOCK_K)
    row_exists, column_exists = rows[:, None] < m - top, columns[None, :] < n - left
    in_a = rows[:, None] * stride_am + depths[None, :] * stride_ak
    in_b = depths[:, None] * stride_bk + columns[None, :] * stride_bn
    sums = tl.zeros((BLOCK_M, BLOCK_N), SUM_TYPE)
    for done in range(0, k, BLOCK_K):
        a_tile = tl.load(a + in_a, row_exists & (depths[None, :] < k - done), 0.0)
        b_tile = tl.load(b + in_b, column_exists & (depths[:, None] < k - done), 0.0)
        sums = tl.dot(a_tile, b_tile, sums, max_num_imprecise_acc=MAX_IMPRECISE, out_dtype=SUM_TYPE)
        a += BLOCK_K * stride_ak
        b += BLOCK_K * stride_bk
    in_c = rows[:, None] * stride_cm + columns[None, :]
    tl.store(c + in_c, sums.to(c.dtype.element_ty), row_exists & column_exists)


@triton.jit
def matmul_tma(
    a_desc,
    b_desc,
    c_desc,
    m,
    n,
    k,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SUM_TYPE: tl.constexpr,
    MAX_IMPRECISE: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
    EPILOGUE_SUBTILE: tl.constexpr,
):
    """Persistent, with both loops flattened into one, so that loads run on into the next tile."""
    tiles = tl.cdiv(m, BLOCK_M) * tl.cdiv(n, BLOCK_N)
    # With a count of its own, a tile's store does not hold up the pipeline of loads.
    stored = tl.program_id(0)
    for index in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        top, left = locate(index, m, n, BLOCK_M, BLOCK_N)
        sums = tl.zeros((BLOCK_M, BLOCK_N), SUM_TYPE)
        for step in range(tl.cdiv(k, BLOCK_K)):
            done = step * BLOCK_K
            a = a_desc.load([done, top]).T if A_TRANSPOSED else a_desc.load([top, done])
            b = b_desc.load([left, done]).T if B_TRANSPOSED else b_desc.load([done, left])
            sums = tl.dot(a, b, sums, max_num_imprecise_acc=MAX_IMPRECISE, out_dtype=SUM_TYPE)
        top, left = locate(stored, m, n, BLOCK_M, BLOCK_N)
        stored += tl.num_programs(0)
        out = sums.to(c_desc.dtype)
        if EPILOGUE_SUBTILE:  # Half as much shared memory for C leaves room for another stage.
            first, second = out.reshape(BLOCK_M, 2, BLOCK_N // 2).permute(0, 2, 1).split()
            c_desc.store([top, left], first)
            c_desc.store([top, left + BLOCK_N // 2], second)
        else:
            c_desc.store([top, left], out)


def configs(target: Target, *rows: tuple[int, int, int, int, int], **more: bool):
    """A row is the tile's M, N and bytes of K, the warps and the stages."""
    return [
        triton.Config(
            {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k_bytes // target.element_bytes, **more},
            num_warps=warps,
            num_stages=stages,
        )
        for m, n, k_bytes, warps, stages in rows
    ]


def contenders(target: Target) -> list[Kernel]:
    """From large tiles, for the steady rate, to small ones, which fill a GPU at 128 cubed."""
    batched = [["m_tiles", "n_tiles"], ["batch"]]
    if target.dtype == "float32":  # Without tensor cores, a step's operands are in registers.
        rows = [(128, 128, 64, 8, 3), (64, 64, 64, 4, 3), (32, 32, 64, 4, 3)]
        return [Kernel(matmul, configs(target, *rows), batched)]
    # Promoted sums need a second set of registers.
    wide = [] if target.promotes else [(128, 256, 128, 8, 3)]
    small = [(64, 128, 128, 4, 4), (64, 64, 128, 4, 4), (32, 32, 128, 2, 4)]
    if target.capability < 90:
        rows = [*wide, (128, 128, 64, 4, 4), (128, 128, 128, 8, 3), *small]
        return [Kernel(matmul, configs(target, *rows), batched)]
    persistent = [
        *configs(
            target, *[(*row[:4], 4) for row in wide if target.out_bytes == 2], EPILOGUE_SUBTILE=True
        ),
        *configs(target, (128, 128, 128, 8, 5), EPILOGUE_SUBTILE=False),
    ]
    return [
        Kernel(matmul_tma, persistent, [["m_tiles", "n_tiles"]], programs_per_sm=1),
        Kernel(matmul, configs(target, *wide, (128, 128, 128, 8, 4), *small), batched),
    ]
