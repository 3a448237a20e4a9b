"""Each mechanism of the searches: how to switch it off, and a problem of the kind it is for."""

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np

from asktell_service.models.gaussian_process import Prior
from asktell_service.optimizers.protocol import Belief
from testbed.fleets import run_fleet, run_times
from testbed.objectives import Mixed, ellipsoid, rosenbrock, rotation
from testbed.searches import Driver, box, floats
from testbed.seeds import generator

FLOOR = 1e-8  # a smaller figure counts as this
PLAIN = {"surrogate": False}


class Mechanism(NamedTuple):
    name: str
    off: dict  # what to put in the place of names under `asktell_service.optimizers`
    problem: str
    measure: Callable[[int], float]  # from a seed to a figure, of which less is better
    seeds: int = 1  # that a test needs to tell on from off; 0 if it has a test of its own

    def figure(self, seeds, on):
        """The geometric mean."""
        with contextlib.ExitStack() as patches:
            for name, stand_in in () if on else self.off.items():
                patches.enter_context(mock.patch(f"asktell_service.optimizers.{name}", stand_in))
            return math.exp(np.mean([math.log(max(self.measure(s), FLOOR)) for s in range(seeds)]))


def placed(loss, rotated=False, far=3):
    """A problem whose loss is a function of the gaps from a random optimum."""

    def problem(seed, size):
        rng = generator(seed)
        optimum = rng.uniform(-far, far, size)
        axes = rotation(size, rng) if rotated else np.eye(size)
        return lambda x: float(loss((x - optimum) @ axes))

    return problem


def _narrow(z):
    return np.logspace(0, 6, z.size) @ (z**2 * (1 + 0.15 * np.sin(8 * np.log(np.abs(z) + 1e-100))))


bowl = placed(lambda z: z @ z)
cone = placed(lambda z: np.sqrt(np.logspace(0, 2, z.size) @ z**2), rotated=True)
valley, far_valley = placed(_narrow, rotated=True), placed(_narrow, rotated=True, far=4.2)
funnel = placed(lambda z: np.log1p(np.abs(z)).sum() + np.abs(np.sin(z)).sum())
rastrigin = placed(lambda z: np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z)))
ripples = placed(lambda z: np.abs(np.sin(np.pi * z)).sum() + 0.01 * z @ z, rotated=True)
wall = placed(lambda z: np.expm1(z @ z / 2))
crashing = placed(lambda z: np.abs(z).sum() if z[0] < 0.2 else math.nan)
penalized = placed(lambda z: np.abs(z).sum() if z[0] < 0.2 else 1e9)


def loss_after(algorithm, problem, size, trials, options=None, count=1):
    def measure(seed):
        loss, driver = problem(seed, size), Driver(box(size), algorithm, options, seed=seed)
        return driver.run(lambda params: loss(params["x"]), trials, count=count).best

    return measure


def trials_until(algorithm, problem, size, target, most, options=None):
    def measure(seed):
        loss, driver = problem(seed, size), Driver(box(size), algorithm, options, seed=seed)
        return len(driver.run(lambda params: loss(params["x"]), most, target=target).history)

    return measure


def mixed_loss(algorithm, kind, trials, options=None):
    def measure(seed):
        problem = Mixed(kind, seed)
        return Driver(problem.space, algorithm, options, seed=seed).run(problem, trials).best

    return measure


def noisy_loss(spikes):
    def measure(seed):
        loss, rng = bowl(seed, 4), generator(seed + 1)
        driver = Driver(box(4), "gp", seed=seed, noisy=True, limit=10**6)
        driver.run(lambda p: loss(p["x"]) + rng.normal() - 40 * (rng.random() < spikes), 64)
        return loss(driver.recommend()[0]["x"])

    return measure


def beside_the_bounds(seed):
    loss, driver = far_valley(seed, 10), Driver(box(10), "auto", seed=seed)
    with mock.patch("asktell_service.optimizers.auto.handover._FEW", 0):  # a change after 100
        return driver.run(lambda params: loss(params["x"]), 600, target=1e-3).best


def whole_numbers(seed):
    best = generator(seed).integers(-20, 21, 6)
    axes = rotation(6, generator(seed)) * np.logspace(0, 0.7, 6)
    driver = Driver(dict.fromkeys("abcdef", floats(-30, 30, step=1)), "gp", seed=seed)
    driver.run(lambda params: np.abs(([*params.values()] - best) @ axes).sum(), 120, target=0)
    return len(driver.history)


def crowded(seed):
    driver = Driver(box(4), "cma", PLAIN | {"population": 8}, seed=seed)
    return min(run_fleet(driver, ellipsoid(seed, 4), 64, run_times(seed), 1e-6, 20_000)[1], 20_000)


def six_runs(seed):
    loss, driver = rastrigin(seed, 2), Driver(box(2), "cma", PLAIN | {"population": 6}, seed=seed)
    while driver.progress.restarts < 6:
        driver.run(lambda params: loss(params["x"]), 6)
    return len(driver.history)


def past_a_plateau(seed):
    driver = Driver(box(3, scale=0.1), "cma", PLAIN, seed=seed)
    return len(driver.run(lambda params: min(1 - params["x"][0], 0), 1000, target=-0.1).history)


def _round(region, sample, inputs):
    return Belief(inputs.points(region.model.centre[None])[0], np.full(inputs.units.size, 0.1))


def _by_improvement(self, region, centre, rng):
    return self.best(region, region.model.improvement, np.empty((0, centre.size)), rng)


