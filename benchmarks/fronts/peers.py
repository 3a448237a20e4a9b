"""Optuna's and pymoo's searches, with their defaults. Each gives a row for every trial."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import optuna
import pymoo.core.problem
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.optimize import minimize

from benchmarks.fronts.problems import Problem

Solver = Callable[[Problem, int, int], np.ndarray]  # from a problem, trials and a seed


def _optuna(sampler: type, problem: Problem, trials: int, seed: int) -> np.ndarray:
    rows = []

    def objective(trial: optuna.Trial) -> list[float]:
        x = [
            (trial.suggest_int if i in problem.integers else trial.suggest_float)(f"x{i}", *ends)
            for i, ends in enumerate(zip(problem.low, problem.high, strict=True))
        ]
        rows.append(problem(x))
        return rows[-1][: problem.objectives].tolist()

    def constraints(trial: optuna.trial.FrozenTrial) -> list[float]:
        return rows[trial.number][problem.objectives :].tolist()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        made = sampler(seed=seed, constraints_func=constraints if problem.constraints else None)
        study = optuna.create_study(directions=["minimize"] * problem.objectives, sampler=made)
        study.optimize(objective, trials)
    return np.array(rows)


def _pymoo(algorithm: type, problem: Problem, trials: int, seed: int) -> np.ndarray:
    rows = []

    class Wrapped(pymoo.core.problem.Problem):
        def _evaluate(self, x: np.ndarray, out: dict, *_: object, **__: object) -> None:
            rows.extend(map(problem, x))
            out["F"], out["G"] = np.hsplit(np.array(rows[-len(x) :]), [problem.objectives])

    low, high = np.array([problem.low, problem.high], float)
    wrapped = Wrapped(len(low), problem.objectives, problem.constraints, xl=low, xu=high)
    minimize(wrapped, algorithm(), ("n_eval", trials), seed=seed)
    return np.array(rows[:trials])


PEERS: dict[str, Solver] = {
    "Optuna GP": partial(_optuna, optuna.samplers.GPSampler),
    "Optuna TPE": partial(_optuna, optuna.samplers.TPESampler),
    "NSGA-II": partial(_pymoo, NSGA2),
    "SMS-EMOA": partial(_pymoo, SMSEMOA),
}
