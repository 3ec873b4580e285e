"""D = A × B + C on whole matrices, with inputs whose result is the same in any summation order."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from capmatrix.model.form import Form
from capmatrix.reference.core.compare import shown
from capmatrix.reference.core.draw import Array, Draw
from capmatrix.reference.core.elements import FLOATS, bit_width, float_type

_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


@dataclass(frozen=True)
class Matrices:
    a: Array
    b: Array
    c: Array

    def terms(self, row: int, column: int) -> str:
        """What one element of D is computed from."""
        return (
            f"A[{row}, :] = {shown(self.a[row])}, B[:, {column}] = {shown(self.b[:, column])}, "
            f"C[{row}, {column}] = {shown(self.c[row, column])}"
        )


@dataclass(frozen=True)
class MatrixProduct:
    shape: str
    dtype: str
    atype: str
    btype: str
    ctype: str
    bit_operation: str | None = None
    rounding: str | None = None
    saturates: bool = False

    @classmethod
    def of(cls, form: Form) -> "MatrixProduct":
        choice = form.choice
        # The opcode of wmma.mma leaves out the types of A and B if they are f16.
        types = (choice.get(f"{matrix}type") or "f16" for matrix in "dabc")
        dtype, atype, btype, ctype = types
        options = choice.get("bitOp"), choice.get("rnd"), bool(choice.get("satfinite"))
        return cls(choice["shape"] or "", dtype, atype, btype, ctype, *options)

    @property
    def mnk(self) -> tuple[int, int, int]:
        m, n, k = map(int, re.findall(r"\d+", self.shape))
        return m, n, k

    def result(self, matrices: Matrices) -> Array:
        a, b, c = matrices.a, matrices.b, matrices.c
        if self.dtype != "s32":
            return _rounded_sum(a @ b, c, self.rounding)
        total = c + ((a[:, :, None] ^ b).sum(axis=1) if self.bit_operation == "xor" else a @ b)
        if self.saturates:
            return np.asarray(np.clip(total, _LOWEST, _HIGHEST))
        return np.asarray((total - _LOWEST) % 2**32 + _LOWEST)


MatrixDrawer = Callable[[MatrixProduct, Array, Draw], Matrices]
"""A function that draws matrices. Its array has A's shape, and is false where A must be zero."""


def kinds_of_inputs(product: MatrixProduct) -> list[MatrixDrawer]:
    if product.dtype == "f64":
        return [exact, inexact]
    if product.dtype == "s32" and not product.bit_operation:
        return [exact, overflowing]
    return [exact]


def exact(product: MatrixProduct, held: Array, draw: Draw) -> Matrices:
    """Integer inputs for which every sum is exact.

    An f16 accumulator adds at most 32 products, and f16 holds all integers up to 32 × 7 × 7 + 255.
    """
    (m, k), n = held.shape, product.mnk[1]
    a = draw.choice(_integers_of(product.atype), (m, k))
    b = draw.choice(_integers_of(product.btype), (k, n))
    largest = 2**30 if product.ctype == "s32" else 255
    return Matrices(np.where(held, a, 0), b, draw.integers(-largest, largest, (m, n)))


def overflowing(product: MatrixProduct, held: Array, draw: Draw) -> Matrices:
    """Inputs for which about half of the sums overflow `.s32`.

    All terms of a sum have the same sign, so it does not matter whether partial sums are saturated.
    """
    (m, k), n = held.shape, product.mnk[1]
    a = _rows_of_one_sign(product.atype, m, k, draw) * held
    b = _rows_of_one_sign(product.btype, n, k, draw).T
    total = a @ b
    room = total * draw.integers(0, 200, (m, n)) // 100
    return Matrices(a, b, np.where(total < 0, _LOWEST, _HIGHEST) - room)


def inexact(product: MatrixProduct, held: Array, draw: Draw) -> Matrices:
    """Inputs that are rounded exactly once: each sum is one exact product plus a fractional C."""
    (m, k), n = held.shape, product.mnk[1]
    alone = np.arange(k) == draw.integers(0, k - 1, (m, 1))
    a, b = (draw.integers(-(2**26), 2**26, shape) for shape in ((m, k), (k, n)))
    return Matrices(a * (held & alone), b, draw.integers(-(2**52), 2**52, (m, n)) / 2**8)


def representable(values: Array, element: str) -> Array:
    """Keep the values that a floating-point type represents exactly."""
    return np.asarray(values[values.astype(float_type(element)).astype(np.float64) == values])


def _integers_of(element: str) -> Array:
    if element in FLOATS:
        return representable(np.arange(-7.0, 8.0), element)
    count = 2 ** bit_width(element)
    return np.asarray(np.arange(count) - (count // 2 if element[0] == "s" else 0))


def _rows_of_one_sign(element: str, rows: int, length: int, draw: Draw) -> Array:
    values = _integers_of(element)
    negative = (draw.permutation(rows) % 2 == 1) & (values.min() < 0)
    magnitudes = draw.choice(values[values >= 0], (rows, length))
    return np.where(negative[:, None], ~magnitudes, magnitudes)


def _rounded_sum(x: Array, y: Array, rounding: str | None) -> Array:
    # Knuth's two-sum gives the error of rounding to nearest.
    nearest = x.astype(np.float64) + y
    y_part = nearest - x
    lost = (x - (nearest - y_part)) + (y - y_part)
    if rounding in (None, "rn"):
        return np.asarray(nearest)
    limit = {"rz": 0.0, "rm": -np.inf, "rp": np.inf}[rounding]
    went_too_far = np.sign(lost) * np.sign(limit - nearest) > 0
    return np.where(went_too_far, np.nextafter(nearest, limit), nearest)
