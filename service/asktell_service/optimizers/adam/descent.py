"""Adam's estimate, and how the sizes of its steps and of its perturbation adapt."""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels.search.adam import adam_step
from asktell_service.optimizers.adam.layout import Layout
from asktell_service.optimizers.adam.options import Settings
from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.state import part

# The stride's logarithm moves by _PACE times (how clearly the last step still led downhill, in
# standard errors, less _DRIFT): it grows on a long slope and shrinks around a minimum.
_PACE, _DRIFT = 0.15, 0.2
_WIDEN, _WIDEST_ON_FLAT = 1.5, 8.0
_LONGEST = 1e12
# Under noise, closer trials would differ by noise alone.
_NOISY_LEAST_WIDTH, _NOISY_LEAST_STRIDE = 0.5, 0.03
# The map from coordinates has no slope on a bound, so a told gradient could never leave it.
_OFF_THE_BOUND = 1e-5


@part("adam.anchor")
class Anchor(NamedTuple):
    """Where one generation's trials are drawn. The last few are kept, to ask a trial again."""

    centre: Floats
    spread: Floats


@part("adam.moments")
class Moments(NamedTuple):
    mean: Floats
    square: Floats
    largest_square: Floats
    steps: Integers
    shape: Floats  # each dimension's share of the two factors below
    stride: float  # on the learning rate
    width: float  # on the perturbation


class Slope(NamedTuple):
    gradient: Floats
    # The step that led to where the gradient was measured, in spreads. In a fleet that is not the
    # latest step, and judging by the latest would mistake an oscillation for a long slope.
    heading: Floats
    trust: float  # up to 1: how much the agreement of the two says
    age: int  # steps taken since it was measured
    told: bool


class Descent:
    def __init__(self, settings: Settings, layout: Layout, noisy: bool) -> None:
        self._settings = settings
        self._layout = layout
        self._noisy = noisy

    def begin(self, centre: Floats, shape: Floats, factor: float) -> tuple[Anchor, Moments]:
        zeros = np.zeros(len(centre))
        moments = Moments(zeros, zeros, zeros, zeros.astype(np.int64), shape, factor, factor)
        return self._anchor(centre, moments), moments

    def step(self, anchor: Anchor, moments: Moments, slope: Slope) -> tuple[Anchor, Moments]:
        if not slope.gradient.any():  # flat, or nothing but failures: look further afield
            moments = moments._replace(
                stride=_scaled(moments.stride, _WIDEN, 1.0),
                width=_scaled(moments.width, _WIDEN, _WIDEST_ON_FLAT),
            )
            return self._anchor(anchor.centre, moments), moments
        settings, layout, change = self._settings, self._layout, self._change(slope)
        stride = max(_scaled(moments.stride, change, _LONGEST), _NOISY_LEAST_STRIDE * self._noisy)
        width = max(_scaled(moments.width, change, 1.0), _NOISY_LEAST_WIDTH * self._noisy)
        if self._noisy:  # noise ties a few pairs now and then, which is no plateau to escape from
            width = min(width, 1.0)
        # A late gradient overshoots by all the steps that were taken while it was on its way.
        rates = layout.spread(anchor.centre, settings.learning_rate * stride * moments.shape)
        rates /= 1 + slope.age
        centre, mean, square = anchor.centre.copy(), moments.mean.copy(), moments.square.copy()
        averages = mean, square, moments.largest_square.copy(), moments.steps.copy()
        adam_step(centre, *averages, slope.gradient, rates, settings.beta1, settings.beta2)
        inset = _OFF_THE_BOUND if slope.told else 0
        np.clip(centre, layout.low + inset, layout.high - inset, out=centre)
        moments = Moments(*averages, moments.shape, stride, width)
        return self._anchor(centre, moments), moments

    def _change(self, slope: Slope) -> float:
        if not slope.heading.any():
            return 1.0
        terms = -slope.gradient * slope.heading
        agreement = min(max(terms.sum() / (math.sqrt(terms @ terms) or 1), -2), 2)
        return math.exp(_PACE * slope.trust * (agreement - _DRIFT * (1 + slope.age)))

    def _anchor(self, centre: Floats, moments: Moments) -> Anchor:
        wanted = self._settings.perturbation * moments.width * moments.shape
        return Anchor(centre, self._layout.spread(centre, wanted))


def _scaled(factor: float, change: float, ceiling: float) -> float:
    """A factor never grows past the ceiling; one that is above it already may stay."""
    return min(factor * change, max(factor, ceiling))
