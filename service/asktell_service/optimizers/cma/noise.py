"""What a noisy session adds: a search that stays wider than the noise, and a fitted optimum.

Left alone, CMA-ES shrinks until its ranking is all noise, and then wanders. A rugged or curved
loss stalls it too, but there it must go on shrinking. So when the median stops improving, one
generation is drawn as twins. Only if twins rank far apart does the distribution widen,
and never past its first spread: there a larger population must make up for the noise.
From then on the mean follows the fitted optimum, for as long as twins disagree.
"""

import math
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.averaging import Averaging
from asktell_service.optimizers.cma import checkpoints, funnel, quadratic
from asktell_service.optimizers.cma.archive import Archive
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.gaussian import Gaussian
from asktell_service.optimizers.cma.ranking import Selection
from asktell_service.optimizers.protocol import Floats, Integers, Problem
from asktell_service.optimizers.state import State, part

_PATIENCE, _QUIET_PATIENCE = 2, 5  # generations; the second once twins have agreed
_SEEDED_PATIENCE = 25  # likewise, with shared seeds
_LONGEST_WAIT = 3  # generations, for twins that a fleet brings back apart
_LOUD = 0.25  # the share of the ranks' variance that lies between twins
_GROWTH, _QUIET_GROWTH, _MOST_GROWTH = 1.5, 1.15, 16
_WIDENING = 1.7
_TRAVELLED = 0.2  # far from its start a search may be wider, by this share of the distance
_FAITH, _FARTHEST = 0.05, 30  # the misfit under which a fit is followed further, and how far
_NO_SIGNAL = 0.95  # the misfit above which a fit has found only noise
_MOST_INPUTS = 100
_RESULTS_PER_TERM = 4
_WINDOWS = (0.3, 0.45, 0.6, 0.75, 0.9)  # shares of the archive, nearest to the mean first
_MOST_FAILURES = 0.15
_MOST_TIES = 0.15
_MOST_SKEW = 0.7


@part("cma.stage")
class Stage(NamedTuple):
    """The generations since the population last grew."""

    growth: float = 1.0
    violation: float = math.inf  # of the best median
    loss: float = math.inf
    stale: int = 0  # generations since then
    patience: int = _PATIENCE
    is_loud: bool = False  # the latest twins ranked far apart

    @property
    def is_probing(self) -> bool:
        return self.stale >= self.patience and self.growth < _MOST_GROWTH


@part("cma.champion")
class Champion(NamedTuple):
    """Where an earlier run ended: it is recommended until a later one does better."""

    point: Floats
    violation: float
    loss: float


class _Fit(NamedTuple):
    coefficients: Floats
    misfit: float  # the residuals' spread, as a share of the losses'
    noise: float  # the largest variance of residuals that noise explains


