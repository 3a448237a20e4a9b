"""A noisy session whose value is the score of games against the start: its gain, and its claims."""

import argparse

import numpy as np

from benchmarks.harness import print_table
from testbed.engines import FIRST_SEED, HELD_OUT, Engine
from testbed.matches import Tuned, tune

# Algorithm, parameters, Elo short of the best, games, and games a trial.
CASES = [
    ("auto", 10, 3, 4_000, 1),
    ("auto", 10, 3, 4_000, 20),
    ("auto", 10, 0, 4_000, 1),
    ("auto", 10, 60, 20_000, 1),
    *((algorithm, 6, 2, 3_000, 1) for algorithm in ("auto", "cma", "adam", "pso")),
]


def held_out(size: int, gap: int, seeds: int) -> list[Engine]:
    return [Engine(shape, FIRST_SEED + i, size, gap) for shape in HELD_OUT for i in range(seeds)]


def summary(runs: list[Tuned]) -> list[str]:
    gains, verdicts = [run.gain for run in runs], [run.chosen.verdict for run in runs]
    counts = (
        verdicts.count("better"),
        verdicts.count("start_kept"),
        sum(map(Tuned.is_covered, runs)),
    )
    return [f"{np.median(gains):+.1f}", f"{min(gains):+.1f}", *(f"{n}/{len(runs)}" for n in counts)]


def row(algorithm: str, size: int, gap: int, games: int, each: int, seeds: int) -> list[str]:
    engines = held_out(size, gap, seeds)
    workers = 32 if games // each < 10_000 else 128
    runs = [
        tune(engine, None, games, seed=seed, each=each, workers=workers, algorithm=algorithm)
        for seed, engine in enumerate(engines)
    ]
    return [algorithm, str(size), str(gap), f"{games // each:,} × {each}", *summary(runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each family")
    seeds = parser.parse_args().runs
    header = ["Algorithm", "Parameters", "Elo short", "Trials × games", "Median gain", "Worst"]
    print_table(
        [*header, "`better`", "`start_kept`", "Covered"], (row(*case, seeds) for case in CASES)
    )


if __name__ == "__main__":
    main()
