"""Workers on bare sockets. Each tells and asks in one request, with an idempotency key."""

import asyncio
import itertools
import os
import random
import time

import orjson
import uvloop

from testbed.servers import Server
from testbed.sessions import Remote

SPACE = {f"x{i}": {"type": "float", "low": -5, "high": 5} for i in range(10)}


def loss(params: dict[str, float]) -> float:
    pairs = itertools.pairwise(params.values())
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairs)


class Tally:
    def __init__(self) -> None:
        self.latencies: list[float] = []
        self.errors = 0
        self.seconds = 0.0


class Worker:
    """A bare HTTP client, so that the load takes little of the processor that it shares."""

    def __init__(self, paths: list[str], count: int, tally: Tally) -> None:
        self._turns, self._count, self._tally = itertools.cycle(paths), count, tally
        self._results: dict[str, list[dict[str, float]]] = {path: [] for path in paths}

    async def connect(self, port: int) -> None:
        """Also fetches the first trials, so that every timed request has results to tell."""
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in self._results:
            await self._trade()

    async def work(self, ends: float, requests: int, pause: float) -> None:
        """With a `pause`, it makes a request that often, from a random moment on."""
        due = time.perf_counter() + random.uniform(0, pause)
        for _ in range(requests):
            if pause:
                await asyncio.sleep(due - time.perf_counter())
                due += pause
            if (started := time.perf_counter()) > ends:
                break
            if await self._trade():
                self._tally.latencies.append(time.perf_counter() - started)
        self._writer.close()

    async def _trade(self) -> bool:
        path = next(self._turns)
        body = orjson.dumps({"results": self._results[path], "ask": self._count})
        head = (
            f"POST {path}/tell HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
            f"Idempotency-Key: {os.urandom(16).hex()}\r\n\r\n"
        )
        self._writer.write(head.encode() + body)
        headers = await self._reader.readuntil(b"\r\n\r\n")
        length = int(headers.partition(b"content-length: ")[2].partition(b"\r")[0])
        reply = orjson.loads(await self._reader.readexactly(length))
        if not headers.startswith(b"HTTP/1.1 200"):
            self._tally.errors += 1
            return False
        self._results[path] = [
            {"trial": trial["id"], "value": loss(trial["params"])}
            | {key: trial[key] for key in trial.keys() & {"ticket"}}
            for trial in reply["trials"]
        ]
        return True


def load(
    server: Server,
    shares: list[list[str]],
    tally: Tally,
    seconds: float,
    *,
    count: int = 1,
    requests: int = 100_000,
    pause: float = 0,
) -> None:
    """Each worker takes turns at the sessions of its share."""

    async def together() -> None:
        workers = [Worker(paths, count, tally) for paths in shares]
        for first in range(0, len(workers), 500):
            await asyncio.gather(
                *(each.connect(server.port) for each in workers[first : first + 500])
            )
        started = time.perf_counter()
        await asyncio.gather(
            *(worker.work(started + seconds, requests, pause) for worker in workers)
        )
        tally.seconds += time.perf_counter() - started

    uvloop.run(together())


def new_sessions(server: Server, count: int) -> list[str]:
    return [Remote(server, space=SPACE, options={"surrogate": False}).path for _ in range(count)]
