"""Evaluations to reach 1e-8 on two 10-D problems, beside pycma.

python -m benchmarks.cma_evaluations [SEEDS]
"""

import sys
from collections.abc import Callable

import numpy as np

from benchmarks.harness import print_table
from testbed import pycma
from testbed.objectives import ellipsoid, rosenbrock
from testbed.searches import Driver, box

SIZE, TARGET, MOST = 10, 1e-8, 50_000
PROBLEMS = {"Rotated ellipsoid": ellipsoid, "Rosenbrock": rosenbrock}

Loss = Callable[[np.ndarray], float]


def ours(loss: Loss, seed: int, surrogate: bool) -> int:
    driver = Driver(box(SIZE), "cma", {"surrogate": surrogate}, seed=seed)
    return len(driver.run(lambda params: loss(params["x"]), MOST, target=TARGET).history)


def theirs(loss: Loss, seed: int) -> float:
    return pycma.run_generations(pycma.strategy(SIZE, seed), loss, TARGET).evaluations


def row(name: str, seeds: int) -> list[str]:
    runs = [(PROBLEMS[name](seed), seed) for seed in range(seeds)]
    peer = np.median([theirs(*run) for run in runs])
    medians = (np.median([ours(*run, surrogate) for run in runs]) for surrogate in (False, True))
    return [name, f"{peer:,.0f}", *(f"{each:,.0f} ({each / peer:.2f}×)" for each in medians)]


def main(seeds: int = 21) -> None:
    header = ["Problem", "pycma", "Surrogate off", "Surrogate on"]
    print_table(header, (row(name, seeds) for name in PROBLEMS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
