"""Smooth and rugged losses with Gaussian noise added, and runs of asktell and pycma on them."""

from collections.abc import Callable
from typing import NamedTuple

import cma
import numpy as np

from testbed.searches import Driver, box

SIZE, BUDGET, BOUND = 8, 1000, 5.0

Loss = Callable[[np.ndarray], float]


def _rosenbrock(x: np.ndarray, wall: float) -> float:
    return np.sum(wall * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


# Each has its minimum, 0, at z = 0; beside it stands the noise's standard deviation.
PROBLEMS: dict[str, tuple[Loss, float]] = {
    "sphere": (lambda z: z @ z, 1.0),
    "sphere, loud": (lambda z: z @ z, 10.0),
    "ellipsoid": (lambda z: np.logspace(-1, 1, SIZE) @ z**2, 1.0),
    "ellipsoid, condition 1e6": (lambda z: np.logspace(0, 6, SIZE) @ z**2, 1.0),
    "quartic": (lambda z: np.sum(z**4), 0.5),
    "Rosenbrock, gentle": (lambda z: _rosenbrock(z / 3 + 1, 10), 0.5),
    "Rosenbrock": (lambda z: _rosenbrock(z + 1, 100), 1.0),
    "cone": (lambda z: np.sqrt(z @ z), 0.5),
    "well": (lambda z: 1 - np.exp(-(z @ z) / 40), 0.1),
    "lopsided": (lambda z: np.sum(np.exp(z / 2) - z / 2 - 1), 0.3),
    "Rastrigin": (lambda z: np.sum(z**2 + 10 * (1 - np.cos(2 * np.pi * z))), 1.0),
}


class Result(NamedTuple):
    true_loss: float
    covered: bool


def instance(name: str, seed: int) -> tuple[Loss, Loss]:
    """The true and the noisy loss of a problem, shifted and rotated at random."""
    rng = np.random.default_rng([seed, len(name)])
    optimum, rotation = rng.uniform(-3, 3, SIZE), np.linalg.qr(rng.normal(size=(SIZE, SIZE)))[0]
    function, noise = PROBLEMS[name]

    def truth(x: np.ndarray) -> float:
        return float(function(rotation @ (x - optimum)))

    return truth, lambda x: truth(x) + noise * rng.normal()


def run_asktell(name: str, seed: int, algorithm: str = "cma") -> Result:
    truth, noisy = instance(name, seed)
    driver = Driver(box(SIZE, -BOUND, BOUND), algorithm, seed=seed, limit=BUDGET, noisy=True)
    params, recommendation = driver.run(lambda params: noisy(params["x"]), BUDGET).recommend()
    loss, interval = truth(params["x"]), recommendation.interval
    return Result(loss, interval is not None and interval[0] <= loss <= interval[1])


def run_pycma(name: str, seed: int) -> float:
    truth, noisy = instance(name, seed)
    options = {"bounds": [-BOUND, BOUND], "seed": seed + 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(np.zeros(SIZE), 2.0, options)
    while strategy.countevals < BUDGET:
        points = strategy.ask()
        strategy.tell(points, [noisy(x) for x in points])
    return truth(strategy.result.xfavorite)
