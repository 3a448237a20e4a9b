import math
import random

import pytest

from testbed.histories import SQUARE, History
from testbed.servers import eventually

CMA = {"algorithm": "cma", "options": {"surrogate": False, "population": 10}}


def bowl(params):
    return (params["x"] - 1) ** 2 + (params["y"] + 2) ** 2


def noisy_bowl(seed):
    dice = random.Random(seed)
    return lambda params: bowl(params) + dice.gauss(0, 1)


def test_a_healthy_session_gets_no_advice(server):
    assert History(server).play(bowl, 300).advice() == {}


@pytest.mark.parametrize(
    ("direction", "end"), [("minimize", "low of 1"), ("maximize", "high of 99")]
)
def test_only_the_parameter_against_its_bound_is_named(server, direction, end):
    space = {"x": SQUARE["x"], "speed": {"type": "float", "low": 1, "high": 99, "log": True}}
    sign = 1 if direction == "minimize" else -1
    session = History(server, space, direction=direction, **CMA)
    session.play(lambda p: math.log(p["speed"]) + sign * p["x"] ** 2, 200, batch=10)
    assert f"limit: speed at its {end}. " in session.advice()["at_bound"]


def test_many_failures_quote_the_commonest_cause(each_server):
    crashes = [{"error": f"at frame {i}\nout of memory\n"} for i in range(3)]
    session = History(each_server).play_values([1, 2, {"error": "other"}, *crashes])
    assert session.advice()["failures"].startswith(
        "4 of the last 6 trials failed. The commonest error is 'out of memory' (3 times), "
        "then 'other' (1 time)."
    )
    assert "failures" not in session.play(bowl, 100).advice()


def test_repeats_that_differ_are_noise_unless_the_session_expects_it(server):
    for noisy, second, expected in [(False, 2, True), (False, 1, False), (True, 2, False)]:
        session = History(server, noisy=noisy)
        rows = [{"params": {"x": 0, "y": 0}, "value": value} for value in (1, second)]
        server.ok("POST", f"{session.path}/trials", {"trials": rows})
        assert ("noise" in session.advice()) == expected


def test_noise_is_noticed_without_any_repeat(server):
    assert "noise" in History(server, **CMA).play(noisy_bowl(1), 500, batch=10).advice()


def test_a_settled_search_is_converged_and_not_noisy(server):
    assert History(server, **CMA).play(bowl, 500, batch=10).advice().keys() == {"converged"}


def test_a_budget_that_ends_while_improving_is_pointed_out(server):
    falling = list(range(40, 0, -1))
    assert "improving" in History(server, max_trials=40).play_values(falling).advice()
    assert "improving" not in History(server, max_trials=40).play_values(falling[::-1]).advice()


def test_a_worker_whose_lease_ran_out_is_silent_until_it_returns(each_server):
    session = History(each_server, lease_seconds=0.05)
    [lost] = session.ask(worker="crashed")
    session.play_values([1, None])
    eventually(lambda: "'crashed'" in session.advice().get("silent_workers", ""))
    crashed, unnamed = session.get("/workers")["workers"]
    assert (crashed["name"], crashed["state"], crashed["expired"]) == ("crashed", "silent", 1)
    assert (unnamed["name"], unnamed["complete"], unnamed["failed"]) == (None, 1, 1)

    session.tell([{"trial": lost["id"], "value": 3}])
    assert "silent_workers" not in session.advice()


def test_a_worker_that_holds_a_trial_or_hands_it_back_is_not_silent(server):
    session = History(server, lease_seconds=86400)
    session.ask(worker="busy")
    session.play(lambda _: {"skip": True}, 1, worker="polite")
    states = {each["name"]: each["state"] for each in session.get("/workers")["workers"]}
    assert states["busy"] == "working"
    assert states["polite"] != "silent"
