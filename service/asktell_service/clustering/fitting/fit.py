"""Running K-means on prepared rows: here, on the GPU or on Dask's workers."""

import contextlib
import functools
import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from asktell_kernels import select_from
from asktell_kernels.clustering import (
    Clustering,
    Options,
    Rows,
    derive_state,
    fit,
    gpu_pays,
    open_rows,
)
from asktell_service.clustering.features.mapping import Part
from asktell_service.clustering.features.prepare import Prepared
from asktell_service.clustering.fitting.choose_k import WEAK_SILHOUETTE, best_k, score_each_k
from asktell_service.clustering.fitting.extremes import clusters_of, find_extremes
from asktell_service.clustering.fitting.series import Timeline
from asktell_service.clustering.progress import Progress
from asktell_service.clustering.shapes import ClusteringRequest, Score
from asktell_service.clustering.source import SharedSource, Source
from asktell_service.errors import Invalid, TooLarge
from asktell_service.readers.parallel import in_parallel
from asktell_service.settings import Settings

Device = Literal["cpu", "cuda", "dask"]

_DASK_PIECE_BYTES = 2**24

_on_gpu = threading.Lock()  # a job plans with all the memory that the card has free


class Fitted(NamedTuple):
    found: Clustering  # numbered by size
    sizes: list[int]
    device: Device
    scores: list[Score] | None
    matrix: np.ndarray | None  # the rows as clustered, unless only Dask's workers held them
    warnings: list[str]
    extreme_clusters: list[int]


