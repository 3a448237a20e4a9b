"""One assignment of all rows: which kernel suits it, and the tally that the chunks add to."""

from typing import Any

import numpy as np

from asktell_kernels._kmeans.rows import Floats, Method, Tally
from asktell_kernels.cuda._arrays import ceil_div
from asktell_kernels.cuda._backend import download, launch, resident_blocks, upload, xp
from asktell_kernels.cuda._kmeans.assign import assign, sums_fit_shared
from asktell_kernels.cuda._kmeans.screen import Screen, screen_pays
from asktell_kernels.cuda._kmeans.tiles import MANHATTAN, SQUARED, tiling_for


def copies_of(size: int) -> int:
    """How many copies to keep of totals that threads add to. They stay within the L2 cache."""
    return min(max(1, (1 << 17) // size), 256)


class Step:
    def __init__(self, centers: Floats, method: Method, rows: int) -> None:
        k, width = centers.shape
        self._boxes, self._centers = method == "boxes", upload(centers)
        self._host_centers = centers
        self._tiling = tiling_for(centers.dtype, k, width)
        screened = not self._boxes and screen_pays(rows, width, k)
        self._screen = Screen(centers, self._centers) if screened else None
        self._shared = not self._boxes and sums_fit_shared(centers.dtype, self._tiling, k, width)
        copies = 1 if self._shared else copies_of(centers.size)
        self._counts = xp.zeros((copies, k + 1), np.int64)
        if self._boxes:
            self._totals = xp.full((copies, 2, k, width), np.inf, centers.dtype)
            self._totals[:, 1] = -np.inf
        else:
            self._totals = xp.zeros((copies, k, width))

    def add(self, x: Any, labels: Any, scratch: Any) -> None:
        """Label a chunk's rows and tally them. `scratch` has a float for each."""
        if self._screen is None:
            self._launch(x, labels)
            return
        self._screen.assign(x, labels, scratch, self._totals, self._counts)
        doubtful, most = xp.flatnonzero(scratch), ceil_div(len(x), 8)  # copied at once
        for first in range(0, len(doubtful), most):
            rows = doubtful[first : first + most]
            settled = labels[rows]
            self._launch(x[rows], settled)
            labels[rows] = settled

    def tally(self) -> Tally:
        counts, totals = download(self._counts).sum(axis=0), self._totals
        found = Tally(int(counts[-1]), counts[:-1])
        if self._boxes:
            mins, maxs = totals[:, 0].min(axis=0), totals[:, 1].max(axis=0)
            return found._replace(mins=download(mins), maxs=download(maxs))
        sums = download(totals.sum(axis=0) if len(totals) > 1 else totals)
        sums = sums.reshape(self._host_centers.shape)
        if self._host_centers.dtype == np.float32:
            sums -= found.counts[:, None] * self._host_centers
        return found._replace(sums=sums)

    def _launch(self, x: Any, labels: Any) -> None:
        metric = MANHATTAN if self._boxes else SQUARED
        kernel = assign(x.dtype.type, self._tiling, metric, self._shared)
        blocks = min(ceil_div(len(x), self._tiling.rows), resident_blocks())
        sizes, copies = (*x.shape, len(self._centers)), len(self._counts)
        launch(
            kernel, blocks, (x, self._centers), sizes, labels, self._totals, self._counts, copies
        )
