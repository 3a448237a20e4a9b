"""Distances from a tile of rows to all centres.

A block walks through the columns and the centres in shared memory, as a matrix product would, and
each thread keeps the distances from its 4 rows to a few centres in registers. A distance is the
CPU's chain of fused multiply-adds, so both devices choose the same labels.
"""

from typing import Any, NamedTuple

import numpy as np

from asktell_kernels.cuda._arrays import ceil_div, power_of_two
from asktell_kernels.cuda._backend import (
    BLOCK,
    WARP,
    advance,
    cuda,
    device_function,
    load4,
    prefetch,
    shuffle,
    store4,
)

SQUARED, MANHATTAN = range(2)  # what is summed over the columns

_LINE_BYTES = 64
_PADDING = 4  # after each line of a shared tile, so that its columns fall in different banks


class Tiling(NamedTuple):
    """How a block shares out its work. Kernels are compiled for each."""

    held: int  # centres a thread holds
    groups: int  # threads that share a row, each with other centres
    rows: int  # in a tile
    depth: int  # columns in shared memory at once


def tiling_for(dtype: np.dtype[Any], k: int, width: int) -> Tiling:
    """The widest tiling that k centres fill, within 128 registers and 48 KB of shared memory."""
    held = min(64 // dtype.itemsize, max(8, power_of_two(k)))
    groups = min(power_of_two(ceil_div(k, held)), 8, WARP)
    line_bytes = 32 if groups == 1 else 128 if groups == 8 and width >= 64 else 64
    depth = min(line_bytes // dtype.itemsize, BLOCK)
    return Tiling(held, groups, 4 * BLOCK // groups, depth)


def array_sizes(tiling: Tiling) -> tuple[int, int, int]:
    """Of the shared tile of rows, of that of centres, and of a thread's distances."""
    held, groups, rows, depth = tiling
    return depth * (rows + _PADDING), depth * (held * groups + _PADDING), 4 * held


@device_function
def thread_place(tiling: Tiling) -> tuple[int, int]:
    """The first of this thread's rows in the tile, and its group. A warp holds every group.

    Neighbours share their centres and next neighbours their rows, which halves a `load4`'s time.
    """
    pair, thread = min(2, WARP // tiling.groups), cuda.threadIdx.x
    slot = thread // (pair * tiling.groups) * pair + thread % pair
    return 4 * slot, thread // pair % tiling.groups


@device_function
def prefetch_rows(x: Any, sizes: Any, start: int, rows: int, itemsize: int) -> None:
    """Ask for the block's next tile, so that it comes from the cache."""
    (count, width, _), line = sizes, _LINE_BYTES // itemsize
    stop = min(start + rows, count) * width
    for i in range(start * width + cuda.threadIdx.x * line, stop, BLOCK * line):
        prefetch(x, i)


@device_function
def find_nearest(
    real: Any, tiling: Tiling, metric: int, tables: Any, sizes: Any, start: int, memory: Any,
    two: bool,
) -> tuple[Any, Any, Any]:  # fmt: skip
    """For this thread's rows of the tile at `start`: the label, the least distance and, if `two`,
    the next.

    `tables` is (x, centres), and `memory` has arrays of `array_sizes`.
    """
    distances, k = memory[2], sizes[2]
    label = cuda.local.array(4, np.int32)
    least, second = cuda.local.array(4, real), cuda.local.array(4, real)
    for r in range(4):
        label[r], least[r], second[r] = 0, np.inf, np.inf
    _, group = thread_place(tiling)
    for first in range(0, k, tiling.held * tiling.groups):
        measure_tile(real, tiling, metric, tables, sizes, start, first, memory)
        for j in range(len(distances) // 4):
            center = np.int32(first + (j // 4 * tiling.groups + group) * 4 + j % 4)
            for r in range(4):
                distance = distances[4 * j + r]
                if two:
                    second[r] = min(second[r], max(least[r], distance))
                label[r] = center if distance < least[r] else label[r]
                least[r] = min(least[r], distance)
    _merge_groups(tiling.groups, two, label, least, second)
    return _four(label), _four(least), _four(second)


@device_function
def measure_tile(
    real: Any, tiling: Tiling, metric: int, tables: Any, sizes: Any, start: int, first: int,
    memory: Any,
) -> None:  # fmt: skip
    """distances[4 j + r] = from this thread's row r to its centre j, of those from `first` on.

    The groups take turns at the centres, four at a time. Past the last one, a distance is infinite.
    """
    held, groups, rows, depth = tiling
    (x, centers), (count, width, k) = tables, sizes
    x_tile, centers_tile, distances = memory
    place, group = thread_place(tiling)
    for i in range(len(distances)):
        distances[i] = 0
    far = real(np.inf)
    for left in range(0, width, depth):
        cuda.syncthreads()
        of_x = x, count, width, start, left
        of_centers = centers, k, width, first, left
        if start + rows <= count and first + held * groups <= k and left + depth <= width:
            _fill(real, False, x_tile, rows, depth, of_x, real(0))
            _fill(real, False, centers_tile, held * groups, depth, of_centers, far)
        else:
            _fill(real, True, x_tile, rows, depth, of_x, real(0))
            _fill(real, True, centers_tile, held * groups, depth, of_centers, far)
        cuda.syncthreads()
        for column in range(0, depth, 4):  # written out, so that loads overlap arithmetic
            _add_column(tiling, metric, memory, column, place, group)
            _add_column(tiling, metric, memory, column + 1, place, group)
            _add_column(tiling, metric, memory, column + 2, place, group)
            _add_column(tiling, metric, memory, column + 3, place, group)


@device_function
def _fill(
    real: Any, edge: bool, tile: Any, rows: int, depth: int, window: Any, beyond: Any
) -> None:  # fmt: skip
    """Copy a window of a table, transposed.

    At an `edge`, columns outside the table are 0 and rows outside it are `beyond`. A thread takes
    four rows of a column, because storing them at once meets no bank conflict.
    """
    table, count, width, top, left = window
    column, line = cuda.threadIdx.x % depth, 4 * (cuda.threadIdx.x // depth)
    source, target = (top + line) * width + left + column, column * (rows + _PADDING) + line
    lines = np.int32(min(count - top, rows) - line if left + column < width else 0)
    outside, step = beyond if left + column < width else real(0), 4 * BLOCK // depth
    # From here, with a 32-bit stride, an address takes one instruction.
    here, stride = advance(table, source), np.int64(np.uint32(width))
    values = cuda.local.array(4, real)
    if rows >= step or line < rows:
        for i in range((rows + step - 1) // step):
            for r in range(4):
                inside = not edge or i * step + r < lines
                values[r] = here[(i * step + r) * stride] if inside else outside
            store4(tile, target + i * step, _four(values))


@device_function
def _add_column(
    tiling: Tiling, metric: int, memory: Any, column: int, place: int, group: int
) -> None:
    (held, groups, rows, _), (x_tile, centers_tile, distances) = tiling, memory
    values = load4(x_tile, column * (rows + _PADDING) + place)
    at = column * (held * groups + _PADDING) + 4 * group
    # Written out, because a loop that is not unrolled moves `distances` out of registers.
    _add_quad(metric, values, load4(centers_tile, at), distances, 0)
    _add_quad(metric, values, load4(centers_tile, at + 4 * groups), distances, 16)
    if held == 16:
        _add_quad(metric, values, load4(centers_tile, at + 8 * groups), distances, 32)
        _add_quad(metric, values, load4(centers_tile, at + 12 * groups), distances, 48)


@device_function
def _add_quad(metric: int, values: Any, centers: Any, distances: Any, first: int) -> None:
    for j in range(4):
        for r in range(4):
            at, difference = first + 4 * j + r, values[r] - centers[j]
            if metric == SQUARED:
                distances[at] = cuda.fma(difference, difference, distances[at])
            else:
                distances[at] += abs(difference)


@device_function
def _merge_groups(groups: int, two: bool, label: Any, least: Any, second: Any) -> None:
    """Give each row the best two of all groups. A tie keeps the earlier centre."""
    apart = pair = min(2, WARP // groups)
    while apart < pair * groups:
        for r in range(4):
            rival, distance = shuffle(label[r], apart), shuffle(least[r], apart)
            if two:
                second[r] = min(second[r], shuffle(second[r], apart), max(least[r], distance))
            if distance < least[r] or (distance == least[r] and rival < label[r]):
                label[r], least[r] = rival, distance
        apart *= 2


@device_function
def _four(values: Any) -> tuple[Any, ...]:
    return values[0], values[1], values[2], values[3]
