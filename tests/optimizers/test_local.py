"""The search by local models of each goal's metric and each constraint."""

import numpy as np
import pytest

from testbed import constrained, games
from testbed.searches import Driver, Outcome, box
from testbed.seeds import generator, on_most_seeds, shifted


def is_balanced(game, trials, **fields):
    return game.is_met(game.search(trials, **fields).recommend()[0])


def game_of(means, goals, size=2, noise=0.0):
    rng = generator()

    def of_params(params):
        return np.atleast_1d(means(np.array(params["x"])))

    def play(params):
        return of_params(params) + rng.normal(0, noise, len(goals))

    return games.Game(box(size), goals, of_params, play)


@pytest.mark.parametrize("family", [games.roster, games.economy, games.lucky])
@on_most_seeds
def test_seven_noisy_goals_are_met_in_60_trials(family):
    assert is_balanced(family(shifted(0)), 60)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "trials", "fields"),
    [
        (games.loadouts, 100, {}),
        (games.roster, 256, {"fleet": 64}),
        (games.roster, 60, {"noisy": False}),
        (games.roster, 60, {"algorithm": "gp"}),
        (games.boss, 800, {}),
    ],
)
@on_most_seeds
def test_goals_are_met_in_other_kinds_of_session(family, trials, fields):
    assert is_balanced(family(shifted(0)), trials, **fields)


@on_most_seeds
def test_the_recommendation_lies_in_the_middle_of_a_range():
    game = game_of(np.sum, {"sum": (2, 6)}, noise=0.1)
    assert game.means(game.search(30).recommend()[0]) == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize(("at_start", "is_kept"), [(0.0, True), (1.2, False)])
@on_most_seeds
def test_the_models_have_a_say_in_whether_the_start_is_kept(at_start, is_kept):
    game = game_of(lambda x: at_start + x[0], {"m": (-1, 1)}, 1, noise=0.5)
    driver = game._replace(space=box(1, start=0)).search(120)
    assert (driver.recommend()[1].verdict == "start_kept") == is_kept


@on_most_seeds
def test_a_goal_is_found_beyond_a_noisy_plateau():
    game = game_of(lambda x: games.logistic(2 * (x.sum() - 4)), {"m": (0.4, 0.6)}, 3, noise=0.05)
    assert is_balanced(game, 80)


@pytest.mark.parametrize("family", [constrained.balls, constrained.walls])
@on_most_seeds
def test_an_optimum_where_constraints_meet_takes_few_trials(family):
    assert family(shifted(1)).trials(1e-6, 200) < 200


@on_most_seeds
def test_lists_of_constraints_may_vary_in_length():
    def outcome(params):
        x, y = params["x"]
        return Outcome(-x - y, constraints=[x * x + y * y - 2, *[-1.0] * int(abs(7 * x) % 3)])

    assert Driver(box(2), "auto").run(outcome, 80, count=1, target=-1.9999).best <= -1.9999


@on_most_seeds
def test_a_huge_penalty_does_not_hide_the_goal():
    game = game_of(lambda x: 1e12 if x[1] > 0.5 else x.sum(), {"sum": (2.9, 3.1)}, noise=0.05)
    assert is_balanced(game, 60)


@pytest.mark.parametrize("goals", [True, False])
def test_stored_state_hands_out_the_trials_of_an_uninterrupted_run(goals):
    def trials(restore):
        if goals:
            driver = games.loadouts(0).search(30, fleet=3, restore=restore)
        else:
            driver = Driver(box(6), "auto", restore=restore).run(constrained.walls(0).outcome, 36)
        assert "model of each" in driver.progress.phase
        return [trial.values.tolist() for trial in driver.trials]

    assert trials(restore=True) == trials(restore=False)
