"""The other passes over the rows: for k-means++, for the inertia, and for dropping centres."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from asktell_kernels.cuda._backend import BLOCK, atomic_add, cuda, shared_array
from asktell_kernels.cuda._kmeans.tiles import (
    SQUARED,
    Tiling,
    array_sizes,
    find_nearest,
    measure_tile,
    thread_place,
)
from asktell_kernels.cuda._reduce import group_sum


@functools.cache
def lower(real: Any, tiling: Tiling) -> Callable[..., None]:
    """Lower the rows' `nearest` distances by the first centre. Then total them as each centre
    would lower them, into (blocks, k). The tiling must have one group.
    """
    x_size, centers_size, distances_size = array_sizes(tiling)

    def lower(x: Any, centers: Any, sizes: Any, nearest: Any, totals: Any) -> None:
        count, _, k = sizes
        x_tile = shared_array(x_size, real)
        centers_tile = shared_array(centers_size, real)
        distances, old = cuda.local.array(distances_size, real), cuda.local.array(4, real)
        tables, memory = (x, centers), (x_tile, centers_tile, distances)
        start = cuda.blockIdx.x * tiling.rows
        row = start + 4 * cuda.threadIdx.x
        for r in range(4):
            old[r] = nearest[row + r] if row + r < count else real(0)
        for first in range(0, k, tiling.held):
            measure_tile(real, tiling, SQUARED, tables, sizes, start, first, memory)
            for r in range(4):
                if first == 0 and distances[r] < old[r]:
                    old[r] = nearest[row + r] = distances[r]
            for j in range(distances_size // 4):
                if first + j < k:
                    total = np.float64(0)
                    for r in range(4):
                        total += min(old[r], distances[4 * j + r])
                    total = group_sum(total, BLOCK)
                    if cuda.threadIdx.x == 0:
                        totals[cuda.blockIdx.x * k + first + j] = total

    return lower


@functools.cache
def utilities(real: Any, tiling: Tiling) -> Callable[..., None]:
    """Add up how much farther each row's second centre is, into (copies, k)."""
    x_size, centers_size, distances_size = array_sizes(tiling)

    def utilities(x: Any, centers: Any, sizes: Any, totals: Any, copies: int) -> None:
        count, _, k = sizes
        x_tile = shared_array(x_size, real)
        centers_tile = shared_array(centers_size, real)
        memory = x_tile, centers_tile, cuda.local.array(distances_size, real)
        start, (place, group) = cuda.blockIdx.x * tiling.rows, thread_place(tiling)
        label, least, second = find_nearest(
            real, tiling, SQUARED, (x, centers), sizes, start, memory, True
        )
        for r in range(4):
            if group == 0 and start + place + r < count:
                entry = cuda.threadIdx.x % copies * k + label[r]
                atomic_add(totals, entry, np.float64(second[r]) - least[r])

    return utilities


def measure(
    x: Any, centers: Any, sizes: Any, labels: Any, distances: Any, totals: Any, copies: int
) -> None:
    """Each row's squared distance from its own centre, and their totals, into (copies, k)."""
    count, width, k = sizes
    row = cuda.blockIdx.x * BLOCK + cuda.threadIdx.x
    if row < count:
        label, distance = labels[row], 0.0
        for column in range(width):
            difference = np.float64(x[row * width + column]) - centers[label * width + column]
            distance += difference * difference
        distances[row] = distance
        atomic_add(totals, cuda.threadIdx.x % copies * k + label, distance)
