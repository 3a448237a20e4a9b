"""K-means on an array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from asktell_kernels._device import Device, as_array, gpu
from asktell_kernels._kmeans.checks import checked_centers, checked_rows
from asktell_kernels._kmeans.cpu import CpuRows
from asktell_kernels._kmeans.fit import Clustering, Options, fit
from asktell_kernels._kmeans.rows import Method, Rows


def kmeans(
    x: ArrayLike,
    k: int,
    *,
    seed: int = 0,
    init: str | ArrayLike = "kmeans++",
    restarts: int = 1,
    max_iterations: int = 300,
    tolerance: float = 1e-4,
    method: Method = "centers",
    device: Device = "cpu",
) -> Clustering:
    """Split the rows of `x` into `k` clusters, or fewer if it has fewer distinct rows.

    `init` is "kmeans++", "sample" or an array of centres; the best of `restarts` starts is kept.
    A run ends when its centres' squared moves sum to at most `tolerance` times the columns' mean
    variance. With `method="boxes"` a cluster is a box, and rows join the nearest midpoint in L1.
    """
    options = Options(seed, init, restarts, max_iterations, tolerance, method)
    return fit(open_rows(x, device), k, options)


def open_rows(x: Any, device: Device = "cpu") -> Rows:
    x = as_array(x, device, "x")
    return gpu("kmeans").open_rows(x) if device == "cuda" else CpuRows(checked_rows(x))


def nearest(
    x: Any, centers: Any, method: Method = "centers"
) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """Each row's cluster, and its squared Euclidean distance from that centre."""
    rows = CpuRows(checked_rows(x))
    centers = checked_centers(centers, rows.shape[1], rows.dtype, "centers")
    rows.assign(centers, method)
    rows.measure(centers)
    return rows.labels(), rows.distances()
