"""Moderate noise: the true loss of the recommendation under `auto`, as a share of that under `cma`.

python -m benchmarks.few_trials.noisy [SEEDS]

The noise's standard deviation is a fifth of the loss that one random point in ten beats.
"""

import math
import sys

import numpy as np

from benchmarks.few_trials.problems import HELD_OUT
from benchmarks.few_trials.runs import place
from benchmarks.harness import print_table
from testbed.searches import Driver

BUDGETS = (30, 100, 300)


def true_loss(algorithm: str, family: str, seed: int, trials: int) -> float:
    """In units of the noise; at least a hundredth of it, and 100 where it crashes."""
    space, loss = place(family, seed)
    driver, rng = (
        Driver(space, algorithm, seed=seed, limit=trials, noisy=True),
        np.random.default_rng(seed),
    )
    anywhere = driver.space.values(driver.space.scatter(0, 200))
    noise = np.nanquantile([loss(driver.space.params(row)) for row in anywhere], 0.1) / 5
    driver.run(lambda params: loss(params) + rng.normal(0, noise), trials, count=1)
    found = loss(driver.recommend()[0]) / noise
    return 100 if math.isnan(found) else max(found, 0.01)


def ratios(family: str, seeds: int) -> np.ndarray:
    logs = [
        [[math.log(true_loss(name, family, seed, n)) for n in BUDGETS] for seed in range(seeds)]
        for name in ("auto", "cma")
    ]
    return np.exp(np.subtract(*logs).mean(axis=0))


def main(seeds: int = 3) -> None:
    table = {family: ratios(family, seeds) for family in HELD_OUT}
    table["Geometric mean"] = np.exp(np.log(list(table.values())).mean(axis=0))
    rows = ([name, *(f"{ratio:.2f}" for ratio in row)] for name, row in table.items())
    print_table(["auto / cma", *(f"{budget} trials" for budget in BUDGETS)], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
