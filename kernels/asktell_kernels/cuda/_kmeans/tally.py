"""Adding a tile's labelled rows to their clusters' totals, with atomics."""

from typing import Any

import numpy as np

from asktell_kernels.cuda._backend import (
    BLOCK,
    advance,
    atomic_add,
    atomic_max,
    atomic_min,
    cuda,
    device_function,
)
from asktell_kernels.cuda._kmeans.tiles import Tiling

SUMS, DIFFERENCES, BOXES = range(3)

_AHEAD = 8  # rows loaded before any is tallied: the compiler moves no load past an atomic


def sum_kind(real: Any) -> int:
    """Sums are float64, where a float64 row has no digits to spare: its centre is taken off."""
    return DIFFERENCES if real == np.float64 else SUMS


@device_function
def tally_tile(
    real: Any, tiling: Tiling, kind: int, tables: Any, sizes: Any, start: int, found: Any,
    tally: Any, copies: int,
) -> None:  # fmt: skip
    """Add each row of the tile to the cluster that `found` names for it, unless that is −1."""
    (x, centers), (_, width, k) = tables, sizes
    line, step = cuda.threadIdx.x // tiling.depth, BLOCK // tiling.depth
    copy = np.uint32(cuda.blockIdx.x + line) % np.uint32(copies)
    copy = np.int64(copy) * k * width * (2 if kind == BOXES else 1)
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
    if kind == BOXES:
        atomic_min(tally, copy + entry, value)
        atomic_max(tally, copy + size + entry, value)
    else:
        atomic_add(tally, copy + entry, value - centers[entry] if kind == DIFFERENCES else value)
