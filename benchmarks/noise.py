"""Noisy objectives: the true loss of what is recommended, beside that of pycma's mean."""

import argparse

import numpy as np

from benchmarks.harness import print_table
from testbed.noisy import PROBLEMS, run_asktell, run_pycma

FIRST_SEED = 100  # the defaults were tuned on lower ones


def row(name: str, seeds: range, algorithm: str) -> list[str]:
    losses, covered = zip(*(run_asktell(name, seed, algorithm) for seed in seeds), strict=True)
    ours, theirs = np.median(losses), np.median([run_pycma(name, seed) for seed in seeds])
    figures = [f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}"]
    return [name, f"{PROBLEMS[name][1]:g}", *figures, f"{sum(covered)}/{len(seeds)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--algorithm", default="auto")
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.runs)
    print_table(
        ["Problem", "Noise", "asktell", "pycma", "Ratio", "Interval covers the truth"],
        (row(name, seeds, arguments.algorithm) for name in PROBLEMS),
    )


if __name__ == "__main__":
    main()
