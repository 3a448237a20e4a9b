"""Heartbeats for the trials that this process holds."""

import os
import threading
import weakref
from collections.abc import Iterable

from asktell._errors import AskTellError
from asktell._transport import Transport, log
from asktell._trial import Trial, TrialKey

_BEATS_PER_LEASE = 3
# Bounds the harm when somebody else shortens the session's lease.
_LONGEST_INTERVAL = 20.0
_IDS_PER_BEAT = 1000


class Leases:
    """Renews one session's leases from a thread that lives only while some trial is held.

    Trials are held weakly: nobody will tell one that the program has dropped, so its lease should
    run out and free its share of the budget.
    """

    def __init__(self, transport: Transport, session_path: str, lease_seconds: float) -> None:
        self._transport = transport
        self._path = session_path
        self._lease_seconds = lease_seconds
        self._reset()

    def _reset(self) -> None:
        self._trials: weakref.WeakValueDictionary[TrialKey, Trial] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._beating = False
        self._process = os.getpid()

    def _own_lock(self) -> threading.Lock:
        if self._process != os.getpid():  # a fork copies neither the thread nor its duties
            self._reset()
        return self._lock

    def hold(self, trials: list[Trial]) -> None:
        with self._own_lock():
            for trial in trials:
                self._trials[trial._key] = trial
            if trials and not self._beating:
                self._beating = True
                threading.Thread(target=self._beat, name="asktell-heartbeat", daemon=True).start()

    def drop(self, keys: Iterable[TrialKey]) -> None:
        with self._own_lock():
            for key in keys:
                self._trials.pop(key, None)

    def held(self) -> list[TrialKey]:
        with self._own_lock():
            return list(self._trials)

    def set_duration(self, lease_seconds: float) -> None:
        if lease_seconds != self._lease_seconds:
            self._lease_seconds = lease_seconds
            self._wake.set()

    def _beat(self) -> None:
        while True:
            self._wake.wait(min(self._lease_seconds / _BEATS_PER_LEASE, _LONGEST_INTERVAL))
            self._wake.clear()
            with self._lock:
                keys = list(self._trials)
                if not keys:
                    self._beating = False
                    return
            try:
                for first in range(0, len(keys), _IDS_PER_BEAT):
                    self._renew(keys[first : first + _IDS_PER_BEAT])
            except AskTellError as error:
                # The next beat is the retry, and a result that outlives its lease is still kept.
                log.debug("a heartbeat failed: %s", error)

    def _renew(self, keys: list[TrialKey]) -> None:
        call, ids = self._transport.call, [key.id for key in keys]
        reply = call(
            "POST", f"{self._path}/heartbeat", {"trials": ids}, writes=False, retry_seconds=0
        )
        if lost := set(reply["lost"]):
            self.drop(key for key in keys if key.id in lost)
            self._lease_seconds = call("GET", self._path, retry_seconds=0)["lease_seconds"]
