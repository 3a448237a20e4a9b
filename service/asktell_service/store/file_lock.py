"""A lock between processes, with a deadline."""

import contextlib
import os
import sys
import threading
import time
import weakref
from typing import BinaryIO

import portalocker
from portalocker import LockFlags

_AT_ONCE = LockFlags.EXCLUSIVE | LockFlags.NON_BLOCKING
_PATIENT = _AT_ONCE if sys.platform == "win32" else LockFlags.EXCLUSIVE  # its wait sleeps a second
_POLL_SECONDS = 0.001

_open_files: weakref.WeakSet[BinaryIO] = weakref.WeakSet()


class FileLock:
    """For one thread of a process at a time.

    Polling would starve behind a busy process, and the system's own wait has no deadline. So a
    helper thread does that wait, and lets go at once if nobody wants the lock any more.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: BinaryIO | None = None  # kept open: opening it takes a tenth of a small write
        self._changed = threading.Condition()
        self._waiting_since: float | None = None
        self._wanted = self._granted = False

    def acquire(self, seconds: float) -> bool:
        """False once others have kept it for `seconds`, counting earlier calls' waits too."""
        with self._changed:
            if self._waiting_since is None:
                if self._take(_AT_ONCE):
                    return True
                self._waiting_since = time.monotonic()
                threading.Thread(target=self._wait, name="asktell-lock", daemon=True).start()
            self._wanted = True
            try:
                left = self._waiting_since + seconds - time.monotonic()
                return self._changed.wait_for(lambda: self._granted, left)
            except BaseException:  # Ctrl-C
                if self._granted:
                    self.release()
                raise
            finally:
                self._wanted = self._granted = False

    def release(self) -> None:
        if self._file and not self._file.closed:
            portalocker.unlock(self._file)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _take(self, flags: LockFlags) -> bool:
        if self._file is None or self._file.closed:
            self._file = open(self._path, "ab", buffering=0)  # noqa: SIM115
            _open_files.add(self._file)
        try:
            portalocker.lock(self._file, flags)
        except portalocker.AlreadyLocked:
            return False
        except portalocker.LockException as error:
            raise OSError(f"cannot lock {self._path}: {error.strerror}") from None
        return True

    def _wait(self) -> None:
        held = False
        with contextlib.suppress(OSError):  # the next `acquire` meets the same error
            while not (held := self._take(_PATIENT)):
                time.sleep(_POLL_SECONDS)
        with self._changed:
            self._waiting_since, self._granted = None, held and self._wanted
            if held and not self._wanted:
                self.release()
            self._changed.notify()


def _close_inherited() -> None:
    """A forked child would keep a lock alive after its parent was killed while holding it."""
    for file in list(_open_files):
        file.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited)
