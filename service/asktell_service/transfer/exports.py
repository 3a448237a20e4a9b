"""Exporting a whole session, and importing it to go on exactly where it was."""

import functools
import itertools
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import orjson
from sqlalchemy import Connection

from asktell_service.errors import Conflict, Invalid, Refusal, quote
from asktell_service.records import Receipt, Replay, SessionRow, Trial
from asktell_service.sessions.engine import Engine
from asktell_service.sessions.lifecycle import purge
from asktell_service.sessions.replies import session_reply
from asktell_service.sessions.setup import Setup
from asktell_service.stopping.curve import width
from asktell_service.store import changes, curves, replays, sessions, trials
from asktell_service.transfer import export_records as records
from asktell_service.transfer.export_format import read_records, write_records
from asktell_service.transfer.export_records import Record

_TRIALS_AT_ONCE = 1_000
_NUMBERS_AT_ONCE = 1_000_000
_FAULTS = (AttributeError, KeyError, TypeError, ValueError)

_Batch = list[tuple[Trial, curves.Stored | None]]


def export_session(engine: Engine, name: str, file: IO[bytes]) -> None:
    """One snapshot, so the session may keep running."""
    with engine.database.read() as connection:
        row = sessions.get(connection, name)
        write_records(file, _records(connection, row, engine.cache.current(connection, row).setup))


def _records(connection: Connection, row: SessionRow, setup: Setup) -> Iterator[Record]:
    yield {
        "session": records.of_session(row),
        "definition": setup.fields,
        "chosen_options": setup.chosen_options,
    }
    yield from records.of_state(sessions.parts(connection, row.id))
    last = None
    while page := trials.page(connection, row.id, _batch_size(setup), after=last):
        ends = page[0].id, page[-1].id
        reported = {each.trial_id: each for each in curves.between(connection, row.id, *ends)}
        for trial in page:
            yield records.of_trial(trial) | records.of_curve(reported.get(trial.id))
        last = page[-1]


def import_session(
    engine: Engine, file: IO[bytes], name: str | None, replay: Replay | None
) -> Receipt:
    """Rows are written in several commits under no name, and appear with the last."""
    database, lines, state = engine.database, read_records(file), dict[str, bytearray]()
    number, record = next(lines, (2, {}))
    try:
        row = records.session_in(record)
        stored = [orjson.dumps(record[key]).decode() for key in ("definition", "chosen_options")]
        setup = Setup.from_json(stored[0], stored[1], engine.limits)
        records.add_state(state, record)
        for number, record in lines:
            if "state" not in record:
                lines = itertools.chain([(number, record)], lines)
                break
            records.add_state(state, record)
    except _FAULTS as fault:
        cause = f": {fault}" if isinstance(fault, Refusal) else ""
        raise Invalid(f"line {number} of the export does not describe a session{cause}") from None
    if name not in (None, row.name):
        row.uid = str(uuid.uuid4())  # a copy; under its own name, its workers may carry on
    name, row.name = name or row.name or "", None
    with database.read() as connection:
        if (recorded := replays.find(connection, replay)) is not None:
            return recorded
        _require_free(connection, name)

    def begin(connection: Connection) -> None:
        fresh = replace(row, updated_at=database.now())  # or it would look abandoned
        sessions.add(connection, fresh, *stored)
        row.id = fresh.id
        changes.save_parts(connection, row.id, {key: bytes(part) for key, part in state.items()})

    def publish(connection: Connection) -> Receipt:
        database.lock(connection, f"session {name}")
        _require_free(connection, name)
        changes.save_row(connection, row, row.version, 0.0)
        sessions.rename(connection, row, name)
        return session_reply(row, setup.fields)

    database.write(begin)
    try:
        for batch in _batches(lines, setup):
            database.write(functools.partial(_put, session_id=row.id, batch=batch))
        return replays.write_once(database, replay, publish)
    finally:
        if row.name is None:
            purge(database, row.id)


def _put(connection: Connection, session_id: int, batch: _Batch) -> None:
    changes.save_trials(connection, session_id, [trial for trial, _ in batch])
    curves.put(connection, session_id, [curve for _, curve in batch if curve])


def _batches(lines: Iterator[tuple[int, Record]], setup: Setup) -> Iterator[_Batch]:
    batch: _Batch = []
    size, numbers = _batch_size(setup), width(setup.objective)
    for trial_id, (number, record) in enumerate(lines, 1):
        try:
            batch.append((records.trial_in(record), records.curve_in(record, numbers)))
        except _FAULTS:
            raise Invalid(f"line {number} of the export does not describe a trial") from None
        if batch[-1][0].id != trial_id:
            raise Invalid(f"line {number} of the export should hold trial {trial_id}")
        if len(batch) == size:
            yield batch
            batch = []
    yield batch


def _require_free(connection: Connection, name: str) -> None:
    if sessions.find(connection, name):
        raise Conflict(f"name {quote(name)} is taken by another session; import under a new name")


def _batch_size(setup: Setup) -> int:
    return max(1, min(_TRIALS_AT_ONCE, _NUMBERS_AT_ONCE // setup.space.width))
