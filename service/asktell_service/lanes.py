"""Queues that each run in order, side by side."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from asktell_service.errors import Unavailable

Work = TypeVar("Work")
Waiter = Future[Any] | asyncio.Future[Any]

_MOST_AT_ONCE = 256


class Lanes(Generic[Work]):
    """A lane has one thread while it has work, so a slow lane holds up no other.

    `serve` gets a lane's name and its waiting items, and answers as many as it likes from the
    first on, each with a result or an exception. If it raises, that answers them all.

    The threads are its own. ThreadPoolExecutor refuses work once the main thread has ended, though
    other threads of a program that holds the server may still call.
    """

    def __init__(
        self, name: str, threads: int, serve: Callable[[str, Sequence[Work]], Sequence[Any]]
    ) -> None:
        self._name, self._most_threads, self._serve = name, threads, serve
        self._threads: list[threading.Thread] = []
        self._unserved: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # None ends a thread
        self._waiting: dict[str, list[tuple[Work, Waiter]]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, lane: str, work: Work, waiter: Waiter) -> None:
        """`waiter` gets the answer. All of asyncio's must belong to one loop."""
        with self._lock:
            if self._closed:
                raise Unavailable("the server is stopping")
            if lane not in self._waiting:
                if len(self._threads) < min(len(self._waiting) + 1, self._most_threads):
                    thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                    thread.start()
                    self._threads.append(thread)
                self._waiting[lane] = []
                self._unserved.put(lane)
            self._waiting[lane].append((work, waiter))

    def close(self) -> None:
        """Refuse new items, and finish those that wait."""
        with self._lock:
            self._closed = True
        for _ in self._threads:
            self._unserved.put(None)
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        for lane in iter(self._unserved.get, None):
            self._run(lane)

    def _run(self, lane: str) -> None:
        waiting = self._next(lane, 0)
        while waiting:
            try:
                answers = self._serve(lane, [work for work, _ in waiting])
            except BaseException as error:
                if isinstance(error, Unavailable):  # each would wait out the same outage in turn
                    waiting = self._waiting[lane].copy()
                answers = [error] * len(waiting)
            answered = [(each[1], answer) for each, answer in zip(waiting, answers, strict=False)]
            waiting = self._next(lane, len(answered))
            _deliver(answered)

    def _next(self, lane: str, answered: int) -> list[tuple[Work, Waiter]]:
        with self._lock:
            waiting = self._waiting[lane]
            del waiting[:answered]
            if not waiting:
                del self._waiting[lane]
            return waiting[:_MOST_AT_ONCE]


def _deliver(answered: list[tuple[Waiter, Any]]) -> None:
    """The event loop is woken once for them all."""
    _settle([each for each in answered if isinstance(each[0], Future)])
    on_loop: list[tuple[Any, Any]] = [each for each in answered if not isinstance(each[0], Future)]
    if on_loop:
        with contextlib.suppress(RuntimeError):  # the loop has closed, and nobody waits
            on_loop[0][0].get_loop().call_soon_threadsafe(_settle, on_loop)


def _settle(answered: list[tuple[Waiter, Any]]) -> None:
    for waiter, answer in answered:
        if waiter.cancelled():
            continue
        if isinstance(answer, BaseException):
            waiter.set_exception(answer)
        else:
            waiter.set_result(answer)
