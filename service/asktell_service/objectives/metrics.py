"""Metrics to minimize or maximize, with goals as requirements."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import orjson

from asktell_service.errors import Invalid
from asktell_service.objectives import archive
from asktell_service.objectives.goals import Goal
from asktell_service.objectives.objective import Measurement, Objective
from asktell_service.optimizers.scores import Floats, Scores
from asktell_service.optimizers.state import State
from asktell_service.records import SessionRow, Trial

Direction = Literal["minimize", "maximize"]
MOST_OBJECTIVES = 8


class Metrics(Objective):
    """A trial's value is its first objective. Each end of a goal is one more constraint."""

    def __init__(
        self, directions: Mapping[str, Direction], goals: Mapping[str, Goal], noisy: bool
    ) -> None:
        self.names = tuple(directions)
        self.signs = np.array([1.0 - 2 * (each == "maximize") for each in directions.values()])
        super().__init__(maximize=self.signs[0] < 0)
        self.count = len(directions)
        self.metrics = tuple({**directions, **goals})
        self._goals, self._noisy = goals, noisy
        # A metric, an end, and the factor by which the gap between them is a constraint.
        self._ends = [
            (name, end, side * goal.weight / (goal.known_scale() or 1.0))
            for name, goal in goals.items()
            for side, end in ((-1, goal.low), (1, goal.high))
            if end is not None
        ]

    def check(self, measured: Measurement) -> None:
        if measured.value is not None and not measured.error:
            raise Invalid("value is not taken by a session with objectives; send only metrics")

    def value(self, told: float | None, metrics: Mapping[str, float]) -> float:
        return metrics[self.names[0]]

    def requirements(self, metrics: Mapping[str, float]) -> list[float]:
        gaps = (factor * (metrics[name] - end) for name, end, factor in self._ends)
        return [min(max(gap, -1e300), 1e300) for gap in gaps]

    def losses_of(self, metrics: Mapping[str, float]) -> Floats:
        return self.signs * [metrics[name] for name in self.names]

    def best_case(self, low: Floats, high: Floats) -> Floats:
        wanted = dict(zip(self.metrics, low.tolist(), strict=True))
        wanted |= zip(self.names, (-math.inf * self.signs).tolist(), strict=True)
        wanted |= {name: goal.nearest(wanted[name]) for name, goal in self._goals.items()}
        return np.clip(list(wanted.values()), low, high)

    def keep(self, row: SessionRow, state: State, trial: Trial) -> None:
        super().keep(row, state, trial)
        if not (trial.violation or self._noisy):
            archive.add(state, trial.id, self.losses([trial])[0])

    def losses(self, results: Sequence[Trial]) -> Floats:
        failed = np.full(self.count, math.inf)
        rows = [self.losses_of(told) if told else failed for told in map(_told, results)]
        return np.array(rows).reshape(len(results), self.count)

    def scores(self, results: Sequence[Trial]) -> Scores:
        scores = super().scores(results)._replace(trials=np.array([each.id for each in results]))
        if not self._ends:
            return scores
        unknown = [math.nan] * len(self._ends)
        own = [self.requirements(told) if told else unknown for told in map(_told, results)]
        return scores._replace(constraints=np.hstack([own, scores.constraints]))

    def measured(self, losses: Floats, constraints: Floats) -> tuple[dict[str, float], list[float]]:
        """The metrics and the worker's constraints that a row of `scores` stands for."""
        gaps, told = constraints[: len(self._ends)].tolist(), constraints[len(self._ends) :]
        pairs = zip(self._ends, gaps, strict=True)
        metrics = {name: end + gap / factor for (name, end, factor), gap in pairs}
        metrics |= dict(zip(self.names, (self.signs * losses).tolist(), strict=True))
        return metrics, told[~np.isnan(told)].tolist()


def _told(trial: Trial) -> dict[str, float] | None:
    return orjson.loads(trial.metrics or "{}") if trial.status == "complete" else None
