"""Small regressions on a sample: which parameters matter, and whether the values look noisy."""

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from asktell_service.insights.sample import PART, Sample, Series
from asktell_service.optimizers.protocol import Floats

_FEWEST_RESULTS = 20
_RESULTS_PER_TERM = 2
_MOST_CHOICES = 20
_RIDGE = 1e-3
# Below this share of the variation explained, a ranking of parameters would be a guess.
_LEAST_EXPLAINED = 0.2

_SHORTEST_STRETCH = 80
_LEAST_SCATTER = 1e-4  # as a share of a typical early loss
_MOST_EXPLAINED_IN_NOISE = 0.3


class Fit(NamedTuple):
    explained: float  # R², adjusted for the number of terms
    effects: list[Floats]  # what each group of terms adds to each fitted value


def importance(sample: Sample) -> tuple[dict[str, float], float] | None:
    """Each parameter's share in a sum of one curve per parameter, and how well that sum fits.

    The values are not ranked first. An optimizer settles all parameters while the value falls, so
    against ranks even an unused parameter would look important.
    """
    sample = sample.complete()
    if not sample.whole or len(sample.results) < _FEWEST_RESULTS:
        return None
    best = int(np.argmin(sample.losses))
    terms: dict[str, list[Floats]] = defaultdict(list)
    for series, values in zip(sample.series, sample.values.T, strict=True):
        terms[series.parameter] += _curve_terms(series, values, best)
    fit = _fit(list(terms.values()), _tame(sample.losses))
    if fit is None or fit.explained < _LEAST_EXPLAINED:
        return None
    variances = np.var(fit.effects, axis=1)
    return dict(zip(terms, (variances / variances.sum()).tolist(), strict=True)), fit.explained


def repeats_differ(sample: Sample) -> bool:
    """The very same parameters gave values that differ by more than rounding."""
    sample = sample.complete()
    first: dict[bytes, float] = {}
    return sample.whole and not all(
        np.isclose(first.setdefault(row.tobytes(), loss) / 2, loss / 2, rtol=1e-6, atol=1e-12)
        for row, loss in zip(sample.values, sample.losses, strict=True)
    )


def scatter_is_unexplained(sample: Sample) -> bool:
    """Where the search did best, it stalled among values that a quadratic cannot explain.

    Without noise, that stretch would still be falling, or have shrunk to one value, or be a bowl.
    """
    sample = sample.complete()
    size = min(max(_SHORTEST_STRETCH, 2 * len(sample.series) ** 2), PART)
    if not sample.whole or len(sample.results) < size:
        return False
    losses = _tame(sample.losses)
    medians = np.median(sliding_window_view(losses, size), axis=1)
    last = len(medians) - 1 - int(np.argmin(medians[::-1]))
    stretch = slice(last, last + size)
    if not _has_stalled(losses[stretch]):
        return False
    fit = _fit(_quadratic_terms(sample.where(stretch)), losses[stretch])
    return fit is not None and fit.explained < _MOST_EXPLAINED_IN_NOISE


def _has_stalled(losses: Floats) -> bool:
    """They still scatter, and neither their level nor their scatter is falling."""
    earlier, later = np.array_split(losses, 2)
    scatter, fall = _scatter(later), np.median(earlier) - np.median(later)
    return scatter > max(_LEAST_SCATTER, _scatter(earlier) / 2, 2 * fall)


def _quadratic_terms(sample: Sample) -> list[list[Floats]]:
    columns = list(zip(sample.series, sample.values.T, strict=True))
    ordered = [_scaled(series, values) for series, values in columns if not series.choices]
    products = [a * b for a, b in itertools.combinations_with_replacement(ordered, 2)]
    choices = [_indicators(values) for series, values in columns if series.choices]
    return [ordered + products, *choices]


def _curve_terms(series: Series, values: Floats, best: int) -> list[Floats]:
    if series.choices:
        return _indicators(values)
    x = _scaled(series, values)
    return [x, x * x, np.abs(x - x[best])]


def _indicators(values: Floats) -> list[Floats]:
    found, counts = np.unique(values, return_counts=True)
    return [(values == each) * 1.0 for each in found[np.argsort(-counts)][:_MOST_CHOICES]]


def _scaled(series: Series, values: Floats) -> Floats:
    """Within ±1, so that products cannot overflow."""
    x = np.log(values) if series.log else values
    x = x - np.median(x)
    return x / (np.abs(x).max() or 1.0)


def _tame(losses: Floats) -> Floats:
    """About linear up to a typical early loss and logarithmic past it, so outliers cannot rule."""
    excess = losses / 4 - losses.min() / 4
    typical = np.median(excess[: max(_FEWEST_RESULTS, min(PART, len(excess)) // 4)])
    typical = typical or excess.max() or 1.0
    return np.log(excess + typical) - np.log(typical)


def _scatter(losses: Floats) -> float:
    return float(np.ptp(np.quantile(losses, [0.25, 0.75])))


def _fit(groups: list[list[Floats]], target: Floats) -> Fit | None:
    """Ridge regression; None if there are too few results for the terms, or nothing varies."""
    count, width = len(target), sum(map(len, groups))
    if not 0 < width <= count / _RESULTS_PER_TERM or target.std() == 0:
        return None
    terms = np.array([term for group in groups for term in group])
    terms -= terms.mean(axis=1, keepdims=True)
    terms /= np.maximum(terms.std(axis=1, keepdims=True), 1e-12)
    target = (target - target.mean()) / target.std()
    weights = np.linalg.solve(terms @ terms.T + _RIDGE * count * np.eye(width), terms @ target)
    parts = np.split(weights[:, None] * terms, np.cumsum([len(group) for group in groups])[:-1])
    missed = np.var(target - weights @ terms) * (count - 1) / (count - 1 - width)
    return Fit(1 - float(missed), [part.sum(axis=0) for part in parts])
