"""K-means' rows as chunks on a Dask cluster. Only centres and totals travel, until the labels."""

import contextlib
import functools
import itertools
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from distributed import Client, KilledWorker, Scheduler

from asktell_kernels.clustering import CpuRows, Method, Tally, greatest, locate
from asktell_service.clustering.fitting.distributed_chunk import Call, Chunk, Loader, load
from asktell_service.errors import Invalid, Unavailable

CONNECT_SECONDS = 10.0
NO_WORKER_SECONDS = 60.0
_POLL_SECONDS = 1.0


@contextlib.contextmanager
def open_dask_rows(address: str, loaders: Sequence[Loader]) -> Iterator["DaskRows"]:
    """Rows that tasks load, so that Dask loads a dead worker's chunks again."""
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Unavailable(f"the Dask scheduler at {address} cannot be reached") from error
    with contextlib.closing(client):
        yield DaskRows(client, loaders)


class DaskRows:
    """`Rows` whose every call goes to the chunks, and whose results are merged in their order."""

    def __init__(self, client: Client, loaders: Sequence[Loader]) -> None:
        self._client = client
        self._gatherer = ThreadPoolExecutor(1, "asktell-dask")  # ends when the client closes
        self._numbers = itertools.count(1)
        self._assigned: list[Call] = []  # what the labels depend on
        self._measured: list[Call] = []  # what the distances depend on
        self._totals = np.zeros(0)  # of each chunk's distances

        chunks = self._map(load, list(loaders))
        found = zip(chunks, self._gather(self._map(Chunk.describe, chunks)), strict=True)
        filled = [(chunk, shape, dtype) for chunk, (shape, dtype) in found if shape[0]]
        if not filled:
            raise Invalid("there are no rows to cluster")
        self._chunks, shapes, dtypes = map(list, zip(*filled, strict=True))
        if len(set(dtypes)) > 1:
            self._chunks = self._map(Chunk.widened, self._chunks)
        self._starts = np.cumsum([0, *(shape[0] for shape in shapes)])
        self.shape: tuple[int, int] = int(self._starts[-1]), shapes[0][1]
        self.dtype: np.dtype[Any] = np.result_type(*set(dtypes))

    def take(self, indices: np.ndarray) -> np.ndarray:
        owners = self._starts.searchsorted(indices, side="right") - 1
        return self._ask_owners("take", owners, indices - self._starts[owners])

    def subset(self, indices: np.ndarray) -> CpuRows:
        return CpuRows(self.take(indices))

    def assign(self, centers: np.ndarray, method: Method) -> Tally:
        call = self._call("assign", centers.copy(), method)
        self._measured = []
        changed, counts, sums, mins, maxs = zip(*self._ask_all(call), strict=True)
        self._assigned = [call]
        if method == "boxes":
            return Tally(sum(changed), _total(counts), None, np.min(mins, 0), np.max(maxs, 0))
        return Tally(sum(changed), _total(counts), _total(sums))

    def labels(self) -> np.ndarray:
        return np.concatenate(self._ask_all(self._call("labels")))

    def measure(self, centers: np.ndarray) -> np.ndarray:
        call = self._call("measure", centers.copy())
        self._measured = []
        totals = self._ask_all(call)
        self._measured = [call]
        return _total(totals)

    def approach(self, center: np.ndarray, first: bool) -> float:
        call = self._call("approach", center.copy(), first)
        if first:
            self._measured = []
        self._totals = np.array(self._ask_all(call))
        self._measured.append(call)
        return float(self._totals.sum())

    def costs(self, candidates: np.ndarray) -> np.ndarray:
        return _total(self._ask_all(self._call("costs", candidates)))

    def draw(self, targets: np.ndarray) -> np.ndarray:
        owners, rests = map(np.array, zip(*(locate(self._totals, t) for t in targets), strict=True))
        return self._starts[owners] + self._ask_owners("draw", owners, rests)

    def farthest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        found = self._ask_all(self._call("farthest", count))
        rows = np.concatenate([self._starts[i] + local for i, (local, _) in enumerate(found)])
        distances = np.concatenate([distances for _, distances in found])
        best = greatest(distances, count)
        return rows[best], distances[best]

    def utilities(self, centers: np.ndarray) -> np.ndarray:
        return _total(self._ask_all(self._call("utilities", centers)))

    def _call(self, method: str, *args: Any) -> Call:
        return Call(next(self._numbers), method, args)

    def _task(self, call: Call) -> Any:
        return functools.partial(Chunk.run, history=[*self._assigned, *self._measured], call=call)

    def _ask_all(self, call: Call) -> list[Any]:
        return self._gather(self._map(self._task(call), self._chunks))

    def _ask_owners(self, method: str, owners: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Send each item to the chunk that owns it, and return the answers in the items' order."""
        futures = []
        for owner in np.unique(owners):
            task = self._task(self._call(method, items[owners == owner]))
            futures += self._map(task, [self._chunks[owner]])
        answers = np.concatenate(self._gather(futures))
        return answers[np.argsort(np.argsort(owners, kind="stable"))]

    def _map(self, function: Any, items: list[Any]) -> list[Any]:
        if self._client.status != "running":
            raise Unavailable("the connection to the Dask scheduler was lost")
        return self._client.map(function, items, pure=False)

    def _gather(self, futures: list[Any]) -> list[Any]:
        try:
            return self._watch(self._gatherer.submit(self._client.gather, futures))
        except KilledWorker as error:
            raise Unavailable(
                "Dask's workers keep dying on this data; they may lack memory"
            ) from error
        except ImportError as error:
            raise Invalid(
                f"Dask's workers need this server's release of asktell: {error}"
            ) from error
        except RuntimeError as error:
            if "deserialization of the task graph" not in str(error):
                raise
            raise Invalid(
                "Dask's scheduler could not load the tasks: like the workers, it needs this "
                "server's release of asktell"
            ) from error
        except (FileNotFoundError, PermissionError) as error:
            raise Invalid("Dask's workers cannot read the file at the server's path") from error
        except (OSError, CancelledError) as error:
            raise Unavailable("the connection to the Dask scheduler was lost") from error

    def _watch(self, gathering: Future[list[Any]]) -> list[Any]:
        """Dask itself would wait for ever on a cluster that cannot work."""
        able = time.monotonic()
        while not wait([gathering], _POLL_SECONDS).done:
            if self._client.status != "running":
                raise ConnectionError
            if not (obstacle := self._client.run_on_scheduler(_obstacle)):
                able = time.monotonic()
            elif time.monotonic() - able > NO_WORKER_SECONDS:
                raise Unavailable(obstacle)
        return gathering.result()


def _obstacle(dask_scheduler: Scheduler) -> str | None:
    """A worker pauses near its memory limit, and keeps its tasks even if it never resumes."""
    workers, running = dask_scheduler.workers.values(), dask_scheduler.running
    if not workers:
        return "the Dask scheduler has no workers"
    busy = {worker for worker in workers if worker.processing}
    if not running or (busy and not busy & running):
        return "Dask's workers stay paused for lack of memory; raise their --memory-limit"
    return None


def _total(parts: Sequence[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.add, parts)
