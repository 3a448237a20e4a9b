"""SQL for a session's own row, its definition and its state. `changes.py` saves them."""

from dataclasses import fields

from sqlalchemy import Connection, bindparam, case, delete, insert, select, update

from asktell_service.errors import NotFound, quote
from asktell_service.records import SessionRow, new_version
from asktell_service.store.prepared import Prepared
from asktell_service.store.tables import definitions, sessions, state_parts
from asktell_service.store.window import Window

_ROWS = select(*(sessions.c[field.name] for field in fields(SessionRow)))
_NAMED = _ROWS.where(sessions.c.name == bindparam("name"))
_FIND, _LOCK = Prepared(_NAMED), Prepared(_NAMED.with_for_update())
_PARTS = Prepared(
    select(state_parts.c.name, state_parts.c.content).where(
        state_parts.c.session_id == bindparam("session_id")
    )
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


def page(connection: Connection, window: Window) -> list[SessionRow]:
    query = window.select(_ROWS.where(sessions.c.name.is_not(None)), sessions)
    return [SessionRow(*row) for row in connection.execute(query)]


def add(connection: Connection, row: SessionRow, definition: str, chosen_options: str) -> None:
    """Insert a session, and give `row` its id."""
    values = {name: value for name, value in vars(row).items() if name != "id"}
    row.id = connection.execute(insert(sessions).returning(sessions.c.id), values).scalar_one()
    connection.execute(
        insert(definitions),
        {"session_id": row.id, "definition": definition, "chosen_options": chosen_options},
    )


def reserve(connection: Connection, name: str, now: float, until: float) -> bool:
    """Keep other servers from changing a session; False if one of them has done so first."""
    free = update(sessions).where(sessions.c.name == name, sessions.c.reserved_until <= now)
    return connection.execute(free.values(reserved_until=until)).rowcount > 0


def expect_expiry(connection: Connection, session_id: int, end: float) -> None:
    """Bring `next_expiry` forward to `end`. The new version makes a turn under way read it."""
    sooner = case((sessions.c.next_expiry < end, sessions.c.next_expiry), else_=end)
    changed = {"next_expiry": sooner, "version": new_version()}
    connection.execute(update(sessions).filter_by(id=session_id).values(changed))


def rename(connection: Connection, row: SessionRow, name: str | None) -> None:
    row.name, row.version = name, new_version()
    changed = {"name": name, "version": row.version}
    connection.execute(update(sessions).filter_by(id=row.id).values(changed))


def nameless(connection: Connection, idle_since: float) -> list[int]:
    """Sessions whose deletion or import was cut short."""
    query = select(sessions.c.id).where(sessions.c.name.is_(None))
    return list(connection.scalars(query.where(sessions.c.updated_at < idle_since)))


def remove(connection: Connection, session_id: int) -> None:
    connection.execute(delete(sessions).filter_by(id=session_id))


def remove_some_parts(connection: Connection, session_id: int, count: int) -> bool:
    """False once the session has no state left."""
    some = select(state_parts.c.name).filter_by(session_id=session_id).limit(count)
    doomed = delete(state_parts).filter_by(session_id=session_id)
    return connection.execute(doomed.where(state_parts.c.name.in_(some))).rowcount > 0


def definition(connection: Connection, session_id: int) -> tuple[str, str]:
    """As JSON: the definition with its defaults filled in, and the options that the user chose."""
    query = select(definitions.c.definition, definitions.c.chosen_options)
    row = connection.execute(query.filter_by(session_id=session_id)).one()
    return row.definition, row.chosen_options


def parts(connection: Connection, session_id: int) -> dict[str, bytes]:
    return dict(_PARTS.rows(connection, {"session_id": session_id}))
