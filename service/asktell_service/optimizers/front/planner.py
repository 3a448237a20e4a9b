"""Place trials where the models expect the front to gain the most hypervolume."""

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
_FAR_SHARE = 0.5
_CHILDREN, _SCATTERED, _ROUNDS, _LEADERS, _FOLLOWERS = 200, 100, 6, 8, 64
_LIKELY = np.log(0.5)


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
        self._taken, self._has_feasible = x[table.trials > 0], bool((tiers == 0).any())
        best = ranking.best_first(table.losses, tiers, len(losses))
        front = best[tiers[best] == 0] if self._has_feasible else best
        front = front[ranking.depths(table.losses[front]) == 0]
        best = best[: max(len(front), 5)]
        self._parents, self._scaled = x[best], ranking.shares(table.losses[best])

        self._ideal, worst = table.losses[front].min(axis=0), table.losses[front].max(axis=0)
        # The reference point lies just past the front, where it favours filling that in, or
        # anywhere up to the worst results, where it favours making it longer.
        far = np.where(np.ptp(losses, axis=0) > 0, losses.max(axis=0) - self._ideal, 1.0)
        near = np.where(worst > self._ideal, worst - self._ideal, far / 10)
        reach = max(0.0, 1 - rng.random() / _FAR_SHARE)
        self._extent = (1 + _MARGIN) * near ** (1 - reach) * far**reach
        # A lowest value that several places share is probably the lowest there is.
        distinct = table.losses[np.unique(table.firsts())]
        floored = (distinct == losses.min(axis=0)).sum(axis=0) > 1
        floored &= np.ptp(losses, axis=0) > 0
        floors = np.where(floored, (losses.min(axis=0) - self._ideal) / self._extent, -1e3)
        self._boxes = np.array([[floors, np.ones(floors.size)]])
        own = (tiers == 0) & (table.trials > 0)  # a fork has yet to find its parent's front
        self._claim(table.losses[own][ranking.depths(table.losses[own]) == 0])

    def expect(self, x: Floats) -> None:
        """Trials of these inputs are out: count on their predicted results."""
        if len(x):
            likely = self._models.log_chances(x) > _LIKELY
            self._claim(self._models.quantiles(x, np.zeros(1))[likely, :, 0])
            self._models.expect(x)
            self._taken = np.vstack([self._taken, x])

    def best(self) -> Floats:
        """The input of the highest merit that sampling finds, apart from those taken."""
        rng, variation, size = self._rng, self._variation, self._parents.shape[1]
        chosen = rng.integers(len(self._parents), size=_CHILDREN)
        ways = rng.integers(len(WAYS), size=_CHILDREN)
        children = variation.children(self._parents, self._scaled, chosen, ways, rng)
        x = self._inputs.legal(np.vstack([children, variation.at(rng.random((_SCATTERED, size)))]))
        merits = self._merits(x)
        for reach in np.geomspace(0.3, 0.02, _ROUNDS):
            leaders = x[np.argsort(-merits)[:_LEADERS]]
            ranks = rng.integers(_LEADERS, size=(2, 3, _FOLLOWERS)).min(axis=0)
            own, towards, away = leaders[ranks]
            moves = rng.random((_FOLLOWERS, 1)) * (towards - away) * ~self._inputs.unordered
            moves[::2] = 0
            followers = self._inputs.legal(variation.shaken(own + moves, reach, rng))
            x, merits = np.vstack([x, followers]), np.append(merits, self._merits(followers))
        ranked = x[np.argsort(-merits, kind="stable")]
        fresh = (each for each in ranked if (np.abs(self._taken - each) > 1e-9).any(axis=1).all())
        return next(fresh, ranked[0])

    def _merits(self, x: Floats) -> Floats:
        """In logs: the expected gain, times the chance that the trial counts."""
        chances = self._models.log_chances(x)
        if not self._has_feasible:
            return chances
        outcomes = (self._models.quantiles(x, _NODES) - self._ideal[:, None]) / self._extent[
            :, None
        ]
        gains = kernels.expected_gains(outcomes, _WEIGHTS, *self._index)
        return np.log(np.maximum(gains, 1e-30)) + chances

    def _claim(self, losses: Floats) -> None:
        """Take what these losses beat out of the boxes that are left to gain."""
        boxes = self._boxes
        for point in (losses[np.argsort(losses[:, 0])] - self._ideal) / self._extent:
            boxes = kernels.carve(boxes, point)
            if len(boxes) > _MOST_BOXES:
                volumes = np.diff(np.maximum(boxes, -_MARGIN), axis=1)[:, 0].prod(axis=1)
                boxes = boxes[np.argsort(-volumes)[:_MOST_BOXES]]
        self._boxes, corners = boxes, np.empty(boxes.shape, np.int64)
        levels, owners = list[float](), list[int]()
        for j in range(boxes.shape[2]):
            found, places = np.unique(boxes[:, :, j], return_inverse=True)
            corners[:, :, j] = len(levels) + places.reshape(-1, 2)
            levels, owners = levels + found.tolist(), owners + [j] * len(found)
        self._index = np.array(levels), np.array(owners, np.int64), corners
