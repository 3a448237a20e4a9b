"""`asktell pause`, `asktell resume` and `asktell delete`"""

import sys
from typing import Annotated

import typer

from asktell._cli.connection import DatabaseOption, UrlOption, connect
from asktell._errors import AskTellError

NameArgument = Annotated[str, typer.Argument(metavar="SESSION", help="The session's name.")]


def pause(name: NameArgument, url: UrlOption = None, database: DatabaseOption = None) -> None:
    """Hand out no more trials. Workers wait, and their results are still taken."""
    with connect(url, database) as client:
        session = client.session(name)
        if (now := session.info())["status"] == "finished":
            raise AskTellError(f"{name} has already finished ({now['finish_reason']})")
        session.update(status="paused")
    print(f"Paused {name}")


def resume(name: NameArgument, url: UrlOption = None, database: DatabaseOption = None) -> None:
    """Hand out trials again."""
    with connect(url, database) as client:
        now = client.session(name).update(status="running")
    if now["status"] == "finished":
        reason = now["finish_reason"]
        advice = f"; change its {reason} to go on" if reason in ("max_trials", "target") else ""
        raise AskTellError(f"{name} has finished ({reason}){advice}")
    print(f"Resumed {name}")


def delete(
    name: NameArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    url: UrlOption = None,
    database: DatabaseOption = None,
) -> None:
    """Remove a session and its trials, for good. At a terminal, it asks first."""
    with connect(url, database) as client:
        session = client.session(name)
        if not yes and sys.stdin.isatty():
            results = session.info()["counts"]["complete"]
            if not typer.confirm(f"Delete {name} and its {results:,} results?", err=True):
                raise AskTellError(f"{name} was kept")
        session.delete()
    print(f"Deleted {name}")
