"""A consistent copy of a SQLite database, made while servers keep writing to it."""

import contextlib
import glob
import os
import sqlite3
import tempfile
from pathlib import Path

from asktell_service.errors import Conflict, Invalid, NotFound, Unavailable
from asktell_service.store.engine import parse_url

_PARTIAL = ".asktell-partial"
_COMPANIONS = ("-wal", "-shm", "-journal", "-lock")  # files that belong to the database so named


def back_up(database_url: str, destination: Path) -> Path:
    """Returns the file that was copied. The copy appears whole or not at all, and replaces nothing.

    Nothing is migrated, so it can precede an upgrade.
    """
    url = parse_url(database_url)
    if url.get_backend_name() != "sqlite":
        raise Invalid("backup copies a SQLite database; for PostgreSQL use pg_dump")
    source = Path(url.database or "")
    if not source.is_file():
        raise NotFound(f"there is no database at {source}")
    _check(destination)
    try:
        for left_by_a_kill in destination.parent.glob(
            f"{glob.escape(destination.name)}.*{_PARTIAL}*"
        ):
            left_by_a_kill.unlink()
        _copy(source, destination)
    except FileExistsError:
        raise Conflict(f"{destination} already exists") from None
    except (sqlite3.DatabaseError, OSError) as error:
        raise Unavailable(f"cannot back up {source}: {error}") from None
    return source


def _check(destination: Path) -> None:
    if not destination.parent.is_dir():
        raise NotFound(f"the folder {destination.parent} does not exist")
    if destination.name.endswith(_COMPANIONS):
        raise Invalid(f"{destination} is named like a file that SQLite keeps beside a database")
    # SQLite would apply another database's leftover log to the copy.
    for taken in (f"{destination}{ending}" for ending in ("", "-wal", "-journal")):
        if os.path.lexists(taken):
            raise Conflict(f"{taken} already exists")


def _copy(source: Path, destination: Path) -> None:
    handle, partial = tempfile.mkstemp(_PARTIAL, f"{destination.name}.", destination.parent)
    try:
        with open(handle, "wb") as copy:
            with contextlib.closing(sqlite3.connect(source, timeout=30)) as connection:
                connection.set_progress_handler(lambda: None, 1000)  # lets Ctrl-C through
                connection.execute("PRAGMA fullfsync=ON")
                connection.execute("VACUUM INTO ?", [partial])
            os.fsync(copy.fileno())  # VACUUM INTO does not always sync
        os.chmod(partial, source.stat().st_mode & 0o666)
        destination.touch(0o600, exist_ok=False)  # fails if the name was taken meanwhile
        os.replace(partial, destination)
    finally:
        Path(partial).unlink(missing_ok=True)
    if os.name == "posix":  # the new name must outlast a power cut too
        folder = os.open(destination.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
