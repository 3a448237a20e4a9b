"""Gaussian-process regression (Rasmussen and Williams 2006).

Several outputs share the lengths and the noise's share, and so one factorization. Each has its own
mean and amplitude, found in closed form, so an output's unit does not matter.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from asktell_kernels.search import gaussian_process as kernels
from asktell_service.models.covariance import STRUCTURE, Covariance, Mask
from asktell_service.models.descent import descend
from asktell_service.models.inputs import Floats

_LEAST_NOISE, _MOST_NOISE = math.log(1e-11), math.log(1e3)
_LENGTH_RANGE, _LOGIT_RANGE = 7.0, 20.0  # either way from the prior's, in logs


class Prior(NamedTuple):
    """Normal priors on the logs of the lengths and of the noise's share of the variance."""

    length: float = 0.3  # the typical one, over the root of the number of inputs
    common: float = 1.5  # the deviation of what the lengths' logs have in common
    apart: float = 1.0  # and of each from the others
    noise: float = 0.03
    noise_deviation: float = 3.0
    structure: float = 0.0  # the deviation of the terms' logits (see `covariance`); 0 for none

    def usual(self, size: int) -> Floats:
        """The likeliest settings before any result."""
        lengths = [math.log(self.length * math.sqrt(size))] * size
        structure = [0.0] * (STRUCTURE - 1) + [math.log(size)] if self.structure else []
        return np.array([*lengths, *structure, math.log(self.noise)])


NOISY = Prior()
EXACT = Prior(noise=1e-8, noise_deviation=5.0)


class Prediction(NamedTuple):
    """Of the outputs' true values, without noise."""

    mean: Floats  # (k, m)
    variance: Floats  # (k, m)


