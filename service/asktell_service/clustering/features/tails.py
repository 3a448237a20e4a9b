"""Finding columns with a long tail, such as spend, whose groups widen with their values.

Such a column is clustered as asinh(value / knee): in proportion below the knee, and as a logarithm
above it, for either sign. A small group far from the rest is skewed too, but must stay as it is. So
the test is K-means' own assumption, that groups are equally wide everywhere: a density estimate
with one bandwidth has to fit the compressed values clearly better than the plain ones.
"""

import numpy as np

_FEWEST_VALUES = 30
_POINTS = 128  # quantiles that stand for the column
_LONE_POINTS = 2  # that fit worst are not counted: each may stand for a whole small group
_LEAST_SKEW = 1.0  # of the values' sizes; a Gaussian about zero has just under 1
_LEAST_REACH = 6  # from the lower quartile of the sizes to the largest
_LEAST_GAIN = 0.05  # in log-likelihood, for each value
_BANDWIDTHS = np.geomspace(0.002, 0.6, 12)  # in standard deviations


def find_knee(sample: np.ndarray) -> float:
    """0 if the column has no long tail. Zeros say nothing: they are one point on any scale."""
    values = np.sort(sample[np.isfinite(sample) & (sample != 0)])
    if len(values) < _FEWEST_VALUES:
        return 0.0
    # Without the few most extreme, which may be mistakes.
    trimmed = max(1, len(values) // 200)
    inner = _untied(values)[trimmed:-trimmed]
    points = np.quantile(inner, np.linspace(0, 1, min(_POINTS, len(inner))), method="nearest")
    sizes = np.abs(points)
    if not sizes.max() > _LEAST_REACH * np.quantile(sizes, 0.25) or _skew(sizes) < _LEAST_SKEW:
        return 0.0
    signed = values[trimmed] < 0 < values[-1 - trimmed]
    knee = float(np.quantile(np.abs(values), 0.5 if signed else 0.1))
    knee = max(knee, 1e-12 * float(np.abs(values).max()))
    scaled = points / knee
    log_slopes = -np.log(np.hypot(1, scaled))  # of asinh
    gain = _log_likelihood(np.arcsinh(scaled), log_slopes) - _log_likelihood(scaled, 0.0)
    return knee if gain > _LEAST_GAIN else 0.0


def _untied(values: np.ndarray) -> np.ndarray:
    """Equal values, spread evenly over the step they were rounded to, or any scale fits them."""
    distinct, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    step = np.diff(distinct).min() if len(distinct) > 1 else 0.0
    rank = np.arange(len(values)) - np.repeat(firsts, counts)
    return values + step * ((rank + 0.5) / np.repeat(counts, counts) - 0.5)


def _skew(values: np.ndarray) -> float:
    centred = values / values.max() - (values / values.max()).mean()
    return float((centred**3).mean() / (centred**2).mean() ** 1.5)


def _log_likelihood(points: np.ndarray, log_slopes: np.ndarray | float) -> float:
    """Of a point under Gaussians on the others, at the best bandwidth, up to a constant."""
    squares = np.square(points[:, None] - points) / 2
    np.fill_diagonal(squares, np.inf)
    nearest = squares.min(axis=1)
    beyond = squares - nearest[:, None]

    def at(width: float) -> float:
        each = np.log(np.exp(-beyond / width**2).sum(axis=1) / width) - nearest / width**2
        return float(np.sort(each + log_slopes)[_LONE_POINTS:].mean())

    return max(map(at, points.std() * _BANDWIDTHS))
