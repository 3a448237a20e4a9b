"""Gaussian-process regression (Rasmussen and Williams 2006), with a Matérn 5/2 kernel.

Several outputs share the lengths and the noise's share, and so one factorization. Each has its own
mean and amplitude, found in closed form, so an output's unit does not matter.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_kernels.search import gaussian_process as kernels
from asktell_service.models.descent import descend
from asktell_service.models.inputs import Floats

Mask = NDArray[np.bool_]

_LEAST_NOISE, _MOST_NOISE = math.log(1e-11), math.log(1e3)
_LENGTH_RANGE = 7.0  # either way from the prior's, in logs


class Prior(NamedTuple):
    """Normal priors on the logs of the lengths and of the noise's share of the variance."""

    length: float = 0.3  # the typical one, over the root of the number of inputs
    common: float = 1.5  # the deviation of what the lengths' logs have in common
    apart: float = 1.0  # and of each from the others
    noise: float = 0.03
    noise_deviation: float = 3.0


NOISY = Prior()
EXACT = Prior(noise=1e-8, noise_deviation=5.0)


class Prediction(NamedTuple):
    """Of the outputs' true values, without noise."""

    mean: Floats  # (k, m)
    variance: Floats  # (k, m)


class GaussianProcess:
    """The posterior, given (n, d) inputs `x` and (n, m) finite outputs `y`, with n ≥ 1.

    `settings` holds the logs of the d lengths, then that of the noise's variance as a share of the
    signal's. A row that is the mean of several `runs` has that much less noise.
    """

    def __init__(
        self, x: Floats, y: Floats, unordered: Mask, settings: Floats, runs: Floats | None = None
    ) -> None:
        self.settings, self._unordered = settings, unordered
        self._weights, self._columns = np.exp(-2 * settings[:-1]), x.T.copy()
        matrix, self._slopes = kernels.own_correlations(self._columns, self._weights, unordered)
        self._nuggets = np.full(len(x), math.exp(settings[-1])) / (1 if runs is None else runs)
        self._inverse_root = kernels.invert_lower(_cholesky(matrix, self._nuggets))
        middle = y.mean(axis=0)
        ones, white = self._inverse_root.sum(axis=1), self._inverse_root @ (y - middle)
        shift = ones @ white / (ones @ ones)
        white -= ones[:, None] * shift
        self.prior_mean = middle + shift  # (m,) what is predicted far from all inputs
        self.signal = np.maximum(np.square(white).mean(axis=0), 1e-200)  # (m,) variances
        self._coefficients = self._inverse_root.T @ white

    @property
    def lengths(self) -> Floats:
        return np.exp(self.settings[:-1])

    @property
    def noise(self) -> Floats:
        """(m,) the variance of one run about the true value."""
        return self.signal * math.exp(self.settings[-1])

    def mean(self, x: Floats) -> Floats:
        return self.prior_mean + self._correlations(x)[0] @ self._coefficients

    def predict(self, x: Floats) -> Prediction:
        return self._predict(self._correlations(x)[0])[0]

    def gradients(self, x: Floats) -> tuple[Prediction, Prediction]:
        """The prediction, and its derivatives by the inputs, each (k, m, d); 0 for unordered."""
        values, slopes = self._correlations(x)
        prediction, white = self._predict(values)
        means = [self._pull_back(x, slopes * column) for column in self._coefficients.T]
        share = self._pull_back(x, -2 * slopes * (white @ self._inverse_root))
        return prediction, Prediction(np.stack(means, 1), share[:, None] * self.signal[:, None])

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """Between the true values at rows of `a` and `b`, as a share of each output's `signal`."""
        prior = kernels.correlations(a.copy(), b.T.copy(), self._weights, self._unordered)[0]
        left, right = (self._correlations(x)[0] @ self._inverse_root.T for x in (a, b))
        return prior - left @ right.T

    def with_pending(self, x: Floats) -> "GaussianProcess":
        """The same means, with the variances that will be left once these inputs are measured."""
        if not len(x):
            return self
        known = self._correlations(x)[0] @ self._inverse_root.T @ self._inverse_root
        nuggets = np.full(len(x), math.exp(self.settings[-1]))
        corner = kernels.invert_lower(_cholesky(self.covariance(x, x), nuggets))
        grown, n = copy.copy(self), len(self._inverse_root)
        grown._inverse_root = np.zeros((n + len(x), n + len(x)))
        grown._inverse_root[:n, :n] = self._inverse_root
        grown._inverse_root[n:] = np.hstack([-corner @ known, corner])
        grown._columns = np.hstack([self._columns, x.T]).copy()
        grown._coefficients = np.vstack([self._coefficients, np.zeros((len(x), self.signal.size))])
        return grown

    def left_out(self) -> Prediction:
        """For each row, its output's error when predicted from the others, and that's variance."""
        precisions = np.square(self._inverse_root).sum(axis=0)[:, None]
        return Prediction(self._coefficients / precisions, self.signal / precisions)

    def surprise(self) -> Floats:
        """(m,) the negative log marginal likelihood of each output, less a constant."""
        n = len(self._inverse_root)
        return n / 2 * np.log(self.signal) - np.log(self._inverse_root.diagonal()).sum()

    def surprise_gradient(self) -> Floats:
        """Of the outputs' summed `surprise`, by the settings (eq. 5.9)."""
        scaled = self._coefficients / np.sqrt(self.signal)
        factors = self.signal.size * (self._inverse_root.T @ self._inverse_root) - scaled @ scaled.T
        sums = kernels.squared_gap_sums(self._columns, self._unordered, factors * self._slopes)
        return np.append(-2 * self._weights * sums, factors.diagonal() @ self._nuggets / 2)

    def _correlations(self, x: Floats) -> tuple[Floats, Floats]:
        return kernels.correlations(x.copy(), self._columns, self._weights, self._unordered)

    def _pull_back(self, x: Floats, factors: Floats) -> Floats:
        return kernels.pull_back(x.copy(), self._columns, self._weights, self._unordered, factors)

    def _predict(self, correlations: Floats) -> tuple[Prediction, Floats]:
        white = correlations @ self._inverse_root.T
        share = np.maximum(1 - np.einsum("ij,ij->i", white, white), 1e-14)
        mean = self.prior_mean + correlations @ self._coefficients
        return Prediction(mean, share[:, None] * self.signal), white


