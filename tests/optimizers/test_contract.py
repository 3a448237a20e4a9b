"""What holds for every algorithm, driven as a session drives it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktell_service.errors import Invalid
from asktell_service.optimizers import ALGORITHMS
from asktell_service.optimizers.state import decode
from testbed.searches import Driver, Outcome, box, floats
from testbed.seeds import generator, on_most_seeds


def each_but(*names):
    """`auto` begins as `gp` does, so a quick run may leave that one out."""
    marks = {
        name: [pytest.mark.slow] * (name == "gp") for name in sorted(ALGORITHMS.keys() - names)
    }
    return pytest.mark.parametrize("algorithm", [pytest.param(n, marks=marks[n]) for n in marks])


every, learning = each_but(), each_but("random")

MIXED = {
    **box(2),
    "rate": floats(1e-5, 1, log=True),
    "share": floats(0.05, 0.98, step=0.05),
    "count": {"type": "int", "low": 0, "high": 40},
    "stance": {"type": "choice", "values": ["rush", "kite", "hold", None]},
    "enrage": {"type": "bool"},
    "fixed": floats(2.5, 2.5),
}


def bowl(params):
    return float(np.sum((params["x"] - 1.5) ** 2))


def mixed(params):
    ordered = (math.log10(params["rate"]) + 4) ** 2 + (params["count"] - 33) ** 2 / 20
    unordered = (params["stance"] != "hold") + (not params["enrage"])
    return bowl(params) + ordered + 10 * (params["share"] - 0.15) ** 2 + unordered


def rows(driver):
    return [(*trial.values, trial.seed) for trial in driver.trials]


def assert_legal(driver):
    """Parsing checks that a trial is finite, within its bounds and on its steps."""
    for trial in driver.trials:
        np.testing.assert_array_equal(driver.space.parse(trial.params), trial.values)
    assert driver.progress.restart_reason != "numerical breakdown"


def run_unruly_fleet(driver, objective, trials, seed=0):
    """Workers ask for a few trials at a time, answer in any order, and sometimes die."""
    rng, out, lost = generator(seed), [], []
    while len(driver.history) < trials:
        out += driver.ask(int(rng.integers(1, 6)))
        rng.shuffle(out)
        if rng.random() < 0.15:
            lost.append(out.pop())
            driver.release(lost[-1:])
        if lost and rng.random() < 0.1:
            late = lost.pop(0)
            driver.tell([late], [objective(late.params)])
        if done := out[8:]:
            driver.tell(done, [objective(trial.params) for trial in done])
            del out[8:]
    return driver


@learning
@on_most_seeds
def test_defaults_solve_the_8d_sphere(algorithm):
    centre = np.linspace(-4, 3, 8)
    driver = Driver(box(8), algorithm)
    driver.run(lambda params: np.sum((params["x"] - centre) ** 2), 4000, target=0.05)
    assert driver.best <= 0.05
    assert len(driver.history) < 1000


@learning
@on_most_seeds
def test_defaults_solve_every_kind_of_parameter_at_once(algorithm):
    driver = Driver(MIXED, algorithm).run(mixed, 3000, target=0.01)
    assert driver.best <= 0.01
    assert_legal(driver)


@learning
@on_most_seeds
def test_an_optimum_far_from_an_unbounded_start_is_found(algorithm):
    driver = Driver({"x": {"type": "array", "shape": [3]}}, algorithm)
    assert driver.run(lambda params: bowl({"x": params["x"] - 200}), 2000, target=0.01).best <= 0.01


@learning
@pytest.mark.parametrize("start", [0, 1])
@on_most_seeds
def test_an_optimum_on_a_bound_is_reached_from_either_bound(algorithm, start):
    driver = Driver({"x": floats(0, 1, start=start), "y": floats(0, 1, start=start)}, algorithm)
    assert driver.run(lambda p: p["x"] + 1 - p["y"], 600, target=1e-4).best <= 1e-4


@learning
@pytest.mark.parametrize("failure", [math.inf, math.nan])
@on_most_seeds
def test_search_converges_after_its_first_generations_all_fail(algorithm, failure):
    driver = Driver(box(3), algorithm).run(lambda params: failure, 80)
    assert driver.best == math.inf
    assert driver.run(bowl, 1500, target=1e-3).best <= 1e-3


@every
def test_a_flat_objective_keeps_parameters_legal(algorithm):
    space = {**MIXED, "free": {"type": "float"}}
    assert_legal(Driver(space, algorithm).run(lambda params: 0.0, 400))


@learning
def test_an_endless_slope_keeps_parameters_finite(algorithm):
    space = {"x": {"type": "float"}, "y": {"type": "float", "log": True}}
    driver = Driver(space, algorithm).run(
        lambda p: p["x"] + math.log(p["y"]), 250 if algorithm == "gp" else 1000
    )
    assert driver.best < -1e4
    assert np.isfinite([trial.values for trial in driver.trials]).all()
    assert min(trial.params["y"] for trial in driver.trials) > 0


@learning
@on_most_seeds
def test_one_narrow_parameter_is_tuned(algorithm):
    driver = Driver({"x": floats(9.9, 10.1)}, algorithm)
    assert driver.run(lambda p: abs(p["x"] - 10.07), 400, target=1e-4).best <= 1e-4
    assert_legal(driver)


@every
def test_constants_steps_and_integers_arrive_exactly(algorithm):
    trials = Driver(MIXED, algorithm).run(lambda p: -p["share"], 120, count=6).trials
    shares = {repr(trial.params["share"]) for trial in trials}
    assert "0.95" in shares
    assert shares <= {f"{k / 100:g}" for k in range(5, 100, 5)}
    assert {trial.params["fixed"] for trial in trials} == {2.5}
    assert {type(trial.params["count"]) for trial in trials} == {int}


@every
def test_seed_zero_gives_the_same_run_twice_and_seed_one_another(algorithm):
    first, again, other = (Driver(MIXED, algorithm, seed=s).run(mixed, 25) for s in (0, 0, 1))
    assert rows(first) == rows(again)
    assert not set(rows(first)) & set(rows(other))


@every
@pytest.mark.parametrize("noisy", [False, True])
def test_restoring_from_stored_bytes_after_every_call_gives_the_same_trials(algorithm, noisy):
    kept, restored = (
        run_unruly_fleet(
            Driver(MIXED, algorithm, noisy=noisy, restore=restore),
            mixed,
            60 if algorithm in ("auto", "gp") else 130,
        )
        for restore in (False, True)
    )
    assert rows(kept) == rows(restored)


@every
def test_a_request_that_is_rolled_back_leaves_the_state_as_it_was(algorithm):
    driver = run_unruly_fleet(Driver(MIXED, algorithm, noisy=True), mixed, 70)
    cached, before = driver.state, driver.state.changes()
    driver.state = cached.saved()
    run_unruly_fleet(driver, mixed, 150)
    assert cached.changes() == before


@learning
@on_most_seeds
def test_results_may_come_late_in_any_order_or_never(algorithm):
    assert (
        run_unruly_fleet(Driver(box(3), algorithm), bowl, 100 if algorithm == "gp" else 600).best
        < 1e-2
    )


@learning
@pytest.mark.parametrize("count", [1, 3, 50])
@on_most_seeds
def test_results_may_be_fewer_or_more_than_a_population(algorithm, count):
    driver = Driver(box(2), algorithm, {"population": 8})
    assert driver.run(bowl, 2000, count=count, target=1e-3).best <= 1e-3


@every
def test_a_generation_is_the_population_less_what_is_out(algorithm):
    options = {"population": 12} | ({"surrogate": False} if algorithm == "cma" else {})
    driver = Driver(box(4), algorithm, options)
    assert driver.search.optimizer.wanted(driver.state, 0) == driver.progress.population == 12
    trials = driver.ask(5)
    assert driver.search.optimizer.wanted(driver.state, 5) == 7
    trials += driver.ask(7)
    assert driver.search.optimizer.wanted(driver.state, 12) == 1
    driver.tell(trials, [bowl(trial.params) for trial in trials])
    assert driver.progress.generation == 1


@each_but("random", "gp")
def test_a_2d_quadratic_survives_6000_trials(algorithm):
    driver = Driver(box(2), algorithm).run(bowl, 6000, count=12)
    assert driver.best < 1e-12
    assert driver.progress.restarts > 0
    assert driver.progress.restart_reason != "numerical breakdown"
    assert np.abs([trial.values for trial in driver.trials]).max() <= 5


@learning
@pytest.mark.parametrize("unit", [1e-200, 1e200])
@on_most_seeds
def test_the_scale_of_the_loss_does_not_matter(algorithm, unit):
    driver = Driver(box(3), algorithm).run(lambda p: unit * bowl(p), 800, target=1e-3 * unit)
    assert driver.best <= 1e-3 * unit


@every
@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(losses=st.lists(st.floats(), min_size=60, max_size=60), noisy=st.booleans())
def test_any_losses_leave_a_state_with_no_nan(algorithm, losses, noisy):
    told = iter(losses)
    driver = Driver(MIXED, algorithm, noisy=noisy).run(lambda params: next(told), 60, count=6)
    assert_legal(driver)
    for key, stored in driver.state.changes().items():
        if stored and key.split(".")[0] in ALGORITHMS:
            numbers = [x for x in decode(stored).values() if isinstance(x, float | np.ndarray)]
            assert not any(np.isnan(x).any() for x in numbers), key


@learning
@on_most_seeds
def test_the_best_feasible_point_is_found_on_the_constraint(algorithm):
    def objective(params):
        return Outcome(bowl(params), violation=max(0.0, params["x"].sum() - 1))

    assert Driver(box(2), algorithm).run(objective, 1500, target=2.02).best <= 2.02


@learning
@on_most_seeds
def test_violations_lead_to_a_small_feasible_region(algorithm):
    def objective(params):
        return Outcome(bowl(params), violation=max(0.0, np.linalg.norm(params["x"] + 4) - 0.3))

    assert Driver(box(4), algorithm).run(objective, 1500, target=1e3).best < 1e3


@learning
@on_most_seeds
def test_search_leaves_a_region_where_trials_fail(algorithm):
    def objective(params):
        return bowl(params) if params["x"][0] > 0.5 else math.nan

    driver = Driver(box(3), algorithm).run(objective, 250)
    assert driver.best <= 1e-2
    assert sum(math.isnan(outcome.loss) for _, outcome in driver.history[50:]) < 0.15 * 200


@every
def test_shared_seeds_are_equal_within_a_generation_only(algorithm):
    driver = Driver(box(3), algorithm, {"population": 8}, shared_seeds=True, noisy=True)
    first, second = (driver.run(bowl, 8, count=8).trials[-8:] for _ in range(2))
    assert len({trial.seed for trial in first}) == len({trial.seed for trial in second}) == 1
    assert first[0].seed != second[0].seed


@every
def test_seeds_otherwise_differ_and_fit_a_signed_32_bit_integer(algorithm):
    seeds = [trial.seed for trial in Driver(box(3), algorithm).run(bowl, 60).trials]
    assert len(set(seeds)) == (30 if algorithm == "adam" else 60)
    assert 0 <= min(seeds) <= max(seeds) < 2**31


@every
def test_resolved_options_resolve_to_themselves(algorithm):
    options = Driver(MIXED, algorithm).options
    assert Driver(MIXED, algorithm, options).options == options


@every
@pytest.mark.parametrize(
    ("options", "message"),
    [({"population": 0}, "options.population"), ({"populaton": 8}, "nearest .* 'population'")],
)
def test_a_bad_option_is_named(algorithm, options, message):
    with pytest.raises(Invalid, match=message):
        Driver(box(2), algorithm, options)
