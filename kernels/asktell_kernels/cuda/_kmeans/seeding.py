"""Each row's distance from its nearest centre, while k-means++ adds centres.

A centre takes one pass over the rows. The pass that weighs its candidates totals the distances by
tile for each of them, which is enough to draw the next ones. The winner then lowers the rows' own
distances in the next pass, and before that only in the tiles that are drawn.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._kmeans.cpu import locate
from asktell_kernels._kmeans.rows import Floats
from asktell_kernels.cuda._arrays import ceil_div, on_gpu
from asktell_kernels.cuda._backend import download, launch, upload, xp
from asktell_kernels.cuda._kmeans import passes
from asktell_kernels.cuda._kmeans.chunks import Chunks
from asktell_kernels.cuda._kmeans.tiles import tiling_for


class Seeding:
    """`approach`, `costs` and `draw` of `Rows`."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, x = chunks, chunks.kept[0].x
        tiling = tiling_for(x.dtype, 1, 1)
        self._kernel, self._tile_rows = passes.lower(x.dtype.type, tiling), tiling.rows
        self._nowhere = np.full((1, x.shape[1]), np.inf, x.dtype)
        self._chunk_tiles = ceil_div(len(x), tiling.rows)
        self._tiles = sum(ceil_div(len(chunk.x), tiling.rows) for chunk in chunks)
        self._totals = np.zeros(0)  # by tile
        self.forget()

    def forget(self) -> None:
        """The distances are about to be set anew."""
        self._waiting = self._nowhere  # the centre that has yet to lower them
        self._weighed: dict[bytes, NDArray[np.float64]] = {}  # the last candidates' totals

    def catch_up(self) -> None:
        """Bring every row's distance up to date."""
        if self._waiting is not self._nowhere:
            self._weigh(self._nowhere[:0])

    def approach(self, center: Floats, first: bool) -> float:
        if first:
            self.forget()
            for chunk in self._chunks:
                chunk.distances.fill(np.inf)
        if center.tobytes() not in self._weighed:
            self.costs(center[None])
        self._totals, self._weighed = self._weighed[center.tobytes()], {}
        self._waiting = center[None].copy()
        return float(self._totals.sum())

    def costs(self, candidates: Floats) -> NDArray[np.float64]:
        totals = self._weigh(candidates)
        self._weighed = {row.tobytes(): each for row, each in zip(candidates, totals, strict=True)}
        return totals.sum(axis=1)

    def draw(self, targets: NDArray[np.float64]) -> NDArray[np.int64]:
        waiting, unused, rows = upload(self._waiting), xp.empty(1), []
        for target in targets:
            number, rest = locate(self._totals, target)
            chunk, tile = divmod(number, self._chunk_tiles)
            first, x, _, distances = self._chunks[chunk].part(
                tile * self._tile_rows, self._tile_rows
            )
            distances = on_gpu(distances)
            self._lower(on_gpu(x), waiting, distances, unused)
            rows.append(first + locate(download(distances), rest)[0])
        return np.array(rows, np.int64)

    def _weigh(self, candidates: Floats) -> NDArray[np.float64]:
        """(candidates, tiles)"""
        centers = upload(np.concatenate([self._waiting, candidates]))
        totals = xp.empty((self._tiles, len(centers)))
        for first, x, _, distances in self._chunks.visit("distances"):
            tile = first // len(self._chunks[0].x) * self._chunk_tiles
            self._lower(x, centers, distances, totals[tile:])
        self._waiting = self._nowhere
        return download(xp.ascontiguousarray(totals.T[1:]))

    def _lower(self, x: Any, centers: Any, distances: Any, totals: Any) -> None:
        blocks = ceil_div(len(x), self._tile_rows)
        launch(self._kernel, blocks, x, centers, (*x.shape, len(centers)), distances, totals)