def fit(
    x: Floats,
    y: Floats,
    unordered: Mask,
    prior: Prior = NOISY,
    *,
    start: Floats | None = None,
    steps: int = 40,
    runs: Floats | None = None,
) -> GaussianProcess:
    """The process with the likeliest settings. From an earlier fit's, a few `steps` are enough."""
    size = x.shape[1]
    usual = np.append(np.full(size, math.log(prior.length * size**0.5)), math.log(prior.noise))
    low, high = usual - _LENGTH_RANGE, usual + _LENGTH_RANGE
    low[-1], high[-1] = _LEAST_NOISE, _MOST_NOISE
    varied = y[:, np.ptp(y, axis=0) > 0]  # a constant output would favour endless lengths
    if not varied.size:
        return GaussianProcess(x, y, unordered, usual, runs)

    def cost(settings: Floats) -> tuple[float, Floats]:
        process, gaps = GaussianProcess(x, varied, unordered, settings, runs), settings - usual
        common = gaps[:-1].mean()
        pulls = (gaps - common) / prior.apart**2 + common / (size * prior.common**2)
        pulls[-1] = gaps[-1] / prior.noise_deviation**2
        return process.surprise().sum() + gaps @ pulls / 2, process.surprise_gradient() + pulls

    first, curvature = usual if start is None else start, 1 + varied.size / (2 * size + 10)
    settings = descend(cost, first, low, high, steps=steps, tolerance=0.02, curvature=curvature)
    return GaussianProcess(x, y, unordered, settings, runs)


def _cholesky(matrix: Floats, nuggets: Floats) -> Floats:
    """Of the lower triangle plus the nuggets, which grow where rounding makes that indefinite."""
    diagonal = matrix.diagonal().copy()
    for jitter in (0.0, 1e-9, 1e-6):
        np.fill_diagonal(matrix, diagonal + nuggets + jitter)
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            continue
    return np.linalg.cholesky(matrix + 1e-3 * np.eye(len(matrix)))
