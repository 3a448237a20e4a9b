"""pycma, started as a session over [-5, 5] is: at the centre, with a spread of 2."""

import math

import cma
import numpy as np

from testbed.fleets import Arrival
from testbed.seeds import shifted


def strategy(size, seed, **options):
    return cma.CMAEvolutionStrategy(
        np.zeros(size), 2.0, {"seed": shifted(seed) + 1, "verbose": -9, **options}
    )


def run_generations(search, objective, target, run_time=lambda loss: 0.0):
    """Every point has a worker, and a generation waits for its slowest."""
    now = 0.0
    while not search.stop():
        points = search.ask()
        losses = [objective(x) for x in points]
        times = [run_time(loss) for loss in losses]
        if hits := [i for i, loss in enumerate(losses) if loss <= target]:
            return Arrival(now + min(times[i] for i in hits), search.countevals + hits[0] + 1)
        search.tell(points, losses)
        now += max(times)
    return Arrival(math.inf, math.inf)
