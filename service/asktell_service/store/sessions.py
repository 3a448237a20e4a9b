"""SQL for a session's own row, its definition and its state."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.dialects import postgresql

from asktell_service.errors import NotFound, quote
from asktell_service.store.prepared import Prepared, placeholders
from asktell_service.store.tables import definitions, sessions, state_parts


@dataclass
class SessionRow:
    id: int
    name: str | None  # None while the session is being deleted or imported
    uid: str
    # Drawn anew by every change, so no two states ever share one, even after a rollback.
    version: int
    created_at: float
    updated_at: float
    max_trials: int | None
    target: float | None
    lease_seconds: float
    hold: Literal["paused", "stopped"] | None = None  # set by the user
    finish_reason: str | None = None
    pending: int = 0
    complete: int = 0
    failed: int = 0
    expired: int = 0
    imported: int = 0  # those of the complete and failed trials that the user brought
    next_expiry: float | None = None  # no lease ends earlier
    best_trial: int | None = None
    best_value: float | None = None
    start_trial: int | None = None  # the first complete trial at the starting values
    metric_names: str = ""  # separated by spaces
    progress: str = "{}"  # JSON: the optimizer's `Progress`

    @property
    def status(self) -> str:
        return "finished" if self.finish_reason else "paused" if self.hold else "running"

    @property
    def results(self) -> int:
        return self.complete + self.failed

    @property
    def budget_used(self) -> int:
        return self.results - self.imported

    @property
    def last_trial(self) -> int:
        return self.pending + self.results + self.expired


_NAMES = [field.name for field in fields(SessionRow)]
_ROWS = select(*(sessions.c[name] for name in _NAMES))
_NAMED = _ROWS.where(sessions.c.name == bindparam("name"))
_FIND, _LOCK = Prepared(_NAMED), Prepared(_NAMED.with_for_update())
_SAVE = Prepared(
    update(sessions)
    .where(sessions.c.id == bindparam("id"))
    .values(placeholders(sessions, *_NAMES[_NAMES.index("version") :]))
)
_PARTS = Prepared(
    select(state_parts.c.name, state_parts.c.content).where(
        state_parts.c.session_id == bindparam("session_id")
    )
)
# SQLite spells an upsert as PostgreSQL does.
_NEW_PART = postgresql.insert(state_parts).values(placeholders(state_parts))
_PUT_PART = Prepared(
    _NEW_PART.on_conflict_do_update(
        index_elements=["session_id", "name"], set_={"content": _NEW_PART.excluded.content}
    )
)
_DROP_PART = Prepared(
    delete(state_parts).filter_by(**placeholders(state_parts, "session_id", "name"))
)


def find(connection: Connection, name: str, *, lock: bool = False) -> SessionRow | None:
    """With `lock`, its other writers wait for the commit. Lock before any other read."""
    rows = (_LOCK if lock else _FIND).rows(connection, {"name": name})
    return SessionRow(*rows[0]) if rows else None


def get(connection: Connection, name: str, *, lock: bool = False) -> SessionRow:
    row = find(connection, name, lock=lock)
    if row is None:
        raise NotFound(f"there is no session named {quote(name)}")
    return row


def page(connection: Connection, after: int, limit: int) -> list[SessionRow]:
    query = _ROWS.where(sessions.c.id > after, sessions.c.name.is_not(None))
    rows = connection.execute(query.order_by(sessions.c.id).limit(limit))
    return [SessionRow(*row) for row in rows]


def add(connection: Connection, row: SessionRow, definition: str, chosen_options: str) -> None:
    """Insert a session, and give `row` its id."""
    values = {name: value for name, value in vars(row).items() if name != "id"}
    row.id = connection.execute(insert(sessions).returning(sessions.c.id), values).scalar_one()
    connection.execute(
        insert(definitions),
        {"session_id": row.id, "definition": definition, "chosen_options": chosen_options},
    )


def save(connection: Connection, row: SessionRow) -> None:
    _SAVE.run(connection, [vars(row)])


def rename(connection: Connection, session_id: int, name: str | None) -> None:
    connection.execute(update(sessions).filter_by(id=session_id).values(name=name))


def nameless(connection: Connection, idle_since: float) -> list[int]:
    """Sessions whose deletion or import was cut short."""
    query = select(sessions.c.id).where(sessions.c.name.is_(None))
    return list(connection.scalars(query.where(sessions.c.updated_at < idle_since)))


def remove(connection: Connection, session_id: int) -> None:
    connection.execute(delete(sessions).filter_by(id=session_id))


def definition(connection: Connection, session_id: int) -> tuple[str, str]:
    """As JSON: the definition with its defaults filled in, and the options that the user chose."""
    query = select(definitions.c.definition, definitions.c.chosen_options)
    row = connection.execute(query.filter_by(session_id=session_id)).one()
    return row.definition, row.chosen_options


def parts(connection: Connection, session_id: int) -> dict[str, bytes]:
    return dict(_PARTS.rows(connection, {"session_id": session_id}))


def save_parts(
    connection: Connection, session_id: int, changes: Mapping[str, bytes | None]
) -> None:
    """Write the changed parts of a state; None drops one."""
    rows = [{"session_id": session_id, "name": k, "content": v} for k, v in changes.items()]
    _PUT_PART.run(connection, [row for row in rows if row["content"] is not None])
    _DROP_PART.run(connection, [row for row in rows if row["content"] is None])
