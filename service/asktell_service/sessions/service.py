"""Runs each request on a session as one transaction: lock, work, write, commit."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection

from asktell_service.lanes import Lanes
from asktell_service.limits import Limits
from asktell_service.sessions.cache import Cache
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.leases import expire_leases
from asktell_service.store import replays, sessions
from asktell_service.store.database import Database
from asktell_service.store.replays import Receipt, Replay
from asktell_service.store.sessions import SessionRow

T = TypeVar("T")

# Past any of these a step takes milliseconds, and computes outside the write lock.
_HEAVY_STATE_BYTES = 2**19
_HEAVY_TRIALS = 200
_HEAVY_NUMBERS = 50_000
_HEAVY_THREADS = 8
_TRIES_OUTSIDE_THE_LOCK = 3


class Change(NamedTuple):
    name: str
    # Changes the draft and says what it did, in JSON. A repeat of the request gets that receipt.
    operation: Callable[[Draft], Receipt]
    replay: Replay | None = None
    trials: int = 1  # about how many it touches
    # Makes the reply, adding what is too large to keep in a receipt.
    present: Callable[[Draft, Receipt], Receipt] = lambda _, receipt: receipt


class _Plan(NamedTuple):
    draft: Draft
    version: int  # that the draft started from
    receipt: Receipt | None  # None for a repeat, which writes nothing
    reply: Receipt


class Sessions:
    def __init__(self, database: Database, limits: Limits) -> None:
        self.database = database
        self.limits = limits
        self.cache = Cache()
        self._heavy: Lanes[Change] = Lanes("asktell-heavy", _HEAVY_THREADS, self._serve_heavy)

    def close(self) -> None:
        self._heavy.close()

    def submit(self, change: Change) -> Future[Receipt]:
        """The future gives the reply once the change is on disk."""
        if self._is_heavy(change):
            return self._heavy.submit(change.name, change)
        return self.database.submit(lambda locked: self._apply(locked, change), change.name)

    def view(self, name: str, look: Callable[[Draft], T]) -> T:
        """Look at one snapshot of a session, after ending any lease that has run out."""
        with self.database.read() as connection:
            draft = self.draft(connection, sessions.get(connection, name))
            if draft.row.next_expiry is None or draft.row.next_expiry > draft.now:
                return look(draft)
        self.submit(Change(name, lambda _: {})).result()
        with self.database.read() as connection:
            return look(self.draft(connection, sessions.get(connection, name)))

    def draft(self, connection: Connection, row: SessionRow) -> Draft:
        setup, state = self.cache.load(connection, row)
        return Draft(connection, row, setup, state, self.database.now(connection), self.limits)

    def _is_heavy(self, change: Change) -> bool:
        setup = self.cache.guess(change.name)
        return (
            setup is None
            or setup.state_bytes > _HEAVY_STATE_BYTES
            or change.trials > _HEAVY_TRIALS
            or change.trials * setup.space.numbers > _HEAVY_NUMBERS
        )

    def _apply(self, connection: Connection, change: Change, plan: _Plan | None = None) -> Any:
        """Commit a plan, or make one under the lock. None if the plan has gone out of date."""
        row = sessions.get(connection, change.name, lock=True)
        if plan is None:
            plan = self._plan(connection, row, change)
        elif plan.version != row.version or replays.find(connection, change.replay) is not None:
            return None
        if plan.receipt is not None:
            with self.database.in_one_trip(connection):
                plan.draft.save(connection)
                replays.record(connection, change.replay, plan.receipt, plan.draft.now)
            self.cache.keep(plan.draft.row, plan.draft.setup, plan.draft.state)
        return plan.reply

    def _plan(self, connection: Connection, row: SessionRow, change: Change) -> _Plan:
        version, draft = row.version, self.draft(connection, row)
        recorded = replays.find(connection, change.replay)
        if recorded is not None:
            return _Plan(draft, version, None, change.present(draft, recorded))
        expire_leases(draft)
        receipt = change.operation(draft)
        return _Plan(draft, version, receipt, change.present(draft, receipt))

    def _serve_heavy(self, waiting: Iterator[tuple[Change, Future[Any]]]) -> None:
        for change, future in waiting:
            try:
                future.set_result(self._compute_then_commit(change))
            except BaseException as error:
                future.set_exception(error)
            return  # other sessions' turn

    def _compute_then_commit(self, change: Change) -> Receipt:
        for _ in range(_TRIES_OUTSIDE_THE_LOCK):
            with self.database.read() as connection:
                plan = self._plan(connection, sessions.get(connection, change.name), change)
            if plan.receipt is None:
                return plan.reply
            if (reply := self._commit(change, plan)) is not None:
                return reply
        return self._commit(change, None)  # other servers keep getting there first

    def _commit(self, change: Change, plan: _Plan | None) -> Any:
        """In a commit of its own on PostgreSQL, which keeps other sessions from waiting for it."""
        return self.database.write(lambda locked: self._apply(locked, change, plan))
