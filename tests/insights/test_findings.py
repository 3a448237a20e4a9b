import random

import numpy as np
import pytest

from testbed import games
from testbed.histories import SQUARE, History

FIGHT = {
    "damage": {"type": "float", "low": 10, "high": 1000, "log": True},
    "armour": {"type": "int", "low": 0, "high": 40},
    "hat": {"type": "choice", "values": ["cap", "crown", "helm"]},
    "colour": {"type": "float", "low": 0, "high": 1},
}
GOALS = {"hits": {"low": 4, "high": 5}, "gold": {"high": 100}}


def fight(params):
    hits = 9 - np.log(params["damage"])
    gold = 3 * params["armour"] + 200 * (params["hat"] == "crown")
    return {"metrics": {"hits": hits, "gold": gold, "speed": 50 - params["armour"]}}


def metrics_of(function, noise=0.0):
    dice = random.Random(1)

    def play(params):
        told = function(params["x"], params["y"]).items()
        return {"metrics": {name: mean + dice.gauss(0, noise) for name, mean in told}}

    return play


def findings(session):
    return session.get("/insights")["findings"]


def test_effects_name_what_moves_each_metric_and_by_how_much(each_server):
    session = History(each_server, FIGHT, goals=GOALS).play(fight, 80)
    damage = session.get("/best")["recommended"]["params"]["damage"]

    slopes = {(e["parameter"], e["metric"]): e["slope"] for e in findings(session)["effects"]}

    assert slopes == {
        ("damage", "hits"): pytest.approx(-1 / damage, rel=0.02),
        ("armour", "gold"): pytest.approx(3, rel=0.05),
        ("hat", "gold"): None,
        ("armour", "speed"): pytest.approx(-1, rel=0.02),
    }


def test_leeway_ends_where_a_goal_or_a_constraint_would_break(server):
    session = History(server, FIGHT, goals=GOALS)
    session.play(lambda p: fight(p) | {"constraints": [p["colour"] - 0.7]}, 120)

    leeway = {each.pop("parameter"): each for each in findings(session)["leeway"]}

    assert np.exp(4) <= leeway["damage"]["low"] < 60
    assert 135 < leeway["damage"]["high"] <= np.exp(5)
    assert leeway["armour"]["low"] <= 1
    assert 31 <= leeway["armour"]["high"] <= 33
    assert 0.65 < leeway["colour"]["high"] <= 0.7
    assert leeway["hat"]["choices"] == ["cap", "helm"]


@pytest.mark.parametrize("noise", [0, 0.1])
def test_only_the_goals_that_conflict_are_named(server, noise):
    goals = {"fast": {"low": 2, "high": 3}, "cheap": {"low": -3, "high": -2}, "fun": {"low": 1}}
    session = History(server, goals=goals, noisy=noise > 0)
    session.play(metrics_of(lambda x, y: {"fast": x, "cheap": x, "fun": y}, noise), 60)

    assert findings(session)["conflicts"] == [["fast", "cheap"]]
    assert findings(session)["leeway"] == []
    assert session.advice()["conflict"].startswith("These goals conflict: fast, cheap.")


def test_a_goal_beyond_the_bounds_is_out_of_reach_on_its_own(server):
    session = History(server, goals={"far": {"low": 8, "high": 9}, "near": {"high": 1}})
    session.play(metrics_of(lambda x, y: {"far": x, "near": y}), 60)
    assert findings(session)["conflicts"] == [["far"]]


def test_goals_that_are_merely_not_met_yet_do_not_conflict(server):
    goals = {"sum": {"low": 7, "high": 7.01}, "gap": {"low": 1, "high": 1.01}}
    session = History(server, goals=goals)
    session.play(metrics_of(lambda x, y: {"sum": x + y, "gap": x - y}), 30)
    assert session.get("/best")["trial"]["value"] > 100
    assert findings(session)["conflicts"] == []


@pytest.mark.parametrize("noise", [0, 1])
def test_results_that_ignore_the_parameters_get_a_warning_and_no_findings(server, noise):
    session = History(server, goals={"a": {"low": 3, "high": 4}, "b": {"low": -1}}, noisy=True)
    session.play(metrics_of(lambda x, y: {"a": 1, "b": 1}, noise), 80)

    assert findings(session) == {"effects": [], "leeway": [], "conflicts": []}
    assert "no parameter has shown an effect on a" in session.advice()["no_effect"]


def test_a_value_has_no_effect_only_if_not_even_an_interaction_shows(server):
    assert "the value" in History(server).play_values([2.0] * 40).advice()["no_effect"]
    assert "no_effect" not in History(server).play(lambda p: p["x"] * p["y"], 60).advice()


@pytest.mark.parametrize(("budget", "expected"), [(100, True), (2000, False)])
def test_noise_is_compared_with_the_budget(server, budget, expected):
    dice, goals = random.Random(2), {"won": {"low": 0.45, "high": 0.55}}
    session = History(server, goals=goals, noisy=True, max_trials=budget)
    session.play(lambda p: {"metrics": {"won": int(dice.random() < 0.5 + p["x"] / 10)}}, 70)
    assert ("too_noisy" in session.advice()) == expected


@pytest.mark.parametrize("noise", [0, 0.3])
def test_noise_in_a_metric_is_noticed_in_a_session_not_marked_noisy(server, noise):
    session = History(server, goals={"a": {"low": 1, "high": 2}}, algorithm="auto")
    session.play(metrics_of(lambda x, y: {"a": x + y * y / 5}, noise), 40, 4)
    assert ("noise" in session.advice()) == (noise > 0)


def test_nothing_is_said_of_few_results_or_a_huge_space(server):
    assert findings(History(server).play_values([1, 2, 3])) is None
    huge = SQUARE | {"weights": {"type": "array", "shape": [500]}}
    assert findings(History(server, huge).play_values(range(40))) is None


def test_huge_penalties_do_not_break_the_findings(server):
    session = History(server, goals={"a": {"low": 1, "high": 2}})
    told = metrics_of(lambda x, y: {"a": 1e150 if y > 4 else x, "b": -1.7e308 if y > 4 else y})
    effects = findings(session.play(told, 60))["effects"]
    assert ("x", "a") in {(each["parameter"], each["metric"]) for each in effects}


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["auto", "cma", "pso", "random"])
def test_what_is_said_of_a_noisy_game_is_true(server, algorithm):
    truths = []
    for seed in range(2):
        game = games.armies(seed)
        session = History(
            server, game.space, algorithm=algorithm, goals=game.definition(), noisy=True
        )
        session.play(lambda params, game=game: {"metrics": game.outcome(params).metrics}, 80, 4)
        found, params = findings(session), session.get("/best")["recommended"]["params"]
        for name, metric, slope, _ in map(dict.values, found["effects"]):
            change = game.means(params | {name: params[name] + 1e-3}) - game.means(params)
            truths.append(slope * change[list(game.goals).index(metric)] > 0)
        for name, *ends, _ in map(dict.values, found["leeway"]):
            truths += [game.is_met(params | {name: end}) for end in ends]
        assert found["conflicts"] == []
    assert len(truths) > 20
    assert np.mean(truths) > 0.93
