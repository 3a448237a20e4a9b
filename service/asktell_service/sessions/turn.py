"""One turn of a session: fetch what the waiting commands need, apply them, and save once."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from asktell_service.limits import Limits
from asktell_service.optimizers.state import State
from asktell_service.records import Receipt, Replay, SessionRow, Stop, new_version
from asktell_service.sessions.cache import Cache, Entry
from asktell_service.sessions.commands.ask import Ask, handed_out, most_at_once, with_params
from asktell_service.sessions.commands.leases import Expire
from asktell_service.sessions.commands.session import Command, Session, shows_pending
from asktell_service.sessions.commands.status import note_progress
from asktell_service.sessions.commands.stops import StopTrials
from asktell_service.sessions.commands.tell import Tell, trade
from asktell_service.store import curves, replays, sessions, trials
from asktell_service.store.changes import Changes

# A turn takes no further command once it has reached either of these.
_SECONDS = 0.05
_NUMBERS = 1_000_000
_TRIALS_A_STEP = 256  # so that the first of many requests does not wait long for the rest
_NARROWEST_CAPPED = 1_000  # numbers; narrower trials keep their vectors under any cap


class Request(NamedTuple):
    command: Command
    replay: Replay | None = None


Answer = Receipt | Exception


class Turn:
    """Answers some of the requests, from the first on. They hold once `changes` is saved."""

    def __init__(
        self, entry: Entry, requests: Sequence[Request], now: float, limits: Limits
    ) -> None:
        self.entry = entry
        self.answers: list[Answer] = []
        self._now, self._limits = now, limits
        self._requests = _within_budget(requests, entry.setup.space.width)
        self._due: list[Command] = []  # stops and expiries, which come before any request
        self._known: dict[bytes, tuple[bytes, Receipt]] = {}  # by key: a fingerprint, a receipt
        self._receipts: dict[Replay, Receipt] = {}
        self._fetched: list[int] = []

    @property
    def needs_reading(self) -> bool:
        """Otherwise it may assume that the cache is current and that no request is a repeat."""
        row, leased = self.entry.row, self.entry.leased
        return (
            is_overdue(row, self._now)
            or self.entry.setup.definition.early_stopping is not None
            or self._lacks_pending()
            or any(each not in leased for each in self._named())
        )

    def read(self, connection: Connection) -> None:
        row, setup, state, leased, _ = self.entry
        if state is None:
            self.entry = self.entry._replace(state=State(sessions.parts(connection, row.id)))
        has_room = self._plan_stops(stops_due(connection, self.entry), setup.space.width)
        if has_room and is_overdue(row, self._now):
            self._plan_expiry(trials.leases(connection, row.id), setup.space.width)
        wanted = set(self._named())
        if self._lacks_pending():
            wanted.update(trials.leases(connection, row.id))
        for _, replay in self._requests:
            if replay and (found := replays.stored(connection, replay.key)):
                self._known[replay.key] = found
                wanted.update(handed_out(found[1]))
        fetched = trials.by_id(connection, row.id, wanted - leased.keys())
        self._fetched = list(fetched)
        leased.update(fetched)

    def play(self) -> Changes | None:
        """None if there is nothing to save."""
        row, setup, state, leased, _ = self.entry
        assert state is not None
        session = Session(row, setup, state, self._now, self._limits, leased)
        closes_at = time.monotonic() + _SECONDS
        try:
            for command in self._due:
                command.apply(session := session.copy())
            most = len(self._requests)
            while most and (group := self._next_group(most)):
                try:
                    session = self._answer(session, group)
                except Exception as error:
                    if len(group) > 1:  # halves find the one that is refused
                        most = len(group) // 2
                        continue
                    self.answers.append(error)
                most = len(self._requests) if time.monotonic() < closes_at else 0
        finally:
            for each in self._fetched:
                if leased[each].status != "pending":
                    del leased[each]
        self._session = session
        return changes_of(row, session, self._receipts)

    def finish(self, cache: Cache, changes: Changes | None) -> None:
        """Remember the session as it was saved."""
        session, leased = self._session, self.entry.leased
        for trial in session.changed.values():
            if trial.status == "pending":
                leased[trial.id] = trial
            else:
                leased.pop(trial.id, None)
        row = changes.after if changes else self.entry.row
        cache.keep(Entry(row, session.setup, session.state.saved(), leased, self.entry.alone))

    def _next_group(self, most: int) -> Sequence[Request]:
        """The next request; or as many new asks and tells as may share a step of the search."""
        waiting = self._requests[len(self.answers) :][:most]
        size, keys = 0, set()
        for count, (command, replay) in enumerate(waiting if len(waiting) > 1 else ()):
            size += command.size
            is_repeat = replay and (replay.key in keys or replay.key in self._known)
            if is_repeat or size > _TRIALS_A_STEP or type(command) not in (Ask, Tell):
                return waiting[: max(count, 1)]
            keys.add(replay and replay.key)
        return waiting

    def _answer(self, session: Session, group: Sequence[Request]) -> Session:
        """Answer all of the group, or raise and change nothing."""
        command, replay = group[0]
        if replay and replay.key in self._known:
            receipt = replays.receipt_for(replay, *self._known[replay.key])
            self.answers.append(with_params(session, receipt))
            return session
        after = session.copy()
        commands: list[Any] = [request.command for request in group]
        receipts = trade(after, commands) if len(group) > 1 else [command.apply(after)]
        self.answers += [with_params(after, receipt) for receipt in receipts]
        for (_, replay), receipt in zip(group, receipts, strict=True):
            if replay:
                self._receipts[replay] = receipt
                self._known[replay.key] = replay.fingerprint, receipt
        return after

    def _plan_stops(self, stops: dict[int, Stop], width: int) -> bool:
        """False if there are more than one turn may hold: all else then waits for the next."""
        ids = list(stops)[: max(1, _NUMBERS // width)]
        if ids:
            self._due.append(StopTrials({each: stops[each] for each in ids}))
        if len(ids) < len(stops):
            self._requests = []
        return len(ids) == len(stops)

    def _plan_expiry(self, leases: dict[int, float], width: int) -> None:
        """If more have run out than one turn may hold, the requests wait for the next."""
        ended = sorted(each for each, end in leases.items() if end <= self._now)
        ids = ended[: max(1, _NUMBERS // width)]
        others = (leases[each] for each in leases.keys() - ids)
        self._due.append(Expire(ids, min(others, default=None)))
        if len(ids) < len(ended):
            self._requests = []

    def _named(self) -> list[int]:
        """A command that names more trials than it may is refused without them."""
        most, _ = most_at_once(self.entry.setup, self._limits)
        lists = [request.command.named for request in self._requests]
        named = [each for ids in lists if len(ids) <= most for each in ids]
        return [*named, *(each for command in self._due for each in command.named)]

    def _lacks_pending(self) -> bool:
        row, setup, _, leased, _ = self.entry
        return len(leased) < row.pending and shows_pending(setup, row.pending - len(self._named()))


def is_overdue(row: SessionRow, now: float) -> bool:
    return row.next_expiry is not None and row.next_expiry <= now


def stops_due(connection: Connection, entry: Entry) -> dict[int, Stop]:
    if entry.setup.definition.early_stopping and entry.row.pending:
        return curves.stops_due(connection, entry.row.id)
    return {}


def changes_of(
    before: SessionRow, session: Session, receipts: dict[Replay, Receipt]
) -> Changes | None:
    parts = session.state.changes()
    is_changed = parts or session.changed or session.row != before
    if not (is_changed or receipts or before.reserved_until):
        return None
    row = session.row = session.row.copy()
    row.reserved_until = 0.0
    if is_changed:
        row.version, row.updated_at = new_version(), session.now
    if parts:
        note_progress(session)
    changed = [session.changed[each] for each in sorted(session.changed)]
    cap, width = session.limits.kept_vector_bytes, session.setup.space.width
    kept = max(1, cap // (8 * width)) if cap and width >= _NARROWEST_CAPPED else None
    return Changes(before, row, parts, changed, receipts, kept)


def _within_budget(requests: Sequence[Request], width: int) -> Sequence[Request]:
    numbers = 0
    for count, request in enumerate(requests):
        numbers += request.command.size * width
        if count and numbers > _NUMBERS:
            return requests[:count]
    return requests
