"""Problems whose least loss is 0, placed by a seed. A loss of NaN is a crash.

The defaults were tuned on `TUNING`. `HELD_OUT` holds other families, and is what is reported.
The named functions are those of Surjanovic and Bingham's library of test functions.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.svm import SVR

from testbed.objectives import rotation
from testbed.searches import floats

Params = dict[str, Any]
Rng = np.random.Generator


class Task(NamedTuple):
    space: dict[str, dict[str, Any]]
    loss: Callable[[Params], float]


Family = Callable[[Rng], Task]


def cube(size: int, loss: Callable[[np.ndarray], float]) -> Task:
    names = [f"x{j:02}" for j in range(size)]
    space = dict.fromkeys(names, floats(0, 1))
    return Task(space, lambda params: float(loss(np.array([params[name] for name in names]))))


def shifted(size: int, width: float, loss: Callable, rotated: bool = False) -> Family:
    """`loss` takes the gaps from an optimum, in a box of this width."""

    def place(rng: Rng) -> Task:
        optimum = rng.uniform(0.15, 0.85, size)
        axes = rotation(size, rng) if rotated else np.eye(size)[rng.permutation(size)]
        return cube(size, lambda x: loss(width * (x - optimum) @ axes))

    return place


def shuffled(size: int, loss: Callable) -> Family:
    """`loss` takes a point of the unit cube, whose axes are shuffled and mirrored."""

    def place(rng: Rng) -> Task:
        order, mirrored = rng.permutation(size), rng.random(size) < 0.5
        return cube(size, lambda x: loss(np.where(mirrored, 1 - x, x)[order]))

    return place


def ints(low: int, high: int, **fields: object) -> dict[str, Any]:
    return {"type": "int", "low": low, "high": high, **fields}


def choice(count: int) -> dict[str, Any]:
    return {"type": "choice", "values": list(range(count))}


def hartmann(x: np.ndarray) -> float:
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    depths = np.exp(-np.sum(widths * (x - np.divide(centres, 1e4)) ** 2, axis=1))
    return 3.32236802 - depths @ [1, 1.2, 3, 3.2]


def rosenbrock(z: np.ndarray) -> float:
    return np.sum(100 * (z[1:] - z[:-1] * (z[:-1] + 2)) ** 2 + z[:-1] ** 2)


def ackley(z: np.ndarray) -> float:
    ripples = math.exp(np.cos(2 * np.pi * z).mean())
    return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(np.mean(z**2))) - ripples


def levy(z: np.ndarray) -> float:
    w = z / 4
    inner = w[:-1] ** 2 @ (1 + 10 * np.sin(np.pi * (w[:-1] + 1) + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + inner + w[-1] ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def styblinski_tang(x: np.ndarray) -> float:
    z = 10 * x - 5
    return np.sum((z**4 - 16 * z**2 + 5 * z) / 2 + 39.16616571)


def beside_a_crash(z: np.ndarray) -> float:
    return math.nan if z[0] + z[1] > 0.4 else np.sum(np.cosh(z / 2) - 1) + (z[0] - z[2]) ** 2


def loadout(rng: Rng) -> Task:
    """Each value of a choice has a cost, and moves the best floats."""
    best, counts = rng.uniform(0.2, 0.8, 3), rng.integers(2, 11, 2)
    costs, moves = [rng.permutation(4) / 20 for _ in "ab"], rng.normal(0, 0.08, (4, 3))

    def loss(p: Params) -> float:
        gaps = np.array([p["x"], p["y"], p["z"]]) - best - moves[p["a"]]
        misses = (np.array([p["m"], p["n"]]) - counts) / 12
        return 3 * gaps @ gaps + np.abs(misses).sum() + costs[0][p["a"]] + costs[1][p["b"]]

    space = dict.fromkeys("xyz", floats(0, 1)) | dict.fromkeys("mn", ints(0, 12))
    return Task(space | dict.fromkeys("ab", choice(4)), loss)


def decay(rng: Rng) -> Task:
    """Fit a damped wave over a decaying level."""
    times = np.linspace(0, 4, 40)

    def curve(v: np.ndarray) -> np.ndarray:
        return v[0] * np.exp(-v[1] * times) + v[2] * np.exp(-v[3] * times) * np.cos(v[4] * times)

    seen, space = curve(np.exp(rng.uniform(-1.2, 1.2, 5))), floats(0.1, 10, log=True)
    return Task(
        dict.fromkeys("abcde", space),
        lambda p: float(np.mean((curve(np.array([p[name] for name in "abcde"])) - seen) ** 2)),
    )


def on_bounds(rng: Rng) -> Task:
    """Three of seven numbers are best at a bound."""
    slopes, optimum = rng.uniform(0.3, 2, 3), rng.uniform(0.15, 0.85, 4)
    return cube(7, lambda x: slopes @ x[:3] + np.sum(np.abs(x[3:] - optimum - x[0] / 4) ** 1.5))


def branin(x: np.ndarray) -> float:
    a, b = 15 * x[0] - 5, 15 * x[1]
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10 - 0.39788735


def zakharov(z: np.ndarray) -> float:
    lean = np.arange(1, z.size + 1) @ z / 2
    return z @ z + lean**2 + lean**4


def dixon_price(z: np.ndarray) -> float:
    i = np.arange(1, z.size + 1)
    x = z + 2 ** (2.0 ** (1 - i) - 1)
    return (x[0] - 1) ** 2 + i[1:] @ (2 * x[1:] ** 2 - x[:-1]) ** 2


def griewank(z: np.ndarray) -> float:
    return 1 + z @ z / 4000 - np.prod(np.cos(z / np.sqrt(np.arange(1, z.size + 1))))


def michalewicz(x: np.ndarray) -> float:
    return 4.6876582 - np.sin(np.pi * x) @ np.sin(np.arange(1, 6) * np.pi * x**2) ** 20


def wells(rng: Rng) -> Task:
    """Eight wells of several depths and shapes."""
    centres, widths = rng.uniform(0.1, 0.9, (8, 3)), rng.uniform(0.1, 0.35, (8, 3))
    depths = np.linspace(1, 0.4, 8)
    return cube(3, lambda x: 1 - np.max(depths / (1 + np.sum(((x - centres) / widths) ** 2, 1))))


def on_an_island(z: np.ndarray) -> float:
    """Crashes far from the optimum on three axes, and now and then anywhere."""
    crashed = np.linalg.norm(z[:3] - 0.1) > 0.5 or math.sin(1e6 * z.sum()) > 0.95
    return math.nan if crashed else math.log1p(20 * np.arange(1, z.size + 1) @ z**2)


def factory(rng: Rng) -> Task:
    """A rate to match, made of counts, a speed and a kind of machine; and costs on the side."""
    best = {"lines": rng.integers(2, 8), "batch": rng.integers(8, 200), "speed": rng.uniform(1, 4)}
    heat, ranks = rng.uniform(0.2, 0.8, 2), [rng.permutation(count) for count in (5, 3, 2)]

    def loss(p: Params) -> float:
        logs = np.log([p[name] / value for name, value in best.items()])
        kinds = np.array([rank[p[name]] for rank, name in zip(ranks, "klm", strict=True)])
        gaps = np.array([p["u"], p["v"]]) - heat
        rate = logs @ [1, 0.5, 1] - 0.1 * kinds[0]
        return rate**2 + 0.2 * logs @ logs + (2 + kinds[1]) * gaps @ gaps + 0.08 * kinds.sum()

    space = {"lines": ints(1, 10), "batch": ints(4, 512, log=True), "speed": floats(0.5, 5)}
    kinds = {"k": choice(5), "l": choice(3), "m": choice(2)}
    return Task(space | kinds | dict.fromkeys("uv", floats(0, 1)), loss)


def whole_numbers(rng: Rng) -> Task:
    """Eight integers whose running sums have targets."""
    best, names = rng.integers(4, 27, 8), [f"n{j}" for j in range(8)]
    return Task(
        dict.fromkeys(names, ints(0, 30)),
        lambda p: float(np.linalg.norm(np.cumsum([p[name] for name in names] - best))),
    )


@functools.cache
def _diabetes() -> tuple[np.ndarray, np.ndarray]:
    x, y = load_diabetes(return_X_y=True)
    return x / x.std(axis=0), (y - y.mean()) / y.std()


def support_vectors(_: Rng) -> Task:
    """A real fit: the test error on scikit-learn's diabetes data, over the least that was found."""

    def loss(p: Params) -> float:
        x, y = _diabetes()
        model = SVR(C=p["c"], gamma=p["gamma"], epsilon=p["epsilon"]).fit(x[::2], y[::2])
        return float(np.mean((model.predict(x[1::2]) - y[1::2]) ** 2)) - SVR_LEAST

    ranges = {"c": (0.01, 100), "gamma": (1e-4, 10), "epsilon": (0.01, 2)}
    return Task({name: floats(*ends, log=True) for name, ends in ranges.items()}, loss)


