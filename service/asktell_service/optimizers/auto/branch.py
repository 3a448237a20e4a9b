"""One branch of a conditional space as a domain of its own."""

import numpy as np

from asktell_service.models.covariance import Mask
from asktell_service.optimizers.protocol import Domain, Floats


class Branch:
    """The coordinates that a row of `Domain.branches` leaves `free`."""

    def __init__(self, whole: Domain, row: Floats) -> None:
        self._whole, self._row, self.free = whole, row, np.isnan(row)
        self.size = int(self.free.sum())
        self.low, self.high = whole.low[self.free], whole.high[self.free]
        self.start, self.categories = whole.start[self.free], whole.categories[self.free]
        self.tied, self.eased_bounds = whole.tied[self.free], whole.eased_bounds[:, self.free]
        self.branches = np.empty((0, self.size))
        self._eased = whole.ease(self.embed(self.start[None]))[0]

    def embed(self, points: Floats) -> Floats:
        """Its points as those of the whole domain."""
        embedded = np.tile(self._row, (len(points), 1))
        embedded[:, self.free] = points
        return embedded

    def holds(self, eased: Floats) -> Mask:
        """Which eased points of the whole domain lie on this branch."""
        return np.all(np.abs(eased - self._eased)[:, ~self.free] < 1e-9, axis=1)

    def present(self, points: Floats) -> Mask:
        return self._whole.present(self.embed(points))[:, self.free]

    def steps(self, point: Floats) -> Floats:
        return self._whole.steps(self.embed(point[None])[0])[self.free]

    def scatter(self, seed: int, count: int) -> Floats:
        return self._whole.scatter(seed, count)[:, self.free]

    def snap(self, points: Floats) -> Floats:
        return self._whole.snap(self.embed(points))[:, self.free]

    def ease(self, points: Floats) -> Floats:
        return self._whole.ease(self.embed(points))[:, self.free]

    def unease(self, eased: Floats) -> Floats:
        return self._whole.unease(self.embed(eased))[:, self.free]
