"""A lock between processes, with a deadline."""

import contextlib
import threading
import time

import locket


class FileLock:
    """For one thread of a process at a time.

    Polling would starve behind a busy process, and the system's own wait has no deadline. So a
    helper thread does that wait, and lets go at once if nobody wants the lock any more.
    """

    def __init__(self, path: str) -> None:
        self._at_once = locket.lock_file(path, timeout=0, retry_period=0)
        self._patient = locket.lock_file(path, retry_period=0.001)  # Windows can only poll
        self._changed = threading.Condition()
        self._waiting_since: float | None = None
        self._wanted = self._granted = False

    def acquire(self, seconds: float) -> bool:
        """False once others have kept it for `seconds`, counting earlier calls' waits too."""
        with contextlib.suppress(locket.LockError):
            self._at_once.acquire()
            return True
        with self._changed:
            if self._waiting_since is None:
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
        self._patient.release()

    def _wait(self) -> None:
        held = False
        with contextlib.suppress(OSError):  # the next `acquire` meets the same error
            self._patient.acquire()
            held = True
        with self._changed:
            self._waiting_since, self._granted = None, held and self._wanted
            if held and not self._wanted:
                self.release()
            self._changed.notify()
