"""The default algorithm: which method it chooses, and its change from a model to CMA-ES."""

import numpy as np
import pytest

from asktell_service.errors import Invalid
from asktell_service.optimizers.auto import handover, methods
from asktell_service.sessions.setup import Setup
from testbed.searches import Driver, box
from testbed.seeds import generator, on_most_seeds

CMA = "searching with CMA-ES"


@pytest.fixture
def early(monkeypatch):
    """The change comes after 30 results in two dimensions, or 40 with noise."""
    monkeypatch.setattr(handover, "_FEW", 10)
    monkeypatch.setattr(handover, "_FEW_NOISY", 40)


def cone(params):
    return float(np.linalg.norm(params["x"] - 1.5))


def rows(driver):
    return [(*trial.values, trial.seed, trial.generation) for trial in driver.trials]


@pytest.mark.parametrize(
    ("size", "fields", "method"),
    [
        (40, {}, "gp_then_cma"),
        (41, {}, "cma"),
        (3, {"noisy": True}, "gp_then_cma_or_surface"),
        (3, {"shared_seeds": True}, "cma"),
    ],
)
def test_the_method_follows_the_space_and_the_problem(size, fields, method):
    assert Driver(box(size), "auto", **fields).options["method"] == method


def test_a_stored_session_keeps_its_method_when_the_choice_changes(monkeypatch):
    driver = Driver(box(2), "auto")
    monkeypatch.setattr(methods, "choose_method", lambda domain, problem: "cma")
    driver.search = Setup.from_json(*driver.setup.to_json()).search
    assert driver.run(cone, 8).progress.phase == "following a model of the results"


def test_the_method_is_not_the_users_to_choose():
    with pytest.raises(Invalid, match=r"options\.method"):
        Driver(box(2), "auto", {"method": "magic"})


@pytest.mark.parametrize("noisy", [False, True])
def test_without_the_surrogate_it_is_cma_trial_for_trial(noisy):
    auto, cma = (
        Driver(box(3), name, {"surrogate": False}, noisy=noisy).run(cone, 100, count=3)
        for name in ("auto", "cma")
    )
    assert rows(auto) == rows(cma)


@on_most_seeds
def test_cma_goes_on_from_the_models_best_and_counts_on(early):
    driver = Driver(box(2), "auto")
    phases = [driver.run(cone, count).progress.phase for count in (1, 29, 1)]
    assert phases == ["making first trials", "following a model of the results", CMA]
    assert np.median([cone(trial.params) for trial in driver.run(cone, 12).trials[-12:]]) < 0.1
    generations = [trial.generation for trial in driver.trials]
    assert generations == sorted(generations)
    assert not any(
        key.startswith("gp.results") and part for key, part in driver.state.changes().items()
    )


@on_most_seeds
def test_under_noise_the_recommendation_survives_the_change(early):
    rng, driver = generator(), Driver(box(2), "auto", noisy=True)
    while driver.progress.phase != CMA:
        assert len(driver.trials) < 100
        driver.run(lambda params: cone(params) ** 2 + rng.normal(), 1)
    assert cone(driver.recommend()[0]) < 0.5


def test_a_session_that_is_nearly_over_stays_with_the_model(early):
    assert Driver(box(2), "auto", limit=100).run(cone, 32).progress.phase != CMA


@pytest.mark.parametrize("hint", [None, 100])
def test_a_wide_fleet_gets_cma_and_its_first_results_steer(hint):
    driver = Driver(box(2), "auto", workers=hint)
    trials = [trial for _ in range(100) for trial in driver.ask()]
    assert (driver.progress.phase, driver.progress.population) == (CMA, 50)
    driver.tell(trials[:50], [cone(trial.params) for trial in trials[:50]])
    assert driver.progress.generation == 1


@pytest.mark.parametrize("noisy", [False, True])
def test_a_search_restored_at_every_call_makes_the_same_change(early, noisy):
    def run(restore):
        driver, out = Driver(box(2), "auto", noisy=noisy, restore=restore), []
        for _ in range(30):
            out += driver.ask(2)
            if done := out[:-3]:
                driver.tell(done, [cone(trial.params) for trial in done])
                del out[:-3]
            driver.recommend()
        assert driver.progress.phase == CMA
        return rows(driver)

    assert run(False) == run(True)
