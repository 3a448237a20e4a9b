"""Sessions whose results are wins, draws and losses."""

import csv
import io

import numpy as np
import pytest

from testbed.engines import play
from testbed.servers import Server, unique
from testbed.sessions import UNIT, Remote, refused

SPACE = {
    "x": UNIT | {"start": 0.3},
    "depth": {"type": "int", "low": 1, "high": 9, "start": 4},
    "style": {"type": "choice", "values": ["calm", "wild"], "start": "calm"},
}
START = {"x": 0.3, "depth": 4, "style": "calm"}
SHEET = {"Content-Type": "text/csv"}


def elo(params):
    return 160 - 1000 * (params["x"] - 0.7) ** 2


def played(session, count, games=40):
    """Each batch is told in reverse. A trial's games depend on its seed alone."""
    done = []
    while len(done) < count and (trials := session.ask(min(10, count - len(done)))):
        results = []
        for trial in reversed(trials):
            lead = elo(trial["params"]) - elo(trial.get("opponent", START))
            wins, draws, losses = play(lead, games, np.random.default_rng(trial["seed"]))[
                0
            ].tolist()
            results.append({"trial": trial["id"], "wins": wins, "draws": draws, "losses": losses})
        session.post("/tell", {"results": results})
        done += [(trial["params"], trial.get("opponent"), trial["seed"]) for trial in trials]
    return done


@pytest.mark.parametrize("kind", ["self", "fixed"])
def test_the_gain_is_in_elo_over_the_start(server, kind):
    session = Remote(server, space=SPACE, matches=kind, max_trials=200)
    trials = played(session, 200, games=100)
    assert {opponent is None for _, opponent, _ in trials} == {kind == "fixed"}
    best = session.get("/best")
    (low, high), truth = best["gain_interval"], elo(best["recommended"]["params"])
    assert (best["verdict"], truth > 130) == ("better", True)
    assert 60 < low < best["gain"] < high < 260
    assert abs(best["gain"] - truth) < high - low
    assert session.get("/insights")["advice"] == []


def test_a_target_in_elo_ends_the_session_early(server):
    session = Remote(server, space=SPACE, matches="self", target=50, max_trials=2000)
    assert len(played(session, 2000)) < 300
    assert session.get()["finish_reason"] == "target"
    assert session.get("/best")["gain_interval"][0] >= 50


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ({"wins": -1, "losses": 2}, "wins must be a whole number"),
        ({"wins": 1, "draws": 0.5}, "draws must be a whole number"),
        ({"losses": 1e30}, "losses must be a whole number"),
        ({"metrics": {"wins": None, "losses": 1}}, "wins must be a whole number"),
        ({"wins": 0, "draws": 0, "losses": 0}, "all 0"),
        ({"wins": 1, "metrics": {"wins": 2}}, "differs"),
        ({"metrics": {"wins": 1, "loses": 3}}, "loses meant"),
        ({"value": 0.5}, "send wins"),
        ({"metrics": {"plies": 80}}, "missing"),
    ],
)
def test_bad_counts_are_refused_naming_the_trial(server, result, words):
    session = Remote(server, space=SPACE, matches="self")
    session.ask(2)
    results = [{"trial": 1, "wins": 1}, {"trial": 2, **result}]
    refused(session.call("POST", "/tell", {"results": results}), 422, "trial 2", words)
    assert session.counts() == {"pending": 2}


@pytest.mark.parametrize(
    "fields",
    [{"goals": {"a": {"low": 0}}}, {"direction": "minimize"}, {"algorithm": "pso"}],
)
def test_fields_that_contradict_matches_are_refused(server, fields):
    body = {"space": SPACE, "matches": "self", **fields}
    refused(server.call("POST", "/v1/sessions", body), 422, "matches", *fields)


def test_counts_need_a_session_with_matches(server):
    session = Remote(server, algorithm="random")
    session.ask()
    reply = session.call("POST", "/tell", {"results": [{"trial": 1, "wins": 1}]})
    refused(reply, 422, "trial 1", "matches")


def test_a_sheet_carries_both_sides_and_the_counts_to_another_session(server):
    source, copy = (Remote(server, space=SPACE, matches="self") for _ in range(2))
    played(source, 50)
    source.tell(source.ask(2)[0], error="crashed")
    sheet = source.get("/trials?format=csv")
    row, trial = [*csv.DictReader(io.StringIO(sheet.decode("utf-8-sig")))][5], source.trials()[5]
    assert float(row["opponent.x"]) == trial["opponent"]["x"] != trial["params"]["x"]
    assert float(row["metrics.wins"]) == trial["metrics"]["wins"]
    copy.post("/trials", sheet, SHEET)
    kept = "params", "opponent", "metrics", "value", "status"
    assert [[t[name] for name in kept] for t in copy.trials()] == [
        [t[name] for name in kept] for t in source.trials()[:51]
    ]
    assert elo(copy.get("/best")["recommended"]["params"]) > 60


def test_a_fork_goes_on_from_its_parent_and_is_measured_against_the_start(server):
    parent = Remote(server, space=SPACE, matches="self")
    played(parent, 100)
    child = Remote(server, **parent.definition)
    child.path = "/v1/sessions/" + parent.post("/fork", {"max_trials": 40})["name"]
    trials = played(child, 40)
    assert elo(trials[0][0]) > 130  # the parent's recommendation comes first
    assert trials[-1][1] == START
    assert child.get("/best")["verdict"] == "better"


@pytest.mark.slow
def test_a_restart_and_an_export_go_on_with_the_very_same_matches(database_url):
    with Server(database_url) as server:
        calm, killed = (Remote(server, space=SPACE, matches="self") for _ in range(2))
        held = []
        for session in (calm, killed):
            played(session, 55)
            held += session.ask()
        server.kill()
        server.start()
        copy = Remote(server, **killed.definition)
        name = server.ok("POST", f"/v1/imports?name={unique()}", killed.get("/export"))["name"]
        copy.path = f"/v1/sessions/{name}"
        assert copy.trials()[-1]["opponent"] == held[0]["opponent"]
        for session in (calm, killed, copy):
            session.tell(held[0], wins=30, losses=10)
        assert played(calm, 30) == played(killed, 30) == played(copy, 30)
