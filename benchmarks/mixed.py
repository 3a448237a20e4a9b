"""Floats, integers and choices together: the best loss after 1,000 evaluations.

python -m benchmarks.mixed [SEEDS [SEEDS_OF_TPE]]
"""

import sys

import numpy as np
import optuna
from cmaes import CatCMAwM

from benchmarks.harness import print_table
from testbed.objectives import Mixed
from testbed.searches import Driver

BUDGET = 1000


def ours(problem: Mixed, seed: int, surrogate: bool | None = None) -> float:
    driver = Driver(problem.space, "auto", {"surrogate": surrogate}, seed=seed)
    return driver.run(problem, BUDGET, count=1).best


def cat_cma(problem: Mixed, seed: int) -> float:
    search = CatCMAwM(
        x_space=[[-problem.FLOAT_BOUND, problem.FLOAT_BOUND]] * problem.floats,
        z_space=[list(range(-problem.INT_BOUND, problem.INT_BOUND + 1))] * problem.ints,
        c_space=[problem.VALUES] * problem.choices,
        seed=seed,
    )
    losses: list[float] = []
    while len(losses) < BUDGET:
        points = [search.ask() for _ in range(search.population_size)]
        losses += [problem.loss(p.x, p.z, p.c.argmax(axis=1)) for p in points]
        search.tell(list(zip(points, losses[-len(points) :], strict=True)))
    return min(losses[:BUDGET])


def tpe(problem: Mixed, seed: int) -> float:
    def objective(trial: optuna.Trial) -> float:
        far, whole, values = problem.FLOAT_BOUND, problem.INT_BOUND, range(problem.VALUES)
        x = [trial.suggest_float(f"x{i}", -far, far) for i in range(problem.floats)]
        z = [trial.suggest_int(f"z{i}", -whole, whole) for i in range(problem.ints)]
        c = [trial.suggest_categorical(f"c{i}", values) for i in range(problem.choices)]
        return problem.loss(x, z, c)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, BUDGET)
    return study.best_value


def row(kind: str, seeds: int, tpe_seeds: int) -> list[str]:
    problems = [(Mixed(kind, seed), seed) for seed in range(seeds)]
    losses = [
        [ours(*each) for each in problems],
        [ours(*each, surrogate=False) for each in problems],
        [cat_cma(*each) for each in problems],
        [tpe(*each) for each in problems[:tpe_seeds]],
    ]
    return [f"{np.median(each):.2g}" for each in losses]


def main(seeds: int = 11, tpe_seeds: int = 3) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print_table(
        ["Problem", "Floats, integers, choices", "Default", "Surrogate off", "CatCMAwM", "TPE"],
        (
            [kind, ", ".join(map(str, sizes)), *row(kind, seeds, tpe_seeds)]
            for kind, *sizes in Mixed.KINDS
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
