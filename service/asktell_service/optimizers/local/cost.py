"""What is wanted of a local model's outputs, as a cost over its features, and its minimum."""

from typing import NamedTuple

import numpy as np

from asktell_service.models.taylor import Estimate, Taylor
from asktell_service.optimizers.ranges import Ranges
from asktell_service.optimizers.scores import Floats, Integers

# Each end of a goal is wanted several times over, ever further inside and ever less: by a share
# of the way to the middle, by some standard errors, and with a weight.
_DEPTHS = np.array([[0.03, 0.3, 1.0], [0.4, 0.7, 0.3], [1.0, 1.0, 0.1]])
_ONE_END_ERRORS = 2.5  # at the last depth, where there is no other end to push back
_CONSTRAINT_ERRORS = 1.0
_CONSTRAINT_WEIGHT = 100.0
_NEWTON_STEPS = 20
_SETTLED = 1e-8  # a Newton step's gain, as a share of the loss's change within the radius
_MULTIPLIER_STEPS = 6


class Limits(NamedTuple):
    """Each limit costs weight · max(0, sign · (latent − edge) + errors · standard error)²."""

    output: Integers
    sign: Floats
    edge: Floats
    errors: Floats
    weight: Floats


def goal_limits(
    model: Taylor, ranges: Ranges, room: Floats | float, depths: Floats = _DEPTHS
) -> Limits:
    """For the model's first outputs. `room` is how far inside each end a metric is best."""
    count = ranges.low.size
    links = model.links.pick(slice(count))
    signs = np.array([-1.0, 1.0])[:, None, None]
    shares, errors, weights = depths.T[:, :, None]
    ends = np.array([ranges.low, ranges.high])[:, None]
    edges = links.latent(ends - signs * shares * room)
    one_end = np.isinf(ranges.high - ranges.low)
    errors = np.where(one_end & (shares == 1), _ONE_END_ERRORS, errors)
    weights = weights * ranges.weight * (links.slope_at_aim() / ranges.scale) ** 2
    columns = np.broadcast_arrays(np.arange(count), signs, edges, errors, weights)
    return Limits._make(column[np.isfinite(edges)] for column in columns)


class Cost:
    """Limits on some outputs, constraints on others, and perhaps a loss as the first output."""

    def __init__(self, model: Taylor, limits: Limits | None, constraints: Integers) -> None:
        self._model, self._has_loss = model, limits is None
        here = model.expand(np.zeros(model.slope_errors.shape[1]))
        # How much each output changes within the model's radius.
        swings = np.hypot(here.slopes, model.slope_errors)
        swings = np.linalg.norm(swings, axis=1) * model.radius
        if limits is None:
            self._unit = float(swings[0])
        else:
            gaps = (limits.sign * (here.mean[limits.output] - limits.edge)).clip(0)
            self._unit = float(limits.weight @ (gaps**2 + (swings[limits.output] / 10) ** 2)) or 1.0
        ones, zeros = np.ones(constraints.size), model.links.latent(0 * swings)[constraints]
        weights = _CONSTRAINT_WEIGHT * self._unit / swings[constraints] ** 2
        hard = Limits(constraints, ones, zeros, _CONSTRAINT_ERRORS * ones, weights)
        self._limits = Limits._make(map(np.append, limits, hard)) if limits else hard
        self._hard = np.arange(self._limits.sign.size) >= self._limits.sign.size - ones.size
        self._shifts = np.zeros(self._hard.size)  # the multipliers of an augmented Lagrangian

    def at(self, offsets: Floats) -> Floats:
        return self._total(*self._model.predict(offsets))

    def minimize(self, start: Floats, low: Floats, high: Floats) -> Floats:
        """The cheapest offset within a box; equal bounds hold a feature still."""
        offset = start.clip(low, high)
        self._shifts[:] = 0
        for _ in range(_MULTIPLIER_STEPS if self._hard.any() else 1):
            offset, found = self._newton(offset, low, high)
            shifts = self._hard * self._excess(found.mean, found.error)
            if np.allclose(shifts, self._shifts, rtol=0.01, atol=0):
                break
            self._shifts = shifts
        return offset

    def _excess(self, mean: Floats, error: Floats) -> Floats:
        output, sign, edge, errors, _ = self._limits
        excess = sign * (mean[..., output] - edge) + errors * error[..., output] + self._shifts
        return np.maximum(excess, 0)

    def _total(self, mean: Floats, error: Floats) -> Floats:
        total = np.square(self._excess(mean, error)) @ self._limits.weight
        return total + mean[..., 0] + error[..., 0] if self._has_loss else total

    def _derivatives(self, found: Estimate) -> tuple[Floats, Floats]:
        output, sign, _, errors, weight = self._limits
        excess, count = self._excess(found.mean, found.error), found.mean.size
        rows = sign[:, None] * found.slopes[output] + errors[:, None] * found.error_slopes[output]
        pulls = 2 * weight * excess
        by_mean = np.bincount(output, pulls * sign, count)
        by_error = np.bincount(output, pulls * errors, count)
        by_mean[0] += self._has_loss
        by_error[0] += self._has_loss
        hessian = (rows.T * (2 * weight * (excess > 0))) @ rows
        hessian += self._model.curvature(np.asarray(by_mean, float), by_error / (2 * found.error))
        return by_mean @ found.slopes + by_error @ found.error_slopes, hessian

    def _newton(self, offset: Floats, low: Floats, high: Floats) -> tuple[Floats, Estimate]:
        """Projected Newton steps; each is the best of several lengths and dampings."""
        found = self._model.expand(offset)
        cost, dampings = self._total(found.mean, found.error), 4.0 ** np.arange(-8, 4)[:, None]
        for _ in range(_NEWTON_STEPS):
            gradient, hessian = self._derivatives(found)
            free = ~((offset <= low) & (gradient >= 0) | (offset >= high) & (gradient <= 0))
            if not gradient[free].any():
                break
            values, vectors = np.linalg.eigh(hessian[free][:, free])
            pull = np.linalg.norm(gradient[free]) / self._model.radius
            steps = (gradient[free] @ vectors / (np.abs(values) + pull * dampings * 16)) @ vectors.T
            tried = np.tile(offset, (len(steps) + 3, 1))
            tried[:, free] -= np.vstack([steps, steps[0] * [[0.5], [0.2], [0.05]]])
            tried = tried.clip(low, high)
            costs = self.at(tried)
            gain = cost - costs.min()
            if not gain > 0:
                break
            offset, cost = tried[costs.argmin()], costs.min()
            found = self._model.expand(offset)
            if gain < (_SETTLED * self._unit if self._has_loss else 2e-3 * cost):
                break
        return offset, found
