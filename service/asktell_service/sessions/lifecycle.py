"""Creating, joining, listing and deleting sessions."""

import secrets
import uuid
from typing import Any

import orjson
from sqlalchemy import Connection

from asktell_service.errors import Conflict, quote
from asktell_service.limits import MIB
from asktell_service.optimizers.state import State
from asktell_service.records import Receipt, Replay, SessionRow, new_version
from asktell_service.sessions.cache import Entry
from asktell_service.sessions.commands.session import Command, Session
from asktell_service.sessions.commands.status import note_progress, settle
from asktell_service.sessions.definition import Controls, Definition
from asktell_service.sessions.engine import Engine
from asktell_service.sessions.replies import session_reply
from asktell_service.sessions.setup import Setup, stored_fields
from asktell_service.sessions.turn import is_overdue
from asktell_service.store import changes, replays, sessions, trials
from asktell_service.store.database import Database
from asktell_service.store.window import Window

_NOT_COMPARED = {"name", "workers", *Controls.model_fields}
# One commit deletes at most this many rows, and about this many bytes of values.
_DELETED_ROWS, _DELETED_BYTES = 2_000, 4 * MIB


def create(engine: Engine, given: Definition, replay: Replay | None = None) -> Receipt:
    """Create a session, or join the one that has its name."""
    with engine.database.read() as connection:
        if (recorded := replays.find(connection, replay)) is not None:
            return recorded
        if given.name and (row := sessions.find(connection, given.name)):
            return join(row, engine.cache.current(connection, row).setup, given)
    setup, state = Setup.resolve(given, engine.limits), State()
    setup.search.start(state)
    return add(engine, given, setup, state, replay, may_join=True)


def add(
    engine: Engine,
    given: Definition,
    setup: Setup,
    state: State,
    replay: Replay | None,
    may_join: bool,
) -> Receipt:
    """Store a session whose search has been started."""
    database, now = engine.database, engine.database.now()
    name = given.name or f"session-{secrets.token_hex(5)}"
    controls = given.model_dump(include={*Controls.model_fields})
    row = SessionRow(0, name, str(uuid.uuid4()), new_version(), now, now, **controls)
    session = Session(row, setup, state, now, engine.limits)
    settle(session)
    note_progress(session)
    parts, definition = state.changes(), setup.to_json()

    def write(connection: Connection) -> Receipt:
        database.lock(connection, f"session {name}")
        if existing := sessions.find(connection, name):
            if not may_join:
                raise Conflict(f"name {quote(name)} is taken by another session")
            return join(existing, engine.cache.current(connection, existing).setup, given)
        sessions.add(connection, row, *definition)
        changes.save_parts(connection, row.id, parts)
        engine.cache.keep(Entry(row.copy(), setup, state.saved(), {}))
        return {"created": True, "session": session_reply(row, setup.fields)}

    return replays.write_once(database, replay, write)


def join(row: SessionRow, setup: Setup, given: Definition) -> Receipt:
    """The existing session, unless a field that was sent differs from it."""
    existing = setup.fields
    sent = given.model_dump(mode="json", include=given.model_fields_set - _NOT_COMPARED)
    if given.seed is None:
        sent.pop("seed", None)
    # A null option leaves the choice to the server, as one left out does.
    options = {name: value for name, value in sent.get("options", {}).items() if value is not None}
    sent["options"] = existing["options"] | options
    for name, goal in (sent.get("goals") or {}).items():
        goal["scale"] = goal["scale"] or (existing["goals"] or {}).get(name, {}).get("scale")
    for name, spec in (given.space or {}).items():
        if spec.type == "policy" and "scale" not in spec.model_fields_set:
            sent["space"][name]["scale"] = existing["space"].get(name, {}).get("scale")
    for name, value in sent.items():
        if difference := _difference(name, value, existing[name]):
            raise Conflict(f"session {quote(row.name)} exists, and {difference}")
    return {"created": False, "session": session_reply(row, existing)}


def _difference(path: str, sent: Any, existing: Any) -> str | None:
    if isinstance(sent, dict) and isinstance(existing, dict):
        for key in {**sent, **existing}:
            if key not in sent or key not in existing:
                verb = "also has" if key in existing else "has no"
                return f"it {verb} {quote(f'{path}.{key}', 140)}"
            if difference := _difference(f"{path}.{key}", sent[key], existing[key]):
                return difference
        return None
    if _same(sent, existing):
        return None
    theirs, ours = (orjson.dumps(each).decode()[:80] for each in (existing, _printable(sent)))
    return f"its {path} is {theirs}, not {ours}"


def _same(first: Any, second: Any) -> bool:
    """Equal as JSON: 1 is 1.0, and is not true."""
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return first == second and isinstance(first, bool) == isinstance(second, bool)


def _printable(sent: Any) -> Any:
    """Options are compared before they are checked, and may hold what JSON replies cannot."""
    try:
        orjson.dumps(sent)
    except orjson.JSONEncodeError:
        return "another value"
    return sent


def page(engine: Engine, window: Window) -> list[tuple[int, dict[str, Any]]]:
    """Sessions, each with its place in the order of their creation."""
    with engine.database.read() as connection:
        now, rows = engine.database.now(), sessions.page(connection, window)
    overdue = [row.name for row in rows if row.name and is_overdue(row, now)]
    for expiring in [engine.submit(name, Command()) for name in overdue]:
        expiring.exception()  # a session deleted meanwhile is simply not listed
    with engine.database.read() as connection:
        return [
            (row.id, session_reply(row, stored_fields(sessions.definition(connection, row.id)[0])))
            for row in sessions.page(connection, window)
        ]


def delete(engine: Engine, name: str) -> None:
    """Free the name in one commit, then remove the rows in several, so that others can write."""

    def hide(connection: Connection) -> int:
        row = sessions.get(connection, name, lock=True)
        sessions.rename(connection, row, None)
        return row.id

    session_id = engine.database.write(hide)
    engine.cache.forget(name)
    purge(engine.database, session_id)


def purge(database: Database, session_id: int) -> None:
    with database.read() as connection:
        count = _DELETED_BYTES // max(1, trials.vector_bytes(connection, session_id))
    count = min(max(count, 1), _DELETED_ROWS)
    while database.write(
        lambda connection: (
            trials.remove_some(connection, session_id, count)
            or sessions.remove_some_parts(connection, session_id, count)
        )
    ):
        pass
    database.write(lambda connection: sessions.remove(connection, session_id))
    database.shrink()
