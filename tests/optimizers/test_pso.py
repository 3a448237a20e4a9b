"""Each particle moves as its own result arrives."""

import numpy as np

from asktell_service.optimizers.pso.flight import Particle
from testbed.searches import Driver, box


def particles(trials):
    return [int(trial.tag[2]) for trial in trials]


def swarm_of_three():
    driver = Driver(box(2), "pso", {"population": 3})
    return driver, driver.ask(3)


def test_a_particle_is_asked_again_as_soon_as_its_result_is_in():
    driver, trials = swarm_of_three()
    driver.tell(trials[1:2], [1.0])
    (moved,) = driver.ask()
    assert particles([moved]) == [1]
    assert not np.array_equal(moved.values, trials[1].values)


def test_with_every_particle_out_an_ask_adds_one():
    driver, _ = swarm_of_three()
    assert particles(driver.ask(2)) == [3, 4]
    assert driver.progress.population == 5


def test_the_swarm_shrinks_again_after_a_burst():
    driver = Driver(box(2), "pso", {"population": 3}).run(lambda p: p["x"] @ p["x"], 30, count=30)
    assert driver.run(lambda p: p["x"] @ p["x"], 150, count=1).progress.population == 3


def test_an_expired_trial_frees_its_particle_and_its_late_result_still_counts():
    driver, trials = swarm_of_three()
    driver.release(trials[:1])
    assert particles(driver.ask()) == [0]
    driver.tell(trials[:1], [1.0])
    assert particles(driver.ask()) == [3]
    np.testing.assert_array_equal(driver.state.get(Particle, 0).best, trials[0].point)


def test_a_best_is_replaced_only_by_a_strictly_lower_loss():
    driver, trials = swarm_of_three()
    driver.tell(trials[:1], [1.0])
    driver.tell(driver.ask(), [1.0])
    np.testing.assert_array_equal(driver.state.get(Particle, 0).best, trials[0].point)


def test_a_result_rewrites_one_particle_only():
    driver, trials = swarm_of_three()
    driver.state = driver.state.saved()
    driver.tell(trials[2:], [1.0])
    assert [key for key in driver.state.changes() if "particle" in key] == ["pso.particle/2"]
