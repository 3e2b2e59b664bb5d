"""PyTorch's tensors, which Triton's kernels take too."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence

from .case import Array, Case, Kernel, Layout, Refusal, Status
from .dlpack import Exporter
from .framework import Device, Framework
from .torch_ops import choose_op

_VARIABLES = {
    "TRITON_INTERPRET": True,
    "TORCHDYNAMO_DISABLE": True,
    "TORCH_COMPILE_DISABLE": True,
    "ATEN_CPU_CAPABILITY": True,
    "TORCH_BLAS_PREFER_CUBLASLT": False,
    "TORCHINDUCTOR_MAX_AUTOTUNE": False,
    "PYTORCH_TUNABLEOP_ENABLED": False,
    "CUBLAS_WORKSPACE_CONFIG": False,
    "NVIDIA_TF32_OVERRIDE": False,
}
_NARROW_SUMS = {
    "bfloat16": "allow_bf16_reduced_precision_reduction",
    "float16": "allow_fp16_reduced_precision_reduction",
}


class PyTorch(Framework):
    name = "PyTorch"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        torch = self.torch = self.load("torch")
        torch.set_grad_enabled(False)
        self.own_precision: str | None = None  # Kept here while a case has tfloat32.
        if device.kind == "cpu":
            torch.set_num_threads(device.threads)
            self.place = torch.device("cpu")
        elif torch.version.cuda and torch.cuda.is_available():
            self.place = torch.device("cuda", device.ordinal)
            torch.cuda.set_device(self.place)
        else:
            reason = f"PyTorch {torch.__version__} cannot use this GPU; try --device cpu"
            raise Refusal(reason, Status.ABSENT)

    def describe(self) -> dict[str, object]:
        version = f"PyTorch {self.torch.__version__}"
        if "triton" in sys.modules:
            version += f", Triton {sys.modules['triton'].__version__}"
        build = self.torch.__config__.show() if self.device.kind == "cpu" else ""
        libraries = {"BLAS_INFO=mkl": "mkl", "BLAS_INFO=open": "openblas", "MKL-DNN": "onednn"}
        return {
            "version": version,
            "libraries": " ".join(name for sign, name in libraries.items() if sign in build),
            "variables": _VARIABLES,
        }

    def begin(self, case: Case, stream: int) -> None:
        torch = self.torch
        if self.device.kind == "cuda":
            torch.cuda.set_stream(torch.cuda.ExternalStream(stream, self.place))
            torch.cuda.empty_cache()  # The engine is about to share out the free memory.
        # Only if need be: PyTorch refuses these calls once its newer switches have been used.
        if case.dtype == "tfloat32":
            self.own_precision = self.own_precision or torch.get_float32_matmul_precision()
            torch.set_float32_matmul_precision("high")
        elif self.own_precision:
            torch.set_float32_matmul_precision(self.own_precision)
            self.own_precision = None
        # Otherwise a second shape gets a slower kernel for any size, and a ninth is not compiled.
        if "torch._dynamo" in sys.modules:
            torch.compiler.reset()

    def own_kernel(self, case: Case) -> Kernel:
        kernel = choose_op(self.torch, self.place, case)
        # By default PyTorch lets cuBLAS split K, and add the parts in 16 bits.
        if self.device.kind == "cuda" and case.dtype in _NARROW_SUMS:
            kernel.claims["narrow_partial_sums"] = True
        return kernel

    def adapt(self, kernel: Kernel, case: Case) -> Callable[..., Array]:
        """A function that does not claim 16-bit partial sums must not get them from cuBLAS."""
        if self.device.kind == "cuda" and case.dtype in _NARROW_SUMS:
            is_claimed = bool(kernel.claims.get("narrow_partial_sums"))
            setattr(self.torch.backends.cuda.matmul, _NARROW_SUMS[case.dtype], is_claimed)
        return kernel.with_constants()

    def dtype(self, name: str) -> object:
        if not hasattr(self.torch, name):
            raise Refusal(f"PyTorch {self.torch.__version__} has no {name}")
        return getattr(self.torch, name)

    def wrap(self, layout: Layout, address: int) -> Array:
        # DLPack has had FP8 only since PyTorch 2.9.
        is_float8 = layout.dtype.startswith("float8")
        lent = Layout("uint8", layout.shape, layout.strides) if is_float8 else layout
        capsule = Exporter(lent, address, self.device.kind, self.device.ordinal).__dlpack__()
        tensor = self.torch.from_dlpack(capsule)
        return tensor.view(self.dtype(layout.dtype)) if is_float8 else tensor

    def integers(self, values: list[int]) -> Array:
        return self.torch.tensor(values, dtype=self.torch.int32, device=self.place)

    def type_of(self, result: Array) -> str | None:
        is_plain = type(result) is self.torch.Tensor and result.layout == self.torch.strided
        if not is_plain or result.device != self.place:
            return None
        return str(result.dtype).removeprefix("torch.")

    def join(self, parts: Sequence[Array]) -> Array:
        return (parts[0] if len(parts) == 1 else self.torch.cat(parts)).contiguous()

    def address(self, array: Array) -> int:
        return int(array.data_ptr())
