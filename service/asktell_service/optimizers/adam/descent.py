"""Adam's estimate, and the one factor that scales both its steps and its perturbation."""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels._adam import adam_step
from asktell_service.optimizers.adam.layout import Layout
from asktell_service.optimizers.adam.options import Settings
from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.state import part

# The factor's logarithm moves by _PACE times (how clearly the last step still led downhill, in
# standard errors, less _DRIFT): it grows on a long slope and shrinks around a minimum.
_PACE, _DRIFT = 0.15, 0.2
_WIDEN, _WIDEST_ON_FLAT = 1.5, 8.0
_LARGEST_FACTOR = 1e12
# Under noise, closer trials would differ by noise alone.
_NOISY_LEAST_PERTURBATION, _NOISY_LEAST_FACTOR = 0.5, 0.02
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
    shape: Floats  # each dimension's spread when the factor is 1
    factor: float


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
        moments = Moments(zeros, zeros, zeros, zeros.astype(np.int64), shape, factor)
        return self._anchor(centre, moments), moments

    def step(self, anchor: Anchor, moments: Moments, slope: Slope) -> tuple[Anchor, Moments]:
        gradient = slope.gradient
        if not gradient.any():  # flat, or nothing but failures: look further afield
            factor = max(moments.factor, min(moments.factor * _WIDEN, _WIDEST_ON_FLAT))
            moments = moments._replace(factor=factor)
            return self._anchor(anchor.centre, moments), moments
        settings, layout = self._settings, self._layout
        factor = self._adapted(moments.factor, slope)
        reach = layout.spread(anchor.centre, settings.perturbation * factor * moments.shape)
        # A late gradient overshoots by all the steps that were taken while it was on its way.
        rates = reach * (settings.learning_rate / settings.perturbation / (1 + slope.age))
        centre, averages = anchor.centre.copy(), [array.copy() for array in moments[:4]]
        adam_step(centre, *averages, gradient, rates, settings.beta1, settings.beta2)
        inset = _OFF_THE_BOUND if slope.told else 0
        np.clip(centre, layout.low + inset, layout.high - inset, out=centre)
        moments = Moments(*averages, moments.shape, factor)
        return self._anchor(centre, moments), moments

    def _adapted(self, factor: float, slope: Slope) -> float:
        if not slope.heading.any():
            return factor
        terms = -slope.gradient * slope.heading
        agreement = min(max(terms.sum() / (math.sqrt(terms @ terms) or 1), -2), 2)
        factor *= math.exp(_PACE * slope.trust * (agreement - _DRIFT * (1 + slope.age)))
        return min(max(factor, _NOISY_LEAST_FACTOR * self._noisy), _LARGEST_FACTOR)

    def _anchor(self, centre: Floats, moments: Moments) -> Anchor:
        factor = max(moments.factor, _NOISY_LEAST_PERTURBATION * self._noisy)
        wanted = self._settings.perturbation * factor * moments.shape
        return Anchor(centre, self._layout.spread(centre, wanted))
