"""The few rows that lie far from all others. K-means spends whole clusters on them."""

import numpy as np

from asktell_kernels.clustering import Rows
from asktell_service.clustering.shapes import Profile
from asktell_service.errors import counted, quote

_FEW = 10  # rows, and at most one in ten
_GAP = 3  # times as far from the middle as any other row
_SAMPLE_ROWS = 1_000


def find_extremes(rows: Rows) -> np.ndarray:
    count = rows.shape[0]
    few = min(_FEW, count // 10)
    if not few:
        return np.zeros(0, np.int64)
    sample = rows.take(np.arange(0, count, 1 + count // _SAMPLE_ROWS))
    middle = np.median(sample, axis=0, keepdims=True).astype(rows.dtype)
    rows.assign(middle, "centers")
    rows.measure(middle)
    farthest, squares = rows.farthest(few + 1)
    gaps = np.flatnonzero((squares[:-1] > _GAP**2 * squares[1:]) & (squares[1:] > 0))
    return farthest[: gaps[-1] + 1 if len(gaps) else 0]


def clusters_of(extremes: np.ndarray, labels: np.ndarray) -> list[int]:
    """The clusters that hold no other rows."""
    clusters, counts = np.unique(labels[extremes], return_counts=True)
    sizes = [np.count_nonzero(labels == cluster) for cluster in clusters]
    return clusters[counts == sizes].tolist()


def describe_extremes(cluster: Profile) -> str:
    names = [quote(each.id) if each.id else f"#{each.row}" for each in cluster.typical]
    return (
        f"Cluster {cluster.cluster} is only {counted(cluster.size, 'row')} far from all others: "
        f"{', '.join(names)}{' and more' * (cluster.size > len(names))}. A total or a mistake "
        "also distorts the scaling, so take any such row out and cluster again."
    )
