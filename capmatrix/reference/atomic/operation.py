"""How one atom or red instruction changes the value in memory.

Values are unsigned integers, indexed [thread, element]. A `.b128` is two elements of 64 bits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from capmatrix.model.form import Form
from capmatrix.reference.core.draw import Array
from capmatrix.reference.core.elements import FLOATS, bit_width, decode, float_type

_BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


@dataclass(frozen=True)
class AtomicOperation:
    op: str
    element: str
    count: int
    """How many elements one thread's instruction changes."""
    flushes: bool

    @classmethod
    def of(cls, form: Form) -> "AtomicOperation":
        choice, kind = form.choice, form.choice["type"] or ""
        element = "b64" if kind == "b128" else kind.removesuffix("x2")
        count = int((choice.get("vec") or "v1")[1:]) * (1 if element == kind else 2)
        # A kernel's generic address points into shared memory, unless the table says global.
        in_global = any(argument.addr == "global" for argument in form.arguments.leaves())
        flushes = kind == "f32" and in_global and not choice["noftz"]
        return cls(choice["op"] or "", element, count, flushes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"u{bit_width(self.element) // 8}")

    @property
    def sign(self) -> int:
        return 1 << bit_width(self.element) - 1

    @property
    def is_float(self) -> bool:
        return self.element in FLOATS

    def is_nan(self, bits: Array) -> Array:
        return np.asarray(np.isnan(decode(bits, self.element)))

    def apply(self, old: Array, b: Array, c: Array) -> Array:
        """The new value. Only cas reads `c`. A NaN that is computed stands for any NaN."""
        match self.op:
            case "add":
                return self._float_sum(old, b) if self.is_float else old + b
            case "inc":
                return np.where(old >= b, 0, old + 1)
            case "dec":
                return np.where((old == 0) | (old > b), b, old - 1)
            case "min" | "max":
                return self._extreme(old, b)
            case "exch":
                return b
            case "cas":
                return np.where((old == b).all(axis=-1, keepdims=True), c, old)
        return np.asarray(_BITWISE[self.op](old, b))

    def _float_sum(self, old: Array, b: Array) -> Array:
        # Rounding a sum to .f32 and then to 16 bits gives the same result as rounding it once.
        wide = "f8" if self.element == "f64" else "f4"
        with np.errstate(all="ignore"):
            x, y = (decode(self._flushed(term), self.element).astype(wide) for term in (old, b))
            return self._flushed((x + y).astype(float_type(self.element)).view(self.dtype))

    def _flushed(self, bits: Array) -> Array:
        return np.where(bits & 0x7F800000, bits, bits & self.sign) if self.flushes else bits

    def _extreme(self, old: Array, b: Array) -> Array:
        takes_b = (self._rank(b) < self._rank(old)) == (self.op == "min")
        if self.is_float:
            takes_b = (takes_b | self.is_nan(old)) & ~self.is_nan(b)
        return np.where(takes_b, b, old)

    def _rank(self, bits: Array) -> Array:
        """Map the values to unsigned integers that sort in the same order, with -0 below +0."""
        if self.is_float:
            return np.where(bits & self.sign, ~bits, bits | self.sign)
        return bits ^ self.sign if self.element[0] == "s" else bits
