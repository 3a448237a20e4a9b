"""The part of a Dask run that lives on a worker: one chunk of the rows."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from asktell_kernels.clustering import CpuRows, checked_rows, use_threads

Loader = Callable[[], np.ndarray]


class Call(NamedTuple):
    """A method of `Rows` and its arguments. Calls are numbered in the order they are made."""

    number: int
    method: str
    args: tuple[Any, ...]


class Chunk:
    """Rows whose labels and distances are only a cache, so that Dask may lose, move or spill them.

    Each task brings the few earlier calls that the state depends on, and a chunk that has missed
    them makes them first.
    """

    def __init__(self, x: np.ndarray) -> None:
        self.x = np.require(x, requirements=["C", "A"])
        self._rows: CpuRows | None = None
        self._number = 0  # of the last call made
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunk, (self.x,)

    def __sizeof__(self) -> int:
        """Dask spills by this."""
        return self.x.nbytes + (4 + self.x.itemsize) * len(self.x)

    def describe(self) -> tuple[tuple[int, ...], np.dtype]:
        return self.x.shape, self.x.dtype

    def widened(self) -> "Chunk":
        return Chunk(self.x.astype(np.float64, copy=False))

    def run(self, history: Sequence[Call], call: Call) -> Any:
        with self._lock, use_threads(1):  # the worker's own threads take a chunk each
            if self._rows is None or self._number >= call.number:
                self._rows, self._number = CpuRows(self.x), 0
            for step in (*history, call):
                if step.number > self._number:
                    result = getattr(self._rows, step.method)(*step.args)
                    self._number = step.number
            return result


def load(loader: Loader) -> Chunk:
    x = loader()
    return Chunk(checked_rows(x, "the features") if len(x) else x)
