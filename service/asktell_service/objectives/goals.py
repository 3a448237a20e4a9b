"""Ranges for metrics, and the value that they add up to."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from asktell_service.errors import Invalid
from asktell_service.objectives.estimates import Estimate, Tally, finite
from asktell_service.objectives.objective import Measurement, Objective
from asktell_service.optimizers.protocol import Range
from asktell_service.optimizers.ranges import Ranges, learn_scales
from asktell_service.optimizers.scores import Floats
from asktell_service.optimizers.state import State, part
from asktell_service.records import SessionRow, Trial
from asktell_service.schema import Model

_ROUNDING = 1e-24  # a mean may round past the end of its range


class Goal(Model):
    """The range in which a metric should lie."""

    low: float | None = Field(default=None, examples=[0.48])
    high: float | None = Field(default=None, examples=[0.52])
    weight: float = Field(default=1.0, gt=0)
    scale: float | None = Field(
        default=None,
        gt=0,
        description="The miss that counts as 1. Default: the range's width, else its end's size, "
        "else that of the first metric other than 0.",
    )

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.low is None and self.high is None:
            raise Invalid("a goal needs low, high or both")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise Invalid(f"low ({self.low:g}) is above high ({self.high:g})")
        return self

    def miss(self, metric: float) -> float:
        """The distance outside the range, in scales."""
        below = 0.0 if self.low is None else self.low - metric
        above = 0.0 if self.high is None else metric - self.high
        return max(below, above, 0.0) / (self.known_scale() or 1.0)

    def nearest(self, metric: float) -> float:
        """The point of the range that is nearest to this one."""
        metric = metric if self.low is None else max(metric, self.low)
        return metric if self.high is None else min(metric, self.high)

    def width(self) -> float:
        return 0.0 if self.low is None or self.high is None else self.high - self.low

    def known_scale(self) -> float:
        """0 where the goal's only end is 0, which says nothing of its metric's unit."""
        return self.scale or self.width() or abs(self.low or self.high or 0.0)


@part("goals.margin")
class _Margin(NamedTuple):
    """Of the best trial, once one has met every goal."""

    share: float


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
                goal.known_scale(),
            )
            for goal in goals.values()
        )

    def scaled(self, state: State, metrics: Mapping[str, float] | None = None) -> "Goals":
        if all(each.scale for each in self.ranges):
            return self
        if metrics is not None:
            learn_scales(self.ranges, state, np.array([[metrics[name] for name in self.goals]]))
        scales = Ranges.of(self.ranges, state).scale.tolist()
        pairs = zip(self.goals.items(), scales, strict=True)
        return Goals({name: goal.model_copy(update={"scale": s}) for (name, goal), s in pairs})

    def keep(self, row: SessionRow, state: State, trial: Trial) -> None:
        """Of the trials that meet every goal, the best is the one farthest inside the ranges."""
        super().keep(row, state, trial)
        if trial.value == 0 and not trial.violation:
            share = Ranges.of(self.ranges, state).margin(self._goal_metrics([trial])[0])
            if not state.has(_Margin) or share > state.get(_Margin).share:
                state.put(_Margin(share))
                row.best_trial = trial.id

    def best_case(self, low: Floats, high: Floats) -> Floats:
        pairs = zip(self.goals.values(), low.tolist(), strict=True)
        return np.clip([goal.nearest(each) for goal, each in pairs], low, high)

    def check(self, measured: Measurement) -> None:
        if measured.value is not None and not measured.error:
            raise Invalid("value is not taken by a session with goals; send only metrics")

    def value(self, told: float | None, metrics: Mapping[str, float]) -> float:
        misses = [(goal.weight, goal.miss(metrics[name])) for name, goal in self.goals.items()]
        return sum(weight * miss * miss for weight, miss in misses)  # miss**2 raises on overflow

    def estimates(self, tallies: Sequence[Tally], seen: Floats, alpha: float) -> list[Estimate]:
        """The loss is that of the metrics' means, and its ends are the best and worst they allow.

        The mean of each run's own loss would punish a metric for its variance.
        """
        _, *metrics = super().estimates(tallies, seen, alpha)
        means, best, worst = {}, {}, {}
        for (name, goal), (mean, low, high) in zip(self.goals.items(), metrics, strict=True):
            aim = next(end for end in (goal.low, goal.high) if end is not None)
            means[name], worst[name] = mean, max(low, high, key=goal.miss)
            best[name] = min(max(aim, low), high)
        losses = (self.value(None, each) for each in (means, best, worst))
        return [finite(*(loss if loss > _ROUNDING else 0.0 for loss in losses)), *metrics]
