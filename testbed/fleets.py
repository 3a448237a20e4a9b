"""Simulated workers on a simulated clock, each asking for one trial at a time."""

import heapq
import itertools
import math
from collections import deque
from typing import NamedTuple

from testbed.seeds import generator

LEASE = 10.0  # the median trial takes 1


class Arrival(NamedTuple):
    """When the target was reached; both infinite if it was not."""

    time: float
    evaluations: float


def run_times(seed, slowdown=1):
    """Log-normal with σ = 1, times `slowdown` for a loss in the better half of the last 64."""
    rng, recent = generator(seed), deque(maxlen=64)

    def run_time(loss):
        recent.append(loss)
        better = 2 * sum(loss < other for other in recent) >= len(recent)
        return rng.lognormal() * (slowdown if better else 1)

    return run_time


def coming_and_going(time):
    return (8, 200, 30, 1, 100, 4)[int(time / 15) % 6]


def run_fleet(driver, objective, workers, run_time, target, most=200_000):
    """`workers` is a number, or gives it for a time. One that leaves takes its trial with it."""
    running, abandoned, order, now = [], deque(), itertools.count(), 0.0
    for evaluations in range(1, most + 1):
        present = workers(now) if callable(workers) else workers
        while len(running) > present:
            abandoned.append((now + LEASE, running.pop()[2]))
        while abandoned and abandoned[0][0] <= now:
            driver.release([abandoned.popleft()[1]])
        while len(running) < present:
            (trial,) = driver.ask()
            loss = objective(trial.params["x"])
            heapq.heappush(running, (now + run_time(loss), next(order), trial, loss))
        now, _, trial, loss = heapq.heappop(running)
        driver.tell([trial], [loss])
        if loss <= target:
            return Arrival(now, evaluations)
    return Arrival(math.inf, math.inf)
