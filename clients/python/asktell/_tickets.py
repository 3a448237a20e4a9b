"""Which trials this process was given, so that a bare id can be told with its ticket."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable

from asktell._trial import TrialKey

_TOLD_REMEMBERED = 10_000


class Tickets:
    """The keys of all untold trials and of the latest told ones. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: dict[int, Counter[TrialKey]] = {}  # how many results each key still owes
        self._arrivals: dict[TrialKey, float] = {}  # of the untold
        self._told: deque[int] = deque()

    def add(self, keys: Iterable[TrialKey]) -> None:
        with self._lock:
            for key in keys:
                self._by_id[key.id] = self._by_id.get(key.id, Counter()) + Counter([key])
                self._arrivals[key] = time.monotonic()

    def mark_told(self, keys: Iterable[TrialKey]) -> None:
        with self._lock:
            for key in keys:
                if (owed := self._by_id.get(key.id)) and owed[key]:
                    owed[key] -= 1
                    self._arrivals.pop(key, None)
                    self._told.append(key.id)
            while len(self._told) > _TOLD_REMEMBERED:
                oldest = self._told.popleft()
                if oldest in self._by_id and not self._by_id[oldest].total():
                    del self._by_id[oldest]

    def age(self, key: TrialKey) -> float:
        """The seconds since an untold trial arrived; infinite for any other."""
        return time.monotonic() - self._arrivals.get(key, -math.inf)

    def is_untold(self, key: TrialKey) -> bool:
        with self._lock:
            return self._by_id.get(key.id, Counter())[key] > 0

    def keys_of(self, session_uid: str, trial_id: int) -> list[TrialKey]:
        """The trials that an id may mean, oldest first. There are several only after a restore."""
        with self._lock:
            return list(self._by_id.get(trial_id, ())) or [TrialKey(session_uid, trial_id, None)]
