"""The response surface, on engines whose true strength is known."""

import numpy as np
import pytest

from asktell_service.search.reruns import NO_GAIN
from testbed.engines import Engine
from testbed.matches import tune
from testbed.searches import Driver, box, floats
from testbed.seeds import generator, on_most_seeds


class Written:
    """An engine whose Elo is a function of its parameters."""

    def __init__(self, space, strength, **fields):
        self.space, self._strength = space, strength
        driver = Driver(space, "random", **fields)
        self._params = driver.space.params
        self._start = strength(self._params(driver.search.start_values))

    def elo(self, values):
        return (
            np.array([self._strength(self._params(v)) for v in np.atleast_2d(values)]) - self._start
        )


def median_gain(engine, matches, games, runs=3, **fields):
    fields = {"each": 40, "workers": 32} | fields
    return np.median([tune(engine, matches, games, seed=i, **fields).gain for i in range(runs)])


@pytest.mark.parametrize(("matches", "each"), [("self", 40), ("fixed", 40), (None, 2)])
def test_most_of_the_missing_elo_is_found(matches, each):
    assert (
        median_gain(Engine("skewed", 0), matches, 16_000, each=each, workers=256 // each * 4) > 40
    )


@on_most_seeds
def test_wide_trials_do_not_drag_the_centre_off_a_lopsided_peak():
    engines = [Engine("asymmetric", seed, 6) for seed in range(4)]
    missing = [
        e.gap - tune(e, "self", 100_000, seed=i, each=100, workers=32).gain
        for i, e in enumerate(engines)
    ]
    assert np.mean(missing) < 1.7


def test_a_hundred_parameters_are_tuned():
    assert median_gain(Engine("bowl", 0, 100, 150), "self", 100_000, runs=1, each=200) > 100


@pytest.mark.parametrize(("matches", "each"), [("self", 20), (None, 1)])
def test_a_start_that_is_the_best_is_kept(matches, each):
    engines = [Engine("bell", seed, 6, 0) for seed in range(8)]
    runs = [
        tune(e, matches, 2000, seed=i, each=each, workers=128 // each)
        for i, e in enumerate(engines)
    ]
    assert sum(run.chosen.gain == NO_GAIN for run in runs) >= 5
    assert min(run.gain for run in runs) > -15


def test_a_trial_counts_for_its_games():
    """Many single games point to the left, and a few long matches to the right."""
    driver = Driver({"x": floats(0, 1, start=0.5)}, "auto", matches="fixed")
    x = generator().uniform(0.3, 0.7, 400)
    games = np.where(np.arange(400) % 10, 1.0, 1000.0)
    losses = np.where(games > 1, -x, x - 1)
    scores = driver._scores(map(driver._judged, [np.nan] * 400))
    driver.search.learn(
        driver.state, x[:, None], scores._replace(losses=losses[:, None], weights=games)
    )
    assert driver.recommend()[0]["x"] > 0.7


def test_a_target_that_is_out_of_reach_ends_no_session():
    engine = Engine("bowl", 0, 3, 40)
    runs = [tune(engine, "self", 40_000, seed=i, each=100, target=41) for i in range(8)]
    assert sum(run.games < 39_000 for run in runs) <= 1


@pytest.mark.parametrize("kind", ["float", "int"])
def test_the_best_point_that_a_rule_allows_is_found(kind):
    def strength(p):
        return -np.square([p[name] - peak for name, peak in peaks.items()]) @ weights

    peaks = {"a": 30, "b": 38, "c": 25, "d": 35, "e": 22, "f": 33}
    weights = np.array([0.4, 0.02, 0.1, 0.03, 0.3, 0.05])
    space = {name: {"type": kind, "low": 0, "high": 40, "start": 15} for name in peaks}
    rules = [{"sum": dict.fromkeys(peaks, 1), "high": 120}]
    best = -((sum(peaks.values()) - 120) ** 2) / (1 / weights).sum()
    engine = Written(space, strength, rules=rules)
    gain = median_gain(engine, "self", 20_000, each=200, workers=8, rules=rules)
    assert gain > best - strength(dict.fromkeys(peaks, 15)) - 6


def test_a_choice_is_judged_with_its_own_parameters_tuned():
    def strength(p):
        return 40 - 400 * (p["margin"] - 0.9) ** 2 if p["prune"] == "late" else 0

    space = {
        "prune": {"type": "choice", "values": ["never", "late"], "start": "never"},
        "margin": floats(0, 1, start=0.5, when={"prune": ["late"]}),
    }
    assert median_gain(Written(space, strength), "self", 20_000, each=100) > 30


@on_most_seeds
def test_a_start_that_stands_alone_among_lost_games_is_improved():
    assert median_gain(Engine("sharp", 1), None, 20_000, runs=1, each=1, workers=256) > 30


@pytest.mark.parametrize(("noise", "is_heavy"), [(0.01, False), (30, True)])
def test_repeats_decide_whether_the_noise_is_heavy(noise, is_heavy):
    driver, rng = Driver(box(3), "auto", noisy=True, workers=64, limit=999), generator()
    driver.run(lambda p: np.square(p["x"] - 2).sum() + rng.normal(0, noise), 448, count=64)
    assert ("response surface" in driver.progress.phase) == is_heavy


@pytest.mark.parametrize("algorithm", ["auto", "cma", "adam", "pso"])
@on_most_seeds
def test_single_games_drive_no_search_onto_a_bound(algorithm):
    def game(params):
        elo = 120 - np.square((params["x"] - 100) / 60).sum() * 20
        return -float(rng.random() < 1 / (1 + 10 ** (-elo / 400)))

    driver, rng = Driver(box(6, 0, 400, start=160), algorithm, noisy=True, limit=9999), generator()
    x = driver.run(game, 2000, count=40).recommend()[0]["x"]
    assert 25 < x.min() < x.max() < 250
    assert driver.progress.spread < 3
