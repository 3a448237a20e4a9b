"""float16 to float32 and back, by bits: Numba has no float16, and NumPy converts one at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32, int32

from asktell_kernels._arrays import Array, as_bits, as_input, native
from asktell_kernels._compile import exact_kernel
from asktell_kernels._threads import run_spans

_GRAIN = 1 << 18
_REBIAS = (127 - 15) << 23  # the gap between the two formats' exponents
_SMALLEST_NORMAL = float32(2.0**-14)


def widened(values: Array) -> Array:
    """Floats as a kernel's input: float16 becomes float32, the others keep their type."""
    values = as_input(values, native(values.dtype))
    if values.dtype != np.float16:
        return values
    wide = np.empty(values.shape, float32)
    _convert(_widen, as_bits(values), wide)
    return as_input(wide, float32)


def narrowed(values: Array, dtype: np.dtype) -> Array:
    """A result computed from `widened` floats, back in their `dtype`."""
    if native(dtype) != np.float16:
        return values
    narrow = np.empty(values.shape, np.float16)
    _convert(_narrow, values, as_bits(narrow))
    return narrow


def _convert(loop: Callable[[Array, Array], None], source: Array, target: Array) -> None:
    source, target = source.reshape(-1), target.reshape(-1)
    run_spans(lambda start, stop: loop(source[start:stop], target[start:stop]), source.size, _GRAIN)


@exact_kernel
def _widen(halves: Any, out: Any) -> None:
    for i in range(halves.size):
        magnitude = int32(halves[i] & 0x7FFF)
        special = magnitude >= 0x7C00  # infinity and NaN
        normal = int32((magnitude << 13) + (2 * _REBIAS if special else _REBIAS)).view(float32)
        value = float32(magnitude) * float32(2.0**-24) if magnitude < 0x400 else normal
        out[i] = -value if halves[i] & 0x8000 else value


@exact_kernel
def _narrow(values: Any, out: Any) -> None:
    for i in range(values.size):
        size = abs(values[i])
        bits = float32(size).view(int32)
        normal = int32(int32(bits - _REBIAS + 0xFFF + ((bits >> 13) & 1)) >> 13)  # ties to even
        # Floats just above 0.5 are 2⁻²⁴ apart, as subnormal halves are: the sum rounds for us.
        subnormal = int32(float32(size + float32(0.5)).view(int32) & 0x7FF)
        half = subnormal if size < _SMALLEST_NORMAL else min(normal, int32(0x7C00))
        sign = int32((float32(values[i]).view(int32) >> 16) & 0x8000)
        out[i] = sign | (int32(0x7E00) if np.isnan(size) else half)
