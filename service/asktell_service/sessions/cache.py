"""Decoded sessions, kept so that a request need not read and rebuild them."""

import threading
from typing import NamedTuple

from cachetools import LRUCache
from sqlalchemy import Connection

from asktell_service.limits import MIB
from asktell_service.optimizers.state import State
from asktell_service.sessions.setup import Setup
from asktell_service.store import sessions
from asktell_service.store.sessions import SessionRow

_CAPACITY = 512 * MIB
_SMALLEST_ENTRY = 2 * MIB  # which makes it 256 sessions at most


class _Entry(NamedTuple):
    uid: str
    setup: Setup
    version: int | None = None
    state: State | None = None


class Cache:
    """A state is used only while the database shows its version.

    Versions are random, so a state whose commit failed matches no row and is never used, while the
    next request of a shared commit can already build on it.
    """

    def __init__(self) -> None:
        self._entries: LRUCache[str | None, _Entry] = LRUCache(_CAPACITY, getsizeof=_size)
        self._lock = threading.Lock()

    def guess(self, name: str) -> Setup | None:
        """The setup that this name last had."""
        with self._lock:
            entry = self._entries.get(name)
        return entry.setup if entry else None

    def setup(self, connection: Connection, row: SessionRow) -> Setup:
        return self._entry(connection, row).setup

    def load(self, connection: Connection, row: SessionRow) -> tuple[Setup, State]:
        """The state is the caller's own to change."""
        entry = self._entry(connection, row)
        if entry.state is None or entry.version != row.version:
            return entry.setup, State(sessions.parts(connection, row.id))
        return entry.setup, entry.state.copy()

    def keep(self, row: SessionRow, setup: Setup, state: State) -> None:
        with self._lock:
            self._entries[row.name] = _Entry(row.uid, setup, row.version, state)

    def forget(self, name: str) -> None:
        with self._lock:
            self._entries.pop(name, None)

    def _entry(self, connection: Connection, row: SessionRow) -> _Entry:
        with self._lock:
            entry = self._entries.get(row.name)
        if entry is None or entry.uid != row.uid:
            entry = _Entry(row.uid, Setup.from_json(*sessions.definition(connection, row.id)))
            with self._lock:
                self._entries[row.name] = entry
        return entry


def _size(entry: _Entry) -> int:
    return min(max(entry.setup.state_bytes, _SMALLEST_ENTRY), _CAPACITY)
