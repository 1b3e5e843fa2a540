"""Presents an operand to frameworks, through DLPack and NumPy's array interface."""

from __future__ import annotations

import ctypes
from ctypes import (
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

# For each type: DLPack's code, its bits, and NumPy's spelling if it has one.
_TYPES = {
    "i8": (0, 8, "|i1"), "i32": (0, 32, "<i4"), "i64": (0, 64, "<i8"),
    "f16": (2, 16, "<f2"), "tf32": (2, 32, "<f4"), "f32": (2, 32, "<f4"), "f64": (2, 64, "<f8"),
    "bf16": (4, 16, None), "cf32": (5, 64, "<c8"), "cf64": (5, 128, "<c16"),
    "e4m3": (10, 8, None), "e5m2": (12, 8, None), "ue8m0": (14, 8, None),
}  # fmt: skip
_DL_CPU, _DL_CUDA = 1, 2
_MAX_RANK = 3


class Array(ctypes.Structure):
    """This is blasbench_array."""

    _fields_ = (
        ("data", c_void_p), ("type", c_char_p), ("device", c_int), ("rank", c_int),
        ("shape", c_int64 * _MAX_RANK), ("strides", c_int64 * _MAX_RANK),
    )  # fmt: skip


class _Tensor(ctypes.Structure):
    """This is DLTensor."""

    _fields_ = (
        ("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32),
        ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16),
        ("shape", c_void_p), ("strides", c_void_p), ("byte_offset", c_uint64),
    )  # fmt: skip


# A managed tensor and its shape are one block from calloc, so its deleter is free. That needs no
# Python, and so works in any thread, and while Python exits.
_SHAPE = (("shape", c_int64 * _MAX_RANK), ("strides", c_int64 * _MAX_RANK))


class _Managed(ctypes.Structure):
    """This starts with a DLManagedTensor, for frameworks from before DLPack 1.0."""

    _fields_ = (("tensor", _Tensor), ("context", c_void_p), ("deleter", c_void_p), *_SHAPE)


class _Versioned(ctypes.Structure):
    """This starts with a DLManagedTensorVersioned."""

    _fields_ = (
        ("major", c_uint32), ("minor", c_uint32), ("context", c_void_p), ("deleter", c_void_p),
        ("flags", c_uint64), ("tensor", _Tensor), *_SHAPE,
    )  # fmt: skip


_libc = ctypes.CDLL(None)
_libc.calloc.restype, _libc.calloc.argtypes = c_void_p, (ctypes.c_size_t, ctypes.c_size_t)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
# A capsule keeps the address of its name.
_CAPSULE_NAMES = {_Managed: b"dltensor", _Versioned: b"dltensor_versioned"}


class Operand:
    """An operand of a call. It is a view of blasbench's memory, valid only during that call."""

    def __init__(self, array: Array) -> None:
        self._array = array
        #: The address of its first element.
        self.address: int = array.data
        #: The name of a buffer type, such as "bf16".
        self.type: str = array.type.decode()
        #: The GPU's number, or -1 for the host's memory.
        self.device: int = array.device
        #: Its shape as it is stored, before any transposition. A batch is the first dimension.
        self.shape: tuple[int, ...] = tuple(array.shape[: array.rank])
        #: The strides of those dimensions, in elements.
        self.strides: tuple[int, ...] = tuple(array.strides[: array.rank])

    def __repr__(self) -> str:
        return f"Operand({self.type}, shape={self.shape}, strides={self.strides})"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DL_CPU, 0) if self.device < 0 else (_DL_CUDA, self.device)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The operand is ready in the call's stream, so `stream` needs no wait."""
        if self.type not in _TYPES:
            raise BufferError(f"DLPack cannot describe {self.type}; use the operand's address")
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("an operand is shared where it is, and is not copied")
        # PyTorch ends the process if it gets a negative stride.
        if min(self.strides) < 0:
            raise BufferError("a vector with a negative increment has no DLPack form")
        layout: Any = _Versioned if max_version and max_version[0] >= 1 else _Managed
        address = _libc.calloc(1, ctypes.sizeof(layout))
        if not address:
            raise MemoryError
        managed = layout.from_address(address)
        managed.major, managed.deleter = 1, ctypes.cast(_libc.free, c_void_p)
        managed.shape, managed.strides = self._array.shape, self._array.strides
        code, bits, _ = _TYPES[self.type]
        managed.tensor = _Tensor(
            self.address, *self.__dlpack_device__(), len(self.shape), code, bits, 1,
            address + layout.shape.offset, address + layout.strides.offset,
        )  # fmt: skip
        return _new_capsule(address, _CAPSULE_NAMES[layout], None)

    @property
    def __array_interface__(self) -> dict[str, object]:
        _, bits, spelling = _TYPES.get(self.type, (0, 0, None))
        if self.device >= 0:
            raise AttributeError("an operand on a GPU has no __array_interface__")
        if not spelling:
            raise TypeError(f"NumPy has no type for {self.type}")
        return {
            "version": 3,
            "data": (self.address, False),
            "typestr": spelling,
            "shape": self.shape,
            "strides": tuple(stride * bits // 8 for stride in self.strides),
        }
