"""A Bayesian response surface, for results in which noise swamps the signal.

The loss is a + Σ gᵢxᵢ + Σ hᵢxᵢ² + Σ kᵢⱼxᵢxⱼ + Σ tᵢuᵢ³, plus an effect for each value of a choice.
x is the offset from a home point in first spreads, and u that from the centre of the trials at the
time. Thousands of results determine few of these coefficients well, so the priors matter:

- The curvatures h are log-normal around a level that they share.
- The slopes g are heavy-tailed, on a scale that the evidence chooses. One candidate scale is 0,
  which says that home is already the best point.
- The pairs k are small beside the curvatures of their two numbers.
- The cubes t are in proportion to the curvatures, on a scale that the evidence chooses: the skew.
  They take up what a lopsided peak adds to the slopes that wide trials see.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_PAIRED = 16  # numbers; with more, the results cannot afford terms for pairs
# In standard deviations of one observation: a typical curvature, and a typical value's effect.
_CURVATURE, _EFFECT = 0.05, 0.08
_LEVEL_SPREAD, _OWN_SPREAD = 1.5, 1.0  # of the logarithm of a curvature
_COUPLING = 0.7  # the root of the summed squares of one number's correlations with the others
_TAILS = 4  # degrees of freedom of the slopes' and the effects' priors
# Candidates for the mean squared distance from home to the minimum, and their prior weights.
_DISTANCES = np.array([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100])
_LOG_WEIGHTS = np.log([4, 1, 1, 1, 1, 1, 1, 0.5, 0.2, 0.1])
_SKEWS = 0.025 * 2.0 ** np.arange(8)  # candidates for the root mean square of t / h
USUAL_SKEW = 0.3
_MOST_FADED = 2.0  # log odds
_DAMPING = 0.7
_PRIOR_RESULTS = 4  # what the first guess at the noise counts for


class Terms:
    """The functions that a surface is a weighted sum of, and where each kind lies among them."""

    def __init__(self, categories: NDArray[np.int64]) -> None:
        self.numbers, self.choices = np.flatnonzero(categories == 0), np.flatnonzero(categories)
        self.edges = np.concatenate([[0], np.cumsum(categories[self.choices])])
        size = self.numbers.size
        self.pairs = np.triu_indices(size if size <= _MOST_PAIRED else 0, 1)
        self.slopes, self.squares = slice(size), slice(size, 2 * size)
        self.products = slice(2 * size, 2 * size + self.pairs[0].size)
        self.cubes = slice(self.products.stop, self.products.stop + size)
        self.effects = slice(self.cubes.stop, self.cubes.stop + int(self.edges[-1]))
        self.count = self.effects.stop + 1  # the constant comes last

    def rows(self, points: Floats, home: Floats, centre: Floats) -> Floats:
        """(n, count) for points whose unordered coordinates hold an index."""
        x = points[:, self.numbers] - home[self.numbers]
        rows = np.zeros((len(points), self.count))
        rows[:, self.slopes], rows[:, self.squares], rows[:, -1] = x, x * x, 1
        rows[:, self.products] = x[:, self.pairs[0]] * x[:, self.pairs[1]]
        u = points[:, self.numbers] - centre[self.numbers]
        rows[:, self.cubes] = u * u * u
        np.put_along_axis(rows[:, self.effects], self.taken(points), 1.0, axis=1)
        return rows

    def taken(self, points: Floats) -> NDArray[np.int64]:
        """Which of the effects each choice has, for one point or rows of points."""
        return self.edges[:-1] + points[..., self.choices].astype(np.int64)


class Sums(NamedTuple):
    """All that a fit needs of the results. Each is weighted by its number of observations."""

    products: Floats  # (count + 1, count + 1) of the terms and, last, the loss
    results: float
    faded: Floats  # the log-likelihood of each distance, from the share that has been forgotten

    @classmethod
    def empty(cls, terms: Terms) -> "Sums":
        return cls(np.zeros((terms.count + 1,) * 2), 0.0, np.zeros(_DISTANCES.size))

    def added(self, rows: Floats, losses: Floats, weights: Floats) -> "Sums":
        table = np.column_stack([rows, losses]) * np.sqrt(weights)[:, None]
        return Sums(self.products + table.T @ table, self.results + len(rows), self.faded)

    def forgotten(self, kept: float, surface: "Surface") -> "Sums":
        """What the forgotten results said against home stays: later ones lie far from there.

        What they said for it counts little, since from afar any start looks like the peak.
        """
        faded = np.maximum(self.faded + (1 - kept) * surface.likelihoods, -_MOST_FADED)
        return Sums(kept * self.products, kept * self.results, faded)


class Surface(NamedTuple):
    """A fit. Losses are in units of the first guess at one observation's standard deviation."""

    coefficients: Floats  # posterior means
    log_curvatures: Floats  # posterior modes
    curvatures: Floats  # posterior means, which are positive
    slope_scales: Floats  # each slope's prior variance, as a share of the usual one
    effect_scales: Floats  # the same for each choice
    effect_covariance: Floats
    noise: float  # the variance of one observation
    likelihoods: Floats  # the logarithm, for each distance
    at_home: float  # the probability that no change of the numbers improves on home
    skew: float = USUAL_SKEW

    @classmethod
    def prior(cls, terms: Terms) -> "Surface":
        size, values = terms.numbers.size, int(terms.edges[-1])
        logs = np.full(size, _usual_log_curvature(size))
        scales = np.ones(size), np.ones(terms.choices.size)
        curvatures, covariance = np.exp(logs + 0.5), _EFFECT**2 * np.eye(values)
        nothing = np.zeros(_DISTANCES.size)
        return cls(np.zeros(terms.count), logs, curvatures, *scales, covariance, 1.0, nothing, 0.5)

    def sharpened(self, factor: float) -> "Surface":
        logs, likelihoods = self.log_curvatures + math.log(factor), 0 * self.likelihoods
        return self._replace(
            log_curvatures=logs, curvatures=factor * self.curvatures, likelihoods=likelihoods
        )

    def newton_step(self, terms: Terms, offset: Floats) -> Floats:
        """From the numbers at `offset` towards the minimum of the expected loss."""
        hessian = np.zeros((offset.size,) * 2)
        hessian[terms.pairs] = self.coefficients[terms.products]
        hessian += hessian.T
        gradient = self.coefficients[terms.slopes] + hessian @ offset
        gradient += 2 * self.coefficients[terms.squares] * offset
        if not terms.pairs[0].size:
            return -gradient / (2 * self.curvatures)
        scales = np.sqrt(2 * self.curvatures)
        sizes, axes = np.linalg.eigh(hessian / np.outer(scales, scales))
        return -(axes @ (gradient / scales @ axes / np.maximum(1 + sizes, 0.3))) / scales


