"""Leaving a local optimum by adding and removing centres (Fritzke, arXiv 2006.15666)."""

import numpy as np

from asktell_kernels._kmeans.lloyd import Run, Stop, Tick, descend
from asktell_kernels._kmeans.rows import Floats, Rows
from asktell_kernels._kmeans.starts import fractions
from asktell_kernels._random import derive_state

_DEPTH = 5  # centres added in the first breath; each breath that gains nothing takes one off
_GAIN = 1e-4  # the least relative fall in inertia that counts
_MOST_BREATHS = 100
_SAMPLE_NUMBERS = 1 << 22
_SAMPLE_ROWS = 1 << 16
_ROWS_PER_CENTER = 64


def escape(rows: Rows, run: Run, stop: Stop, seed: int, tick: Tick) -> Run:
    """Search a sample for better centres, and finish those on all rows. It may end up worse."""
    sample = rows.subset(_sample(rows, len(run.centers), derive_state(seed, 0)))
    done = 0.0

    def settle(centers: Floats) -> Run:
        return descend(sample, centers, "centers", stop, lambda _: tick(done))

    best = settle(run.centers)
    k = len(best.centers)
    if k < len(run.centers):  # the sample has too few distinct rows to say anything
        return run
    first_depth = depth = min(_DEPTH, k)
    for breath in range(1, _MOST_BREATHS):
        if depth == 0 or best.inertia == 0:
            break
        done = 0.8 * (1 - depth / first_depth)
        more = settle(_inhale(sample, best, depth, derive_state(seed, breath)))
        fewer = settle(_exhale(sample, more.centers, k))
        if fewer.inertia < best.inertia * (1 - _GAIN):
            best = fewer
        else:
            depth -= 1
    return descend(rows, best.centers, "centers", stop, lambda last: tick(0.8 + 0.2 * last))


def _sample(rows: Rows, k: int, seed: int) -> np.ndarray:
    """One random row from each of equal spans of the table: all of them, if it is small."""
    count, width = rows.shape
    size = min(count, max(min(_SAMPLE_ROWS, _SAMPLE_NUMBERS // width), _ROWS_PER_CENTER * k))
    edges = np.arange(size + 1) * count // size
    return edges[:-1] + (fractions(size, seed) * np.diff(edges)).astype(np.int64)


def _inhale(rows: Rows, run: Run, count: int, seed: int) -> Floats:
    """Add a centre close beside each of those with the greatest error."""
    worst = run.centers[np.argsort(-run.errors, kind="stable")[:count]]
    spread = np.sqrt(run.inertia / np.prod(rows.shape))
    offsets = 0.03 * spread * (fractions(worst.size, seed) - 0.5).reshape(worst.shape)
    return np.vstack([run.centers, (worst + offsets).astype(worst.dtype)])


def _exhale(rows: Rows, centers: Floats, k: int) -> Floats:
    """Remove the centres that would be missed least, sparing the nearest neighbour of each."""
    kept, spared = np.ones(len(centers), bool), np.zeros(len(centers), bool)
    for j in np.argsort(rows.utilities(centers), kind="stable") if len(centers) > k else ():
        if kept.sum() == k:
            break
        if not spared[j]:
            kept[j] = False
            distances = np.square(centers - centers[j]).sum(axis=1)
            spared[np.where(kept, distances, np.inf).argmin()] = True
    return centers[kept]
