import math
import pickle
import sys
import threading

import numpy as np
import pytest

import asktell
from asktell import ApiError, Array, AskTellError, Bool, Choice, Client, Curve, Float, Int, Result
from testbed.servers import eventually
from tests.support.sdk import LINE, counts, finished, new_session
from tests.support.tables import workbook


def test_every_kind_of_parameter_arrives_as_plain_python(client):
    space = {
        "damage": Float(1, 100, log=True, start=np.float32(20)),
        "minions": Int(0, np.int64(12), step=2, start=4),
        "stance": Choice(["rush", None], start=None),
        "enrage": Bool(start=False),
        "weights": Array((2, 1), start=np.array([[1.0], [2.0]])),
        "health": Curve(5, 0, 10, points=2, start=3),
        "plain": {"type": "float", "low": 2, "high": 2},
    }
    assert new_session(client, space).ask().params == {
        "damage": 20.0,
        "minions": 4,
        "stance": None,
        "enrage": False,
        "weights": [[1.0], [2.0]],
        "health": [3.0] * 5,
        "plain": 2.0,
    }


def test_a_second_worker_joins_with_or_without_the_space(client):
    session = new_session(client)
    assert client.session(session.name, LINE).uid == client.session(session.name).uid == session.uid
    assert session.name in [listed["name"] for listed in client.sessions()]
    with pytest.raises(ApiError, match="space"):
        client.session(session.name, {"y": Float(0, 1)})


def test_joining_with_another_budget_says_how_to_change_it(client, caplog):
    session = new_session(client, max_trials=5)
    client.session(session.name, LINE, max_trials=5)
    assert caplog.text == ""
    assert client.session(session.name, LINE, max_trials=9).info()["max_trials"] == 5
    assert "keeps its max_trials (5); session.update(max_trials=9)" in caplog.text


def test_best_says_when_no_trial_is_feasible(client):
    session = new_session(client)
    session.tell(session.ask(), 1, constraints=[1])
    with pytest.raises(AskTellError, match="meets its constraints"):
        session.best()


def test_the_loop_ends_with_none_and_best_is_the_lowest_value(client):
    session = new_session(client, max_trials=5)
    seen, trial = [], session.ask()
    with pytest.raises(AskTellError, match="no successful trial"):
        session.best()
    while trial:
        seen.append(trial.params["x"])
        trial = session.tell(trial, trial.params["x"], ask=True)
    assert len(seen) == 5
    assert (session.best().params, session.best().value) == ({"x": min(seen)}, min(seen))
    assert session.ask() is None


@pytest.mark.parametrize(
    ("told", "stored"),
    [
        ({"value": np.float32(0.5)}, {"status": "complete", "value": 0.5}),
        ({"value": np.array([0])}, {"status": "complete", "value": 0}),
        ({"value": 1, "metrics": {"won": np.True_}}, {"value": 1, "metrics": {"won": 1}}),
        ({"value": 1, "metrics": {"ratio": math.nan}}, {"status": "complete"}),
        ({"value": {"value": 2, "error": 0.1}}, {"value": 2, "metrics": {"error": 0.1}}),
        ({"value": {"value": 2, "metrics": {"a": 1}}}, {"value": 2, "metrics": {"a": 1}}),
        ({"value": 1, "constraints": np.array([-1, 2])}, {"constraints": [-1, 2]}),
        ({"value": {"value": 1, "constraints": -1.0}}, {"constraints": [-1]}),
        ({"value": 1, "constraints": np.array(2.0)}, {"constraints": [2]}),
        ({"value": np.ma.masked}, {"status": "failed"}),
        ({"value": np.ma.array([0], mask=True)}, {"status": "failed"}),
        ({"value": np.ma.array([3], mask=False)}, {"value": 3}),
        ({"value": 1, "metrics": {"ratio": np.ma.masked}}, {"metrics": {}}),
        ({"value": 1, "constraints": np.ma.masked}, {"status": "failed"}),
        ({"value": 1, "constraints": np.ma.array([-1, -1], mask=[0, 1])}, {"status": "failed"}),
        ({"value": 1, "gradient": {"x": [np.ma.masked]}}, {"status": "failed"}),
        ({"value": math.inf}, {"status": "failed"}),
        ({"value": None}, {"status": "failed"}),
        ({"error": KeyError("map")}, {"status": "failed", "error": "KeyError: 'map'"}),
        ({"skip": True}, {"status": "expired"}),
    ],
)
def test_what_is_told_is_what_is_stored(client, told, stored):
    session = new_session(client)
    session.tell(session.ask(), **told)
    (row,) = session.trials()
    assert {field: row[field] for field in stored} == stored


