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
from tests.support.postgres import Postgres
from tests.support.servers import Server
from tests.support.sessions import Remote

SPACE = {f"x{i}": {"type": "float", "low": -5, "high": 5} for i in range(10)}
OPTIONS = {"surrogate": False}


class Tally:
    def __init__(self) -> None:
        self.latencies: list[float] = []
        self.errors = 0


async def work(
    port: int, path: str, count: int, seconds: float, requests: int, tally: Tally
) -> None:
    """A bare HTTP client, so that the load takes little of the processor that it shares."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    results: list[dict[str, float]] = []
    ends = time.perf_counter() + seconds
    for _ in range(requests):
        if (started := time.perf_counter()) > ends:
            break
        body = orjson.dumps({"results": results, "ask": count})
        head = (
            f"POST {path}/tell HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Idempotency-Key: {os.urandom(16).hex()}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        headers = await reader.readuntil(b"\r\n\r\n")
        length = int(headers.partition(b"content-length: ")[2].partition(b"\r")[0])
        reply = orjson.loads(await reader.readexactly(length))
        if not headers.startswith(b"HTTP/1.1 200"):
            tally.errors += 1
            continue
        if results:
            tally.latencies.append(time.perf_counter() - started)
        results = [
            {"trial": trial["id"], "value": sum(x * x for x in trial["params"].values())}
            for trial in reply["trials"]
        ]
    writer.close()


def load(server: Server, paths: list[str], count: int, seconds: float, requests: int) -> Tally:
    """One worker for each path."""
    tally = Tally()

    async def together() -> None:
        await asyncio.gather(
            *(work(server.port, p, count, seconds, requests, tally) for p in paths)
        )

    asyncio.run(together())
    return tally


def new_sessions(server: Server, count: int) -> list[str]:
    return [Remote(server, space=SPACE, options=OPTIONS).path for _ in range(count)]


def throughput(server: Server, database: str, seconds: float) -> Iterator[list[object]]:
    for sessions, workers in itertools.product((1, 100), (1, 32, 500)):
        paths = list(itertools.islice(itertools.cycle(new_sessions(server, sessions)), workers))
        started = time.perf_counter()
        tally = load(server, paths, 1, seconds, 100_000)
        rate = len(tally.latencies) / (time.perf_counter() - started)
        cuts = statistics.quantiles(tally.latencies, n=100)
        latencies = [f"{cuts[i] * 1000:.1f}" for i in (49, 98)]
        yield [database, min(sessions, workers), workers, f"{rate:,.0f}", *latencies, tally.errors]


def memory(server: Server) -> Iterator[list[object]]:
    trials = 0
    for sessions in range(50, 1001, 50):
        tally = load(server, new_sessions(server, 50), 10, 600, 21)
        trials += 10 * len(tally.latencies)
        if sessions == 50 or sessions % 250 == 0:
            resident = psutil.Process(server.process.pid).memory_info().rss
            yield [f"{sessions:,}", f"{trials:,}", f"{resident / 2**20:.0f}"]


def main(seconds: float = 4) -> None:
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
