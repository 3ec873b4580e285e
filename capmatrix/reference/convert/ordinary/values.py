"""The results that an ordinary cvt is allowed to give for one value.

Integers are held as Python's `int`, so they are exact.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, copysign, floor, inf, isfinite, isinf, isnan, ldexp, trunc

import numpy as np

from capmatrix.model.form import Form
from capmatrix.reference.core.draw import Array
from capmatrix.reference.core.elements import FLOATS, bit_width, decode, float_type
from capmatrix.reference.floating import ieee

FORMATS = {**ieee.FORMATS, "tf32": ieee.IeeeFormat(10, -126, ldexp(2**11 - 1, 117))}

_TO_INTEGER: dict[str, Callable[[float], int]] = {
    "rni": round,
    "rzi": trunc,
    "rmi": floor,
    "rpi": ceil,
}


def integer_range(element: str) -> tuple[int, int]:
    count = 1 << bit_width(element)
    return (-count // 2, count // 2 - 1) if element[0] == "s" else (0, count - 1)


def values_of(codes: Array, element: str) -> list[float]:
    if element in FLOATS:
        return list(decode(codes, element).tolist())
    return list(codes.view(f"{element[0].replace('s', 'i')}{codes.itemsize}").tolist())


def codes_of(values: Sequence[float], element: str) -> Array:
    """The bits of floats that the type represents exactly, or the low bits of integers."""
    width = bit_width(element)
    if element in FLOATS:
        with np.errstate(invalid="ignore"):
            return np.array(values, np.float64).astype(float_type(element)).view(f"u{width // 8}")
    return np.array([int(value) % (1 << width) for value in values], f"u{width // 8}")


@dataclass(frozen=True)
class OrdinaryConversion:
    result: str
    source: str
    mode: str
    """The rounding modifier, or `rn` if the form needs none."""
    modifiers: frozenset[str]

    @classmethod
    def of(cls, form: Form) -> "OrdinaryConversion":
        _, *modifiers, result, source = form.opcode.split(".")
        mode = form.choice.get("rnd") or "rn"
        return cls(result.removesuffix("x2"), source, mode, frozenset(modifiers))

    @cached_property
    def is_integral(self) -> bool:
        return self.mode in _TO_INTEGER

    def allowed(self, value: float) -> tuple[float, float]:
        """The two allowed results, equal unless there is a choice. A NaN stands for any NaN."""
        flushes = "ftz" in self.modifiers and self.source == "f32"
        read = FORMATS["f32"].flush(value) if flushes else value
        if self.result not in FLOATS:
            return (result := self._integer(read)), result
        first = second = self._rounded(read)
        if flushes and self.result == "f16":
            # Contrary to the manual, ptxas drops .ftz here. The difference shows with .rm and .rp.
            second = self._rounded(value)
        elif "ftz" in self.modifiers and self.result == "f32":
            # A value that rounds up to the smallest normal number may be flushed before rounding.
            first = FORMATS["f32"].flush(first)
            second = copysign(0, read) if abs(read) < FORMATS["f32"].least_normal else first
        return self._clamped(first, 0.0), self._clamped(second, -0.0)

    @cached_property
    def _range(self) -> tuple[int, int]:
        return integer_range(self.result)

    def _integer(self, value: float) -> float:
        if isnan(value):
            is_wide = self.source == "f64" or self.result.endswith("64")
            return 1 << bit_width(self.result) - 1 if is_wide else 0
        if self.is_integral and isfinite(value):
            value = _TO_INTEGER[self.mode](value)
        low, high = self._range
        return min(max(value, low), high) if self.is_integral or "sat" in self.modifiers else value

    @cached_property
    def _rounding(self) -> ieee.Rounding:
        return ieee.Rounding(FORMATS[self.result], self.mode[:2])

    def _rounded(self, value: float) -> float:
        if value == 0 or not isfinite(value):
            return value
        if self.is_integral:
            return copysign(_TO_INTEGER[self.mode](value), value)
        numerator, denominator = value.as_integer_ratio()
        if self.mode == "rna":
            # Round ties away from zero by scaling up slightly. The change is far smaller than an
            # .f32's last bit, so it affects only ties.
            numerator, denominator = numerator * (2**40 + 1), denominator * 2**40
        return self._rounding.ratio(numerator, denominator)

    def _clamped(self, value: float, zero: float) -> float:
        """Apply the clamping modifiers. `zero` is what -0 becomes, which the manual leaves open."""
        if isnan(value):
            return 0.0 if "sat" in self.modifiers else value
        if isinf(value) and "satfinite" in self.modifiers:
            value = copysign(FORMATS[self.result].largest, value)
        if value == 0 and "pzo" in self.modifiers:
            return 0.0
        if "sat" not in self.modifiers and "relu" not in self.modifiers:
            return value
        if copysign(1, value) < 0:
            return 0.0 if value else zero
        return min(value, 1.0 if "sat" in self.modifiers else inf)
