"""An exponential and a maximum that vectorise, for float32 and float64."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from asktell_kernels._compile import by_type, intrinsic
from asktell_kernels._llvm import call
from asktell_kernels._scalar import muladd, scalar

# ln 2 in two parts. The first has 9 significant bits, so its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469057e-4


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    """The larger float. `x[i] = max(x[i], b)` becomes a masked store, which is slow on AMD."""
    return a(a, a), lambda context, builder, signature, args: call(builder, "maxnum", *args)


@by_type
def exp(x: Any) -> Callable[[Any], Any]:
    """eˣ in the type of `x`, for x up to 88. A result too small to be a normal float is 0."""
    real, whole = _types(x.bitwidth)
    info = np.finfo(real)
    digits, floor = info.nmant, real(math.log(info.smallest_normal))
    # Adding this leaves the nearest integer, biased as an exponent, in the lowest bits.
    rounder = real(1.5 * 2**digits + info.maxexp - 1)
    terms = tuple(real(1 / math.factorial(k)) for k in range(6 if digits < 32 else 12, -1, -1))
    even, odd = terms[::2], terms[1::2]

    def compute(x: Any) -> Any:
        biased = muladd(x, 1 / math.log(2), rounder)
        n = biased - rounder
        rest = muladd(n, -_LN2_LOW, muladd(n, -_LN2_HIGH, x))  # x = n ln 2 + rest
        power = whole(real(biased).view(whole) << digits).view(real)
        square = rest * rest  # two short chains of products overlap; one long one cannot
        series = muladd(_polynomial(odd, square), rest, _polynomial(even, square))
        return real(0) if x < floor else series * power

    return compute


@by_type
def largest(x: Any) -> Callable[[Any], Any]:
    """The maximum of a vector. It may pass over a NaN."""
    real, whole = _types(x.dtype.bitwidth)
    sign, magnitude = x.dtype.bitwidth - 1, np.iinfo(whole).max

    # LLVM will not vectorise a float maximum that might meet NaN. Floats sort as their bits
    # do, once the magnitudes of the negative ones are flipped.
    def compute(x: Any) -> Any:
        top = whole(-magnitude)
        for i in range(x.size):
            bits = real(x[i]).view(whole)
            top = max(top, whole(bits ^ ((bits >> sign) & magnitude)))
        return whole(top ^ ((top >> sign) & magnitude)).view(real)

    return compute


def _types(bits: int) -> tuple[Any, Any]:
    return (np.float32, np.int32) if bits == 32 else (np.float64, np.int64)


@scalar
def _polynomial(coefficients: Any, x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = muladd(total, x, coefficient)
    return total
