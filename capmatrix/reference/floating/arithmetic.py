"""The floating-point instructions whose results are exact, or correctly rounded.

The table entries of div, rcp and sqrt also have approximate forms. So all approximate forms name
this reference too, and it passes them on to the `approximate` package.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import copysign, inf, isinf, isnan, nan, prod

import numpy as np

from capmatrix.model.form import Form
from capmatrix.reference.approximate.reference import ApproximateMath, is_approximate
from capmatrix.reference.base import Machine, Reference
from capmatrix.reference.core.compare import ElementIndex, expect_equal, shown
from capmatrix.reference.core.draw import Array, Draw
from capmatrix.reference.core.elements import float_type
from capmatrix.reference.floating.ieee import FORMATS, Rounding
from capmatrix.reference.floating.inputs import draw_codes
from capmatrix.reference.floating.operands import describe, elements_of, operands_of, run, values_of

_ROUNDED: dict[str, Callable[..., float]] = {
    "add": Rounding.add,
    "sub": Rounding.sub,
    "mul": Rounding.mul,
    "fma": Rounding.fma,
    "mad": Rounding.fma,
    "div": Rounding.div,
    "rcp": Rounding.rcp,
    "sqrt": Rounding.sqrt,
}
_SIGNS: dict[str, Callable[..., float]] = {
    "abs": abs,
    "neg": lambda a: -a,
    "copysign": lambda a, b: copysign(b, a),
}


class FloatOperation:
    """What one form does to one element of each source."""

    def __init__(self, form: Form) -> None:
        self._name, *modifiers = form.opcode.split(".")
        self._modifiers = frozenset(modifiers)
        self._element = operands_of(form)["d"].element
        self._format = FORMATS[self._element]
        self._rounding = Rounding(self._format, form.choice.get("rnd") or "rn")

    def allowed(self, values: Sequence[float]) -> tuple[float, float]:
        """The two allowed results, which are equal unless the manual leaves a choice."""
        if "ftz" in self._modifiers:
            values = [self._format.flush(value) for value in values]
        if self._name in _ROUNDED:
            return self._clamped(*self._rounded(values))
        result = _SIGNS[self._name](*values) if self._name in _SIGNS else self._extreme(values)
        return result, result

    def _rounded(self, values: Sequence[float]) -> tuple[float, float]:
        def in_mode(mode: str) -> float:
            return _ROUNDED[self._name](replace(self._rounding, mode=mode), *values)

        result = _ROUNDED[self._name](self._rounding, *values)
        if "ftz" in self._modifiers:
            # A value that rounds up to the smallest normal number may be flushed before rounding.
            at_edge = abs(result) == self._format.least_normal
            flush = self._format.flush
            return flush(result), flush(in_mode("rz") if at_edge else result)
        if "satfinite" in self._modifiers and isinf(result):
            result = copysign(self._format.largest, result)
        elif self._element == "e4m3" and "satfinite" not in self._modifiers:
            # A value that rounds down to the largest number may count as an overflow before
            # rounding.
            if isinf(result):
                return nan, nan
            if abs(result) == self._format.largest and isinf(in_mode("rp") - in_mode("rm")):
                return result, nan
        return result, result

    def _clamped(self, first: float, second: float) -> tuple[float, float]:
        if self._modifiers.isdisjoint(("sat", "relu")):
            return first, second
        top, for_nan = (1.0, 0.0) if "sat" in self._modifiers else (inf, nan)
        if isnan(first):
            return for_nan, for_nan
        if first <= 0:
            # The manual does not say whether a clamp at 0 changes -0.
            return 0.0, second if second == 0 else 0.0
        return min(first, top), min(second, top)

    def _extreme(self, values: Sequence[float]) -> float:
        numbers = [value for value in values if not isnan(value)]
        if not numbers or ("NaN" in self._modifiers and len(numbers) < len(values)):
            return nan
        if "abs" in self._modifiers:
            numbers = [abs(number) for number in numbers]
        pick = min if self._name == "min" else max
        result = pick(numbers, key=lambda number: (number, copysign(1, number)))
        if "xorsign" in self._modifiers:
            return copysign(result, prod(copysign(1, value) for value in values))
        return result


class FloatArithmetic(Reference):
    def lacks(self, form: Form) -> str | None:
        if is_approximate(form):
            return ApproximateMath().lacks(form)
        if form.choice.get("oob"):
            return "the manual does not give the bits of the NaN that .oob looks for"
        if form.choice.get("ftz") and "dtype" in form.choice:
            return "the manual does not say what .ftz flushes in mixed precision"
        if {form.choice.get("atype"), form.choice.get("ctype")} == {"f16x2", "bf16x2"}:
            return "the manual does not say how one kind of half is converted to the other"
        return None

    def test(self, form: Form, machine: Machine, draw: Draw) -> None:
        if is_approximate(form):
            ApproximateMath().test(form, machine, draw)
            return
        d, *sources = operands_of(form).values()
        codes = draw_codes([source.element for source in sources], draw)
        given = {
            source.name: source.registers(bits) for source, bits in zip(sources, codes, strict=True)
        }
        actual = elements_of(run(form, given, machine)["d"], d.count)
        values = [
            values_of(bits, source.element) for source, bits in zip(sources, codes, strict=True)
        ]
        allowed = np.array(list(map(FloatOperation(form).allowed, np.transpose(values).tolist())))
        first, second = (_codes(results, d.element).reshape(actual.shape) for results in allowed.T)
        may_be_nan = np.isnan(allowed).any(axis=1).reshape(actual.shape)
        passes = (actual == second) | (may_be_nan & np.isnan(values_of(actual, d.element)))

        def inputs(at: ElementIndex) -> str:
            other = f"; {shown(second[at])} would also do" if first[at] != second[at] else ""
            return describe(form, given, at[0]) + other

        expect_equal("d", np.where(passes, actual, first), actual, inputs)


def _codes(values: Array, element: str) -> Array:
    with np.errstate(invalid="ignore"):
        typed = values.astype(float_type(element))
    return np.asarray(typed.view(f"u{typed.itemsize}"))


REFERENCE = FloatArithmetic()
