"""asktell as a BBOB solver: a session's search over the box, asked for one trial at a time."""

import sys

from benchmarks.bbob.runs import BOUND, Objective, Solver
from testbed.searches import Driver, box


def session(algorithm: str, **options: object) -> Solver:
    def solve(objective: Objective, dimension: int, seed: int) -> None:
        driver = Driver(box(dimension, -BOUND, BOUND), algorithm, options, seed=seed)
        driver.run(lambda params: objective(params["x"]), sys.maxsize, count=1)

    return solve
