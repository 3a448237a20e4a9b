"""An optimum where curved constraints meet: the median trials until a feasible loss of 10⁻⁶.

python -m benchmarks.constraints [SEEDS]
"""

import contextlib
import math
import sys
from collections.abc import Callable

import cma
import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, minimize

from benchmarks.harness import print_table
from testbed import constrained
from testbed.constrained import Corner

TARGET = 1e-6
MOST_TRIALS = 30_000
FIRST_SEED = 100  # the search was tuned on smaller ones
SLACK = 1e-6  # COBYQA closes in from outside, so the peers may break a constraint by this much


class Done(Exception):
    """The target is met, or the budget spent."""


def trials_of(peer: Callable[..., object], corner: Corner, seed: int) -> float:
    count, is_met = 0, False

    def loss(x: np.ndarray) -> float:
        nonlocal count, is_met
        count, value = count + 1, corner.loss(np.asarray(x))
        is_met = value <= TARGET and corner.constraints(np.asarray(x)).max() <= SLACK
        if is_met or count >= MOST_TRIALS:
            raise Done
        return value

    with contextlib.suppress(Done):
        peer(loss, corner, seed)
    return count if is_met else math.inf


def pycma(loss: Callable[..., float], corner: Corner, seed: int) -> None:
    options = {"seed": seed + 1, "verbose": -9, "verb_log": 0}
    cma.fmin_con2(loss, np.zeros(corner.size), 2.0, corner.constraints, options=options)


def cobyqa(loss: Callable[..., float], corner: Corner, seed: int) -> None:
    minimize(
        loss,
        np.zeros(corner.size),
        method="COBYQA",
        bounds=Bounds(np.full(corner.size, -5), np.full(corner.size, 5)),
        constraints=NonlinearConstraint(corner.constraints, -np.inf, 0),
        options={"initial_tr_radius": 2.0, "final_tr_radius": 1e-9, "maxfev": MOST_TRIALS},
    )


def row(family: Callable[[int], Corner], seeds: int) -> list[str]:
    corners = [(family(seed), seed) for seed in range(FIRST_SEED, FIRST_SEED + seeds)]
    ours = [corner.trials(TARGET, 3000, seed=seed) for corner, seed in corners]
    peers = ([trials_of(peer, *each) for each in corners] for peer in (pycma, cobyqa))
    return [f"{np.median(each):,.0f}" for each in (ours, *peers)]


def main(seeds: int = 3) -> None:
    families = (constrained.valley, constrained.balls, constrained.walls, constrained.cones)
    print_table(
        ["Problem", "Default", "`fmin_con2`", "COBYQA"],
        ([family.__name__.title(), *row(family, seeds)] for family in families),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
