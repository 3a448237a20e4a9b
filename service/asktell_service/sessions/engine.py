"""Applies commands to sessions: each session's in order, on a thread of its own, under no lock."""

import asyncio
import contextlib
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from asktell_service.errors import Unavailable
from asktell_service.lanes import Lanes
from asktell_service.limits import Limits
from asktell_service.records import Receipt, Replay
from asktell_service.sessions.cache import Cache
from asktell_service.sessions.commands.session import Command
from asktell_service.sessions.heartbeats import Heartbeat, renew_leases
from asktell_service.sessions.reports import Reports, take_reports
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.sessions.turn import Answer, Request, Turn, is_overdue, stops_due
from asktell_service.store import changes, sessions
from asktell_service.store.changes import Stale
from asktell_service.store.database import Database

_LEAST_RESERVATION = 2.0  # seconds
_LONGEST_POLL = 0.01


class Engine:
    def __init__(self, database: Database, limits: Limits) -> None:
        self.database = database
        self.limits = limits
        self.cache = Cache()
        self._commands: Lanes[Request] = Lanes("asktell-session", limits.requests, self._serve)
        self._heartbeats: Lanes[tuple[Heartbeat, Replay | None]] = Lanes(
            "asktell-heartbeat", limits.requests, self._renew
        )
        self._reports: Lanes[Reports] = Lanes("asktell-report", limits.requests, self._take_reports)

    def close(self) -> None:
        self._reports.close()
        self._commands.close()
        self._heartbeats.close()

    def submit(self, name: str, command: Command, replay: Replay | None = None) -> Future[Receipt]:
        """The future gives the reply once the change is on disk."""
        future: Future[Receipt] = Future()
        self._commands.submit(name, Request(command, replay), future)
        return future

    async def apply(self, name: str, command: Command, replay: Replay | None) -> Receipt:
        """As `submit`, for a caller on the event loop."""
        future = asyncio.get_running_loop().create_future()
        self._commands.submit(name, Request(command, replay), future)
        return await future

    async def renew(self, name: str, beat: Heartbeat, replay: Replay | None) -> Receipt:
        """As `apply`, and never behind a step of the search."""
        future = asyncio.get_running_loop().create_future()
        self._heartbeats.submit(name, (beat, replay), future)
        return await future

    async def report(self, name: str, reports: Reports) -> Receipt:
        """As `renew`."""
        future = asyncio.get_running_loop().create_future()
        self._reports.submit(name, reports, future)
        return await future

    @contextlib.contextmanager
    def read(self, name: str) -> Iterator[Snapshot]:
        """One snapshot of a session, after ending any trial that has expired or been stopped."""
        for is_last in (False, True):
            with self.database.read() as connection:
                row, now = sessions.get(connection, name), self.database.now()
                entry = self.cache.current(connection, row)
                if is_last or not (is_overdue(row, now) or stops_due(connection, entry)):
                    yield Snapshot(connection, entry, now)
                    return
            self.submit(name, Command()).result()

    def _renew(self, name: str, beats: Sequence[tuple[Heartbeat, Replay | None]]) -> list[Answer]:
        return renew_leases(self.database, name, beats)

    def _take_reports(self, name: str, requests: Sequence[Reports]) -> list[Answer]:
        answers = take_reports(self.database, self.cache, self.limits, name, requests)
        if any(isinstance(answer, dict) and answer["stop"] for answer in answers):
            self.submit(name, Command())  # for the list of sessions, which looks for no stops
        return answers

    def _serve(self, name: str, requests: Sequence[Request]) -> list[Answer]:
        """Try from the cache, then from the database, then with the session reserved."""
        entry = self.cache.latest(name)
        if entry and entry.alone:
            turn = Turn(entry, requests, self.database.now(), self.limits)
            if not turn.needs_reading:
                with contextlib.suppress(Stale):
                    return self._play(turn, is_read=False)
        started = time.monotonic()
        with contextlib.suppress(Stale):
            return self._play(self._read(name, requests))
        seconds = _LEAST_RESERVATION + 3 * (time.monotonic() - started)
        deadline = time.monotonic() + self.database.timeout
        while time.monotonic() < deadline:
            if until := self._reserve(name, seconds):
                with contextlib.suppress(Stale):
                    return self._play(self._read(name, requests, until), until)
                seconds *= 2
            time.sleep(random.uniform(0, _LONGEST_POLL))
        raise Unavailable("another server is busy with this session; send the request again")

    def _read(self, name: str, requests: Sequence[Request], reserved: float = 0.0) -> Turn:
        with self.database.read() as connection:
            row, now = sessions.get(connection, name), self.database.now()
            if row.reserved_until > max(now, reserved):
                raise Stale
            turn = Turn(self.cache.current(connection, row), requests, now, self.limits)
            turn.read(connection)
        return turn

    def _play(self, turn: Turn, reserved: float = 0.0, is_read: bool = True) -> list[Answer]:
        changed = turn.play()
        refuses = any(isinstance(answer, Exception) for answer in turn.answers)
        if not is_read and (refuses or not (changed and changed.trials)):
            raise Stale  # only writing a trial confirms the cache, and a refusal may be a repeat
        if changed:
            changes.commit(self.database, changed, reserved)
        turn.finish(self.cache, changed)
        return turn.answers

    def _reserve(self, name: str, seconds: float) -> float | None:
        """Servers that compete for a session take turns, or a slow step could lose every race."""
        now = self.database.now()
        with self.database.read() as connection:
            if sessions.get(connection, name).reserved_until > now:
                return None
        taken = self.database.write(lambda c: sessions.reserve(c, name, now, now + seconds))
        return now + seconds if taken else None
