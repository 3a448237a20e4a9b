"""The true loss of the recommendation, for the whole work and for half of it.

python -m benchmarks.stopping [--seeds 10] [--trials 100] [--problems shop digits] [--no-optuna]
"""

import argparse
from collections.abc import Callable

import numpy as np

from benchmarks.harness import print_table
from benchmarks.stopping.problem import Problem
from benchmarks.stopping.problems import HELD_OUT, TUNED_ON
from benchmarks.stopping.runs import run_asktell, run_optuna

PRUNERS = {"rounds": ["Wilcoxon"], "curve": ["median", "Hyperband"]}


def row(make: Callable[[int], Problem], seeds: int, trials: int, with_optuna: bool) -> list[str]:
    def runs(run: Callable[..., tuple[float, int]], *how: object) -> np.ndarray:
        return np.array([run(make(seed), seed, *how) for seed in range(seeds)]).T

    def beside(losses: np.ndarray) -> str:
        """With the standard error of its difference from stopping's, which has the same seeds."""
        return f"{losses.mean():.4g} ± {(losses - stopping).std(ddof=1) / seeds**0.5:.1g}"

    first, half = make(0), trials // 2
    stopping, begun = runs(run_asktell, half, True)
    plain = [beside(runs(run_asktell, work, False)[0]) for work in (trials, half)]
    pruners = PRUNERS[first.kind] if with_optuna and not first.fields else []
    theirs = "; ".join(f"{beside(runs(run_optuna, half, each)[0])} ({each})" for each in pruners)
    ours = [f"{stopping.mean():.4g}", f"{begun.mean():.0f}"]
    return [make.__name__, first.kind, *ours, *plain, theirs]


def main() -> None:
    known = HELD_OUT | TUNED_ON
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--trials", type=int, default=100, help="The whole work, in full trials.")
    parser.add_argument("--problems", nargs="+", choices=known, default=list(HELD_OUT))
    parser.add_argument("--no-optuna", action="store_true")
    given = parser.parse_args()
    header = ["Problem", "Kind", "Stopping, half the work", "Its trials"]
    header += ["No stopping, whole", "No stopping, half", "Optuna, half"]
    how = given.seeds, given.trials, not given.no_optuna
    print_table(header, (row(known[name], *how) for name in given.problems))


if __name__ == "__main__":
    main()
