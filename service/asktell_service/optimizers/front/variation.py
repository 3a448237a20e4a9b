"""New inputs from good ones. No one way suits every problem, so there are several."""

import numpy as np
from numpy.random import Generator

from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.scores import Floats, Integers

CROSS, DIFFERENCE, BETWEEN, NUDGE = WAYS = range(4)
_CROSS_INDEX, _MUTATION_INDEX = 15, 20  # of the distributions, as is usual for NSGA-II
_NEIGHBOURS = 6


class Variation:
    def __init__(self, inputs: Inputs, categories: Integers) -> None:
        self._inputs, self._categories = inputs, categories
        # The first trials' box: 1 wide, and as nearly around the start as the bounds allow.
        self.low = np.maximum(np.minimum(-0.5, inputs.high - 1), inputs.low)

    def first(self, count: int, rng: Generator) -> Floats:
        """A Latin hypercube."""
        strata = rng.permuted(np.arange(count)[:, None].repeat(self.low.size, axis=1), axis=0)
        return self.at((strata + rng.random(strata.shape)) / count)

    def at(self, shares: Floats) -> Floats:
        """The inputs at these shares of the first trials' box."""
        choices = np.floor(shares * self._categories)
        return np.where(self._inputs.unordered, choices, self.low + shares)

    def children(
        self, parents: Floats, scaled: Floats, chosen: Integers, ways: Integers, rng: Generator
    ) -> Floats:
        """A child of each `chosen` parent. `scaled` holds the parents' losses, as shares."""
        count, size = shape = len(chosen), parents.shape[1]
        gaps = np.square(scaled[chosen, None] - scaled).sum(axis=2)
        places = rng.integers(
            min(1, len(parents) - 1), min(_NEIGHBOURS + 1, len(parents)), (2, count)
        )
        near, nearby = parents[np.argsort(gaps, axis=1)[np.arange(count), places]]
        own, (mate, other) = parents[chosen], parents[rng.integers(len(parents), size=(2, count))]
        coins, draws, strides = rng.random((3, *shape))
        once, steps = rng.random((count, 1)), rng.normal(size=shape)

        # Simulated binary crossover (Deb and Agrawal 1995), which also swaps numbers.
        spreads = np.where(draws < 0.5, 2 * draws, 0.5 / (1 - draws)) ** (1 / (_CROSS_INDEX + 1))
        crossed = np.where(
            coins < 0.5, (own + mate + np.sign(steps) * spreads * (own - mate)) / 2, own
        )
        moved = own + (0.2 + 0.6 * once) * (mate - other)
        between = own + (1.5 * once - 0.5) * (near - own) + 0.3 * steps[:, :1] * (nearby - near)
        few = coins <= np.maximum(1 / size, coins.min(axis=1, keepdims=True))
        nudged = own + few * steps * 0.5 * 300.0**-once
        children = np.choose(ways[:, None], [crossed, moved, between, nudged])

        # Polynomial mutation.
        draws = 2 * rng.random(shape) - 1
        changes = np.sign(draws) * (1 - np.abs(draws) ** (1 / (_MUTATION_INDEX + 1)))
        mutated = (strides < 1 / max(size, 2)) & (ways[:, None] == CROSS)
        children = (children + mutated * changes).clip(self._inputs.low, self._inputs.high)

        unordered = self._inputs.unordered
        if unordered.any():
            mixed = np.where((coins < 0.5) & (ways[:, None] == CROSS), mate, own)
            redrawn = mutated & (draws < 0) | few & (ways[:, None] == NUDGE)
            fresh = np.floor(rng.random(shape) * self._categories)
            children = np.where(unordered, np.where(redrawn, fresh, mixed), children)
        return children

    def shaken(self, x: Floats, reach: float, rng: Generator) -> Floats:
        """With about one input in each row moved by about `reach`."""
        coins = rng.random(x.shape)
        few = coins <= np.maximum(1 / x.shape[1], coins.min(axis=1, keepdims=True))
        moved = (x + reach * rng.normal(size=x.shape)).clip(self._inputs.low, self._inputs.high)
        fresh = np.floor(rng.random(x.shape) * self._categories)
        return np.where(few, np.where(self._inputs.unordered, fresh, moved), x)
