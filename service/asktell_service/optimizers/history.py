"""Rows that a search keeps, stored in blocks so that a tell rewrites only the last block."""

from typing import Any, Generic, NamedTuple

import numpy as np

from asktell_service.optimizers.state import Part, State, part

_BLOCK = 16  # rows


@part("history")
class _Extent(NamedTuple):
    """The rows kept, counted from the first ever appended. `first` begins a block."""

    first: int = 0
    end: int = 0


class History(Generic[Part]):
    """The latest `capacity` rows, or up to a block more, of a part whose fields are all arrays.

    `name` is stored; it and `kind` belong to this history alone. A matrix may have any number
    of columns in each call: narrow ones are padded with NaN.
    """

    def __init__(self, name: str, kind: type[Part], capacity: int) -> None:
        self._name: Any = name
        self._kind, self._capacity = kind, capacity

    def length(self, state: State) -> int:
        first, end = self._extent(state)
        return end - first

    def append(self, state: State, rows: Part) -> None:
        first, end = self._extent(state)
        rows = self._select(rows, slice(-self._capacity, None))
        block, filled = divmod(end, _BLOCK)
        end += len(rows[0])
        if filled:
            rows = self.join([state.get(self._kind, block), rows])
        for index, row in enumerate(range(0, len(rows[0]), _BLOCK), block):
            state.put(self._select(rows, slice(row, row + _BLOCK)), index)
        while end - first - _BLOCK >= self._capacity:
            state.drop(self._kind, first // _BLOCK)
            first += _BLOCK
        state.put(_Extent(first, end), self._name)

    def read(self, state: State) -> Part | None:
        """All rows, oldest first; None if there are none."""
        blocks = [state.get(self._kind, index) for index in self._blocks(state)]
        return self.join(blocks) if blocks else None

    def clear(self, state: State) -> None:
        for index in self._blocks(state):
            state.drop(self._kind, index)
        state.drop(_Extent, self._name)

    def _extent(self, state: State) -> _Extent:
        return state.get(_Extent, self._name) if state.has(_Extent, self._name) else _Extent()

    def _blocks(self, state: State) -> range:
        first, end = self._extent(state)
        return range(first // _BLOCK, -(-end // _BLOCK))

    def _select(self, rows: Part, which: slice) -> Part:
        return self._kind(*(column[which].copy() for column in rows))

    def join(self, blocks: list[Part]) -> Part:
        return self._kind(*map(_stack, zip(*blocks, strict=True)))


def _stack(pieces: tuple[np.ndarray, ...]) -> np.ndarray:
    if len({piece.shape[1:] for piece in pieces}) == 1:
        return np.concatenate(pieces)
    width = max(piece.shape[1] for piece in pieces)
    gaps = [((0, 0), (0, width - piece.shape[1])) for piece in pieces]
    pairs = zip(pieces, gaps, strict=True)
    return np.concatenate([np.pad(piece, gap, constant_values=np.nan) for piece, gap in pairs])
