"""Losses for an optimizer that ranks the results of a noisy session with goals.

A goal is about its metric's mean. One result's own miss also counts the metric's variance, so a
search on it would drive a win rate to 0 or 1. Here a result's loss is that of the estimated means.
"""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.history import History
from asktell_service.optimizers.local.evidence import Features, can_model
from asktell_service.optimizers.protocol import Domain, Optimizer, Pending, Problem, Results
from asktell_service.optimizers.ranges import Ranges, learn_scales
from asktell_service.optimizers.scores import Floats, Scores
from asktell_service.optimizers.state import State, part

_MOST_RESULTS = 400
_FEWEST_RESULTS = 5
_RECENT = 30
_OWN_SHARE = 0.1  # of a result in its estimate, where the space is too large for a model
_CENTRING = 0.05  # the weight of the distance from a range's middle, beside that of a miss


@part("smoothing.rows")
class _Rows(NamedTuple):
    inputs: Floats
    metrics: Floats


_HISTORY = History("smoothing", _Rows, _MOST_RESULTS)


class Smoothed:
    """Another optimizer, with every method of its own but the two that take results."""

    def __init__(self, other: Optimizer, domain: Domain, problem: Problem) -> None:
        own = ("_", "tell", "learn")
        vars(self).update({n: getattr(other, n) for n in dir(other) if not n.startswith(own)})
        self._other, self._goals = other, problem.goals
        self._features = Features(domain) if can_model(domain, len(self._goals)) else None

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        scores = self._smoothed(state, results.points, results.scores)
        self._other.tell(state, results._replace(scores=scores), pending)

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        self._other.learn(state, points, self._smoothed(state, points, scores))

    def _smoothed(self, state: State, points: Floats, scores: Scores) -> Scores:
        inputs = self._features.inputs.of(points) if self._features else points[:, :0]
        complete = np.isfinite(scores.loss)
        learn_scales(self._goals, state, scores.metrics)
        if not complete.any():
            return scores
        _HISTORY.append(state, _Rows(inputs[complete], scores.metrics[complete]))
        rows, ranges = _HISTORY.read(state), Ranges.of(self._goals, state)
        assert rows is not None
        means = rows.metrics[-_RECENT:].mean(axis=0)
        own_share: Floats | float = _OWN_SHARE
        if self._features and len(rows.inputs) >= _FEWEST_RESULTS:
            features, recent = self._features, rows.inputs[-_RECENT:]
            centre = np.where(features.inputs.unordered, recent[-1], np.median(recent, axis=0))
            model = features.fit(rows.inputs, rows.metrics, ranges.aims(), centre)
            latents, errors = model.predict(features.of(inputs) - features.of(centre))
            # Where the model is unsure beside the noise, the result speaks for itself.
            means, own_share = model.links.mean(latents), errors**2 / (errors**2 + model.noise**2)
        estimates = means + own_share * (scores.metrics - means)
        middles = np.where(np.isinf(ranges.high - ranges.low), estimates, ranges.aims())
        centring = ranges._replace(low=middles, high=middles).value(estimates)
        losses = np.minimum(ranges.value(estimates) + _CENTRING * centring, np.finfo(float).max)
        return scores._replace(losses=np.where(np.isinf(scores.loss), np.inf, losses)[:, None])
