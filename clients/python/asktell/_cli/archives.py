"""`asktell export`, `asktell import` and `asktell backup`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from asktell import _server
from asktell._cli.connection import DatabaseOption, UrlOption, check_database, connect
from asktell._cli.destination import check_destination, replacing
from asktell._cli.output import note
from asktell._errors import AskTellError

_SHEETS = (".csv", ".tsv", ".txt", ".xlsx")


def export(
    session: Annotated[str, typer.Argument(help="The session's name.")],
    file: Annotated[Path | None, typer.Argument(help="[default: SESSION.jsonl.gz]")] = None,
    url: UrlOption = None,
    database: DatabaseOption = None,
) -> None:
    """Write a whole session to a file, or its trials to a .csv file."""
    file = file or Path(f"{session}.jsonl.gz")
    with replacing(file, database=database) as output, connect(url, database) as client:
        found = client.session(session)
        (found.export_csv if file.suffix.lower() == ".csv" else found.export)(output)
    print(f"Wrote {file}")


def import_(
    file: Annotated[
        Path, typer.Argument(help="An export, or a sheet of trials, ours or Optuna's.")
    ],
    name: Annotated[
        str | None,
        typer.Option("--name", "--session", help="The session to create, or to add a sheet to."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="Where a sheet's 1.234 is ambiguous.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="A sheet's, such as cp1251.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook.")] = None,
    url: UrlOption = None,
    database: DatabaseOption = None,
) -> None:
    """Create a session from an export, or add a sheet's trials to a session."""
    is_sheet = file.suffix.lower() in _SHEETS
    if is_sheet and name is None:
        raise AskTellError("say which session the sheet's trials go to, with --session NAME")
    with connect(url, database, create=not is_sheet) as client:
        if not is_sheet:
            session = client.import_session(file, name)
            print(f"Imported the session {session.name}")
            if out := session.info()["counts"]["pending"]:
                note(f"Trials still out: {out}. It waits for their results, or their leases' end.")
            return
        added = client.session(name).import_csv(
            file, decimal=decimal, encoding=encoding, sheet=sheet
        )
    print(f"Learned from {added['learned']} results and queued {added['queued']} trials")
    for warning in added["warnings"]:
        print(f"Note: {warning}")


def backup(
    file: Annotated[Path, typer.Argument(help="The copy to create.")],
    database: DatabaseOption = None,
) -> None:
    """Copy a SQLite database safely, also while it is being served."""
    check_database(database)
    check_destination(file, database=database)
    print(f"Copied {_server.back_up(database, file)} to {file}")
