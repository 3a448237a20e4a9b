import numpy as np
import pytest

from asktell_service.sessions.setup import Setup
from testbed import games
from testbed.histories import SQUARE, History
from testbed.searches import Driver, Outcome


def values(server, goals, metrics, **fields):
    session = History(server, goals=goals, **fields)
    session.play_values([{"metrics": {"m": each}} for each in metrics])
    return session, [trial["value"] for trial in session.get("/trials")["items"]]


@pytest.mark.parametrize(
    ("goal", "metrics", "expected"),
    [
        ({"low": 2, "high": 6}, [0, 3, 14], [0.25, 0, 4]),
        ({"high": 2000}, [3000, 5], [0.25, 0]),
        ({"low": -4}, [-6], [0.25]),
        ({"low": 8, "high": 8}, [12], [0.25]),
        ({"high": 2000, "scale": 1}, [2003], [9]),
        ({"high": 0}, [0, -40, 20, 80], [0, 0, 0.25, 4]),
    ],
)
def test_a_miss_is_counted_in_the_goals_own_scale(server, goal, metrics, expected):
    assert values(server, {"m": goal}, metrics)[1] == expected


def test_the_best_trial_is_the_one_farthest_inside_the_ranges(server):
    session, _ = values(server, {"m": {"low": 0, "high": 10}}, [11, 9.9, 5.5, 1, 12])
    assert session.get("/best")["trial"]["metrics"] == {"m": 5.5}


def test_a_session_stored_without_scales_keeps_counting_one_end_as_one_wide():
    goals = {"a": {"high": 50}, "b": {"low": 0}, "c": {"low": 0, "high": 4}}
    stored, options = Driver(SQUARE, "cma", goals=goals).setup.to_json()
    objective = Setup.from_json(stored.replace(',"scale":null}', "}"), options).objective
    assert objective.value(None, {"a": 53, "b": -2, "c": 8}) == 9 + 4 + 1


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("algorithm", ["auto", "gp", "cma", "pso", "adam", "random"])
def test_no_search_depends_on_a_metrics_unit(algorithm, noisy):
    def search(units):
        ends = {"a": ("high", 2.0), "b": ("low", 0.0), "c": ("low", 3.0)}
        goals = {name: {end: at * units[name]} for name, (end, at) in ends.items()}
        driver, dice = Driver(SQUARE, algorithm, goals=goals, noisy=noisy), np.random.default_rng(0)

        def play(params):
            x, y = params["x"] + noisy * dice.normal(), params["y"]
            told = {"a": (x - 3) ** 2 + 1, "b": y - x - 1, "c": 4 - (y - 1) ** 2}
            return Outcome(metrics={name: told[name] * units[name] for name in told})

        driver.run(play, 24, count=4)
        return [(*trial.values, outcome.loss) for trial, outcome in driver.history]

    plain, scaled = search(dict.fromkeys("abc", 1)), search({"a": 2**30, "b": 2**-20, "c": 1})
    assert np.allclose(plain, scaled, rtol=1e-3, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["cma", "pso", "adam", "random"])
def test_no_algorithm_drives_a_win_rate_to_an_extreme(algorithm):
    space, misses = {"x": SQUARE["x"]}, []
    for seed in range(3):
        dice = np.random.default_rng(seed)

        def means(params):
            return np.atleast_1d(games.logistic(params["x"]))

        def play(params, dice=dice):
            return 1.0 * (dice.random() < means(params))

        game = games.Game(space, {"won": (0.6, 0.7)}, means, play)
        driver = Driver(space, algorithm, seed=seed, noisy=True, goals=game.definition())
        misses.append(abs(means(driver.run(game.outcome, 400).recommend()[0])[0] - 0.65))
    assert np.median(misses) < 0.15
