"""Without any one mechanism, a search does worse on the kind of problem that it is for.

Where it would take many seeds to show that, the test is of what the mechanism does.
"""

import numpy as np
import pytest

from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.cma.archive import Archive
from asktell_service.optimizers.gp import memory
from asktell_service.optimizers.gp.acquisition import Acquisition
from asktell_service.optimizers.gp.model import Model
from asktell_service.optimizers.gp.regions import Region
from testbed.mechanisms import MECHANISMS
from testbed.searches import Driver, box, floats
from testbed.seeds import generator, on_most_seeds


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", [m for m in MECHANISMS if m.seeds], ids=lambda m: m.name)
@on_most_seeds
def test_a_search_is_worse_without(mechanism):
    seeds = mechanism.seeds
    assert 1.02 * mechanism.figure(seeds, on=True) < mechanism.figure(seeds, on=False)


def handed_over(loss, size, trials):
    driver = Driver(box(size), "auto").run(lambda params: loss(params["x"]), trials)
    driver.ask(33)
    assert driver.progress.phase == "searching with CMA-ES"
    return driver


@on_most_seeds
def test_cma_gets_the_shape_of_the_models_contours_and_its_best_results():
    driver = handed_over(lambda x: 30 * (x[0] - x[1]) ** 2 + (x[0] + x[1] - 2) ** 2, 2, 20)
    assert driver.search.optimizer.belief(driver.state).correlation[0, 1] > 0.7
    assert driver.state.get(Archive).losses.min() == driver.best


@on_most_seeds
def test_cma_starts_off_a_bound_on_which_a_wide_search_stands():
    driver = handed_over(lambda x: 10 * x[0] + np.abs(x[1:] - 2).sum(), 6, 15)
    assert min(trial.params["x"][0] for trial in driver.trials) == -5
    assert -4.5 < driver.recommend()[0]["x"][0] < -3


def test_the_early_samples_of_cma_keep_off_the_bounds():
    trials = Driver(box(5), "cma", {"population": 200}).ask(200)
    assert 4 < np.abs([trial.values for trial in trials]).max() < 4.9


@on_most_seeds
def test_two_steps_in_three_are_wide_once_the_model_has_settled():
    driver, wide = Driver(box(1), "gp").run(lambda params: abs(params["x"][0] - 1) ** 1.5, 45), 0
    for _ in range(3):
        driver.state = driver.state.saved()
        driver.ask()
        wide += "gp.fit/0" in driver.state.changes()
    assert wide == 2


def test_an_integer_takes_a_step_that_is_longer_than_its_region():
    driver = Driver(dict.fromkeys("abc", floats(0, 1000, step=1)), "gp")
    driver.run(lambda params: sum(params.values()) % 7, 12)
    inputs = Inputs(driver.space)
    sample = memory.sample(driver.state, inputs)
    model = Model(sample, inputs.unordered, False, None)
    region, acquisition = (
        Region(model, model.centre, model.centre),
        Acquisition(driver.space, inputs),
    )
    acquisition._wander = lambda x, rng: ()
    found = acquisition.best(region, model.improvement, model.centre[None], generator())
    assert 1000 * np.abs(found - model.centre).sum() == pytest.approx(1)