SVR_LEAST = 0.462  # 1,500 trials of CMA-ES found 0.463

TUNING: dict[str, Family] = {
    "Hartmann 6": shuffled(6, hartmann),
    "Rosenbrock 4": shifted(4, 4, rosenbrock),
    "Ellipsoid 8": shifted(8, 10, lambda z: np.logspace(0, 2, 8) @ z**2, rotated=True),
    "Ackley 6": shifted(6, 30, ackley),
    "Levy 10": shifted(10, 20, levy),
    "Rastrigin 3": shifted(3, 10, lambda z: np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z))),
    "Styblinski-Tang 5": shuffled(5, styblinski_tang),
    "4 of 16 matter": shifted(16, 3, lambda z: np.sum(np.exp(z[:4]) - z[:4] - 1)),
    "Bowl 18": shifted(18, 2, lambda z: np.linspace(0.2, 2, 18) @ np.sqrt(0.05 + z**2) - 4.4274145),
    "On bounds 7": on_bounds,
    "Beside a crash 5": shifted(5, 10, beside_a_crash),
    "Loadout 7": loadout,
    "Damped wave 5": decay,
}

HELD_OUT: dict[str, Family] = {
    "Zakharov 6": shifted(6, 6, zakharov),
    "Dixon-Price 5": shifted(5, 8, dixon_price),
    "Powers 20": shifted(20, 3, lambda z: np.sum(np.abs(z) ** np.linspace(2, 4, 20)), rotated=True),
    "Ridge 10": shifted(10, 4, lambda z: np.abs(z).sum(), rotated=True),
    "Griewank 8": shifted(8, 400, griewank),
    "Michalewicz 5": shuffled(5, michalewicz),
    "Wells 3": wells,
    "Branin, 2 of 12 matter": shuffled(12, branin),
    "Crashing 7": shifted(7, 1, on_an_island),
    "Factory, mixed 8": factory,
    "Integers 8": whole_numbers,
    "Support vectors 3": support_vectors,
}
