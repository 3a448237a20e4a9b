"""Which inputs each output blends, along one axis."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from asktell_kernels._arrays import Array
from asktell_kernels._compile import exact_kernel

Mode = Literal["linear", "nearest"]


class Taps(NamedTuple):
    """Output y is (1 − fraction[y]) · x[lower[y]] + fraction[y] · x[upper[y]].

    Where one input is enough, both taps name it and the fraction is ½: a weight of 0 would turn
    an infinite input into NaN.
    """

    lower: Array
    upper: Array
    fraction: Array


def axis_taps(
    n_in: int,
    n_out: int,
    mode: Mode,
    align_corners: bool,
    dtype: DTypeLike = np.float64,
    outputs: slice = slice(None),
) -> Taps:
    """The taps of `outputs` on an axis resized from `n_in` to `n_out`, with `dtype` fractions."""
    # Output y looks at p = (slope · y + offset) / unit: whole numbers, so that a p that is whole
    # or halfway comes out so exactly.
    if align_corners:
        slope, offset, unit = n_in - 1, 0, max(n_out - 1, 1)
    else:
        slope, offset, unit = 2 * n_in, n_in - n_out, 2 * n_out
    first, last, _ = outputs.indices(n_out)
    # Unsigned indices spare Numba its check for negative ones.
    lower, upper = np.empty((2, last - first), np.uint32)
    fraction = np.empty(last - first, dtype)
    line = float(slope), float(slope * first + offset), float(unit)
    _locate(*line, n_in - 1.0, mode == "nearest", lower, upper, fraction)
    return Taps(lower, upper, fraction)


@exact_kernel
def _locate(
    slope: float,
    offset: float,
    unit: float,
    end: float,
    nearest: bool,
    lower: Any,
    upper: Any,
    fraction: Any,
) -> None:
    real = fraction.dtype.type
    for y in range(len(lower)):
        p = min(max((slope * np.int32(y) + offset) / unit, 0.0), end)
        below = np.int32(p + 0.5 if nearest else p)
        between = (p > below) & (not nearest)
        lower[y], upper[y] = below, below + between
        # Rounded by way of its complement, so that the two weights sum to exactly 1.
        fraction[y] = real(1) - real(1 - (p - below) if between else 0.5)
