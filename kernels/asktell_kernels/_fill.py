"""Fill an array of any numeric type with uniform random values.

A 32-bit state cannot reach every 64-bit value, so these come from SplitMix64 (Steele, Lea and
Flood, 2014), which is counter-based too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import uint64

from asktell_kernels._arguments import real
from asktell_kernels._arrays import Array, blocks
from asktell_kernels._compile import exact_kernel
from asktell_kernels._device import as_output
from asktell_kernels._random import checked_seed
from asktell_kernels._scalar import scalar
from asktell_kernels._threads import run_spans

_BLOCK = 1 << 15
_BLOCKS_A_THREAD = 4
_GAMMA = uint64(0x9E3779B97F4A7C15)
_LOW_HALF = uint64(0xFFFFFFFF)

Draw = Callable[[int, int], Array]  # (first element, count) -> values


def fill_uniform(out: Array, seed: int, low: float, high: float) -> None:
    """Fill `out` in place: integers from `low` to `high` inclusive, floats in [low, high).

    Element i in C order gets the same value whatever the strides.
    """
    out, seed = np.atleast_1d(as_output(out, "cpu", "out")), checked_seed(seed)
    if out.dtype.kind in "iu":
        draw = _integers(out.dtype, seed, low, high)
    elif out.dtype.kind == "f" and out.itemsize <= 8:
        draw = _floats(out.dtype, seed, real(low, "low"), real(high, "high"))
    else:
        raise ValueError(f"out must hold integers or floats of 8 to 64 bits, not {out.dtype}")
    pieces = list(blocks(out.shape, _BLOCK)) if out.size else []

    def work(start: int, stop: int) -> None:
        for where, first, last in pieces[start:stop]:
            target = out[where]
            target[...] = draw(first, last - first).reshape(target.shape)

    run_spans(work, len(pieces), _BLOCKS_A_THREAD)


def _integers(dtype: np.dtype, seed: int, low: float, high: float) -> Draw:
    info = np.iinfo(dtype)
    for name, bound in (("low", low), ("high", high)):
        if not (real(bound, name) % 1 == 0 and info.min <= int(bound) <= info.max):
            raise ValueError(
                f"{name} must be a whole number from {info.min} to {info.max}, got {bound}"
            )
    span = int(high) - int(low) + 1
    if span < 1:
        raise ValueError(f"low must not exceed high, got {low} and {high}")
    # Negative values wrap to uint64 here, and back when they are stored.
    words = uint64(int(low) % 2**64), uint64(span % 2**64), uint64(2**64 % span)
    return lambda first, count: _draw_integers(seed, first, count, *words)


def _floats(dtype: np.dtype, seed: int, low: float, high: float) -> Draw:
    limit = float(np.finfo(dtype).max)
    if not -limit <= low < high <= limit:
        raise ValueError(f"low must be below high, both finite in {dtype}; got {low} and {high}")
    # Rounding to `dtype` must not leave the range, so values stop at its outermost floats.
    least, most = dtype.type(low), dtype.type(high)
    if float(least) < low:
        least = np.nextafter(least, dtype.type(np.inf))
    if float(most) >= high:
        most = np.nextafter(most, dtype.type(-np.inf))
    if least > most:
        raise ValueError(f"{dtype} has no value from low to high, [{low}, {high})")
    bounds = low, high, float(least), float(most)
    return lambda first, count: _draw_floats(seed, first, count, *bounds)


@scalar
def _mix(z: Any) -> Any:
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@scalar
def _word(seed: Any, i: Any) -> Any:
    return _mix(_mix(uint64(seed)) + uint64(i + 1) * _GAMMA)


@scalar
def _scaled(word: Any, span: Any) -> Any:
    """⌊word · span / 2⁶⁴⌋ from 32-bit products, which vector units have. Span 0 stands for 2⁶⁴."""
    half = uint64(32)
    inner = (word >> half) * (span & _LOW_HALF) + ((word & _LOW_HALF) * (span & _LOW_HALF) >> half)
    outer = (word & _LOW_HALF) * (span >> half) + (inner & _LOW_HALF)
    top = (word >> half) * (span >> half) + (inner >> half) + (outer >> half)
    return top if span else word


@exact_kernel
def _draw_integers(seed: int, first: int, count: int, low: Any, span: Any, surplus: Any) -> Any:
    """Lemire's method (arXiv 1805.10941): the `surplus` words that would bias it are redrawn."""
    out = np.empty(count, uint64)
    redraws = 0
    for i in range(count):
        word = _word(seed, first + i)
        out[i] = low + _scaled(word, span)
        redraws += word * span < surplus
    if redraws:
        for i in range(count):
            word = start = _word(seed, first + i)
            while word * span < surplus:
                start += _GAMMA
                word = _mix(start)
            out[i] = low + _scaled(word, span)
    return out


@exact_kernel
def _draw_floats(
    seed: int, first: int, count: int, low: float, high: float, least: float, most: float
) -> Any:
    out = np.empty(count)
    for i in range(count):
        u = np.int64(_word(seed, first + i) >> uint64(11)) * 2.0**-53
        out[i] = min(max(low * (1 - u) + high * u, least), most)  # high − low might overflow
    return out
