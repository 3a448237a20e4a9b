"""After 300 trials one bound is widened: how soon is the old loss matched, with and without a fork?

A fork's first trial repeats its parent's best, which matches the old loss by itself. So that the
figure says something about the search, that trial is paid for and never counts as a hit.
Losses within 1e-8 match: a parent may have solved a quadratic down to its rounding errors.
"""

import math
from collections.abc import Callable

import numpy as np

from testbed.searches import Driver, floats
from testbed.seeds import generator

SIZE, OLD_TRIALS, MOST_TRIALS = 8, 300, 3000
PRECISION = 1e-8

PROBLEMS: dict[str, Callable[[np.ndarray], float]] = {
    "sphere": lambda z: z @ z,
    "ellipsoid": lambda z: np.logspace(0, 3, SIZE) @ z**2,
    "cone": lambda z: np.sqrt(z @ z),
    "Rosenbrock": lambda z: np.sum(100 * (z[1:] - z[:-1] * (z[:-1] + 2)) ** 2 + z[:-1] ** 2),
}


def space(high: float) -> dict[str, dict]:
    return {f"x{j}": floats(-5, high if j == 0 else 5) for j in range(SIZE)}


def trials_needed(name: str, outside: bool, algorithm: str, seed: int) -> tuple[float, float]:
    """For the fork and for a fresh session. With `outside`, the optimum is past the old bound."""
    rng = generator(seed)
    optimum, rotation = rng.uniform(-3, 3, SIZE), np.linalg.qr(rng.normal(size=(SIZE, SIZE)))[0]
    optimum[0] += 9 * outside

    def objective(params: dict[str, float]) -> float:
        return float(PROBLEMS[name](rotation @ (np.array(list(params.values())) - optimum)))

    parent = Driver(space(5), algorithm, seed=seed).run(objective, OLD_TRIALS)
    target = parent.best + PRECISION

    def count(driver: Driver) -> float:
        driver.run(objective, MOST_TRIALS, count=1, target=target)
        return len(driver.history) if driver.history[-1][1].loss <= target else math.inf

    fork = Driver(space(15), algorithm, seed=seed + 1000).inherit(parent).run(objective, 1)
    return count(fork), count(Driver(space(15), algorithm, seed=seed + 1000))
