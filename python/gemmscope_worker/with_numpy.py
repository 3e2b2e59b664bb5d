"""NumPy's arrays, and numpy.matmul."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace

from .case import Array, Case, Kernel, Layout, Refusal, Status
from .framework import Device, Framework

_BLAS_TYPES = ("float32", "float64")


class NumPy(Framework):
    name = "NumPy"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        if device.kind != "cpu":
            raise Refusal("it takes NumPy's arrays, so it needs --device cpu", Status.INVALID)
        self.np = self.load("numpy")

    def describe(self) -> dict[str, object]:
        built_with = getattr(self.np.__config__, "CONFIG", {}).get("Build Dependencies", {})
        blas = built_with.get("blas", {})
        library = f" on {blas['name']} {blas.get('version', '')}" if blas.get("name") else ""
        return {
            "version": f"NumPy {self.np.__version__}{library}",
            "libraries": library.lower(),
            "variables": {"NPY_DISABLE_CPU_FEATURES": False},
        }

    def own_kernel(self, case: Case) -> Kernel:
        if case.dtype not in _BLAS_TYPES or {case.b_dtype, case.out.dtype} != {case.dtype}:
            raise Refusal("NumPy has a GEMM only for float32 and float64")
        if case.has_epilogue:
            raise Refusal("NumPy has no epilogues")
        return Kernel(self.np.matmul, "numpy.matmul", False, bool(case.group_rows))

    def claims(self, case: Case) -> dict[str, object]:
        is_widened = case.dtype not in ("float64", "int8", "uint8")
        return {"math": "float32"} if is_widened else {}

    def dtype(self, name: str) -> object:
        if hasattr(self.np, name):
            return self.np.dtype(name)
        try:
            return self.np.dtype(getattr(self.load("ml_dtypes"), name))
        except Refusal:
            raise Refusal(f"NumPy has {name} only with the package ml_dtypes") from None

    def wrap(self, layout: Layout, address: int) -> Array:
        # NumPy's own DLPack lacks bfloat16 and FP8, and makes such arrays read-only.
        dtype = self.np.dtype(self.dtype(layout.dtype))
        interface = {
            "version": 3,
            "data": (address, False),
            "typestr": f"<u{dtype.itemsize}",
            "shape": tuple(layout.shape),
            "strides": tuple(stride * dtype.itemsize for stride in layout.strides),
        }
        return self.np.asarray(SimpleNamespace(__array_interface__=interface)).view(dtype)

    def integers(self, values: list[int]) -> Array:
        return self.np.array(values, self.np.int32)

    def type_of(self, result: Array) -> str | None:
        return result.dtype.name if type(result) is self.np.ndarray else None

    def join(self, parts: Sequence[Array]) -> Array:
        return self.np.ascontiguousarray(parts[0] if len(parts) == 1 else self.np.vstack(parts))

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)
