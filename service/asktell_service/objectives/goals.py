"""Ranges for metrics, and the value that they add up to."""

import math
from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from asktell_service.errors import Invalid
from asktell_service.objectives.objective import Measurement, Objective
from asktell_service.optimizers.protocol import Range
from asktell_service.schema import Model


class Goal(Model):
    """The range in which a metric should lie."""

    low: float | None = Field(default=None, examples=[0.48])
    high: float | None = Field(default=None, examples=[0.52])
    weight: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.low is None and self.high is None:
            raise Invalid("a goal needs low, high or both")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise Invalid(f"low ({self.low:g}) is above high ({self.high:g})")
        return self

    def miss(self, metric: float) -> float:
        """The distance outside the range, in widths of it; a range with no width counts as 1."""
        below = 0.0 if self.low is None else self.low - metric
        above = 0.0 if self.high is None else metric - self.high
        width = 0.0 if self.low is None or self.high is None else self.high - self.low
        return max(below, above, 0.0) / (width or 1.0)


class Goals(Objective):
    """Workers tell metrics, and the value is how far those miss their ranges."""

    def __init__(self, goals: Mapping[str, Goal]) -> None:
        super().__init__()
        self.goals = goals
        self.metrics = tuple(goals)
        self.ranges = tuple(
            Range(
                -math.inf if goal.low is None else goal.low,
                math.inf if goal.high is None else goal.high,
                goal.weight,
            )
            for goal in goals.values()
        )

    def check(self, measured: Measurement) -> None:
        if measured.value is not None and not measured.error:
            raise Invalid("value is not taken by a session with goals; send only metrics")

    def value(self, told: float | None, metrics: Mapping[str, float]) -> float:
        misses = [(goal.weight, goal.miss(metrics[name])) for name, goal in self.goals.items()]
        return sum(weight * miss * miss for weight, miss in misses)  # miss**2 raises on overflow
