"""The results that a search keeps, and how a model sees them."""

from typing import NamedTuple

import numpy as np

from asktell_service.models.covariance import Mask
from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.gp import warps
from asktell_service.optimizers.history import History
from asktell_service.optimizers.scores import Floats, Integers, Scores, best_first
from asktell_service.optimizers.state import State, part

CAPACITY = 512  # results


@part("gp.results")
class Known(NamedTuple):
    points: Floats
    losses: Floats
    violations: Floats
    constraints: Floats
    runs: Floats  # what each counts for, in results

    def scores(self) -> Scores:
        none = np.empty((len(self.losses), 0))
        return Scores(self.losses[:, None], self.violations, self.constraints, none)


class Sample(NamedTuple):
    """Results as a model sees them. While none is feasible, the violation stands for the loss."""

    x: Floats  # (n, d) inputs
    losses: Floats  # infinite where the trial failed
    good: Mask  # it neither failed nor broke a constraint
    runs: Floats

    def rows(self, which: Integers) -> "Sample":
        return Sample._make(column[which] for column in self)

    def ranking(self) -> Integers:
        return np.lexsort((self.losses, ~self.good))


HISTORY = History("gp", Known, CAPACITY)


def record(state: State, points: Floats, scores: Scores, worth: float = 1.0) -> None:
    """Keep these results. A full history is thinned, rather than forget its best."""
    runs = np.full(len(points), worth)
    known = Known(points, scores.loss, scores.violations, scores.constraints, runs)
    if HISTORY.length(state) + len(points) > CAPACITY:
        known = HISTORY.join([*filter(None, [HISTORY.read(state)]), known])
        kept = thin(best_first(known.losses, known.violations), CAPACITY * 3 // 4)
        known = Known._make(column[kept] for column in known)
        HISTORY.clear(state)
    HISTORY.append(state, known)


def sample(state: State, inputs: Inputs) -> Sample:
    if not (known := HISTORY.read(state)):
        none = np.empty(0)
        return Sample(np.empty((0, inputs.units.size)), none, np.empty(0, bool), none)
    complete = known.losses < np.inf
    feasible = complete & (known.violations == 0)
    losses = np.where(complete, known.losses if feasible.any() else known.violations, np.inf)
    good = feasible if feasible.any() else complete.copy()
    if good.any():
        rows = np.flatnonzero(good)[warps.penalties(losses[good])]
        losses[rows], good[rows] = np.inf, False
    return Sample(inputs.of(known.points), losses, good, known.runs)


def thin(ranking: Integers, count: int) -> Integers:
    """At most `count` rows, in their old order: half the best, half spread over the others."""
    if len(ranking) > count:
        others = np.linspace(count // 2, len(ranking) - 1, count - count // 2).astype(np.int64)
        ranking = np.concatenate([ranking[: count // 2], ranking[others]])
    return np.sort(ranking)
