from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed.servers import unique
from testbed.sessions import PLANE, UNIT, Remote, bowl, refused


def test_a_new_session_shows_every_default(each_server):
    reply = each_server.call("POST", "/v1/sessions", {"space": PLANE})
    session = reply.body
    assert reply.status == 201
    assert (session["algorithm"], session["direction"]) == ("auto", "minimize")
    assert (session["status"], session["lease_seconds"]) == ("running", 600)
    assert session["options"]["restarts"] is True
    assert isinstance(session["seed"], int)
    assert each_server.ok("GET", f"/v1/sessions/{session['name']}") == session


def test_workers_that_all_create_a_session_get_the_same_one(each_server):
    body = {"name": unique(), "space": PLANE}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: each_server.call("POST", "/v1/sessions", body), range(8)))
    assert sorted(reply.status for reply in replies) == [200] * 7 + [201]
    assert len({reply.body["uid"] for reply in replies}) == 1


def test_joining_ignores_order_omissions_and_what_patch_can_change(each_server):
    session = Remote(each_server, algorithm="pso", max_trials=5, options={"population": 7})
    body = {"name": session.name, "space": {"y": UNIT, "x": UNIT}, "max_trials": 9, "workers": 3}
    reply = each_server.call("POST", "/v1/sessions", body)
    assert (reply.status, reply.body["max_trials"]) == (200, 5)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"space": PLANE | {"y": UNIT | {"high": 2}}}, "space.y.high"),
        ({"space": {"x": UNIT}}, "space.y"),
        ({"options": {"restarts": False}}, "options.restarts"),
        ({"options": {"population": 10**30}}, "options.population"),
    ],
)
def test_joining_with_another_definition_names_the_difference(server, change, named):
    session = Remote(server)
    refused(server.call("POST", "/v1/sessions", session.definition | change), 409, named)


def test_choices_and_large_numbers_come_back_unchanged(each_server):
    values = [1e22, "1", True, None, "é \n", 2**53]
    session = Remote(each_server, seed=2**53, space={"c": {"type": "choice", "values": values}})
    assert repr(session.get()["space"]["c"]["values"]) == repr(values)
    asked = [trial["params"]["c"] for trial in session.run(10, lambda _: 1.0)]
    assert sorted(map(repr, asked)) == sorted(map(repr, values))
    assert session.get()["finish_reason"] == "exhausted"


def test_the_list_pages_through_every_session_once(each_server):
    names = [Remote(each_server).name for _ in range(5)]
    listed, cursor = [], ""
    while cursor is not None:
        page = each_server.ok("GET", f"/v1/sessions?limit=3&cursor={cursor}")
        listed, cursor = listed + [item["name"] for item in page["items"]], page["next"]
    assert [name for name in listed if name in names] == names


def test_a_paused_session_hands_out_nothing_and_still_takes_results(each_server):
    session = Remote(each_server)
    [trial] = session.ask()
    session.patch(status="paused")
    reply = session.post("/ask")
    assert (reply["status"], reply["trials"]) == ("paused", [])
    assert reply["retry_after"] > 0
    assert session.tell(trial, value=1)["accepted"] == 1
    session.patch(status="running")
    assert len(session.ask()) == 1


def test_a_raised_budget_reopens_a_finished_session(each_server):
    session = Remote(each_server, max_trials=3)
    assert len(session.run(10)) == 3
    assert session.get()["finish_reason"] == "max_trials"
    assert "retry_after" not in session.post("/ask")
    assert session.patch(max_trials=5)["status"] == "running"
    assert len(session.run(10)) == 2
    assert session.patch(max_trials=None)["finish_reason"] is None
    assert session.patch(status="finished")["finish_reason"] == "stopped"


def test_a_target_needs_a_feasible_value(each_server):
    session = Remote(each_server, direction="maximize", target=5)
    low, infeasible, good = session.ask(3)
    assert session.tell(low, value=4.9)["status"] == "running"
    assert session.tell(infeasible, value=9, constraints=[-1, 0.1])["status"] == "running"
    assert session.tell(good, value=5, constraints=[0])["status"] == "finished"
    assert session.get()["finish_reason"] == "target"
    assert session.get("/best")["trial"]["id"] == good["id"]
    assert session.patch(target=6)["status"] == "running"


def test_one_lucky_value_does_not_reach_a_noisy_target(server):
    session = Remote(server, noisy=True, target=0)
    assert session.tell(session.ask()[0], value=-1)["status"] == "running"
    session.run(400, lambda params: bowl(params) - 0.1, batch=4)
    assert session.get()["finish_reason"] == "target"
    assert session.get("/best")["recommended"]["samples"] > 1


def test_a_deleted_session_is_gone_and_its_workers_cannot_write_to_the_next(each_server):
    old = Remote(each_server)
    [trial] = old.ask()
    assert old.call("DELETE").status == 204
    refused(old.call("GET"), 404, old.name)
    new = Remote(each_server, name=old.name)
    new.ask()
    stale = {"uid": old.created["uid"], "results": [{"trial": trial["id"], "value": 1}]}
    refused(new.call("POST", "/tell", stale), 409, "uid")
    assert new.counts() == {"pending": 1}


def test_a_fork_takes_the_changes_and_starts_near_what_was_learned(each_server):
    parent = Remote(each_server, max_trials=150, options={"restarts": False, "population": 8})
    parent.run(150, batch=8)
    wider = PLANE | {"x": UNIT | {"high": 3}}
    child = parent.post("/fork", {"name": unique(), "space": wider})
    assert (child["max_trials"], child["options"]["population"]) == (150, 8)
    assert not any(child["counts"].values())
    asked = each_server.ok("POST", f"/v1/sessions/{child['name']}/ask", {"count": 8})["trials"]
    assert bowl(asked[0]["params"]) < 1e-3
    refused(parent.call("POST", "/fork", {"name": child["name"]}), 409, child["name"])


def test_a_fork_may_change_the_algorithm_and_the_direction(server):
    parent = Remote(server, options={"restarts": False})
    highest = max(bowl(trial["params"]) for trial in parent.run(12))
    child = parent.post("/fork", {"algorithm": "pso", "direction": "maximize"})
    [first] = server.ok("POST", f"/v1/sessions/{child['name']}/ask")["trials"]
    assert bowl(first["params"]) == highest
