"""Rows grouped by their cluster."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asktell_kernels._arguments import integer
from asktell_kernels._compile import exact_kernel


class ClusteredIndex(NamedTuple):
    """Cluster j's rows, in order, are `row_at_position[starts[j] : starts[j] + lengths[j]]`."""

    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    position_of_row: NDArray[np.int64]
    row_at_position: NDArray[np.int64]


def clustered_index(labels: ArrayLike, k: int) -> ClusteredIndex:
    """Sort the rows by their label, from 0 to k − 1, keeping the order within each cluster."""
    labels, k = np.asarray(labels), integer(k, "k")
    if labels.ndim != 1 or (labels.size and labels.dtype.kind not in "iu"):
        raise ValueError(f"labels must be a vector of integers, got {labels.dtype} {labels.shape}")
    if k < 1:
        raise ValueError(f"k must be at least 1, got {k}")
    if labels.size and not 0 <= labels.min() <= labels.max() < k:
        row = np.argmax((labels < 0) | (labels >= k))
        raise ValueError(f"labels must be from 0 to {k - 1}, but row {row} has {labels[row]}")
    positions = labels.astype(np.int64)
    lengths = np.bincount(positions, minlength=k)
    starts, rows = np.cumsum(lengths) - lengths, np.empty_like(positions)
    _place(positions, starts.copy(), rows)
    return ClusteredIndex(starts, lengths, positions, rows)


@exact_kernel
def _place(positions: Any, next_free: Any, rows: Any) -> None:
    """A counting sort, which turns each label in `positions` into its row's position."""
    for row in range(positions.size):
        label = positions[row]
        positions[row], rows[next_free[label]] = next_free[label], row
        next_free[label] += 1
