"""Build the records that tell the kernels how each number maps to a coordinate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktell_kernels.search.axes import AXIS
from asktell_service.space.steps import Steps

Floats = NDArray[np.float64]
Axes = NDArray[Any]  # of dtype AXIS

# No value passes this, so that sums and differences of values stay finite.
LARGEST = 1e300
# The first spread of a bounded number, as a share of its range.
FIRST_SPREAD = 0.2
# The zone in which a coordinate eases into a bound, as a share of the first spread or less.
_MARGIN = 0.25


def continuous_axes(
    low: Floats, high: Floats, start: Floats | None, scale: Floats | None, log: bool = False
) -> Axes:
    """One axis for each element of the bounds, which are infinite where there are none."""
    axes, span = _plain_axes(low, high, start, scale, log)
    margin = _MARGIN * np.minimum(1.0, FIRST_SPREAD * span)
    # A start close to a bound lies on the parabola: shift the axis so that 0 still gives it.
    above, below = np.minimum(-axes["low"], margin), np.minimum(axes["high"], margin)
    shift = np.sqrt(4 * margin * above) - above - (np.sqrt(4 * margin * below) - below)
    axes["origin"] += axes["scale"] * shift
    axes["low"] -= shift + margin
    axes["high"] -= shift - margin
    axes["margin"] = margin
    return axes


def stepped_axis(steps: Steps, start: float | None, scale: float | None, log: bool) -> Axes:
    """The range runs half a step past its ends, which so get as large a share as the others."""
    low = steps.first - steps.size / 2
    if log:
        low = max(low, steps.first / 2)
    high = steps.last + steps.size / 2
    if scale is None and np.isinf(high - low) and not log:
        scale = max(1.0, 2 * steps.size, abs(start or 0.0) / 2)
    axes, _ = _plain_axes(np.array([low]), np.array([high]), single(start), single(scale), log)
    axes["smallest"], axes["largest"] = max(steps.first, -LARGEST), min(steps.last, LARGEST)
    axes["base"], axes["stride"], axes["divisor"] = steps.base, steps.stride, steps.divisor
    return axes


def index_axis(count: int) -> Axes:
    """An axis whose coordinate is the value: an index below `count`."""
    axes = np.zeros(1, AXIS)
    axes["high"] = axes["largest"] = count - 1
    axes["scale"] = axes["stride"] = axes["divisor"] = 1
    return axes


def single(number: float | None) -> Floats | None:
    return None if number is None else np.array([number], np.float64)


def _plain_axes(
    low: Floats, high: Floats, start: Floats | None, scale: Floats | None, log: bool
) -> tuple[Axes, Floats]:
    """Axes with no margin and no steps, and the length of each in coordinates."""
    axes = np.zeros(low.size, AXIS)
    axes["log"], axes["divisor"] = log, 1
    axes["smallest"] = np.where(low > 0 if log else low > -np.inf, low, _floor(high, log))
    axes["largest"] = np.minimum(high, LARGEST)
    # Infinite bounds and constants pass through every formula, and are then discarded.
    with np.errstate(all="ignore"):
        if log:
            low, high = np.log(np.maximum(low, 0)), np.log(high)
            start = None if start is None else np.log(start)
        origin = _default_start(low, high) if start is None else start
        if scale is None:
            scale = _default_scale(low, high, 0 * origin if log else origin)
        elif log:
            scale = np.logaddexp(0, np.log(scale) - origin)
        scale = np.maximum(np.minimum(scale, high - low), np.finfo(np.float64).tiny)
        axes["origin"], axes["scale"] = origin, scale
        axes["low"], axes["high"] = (low - origin) / scale, (high - origin) / scale
        return axes, axes["high"] - axes["low"]


def _floor(high: Floats, log: bool) -> Floats:
    return np.minimum(high, 1 / LARGEST if log else -LARGEST)


def _default_start(low: Floats, high: Floats) -> Floats:
    """The middle of the range, or 0, or a spread inside the one bound that shuts 0 out."""
    inside = np.where(low > 0, low + np.maximum(1, low / 2), high - np.maximum(1, -high / 2))
    unbounded = np.where((low <= 0) & (high >= 0), 0.0, inside)
    return np.where(np.isfinite(high - low), low + (high - low) / 2, unbounded)


def _default_scale(low: Floats, high: Floats, start: Floats) -> Floats:
    span = high - low
    return np.where(np.isfinite(span), FIRST_SPREAD * span, np.maximum(1.0, np.abs(start) / 2))
