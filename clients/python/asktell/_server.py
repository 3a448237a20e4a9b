"""The SDK's only door to the server's code, which a client-only install does not have."""

import importlib.util
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from asktell._errors import AskTellError
from asktell._wire import Wire

if TYPE_CHECKING:
    from asktell_service.clustering.jobs.direct import Finished
    from asktell_service.settings import Settings
    from asktell_service.store.tokens import Keyring

DEFAULT_FILE = "asktell.db"

Database = str | os.PathLike[str] | None


def is_installed() -> bool:
    return importlib.util.find_spec("asktell_service") is not None


@contextmanager
def server_code() -> Iterator[None]:
    """Surrounds every use of it, so that callers see only the SDK's own errors."""
    if not is_installed():
        raise AskTellError(
            "this needs the server, which asktell-client leaves out: "
            "install the full asktell package in its place"
        )
    from asktell_service.errors import CannotStart, Refusal

    try:
        yield
    except (CannotStart, Refusal) as error:
        raise AskTellError(str(error)) from None


def read_settings(database: Database = None, **given: Any) -> "Settings":
    """What is not given, or None, comes from the ASKTELL_* variables. Use in `server_code`."""
    from pydantic import ValidationError

    from asktell_service.settings import Settings

    given["database"] = os.fspath(database) if database else None
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise AskTellError(f"the setting {fault['loc'][0]} is not valid: {fault['msg']}") from None


def serve(**given: Any) -> None:
    with server_code():
        from asktell_service.serve import serve

        serve(read_settings(**given))


def back_up(database: Database, destination: Path) -> Path:
    with server_code():
        from asktell_service.store.backup import back_up

        return back_up(read_settings(database).database, destination)


@contextmanager
def keyring(database: Database) -> Iterator["Keyring"]:
    with server_code():
        from asktell_service.store.migrate import open_database
        from asktell_service.store.tokens import Keyring

        with closing(open_database(read_settings(database).database)) as opened:
            yield Keyring(opened)


def in_process(database: Database, **given: Any) -> Wire:
    with server_code():
        from asktell._asgi import AsgiWire
        from asktell_service.api.app import create_app
        from asktell_service.store.engine import parse_url

        settings = read_settings(database, **given)
        name = str(parse_url(settings.database).database)  # the rest may hold a password
        return AsgiWire(create_app(settings, trusted=True), name)


def cluster_file(
    file: IO[bytes], fields: dict[str, Any], report: Callable[[str, float], None], **given: Any
) -> "Finished":
    """Run one clustering job here, with no database. `given` are settings."""
    with server_code():
        from asktell_service.clustering.jobs.direct import cluster_file

        return cluster_file(file, fields, read_settings(**given), report)


@contextmanager
def in_background(database: Database) -> Iterator[tuple[str, str]]:
    """Serve on a free loopback port, from a thread. Gives the URL and a token made for this run."""
    token = secrets.token_urlsafe(32)
    with server_code(), socket.create_server(("127.0.0.1", 0)) as listener:
        import uvicorn

        from asktell_service.api.app import create_app
        from asktell_service.store.migrate import open_database

        settings = read_settings(database, host="127.0.0.1", token=token)
        open_database(settings.database).close()  # a fault is raised here, not lost in the thread
        server = uvicorn.Server(uvicorn.Config(create_app(settings), log_config=None, ws="none"))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url, token
        finally:
            server.should_exit = True
            thread.join()
