"""Distances from a tile of rows, laid across the lanes, to four centres at a time.

A distance is one chain of fused multiply-adds over the differences, in column order, so it does not
depend on the tile's height, on the row's place in it, or on the device.
"""

from typing import Any

import numpy as np

from asktell_kernels._compile import exact_kernel
from asktell_kernels._kmeans.lanes import fma, if_less, load, magnitude, root, splat, store
from asktell_kernels._kmeans.quads import transpose_quad
from asktell_kernels._scalar import scalar

# A search fills these planes of `found`, each with one row for each tile.
LABEL, NEAR, FAR = range(3)


@scalar
def fill_tile(x: Any, ids: Any, first: int, tile: Any) -> None:
    """tile[:, r] = x[ids[first + r]] for every lane r."""
    width = x.shape[1]
    if width >= 4:
        for quad in range((width + 3) // 4):
            transpose_quad(x, ids, first, min(4 * quad, width - 4), tile)
    else:
        for column in range(width):
            for lane in range(tile.shape[1]):
                tile[column, lane] = x[np.uintp(ids[np.uintp(first + lane)]), column]


@scalar
def four_distances(tile: Any, centers: Any, j: int, manhattan: bool) -> Any:
    """Squared or L1 distances to centres j to j + 3."""
    a = b = c = d = splat(0, load(tile, 0))
    j0, j1, j2, j3 = np.uintp(j), np.uintp(j + 1), np.uintp(j + 2), np.uintp(j + 3)
    for column in range(tile.shape[0]):
        values = load(tile, column)
        da, db = values - splat(centers[j0, column], a), values - splat(centers[j1, column], a)
        dc, dd = values - splat(centers[j2, column], a), values - splat(centers[j3, column], a)
        if manhattan:
            a, b, c, d = a + magnitude(da), b + magnitude(db), c + magnitude(dc), d + magnitude(dd)
        else:
            a, b, c, d = fma(da, da, a), fma(db, db, b), fma(dc, dc, c), fma(dd, dd, d)
    return a, b, c, d


@scalar
def rank(score: Any, j: int, label: Any, least: Any, second: Any) -> Any:
    """Fold centre j's score into the running best two. A tie keeps the earlier centre."""
    loser = if_less(least, score, score, least)
    return (
        if_less(score, least, splat(j, label), label),
        if_less(score, least, score, least),
        if_less(loser, second, loser, second),
    )


@exact_kernel
def search(
    x: Any, ids: Any, tiles: int, centers: Any, manhattan: bool, tile: Any, found: Any
) -> None:
    """For the rows `ids`, find the nearest centre and the distances (not squared) to the best two.

    `centers` is padded with rows of infinity to a multiple of four.
    """
    labels, near, far = found[LABEL], found[NEAR], found[FAR]
    for t in range(tiles):
        fill_tile(x, ids, t * tile.shape[1], tile)
        label = splat(0, load(tile, 0))
        least = second = splat(np.inf, label)
        for group in range(len(centers) // 4):
            j = 4 * group
            a, b, c, d = four_distances(tile, centers, j, manhattan)
            label, least, second = rank(a, j, label, least, second)
            label, least, second = rank(b, j + 1, label, least, second)
            label, least, second = rank(c, j + 2, label, least, second)
            label, least, second = rank(d, j + 3, label, least, second)
        store(labels, t, label)
        store(near, t, least if manhattan else root(least))
        store(far, t, second if manhattan else root(second))
