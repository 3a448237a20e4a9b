"""Rows in this machine's memory. Beside them it keeps a label and one float a row."""

import math
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._kmeans import passes
from asktell_kernels._kmeans.lanes import LANE_BYTES, aligned
from asktell_kernels._kmeans.passes import Bounds, Partials
from asktell_kernels._kmeans.rows import Floats, Method, Tally
from asktell_kernels._kmeans.screen import make_screen, screen_pays, with_workspace
from asktell_kernels._kmeans.tiles import BLOCK, Scratch
from asktell_kernels._threads import run_queue

_MOST_PARTS = 64
_GAP = 32  # numbers between two parts' results, so that threads never write to one cache line
_HAND_OVER = 1 << 18  # what waking one thread costs its caller, in numbers read


class _Assignment(NamedTuple):
    centers: Floats
    method: Method
    tally: Tally


class CpuRows:
    """`Rows` over a finite, C-contiguous float32 or float64 array, which is never copied."""

    def __init__(self, x: Floats) -> None:
        self._x = x.view(np.ndarray)
        self._x.flags.writeable = False  # or Numba would compile a version for each
        self.shape: tuple[int, int] = x.shape
        self.dtype: np.dtype[Any] = x.dtype
        self._lanes = LANE_BYTES // x.itemsize
        self._labels = np.zeros(len(x), np.int32)
        # After `assign` these are the rows' slack, after other calls their distances.
        self._tiled = np.zeros(_round_up(len(x), self._lanes), x.dtype)
        self._values = self._tiled[: len(x)]
        self._last: _Assignment | None = None  # what the slack refers to
        self._partial_sums = np.zeros((0, 0, 0))  # kept at zero: fresh pages cost more than a pass
        self._part_totals = np.zeros(0)  # of the distances, for `draw`
        self._local = threading.local()

    def take(self, indices: NDArray[np.int64]) -> Floats:
        return self._x[indices]

    def subset(self, indices: NDArray[np.int64]) -> "CpuRows":
        return CpuRows(self.take(indices))

    def labels(self) -> NDArray[np.int32]:
        return self._labels

    def distances(self) -> Floats:
        return self._values

    def assign(self, centers: Floats, method: Method) -> Tally:
        last, self._last = self._last, None
        if last and (last.method, last.centers.shape) != (method, centers.shape):
            last = None
        partials = self._partials(centers)
        changed = self._relabel(centers, method, last, partials)
        if method == "boxes":
            tally = self._boxes(changed, len(centers))
        elif last and changed:
            tally = _carried(last, centers, _drained(changed, partials))
        else:  # also once the labels have settled, which clears the rounding that was carried
            self._run(passes.add_rows, len(centers), self._x, self._labels, partials)
            tally = _drained(changed, partials)
        self._last = _Assignment(centers.copy(), method, tally)
        return tally

    def measure(self, centers: Floats) -> NDArray[np.float64]:
        self._last, k = None, len(centers)
        totals, exact = np.zeros(self._per_part(k)), centers.astype(np.float64)
        self._run(passes.measure, k, self._x, self._labels, exact, self._values, totals)
        return totals.sum(axis=0)[:k]

    def approach(self, center: Floats, first: bool) -> float:
        self._last = None
        if first:
            self._values[:] = np.inf
        self._part_totals = self._try(center.reshape(1, -1), keep=True)[:, 0]
        return float(self._part_totals.sum())

    def costs(self, candidates: Floats) -> NDArray[np.float64]:
        return self._try(candidates, keep=False).sum(axis=0)[: len(candidates)]

    def draw(self, targets: NDArray[np.float64]) -> NDArray[np.int64]:
        size, rows = self._part_size(1), []
        for target in targets:
            part, rest = locate(self._part_totals, target)
            rows.append(part * size + locate(self._values[part * size :][:size], rest)[0])
        return np.array(rows, np.int64)

    def farthest(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        spans = range(0, len(self._x), 1 << 18)  # in spans, to need little memory
        rows = np.concatenate(
            [a + greatest(self._values[a : a + spans.step], count) for a in spans]
        )
        rows = rows[greatest(self._values[rows], count)]
        return rows, self._values[rows].astype(np.float64)

    def utilities(self, centers: Floats) -> NDArray[np.float64]:
        k, padded = len(centers), _padded(centers)
        totals = np.zeros(self._per_part(k))
        self._run(self._with_scratch(passes.utilities), k, self._x, padded, totals)
        return totals.sum(axis=0)[:k]

    def _relabel(
        self, centers: Floats, method: Method, last: _Assignment | None, partials: Partials
    ) -> int:
        (k, width), boxes = centers.shape, method == "boxes"
        margin = (width + 8) * np.finfo(self.dtype).eps
        drift = _drift(last, centers) if last else np.full(self._labels.max() + 1, np.inf)
        bounds = Bounds(
            self._tiled, (drift * (1 + margin)).astype(self.dtype), 1 - margin, 1 + margin
        )
        changed = np.zeros(self._part_count(k), np.int64)
        screen = make_screen(centers, self._middle) if not boxes and screen_pays(width, k) else None
        given = (self._x, _padded(centers), boxes, bounds)
        written = (self._labels, changed, last is not None and not boxes, partials)

        def work(queue: np.ndarray, size: int) -> None:
            own = screen and with_workspace(screen)
            passes.relabel(queue, size, self._scratch(), own, *given, *written)

        self._run(work, k)
        return int(changed.sum())

    def _boxes(self, changed: int, k: int) -> Tally:
        width = self.shape[1]
        mins = np.full((*self._per_part(k, width), width), np.inf, self.dtype)
        maxs, counts = -mins, np.zeros(self._per_part(k), np.int64)
        self._run(passes.widen_boxes, k, self._x, self._labels, mins, maxs, counts)
        return Tally(changed, counts.sum(0)[:k], mins=mins.min(0)[:k], maxs=maxs.max(0)[:k])

    def _try(self, candidates: Floats, keep: bool) -> NDArray[np.float64]:
        padded = _padded(candidates)
        totals = aligned((self._part_count(1), len(padded), self._lanes), np.float64)
        args = (self._x, padded, keep, self._tiled, totals)
        self._run(self._with_scratch(passes.try_centers), 1, *args)
        return totals.sum(axis=2)

    @cached_property
    def _middle(self) -> Floats:
        """A point among the rows, outliers or not. Only speed depends on it."""
        sample = np.sort(self._x[:: len(self._x) // 256 + 1], axis=0)
        tail = len(sample) // 16
        return sample[tail : len(sample) - tail].mean(axis=0)

    def _part_size(self, k: int) -> int:
        """Enough rows to dwarf a part's k partial results."""
        return _round_up(max(len(self._x) // _MOST_PARTS, 8 * k), BLOCK)

    def _part_count(self, k: int) -> int:
        return -(-len(self._x) // self._part_size(k))

    def _per_part(self, k: int, width: int = 1) -> tuple[int, int]:
        """Room for each part's k results of `width` numbers, and a gap before the next part's."""
        return self._part_count(k), k + -(-_GAP // width)

    def _run(self, loop: Callable[..., None], k: int, *args: Any) -> None:
        """Run one of `passes` on as many threads as it is worth."""
        # With t threads a pass takes work / t + t hand-overs, which is least at this root.
        worth = math.isqrt(self._x.size * (1 + k // 16) // _HAND_OVER)
        threads = max(1, min(self._part_count(k), worth))
        run_queue(lambda queue: loop(queue, self._part_size(k), *args), threads)

    def _partials(self, centers: Floats) -> Partials:
        k, width = centers.shape
        shape = (*self._per_part(k, width), _round_up(width, 4))
        if self._partial_sums.shape != shape:
            self._partial_sums = aligned(shape, np.float64)
        counts = np.zeros(self._per_part(k), np.int64)
        return Partials(centers.astype(np.float64), self._partial_sums, counts)

    def _with_scratch(self, loop: Callable[..., None]) -> Callable[..., None]:
        return lambda queue, size, *args: loop(queue, size, self._scratch(), *args)

    def _scratch(self) -> Scratch:
        """The calling thread's. It is kept, as threads that allocate queue for the GIL."""
        if not hasattr(self._local, "scratch"):
            ids, starts = np.empty(BLOCK, np.intp), np.zeros(BLOCK + 2 * self._lanes, np.intp)
            tile = aligned((self.shape[1], self._lanes), self.dtype)
            self._local.scratch = Scratch(ids, starts, tile, *aligned((3, BLOCK), self.dtype))
        return self._local.scratch


def locate(weights: Floats, target: float) -> tuple[int, float]:
    """Where the running total first exceeds `target`, and how much of the target is left there."""
    totals = np.cumsum(weights, dtype=np.float64)
    last = totals.searchsorted(totals[-1])
    index = int(min(totals.searchsorted(target, side="right"), last))
    return index, target - totals[index - 1] if index else target


def greatest(values: Floats, count: int) -> NDArray[np.int64]:
    """The places of the `count` greatest values, greatest first, and the earliest on a tie."""
    cut = max(len(values) - count, 0)
    places = np.flatnonzero(values >= np.partition(values, cut)[cut])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def _drift(last: _Assignment, centers: Floats) -> NDArray[np.float64]:
    """By label: how far that centre moved, plus the farthest that any other did."""
    steps = np.subtract(centers, last.centers, dtype=np.float64)
    moves = np.linalg.norm(steps, 1 if last.method == "boxes" else 2, axis=1)
    farthest = moves.argmax()
    others = np.full_like(moves, moves[farthest])
    others[farthest] = np.sort(moves)[-2] if len(moves) > 1 else 0
    # Squares underflow at distances below the last term, so no slack that small is trusted.
    return moves + others + math.sqrt(centers.shape[1] * np.finfo(centers.dtype).tiny)


def _drained(changed: int, partials: Partials) -> Tally:
    """Add up the parts, in order, and leave their sums at zero."""
    k, width = partials.anchors.shape
    sums = partials.sums.sum(axis=0)[:k]
    partials.sums.fill(0)
    if width > 4 and width % 4:  # the last four slots repeat some columns
        sums = np.hstack([sums[:, :-4], sums[:, -(width % 4) :]])
    return Tally(changed, partials.counts.sum(axis=0)[:k], sums[:, :width])


def _carried(last: _Assignment, centers: Floats, moves: Tally) -> Tally:
    """The last tally, about the new centres, with the rows that moved."""
    assert last.tally.sums is not None
    assert moves.sums is not None
    steps = np.subtract(centers, last.centers, dtype=np.float64)
    sums = last.tally.sums - last.tally.counts[:, None] * steps + moves.sums
    return Tally(moves.changed, last.tally.counts + moves.counts, sums)


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _padded(centers: Floats) -> Floats:
    padded = np.full((_round_up(len(centers), 4), centers.shape[1]), np.inf, centers.dtype)
    padded[: len(centers)] = centers
    return padded
