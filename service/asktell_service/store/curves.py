"""SQL for what trials have reported, and for the stops that this has led to."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, select, update
from sqlalchemy.dialects import postgresql

from asktell_service.records import Status, Stop, Trial, Vectors
from asktell_service.store.prepared import Prepared, placeholders
from asktell_service.store.tables import curves, trials, vectors

_OF_SESSION = curves.c.session_id == bindparam("session_id")
_ITS_TRIAL = (trials.c.session_id == curves.c.session_id) & (trials.c.id == curves.c.trial_id)
_ITS_VECTORS = (vectors.c.session_id == trials.c.session_id) & (vectors.c.trial_id == trials.c.id)
# As in `store.trials`, ids are picked in a subquery that an index covers.
_IDS = select(trials.c.id).where(trials.c.session_id == bindparam("session_id")).correlate(None)
_STORED = select(curves.c.trial_id, curves.c.reports, curves.c.stop).where(_OF_SESSION)
_ONE = Prepared(_STORED.where(curves.c.trial_id == bindparam("trial_id")))
_NEW = postgresql.insert(curves).values(placeholders(curves))
_PUT = Prepared(
    _NEW.on_conflict_do_update(
        index_elements=["session_id", "trial_id"], set_={"reports": _NEW.excluded.reports}
    )
)
_SET_STOP = Prepared(
    update(curves)
    .where(_OF_SESSION, curves.c.trial_id == bindparam("trial_id"), curves.c.stop.is_(None))
    .values(stop=bindparam("stop"))
)
_DUE = Prepared(
    select(curves.c.trial_id, curves.c.stop).where(
        _OF_SESSION,
        curves.c.trial_id.in_(_IDS.where(trials.c.status == bindparam("status"))),
        curves.c.stop.is_not(None),
    )
)
_OUTCOME = ("id", "seed", "value", "loss", "violation", "metrics")
_FINISHED = (
    select(*(trials.c[name] for name in _OUTCOME), vectors.c.point, curves.c.reports)
    .join_from(curves, trials, _ITS_TRIAL)
    .outerjoin(vectors, _ITS_VECTORS)
    .where(_OF_SESSION)
)
_FINISHED_BY_ID = Prepared(_FINISHED.where(curves.c.trial_id == bindparam("trial_id")))
_FINISHED_SINCE = Prepared(
    _FINISHED.where(curves.c.trial_id.in_(_IDS.where(trials.c.sequence > bindparam("sequence"))))
)


class Stored(NamedTuple):
    trial_id: int
    reports: bytes  # a `Curve`
    stop: str | None = None  # a `Stop`, in JSON


def get(connection: Connection, session_id: int, trial_id: int) -> Stored:
    rows = _ONE.rows(connection, {"session_id": session_id, "trial_id": trial_id})
    return Stored(*rows[0]) if rows else Stored(trial_id, b"")


def between(connection: Connection, session_id: int, first: int, last: int) -> list[Stored]:
    """Those of the trials with these ids, both included."""
    query = _STORED.where(curves.c.trial_id.between(first, last)).order_by(curves.c.trial_id)
    return [Stored(*row) for row in connection.execute(query, {"session_id": session_id})]


def latest(
    connection: Connection, session_id: int, before: int, count: int
) -> list[tuple[int, Status, bytes]]:
    """The id, status and reports of the last trials before an id that have any, latest first."""
    query = (
        select(curves.c.trial_id, trials.c.status, curves.c.reports)
        .join_from(curves, trials, _ITS_TRIAL)
        .where(_OF_SESSION, curves.c.trial_id < before)
        .order_by(curves.c.trial_id.desc())
        .limit(count)
    )
    return [(*row,) for row in connection.execute(query, {"session_id": session_id})]


def put(connection: Connection, session_id: int, changed: Iterable[Stored]) -> None:
    """A curve that exists keeps its stop."""
    _PUT.run(connection, [{"session_id": session_id, **each._asdict()} for each in changed])


def set_stops(connection: Connection, session_id: int, stops: Mapping[int, Stop]) -> None:
    rows = [
        {"session_id": session_id, "trial_id": each, "stop": orjson.dumps(stop._asdict()).decode()}
        for each, stop in sorted(stops.items())
    ]
    _SET_STOP.run(connection, rows)


def stops_due(connection: Connection, session_id: int) -> dict[int, Stop]:
    """Of the trials that have been told to stop, those that are still pending."""
    rows = _DUE.rows(connection, {"session_id": session_id, "status": "pending"})
    return {trial_id: Stop(**orjson.loads(stop)) for trial_id, stop in sorted(rows)}


def finished(
    connection: Connection, session_id: int, sequence: int, also: Collection[int]
) -> list[tuple[Trial, bytes]]:
    """The complete trials with reports: those after a sequence number, and those named.

    Each has only its seed, its outcome and its point.
    """
    rows = _FINISHED_SINCE.rows(connection, {"session_id": session_id, "sequence": sequence})
    for each in set(also) - {row[0] for row in rows}:
        rows += _FINISHED_BY_ID.rows(connection, {"session_id": session_id, "trial_id": each})
    found = []
    for *outcome, point, reports in sorted(rows, key=lambda row: row[0]):
        fields = dict(zip(_OUTCOME, outcome, strict=True))
        trial = Trial(status="complete", created_at=0.0, source="", **fields)
        trial.vectors = Vectors(b"", point)
        if trial.loss is not None:
            found.append((trial, reports))
    return found
