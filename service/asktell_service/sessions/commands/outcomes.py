"""How a measurement is judged and put on record."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from asktell_service.errors import Invalid, quote
from asktell_service.objectives.objective import Measurement
from asktell_service.records import Status, Trial
from asktell_service.sessions.commands.session import Session

_POINT_WORTH_DROPPING = 1024  # bytes; a shorter one takes less room than the write that drops it


class Outcome(NamedTuple):
    """A measurement as it is stored. Two are the same result if their outcomes are equal."""

    value: float | None  # None for a failed trial
    violation: float | None
    metrics: str | None
    constraints: str | None
    notes: str | None
    error: str | None

    @classmethod
    def of(cls, trial: Trial) -> "Outcome":
        return cls(*(getattr(trial, name) for name in cls._fields))

    @property
    def status(self) -> Status:
        return "failed" if self.value is None else "complete"


def judge(session: Session, measured: Measurement) -> Outcome:
    limits, constraints, notes = session.limits, measured.constraints or [], measured.notes or {}
    measured = session.setup.objective.completed(measured)
    session.setup.objective.check(measured)
    metrics = _finite_metrics(session, measured)
    for field, items in (("constraints", constraints), ("notes", notes)):
        if len(items) > limits.metrics:
            raise Invalid(f"{field} has more than {limits.metrics} items (ASKTELL_MAX_METRICS)")
    value, error = _value_or_error(session, measured, metrics)
    longest = limits.text_length  # text is cut, as refusing it would lose the result
    return Outcome(
        value,
        None if value is None else session.setup.objective.violation(metrics, constraints),
        _json(metrics),
        _json(constraints),
        _json({name: text[:longest] for name, text in notes.items()}),
        error and error[:longest],
    )


def _value_or_error(
    session: Session, measured: Measurement, metrics: dict[str, float]
) -> tuple[float | None, str | None]:
    objective = session.setup.objective
    # Engines that cannot leave a field out send an empty error beside a good value.
    if measured.error:
        return None, measured.error
    for name in objective.metrics:
        if name not in metrics:
            return None, f"the metric {name} is missing or not finite"
    value = objective.scaled(session.state, metrics).value(measured.value, metrics)
    if value is None or not math.isfinite(value):
        return None, "the value is null or not finite"
    return value, None


def _finite_metrics(session: Session, measured: Measurement) -> dict[str, float]:
    if not measured.metrics:
        return {}
    finite = {}
    for name, number in measured.metrics.items():
        if number is not None and math.isfinite(number):
            finite[name] = number
        elif number is not None and name not in session.setup.objective.metrics:
            raise Invalid(f"metrics.{name} is not finite; send null for a metric with no value")
    _note_metric_names(session, list(finite))
    return finite


def _note_metric_names(session: Session, names: list[str]) -> None:
    """The session lists its metrics, so that an export knows its columns before its first row."""
    known = {name.lower(): name for name in session.row.metric_names.split()}
    for name in names:
        if known.setdefault(name.lower(), name) != name:
            other = quote(known[name.lower()])
            raise Invalid(f"metrics.{name} differs from the metric {other} only in letter case")
        if len(known) > session.limits.metrics:
            raise Invalid(
                f"metrics.{name} is past a session's {session.limits.metrics} metrics "
                "(ASKTELL_MAX_METRICS)"
            )
    session.row.metric_names = " ".join(known.values())


def _json(items: Any) -> str | None:
    return orjson.dumps(items, option=orjson.OPT_SORT_KEYS).decode() if items else None


def record(session: Session, trial: Trial, outcome: Outcome) -> Trial:
    """The trial with its result. The session's best and its start are kept up to date."""
    row, setup, vectors = session.row, session.setup, trial.vectors
    assert vectors is not None  # only a trial with a result can have lost them
    trial = session.move(trial, outcome.status)
    vars(trial).update(zip(outcome._fields, outcome, strict=True))
    if len(vectors.point or b"") >= _POINT_WORTH_DROPPING:
        trial.vectors = vectors._replace(point=None)
    if outcome.value is not None:
        trial.loss = setup.objective.sign * outcome.value
        setup.objective.keep(row, session.state, trial)
        if row.start_trial is None and vectors.user_values == setup.start_values:
            row.start_trial = trial.id
    trial.sequence, trial.best_value = row.results, row.best_value
    return trial


def note_spread(session: Session, recorded: Sequence[Trial]) -> None:
    spread = float(session.setup.search.optimizer.progress(session.state).spread)
    for trial in recorded:
        trial.spread = spread if math.isfinite(spread) else None