@pytest.mark.parametrize("value", ["0.5", (1, 2), np.zeros(3), 1j])
def test_what_is_no_number_is_refused_before_it_is_sent(client, value):
    session = new_session(client)
    with pytest.raises(TypeError, match="must be one number"):
        session.tell(session.ask(), value)
    assert counts(session) == {"pending": 1}


def test_a_told_gradient_steers_adam(client):
    session = new_session(client, {"w": Array(2, start=1)}, algorithm="adam")
    trial = session.ask()
    for _ in range(30):  # the value says nothing, so only the gradient can move the search
        trial = session.tell(trial, 0, gradient={"w": np.array([1, -1])}, ask=True)
    assert trial.params["w"][0] < 1 < trial.params["w"][1]


def test_goals_take_metrics_alone(client):
    session = new_session(client, goals={"win_rate": {"low": 0.4, "high": 0.6}})
    session.tell(session.ask(), {"win_rate": 0.8})
    session.tell(session.ask(), metrics={"win_rate": 0.5})
    assert [row["value"] for row in session.trials()] == pytest.approx([1, 0])
    assert session.best().goals["win_rate"]["met"]


def test_a_masked_metric_misses_its_goal(client):
    session = new_session(client, goals={"deaths": {"high": 1}})
    session.tell(session.ask(), {"deaths": np.ma.array([5], mask=True).mean()})
    assert counts(session) == {"failed": 1}


def test_a_batch_is_told_and_the_next_one_asked_in_one_request(proxy):
    session = new_session(Client(proxy.url), algorithm="pso", options={"population": 4})
    batch = session.ask_batch()
    outcomes = [1.0, {"value": 2}, Result(error="crash"), Result(skip=True)]
    assert len(session.tell_batch(zip(batch, outcomes, strict=True), ask=3)) == 3
    assert len(proxy.requests) == 3
    assert counts(session) == {"complete": 2, "failed": 1, "expired": 1, "pending": 3}
    assert [row["error"] for row in session.trials("failed")] == ["crash"]


def test_ask_waits_through_a_pause(client):
    session = new_session(client)
    session.update(status="paused")
    with pytest.raises(TimeoutError):
        session.ask(timeout=0)
    threading.Timer(0.1, session.update, kwargs={"status": "running"}).start()
    assert session.ask() is not None


def test_waiting_for_a_trial_that_is_held_here_is_pointed_out(client, caplog, monkeypatch):
    monkeypatch.setattr("asktell._exchange._LONG_WAIT_SECONDS", 0)
    session = new_session(client, max_trials=1)
    held = session.ask()
    with pytest.raises(TimeoutError):
        session.ask(timeout=0)
    assert f"trial {held.id}, which is held here" in caplog.text


def test_a_held_trial_outlives_its_lease_and_a_dropped_one_does_not(client):
    session = new_session(client, lease_seconds=3, max_trials=2)
    held = session.ask()
    dropped_id = session.ask().id
    replacement = session.ask()  # waits for a lease to run out, and the held one is the older
    assert {row["id"]: row["status"] for row in session.trials()} == {
        held.id: "pending",
        dropped_id: "expired",
        replacement.id: "pending",
    }


def test_heartbeats_follow_a_shortened_lease(proxy):
    session = new_session(Client(proxy.url))
    trial = session.ask()
    session.update(lease_seconds=1)
    eventually(lambda: len(proxy.seen("/heartbeat")) >= 2, seconds=35)
    assert proxy.seen("/heartbeat")[0].body == b'{"trials":[%d]}' % trial.id


def test_leaving_a_with_block_gives_trials_back(client):
    with new_session(client) as session:
        trials = session.ask_batch(3)
        session.tell(trials[0], 1)
    assert counts(session) == {"complete": 1, "expired": 2}


