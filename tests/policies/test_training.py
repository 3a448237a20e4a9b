"""What a search does for a policy alone."""

import pytest

from testbed.searches import Driver
from testbed.seeds import generator, on_most_seeds
from tests.support.policies import DRIVE, policy


def training(**fields):
    space = {"bot": policy(1, {"drive": DRIVE}, **fields)}
    return Driver(space, "auto", noisy=True, shared_seeds=True, limit=10**6)


def bias(params):
    return params["bot"]["layers"][0]["bias"][0]


def test_a_policy_is_searched_without_a_model():
    assert Driver({"bot": policy(1, {"drive": DRIVE})}, "auto").options["method"] == "cma"


def test_a_networks_search_does_not_widen_into_saturation():
    assert training(hidden=[2]).run(bias, 300).progress.spread < 1.001


@on_most_seeds
def test_a_policy_that_was_unlearned_is_still_recommended():
    driver, rng = training(), generator()
    while driver.progress.generation < 62:
        driver.run(lambda params: abs(bias(params) - 1) + rng.normal(0, 0.01), 10)
    while bias(driver.trials[-1].params) > 0 and len(driver.trials) < 10_000:
        driver.run(lambda params: 5 + abs(bias(params) + 1), 10)
    assert bias(driver.trials[-1].params) <= 0
    assert bias(driver.recommend()[0]) == pytest.approx(1, abs=0.05)


@on_most_seeds
def test_unlucky_seeds_do_not_grow_the_population():
    driver = training(hidden=[2])
    first = driver.progress.population
    for _ in range(60):
        trials = driver.ask(driver.wanted())
        driver.tell(trials, [abs(bias(each.params)) + each.seed % 1000 for each in trials])
    assert driver.progress.population == first
