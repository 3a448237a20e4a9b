"""Rows on the GPU, for the K-means driver."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._device import is_on_gpu
from asktell_kernels._kmeans.checks import checked_rows, table_type, within_range
from asktell_kernels._kmeans.rows import Floats, Method, Tally
from asktell_kernels.cuda._arrays import ceil_div, on_gpu
from asktell_kernels.cuda._backend import BLOCK, download, launch, upload, xp
from asktell_kernels.cuda._kmeans import passes
from asktell_kernels.cuda._kmeans.chunks import Chunks
from asktell_kernels.cuda._kmeans.seeding import Seeding
from asktell_kernels.cuda._kmeans.step import Step, copies_of
from asktell_kernels.cuda._kmeans.tiles import tiling_for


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
        self._chunks = Chunks(x)
        self._seeding = Seeding(self._chunks)

    def take(self, indices: NDArray[np.int64]) -> Floats:
        return download(self._x[upload(indices)]) if is_on_gpu(self._x) else self._x[indices]

    def subset(self, indices: NDArray[np.int64]) -> "GpuRows":
        return GpuRows(self.take(indices))

    def labels(self) -> Any:
        if is_on_gpu(self._x):
            return self._chunks.kept[0].labels
        parts = [chunk.labels for chunk in self._chunks]
        return np.concatenate([download(part) if is_on_gpu(part) else part for part in parts])

    def assign(self, centers: Floats, method: Method) -> Tally:
        step = Step(centers, method, self.shape[0])
        for _, x, labels, distances in self._chunks.visit("labels"):
            step.add(x, labels, distances)
        return step.tally()

    def utilities(self, centers: Floats) -> NDArray[np.float64]:
        k, uploaded, tiling = len(centers), upload(centers), tiling_for(self.dtype, *centers.shape)
        kernel, totals = passes.utilities(self._real, tiling), xp.zeros((copies_of(k), k))
        for _, x, _, _ in self._chunks.visit():
            blocks = ceil_div(len(x), tiling.rows)
            launch(kernel, blocks, x, uploaded, (*x.shape, k), totals, len(totals))
        return download(totals.sum(axis=0))

    def measure(self, centers: Floats) -> NDArray[np.float64]:
        k, uploaded = len(centers), upload(centers)
        totals = xp.zeros((copies_of(k), k))
        self._seeding.forget()
        for _, x, labels, distances in self._chunks.visit("labels", "distances"):
            arguments = (x, uploaded, (*x.shape, k), labels, distances, totals, len(totals))
            launch(passes.measure, ceil_div(len(x), BLOCK), *arguments)
        return download(totals.sum(axis=0))

    def approach(self, center: Floats, first: bool) -> float:
        return self._seeding.approach(center, first)

    def costs(self, candidates: Floats) -> NDArray[np.float64]:
        return self._seeding.costs(candidates)

    def draw(self, targets: NDArray[np.float64]) -> NDArray[np.int64]:
        return self._seeding.draw(targets)

    def farthest(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        self._seeding.catch_up()
        rows, distances = [], []
        for chunk in self._chunks:
            values = on_gpu(chunk.distances)
            best = xp.argsort(-values, kind="stable")[:count]
            rows.append(chunk.first + download(best))
            distances.append(download(values[best]))
        order = np.argsort(-np.concatenate(distances), kind="stable")[:count]
        return np.concatenate(rows)[order], np.concatenate(distances, dtype=np.float64)[order]
