"""Saves evaluations with a model of the recent results (lq-CMA-ES, Hansen 2019).

Each generation draws its candidates up front and hands them out best first. Once the model ranks
the latest results well enough, it ranks the candidates too, and the rest are never evaluated.
"""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels.search.cma import reflect
from asktell_kernels.search.quadratic import kendall_tau
from asktell_service.optimizers.cma import quadratic
from asktell_service.optimizers.cma.archive import Archive
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.gaussian import Gaussian
from asktell_service.optimizers.cma.quadratic import Basis
from asktell_service.optimizers.protocol import Belief, Floats
from asktell_service.optimizers.state import State, part

_TRUSTED_TAU = 0.85
_TESTED = 15  # latest results, on which the rank correlation is measured
_FITTED_SHARE = 0.75  # of the archive: its best
_RESULTS_PER_TERM = 1.1
_WARP_GAIN = 0.4  # the share of the plain fit's rank errors that a warped one must remove
_FENCED_SPREAD, _MOVABLE_SPREAD = 0.01, 0.05
_FENCED_AGE = 15  # generations for each dimension


@part("cma.candidates")
class Candidates(NamedTuple):
    points: Floats  # those not yet handed out come last, best first


@part("cma.screening")
class Screening(NamedTuple):
    """Apart from the candidates, so that an ask does not write them all again."""

    handed: int
    due: int  # the model is tested once this many results are in


class Model(NamedTuple):
    basis: Basis
    coefficients: Floats
    trusted: bool

    def predict(self, points: Floats) -> Floats:
        """Numbers that order the points as their losses should."""
        return self.basis.rows(self.basis.distribution.domain.ease(points)).dot(self.coefficients)

    def sort(self, points: Floats) -> Floats:
        return points[self.predict(points).argsort(kind="stable")]


class Surrogate:
    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution
        self.capacity = max(20, 2 * quadratic.most_terms(distribution))  # of the archive

    def fit(self, state: State) -> Model | None:
        points, losses = (column[-self.capacity :] for column in state.get(Archive))
        used = min(int(_FITTED_SHARE * (losses.size + 1)), int(np.isfinite(losses).sum()))
        best = losses.argsort(kind="stable")[:used]
        if used < 3 or not (span := losses[best[-1]] / 2 - losses[best[0]] / 2):
            return None
        basis = quadratic.richest_basis(self._distribution, state, used / _RESULTS_PER_TERM)
        rows = basis.rows(points)
        coefficients = _regress(rows[best], (losses[best] / 2 - losses[best[0]] / 2) / span)
        if not np.isfinite(coefficients).all():
            return None
        tau = kendall_tau(losses[-_TESTED:], rows[-_TESTED:].dot(coefficients))
        return Model(basis, coefficients, tau >= _TRUSTED_TAU)

    def propose(self, state: State, model: Model | None, samples: Floats) -> None:
        """Begin a generation with these candidates, one replaced by the model's minimum."""
        samples = self._fence(state.get(Gaussian), samples)
        if model:
            radius = math.sqrt(self._distribution.ordered.size) + 2
            centre = self._distribution.centre(state)
            samples[0] = model.basis.minimum(model.coefficients, radius, centre)
            samples = model.sort(samples)
        due = max(1 + len(samples) // 50, 3 - state.get(Archive).losses.size)
        state.put(Candidates(samples))
        state.put(Screening(0, due))

    def hand_out(self, state: State, count: int) -> Floats:
        """Up to `count` candidates."""
        handed, due = state.get(Screening)
        taken = state.get(Candidates).points[handed : handed + count]
        if len(taken):
            state.put(Screening(handed + len(taken), due))
        return taken.copy()

    def postpone(self, state: State, model: Model | None, results: int) -> None:
        """The model failed its test: sort what is left by it, and wait for half as many more."""
        points, handed = state.get(Candidates).points, state.get(Screening).handed
        if model and handed < len(points):
            state.put(Candidates(np.concatenate([points[:handed], model.sort(points[handed:])])))
        state.put(Screening(handed, results + (results + 1) // 2))

    def inward(self, belief: Belief) -> Belief:
        """A wide belief that another search left on a bound, moved to where `_fence` holds."""
        distribution, centre = self._distribution, belief.centre.copy()
        (low, high), spread = distribution.straight_box, distribution.numbers(belief.spread)
        numbers, margin = distribution.numbers(centre), np.minimum(spread, high - low) / 2
        inside = numbers.clip(low + margin, high - margin)
        centre[distribution.ordered] = np.where(spread > _MOVABLE_SPREAD, inside, numbers)
        return belief._replace(centre=centre)

    def _fence(self, gaussian: Gaussian, samples: Floats) -> Floats:
        """Keep a young, wide search out of the zone where coordinates ease into a bound.

        A narrow valley is bent there, and takes long to leave. The model's minimum is not fenced,
        and a coordinate is free once its mean is in the zone or its spread is small.
        """
        distribution = self._distribution
        if not distribution.full or gaussian.age >= _FENCED_AGE * gaussian.mean.size:
            return samples
        low, high = distribution.straight_box
        wide = gaussian.sigma * gaussian.scales > _FENCED_SPREAD
        low = np.where(wide & (gaussian.mean > low), low, -np.inf)
        high = np.where(wide & (gaussian.mean < high), high, np.inf)
        numbers = distribution.numbers(samples)
        reflect(numbers, gaussian.covariance, gaussian.scales, low, high)
        return distribution.join(numbers, samples[:, distribution.unordered])


def _regress(rows: Floats, targets: Floats) -> Floats:
    """Fit targets that ascend from 0 to 1, the first ones most closely.

    Only ranks matter, so the targets may be warped: the square of a cone is a quadratic.
    """
    count = len(targets)
    scale = targets[count // 2] + 1e-12
    warped = np.array([targets, targets * (targets + 0.6 * scale), np.log1p(targets / scale)])
    weights = np.arange(count, 0, -1) * (19 / count) + 1
    fits = quadratic.solve(rows * weights[:, None], (warped * weights).T).T
    errors = [1 - kendall_tau(targets, fitted) for fitted in fits.dot(rows.T)]
    errors[0] *= 1 - _WARP_GAIN
    return fits[errors.index(min(errors))]
