"""A quicker search for wide rows: rule centres out in int16, and check the close calls exactly.

Rows and centres are moved by a common origin and each is scaled to the length `_LENGTH`, so an
int32 holds their dot product. Adding its greatest rounding error gives a true lower bound on each
squared distance, and the labels are those that the plain search finds.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._compile import exact_kernel
from asktell_kernels._kmeans.lanes import (
    FEATURES,
    LANE_BYTES,
    add_products,
    aligned,
    fma,
    helper,
    if_less,
    load,
    pack,
    pick,
    root,
    splat,
    store,
    to_floats,
    where_less,
)
from asktell_kernels._kmeans.tiles import (
    Scratch,
    fetch_ahead,
    fill_tile,
    four_rows,
    lay_out,
    rank_four,
)
from asktell_kernels._scalar import muladd, scalar

_LENGTH = 32000.0
_TINY = 1e-30  # added to a squared length, so that a row at the origin has a scale


class Screen(NamedTuple):
    """The centres in int16, padded to a multiple of four, and one thread's workspace."""

    origin: Any  # (width,)
    codes: Any  # (centres, ⌈width / 2⌉) int32, each a pair of int16
    factors: Any  # (centres,) −2 |c| / length²
    squares: Any  # (centres,) |c|², rounded down by the margin
    error: int  # of an integer dot product, at most
    margin: float  # for all float rounding, relative to |x|² + |c|²
    pairs: Any = None  # (⌈width / 2⌉, lanes) int32: a tile in int16
    scores: Any = None  # (centres, lanes)


def screen_pays(width: int, k: int) -> bool:
    """Only x86 multiplies int16 faster than floats, and a row must repay its conversion."""
    return "+avx2" in FEATURES and 16 <= width <= 16384 and k >= 32


def make_screen(centers: NDArray[Any], origin: NDArray[Any]) -> Screen:
    k, width = centers.shape
    padded = -(-k // 4) * 4
    codes = np.zeros((padded, width + width % 2), np.int16)
    factors, squares = np.zeros(padded, centers.dtype), np.full(padded, np.inf, centers.dtype)
    margin = (2 * width + 32) * float(np.finfo(centers.dtype).eps)
    _encode_centers(centers, origin, margin, codes, factors, squares)
    # Each vector is off by at most √width / 2, and a little more from the float that was rounded.
    error = math.ceil(1.02 * _LENGTH * math.sqrt(width) + width)
    return Screen(origin, codes.view(np.int32), factors, squares, error, margin)


def with_workspace(screen: Screen) -> Screen:
    (centers, pairs), dtype = screen.codes.shape, screen.origin.dtype
    lanes = LANE_BYTES // dtype.itemsize
    return screen._replace(
        pairs=aligned((pairs, lanes), np.int32, np.empty),
        scores=aligned((centers, lanes), dtype, np.empty),
    )


@exact_kernel
def _encode_centers(
    centers: Any, origin: Any, margin: float, codes: Any, factors: Any, squares: Any
) -> None:
    for j in range(len(centers)):
        square = _TINY
        for column in range(origin.size):
            square += (np.float64(centers[j, column]) - origin[column]) ** 2
        scale = _LENGTH / math.sqrt(square)
        for column in range(origin.size):
            codes[j, column] = np.rint((np.float64(centers[j, column]) - origin[column]) * scale)
        factors[j], squares[j] = -2 / (_LENGTH * scale), square * (1 - margin)


@scalar
def _encode_tile(tile: Any, origin: Any, pairs: Any) -> Any:
    """Fill `pairs` with the tile's rows in int16, and return their squared lengths."""
    width = len(tile)
    even = odd = zero = splat(0, load(tile, 0))
    for column in range(width):
        values = load(tile, column) - splat(origin[column], zero)
        store(tile, column, values)
        even, odd = odd, fma(values, values, even)
    square = even + odd + splat(_TINY, zero)
    scale = splat(_LENGTH, zero) / root(square)
    for p in range(len(pairs)):
        # An odd width repeats the last column, against a zero in the centres.
        store(
            pairs, p, pack(load(tile, 2 * p) * scale, load(tile, min(2 * p + 1, width - 1)) * scale)
        )
    return square


@scalar
def _four_products(pairs: Any, codes: Any, j: int, start: Any) -> Any:
    a = b = c = d = start
    p, q, r, s = four_rows(codes, j)
    for i in range(len(pairs)):
        a, b = add_products(a, pairs, i, p[i]), add_products(b, pairs, i, q[i])
        c, d = add_products(c, pairs, i, r[i]), add_products(d, pairs, i, s[i])
    return a, b, c, d


@scalar
def _score(product: Any, length: Any, j: int, factors: Any, squares: Any, scores: Any) -> Any:
    """Keep and return a lower bound on |c|² − 2 x·c."""
    at = np.uintp(j)
    score = fma(
        to_floats(product, length) * length, splat(factors[at], length), splat(squares[at], length)
    )
    store(scores, j, score)
    return score


@scalar
def _rank_tile(x: Any, starts: Any, first: int, length: Any, screen: Screen) -> Any:
    """The centre with the least score, that score, and the second least."""
    _, codes, factors, squares, error, _, pairs, scores = screen
    label = splat(0, length)
    least = second = splat(np.inf, length)
    start = splat(error, pack(label, label))
    for group in range(len(codes) // 4):
        fetch_ahead(x, starts, first, group)
        j = 4 * group
        a, b, c, d = _four_products(pairs, codes, j, start)
        four = (
            _score(a, length, j, factors, squares, scores),
            _score(b, length, j + 1, factors, squares, scores),
            _score(c, length, j + 2, factors, squares, scores),
            _score(d, length, j + 3, factors, squares, scores),
        )
        label, least, second = rank_four(four, j, label, least, second)
    return label, least, second


@helper
def screened_search(x: Any, count: int, centers: Any, screen: Screen, scratch: Scratch) -> None:
    """As `search`, but `near` is an upper bound and `far` a lower bound."""
    _, starts, tile, labels, near, far = scratch
    origin, _, factors, squares, error, margin, pairs, scores = screen
    for t in range(lay_out(count, scratch)):
        first = t * tile.shape[1]
        fill_tile(x, starts, first, tile)
        square = _encode_tile(tile, origin, pairs)
        length, zero = root(square), splat(0, square)
        label, least, second = _rank_tile(x, starts, first, length, screen)
        # The winner's score, with its errors the other way, is an upper bound.
        rounding = splat(-2 * error, zero) * length * pick(factors, label)
        limit = least + fma(splat(3 * margin, zero), pick(squares, label) + square, rounding)
        store(labels, first, label)
        if where_less(second, limit):
            store(near, first, limit)
            store(far, first, second)
            for place in range(first, first + tile.shape[1]):
                if far[place] < near[place]:
                    row = x[starts[place] // x.shape[1]]
                    labels[place] = _settle(row, centers, scores, place - first, near[place])
        lower = fma(square, splat(1 - margin, zero), second)
        store(far, first, root(if_less(lower, zero, zero, lower)))
        store(near, first, root(limit + square))


@scalar
def _settle(row: Any, centers: Any, scores: Any, lane: int, limit: float) -> int:
    """The nearest of the centres whose score is within `limit`."""
    label, least = 0, np.inf
    for j in range(len(scores)):
        if scores[j, lane] <= limit:
            distance = row.dtype.type(0)
            for column in range(len(row)):
                difference = row[column] - centers[j, column]
                distance = muladd(difference, difference, distance)
            if distance < least:
                label, least = j, distance
    return label
