"""Sessions with objectives, over HTTP."""

import numpy as np
import pytest

from asktell import Client
from testbed.servers import unique
from testbed.sessions import PLANE, Remote, refused

AIMS = {"quality": "maximize", "frame_ms": "minimize"}


def render(params):
    """The front is where y is 0.3."""
    x, y = params["x"], params["y"]
    return {"metrics": {"quality": x, "frame_ms": 4 + 20 * x**2 + 30 * (y - 0.3) ** 2, "heat": y}}


def unbeaten(trials):
    done = [trial for trial in trials if trial["feasible"]]
    losses = np.array([[-t["metrics"]["quality"], t["metrics"]["frame_ms"]] for t in done])
    beaten = [((losses <= own).all(1) & (losses < own).any(1)).any() for own in losses]
    return [trial["id"] for trial, lost in zip(done, beaten, strict=True) if not lost]


def front(session):
    return session.get("/front?limit=1000")["items"]


def ids(trials):
    return [trial["id"] for trial in trials]


def forked(session, **changes):
    child = session.post("/fork", {"name": unique(), **changes})
    return Remote(session.server, name=child["name"], space=child["space"], seed=child["seed"])


@pytest.mark.parametrize("algorithm", ["auto", "gp", "random"])
def test_the_front_is_the_feasible_trials_that_none_beats(server, algorithm):
    goals = {"heat": {"high": 0.8}}
    session = Remote(server, objectives=AIMS, goals=goals, algorithm=algorithm)
    assert front(session) == []
    assert session.get("/best")["recommended"] is None
    session.run(24, lambda p: render(p) | {"constraints": [p["x"] - 0.9]}, batch=6)
    trials = session.trials()
    for trial in trials:
        assert trial["feasible"] == (trial["params"]["x"] <= 0.9 and trial["params"]["y"] <= 0.8)
        assert trial["value"] == trial["metrics"]["quality"]
    assert ids(front(session)) == unbeaten(trials)
    first = session.get("/front?limit=2")
    rest = session.get(f"/front?cursor={first['next']}")
    assert ids(first["items"] + rest["items"]) == unbeaten(trials)


def test_the_recommendation_is_balanced_whatever_the_units(server):
    space = {"x": {**PLANE["x"], "start": 0.0}}
    session = Remote(server, space=space, objectives=AIMS, goals={"frame_ms": {"high": 9000}})
    told = [(0.0, 0.6, 5000), (0.1, 0.1, 1000), (0.2, 0.7, 3000), (0.3, 0.9, 8000), (0.4, 1, 9500)]
    trials = [
        {"params": {"x": x}, "metrics": {"quality": quality, "frame_ms": ms}, "constraints": [-x]}
        for x, quality, ms in told
    ]
    session.post("/trials", {"trials": trials})
    best = session.get("/best")
    assert (best["trial"]["id"], best["verdict"], best["gain"]) == (3, "better", None)
    assert best["recommended"]["metrics"] == {"quality": 0.7, "frame_ms": 3000}
    assert best["recommended"]["constraints"] == [-0.2]
    assert best["goals"]["frame_ms"]["met"]
    assert sorted(ids(session.get("/front?limit=2&thinned=true")["items"])) == [2, 4]
    assert session.get("/insights")["sample"]["trials"] == [1, 2, 3, 4, 5]


def test_a_result_that_lacks_an_objective_fails_its_trial(server):
    session = Remote(server, objectives=AIMS)
    first, second = session.ask(2)
    refused(session.call("POST", "/tell", {"results": [{"trial": 1, "value": 1}]}), 422, "metrics")
    session.tell(first, metrics={"quality": 1})
    session.tell(second, metrics={"quality": None, "frame_ms": 1})
    assert [(trial["status"], trial["error"]) for trial in session.trials()] == [
        ("failed", f"the metric {name} is missing or not finite") for name in reversed(AIMS)
    ]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        *(({"algorithm": each}, [each, "several objectives"]) for each in ("cma", "adam", "pso")),
        ({"objectives": {}}, ["objectives"]),
        ({"objectives": {f"m{i}": "minimize" for i in range(9)}}, ["objectives", "8"]),
        ({"objectives": {"size": "smaller"}}, ["objectives.size"]),
        ({"goals": {"Quality": {"low": 0}}}, ["letter case"]),
        ({"direction": "minimize"}, ["direction", "objectives.quality"]),
        ({"target": 1}, ["target", "several objectives"]),
        ({"matches": "self"}, ["matches", "objectives"]),
        ({"options": {"covariance": "full"}}, ["options.covariance"]),
    ],
)
def test_a_bad_definition_creates_nothing(server, fields, words):
    body = {"name": unique(), "space": PLANE, "objectives": AIMS, **fields}
    refused(server.call("POST", "/v1/sessions", body), 422, *words)
    assert server.call("GET", f"/v1/sessions/{body['name']}").status == 404


def test_a_target_cannot_be_added_later(server):
    refused(Remote(server, objectives=AIMS).call("PATCH", "", {"target": 1}), 422, "target")


