"""Inputs for ordinary conversions: the edges of both types, ties, and random values."""

from math import ldexp

import numpy as np

from capmatrix.reference.convert.ordinary.values import FORMATS, OrdinaryConversion, codes_of
from capmatrix.reference.core.draw import Array, Draw
from capmatrix.reference.core.elements import FLOATS, bit_width, decode, float_type

_TIES = 24
_LEAST_RANDOM = 64
_QUIET_F32 = np.uint32(1 << 22)


def draw_codes(conversion: OrdinaryConversion, threads: int, draw: Draw) -> Array:
    """The bits of enough source values for a whole number of launches."""
    edges = (_floats if conversion.source in FLOATS else _integers)(conversion, draw)
    count = _LEAST_RANDOM + -(len(edges) + _LEAST_RANDOM) % threads
    codes = np.concatenate([edges, draw.bits(edges.dtype, count)])
    if conversion.mode == "rna":
        # ptxas masks a NaN's low bits just as it masks a number's, which can turn the NaN into
        # infinity. A quiet NaN survives that.
        codes[np.isnan(decode(codes, "f32"))] |= _QUIET_F32
    return codes


def _integers(conversion: OrdinaryConversion, draw: Draw) -> Array:
    """Each type's limits and ties, with their neighbours, and integers of every bit length."""
    width = bit_width(conversion.source)
    if width == 8:
        return np.arange(256, dtype=np.uint8)
    points = [0, *(1 << bits for bits in (7, 8, 15, 16, 31, 32, 63) if bits < width)]
    if conversion.result in FLOATS:
        kept = FORMATS[conversion.result].fraction_bits + 1
        reach = min(width, 16) if conversion.result == "f16" else width
        shifts = draw.integers(0, max(reach - kept - 1, 0), _TIES).tolist()
        points += [odd << shift for odd, shift in zip(_odd(kept + 1, draw), shifts, strict=True)]
        if conversion.result == "f16":
            points += [65504, 65520]
    near = [sign * point + step for point in points for sign in (1, -1) for step in (-1, 0, 1)]
    words = draw.bits(np.uint64, width).tolist()
    sized = [(-1) ** (word & 1) * (word >> 63 - bits) for bits, word in enumerate(words)]
    return codes_of(near + sized, conversion.source)


def _floats(conversion: OrdinaryConversion, draw: Draw) -> Array:
    """The source type's special values, and rounding edges with their neighbours, in both signs."""
    source = conversion.source
    sign, normal = 1 << bit_width(source) - 1, 1 << FORMATS[source].fraction_bits
    infinity = sign - normal
    special = [0, 1, normal // 2, normal - 1, normal, infinity - 1, infinity]
    nans = [infinity + 1, infinity + normal // 2, sign - 1]
    edges_of = _around_integers if conversion.is_integral else _around_steps
    ordinary = np.ldexp(draw.integers(2**52, 2**53, 16), draw.integers(-60, -44, 16)).tolist()
    points = _nearby([1.0, *edges_of(conversion, draw), *ordinary], source)
    near = [max(point + step, 0) for point in points for step in (-1, 0, 1)]
    codes = [
        code | sign_bit for code in dict.fromkeys(special + nans + near) for sign_bit in (0, sign)
    ]
    return np.array(codes, f"u{bit_width(source) // 8}")


def _around_integers(conversion: OrdinaryConversion, draw: Draw) -> list[float]:
    """Halves, the limits of the result's range, and the point where the source loses fractions."""
    width, bits = bit_width(conversion.result), FORMATS[conversion.source].fraction_bits
    ends = [
        ldexp(1, power) + step for power in (width - 1, width, bits) for step in (-1, -0.5, 0, 0.5)
    ]
    lengths = draw.integers(1, min(width, bits) + 1, _TIES).tolist()
    odd = _odd(64, draw)
    halves = [(number >> 64 - length | 1) / 2 for number, length in zip(odd, lengths, strict=True)]
    large = [ldexp(number, -shift) for shift, number in enumerate(odd[:8], 64 - width)]
    return [0.5, 1.5, 2.5, *ends, *halves, *large]


def _around_steps(conversion: OrdinaryConversion, draw: Draw) -> list[float]:
    """Ties between result values: at zero, in and above the subnormals, and at the maximum."""
    if conversion.result == "f64":
        return []
    result_format = FORMATS[conversion.result]
    bits, least = result_format.fraction_bits, result_format.least_exponent
    unit, top = ldexp(1, least - bits), ldexp(1, 1 - least - bits)
    low = [unit * part for part in (0.5, 1, 1.5, 2.5, 2**bits - 0.5, 2**bits - 0.25, 2**bits)]
    exponents = draw.integers(least, 1 - least, _TIES).tolist()
    ties = [
        ldexp(odd, e - bits - 1) for odd, e in zip(_odd(bits + 2, draw), exponents, strict=True)
    ]
    return [
        *low,
        *ties,
        result_format.largest,
        result_format.largest + top / 2,
        result_format.largest + top,
    ]


def _odd(length: int, draw: Draw) -> list[int]:
    """Odd numbers of `length` bits. Each is a tie when it is rounded to one bit fewer."""
    return [word >> 64 - length | 1 << length - 1 | 1 for word in draw.bits("u8", _TIES).tolist()]


def _nearby(magnitudes: list[float], element: str) -> list[int]:
    # Convert through f32, so that the inputs do not depend on how a library rounds doubles.
    with np.errstate(over="ignore", under="ignore"):
        narrowed = np.array(magnitudes).astype(np.float64 if element == "f64" else np.float32)
        typed = narrowed.astype(float_type(element))
    return list(typed.view(f"u{typed.itemsize}").tolist())
