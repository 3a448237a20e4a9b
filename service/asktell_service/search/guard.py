"""The last line of defence: an optimizer whose numbers break down starts afresh."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service.optimizers.protocol import (
    Batch,
    Floats,
    Integers,
    Optimizer,
    Problem,
    Progress,
    Results,
)
from asktell_service.optimizers.state import State, part
from asktell_service.search.records import select

# Column 0 of a tag is life · _RESTARTS + the optimizer's own restart.
_RESTARTS = 2**20
_BREAKDOWNS = (ArithmeticError, np.linalg.LinAlgError)

log = logging.getLogger("asktell.search")


@part("guard")
class _Life(NamedTuple):
    number: int = 0
    generations: int = 0  # of the earlier lives
    restarts: int = 0


class Guard:
    """Wraps an optimizer. Each life has its own seed, and ignores the earlier lives' trials."""

    def __init__(self, build: Callable[[Problem], Optimizer], problem: Problem) -> None:
        self._build = build
        self._problem = problem
        self.first = build(problem)
        self._latest = (0, self.first)

    def start(self, state: State) -> None:
        state.put(_Life())
        self.first.start(state)

    def optimizer(self, state: State) -> Optimizer:
        number, (built, optimizer) = state.get(_Life).number, self._latest
        if number != built:
            seed = derive_state(self._problem.seed, number) if number else self._problem.seed
            optimizer = self._build(self._problem._replace(seed=seed))
            self._latest = (number, optimizer)
        return optimizer

    def ask(self, state: State, count: int, out: int) -> Batch:
        batch = self.optimizer(state).ask(state, count, out)
        if not np.isfinite(batch.points).all():
            self._begin_again(state)
            batch = self.optimizer(state).ask(state, count, out)
        if state.get(_Life).number:
            return batch._replace(tags=batch.tags + self._offset(state))
        return batch

    def tell(self, state: State, results: Results, out: int) -> None:
        if state.get(_Life).number:
            tags = results.tags - self._offset(state)
            results = select(results._replace(tags=tags), tags[:, 0] >= 0)
        if len(results.losses) == 0:
            return
        optimizer = self.optimizer(state)
        try:
            optimizer.tell(state, results, out)
            sound = np.isfinite(optimizer.progress(state).spread)
        except _BREAKDOWNS:
            sound = False
        if not sound:
            self._begin_again(state)

    def release(self, state: State, tags: Integers) -> None:
        tags = tags - self._offset(state)
        if (current := tags[:, 0] >= 0).any():
            self.optimizer(state).release(state, tags[current])

    def recommend(self, state: State) -> Floats:
        return np.nan_to_num(self.optimizer(state).recommend(state))

    def progress(self, state: State) -> Progress:
        life, progress = state.get(_Life), self.optimizer(state).progress(state)
        if not life.number:
            return progress
        return progress._replace(
            generation=life.generations + progress.generation,
            restarts=life.restarts + progress.restarts,
            restart_reason=progress.restart_reason or "numerical breakdown",
        )

    def _offset(self, state: State) -> Integers:
        life = state.get(_Life)
        return np.array([life.number * _RESTARTS, life.generations, 0, 0])

    def _begin_again(self, state: State) -> None:
        log.warning("A search's numbers broke down; it starts afresh and keeps its trials.")
        progress = self.progress(state)
        state.put(_Life(state.get(_Life).number + 1, progress.generation, progress.restarts + 1))
        self.optimizer(state).start(state)
