"""Distances from a tile of rows, laid across the lanes, to four centres at a time.

A distance is one chain of fused multiply-adds over the differences, in column order, so it does not
depend on the tile's height, on the row's place in it, or on the device.
"""

from typing import Any, NamedTuple

import numpy as np

from asktell_kernels._cache_lines import LINE_BYTES, prefetch
from asktell_kernels._compile import inline
from asktell_kernels._kmeans.lanes import (
    LANE_BYTES,
    fma,
    helper,
    if_less,
    item_bytes,
    load,
    magnitude,
    root,
    splat,
    store,
)
from asktell_kernels._kmeans.quads import gather, transpose_quad
from asktell_kernels._scalar import scalar

BLOCK = 1024  # rows that are listed, searched and recorded together


class Scratch(NamedTuple):
    """One thread's working memory."""

    ids: Any  # (BLOCK,) the rows to search
    starts: Any  # (BLOCK + 2 lanes,) their flat indices; the spare ones are only prefetched
    tile: Any  # (width, lanes)
    labels: Any  # (BLOCK,) a search's results, all as floats: the nearest centre,
    near: Any  # (BLOCK,) the distance to it,
    far: Any  # (BLOCK,) and the distance to the second nearest


@scalar
def lay_out(count: int, scratch: Scratch) -> int:
    """Prepare the first `count` ids for `fill_tile`, and return the number of tiles.

    The last tile's spare lanes repeat the last row.
    """
    width, lanes = scratch.tile.shape
    tiles = (count + lanes - 1) // lanes
    for place in range(count, tiles * lanes):
        scratch.ids[place] = scratch.ids[count - 1]
    for place in range(tiles * lanes):
        scratch.starts[place] = scratch.ids[place] * width
    return tiles


@scalar
def fill_tile(x: Any, starts: Any, first: int, tile: Any) -> None:
    """Lay the rows from `starts[first]` on across the lanes."""
    width = len(tile)
    if width >= 4:
        for quad in range((width + 3) // 4):
            transpose_quad(x, starts, first, min(4 * quad, width - 4), tile)
    else:
        for column in range(width):
            store(tile, column, gather(x, starts, first, column))


@scalar
def fetch_ahead(x: Any, starts: Any, first: int, line: int) -> None:
    """Ask for one cache line of each row of the tile after next, while this one computes."""
    if LINE_BYTES * line < x.shape[1] * x.itemsize:
        size, base = item_bytes(x), np.intp(x.ctypes.data) + LINE_BYTES * line
        for lane in range(LANE_BYTES // size):
            prefetch(base + size * starts[np.uintp(first + 2 * LANE_BYTES // size + lane)])


@scalar
def _add_square(total: Any, values: Any, center: float) -> Any:
    difference = values - splat(center, values)
    return fma(difference, difference, total)


@scalar
def four_squared(tile: Any, centers: Any, j: int) -> Any:
    """The squared distances to centres j to j + 3."""
    a = b = c = d = splat(0, load(tile, 0))
    p, q, r, s = four_rows(centers, j)
    for column in range(len(tile)):
        values = load(tile, column)
        a, b = _add_square(a, values, p[column]), _add_square(b, values, q[column])
        c, d = _add_square(c, values, r[column]), _add_square(d, values, s[column])
    return a, b, c, d


@scalar
def _four_manhattan(tile: Any, centers: Any, j: int) -> Any:
    a = b = c = d = splat(0, load(tile, 0))
    p, q, r, s = four_rows(centers, j)
    for column in range(len(tile)):
        values = load(tile, column)
        a = a + magnitude(values - splat(p[column], a))
        b = b + magnitude(values - splat(q[column], a))
        c = c + magnitude(values - splat(r[column], a))
        d = d + magnitude(values - splat(s[column], a))
    return a, b, c, d


@inline
def four_rows(array: Any, j: int) -> Any:
    return (
        array[np.uintp(j)],
        array[np.uintp(j + 1)],
        array[np.uintp(j + 2)],
        array[np.uintp(j + 3)],
    )


@scalar
def _rank(score: Any, j: int, label: Any, least: Any, second: Any) -> Any:
    """Fold centre j's score into the running best two. A tie keeps the earlier centre."""
    loser = if_less(least, score, score, least)
    return (
        if_less(score, least, splat(j, label), label),
        if_less(score, least, score, least),
        if_less(loser, second, loser, second),
    )


@scalar
def rank_four(scores: Any, j: int, label: Any, least: Any, second: Any) -> Any:
    label, least, second = _rank(scores[0], j, label, least, second)
    label, least, second = _rank(scores[1], j + 1, label, least, second)
    label, least, second = _rank(scores[2], j + 2, label, least, second)
    return _rank(scores[3], j + 3, label, least, second)


@helper
def search(x: Any, count: int, centers: Any, manhattan: bool, scratch: Scratch) -> None:
    """Search for the first `count` rows in `scratch.ids`. The distances are not squared.

    `centers` is padded with rows of infinity to a multiple of four.
    """
    _, starts, tile, labels, near, far = scratch
    for t in range(lay_out(count, scratch)):
        first = t * tile.shape[1]
        fill_tile(x, starts, first, tile)
        label = splat(0, load(tile, 0))
        least = second = splat(np.inf, label)
        for group in range(len(centers) // 4):
            fetch_ahead(x, starts, first, group)
            j = 4 * group
            four = (
                _four_manhattan(tile, centers, j) if manhattan else four_squared(tile, centers, j)
            )
            label, least, second = rank_four(four, j, label, least, second)
        store(labels, first, label)
        store(near, first, least if manhattan else root(least))
        store(far, first, second if manhattan else root(second))
