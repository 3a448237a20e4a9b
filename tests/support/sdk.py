"""Helpers for the tests of the SDK and the command line."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from asktell import Float
from testbed.servers import unique

LINE = {"x": Float(-5, 5)}
ASKTELL = [sys.executable, "-m", "asktell"]


def new_session(client, space=LINE, **fields):
    return client.session(unique(), space, **{"seed": 1, "algorithm": "random", **fields})


def counts(session):
    """Those that are not zero."""
    return {status: count for status, count in session.info()["counts"].items() if count}


@contextmanager
def refusing_url():
    """A port that is ours and that nothing listens on."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def environment(**variables):
    """This process's, less any ASKTELL_* setting of the developer's."""
    return {k: v for k, v in os.environ.items() if not k.startswith("ASKTELL_")} | variables


@contextmanager
def started(command, folder, **variables):
    """A process in a group of its own, as a terminal starts it."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(command, folder, **variables):
    env = environment(**variables)
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=400)
