"""The trials that a fork and a fresh session need. `testbed/forks.py` has the method."""

import argparse

import numpy as np

from benchmarks.harness import print_table
from testbed.forks import PROBLEMS, trials_needed


def row(name: str, outside: bool, algorithm: str, runs: int) -> list[str]:
    counts = [trials_needed(name, outside, algorithm, seed) for seed in range(runs)]
    fork, fresh = np.median(counts, axis=0)
    where = "past the old bound" if outside else "inside it"
    return [algorithm, name, where, f"{fork:.0f}", f"{fresh:.0f}", f"{fork / fresh:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--algorithms", nargs="+", default=["auto"])
    arguments = parser.parse_args()
    print_table(
        ["Algorithm", "Problem", "Optimum", "Fork", "Fresh", "Ratio"],
        (
            row(name, outside, algorithm, arguments.runs)
            for algorithm in arguments.algorithms
            for outside in (True, False)
            for name in PROBLEMS
        ),
    )


if __name__ == "__main__":
    main()
