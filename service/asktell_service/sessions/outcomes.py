"""What a worker reports about a trial, and how that is judged and put on record."""

import math
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import orjson
from pydantic import Field

from asktell_service.errors import Invalid, quote
from asktell_service.objectives.goals import goal_value
from asktell_service.optimizers.protocol import Floats
from asktell_service.schema import STORABLE, Identifier, Model
from asktell_service.sessions.draft import Draft
from asktell_service.store.trials import Stored, TrialRow

AnyFloat = Annotated[float, Field(allow_inf_nan=True)]


class Report(Model):
    value: AnyFloat | None = Field(
        default=None, description="Null, NaN and infinity fail the trial. Left out with goals."
    )
    metrics: dict[Identifier, AnyFloat | None] | None = None
    constraints: list[float] | None = Field(default=None, description="Met at or below 0.")
    error: Annotated[str, STORABLE] | None = Field(default=None, description="Fails the trial.")


class Outcome(NamedTuple):
    """A report as it is stored. Two reports are the same result if their outcomes are equal."""

    value: float | None  # None for a failed trial
    violation: float | None
    metrics: str | None
    constraints: str | None
    error: str | None

    @classmethod
    def of(cls, trial: TrialRow) -> "Outcome":
        return cls(*(getattr(trial, name) for name in cls._fields))


def judge(draft: Draft, report: Report) -> Outcome:
    limits = draft.limits
    metrics = _finite_metrics(draft, report)
    constraints = report.constraints or []
    if len(constraints) > limits.metrics:
        raise Invalid(f"constraints has more than {limits.metrics} numbers (ASKTELL_MAX_METRICS)")
    value, error = _value_or_error(draft, report, metrics)
    excess = min(sum(max(each, 0.0) for each in constraints), sys.float_info.max)
    return Outcome(
        value,
        None if value is None else float(excess),
        _json(metrics),
        _json(constraints),
        error and error[: limits.text_length],  # cut, as refusing it would lose the result
    )


def _value_or_error(
    draft: Draft, report: Report, metrics: dict[str, float]
) -> tuple[float | None, str | None]:
    value, goals = report.value, draft.setup.definition.goals
    # Engines that cannot leave a field out send an empty error beside a good value.
    if report.error:
        return None, report.error
    if goals:
        if value is not None:
            raise Invalid("value is not taken by a session with goals; send only metrics")
        if missing := [name for name in goals if name not in metrics]:
            return None, f"the metric {missing[0]} is missing or not finite"
        value = goal_value(goals, metrics)
    if value is None or not math.isfinite(value):
        return None, "the value is null or not finite"
    return value, None


def _finite_metrics(draft: Draft, report: Report) -> dict[str, float]:
    if not report.metrics:
        return {}
    finite, goals = {}, draft.setup.definition.goals or ()
    for name, number in report.metrics.items():
        if number is not None and math.isfinite(number):
            finite[name] = number
        elif number is not None and name not in goals:
            raise Invalid(f"metrics.{name} is not finite; send null for a metric with no value")
    _note_metric_names(draft, list(finite))
    return finite


def _note_metric_names(draft: Draft, names: list[str]) -> None:
    """The session lists its metrics, so that an export knows its columns before its first row."""
    known = {name.lower(): name for name in draft.row.metric_names.split()}
    for name in names:
        if known.setdefault(name.lower(), name) != name:
            other = quote(known[name.lower()])
            raise Invalid(f"metrics.{name} differs from the metric {other} only in letter case")
        if len(known) > draft.limits.metrics:
            raise Invalid(
                f"metrics.{name} is past a session's {draft.limits.metrics} metrics "
                "(ASKTELL_MAX_METRICS)"
            )
    draft.row.metric_names = " ".join(known.values())


def _json(numbers: Any) -> str | None:
    return orjson.dumps(numbers, option=orjson.OPT_SORT_KEYS).decode() if numbers else None


def record(draft: Draft, stored: Stored, outcome: Outcome) -> None:
    """Give a trial its result, and keep the session's best and its start up to date."""
    (trial, vectors), row, setup = stored, draft.row, draft.setup
    vars(trial).update(outcome._asdict())
    draft.move(trial, "failed" if outcome.value is None else "complete")
    if outcome.value is not None:
        trial.loss = setup.sign * outcome.value
        if not outcome.violation and (
            row.best_value is None or trial.loss < setup.sign * row.best_value
        ):
            row.best_trial, row.best_value = trial.id, outcome.value
        if row.start_trial is None and vectors and vectors.user_values == setup.start_values:
            row.start_trial = trial.id
    trial.finished_at, trial.sequence, trial.best_value = draft.now, row.results, row.best_value


def scores(results: Sequence[TrialRow]) -> tuple[Floats, Floats]:
    """Losses and violations as optimizers take them."""
    losses = [math.inf if trial.loss is None else trial.loss for trial in results]
    return np.array(losses), np.array([trial.violation or 0.0 for trial in results])


def note_spread(draft: Draft, results: Sequence[TrialRow]) -> None:
    spread = float(draft.setup.search.progress(draft.state).spread)
    for trial in results:
        trial.spread = spread if math.isfinite(spread) else None
