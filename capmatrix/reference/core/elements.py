"""PTX's element types as bits, and elements packed into registers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from capmatrix.reference.core.draw import Array

FLOATS = {
    "f64": (64, "float64"),
    "f32": (32, "float32"),
    "tf32": (32, "float32"),
    "f16": (16, "float16"),
    "bf16": (16, "bfloat16"),
    "e4m3": (8, "float8_e4m3fn"),
    "e5m2": (8, "float8_e5m2"),
    "e3m2": (6, "float6_e3m2fn"),
    "e2m3": (6, "float6_e2m3fn"),
    "e2m1": (4, "float4_e2m1fn"),
    "ue4m3": (8, "float8_e4m3fn"),
    "ue8m0": (8, "float8_e8m0fnu"),
}
"""The bits of each floating-point type, and its name in NumPy or ml_dtypes."""


def float_type(element: str) -> Any:
    # This import takes most of a second, and a run without a GPU computes no values.
    import ml_dtypes

    _, name = FLOATS[element]
    return getattr(np, name, None) or getattr(ml_dtypes, name)


def bit_width(element: str) -> int:
    return FLOATS[element][0] if element in FLOATS else int(element[1:])


def encode(values: ArrayLike, element: str) -> Array:
    """The bits of the values, as `uint64`. Unlike `cvt` it never rounds: inexact values raise."""
    given = np.asarray(values)
    if element in FLOATS:
        typed = given.astype(float_type(element))
        codes = typed.view(f"u{typed.itemsize}").astype(np.uint64)
    else:
        codes = given.astype(np.int64).view(np.uint64) & np.uint64(2 ** bit_width(element) - 1)
    if not np.array_equal(decode(codes, element), given):
        raise ValueError(f".{element} does not hold these values exactly")
    return np.asarray(codes)


def decode(codes: ArrayLike, element: str) -> Array:
    """The values that the bits stand for: `float64` for a floating-point type, else `int64`."""
    if element in FLOATS:
        dtype = np.dtype(float_type(element))
        with np.errstate(invalid="ignore"):
            typed = np.asarray(codes).astype(f"u{dtype.itemsize}").view(dtype)
            return np.asarray(typed, np.float64)
    values, width = np.asarray(codes).astype(np.int64), bit_width(element)
    return np.asarray(values - (values >> width - 1 << width)) if element[0] == "s" else values


def pack(codes: Array, width: int, register_bits: int = 32) -> Array:
    """Pack the last axis's `width`-bit elements into registers, the first in the lowest bits."""
    shifts = np.arange(0, register_bits, width, dtype=np.uint64)
    grouped = codes.astype(np.uint64).reshape(*codes.shape[:-1], -1, len(shifts))
    return np.asarray((grouped << shifts).sum(axis=-1)).astype(f"u{register_bits // 8}")


def unpack(registers: Array, width: int) -> Array:
    """The inverse of `pack`."""
    shifts = np.arange(0, 8 * registers.itemsize, width, dtype=np.uint64)
    codes = registers.astype(np.uint64)[..., None] >> shifts & np.uint64(2**width - 1)
    return np.asarray(codes.reshape(*registers.shape[:-1], -1))
