"""`asktell token`, which works on the database itself and so needs no token of its own."""

import enum
import sys
from typing import Annotated

import typer

from asktell import _server
from asktell._cli.connection import DatabaseOption, check_database
from asktell._cli.output import show, table

app = typer.Typer(help="Create, list and revoke access tokens.", rich_markup_mode=None)

NameArgument = Annotated[str, typer.Argument(help="What the token is called, as in eu-servers.")]


class Role(enum.StrEnum):
    admin = "admin"
    read = "read"
    worker = "worker"


@app.command()
def create(
    name: NameArgument,
    role: Annotated[Role, typer.Option(help="Everything, reading only, or working on sessions.")],
    session: Annotated[
        list[str] | None, typer.Option(help="A session that a worker may work on. Repeat for more.")
    ] = None,
    database: DatabaseOption = None,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    check_database(database, create=True)
    with _server.keyring(database) as keyring:
        secret = keyring.create(name, role.value, session or [])
        print(f"Added to {keyring.place}. Servers on it now need a token.", file=sys.stderr)
    print(secret)


@app.command("list")
def list_(database: DatabaseOption = None) -> None:
    """List the tokens' names and rights."""
    check_database(database)
    with _server.keyring(database) as keyring:
        listing = table("Token", "Role", "Sessions")
        for token in keyring.every():
            listing.add_row(token.name, token.role, " ".join(token.sessions))
    show(listing)


@app.command()
def revoke(name: NameArgument, database: DatabaseOption = None) -> None:
    """Revoke a token. Every server refuses it once this returns."""
    check_database(database)
    with _server.keyring(database) as keyring:
        keyring.revoke(name)
        print(f"Revoked {name}")
        if not keyring.every():
            print("No token is left, so a server on loopback is open to this machine again.")
