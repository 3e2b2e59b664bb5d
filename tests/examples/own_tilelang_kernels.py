"""Kernels as a user would write them, good and bad, for `export.py --kernels`."""

from functools import partial

import tilelang.language as T
from kernel import Kernel


def matmul(dtype="float16", out="float16", sums="float32", padded=False):
    m, n, k = T.dynamic("rows"), T.dynamic("columns", "int64"), 256
    pitch = T.dynamic("pitch") if padded else k

    @T.prim_func
    def main(
        X: T.StridedTensor((m, k), (pitch, 1), dtype),
        W: T.Tensor((n, k), dtype),
        Y: T.Tensor((m, n), out),
    ):
        with T.Kernel(T.ceildiv(n, 64), T.ceildiv(m, 64), threads=128) as (x, y):
            left = T.alloc_shared((64, 32), dtype)
            right = T.alloc_shared((64, 32), dtype)
            total = T.alloc_fragment((64, 64), sums)
            T.clear(total)
            for step in T.serial(k // 32):
                T.copy(X[y * 64, step * 32], left)
                T.copy(W[x * 64, step * 32], right)
                T.gemm(left, right, total, transpose_B=True)
            T.copy(total, Y[y * 64, x * 64])

    return main


def own(name, layout="NT", arch="sm_80", **options):
    return Kernel(name, arch, layout, partial(matmul, **options), tile=(64, 64, 32))


KERNELS = [
    own("padded_floats", dtype="float32", out="float32", padded=True),
    own("wrong_layout", layout="NN"),
    own("short_sums", sums="float16"),
    own("undeclared_fp8", arch="sm_90a", dtype="float8_e4m3fn", out="bfloat16"),
]