class Smoother:
    def __init__(self, distribution: Distribution, problem: Problem) -> None:
        self._distribution, self._widest = distribution, problem.widest
        self._keeps_checkpoints = problem.has_policy and problem.shared_seeds
        # With shared seeds a stall is mostly an unlucky seed, and more generations see more seeds.
        self._quiet_growth = 1.0 if problem.shared_seeds else _QUIET_GROWTH
        self._quiet_patience = _SEEDED_PATIENCE if problem.shared_seeds else _QUIET_PATIENCE
        self.averaging = Averaging(distribution.domain, problem)
        inputs = distribution.ordered.size + distribution.edges[-1]
        fitted = (
            not problem.shared_seeds and distribution.ordered.size > 0 and inputs <= _MOST_INPUTS
        )
        self.capacity = min(1000, 30_000 // distribution.domain.size) if fitted else 0

    def begin(self, state: State) -> None:
        state.put(Stage())
        self.averaging.forget(state)
        checkpoints.begin_run(state)

    def sample(self, state: State, first: int, count: int) -> Floats:
        """As `Distribution.sample`; in a probe, each odd sample repeats the one before it."""
        if not state.get(Stage).is_probing:
            return self._distribution.sample(state, first, count)
        odd = first % 2
        samples = self._distribution.sample(state, first - odd, count + odd)
        return samples[np.arange(odd, count + odd) // 2 * 2]

    def update(self, state: State, points: Floats, selection: Selection) -> None:
        """Update the distribution with one generation, and answer a stall."""
        stage = state.get(Stage)
        twins = _twins(points) if stage.is_probing else np.empty((0, 2), np.int64)
        # Twins step the same way, which the step size would take for a long slope.
        mass = max(selection.mass * (1 - len(twins) / len(points)), min(selection.mass, 1))
        self._distribution.update(state, points, selection._replace(mass=mass))
        if self._keeps_checkpoints:
            age, centre = state.get(Gaussian).age, self._distribution.centre(state)
            checkpoints.note(state, self._distribution.domain, age, centre, selection.median)
        if not stage.is_probing and selection.median < (stage.violation, stage.loss):
            state.put(Stage(stage.growth, *selection.median, 0, stage.patience, stage.is_loud))
        elif not stage.is_probing or (
            len(twins) < 2 and stage.stale < stage.patience + _LONGEST_WAIT
        ):
            state.put(stage._replace(stale=stage.stale + 1))
        elif len(twins) and _agree(selection.weights, twins):
            growth = stage.growth * self._quiet_growth
            state.put(Stage(growth, *selection.median, 0, self._quiet_patience))
        else:
            state.put(Stage(stage.growth * _GROWTH, is_loud=True))
            self._distribution.widen(state, _WIDENING)
        if selection.mass and (spread := state.get(Gaussian).spread) > self._widest:
            self._distribution.widen(state, self._widest / spread)
        if state.get(Stage).is_loud and selection.mass:
            widest = max(1.0, _TRAVELLED * float(np.abs(state.get(Gaussian).mean).max(initial=0)))
            if (spread := state.get(Gaussian).spread) > widest:
                self._distribution.widen(state, widest / spread)
            self._follow_the_fit(state)

    def retire(self, state: State, selection: Selection) -> None:
        """The run ends with this generation."""
        if not state.has(Champion) or selection.median < state.get(Champion)[1:]:
            state.put(Champion(self._distribution.centre(state), *selection.median))

    def recommend(self, state: State) -> Floats:
        if (kept := checkpoints.best(state)) is not None:
            return kept
        if state.has(Champion) and state.get(Champion)[1:] < state.get(Stage)[1:3]:
            return state.get(Champion).point
        centre = self._distribution.centre(state)
        fitted = self._fitted(state, centre)
        return self.averaging.steadied(state, centre) if fitted is None else fitted

    def _follow_the_fit(self, state: State) -> None:
        """Move the mean to where all results put the minimum: one generation says too little."""
        if (fitted := self._fitted(state, self._distribution.centre(state))) is not None:
            mean = self._distribution.numbers(fitted)
            state.put(state.get(Gaussian)._replace(mean=mean))

    def _fitted(self, state: State, centre: Floats) -> Floats | None:
        points, losses = state.get(Archive)
        if _WINDOWS[0] * losses.size < 2 * quadratic.flat_terms(self._distribution) + 10:
            return None
        affordable = losses.size / _RESULTS_PER_TERM
        basis = quadratic.richest_basis(self._distribution, state, affordable)
        nearest = np.linalg.norm(basis.normals(points), axis=1).argsort()
        complete = np.isfinite(losses[nearest])
        near = losses[nearest[: losses.size // 3]]
        if np.isinf(near).mean() > _MOST_FAILURES or (near == near.min()).mean() > _MOST_TIES:
            return None  # a region that fails, or a capped score: no quadratic describes those
        points, losses = points[nearest[complete]], losses[nearest[complete]]
        with np.errstate(all="ignore"):
            if not (fit := _widest_fit(basis.rows(points), losses)) or fit.misfit > _NO_SIGNAL:
                return None
            radius = min(2.0, 0.6 * math.sqrt(self._distribution.ordered.size))
            # The closer the loss is to a quadratic, the further its model holds.
            radius *= max(1.0, _FAITH / max(fit.misfit, _FAITH / _FARTHEST))
            minimum = basis.minimum(fit.coefficients, radius, centre)
            count = int(_WINDOWS[-1] * losses.size)
            return funnel.refine(basis, points[:count], _tame(losses[:count]), minimum, fit.noise)


def _twins(points: Floats) -> Integers:
    """(n, 2) rows that hold the same point."""
    unpaired: dict[bytes, int] = {}
    pairs = []
    for row, key in enumerate(map(np.ndarray.tobytes, points)):
        if key in unpaired:
            pairs.append((unpaired.pop(key), row))
        else:
            unpaired[key] = row
    return np.array(pairs, np.int64).reshape(-1, 2)


def _agree(weights: Floats, twins: Integers) -> bool:
    """Whether twins rank much closer together than other trials do."""
    ordered = np.sort(weights)
    ranks = ordered.searchsorted(weights) + ordered.searchsorted(weights, "right")
    return bool(np.square(np.diff(ranks[twins])).mean() / 2 <= _LOUD * ranks.var())


def _widest_fit(rows: Floats, losses: Floats) -> _Fit | None:
    """Fit ever more of the rows, for as long as the residuals look like the same noise."""
    fit = None
    for share in _WINDOWS:
        count = int(share * len(rows))
        freedom = count - rows.shape[1]
        if freedom < 10:
            continue
        targets = _tame(losses[:count])
        coefficients = quadratic.solve(rows[:count], targets)
        residuals = rows[:count].dot(coefficients) - targets
        variance = residuals.dot(residuals) / freedom
        noise = fit.noise if fit else variance * (1 + math.sqrt(2 / freedom))
        if not variance <= noise < math.inf or _has_cliffs(targets, residuals):
            break
        fit = _Fit(coefficients, math.sqrt(variance / (targets.var() or 1)), noise)
    return fit


def _has_cliffs(targets: Floats, residuals: Floats) -> bool:
    """Whether the fit is poor, and mostly because of a few bad results, as of lost episodes."""
    lopsided = np.mean(-(residuals**3)) > _MOST_SKEW * residuals.std() ** 3
    return bool(lopsided and residuals.std() > _FAITH * targets.std())


def _tame(losses: Floats) -> Floats:
    """Centre the losses and pull in far outliers, one of which would decide the whole fit."""
    low, middle, high = np.quantile(losses, (0.1, 0.5, 0.9))
    return losses.clip(low - 3 * (high - low), high + 3 * (high - low)) - middle
