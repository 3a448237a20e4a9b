"""Access tokens. Only their SHA-256 is stored, which is enough for 256 random bits."""

import hashlib
import re
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, insert, select, update

from asktell_service.errors import Conflict, Invalid, NotFound, quote
from asktell_service.schema import NAME_PATTERN
from asktell_service.store.database import Database
from asktell_service.store.tables import tokens

Role = Literal["admin", "read", "worker"]

# How long a server goes on using its copy of this table.
CACHE_SECONDS = 0.5


class Token(NamedTuple):
    name: str
    digest: str
    role: Role | Literal["revoked"]
    sessions: tuple[str, ...] = ()  # those that a worker may work on


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Keyring:
    """`create` and `revoke` return once every server's copy has gone stale."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.place = database.url.database

    def every(self, revoked_too: bool = False) -> list[Token]:
        with self._database.read() as connection:
            return [token for token in _every(connection) if revoked_too or token.role != "revoked"]

    def create(self, name: str, role: Role, sessions: Sequence[str] = ()) -> str:
        """Make a token and return its secret, which cannot be read again."""
        for each in (name, *sessions):
            if not re.fullmatch(NAME_PATTERN, each):
                raise Invalid(f"{quote(each)} is not a name of letters, digits, '.', '_' and '-'")
        if (role == "worker") != bool(sessions):
            raise Invalid("a worker token needs at least one --session, and other tokens take none")

        def add(connection: Connection) -> str:
            self._database.lock(connection, "tokens")
            if any(token.name == name for token in _every(connection)):
                raise Conflict(f"a token named {quote(name)} already exists")
            return self._add(connection, name, role, sessions)

        secret = self._database.write(add)
        time.sleep(CACHE_SECONDS)
        return secret

    def create_first_admin(self, hand_over: Callable[[str], None]) -> None:
        """Make an admin's token unless there is one. It is kept only if `hand_over` succeeds."""

        def add(connection: Connection) -> None:
            self._database.lock(connection, "tokens")
            if not any(token.role == "admin" for token in _every(connection)):
                hand_over(self._add(connection, f"admin-{secrets.token_hex(3)}", "admin", ()))

        self._database.write(add)

    def revoke(self, name: str) -> None:
        """Its name is freed. Its row stays, to show that this database needs a token for good."""
        change = (
            update(tokens)
            .where(tokens.c.name == name, tokens.c.role != "revoked")
            .values(role="revoked", name=f"{name} revoked {secrets.token_hex(8)}")
        )
        if not self._database.write(lambda connection: connection.execute(change).rowcount):
            raise NotFound(f"there is no token named {quote(name)}")
        time.sleep(CACHE_SECONDS)

    def _add(self, connection: Connection, name: str, role: Role, sessions: Sequence[str]) -> str:
        secret = f"asktell_{secrets.token_urlsafe(32)}"
        connection.execute(
            insert(tokens).values(
                name=name,
                digest=digest(secret),
                role=role,
                sessions=" ".join(sessions),
                created_at=self._database.now(),
            )
        )
        return secret


def _every(connection: Connection) -> list[Token]:
    return [
        Token(row.name, row.digest, row.role, tuple(row.sessions.split()))
        for row in connection.execute(select(tokens).order_by(tokens.c.name))
    ]
