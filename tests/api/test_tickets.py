"""A result is never recorded against parameters that its worker did not run."""

from testbed.sessions import Remote, bowl


def results(trials):
    return [{"trial": t["id"], "ticket": t["ticket"], "value": bowl(t["params"])} for t in trials]


def assert_truthful(session):
    complete = session.trials("&status=complete")
    assert complete
    assert all(trial["value"] == bowl(trial["params"]) for trial in complete)


def test_a_restored_copy_takes_only_the_results_of_its_own_trials(each_server):
    session = Remote(each_server, algorithm="cma")
    session.run(20)
    before = session.ask(2)
    copy = session.get("/export")
    session.run(8)
    after = session.ask(4)
    session.call("DELETE")
    each_server.ok("POST", "/v1/imports", copy)
    session.run(8, batch=8)
    assert session.ask(2)[0]["id"] == after[0]["id"]  # two ids are out again, and two unknown

    skip = {"trial": after[0]["id"], "ticket": after[0]["ticket"], "skip": True}
    reply = session.post("/tell", {"results": [*results(after + before), skip], "ask": 1})
    assert reply["unknown"] == [trial["id"] for trial in (*after, after[0])]
    assert (reply["accepted"], reply["duplicates"], len(reply["trials"])) == (2, 0, 1)
    assert session.counts() == {"complete": 30, "pending": 3}
    assert_truthful(session)


def test_a_session_created_again_takes_no_result_of_the_first(server):
    session = Remote(server)
    held = session.ask(2)
    session.call("DELETE")
    server.ok("POST", "/v1/sessions", session.definition)
    fresh = session.ask(2)
    assert session.post("/tell", {"results": results(held)})["unknown"] == [1, 2]
    assert session.post("/tell", {"results": results(fresh)})["accepted"] == 2
    assert session.post("/tell", {"results": results(fresh)})["duplicates"] == 2


def test_notes_are_kept_with_the_trial_and_in_an_export(server):
    session = Remote(server)
    session.tell(session.ask()[0], value=1, notes={"map": "dust", "log": "x" * 20_000})
    copy = server.ok("POST", f"/v1/imports?name={session.name}-copy", session.get("/export"))
    [trial] = server.ok("GET", f"/v1/sessions/{copy['name']}/trials")["items"]
    assert trial["notes"] == {"map": "dust", "log": "x" * 10_000}
