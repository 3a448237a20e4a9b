"""A small discrete space is never asked twice, and finishes when it is exhausted."""

import pytest

from testbed.searches import Driver, floats
from testbed.seeds import on_most_seeds

every = pytest.mark.parametrize("algorithm", ["auto", "cma", "adam", "pso", "random"])

SMALL = {
    "n": {"type": "int", "low": 1, "high": 5, "log": True, "start": 2},
    "share": floats(0.1, 0.35, step=0.1),
    "stance": {"type": "choice", "values": [1, True]},
    "fixed": floats(3, 3),
}


def loss(params):
    return params["n"] + params["share"]


def distinct(trials):
    return len({tuple(trial.values) for trial in trials})


def finish_reason(driver):
    return driver.search.finish_reason(driver.state)


@every
@pytest.mark.parametrize("count", [1, 7])
def test_every_combination_is_asked_exactly_once(algorithm, count):
    driver = Driver(SMALL, algorithm).run(loss, 100, count=count)
    assert len(driver.trials) == distinct(driver.trials) == 30
    assert finish_reason(driver) == "exhausted"


@every
def test_an_expired_combination_is_asked_again(algorithm):
    driver = Driver(SMALL, algorithm)
    *others, lost = driver.ask(100)
    driver.tell(others, [1.0] * 29)
    assert driver.ask() == []
    assert finish_reason(driver) is None
    driver.release([lost])
    (again,) = driver.ask(5)
    assert again.params == lost.params
    driver.tell([lost], [1.0])
    driver.release([again])
    assert finish_reason(driver) == "exhausted"


def test_imported_combinations_are_not_asked():
    driver = Driver({"n": {"type": "int", "low": 0, "high": 3}}, "cma")
    driver.learn([{"n": 1}, {"n": 2}], [1.0, 2.0])
    assert sorted(trial.params["n"] for trial in driver.ask(9)) == [0, 3]


@pytest.mark.parametrize("algorithm", ["auto", "cma", "adam", "pso"])
@on_most_seeds
def test_a_larger_grid_is_still_searched_and_not_swept(algorithm):
    space = {name: {"type": "int", "low": 0, "high": 14} for name in "abcd"}
    driver = Driver(space, algorithm)
    driver.run(lambda params: sum((v - 11) ** 2 for v in params.values()), 400, target=0)
    assert driver.best == 0
    assert distinct(driver.trials) == len(driver.trials)


def test_noise_makes_repeats_worthwhile():
    driver = Driver(SMALL, "cma", noisy=True).run(loss, 50)
    assert len(driver.trials) == 50
    assert finish_reason(driver) is None


@every
@pytest.mark.parametrize(("noisy", "trials"), [(False, 1), (True, 20)])
def test_a_space_of_constants_needs_one_trial_unless_it_is_noisy(algorithm, noisy, trials):
    driver = Driver({"x": floats(3, 3)}, algorithm, noisy=noisy).run(lambda params: 1.0, 20)
    assert [trial.params for trial in driver.trials] == [{"x": 3}] * trials
