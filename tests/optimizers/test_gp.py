"""The Gaussian-process optimizer's own promises: few trials, any space, and bounded cost."""

import math

import numpy as np
import pytest

from asktell_service.errors import Invalid
from asktell_service.optimizers.gp import memory, model
from asktell_service.optimizers.gp.warps import penalties
from testbed.searches import Driver, box, floats
from testbed.seeds import generator, on_most_seeds


def bowl(params):
    return float(np.sum((params["x"] - 1.5) ** 2))


def scattered(count, size):
    return [{"x": x} for x in generator().uniform(-5, 5, (count, size)).tolist()]


@on_most_seeds
def test_two_numbers_that_matter_are_found_among_twelve():
    def loss(params):
        return math.cosh(params["x"][3] - 2) + math.cosh(params["x"][8] + 1) - 2

    assert Driver(box(12), "gp").run(loss, 60, target=1e-3).best <= 1e-3


@on_most_seeds
def test_a_curve_is_fitted_in_dozens_of_trials():
    sine = np.sin(np.linspace(0, np.pi, 80))
    driver = Driver({"c": {"type": "curve", "shape": [80], "points": [9]}}, "gp")
    assert driver.run(lambda p: np.mean((p["c"] - sine) ** 2), 60, target=2e-3).best <= 2e-3


@on_most_seeds
def test_a_small_scale_keeps_trials_near_the_start_but_does_not_trap_them():
    space = dict.fromkeys("ab", floats(0, 1000, start=500, scale=1))
    close = Driver(space, "gp").run(lambda p: math.hypot(p["a"] - 501, p["b"] - 499), 30)
    assert np.abs(np.array([trial.values for trial in close.trials]) - 500).max() < 20
    far = Driver(space, "gp").run(lambda p: math.hypot(p["a"] - 900, p["b"]), 90, target=1)
    assert far.best <= 1


@on_most_seeds
def test_the_first_trials_after_many_imports_use_them_and_the_best_is_never_forgotten():
    driver, points = Driver(box(3), "gp"), scattered(1500, 3)
    losses = [bowl({"x": np.array(point["x"])}) for point in points]
    for first in range(0, 1500, 100):
        driver.learn(points[first : first + 100], losses[first : first + 100])
    kept = memory.HISTORY.read(driver.state).losses
    assert len(kept) <= memory.CAPACITY
    assert np.sort(kept)[:100].tolist() == sorted(losses)[:100]
    assert driver.run(bowl, 2).best < min(losses) / 100


def test_a_model_reads_a_bounded_number_of_results_and_a_tell_writes_few(monkeypatch):
    rows, fit = [], model.fit_losses
    monkeypatch.setattr(model, "fit_losses", lambda x, *rest: rows.append(len(x)) or fit(x, *rest))
    driver = Driver(box(30), "gp")
    driver.learn(scattered(500, 30), generator().random(500))
    trials = driver.ask(2)
    assert max(rows) == 160
    driver.state = driver.state.saved()
    driver.tell(trials, [1.0, 2.0])
    assert sum(len(part) for part in driver.state.changes().values()) < 20 * 8 * 30


@pytest.mark.parametrize("count", [8, 100])
def test_trials_that_are_out_together_differ(count):
    driver = Driver(box(3), "gp").run(bowl, 15)
    trials = driver.ask(count // 2) + driver.ask(count // 2)
    assert len({tuple(trial.values) for trial in trials}) == count


def test_integers_are_not_asked_twice_without_noise():
    space = {name: {"type": "int", "low": 0, "high": 1000} for name in "abc"}
    driver = Driver(space, "gp").run(lambda p: sum((v - 300) ** 2 for v in p.values()), 45)
    assert len({tuple(trial.values) for trial in driver.trials}) == 45


@on_most_seeds
def test_under_noise_the_recommendation_is_far_closer_than_the_noise():
    rng, driver = generator(), Driver(box(3), "gp", noisy=True, limit=10**6)
    driver.run(lambda params: bowl(params) + rng.normal(0, 3), 56)
    assert bowl(driver.recommend()[0]) < 0.5


@pytest.mark.parametrize(
    ("losses", "count"),
    [
        ([1, 2, 3, 4, 1e9], 1),
        ([1, 2, 1e9, 1e9, 1e9], 3),
        ([0, 0, 1, 1, 1], 0),
        ([0, 1e-9, 2e-9, 1, 2, 3], 0),
    ],
)
def test_only_values_far_above_all_others_count_as_penalties(losses, count):
    assert penalties(np.array(losses, float)).sum() == count


def test_a_space_too_large_for_a_model_is_refused_with_the_reason():
    Driver(box(64), "gp")
    with pytest.raises(Invalid, match=r"gp takes at most 64 .* has 65"):
        Driver(box(65), "gp")
