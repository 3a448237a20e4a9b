"""Points that are asked before any of the optimizer's: the start, and those that users post."""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Budget, Floats, Pending
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State, part
from asktell_service.search import parent_results
from asktell_service.search.guard import Guard
from asktell_service.search.source import Proposal, Trials, blank_tags

# A point that kills every worker that takes it must not hold the search up for ever.
_ATTEMPTS = 3
_ATTEMPT_COLUMN = 2


@part("queue")
class _Ends(NamedTuple):
    head: int
    tail: int


@part("queue.point")
class _Point(NamedTuple):
    values: Floats
    attempts: int = 0


class Queue:
    """A source of given points, first in and first out. The optimizer learns their results."""

    name = "queue"

    def __init__(self, optimizer: Guard) -> None:
        self._optimizer = optimizer

    def start(self, state: State) -> None:
        state.put(_Ends(0, 0))

    def length(self, state: State) -> int:
        ends = state.get(_Ends)
        return ends.tail - ends.head

    def append(self, state: State, values: Floats) -> None:
        ends = state.get(_Ends)
        for index, row in enumerate(values, ends.tail):
            state.put(_Point(row.copy()), index)
        state.put(ends._replace(tail=ends.tail + len(values)))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Proposal | None:
        ends = state.get(_Ends)
        if not (indices := range(ends.head, min(ends.head + count, ends.tail))):
            return None
        points = [state.get(_Point, index) for index in indices]
        for index in indices:
            state.drop(_Point, index)
        state.put(ends._replace(head=indices.stop))
        tags = blank_tags(len(points))
        tags[:, _ATTEMPT_COLUMN] = [point.attempts + 1 for point in points]
        return Proposal(np.array([point.values for point in points]), tags)

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        self._optimizer.learn(state, trials.points, scores)
        parent_results.confirm(state, self._optimizer, trials.points, scores)

    def release(self, state: State, trials: Trials) -> None:
        """Return the points to the front, in their order."""
        made = trials.tags[::-1, _ATTEMPT_COLUMN].tolist()
        for row, attempts in zip(trials.values[::-1], made, strict=True):
            if attempts < _ATTEMPTS:
                ends = state.get(_Ends)
                state.put(_Point(row.copy(), attempts), ends.head - 1)
                state.put(ends._replace(head=ends.head - 1))
