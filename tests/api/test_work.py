import json
import math
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from testbed.servers import eventually
from testbed.sessions import ALGORITHMS, Remote, bowl, refused


def test_an_empty_body_asks_for_one_trial(each_server):
    [trial] = Remote(each_server).post("/ask")["trials"]
    assert trial["id"] == 1
    assert 0 <= trial["seed"] < 2**31
    assert trial["expires_at"].endswith("Z")


def test_a_generation_is_the_population_less_what_is_out(server):
    session = Remote(server, options={"population": 9, "surrogate": False})
    session.ask(2.0)
    assert [len(session.ask("generation")) for _ in range(2)] == [7, 1]


def test_tell_returns_the_next_trials_in_the_same_round_trip(each_server):
    session = Remote(each_server)
    results = [{"trial": session.ask()[0]["id"], "value": 1}]
    reply = session.post("/tell", {"results": results, "ask": 2, "worker": "eu-3"})
    assert (reply["accepted"], [trial["id"] for trial in reply["trials"]]) == (1, [2, 3])
    assert [trial["worker"] for trial in session.trials("&status=pending")] == ["eu-3"] * 2


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_same_result_counts_once_and_another_conflicts(each_server, algorithm):
    session = Remote(each_server, algorithm=algorithm)
    [trial] = session.ask()
    result = {"trial": trial["id"], "value": 0.5, "metrics": {"a": 1, "b": 2}}
    twice = session.post("/tell", {"results": [result, result]})
    assert (twice["accepted"], twice["duplicates"]) == (1, 1)
    assert session.tell(trial, value=0.5, metrics={"b": 2.0, "a": 1})["duplicates"] == 1
    assert session.tell(trial, skip=True)["accepted"] == 0
    refused(session.call("POST", "/tell", {"results": [result | {"value": 0.6}]}), 409, "trial 1")
    assert session.counts() == {"complete": 1}


def test_a_refused_tell_applies_nothing(each_server):
    session, twin = Remote(each_server), Remote(each_server)
    results = [{"trial": trial["id"], "value": trial["id"]} for trial in session.ask(12)]
    twin.ask(12)
    body = {"results": [*results, {"trial": 99, "value": 0}], "ask": 1}
    refused(session.call("POST", "/tell", body), 404, "trial 99")
    refused(session.call("POST", "/tell", {"results": results, "ask": 10**6}), 422, "count")
    assert session.counts() == {"pending": 12}
    assert session.ask()[0]["params"] == twin.ask()[0]["params"]


def test_errors_and_values_that_are_not_finite_fail_the_trial(each_server):
    session = Remote(each_server)
    results = [{"value": v} for v in (None, math.nan, math.inf, -math.inf)]
    for trial, result in zip(session.ask(5), [*results, {"error": "a\0b\ud83d"}], strict=True):
        session.tell(trial, **result)
    assert session.counts() == {"failed": 5}
    assert session.trials()[-1]["error"] == "a\ufffdb\ufffd"
    best = session.get("/best")
    assert (best["trial"], best["recommended"]) == (None, None)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_last_trial_of_a_budget_goes_to_another_worker_when_its_holder_dies(
    each_server, algorithm
):
    session = Remote(each_server, algorithm=algorithm, max_trials=4)
    session.run(3)
    [held] = session.ask(5)
    waiting = session.post("/ask")
    assert (waiting["status"], waiting["trials"]) == ("running", [])
    assert waiting["retry_after"] > 0
    session.patch(lease_seconds=0.01)
    assert session.post("/heartbeat", {"trials": [held["id"]]})["renewed"] == [held["id"]]
    session.patch(lease_seconds=600)
    [other] = eventually(session.ask)
    assert session.tell(other, value=1)["status"] == "finished"
    assert session.counts() == {"complete": 4, "expired": 1}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_result_after_its_lease_ran_out_is_kept(each_server, algorithm):
    session = Remote(each_server, algorithm=algorithm, lease_seconds=0.01)
    [late] = session.ask()
    eventually(lambda: session.counts() == {"expired": 1})
    assert session.post("/heartbeat", {"trials": [1, 7]}) == {"renewed": [], "lost": [1, 7]}
    session.patch(lease_seconds=600)
    session.run(30, batch=10)
    assert session.tell(late, value=-1)["accepted"] == 1
    assert session.counts() == {"complete": 31}
    assert session.get("/best")["recommended"]["params"] == late["params"]


def test_a_heartbeat_moves_the_end_of_the_lease(each_server):
    session = Remote(each_server)
    [trial] = session.ask()
    session.patch(lease_seconds=9000)
    session.post("/heartbeat", {"trials": [trial["id"]]})
    assert session.trials()[0]["expires_at"][:13] > trial["expires_at"][:13]


def test_a_skipped_trial_uses_no_budget(each_server):
    session = Remote(each_server, max_trials=1)
    session.tell(session.ask()[0], skip=True)
    assert len(session.run(5)) == 1


@pytest.mark.parametrize("dimensions", [2, 300], ids=["under the lock", "outside the lock"])
def test_parallel_workers_get_distinct_trials_and_lose_no_result(each_server, dimensions):
    space = {"w": {"type": "array", "shape": [dimensions]}}
    session = Remote(each_server, space=space, max_trials=96)
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(lambda _: session.run(12, lambda p: p["w"][0]), range(8)))
    assert sorted(trial["id"] for run in runs for trial in run) == list(range(1, 97))
    assert session.counts() == {"complete": 96}


def test_large_arrays_can_come_in_binary(server):
    space = {"w": {"type": "array", "shape": [20, 30]}, "n": {"type": "int", "low": 0, "high": 9}}
    session = Remote(server, space=space)
    body = session.post("/ask", {"count": 2}, {"Accept": "application/vnd.asktell.binary"})
    [length] = struct.unpack_from("<I", body)
    second = json.loads(body[4 : 4 + length])["trials"][1]["params"]
    where = second["w"]["$array"]
    array = np.frombuffer(body, "<f8", 600, 4 + length + where["offset"]).reshape(where["shape"])
    assert {"w": array.tolist(), "n": second["n"]} == session.trials()[1]["params"]


def test_told_gradients_steer_a_maximizing_adam_session(server):
    session = Remote(server, algorithm="adam", direction="maximize")

    def peak(p):
        return {"value": -bowl(p), "gradient": {"x": 1.4 - 2 * p["x"], "y": 0.4 - 2 * p["y"]}}

    session.run(150, peak)
    assert session.get("/best")["trial"]["value"] > -1e-3


def test_goals_turn_metrics_into_a_value_and_are_reported(each_server):
    goals = {"win": {"low": 0.4, "high": 0.6, "weight": 2}, "seconds": {"high": 60, "scale": 1}}
    space = {"x": {"type": "float", "low": 0, "high": 1, "start": 0.3}}
    session = Remote(each_server, space=space, goals=goals)
    start, better, lacking, broken = session.ask(4)
    session.tell(start, metrics={"win": 0.8, "seconds": 63})
    session.tell(better, metrics={"win": 0.5, "seconds": 61})
    session.tell(lacking, metrics={"win": 0.5})
    session.tell(broken, metrics={"win": math.nan, "seconds": 1})
    assert [t["value"] for t in session.trials()] == [pytest.approx(11), 1, None, None]
    assert "seconds" in session.trials()[2]["error"]
    best = session.get("/best")
    assert (best["start"]["params"], best["gain"]) == ({"x": 0.3}, pytest.approx(10))
    assert {name: goal["met"] for name, goal in best["goals"].items()} == {
        "win": True,
        "seconds": False,
    }
