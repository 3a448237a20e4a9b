"""Queues that each run in order, side by side."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from asktell_service.errors import Unavailable
from asktell_service.threads import Threads

Work = TypeVar("Work")

_MOST_AT_ONCE = 256


class Lanes(Generic[Work]):
    """A lane has one thread while it has work, so a slow lane holds up no other.

    `serve` gets a lane's name and its waiting items, and answers as many as it likes from the
    first on, each with a result or an exception. If it raises, that answers them all.
    """

    def __init__(
        self, name: str, threads: int, serve: Callable[[str, Sequence[Work]], Sequence[Any]]
    ) -> None:
        self._serve = serve
        self._threads = Threads(threads, name)
        self._waiting: dict[str, list[tuple[Work, Future[Any]]]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, lane: str, work: Work) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._closed:
                raise Unavailable("the server is stopping")
            if lane not in self._waiting:
                self._threads.submit(self._run, lane)
                self._waiting[lane] = []
            self._waiting[lane].append((work, future))
        return future

    def close(self) -> None:
        """Refuse new items, and finish those that wait."""
        with self._lock:
            self._closed = True
        self._threads.shutdown()

    def _run(self, lane: str) -> None:
        answered: list[Any] = []
        while waiting := self._next(lane, len(answered)):
            try:
                answered = list(self._serve(lane, [work for work, _ in waiting]))
            except BaseException as error:
                if isinstance(error, Unavailable):  # each would wait out the same outage in turn
                    waiting = self._waiting[lane].copy()
                answered = [error] * len(waiting)
            for (_, future), answer in zip(waiting, answered, strict=False):
                if isinstance(answer, BaseException):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)

    def _next(self, lane: str, answered: int) -> list[tuple[Work, Future[Any]]]:
        with self._lock:
            queue = self._waiting[lane]
            del queue[:answered]
            if not queue:
                del self._waiting[lane]
            return queue[:_MOST_AT_ONCE]
