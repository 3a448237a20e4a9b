"""A consistent copy of a SQLite database, made while servers keep writing to it."""

import os
import sqlite3
import tempfile
from pathlib import Path

from asktell_service.errors import Conflict, Invalid, NotFound, Unavailable
from asktell_service.store.engine import parse_url


def back_up(database_url: str, destination: Path) -> Path:
    """Returns the file that was copied. The copy appears whole or not at all.

    Nothing is migrated, so it can precede an upgrade.
    """
    url = parse_url(database_url)
    if url.get_backend_name() != "sqlite":
        raise Invalid("backup copies a SQLite database; for PostgreSQL use pg_dump")
    source = Path(url.database or "")
    if not source.is_file():
        raise NotFound(f"there is no database at {source}")
    if destination.exists():
        raise Conflict(f"{destination} already exists")
    if not destination.parent.is_dir():
        raise NotFound(f"the folder {destination.parent} does not exist")
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".asktell-") as folder:
        partial = Path(folder, "backup")
        connection = sqlite3.connect(source, isolation_level=None, timeout=30)
        try:
            connection.execute("VACUUM INTO ?", [str(partial)])
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"cannot back up {source}: {error}") from None
        finally:
            connection.close()
        with partial.open("rb+") as copy:  # VACUUM INTO does not always sync
            os.fsync(copy.fileno())
        partial.replace(destination)
    return source
