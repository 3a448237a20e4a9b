"""The results that wait for their generation to fill."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.state import State, part

NOT_DRAWN = -1


@part("cma.arrivals")
class Arrivals(NamedTuple):
    """Stored once per tell, so that a request never rewrites the points of an earlier one."""

    points: Floats
    losses: Floats
    violations: Floats
    generations: Integers  # in which each was drawn, or NOT_DRAWN

    def rows(self, which: slice | np.ndarray) -> "Arrivals":
        return Arrivals(*(column[which] for column in self))


@part("cma.pool")
class Pool(NamedTuple):
    results: int = 0
    parts: int = 0


def add(state: State, arrivals: Arrivals) -> None:
    if arrivals.losses.size:
        pool = state.get(Pool)
        state.put(arrivals, pool.parts)
        state.put(Pool(pool.results + arrivals.losses.size, pool.parts + 1))


def drain(state: State) -> list[Arrivals]:
    """Empty the pool and return what it held, oldest first."""
    held = [state.get(Arrivals, index) for index in range(state.get(Pool).parts)]
    if held:
        for index in range(len(held)):
            state.drop(Arrivals, index)
        state.put(Pool())
    return held


def merge(parts: Sequence[Arrivals]) -> Arrivals:
    if len(parts) == 1:
        return parts[0]
    return Arrivals(*(np.concatenate(column) for column in zip(*parts, strict=True)))
