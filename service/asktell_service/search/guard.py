"""The last line of defence: an optimizer whose numbers break down is replaced by a fresh one."""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service.optimizers.protocol import (
    Batch,
    Belief,
    Budget,
    Floats,
    Integers,
    Optimizer,
    Pending,
    Problem,
    Progress,
    Results,
    WarmStart,
)
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State, part

# A replacement numbers its restarts from a multiple of this, so that no two optimizers' tags meet.
_RESTARTS = 2**20
_BREAKDOWNS = (ArithmeticError, np.linalg.LinAlgError)

log = logging.getLogger("asktell.search")


@part("guard")
class _Replaced(NamedTuple):
    """The optimizers that broke down: how many, and their generations and restarts in all."""

    number: int = 0
    generations: int = 0
    restarts: int = 0


class Guard:
    """An optimizer around another. Each replacement has its own seed, and only its own trials."""

    def __init__(self, build: Callable[[Problem], Optimizer], problem: Problem) -> None:
        self._build = build
        self._problem = problem
        self.first = build(problem)
        self._latest = (0, self.first)

    def start(self, state: State) -> None:
        state.put(_Replaced())
        self.first.start(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        try:
            batch = self._current(state).ask(state, count, pending, budget)
            sound = bool(np.isfinite(batch.points).all())
        except _BREAKDOWNS:
            sound = False
        if not sound:
            self._replace(state)
            batch = self._current(state).ask(state, count, pending, budget)
        if state.get(_Replaced).number:
            return batch._replace(tags=batch.tags + self._offset(state))
        return batch

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        if state.get(_Replaced).number:
            tags = results.tags - self._offset(state)
            results = results._replace(tags=tags).rows(tags[:, 0] >= 0)
        if len(results.tags) == 0:
            return
        optimizer = self._current(state)
        try:
            optimizer.tell(state, results, pending)
            sound = math.isfinite(optimizer.progress(state).spread)
        except _BREAKDOWNS:
            sound = False
        if not sound:
            self._replace(state)

    def release(self, state: State, tags: Integers) -> None:
        tags = tags - self._offset(state)
        if (current := tags[:, 0] >= 0).any():
            self._current(state).release(state, tags[current])

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        self._current(state).learn(state, points, scores)

    def wanted(self, state: State, out: int) -> int:
        return self._current(state).wanted(state, out)

    def recommend(self, state: State) -> Floats:
        return np.nan_to_num(self._current(state).recommend(state))

    def progress(self, state: State) -> Progress:
        earlier, progress = state.get(_Replaced), self._current(state).progress(state)
        if not earlier.number:
            return progress
        return progress._replace(
            generation=earlier.generations + progress.generation,
            restarts=earlier.restarts + progress.restarts,
            restart_reason=progress.restart_reason or "numerical breakdown",
        )

    def state_bytes(self, fleet: int) -> int:
        return self.first.state_bytes(fleet)

    def belief(self, state: State) -> Belief:
        """An optimizer with no warm start knows only its recommendation."""
        if isinstance(optimizer := self._current(state), WarmStart):
            return optimizer.belief(state)
        centre = self.recommend(state)
        return Belief(centre, np.ones(len(centre)))

    def adopt(self, state: State, belief: Belief) -> None:
        if isinstance(optimizer := self._current(state), WarmStart):
            optimizer.adopt(state, belief)

    def _current(self, state: State) -> Optimizer:
        number, (built, optimizer) = state.get(_Replaced).number, self._latest
        if number != built:
            seed = derive_state(self._problem.seed, number) if number else self._problem.seed
            optimizer = self._build(self._problem._replace(seed=seed))
            self._latest = (number, optimizer)
        return optimizer

    def _offset(self, state: State) -> Integers:
        earlier = state.get(_Replaced)
        return np.array([earlier.number * _RESTARTS, earlier.generations, 0, 0])

    def _replace(self, state: State) -> None:
        log.warning("A search's numbers broke down; it starts afresh and keeps its trials.")
        progress, number = self.progress(state), state.get(_Replaced).number + 1
        state.put(_Replaced(number, progress.generation, progress.restarts + 1))
        self._current(state).start(state)
