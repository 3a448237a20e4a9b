"""Saving what commands did to a session: whole, and only if nobody else has changed it since."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from asktell_service.records import Receipt, Replay, SessionRow, Trial
from asktell_service.store import replays, sessions, trials
from asktell_service.store.database import Database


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
    sessions.save(connection, row, before.version, max(now, reserved_until))
    replays.record(connection, changes.receipts, now)
    sessions.save_parts(connection, row.id, changes.parts)
    trials.put(connection, row.id, changes.trials, before.last_trial + 1)
    if kept and row.results > before.results:
        spare = [each for each in (row.best_trial, row.start_trial) if each is not None]
        first, last = before.results - kept + 1, row.results - kept
        trials.drop_vectors(connection, row.id, first, last, spare)
