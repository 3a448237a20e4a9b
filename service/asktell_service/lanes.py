"""Queues that each run in order, side by side on a few threads."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from asktell_service.errors import Unavailable

Work = TypeVar("Work")


class Lanes(Generic[Work]):
    """A waiting item holds no thread, so one busy lane cannot starve the others.

    `serve` gets an iterator over a lane's waiting items. It takes as many as it likes and
    settles their futures; the lane then goes to the back of the line.
    """

    def __init__(
        self, name: str, threads: int, serve: Callable[[Iterator[tuple[Work, Future[Any]]]], None]
    ) -> None:
        self._serve = serve
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._waiting: dict[Hashable, deque[tuple[Work, Future[Any]]]] = {}
        self._changed = threading.Condition(threading.Lock())
        self._closed = False

    def submit(self, lane: Hashable, work: Work) -> Future[Any]:
        future: Future[Any] = Future()
        with self._changed:
            if self._closed:
                raise Unavailable("the server is stopping")
            if lane not in self._waiting:
                self._threads.submit(self._take_turn, lane)
                self._waiting[lane] = deque()
            self._waiting[lane].append((work, future))
        return future

    def close(self) -> None:
        """Refuse new items, and finish those that wait."""
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._waiting)
        self._threads.shutdown()

    def _take_turn(self, lane: Hashable) -> None:
        with self._changed:
            queue = self._waiting[lane]
        try:
            self._serve(_drain(queue))
        finally:
            with self._changed:
                if queue:
                    self._threads.submit(self._take_turn, lane)
                else:
                    del self._waiting[lane]
                    self._changed.notify_all()


def _drain(queue: deque[tuple[Work, Future[Any]]]) -> Iterator[tuple[Work, Future[Any]]]:
    while queue:
        work, future = queue.popleft()
        if future.set_running_or_notify_cancel():
            yield work, future
