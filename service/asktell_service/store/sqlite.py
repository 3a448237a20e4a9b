"""SQLite: one writer at a time for the whole file, so writes that wait share a commit."""

import contextlib
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import URL, Connection, event, exc

from asktell_service.store.database import Database, T
from asktell_service.store.engine import Pool, discard, open_engine
from asktell_service.store.file_lock import FileLock
from asktell_service.store.outages import outage
from asktell_service.store.prepared import driver

# A shared commit takes no more writes after this long.
_SHARED_SECONDS = 0.05
_MIGRATION_TIMEOUTS = 30  # how much longer to wait for a process that upgrades the file
_KEPT_LOG_BYTES = 16 * 2**20
_AUTO_VACUUM_FULL = 1
_OUTAGES = (
    *(sqlite3.OperationalError, sqlite3.InterfaceError, sqlite3.InternalError),
    *(exc.OperationalError, exc.InterfaceError, exc.InternalError),
)

log = logging.getLogger("asktell.store")


class _Write:
    """A call that waits, until it is its turn or another thread has committed its `work`."""

    def __init__(self, work: Callable[[Connection], Any] | None) -> None:
        self.work = work  # None if it needs a turn of its own
        self.result: Any = None
        self.error: BaseException | None = None
        self.has_turn = False
        self.woken = threading.Lock()
        self.woken.acquire()


