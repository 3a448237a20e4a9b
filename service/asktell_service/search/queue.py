"""Points that are asked before any of the optimizer's: the start, and those that users post."""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.state import State, part
from asktell_service.search.records import QUEUED, own_tags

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


def start(state: State) -> None:
    state.put(_Ends(0, 0))


def length(state: State) -> int:
    ends = state.get(_Ends)
    return ends.tail - ends.head


def append(state: State, values: Floats) -> None:
    ends = state.get(_Ends)
    for index, row in enumerate(values, ends.tail):
        state.put(_Point(row.copy()), index)
    state.put(ends._replace(tail=ends.tail + len(values)))


def take(state: State, most: int) -> tuple[Floats, Integers]:
    """The values and tags of up to `most` points from a queue that is not empty."""
    ends = state.get(_Ends)
    indices = range(ends.head, min(ends.head + most, ends.tail))
    points = [state.get(_Point, index) for index in indices]
    for index in indices:
        state.drop(_Point, index)
    state.put(ends._replace(head=indices.stop))
    tags = own_tags(QUEUED, len(points))
    tags[:, _ATTEMPT_COLUMN] = [point.attempts + 1 for point in points]
    return np.array([point.values for point in points]), tags


def put_back(state: State, values: Floats, tags: Integers) -> None:
    """Return expired points to the front, in their order."""
    for row, attempts in zip(values[::-1], tags[::-1, _ATTEMPT_COLUMN].tolist(), strict=True):
        if attempts < _ATTEMPTS:
            ends = state.get(_Ends)
            state.put(_Point(row.copy(), attempts), ends.head - 1)
            state.put(ends._replace(head=ends.head - 1))
