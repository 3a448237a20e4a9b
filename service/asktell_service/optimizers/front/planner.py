"""Place trials where the models expect the front to gain the most hypervolume."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from asktell_kernels.search import fronts as kernels
from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.front import ranking
from asktell_service.optimizers.front.memory import Table
from asktell_service.optimizers.front.models import Models
from asktell_service.optimizers.front.variation import WAYS, Variation
from asktell_service.optimizers.scores import Floats

# A loss's distribution is taken at these standard deviations from its mean.
_NODES = np.array([-4, -3, -2.4, -1.8, -1.3, -0.8, -0.4, 0, 0.4, 0.8, 1.4, 2.2])
_WEIGHTS = np.exp(-np.square(_NODES) / 2) * np.gradient(_NODES)
_WEIGHTS /= _WEIGHTS.sum()
_MOST_BOXES = 1000
_MARGIN = 0.15  # of the front's extent: how far past its worst the reference point lies
_FARTHEST = 1e12
_TIE = 1e-9
_CHILDREN, _SCATTERED, _ROUNDS, _LEADERS, _FOLLOWERS = 200, 100, 6, 8, 64
_LIKELY = np.log(0.5)


class _Step(NamedTuple):
    """A way to choose a trial. A model may be too sure or too unsure, so several take turns."""

    radius: float  # how far an input may lie from that of a result on the front
    doubt: float  # the factor on the models' standard deviations
    reach: float  # 1 lets the reference point go out to the worst results, to lengthen the front


_NEAR, _WIDE, _BOLD = _Step(0.15, 1, 0), _Step(np.inf, 1, 0.5), _Step(np.inf, 2.5, 1)
_STEPS = (_NEAR, _WIDE, _NEAR, _BOLD)


class Planner:
    """For one ask. `table` holds exact results or estimated means, and `x` their inputs."""

    def __init__(
        self,
        models: Models,
        table: Table,
        x: Floats,
        inputs: Inputs,
        variation: Variation,
        rng: Generator,
    ) -> None:
        self._models, self._inputs, self._variation, self._rng = models, inputs, variation, rng
        tiers, losses = table.tiers(), table.losses[table.complete]
        self._taken, self._has_feasible = x[table.trials != 0], bool((tiers == 0).any())
        best = ranking.best_first(table.losses, tiers, len(losses))
        front = best[tiers[best] == 0] if self._has_feasible else best
        front = front[ranking.depths(table.losses[front]) == 0]
        best = best[: max(len(front), 5)]
        self._parents, self._scaled = x[best], ranking.shares(table.losses[best])

        self._ideal, worst = table.losses[front].min(axis=0), table.losses[front].max(axis=0)
        # Boxes are in units of the front's extent, and reach as far as the worst results.
        whole = np.where(np.ptp(losses, axis=0) > 0, np.ptp(losses, axis=0), 1.0)
        extent = np.where(worst > self._ideal, worst - self._ideal, whole / 10)
        self._extent = np.maximum(extent, whole / _FARTHEST)
        self._far = whole / self._extent
        # A lowest value that several places share is probably the lowest there is.
        distinct = table.losses[np.unique(table.firsts())]
        floored = (distinct <= losses.min(axis=0) + _TIE * self._extent).sum(axis=0) > 1
        floored &= np.ptp(losses, axis=0) > 0
        floors = np.where(floored, (losses.min(axis=0) - self._ideal) / self._extent, -1e3)
        self._boxes = np.array([[floors, (1 + _MARGIN) * self._far]])
        own = (tiers == 0) & (table.trials > 0)  # a fork has yet to find its parent's front
        self._claim(table.losses[own][ranking.depths(table.losses[own]) == 0])

    def expect(self, x: Floats) -> None:
        """Trials of these inputs are out: count on their predicted results."""
        if len(x):
            likely = self._models.log_chances(x) > _LIKELY
            self._claim(self._models.quantiles(x, np.zeros(1))[likely, :, 0])
            self._models.expect(x)
            self._taken = np.vstack([self._taken, x])

    def best(self, number: int) -> Floats:
        """The untaken input of the highest merit that sampling finds, for this step's `number`."""
        rng, variation, size = self._rng, self._variation, self._parents.shape[1]
        step, unordered = _STEPS[number % len(_STEPS)], self._inputs.unordered
        reference = (1 + _MARGIN) * self._far ** (step.reach * rng.random())
        chosen = rng.integers(len(self._parents), size=_CHILDREN)
        ways = rng.integers(len(WAYS), size=_CHILDREN)
        children = variation.children(self._parents, self._scaled, chosen, ways, rng)
        shares = (1.5 * rng.random((_SCATTERED, size)) - 0.25).clip(0, 1 - 1e-12)
        x = np.vstack([children, variation.at(shares)])
        anchors = self._parents[np.append(chosen, chosen[:_SCATTERED])]

        def allowed(x: Floats, anchors: Floats) -> Floats:
            near = x.clip(anchors - step.radius, anchors + step.radius)
            return self._inputs.legal(np.where(unordered, x, near))

        x = allowed(x, anchors)
        merits = self._merits(x, step.doubt, reference)
        for reach in np.geomspace(0.3, 0.02, _ROUNDS):
            ranks = rng.integers(_LEADERS, size=(2, 3, _FOLLOWERS)).min(axis=0)
            own, towards, away = np.argsort(-merits)[ranks]
            moves = rng.random((_FOLLOWERS, 1)) * (x[towards] - x[away]) * ~unordered
            moves[::2] = 0
            followers = allowed(variation.shaken(x[own] + moves, reach, rng), anchors[own])
            x, anchors = np.vstack([x, followers]), np.vstack([anchors, anchors[own]])
            merits = np.append(merits, self._merits(followers, step.doubt, reference))
        ranked = x[np.argsort(-merits, kind="stable")]
        fresh = (each for each in ranked if (np.abs(self._taken - each) > 1e-9).any(axis=1).all())
        return next(fresh, ranked[0])

    def _merits(self, x: Floats, doubt: float, reference: Floats) -> Floats:
        """In logs: the expected gain, times the chance that the trial counts."""
        chances = self._models.log_chances(x)
        if not self._has_feasible:
            return chances
        outcomes = self._models.quantiles(x, doubt * _NODES) - self._ideal[:, None]
        levels, owners, corners = self._index
        levels = np.minimum(levels, reference[owners])
        outcomes /= self._extent[:, None]
        gains = kernels.expected_gains(outcomes, _WEIGHTS, levels, owners, corners)
        return np.log(np.maximum(gains, 1e-30)) + chances

    def _claim(self, losses: Floats) -> None:
        """Take what these losses beat out of the boxes that are left to gain."""
        boxes = self._boxes
        for point in (losses[np.argsort(losses[:, 0])] - self._ideal) / self._extent:
            boxes = kernels.carve(boxes, point)
            if len(boxes) > _MOST_BOXES:
                volumes = np.diff(boxes.clip(-_MARGIN, 2), axis=1)[:, 0].prod(axis=1)
                boxes = boxes[np.argsort(-volumes)[:_MOST_BOXES]]
        self._boxes, corners = boxes, np.empty(boxes.shape, np.int64)
        levels, owners = list[float](), list[int]()
        for j in range(boxes.shape[2]):
            found, places = np.unique(boxes[:, :, j], return_inverse=True)
            corners[:, :, j] = len(levels) + places.reshape(-1, 2)
            levels, owners = levels + found.tolist(), owners + [j] * len(found)
        self._index = np.array(levels), np.array(owners, np.int64), corners
