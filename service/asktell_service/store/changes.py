"""Saving what commands did to a session: whole, and only if nobody else has changed it since."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, case, delete, insert, null, select, update
from sqlalchemy.dialects import postgresql

from asktell_service.records import Receipt, Replay, SessionRow, Trial
from asktell_service.store import replays
from asktell_service.store.database import Database
from asktell_service.store.prepared import Prepared, Values, placeholders
from asktell_service.store.tables import sessions, state_parts, trials, vectors
from asktell_service.store.trials import TRIAL_COLUMNS

_OF_ROW = [field.name for field in fields(SessionRow)]
_IS_AS_READ = (sessions.c.version == bindparam("read_version")) & (
    sessions.c.reserved_until <= bindparam("free_by")
)
_SAVE_ROW = Prepared(
    update(sessions)
    .where(sessions.c.id == bindparam("id"))
    .values(placeholders(sessions, *_OF_ROW[_OF_ROW.index("version") + 1 :]))
    .values(version=case((_IS_AS_READ, bindparam("version", type_=BigInteger))))
)

# SQLite spells an upsert as PostgreSQL does.
_PART = postgresql.insert(state_parts).values(placeholders(state_parts))
_PUT_PART = Prepared(
    _PART.on_conflict_do_update(
        index_elements=["session_id", "name"], set_={"content": _PART.excluded.content}
    )
)
_DROP_PART = Prepared(
    delete(state_parts).filter_by(**placeholders(state_parts, "session_id", "name"))
)

_ENDING = TRIAL_COLUMNS.index("finished_at")  # a pending trial has no field from this one on
_ADD_PENDING = Prepared(
    insert(trials).values(placeholders(trials, "session_id", *TRIAL_COLUMNS[:_ENDING]))
)
_TRIAL = postgresql.insert(trials).values(placeholders(trials))
_PUT_ENDED = Prepared(  # only heartbeats move the end of a lease
    _TRIAL.on_conflict_do_update(
        index_elements=["session_id", "id"],
        set_={name: _TRIAL.excluded[name] for name in ("status", *TRIAL_COLUMNS[_ENDING:])},
    )
)
_ADD_VECTORS = Prepared(insert(vectors).values(placeholders(vectors)))
_DROP_POINT = Prepared(
    update(vectors)
    .filter_by(**placeholders(vectors, "session_id", "trial_id"))
    .values(point=null())
)


class Stale(Exception):
    """The changes were worked out from a session that is no longer the stored one."""


class Changes(NamedTuple):
    before: SessionRow
    after: SessionRow
    parts: Mapping[str, bytes | None]  # None drops one
    trials: Sequence[Trial]  # in the order of their ids
    receipts: Mapping[Replay, Receipt]
    kept_results: int | None = None  # older results than this many lose their vectors


def commit(database: Database, changes: Changes, reserved_until: float = 0.0) -> None:
    """Raises `Stale` if the session has moved on, or if a receipt's key shows a repeat.

    Both break a constraint, so no statement waits for an answer: on PostgreSQL the whole write is
    one round trip, and holds no lock while this process thinks.
    """
    now = database.now()
    try:
        database.write(lambda connection: save(connection, changes, now, reserved_until))
    except database.url.get_dialect().import_dbapi().IntegrityError as error:
        raise Stale from error


def save(connection: Connection, changes: Changes, now: float, reserved_until: float = 0.0) -> None:
    before, row, kept = changes.before, changes.after, changes.kept_results
    save_row(connection, row, before.version, max(now, reserved_until))
    replays.record(connection, changes.receipts, now)
    save_parts(connection, row.id, changes.parts)
    save_trials(connection, row.id, changes.trials, before.last_trial + 1)
    if kept and row.results > before.results:
        spare = [each for each in (row.best_trial, row.start_trial) if each is not None]
        drop_vectors(connection, row.id, before.results - kept + 1, row.results - kept, spare)


def save_row(connection: Connection, row: SessionRow, read_version: int, free_by: float) -> None:
    """If the version has moved, or it is reserved past `free_by`, this breaks a NOT NULL."""
    _SAVE_ROW.run(connection, [vars(row) | {"read_version": read_version, "free_by": free_by}])


def save_parts(connection: Connection, session_id: int, parts: Mapping[str, bytes | None]) -> None:
    """Write the changed parts of a state; None drops one."""
    put: list[Values] = []
    dropped: list[Values] = []
    for name, content in parts.items():
        row = {"session_id": session_id, "name": name, "content": content}
        (dropped if content is None else put).append(row)
    _PUT_PART.run(connection, put)
    _DROP_PART.run(connection, dropped)


def save_trials(
    connection: Connection, session_id: int, changed: Sequence[Trial], first_new: int = 1
) -> None:
    """They come in the order of their ids, in which every writer locks rows."""
    ended: list[Values] = []
    pending: list[Values] = []
    new, without_point = [], []
    for trial in changed:
        row = vars(trial) | {"session_id": session_id}
        (pending if trial.status == "pending" else ended).append(row)
        key = {"session_id": session_id, "trial_id": trial.id}
        if trial.vectors and trial.id >= first_new:
            new.append(key | trial.vectors._asdict())
        elif trial.vectors and trial.vectors.point is None:
            without_point.append(key)
    _PUT_ENDED.run(connection, ended)
    _ADD_PENDING.run(connection, pending)
    _ADD_VECTORS.run(connection, new)
    _DROP_POINT.run(connection, without_point)


def drop_vectors(
    connection: Connection, session_id: int, first: int, last: int, spare: Collection[int]
) -> None:
    """Drop the vectors of the results with these sequence numbers, but not of the ids to spare."""
    old = select(trials.c.id).where(
        trials.c.session_id == session_id,
        trials.c.sequence.between(first, last),
        trials.c.id.not_in(spare),
    )
    connection.execute(
        delete(vectors).where(vectors.c.session_id == session_id, vectors.c.trial_id.in_(old))
    )
