"""Inputs for approximate math: those of exact arithmetic, plus each function's interesting ranges.

No math library function is used to make them, because the last bit of its result may differ between
machines.
"""

import numpy as np

from capmatrix.reference.approximate.functions import Approximation
from capmatrix.reference.core.draw import Array, Draw
from capmatrix.reference.core.elements import decode, float_type
from capmatrix.reference.floating.inputs import ELEMENTS, draw_codes

_COUNT = ELEMENTS * 3 // 2
"""Elements per source operand. This fills whole launches, whether a thread takes one or two."""


def draw_sources(approximation: Approximation, source_count: int, draw: Draw) -> Array:
    """The inputs' bits as `uint64`, indexed [source, element].

    Inputs for which the manual promises no result are left out.
    """
    general = np.array(draw_codes([approximation.element] * source_count, draw))
    values = decode(general, approximation.element).T.tolist()
    kept = general[:, [approximation.is_specified(row) for row in values]]
    extra = _from_ranges(approximation, (source_count, _COUNT - kept.shape[1]), draw)
    return np.hstack([kept, extra])


def _from_ranges(approximation: Approximation, shape: tuple[int, int], draw: Draw) -> Array:
    low, high = np.moveaxis(draw.choice(_ranges(approximation), shape), -1, 0)
    values = low + (high - low) * (draw.integers(0, 2**52, shape) / 2**52)
    # Convert through f32, so that the inputs do not depend on how a library rounds doubles.
    narrowed = values if approximation.element == "f64" else values.astype(np.float32)
    typed = narrowed.astype(float_type(approximation.element))
    return np.asarray(typed.view(f"u{typed.itemsize}"), np.uint64)


def _ranges(approximation: Approximation) -> list[tuple[float, float]]:
    least = approximation.format.least_exponent
    match approximation.name:
        case "sin" | "cos":
            return [(-1, 1), (-50, 50)] if approximation.in_turns else [(-7, 7), (-314, 314)]
        case "ex2":
            underflow = (least - approximation.format.fraction_bits - 2, least + 1)
            return [(-2, 2), (least, -least), underflow, (-least, -least + 3)]
        case "tanh":
            return [(-1, 1), (-9, 9)]
        case "div":
            return [(-4, 4), (-(2.0**127), 2.0**127)]
        case _:
            return [(0.25, 1), (1, 4)]
