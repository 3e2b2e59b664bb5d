"""The same for JAX, which runs its work on a stream of its own."""

import functools
from types import SimpleNamespace

import standin_gpu

__version__ = "stand-in"
config = SimpleNamespace(jax_enable_x64=False, update=lambda name, value: None)
numpy = SimpleNamespace(dtype=str)
own_stream = functools.cache(standin_gpu.new_stream)


def devices(kind):
    return [kind]


class Array(standin_gpu.Matrix):
    @property
    def dtype(self):
        return SimpleNamespace(name=self.type_name)

    def devices(self):
        return {"cuda"}

    def unsafe_buffer_pointer(self):
        return self.address

    def block_until_ready(self):
        standin_gpu.synchronize(own_stream())
        return self

    def __matmul__(self, other):
        return standin_gpu.multiply(self, other, None, own_stream())


dlpack = SimpleNamespace(from_dlpack=lambda exporter: Array.of_capsule(exporter.__dlpack__()))
