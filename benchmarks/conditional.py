"""Conditional spaces: the mean best loss after 50 and 200 trials, beside Optuna's TPE.

python -m benchmarks.conditional [SEEDS [PROBLEM...]]
"""

import sys
from collections.abc import Callable

import numpy as np
import optuna

from benchmarks.harness import print_table
from testbed.conditional import HELD_OUT, TUNED_ON, Conditional, Params
from testbed.searches import Driver

BUDGETS = (50, 200)


def ours(problem: Conditional, seed: int) -> list[float]:
    driver = Driver(problem.space, "auto", seed=seed).run(problem.loss, max(BUDGETS), count=1)
    return [outcome.loss for _, outcome in driver.history]


def tpe(problem: Conditional, seed: int) -> list[float]:
    def objective(trial: optuna.Trial) -> float:
        params: Params = {}
        for name, spec in problem.space.items():
            if any(params.get(key) not in held for key, held in (spec["when"] or {}).items()):
                continue
            if spec["type"] == "choice":
                params[name] = trial.suggest_categorical(name, spec["values"])
            else:
                suggest = getattr(trial, f"suggest_{spec['type']}")
                params[name] = suggest(name, spec["low"], spec["high"], log=spec["log"])
        return problem.loss(params)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, max(BUDGETS))
    return [trial.values[0] for trial in study.trials]


def row(family: Callable[[int], Conditional], seeds: int) -> list[str]:
    runs = [[search(family(seed), seed) for seed in range(seeds)] for search in (ours, tpe)]
    means = [np.mean([min(run[:n]) for run in own]) for n in BUDGETS for own in runs]
    return [family.__name__, "yes" if family in HELD_OUT else "no", *(f"{m:.4g}" for m in means)]


def main(seeds: str = "8", *names: str) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    families = [each for each in (*TUNED_ON, *HELD_OUT) if not names or each.__name__ in names]
    print_table(
        ["Problem", "Held out", *(f"{who}, {n}" for n in BUDGETS for who in ("asktell", "TPE"))],
        (row(family, int(seeds)) for family in families),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
