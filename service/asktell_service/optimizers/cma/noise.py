"""What a noisy session adds: a search that stays wider than the noise, and a fitted optimum.

Left alone, CMA-ES shrinks until its ranking is all noise, and then wanders. So whenever the
median stops improving, the population grows and the distribution widens.
"""

import math
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.cma import quadratic
from asktell_service.optimizers.cma.archive import Archive
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.ranking import Selection
from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import State, part

_PATIENCE = 3  # generations
_GROWTH, _MOST_GROWTH = 1.5, 16
_WIDENING = 1.6
_MOST_INPUTS = 100
_RESULTS_PER_TERM = 4
_WINDOWS = (0.3, 0.45, 0.6, 0.75, 0.9)  # shares of the archive, nearest to the mean first
_MOST_FAILURES = 0.15
_MOST_TIES = 0.15


@part("cma.stage")
class Stage(NamedTuple):
    """The generations since the population last grew."""

    growth: float = 1.0
    violation: float = math.inf  # of the best median
    loss: float = math.inf
    stale: int = 0  # generations since then


@part("cma.champion")
class Champion(NamedTuple):
    """Where an earlier run ended: it is recommended until a later one does better."""

    point: Floats
    violation: float
    loss: float


class Smoother:
    def __init__(self, distribution: Distribution, fitted: bool) -> None:
        self._distribution = distribution
        inputs = distribution.ordered.size + distribution.edges[-1]
        fitted = fitted and distribution.ordered.size > 0 and inputs <= _MOST_INPUTS
        self.capacity = min(1000, 30_000 // distribution.domain.size) if fitted else 0

    def follow(self, state: State, selection: Selection) -> None:
        growth, violation, loss, stale = state.get(Stage)
        if selection.median < (violation, loss):
            state.put(Stage(growth, *selection.median))
        elif stale + 1 < _PATIENCE or growth >= _MOST_GROWTH:
            state.put(Stage(growth, violation, loss, stale + 1))
        else:
            state.put(Stage(growth * _GROWTH))
            self._distribution.widen(state, _WIDENING)

    def retire(self, state: State, selection: Selection) -> None:
        """The run ends with this generation."""
        if not state.has(Champion) or selection.median < state.get(Champion)[1:]:
            state.put(Champion(self._distribution.centre(state), *selection.median))

    def recommend(self, state: State) -> Floats:
        if state.has(Champion) and state.get(Champion)[1:] < state.get(Stage)[1:3]:
            return state.get(Champion).point
        centre = self._distribution.centre(state)
        points, losses = state.get(Archive)
        if _WINDOWS[0] * losses.size < 2 * quadratic.flat_terms(self._distribution) + 10:
            return centre
        affordable = losses.size / _RESULTS_PER_TERM
        basis = quadratic.richest_basis(self._distribution, state, affordable)
        nearest = np.linalg.norm(basis.normals(points), axis=1).argsort()
        complete = np.isfinite(losses[nearest])
        near = losses[nearest[: losses.size // 3]]
        if np.isinf(near).mean() > _MOST_FAILURES or (near == near.min()).mean() > _MOST_TIES:
            return centre  # a region that fails, or a capped score: no quadratic describes those
        nearest = nearest[complete]
        with np.errstate(all="ignore"):
            coefficients = _widest_fit(basis.rows(points[nearest]), losses[nearest])
        if not np.isfinite(coefficients).all():
            return centre
        radius = min(2.0, 0.6 * math.sqrt(self._distribution.ordered.size))
        return basis.minimum(coefficients, radius, centre)


def _widest_fit(rows: Floats, losses: Floats) -> Floats:
    """Fit ever more of the rows, for as long as the residuals look like the same noise."""
    accepted, limit = np.zeros(rows.shape[1]), math.inf
    for share in _WINDOWS:
        count = int(share * len(rows))
        freedom = count - rows.shape[1]
        if freedom < 10:
            continue
        targets = _tame(losses[:count])
        coefficients = quadratic.solve(rows[:count], targets)
        variance = np.square(rows[:count].dot(coefficients) - targets).sum() / freedom
        if variance > limit:
            break
        if limit == math.inf:
            limit = variance * (1 + math.sqrt(2 / freedom))
        accepted = coefficients
    return accepted


def _tame(losses: Floats) -> Floats:
    """Centre the losses and pull in far outliers, one of which would decide the whole fit."""
    low, middle, high = np.quantile(losses, (0.1, 0.5, 0.9))
    return losses.clip(low - 3 * (high - low), high + 3 * (high - low)) - middle
