"""Rules, orders and conditions through HTTP: trials, added points, CSV, forks and restarts."""

import csv
import io

import pytest

from asktell import Array, Bool, Choice, Client, Float, Int
from testbed.ruled import faults, random_session
from testbed.seeds import generator
from testbed.servers import Server, unique
from testbed.sessions import UNIT, Remote, refused

SHEET = {"Content-Type": "text/csv"}
HERO = {
    "space": {
        "str": Int(0, 10, start=6),
        "dex": Int(0, 10, start=4),
        "weapon": Choice(["axe", "bow"]),
        "draw": Float(0, 2, when={"weapon": "bow"}),
        "fire": Bool(when={"weapon": {"bow"}}),
        "burn": Choice(["", None, "long"], when={"fire": True}),
        "costs": Array(3, 0, 9, monotone="increasing"),
    },
    "rules": [{"sum": {"str": 1, "dex": 1}, "low": 10, "high": 10}],
}
AXE = {"str": 3, "dex": 7, "weapon": "axe", "costs": [1, 1, 2]}


def loss(params):
    return (params["str"] - 8) ** 2 + params.get("draw", 1.5) + params["costs"][0]


def all_faults(fields, found):
    return [fault for params in found for fault in faults(fields, params)]


def params_of(trials):
    return [trial["params"] for trial in trials]


def test_the_sdk_finds_a_best_that_meets_the_rules(server):
    with Client(server.url) as client:
        session = client.session(unique(), **HERO, seed=0, max_trials=30)
        best = session.optimize(lambda trial: loss(trial.params), progress=False)
        assert client.session(session.name, **HERO).name == session.name
        assert all_faults(HERO, [best.params, *params_of(session.trials())]) == []
    assert (best.params["str"], best.params["dex"]) == (8, 2)


def test_self_play_has_no_opponent_that_breaks_a_rule(server):
    fields = random_session(generator(5))
    session = Remote(server, **fields, matches="self", max_trials=120)
    trials = session.run(120, lambda p: {"wins": 3 + (p["a"] > 1), "losses": 3}, batch=10)
    sides = [trial[side] for trial in trials for side in ("params", "opponent")]
    assert all_faults(fields, [*sides, session.get("/best")["recommended"]["params"]]) == []


def test_no_trial_on_a_front_breaks_a_rule(server):
    fields = random_session(generator(6))
    session = Remote(server, **fields, objectives={"u": "minimize", "v": "maximize"})
    trials = session.run(30, lambda p: {"metrics": {"u": p["a"], "v": p["costs"][0]}}, batch=6)
    assert all_faults(fields, params_of([*trials, *session.get("/front")["items"]])) == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rules": [{"sum": {"str": 1, "dex": 1}, "low": 21}]}, ["rules[0]", "no point"]),
        ({"rules": [{"sum": {"str": 2, "dex": 2}, "low": 9, "high": 9}]}, ["rules[0]", "steps"]),
        ({"rules": [{"sum": {"str": 1}, "high": 5}]}, ["start of 'str'", "rules[0]"]),
        ({"rules": [{"sum": {"str": "1"}, "high": 5}]}, ["rules[0].sum.str", "number"]),
        ({"space": HERO["space"] | {"weapon": Bool(when={"fire": True})}}, ["when", "cycle"]),
        ({"space": HERO["space"] | {"x": Bool(when={"arm": 1})}}, ["space.x.when", "'arm'"]),
        ({"space": HERO["space"] | {"x": Bool(when={"weapon": "club"})}}, ["x.when", "'club'"]),
        ({"space": HERO["space"] | {"x": Bool(when={"weapon": []})}}, ["x.when.weapon", "1 item"]),
    ],
)
def test_a_bad_definition_creates_nothing(server, changes, words):
    name = unique()
    refused(server.call("POST", "/v1/sessions", {"name": name, **HERO, **changes}), 422, *words)
    assert server.call("GET", f"/v1/sessions/{name}").status == 404


