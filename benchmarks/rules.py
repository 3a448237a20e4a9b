"""Five integers that sum to 30: the trials until a random quadratic's exact optimum.

python -m benchmarks.rules [SEEDS]
"""

import sys

import numpy as np

from benchmarks.harness import print_table
from testbed.searches import Driver

NAMES, TOTAL, BUDGET = "abcde", 30, 150
SPACE = {name: {"type": "int", "low": 0, "high": TOTAL} for name in NAMES}
RULES = [{"sum": dict.fromkeys(NAMES, 1), "low": TOTAL, "high": TOTAL}]
# The quadratic's own minimum: an allowed point, or any point of the box.
KINDS = ("Allowed", "Outside the rule")


def allowed_points() -> np.ndarray:
    first = np.indices([TOTAL + 1] * 4).reshape(4, -1).T
    first = first[first.sum(axis=1) <= TOTAL]
    return np.c_[first, TOTAL - first.sum(axis=1)]


def trials(kind: str, seed: int, workers: int, points: np.ndarray) -> float:
    rng = np.random.default_rng([seed, 30])
    centre = rng.choice(points) if kind == KINDS[0] else rng.uniform(0, TOTAL, 5)
    root = np.logspace(0, 1, 5)[:, None] * np.linalg.qr(rng.normal(size=(5, 5)))[0]

    def loss(rows: np.ndarray) -> np.ndarray:
        return np.square((rows - centre) @ root.T).sum(axis=-1)

    least = loss(points).min() + 1e-9
    driver = Driver(SPACE, "auto", seed=seed, rules=RULES)
    driver.run(lambda p: loss(np.array([p[n] for n in NAMES])), BUDGET, count=workers, target=least)
    return len(driver.history) if driver.best <= least else np.inf


def row(kind: str, workers: int, seeds: int) -> list[object]:
    points = allowed_points()
    counts = np.array([trials(kind, seed, workers, points) for seed in range(seeds)])
    reached = f"{np.isfinite(counts).sum()} of {seeds}"
    return [kind, workers, reached, f"{np.median(counts):g}", f"{counts.max():g}"]


def main(seeds: int = 20) -> None:
    print_table(
        ["The quadratic's minimum", "Workers", f"Reached within {BUDGET}", "Median", "Most"],
        (row(kind, workers, seeds) for kind in KINDS for workers in (1, 8)),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
