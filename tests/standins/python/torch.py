"""As much of PyTorch as gemmscope's worker uses for a plain product, on the stand-in GPU."""

from types import SimpleNamespace

import standin_gpu

__version__ = "stand-in"
bfloat16, float16, float32, strided = "bfloat16", "float16", "float32", "strided"
version = SimpleNamespace(cuda="13.0")
backends = SimpleNamespace(cuda=SimpleNamespace(matmul=SimpleNamespace()))
cuda = SimpleNamespace(
    stream=None,
    is_available=lambda: True,
    set_device=lambda place: None,
    empty_cache=lambda: None,
    ExternalStream=lambda pointer, place: pointer,
    set_stream=lambda pointer: setattr(cuda, "stream", pointer),
)


def device(kind, ordinal):
    return SimpleNamespace(type=kind, index=ordinal)


class Tensor(standin_gpu.Matrix):
    layout, device = strided, device("cuda", 0)

    @property
    def dtype(self):
        return f"torch.{self.type_name}"

    def contiguous(self):
        return self

    def data_ptr(self):
        return self.address


def mm(a, b, out=None):
    return standin_gpu.multiply(a, b, out, cuda.stream)


def do_nothing(*arguments):
    pass


from_dlpack = Tensor.of_capsule
addmm = set_grad_enabled = do_nothing
