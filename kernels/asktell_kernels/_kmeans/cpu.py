"""Rows in this machine's memory. Beside them it keeps a label and one float a row."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._kmeans import passes
from asktell_kernels._kmeans.lanes import LANE_BYTES
from asktell_kernels._kmeans.passes import BLOCK, Scratch
from asktell_kernels._kmeans.rows import Floats, Method, Tally
from asktell_kernels._kmeans.screen import make_screen, screen_pays
from asktell_kernels._threads import run_queue

_MOST_PARTS = 256
_WORK_PER_THREAD = 1 << 18  # numbers read; for fewer, waking a thread costs more than it saves


class CpuRows:
    """`Rows` over a finite, C-contiguous float32 or float64 array, which is never copied."""

    def __init__(self, x: Floats) -> None:
        self._x = x.view(np.ndarray)
        self._x.flags.writeable = False  # or Numba would compile a version for each
        self.shape: tuple[int, int] = x.shape
        self.dtype: np.dtype[Any] = x.dtype
        self._lanes = LANE_BYTES // x.itemsize
        self._labels = np.zeros(len(x), np.int32)
        # After `assign` this holds each row's slack, after other calls its distance.
        self._tiled = np.zeros((-(-len(x) // self._lanes), self._lanes), x.dtype)
        self._values = self._tiled.reshape(-1)[: len(x)]
        self._assigned: tuple[Floats, Method] | None = None  # what the slack refers to
        self._origin: Floats | None = None
        self._part_totals = np.zeros(0)

    def take(self, indices: NDArray[np.int64]) -> Floats:
        return self._x[indices]

    def subset(self, indices: NDArray[np.int64]) -> "CpuRows":
        return CpuRows(self.take(indices))

    def labels(self) -> NDArray[np.int32]:
        return self._labels

    def distances(self) -> Floats:
        return self._values

    def assign(self, centers: Floats, method: Method) -> Tally:
        k, width = centers.shape
        size, parts = self._parts(k)
        drift, screen, sums, boxes = self._drift(centers, method), None, None, None
        if method == "boxes":
            boxes = np.full((parts, 2, k, width), np.inf, self.dtype)
            boxes[:, 1] = -np.inf
        else:
            sums = np.zeros((parts, k, _round_up(width, 4)))
            if screen_pays(width, k):
                screen = make_screen(centers, self._middle())
        counts, changed = np.zeros((parts, k), np.int64), np.zeros(parts, np.int64)
        given = (self._x, self._labels, self._values, drift, _padded(centers), screen)
        tallies = (centers.astype(np.float64), sums, boxes, counts, changed)
        self._run(lambda queue: passes.assign(queue, size, self._scratch(k), *given, *tallies), k)
        self._assigned = centers.copy(), method
        tally = Tally(int(changed.sum()), counts.sum(axis=0))
        if boxes is not None:
            return tally._replace(mins=boxes[:, 0].min(axis=0), maxs=boxes[:, 1].max(axis=0))
        return tally._replace(sums=_unfolded(np.sum(sums, axis=0), width))

    def measure(self, centers: Floats) -> NDArray[np.float64]:
        size, parts = self._parts(len(centers))
        totals = np.zeros((parts, len(centers)))
        args = (self._x, self._labels, centers.astype(np.float64), self._values, totals)
        self._assigned = None
        self._run(lambda queue: passes.measure(queue, size, *args), 1)
        return totals.sum(axis=0)

    def approach(self, center: Floats, first: bool) -> float:
        self._assigned = None
        if first:
            self._values[:] = np.inf
        self._part_totals = self._try(center.reshape(1, -1), keep=True)[:, 0]
        return float(self._part_totals.sum())

    def costs(self, candidates: Floats) -> NDArray[np.float64]:
        return self._try(candidates, keep=False).sum(axis=0)[: len(candidates)]

    def draw(self, targets: NDArray[np.float64]) -> NDArray[np.int64]:
        size, _ = self._parts(1)
        rows = []
        for target in targets:
            part, rest = locate(self._part_totals, target)
            rows.append(part * size + locate(self._values[part * size :][:size], rest)[0])
        return np.array(rows, np.int64)

    def farthest(self) -> tuple[int, float]:
        row = int(self._values.argmax())
        return row, float(self._values[row])

    def utilities(self, centers: Floats) -> NDArray[np.float64]:
        k = len(centers)
        size, parts = self._parts(k)
        totals = np.zeros((parts, k))
        args = (self._x, _padded(centers), totals)
        self._run(lambda queue: passes.utilities(queue, size, self._scratch(k), *args), k)
        return totals.sum(axis=0)

    def _try(self, candidates: Floats, keep: bool) -> NDArray[np.float64]:
        size, parts = self._parts(1)
        padded = _padded(candidates)
        totals = np.zeros((parts, len(padded)))
        args = (self._x, padded, keep, self._tiled, totals)
        self._run(lambda queue: passes.try_centers(queue, size, self._scratch(1), *args), 1)
        return totals

    def _drift(self, centers: Floats, method: Method) -> Floats:
        """By label, the most slack that the centres' moves since the last assignment can cost."""
        before, same_method = self._assigned or (centers[:0], method)
        if before.shape != centers.shape or same_method != method:
            return np.full(self._labels.max() + 1, np.inf, self.dtype)
        steps = np.subtract(centers, before, dtype=np.float64)
        moves = np.linalg.norm(steps, 1 if method == "boxes" else 2, axis=1)
        farthest = moves.argmax()
        others = np.full_like(moves, moves[farthest])
        others[farthest] = np.delete(moves, farthest).max(initial=0)
        limits = np.finfo(self.dtype)
        margin = 1 + (self.shape[1] + 8) * float(limits.eps)
        # Squares underflow at distances below the last term, so no slack that small is trusted.
        floor = math.sqrt(self.shape[1] * limits.tiny)
        return ((moves + others) * margin + floor).astype(self.dtype)

    def _middle(self) -> Floats:
        """A point among the rows, outliers or not. Only speed depends on it."""
        if self._origin is None:
            sample = np.sort(self._x[:: len(self._x) // 256 + 1], axis=0)
            tail = len(sample) // 16
            self._origin = sample[tail : len(sample) - tail].mean(axis=0)
        return self._origin

    def _parts(self, k: int) -> tuple[int, int]:
        """The rows in a part, enough to dwarf its k partial results, and the number of parts."""
        size = _round_up(max(len(self._x) // _MOST_PARTS, 8 * k, 1), BLOCK)
        return size, -(-len(self._x) // size)

    def _run(self, work: Callable[[np.ndarray], object], k: int) -> None:
        run_queue(work, max(1, self._x.size * (1 + k // 16) // _WORK_PER_THREAD))

    def _scratch(self, k: int) -> Scratch:
        width, lanes = self.shape[1], self._lanes
        return Scratch(
            ids=np.empty(BLOCK + lanes, np.intp),
            tile=_aligned((width, lanes), self.dtype),
            pairs=_aligned(((width + 1) // 2, lanes), np.dtype(np.int32)),
            scores=_aligned((_round_up(k, 4), lanes), self.dtype),
            found=_aligned((3, BLOCK // lanes, lanes), self.dtype),
        )


def locate(weights: Floats, target: float) -> tuple[int, float]:
    """Where the running total first exceeds `target`, and how much of the target is left there."""
    totals = np.cumsum(weights, dtype=np.float64)
    last = totals.searchsorted(totals[-1])
    index = int(min(totals.searchsorted(target, side="right"), last))
    return index, target - totals[index - 1] if index else target


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _padded(centers: Floats) -> Floats:
    padded = np.full((_round_up(len(centers), 4), centers.shape[1]), np.inf, centers.dtype)
    padded[: len(centers)] = centers
    return padded


def _unfolded(sums: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    """Drop the slots that repeat a column, or that hold none."""
    if width < 4 or width % 4 == 0:
        return sums[:, :width]
    return np.hstack([sums[:, :-4], sums[:, -(width % 4) :]])


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An empty array on a cache line: a vector that straddles two loads at half the speed."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory.data, -memory.ctypes.data % 64)
