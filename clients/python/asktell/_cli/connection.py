"""Where a command finds its sessions: at a server, or straight in a database."""

import os
from typing import Annotated, Any

import typer

from asktell import _server
from asktell._client import Client, local
from asktell._errors import AskTellError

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
        return local(database, **settings)
    if database:
        raise AskTellError(f"there is no database at {database}")
    return Client()


def _exists(database: str) -> bool:
    path = database.removeprefix("sqlite:///")
    return "://" in path or os.path.exists(os.path.expanduser(path))