def test_one_objective_takes_any_algorithm_and_a_target(server):
    aim, goals = {"quality": "maximize"}, {"frame_ms": {"high": 16}}
    session = Remote(server, objectives=aim, goals=goals, algorithm="cma", target=0.7)
    session.run(400, render, batch=8)
    best = session.get("/best")
    assert session.get()["finish_reason"] == "target"
    assert best["recommended"]["value"] >= 0.7
    assert best["goals"]["frame_ms"]["value"] <= 16
    assert ids(front(session)) == [best["trial"]["id"]]


def test_the_front_of_a_plain_session_is_its_best_trial(server):
    session = Remote(server, algorithm="random")
    assert front(session) == []
    session.run(5, batch=5)
    assert ids(front(session)) == [session.get("/best")["trial"]["id"]]


def test_a_fork_with_other_objectives_starts_on_their_front(server):
    parent = Remote(server, algorithm="random", target=-1)
    parent.run(150, lambda params: render(params) | {"value": params["y"]}, batch=150)
    child = forked(parent, objectives=AIMS, algorithm="auto")
    wanted = [t["params"] for t in parent.trials() if t["id"] in unbeaten(parent.trials())]
    assert all(trial["params"] in wanted for trial in child.run(8, render))
    assert all(abs(trial["params"]["y"] - 0.3) < 0.05 for trial in child.run(4, render))

    single = forked(child, objectives={"frame_ms": "minimize"})
    quickest = min(child.trials(), key=lambda trial: trial["metrics"]["frame_ms"])
    assert single.ask()[0]["params"] == quickest["params"]


def test_a_noisy_front_is_of_estimated_means(server):
    rng = np.random.default_rng(0)

    def noisy(params):
        metrics = render(params)["metrics"]
        metrics["quality"] += 0.1 * rng.normal()
        metrics["frame_ms"] += 2 * rng.normal()
        return {"metrics": metrics}

    session = Remote(server, objectives=AIMS, noisy=True, algorithm="random", max_trials=200)
    session.run(200, noisy, batch=20)

    def luck(trials):
        true = [render(trial["params"])["metrics"]["frame_ms"] for trial in trials]
        return np.mean(true - np.array([trial["metrics"]["frame_ms"] for trial in trials]))

    found, trials = front(session), session.trials()
    assert abs(luck(found)) < 0.7 < luck([t for t in trials if t["id"] in unbeaten(trials)])
    best = session.get("/best")["recommended"]
    [balanced] = [trial for trial in found if trial["params"] == best["params"]]
    assert balanced["metrics"] == best["metrics"]
    assert max(trial["samples"] for trial in found) > 1
    low, high = balanced["intervals"]["quality"]
    assert low < best["metrics"]["quality"] < high


@pytest.mark.parametrize("noisy", [False, True])
def test_the_front_outlives_an_export_and_a_sheet(server, noisy, tmp_path):
    session = Remote(server, objectives=AIMS, algorithm="random", noisy=noisy)
    session.run(30, render, batch=30)
    with Client(server.url) as client:
        original = client.session(session.name)
        original.export(tmp_path / "export")
        original.export_csv(tmp_path / "sheet.csv")
        imported = client.import_session(tmp_path / "export", unique())
        filled = client.session(unique(), PLANE, objectives=AIMS, noisy=noisy)
        filled.import_csv(tmp_path / "sheet.csv")
        assert imported.front() == original.front() != []
        assert ids(filled.front()) == ids(original.front())
        assert imported.best().metrics == original.best().metrics


def test_exact_metrics_stay_exact_beside_noisy_ones(server):
    rng = np.random.default_rng(0)

    def noisy(params):
        metrics = render(params)["metrics"] | {"crashes": int(params["y"] > 0.5)}
        return {"metrics": metrics | {"frame_ms": metrics["frame_ms"] + rng.normal()}}

    goals = {"crashes": {"high": 0}}
    session = Remote(server, objectives=AIMS, goals=goals, noisy=True, algorithm="random")
    session.run(60, noisy, batch=10)
    found = front(session)
    assert len(found) > 5
    for trial in found:
        assert trial["metrics"]["quality"] == trial["params"]["x"]
        assert (trial["metrics"]["crashes"], trial["params"]["y"] <= 0.5) == (0, True)


def test_a_stopped_trial_is_not_on_a_noisy_front(server):
    session = Remote(server, objectives=AIMS, noisy=True, early_stopping="rounds")
    rng = np.random.default_rng(0)
    for trial in session.ask(30):
        metrics = render(trial["params"])["metrics"]
        rounds = [{k: v + 0.01 * rng.normal() for k, v in metrics.items()} for _ in range(6)]
        reports = [{"trial": trial["id"], "step": i, "metrics": m} for i, m in enumerate(rounds)]
        if not session.post("/report", {"reports": reports[:4]})["stop"]:
            session.post("/report", {"reports": reports[4:]})
            session.tell(trial, metrics=metrics)
    assert session.counts()["stopped"] > 0
    assert {trial["status"] for trial in front(session)} == {"complete"}
    assert len(session.ask(3)) == 3
