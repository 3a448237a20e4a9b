"""Reports and stops over HTTP. Each trial's rounds are whatever the test says."""

import csv
import io

import pytest

from testbed.servers import Server, eventually, unique
from testbed.sessions import UNIT, Remote, refused

ROUNDS = 12


def racing(server, **fields):
    return Remote(server, **{"early_stopping": "rounds", "algorithm": "random", **fields})


def body(trial, level, steps, metrics=None):
    def told(step):
        value = level + step % 3 - 1  # the maps differ, and their mean is `level`
        return {"metrics": metrics(value)} if metrics else {"value": value}

    named = {"trial": trial["id"], "ticket": trial["ticket"]}
    return {"reports": [{**named, "step": step, **told(step)} for step in steps]}


def play(session, level, metrics=None, trial=None):
    """Run a trial until it is stopped, or else to its result. Gives it and its rounds."""
    trial = trial or session.ask()[0]
    for step in range(ROUNDS):
        if stop := session.post("/report", body(trial, level, [step], metrics))["stop"]:
            assert stop == [trial["id"]]
            return trial, step + 1
    session.tell(trial, **{"metrics": metrics(level)} if metrics else {"value": level})
    return trial, ROUNDS


def test_a_stopped_trial_uses_budget_and_its_partial_value_is_no_result(each_server):
    session = racing(each_server, max_trials=3)
    rounds = [play(session, level)[1] for level in (5, 4, 9)]
    assert rounds[:2] == [ROUNDS, ROUNDS]
    assert rounds[2] < ROUNDS / 2
    found = session.get()
    assert (found["finish_reason"], found["best_value"]) == ("max_trials", 4)
    assert found["saved"] == pytest.approx(1 - rounds[2] / ROUNDS)
    assert session.counts() == {"complete": 2, "stopped": 1}
    [stopped] = session.trials("&status=stopped")
    assert (stopped["id"], stopped["value"], stopped["stopped_at"]) == (3, None, rounds[2])
    assert session.get("/best")["trial"]["id"] == 2
    latest = session.get("/curves?limit=1")
    assert latest["items"][0]["values"] == [9 + step % 3 - 1 for step in range(rounds[2])]
    assert [c["trial"] for c in session.get(f"/curves?cursor={latest['next']}")["items"]] == [2, 1]
    each_server.ok("DELETE", session.path)


def test_repeats_and_any_order_change_nothing_and_a_stop_is_said_again(server):
    session = racing(server)
    play(session, 0)
    [good, bad] = session.ask(2)
    for steps in ([3, 1], [1, 0, 3, 2], [1, 0, 3, 2]):
        assert session.post("/report", body(good, -1, steps)) == {"stop": []}
    assert session.get("/curves")["items"][0]["steps"] == [0, 1, 2, 3]
    for _ in range(2):
        assert session.post("/report", body(bad, 9, range(6))) == {"stop": [bad["id"]]}
        assert session.counts() == {"complete": 1, "pending": 1, "stopped": 1}


def test_a_full_result_after_a_stop_is_kept_and_an_error_or_a_skip_is_not(each_server):
    session = racing(each_server, max_trials=2, algorithm="auto")
    play(session, 0)
    trial, _ = play(session, 9)
    assert session.tell(trial, error="killed")["duplicates"] == 1
    assert session.tell(trial, skip=True)["duplicates"] == 1
    assert session.counts() == {"complete": 1, "stopped": 1}
    assert session.tell(trial, value=-1)["accepted"] == 1
    assert session.counts() == {"complete": 2}
    assert session.get()["saved"] == 0
    assert session.get("/best")["recommended"]["params"] == trial["params"]


def test_the_start_and_queued_points_are_never_stopped(server):
    session = racing(server, space={"x": {**UNIT, "start": 0.5}})
    [start, _] = session.ask(2)
    play(session, 0)
    session.post("/trials", {"trials": [{"params": {"x": 0.1}}]})
    assert play(session, 9, trial=start)[1] == play(session, 9)[1] == ROUNDS
    assert play(session, 9)[1] < ROUNDS


@pytest.mark.parametrize("objectives", [None, {"a": "minimize", "b": "minimize"}])
def test_a_noisy_session_never_stops_a_rerun_nor_reruns_a_stopped_trial(server, objectives):
    session = racing(server, noisy=True, max_trials=44, objectives=objectives)
    metrics = objectives and (lambda value: {"a": value, "b": 2 * value})
    for trial in session.ask(20):
        session.post("/report", body(trial, 0, range(ROUNDS), metrics))
        session.tell(trial, **{"metrics": metrics(0)} if metrics else {"value": 0})
    for _ in range(24):
        [trial] = session.ask()
        if not session.post("/report", body(trial, 50, range(6), metrics))["stop"]:
            session.tell(trial, **{"metrics": metrics(50)} if metrics else {"value": 50})
    found = session.trials()
    reruns = [trial for trial in found if trial["source"] == "rerun"]
    stopped = [trial["params"] for trial in found if trial["status"] == "stopped"]
    assert {trial["status"] for trial in reruns} == {"complete"}
    assert len(stopped) > 5
    assert not [trial for trial in reruns if trial["params"] in stopped]
    assert session.get("/best")["recommended"]["params"] not in stopped


