"""From a database URL to an engine, with what differs between SQLite and PostgreSQL."""

import contextlib
from pathlib import Path
from typing import Any

import locket
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from asktell_service.errors import CannotStart

_FORMS = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
_POSTGRES_OPTIONS = "-c lock_timeout=20s -c idle_in_transaction_session_timeout=120s"


def parse_url(text: str) -> URL:
    """Read a URL or a SQLite file's path. Errors never repeat it: it may hold a password."""
    if (
        "://" not in text
        and not text.startswith(("sqlite:", "postgres"))
        and "password=" not in text
    ):
        return _sqlite_url(text)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise CannotStart(f"the database URL is malformed; write {_FORMS}") from None
    if url.get_backend_name() == "sqlite":
        return _sqlite_url(url.database or "")
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise CannotStart(f"the database URL is of an unsupported kind; write {_FORMS}")
    if "@" in (url.host or "") + (url.database or ""):
        raise CannotStart("the database URL has an @ in its password; write it as %40")
    return url.set(drivername="postgresql+psycopg")


def _sqlite_url(file: str) -> URL:
    if file in ("", ":memory:"):
        raise CannotStart("a database in memory would lose every result; name a file")
    path = Path(file).expanduser().resolve()
    if not path.parent.is_dir():
        raise CannotStart(f"the database's folder {path.parent} does not exist")
    return URL.create("sqlite", database=str(path))


def open_engine(url: URL) -> Engine:
    """Connections run in autocommit, and the store sends BEGIN itself.

    Left to the driver, a SQLite transaction starts after its reads, and updates get lost.
    """
    common: dict[str, Any] = {
        "isolation_level": "AUTOCOMMIT",
        "hide_parameters": True,
        "pool_use_lifo": True,
        "pool_timeout": 10,
    }
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, pool_size=8, max_overflow=-1, **common)
        event.listen(engine, "connect", _set_up_sqlite)
        return engine
    defaults = {"connect_timeout": "5", "options": _POSTGRES_OPTIONS, "client_encoding": "utf8"}
    try:
        return create_engine(
            url.set(query={**defaults, **url.query}),
            pool_pre_ping=True,
            pool_size=12,
            max_overflow=8,
            **common,
        )
    except ImportError:
        raise CannotStart("PostgreSQL needs the extra: pip install '.[postgres]'") from None


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA busy_timeout=5000")


def write_lock(url: URL) -> contextlib.AbstractContextManager[object]:
    """What a writer holds from BEGIN until COMMIT returns, across processes.

    SQLite's own busy wait polls, and starves writers. Its checkpoints run inside COMMIT, so this
    lock also keeps them apart from other writers, which SQLite before 3.51.3 needs (the
    "WAL-reset bug"). The lock has its own file: closing the database's would drop SQLite's locks.
    """
    if url.get_backend_name() == "sqlite":
        return locket.lock_file(f"{url.database}-lock")
    return contextlib.nullcontext()