class GaussianProcess:
    """The posterior, given (n, d) inputs `x` and (n, m) finite outputs `y`, with n ≥ 1.

    `settings` holds those of the `Covariance`, then the log of the noise's variance as a share of
    the signal's. A row that is the mean of several `runs` has that much less noise.
    """

    def __init__(
        self, x: Floats, y: Floats, unordered: Mask, settings: Floats, runs: Floats | None = None
    ) -> None:
        self.settings, self.lengths = settings, np.exp(settings[: x.shape[1]])
        self._prior = Covariance(x, unordered, settings[:-1])
        self._parts = self._prior.among_known()
        self._nuggets = np.full(len(x), math.exp(settings[-1])) / (1 if runs is None else runs)
        self._inverse_root = kernels.invert_lower(_cholesky(self._parts[0], self._nuggets))
        middle = y.sum(axis=0) / len(y)
        ones, white = self._inverse_root.sum(axis=1), self._inverse_root @ (y - middle)
        shift = ones @ white / (ones @ ones)
        white -= ones[:, None] * shift
        self.prior_mean = middle + shift  # (m,) what is predicted far from all inputs
        self.signal = np.maximum(np.square(white).sum(axis=0) / len(y), 1e-200)  # (m,) variances
        self._coefficients = self._inverse_root.T @ white

    @property
    def noise(self) -> Floats:
        """(m,) the variance of one run about the true value."""
        return self.signal * math.exp(self.settings[-1])

    def mean(self, x: Floats) -> Floats:
        return self.prior_mean + self._prior.with_known(x)[0] @ self._coefficients

    def predict(self, x: Floats) -> Prediction:
        return self._predict(self._prior.with_known(x)[0], self._prior.variances(x)[0])[0]

    def gradients(self, x: Floats) -> tuple[Prediction, Prediction]:
        """The prediction, and its derivatives by the inputs, each (k, m, d); 0 for unordered."""
        parts, (variances, share) = self._prior.with_known(x), self._prior.variances(x)
        prediction, white = self._predict(parts[0], variances)
        means = np.empty((len(x), self.signal.size, x.shape[1]))
        for output, column in enumerate(self._coefficients.T):
            means[:, output] = self._prior.by_inputs(x, parts, column[None].repeat(len(x), 0))
        share -= 2 * self._prior.by_inputs(x, parts, white @ self._inverse_root)
        return prediction, Prediction(means, share[:, None] * self.signal[:, None])

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """Between the true values at rows of `a` and `b`, as a share of each output's `signal`."""
        left, right = (self._prior.with_known(x)[0] @ self._inverse_root.T for x in (a, b))
        return self._prior.between(a, b) - left @ right.T

    def with_pending(self, x: Floats) -> "GaussianProcess":
        """The same means, with the variances that will be left once these inputs are measured."""
        if not len(x):
            return self
        known = self._prior.with_known(x)[0] @ self._inverse_root.T @ self._inverse_root
        # Beside known inputs the posterior is all rounding errors, which may be negative.
        values, vectors = np.linalg.eigh(self.covariance(x, x))
        floor = math.exp(self.settings[-1]) + 1e-10 * self._prior.variances(x)[0].max()
        corner = (vectors / np.sqrt(np.abs(values) + floor)).T
        grown, n = copy.copy(self), len(self._inverse_root)
        grown._inverse_root = np.zeros((n + len(x), n + len(x)))
        grown._inverse_root[:n, :n] = self._inverse_root
        grown._inverse_root[n:] = np.hstack([-corner @ known, corner])
        grown._prior = copy.copy(self._prior)
        grown._prior.add_known(x)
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
        diagonal = factors.reshape(-1)[:: len(factors) + 1]
        diagonal /= 2
        return np.append(self._prior.by_settings(self._parts, factors), diagonal @ self._nuggets)

    def _predict(self, covariances: Floats, variances: Floats) -> tuple[Prediction, Floats]:
        white = covariances @ self._inverse_root.T
        share = np.maximum(variances - np.vecdot(white, white), 1e-15)
        mean = self.prior_mean + covariances @ self._coefficients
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
    usual, deviations = prior.usual(size), np.full(size, prior.apart)
    if prior.structure:
        deviations = np.append(deviations, [prior.structure] * (STRUCTURE - 1) + [1.0])
    deviations = np.append(deviations, prior.noise_deviation)
    reach = np.where(np.arange(usual.size) < size, _LENGTH_RANGE, _LOGIT_RANGE)
    low, high = usual - reach, usual + reach
    low[-1], high[-1] = _LEAST_NOISE, _MOST_NOISE
    varied = y[:, np.ptp(y, axis=0) > 0]  # a constant output would favour endless lengths
    if not varied.size:
        return GaussianProcess(x, y, unordered, usual, runs)
    # Descent goes in units in which the cost curves about equally in every direction.
    units = np.sqrt(deviations) / math.sqrt(1 + varied.size / (2 * size + 10))
    latest: list[Any] = []

    def cost(scaled: Floats) -> tuple[float, Floats]:
        settings = scaled * units
        process, gaps = GaussianProcess(x, varied, unordered, settings, runs), settings - usual
        latest[:] = [process]
        pulls, common = gaps / deviations**2, gaps[:size].sum() / size
        pulls[:size] += common * (1 / (size * prior.common**2) - 1 / prior.apart**2)
        value = process.surprise().sum() + gaps @ pulls / 2
        return value, (process.surprise_gradient() + pulls) * units

    first = (usual if start is None else start) / units
    box = low / units, high / units
    settings = units * descend(
        cost, first, *box, steps=steps, tolerance=0.03, stride=1 / units.min()
    )
    if varied.size == y.size and (latest[0].settings == settings).all():
        return latest[0]
    return GaussianProcess(x, y, unordered, settings, runs)


def _cholesky(matrix: Floats, nuggets: Floats) -> Floats:
    """Of the lower triangle plus the nuggets, which grow where rounding makes that indefinite."""
    diagonal = matrix.diagonal().copy()
    for jitter in (0.0, 1e-9, 1e-6):
        np.fill_diagonal(matrix, diagonal + nuggets + jitter)
        try:
            return np.asarray(np.linalg.cholesky(matrix), np.float64)
        except np.linalg.LinAlgError:
            continue
    return np.asarray(np.linalg.cholesky(matrix + 1e-3 * np.eye(len(matrix))), np.float64)
