"""Numbers that a rule or an order ties together, so that not every point of their box will do."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from asktell_service.space.axes import Floats

Mask = NDArray[np.bool_]

_GRADIENT_STEP = 0.1  # spreads


class Tie(ABC):
    """Its methods take rows of its own `columns`, in the user's units and within their bounds."""

    columns: NDArray[np.int64]  # in a row of values; no two ties share one

    @abstractmethod
    def allowed(self, rows: Floats, fold: bool) -> Floats:
        """The nearest allowed rows. With `fold`, one from outside goes on inside, as at a bound.

        An optimizer that strays outside so finds a slope that leads it back, not a plateau.
        """

    @abstractmethod
    def projected(self, rows: Floats) -> Floats:
        """The nearest allowed rows if there were no steps."""

    @abstractmethod
    def holds(self, rows: Floats) -> Mask: ...

    @abstractmethod
    def spreads(self, rows: Floats) -> Floats:
        """The length that counts as 1 for each number."""

    def check(self, row: Floats) -> None:  # noqa: B027
        """Refuse a user's point that is not allowed, unless its parameter has done so."""

    def gradient(self, row: Floats, gradient: Floats) -> Floats:
        """The part of a gradient that can be followed, plus a pull towards the allowed rows."""
        spreads = self.spreads(row[None])[0]
        if not 0 < (rate := _GRADIENT_STEP / np.abs(gradient * spreads).max()) < np.inf:
            return gradient
        rates = rate * spreads**2
        return (row - self.projected((row - rates * gradient)[None])[0]) / rates
