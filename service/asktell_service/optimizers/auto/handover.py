"""A Gaussian process for as long as trials are few, then CMA-ES from where it stands."""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers import cma, gp
from asktell_service.optimizers.gp import memory
from asktell_service.optimizers.gp.optimizer import WIDEST_FLEET, Counters
from asktell_service.optimizers.protocol import (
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
from asktell_service.optimizers.scores import Scores, best_first
from asktell_service.optimizers.state import State, part

_FEW, _FEW_AT_MOST, _FEW_NOISY = 100, 200, 300  # results
_LONG = 400  # trials; with so many, CMA-ES makes better use of noisy ones
_NEARLY_OVER = 100  # trials left


@part("auto.handover")
class _Handed(NamedTuple):
    """Present once CMA-ES has taken over."""

    generation: int  # its first


class Handover:
    def __init__(self, options: cma.Options, domain: Domain, problem: Problem) -> None:
        self._gp = gp.Gp(gp.Options(population=options.population), domain, problem)
        self._cma = cma.Cma(options, domain, problem)
        self._fleet = max(problem.workers or 0, options.population or 0)
        self._only_noisy = problem.noisy and not (problem.goals or problem.early_stopping)
        is_rough = problem.noisy or problem.early_stopping
        self._few = _FEW_NOISY if is_rough else min(_FEW_AT_MOST, _FEW + 10 * domain.size)

    def start(self, state: State) -> None:
        state.drop(_Handed)
        self._gp.start(state)
        if self._fleet > WIDEST_FLEET:
            self._hand_over(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        if not state.has(_Handed) and self._is_due(state, pending.count + count, budget):
            self._hand_over(state)
        return self._current(state).ask(state, count, pending, budget)

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        if state.has(_Handed):  # the model's last trials count for the first generation
            first = (0, state.get(_Handed).generation, 0, 0)
            results = results._replace(tags=np.maximum(results.tags, first))
        self._current(state).tell(state, results, pending)

    def release(self, state: State, tags: Integers) -> None:
        self._current(state).release(state, tags)

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        self._current(state).learn(state, points, scores)

    def belief(self, state: State) -> Belief:
        return self._current(state).belief(state)

    def adopt(self, state: State, belief: Belief) -> None:
        self._current(state).adopt(state, belief)

    def wanted(self, state: State, out: int) -> int:
        return self._current(state).wanted(state, out)

    def recommend(self, state: State) -> Floats:
        return self._current(state).recommend(state)

    def progress(self, state: State) -> Progress:
        progress = self._current(state).progress(state)
        return progress._replace(phase=progress.phase or "searching with CMA-ES")

    def state_bytes(self, fleet: int) -> int:
        return max(self._gp.state_bytes(min(fleet, WIDEST_FLEET)), self._cma.state_bytes(fleet))

    def _current(self, state: State) -> gp.Gp | cma.Cma:
        return self._cma if state.has(_Handed) else self._gp

    def _is_due(self, state: State, fleet: int, budget: Budget) -> bool:
        counters = state.get(Counters)
        if fleet > WIDEST_FLEET or counters.told + counters.learned > memory.CAPACITY:
            return True
        # A change just before the end would leave CMA-ES no time to pay for it.
        nearly_over = budget.limit is not None and budget.limit - budget.used <= _NEARLY_OVER
        is_long = self._only_noisy and (budget.limit or 0) >= _LONG
        return counters.told >= (_FEW if is_long else self._few) and not nearly_over

    def _hand_over(self, state: State) -> None:
        belief, known = self._gp.belief(state), memory.HISTORY.read(state)
        generation = self._gp.progress(state).generation
        self._gp.forget(state)
        state.put(_Handed(generation))
        results = None
        if known:
            order = best_first(known.losses, known.violations)[
                ::-1
            ]  # a short memory keeps the last
            results = known.points[order], known.scores().rows(order)
        self._cma.take_over(state, belief, generation, results)
