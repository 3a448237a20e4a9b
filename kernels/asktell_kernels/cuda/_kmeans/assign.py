"""The kernel of a Lloyd step: label the rows, and tally them while they are still in the cache.

Tallies are added with atomics, into one of several copies so that threads seldom wait. Sums that
fit are kept in shared memory until the block ends.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from asktell_kernels._kmeans.rows import Floats
from asktell_kernels.cuda._backend import (
    BLOCK,
    WARP,
    advance,
    atomic_add,
    atomic_max,
    atomic_min,
    cuda,
    device_function,
    prefetch,
    shared_array,
)
from asktell_kernels.cuda._kmeans.tiles import (
    MANHATTAN,
    PRODUCT,
    Tiling,
    array_sizes,
    find_nearest,
    thread_place,
)
from asktell_kernels.cuda._reduce import group_sum

_SHARED_BYTES = 47 * 1024
_SHARED_CLUSTERS = 256
_LINE_BYTES = 64
_AHEAD = 8  # rows loaded before any is tallied: the compiler moves no load past an atomic
_SUMS, _DIFFERENCES, _BOXES = range(3)


def sums_fit_shared(dtype: np.dtype[Any], tiling: Tiling, k: int, width: int) -> bool:
    return k < _SHARED_CLUSTERS and k * width <= _spare_sums(dtype, tiling)


def _spare_sums(dtype: np.dtype[Any], tiling: Tiling) -> int:
    tiles = sum(array_sizes(tiling)[:2]) * dtype.itemsize
    return (_SHARED_BYTES - tiles - 4 * (tiling.rows + _SHARED_CLUSTERS)) // 8


def make_screen(centers: Floats) -> Floats:
    """What PRODUCT needs: an origin, each centre's |c|²/2 about it, and the greatest |c|²."""
    origin = centers.mean(axis=0)
    moved = centers - origin
    squares = np.einsum("ij,ij->i", moved, moved, dtype=np.float64)
    return np.concatenate([origin, squares / 2, [squares.max()]], dtype=centers.dtype)


