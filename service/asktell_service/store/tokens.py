"""Access tokens. Only their SHA-256 is stored, which is enough for 256 random bits."""

import hashlib
import secrets
from collections.abc import Callable, Sequence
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


def create(database: Database, name: str, role: Role, sessions: Sequence[str] = ()) -> str:
    """Make a token and return its secret, which cannot be read again."""

    def add(connection: Connection) -> str:
        database.lock(connection, "tokens")
        if any(token.name == name for token in every(connection)):
            raise Conflict(f"a token named {quote(name)} already exists")
        return _add(database, connection, name, role, sessions)

    return database.write(add)


def create_first_admin(database: Database, hand_over: Callable[[str], None]) -> bool:
    """Make an admin's token unless there is one. It is kept only if `hand_over` succeeds."""

    def add(connection: Connection) -> bool:
        database.lock(connection, "tokens")
        if any(token.role == "admin" for token in every(connection)):
            return False
        hand_over(_add(database, connection, f"admin-{secrets.token_hex(3)}", "admin", ()))
        return True

    return database.write(add)


def _add(
    database: Database, connection: Connection, name: str, role: Role, sessions: Sequence[str]
) -> str:
    secret = f"asktell_{secrets.token_urlsafe(32)}"
    token = Token(name, digest(secret), role, (), database.now(connection))
    connection.execute(insert(tokens), token._asdict() | {"sessions": " ".join(sessions)})
    return secret


def revoke(connection: Connection, name: str) -> None:
    if connection.execute(delete(tokens).filter_by(name=name)).rowcount == 0:
        raise NotFound(f"there is no token named {quote(name)}")


def every(connection: Connection) -> list[Token]:
    return [
        Token(row.name, row.digest, row.role, tuple(row.sessions.split()), row.created_at)
        for row in connection.execute(select(tokens).order_by(tokens.c.name))
    ]
