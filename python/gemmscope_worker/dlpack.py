"""Lends the engine's memory to a framework, through DLPack's unversioned struct."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

from .case import Layout

# DLDataTypeCode, and bits.
_TYPES = {
    "int8": (0, 8),
    "int32": (0, 32),
    "uint8": (1, 8),
    "float16": (2, 16),
    "float32": (2, 32),
    "float64": (2, 64),
    "bfloat16": (4, 16),
    "float8_e4m3fn": (10, 8),
    "float8_e5m2": (12, 8),
    "float8_e8m0fnu": (14, 8),
}
_DEVICE_TYPES = {"cpu": 1, "cuda": 2}
_CAPSULE_NAME = b"dltensor"


class _ManagedTensor(ctypes.Structure):
    """A DLManagedTensor, and then the sizes that it points to."""

    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("own_shape", c_int64 * 3),
        ("own_strides", c_int64 * 3),
    )


_libc = ctypes.CDLL(None)
_calloc = ctypes.CFUNCTYPE(c_void_p, c_size_t, c_size_t)(("calloc", _libc))
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
# A framework may drop an array on any thread, so the deleter must not need the interpreter.
_FREE = ctypes.cast(_libc.free, c_void_p).value


class Exporter:
    """What a framework's from_dlpack takes. The engine has waited for the device by then."""

    def __init__(self, layout: Layout, address: int, kind: str, ordinal: int) -> None:
        self._layout, self._address = layout, address
        self._device = (_DEVICE_TYPES[kind], ordinal if kind == "cuda" else 0)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(self, **_: object) -> object:
        block = _calloc(1, ctypes.sizeof(_ManagedTensor))
        tensor = _ManagedTensor.from_address(block)
        tensor.data, tensor.device, tensor.deleter = self._address, self._device, _FREE
        tensor.ndim, tensor.lanes = len(self._layout.shape), 1
        tensor.code, tensor.bits = _TYPES[self._layout.dtype]
        tensor.own_shape, tensor.own_strides = (*self._layout.shape,), (*self._layout.strides,)
        tensor.shape = block + _ManagedTensor.own_shape.offset
        tensor.strides = block + _ManagedTensor.own_strides.offset
        return _new_capsule(block, _CAPSULE_NAME, None)
