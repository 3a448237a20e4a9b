"""Exporting a whole session, and importing it to go on exactly where it was."""

import functools
import uuid
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection

from asktell_service.errors import Conflict, Invalid, quote
from asktell_service.sessions.lifecycle import purge
from asktell_service.sessions.service import Sessions
from asktell_service.sessions.setup import Setup
from asktell_service.sessions.views import session_view
from asktell_service.store import replays, sessions, trials
from asktell_service.store.replays import Receipt, Replay
from asktell_service.store.sessions import SessionRow
from asktell_service.store.trials import Stored, TrialRow, Vectors
from asktell_service.transfer.export_format import read_records, write_records

_TRIALS_AT_ONCE = 1_000
_NUMBERS_AT_ONCE = 1_000_000
_SESSION, _TRIAL = TypeAdapter(SessionRow), TypeAdapter(TrialRow)


def export_session(service: Sessions, name: str, file: IO[bytes]) -> None:
    """One snapshot, so the session may keep running."""
    with service.database.read() as connection:
        row = sessions.get(connection, name)
        write_records(file, _records(connection, row, service.cache.setup(connection, row)))


def _records(connection: Connection, row: SessionRow, setup: Setup) -> Iterator[dict[str, Any]]:
    yield {
        "session": {name: value for name, value in vars(row).items() if name != "id"},
        "definition": setup.fields,
        "chosen_options": setup.chosen_options,
        "state": {name: _text(part) for name, part in sessions.parts(connection, row.id).items()},
    }
    last = None
    while page := trials.page(connection, row.id, _batch_size(setup), after=last):
        for last, vectors in page:
            yield {
                "trial": {
                    name: value for name, value in vars(last).items() if name != "session_id"
                },
                "vectors": vectors and [_text(vector) for vector in vectors],
            }


def import_session(
    service: Sessions, file: IO[bytes], name: str | None, replay: Replay | None
) -> Receipt:
    """Rows are written in several commits under no name, and appear with the last."""
    database, records = service.database, read_records(file, service.limits.dataset_bytes)
    try:
        head = next(records)
        row = _SESSION.validate_python(head["session"] | {"id": 0})
        stored = [orjson.dumps(head[field]).decode() for field in ("definition", "chosen_options")]
        setup = Setup.from_json(*stored)
        state = {part: b64decode(content) for part, content in head["state"].items()}
    except (KeyError, StopIteration, TypeError, ValueError):
        raise Invalid("the export's second line does not describe a session") from None
    if name not in (None, row.name):
        row.uid = str(uuid.uuid4())  # a copy; under its own name, its workers may carry on
    name, row.name = name or row.name or "", None
    with database.read() as connection:
        if (recorded := replays.find(connection, replay)) is not None:
            return recorded
        _require_free(connection, name)

    def begin(connection: Connection) -> None:
        fresh = replace(row, updated_at=database.now(connection))  # or it would look abandoned
        sessions.add(connection, fresh, *stored)
        row.id = fresh.id
        sessions.save_parts(connection, row.id, state)

    def publish(connection: Connection) -> Receipt:
        database.lock(connection, f"session {name}")
        _require_free(connection, name)
        sessions.save(connection, row)
        sessions.rename(connection, row.id, name)
        row.name = name
        return session_view(row, setup.fields)

    database.write(begin)
    try:
        for batch in _batches(records, row.id, _batch_size(setup)):
            database.write(functools.partial(trials.add, new=batch))
        return replays.write_once(database, replay, publish)
    finally:
        if row.name is None:
            purge(database, row.id)


def _batches(records: Iterator[Any], session_id: int, size: int) -> Iterator[list[Stored]]:
    batch: list[Stored] = []
    for line, record in enumerate(records, 3):
        try:
            trial = _TRIAL.validate_python(record["trial"] | {"session_id": session_id})
            vectors = record["vectors"] and Vectors(*map(_bytes, record["vectors"]))
        except (KeyError, TypeError, ValueError):
            raise Invalid(f"line {line} of the export does not describe a trial") from None
        batch.append((trial, vectors))
        if len(batch) == size:
            yield batch
            batch = []
    yield batch


def _require_free(connection: Connection, name: str) -> None:
    if sessions.find(connection, name):
        raise Conflict(f"name {quote(name)} is taken by another session; import under a new name")


def _batch_size(setup: Setup) -> int:
    return max(1, min(_TRIALS_AT_ONCE, _NUMBERS_AT_ONCE // setup.space.width))


def _text(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()


def _bytes(text: str | None) -> Any:
    return None if text is None else b64decode(text)
