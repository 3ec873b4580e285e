"""Inputs for cvt: the edges of each rounding, and random values."""

import numpy as np

from capmatrix.reference.convert.narrow.formats import format_of
from capmatrix.reference.convert.narrow.rounding import RANDOM_BITS, CvtInputs, NarrowConversion
from capmatrix.reference.core.draw import Array, Draw
from capmatrix.reference.core.elements import bit_width, encode, float_type

_UNIT_SCALE = 127
_STEPS_TRIED = 256
"""How many values of a 16-bit result type are sampled, besides those at the ends of its range.

Narrower types have no more values than this, so all of theirs are tried.
"""


def draw_inputs(conversion: NarrowConversion, threads: int, draw: Draw) -> CvtInputs:
    """Rows for a whole number of launches. Each input appears at each position in the register."""
    if conversion.narrows:
        parts = [_rounding_edges(conversion, draw), _special_and_random(conversion, draw)]
    else:
        parts = [_every_code(conversion, draw)]
    elements, scales = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    rows = np.arange(len(elements) + -len(elements) % threads) % len(elements)
    return CvtInputs(elements[rows], scales[rows], _rbits(conversion, len(rows), draw))


def _every_code(conversion: NarrowConversion, draw: Draw) -> tuple[Array, Array]:
    codes = np.resize(np.arange(len(format_of(conversion.source).values)), 2048)
    return _shuffled(codes, conversion, draw), _scales(conversion, len(codes), draw)


def _rounding_edges(conversion: NarrowConversion, draw: Draw) -> tuple[Array, Array]:
    """The result type's values and ties, their neighbours in the source, and values between."""
    steps = conversion.format.steps
    below = np.arange(len(steps) - 1)
    if len(below) > _STEPS_TRIED:
        below = np.concatenate([below[:16], draw.choice(below, _STEPS_TRIED), below[-16:]])
    low, gap = steps[below], np.diff(steps)[below]
    edges = np.concatenate([low, low + gap / 2, steps[-1:]])
    between = np.resize(low, 512) + np.resize(gap, 512) * draw.bits(np.uint16, 512) / 2**16
    magnitudes = np.concatenate([edges, edges, edges, between])
    nudges = np.repeat([-1, 0, 1, 0], [len(edges)] * 3 + [len(between)])
    negative, which = np.divmod(
        _shuffled(np.arange(2 * len(magnitudes)), conversion, draw), len(magnitudes)
    )
    scales = _scales(conversion, len(which), draw)
    near = _nearby(magnitudes[which] * format_of("ue8m0").values[scales], conversion.source)
    codes = np.maximum(near + nudges[which], 0)
    return codes | negative << bit_width(conversion.source) - 1, scales


def _special_and_random(conversion: NarrowConversion, draw: Draw) -> tuple[Array, Array]:
    """The source's zeros, subnormals, largest values, infinities and NaNs, and random bits."""
    sign = 1 << bit_width(conversion.source) - 1
    infinity = int(encode([np.inf], conversion.source)[0])
    normal = infinity & -infinity
    special = np.array([0, 1, normal // 2, normal - 1, normal, infinity - 1, infinity])
    nans = np.array([infinity + 1, infinity + normal // 2, sign - 1])
    codes = np.concatenate(
        [special, special | sign, nans, nans | sign, draw.integers(0, 2 * sign - 1, 236)]
    )
    return _shuffled(codes, conversion, draw), _scales(conversion, len(codes), draw)


def _nearby(magnitudes: Array, element: str) -> Array:
    # Convert through f32, so that the inputs do not depend on how a library rounds doubles.
    with np.errstate(over="ignore", under="ignore"):
        typed = magnitudes.astype(np.float32).astype(float_type(element))
    return np.asarray(typed.view(f"u{typed.itemsize}"), np.int64)


def _shuffled(pool: Array, conversion: NarrowConversion, draw: Draw) -> Array:
    return np.stack([pool[draw.permutation(len(pool))] for _ in range(conversion.count)], axis=1)


def _scales(conversion: NarrowConversion, rows: int, draw: Draw) -> Array:
    """The ue8m0 scale factors. None is NaN, because the manual does not define that case."""
    if not conversion.form.choice.get("scaled"):
        return np.full((rows, conversion.count), _UNIT_SCALE)
    near_one = np.tile(_UNIT_SCALE + np.arange(-8, 9), 24)
    ends = np.tile(np.r_[0:8, 247:255], 8)
    scales = draw.choice(np.concatenate([near_one, ends, np.arange(255)]), (rows, 2))
    return scales[:, [0, 0]] if conversion.has("scaled::n1::ue8m0") else scales


def _rbits(conversion: NarrowConversion, rows: int, draw: Draw) -> Array:
    """The random bits of .rs: a third of the rows have none set, a third all, and a third any."""
    used = (2 ** RANDOM_BITS.get(conversion.result, 16) - 1) * 0x10001
    kind, random = draw.integers(0, 2, (rows, 1)), draw.integers(0, 2**32 - 1, (rows, 1))
    return np.asarray(np.where(kind == 2, random & used, kind * used), np.uint32)
