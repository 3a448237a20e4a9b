"""A fork carries what its parent learned into a changed space or another algorithm."""

import functools

import numpy as np
import pytest

from testbed.forks import MOST_TRIALS, trials_needed
from testbed.searches import Driver, box, floats
from testbed.seeds import on_most_seeds, shifted

learning = pytest.mark.parametrize("algorithm", ["auto", "cma", "adam", "pso"])

STANCE = {"type": "choice", "values": ["rush", "kite", "hold"]}
SPACE = {"a": floats(-5, 5), "b": floats(-5, 5), "rate": floats(1, 100), "stance": STANCE}


def loss(params):
    targets = {"a": 3, "b": -2, "new": 4}
    ordered = sum((params[name] - at) ** 2 for name, at in targets.items() if name in params)
    return ordered + (params["rate"] - 20) ** 2 / 100 + 3 * (params["stance"] != "hold")


def parent(algorithm="cma"):
    return _parent(algorithm, shifted(0))


@functools.cache
def _parent(algorithm, _seed):
    return Driver(SPACE, algorithm).run(loss, 500, target=1e-3)


def fork(algorithm, **changes):
    space = {name: spec for name, spec in (SPACE | changes).items() if spec}
    return Driver(space, algorithm, seed=1).inherit(parent(algorithm))


def column(trials, name):
    return np.array([trial.params[name] for trial in trials])


@pytest.mark.parametrize("old", ["auto", "cma", "adam", "pso", "random"])
@learning
@on_most_seeds
def test_any_algorithm_takes_over_from_any_other(old, algorithm):
    before = parent(old).state.changes()
    driver = Driver(SPACE, algorithm, seed=1).inherit(parent(old)).run(loss, 1)
    assert driver.best == parent(old).best
    assert np.quantile([loss(trial.params) for trial in driver.ask(20)], 0.25) < 3
    assert parent(old).state.changes() == before


@pytest.mark.parametrize("outside", [True, False])
@pytest.mark.parametrize(("algorithm", "problem"), [("cma", "ellipsoid"), ("pso", "sphere")])
@on_most_seeds
def test_a_widened_bound_reaches_the_old_loss_in_fewer_trials(algorithm, problem, outside):
    counts = [trials_needed(problem, outside, algorithm, seed) for seed in range(5)]
    forked, fresh = np.exp(np.log(np.minimum(counts, MOST_TRIALS)).mean(axis=0))
    assert forked < 0.7 * fresh


@learning
@on_most_seeds
def test_room_past_a_bound_that_held_the_search_back_is_used(algorithm):
    held = Driver(SPACE | {"a": floats(-5, 0)}, algorithm).run(loss, 300)
    driver = Driver(SPACE, algorithm).inherit(held)
    assert driver.run(loss, 200, target=0.1).best <= 0.1


@learning
@on_most_seeds
def test_an_added_parameter_is_explored_while_the_others_stay(algorithm):
    trials = fork(algorithm, new=floats(-5, 5)).ask(40)
    assert column(trials, "new").std() > 0.6
    assert np.abs(column(trials, "a") - 3).mean() < 1.5  # about 3 in a fresh session


@learning
@pytest.mark.parametrize("b", [None, floats(1, 1), floats(0, 5), {"type": "bool"}])
@on_most_seeds
def test_a_parameter_is_removed_frozen_narrowed_or_of_another_kind(algorithm, b):
    driver = fork(algorithm, b=b)
    trials = driver.ask(20)
    assert np.abs(column(trials, "a") - 3).mean() < 1.5  # about 3 in a fresh session
    for trial in trials:
        np.testing.assert_array_equal(driver.space.parse(trial.params), trial.values)


@on_most_seeds
def test_a_frozen_parameter_is_thawed():
    frozen = Driver(SPACE | {"b": floats(1, 1)}, "cma").run(loss, 100)
    trials = Driver(SPACE, "cma").inherit(frozen).ask(40)
    assert trials[0].params["b"] == 1
    assert column(trials, "b").std() > 0.6


@pytest.mark.parametrize(
    "rate", [floats(0.1, 1000, log=True), {"type": "int", "low": 0, "high": 500}]
)
@on_most_seeds
def test_values_are_carried_in_the_users_units(rate):
    assert np.median(column(fork("cma", rate=rate).ask(40), "rate")) == pytest.approx(20, rel=0.4)


def test_the_repeat_of_the_best_is_legal_to_the_last_digit():
    old = Driver({"a": floats(0, 1, start=1 / 3), "b": floats(0, 1, start=0.5 + 1e-14)}, "cma")
    space = {"a": floats(0, 1, step=1e-12), "b": floats(0, 0.5)}
    (first,) = Driver(space, "cma").inherit(old.run(lambda params: 1.0, 1)).ask()
    assert first.params == {"a": 0.333333333333, "b": 0.5}


@on_most_seeds
def test_choices_are_carried_by_value_and_a_new_one_is_tried():
    driver = fork("cma", stance={"type": "choice", "values": ["hold", "flee", "rush"]})
    stances = column(driver.ask(40), "stance").tolist()
    assert stances[0] == "hold"
    assert stances.count("flee") >= 6


@on_most_seeds
def test_a_new_start_overrules_what_was_learned_of_that_parameter():
    trials = fork("cma", a=floats(-5, 5, start=-3, scale=0.1)).ask(20)[2:]
    assert column(trials, "a") == pytest.approx(-3, abs=0.5)
    assert np.median(column(trials, "b")) == pytest.approx(-2, abs=1)  # 0 in a fresh session


@on_most_seeds
def test_an_array_that_grows_keeps_its_old_elements():
    old = Driver(box(2), "cma").run(lambda params: np.sum((params["x"] - [1, 2]) ** 2), 100)
    (first,) = Driver(box(3), "cma").inherit(old).ask()
    assert first.params["x"] == pytest.approx([1, 2, 0], abs=0.05)


@learning
@on_most_seeds
def test_old_losses_do_not_hold_the_search_back_once_the_game_has_changed(algorithm):
    def changed(params):
        return 10 + loss(params | {"a": params["a"] + 2})

    assert fork(algorithm).run(changed, 1000, target=10.01).best <= 10.01


def test_a_fork_of_a_session_with_no_result_starts_fresh():
    failed = Driver(SPACE, "cma").run(lambda params: np.nan, 3)
    forked, fresh = Driver(SPACE, "cma").inherit(failed), Driver(SPACE, "cma")
    assert forked.ask()[0].params == fresh.ask()[0].params
