"""Durable trials a second beside Optuna in memory, a crowd of workers, and the server's memory.

python -m benchmarks.load [--against CHECKOUT] [--parts rates crowd memory]
"""

import argparse
import contextlib
import resource
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import optuna
import psutil

from benchmarks.bare_workers import SPACE, Tally, load, loss, new_sessions
from benchmarks.harness import environment_of, machine, print_table
from testbed.postgres import Postgres
from testbed.servers import Server

# The database, the sessions and the workers.
CASES = [("SQLite", 1, 1), ("SQLite", 1, 64), ("SQLite", 100, 500)]
CASES += [("PostgreSQL", 1, 1), ("PostgreSQL", 1, 64), ("PostgreSQL", 100, 500)]
ROUNDS, SECONDS, OPTUNA_TRIALS = 3, 1.5, 1_000
CROWD, CROWD_PAUSE, CROWD_SECONDS = 5_000, 5, 30


def optuna_rate() -> float:
    study = optuna.create_study(sampler=optuna.samplers.CmaEsSampler(seed=1))
    started = time.perf_counter()
    study.optimize(lambda t: loss({n: t.suggest_float(n, -5, 5) for n in SPACE}), OPTUNA_TRIALS)
    return OPTUNA_TRIALS / (time.perf_counter() - started)


@contextlib.contextmanager
def serving(url: str, checkout: Path | None = None) -> Iterator[Server]:
    with Server(url, environment_of(checkout) if checkout else {}) as server:
        server.wait_for("/readyz")
        yield server


def figures(tally: Tally) -> list[object]:
    cuts = statistics.quantiles(tally.latencies, n=100)
    return [f"{rate(tally):,.0f}", *(f"{cuts[i] * 1000:.1f}" for i in (49, 98)), tally.errors]


def rate(tally: Tally) -> float:
    return len(tally.latencies) / tally.seconds


def rates(folder: str, against: Path | None) -> Iterator[list[object]]:
    checkouts = [None, against] if against else [None]
    tallies = {(case, checkout): Tally() for case in CASES for checkout in checkouts}
    peer = []
    with contextlib.ExitStack() as stack:
        postgres, servers = stack.enter_context(Postgres()), {}
        for i, checkout in enumerate(checkouts):
            urls = {"SQLite": f"{folder}/{i}.db", "PostgreSQL": postgres.new_database()}
            for database, url in urls.items():
                servers[database, checkout] = stack.enter_context(serving(url, checkout))
        for _ in range(ROUNDS):  # in turns, so that a slow spell of the machine hits them all
            peer.append(optuna_rate())
            for ((database, sessions, workers), checkout), tally in tallies.items():
                server = servers[database, checkout]
                paths = new_sessions(server, sessions)
                load(server, [[paths[i % sessions]] for i in range(workers)], tally, SECONDS)
    print(f"Optuna in memory: {statistics.median(peer):,.0f} trials a second", end="\n\n")
    for case in CASES:
        ours = tallies[case, None]
        others = statistics.median(peer), rate(tallies[case, against])
        yield [*case, *figures(ours), *(f"{rate(ours) / other:.2f}×" for other in others)]


def crowd(server: Server) -> Iterator[list[object]]:
    for sessions in (1, 100):
        tally, paths = Tally(), new_sessions(server, sessions)
        shares = [[paths[i % sessions]] for i in range(CROWD)]
        load(server, shares, tally, CROWD_SECONDS, pause=CROWD_PAUSE)
        yield [sessions, f"{len(tally.latencies):,}", *figures(tally)[1:]]


def memory(server: Server) -> Iterator[list[object]]:
    tally = Tally()
    for sessions in range(50, 1001, 50):
        shares = [[path] for path in new_sessions(server, 50)]
        load(server, shares, tally, 600, count=10, requests=20)
        if sessions == 50 or sessions % 250 == 0:
            resident = psutil.Process(server.process.pid).memory_info().rss
            yield [f"{sessions:,}", f"{10 * len(tally.latencies):,}", f"{resident / 2**20:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="A checkout of another version.")
    parser.add_argument("--parts", nargs="+", default=["rates", "crowd", "memory"])
    arguments, latencies = parser.parse_args(), ["Median ms", "99th ms", "Errors"]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        if "rates" in arguments.parts:
            header = ["Database", "Sessions", "Workers", "Trials a second", *latencies]
            rows = list(rates(folder, arguments.against))
            print_table([*header, "Against Optuna", "Against the checkout"], rows)
        if "crowd" in arguments.parts:
            with serving(f"{folder}/crowd.db") as server:
                most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # the server sets its own
                print_table(["Sessions", "Trials", *latencies], crowd(server))
        if "memory" in arguments.parts:
            with serving(f"{folder}/memory.db") as server:
                print_table(["Sessions", "Trials", "Resident MiB"], memory(server))


if __name__ == "__main__":
    main()
