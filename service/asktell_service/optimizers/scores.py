"""What results say to a search, and the one order in which they rank."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Scores(NamedTuple):
    """One row for each result. A failed trial has infinite losses and NaN for each metric."""

    losses: Floats  # (n, m) one column for each objective, all minimized
    violations: Floats  # (n,) the summed excess of the constraints: finite, 0 when feasible
    constraints: Floats  # (n, c) met at or below 0; NaN where a result's list was shorter
    metrics: Floats  # (n, g) one column for each of the problem's goals
    gradients: Floats | None = None  # (n, size) of the loss; a row of NaN where none was told
    weights: Floats | None = None  # (n,) with matches, how many games each loss is the mean of
    opponents: Floats | None = None  # (n, size) in self-play, the points that they were against
    trials: Integers | None = None  # (n,) with `objectives`, the ids of the session's own trials
    # (n,) only for stopped trials, whose scores are forecasts: how far off each may be, as a share
    # of the distance by which it is behind.
    doubts: Floats | None = None

    @property
    def loss(self) -> Floats:
        """(n,) the loss of a session with one objective."""
        return self.losses[:, 0]

    def rows(self, which: Any) -> "Scores":
        """The results that a mask, a slice or an array of indices picks."""
        return Scores._make(None if column is None else column[which] for column in self)


def tiers(losses: Floats, violations: Floats) -> Floats:
    """Results rank by tier, then by loss. The tier is the violation, and infinite for a failure."""
    return np.where(losses < np.inf, violations, np.inf)


def best_first(losses: Floats, violations: Floats) -> Integers:
    return np.lexsort((losses, tiers(losses, violations)))


def feasible_losses(losses: Floats, violations: Floats) -> Floats:
    """The losses of the first tier, and infinity for the others."""
    return np.where(violations > 0, np.inf, losses)
