"""What one trial has reported so far."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from asktell_service.errors import Conflict, Invalid
from asktell_service.objectives.objective import Objective
from asktell_service.optimizers.scores import Floats


def width(objective: Objective) -> int:
    """How many numbers a report holds: each metric that the session judges, or else the value."""
    return len(objective.metrics) or 1


class Curve(NamedTuple):
    steps: Floats  # (n,) rising
    numbers: Floats  # (n, width) NaN for one that was not finite

    @classmethod
    def from_bytes(cls, stored: bytes, width: int) -> Self:
        table = np.frombuffer(stored, "<f8").reshape(-1, 1 + width)
        return cls(table[:, 0], table[:, 1:])

    def to_bytes(self) -> bytes:
        return np.column_stack(self).astype("<f8").tobytes()

    def with_more(self, reports: Iterable[tuple[float, Sequence[float]]], most: int) -> "Curve":
        """Reports may come in any order, and any number of times."""
        known: dict[float, list[float]] = dict(
            zip(self.steps.tolist(), self.numbers.tolist(), strict=True)
        )
        for step, numbers in reports:
            row: list[float] = np.where(np.isfinite(numbers), numbers, np.nan).tolist()
            if not np.array_equal(known.setdefault(step, row), row, equal_nan=True):
                raise Conflict(f"step {step:g} already has a different report")
            if len(known) > max(most, len(self.steps)):
                raise Invalid(f"a trial takes at most {most} reports (ASKTELL_MAX_REPORTS)")
        steps = sorted(known)
        return Curve(np.array(steps), np.array([known[step] for step in steps]))
