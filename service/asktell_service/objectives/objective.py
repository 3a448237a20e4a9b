"""What every kind of objective offers a session."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import orjson
from pydantic import Field

from asktell_service.errors import Invalid
from asktell_service.objectives.estimates import Estimate, Tally, estimate
from asktell_service.optimizers.protocol import Range
from asktell_service.optimizers.scores import Floats, Scores
from asktell_service.optimizers.state import State
from asktell_service.records import SessionRow, Trial
from asktell_service.schema import STORABLE, Identifier, Model

AnyFloat = Annotated[float, Field(allow_inf_nan=True)]
Text = Annotated[str, STORABLE]
COUNTS = ("wins", "draws", "losses")


class Measurement(Model):
    """What a worker measured in one trial."""

    value: AnyFloat | None = Field(
        default=None,
        description="Null, NaN and infinity fail the trial. Left out with goals or objectives.",
    )
    wins: AnyFloat | None = Field(
        default=None, description="With `matches`: games that `params` won."
    )
    draws: AnyFloat | None = None
    losses: AnyFloat | None = None
    metrics: dict[Identifier, AnyFloat | None] | None = None
    constraints: list[float] | None = Field(default=None, description="Met at or below 0.")
    notes: dict[Identifier, Text] | None = Field(
        default=None, description="Text to keep with the trial.", examples=[{"map": "dust"}]
    )
    error: Text | None = Field(default=None, description="Fails the trial.")

    def counts(self) -> dict[str, float]:
        return {name: count for name in COUNTS if (count := getattr(self, name)) is not None}


class Objective:
    """The plain objective: one told value, minimized or maximized. Other kinds build on it."""

    metrics: tuple[str, ...] = ()  # a result that lacks one of these fails its trial
    ranges: tuple[Range, ...] = ()  # for the first of those metrics, as optimizers take them
    matches: Literal["self", "fixed"] | None = None
    count = 1  # of the losses that a result has
    loss_of_start: Estimate | None = None  # where it is known without a run

    def __init__(self, maximize: bool = False) -> None:
        self.sign = -1.0 if maximize else 1.0  # a value times this is a loss, and back

    def completed(self, measured: Measurement) -> Measurement:
        """The measurement in the one form in which it is stored."""
        if counts := measured.counts():
            raise Invalid(f"{next(iter(counts))} needs a session with matches; or make it a metric")
        return measured

    def check(self, measured: Measurement) -> None:
        """Refuse a measurement that is not of the form that this objective takes."""
        if not measured.model_fields_set & {"value", "error"}:
            raise Invalid("value is missing; only goals or objectives take metrics alone")

    def scaled(self, state: State, metrics: Mapping[str, float] | None = None) -> "Objective":
        """With the scales that it has taken from results, among them a new one's `metrics`."""
        return self

    def value(self, told: float | None, metrics: Mapping[str, float]) -> float | None:
        """A trial's value. None, or one that is not finite, fails it."""
        return told

    def requirements(self, metrics: Mapping[str, float]) -> list[float]:
        """The constraints that it adds to the worker's."""
        return []

    def violation(self, metrics: Mapping[str, float], constraints: Sequence[float]) -> float:
        excess = sum(max(each, 0.0) for each in [*constraints, *self.requirements(metrics)])
        return min(float(excess), sys.float_info.max)

    def best_case(self, low: Floats, high: Floats) -> Floats:
        """The most welcome `metrics` between these, or the most welcome value."""
        return low if self.sign > 0 else high

    def losses(self, results: Sequence[Trial]) -> Floats:
        return np.array([[math.inf if trial.loss is None else trial.loss] for trial in results])

    def keep(self, row: SessionRow, state: State, trial: Trial) -> None:
        """Bring the session's best up to date with a new, complete trial."""
        assert trial.loss is not None
        if not trial.violation and (
            row.best_value is None or trial.loss < self.sign * row.best_value
        ):
            row.best_trial, row.best_value = trial.id, trial.value

    def scores(self, results: Sequence[Trial]) -> Scores:
        violations = np.array([trial.violation or 0.0 for trial in results])
        constraints = constraint_table([trial.constraints for trial in results])
        return Scores(self.losses(results), violations, constraints, self._goal_metrics(results))

    def estimates(self, tallies: Sequence[Tally], seen: Floats, alpha: float) -> list[Estimate]:
        """The loss of a point that was run several times, and then each goal's metric.

        `tallies` are of its runs, and `seen` holds other points' results, in the same order.
        """
        return [estimate(*each, alpha) for each in zip(tallies, seen.T, strict=True)]

    def gain(self, start: Estimate, chosen: Estimate) -> Estimate:
        """How much better the second loss is than the first."""
        return start.minus(chosen)

    def shortfall(self, target: float, loss: Estimate, gain: Estimate | None) -> Estimate | None:
        """How far a recommendation is from the session's target, which it meets at 0 or below."""
        return loss.minus(Estimate(*[self.sign * target] * 3))

    def judged_anew(self, state: State, trial: Trial) -> Trial | None:
        """Another session's result by this measure; None if it lacks a metric for that."""
        if trial.value is None:
            return trial
        metrics = orjson.loads(trial.metrics or "{}")
        if not metrics.keys() >= {*self.metrics}:
            return None
        value = self.scaled(state, metrics).value(trial.value, metrics)
        if value is None or not math.isfinite(value):
            return replace(trial, status="failed", value=None, loss=None)
        violation = self.violation(metrics, orjson.loads(trial.constraints or "[]"))
        return replace(trial, value=value, loss=self.sign * value, violation=violation)

    def _goal_metrics(self, results: Sequence[Trial]) -> Floats:
        names = self.metrics[: len(self.ranges)]
        if not names:
            return np.empty((len(results), 0))
        table = np.full((len(results), len(names)), math.nan)
        for row, trial in zip(table, results, strict=True):
            if trial.status == "complete":
                metrics = orjson.loads(trial.metrics or "{}")
                row[:] = [metrics[name] for name in names]
        return table


def constraint_table(stored: Sequence[str | None]) -> Floats:
    """Results' constraints, given as JSON, in rows that are padded with NaN."""
    if not any(stored):
        return np.empty((len(stored), 0))
    lists = [orjson.loads(each or "[]") for each in stored]
    table = np.full((len(lists), max(map(len, lists))), math.nan)
    for row, numbers in zip(table, lists, strict=True):
        row[: len(numbers)] = numbers
    return table
