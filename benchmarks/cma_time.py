"""CMA-ES's own time, with no server and no objective, on one thread.

python -m benchmarks.cma_time
"""

import time
import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from asktell_service import optimizers
from asktell_service.optimizers.protocol import Budget, Pending, Problem, Results
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State
from benchmarks.harness import machine, print_table
from testbed import pycma
from testbed.searches import box, make_space

# Generations enough for both to decompose their covariance several times.
SIZES, GENERATIONS = (10, 100, 1000), 200

# Asks, evaluates and tells once. Returns the seconds that asking and telling took.
Step = Callable[[], float]


def losses(points: np.ndarray) -> np.ndarray:
    """Smooth, yet no quadratic, so that no search ends while it is timed."""
    gaps = np.asarray(points) - 1
    return np.sum(100 * (gaps[:, 1:] - gaps[:, :-1] ** 2) ** 2 + gaps[:, 1:] ** 2, axis=1)


def ours(size: int, count: int | None = None, **given: object) -> Step:
    space, problem, state = make_space(**box(size)), Problem(seed=1), State()
    options = optimizers.resolve_options("cma", given, space, problem)
    search = optimizers.build("cma", options, space, problem)
    search.start(state)
    nobody, budget = Pending(0, np.empty((0, size))), Budget(0, None)

    def step() -> float:
        started = time.perf_counter()
        points, tags, _ = search.ask(state, count or search.wanted(state, 0), nobody, budget)
        asking = time.perf_counter() - started
        none = np.empty((len(points), 0))
        scores = Scores(losses(2 * points)[:, None], np.zeros(len(points)), none, none)
        started = time.perf_counter()
        search.tell(state, Results(points, tags, scores), nobody)
        return asking + time.perf_counter() - started

    return step


def theirs(size: int) -> Step:
    search = pycma.strategy(size, seed=1)

    def step() -> float:
        started = time.perf_counter()
        points = search.ask()
        asking = time.perf_counter() - started
        values = losses(points).tolist()
        started = time.perf_counter()
        search.tell(points, values)
        return asking + time.perf_counter() - started

    return step


def milliseconds(step: Step, times: int) -> np.ndarray:
    return 1e3 * np.array([step() for _ in range(times)])


def generations() -> Iterator[list[str]]:
    for size in SIZES:
        rounds = [
            [
                milliseconds(step, GENERATIONS).mean()
                for step in (
                    theirs(size),
                    ours(size, surrogate=False, covariance="full"),
                    ours(size, surrogate=False, covariance="diagonal"),
                )
            ]
            for _ in range(max(1, 200 // size))
        ]
        peer, *own = np.min(rounds, axis=0)
        yield [f"{size:,}", f"{peer:.3g}", *(f"{ms:.3g} ({peer / ms:.1f}×)" for ms in own)]


def requests() -> Iterator[list[str]]:
    for size, surrogate in ((10, False), (10, True), (24, True), (100, True)):
        each = milliseconds(ours(size, count=1, surrogate=surrogate), 1500)
        figures = (f"{ms:.2f}" for ms in (each.mean(), np.quantile(each, 0.99)))
        yield [str(size), "on" if surrogate else "off", *figures]


def large() -> Iterator[list[str]]:
    for size in (10_000, 100_000):
        tracemalloc.start()
        each = milliseconds(ours(size), 5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [f"{size:,}", f"{np.median(each):.1f}", f"{peak / 2**20:.0f}"]


def main() -> None:
    print(machine(), end="\n\n")
    with threadpool_limits(1):
        milliseconds(ours(10), 100)  # loads the kernels
        header = ["Floats", "pycma, ms a generation", "Full covariance", "Diagonal"]
        print_table(header, generations())
        print_table(
            ["Floats", "Surrogate", "Mean ms an ask-and-tell", "99th percentile"], requests()
        )
        print_table(["Floats", "ms a generation", "Peak MiB"], large())


if __name__ == "__main__":
    main()
