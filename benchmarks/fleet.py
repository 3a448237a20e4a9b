"""Simulated fleets in 10 dimensions: time and evaluations to reach 1e-6.

python -m benchmarks.fleet [SEEDS [ALGORITHM]]
"""

import sys
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.harness import print_table
from testbed import pycma
from testbed.fleets import Arrival, coming_and_going, run_fleet, run_times
from testbed.objectives import ellipsoid, rosenbrock
from testbed.searches import Driver, box

SIZE, TARGET = 10, 1e-6
FLEETS = {"1": 1, "8": 8, "64": 64, "1,000": 1000, "1 to 200, changing": coming_and_going}
# The ellipsoid is a quadratic, which the surrogate simply solves: the other two test the fleet.
CASES = {
    "Ellipsoid": (ellipsoid, None),
    "Ellipsoid, surrogate off": (ellipsoid, False),
    "Rosenbrock": (rosenbrock, None),
}

Workers = int | Callable[[float], int]


def ours(
    algorithm: str, case: str, seed: int, workers: Workers, hint: int | None, slowdown: int = 1
) -> Arrival:
    problem, surrogate = CASES[case]
    driver = Driver(box(SIZE), algorithm, {"surrogate": surrogate}, seed=seed, workers=hint)
    return run_fleet(driver, problem(seed), workers, run_times(seed, slowdown), TARGET)


def theirs(case: str, seed: int) -> Arrival:
    search = pycma.strategy(SIZE, seed, popsize=64)
    return pycma.run_generations(search, CASES[case][0](seed), TARGET, run_times(seed))


def cell(arrival: Arrival) -> str:
    return f"{arrival.time:,.0f} ({arrival.evaluations:,.0f})"


def beside_pycma(algorithm: str, seeds: range) -> Iterator[list[str]]:
    for case in CASES:
        runs = [
            (
                theirs(case, s),
                ours(algorithm, case, s, 64, None),
                ours(algorithm, case, s, 64, None, 5),
            )
            for s in seeds
        ]
        peer, even, slow = map(Arrival._make, np.median(runs, axis=0))
        sooner, cost = peer.time / even.time, slow.evaluations / even.evaluations
        yield [case, cell(peer), cell(even), f"{sooner:.1f}×", f"{cost:.2f}×"]


def by_size(algorithm: str, seed: int) -> Iterator[list[str]]:
    for name, workers in FLEETS.items():
        hints = (None, 64 if callable(workers) else workers)
        cells = (
            " / ".join(cell(ours(algorithm, c, seed, workers, hint)) for hint in hints)
            for c in CASES
        )
        yield [name, *cells]


def main(seeds: str = "5", algorithm: str = "auto") -> None:
    header = [
        "64 workers",
        "pycma",
        "asktell",
        "Sooner",
        "Evaluations if better points run 5× longer",
    ]
    print_table(header, beside_pycma(algorithm, range(int(seeds))))
    print_table(["Workers, without / with the hint", *CASES], by_size(algorithm, seed=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
