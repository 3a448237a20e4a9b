"""What GET /best says about the start: a gain, its interval and a verdict."""

import random

import pytest

from testbed.sessions import UNIT, Remote

SPACE = {"x": UNIT | {"start": 0.1}}


def best_after(server, objective, trials=12, **fields):
    session = Remote(server, **{"space": SPACE, "algorithm": "random", **fields})
    session.run(trials, lambda params: objective(params["x"]), batch=4)
    return session.get("/best")


def test_with_no_start_there_is_no_verdict(server):
    best = best_after(server, lambda x: x, space={"x": UNIT})
    assert [best[name] for name in ("verdict", "gain", "gain_interval", "baseline")] == [None] * 4


def test_an_exact_gain_needs_no_interval(server):
    best = best_after(server, lambda x: x, direction="maximize")
    assert (best["verdict"], best["gain_interval"]) == ("better", None)
    assert best["gain"] == pytest.approx(best["recommended"]["value"] - 0.1)


def test_a_start_that_nothing_beats_is_kept(server):
    best = best_after(server, lambda x: abs(x - 0.1))
    assert (best["verdict"], best["gain"]) == ("start_kept", 0)
    assert best["recommended"]["params"] == {"x": 0.1}


@pytest.mark.parametrize("noisy", [False, True])
def test_a_start_that_breaks_a_constraint_is_not_the_better_for_its_value(server, noisy):
    best = best_after(
        server, lambda x: {"value": x, "constraints": [0.2 - x]}, 60, max_trials=60, noisy=noisy
    )
    assert (best["verdict"], best["gain"], best["baseline"]["feasible"]) == ("better", None, False)
    assert best["recommended"]["params"]["x"] >= 0.2


def test_a_noisy_gain_has_an_interval_of_its_own_sign(server):
    dice, fields = random.Random(0), {"noisy": True, "direction": "maximize", "max_trials": 60}
    best = best_after(server, lambda x: dice.gauss(x, 0.01), 60, **fields)
    low, high = best["gain_interval"]
    assert (best["verdict"], best["baseline"]["samples"]) == ("better", 3)
    assert 0 < low < best["gain"] < high
    assert best["gain"] == pytest.approx(best["recommended"]["value"] - best["baseline"]["value"])
    assert best["rounds"] == [{"results": 52, "gain": best["gain"], "interval": [low, high]}]


@pytest.mark.parametrize("trials", [40, 60])
def test_goals_are_reported_from_the_reruns_alone(server, trials):
    dice, goals = random.Random(0), {"rate": {"low": 0.6}}

    def play(x):
        return {"metrics": {"rate": dice.gauss(x, 0.01)}}

    best = best_after(server, play, trials, noisy=True, goals=goals, max_trials=60)
    rate, x = best["goals"]["rate"], best["recommended"]["params"]["x"]
    if trials < 60:
        assert (rate["value"], rate["met"], best["verdict"]) == (None, None, "unclear")
    else:
        assert (rate["value"], rate["start"]) == pytest.approx((x, 0.1), abs=0.03)
        assert rate["interval"][0] < rate["value"] < rate["interval"][1]
        assert (rate["met"], best["recommended"]["value"]) == (True, 0)
