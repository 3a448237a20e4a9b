"""Balancing games: the share of runs whose recommendation truly meets every goal.

python -m benchmarks.goals [SEEDS [SEEDS_OF_CMA]]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from asktell._cli import combat
from asktell._cli.demo import GOALS, SPACE
from benchmarks.harness import print_table
from testbed import games
from testbed.games import Game

FIRST_SEED = 100  # the search was tuned on smaller ones


def demo(seed: int) -> Game:
    dice = np.random.default_rng(seed)
    return Game(
        SPACE,
        {name: (goal["low"], goal["high"]) for name, goal in GOALS.items()},
        lambda params: np.array([*combat.play(params, 2**31, 50_000).values()]),
        lambda params: np.array([*combat.play(params, int(dice.integers(2**31))).values()]),
    )


# The name, the game, the budget, the workers, and whether the search was tuned on its family.
ROWS: list[tuple[str, Callable[[int], Game], int, int, bool]] = [
    ("Armies, 8 stats", games.armies, 60, 1, False),
    ("Tangle, 8 stats", games.tangle, 60, 1, False),
    ("Economy, 8 stats", games.economy, 60, 1, False),
    ("Levels, 8 stats", games.levels, 60, 1, False),
    ("Armies, 20 stats", partial(games.armies, each=5), 60, 1, False),
    ("Tangle, 20 stats", partial(games.tangle, size=20), 60, 1, False),
    ("Gauntlet, one match a trial", games.gauntlet, 800, 1, False),
    ("The demo", demo, 100, 4, True),
]


def met(family: Callable[[int], Game], trials: int, fleet: int, algorithm: str, seeds: int) -> str:
    count = 0
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        game = family(seed)
        count += game.is_met(game.search(trials, algorithm, fleet=fleet, seed=seed).recommend()[0])
    return f"{count} of {seeds}"


def main(seeds: int = 30, cma_seeds: int = 3) -> None:
    print_table(
        ["Game", "Trials", "Workers", "Tuned on", "Default", "`cma`"],
        (
            [
                *(name, trials, fleet, "yes" if tuned else "no"),
                met(family, trials, fleet, "auto", seeds),
                met(family, trials, fleet, "cma", cma_seeds),
            ]
            for name, family, trials, fleet, tuned in ROWS
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
