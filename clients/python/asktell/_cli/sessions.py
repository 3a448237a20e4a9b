"""`asktell sessions`"""

import json
from typing import Annotated, Any

import typer

from asktell._cli.connection import DatabaseOption, UrlOption, connect
from asktell._cli.output import cell, show, table
from asktell._progress import describe_budget
from asktell._terminal import plain


def sessions(
    as_json: Annotated[bool, typer.Option("--json", help="Print them in full, as JSON.")] = False,
    url: UrlOption = None,
    database: DatabaseOption = None,
) -> None:
    """List the sessions."""
    with connect(url, database) as client:
        found = client.sessions()
    if as_json:
        print(json.dumps(found, indent=2))
    elif not found:
        show(plain(f"No sessions at {client._transport.wire.address} yet."))
    else:
        listing = table("Session", "Algorithm", "Status", "Trials", "Failed", "Out", "Best seen")
        for session in found:
            listing.add_row(*map(plain, _row(session)))
        show(listing)


def _row(session: dict[str, Any]) -> list[object]:
    counts = session["counts"]
    reason = f" ({session['finish_reason']})" if session["finish_reason"] else ""
    return [
        session["name"],
        session["algorithm"],
        session["status"] + reason,
        describe_budget(session),
        counts["failed"],
        counts["pending"],
        "-" if session["best_value"] is None else cell(session["best_value"]),
    ]
