"""K-means from start to result, the same wherever the rows live."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from asktell_kernels._arguments import real
from asktell_kernels._kmeans.checks import checked_centers
from asktell_kernels._kmeans.escape import escape
from asktell_kernels._kmeans.lloyd import Run, Stop, Tick, descend
from asktell_kernels._kmeans.rows import Floats, Method, Rows
from asktell_kernels._kmeans.starts import greedy_start, sampled_start
from asktell_kernels._random import checked_seed, derive_state


@dataclass(frozen=True, eq=False)
class Clustering:
    """The result of `kmeans`. It has fewer than k centres if the rows allow no more."""

    centers: Floats
    labels: Any  # int32, one a row; on the GPU if the rows were
    inertia: float  # Σ squared distance from a row to its centre
    iterations: int
    mins: Floats | None = None  # the corners of the boxes, for that method
    maxs: Floats | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Options:
    """`kmeans`'s keywords, and whether to `escape` from the best run's local optimum."""

    seed: int = 0
    init: Any = "kmeans++"
    restarts: int = 1
    max_iterations: int = 300
    tolerance: float = 1e-4
    method: Method = "centers"
    escape: bool = False

    def __post_init__(self) -> None:
        checked_seed(self.seed)
        _check_at_least("restarts", self.restarts, 1)
        _check_at_least("max_iterations", self.max_iterations, 0)
        if not 0 <= real(self.tolerance, "tolerance") < math.inf:
            raise ValueError(f"tolerance must be finite and not negative, got {self.tolerance}")
        if self.method not in ("centers", "boxes"):
            raise ValueError(f"method must be 'centers' or 'boxes', not {self.method!r}")
        if isinstance(self.init, str) and self.init not in ("kmeans++", "sample"):
            raise ValueError(f"init must be 'kmeans++', 'sample' or centres, not {self.init!r}")


def fit(rows: Rows, k: int, options: Options, progress: Tick = lambda done: None) -> Clustering:
    """Cluster `rows`. `progress` hears a rising fraction at each step, and may raise to cancel."""
    _check_at_least("k", k, 1)
    stop = Stop(options.max_iterations, options.tolerance and options.tolerance * _variance(rows))
    restarts = options.restarts if isinstance(options.init, str) else 1
    escapes = options.escape and options.method == "centers" and k > 1 and stop.iterations > 0
    stages = restarts + escapes

    best = last = None
    for restart in range(restarts):
        tick = _portion(progress, restart / stages, 1 / stages)
        seed = derive_state(options.seed, restart) if restart else operator.index(options.seed)
        last = _run(rows, k, options, seed, stop, tick)
        best = last if best is None or _beats(last, best) else best
    assert best is not None
    if escapes and best.inertia > 0:
        tick = _portion(progress, restarts / stages, 1 / stages)
        last = escape(rows, best, stop, derive_state(options.seed, -1), tick)
        if _beats(last, best):
            best = last = last._replace(iterations=max(best.iterations, last.iterations))
    if best is not last:
        rows.assign(best.labelled_by, options.method)
    labels, warnings = rows.labels().copy(), _warnings(best, k)
    progress(1.0)
    return Clustering(
        best.centers, labels, best.inertia, best.iterations, best.mins, best.maxs, warnings
    )


def _run(rows: Rows, k: int, options: Options, seed: int, stop: Stop, tick: Tick) -> Run:
    if not isinstance(options.init, str):
        centers = checked_centers(options.init, rows.shape[1], rows.dtype, "init")
        if len(centers) != k:
            raise ValueError(f"init has {len(centers)} centres, but k is {k}")
    elif options.init == "sample":
        centers = sampled_start(rows, min(k, rows.shape[0]), seed)
    else:
        centers = greedy_start(rows, min(k, rows.shape[0]), seed, _portion(tick, 0, 0.3))
    if stop.iterations > 0:
        return descend(rows, centers, options.method, stop, _portion(tick, 0.3, 0.7))
    rows.assign(centers, options.method)
    corners = (centers.copy(), centers.copy()) if options.method == "boxes" else (None, None)
    return Run(centers, rows.measure(centers), 0, True, centers, *corners)


def _beats(run: Run, best: Run) -> bool:
    """Runs often find the same clusters in another order; rounding must not choose among them."""
    return run.inertia < best.inertia * (1 - 1e-9)


def _variance(rows: Rows) -> float:
    """The mean of the columns' variances, which scales the tolerance as in scikit-learn."""
    count, width = rows.shape
    anchor = rows.take(np.zeros(1, np.int64))
    sums = rows.assign(anchor, "centers").sums
    assert sums is not None
    return float(rows.measure((anchor + sums / count).astype(rows.dtype))[0]) / (count * width)


def _portion(tick: Tick, start: float, share: float) -> Tick:
    return lambda done: tick(start + share * done)


def _warnings(run: Run, k: int) -> tuple[str, ...]:
    warnings = []
    if (found := len(run.centers)) < k:
        rows, clusters = ("row", "cluster") if found == 1 else ("rows", "clusters")
        warnings.append(
            f"The data has only {found} distinct {rows}, "
            f"so the result has {found} {clusters} instead of {k}."
        )
    if not run.converged:
        warnings.append(f"The centres were still moving at max_iterations ({run.iterations}).")
    return tuple(warnings)


def _check_at_least(name: str, value: int, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}")
