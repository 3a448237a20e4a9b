"""The results that wait for their generation to fill."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.state import State, part


@part("cma.arrivals")
class Arrivals(NamedTuple):
    """Stored once per tell, so that a request never rewrites the points of an earlier one."""

    points: Floats
    losses: Floats
    violations: Floats
    generations: Integers  # in which each was drawn

    def rows(self, which: slice | np.ndarray) -> "Arrivals":
        return Arrivals._make(column[which] for column in self)

    def since(self, generation: int) -> "Arrivals":
        if min(self.generations.tolist(), default=generation) >= generation:
            return self
        return self.rows(self.generations >= generation)


@part("cma.pool")
class Pool(NamedTuple):
    results: int = 0
    parts: int = 0


def fill(state: State, arrivals: Arrivals, population: int) -> list[Arrivals]:
    """The generations that the waiting results and these fill. The rest waits on."""
    waiting, count = state.get(Pool).results, arrivals.losses.size
    if (waiting, count) == (0, population):
        return [arrivals]
    generations = []
    if waiting + count >= population:
        arrivals = merge([*drain(state), arrivals])
        end = (waiting + count) // population * population
        generations = [arrivals.rows(slice(i, i + population)) for i in range(0, end, population)]
        arrivals = arrivals.rows(slice(end, None))
    if arrivals.losses.size:
        pool = state.get(Pool)
        state.put(arrivals, pool.parts)
        state.put(Pool(pool.results + arrivals.losses.size, pool.parts + 1))
    return generations


def clear(state: State) -> None:
    for index in range(state.get(Pool).parts if state.has(Pool) else 0):
        state.drop(Arrivals, index)
    state.put(Pool())


def drain(state: State) -> list[Arrivals]:
    """Empty the pool and return what it held, oldest first."""
    held = [state.get(Arrivals, index) for index in range(state.get(Pool).parts)]
    clear(state)
    return held


def merge(parts: Sequence[Arrivals]) -> Arrivals:
    if len(parts) == 1:
        return parts[0]
    return Arrivals(*(np.concatenate(column) for column in zip(*parts, strict=True)))
