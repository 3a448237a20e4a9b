"""One run of each contender on a problem, for an amount of work in whole trials."""

import warnings
from typing import Any

import moocore
import numpy as np

from benchmarks.stopping.problem import Floats, Problem
from testbed.races import Race


def _vector(params: Any) -> Floats:
    return np.array([params[name] for name in sorted(params)])


def run_asktell(problem: Problem, seed: int, trials: int, stops: bool) -> tuple[float, int]:
    """The true loss of the recommendation, and how many trials were begun.

    A front's loss is 1 less its hypervolume in the unit square.
    With goals, the loss is the work that it takes to meet them, in whole trials.
    """
    space = {f"x{i}": {"type": "float", "low": 0, "high": 1} for i in range(problem.size)}
    race = Race(problem.kind, stops, seed, space=space, **problem.fields)
    race.run(lambda params: problem.reports(_vector(params)), trials * problem.length)
    if "objectives" in problem.fields:
        front = np.array([problem.truth(_vector(each)) for each in race.front])
        loss = 1 - moocore.hypervolume(front.clip(0, 1), ref=1)
    elif "goals" in problem.fields:
        loss = race.work / problem.length
    else:
        loss = problem.truth(_vector(race.best))
    return loss, len(race.trials)


def run_optuna(problem: Problem, seed: int, trials: int, pruner: str) -> tuple[float, int]:
    """TPE, as Optuna's manual uses each pruner. Only a trial that ran in full can be the best."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    pruners = {
        "Wilcoxon": optuna.pruners.WilcoxonPruner(),
        "median": optuna.pruners.MedianPruner(),
        "Hyperband": optuna.pruners.HyperbandPruner(max_resource=problem.length),
    }
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(study_name=f"{seed}", sampler=sampler, pruner=pruners[pruner])
    rng, left, finished = np.random.default_rng(seed), trials * problem.length, []
    while left:
        trial = study.ask()
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(problem.size)])
        reports: Any = enumerate(problem.reports(x), 1)
        if problem.kind == "rounds":  # Wilcoxon's test wants them in a random order
            reports = rng.permutation([*reports]).tolist()
        seen = []
        for step, value in reports:
            trial.report(value, int(step))
            seen.append(value)
            left -= 1
            if not left or (len(seen) < problem.length and trial.should_prune()):
                break
        value = float(np.mean(seen)) if problem.kind == "rounds" else seen[-1]
        if len(seen) == problem.length:
            finished.append((value, x))
        if len(seen) == problem.length or problem.kind == "rounds":
            study.tell(trial, value)
        else:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    return problem.truth(min(finished, key=lambda each: each[0])[1]), len(study.trials)