@functools.cache
def assign(real: Any, tiling: Tiling, metric: int, shared: bool) -> Callable[..., None]:
    """`counts` is (copies, k + 1), the last for changed labels. `tally` is (copies, k, width)
    float64 sums, or for MANHATTAN (copies, 2, k, width) corners of boxes. float32 rows are summed
    as they are; float64 rows have no digits to spare, so their centres are taken off first.

    PRODUCT takes half the arithmetic of SQUARED, but rounds more. It leaves alone the rows whose
    best two centres are too close to call, and marks them in `doubts`.
    """
    (x_size, centers_size, distances_size), rows = array_sizes(tiling), tiling.rows
    spare = _spare_sums(np.dtype(real), tiling) if shared else 1
    kind = _BOXES if metric == MANHATTAN else _DIFFERENCES if real == np.float64 else _SUMS
    line_values = _LINE_BYTES // np.dtype(real).itemsize
    eps, tiny = np.finfo(real).eps, np.finfo(real).tiny

    def assign(
        tables: Any, sizes: Any, labels: Any, doubts: Any, tally: Any, counts: Any, copies: int
    ) -> None:
        screen, (count, width, k) = tables[2], sizes
        x_tile = shared_array(x_size, real)
        centers_tile = shared_array(centers_size, real)
        memory = x_tile, centers_tile, cuda.local.array(distances_size, real)
        found, before = shared_array(rows, np.int32), cuda.local.array(4, np.int32)
        block_sums = shared_array(spare, np.float64)
        block_counts = shared_array(_SHARED_CLUSTERS, np.int32)
        block_copies = min(spare // (k * width), BLOCK // tiling.depth)
        if shared:
            _clear(block_sums, block_copies * k * width)
            _clear(block_counts, k)
        (place, group), changed = thread_place(tiling), 0
        my_counts = cuda.threadIdx.x % copies * (k + 1)
        for start in range(cuda.blockIdx.x * rows, count, cuda.gridDim.x * rows):
            _prefetch_rows(tables[0], sizes, start + cuda.gridDim.x * rows, rows, line_values)
            prefetch(labels, min(start + place, count - 1))
            label, least, second, squares = find_nearest(
                real, tiling, metric, tables, sizes, start, memory, metric == PRODUCT
            )
            for r in range(4):
                before[r] = labels[min(start + place + r, count - 1)]
            for r in range(4):
                row, sure = start + place + r, start + place + r < count
                if group > 0:
                    continue
                if metric == PRODUCT and sure:
                    # This exceeds the rounding of both metrics, for both centres.
                    margin = (2 * width + 16) * (eps * (squares[r] + screen[width + k]) + tiny)
                    sure = second[r] - least[r] > margin
                    doubts[row] = not sure
                found[place + r] = label[r] if sure else -1
                if sure:
                    changed += before[r] != label[r]
                    labels[row] = label[r]
                    if shared:
                        atomic_add(block_counts, label[r], 1)
                    else:
                        atomic_add(counts, my_counts + label[r], 1)
            cuda.syncthreads()
            if shared:
                _tally_tile(
                    real, tiling, kind, tables, sizes, start, found, block_sums, block_copies
                )
            else:
                _tally_tile(real, tiling, kind, tables, sizes, start, found, tally, copies)
        changed = group_sum(changed, WARP)
        if cuda.threadIdx.x % WARP == 0:
            atomic_add(counts, k, changed)
        if shared:
            cuda.syncthreads()
            _add_copies(block_sums, block_copies, k * width, tally)
            _add_copies(block_counts, 1, k, counts)

    return assign


@device_function
def _prefetch_rows(x: Any, sizes: Any, start: int, rows: int, line_values: int) -> None:
    """Ask for the block's next tile, so that it comes from the cache."""
    count, width, _ = sizes
    stop = min(start + rows, count) * width
    for i in range(start * width + cuda.threadIdx.x * line_values, stop, BLOCK * line_values):
        prefetch(x, i)


@device_function
def _tally_tile(
    real: Any, tiling: Tiling, kind: int, tables: Any, sizes: Any, start: int, found: Any,
    tally: Any, copies: int,
) -> None:  # fmt: skip
    """Add each row of the tile to the cluster that `found` names for it, unless that is −1."""
    (x, centers, _), (_, width, k) = tables, sizes
    line, step = cuda.threadIdx.x // tiling.depth, BLOCK // tiling.depth
    copy = np.uint32(cuda.blockIdx.x + line) % np.uint32(copies)
    copy = np.int64(copy) * k * width * (2 if kind == _BOXES else 1)
    stride = np.int64(np.uint32(width))
    labels, values = cuda.local.array(_AHEAD, np.int32), cuda.local.array(_AHEAD, real)
    for column in range(cuda.threadIdx.x % tiling.depth, width, tiling.depth):
        for top in range(0, tiling.rows, _AHEAD * step):
            here = advance(x, (start + top + line) * width + column)
            for i in range(_AHEAD):
                labels[i] = found[top + line + i * step] if i * step < tiling.rows else -1
                values[i] = here[i * step * stride] if labels[i] >= 0 else real(0)
            for i in range(_AHEAD):
                if labels[i] >= 0:
                    entry = np.uint32(labels[i]) * np.uint32(width)
                    _tally(
                        kind, tally, copy, np.int64(entry) + column, k * width, values[i], centers
                    )


@device_function
def _tally(
    kind: int, tally: Any, copy: int, entry: int, size: int, value: Any, centers: Any
) -> None:
    if kind == _BOXES:
        atomic_min(tally, copy + entry, value)
        atomic_max(tally, copy + size + entry, value)
    else:
        atomic_add(tally, copy + entry, value - centers[entry] if kind == _DIFFERENCES else value)


@device_function
def _clear(values: Any, size: int) -> None:
    for i in range(cuda.threadIdx.x, size, BLOCK):
        values[i] = 0


@device_function
def _add_copies(values: Any, copies: int, size: int, totals: Any) -> None:
    for i in range(cuda.threadIdx.x, size, BLOCK):
        total = values[i]
        for copy in range(1, copies):
            total += values[copy * size + i]
        atomic_add(totals, i, total)
