"""Working on the parts of a table on several cores, in their order and with few held at once."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from asktell_kernels.clustering import thread_count

Part = TypeVar("Part")
Result = TypeVar("Result")

_MOST_THREADS = 16  # each holds a part and its copies, and more would only wait for the GIL


def in_parallel(work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    """`map`, for work that releases the GIL. It reads only as far ahead as it has threads."""
    threads = min(thread_count(), _MOST_THREADS)
    if threads == 1:
        yield from map(work, parts)
        return
    with ThreadPoolExecutor(threads, "asktell-table") as pool:
        started: collections.deque[Future[Result]] = collections.deque()
        for part in parts:
            started.append(pool.submit(work, part))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
