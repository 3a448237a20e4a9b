"""`asktell best`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import tomli_w
import typer

from asktell._cli.config_file import write_params
from asktell._cli.connection import DatabaseOption, UrlOption, connect, uncollected
from asktell._cli.destination import check_destination
from asktell._cli.findings import show_findings
from asktell._cli.measures import FRONT_ROWS, show_front, show_measures
from asktell._cli.output import cell, note, show, table
from asktell._cli.verdict import describe_verdict
from asktell._client import Client
from asktell._errors import AskTellError
from asktell._terminal import plain
from asktell._trial import Best


def best(
    name: Annotated[
        str | None, typer.Argument(help="The session; by default the newest.", metavar="SESSION")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Only the parameters, as JSON.")] = False,
    as_toml: Annotated[bool, typer.Option("--toml", help="Only the parameters, as TOML.")] = False,
    write: Annotated[
        Path | None, typer.Option(metavar="CONFIG", help="Put them into this config file.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help='Pick from the front, as with "frame_ms<=16".'),
    ] = None,
    url: UrlOption = None,
    database: DatabaseOption = None,
) -> None:
    """Show the parameters that a session recommends."""
    if as_json and as_toml:
        raise AskTellError("give --json or --toml, not both")
    if write:
        check_destination(write, database=database)
    with uncollected(), connect(url, database) as client:
        session = client.session(_newest(client) if name is None else name)
        found = session.best(where)
        if write:
            write_params(write, session._exchange.membership.definition["space"], found.params)
        if as_json:
            print(json.dumps(found.params, indent=2))
        elif as_toml:
            sys.stdout.buffer.write(_toml(found.params).encode())  # TOML is UTF-8 in every locale
        else:
            report(session.name, found)
            if len(found.objectives or ()) > 1:
                show_front(found, session._get("/front", thinned=True, limit=FRONT_ROWS)["items"])
            show_findings(session.insights())  # last, since it waits for a model to be fitted


def _newest(client: Client) -> str:
    sessions = client.sessions()
    if not sessions:
        raise AskTellError(f"there are no sessions at {client._transport.wire.address}")
    name: str = max(sessions, key=lambda session: session["created_at"])["name"]
    if len(sessions) > 1:
        note(f"Showing {name}, the newest of {len(sessions)} sessions.")
    return name


def _toml(params: dict[str, Any]) -> str:
    for name, value in params.items():
        if value is None:
            raise AskTellError(f"{name} is null, which TOML cannot express; use --json")
    # tomli-w escapes only the controls that TOML forbids; a terminal obeys these as well.
    return tomli_w.dumps(params).translate({code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)})


def report(name: str, found: Best) -> None:
    show(plain(f"Best of {name}: {_measurement(found)}"))
    if verdict := describe_verdict(found):
        show(verdict)
    show()
    show_params(found.params, found.baseline["params"] if found.baseline else None)
    show_measures(found)
    if found.goals:
        show()
        _show_goals(found.goals)


def _measurement(found: Best) -> str:
    if found.trial and len(found.objectives or ()) > 1:
        means = "" if found.interval is None else ", at its estimated means"
        return f"trial {found.trial['id']}, from the front{means}"
    if found.value is None:
        what = "the start" if found.verdict == "start_kept" else "the centre of the search"
        return f"{what}, which has not been evaluated itself"
    [name] = found.objectives or ["score" if found._in_elo else "value"]
    text = f"{name} {cell(found.value)}"
    if found.interval:
        low, high = map(cell, found.interval)
        text += f" (95% interval {low} to {high}, from {found.samples} runs)"
    return text


def show_params(params: dict[str, Any], start: dict[str, Any] | None) -> None:
    listing = table("Parameter", *(["Start"] if start else []), "Recommended")
    for name, value in params.items():
        before = [cell(start[name]) if name in start else "-"] if start else []
        listing.add_row(plain(name), *before, cell(value))
    show(listing)


def _show_goals(goals: dict[str, dict[str, Any]]) -> None:
    at_start = any(goal["start"] is not None for goal in goals.values())
    listing = table("Goal", "Range", *(["Start"] if at_start else []), "Now", "")
    for name, goal in goals.items():
        before = [cell(goal["start"])] if at_start else []
        if goal["value"] is None:
            now = ["-", "not measured"]
        else:
            now = [cell(goal["value"]), _standing(goal)]
        listing.add_row(plain(name), describe_range(goal), *before, *now)
    show(listing)


def _standing(goal: dict[str, Any]) -> str:
    word = "met" if goal["met"] else "missed"
    if not goal["interval"]:
        return word
    low, high = goal["interval"]
    if any(end is not None and low < end < high for end in (goal["low"], goal["high"])):
        word = "unclear"
    return f"{word} (95% interval {cell(low)} to {cell(high)})"


def describe_range(goal: dict[str, Any]) -> str:
    if goal["low"] is None:
        return f"at most {cell(goal['high'])}"
    if goal["high"] is None:
        return f"at least {cell(goal['low'])}"
    return f"{cell(goal['low'])} to {cell(goal['high'])}"