@pytest.mark.parametrize("goal", [{"low": 4, "high": 6}, {"high": 0}])
def test_with_goals_a_trial_is_stopped_for_missing_them_by_more(server, goal):
    session = racing(server, goals={"rate": goal}, algorithm="auto")
    rounds = [play(session, level, lambda value: {"rate": value})[1] for level in (9, 8, 30)]
    assert rounds[:2] == [ROUNDS, ROUNDS]
    assert rounds[2] < ROUNDS
    assert session.counts() == {"complete": 2, "stopped": 1}


def test_with_objectives_only_a_trial_that_is_beaten_in_all_is_stopped(server):
    aims = {"damage": "maximize", "cost": "minimize"}
    session = racing(server, objectives=aims, goals={"cost": {"high": 50}}, algorithm="auto")

    def is_stopped(damage, cost):
        return play(session, 0, lambda v: {"damage": v + damage, "cost": v + cost})[1] < ROUNDS

    tried = [(10, 10), (20, 20), (5, 5), (0, 40), (99, 99)]  # the last breaks the goal
    assert [is_stopped(*each) for each in tried] == [False, False, False, True, True]
    assert sorted(trial["id"] for trial in session.get("/front")["items"]) == [1, 2, 3]


def test_failures_are_counted_among_all_trials_and_not_only_among_results(server):
    session = racing(server)
    play(session, 0)
    for trial in session.ask(3):
        session.tell(trial, error="crash")
    assert "failures" in [advice["kind"] for advice in session.get("/insights")["advice"]]
    for trial in session.ask(16):
        session.post("/report", body(trial, 9, range(6)))
    assert "failures" not in [advice["kind"] for advice in session.get("/insights")["advice"]]


def test_a_report_renews_the_lease(each_server):
    session = racing(each_server)
    [trial] = session.ask()
    session.patch(lease_seconds=5000)
    session.post("/report", body(trial, 0, [0]))
    assert session.trials()[0]["expires_at"] > trial["expires_at"]
    session.patch(lease_seconds=0.05)
    session.post("/report", body(trial, 0, [1]))
    eventually(lambda: session.counts() == {"expired": 1})
    assert session.post("/report", body(trial, 0, [2])) == {"stop": []}


def test_a_faulty_report_is_named_and_none_beside_it_is_kept(server):
    session = racing(server)
    [trial] = session.ask()
    good = {"trial": 1, "step": 0, "value": 1}
    for fault, status, words in [
        ({"trial": 1, "step": 1}, 422, "trial 1: value is missing"),
        ({"trial": 1, "step": -1, "value": 0}, 422, "reports[1].step"),
        ({"trial": 1, "step": 0, "value": 2}, 409, "step 0 already has a different report"),
        ({"trial": 9, "step": 0, "value": 2}, 404, "trial 9"),
    ]:
        refused(session.call("POST", "/report", {"reports": [good, fault]}), status, words)
    refused(session.call("POST", "/report", body(trial, 0, range(1001))), 422, "MAX_REPORTS")
    other = session.post("/report", {"reports": [good | {"ticket": "another"}]})
    assert other == {"stop": [], "unknown": [1]}
    assert session.get("/curves")["items"] == []


def test_stops_and_curves_reach_exports_sheets_and_forks(each_server):
    session = racing(each_server, algorithm="auto")
    for level in (1, 0, 9):
        play(session, level)
    assert session.counts() == {"complete": 2, "stopped": 1}
    name, exported = unique(), session.call("GET", "/export").body
    copy = Remote.__new__(Remote)
    copy.server, copy.path = each_server, f"/v1/sessions/{name}"
    each_server.ok("POST", f"/v1/imports?name={name}", exported)
    for route in ("/trials", "/curves"):
        assert copy.get(route) == session.get(route)
    assert copy.get()["saved"] == session.get()["saved"] > 0
    assert play(copy, 9)[1] < ROUNDS

    sheet = session.call("GET", "/trials?format=csv").body
    last = [*csv.DictReader(io.StringIO(sheet.decode()))][-1]
    assert (last["status"], last["value"], float(last["stopped_at"]) < 6) == ("stopped", "", True)
    fork = session.post("/fork", {})
    assert fork["early_stopping"] == "rounds"
    path, kind = f"/v1/sessions/{fork['name']}/trials", {"Content-Type": "text/csv"}
    added = each_server.ok("POST", path, sheet, kind)
    assert (added["learned"], added["warnings"]) == (2, ["1 stopped row was left out"])


@pytest.mark.slow
def test_reports_and_stops_outlive_a_crash(database_url):
    with Server(database_url) as server:
        session = racing(server)
        play(session, 0)
        [running, bad] = session.ask(2)
        session.post("/report", body(running, 9, [0]))
        assert session.post("/report", body(bad, 9, range(6)))["stop"] == [bad["id"]]
        server.kill()
        server.start()
        assert session.counts() == {"complete": 1, "pending": 1, "stopped": 1}
        assert session.get("/curves")["items"][1]["values"] == [8]
        assert session.post("/report", body(running, 9, range(1, 6)))["stop"] == [running["id"]]
