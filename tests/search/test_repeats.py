"""A point that is added several times is asked once, unless the session is noisy."""

import math

import pytest

from testbed.searches import Driver, floats

SPACES = pytest.mark.parametrize("x", [floats(-9, 9), {"type": "int", "low": -9, "high": 9}])


def queued(trials):
    return [trial.params["x"] for trial in trials if trial.source == "queue"]


@SPACES
def test_a_point_is_asked_once_whether_it_waits_is_out_or_is_done(x):
    driver = Driver({"x": x | {"start": 5}}, "cma", restore=True)
    driver.queue([{"x": 0}, {"x": -0.0}, {"x": 2}, {"x": 0}, {"x": 5}])
    driver.queue([{"x": 2}])
    first = driver.ask(6)
    driver.tell(first[:2], [1.0, 2.0])
    driver.queue([{"x": 0}, {"x": 2}, {"x": 5}])
    assert (queued(first), queued(driver.ask(6))) == ([5, 0, 2], [])


@SPACES
def test_noise_makes_each_repeat_worthwhile(x):
    driver = Driver({"x": x}, "cma", noisy=True)
    driver.queue([{"x": 2}] * 3)
    assert queued(driver.ask(6)) == [2, 2, 2]


def test_a_point_that_gave_no_value_may_be_added_again():
    driver = Driver({"x": floats(-9, 9)}, "cma")
    driver.queue([{"x": 1}, {"x": 2}])
    driver.tell(driver.ask(1), [math.inf])
    for _ in range(3):
        driver.release(driver.ask(1))
    driver.queue([{"x": 1}, {"x": 2}])
    assert queued(driver.ask(6)) == [1, 2]


def test_a_small_space_skips_a_waiting_point_whose_result_has_come():
    driver = Driver({"x": {"type": "int", "low": 0, "high": 3}}, "cma")
    driver.queue([{"x": 1}, {"x": 2}])
    driver.learn([{"x": 1}], [1.0])
    assert sorted(trial.params["x"] for trial in driver.ask(9)) == [0, 2, 3]


@pytest.mark.parametrize("algorithm", ["auto", "cma", "pso", "random"])
def test_a_branch_with_nothing_to_tune_is_asked_once(algorithm):
    weapon = {"type": "choice", "values": ["axe", "club", "bow"]}
    driver = Driver({"weapon": weapon, "draw": floats(0, 1, when={"weapon": "bow"})}, algorithm)
    driver.learn([{"weapon": "club"}], [0.5])
    driver.run(lambda params: params.get("draw", -1), 30, count=3)
    assert [t.params for t in driver.trials if "draw" not in t.params] == [{"weapon": "axe"}]


def test_the_one_branch_with_something_left_to_tune_is_found_among_many():
    weapon = {"type": "choice", "values": list(range(20))}
    driver = Driver({"weapon": weapon, "draw": floats(0, 1, when={"weapon": 7})}, "random")
    driver.run(lambda params: 0.0, 60)
    plain = [trial.params["weapon"] for trial in driver.trials if "draw" not in trial.params]
    assert len(plain) == len(set(plain)) > 10
