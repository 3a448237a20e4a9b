"""PostgreSQL: each write is its own transaction, so a stuck session holds up no other."""

import contextlib
import hashlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, event, exc

from asktell_service.store.database import Database, T
from asktell_service.store.engine import POOL_SIZE, Pool, discard, open_engine
from asktell_service.store.outages import outage
from asktell_service.store.pipeline import PipelinedConnection
from asktell_service.store.prepared import driver

# In units of the timeout, which a wait for a lock may take in full.
_SILENCE = 1.5
_IDLE_WRITE = 3  # PostgreSQL then ends a frozen server's transaction, which frees its rows
_IDLE_READ = 12

_CLOCK_SECONDS = 1.0  # a transaction reads the database's clock if none has for this long
_MIGRATION_LOCK = int.from_bytes(b"asktell")
_OUTAGES = (
    *(psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError),
    *(exc.OperationalError, exc.InterfaceError, exc.InternalError),
)
# For each transaction, since a pooler refuses them at start-up and would leak a plain SET to its
# other clients. A timeout that the operator has set stands.
_SET_TIMEOUTS = "SELECT " + ", ".join(
    f"CASE current_setting('{name}') WHEN '0' THEN set_config('{name}', ${number}, true) END"
    for number, name in enumerate(("lock_timeout", "idle_in_transaction_session_timeout"), 1)
)


class Postgres(Database):
    def __init__(self, url: URL, timeout: float) -> None:
        super().__init__(url, timeout)
        self._engine = open_engine(url)
        event.listen(self._engine, "do_connect", self._connect)
        self._pool = Pool(self._engine)
        self._places = threading.Semaphore(POOL_SIZE)
        self._unreachable = False
        self._reconnecting = threading.Lock()
        self._clock_lead = 0.0  # over `time.monotonic`
        self._clock_read_at = -math.inf

    def _connect(self, _: Any, __: Any, arguments: Any, given: Any) -> PipelinedConnection:
        patience = os.environ.get("PGCONNECT_TIMEOUT", math.ceil(self.timeout / 2))
        options = {"connect_timeout": patience, **given, "client_encoding": "utf8"}
        options |= {"autocommit": True, "prepare_threshold": None}
        connection = PipelinedConnection.connect(*arguments, **options)
        connection.silence_seconds = self.timeout * _SILENCE
        # A pooler greets its clients with a made-up process id, and may run each transaction on
        # another backend, which lacks the statements that were prepared on the last.
        [(backend,)] = connection.fetch("SELECT pg_backend_pid()")
        connection.prepares = backend == connection.info.backend_pid
        return connection

    def close(self) -> None:
        self._pool.close()

    def read(self) -> contextlib.AbstractContextManager[Connection]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", _IDLE_READ)

    def write(self, work: Callable[[Connection], T]) -> T:
        with self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED", _IDLE_WRITE) as connection:
            return work(connection)

    def now(self) -> float:
        if self._clock_read_at == -math.inf:
            with self.read():
                pass
        return time.monotonic() + self._clock_lead

    def _read_clock(self, wire: PipelinedConnection) -> None:
        if (asked_at := time.monotonic()) - self._clock_read_at > _CLOCK_SECONDS:
            [(reading,)] = wire.fetch("SELECT extract(epoch FROM clock_timestamp())::float8")
            self._clock_lead, self._clock_read_at = reading - time.monotonic(), asked_at

    def lock(self, connection: Connection, name: str) -> None:
        number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        driver(connection).defer("SELECT pg_advisory_xact_lock($1::bigint)", [number])

    def shrink(self) -> None:
        """PostgreSQL's autovacuum sees to it."""

    def migrate(
        self, is_current: Callable[[Connection], bool], upgrade: Callable[[Connection], None]
    ) -> None:
        with self._engine.connect() as connection:
            if is_current(connection):
                return
            driver(connection).silence_seconds = math.inf  # a large table takes as long as it takes
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
            idle = self._milliseconds(_IDLE_READ)  # Alembic is loaded meanwhile
            connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {idle}")
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            upgrade(connection)
            connection.exec_driver_sql("COMMIT")

    def _milliseconds(self, timeouts: float) -> int:
        return math.ceil(self.timeout * timeouts * 1000)

    @contextlib.contextmanager
    def _transaction(self, begin: str, idle: float) -> Iterator[Connection]:
        if not self._places.acquire(timeout=self.timeout):
            raise outage(f"all {POOL_SIZE} connections have been busy for {self.timeout:g} s")
        try:
            connection = self._take()
            wire = driver(connection)
            try:
                self._read_clock(wire)
                wire.defer(begin)
                wire.defer(_SET_TIMEOUTS, [self._milliseconds(1), self._milliseconds(idle)])
                yield connection
                wire.defer("COMMIT")
                if wire.send().command_status != b"COMMIT":
                    raise RuntimeError("a statement failed unnoticed, so nothing was committed")
            except _OUTAGES:
                discard(connection)
                raise
            except BaseException:
                self._roll_back(connection, wire)
                raise
            self._pool.give_back(connection)
        except _OUTAGES as error:
            if not isinstance(getattr(error, "orig", error), psycopg.errors.LockNotAvailable):
                self._pool.clear()  # after a failover, each idle one would be found dead in turn
            raise outage(error) from None
        finally:
            self._places.release()

    def _roll_back(self, connection: Connection, wire: PipelinedConnection) -> None:
        try:
            wire.abandon()
        except psycopg.Error:
            discard(connection)
        else:
            self._pool.give_back(connection)

    def _take(self) -> Connection:
        """While the database is away one caller waits for it, and the others are refused."""
        if not self._unreachable:
            return self._take_live()
        if not self._reconnecting.acquire(blocking=False):
            raise outage("it is still unreachable")
        try:
            return self._take_live()
        finally:
            self._reconnecting.release()

    def _take_live(self) -> Connection:
        try:
            connection = self._pool.take()
            if driver(connection).was_dropped():
                discard(connection)
                self._pool.clear()
                connection = self._pool.take()
        except _OUTAGES as error:
            # Only a slow failure makes callers pile up.
            cause = getattr(error, "orig", error)
            self._unreachable = isinstance(cause, psycopg.errors.ConnectionTimeout)
            raise
        self._unreachable = False
        return connection
