"""A quicker search for wide rows: rule centres out in int16, and check the close calls exactly.

Rows and centres are moved by a common origin and each is scaled to the length `_LENGTH`, so an int32
holds their dot product. Adding its greatest rounding error gives a true lower bound on each squared
distance, and the labels are those that the plain search finds.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._compile import exact_kernel
from asktell_kernels._kmeans.lanes import (
    FEATURES,
    add_products,
    fma,
    if_less,
    load,
    pack,
    root,
    splat,
    store,
    to_floats,
)
from asktell_kernels._kmeans.tiles import FAR, LABEL, NEAR, fill_tile, rank
from asktell_kernels._scalar import muladd, scalar

_LENGTH = 32000.0
_TINY = 1e-30  # added to a squared length, so that a row at the origin has a scale


class Screen(NamedTuple):
    """The centres in int16, padded to a multiple of four with some that no row is near."""

    origin: NDArray[Any]  # (width,)
    pairs: NDArray[np.int32]  # (centres, ⌈width / 2⌉)
    factors: NDArray[Any]  # (centres,) −2 |c| / length²
    squares: NDArray[Any]  # (centres,) |c|², rounded down by the margin
    error: int  # of an integer dot product, at most
    margin: float  # for all float rounding, relative to |x|² + |c|²


def screen_pays(width: int, k: int) -> bool:
    """Only x86 multiplies int16 faster than floats, and a row must repay its conversion."""
    return "+avx2" in FEATURES and 12 <= width <= 16384 and k >= 24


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
    j0, j1, j2, j3 = np.uintp(j), np.uintp(j + 1), np.uintp(j + 2), np.uintp(j + 3)
    for p in range(len(pairs)):
        a, b = add_products(a, pairs, p, codes[j0, p]), add_products(b, pairs, p, codes[j1, p])
        c, d = add_products(c, pairs, p, codes[j2, p]), add_products(d, pairs, p, codes[j3, p])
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


@exact_kernel
def screened_search(
    x: Any,
    ids: Any,
    tiles: int,
    centers: Any,
    screen: Screen,
    tile: Any,
    pairs: Any,
    scores: Any,
    found: Any,
) -> None:
    """As `search`, but NEAR is an upper bound and FAR a lower bound."""
    origin, codes, factors, squares, error, margin = screen
    labels, near, far = found[LABEL], found[NEAR], found[FAR]
    for t in range(tiles):
        fill_tile(x, ids, t * tile.shape[1], tile)
        square = _encode_tile(tile, origin, pairs)
        length = root(square)
        label = zero = splat(0, square)
        least = second = splat(np.inf, zero)
        start = splat(error, pack(zero, zero))
        for group in range(len(codes) // 4):
            j = 4 * group
            a, b, c, d = _four_products(pairs, codes, j, start)
            label, least, second = rank(
                _score(a, length, j, factors, squares, scores), j, label, least, second
            )
            label, least, second = rank(
                _score(b, length, j + 1, factors, squares, scores), j + 1, label, least, second
            )
            label, least, second = rank(
                _score(c, length, j + 2, factors, squares, scores), j + 2, label, least, second
            )
            label, least, second = rank(
                _score(d, length, j + 3, factors, squares, scores), j + 3, label, least, second
            )
        store(labels, t, label)
        store(near, t, least)
        store(far, t, second)
        store(tile, 0, length)
        for lane in range(tile.shape[1]):
            j, size = np.uintp(np.int32(labels[t, lane])), tile[0, lane]
            limit = (
                near[t, lane]
                - 2 * error * factors[j] * size
                + 3 * margin * (squares[j] + size * size)
            )
            near[t, lane] = limit
            if far[t, lane] <= limit:
                labels[t, lane] = _settle(
                    x, ids[t * tile.shape[1] + lane], centers, scores, lane, limit
                )
        lower = fma(square, splat(1 - margin, zero), load(far, t))
        store(far, t, root(if_less(lower, zero, zero, lower)))
        store(near, t, root(load(near, t) + square))


@scalar
def _settle(x: Any, i: int, centers: Any, scores: Any, lane: int, limit: float) -> int:
    """The nearest of the centres whose score is within `limit`."""
    label, least = 0, np.inf
    for j in range(len(scores)):
        if scores[j, lane] <= limit:
            distance = x.dtype.type(0)
            for column in range(x.shape[1]):
                difference = x[i, column] - centers[j, column]
                distance = muladd(difference, difference, distance)
            if distance < least:
                label, least = j, distance
    return label
