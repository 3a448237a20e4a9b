"""Where a command finds its sessions: at a server, or straight in a database."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from asktell import _server
from asktell._cli.output import note
from asktell._client import Client, local
from asktell._errors import AskTellError

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000

UrlOption = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="The server to use. [env: ASKTELL_URL]")
]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--database",
        metavar="FILE|URL",
        help="Use this database, with no server. [env: ASKTELL_DATABASE; default: asktell.db]",
    ),
]


def connect(
    url: str | None, database: str | None, *, create: bool = False, **settings: Any
) -> Client:
    """Options come first, then ASKTELL_URL, the default database, and the default server.

    Only a command that may `create` a database gets one that is not there yet.
    """
    if url and database:
        raise AskTellError("give --url or --database, not both")
    if not database and (url or os.environ.get("ASKTELL_URL") or not _server.is_installed()):
        return Client(url)
    database = database or os.environ.get("ASKTELL_DATABASE")
    if create or _exists(database or _server.DEFAULT_FILE):
        with uncollected():
            return local(database, **settings)
    if database:
        raise AskTellError(f"there is no database at {database}")
    return Client()


@contextmanager
def uncollected() -> Iterator[None]:
    """What the block makes lasts as long as the command, so the garbage collector is spared it.

    Going over the libraries' objects as they load, and again at exit, takes a fifth of a short
    command's time. A long job's garbage is still collected now and then.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def check_database(database: str | None, *, create: bool = False) -> None:
    """For commands that open a database themselves, and so could take the wrong one."""
    given = database or os.environ.get("ASKTELL_DATABASE")
    if not given and os.environ.get("ASKTELL_URL"):
        note("This command opens a database itself, not the server at ASKTELL_URL.")
        create = False
    place = given or _server.DEFAULT_FILE
    if _exists(place) or not _server.is_installed():
        return
    if not create:
        raise AskTellError(f"there is no database at {place}; name the server's with --database")
    note(f"Creating a new database at {place}.")


def database_file(database: str | None) -> str | None:
    """The path of the SQLite file that `database`, or else the default, names; if it names one."""
    place = database or os.environ.get("ASKTELL_DATABASE") or _server.DEFAULT_FILE
    path = place.removeprefix("sqlite:///")
    is_address = "://" in path or "password=" in path or path.startswith("postgres")
    return None if is_address else os.path.expanduser(path)


def _exists(database: str) -> bool:
    """What is no file's path passes, so that no message here repeats a password."""
    path = database_file(database)
    return path is None or os.path.exists(path)
