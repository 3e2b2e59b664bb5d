"""Arrays and products on the stand-in GPU, for the stand-ins of PyTorch and JAX."""

import ctypes
import functools
import math
import struct
from ctypes import byref, c_float, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path

# By DLPack's code and bits: the name, and cudaDataType.
TYPES = {(4, 16): ("bfloat16", 14), (2, 16): ("float16", 2), (2, 32): ("float32", 0)}
CUDA_TYPES = dict(TYPES.values())
COMPUTE_32F = 68


@functools.cache
def library(name):
    """The engine has loaded the driver, and the others lie beside it."""
    mapped = Path("/proc/self/maps").read_text().split()
    return ctypes.CDLL(str(Path(next(p for p in mapped if "/libcuda.so" in p)).with_name(name)))


def call(name, function, *arguments):
    status = getattr(library(name), function)(*arguments)
    if status != 0:
        raise RuntimeError(f"CUDA error: {function} gave {status}")


def made_by(name, function, *arguments):
    handle = c_void_p()
    call(name, function, byref(handle), *arguments)
    return handle


def new_stream():
    return made_by("libcuda.so.1", "cuStreamCreate", 1).value


def synchronize(stream):
    call("libcuda.so.1", "cuStreamSynchronize", c_void_p(stream))


@functools.cache
def memory_for(shape):
    """As a caching allocator does, it gives the last result's memory again."""
    return made_by("libcuda.so.1", "cuMemAlloc_v2", c_size_t(4 * math.prod(shape))).value


@functools.cache
def cublas():
    return made_by("libcublas.so.13", "cublasCreate_v2")


@dataclass
class Matrix:
    address: int
    type_name: str
    shape: tuple
    strides: tuple

    @classmethod
    def of_capsule(cls, capsule):
        pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        fields = struct.unpack("PiiiBBHPP", ctypes.string_at(tensor, 40))
        address, device_type, _, ndim, code, bits, _, *lists = fields
        assert device_type == 2
        shape, strides = (struct.unpack(f"{ndim}q", ctypes.string_at(p, 8 * ndim)) for p in lists)
        return cls(address, TYPES[code, bits][0], shape, strides)

    def for_cublas(self):
        return c_void_p(self.address), CUDA_TYPES[self.type_name], max(self.strides)


def multiply(a, b, out, stream):
    shape = a.shape[0], b.shape[1]
    out = out or type(a)(memory_for(shape), a.type_name, shape, (shape[1], 1))
    transposes = [int(matrix.strides[1] != 1) for matrix in (b, a)]
    call("libcublas.so.13", "cublasSetStream_v2", cublas(), c_void_p(stream))
    call(
        *("libcublas.so.13", "cublasGemmEx", cublas(), *transposes, shape[1], shape[0], a.shape[1]),
        *(byref(c_float(1)), *b.for_cublas(), *a.for_cublas(), byref(c_float(0))),
        *(*out.for_cublas(), COMPUTE_32F, -1),
    )
    return out
