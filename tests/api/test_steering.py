"""What the dashboard relies on to steer a session and find things in it."""

from concurrent.futures import ThreadPoolExecutor

from testbed.histories import History
from testbed.servers import unique


def every_item(server, path):
    page = server.ok("GET", f"{path}&limit=2")
    items = page["items"]
    while page["next"]:
        page = server.ok("GET", f"{path}&limit=2&cursor={page['next']}")
        items += page["items"]
    return items


def test_added_trials_all_count_and_a_retry_counts_once(each_server):
    session = History(each_server, max_trials=10)

    def add(key):
        each_server.ok("PATCH", session.path, {"add_trials": 5}, {"Idempotency-Key": key})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "aabbccda"))
    assert session.get()["max_trials"] == 30


def test_adding_trials_never_sets_a_limit_and_counts_from_what_was_used(server):
    session = History(server).play_values([1, 2, 3])
    assert server.ok("PATCH", session.path, {"add_trials": 2})["max_trials"] is None
    server.ok("PATCH", session.path, {"max_trials": 1, "status": "finished"})
    raised = server.ok("PATCH", session.path, {"add_trials": 2})
    assert (raised["max_trials"], raised["status"]) == (5, "running")
    assert server.call("PATCH", session.path, {"add_trials": 2, "max_trials": 9}).status == 422


def test_ranking_lists_every_trial_with_those_that_have_no_value_last(each_server):
    session = History(each_server).play_values([2, None, 1, None, 3, {"skip": True}])
    session.ask()
    for query, expected in [
        ("order=rank", [3, 1, 5, 4, 2, 7, 6]),
        ("order=-rank", [5, 1, 3, 4, 2, 7, 6]),
        ("order=rank&status=failed", [4, 2]),
    ]:
        trials = every_item(each_server, f"{session.path}/trials?{query}")
        assert [trial["id"] for trial in trials] == expected


def test_sessions_are_found_by_words_taken_literally(each_server):
    family = unique()
    names = [f"{family}-{end}" for end in ("Boss_1", "boss-1", "imp", "BOSS_2")]
    for name in names:
        History(each_server, name=name)

    def found(query):
        return [names.index(s["name"]) for s in every_item(each_server, f"/v1/sessions?{query}")]

    assert found(f"search={family}&order=newest") == [3, 2, 1, 0]
    assert found(f"search=boss_+{family}") == [0, 3]
    assert found("search=%00") == []


def test_a_worker_waits_while_its_asks_get_nothing(each_server):
    session = History(each_server, max_trials=1)

    def states():
        return {each["name"]: each["state"] for each in session.get("/workers")["workers"]}

    each_server.ok("PATCH", session.path, {"status": "paused"})
    session.ask(worker="a")
    session.ask(worker="b")
    noted = session.get()["updated_at"]
    assert states() == {"a": "waiting", "b": "waiting"}
    session.ask(worker="b")
    assert session.get()["updated_at"] == noted

    each_server.ok("PATCH", session.path, {"status": "running"})
    session.ask(worker="a")
    session.ask(worker="b")
    assert states() == {"a": "working", "b": "waiting"}
    session.tell([{"trial": 1, "value": 1}])
    assert states() == {"a": "idle"}
