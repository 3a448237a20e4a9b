"""A Lloyd step on the tensor cores, for the rows whose nearest centre is beyond doubt.

The nearest centre has the least score |c|²/2 − x·c. Rows and centres are moved to the centres' mean
and scaled into float16's range. Each value is then split into a float16 and the float16 of what
that leaves, so three products give x·c to nearly float32's precision. A row whose best two scores
are within the rounding of each other is only marked, for `assign` to settle.

Split values are kept in *bands* of 2 QUAD rows, as `add_products` takes them: for each *step* of
4 QUAD columns, each thread of a warp has four words, two of leading parts and two of remainders.
The table's bands go in pairs, with the leading parts of both together and then their remainders.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from asktell_kernels._kmeans.rows import Floats
from asktell_kernels.cuda._arrays import ceil_div
from asktell_kernels.cuda._backend import (
    BLOCK,
    QUAD,
    WARP,
    add_products,
    advance,
    atomic_add,
    cuda,
    device_function,
    launch,
    load4,
    pack_halves,
    resident_blocks,
    shared_array,
    shuffle,
    store4,
    to_half,
    upload,
    xp,
)
from asktell_kernels.cuda._kmeans.tally import sum_kind, tally_tile
from asktell_kernels.cuda._kmeans.tiles import Tiling, prefetch_rows
from asktell_kernels.cuda._reduce import group_sum

_BAND, _STEP, _WORDS = 2 * QUAD, 4 * QUAD, 4 * WARP  # rows; columns; a band's words for one step
_GROUPS = BLOCK // WARP  # the warps, which share a tile's rows and each take other centres
_ROW_BANDS, _CENTER_BANDS = 8, 4  # that a warp multiplies at once
_ROWS, _CENTERS = _ROW_BANDS * _BAND, _CENTER_BANDS * _BAND * _GROUPS  # of a tile
_DEPTH = _GROUPS * _STEP  # columns in shared memory at once
_TILE_WORDS, _RANKS, _SUMS = _ROWS * _DEPTH, _GROUPS * _ROWS, 2 * _ROW_BANDS * _CENTER_BANDS
_TILING = Tiling(2 * _CENTER_BANDS, _GROUPS, _ROWS, min(32, BLOCK))

_REACH = 1024  # the length to which the farthest centre is scaled, at most
_LONGEST = 60_000.0**2  # squared; a longer row could overflow float16
_EPS = float(np.finfo(np.float32).eps)


def screen_pays(rows: int, width: int, k: int) -> bool:
    """Below these sizes, splitting the rows and a second pass cost more than is saved."""
    return k > 128 and k * width >= 1 << 14 and rows * k * width >= 1 << 34


class Screen:
    """The centres of one Lloyd step, split."""

    def __init__(self, centers: Floats, uploaded: Any) -> None:
        (k, width), self._centers = centers.shape, uploaded
        origin = centers.mean(axis=0)
        moved = centers - origin
        squares = np.einsum("ij,ij->i", moved, moved, dtype=np.float64)
        # The last term stands for what `assign` loses to underflow.
        greatest = squares.max() + float(np.finfo(centers.dtype).tiny) / _EPS
        scale = 2.0 ** math.floor(math.log2(_REACH / math.sqrt(greatest)))
        frame = upload(np.append(origin, centers.dtype.type(scale)))
        tiles = ceil_div(k, _CENTERS)
        offsets = np.full(tiles * _CENTERS + 1, np.inf, np.float32)
        offsets[:k], offsets[-1] = squares * scale * scale / 2, greatest * scale * scale
        split = xp.empty((tiles * _CENTERS, ceil_div(width, _STEP) * _STEP), np.uint32)
        launch(split_centers, len(split) // (BLOCK // QUAD), uploaded, centers.shape, frame, split)
        self._split = frame, upload(offsets), split

    def assign(self, x: Any, labels: Any, doubts: Any, tally: Any, counts: Any) -> None:
        """As the kernel `assign`, but for the rows that it marks in `doubts`."""
        blocks = min(ceil_div(len(x), _ROWS), resident_blocks())
        tables, sizes = (x, self._centers), (*x.shape, len(self._centers))
        written = labels, doubts, tally, counts
        launch(screen(x.dtype.type), blocks, tables, sizes, self._split, written, len(counts))


def split_centers(centers: Any, shape: Any, frame: Any, split: Any) -> None:
    top = (cuda.blockIdx.x * _GROUPS + cuda.threadIdx.x // WARP) * _BAND
    padded = _round_up(shape[1], _STEP)
    _split_band(centers, shape, top, 0, padded, frame, advance(split, top * padded), False)


@functools.cache
def screen(real: Any) -> Callable[..., None]:
    kind, itemsize = sum_kind(real), np.dtype(real).itemsize

    def screen(tables: Any, sizes: Any, split: Any, written: Any, copies: int) -> None:
        (count, width, k), (labels, doubts, tally, counts) = sizes, written
        squares, found = shared_array(_ROWS, np.float32), shared_array(_ROWS, np.int32)
        best = shared_array(_RANKS, np.int32)
        least = shared_array(_RANKS, np.float32)
        second = shared_array(_RANKS, np.float32)
        thread, changed = cuda.threadIdx.x, 0
        for start in range(cuda.blockIdx.x * _ROWS, count, cuda.gridDim.x * _ROWS):
            prefetch_rows(tables[0], sizes, start + cuda.gridDim.x * _ROWS, _ROWS, itemsize)
            _rank(tables[0], sizes, start, split, squares, (best, least, second))
            cuda.syncthreads()
            for place in range(thread, _ROWS, BLOCK):
                row, found[place] = start + place, -1
                if row < count:
                    label, lead = _winner(place, best, least, second)
                    greatest = split[1][_round_up(k, _CENTERS)]
                    sure = _is_sure(lead, squares[place], greatest, _round_up(width, _STEP))
                    doubts[row] = not sure
                    if sure:
                        changed += labels[row] != label
                        labels[row] = found[place] = label
                        atomic_add(counts, thread % copies * (k + 1) + label, 1)
            cuda.syncthreads()
            tally_tile(real, _TILING, kind, tables, sizes, start, found, tally, copies)
        changed = group_sum(changed, WARP)
        if thread % WARP == 0:
            atomic_add(counts, k, changed)

    return screen


@device_function
def _is_sure(lead: Any, square: Any, greatest: Any, width: int) -> bool:
    """Whether the best score's lead exceeds all rounding, given |x|² and the greatest |c|².

    In units of eps (|x|² + |c|²), for two centres: tensor cores may cut a last bit off each term
    and partial sum (Fasi et al., PeerJ Computer Science 7:e330), which makes under 4 a column for
    three products. `assign` rounds by 1 a column. Moving and splitting the values makes under 16.
    """
    return square < _LONGEST and lead > (5 * width + 16) * _EPS * (square + greatest)


@device_function
def _split_band(
    table: Any, shape: Any, top: int, left: int, right: int, frame: Any, band: Any, paired: bool
) -> Any:
    """Split a window of a table, padded with zeros. Returns this thread's share of |x|²."""
    lane, width = cuda.threadIdx.x % WARP, shape[1]
    row, scale, square = top + lane // QUAD, frame[width], np.float32(0)
    values = cuda.local.array(4, np.float32)
    for first in range(left, right, _STEP):
        for i in range(4):
            column, values[i] = first + lane % QUAD * 4 + i, 0
            if row < shape[0] and column < width:
                values[i] = (table[row * width + column] - frame[column]) * scale
            square += values[i] * values[i]
        a, b, c, d = values[0], values[1], values[2], values[3]
        words = (
            pack_halves(a, b),
            pack_halves(c, d),
            pack_halves(a - to_half(a), b - to_half(b)),
            pack_halves(c - to_half(c), d - to_half(d)),
        )
        if paired:
            at = 2 * (first - left) * _BAND + 4 * lane
            band[at], band[at + 2], band[at + _WORDS], band[at + _WORDS + 2] = words
        else:
            store4(band, (first - left) * _BAND + 4 * lane, words)
    return square


