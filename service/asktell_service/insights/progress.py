"""How a session's values have moved, as a bounded number of points."""

from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from asktell_service.records import moment
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.store import insights
from asktell_service.store.insights import Result

_POINTS = 200
_WINDOW = 10
_MOST_SMOOTHED = 50


class ProgressPoint(BaseModel):
    """The session as it stood after one result. Failed trials and re-runs are left out."""

    result: int = Field(description="How many results were in.")
    trial: int = Field(description="The id of the last of them.")
    time: datetime | None
    best: float | None = Field(description="The best feasible value so far.")
    median: float | None = Field(description=f"Of the last {_WINDOW} results.")
    low: float | None = Field(description="Their lower quartile.")
    high: float | None = Field(description="Their upper quartile.")
    smoothed: float | None = Field(description=f"A mean of up to {_MOST_SMOOTHED} results nearby.")
    spread: float | None = Field(description="Of the search, as a share of its first spread.")


class Progress(BaseModel):
    results: int
    points: list[ProgressPoint] = Field(description=f"Evenly spaced; at most {_POINTS}.")


def evenly_spaced(first: int, last: int, count: int) -> list[int]:
    """At most `count` different whole numbers, with both ends among them."""
    count = max(0, min(count, last - first + 1))
    return np.linspace(first, last, count).round().astype(int).tolist()


def progress(session: Snapshot) -> Progress:
    total = session.row.results
    ends = set(evenly_spaced(1, total, _POINTS))
    wanted = {end - back for end in ends for back in range(min(_WINDOW, end))}
    read = insights.results(session.connection, session.row.id, sorted(wanted))
    # The mean is centred on its point, so that it does not trail behind a falling value.
    reach = min(max(total // 16, 2), _MOST_SMOOTHED // 2)
    points = [
        _point(read[max(0, i - _WINDOW) : i], read[max(0, i - reach) : i + reach])
        for i, result in enumerate(read, start=1)
        if result.sequence in ends
    ]
    return Progress(results=total, points=points)


def _point(window: list[Result], longer: list[Result]) -> ProgressPoint:
    last, values, more = window[-1], _values(window), _values(longer)
    return ProgressPoint(
        result=last.sequence,
        trial=last.id,
        time=moment(last.finished_at),
        best=last.best_value,
        median=_quantile(values, 0.5),
        low=_quantile(values, 0.25),
        high=_quantile(values, 0.75),
        smoothed=_between(sum(value / len(more) for value in more), more),
        spread=last.spread,
    )


def _values(results: list[Result]) -> list[float]:
    """Without re-runs: those of the start would look like a search that is losing its way."""
    return sorted(r.value for r in results if r.value is not None and r.source != "rerun")


def _quantile(ordered: list[float], share: float) -> float | None:
    """NumPy's would overflow on the largest floats, which workers send as a penalty."""
    if not ordered:
        return None
    below, part = divmod(share * (len(ordered) - 1), 1)
    pair = ordered[int(below) : int(below) + 2]
    return _between((1 - part) * pair[0] + part * pair[-1], pair)


def _between(mean: float, ordered: list[float]) -> float | None:
    """Rounding can carry a mean past its own values, and even to infinity."""
    return min(max(mean, ordered[0]), ordered[-1]) if ordered else None
