"""Our own thread pool. Numba's `parallel=True` aborts when several threads call it at once."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any

import numpy as np

from asktell_kernels._compile import intrinsic

_count: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    return _count.get() or _default_count()


@functools.cache
def _default_count() -> int:
    import numba

    return int(numba.config.NUMBA_NUM_THREADS)


@contextlib.contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Run the kernels that this thread calls on `count` threads."""
    token = _count.set(count)
    try:
        yield
    finally:
        _count.reset(token)


def run_spans(work: Callable[[int, int], object], total: int, grain: int) -> None:
    """Call `work(start, stop)` on spans that cover `range(total)`, one span a thread.

    Spans start on multiples of `grain`. A reduction that keeps one partial result per grain
    therefore gives the same bits at any thread count.
    """
    grains = -(-total // grain)
    threads = min(thread_count(), grains)
    if threads <= 1:
        work(0, total)
        return
    edges = [min(total, grains * i // threads * grain) for i in range(threads + 1)]
    pool = _pool(os.getpid(), max(thread_count(), _default_count()))
    others = [pool.submit(work, edges[i], edges[i + 1]) for i in range(1, threads)]
    try:
        work(edges[0], edges[1])
    finally:
        wait(others)
    for other in others:
        other.result()


def run_queue(work: Callable[[np.ndarray], object], threads: int) -> None:
    """Call `work(queue)` on up to `threads` threads. Its kernel takes parts with `claim(queue)`."""
    queue = np.zeros(1, np.intp)
    run_spans(lambda start, stop: work(queue), threads, 1)


@intrinsic
def claim(typing: Any, queue: Any) -> Any:
    """The number of the next part that no thread has taken."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = context.make_array(queue)(context, builder, args[0]).data
        return builder.atomic_rmw("add", counter, counter.type.pointee(1), "monotonic")

    return queue.dtype(queue), emit


@functools.cache
def _pool(pid: int, size: int) -> ThreadPoolExecutor:
    """One pool per process id, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(size, thread_name_prefix="asktell-kernel")
