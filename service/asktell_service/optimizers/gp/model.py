"""What is expected of a trial: a process for its loss, and one for whether it succeeds."""

import math
from collections.abc import Callable

import numpy as np

from asktell_kernels.search.gaussian_process import log_improvement
from asktell_service.models.covariance import Mask
from asktell_service.models.gaussian_process import fit
from asktell_service.optimizers.gp import warps
from asktell_service.optimizers.gp.fitting import Fit, fit_losses
from asktell_service.optimizers.gp.memory import Sample
from asktell_service.optimizers.protocol import Floats

# From (k,) means and variances to (3, k): a score in logs, and its derivatives by the two.
Merit = Callable[[Floats, Floats], Floats]

# Successes are labelled 1 and the rest -1. The chance is a logistic function of the label's mean.
_STEEPNESS, _EVEN_LABEL = 6.0, 0.2
_LIKELY = math.log(0.5)
_FAR = 3.0  # widths of the sample: further out, a model's mean is no guide
_CAUTION = 0.5  # standard deviations
_REPEATS = 4  # one run seldom changes which point seems best, so a lesson is that of several
_NODES, _WEIGHTS = np.array([-2.5, -1.0, 1.0, 2.5]), np.array([0.1, 0.4, 0.4, 0.1])


class Model:
    """Fitted to a sample with a good result in it. `centre` is the input of the best."""

    def __init__(self, sample: Sample, unordered: Mask, noisy: bool, last: Fit | None) -> None:
        # The processes see the sample 1 wide, so one prior serves at every scale.
        self._units = np.where(unordered, 1.0, np.ptp(sample.x * ~unordered, axis=0).max() or 1.0)
        self._ordered = ~unordered
        x, complete = sample.x / self._units, sample.losses < np.inf
        losses = sample.losses[complete]
        runs = sample.runs[complete]
        self._process, warp = fit_losses(x[complete], losses, runs, unordered, noisy, last)
        levels = self._process.mean(x[complete]) if noisy else warps.warp(losses, noisy)[0]
        levels = np.where(sample.good[complete], levels[:, 0 if noisy else warp], np.inf)
        self.centre, self._best = sample.x[complete][levels.argmin()], float(levels.min())
        self._success, success = None, last.success if last else None
        if not sample.good.all():
            labels = np.where(sample.good, 1.0, -1.0)[:, None]
            self._success = fit(x, labels, unordered, start=success, steps=2)
            self._process = self._process.with_pending(x[~complete])
            success = self._success.settings
        lengths, earlier = self._process.lengths * self._units, last.earlier + 1 if last else 0
        self.fit = Fit(self._process.settings, warp, lengths, earlier, success)

    def expect(self, x: Floats) -> None:
        """Trials of these inputs are out: nothing more is to be gained right there."""
        gaps = np.abs(x - self.centre) / self._units * self._ordered
        x = x[gaps.max(axis=1) < _FAR] / self._units
        if len(x):
            self._process = self._process.with_pending(x)
            means = self._process.mean(x)[self._log_chances(x) > _LIKELY]
            self._best = means.min(initial=self._best)

    def improvement(self, mean: Floats, variance: Floats) -> Floats:
        """The merit of a trial without noise: how far it is expected to beat the best."""
        return log_improvement(self._best, mean, variance)

    def safety(self, mean: Floats, variance: Floats) -> Floats:
        """The merit of a recommendation: a low loss, of which the model is sure."""
        deviation, unit = np.sqrt(variance), math.sqrt(self._process.noise[0]) / 3
        gain = self._best - mean - _CAUTION * deviation
        return np.array([gain, np.full(mean.size, -1.0), -_CAUTION / 2 / deviation]) / unit

    def scores(self, merit: Merit, x: Floats) -> Floats:
        """The merit of each input, with the log of its chance of success."""
        x = x / self._units
        mean, variance = self._process.predict(x)
        return merit(mean[:, 0], variance[:, 0])[0] + self._log_chances(x)

    def score_gradient(self, merit: Merit, point: Floats) -> tuple[float, Floats]:
        x = (point / self._units)[None]
        (mean, variance), slopes = self._process.gradients(x)
        score, by_mean, by_variance = merit(mean[0], variance[0])[:, 0]
        gradient = by_mean * slopes.mean[0, 0] + by_variance * slopes.variance[0, 0]
        if self._success:
            (label, _), slopes = self._success.gradients(x)
            log_chance = _log_chance(label).item()
            score += log_chance
            gradient -= _STEEPNESS * math.expm1(log_chance) * slopes.mean[0, 0]
        return score, gradient / self._units

    def lessons(self, x: Floats) -> Floats:
        """The merit of a noisy trial at each input: how much better a choice among them all is
        expected to be after it (the knowledge gradient; Frazier, Powell and Dayanik 2009)."""
        x, process = x / self._units, self._process
        (mean, variance), chances = process.predict(x), self._log_chances(x)
        means = np.where(chances >= min(_LIKELY, chances.max()), mean[:, 0], np.inf)
        shifts = process.covariance(x, x) * process.signal
        shifts /= np.sqrt(variance + process.noise / _REPEATS)
        after = means + _NODES[:, None, None] * shifts  # (node, trial, choice)
        return _WEIGHTS @ (after[:, :, means.argmin()] - after.min(axis=2)) * np.exp(chances)

    def curvature(self, centre: Floats, steps: Floats) -> Floats:
        """The mean's second derivatives at an input, over and in units of these (d,) steps."""
        x = (centre + np.vstack([np.diag(steps), -np.diag(steps)])) / self._units
        above, below = np.split(self._process.gradients(x)[1].mean[:, 0] * steps / self._units, 2)
        return (above - below + (above - below).T) / 4

    def _log_chances(self, x: Floats) -> Floats:
        return _log_chance(self._success.mean(x)[:, 0]) if self._success else np.zeros(len(x))


def _log_chance(label: Floats) -> Floats:
    return -np.logaddexp(0, _STEEPNESS * (_EVEN_LABEL - label))