@device_function
def _rank(x: Any, sizes: Any, start: int, split: Any, squares: Any, ranks: Any) -> None:
    """For each row of the tile: |x|², and of each warp's centres the best and two least scores."""
    (frame, offsets, centers), (_, width, k) = split, sizes
    warp, lane, padded = cuda.threadIdx.x // WARP, cuda.threadIdx.x % WARP, _round_up(width, _STEP)
    tile, sums = shared_array(_TILE_WORDS, np.uint32), cuda.local.array(_SUMS, np.float32)
    best, least = cuda.local.array(_ROW_BANDS, np.int32), cuda.local.array(_ROW_BANDS, np.float32)
    second = cuda.local.array(_ROW_BANDS, np.float32)
    for r in range(_ROW_BANDS):
        best[r], least[r], second[r] = 0, np.inf, np.inf
    for first in range(0, k, _CENTERS):
        own = first + warp * _CENTER_BANDS * _BAND
        for i in range(_SUMS):
            sums[i] = 0
        for left in range(0, padded, _DEPTH):
            right = min(left + _DEPTH, padded)
            if first == 0 or padded > _DEPTH:
                _fill(x, sizes, start, left, right, frame, tile, squares)
            bands = advance(centers, own * padded + left * _BAND + 4 * lane)
            _multiply(advance(tile, 4 * lane), bands, padded * _BAND, (right - left) * _BAND, sums)
        for j in range(2 * _CENTER_BANDS):
            center = own + lane % QUAD * 2 + (j // 2 * _BAND + j % 2)
            for r in range(_ROW_BANDS):
                score = offsets[center] - sums[2 * (j // 2 * _ROW_BANDS + r) + j % 2]
                second[r] = min(second[r], max(least[r], score))
                best[r] = center if score < least[r] else best[r]
                least[r] = min(least[r], score)
    for r in range(_ROW_BANDS):
        at = warp * _ROWS + r * _BAND + lane // QUAD
        ranks[0][at], ranks[1][at], ranks[2][at] = _merge_quad((best[r], least[r], second[r]))


@device_function
def _fill(
    x: Any, sizes: Any, start: int, left: int, right: int, frame: Any, tile: Any, squares: Any
) -> None:
    """Split some columns of the tile's rows into shared memory, and add to their |x|²."""
    cuda.syncthreads()
    for top in range(cuda.threadIdx.x // WARP * _BAND, _ROWS, BLOCK // QUAD):
        lower = top // _BAND % 2
        band = advance(tile, (top - lower * _BAND) * _DEPTH + lower)
        share = _split_band(x, sizes, start + top, left, right, frame, band, True)
        square, place = group_sum(share, QUAD), top + cuda.threadIdx.x % WARP // QUAD
        if cuda.threadIdx.x % QUAD == 0:
            squares[place] = square + squares[place] if left else square
    cuda.syncthreads()


@device_function
def _multiply(tile: Any, centers: Any, stride: int, words: int, sums: Any) -> None:
    """Add to sums[16 j + 2 r + i] this thread's row of band r · its centre i of band j."""
    for at in range(0, words, _WORDS):
        here = advance(centers, at)
        a, b = load4(here, 0), load4(here, stride)
        c, d = load4(here, 2 * stride), load4(here, 3 * stride)
        for r in range(0, _ROW_BANDS, 2):
            pair = 2 * at + r * _BAND * _DEPTH
            leading, rest = load4(tile, pair), load4(tile, pair + _WORDS)
            _add_split(sums, 2 * r, leading, rest, a)
            _add_split(sums, 2 * r + 16, leading, rest, b)
            _add_split(sums, 2 * r + 32, leading, rest, c)
            _add_split(sums, 2 * r + 48, leading, rest, d)


@device_function
def _add_split(sums: Any, at: int, leading: Any, rest: Any, right: Any) -> None:
    """The product of the two remainders is too small to count."""
    totals = sums[at], sums[at + 1], sums[at + 2], sums[at + 3]
    totals = add_products(totals, leading, right[:2])
    totals = add_products(totals, leading, right[2:])
    totals = add_products(totals, rest, right[:2])
    sums[at], sums[at + 1], sums[at + 2], sums[at + 3] = totals


@device_function
def _winner(place: int, best: Any, least: Any, second: Any) -> tuple[Any, Any]:
    """A row's best centre of all warps', and by how much its score leads."""
    rank = best[place], least[place], second[place]
    for at in range(place + _ROWS, _RANKS, _ROWS):
        rank = _merge(rank, (best[at], least[at], second[at]))
    return rank[0], rank[2] - rank[1]


@device_function
def _merge_quad(rank: Any) -> Any:
    apart = 1
    while apart < QUAD:
        rank = _merge(
            rank, (shuffle(rank[0], apart), shuffle(rank[1], apart), shuffle(rank[2], apart))
        )
        apart *= 2
    return rank


@device_function
def _merge(a: Any, b: Any) -> Any:
    """The best centre and the two least scores, of two such. A tie leaves the row in doubt."""
    return a[0] if a[1] < b[1] else b[0], min(a[1], b[1]), min(a[2], b[2], max(a[1], b[1]))


@device_function
def _round_up(count: int, size: int) -> int:
    return (count + size - 1) // size * size
