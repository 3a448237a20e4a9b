"""Starts the server: checks what can be checked first, so that a fault is one clear line."""

import contextlib
import logging
import logging.config
import os
import socket
import sys
import tempfile
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from asktell_service import logs
from asktell_service.clustering.service import check_setup
from asktell_service.errors import CannotStart
from asktell_service.processes import GRACE_SECONDS, Server, Supervisor
from asktell_service.settings import Settings, is_loopback
from asktell_service.store.database import Database
from asktell_service.store.migrate import open_database
from asktell_service.store.sqlite import Sqlite
from asktell_service.store.tokens import Keyring

_OPEN_FILES = 10_240 if sys.platform == "darwin" else 2**20  # macOS refuses more

log = logging.getLogger("asktell.server")


def serve(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM."""
    log_config = logs.configuration(settings.log_level)
    logging.config.dictConfig(log_config)
    check_setup(settings)
    _allow_many_connections()
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_bind(settings))
        database = open_database(settings.database, settings.database_timeout)
        with contextlib.closing(database):
            if not is_loopback(settings.host) and settings.token is None:
                _ensure_token(database)
        os.environ.update(settings.as_environment())  # which is how each process gets them
        if settings.workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="asktell-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        config = uvicorn.Config(
            f"{__name__}:{_app.__name__}",
            factory=True,
            workers=settings.workers,
            lifespan="on",
            ws="none",
            log_config=log_config,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("Serving on http://%s:%d", host, listener.getsockname()[1])
        with contextlib.suppress(KeyboardInterrupt):
            if settings.workers > 1:
                Supervisor(config, sockets=[listener]).run()
            else:
                Server(config).run([listener])


def _allow_many_connections() -> None:
    """Each worker keeps a socket open, and most systems start a program with room for 1,024."""
    if sys.platform != "win32":
        import resource

        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
        if 0 <= usual < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _app() -> FastAPI:
    from asktell_service.api.app import create_app  # a supervisor is spared its memory

    logs.collect_only_what_is_shown()
    log.info("Process %d has started", os.getpid())
    return create_app(migrated=True)


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise CannotStart(f"cannot listen on {settings.host}:{settings.port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _ensure_token(database: Database) -> None:
    """Off loopback the server is never open, so somebody needs an admin's token."""
    folder = (
        Path(database.url.database or "").parent if isinstance(database, Sqlite) else Path.cwd()
    )
    path = folder / "asktell.token"

    def hand_over(secret: str) -> None:
        path.unlink(missing_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(secret + "\n")

    try:
        Keyring(database).create_first_admin(hand_over)
    except OSError as error:
        raise CannotStart(
            f"cannot write a new token to {path} ({error.strerror}); set ASKTELL_TOKEN instead"
        ) from None
    if path.exists():
        log.warning("This address needs a token. An admin token is in %s", path)
    else:
        log.warning("This address needs a token. `asktell token create` makes another.")