MECHANISMS = [
    Mechanism(
        "gp: additive and quadratic terms",
        {"gp.fitting._EXACT": Prior(noise=1e-6, noise_deviation=4.0)},
        "12-D bowl: loss after 35 trials",
        loss_after("gp", bowl, 12, 35),
    ),
    Mechanism(
        "gp: warped losses",
        {"gp.warps._MAPS": np.ones((1, 2))},
        "4-D exponential wall: loss after 35",
        loss_after("gp", wall, 4, 35),
    ),
    Mechanism(
        "gp: fits from scratch now and then",
        {"gp.fitting._COLD_EVERY": 1},
        "5-D ellipsoid: loss after 26",
        loss_after("gp", ellipsoid, 5, 26),
        seeds=3,
    ),
    Mechanism(
        "gp: near steps",
        {"gp.optimizer._KINDS": (0,)},
        "3-D pointed funnel: loss after 50",
        loss_after("gp", funnel, 3, 50),
    ),
    Mechanism(
        "gp: steps to a quadratic's minimum",
        {"gp.newton._MOST_TERMS": 0},
        "6-D ellipsoid: loss after 45",
        loss_after("gp", ellipsoid, 6, 45),
    ),
    Mechanism(
        "gp: wide steps",
        {"gp.optimizer._KINDS": (1,), "gp.optimizer._SETTLED": 0},
        "2-D Rastrigin: loss after 70",
        loss_after("gp", rastrigin, 2, 70),
        seeds=3,
    ),
    Mechanism(
        "gp: more wide steps once settled",
        {"gp.optimizer._SETTLED": 0},
        "2-D Rastrigin: loss after 70",
        loss_after("gp", rastrigin, 2, 70),
        seeds=0,
    ),
    Mechanism(
        "gp: the chance of success",
        {"gp.model._STEEPNESS": 0.0},
        "4-D funnel beside crashes: loss after 40",
        loss_after("gp", crashing, 4, 40),
    ),
    Mechanism(
        "gp: huge penalties count as failures",
        {"gp.warps._JUMP": math.inf},
        "4-D funnel beside a penalty of 1e9: loss after 35",
        loss_after("gp", penalized, 4, 35),
    ),
    Mechanism(
        "gp: trials that are out",
        {"gp.model.Model.expect": lambda self, x: None},
        "3-D funnel, 16 at a time: loss after 80",
        loss_after("gp", funnel, 3, 80, count=16),
        seeds=3,
    ),
    Mechanism(
        "gp: single changes of integers and choices",
        {"gp.acquisition.Acquisition._neighbours": lambda self, x, rng: x[None]},
        "Six coupled integers: trials to the best",
        whole_numbers,
        seeds=0,
    ),
    Mechanism(
        "gp: the knowledge gradient",
        {"gp.acquisition.Acquisition.instructive": _by_improvement},
        "Noisy 4-D bowl: true loss after 64",
        noisy_loss(spikes=0),
    ),
    Mechanism(
        "gp: outliers count for less",
        {"gp.fitting._OUTLIER": 1e9},
        "The same, with lucky spikes",
        noisy_loss(spikes=0.08),
        seeds=3,
    ),
    Mechanism(
        "auto: CMA-ES gets the model's shape",
        {"gp.regions.contours": _round},
        "4-D cone: trials to 1e-6",
        trials_until("auto", cone, 4, 1e-6, 1500),
        seeds=0,
    ),
    Mechanism(
        "auto: CMA-ES gets the results",
        {"cma.Cma.learn": lambda self, state, points, scores: None},
        "4-D cone: trials to 1e-6",
        trials_until("auto", cone, 4, 1e-6, 1500),
        seeds=0,
    ),
    Mechanism(
        "auto: CMA-ES starts off the bounds",
        {"cma.surrogate._MOVABLE_SPREAD": math.inf},
        "10-D narrow valley near the bounds: loss after 600",
        beside_the_bounds,
        seeds=0,
    ),
    Mechanism(
        "cma: surrogate",
        {"cma.options._SURROGATE_UP_TO": 0},
        "5-D Rosenbrock: trials to 1e-8",
        trials_until("cma", rosenbrock, 5, 1e-8, 4000),
    ),
    Mechanism(
        "cma: the surrogate's warped losses",
        {"cma.surrogate._WARP_GAIN": 1.0},
        "5-D cone: trials to 1e-6",
        trials_until("cma", cone, 5, 1e-6, 4000),
    ),
    Mechanism(
        "cma: early samples keep off the bounds",
        {"cma.surrogate._FENCED_AGE": 0},
        "8-D narrow valley: trials to 0.01",
        trials_until("cma", valley, 8, 1e-2, 2000),
        seeds=0,
    ),
    Mechanism(
        "cma: narrowing after a stall",
        {"cma.optimizer._CLOSER": 1.0},
        "5-D ripples: loss after 800",
        loss_after("cma", ripples, 5, 800, PLAIN),
        seeds=8,
    ),
    Mechanism(
        "cma: widening on a plateau",
        {"cma.distribution._PLATEAU_GROWTH": 1.0},
        "A slope 10 scales from the start: trials to reach it",
        past_a_plateau,
    ),
    Mechanism(
        "cma: early end of a run far above the best",
        {"cma.restarts._HOPELESS": 0.0},
        "2-D Rastrigin: trials for six runs",
        six_runs,
        seeds=3,
    ),
    Mechanism(
        "cma: a floor under discrete changes",
        {"cma.distribution._UNCHANGED": 1 - 1e-9},
        "Mixed discrete, no surrogate: loss after 1,000",
        mixed_loss("cma", "discrete", 1000, PLAIN),
        seeds=2,
    ),
    Mechanism(
        "cma: a crowded population drops late results",
        {"cma.optimizer._LATEST_CROWDED": 6},
        "4-D ellipsoid, population 8, 64 workers: trials to 1e-6",
        crowded,
        seeds=0,
    ),
]
