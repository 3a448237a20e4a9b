"""Turns a generation's results into weights."""

from typing import NamedTuple

import numpy as np

from asktell_kernels.search.cma import rank_weights
from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.scores import tiers
from asktell_service.optimizers.state import State, part

# How good a result is: its tier, then its loss.
Level = tuple[float, float]


class Selection(NamedTuple):
    weights: Floats  # the positive ones sum to 1, the negative ones to -1
    mass: float  # how many points the positive weights amount to (μ_eff); 0 if all are tied
    best: Level
    median: Level

    def weighted_as(self, scores: Floats) -> "Selection":
        """The same levels, with the weights that these stand-ins for the losses earn."""
        return Selection(*rank(scores, np.zeros(scores.size))[:2], self.best, self.median)


@part("cma.rivals")
class Rivals(NamedTuple):
    """Results that late ones with the same seed are compared with."""

    losses: Floats
    violations: Floats
    generations: Integers


def rank(losses: Floats, violations: Floats) -> Selection:
    weights, tier = np.empty(losses.size), tiers(losses, violations)
    best, median, mass = rank_weights(losses, tier, weights)
    return Selection(weights, mass, *((tier.item(i), losses.item(i)) for i in (best, median)))


def rank_by_seed(state: State, results: Rivals, oldest: int) -> Selection:
    """Rank by each result's standing among those of its own generation, which share its seed."""
    known = results
    if state.has(Rivals):
        earlier = state.get(Rivals)
        kept = earlier.generations >= oldest
        known = Rivals(*(np.append(a[kept], b) for a, b in zip(earlier, results, strict=True)))
    state.put(known)
    standings = np.empty(known.losses.size)
    for generation in np.unique(known.generations):
        own = known.generations == generation
        weights, mass, *_ = rank(known.losses[own], known.violations[own])
        standings[own] = -weights * mass
    selection = rank(results.losses, results.violations)
    return selection.weighted_as(standings[-results.losses.size :])
