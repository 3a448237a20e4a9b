"""Rows on the GPU, for the K-means driver. Rows that do not fit go through in chunks."""

import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._device import is_on_gpu
from asktell_kernels._kmeans.checks import checked_rows, table_type, within_range
from asktell_kernels._kmeans.rows import Floats, Method, Tally
from asktell_kernels.cuda._arrays import ceil_div, on_gpu, write_back
from asktell_kernels.cuda._backend import BLOCK, download, free_bytes, launch, release, upload, xp
from asktell_kernels.cuda._kmeans import passes
from asktell_kernels.cuda._kmeans.step import Step, copies_of
from asktell_kernels.cuda._kmeans.tiles import tiling_for

_USABLE = 0.8  # of the free memory; the rest is for centres and totals
_SCRATCH_BYTES = 48  # a row: its label, and the sort in `farthest`
_CHUNKS_THAT_FIT, _CHUNKS_KEPT = 8, 5  # the others leave room for those passing through


class Chunk(NamedTuple):
    """Neighbouring rows and their state, all on the GPU or all on the host."""

    first: int
    x: Any
    labels: Any
    distances: Any


def open_rows(x: Any) -> "GpuRows":
    if not is_on_gpu(x):
        return GpuRows(checked_rows(x))
    x = on_gpu(x, table_type(x, "x"))
    return GpuRows(within_range(x, float(np.max([-float(x.min()), float(x.max())])), "x"))


class GpuRows:
    """`Rows` over a finite, C-contiguous float32 or float64 array, on the host or on the GPU."""

    def __init__(self, x: Any) -> None:
        self._x = x
        self.shape: tuple[int, int] = x.shape
        self.dtype: np.dtype[Any] = x.dtype
        self._real: Any = x.dtype.type
        self._chunks = _split(x)
        if not is_on_gpu(x):
            weakref.finalize(self, _give_back, self._chunks).atexit = False

    def take(self, indices: NDArray[np.int64]) -> Floats:
        return download(self._x[upload(indices)]) if is_on_gpu(self._x) else self._x[indices]

    def subset(self, indices: NDArray[np.int64]) -> "GpuRows":
        return GpuRows(self.take(indices))

    def labels(self) -> Any:
        if is_on_gpu(self._x):
            return self._chunks[0].labels
        parts = [chunk.labels for chunk in self._chunks]
        return np.concatenate([download(part) if is_on_gpu(part) else part for part in parts])

    def assign(self, centers: Floats, method: Method) -> Tally:
        step = Step(centers, method, self.shape[0])
        for _, x, labels, distances in self._visit():
            step.add(x, labels, distances)
        return step.tally()

    def utilities(self, centers: Floats) -> NDArray[np.float64]:
        k, uploaded, tiling = len(centers), upload(centers), tiling_for(self.dtype, *centers.shape)
        kernel, totals = passes.utilities(self._real, tiling), xp.zeros((copies_of(k), k))
        for _, x, _, _ in self._visit():
            blocks = ceil_div(len(x), tiling.rows)
            launch(kernel, blocks, x, uploaded, (*x.shape, k), totals, len(totals))
        return download(totals.sum(axis=0))

    def measure(self, centers: Floats) -> NDArray[np.float64]:
        k, uploaded = len(centers), upload(centers)
        totals = xp.zeros((copies_of(k), k))
        for _, x, labels, distances in self._visit():
            arguments = (x, uploaded, (*x.shape, k), labels, distances, totals, len(totals))
            launch(passes.measure, ceil_div(len(x), BLOCK), *arguments)
        return download(totals.sum(axis=0))

    def approach(self, center: Floats, first: bool) -> float:
        if first:
            for chunk in self._chunks:
                chunk.distances.fill(np.inf)
        return float(self._lower(center.reshape(1, -1), keep=True)[0])

    def costs(self, candidates: Floats) -> NDArray[np.float64]:
        return self._lower(candidates, keep=False)

    def draw(self, targets: NDArray[np.float64]) -> NDArray[np.int64]:
        rows, last_weighted = np.full(len(targets), -1), 0
        for chunk in self._chunks:
            totals = xp.cumsum(on_gpu(chunk.distances), dtype=np.float64)
            total = float(totals[-1])
            wanted = np.append(targets, np.nextafter(total, 0))
            found = download(xp.searchsorted(totals, upload(wanted), side="right"))
            here = (rows < 0) & (found[:-1] < len(totals))
            rows[here] = chunk.first + found[:-1][here]
            last_weighted = chunk.first + found[-1] if total > 0 else last_weighted
            targets = targets - total
        return np.where(rows < 0, last_weighted, rows)

    def farthest(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        rows, distances = [], []
        for chunk in self._chunks:
            values = on_gpu(chunk.distances)
            best = xp.argsort(-values, kind="stable")[:count]
            rows.append(chunk.first + download(best))
            distances.append(download(values[best]))
        order = np.argsort(-np.concatenate(distances), kind="stable")[:count]
        return np.concatenate(rows)[order], np.concatenate(distances, dtype=np.float64)[order]

    def _lower(self, candidates: Floats, keep: bool) -> NDArray[np.float64]:
        k, uploaded, tiling = len(candidates), upload(candidates), tiling_for(self.dtype, 1, 1)
        costs = np.zeros(k)
        for _, x, _, distances in self._visit():
            totals = xp.empty((ceil_div(len(x), tiling.rows), k))
            arguments = (x, uploaded, (*x.shape, k), distances, totals, int(keep))
            launch(passes.lower(self._real, tiling), len(totals), *arguments)
            costs += download(totals.sum(axis=0))
        return costs

    def _visit(self) -> Iterator[Chunk]:
        """Each chunk on the GPU in turn. One that lives on the host gets its new state back."""
        for chunk in self._chunks:
            if is_on_gpu(chunk.x):
                yield chunk
                continue
            visitor = Chunk(chunk.first, *map(upload, chunk[1:]))
            yield visitor
            write_back(chunk.labels, visitor.labels)
            write_back(chunk.distances, visitor.distances)


def passing_share(rows: int, width: int, itemsize: int) -> float:
    """The share of a table in host memory that each pass would have to upload anew."""
    return max(0, 1 - _CHUNKS_KEPT * _chunk_rows(rows, width, itemsize) / rows)


def _chunk_rows(rows: int, width: int, itemsize: int) -> int:
    fitting = int(_USABLE * free_bytes()) // ((width + 1) * itemsize + _SCRATCH_BYTES)
    return rows if rows <= fitting else max(1, fitting // _CHUNKS_THAT_FIT)


def _give_back(chunks: list[Chunk]) -> None:
    """An idle server must not keep the memory of its largest job from other processes."""
    chunks.clear()
    release()


def _split(x: Any) -> list[Chunk]:
    """One chunk on the GPU if that fits. Else many, of which only the first few stay there."""
    size = len(x) if is_on_gpu(x) else _chunk_rows(len(x), x.shape[1], x.itemsize)
    chunks = []
    for first in range(0, len(x), size):
        rows, library = x[first : first + size], np
        if first < _CHUNKS_KEPT * size:
            rows, library = on_gpu(rows), xp
        state = library.zeros(len(rows), np.int32), library.zeros(len(rows), x.dtype)
        chunks.append(Chunk(first, rows, *state))
    return chunks
