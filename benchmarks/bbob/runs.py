"""One solver on one BBOB problem, and the share of targets that many such runs reach."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import ioh
import numpy as np

FUNCTIONS = range(1, 25)
TARGETS = np.logspace(2, -8, 51)  # above the optimum
BOUND = 5.0

Objective = Callable[[np.ndarray], float]
# Takes the objective, the dimension and a seed, and evaluates until the objective raises.
Solver = Callable[[Objective, int, int], None]


class Run(NamedTuple):
    function: int
    instance: int
    dimension: int
    budget: int  # evaluations


class _Finished(Exception):
    """The budget is spent or the last target is reached."""


def first_hits(solver: Solver, run: Run) -> list[int]:
    """The evaluation at which each target was reached, for those that were."""
    problem = ioh.get_problem(run.function, run.instance, run.dimension, ioh.ProblemClass.BBOB)
    optimum = problem.optimum.y
    hits: list[int] = []
    evaluations = 0

    def objective(x: np.ndarray) -> float:
        nonlocal evaluations
        evaluations += 1
        value = problem(x)
        while len(hits) < len(TARGETS) and value - optimum <= TARGETS[len(hits)]:
            hits.append(evaluations)
        if evaluations == run.budget or len(hits) == len(TARGETS):
            raise _Finished
        return value

    with contextlib.suppress(_Finished):
        solver(objective, run.dimension, 100 * run.instance + run.function)
    return hits


def cached_hits(solver: Solver, run: Run, folder: Path) -> list[int]:
    """As `first_hits`, kept in a file per run: the slowest peer takes minutes."""
    path = folder / "f{}-i{}-d{}-b{}.json".format(*run)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(first_hits(solver, run)))
    return json.loads(path.read_text())


def shares(hits: Sequence[list[int]], budgets: Sequence[float]) -> np.ndarray:
    """The share of all runs' targets reached within each of `budgets` evaluations."""
    reached = np.searchsorted(np.sort(np.concatenate(hits)), budgets, side="right")
    return reached / (len(hits) * len(TARGETS))
