"""CMA-ES's own promises: few evaluations, restarts, the surrogate, mixed and large spaces."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest

from asktell_service.errors import Invalid
from asktell_service.optimizers.cma import quadratic
from testbed import pycma
from testbed.objectives import Mixed, ellipsoid, rosenbrock
from testbed.searches import Driver, Outcome, box, floats
from testbed.seeds import generator, on_most_seeds

PLAIN = {"surrogate": False}


def on_x(loss):
    return lambda params: loss(params["x"])


def bowl(params):
    return float(np.sum((params["x"] - 1.5) ** 2))


def evaluations(loss, seed, options=None, size=10):
    driver = Driver(box(size), "cma", options, seed=seed).run(on_x(loss), 20_000, target=1e-8)
    return len(driver.history)


def run_until(driver, objective, done, most=5000):
    while not done(driver.progress):
        assert len(driver.run(objective, driver.progress.population).history) < most
    return driver


@pytest.mark.slow
@pytest.mark.parametrize("problem", [ellipsoid, rosenbrock])
def test_no_more_evaluations_are_needed_than_by_pycma(problem):
    seeds = range(5)
    ours = [evaluations(problem(seed), seed, PLAIN) for seed in seeds]
    theirs = [pycma.run_generations(pycma.strategy(10, s), problem(s), 1e-8) for s in seeds]
    assert np.median(ours) <= 1.1 * np.median([each.evaluations for each in theirs])


@on_most_seeds
def test_the_surrogate_solves_a_quadratic_with_about_two_results_a_coefficient():
    assert evaluations(ellipsoid(0), 0) < 2.5 * 66


@on_most_seeds
def test_a_surrogate_that_cannot_rank_closes_no_generation_early():
    rng = generator()
    driver = Driver(box(4), "cma").run(lambda params: rng.random(), 100)
    before = driver.progress
    after = driver.run(lambda params: rng.random(), 10 * before.population).progress
    assert after.generation - before.generation == 10


@pytest.mark.parametrize("count", [1, 7, 40])
@on_most_seeds
def test_the_surrogate_pays_with_any_count(count):
    on, off = (
        Driver(box(5), "cma", options).run(on_x(ellipsoid(1, 5)), 400, count=count).best
        for options in (None, PLAIN)
    )
    assert on < 1e-6 < 1 < off


def test_the_surrogates_fit_is_capped(monkeypatch):
    shapes, solve = [], quadratic.solve
    monkeypatch.setattr(quadratic, "solve", lambda a, b: shapes.append(a.shape) or solve(a, b))
    Driver(box(30), "cma", {"surrogate": True}).run(on_x(rosenbrock(0, 30)), 900, count=30)
    rows, terms = np.max(shapes, axis=0)
    assert terms <= quadratic.LARGEST_MODEL < 31 * 32 / 2
    assert rows <= 2 * terms


@pytest.mark.parametrize(
    ("size", "problem", "covariance", "surrogate"),
    [
        (24, {}, "full", True),
        (24, {"noisy": True}, "full", False),
        (24, {"shared_seeds": True}, "full", False),
        (100, {}, "full", False),
        (101, {}, "diagonal", False),
    ],
)
def test_defaults_follow_the_size_and_the_noise(size, problem, covariance, surrogate):
    options = Driver(box(size), "cma", {"covariance": "auto"}, **problem).options
    assert (options["covariance"], options["surrogate"]) == (covariance, surrogate)


@pytest.mark.parametrize(
    ("size", "problem", "cause"),
    [(101, {}, "has 101"), (2, {"shared_seeds": True}, "shared_seeds")],
)
def test_a_surrogate_that_cannot_work_is_refused(size, problem, cause):
    with pytest.raises(Invalid, match=f"options.surrogate .*{cause}"):
        Driver(box(size), "cma", {"surrogate": True}, **problem)


@pytest.mark.parametrize(
    ("reason", "objective"),
    [
        ("converged", bowl),
        ("flat", lambda params: 0.0),
        ("flat", lambda params: math.nan),
        ("stalled", lambda params: np.random.default_rng(params["x"].view(np.uint64)).random()),
        ("diverged", lambda params: params["x"][0]),
    ],
)
@on_most_seeds
def test_a_restart_names_its_reason_and_doubles_the_population(reason, objective):
    driver = Driver({"x": {"type": "array", "shape": [2]}}, "cma", PLAIN)
    first = driver.progress.population
    progress = run_until(driver, objective, lambda progress: progress.restarts).progress
    assert (progress.restart_reason, progress.population) == (reason, 2 * first)
    assert progress.spread == 1


@on_most_seeds
def test_without_restarts_a_converged_search_finishes():
    driver = run_until(Driver(box(2), "cma", {"restarts": False}), bowl, lambda p: p.converged)
    assert driver.search.finish_reason(driver.state) == "converged"
    assert driver.progress.restarts == 0
    assert driver.best < 1e-20


def test_a_search_with_no_result_yet_does_not_finish():
    driver = Driver(box(2), "cma", {"restarts": False}).run(lambda params: math.nan, 200)
    assert driver.search.finish_reason(driver.state) is None


@pytest.mark.slow
@on_most_seeds
def test_restarts_leave_the_local_minimum_that_a_single_run_ends_in():
    def rastrigin(params):
        x = params["x"] - 1.3
        return float(np.sum(x**2 + 10 * (1 - np.cos(2 * np.pi * x))))

    def best(seed, restarts):
        driver = Driver(box(3), "cma", PLAIN | {"restarts": restarts}, seed=seed)
        return driver.run(rastrigin, 12_000 if restarts else 1000, target=1e-7).best

    single, restarted = ([best(seed, on) for seed in range(3)] for on in (False, True))
    assert np.median(restarted) < 1e-6 < 0.9 < np.median(single)


@on_most_seeds
def test_one_lucky_result_does_not_hide_that_the_search_has_converged_elsewhere():
    driver = Driver(box(2), "cma", PLAIN)
    driver.tell(driver.ask(), [-1.0])
    run_until(driver, bowl, lambda progress: progress.restarts, most=400)
    assert driver.progress.restart_reason == "converged"


def test_results_from_before_a_restart_do_not_steer():
    driver = Driver(box(2), "cma", PLAIN)
    held = driver.ask(3)
    before = run_until(driver, bowl, lambda progress: progress.restarts).recommend()[0]["x"]
    driver.tell(held * 10, [-1.0 * i for i in range(30)])
    np.testing.assert_array_equal(driver.recommend()[0]["x"], before)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ellipsoid", "valley", "discrete"])
def test_floats_integers_and_choices_are_tuned_together(kind):
    runs = ((Mixed(kind, seed), seed) for seed in range(9))
    bests = (Driver(p.space, "cma", seed=s).run(p, 2000, target=0.1).best for p, s in runs)
    solved = (best for best in bests if best <= 0.1)
    assert len(list(itertools.islice(solved, 3))) == 3  # of nine; most runs do


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, PLAIN])
@on_most_seeds
def test_floats_at_their_last_digit_end_the_run_though_integers_stay_open(options):
    problem = Mixed("sphere", seed=1)
    driver = Driver(problem.space, "cma", options | {"restarts": False})
    run_until(driver, problem, lambda progress: progress.converged)
    assert driver.progress.restart_reason == "converged"
    assert driver.best < 1e-15


@on_most_seeds
def test_a_float_with_a_very_wide_range_keeps_its_digits_beside_a_choice():
    driver = Driver({"x": floats(0, 1e9), "on": {"type": "bool"}}, "cma")
    driver.run(lambda p: abs(p["x"] - 123_456.7) ** 0.5 + p["on"], 1000, target=0.3)
    assert driver.best <= 0.3
    assert driver.progress.restarts == 0


@on_most_seeds
def test_settled_integers_and_choices_still_try_their_neighbours():
    problem = Mixed("sphere", seed=0)
    driver = Driver(problem.space, "cma", PLAIN).run(problem, 900)
    assert driver.best < 1e-3
    assert driver.progress.restarts == 0
    for name in problem.space.keys() - {"x"}:
        values = [trial.params[name] for trial in driver.trials[-200:]]
        assert 0.8 < max(map(values.count, set(values))) / len(values) < 1


@on_most_seeds
def test_an_integer_that_starts_with_a_spread_below_its_step_is_not_frozen():
    space = {"n": floats(0, 100, step=1, start=50, scale=0.01), **box(2)}
    driver = Driver(space, "cma", PLAIN)
    assert driver.run(lambda p: bowl(p) + abs(p["n"] - 60), 1500, target=0.1).best <= 0.1


@pytest.mark.parametrize("options", [None, PLAIN])
@on_most_seeds
def test_an_optimum_where_two_constraints_meet_is_found(options):
    def objective(params):
        return Outcome(bowl(params), violation=float(params["x"][:2].clip(0).sum()))

    assert Driver(box(5), "cma", options).run(objective, 2500, target=4.51).best <= 4.51


@on_most_seeds
def test_a_diagonal_covariance_learns_the_scale_of_each_number():
    scales = np.logspace(0, 6, 40)
    driver = Driver(box(40), "cma", {"covariance": "diagonal"})
    assert driver.run(lambda p: scales @ (p["x"] - 1) ** 2, 10_000, target=1e-6).best <= 1e-6


def test_memory_is_linear_in_the_weights():
    Driver(box(200), "cma").run(bowl, 40)  # compiling takes memory too
    peaks = []
    for size in (10_000, 100_000):
        driver = Driver({"x": {"type": "array", "shape": [size]}}, "cma")
        tracemalloc.start()
        trials = driver.ask(driver.progress.population)
        driver.tell(trials, [bowl(trial.params) for trial in trials])
        peaks.append(tracemalloc.get_traced_memory()[1] / len(trials))
        tracemalloc.stop()
        assert driver.progress.generation == 1
        stored = sum(len(part or b"") for part in driver.state.changes().values())
        assert stored < 8 * 8 * size < driver.search.state_bytes()
    assert peaks[1] < 11 * peaks[0]