def refit(terms: Terms, sums: Sums, last: Surface, home: Floats) -> Surface:
    """One Gauss-Newton step on the log-curvatures, with all else integrated out.

    The other terms are eliminated first. The slopes that remain are independent along the
    eigenvectors of their information, which gives the evidence for every distance at once.
    """
    size = terms.numbers.size
    information, pull = sums.products[:-1, :-1] / last.noise, sums.products[:-1, -1] / last.noise
    precision, mean = _prior_of_the_rest(terms, last, home)
    covariance = np.asarray(np.linalg.inv(information[size:, size:] + precision), np.float64)
    rest_pull = pull[size:] + precision @ mean
    coupling = covariance @ information[size:, :size]

    modes = np.exp(last.log_curvatures)
    level = math.exp(last.log_curvatures.sum() / max(size, 1))
    scales = 2 * np.sqrt(level * modes * last.slope_scales)
    remaining = information[:size, :size] - information[:size, size:] @ coupling
    strengths, axes = np.linalg.eigh(remaining * np.outer(scales, scales))
    pulls = (pull[:size] - rest_pull @ coupling) * scales @ axes
    variances, likelihoods = _under_each(_DISTANCES, strengths, pulls)
    log_odds = _LOG_WEIGHTS + likelihoods + sums.faded
    chances = _normalized(log_odds)
    variance = chances @ variances
    slopes = axes @ (variance * pulls) * scales
    coefficients = np.concatenate([slopes, covariance @ rest_pull - coupling @ slopes])

    squares = ((variances[1:] * pulls) @ axes.T) ** 2 + variances[1:] @ (axes**2).T
    surprise = _normalized(log_odds[1:]) / _DISTANCES[1:] @ squares * last.slope_scales
    spill = coupling * scales @ axes * np.sqrt(variance)  # of the slopes' doubts into the rest
    doubts = covariance.diagonal()[:size] + np.square(spill[:size]).sum(axis=1)
    cubes = slice(terms.cubes.start - size, terms.cubes.stop - size)
    skews = (covariance[cubes, cubes] + spill[cubes] @ spill[cubes].T) / np.outer(modes, modes)
    logs = last.log_curvatures + _DAMPING * (coefficients[terms.squares] / modes - 1).clip(-1, 1)
    own = slice(terms.effects.start - size, -1)
    fitted = variance @ strengths + len(mean) - float((covariance * precision).sum())
    return Surface(
        coefficients,
        logs,
        np.exp(logs + np.minimum(doubts / modes**2, 2) / 2),
        (_TAILS + surprise) / (_TAILS + 1),
        _effect_scales(terms, coefficients[terms.effects], covariance[own, own]),
        covariance[own, own].copy(),
        _noise(sums, coefficients, fitted),
        likelihoods,
        float(chances[0]),
        _skew(coefficients[terms.cubes] / modes, skews, last.skew),
    )