def test_a_result_never_lands_in_a_session_that_was_made_again(client):
    old = new_session(client)
    trial = old.ask()
    old.delete()
    new = client.session(old.name, LINE)
    new.ask()
    with pytest.raises(ApiError) as refusal:
        old.tell(trial, 1)
    assert refusal.value.status == 409
    with pytest.raises(AskTellError, match="another session"):
        new.tell(trial, 1)
    with pytest.raises(AskTellError, match="made again"):
        old.ask()


def test_a_sheet_is_imported_with_its_reading_options(client, tmp_path):
    session = new_session(client)
    book = workbook(old=[["x", "value"], [1, 5]], new=[["X", "Value"], [2, "1,234"]])
    (tmp_path / "runs.xlsx").write_bytes(book)
    session.import_csv(tmp_path / "runs.xlsx", sheet="new", decimal="comma")
    assert (session.best().params, session.best().value) == ({"x": 2}, 1.234)


def test_own_points_csv_and_forks(client, tmp_path):
    session = new_session(client)
    session.add_trials([{"params": {"x": np.float64(1.5)}, "value": 3}])
    session.export_csv(tmp_path / "trials.csv")
    session.add_trials([{"params": {"x": -2}}])
    assert session.ask().params == {"x": -2}

    copy = new_session(client)
    copy.import_csv(tmp_path / "trials.csv")
    assert (copy.best().params, copy.best().value) == ({"x": 1.5}, 3)
    assert session.fork(space={"x": Float(7, 8)}).ask().params["x"] >= 7


def test_trials_are_listed_across_pages(client):
    session = new_session(client)
    trials = session.ask_batch(1001)
    assert [row["id"] for row in session.trials()] == [trial.id for trial in trials]


def test_a_pickled_session_can_tell(client):
    session = new_session(client)
    copy, trial = pickle.loads(pickle.dumps((session, session.ask())))
    copy.tell(trial, 1)
    assert counts(session) == {"complete": 1}


def test_local_keeps_its_sessions_in_the_file(tmp_path):
    with asktell.local(tmp_path / "my runs?.db") as client:
        session = new_session(client, max_trials=6)
        session.optimize(lambda trial: trial.params["x"], processes=False, workers=2)
        session.export_csv(tmp_path / "trials.csv")
        with pytest.raises(ApiError, match="nope"):
            client.session("nope")
    assert (tmp_path / "my runs?.db").exists()
    with pytest.raises(AskTellError, match="not open"):
        session.info()
    with asktell.local(tmp_path / "my runs?.db") as client:
        again = client.session(session.name)
        again.import_csv(tmp_path / "trials.csv")
        assert counts(again) == {"complete": 12}


@pytest.mark.slow
def test_local_serves_a_thread_that_outlives_the_main_thread(tmp_path):
    (tmp_path / "tune.py").write_text(
        "import threading, asktell\n"
        "client = asktell.local('runs.db')\n"
        "def tune():\n"
        "    threading.main_thread().join()\n"
        "    session = client.session('late', {'x': asktell.Float(0, 1)}, max_trials=6)\n"
        "    session.optimize(lambda trial: 1, workers=2, processes=False)\n"
        "    session.export('late.gz')\n"
        "    print(len(client.import_session('late.gz', 'copy').trials('complete')))\n"
        "threading.Thread(target=tune).start()\n"
    )
    done = finished([sys.executable, "tune.py"], tmp_path)
    assert done.stdout == "6\n", done.stderr


def test_text_in_a_result_is_kept_as_notes(client):
    session = new_session(client)
    session.tell(session.ask(), {"value": 1, "kills": 3, "map": "dust"})
    session.tell(session.ask(), error="crash", notes={"map": "mirage"})
    assert [(row["metrics"], row["notes"]) for row in session.trials()] == [
        ({"kills": 3}, {"map": "dust"}),
        ({}, {"map": "mirage"}),
    ]


def test_local_names_a_database_that_it_cannot_open(tmp_path):
    (tmp_path / "notes.db").write_text("not a database" * 100)
    with pytest.raises(AskTellError, match=r"notes\.db"):
        asktell.local(tmp_path / "notes.db")
