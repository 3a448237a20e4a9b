"""Transactions: snapshots to read from, and writes that are on disk when they return."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import URL, Connection, false, update

from asktell_service.store.tables import sessions

T = TypeVar("T")


class Database(ABC):
    """What SQLite and PostgreSQL both give. Any thread may call any method.

    A wait for a lock or a connection ends after `timeout` seconds, with `Unavailable`.
    """

    def __init__(self, url: URL, timeout: float) -> None:
        self.url = url
        self.timeout = timeout

    @abstractmethod
    def read(self) -> contextlib.AbstractContextManager[Connection]:
        """One consistent snapshot. Keep it short: never hold it while a client reads a reply."""

    @abstractmethod
    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` atomically, and return its result once that is on disk."""

    @abstractmethod
    def now(self) -> float:
        """The database's clock, in seconds since 1970: servers' clocks may disagree."""

    @abstractmethod
    def lock(self, connection: Connection, name: str) -> None:
        """Within a write, wait for others that took `name`: a lock for a row that may not exist."""

    @abstractmethod
    def shrink(self) -> None:
        """Give the space of deleted rows back to the file system. Call it outside a write."""

    @abstractmethod
    def migrate(
        self, is_current: Callable[[Connection], bool], upgrade: Callable[[Connection], None]
    ) -> None:
        """Unless `is_current`, run `upgrade` in one transaction, while no other process does."""

    @abstractmethod
    def close(self) -> None: ...

    def check(self) -> None:
        """Raise `Unavailable` unless the database takes writes."""
        nothing = update(sessions).where(false()).values(version=0)
        self.write(lambda connection: connection.execute(nothing).close())
