"""Transactions: snapshots to read from, and writes that are on disk when they return."""

import contextlib
import hashlib
import itertools
import logging
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from sqlalchemy import Connection, exc

from asktell_service.errors import Unavailable
from asktell_service.lanes import Lanes
from asktell_service.store.engine import open_engine, parse_url, write_lock
from asktell_service.store.prepared import driver

T = TypeVar("T")
Write = tuple[Callable[[Connection], Any], Future[Any]]
Outcome = tuple[Any, BaseException | None]

# A shared commit closes at either bound. PostgreSQL slows down past 64 savepoints in one.
_SHARED_WRITES = 48
_SHARED_SECONDS = 0.05
_POSTGRES_WRITERS = 8

log = logging.getLogger("asktell.store")


class Database:
    def __init__(self, url: str) -> None:
        self.url = parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._engine = open_engine(self.url)
        self._write_lock = write_lock(self.url)
        dbapi = self._engine.dialect.loaded_dbapi
        self._outages = (
            *(dbapi.OperationalError, dbapi.InterfaceError, dbapi.InternalError),
            *(exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError),
        )
        self._writers: Lanes[Callable[[Connection], Any]] = Lanes(
            "asktell-writer", 1 if self.is_sqlite else _POSTGRES_WRITERS, self._commit_together
        )

    def close(self) -> None:
        self._writers.close()
        self._engine.dispose()

    def read(self) -> contextlib.AbstractContextManager[Connection]:
        """One consistent snapshot. Keep it short: never hold it while a client reads a reply."""
        return self._transaction(
            "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        )

    def write(self, work: Callable[[Connection], T], lane: Hashable = None) -> T:
        """Run `work` atomically, and return its result once that is on disk."""
        return self.submit(work, lane).result()

    def submit(self, work: Callable[[Connection], T], lane: Hashable = None) -> Future[T]:
        """As `write`, without waiting. Writes that wait in one lane share a commit.

        SQLite has one writer, so it has one lane. On PostgreSQL a lane holds writes that lock the
        same row: a commit shared more widely could deadlock with another server's.
        """
        if self.is_sqlite:
            return self._writers.submit(None, work)
        return self._writers.submit(object() if lane is None else lane, work)

    def now(self, connection: Connection) -> float:
        """The database's clock, in seconds since 1970: servers' clocks may disagree."""
        if self.is_sqlite:
            return time.time()
        query = "SELECT extract(epoch FROM clock_timestamp())::float8"
        return float(driver(connection).execute(query).fetchone()[0])

    def lock(self, connection: Connection, name: str) -> None:
        """Within a write, wait for others that took `name`: a lock for a row that may not exist."""
        if not self.is_sqlite:
            number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
            driver(connection).execute("SELECT pg_advisory_xact_lock(%s::bigint)", [number])

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            # Returning the connection to the pool rolls back whatever did not commit.
            with self._engine.connect() as connection:
                driver(connection).execute(begin)
                yield connection
                driver(connection).execute("COMMIT")
        except self._outages as error:
            raise _explain_outage(error) from None

    def _commit_together(self, waiting: Iterator[Write]) -> None:
        first = next(waiting, None)
        if first is None:
            return
        writes = [first]
        outcomes: list[Outcome] = []
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN ISOLATION LEVEL READ COMMITTED"
        try:
            with self._write_lock, self._transaction(begin) as connection:
                closes_at = time.monotonic() + _SHARED_SECONDS
                # The first needs no savepoint: if it fails, there is nothing else to keep.
                outcomes.append((first[0](connection), None))
                for write in itertools.islice(waiting, _SHARED_WRITES - 1):
                    writes.append(write)
                    outcomes.append(self._try(connection, write[0]))
                    if time.monotonic() > closes_at:
                        break
        except BaseException as error:
            if isinstance(error, Unavailable):
                writes += waiting  # each would wait out the same outage in turn
            outcomes = [(None, error)] * len(writes)
        for (_, future), (result, failure) in zip(writes, outcomes, strict=True):
            if failure is None:
                future.set_result(result)
            else:
                future.set_exception(failure)

    def _try(self, connection: Connection, work: Callable[[Connection], Any]) -> Outcome:
        """The work's result or its error, with its changes undone if it failed."""
        driver(connection).execute("SAVEPOINT request")
        try:
            outcome: Outcome = work(connection), None
        except self._outages:
            raise  # the whole transaction may be gone
        except Exception as error:
            driver(connection).execute("ROLLBACK TO request")
            outcome = None, error
        driver(connection).execute("RELEASE request")
        return outcome


def _explain_outage(error: Exception) -> Unavailable:
    cause = getattr(error, "orig", None) or error
    log.warning("The database failed: %s", str(cause).partition("\n")[0])
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    if code in ("SQLITE_FULL", "53100"):
        return Unavailable("the database's disk is full; send the request again once it has space")
    if code.startswith("SQLITE_IOERR"):
        return Unavailable("the database's disk is full or failing; send the request again later")
    return Unavailable("the database is unreachable or busy; send the request again shortly")
