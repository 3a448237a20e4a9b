"""The places where `optimize` can run trials."""

import os
import queue
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import partial
from typing import Any, NamedTuple, Protocol

from asktell._errors import ObjectiveError
from asktell._reports import PipeLine, relay
from asktell._result import Entry, Result, entry
from asktell._task import ShippedTask, Task
from asktell._trial import Trial

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Pool(Protocol):
    size: int

    def submit(self, trial: Trial) -> Future[Entry]: ...

    def collect(self, future: Future[Entry], trial: Trial) -> Entry:
        """The result of a future that is done."""

    def close(self) -> None:
        """Abandon whatever still runs."""


def open_pool(task: Task, workers: int | None, processes: bool, executor: Any) -> Pool:
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    if hasattr(executor, "get_executor"):  # a Dask client, which would cache "pure" results
        executor = executor.get_executor(pure=False)
    if executor is not None:
        return _ExecutorPool(task, executor, workers or _size_of(executor), owned=False)
    workers = workers or 1
    if processes:
        if not threading.main_thread().is_alive():
            raise ObjectiveError(
                "Python's process pools take no work once the main thread has ended; "
                "join this thread there, or pass processes=False"
            )
        return _ProcessPool(task, workers)
    threads = _Threads(workers) if workers > 1 else _CallingThread()
    return _ExecutorPool(task, threads, workers, owned=True)


def _size_of(executor: Any) -> int:
    """No public attribute tells, so look where the standard library, loky and Dask keep it."""
    if dask := getattr(executor, "_client", None):
        return sum(dask.nthreads().values()) or 1
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1


class _CallingThread(Executor):
    """Keeps a lone worker where debuggers, Ctrl-C and graphics contexts expect it."""

    def submit(self, function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future


class _Threads(Executor):
    """Unlike ThreadPoolExecutor, it takes work after the main thread has ended."""

    def __init__(self, size: int) -> None:
        self._size, self._started = size, 0
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Any] | None] = queue.SimpleQueue()

    def submit(self, function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        if self._started < self._size:
            self._started += 1
            threading.Thread(target=self._work, name="asktell-worker").start()
        self._jobs.put((future, partial(function, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        for future, job in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)


class _ExecutorPool:
    def __init__(self, task: Task, executor: Executor, size: int, *, owned: bool) -> None:
        self.size = size
        self._task = task
        self._executor = executor
        self._owned = owned

    def submit(self, trial: Trial) -> Future[Entry]:
        # As an argument, Dask would take the trial apart in search of futures.
        return self._executor.submit(partial(self._task, trial))

    def collect(self, future: Future[Entry], trial: Trial) -> Entry:
        if future.cancelled():
            raise ObjectiveError(f"the executor cancelled trial {trial.id}")
        error = future.exception()
        if isinstance(error, BrokenExecutor):  # takes every trial with it, so none is to blame
            raise ObjectiveError(f"the executor broke: {error}") from error
        if isinstance(error, Exception) and not isinstance(error, ObjectiveError):
            return entry(trial._key, Result(error=error))
        return future.result()

    def close(self) -> None:
        if self._owned:
            self._executor.shutdown(wait=False)


class _Worker(NamedTuple):
    executor: Any
    pipe: Any  # its end of the pipe for reports, if the session takes any

    def shutdown(self, kill_workers: bool = False) -> None:
        self.executor.shutdown(kill_workers=kill_workers)
        if self.pipe:
            self.pipe.close()


class _ProcessPool:
    """One loky executor for each worker: a shared one would lose all its trials to one crash."""

    def __init__(self, task: Task, size: int) -> None:
        self.size = size
        self._pickled = task.pickled
        self._idle: list[_Worker] = []
        self._busy: dict[Future[Entry], _Worker] = {}

    def submit(self, trial: Trial) -> Future[Entry]:
        worker = self._idle.pop() if self._idle else self._start_worker(trial)
        try:
            future: Future[Entry] = worker.executor.submit(_run_in_worker, trial)
        except BrokenExecutor:  # it died while idle
            worker.shutdown()
            return self.submit(trial)
        self._busy[future] = worker
        return future

    def collect(self, future: Future[Entry], trial: Trial) -> Entry:
        worker = self._busy.pop(future)
        error = future.exception()
        if isinstance(error, BrokenExecutor):
            worker.shutdown()
            exit_code = str(error).partition("exit codes of the workers are ")[2].split("\n")[0]
            return entry(trial._key, Result(error=f"the worker process died {exit_code}".strip()))
        self._idle.append(worker)
        return future.result()

    def close(self) -> None:
        for worker in self._busy.values():
            worker.shutdown(kill_workers=True)
        for worker in self._idle:
            worker.shutdown()

    def _start_worker(self, trial: Trial) -> _Worker:
        from multiprocessing import Pipe

        import loky

        pipe = None
        if trial._reporter:  # through this process, which alone may be able to reach the session
            ours, pipe = Pipe()
            line = trial._reporter.line
            threading.Thread(target=relay, args=(ours, line), daemon=True).start()
        # Each worker's numerical libraries would otherwise start a thread for every core.
        share = str(max(1, loky.cpu_count() // self.size))
        executor = loky.ProcessPoolExecutor(
            max_workers=1,
            initializer=_set_up_worker,
            initargs=(self._pickled, os.getpid(), pipe),
            env={name: os.environ.get(name, share) for name in _THREAD_VARIABLES},
        )
        return _Worker(executor, pipe)


_worker_task: ShippedTask
_worker_line: PipeLine


def _set_up_worker(pickled: bytes, parent: int, pipe: Any) -> None:
    global _worker_task, _worker_line
    _worker_task, _worker_line = ShippedTask(pickled), PipeLine(pipe)
    # Ctrl-C is the parent's to handle. Programs started from here would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda *_: None)
    if os.name == "posix":
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _run_in_worker(trial: Trial) -> Entry:
    if trial._reporter:
        trial._reporter.line = _worker_line
    return _worker_task(trial)
