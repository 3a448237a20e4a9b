"""An optimizer whose numbers break down starts afresh."""

import numpy as np

from asktell_service.optimizers.adam.descent import Anchor
from asktell_service.optimizers.gp import regions
from testbed.searches import Driver, box
from testbed.seeds import on_most_seeds


def bowl(params):
    return np.sum((params["x"] - 1) ** 2)


@on_most_seeds
def test_a_broken_state_is_replaced_and_its_trials_no_longer_steer():
    driver = Driver(box(2), "adam").run(bowl, 30)
    generation, late = driver.progress.generation, driver.ask(6)
    driver.state.put(Anchor(np.full(2, np.nan), np.ones(2)), generation)

    fresh = driver.ask(6)
    assert np.isfinite([trial.values for trial in fresh]).all()
    driver.tell(late, range(6))
    assert driver.progress.generation == generation
    assert (driver.progress.restarts, driver.progress.restart_reason) == (1, "numerical breakdown")
    driver.tell(fresh, [bowl(trial.params) for trial in fresh])
    assert driver.progress.generation == generation + 1
    assert driver.run(bowl, 500, target=1e-3).best <= 1e-3


def test_a_model_that_cannot_be_fitted_does_not_block_the_session(monkeypatch):
    def singular(*arguments):
        raise np.linalg.LinAlgError

    driver = Driver(box(2), "auto").run(bowl, 6)
    monkeypatch.setattr(regions, "Model", singular)
    assert len(driver.ask(3)) == 3
    assert driver.progress.restart_reason == "numerical breakdown"
