"""Creating, joining, listing and deleting sessions."""

import secrets
import uuid
from collections.abc import Callable
from typing import Any

import orjson
from sqlalchemy import Connection

from asktell_service.errors import Conflict, quote
from asktell_service.optimizers.state import State
from asktell_service.sessions.definition import Controls, Definition
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.service import Change, Sessions
from asktell_service.sessions.setup import Setup
from asktell_service.sessions.status import settle
from asktell_service.sessions.views import session_view
from asktell_service.store import replays, sessions, trials
from asktell_service.store.database import Database
from asktell_service.store.replays import Receipt, Replay
from asktell_service.store.sessions import SessionRow

_NOT_COMPARED = {"name", "workers", *Controls.model_fields}
_DELETED_AT_ONCE = 2_000


def create(
    service: Sessions,
    given: Definition,
    replay: Replay | None = None,
    inherit: Callable[[Setup, State], None] | None = None,
) -> Receipt:
    """Create a session, or join the one that has its name; a fork, which inherits, never joins."""
    database = service.database
    name = given.name or f"session-{secrets.token_hex(5)}"
    with database.read() as connection:
        if (recorded := replays.find(connection, replay)) is not None:
            return recorded
        if inherit is None and (row := sessions.find(connection, name)):
            return join(service.draft(connection, row), given)

    setup, state = Setup.resolve(given, service.limits), State()
    setup.search.start(state)
    if inherit:
        inherit(setup, state)

    def add(connection: Connection) -> Receipt:
        database.lock(connection, f"session {name}")
        if row := sessions.find(connection, name):
            if inherit:
                raise Conflict(f"name {quote(name)} is taken by another session")
            return join(service.draft(connection, row), given)
        now, controls = database.now(connection), given.model_dump(include={*Controls.model_fields})
        row = SessionRow(0, name, str(uuid.uuid4()), 0, now, now, **controls)
        sessions.add(connection, row, *setup.to_json())
        draft = Draft(connection, row, setup, state, now, service.limits)
        settle(draft)
        draft.save(connection)
        service.cache.keep(row, setup, state)
        return {"created": True, "session": session_view(row, setup.fields)}

    return replays.write_once(database, replay, add)


def join(draft: Draft, given: Definition) -> Receipt:
    """The existing session, unless a field that was sent differs from it."""
    existing = draft.setup.fields
    sent = given.model_dump(mode="json", include=given.model_fields_set - _NOT_COMPARED)
    if given.seed is None:
        sent.pop("seed", None)
    # A null option leaves the choice to the server, as one left out does.
    options = {name: value for name, value in sent.get("options", {}).items() if value is not None}
    sent["options"] = existing["options"] | options
    for name, value in sent.items():
        if difference := _difference(name, value, existing[name]):
            raise Conflict(f"session {quote(draft.row.name)} exists, and {difference}")
    return {"created": False, "session": session_view(draft.row, existing)}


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


def page(service: Sessions, after: int, limit: int) -> list[tuple[int, dict[str, Any]]]:
    """Sessions in the order of their creation, each with its place in that order."""
    with service.database.read() as connection:
        now, rows = service.database.now(connection), sessions.page(connection, after, limit)
    overdue = [row.name for row in rows if row.name and (row.next_expiry or now) < now]
    for expiring in [service.submit(Change(name, lambda _: {})) for name in overdue]:
        expiring.exception()  # a session deleted meanwhile is simply not listed
    with service.database.read() as connection:
        return [
            (row.id, session_view(row, orjson.loads(sessions.definition(connection, row.id)[0])))
            for row in sessions.page(connection, after, limit)
        ]


def delete(service: Sessions, name: str) -> None:
    """Free the name in one commit, then remove the rows in several, so that others can write."""

    def hide(connection: Connection) -> int:
        row = sessions.get(connection, name, lock=True)
        sessions.rename(connection, row.id, None)
        return row.id

    session_id = service.database.write(hide, name)
    service.cache.forget(name)
    purge(service.database, session_id)


def purge(database: Database, session_id: int) -> None:
    while database.write(lambda locked: trials.remove_some(locked, session_id, _DELETED_AT_ONCE)):
        pass
    database.write(lambda locked: sessions.remove(locked, session_id))
