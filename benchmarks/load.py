"""Throughput and latency under 1, 32 and 500 workers, and the server's memory over a long run.

python -m benchmarks.load [SECONDS]

Each worker keeps one connection, and tells and asks in one request, with an idempotency key.
"""

import asyncio
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator

import orjson
import psutil

from benchmarks.harness import machine, print_table
from testbed.postgres import Postgres
from testbed.servers import Server
from testbed.sessions import Remote

SPACE = {f"x{i}": {"type": "float", "low": -5, "high": 5} for i in range(10)}
OPTIONS = {"surrogate": False}
ROUNDS = 3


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

    async def work(self, ends: float, requests: int) -> None:
        for _ in range(requests):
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
            {"trial": trial["id"], "value": sum(x * x for x in trial["params"].values())}
            for trial in reply["trials"]
        ]
        return True


def load(
    server: Server, shares: list[list[str]], count: int, seconds: float, requests: int, tally: Tally
) -> None:
    """Each worker takes turns at the sessions of its share."""

    async def together() -> None:
        workers = [Worker(paths, count, tally) for paths in shares]
        await asyncio.gather(*(worker.connect(server.port) for worker in workers))
        started = time.perf_counter()
        await asyncio.gather(*(worker.work(started + seconds, requests) for worker in workers))
        tally.seconds += time.perf_counter() - started

    asyncio.run(together())


def new_sessions(server: Server, count: int) -> list[str]:
    return [Remote(server, space=SPACE, options=OPTIONS).path for _ in range(count)]


def throughput(server: Server, database: str, seconds: float) -> Iterator[list[object]]:
    tallies = {case: Tally() for case in itertools.product((1, 100), (1, 32, 500))}
    for _ in range(ROUNDS):  # in turns, so that a slow spell of the machine hits them all
        for (sessions, workers), tally in tallies.items():
            paths = new_sessions(server, sessions)
            shares = [paths[i % sessions :: workers] for i in range(workers)]
            load(server, shares, 1, seconds, 100_000, tally)
    for (sessions, workers), tally in tallies.items():
        rate = len(tally.latencies) / tally.seconds
        cuts = statistics.quantiles(tally.latencies, n=100)
        latencies = [f"{cuts[i] * 1000:.1f}" for i in (49, 98)]
        yield [database, sessions, workers, f"{rate:,.0f}", *latencies, tally.errors]


def memory(server: Server) -> Iterator[list[object]]:
    tally = Tally()
    for sessions in range(50, 1001, 50):
        load(server, [[path] for path in new_sessions(server, 50)], 10, 600, 20, tally)
        if sessions == 50 or sessions % 250 == 0:
            resident = psutil.Process(server.process.pid).memory_info().rss
            yield [f"{sessions:,}", f"{10 * len(tally.latencies):,}", f"{resident / 2**20:.0f}"]


def main(seconds: float = 2) -> None:
    print(machine(), end="\n\n")
    header = [
        "Database",
        "Sessions",
        "Workers",
        "Trials a second",
        "Median ms",
        "99th ms",
        "Errors",
    ]
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        urls = {"SQLite": f"sqlite:///{folder}/load.db", "PostgreSQL": postgres.new_database()}
        for database, url in urls.items():
            with Server(url) as server:
                server.wait_for("/readyz")
                print_table(header, throughput(server, database, seconds))
        with Server(f"sqlite:///{folder}/memory.db") as server:
            server.wait_for("/readyz")
            print_table(["Sessions", "Trials", "Resident MiB"], memory(server))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
