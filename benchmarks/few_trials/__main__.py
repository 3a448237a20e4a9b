"""The best loss after 25, 50 and 100 trials, and the time a trial, beside Optuna's GPSampler.

python -m benchmarks.few_trials [--tuning] [--workers N] [--cache FOLDER]
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.few_trials.problems import HELD_OUT, TUNING
from benchmarks.few_trials.runs import TRIALS, Run, cached_run, gp_sampler, run, session
from benchmarks.harness import print_table

BUDGETS = (25, 50, TRIALS)
FLOOR = 1e-5  # a smaller loss counts as this, so that no solved problem decides a mean


def losses(runs: Sequence[Run]) -> np.ndarray:
    """For each budget, the geometric mean over the runs."""
    return mean([[max(each.best(budget), FLOOR) for budget in BUDGETS] for each in runs])


def mean(rows: Sequence) -> np.ndarray:
    return np.exp(np.log(rows).mean(axis=0))


def rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    ratios, solver = [], session(arguments.algorithm, arguments.workers)
    for family in TUNING if arguments.tuning else HELD_OUT:
        seeds = range(arguments.seeds)
        ours = [run(solver, family, seed) for seed in seeds]
        theirs = [cached_run(gp_sampler, family, seed, arguments.cache) for seed in seeds]
        times = [np.median([each.seconds for each in runs]) for runs in (ours, theirs)]
        ratios.append([*losses(ours) / losses(theirs), times[0] / times[1]])
        pairs = zip(losses(ours), losses(theirs), strict=True)
        yield [family, *(f"{a:.2g} / {b:.2g}" for a, b in pairs), f"{ratios[-1][-1]:.2f}"]
    yield ["Geometric mean of the ratios", *(f"{ratio:.2f}" for ratio in mean(ratios))]
    yield ["Median ratio", *(f"{ratio:.2f}" for ratio in np.median(ratios, axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", default="auto")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--workers", type=int, default=1, help="ours; GPSampler has one")
    parser.add_argument("--tuning", action="store_true", help="the problems that were tuned on")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path(__file__).parents[2] / "build" / "few_trials",
        help="GPSampler's finished runs",
    )
    header = ["asktell / GPSampler", *(f"{budget} trials" for budget in BUDGETS), "Time"]
    print_table(header, rows(parser.parse_args()))


if __name__ == "__main__":
    main()
