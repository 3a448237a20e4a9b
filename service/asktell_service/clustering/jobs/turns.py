"""Which waiting job may start beside those that are running.

Jobs of a similar size take turns in the order they came. One that is far smaller than all the
running ones starts at once, so no job waits for one of more than ten times its size, and since the
sizes fall tenfold, only a few ever run together.
"""

from collections.abc import Collection
from typing import NamedTuple

from asktell_service.clustering.shapes import ClusteringRequest, Description
from asktell_service.limits import Limits

_FAR_SMALLER = 10
_USUAL_K = 8
_LEAST_CELLS = 10_000  # a pass over fewer numbers takes as long as one over these
_LEAST_WORK = 10**7
_SPARE_MEMORY = 1.25  # times the limit for one table


class Load(NamedTuple):
    work: int  # rows × columns × k × restarts
    memory: int  # bytes of features


def estimate(request: ClusteringRequest, dataset: Description, limits: Limits) -> Load:
    width = len(request.columns or [c for c in dataset.columns if not c.left_out]) or 1
    cells = dataset.rows * width
    k = len(request.init) if isinstance(request.init, list) else request.k
    k = _USUAL_K if k == "auto" else k
    work = max(cells, _LEAST_CELLS) * k * request.starts(cells, k)
    return Load(max(work, _LEAST_WORK), min(4 * cells, limits.dataset_bytes))


def may_start(load: Load, running: Collection[Load], limits: Limits) -> bool:
    memory = load.memory + sum(other.memory for other in running)
    fits = memory <= _SPARE_MEMORY * limits.dataset_bytes
    return fits and all(load.work * _FAR_SMALLER <= other.work for other in running)
