"""CMA-ES under many workers, on a simulated clock."""

import numpy as np
import pytest

from testbed import pycma
from testbed.fleets import coming_and_going, run_fleet, run_times
from testbed.objectives import ellipsoid, rosenbrock
from testbed.searches import Driver, box
from testbed.seeds import generator, on_most_seeds

PLAIN = {"surrogate": False}
TARGET = 1e-6


def arrival(workers, options=PLAIN, *, size=3, problem=ellipsoid, slowdown=1, hint=None):
    """From four dimensions on, Rosenbrock's function has a second minimum."""
    driver = Driver(box(size), "cma", options, workers=hint)
    reached = run_fleet(driver, problem(0, size), workers, run_times(0, slowdown), TARGET, 30_000)
    assert reached.time < np.inf
    assert driver.progress.restarts == 0
    return reached


@pytest.mark.slow
@on_most_seeds
def test_64_workers_finish_six_times_sooner_than_waiting_for_generations():
    waiting = pycma.strategy(10, 0, popsize=64)
    theirs = pycma.run_generations(waiting, ellipsoid(0), TARGET, run_times(0))
    assert 6 * arrival(64, size=10).time < theirs.time < np.inf


@pytest.mark.slow
@pytest.mark.parametrize("options", [None, PLAIN])
@on_most_seeds
def test_more_workers_finish_sooner(options):
    few, some, many = (arrival(n, options, problem=rosenbrock).time for n in (1, 8, 100))
    assert few > 2 * some > 2.2 * many


@pytest.mark.slow
@pytest.mark.parametrize("hint", [None, 1000])
@on_most_seeds
def test_a_thousand_workers_converge(hint):
    assert arrival(1000, hint=hint).time < arrival(64).time


@pytest.mark.slow
@pytest.mark.parametrize("options", [None, PLAIN])
@pytest.mark.parametrize("hint", [None, 64])
@on_most_seeds
def test_workers_may_join_and_leave(options, hint):
    assert arrival(coming_and_going, options, problem=rosenbrock, hint=hint).evaluations < 10_000


@pytest.mark.slow
@pytest.mark.parametrize("options", [None, PLAIN])
@on_most_seeds
def test_better_points_that_run_five_times_longer_cost_at_most_twice_the_evaluations(options):
    even, slow = (arrival(32, options, problem=rosenbrock, slowdown=n) for n in (1, 5))
    assert slow.evaluations <= 2 * even.evaluations


@on_most_seeds
def test_a_fixed_population_far_below_the_fleet_still_converges():
    assert arrival(64, PLAIN | {"population": 8}, size=4).evaluations < 15_000


@pytest.mark.parametrize(("fleet", "generations"), [(24, 3), (64, 2)])
def test_a_population_far_below_the_fleet_ignores_results_two_generations_late(fleet, generations):
    driver = Driver(box(4), "cma", PLAIN | {"population": 8})
    trials = driver.ask(fleet)
    for first in (0, 8, 16):
        driver.tell(trials[first : first + 8], range(8))
    assert driver.progress.generation == generations


def test_the_population_follows_the_trials_that_are_out():
    assert Driver(box(4), "cma", workers=200).progress.population == 100
    driver = Driver(box(4), "cma", PLAIN)
    alone, trials = driver.progress.population, driver.ask(200)
    assert driver.progress.population == 100
    driver.release(trials)
    assert driver.run(lambda p: p["x"] @ p["x"], 500, count=1).progress.population == alone


@pytest.mark.slow
@on_most_seeds
def test_luck_that_trials_share_does_not_steer():
    """Generations mix seeds here, so a ranking across seeds would follow the luck."""

    def samples(luck):
        driver, out = Driver(box(4), "cma", shared_seeds=True), []
        rng, loss = generator(), ellipsoid(0, 4)
        for _ in range(1500):
            out += driver.ask(12 - len(out))
            trial = out.pop(rng.integers(len(out)))
            driver.tell([trial], [loss(trial.params["x"]) + luck * (trial.seed % 100)])
        return np.array([trial.values for trial in driver.trials]), loss(trial.params["x"])

    (lucky, last), (plain, _) = samples(1000), samples(0)
    np.testing.assert_array_equal(lucky[:400], plain[:400])
    assert last < 10  # from about a million