class Sqlite(Database):
    """The thread whose turn it is runs its own write, then those that wait, and commits them."""

    def __init__(self, url: URL, timeout: float) -> None:
        super().__init__(url, timeout)
        self._engine = open_engine(url)
        event.listen(self._engine, "connect", self._set_up)
        # Apart, because a connection drops its cached pages whenever another one has written.
        self._readers, self._writers = Pool(self._engine), Pool(self._engine)
        # SQLite's own busy wait polls, and starves writers. Its checkpoints run inside COMMIT, so
        # this lock also keeps them apart from other writers, which SQLite before 3.51.3 needs (the
        # "WAL-reset bug"). It has its own file: closing the database's would drop SQLite's locks.
        self._file_lock = FileLock(f"{url.database}-lock")
        self._mutex = threading.Lock()
        self._waiting: deque[_Write] = deque()
        self._turn_began: float | None = None

    def _set_up(self, connection: sqlite3.Connection, _: object) -> None:
        self._wait_when_busy(connection, self.timeout / 2)
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA fullfsync=ON")  # macOS's fsync stops at the drive's cache
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA secure_delete=FAST")  # or zeros for each freed page fill the log
        connection.execute("PRAGMA wal_autocheckpoint=3000")  # pages; each costs two more syncs
        connection.execute(f"PRAGMA journal_size_limit={_KEPT_LOG_BYTES}")

    @staticmethod
    def _wait_when_busy(connection: sqlite3.Connection, seconds: float) -> None:
        connection.execute(f"PRAGMA busy_timeout={round(seconds * 1000)}")

    def close(self) -> None:
        self._readers.close()
        self._writers.close()
        self._file_lock.close()

    def now(self) -> float:
        return time.time()

    def lock(self, connection: Connection, name: str) -> None:
        """A write already excludes all others."""

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        with _borrow(self._readers) as connection:
            driver(connection).execute("BEGIN")
            yield connection

    def write(self, work: Callable[[Connection], T]) -> T:
        write = _Write(work)
        if self._await_turn(write):
            try:
                self._commit_together(write)
            finally:
                self._pass_turn()
        if write.error is not None:
            raise write.error
        return write.result

    def shrink(self) -> None:
        """Commits move the free pages to the file's end, and a checkpoint cuts them off."""
        self._await_turn(_Write(None))
        try:
            with self._file_locked(self.timeout), _borrow(self._writers) as connection:
                # Writers wait meanwhile. What a long read holds up is left to the next call.
                self._wait_when_busy(driver(connection), 0.1)
                driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self._wait_when_busy(driver(connection), self.timeout / 2)
        finally:
            self._pass_turn()

    def _await_turn(self, write: _Write) -> bool:
        """True if it is the caller's turn, False if `write` was part of another's commit."""
        with self._mutex:
            if self._turn_began is None:
                self._turn_began = time.monotonic()
                return True
            # Counted from the turn's start, so that callers do not pile up behind a stuck one.
            left = self._turn_began + self.timeout - time.monotonic()
            self._waiting.append(write)
        try:
            if not write.woken.acquire(timeout=max(left, 0)) and self._withdraw(write):
                raise outage(f"other writes have kept it busy for {self.timeout:g} s")
        except KeyboardInterrupt:
            if not self._withdraw(write) and write.has_turn:
                self._pass_turn()
            raise
        return write.has_turn

    def _withdraw(self, write: _Write) -> bool:
        """Leave the queue; or, if it is too late for that, wait for the commit under way."""
        with self._mutex:
            if write in self._waiting:
                self._waiting.remove(write)
                return True
        if not write.has_turn:
            write.woken.acquire()
        return False

    def _pass_turn(self) -> None:
        with self._mutex:
            self._turn_began = time.monotonic() if self._waiting else None
            if self._waiting:
                write = self._waiting.popleft()
                write.has_turn = True
                write.woken.release()

    def _commit_together(self, first: _Write) -> None:
        assert first.work is not None
        others: list[_Write] = []
        try:
            with self._file_locked(self.timeout), _borrow(self._writers) as connection:
                driver(connection).execute("BEGIN IMMEDIATE")
                closes_at = time.monotonic() + _SHARED_SECONDS
                # The first needs no savepoint: if it fails, there is nothing else to keep.
                first.result = first.work(connection)
                while self._waiting and time.monotonic() < closes_at:
                    with self._mutex:
                        if not self._waiting or self._waiting[0].work is None:
                            break
                        others.append(self._waiting.popleft())
                    _attempt(connection, others[-1])
                driver(connection).execute("COMMIT")
        except BaseException as error:
            for write in others:
                write.error = error if isinstance(error, Exception) else outage("interrupted")
            raise
        finally:
            for write in others:
                write.woken.release()

    @contextlib.contextmanager
    def _file_locked(self, seconds: float) -> Iterator[None]:
        try:
            if not self._file_lock.acquire(seconds):
                raise outage(
                    f"another process has held {self.url.database}-lock for {seconds:g} s; "
                    "if it is suspended, as by Ctrl-Z, resume or end it"
                )
        except OSError as error:
            raise outage(error) from None
        try:
            yield
        finally:
            self._file_lock.release()

    def migrate(
        self, is_current: Callable[[Connection], bool], upgrade: Callable[[Connection], None]
    ) -> None:
        # Without the lock where it can be, so that a suspended writer keeps nobody from starting.
        with self._engine.connect() as own:
            modes = _pragma(own, "journal_mode"), _pragma(own, "auto_vacuum")
            if modes == ("wal", _AUTO_VACUUM_FULL) and is_current(own):
                return
        with self._file_locked(self.timeout * _MIGRATION_TIMEOUTS), self._engine.connect() as own:
            # With foreign keys on, a migration that rebuilds a table would empty its children.
            own.exec_driver_sql("PRAGMA foreign_keys=OFF")
            own.exec_driver_sql("BEGIN IMMEDIATE")
            upgrade(own)
            own.exec_driver_sql("COMMIT")
            # Last, because they rewrite the file, and a newer database must stay untouched.
            if _pragma(own, "auto_vacuum") != _AUTO_VACUUM_FULL:
                _turn_on_auto_vacuum(driver(own))
            own.exec_driver_sql("PRAGMA journal_mode=WAL")


@contextlib.contextmanager
def _borrow(pool: Pool) -> Iterator[Connection]:
    """A connection. What the block does not commit is rolled back."""
    try:
        connection = pool.take()
        try:
            yield connection
        finally:
            try:
                driver(connection).rollback()
            except Exception:
                discard(connection)
            else:
                pool.give_back(connection)
    except _OUTAGES as error:
        raise outage(error) from None


def _attempt(connection: Connection, write: _Write) -> None:
    """Note the work's result, or its error once its changes are undone."""
    assert write.work is not None
    driver(connection).execute("SAVEPOINT request")
    try:
        write.result = write.work(connection)
    except _OUTAGES:
        raise  # the whole transaction may be gone
    except Exception as error:
        driver(connection).execute("ROLLBACK TO request")
        write.error = error
    driver(connection).execute("RELEASE request")


def _turn_on_auto_vacuum(connection: sqlite3.Connection) -> None:
    """A file that has tables must be rewritten for it, once."""
    try:
        connection.execute("PRAGMA auto_vacuum=FULL")
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.OperationalError as error:  # no room for the copies; the next start retries
        log.warning("The database cannot give deleted space back until it is rewritten: %s", error)


def _pragma(connection: Connection, name: str) -> Any:
    return connection.exec_driver_sql(f"PRAGMA {name}").scalar()
