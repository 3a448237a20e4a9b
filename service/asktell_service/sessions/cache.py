"""Sessions as this process last saw them, kept so that a request need not read and rebuild them."""

import threading
from typing import NamedTuple

from cachetools import LRUCache
from sqlalchemy import Connection

from asktell_service.limits import MIB
from asktell_service.optimizers.state import State
from asktell_service.records import SessionRow, Trial
from asktell_service.sessions.setup import Setup
from asktell_service.store import sessions

_CAPACITY = 512 * MIB
_SMALLEST_ENTRY = MIB // 2  # which makes it 1,024 sessions at most
_BYTES_A_NUMBER = 200  # of a space
_BYTES_A_TRIAL = 1_000  # beside its vectors
_MOST_LEASED_BYTES = 32 * MIB


class Entry(NamedTuple):
    """Holds only while the database shows the row's version."""

    row: SessionRow
    setup: Setup
    state: State | None  # None if nothing has needed it yet
    leased: dict[int, Trial]  # some or all pending trials; only the session's lane touches it
    alone: bool = False  # no other server changed the session between our last two changes


class Cache:
    def __init__(self) -> None:
        self._entries: LRUCache[str | None, Entry] = LRUCache(_CAPACITY, getsizeof=_size)
        self._lock = threading.Lock()

    def latest(self, name: str | None) -> Entry | None:
        with self._lock:
            return self._entries.get(name)

    def current(self, connection: Connection, row: SessionRow) -> Entry:
        """The entry for a row that was just read. It has no state if the cached one is older."""
        entry = self.latest(row.name)
        if entry is None or entry.row.uid != row.uid:
            entry = Entry(row, Setup.from_json(*sessions.definition(connection, row.id)), None, {})
            self.keep(entry)
        elif entry.row.version != row.version or entry.row.id != row.id:
            return Entry(row, entry.setup, None, {})
        return entry._replace(row=row, alone=entry.state is not None)

    def keep(self, entry: Entry) -> None:
        if _leased_bytes(entry) > _MOST_LEASED_BYTES:
            entry.leased.clear()
        with self._lock:
            self._entries[entry.row.name] = entry

    def forget(self, name: str) -> None:
        with self._lock:
            self._entries.pop(name, None)


def _leased_bytes(entry: Entry) -> int:
    return len(entry.leased) * (_BYTES_A_TRIAL + 16 * entry.setup.space.width)


def _size(entry: Entry) -> int:
    if entry.state is None:  # so a read need not build the search, which runs kernels
        size = _BYTES_A_NUMBER * entry.setup.space.width
    else:
        size = entry.setup.search.state_bytes(entry.row.pending)
    return min(max(size + _leased_bytes(entry), _SMALLEST_ENTRY), _CAPACITY)
