"""Choosing k: the one whose clusters have the best mean silhouette, on a sample of the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from asktell_kernels.clustering import Options, Rows, fit, open_rows
from asktell_service.clustering.shapes import Score

WEAK_SILHOUETTE = 0.25  # Kaufman and Rousseeuw: at or under it, no substantial structure
_STRONG_SILHOUETTE = 0.7  # and over it, a strong one
_TIE = 0.05  # divided by k; splitting a true group costs about ten times that
_CATEGORIES = 5  # so few distinct rows are kinds in themselves
_SAMPLE_ROWS = 2_500
_ALWAYS_TRIED = 12
_TRIED_PAST_THE_BEST = 5
_LARGEST_K = 100


def score_each_k(
    rows: Rows, ignored: np.ndarray, options: Options, limit: int, progress: Callable[[float], None]
) -> list[Score]:
    """Empty if the rows are too few, or too alike, for two clusters to be judged."""
    count = rows.shape[0]
    chosen = np.random.default_rng(options.seed).choice(count, min(count, _SAMPLE_ROWS), False)
    sample = np.asarray(rows.take(np.setdiff1d(chosen, ignored)), np.float64)
    distances, sample_rows = _pairwise(sample), open_rows(sample)
    blur = _rounding(distances, sample)
    options = replace(options, restarts=3)
    scores: list[Score] = []
    for k in range(2, min(_LARGEST_K, limit, len(sample) - 1) + 1):
        if k > _ALWAYS_TRIED and k > best_k(scores) + _TRIED_PAST_THE_BEST:
            break
        found = fit(sample_rows, k, options)
        if len(found.centers) < k:
            break
        inertia = found.inertia * count / len(sample)
        silhouette = _silhouette(distances, found.labels, blur)
        scores.append(Score(k=k, silhouette=silhouette, inertia=inertia))
        progress(k / (k + _ALWAYS_TRIED / 2))
    return scores


def best_k(scores: list[Score]) -> int:
    """Silhouettes favour merging two clear groups if a third is far off, so a tie goes to more."""
    if not scores:
        return 1
    best = max(scores, key=lambda score: score.silhouette)
    if best.silhouette <= _STRONG_SILHOUETTE:
        return best.k
    return max(each.k for each in scores if each.silhouette >= best.silhouette - _TIE / each.k)


def _pairwise(sample: np.ndarray) -> np.ndarray:
    centred = sample - sample.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    distances = centred @ (-2 * centred.T)
    distances += squares
    distances += squares[:, None]
    np.fill_diagonal(distances, 0)
    return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)


def _rounding(distances: np.ndarray, sample: np.ndarray) -> float:
    """How far rounding may have moved a value: half the usual step between distinct rows.

    No cluster counts as tighter, or one cluster for each whole number would be perfect.
    """
    firsts = np.unique(sample, axis=0, return_index=True)[1]
    if not _CATEGORIES < len(firsts) < len(sample):
        return 0.0
    apart = distances[np.ix_(firsts, firsts)]
    np.fill_diagonal(apart, np.inf)
    return float(np.median(apart.min(axis=1))) / 2


def _silhouette(distances: np.ndarray, labels: np.ndarray, blur: float) -> float:
    """Rousseeuw's (b − a) / max(a, b), averaged; a row alone in its cluster scores 0."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    members = labels[:, None] == np.arange(len(sizes))
    sums = distances @ members.astype(np.float64)
    own = np.maximum(sums[members] / np.maximum(sizes[labels] - 1, 1), blur)
    other = np.where(members, np.inf, sums / sizes).min(axis=1)
    widths = (other - own) / np.maximum(np.maximum(own, other), np.finfo(float).tiny)
    return float(np.where(sizes[labels] > 1, widths, 0).mean())
