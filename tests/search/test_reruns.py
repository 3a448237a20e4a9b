"""A noisy search's recommendation comes with an honest mean, interval and count."""

import numpy as np
import pytest

from asktell_service.optimizers.cma import funnel
from asktell_service.optimizers.cma.quadratic import richest_basis
from testbed import noisy
from testbed.searches import Driver, Outcome, box
from testbed.seeds import generator, on_most_seeds, shifted


def truth(params):
    return float(np.sum((params["x"] - 1) ** 2))


def with_noise(std, seed=0):
    rng = np.random.default_rng(seed)
    return lambda params: truth(params) + std * rng.normal()


def repeats(driver, values):
    return [(t.seed, o.loss) for t, o in driver.history if np.array_equal(t.values, values)]


@pytest.mark.parametrize("algorithm", ["cma", "adam", "pso"])
@on_most_seeds
def test_before_any_rerun_the_centre_is_recommended_and_not_the_luckiest(algorithm):
    driver, objective = Driver(box(2), algorithm, noisy=True, limit=9999), with_noise(0.3)
    lucky = driver.ask()
    driver.tell(lucky, [-50.0])
    params, recommendation = driver.run(objective, 250).recommend()
    assert truth(params) < 0.3
    assert recommendation.measured is None


@pytest.mark.parametrize("algorithm", ["cma", "adam", "pso", "random"])
@pytest.mark.parametrize("count", [1, 25])
def test_the_budget_ends_with_reruns_whose_mean_is_reported(algorithm, count):
    driver = Driver(box(2), algorithm, noisy=True, limit=200, shared_seeds=True)
    _, recommendation = driver.run(with_noise(1), 200, count=count).recommend()
    seeds, losses = zip(*repeats(driver, recommendation.values), strict=True)
    assert 6 <= recommendation.samples <= len(set(seeds)) == len(seeds)
    assert recommendation.loss == pytest.approx(np.mean(losses[-recommendation.samples :]))


def test_the_interval_covers_the_truth():
    covered = 0
    for seed in range(60):
        driver = Driver(box(2), "random", seed=seed, noisy=True, limit=60)
        params, recommendation = driver.run(with_noise(3, seed), 60).recommend()
        covered += recommendation.interval[0] <= truth(params) <= recommendation.interval[1]
    assert covered >= 0.85 * 60


@on_most_seeds
def test_with_no_budget_the_recommendation_keeps_up_with_the_search():
    driver, objective = Driver(box(8, start=-4, scale=0.3), "adam", noisy=True), with_noise(0.1)
    early, late = (driver.run(objective, n).recommend()[1] for n in (90, 500))
    assert late.loss < 1 < early.loss
    assert sum(trial.source == "rerun" for trial in driver.trials) < 0.15 * 590


def test_a_raised_budget_ends_with_new_reruns():
    driver, objective = Driver(box(4), "pso", noisy=True, limit=60), with_noise(0.1)
    first = driver.run(objective, 60).recommend()[1]
    driver.limit = 400
    assert driver.run(objective, 200).recommend()[1].samples is None
    assert driver.run(objective, 140).recommend()[1].loss < first.loss


def test_an_expired_rerun_is_asked_again():
    driver = Driver(box(2), "cma", noisy=True, limit=100).run(with_noise(1), 99)
    lost = driver.ask()
    driver.release(lost)
    np.testing.assert_array_equal(driver.ask()[0].values, lost[0].values)


@pytest.mark.parametrize("between", [Outcome(9.0), Outcome(np.nan), Outcome(-9.0, violation=1.0)])
def test_a_rival_replaces_a_centre_that_lies_between_two_basins(between):
    rng = np.random.default_rng(0)

    def objective(params):
        return rng.normal(0, 0.1) if abs(params["x"][0]) > 4.5 else between

    driver = Driver(box(1), "random", seed=3, noisy=True, limit=400).run(objective, 379)
    assert abs(driver.recommend()[0]["x"][0]) < 4.5
    params, recommendation = driver.run(objective, 21).recommend()
    assert abs(params["x"][0]) > 4.5
    assert recommendation.loss == pytest.approx(0, abs=0.1)


def test_the_true_loss_is_well_under_that_of_pycmas_mean():
    runs = [(name, seed) for name in ("sphere", "ellipsoid", "lopsided") for seed in range(2)]
    ratios = [noisy.run_asktell(*run).true_loss / noisy.run_pycma(*run) for run in runs]
    assert np.median(ratios) <= 0.6


@pytest.mark.parametrize("count", [None, 7])
@on_most_seeds
def test_cma_widens_under_noise_but_not_where_a_rugged_loss_stalls_it(count):
    def rugged(params):
        return truth(params) + 10 * np.sum(1 - np.cos(2 * np.pi * params["x"]))

    loud, quiet = (
        Driver(box(4), "cma", noisy=True, limit=9999).run(objective, 1400, count=count).progress
        for objective in (with_noise(3), rugged)
    )
    assert loud.spread > 0.08
    assert quiet.spread < 0.02 or quiet.restart_reason == "converged"


@on_most_seeds
def test_a_fit_with_little_misfit_is_followed_far_along_a_valley():
    name = "ellipsoid, condition 1e6"
    assert np.median([noisy.run_asktell(name, seed).true_loss for seed in range(3)]) < 10


@pytest.mark.parametrize(("lopsided", "error"), [(0, 0.15), (3, None)])
def test_a_funnel_finds_the_tip_of_a_cone_and_is_dropped_where_it_does_not_fit(lopsided, error):
    driver, rng = Driver(box(4, -50, 50, scale=1), "cma", noisy=True), np.random.default_rng(0)
    distribution = driver.search.optimizer.first._distribution
    basis, points = richest_basis(distribution, driver.state, 15), rng.normal(size=(800, 4))
    tip, guess = np.array([0.5, -0.5, 0, 1]), np.zeros(4)
    losses = np.linalg.norm((points - tip) * [1, 1, 2, 3], axis=1) + rng.normal(0, 0.5, 800)
    found = funnel.refine(basis, points, losses + lopsided * (points[:, 0] > 1), guess, 0.25)
    assert np.linalg.norm(found - tip) < error if error else found is guess


@pytest.mark.parametrize("lost", [0, 0.1])
@on_most_seeds
def test_no_fit_moves_the_recommendation_where_some_episodes_are_lost(lost):
    rng, objective = generator(1), with_noise(1, shifted(2))
    driver = Driver(box(4), "cma", noisy=True, limit=9999)
    driver.run(lambda params: objective(params) + 50 * (rng.random() < lost), 200)
    optimizer = driver.search.optimizer.first
    smoother, centre = optimizer._smoother, optimizer.belief(driver.state).centre
    fitted = smoother._fitted(driver.state, centre)
    assert (fitted is None) == bool(lost)
    expected = smoother.averaging.steadied(driver.state, centre) if lost else fitted
    assert (optimizer.recommend(driver.state) == expected).all()
