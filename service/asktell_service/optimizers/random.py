"""Random search: the baseline that the other algorithms must beat."""

from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from asktell_kernels.search import derive_state
from asktell_service.optimizers.elite import keep_best, summarize
from asktell_service.optimizers.options import Population
from asktell_service.optimizers.protocol import (
    TAG_WIDTH,
    Batch,
    Belief,
    Budget,
    Domain,
    Floats,
    Integers,
    Pending,
    Problem,
    Progress,
    Results,
)
from asktell_service.optimizers.scores import Scores, feasible_losses
from asktell_service.optimizers.state import State, part
from asktell_service.schema import Model

_POPULATION = 10
_ELITE = 8


class Options(Model):
    """Random search samples every range evenly and learns nothing."""

    model_config = ConfigDict(title="RandomOptions")

    population: Population | None = Field(default=None, description="Trials in a generation.")


def resolve(options: Options, domain: Domain, problem: Problem) -> Options:
    return Options(population=options.population or _POPULATION)


@part("random.counters")
class _Counters(NamedTuple):
    asked: int


@part("random.elite")
class _Elite(NamedTuple):
    """Kept for the recommendation and for a fork to another algorithm; it never steers."""

    points: Floats
    losses: Floats


class Random:
    def __init__(self, options: Options, domain: Domain, problem: Problem) -> None:
        self._population = options.population or _POPULATION
        self._domain = domain
        self._problem = problem

    def start(self, state: State) -> None:
        state.put(_Counters(0))
        state.put(_Elite(np.empty((0, self._domain.size)), np.empty(0)))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        asked = state.get(_Counters).asked
        state.put(_Counters(asked + count))
        tags = np.zeros((count, TAG_WIDTH), np.int64)
        tags[:, 1] = np.arange(asked, asked + count) // self._population
        groups = tags[:, 1] if self._problem.shared_seeds else np.full(count, -1)
        points = self._domain.scatter(derive_state(self._problem.seed, asked), count)
        return Batch(points, tags, groups)

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        self.learn(state, results.points, results.scores)

    def release(self, state: State, tags: Integers) -> None:
        """No later point depends on an earlier one."""

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        elite = state.get(_Elite)
        losses = feasible_losses(scores.loss, scores.violations)
        if merged := keep_best(elite.points, elite.losses, points, losses, _ELITE):
            state.put(_Elite(*merged))

    def belief(self, state: State) -> Belief:
        points, unsure = state.get(_Elite).points, np.ones(self._domain.size)
        if len(points) == 0:
            return Belief(self._domain.start, unsure)
        return summarize(points, self._domain.categories, unsure)

    def adopt(self, state: State, belief: Belief) -> None:
        """A baseline stays even."""

    def wanted(self, state: State, out: int) -> int:
        return max(1, self._population - out)

    def recommend(self, state: State) -> Floats:
        return self.belief(state).centre

    def progress(self, state: State) -> Progress:
        return Progress(state.get(_Counters).asked // self._population, self._population, 1.0)

    def state_bytes(self, fleet: int) -> int:
        return 8 * self._domain.size * _ELITE
