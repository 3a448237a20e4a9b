"""The SDK's only door to the server's code, which a client-only install does not have."""

import importlib.util
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from asktell._errors import AskTellError
from asktell._wire import Wire

if TYPE_CHECKING:
    from asktell_service.settings import Settings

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

    given["database"] = os.fspath(database or os.environ.get("ASKTELL_DATABASE", "")) or None
    if given["database"] and "://" not in given["database"]:
        given["database"] = f"sqlite:///{os.path.abspath(os.path.expanduser(given['database']))}"
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise AskTellError(f"the setting {fault['loc'][0]} is not valid: {fault['msg']}") from None


def serve(**given: Any) -> None:
    with server_code():
        from asktell_service.serve import serve

        serve(read_settings(**given))


def in_process(database: Database, **given: Any) -> Wire:
    with server_code():
        from asktell_service.api.app import create_app

        from asktell._asgi import AsgiWire

        settings = read_settings(database, **given)
        return AsgiWire(create_app(settings, trusted=True), _shown(settings.database))


@contextmanager
def in_background(database: Database) -> Iterator[tuple[str, str]]:
    """Serve on a free loopback port, from a thread. Gives the URL and a token made for this run."""
    token = secrets.token_urlsafe(32)
    with server_code(), socket.create_server(("127.0.0.1", 0)) as listener:
        import uvicorn
        from asktell_service.api.app import create_app

        app = create_app(read_settings(database, host="127.0.0.1", token=token))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url, token
        finally:
            server.should_exit = True
            thread.join()


def _shown(database_url: str) -> str:
    """A file's path. Any other address may hold a password."""
    scheme, _, path = database_url.partition(":///")
    return path if scheme == "sqlite" else "the database"
