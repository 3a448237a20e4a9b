"""Where a step may go, and the results that its model is fitted to.

A wide step models all results and may go anywhere near the better half. A near step models the
neighbours of the best result, whose fine differences the others would drown, and stays in a trust
region. That reaches as far as the nearest few results, so it shrinks as misses gather around the
best, and grows after a long step that succeeds.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.gp.fitting import Fit
from asktell_service.optimizers.gp.memory import Sample, thin
from asktell_service.optimizers.gp.model import Model
from asktell_service.optimizers.protocol import Belief, Floats

_MOST_ROWS, _MOST_NOISY_ROWS = 160, 400  # a fit's time grows with their cube
_WIDE_REACH = 2.0  # first spreads
_NEIGHBOURS, _NEIGHBOURS_A_DIMENSION = 10, 7
_NEAR_REACH = 1.5
_NARROWEST, _WIDEST = 1e-4, 30.0  # a belief's variances along its axes, over their median
_FLATTEST_NOISY = 0.03  # of the largest curvature: a smaller one may be all noise
_BELIEF_SPREAD = 0.5  # of the region's reach
_DOUBT = 0.3  # about the best value of a choice


class Region(NamedTuple):
    """A box of inputs, and the model that holds there."""

    model: Model
    low: Floats
    high: Floats

    def is_new(self, x: Floats, taken: Floats) -> bool:
        """Whether an input differs from each of the rows `taken`, on the scale of this box."""
        return bool((np.abs(taken - x) > 1e-9 * (self.high - self.low)).any(axis=1).all())


def wide(sample: Sample, inputs: Inputs, noisy: bool, last: Fit | None, spread: Floats) -> Region:
    """`spread` is that of the first trials, in coordinates."""
    ranking = sample.ranking()
    rows = thin(ranking, _MOST_NOISY_ROWS if noisy else _MOST_ROWS)
    model = Model(sample.rows(rows), inputs.unordered, noisy, last)
    better = np.vstack([sample.x[ranking[: max(2, len(ranking) // 2)]], model.centre])
    low, high = better.min(axis=0), better.max(axis=0)
    reach = np.maximum(_WIDE_REACH * spread / inputs.units, (high - low) / 2)
    return Region(model, np.maximum(low - reach, inputs.low), np.minimum(high + reach, inputs.high))


def near(sample: Sample, inputs: Inputs, last: Fit) -> Region:
    size, best = inputs.units.size, sample.ranking()[0]
    distances = _distances(sample.x, sample.x[best], last.lengths, inputs)
    distances[best] = -1
    count = min(_MOST_ROWS, _NEIGHBOURS + _NEIGHBOURS_A_DIMENSION * size)
    neighbours = sample.rows(np.sort(distances.argsort(kind="stable")[:count]))
    model = Model(neighbours, inputs.unordered, False, last)
    distances = np.sort(_distances(sample.x, model.centre, model.fit.lengths, inputs))
    distances = distances[distances > 0]
    radius = distances[min(size + 1, (distances.size - 1) // 2)] if distances.size else 1.0
    reach = _NEAR_REACH * radius / math.sqrt(size) * model.fit.lengths
    reach = np.minimum(reach, np.maximum(0.5, np.ptp(neighbours.x, axis=0)))
    low, high = model.centre - reach, model.centre + reach
    return Region(model, np.maximum(low, inputs.low), np.minimum(high, inputs.high))


def contours(region: Region, sample: Sample, inputs: Inputs) -> Belief:
    """A normal distribution in the shape of a near region's contours.

    It is as large as the region, or as the cloud of the best results if that is smaller.
    """
    model, ordered = region.model, ~inputs.unordered
    reach = np.maximum(region.high - model.centre, model.centre - region.low) * ordered
    if not ordered.any():
        return _belief(inputs, model.centre, reach, np.empty((0, 0)))
    curvatures, axes = _axes(model.curvature(model.centre, reach / 2), ordered, 1e-8)
    covariance = axes * np.clip(np.median(curvatures) / curvatures, _NARROWEST, _WIDEST) @ axes.T
    gaps = (sample.x[sample.ranking()[1 : reach.size + 2]] - model.centre)[:, ordered]
    gaps /= np.maximum(reach[ordered], 1e-100)
    cloud = np.median(np.vecdot(gaps, np.linalg.solve(covariance, gaps.T).T)) / len(covariance)
    share = min(_BELIEF_SPREAD, math.sqrt(cloud) or _BELIEF_SPREAD)
    return _belief(inputs, model.centre, share * (reach * inputs.units), covariance)


def surroundings(model: Model, sample: Sample, inputs: Inputs, centre: Floats) -> Belief:
    """For noisy results: the model's contours around the input `centre`.

    They have the volume of the better half of the results.
    """
    better, ordered = sample.x[sample.ranking()[: len(sample.x) // 2 + 1]], ~inputs.unordered
    reach = np.sqrt(np.square(better - centre).mean(axis=0)) * ordered
    if not ordered.any():
        return _belief(inputs, centre, reach, np.empty((0, 0)))
    curvatures, axes = _axes(model.curvature(centre, reach), ordered, _FLATTEST_NOISY)
    covariance = axes * np.exp(np.log(curvatures).mean()) / curvatures @ axes.T
    return _belief(inputs, centre, reach * inputs.units, covariance)


def _axes(hessian: Floats, ordered: NDArray[np.bool_], flattest: float) -> tuple[Floats, Floats]:
    """The curvature along each axis, at least the share `flattest` of the largest, and the axes."""
    curvatures, axes = np.linalg.eigh(hessian[np.ix_(ordered, ordered)])
    return np.maximum(np.abs(curvatures), flattest * np.abs(curvatures).max() or 1.0), axes


def _belief(inputs: Inputs, centre: Floats, scales: Floats, covariance: Floats) -> Belief:
    """`covariance` is that of the ordered coordinates, each in units of its scale."""
    ordered, deviations = ~inputs.unordered, np.sqrt(covariance.diagonal())
    spread, correlation = np.full(scales.size, _DOUBT), np.eye(scales.size)
    spread[ordered] = scales[ordered] * deviations
    correlation[np.ix_(ordered, ordered)] = covariance / np.outer(deviations, deviations)
    return Belief(inputs.points(centre[None])[0], spread.clip(1e-10, 1), correlation)


def _distances(x: Floats, centre: Floats, lengths: Floats, inputs: Inputs) -> Floats:
    return np.linalg.norm(np.where(inputs.unordered, x != centre, x - centre) / lengths, axis=1)
