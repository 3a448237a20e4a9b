"""In a small discrete space with no noise, no combination is worth evaluating twice."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.state import State, part
from asktell_service.space import Space
from asktell_service.space.combinations import combinations

MOST_CELLS = 2**16
_BITS = 62  # of the number that stands for a combination

Marks = NDArray[np.bool_]


@part("grid")
class _Cells(NamedTuple):
    """One bit for each combination."""

    taken: NDArray[np.uint8]  # out on lease, or done
    done: NDArray[np.uint8]


def grid_of(space: Space) -> "Grid | None":
    """None unless the space is small."""
    levels = space.box.levels
    if space.size > _BITS or (levels > MOST_CELLS).any():
        return None
    if not (space.sums or space.conditions):
        return Grid(space, None) if math.prod(levels.tolist()) <= MOST_CELLS else None
    allowed = combinations(space, MOST_CELLS) if math.prod(levels.tolist()) < 2**_BITS else None
    return None if allowed is None else Grid(space, allowed)


class Grid:
    """A cell is a combination of rungs, one on each coordinate's ladder of values.

    Where only some rows of values are `allowed`, only those have a cell.
    """

    def __init__(self, space: Space, allowed: Floats | None) -> None:
        self._space = space
        by_column = {each.columns.start: each for each in space.parameters.values()}
        self._ladders = [by_column[column].ladder() for column in space.columns]
        self._shape = [len(ladder) for ladder in self._ladders]
        self._allowed = None if allowed is None else np.unique(self._numbers(allowed))
        self._size = math.prod(self._shape) if self._allowed is None else self._allowed.size
        self._coordinates = [self._ladder_coordinates(j) for j in range(space.size)]

    def start(self, state: State) -> None:
        nothing = np.zeros(self._size, bool)
        self._write(state, nothing, nothing)

    def left(self, state: State) -> int:
        """How many combinations are neither out nor done."""
        return self._size - int(np.bitwise_count(state.get(_Cells).taken).sum())

    def exhausted(self, state: State) -> bool:
        return int(np.bitwise_count(state.get(_Cells).done).sum()) == self._size

    def is_taken(self, state: State, values: Floats) -> Marks:
        cells = self._cells(values)
        return (state.get(_Cells).taken[cells // 8] >> (7 - cells % 8)) % 2 == 1

    def claim(self, state: State, points: Floats) -> Floats:
        """Take the points' cells. A point whose cell is taken moves to the nearest free one."""
        taken, done = self._read(state)
        points = points.copy()
        for i, cell in enumerate(self._cells(self._space.values(points))):
            if taken[cell]:
                cell = self._nearest_free(points[i], taken)
                number = cell if self._allowed is None else self._allowed[cell]
                rungs = np.unravel_index(number, self._shape)
                points[i] = [each[k] for each, k in zip(self._coordinates, rungs, strict=True)]
            taken[cell] = True
        self._write(state, taken, done)
        return points

    def mark(self, state: State, values: Floats, *, finished: bool) -> None:
        taken, done = self._read(state)
        cells = self._cells(values)
        taken[cells] = True
        done[cells] |= finished
        self._write(state, taken, done)

    def release(self, state: State, values: Floats) -> None:
        taken, done = self._read(state)
        cells = self._cells(values)
        taken[cells] = done[cells]
        self._write(state, taken, done)

    def _cells(self, values: Floats) -> Integers:
        numbers = self._numbers(values)
        return numbers if self._allowed is None else self._allowed.searchsorted(numbers)

    @functools.cached_property
    def _allowed_rungs(self) -> list[NDArray[np.uint16]]:
        assert self._allowed is not None
        return [each.astype(np.uint16) for each in np.unravel_index(self._allowed, self._shape)]

    def _numbers(self, values: Floats) -> Integers:
        cells = np.zeros(len(values), np.int64)
        for column, ladder in zip(self._space.columns, self._ladders, strict=True):
            # Between the rungs, so that a last digit cannot move a value to another cell.
            borders = (ladder[1:] + ladder[:-1]) / 2
            cells = cells * len(ladder) + np.searchsorted(borders, values[:, column])
        return cells

    def _nearest_free(self, point: Floats, taken: Marks) -> np.intp:
        point = self._space.snap(point[None])[0]
        gaps = [
            1.0 * (rungs != here) if unordered else np.minimum(np.abs(rungs - here), 1e100) ** 2
            for rungs, here, unordered in zip(
                self._coordinates, point, self._space.categories, strict=True
            )
        ]
        if self._allowed is None:
            distances = functools.reduce(lambda sums, gap: np.add.outer(sums, gap).ravel(), gaps)
        else:
            distances = sum(map(np.take, gaps, self._allowed_rungs))
        return np.where(taken, np.inf, distances).argmin()

    def _ladder_coordinates(self, j: int) -> Floats:
        values = np.repeat(self._space.defaults[None], self._shape[j], axis=0)
        values[:, self._space.columns[j]] = self._ladders[j]
        return self._space.points(values)[:, j]

    def _read(self, state: State) -> tuple[Marks, Marks]:
        taken, done = (np.unpackbits(bits, count=self._size) for bits in state.get(_Cells))
        return taken.view(bool), done.view(bool)

    @staticmethod
    def _write(state: State, taken: Marks, done: Marks) -> None:
        state.put(_Cells(np.packbits(taken), np.packbits(done)))
