"""Access tokens. Only their SHA-256 is stored, which is enough for 256 random bits."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from asktell_service.errors import Conflict, NotFound, quote
from asktell_service.store.database import Database
from asktell_service.store.tables import tokens

Role = Literal["admin", "read", "worker"]

# How long a server goes on using its copy of this table.
CACHE_SECONDS = 0.5


class Token(NamedTuple):
    name: str
    digest: str
    role: Role
    sessions: tuple[str, ...] = ()  # those that a worker may work on
    created_at: float = 0.0


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def new_secret() -> str:
    return f"asktell_{secrets.token_urlsafe(32)}"


def create(database: Database, name: str, role: Role, sessions: Sequence[str] = ()) -> str:
    """Make a token and return its secret, which cannot be read again."""
    secret = new_secret()

    def add(connection: Connection) -> None:
        database.lock(connection, f"token {name}")
        if connection.scalar(select(tokens.c.name).filter_by(name=name)) is not None:
            raise Conflict(f"a token named {quote(name)} already exists")
        values = {"name": name, "digest": digest(secret), "role": role}
        values |= {"sessions": " ".join(sessions)}
        connection.execute(insert(tokens).values(**values, created_at=database.now(connection)))

    database.write(add)
    return secret


def revoke(connection: Connection, name: str) -> None:
    if connection.execute(delete(tokens).filter_by(name=name)).rowcount == 0:
        raise NotFound(f"there is no token named {quote(name)}")


def every(connection: Connection) -> list[Token]:
    return [
        Token(row.name, row.digest, row.role, tuple(row.sessions.split()), row.created_at)
        for row in connection.execute(select(tokens).order_by(tokens.c.name))
    ]
