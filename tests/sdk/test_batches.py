"""`optimize` carries several trials in a request while the objective is cheaper than one."""

import json
import time

import pytest

from asktell import Client, ObjectiveError
from tests.support.sdk import counts, new_session

QUIET = {"processes": False, "progress": False}
SWARM = {"algorithm": "pso", "options": {"population": 10}}


def square(trial):
    return trial.params["x"] ** 2


def sizes(proxy):
    return [len(json.loads(request.body)["results"]) for request in proxy.seen("/tell")]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_cheap_objective_gets_a_generation_at_a_time(proxy, workers):
    session = new_session(Client(proxy.url), seed=None, max_trials=100, **SWARM)
    session.optimize(square, workers=workers, **QUIET)
    assert counts(session) == {"complete": 100}
    assert max(sizes(proxy)) == 10
    assert len(sizes(proxy)) < 40


def test_a_costly_objective_holds_one_trial(proxy, monkeypatch):
    monkeypatch.setattr("asktell._pace._CHEAP_SECONDS", 0.001)
    session = new_session(Client(proxy.url), seed=None, max_trials=15, **SWARM)
    session.optimize(lambda trial: time.sleep(0.002) or 1, **QUIET)
    assert sizes(proxy) == [1] * 15


@pytest.mark.parametrize(("batch", "count"), [(None, 1), (True, "generation")])
def test_a_seeded_run_of_one_worker_repeats(client, batch, count):
    run, by_hand = (new_session(client, max_trials=30, **SWARM) for _ in range(2))
    run.optimize(square, batch=batch, **QUIET)
    trials = by_hand.ask_batch(count)
    while trials:
        trials = by_hand.tell_batch([(trial, square(trial)) for trial in trials], ask=count)
    assert [row["params"] for row in run.trials()] == [row["params"] for row in by_hand.trials()]


def test_batches_keep_to_the_limit_of_the_call(client):
    session = new_session(client, **SWARM)
    session.optimize(square, batch=True, trials=37, **QUIET)
    assert counts(session) == {"complete": 37}


def test_a_run_that_stops_within_a_batch_tells_its_results_and_gives_the_rest_back(client):
    def objective(trial):
        if trial.id == 4:
            raise ObjectiveError("enough")
        return 1

    session = new_session(client, **SWARM)
    with pytest.raises(ObjectiveError):
        session.optimize(objective, batch=True, **QUIET)
    assert counts(session) == {"complete": 3, "expired": 7}
