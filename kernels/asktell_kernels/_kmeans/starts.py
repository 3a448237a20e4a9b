"""The first centres of a run."""

import math
from collections.abc import Callable

import numpy as np

from asktell_kernels._compile import exact_kernel
from asktell_kernels._kmeans.rows import Floats, Rows
from asktell_kernels._random import hash32, integer_between, random_bits


def fractions(count: int, seed: int) -> np.ndarray:
    """Floats in [0, 1) with 53 random bits, so that they reach every row of any table."""
    return (random_bits(2 * count, seed).view(np.uint64) >> np.uint64(11)) * 2.0**-53


def greedy_start(rows: Rows, k: int, seed: int, tick: Callable[[float], None]) -> Floats:
    """Greedy k-means++: of a few rows drawn by squared distance, keep the one that helps most.

    It stops short of k centres when every row lies on one.
    """
    tries = 2 + int(math.log(k))
    draws = fractions(k * tries, seed).reshape(k, tries)
    centers = [rows.take((draws[0, :1] * rows.shape[0]).astype(np.int64))[0]]
    for j in range(1, k):
        total = rows.approach(centers[-1], first=j == 1)
        if total == 0:
            break
        candidates = rows.take(rows.draw(draws[j] * total))
        centers.append(candidates[rows.costs(candidates).argmin()])
        tick(j / k)
    return np.array(centers)


def sampled_start(rows: Rows, k: int, seed: int) -> Floats:
    """The rows that Unreal Engine's Learning Agents would pick. One may come up twice."""
    indices = np.empty(k, np.int64)
    _sample_indices(seed, rows.shape[0], indices)
    return rows.take(indices)


@exact_kernel
def _sample_indices(seed: int, count: int, out: np.ndarray) -> None:
    for j in range(out.size):
        out[j] = integer_between(hash32(np.uint32(seed ^ j)), 0, count - 1)
