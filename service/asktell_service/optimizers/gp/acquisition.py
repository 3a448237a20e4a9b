"""Find the input of the highest merit in a region: by sampling, gradients and single changes."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from asktell_service.models.covariance import Mask
from asktell_service.models.descent import descend
from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.gp.model import Merit
from asktell_service.optimizers.gp.regions import Region
from asktell_service.optimizers.protocol import Domain, Floats

_CANDIDATES, _FEW_CANDIDATES, _CLOUD = 200, 8, 120
_CLIMB_STEPS = 15
_LONGEST_WALK = 100
_MOST_VALUES = 32  # of one choice, tried at a time
_CLOUD_SPREADS = math.log(0.005), math.log(0.25)  # as shares of the region's width


class Acquisition:
    def __init__(self, domain: Domain, inputs: Inputs) -> None:
        self._domain, self._inputs = domain, inputs
        self.smooth = ~inputs.unordered & (domain.steps(domain.start) == 0)

    def best(self, region: Region, merit: Merit, taken: Floats, rng: Generator) -> Floats:
        """An input that is not among the rows `taken`, if one is found."""
        model, candidates = region.model, self._candidates(region, _CANDIDATES, rng)
        scores = model.scores(merit, candidates)
        point = self._climb(region, merit, candidates[scores.argmax()], ~self._inputs.unordered)
        found = point[None]
        if not self.smooth.all():
            found = self._neighbours(self._climb(region, merit, point, self.smooth), rng)
        scores = np.concatenate([model.scores(merit, found), scores])
        ranked = np.concatenate([found, candidates])[np.argsort(-scores, kind="stable")]
        others = itertools.chain(ranked, self._wander(ranked[0], rng))
        return next((x for x in others if region.is_new(x, taken)), ranked[0])

    def any(self, region: Region, rng: Generator) -> Floats:
        """The best of a few random inputs: quick, and different each time."""
        candidates = self._candidates(region, _FEW_CANDIDATES, rng)
        return candidates[region.model.scores(region.model.improvement, candidates).argmax()]

    def instructive(self, region: Region, centre: Floats, rng: Generator) -> Floats:
        """Of inputs at all distances from `centre`, that whose noisy result would teach most."""
        shape, spreads = (_CLOUD, centre.size), np.exp(rng.uniform(*_CLOUD_SPREADS, (_CLOUD, 1)))
        spreads[0] = 0
        moved = centre + spreads * (region.high - region.low) * rng.normal(size=shape)
        others = np.floor(rng.random(shape) * self._domain.categories)
        choices = np.where(rng.random(shape) < 3 * spreads, others, centre)
        cloud = np.where(self._inputs.unordered, choices, moved.clip(region.low, region.high))
        cloud = self._inputs.legal(cloud)
        return cloud[region.model.lessons(cloud).argmax()]

    def _candidates(self, region: Region, count: int, rng: Generator) -> Floats:
        """The centre with one, some or all of its inputs moved, a little or anywhere."""
        centre, low, high = region.model.centre, region.low, region.high
        shares, draws = rng.random((2, count, centre.size))
        reach = np.minimum(1, np.exp(rng.uniform(-3, 2, (count, 1))))
        moved = centre + reach * (low + shares * (high - low) - centre)
        moved = np.where(self._inputs.unordered, np.floor(shares * self._domain.categories), moved)
        rates = rng.choice([0, 2 / centre.size, 0.5, 1], (count, 1))
        changed = draws <= np.maximum(rates, draws.min(axis=1, keepdims=True))
        return self._inputs.legal(np.where(changed, moved, centre))

    def _climb(self, region: Region, merit: Merit, start: Floats, free: Mask) -> Floats:
        """Follow the gradient in the `free` inputs, as if they had no steps."""
        if not free.any():
            return start
        model, low, high = (
            region.model,
            np.minimum(region.low, start),
            np.maximum(region.high, start),
        )
        # The merit varies on the scale of the start's distance from the best result.
        units = np.maximum(np.minimum(high - low, model.fit.lengths) * free, 1e-200)
        units *= np.clip((np.abs(start - model.centre) * free / units).max(), 0.02, 0.3)

        def cost(step: Floats) -> tuple[float, Floats]:
            score, gradient = model.score_gradient(merit, start + units * step)
            return -score, -gradient * units

        ends = (low - start) * free / units, (high - start) * free / units
        step = descend(cost, 0 * start, *ends, steps=_CLIMB_STEPS, tolerance=1e-3, stride=3)
        return self._inputs.legal((start + units * step)[None])[0]

    def _wander(self, x: Floats, rng: Generator) -> Iterator[Floats]:
        """A random walk over the steps, out of a neighbourhood in which all has been tried."""
        for _ in range(_LONGEST_WALK):
            x = rng.choice(self._neighbours(x, rng))
            yield x

    def _neighbours(self, x: Floats, rng: Generator) -> Floats:
        """`x`, then `x` with one number moved by a step, or with another value of one choice."""
        inputs, rows = self._inputs, [x[None]]
        steps = self._domain.steps(inputs.points(x[None])[0]) / inputs.units
        for j in np.flatnonzero(~self.smooth):
            if count := self._domain.categories[j]:
                values = rng.permutation(count)[:_MOST_VALUES]
            else:
                values = x[j] + steps[j] * np.array([-1, 1])
            rows.append(x[None].repeat(len(values), axis=0))
            rows[-1][:, j] = values
        return inputs.legal(np.concatenate(rows))
