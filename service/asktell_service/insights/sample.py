"""A bounded sample of a session's results, as one series for each number that can be charted."""

from typing import Any, NamedTuple

import numpy as np
import orjson

from asktell_service.insights.progress import evenly_spaced
from asktell_service.objectives.objective import constraint_table
from asktell_service.optimizers.protocol import Floats
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.space import Space
from asktell_service.space.axes import LARGEST
from asktell_service.space.choice import Choice
from asktell_service.space.parameter import Parameter
from asktell_service.store import insights
from asktell_service.store.insights import Result

# The sample has three parts of this size: the first results, which roam widest; the latest, which
# show where the search is now; and some from all the time between.
PART = 200
_MOST_NUMBERS = 1_000_000
_MOST_SERIES = 100
_MOST_ELEMENTS = 24  # of an array or a curve; larger ones are not charted number by number


class Series(NamedTuple):
    name: str  # the parameter's, with the element's index if it has several
    parameter: str
    column: int  # in a row of values
    low: float | None
    high: float | None
    log: bool
    choices: list[Any] | None  # if there are any, the series holds indices into them


class Sample(NamedTuple):
    results: list[Result]  # in the order that they came
    series: list[Series]
    values: Floats  # (results, series); an absent parameter has its default
    present: np.ndarray  # (results, series)
    losses: Floats  # NaN for a failed trial
    feasible: np.ndarray
    whole: bool  # the series cover everything that varies
    metrics: dict[str, Floats]  # NaN where a result lacks one
    constraints: Floats  # (results, the longest list), padded with NaN

    def where(self, keep: Any) -> "Sample":
        """The results that a mask or a slice picks."""
        rows = np.arange(len(self.results))[keep]
        return self._replace(
            results=[self.results[row] for row in rows],
            values=self.values[rows],
            present=self.present[rows],
            losses=self.losses[rows],
            feasible=self.feasible[rows],
            metrics={name: column[rows] for name, column in self.metrics.items()},
            constraints=self.constraints[rows],
        )

    def complete(self) -> "Sample":
        return self.where(~np.isnan(self.losses))

    def latest(self, count: int) -> "Sample":
        return self.where(slice(-count, None))


def read_sample(session: Snapshot) -> Sample:
    space, total = session.setup.space, session.row.results
    series = _series(space)
    part = max(1, min(PART, _MOST_NUMBERS // (3 * space.width))) if series else PART
    wanted = {
        *range(1, min(part, total) + 1),
        *evenly_spaced(part + 1, total - part, part),
        *range(max(1, total - part + 1), total + 1),
    }
    results = insights.results(session.connection, session.row.id, sorted(wanted))
    values, present = np.empty((len(results), 0)), np.empty((len(results), 0), bool)
    if series:
        results, rows = _with_values(session, results)
        columns = [each.column for each in series]
        values, present = rows[:, columns], space.exists(rows)[:, columns]
    losses = session.setup.objective.sign * np.array(
        [result.value for result in results], dtype=np.float64
    )
    feasible = np.array([result.violation == 0 for result in results], dtype=bool)
    whole = len(series) == space.size
    return Sample(
        results, series, values, present, losses, feasible, whole, *_measured(session, results)
    )


def _measured(session: Snapshot, results: list[Result]) -> tuple[dict[str, Floats], Floats]:
    ids = [result.id for result in results]
    stored = insights.measurements(session.connection, session.row.id, ids)
    told = [orjson.loads(stored[each][0] or "{}") for each in ids]
    metrics = {
        name: np.array([each.get(name, np.nan) for each in told], np.float64)
        for name in session.row.metric_names.split()
    }
    return metrics, constraint_table([stored[each][1] for each in ids])


def _with_values(session: Snapshot, results: list[Result]) -> tuple[list[Result], Floats]:
    """Old results of a very large session have lost their values, and drop out here."""
    stored = insights.user_values(session.connection, session.row.id, [each.id for each in results])
    kept = [result for result in results if result.id in stored]
    values = [np.frombuffer(stored[result.id], "<f8") for result in kept]
    return kept, np.array(values).reshape(len(kept), session.setup.space.width)


def _series(space: Space) -> list[Series]:
    small = [item for item in space.parameters.items() if len(item[1].axes) <= _MOST_ELEMENTS]
    small.sort(key=lambda item: len(item[1].axes) > 1)
    return [series for item in small for series in _series_of(*item)][:_MOST_SERIES]


def _series_of(name: str, parameter: Parameter) -> list[Series]:
    spec = parameter.spec
    axes = spec.build().axes if spec.type in ("float", "int") else parameter.axes  # before rules
    varies = parameter.axes["smallest"] < parameter.axes["largest"]
    return [
        Series(
            name=name + _element(spec, offset),
            parameter=name,
            column=parameter.columns.start + offset,
            low=_bound(axis["smallest"]),
            high=_bound(axis["largest"]),
            log=getattr(spec, "log", False),
            choices=list(parameter.values) if isinstance(parameter, Choice) else None,
        )
        for offset, axis in enumerate(axes)
        if varies[offset]
    ]


def _element(spec: Any, offset: int) -> str:
    if spec.type == "array":
        return "".join(f"[{i}]" for i in np.unravel_index(offset, spec.shape))
    return {"curve": f" point {offset + 1}", "policy": f" number {offset + 1}"}.get(spec.type, "")


def _bound(limit: float) -> float | None:
    """An open end is held as the largest number, or on a log scale as the smallest."""
    return float(limit) if 1 / LARGEST < abs(limit) < LARGEST or limit == 0 else None
