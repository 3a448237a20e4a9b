"""A pool of threads for a server that may run inside a user's program."""

import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


class Threads(Executor):
    """Starts up to `most` threads as they are needed.

    ThreadPoolExecutor refuses work once the main thread has ended, though others may still call.
    """

    def __init__(self, most: int, name: str) -> None:
        self._most, self._name = most, name
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._unfinished = 0

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self.start(functools.partial(_fulfil, future, functools.partial(function, *args, **kwargs)))
        return future

    def start(self, job: Callable[[], None]) -> None:
        """For a job that raises nothing, and that nobody waits for."""
        with self._lock:
            if len(self._threads) <= self._unfinished and len(self._threads) < self._most:
                thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                thread.start()
                self._threads.append(thread)
            self._unfinished += 1
        self._jobs.put(job)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Finish the jobs that wait, and end the threads."""
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads if wait else ():
            thread.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # an idle thread keeps no result alive
            with self._lock:
                self._unfinished -= 1


def _fulfil(future: Future[Any], call: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
