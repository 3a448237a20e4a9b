"""Minimize a smooth function of a few numbers within a box, by projected BFGS.

SciPy's L-BFGS-B would bring a second BLAS into the server, outside its limit on threads.
"""

from collections.abc import Callable

import numpy as np

from asktell_service.models.inputs import Floats

_SUFFICIENT = 1e-4  # Armijo's share of the decrease that the slope promises
_BACKTRACKS = 6


def descend(
    function: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    low: Floats,
    high: Floats,
    *,
    steps: int,
    tolerance: float,
    curvature: float = 1.0,
    stride: float = 1.0,
) -> Floats:
    """Take `steps` at most `stride` long, until one promises less than `tolerance`.

    `function` gives a value and its gradient; `curvature` is a guess at its second derivatives.
    """
    point = start.clip(low, high)
    value, gradient = function(point)
    inverse = np.eye(point.size) / curvature
    for _ in range(steps):
        free = ~((point <= low) & (gradient > 0) | (point >= high) & (gradient < 0))
        direction = -(inverse @ (gradient * free)) * free
        direction /= max(1.0, np.abs(direction).max() / stride)
        if not -gradient @ direction > tolerance:
            break
        for _ in range(_BACKTRACKS):
            moved = (point + direction).clip(low, high)
            new_value, new_gradient = function(moved)
            if new_value <= value + _SUFFICIENT * min(0.0, gradient @ (moved - point)):
                break
            direction /= 3
        else:
            break
        step, change = moved - point, (new_gradient - gradient) * free
        if (bend := step @ change) > 1e-12:
            turned = inverse @ change
            half = step[:, None] * (((1 + change @ turned / bend) / 2 * step - turned) / bend)
            inverse += half + half.T
        point, value, gradient = moved, new_value, new_gradient
    return point
