"""Evenly stepped values, worked out in decimal so that three steps of 0.05 give 0.15."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_EXACT = 2**53
# A step typed as 0.3333333333333333 still reaches 1; a value this near to a step is on it.
_TOLERANCE = Fraction(1, 10**9)


class Steps(NamedTuple):
    """The values (base + k · stride) / divisor, for whole k, from `first` to `last`."""

    base: float
    stride: float
    divisor: float
    first: float  # -inf with no lower bound
    last: float

    @property
    def size(self) -> float:
        return self.stride / self.divisor

    @property
    def levels(self) -> float:
        steps = (self.last - self.first) / self.size
        return round(steps) + 1 if math.isfinite(steps) else math.inf

    def nearest(self, value: float) -> float:
        k = round((value * self.divisor - self.base) / self.stride, 0)
        return min(max((self.base + k * self.stride) / self.divisor, self.first), self.last)

    def every_value(self) -> NDArray[np.float64]:
        values = (self.base + np.arange(self.levels) * self.stride) / self.divisor
        return np.clip(values, self.first, self.last)

    def holds(self, value: float) -> bool:
        slack = max(1e-6 * self.size, 2 * math.ulp(value))
        return abs(self.nearest(value) - value) <= slack


def steps_between(low: float | None, high: float | None, step: float, anchor: float) -> Steps:
    """Steps counted from `low`, or through `anchor` if there is no lower bound."""
    base, stride = Fraction(repr(anchor if low is None else low)), Fraction(repr(step))
    last = math.inf
    if high is not None:
        count = math.floor((Fraction(repr(high)) - base) / stride + _TOLERANCE)
        last = min(float(base + count * stride), high)
    divisor = math.lcm(base.denominator, stride.denominator)
    if divisor > _EXACT or max(abs(base), stride) * divisor > _EXACT:
        divisor = 1
    first = -math.inf if low is None else low
    return Steps(float(base * divisor), float(stride * divisor), float(divisor), first, last)
