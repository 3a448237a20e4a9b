"""The kernel of a Lloyd step: label the rows, and tally them while they are still in the cache.

Tallies are added with atomics, into one of several copies so that threads seldom wait. Sums that
fit are kept in shared memory until the block ends.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from asktell_kernels.cuda._backend import (
    BLOCK,
    WARP,
    atomic_add,
    cuda,
    device_function,
    prefetch,
    shared_array,
)
from asktell_kernels.cuda._kmeans.tally import BOXES, sum_kind, tally_tile
from asktell_kernels.cuda._kmeans.tiles import (
    MANHATTAN,
    Tiling,
    array_sizes,
    find_nearest,
    prefetch_rows,
    thread_place,
)
from asktell_kernels.cuda._reduce import group_sum

_SHARED_BYTES = 47 * 1024
_SHARED_CLUSTERS = 256


def sums_fit_shared(dtype: np.dtype[Any], tiling: Tiling, k: int, width: int) -> bool:
    return k < _SHARED_CLUSTERS and k * width <= _spare_sums(dtype, tiling)


def _spare_sums(dtype: np.dtype[Any], tiling: Tiling) -> int:
    tiles = sum(array_sizes(tiling)[:2]) * dtype.itemsize
    return (_SHARED_BYTES - tiles - 4 * (tiling.rows + _SHARED_CLUSTERS)) // 8


@functools.cache
def assign(real: Any, tiling: Tiling, metric: int, shared: bool) -> Callable[..., None]:
    """`counts` is (copies, k + 1), the last for changed labels. `tally` is (copies, k, width)
    float64 sums, or for MANHATTAN (copies, 2, k, width) corners of boxes.
    """
    (x_size, centers_size, distances_size), rows = array_sizes(tiling), tiling.rows
    spare = _spare_sums(np.dtype(real), tiling) if shared else 1
    kind = BOXES if metric == MANHATTAN else sum_kind(real)
    itemsize = np.dtype(real).itemsize

    def assign(tables: Any, sizes: Any, labels: Any, tally: Any, counts: Any, copies: int) -> None:
        count, width, k = sizes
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
            prefetch_rows(tables[0], sizes, start + cuda.gridDim.x * rows, rows, itemsize)
            prefetch(labels, min(start + place, count - 1))
            label, _, _ = find_nearest(real, tiling, metric, tables, sizes, start, memory, False)
            for r in range(4):
                before[r] = labels[min(start + place + r, count - 1)]
            for r in range(4):
                row = start + place + r
                if group > 0:
                    continue
                found[place + r] = label[r] if row < count else -1
                if row < count:
                    changed += before[r] != label[r]
                    labels[row] = label[r]
                    if shared:
                        atomic_add(block_counts, label[r], 1)
                    else:
                        atomic_add(counts, my_counts + label[r], 1)
            cuda.syncthreads()
            if shared:
                tally_tile(
                    real, tiling, kind, tables, sizes, start, found, block_sums, block_copies
                )
            else:
                tally_tile(real, tiling, kind, tables, sizes, start, found, tally, copies)
        changed = group_sum(changed, WARP)
        if cuda.threadIdx.x % WARP == 0:
            atomic_add(counts, k, changed)
        if shared:
            cuda.syncthreads()
            _add_copies(block_sums, block_copies, k * width, tally)
            _add_copies(block_counts, 1, k, counts)

    return assign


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
