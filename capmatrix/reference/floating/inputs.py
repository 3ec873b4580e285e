"""Inputs for arithmetic and comparisons: all pairs of edge values, hard roundings, random bits."""

from collections.abc import Sequence

import numpy as np

from capmatrix.reference.core.draw import Array, Draw
from capmatrix.reference.core.elements import FLOATS, bit_width, decode, float_type
from capmatrix.reference.floating.ieee import FORMATS

ELEMENTS = 1024
"""Elements per operand. This fills whole launches, whether a thread takes one, two or four."""

_EACH = 80


def draw_codes(elements: Sequence[str], draw: Draw) -> list[Array]:
    """An array of `uint64` bits for each operand type. Elements at one index belong together."""
    if elements[0] not in FLOATS:
        parts = _integers(elements[0], draw)
    elif bit_width(elements[0]) > 8:
        parts = _floats(elements, draw)
    else:
        parts = []
    parts.append([any_codes(element, ELEMENTS, draw) for element in elements])
    order = draw.permutation(ELEMENTS)
    return [np.concatenate(arrays)[:ELEMENTS][order] for arrays in zip(*parts, strict=True)]


def any_codes(element: str, count: int, draw: Draw) -> Array:
    return np.asarray(draw.bits(np.uint64, count) >> np.uint64(64 - bit_width(element)))


def _integers(element: str, draw: Draw) -> list[list[Array]]:
    """Pairs of integers: the signed and unsigned limits, equal values, and values one bit apart."""
    width = bit_width(element)
    half, sign = 1 << width // 2, 1 << width - 1
    edges = np.array([0, 1, half - 1, half, sign - 1, sign, sign + 1, 2 * sign - 1], np.uint64)
    a = any_codes(element, 4 * _EACH, draw)
    bit = np.uint64(1) << (np.arange(len(a)) % width).astype(np.uint64)
    return [[np.repeat(edges, len(edges)), np.tile(edges, len(edges))], [a, a], [a, a ^ bit]]


def _floats(elements: Sequence[str], draw: Draw) -> list[list[Array]]:
    first, *others = elements
    least, reach = FORMATS[first].least_exponent, FORMATS[first].fraction_bits + 2

    def near_one(spread: int, of: Sequence[str] = elements) -> list[Array]:
        return [_numbers(element, -spread, spread, draw) for element in of]

    return [
        _paired_edges(elements, draw),
        near_one(2),
        near_one(reach),
        _cancelling(elements, near_one(2), draw),
        [_numbers(first, -least - 1, -least + 1, draw), *near_one(1, others)],
        [_numbers(first, least - 1, least + 1, draw), *near_one(2, others)],
        _small_terms(elements, draw),
    ]


def _edges(element: str) -> Array:
    normal = 1 << FORMATS[element].fraction_bits
    sign, unity = 1 << bit_width(element) - 1, (1 - FORMATS[element].least_exponent) * normal
    infinity = sign - normal
    finite = [0, 1, normal - 1, normal, unity - 1, unity, unity + 1, infinity - 1]
    magnitudes = [*finite, infinity, infinity + 1, infinity + normal // 2]
    return np.array([*magnitudes, *(code | sign for code in magnitudes)], np.uint64)


def _paired_edges(elements: Sequence[str], draw: Draw) -> list[Array]:
    """Edge values in a Latin square, so that any two operands get every pair of them."""
    edges = [_edges(element) for element in elements]
    count = len(edges[0])
    if len(edges) == 1:
        return edges
    rows, columns = np.divmod(np.arange(count**2), count)
    picks = [rows, columns, draw.permutation(count)[(rows + columns) % count]]
    return [codes[pick] for codes, pick in zip(edges, picks, strict=False)]


def _numbers(element: str, low: int, high: int, draw: Draw) -> Array:
    """Random numbers with exponents from `low` to `high`.

    Half of them have short fractions, which lead to ties and exact results.
    """
    bits, bias = FORMATS[element].fraction_bits, 1 - FORMATS[element].least_exponent
    exponents = np.clip(draw.integers(low, high, _EACH) + bias, 0, 2 * bias)
    cut = draw.integers(0, 1, _EACH) * (bits - draw.integers(0, 2, _EACH))
    fractions = draw.integers(0, 2**bits - 1, _EACH) >> cut << cut
    signs = draw.integers(0, 1, _EACH).astype(np.uint64) << np.uint64(bit_width(element) - 1)
    return np.asarray(signs | (exponents << bits | fractions).astype(np.uint64))


def _small_terms(elements: Sequence[str], draw: Draw) -> list[Array]:
    """The first and last operands are near the smallest normal number. Any between are near 1."""
    ends = (0, len(elements) - 1)
    lows = [
        FORMATS[element].least_exponent if at in ends else 0 for at, element in enumerate(elements)
    ]
    return [
        _numbers(element, low - 1, low + 1, draw)
        for element, low in zip(elements, lows, strict=True)
    ]


def _cancelling(elements: Sequence[str], codes: list[Array], draw: Draw) -> list[Array]:
    """Make the last operand equal or adjacent to the product of the others, with either sign."""
    factors = [decode(bits, element) for bits, element in zip(codes, elements[:-1], strict=False)]
    product = draw.choice([-1.0, 1.0], _EACH) * np.prod(factors, axis=0)
    # Convert through f32, so that the inputs do not depend on how a library rounds doubles.
    narrowed = product if elements[-1] == "f64" else product.astype(np.float32)
    typed = narrowed.astype(float_type(elements[-1]))
    nudged = typed.view(f"i{typed.itemsize}") + draw.choice([-1, 0, 0, 1], _EACH)
    return [*codes[:-1], nudged.astype(f"u{typed.itemsize}").astype(np.uint64)]
