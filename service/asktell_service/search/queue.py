"""Points that are asked before any of the optimizer's: the start, and those that users post."""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Budget, Floats, Pending
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State, part
from asktell_service.search import parent_results
from asktell_service.search.grid import Grid
from asktell_service.search.guard import Guard
from asktell_service.search.repeats import note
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
    """A source of given points, first in and first out. The optimizer learns their results.

    Without `repeats`, no point is queued twice, and none is asked that the `grid` has had.
    """

    name = "queue"

    def __init__(self, optimizer: Guard, grid: Grid | None, *, repeats: bool) -> None:
        self._optimizer = optimizer
        self._grid = grid
        self._repeats = repeats

    def start(self, state: State) -> None:
        state.put(_Ends(0, 0))

    def length(self, state: State) -> int:
        ends = state.get(_Ends)
        return ends.tail - ends.head

    def append(self, state: State, values: Floats) -> int:
        """Returns how many of the rows were queued."""
        if self._grid and len(values):
            values = values[~self._grid.is_taken(state, values)]
        if not self._repeats:
            values = values[[note(state, row, seen=True) for row in values]]
        ends = state.get(_Ends)
        for index, row in enumerate(values, ends.tail):
            state.put(_Point(row.copy()), index)
        state.put(ends._replace(tail=ends.tail + len(values)))
        return len(values)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Proposal | None:
        points: list[_Point] = []
        head, tail = state.get(_Ends)
        while head < tail and len(points) < count:
            point = state.get(_Point, head)
            state.drop(_Point, head)
            state.put(_Ends(head := head + 1, tail))
            if not (self._grid and self._grid.is_taken(state, point.values[None])[0]):
                points.append(point)
        if not points:
            return None
        tags = blank_tags(len(points))
        tags[:, _ATTEMPT_COLUMN] = [point.attempts + 1 for point in points]
        return Proposal(np.array([point.values for point in points]), tags)

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        for row in trials.values[scores.loss == np.inf]:
            note(state, row, seen=False)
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
            else:
                note(state, row, seen=False)
