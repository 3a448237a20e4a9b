"""Durable trials a second over HTTP beside Optuna, and the cost of a long history.

python -m benchmarks.serving
"""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from threadpoolctl import threadpool_limits

from asktell import Client, Float, Session
from benchmarks.harness import machine, print_table
from testbed.servers import Server

NAMES = [f"x{i}" for i in range(10)]
SPACE = {name: Float(-5, 5) for name in NAMES}
TRIALS, ROUNDS = 1_000, 5
ONE_THREAD = {"NUMBA_NUM_THREADS": "1"}


def rosenbrock(params: dict[str, float]) -> float:
    x = [params[name] for name in NAMES]
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in itertools.pairwise(x))


def rate(run: Callable[[], int]) -> float:
    started = time.perf_counter()
    return run() / (time.perf_counter() - started)


def drive(session: Session, count: int | str, total: int) -> int:
    """Each request tells the last batch and asks for the next."""
    told, trials = 0, session.ask_batch(count)
    while trials:
        told += len(trials)
        results = [(trial, rosenbrock(trial.params)) for trial in trials]
        trials = session.tell_batch(results, ask=count if told < total else 0)
    return told


def drive_in_two_requests(session: Session, total: int) -> int:
    for _ in range(total):
        trial = session.ask()
        session.tell(trial, rosenbrock(trial.params))
    return total


def drive_optuna(storage: JournalStorage | None) -> int:
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.CmaEsSampler(seed=1))
    study.optimize(lambda t: rosenbrock({n: t.suggest_float(n, -5, 5) for n in NAMES}), TRIALS)
    return TRIALS


def rates(client: Client, folder: Path) -> Iterator[list[str]]:
    def session(surrogate: bool) -> Session:
        return client.session(space=SPACE, seed=1, options={"surrogate": surrogate})

    def journal() -> JournalStorage:
        return JournalStorage(JournalFileBackend(str(folder / f"{time.monotonic_ns()}.log")))

    contenders: dict[str, Callable[[], int]] = {
        "Optuna, journal": lambda: drive_optuna(journal()),
        "Optuna, in memory": lambda: drive_optuna(None),
        "a trial a request": lambda: drive(session(False), 1, TRIALS),
        "ask and tell apart": lambda: drive_in_two_requests(session(False), TRIALS),
        "a generation a request": lambda: drive(session(False), "generation", TRIALS),
        "a trial a request, surrogate on": lambda: drive(session(True), 1, TRIALS),
        "10 trials a request, surrogate on": lambda: drive(session(True), 10, TRIALS),
    }
    rounds = [{name: rate(run) for name, run in contenders.items()} for _ in range(ROUNDS)]
    median = {name: statistics.median(each[name] for each in rounds) for name in contenders}
    for name, trials in median.items():
        ratios = [f"{trials / median[peer]:.1f}×" for peer in list(contenders)[:2]]
        yield [name, f"{trials:,.0f}", *ratios]


def history(client: Client) -> Iterator[list[str]]:
    """The two sessions take turns, at one population, since a restart would double it."""
    options = {"surrogate": False, "population": 10}
    sessions = {size: client.session(space=SPACE, options=options) for size in (1_000, 100_000)}
    seconds: dict[int, list[float]] = {size: [] for size in sessions}
    for size, session in sessions.items():
        drive(session, 200, size)
    for _ in range(10):
        for size, session in sessions.items():
            seconds[size].append(1 / rate(lambda s=session: drive(s, 1, 100)))
    median = {size: statistics.median(times) for size, times in seconds.items()}
    for size, each in median.items():
        yield [f"{size:,}", f"{each * 1000:.2f}", f"{each / median[1_000]:.2f}×"]


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        folder = Path(name)
        with Server(f"{name}/asktell.db", ONE_THREAD) as server, Client(server.url) as client:
            server.wait_for("/readyz")
            header = ["", "Trials a second", "Against the journal", "Against memory"]
            print_table(header, rates(client, folder))
            print_table(["Trials so far", "ms an ask-and-tell", "Ratio"], history(client))


if __name__ == "__main__":
    main()
