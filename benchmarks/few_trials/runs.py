"""One solver on one task: the losses in the order of their trials, and the processor time."""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.few_trials.problems import HELD_OUT, TUNING, Task
from testbed.searches import Driver

TRIALS = 100

Solver = Callable[[Task, int], None]  # evaluates `TRIALS` trials, given a seed


class Run(NamedTuple):
    losses: list[float]
    seconds: float  # the solver's own

    def best(self, trials: int) -> float:
        return min((loss for loss in self.losses[:trials] if loss == loss), default=math.inf)


def session(algorithm: str, workers: int = 1, **fields: Any) -> Solver:
    """With several workers, the oldest trial that is out comes back first."""

    def solve(task: Task, seed: int) -> None:
        driver, out = Driver(task.space, algorithm, seed=seed, **fields), []
        for told in range(TRIALS):
            while len(out) < min(workers, TRIALS - told):
                out += driver.ask()
            trial = out.pop(0)
            driver.tell([trial], [task.loss(trial.params)])

    return solve


def gp_sampler(task: Task, seed: int) -> None:
    import optuna  # with PyTorch it takes seconds, and a cached run needs neither

    def suggest(trial: optuna.Trial, name: str, spec: dict[str, Any]) -> Any:
        if spec["type"] == "choice":
            return trial.suggest_categorical(name, spec["values"])
        number = trial.suggest_int if spec["type"] == "int" else trial.suggest_float
        return number(name, spec["low"], spec["high"], log=spec.get("log", False))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
    study.optimize(
        lambda t: task.loss({n: suggest(t, n, s) for n, s in task.space.items()}), TRIALS
    )


def place(family: str, seed: int) -> Task:
    return (TUNING | HELD_OUT)[family](np.random.default_rng([seed, *family.encode()]))


def run(solver: Solver, family: str, seed: int) -> Run:
    task = place(family, seed)
    losses, evaluating = [], 0.0

    def loss(params: dict[str, Any]) -> float:
        nonlocal evaluating
        began = time.process_time()
        losses.append(float(task.loss(params)))
        evaluating += time.process_time() - began
        return losses[-1]

    began = time.process_time()
    solver(task._replace(loss=loss), seed)
    return Run(losses, time.process_time() - began - evaluating)


def cached_run(solver: Solver, family: str, seed: int, folder: Path) -> Run:
    path = folder / f"{family}-{seed}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run(solver, family, seed)))
    return Run(*json.loads(path.read_text()))
