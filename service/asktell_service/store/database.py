"""Transactions: snapshots to read from, and writes that are on disk when they return."""

import contextlib
import hashlib
import itertools
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, exc

from asktell_service.errors import Unavailable
from asktell_service.lanes import Lanes
from asktell_service.store.engine import open_engine, parse_url, write_lock
from asktell_service.store.prepared import driver

T = TypeVar("T")
Outcome = tuple[Any, BaseException | None]

# A shared commit closes at either bound. PostgreSQL slows down past 64 savepoints in one.
_SHARED_WRITES = 48
_SHARED_SECONDS = 0.05
# One lane works while the other waits for the database. More would only queue for the GIL.
_SESSION_LANES = 2
_POSTGRES_WRITERS = 6
_CLOCK = "clock offset"

log = logging.getLogger("asktell.store")


class _Work(NamedTuple):
    run: Callable[[Connection], Any]
    session: str | None


Write = tuple[_Work, Future[Any]]


class Database:
    def __init__(self, url: str) -> None:
        self.url = parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._engine = open_engine(self.url)
        self._write_lock = write_lock(self.url)
        self._kept: Connection | None = None
        dbapi = self._engine.dialect.loaded_dbapi
        self._outages = (
            *(dbapi.OperationalError, dbapi.InterfaceError, dbapi.InternalError),
            *(exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError),
        )
        self._writers: Lanes[_Work] = Lanes(
            "asktell-writer", 1 if self.is_sqlite else _POSTGRES_WRITERS, self._take_turn
        )

    def close(self) -> None:
        self._writers.close()
        if self._kept:
            self._kept.close()
        self._engine.dispose()

    def read(self) -> contextlib.AbstractContextManager[Connection]:
        """One consistent snapshot. Keep it short: never hold it while a client reads a reply."""
        begin = "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction(self._engine.connect, begin)

    def write(self, work: Callable[[Connection], T], session: str | None = None) -> T:
        """Run `work` atomically, and return its result once that is on disk."""
        return self.submit(work, session).result()

    def submit(self, work: Callable[[Connection], T], session: str | None = None) -> Future[T]:
        """As `write`, without waiting. Writes that wait share a commit.

        On PostgreSQL only those do that name a `session`, whose row is all that they may lock.
        """
        lane = object() if session is None else hash(session) % _SESSION_LANES
        return self._writers.submit(None if self.is_sqlite else lane, _Work(work, session))

    def now(self, connection: Connection) -> float:
        """The database's clock, in seconds since 1970: servers' clocks may disagree."""
        if self.is_sqlite:
            return time.time()
        if _CLOCK not in connection.info:  # one reading serves all the writes of a commit
            query = "SELECT extract(epoch FROM clock_timestamp())::float8"
            reading = driver(connection).execute(query).fetchone()[0]
            connection.info[_CLOCK] = reading - time.monotonic()
        return time.monotonic() + connection.info[_CLOCK]

    def in_one_trip(self, connection: Connection) -> contextlib.AbstractContextManager[object]:
        """Sends statements whose results nobody reads without waiting for each one."""
        return contextlib.nullcontext() if self.is_sqlite else driver(connection).pipeline()

    def lock(self, connection: Connection, name: str) -> None:
        """Within a write, wait for others that took `name`: a lock for a row that may not exist."""
        if not self.is_sqlite:
            number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
            driver(connection).execute("SELECT pg_advisory_xact_lock(%s::bigint)", [number])

    @contextlib.contextmanager
    def _connect_writer(self) -> Iterator[Connection]:
        """SQLite's one writer keeps its connection until a write fails: the pool takes long."""
        connection, self._kept = self._kept or self._engine.connect(), None
        try:
            yield connection
            self._kept = connection if self.is_sqlite else None
        finally:
            if self._kept is None:
                connection.close()

    @contextlib.contextmanager
    def _transaction(
        self, connect: Callable[[], contextlib.AbstractContextManager[Connection]], begin: str
    ) -> Iterator[Connection]:
        try:
            # Returning the connection to the pool rolls back whatever did not commit.
            with connect() as connection:
                connection.info.pop(_CLOCK, None)
                driver(connection).execute(begin)
                yield connection
                driver(connection).execute("COMMIT")
        except self._outages as error:
            raise _explain_outage(error) from None

    def _take_turn(self, waiting: Iterator[Write]) -> None:
        if not self.is_sqlite:  # every server locks rows in one order, so that none deadlock
            taken = itertools.islice(waiting, _SHARED_WRITES)
            waiting = iter(sorted(taken, key=lambda write: write[0].session or ""))
        for first in waiting:
            self._commit_together(first, waiting)

    def _commit_together(self, first: Write, waiting: Iterator[Write]) -> None:
        writes = [first]
        outcomes: list[Outcome] = []
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN ISOLATION LEVEL READ COMMITTED"
        try:
            with self._write_lock, self._transaction(self._connect_writer, begin) as connection:
                closes_at = time.monotonic() + _SHARED_SECONDS
                # The first needs no savepoint: if it fails, there is nothing else to keep.
                outcomes.append((first[0].run(connection), None))
                for write in itertools.islice(waiting, _SHARED_WRITES - 1):
                    writes.append(write)
                    outcomes.append(self._try(connection, write[0].run))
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
        # Never released: the name means the latest of them, and COMMIT ends them all.
        driver(connection).execute("SAVEPOINT request")
        try:
            return work(connection), None
        except self._outages:
            raise  # the whole transaction may be gone
        except Exception as error:
            driver(connection).execute("ROLLBACK TO request")
            return None, error


def _explain_outage(error: Exception) -> Unavailable:
    cause = getattr(error, "orig", None) or error
    log.warning("The database failed: %s", str(cause).partition("\n")[0])
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    if code in ("SQLITE_FULL", "53100"):
        return Unavailable("the database's disk is full; send the request again once it has space")
    if code.startswith("SQLITE_IOERR"):
        return Unavailable("the database's disk is full or failing; send the request again later")
    return Unavailable("the database is unreachable or busy; send the request again shortly")
