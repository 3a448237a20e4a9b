"""One pass each over a block of a table, before and after K-means.

A block is a C-contiguous (columns, rows) float array, in which what is not finite is missing.
"""

import numpy as np

from asktell_kernels._compile import exact_kernel, kernel

_TILE = 64  # rows, so that what a transposition writes stays in the cache


def column_moments(block: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """(3, columns): the count, the mean less the anchor, and Σ (value − mean)²."""
    out = np.zeros((3, len(block)))
    _moments(_frozen(block), anchors, out)
    return out


def scale_into_rows(
    block: np.ndarray, fills: np.ndarray, offsets: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """out[i, j] = (block[j, i] − offsets[j]) / scales[j] in float64, with fills[j] for a gap."""
    if out.shape != block.shape[::-1] or {len(fills), len(offsets), len(scales)} != {len(block)}:
        raise ValueError(f"a block of shape {block.shape} does not fit its arguments")
    _scale(_frozen(block), fills, offsets, scales, out)


def squared_distances(x: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """From each row to the centre of its label, in float64."""
    if len(x) != len(labels) or labels.max(initial=0) >= len(centers):
        raise ValueError("the labels do not fit the rows and the centres")
    out = np.empty(len(x))
    _distances(_frozen(x), labels, centers.astype(np.float64), out)
    return out


def _frozen(array: np.ndarray) -> np.ndarray:
    """Numba would compile one version for arrays that can be written and one for the others."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _moments(block: np.ndarray, anchors: np.ndarray, out: np.ndarray) -> None:
    for j in range(block.shape[0]):
        column, anchor = block[j], anchors[j]
        count = total = squares = 0.0
        for i in range(len(column)):
            there = abs(column[i]) < np.inf
            count += 1.0 if there else 0.0
            total += np.float64(column[i]) - anchor if there else 0.0
        mean = total / max(count, 1.0)
        for i in range(len(column)):
            step = np.float64(column[i]) - anchor if abs(column[i]) < np.inf else mean
            squares += (step - mean) ** 2
        out[0, j], out[1, j], out[2, j] = count, mean, squares


@exact_kernel
def _scale(
    block: np.ndarray, fills: np.ndarray, offsets: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    scaled = np.empty(_TILE)
    for first in range(0, block.shape[1], _TILE):
        for j in range(block.shape[0]):
            part = block[j, first : first + _TILE]
            fill, offset, scale = fills[j], offsets[j], scales[j]
            for i in range(len(part)):
                value = np.float64(part[i]) if abs(part[i]) < np.inf else fill
                scaled[i] = (value - offset) / scale
            for i in range(len(part)):
                out[first + i, j] = scaled[i]


@kernel
def _distances(x: np.ndarray, labels: np.ndarray, centers: np.ndarray, out: np.ndarray) -> None:
    for i in range(x.shape[0]):
        row, center, total = x[i], centers[labels[i]], 0.0
        for j in range(len(row)):
            total += (np.float64(row[j]) - center[j]) ** 2
        out[i] = total
