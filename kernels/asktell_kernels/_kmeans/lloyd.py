"""One run of K-means from given centres to the nearest local optimum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_kernels._kmeans.rows import Floats, Method, Rows, Tally

Tick = Callable[[float], None]


class Stop(NamedTuple):
    iterations: int
    shift: float  # the centres' squared moves, summed, at or under which a run has converged


class Run(NamedTuple):
    centers: Floats
    errors: NDArray[np.float64]  # each cluster's share of the inertia
    iterations: int
    converged: bool
    labelled_by: Floats  # the centres whose assignment gives this run's labels
    mins: Floats | None = None
    maxs: Floats | None = None

    @property
    def inertia(self) -> float:
        return float(self.errors.sum())


def descend(rows: Rows, centers: Floats, method: Method, stop: Stop, tick: Tick) -> Run:
    """Iterate, and leave the rows labelled. No cluster of the result is empty."""
    seen = {hash(centers.tobytes())}
    iteration, converged = 0, False
    while iteration < stop.iterations and not converged:
        iteration += 1
        before, tally = centers, rows.assign(centers, method)
        centers, refilled = _update(rows, before, tally)
        shift = np.square(np.subtract(centers, before, dtype=np.float64)).sum()
        settled = shift <= stop.shift or (iteration > 1 and tally.changed == 0)
        # Boxes can cycle, and so can means that rounding moves back and forth.
        state = hash(centers.tobytes())
        converged = bool(settled and not refilled) or state in seen
        seen.add(state)
        tick(1 - (1 - iteration / stop.iterations) * 0.95**iteration)
    if method == "boxes":
        before, tally = _without_empty(rows, before, tally, method)
        centers = _midpoints(before, tally)
    else:
        if shift > 0:
            tally = rows.assign(centers, method)
        before, tally = _without_empty(rows, centers, tally, method)
        centers = before
    return Run(centers, rows.measure(centers), iteration, converged, before, tally.mins, tally.maxs)


def _update(rows: Rows, centers: Floats, tally: Tally) -> tuple[Floats, bool]:
    """The next centres, and whether an empty cluster was moved to a far row."""
    empty = np.flatnonzero(tally.counts == 0)
    far = _far_rows(rows, centers, len(empty))
    if tally.sums is None:
        moved = _midpoints(centers, tally)
    else:
        sums, counts = tally.sums.copy(), tally.counts.copy()
        for row in far.astype(np.float64):  # it leaves its old cluster
            old = np.square(row - centers).sum(axis=1).argmin()
            if counts[old] > 1:
                sums[old] -= row - centers[old]
                counts[old] -= 1
        sums[empty], counts[empty] = 0, 1
        moved = (centers + sums / counts[:, None]).astype(centers.dtype)
    moved[empty[: len(far)]] = far
    return moved, len(far) > 0


def _midpoints(centers: Floats, tally: Tally) -> Floats:
    assert tally.mins is not None
    assert tally.maxs is not None
    moved, filled = centers.copy(), tally.counts > 0
    moved[filled] = (tally.mins[filled] + tally.maxs[filled]) / 2
    return moved


def _far_rows(rows: Rows, centers: Floats, count: int) -> Floats:
    """The `count` distinct rows farthest from their centres, or all that are not on a centre."""
    far = centers[:0]
    if count:
        rows.measure(centers)
    while len(far) < count:
        indices, distances = rows.farthest(count - len(far))
        if distances[0] == 0:
            break
        found = rows.take(indices[distances > 0])
        found = found[np.sort(np.unique(found, axis=0, return_index=True)[1])]
        far = np.vstack([far, found])
        for row in found if len(far) < count else ():  # so that its copies are far no more
            rows.approach(row, first=False)
    return far


def _without_empty(
    rows: Rows, centers: Floats, tally: Tally, method: Method
) -> tuple[Floats, Tally]:
    """Move the clusters that a run left empty to far rows; drop them if no row is far."""
    for _ in range(len(centers)):  # each round settles at least one centre for good
        empty = np.flatnonzero(tally.counts == 0)
        far = _far_rows(rows, centers, len(empty))
        if len(far) == 0:
            break
        centers = centers.copy()
        centers[empty[: len(far)]] = far
        tally = rows.assign(centers, method)
    if tally.counts.all():
        return centers, tally
    centers = centers[tally.counts > 0]
    return centers, rows.assign(centers, method)
