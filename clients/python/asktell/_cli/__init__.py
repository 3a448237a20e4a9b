"""The `asktell` command: one module for each of its commands."""

import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated, NoReturn

import typer

from asktell._cli import archives, best, cluster, demo, init, lifecycle, run, serve, sessions, token
from asktell._errors import AskTellError
from asktell._terminal import plain

_COMMANDS: list[Callable[..., None]] = [
    *(serve.serve, demo.demo, init.init, run.run, best.best, cluster.cluster),
    *(sessions.sessions, lifecycle.pause, lifecycle.resume, lifecycle.delete),
    *(archives.export, archives.import_, archives.backup),
]

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _command in _COMMANDS:
    app.command(_command.__name__.rstrip("_"))(_command)
app.add_typer(token.app, name="token")


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Tune games, bots and simulations. Start with `asktell demo`."""
    if version:
        print(metadata.version(metadata.packages_distributions().get("asktell", ["asktell"])[0]))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> NoReturn:
    """Whatever goes wrong ends as one line on stderr, unless ASKTELL_DEBUG is set."""
    _take_over_process()
    try:
        # Expanding wildcards on Windows would change the command that `run` is given.
        sys.exit(app(prog_name="asktell", standalone_mode=False, windows_expand_args=False))
    except Exception as error:
        if os.environ.get("ASKTELL_DEBUG"):
            raise
        print(f"asktell: {plain(_explain(error))}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))


def _take_over_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Stopping by a service manager or a closed terminal cleans up as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    logging.lastResort = _OneLineLog()
    logging.getLogger("asktell.kernels").setLevel(logging.INFO)  # says why a first run is slow


def _explain(error: Exception) -> str:
    if isinstance(error, AskTellError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # A usage error: by its method, since Typer's releases keep the class in different places.
    if hasattr(error, "format_message"):
        return f"{error.format_message()} (see --help)"
    return f"unexpected {type(error).__name__}: {error} (ASKTELL_DEBUG=1 shows where)"


class _OneLineLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        print(f"asktell: {plain(record.getMessage() + cause)}", file=sys.stderr)