def test_added_points_must_meet_the_rules_and_are_asked_once(server):
    session = Remote(server, **HERO, algorithm="random")
    for result in ({}, {"value": 1}):
        points = [{"params": AXE}, {"params": AXE | {"dex": 8}, **result}]
        reply = session.call("POST", "/trials", {"trials": points})
        refused(reply, 422, "trials[1]", "breaks rules[0] (str + dex = 10): the sum is 11")
    points = [{"params": AXE | extra} for extra in ({}, {"draw": 0.5}, {"fire": True})]
    added = session.post("/trials", {"trials": points})
    assert (added["queued"], "2 repeated points" in added["warnings"][0]) == (1, True)
    assert params_of(session.ask(9)).count(AXE) == 1


def test_a_sessions_own_csv_imports_whatever_its_choices_look_like(server):
    odd = [1, "1", 1.0, '"1"', True, "true", None, "null", "", " ", "a", " a", "A", "=1", "a\r\nb"]
    odd += ["\t", "c\nd", "'=1", "NA", "1,5"]
    fields = HERO | {"space": HERO["space"] | {"odd": Choice(odd)}, "algorithm": "random"}
    source, copy = Remote(server, **fields), Remote(server, **fields)
    told = params_of(source.run(150, loss, batch=150))
    assert len({repr(params["odd"]) for params in told}) == len(odd)
    sheet = source.get("/trials?format=csv")
    rows = list(csv.DictReader(io.StringIO(sheet.decode("utf-8-sig"), newline="")))
    assert {row["params.draw"] for row in rows if row["params.weapon"] == "axe"} == {""}
    assert copy.post("/trials", sheet, SHEET)["learned"] == 150
    assert repr(params_of(copy.trials())) == repr(told)


def test_insights_know_what_is_absent_and_which_limits_are_bounds(server):
    space = {"on": Bool(), "x": Float(0, 9), "y": Float(0, 1, start=0, when={"on": True})}
    session = Remote(server, space=space, rules=[{"sum": {"x": 1}, "high": 2}], algorithm="cma")
    told = params_of(session.run(80, lambda params: 9 * params["on"] - params["x"], batch=8))
    insights = session.get("/insights")
    _, x, y = insights["sample"]["series"]
    assert (y["values"], x["high"]) == ([params.get("y") for params in told], 9)
    assert "at_bound" not in [each["kind"] for each in insights["advice"]]


def test_a_fork_may_add_a_rule_that_its_parents_start_and_best_break(server):
    parent = Remote(server, **HERO, algorithm="random")
    told = params_of(parent.run(40, loss, batch=40))
    rules = [*HERO["rules"], {"sum": {"str": 1, "dex": -1}, "high": 0}]
    parent.path = f"/v1/sessions/{parent.post('/fork', {'rules': rules})['name']}"
    found = params_of(parent.run(20, loss, batch=20))
    assert all_faults(HERO | {"rules": rules}, found) == []
    assert min((params for params in told if params["str"] <= 5), key=loss) in found[:2]
    lifted = parent.post("/fork", {"rules": []})
    assert (lifted["rules"], parent.post("/fork", {})["rules"]) == ([], parent.get()["rules"])


@pytest.mark.slow
def test_a_restart_and_an_export_change_no_trial(database_url, tmp_path):
    fields = random_session(generator(7)) | {"algorithm": "cma"}
    fields["space"]["x"] = UNIT
    with Server(database_url) as server, Client(server.url) as client:
        steady, restarted, moved = sessions = [Remote(server, **fields) for _ in range(3)]
        for session in sessions:
            session.run(20, lambda params: params["x"], batch=5)
        expected = params_of(steady.ask(20))
        exported = moved.get("/export")
        moved.call("DELETE")
        server.kill()
        server.start()
        (tmp_path / "export").write_bytes(exported)
        client.import_session(tmp_path / "export")
        assert params_of(restarted.ask(20)) == params_of(moved.ask(20)) == expected
