"""Where a table's rows and their state lie. Those that do not fit on the card pass through it."""

import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from asktell_kernels._device import is_on_gpu
from asktell_kernels.cuda._arrays import on_gpu
from asktell_kernels.cuda._backend import Channel, free_bytes, pin, release, xp

State = Literal["labels", "distances"]

_USABLE = 0.9  # of the free memory; the rest is for centres and totals
_SCRATCH_BYTES = 48  # for each row of one chunk: the sort in `farthest`
_CHUNKS_THAT_FIT, _CHUNKS_KEPT = 24, 21  # two more are passing through, and one is for copies


class Chunk(NamedTuple):
    """Neighbouring rows and their state, all on the GPU or all on the host."""

    first: int
    x: Any
    labels: Any
    distances: Any

    def part(self, start: int, size: int) -> "Chunk":
        return Chunk(self.first + start, *(array[start : start + size] for array in self[1:]))


class Chunks:
    """One chunk on the GPU if that fits. Else many, of which the first few stay there.

    The others stay in the host's memory, with its pages locked. They take turns at two slots on the
    card, so that one is copied while the kernels work on another.
    """

    def __init__(self, x: Any) -> None:
        size = len(x) if is_on_gpu(x) else _chunk_rows(len(x), x.shape[1], x.itemsize)
        kept = min(len(x), _CHUNKS_KEPT * size)
        self.kept = [_chunk(a, on_gpu(x[a : a + size]), xp) for a in range(0, kept, size)]
        rest = _chunk(kept, x[kept:], np)
        self.passing = [rest.part(start, size) for start in range(0, len(rest.x), size)]
        self._slots = [
            (Channel(), _chunk(0, xp.empty((size, x.shape[1]), x.dtype), xp))
            for _ in self.passing[:2]
        ]
        if not is_on_gpu(x):
            unpins = [pin(array) for array in rest[1:] if array.size]
            weakref.finalize(self, _give_back, self.kept, self._slots, unpins).atexit = False

    def __iter__(self) -> Iterator[Chunk]:
        """The chunks in order, where they lie."""
        return itertools.chain(self.kept, self.passing)

    def __getitem__(self, number: int) -> Chunk:
        return [*self][number]

    def visit(self, *state: State) -> Iterator[Chunk]:
        """Each chunk on the GPU, in no set order. Only the `state` named is there, and is kept."""
        turns = itertools.zip_longest(self._pass_through(state), self.kept)
        return (chunk for turn in turns for chunk in turn if chunk)

    def _pass_through(self, state: tuple[State, ...]) -> Iterator[Chunk]:
        def send(turn: int) -> None:
            channel, slot = self._slots[turn % 2]
            for chunk, name in itertools.product(self.passing[turn : turn + 1], ("x", *state)):
                channel.send(getattr(chunk, name), getattr(slot, name)[: len(chunk.x)])

        for turn, (channel, _) in enumerate(self._slots):
            channel.after_kernels()
            send(turn)
        for turn, chunk in enumerate(self.passing):
            channel, slot = self._slots[turn % 2]
            visitor = slot.part(0, len(chunk.x))._replace(first=chunk.first)
            channel.before_kernels()
            yield visitor
            channel.after_kernels()
            for name in state:
                channel.fetch(getattr(visitor, name), getattr(chunk, name))
            send(turn + 2)
        for channel, _ in self._slots:
            channel.finish()


def passing_share(rows: int, width: int, itemsize: int) -> float:
    """The share of a table in host memory that each pass would have to upload anew."""
    return max(0, 1 - _CHUNKS_KEPT * _chunk_rows(rows, width, itemsize) / rows)


def _chunk_rows(rows: int, width: int, itemsize: int) -> int:
    usable, row_bytes = int(_USABLE * free_bytes()), (width + 1) * itemsize + 4
    if rows * (row_bytes + row_bytes // 8 + _SCRATCH_BYTES) <= usable:
        return rows
    return max(1, usable // (_CHUNKS_THAT_FIT * row_bytes + _SCRATCH_BYTES))


def _chunk(first: int, x: Any, library: Any) -> Chunk:
    return Chunk(first, x, library.zeros(len(x), np.int32), library.zeros(len(x), x.dtype))


def _give_back(
    kept: list[Chunk], slots: list[tuple[Channel, Chunk]], unpins: list[Callable[[], None]]
) -> None:
    """An idle server must not keep the memory of its largest job from other processes."""
    for channel in [channel for channel, _ in slots]:
        channel.finish()  # a pass that failed may have left copies under way
    for unpin in unpins:
        unpin()
    kept.clear()
    slots.clear()
    release()