def _under_each(candidates: Floats, strengths: Floats, pulls: Floats) -> tuple[Floats, Floats]:
    """Under each prior variance of independent terms: their posterior ones, and the evidence."""
    ratios = candidates[:, None] * strengths.clip(0)
    variances = candidates[:, None] / (1 + ratios)
    return variances, (variances * pulls**2 - np.log1p(ratios)).sum(axis=1) / 2


def _skew(means: Floats, covariance: Floats, assumed: float) -> float:
    """From the posterior of t / h, by taking out the prior that was `assumed` for it."""
    doubts, axes = np.linalg.eigh(covariance)
    precisions = 1 / doubts.clip(1e-12)
    _, likelihoods = _under_each(_SKEWS**2, precisions - assumed**-2, means @ axes * precisions)
    return float(_normalized(likelihoods) @ _SKEWS)


def _usual_log_curvature(size: int) -> float:
    """The more numbers are tuned at once, the less each tends to matter."""
    return math.log(_CURVATURE * math.sqrt(10 / max(size, 10)))


def _prior_of_the_rest(terms: Terms, last: Surface, home: Floats) -> tuple[Floats, Floats]:
    """The precision and mean of all but the slopes, with the curvatures' prior linearized."""
    size, modes = terms.numbers.size, np.exp(last.log_curvatures)
    pairs = 4 * _COUPLING**2 * modes[terms.pairs[0]] * modes[terms.pairs[1]] / max(size, 1)
    effects = _EFFECT**2 * np.repeat(last.effect_scales, np.diff(terms.edges))
    cubes = np.square(last.skew * modes)
    precision = np.diag(1 / np.concatenate([np.ones(size), pairs, cubes, effects, [100.0]]))
    shared = _LEVEL_SPREAD**2 / (_OWN_SPREAD**2 + size * _LEVEL_SPREAD**2)
    precision[:size, :size] = (np.eye(size) - shared) / np.outer(modes, modes) / _OWN_SPREAD**2
    mean = np.zeros(terms.count)
    mean[terms.squares] = modes * (1 + _usual_log_curvature(size) - last.log_curvatures)
    mean[terms.effects.start + terms.taken(home)] = -_EFFECT / 2
    return precision, mean[size:]


def _effect_scales(terms: Terms, effects: Floats, covariance: Floats) -> Floats:
    squares = (effects**2 + covariance.diagonal()) / _EFFECT**2
    return (_TAILS + np.add.reduceat(squares, terms.edges[:-1])) / (_TAILS + np.diff(terms.edges))


def _noise(sums: Sums, coefficients: Floats, fitted: float) -> float:
    """`fitted` is the effective number of coefficients."""
    weights = np.append(coefficients, -1)
    misfit = max(float(weights @ sums.products @ weights), 0.0)
    return (misfit + _PRIOR_RESULTS) / (max(sums.results - fitted, 0.0) + _PRIOR_RESULTS)


def _normalized(log_odds: Floats) -> Floats:
    odds = np.exp(log_odds - log_odds.max())
    return odds / odds.sum()
