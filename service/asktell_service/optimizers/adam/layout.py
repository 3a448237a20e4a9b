"""Adam needs an order, so an unordered coordinate becomes one score for each of its values."""

import numpy as np

from asktell_service.optimizers.protocol import Belief, Domain, Floats

_FAR = 1e100
# The least spread of a stepped coordinate, in steps: about one trial in twenty tries a neighbour.
_LEAST_STEPS = 0.25


class Layout:
    """A vector holds the ordered coordinates, then the scores. The highest score is chosen."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._ordered = np.flatnonzero(domain.categories == 0)
        self._unordered = np.flatnonzero(domain.categories)
        counts = domain.categories[self._unordered]
        ends = len(self._ordered) + np.cumsum(counts)
        self._blocks = [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]
        self.size = len(self._ordered) + int(counts.sum())
        # Scores are bounded and keep a spread of 1, so that every value is still tried at times.
        self._limit = np.repeat(1.1 + 0.35 * np.log(counts * len(counts)), counts)
        self.low = np.concatenate([np.maximum(domain.low[self._ordered], -_FAR), -self._limit])
        self.high = np.concatenate([np.minimum(domain.high[self._ordered], _FAR), self._limit])

    def points(self, vectors: Floats) -> Floats:
        if not self._blocks:
            return vectors
        points = np.empty((len(vectors), self._domain.size))
        points[:, self._ordered] = vectors[:, : len(self._ordered)]
        for j, block in zip(self._unordered, self._blocks, strict=True):
            points[:, j] = vectors[:, block].argmax(axis=1)
        return points

    def vector(self, belief: Belief) -> Floats:
        vector = self.widen(belief.centre, 0.0)
        for j, block in zip(self._unordered, self._blocks, strict=True):
            lead = np.full(block.stop - block.start, -1.0)
            lead[int(belief.centre[j])] = 1
            # Never quite 0, so that the likeliest value stays the one recommended.
            vector[block] = lead * self.high[block] * max(1 - belief.spread[j], 1e-9)
        return np.clip(vector, self.low, self.high)

    def belief(self, centre: Floats, spread: Floats) -> Belief:
        by_coordinate = np.empty(self._domain.size)
        by_coordinate[self._ordered] = spread[: len(self._ordered)]
        for j, block in zip(self._unordered, self._blocks, strict=True):
            second, first = np.sort(centre[block])[-2:]
            by_coordinate[j] = np.exp(second - first)
        return Belief(self.points(centre[None])[0], by_coordinate)

    def spread(self, centre: Floats, wanted: Floats) -> Floats:
        """`wanted`, but never wider than the range, nor too narrow to reach another step."""
        steps = self._domain.steps(self.points(centre[None])[0])[self._ordered]
        spread = np.minimum(wanted, (self.high - self.low) / 2)
        spread[: len(steps)] = np.maximum(spread[: len(steps)], _LEAST_STEPS * steps)
        spread[len(steps) :] = 1
        return spread

    def widen(self, rows: Floats, fill: float) -> Floats:
        """Rows over the coordinates as rows over the vector, with `fill` for the scores."""
        scores = np.full((*rows.shape[:-1], len(self._limit)), fill)
        return np.concatenate([rows[..., self._ordered], scores], axis=-1)
