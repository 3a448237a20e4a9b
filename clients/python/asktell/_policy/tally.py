"""The mean and variance of the observations that a policy was given."""

from typing import Any

import numpy as np

from asktell._policy.dice import Tensor

# Observations wait in a list, which costs far less than arithmetic at every step.
_WAITING_NUMBERS = 50_000


class Tally:
    def __init__(self, inputs: int) -> None:
        self._waiting: list[Tensor] = []
        self._numbers = 0
        self._count = 0
        self._mean, self._variance = np.zeros((2, inputs))

    def add(self, observations: Tensor) -> None:
        """One row or several, which nobody may change afterwards."""
        self._waiting.append(observations.reshape(-1))
        self._numbers += observations.size
        if self._numbers > _WAITING_NUMBERS:
            self._merge()

    def report(self) -> dict[str, Any] | None:
        """As `tell` takes it. None if it is empty, or so wild that the server would refuse it."""
        self._merge()
        if not (self._count and (np.abs(self._mean) + np.sqrt(self._variance) < 1e99).all()):
            return None
        mean, variance = self._mean.tolist(), self._variance.tolist()
        return {"count": self._count, "mean": mean, "variance": variance}

    def _merge(self) -> None:
        if not self._numbers:
            return
        rows = np.concatenate(self._waiting).reshape(-1, len(self._mean))
        self._waiting, self._numbers = [], 0
        self._count += len(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            share, gap = len(rows) / self._count, rows.mean(axis=0) - self._mean
            self._variance = (1 - share) * (self._variance + share * gap**2) + share * rows.var(0)
            self._mean = self._mean + share * gap
