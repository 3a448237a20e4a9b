"""From a database URL to a pool of connections."""

from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from asktell_service.errors import CannotStart

_FORMS = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
POOL_SIZE = 20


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
    return create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        poolclass=NullPool,
        pool_reset_on_return=None,
    )


class Pool:
    """Idle connections. SQLAlchemy's pool builds a `Connection` for each use, which takes as long
    as a small transaction."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._idle: list[Connection] = []
        self._closed = False

    def take(self) -> Connection:
        try:
            return self._idle.pop()
        except IndexError:
            return self._engine.connect()

    def give_back(self, connection: Connection) -> None:
        if self._closed or len(self._idle) >= POOL_SIZE:
            discard(connection)
        else:
            self._idle.append(connection)

    def clear(self) -> None:
        while True:
            try:
                discard(self._idle.pop())
            except IndexError:
                return

    def close(self) -> None:
        self._closed = True
        self.clear()


def discard(connection: Connection) -> None:
    """Close without another word to the database, which rolls back what was not committed."""
    connection.invalidate()
    connection.close()
