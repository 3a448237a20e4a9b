"""Files that commands write. None may take the place of a database or of the command's input."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from asktell._cli.connection import database_file
from asktell._errors import AskTellError

_SQLITE_HEADER = b"SQLite format 3\0"
# The files beside a database that hold its latest commits and its locks.
_COMPANION = re.compile(r"[-.](wal|shm|journal|lock)$")


def check_destination(
    path: Path, *, inputs: Collection[str | Path] = (), database: str | None = None
) -> None:
    """Refuse a path that must not be written. An input of `-` is standard input.

    Call it before `database` is opened: closing a SQLite file drops the process's locks on it.
    """
    target = Path(os.path.realpath(path))
    in_use = database_file(database)
    for file in (target, Path(_COMPANION.sub("", str(target)))):
        if _is_sqlite(file) or (in_use and _is_same(file, in_use)):
            what = "is a database" if file == target else f"belongs to the database {file.name}"
            raise AskTellError(f"{path} {what}; name another file to write")
    if any(_is_same(target, source) for source in inputs):
        raise AskTellError(f"{path} is this command's input; name another file to write")
    if target.is_dir():
        raise AskTellError(f"{path} is a folder; name a file to write")
    if not target.parent.is_dir():
        raise AskTellError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else target.parent, os.W_OK):
        raise AskTellError(f"cannot write {path}: it is read-only")


@contextmanager
def replacing(
    path: Path, *, inputs: Collection[str | Path] = (), database: str | None = None
) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path`, whole, if the block ends with no error.

    It checks the destination first, so enter it before opening a database.
    """
    check_destination(path, inputs=inputs, database=database)
    if path.exists() and (not path.is_file() or path.is_relative_to("/dev/fd") or _is_stdout(path)):
        with path.open("wb") as stream:  # a pipe or a redirection has no name to take over
            yield stream
        return
    target = Path(os.path.realpath(path))  # a link stays a link
    partial = target.with_name(f".asktell-{secrets.token_hex(6)}")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def _is_same(target: Path, other: str | Path) -> bool:
    with suppress(OSError):
        found = os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)
        return target.is_file() and os.path.samestat(target.stat(), found)
    return str(target) == os.path.realpath(other)  # a database that is yet to be created


def _is_stdout(path: Path) -> bool:
    return os.path.samestat(path.stat(), os.fstat(1))
