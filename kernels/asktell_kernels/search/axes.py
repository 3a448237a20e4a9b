"""The map between an optimizer's coordinates and a user's numbers: bounds, logs and steps.

A coordinate z is mirrored into [low, high], eased to x, and gives origin + scale · x, or the
exponential of that. Easing is the identity except within 2 · margin of either end, where a
parabola brings the slope to 0 (as pycma's bound transformation does): an optimum that lies on a
bound becomes a smooth minimum.
"""

import math
from typing import Any

import numpy as np

from asktell_kernels._compile import exact_kernel
from asktell_kernels._scalar import scalar

AXIS = np.dtype(
    [
        ("column", np.int64),  # in a row of values
        ("log", np.int64),
        ("low", np.float64),  # low, high and margin are in coordinates
        ("high", np.float64),
        ("margin", np.float64),
        ("origin", np.float64),
        ("scale", np.float64),
        ("smallest", np.float64),  # from here on, in the user's units
        ("largest", np.float64),
        # A stepped value is (base + k · stride) / divisor. With whole numbers for all three, that
        # is the float nearest to the exact decimal. A stride of 0 means no steps.
        ("base", np.float64),
        ("stride", np.float64),
        ("divisor", np.float64),
    ]
)


@exact_kernel
def decode(points: Any, axes: Any, values: Any) -> None:
    """Write the values of (n, size) points to their columns of (n, width) `values`."""
    for i in range(points.shape[0]):
        for j in range(axes.size):
            values[i, axes[j].column] = _value(points[i, j], axes[j])


@exact_kernel
def encode(values: Any, axes: Any, points: Any) -> None:
    """The inverse of `decode`; a value out of bounds gives the bound's coordinate."""
    for i in range(points.shape[0]):
        for j in range(axes.size):
            points[i, j] = _coordinate(values[i, axes[j].column], axes[j])


@exact_kernel
def snap(points: Any, axes: Any, out: Any, eased: bool) -> None:
    """Mirror points into their bounds and move them onto their steps; give z, or the eased x."""
    for i in range(points.shape[0]):
        for j in range(axes.size):
            axis = axes[j]
            z = _mirror(points[i, j], axis)[0]
            if axis.stride > 0:
                z = _coordinate(_value(z, axis), axis)
            out[i, j] = _eased(z, axis) if eased else z


@exact_kernel
def unease(eased: Any, axes: Any, points: Any) -> None:
    """The z of each x; an x out of bounds gives the bound."""
    for i in range(points.shape[0]):
        for j in range(axes.size):
            points[i, j] = _before_easing(eased[i, j], axes[j])


@exact_kernel
def spread_evenly(shares: Any, axes: Any, points: Any) -> None:
    """Where an axis has both bounds, set the point that lies a share in [0, 1) along its range."""
    for i in range(points.shape[0]):
        for j in range(axes.size):
            axis = axes[j]
            span = axis.high - axis.low - 2 * axis.margin
            if math.isfinite(span):
                points[i, j] = _before_easing(axis.low + axis.margin + shares[i, j] * span, axis)


@exact_kernel
def slopes(point: Any, axes: Any, out: Any) -> None:
    """The derivative of each value by its coordinate, as if there were no steps."""
    for j in range(axes.size):
        axis = axes[j]
        z, direction = _mirror(point[j], axis)
        out[j] = direction * axis.scale * (_value(z, axis) if axis.log else 1.0)
        if axis.margin > 0:
            out[j] *= min(1.0, min(z - axis.low, axis.high - z) / (2 * axis.margin))


@exact_kernel
def step_widths(point: Any, axes: Any, out: Any) -> None:
    """One step at `point`, in coordinates; 0 where there are no steps."""
    for j in range(axes.size):
        axis = axes[j]
        step = axis.stride / axis.divisor
        if axis.log and step > 0:
            step = math.log1p(step / _value(point[j], axis))
        out[j] = step / axis.scale


@scalar
def _mirror(z: Any, axis: Any) -> Any:
    """The image of z within the bounds, and -1 if it is a mirror image, else 1."""
    if axis.low <= z <= axis.high:
        return z, 1.0
    edge, inward = (axis.low, 1.0) if z < axis.low else (axis.high, -1.0)
    span = axis.high - axis.low
    excess = abs(z - edge) % (2 * span)
    if excess <= span:
        return edge + inward * excess, -1.0
    return edge + inward * (2 * span - excess), 1.0


@scalar
def _eased(z: Any, axis: Any) -> Any:
    if z - axis.low < 2 * axis.margin:
        return axis.low + axis.margin + (z - axis.low) ** 2 / (4 * axis.margin)
    if axis.high - z < 2 * axis.margin:
        return axis.high - axis.margin - (axis.high - z) ** 2 / (4 * axis.margin)
    return z


@scalar
def _value(z: Any, axis: Any) -> Any:
    z = _mirror(z, axis)[0]
    if z <= axis.low:  # exactly the bound, where the formula would round
        return axis.smallest
    if z >= axis.high:
        return axis.largest
    value = axis.origin + axis.scale * _eased(z, axis)
    if axis.log:
        value = math.exp(value)
    if axis.stride > 0:
        k = np.rint((value * axis.divisor - axis.base) / axis.stride)
        value = (axis.base + k * axis.stride) / axis.divisor + 0.0  # the sum turns -0.0 into 0.0
    return min(max(value, axis.smallest), axis.largest)


@scalar
def _coordinate(value: Any, axis: Any) -> Any:
    value = min(max(value, axis.smallest), axis.largest)
    x = ((math.log(value) if axis.log else value) - axis.origin) / axis.scale
    return _before_easing(x, axis)


@scalar
def _before_easing(x: Any, axis: Any) -> Any:
    above, below = x - (axis.low + axis.margin), axis.high - axis.margin - x
    if above < axis.margin:
        return axis.low + math.sqrt(4 * axis.margin * max(above, 0.0))
    if below < axis.margin:
        return axis.high - math.sqrt(4 * axis.margin * max(below, 0.0))
    return min(max(x, -1e300), 1e300)