class Fitting(NamedTuple):
    settings: Settings
    request: ClusteringRequest
    source: Source
    prepared: Prepared
    timeline: Timeline | None
    progress: Progress

    def run(self) -> Fitted:
        request, timeline = self.request, self.timeline
        in_place = self.settings.dask and isinstance(self.source, SharedSource) and not timeline
        matrix = None if in_place else self._load()
        k, scores = self._fixed_k(), None
        device = self._device(k or 8)
        with self._open(matrix, device) as rows:
            extremes = find_extremes(rows)
            if k is None:
                found, scores = self._fit_auto(rows, extremes)
            else:
                found = fit(rows, k, self._options(k), self.progress.stage("clustering"))
        warnings = [*found.warnings, *_doubts(scores)]
        del rows  # with its labels and distances
        centers = len(found.centers)
        if timeline and request.smooth and matrix is not None:
            found = timeline.steady(found, matrix, request.smooth)
        found, sizes = _number_by_size(found)
        if len(sizes) < centers:
            warnings.append(f"Only {len(sizes)} of the {centers} clusters kept any rows.")
        apart = clusters_of(extremes, found.labels)
        return Fitted(found, sizes, device, scores, matrix, warnings, apart)

    def _fit_auto(self, rows: Rows, extremes: np.ndarray) -> tuple[Clustering, list[Score]]:
        """The other rows choose k. Clusters that the extreme ones take come on top of it."""
        limit = self.settings.limits.k
        tick = self.progress.stage("choosing k")
        scores = score_each_k(rows, extremes, self._options(2), limit, tick)
        tick, extra = self.progress.stage("clustering"), 0
        while True:
            k = best_k(scores) + extra
            found = fit(rows, k, self._options(k), tick)
            if len(clusters_of(extremes, found.labels)) <= extra or k >= limit:
                return found, [each.model_copy(update={"k": each.k + extra}) for each in scores]
            extra += 1

    @property
    def _shape(self) -> tuple[int, int]:
        return self.prepared.rows, len(self.prepared.features.names)

    def _fixed_k(self) -> int | None:
        init, (rows, width) = self.request.init, self._shape
        k = len(init) if isinstance(init, list) else self.request.k
        if k == "auto":
            return None
        if k > rows:
            raise Invalid(f"k is {k:,}, more than the rows without missing values ({rows:,})")
        if k * width > self.settings.limits.reply_numbers // 10:
            raise TooLarge(f"{k:,} centres of {width:,} columns would make too large a result")
        return k

    def _load(self) -> np.ndarray:
        features, (rows, width) = self.prepared.features, self._shape
        if 4 * rows * width > self.settings.limits.dataset_bytes:
            raise TooLarge(
                f"{rows:,} rows of {width:,} features pass the limit of "
                f"{self.settings.limits.dataset_bytes:,} bytes for a table held in memory"
            )
        matrix = np.empty((rows, width), features.dtype)

        def fill(part: Part) -> Part:
            features.transform(part.batch, part.kept, matrix[part.span])
            return part

        parts = features.parts(self.progress.over("preparing", self.source.batches()))
        for batch, kept, _ in in_parallel(fill, parts):
            if self.timeline:
                self.timeline.add(batch, kept)
        if self.timeline:
            self.timeline.close()
            if self.request.smooth:
                self.timeline.smooth(matrix, self.request.smooth, self.progress.stage("smoothing"))
        return matrix

    def _restarts(self, k: int) -> int:
        return self.request.starts(math.prod(self._shape), k)

    def _options(self, k: int) -> Options:
        request, given = self.request, self.request.init
        init = given if isinstance(given, str) else self.prepared.features.from_user_units(given)
        return Options(
            seed=request.seed if request.seed < 2**32 else derive_state(0, request.seed),
            init=init,
            restarts=self._restarts(k),
            max_iterations=request.max_iterations,
            tolerance=request.tolerance,
            method=request.method,
            # Whoever sets the start or the number of starts gets plain K-means from them.
            escape=given == "kmeans++" and request.restarts is None,
        )

    def _device(self, k: int) -> Device:
        if self.settings.dask:
            return "dask"
        if self.settings.device != "auto":
            return self.settings.device
        itemsize = np.dtype(self.prepared.features.dtype).itemsize
        if _on_gpu.locked():
            return "cpu"
        return "cuda" if gpu_pays(*self._shape, k, self._restarts(k), itemsize) else "cpu"

    @contextlib.contextmanager
    def _open(self, matrix: np.ndarray | None, device: Device) -> Iterator[Rows]:
        if device != "dask":
            with _on_gpu if device == "cuda" else contextlib.nullcontext():
                yield open_rows(matrix, device)
            return
        from asktell_service.clustering.fitting.distributed import (
            open_dask_rows,  # an optional extra
        )

        assert self.settings.dask
        if matrix is None:
            assert isinstance(self.source, SharedSource)
            load = self.prepared.features.load
            loaders = [functools.partial(load, piece) for piece in self.source.pieces()]
        else:
            parts = np.array_split(matrix, 2 + matrix.nbytes // _DASK_PIECE_BYTES)
            loaders = [functools.partial(np.asarray, part) for part in parts]
        with open_dask_rows(self.settings.dask, loaders) as rows:
            yield rows


def _doubts(scores: list[Score] | None) -> list[str]:
    if scores is None:
        return []
    if not scores:
        return ["The rows are too few or too alike to choose k from, so it is 1."]
    best = max(score.silhouette for score in scores)
    weak = f"The rows form no clear groups: the best silhouette is only {best:.2f}."
    return [weak] if best <= WEAK_SILHOUETTE else []


def _number_by_size(found: Clustering) -> tuple[Clustering, list[int]]:
    """The largest first and none empty; equal ones by their centres, so seeds do not matter."""
    sizes = np.bincount(found.labels, minlength=len(found.centers))
    order = np.lexsort((*found.centers.T[::-1], -sizes))
    labels = select_from(np.argsort(order).astype(np.int32), found.labels)
    order = order[sizes[order] > 0]
    mins, maxs = (None if edge is None else edge[order] for edge in (found.mins, found.maxs))
    found = replace(found, labels=labels, centers=found.centers[order], mins=mins, maxs=maxs)
    return found, sizes[order].tolist()
