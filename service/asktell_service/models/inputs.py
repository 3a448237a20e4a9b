"""A space's coordinates as the inputs of a model."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_UNIT = 5.0  # first spreads: the whole range of a number that has no `scale`
_FAR = 1e100  # its square is still finite


class Coordinates(Protocol):
    """What a model needs of `optimizers.protocol.Domain`."""

    size: int
    categories: NDArray[np.int64]

    @property
    def eased_bounds(self) -> Floats: ...

    def ease(self, points: Floats) -> Floats: ...

    def unease(self, eased: Floats) -> Floats: ...


class Inputs:
    """One input a coordinate: linear in the value (or its log), on its steps, 0 at the start.

    A range is 1 wide, and wider if the user's `scale` is under a fifth of it. An unordered input
    holds its value's index.
    """

    def __init__(self, domain: Coordinates) -> None:
        self._domain = domain
        self.unordered = domain.categories > 0
        bounds = domain.eased_bounds
        self.units = np.where(self.unordered, 1.0, np.minimum(_UNIT, bounds[1] - bounds[0]))
        self.low, self.high = bounds / self.units  # infinite where there is no bound

    def of(self, points: Floats) -> Floats:
        """(n, size) points as inputs."""
        return self._domain.ease(points).clip(-_FAR, _FAR) / self.units

    def points(self, inputs: Floats) -> Floats:
        """The inverse of `of`. An input past a bound gives the bound."""
        return self._domain.unease(inputs * self.units)

    def legal(self, inputs: Floats) -> Floats:
        """The nearest inputs that a trial can have, given its bounds, rules and steps."""
        return self.of(self.points(inputs))
