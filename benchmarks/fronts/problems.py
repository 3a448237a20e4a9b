"""Problems with several objectives, all minimized. The search was tuned on `TUNING` alone."""

from collections.abc import Callable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np
from pymoo.problems import get_problem

from benchmarks.fronts import engineering


class Problem(NamedTuple):
    low: Sequence[float]
    high: Sequence[float]
    measure: Callable[[np.ndarray], Sequence[float]]  # the objectives, then the constraints
    objectives: int
    constraints: int = 0
    integers: Sequence[int] = ()  # which parameters

    def __call__(self, x: Sequence[float]) -> np.ndarray:
        point, whole = np.array(x, float), list(self.integers)
        point[whole] = point[whole].round()
        return np.array(self.measure(point), float)


def _from_pymoo(name: str, **sizes: int) -> Problem:
    made = get_problem(name, **sizes)

    def measure(x: np.ndarray) -> Sequence[float]:
        return np.concatenate(made.evaluate(x, return_values_of=["F", "G"])).tolist()

    return Problem(made.xl.tolist(), made.xu.tolist(), measure, made.n_obj, made.n_ieq_constr)


def _off_centre(name: str, **sizes: int) -> Problem:
    """With the front away from the middle of the ranges, which is our first trial."""
    problem = _from_pymoo(name, **sizes)
    low, high = np.array([problem.low, problem.high])
    low[problem.objectives - 1 :] += 0.23 * (high - low)[problem.objectives - 1 :]
    return problem._replace(low=low.tolist())


def _valleys(size: int, objectives: int, condition: float, ripple: float = 0.0) -> Problem:
    """Each objective is a turned ellipsoid of its own, with a local optimum in each ripple."""
    rng = np.random.default_rng([size, objectives])
    bottoms = rng.uniform(-3, 3, (objectives, size))
    turns = np.linalg.qr(rng.normal(size=(objectives, size, size)))[0]
    weights = condition ** np.linspace(0, 1, size)

    def measure(x: np.ndarray) -> Sequence[float]:
        z = np.einsum("mij,mj->mi", turns, x - bottoms)
        return (z**2 @ weights + ripple * (1 - np.cos(2 * np.pi * z)).sum(axis=1)).tolist()

    return Problem([-5] * size, [5] * size, measure, objectives)


TUNING = {
    "ZDT1": _from_pymoo("zdt1", n_var=10),
    "ZDT3": _from_pymoo("zdt3", n_var=6),
    "ZDT4": _off_centre("zdt4", n_var=4),
    "ZDT6": _from_pymoo("zdt6", n_var=5),
    "DTLZ1": _off_centre("dtlz1", n_var=5, n_obj=3),
    "DTLZ2": _off_centre("dtlz2", n_var=7, n_obj=3),
    "DTLZ7": _from_pymoo("dtlz7", n_var=6, n_obj=3),
    "Kursawe": _from_pymoo("kursawe"),
    "Valleys": _valleys(8, 2, 100),
    "Ripples": _valleys(5, 2, 3, ripple=5),
    "OSY": _from_pymoo("osy"),
    "RE21": Problem([1, sqrt(2), sqrt(2), 1], [3] * 4, engineering.truss, 2),
    "RE24": Problem([0.5, 0.5], [4, 50], engineering.hatch, 2),
    "RE33": Problem([55, 75, 1000, 11], [80, 110, 3000, 20], engineering.brake, 3),
    "RE34": Problem([1] * 5, [3] * 5, engineering.crash, 3),
}
HELD_OUT = {
    "WFG2": _from_pymoo("wfg2", n_var=6, n_obj=2, k=4),
    "WFG4": _from_pymoo("wfg4", n_var=6, n_obj=2, k=4),
    "WFG6": _from_pymoo("wfg6", n_var=8, n_obj=3, k=4),
    "WFG9": _from_pymoo("wfg9", n_var=6, n_obj=2, k=4),
    "TNK": _from_pymoo("tnk"),
    "RE23": Problem([1, 1, 10, 10], [100, 100, 200, 240], engineering.vessel, 2, 0, [0, 1]),
    "RE32": Problem([0.125, 0.1, 0.1, 0.125], [5, 10, 10, 5], engineering.weld, 3),
    "RE35": Problem(
        [2.6, 0.7, 17, 7.3, 7.3, 2.9, 5],
        [3.6, 0.8, 28, 8.3, 8.3, 3.9, 5.5],
        engineering.gearbox,
        3,
        integers=[2],
    ),
    "RE36": Problem([12] * 4, [60] * 4, engineering.gears, 3, integers=range(4)),
    "RE37": Problem([0] * 4, [1] * 4, engineering.injector, 3),
}
FIVE_OBJECTIVES = {
    "DTLZ2 (5)": _off_centre("dtlz2", n_var=9, n_obj=5),
    "WFG4 (5)": _from_pymoo("wfg4", n_var=8, n_obj=5, k=4),
    "Valleys (5)": _valleys(6, 5, 10),
}
PROBLEMS = TUNING | HELD_OUT | FIVE_OBJECTIVES
