"""Adam's pairs, estimators and told gradients."""

import tracemalloc

import numpy as np
import pytest

from asktell_service.errors import Invalid
from testbed.searches import Driver, Outcome, box, floats
from testbed.seeds import on_most_seeds


def bowl(params):
    return np.sum((params["x"] - 1.5) ** 2)


def bowl_with_gradient(params):
    return Outcome(bowl(params), gradient={"x": 2 * (params["x"] - 1.5)})


def tell_bowl(driver, trials, **keywords):
    driver.tell(trials, [bowl(trial.params) for trial in trials], **keywords)


def test_pairs_mirror_each_other_and_share_a_seed():
    first, second, third = Driver(box(3, start=None), "adam").ask(3)
    np.testing.assert_allclose(first.values, -second.values, atol=1e-12)
    assert first.seed == second.seed != third.seed


def test_a_step_waits_for_both_halves_of_enough_pairs():
    driver = Driver(box(3), "adam", {"population": 4})
    trials = driver.ask(8)
    tell_bowl(driver, trials[::2])
    tell_bowl(driver, trials[1:2])
    assert driver.progress.generation == 0
    tell_bowl(driver, trials[7:])
    assert driver.progress.generation == 1


def test_an_expired_half_is_asked_again_around_its_own_centre():
    driver = Driver(box(3), "adam", {"population": 4})
    *others, lost = driver.ask(6)
    tell_bowl(driver, others)
    assert driver.progress.generation == 1
    driver.release([lost])
    (again,) = driver.ask()
    np.testing.assert_array_equal(again.values, lost.values)
    assert again.seed == lost.seed


def test_a_half_whose_result_came_after_all_is_not_asked_again():
    driver = Driver(box(3), "adam")
    lost = driver.ask()
    driver.release(lost)
    tell_bowl(driver, lost)
    assert not np.array_equal(driver.ask()[0].values, lost[0].values)


@on_most_seeds
def test_the_one_sided_estimator_asks_for_the_estimate_first_and_converges():
    driver = Driver(box(8), "adam", {"estimator": "one_sided"})
    centre = driver.recommend()[0]["x"]
    np.testing.assert_array_equal(driver.run(bowl, 1).trials[0].params["x"], centre)
    assert driver.run(bowl, 4000, target=0.05).best <= 0.05


@on_most_seeds
def test_the_perturbation_shrinks():
    assert Driver(box(3), "adam").run(bowl, 400).progress.spread < 0.05


@pytest.mark.parametrize(
    "options",
    [{"learning_rate": 0.01}, {"learning_rate": 3}, {"perturbation": 0.01}, {"beta1": 0.9}],
)
@on_most_seeds
def test_settings_far_from_the_defaults_still_converge(options):
    assert Driver(box(8), "adam", options).run(bowl, 4000, target=0.05).best <= 0.05


def test_an_odd_population_is_refused_for_mirrored_pairs():
    with pytest.raises(Invalid, match=r"options\.population must be even"):
        Driver(box(3), "adam", {"population": 5})


@pytest.mark.parametrize("count", [None, 8])
@on_most_seeds
def test_told_gradients_solve_200_dimensions_in_few_trials(count):
    driver = Driver(box(200), "adam").run(bowl_with_gradient, 1000, count=count, target=1e-3)
    assert driver.best <= 1e-3
    assert len(driver.trials) < (100 if count is None else 800)


@on_most_seeds
def test_a_told_gradient_is_followed_whatever_the_losses_say():
    driver = Driver(box(2), "adam")
    driver.run(lambda params: Outcome(0.0, gradient={"x": params["x"] - [2, -3]}), 80)
    assert driver.recommend()[0]["x"] == pytest.approx([2, -3], abs=0.05)


@on_most_seeds
def test_told_gradients_leave_a_bound_and_pass_through_logs_and_curves():
    space = {
        "x": floats(0, 1, start=0),
        "rate": floats(1e-3, 10, log=True),
        "c": {"type": "curve", "shape": [20], "points": [3]},
    }
    line = np.linspace(-1, 1, 20)

    def objective(p):
        gaps = {"x": p["x"] - 0.7, "rate": p["rate"] - 2, "c": p["c"] - line}
        return Outcome(sum(np.sum(gap**2) for gap in gaps.values()) / 2, gradient=gaps)

    assert Driver(space, "adam").run(objective, 200, target=1e-6).best <= 1e-6


@on_most_seeds
def test_parameters_with_no_told_gradient_are_still_estimated():
    def objective(params):
        loss, _, gradient, *_ = bowl_with_gradient(params)
        return Outcome(loss + (params["y"] + 2) ** 2 + (not params["on"]), gradient=gradient)

    driver = Driver({**box(30), "y": floats(-5, 5), "on": {"type": "bool"}}, "adam")
    assert driver.run(objective, 1500, target=0.05).best <= 0.05


@on_most_seeds
def test_told_gradients_do_not_strand_the_search_where_trials_fail():
    def objective(params):
        return bowl_with_gradient(params) if params["x"][0] < 1.6 else np.nan

    assert Driver(box(3), "adam").run(objective, 600, target=1e-4).best <= 1e-4


def test_100000_weights_improve_in_linear_memory():
    driver = Driver({"x": {"type": "array", "shape": [100_000]}}, "adam")
    start = bowl(driver.recommend()[0])
    tracemalloc.start()
    while driver.progress.generation < 3:
        driver.run(bowl, 2, count=2).history.clear()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * driver.search.state_bytes() < 1000 * 100_000
    assert bowl(driver.recommend()[0]) < start
