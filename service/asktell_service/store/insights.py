"""SQL behind the dashboard: a bounded number of a session's trials, each found by an index."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Select, select

from asktell_service.store.tables import trials, vectors


class Result(NamedTuple):
    """The fields are explained on `Trial`."""

    sequence: int
    id: int
    finished_at: float
    value: float | None
    violation: float | None
    best_value: float | None
    spread: float | None
    source: str


class Errand(NamedTuple):
    """Who had a trial, and what became of it."""

    id: int
    worker: str | None
    status: str
    created_at: float
    expires_at: float | None
    finished_at: float | None


def results(connection: Connection, session_id: int, sequences: Sequence[int]) -> list[Result]:
    """The results with these sequence numbers, in the order that they came."""
    ids = _select(["id"], session_id).where(trials.c.sequence.in_(sequences))
    query = _by_id(Result._fields, session_id, ids)
    return sorted(Result(*row) for row in connection.execute(query))


def user_values(connection: Connection, session_id: int, ids: Sequence[int]) -> dict[int, bytes]:
    """The values of those of these trials that still have them."""
    query = select(vectors.c.trial_id, vectors.c.user_values).filter_by(session_id=session_id)
    rows = connection.execute(query.where(vectors.c.trial_id.in_(ids)))
    return {row.trial_id: row.user_values for row in rows}


def measurements(
    connection: Connection, session_id: int, ids: Sequence[int]
) -> dict[int, tuple[str | None, str | None]]:
    """The metrics and the constraints of these trials, as JSON."""
    rows = connection.execute(_by_id(["id", "metrics", "constraints"], session_id, ids))
    return {row.id: (row.metrics, row.constraints) for row in rows}


def errands(connection: Connection, session_id: int, limit: int) -> list[Errand]:
    """The latest trials that were asked for, and as many of those that are still out."""
    latest = _select(["id"], session_id).order_by(trials.c.id.desc()).limit(limit)
    rows = [
        row
        for ids in (latest, latest.where(trials.c.status == "pending"))
        for row in connection.execute(_by_id([*Errand._fields, "seed"], session_id, ids))
    ]
    # An imported trial has no seed, and no worker.
    return list({Errand(*fields) for *fields, seed in rows if seed is not None})


def errors(connection: Connection, session_id: int, ids: Sequence[int]) -> list[str]:
    return [error for error in connection.scalars(_by_id(["error"], session_id, ids)) if error]


def _by_id(names: Sequence[str], session_id: int, ids: Sequence[int] | Select) -> Select:
    """Ids are found apart: SQLite would rather scan than use an index that lacks a column."""
    return _select(names, session_id).where(trials.c.id.in_(ids))


def _select(names: Sequence[str], session_id: int) -> Select:
    return select(*(trials.c[name] for name in names)).filter_by(session_id=session_id)
