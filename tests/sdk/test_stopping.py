import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

import asktell
from asktell import Client
from tests.support.sdk import counts, new_session


def rounds(trial):
    for each in range(10):
        trial.report(trial.params["x"] + each % 2 - 0.5)
    return trial.params["x"]


def racing(client, **fields):
    return new_session(client, **{"early_stopping": "rounds", "max_trials": 12, **fields})


@pytest.mark.parametrize("processes", [False, True])
def test_optimize_stops_trials_in_its_threads_and_processes_with_no_server(tmp_path, processes):
    with asktell.local(tmp_path / "asktell.db") as client:
        session = racing(client)
        best = session.optimize(rounds, workers=2, processes=processes, progress=False)
        found = counts(session)
        assert found.keys() == {"complete", "stopped"}
        assert found["stopped"] > 3
        assert best.value == min(trial["params"]["x"] for trial in session.trials())


@pytest.mark.slow
def test_an_executor_reports_to_a_server_and_says_so_where_it_cannot(client, tmp_path, capfd):
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning) as pool, asktell.local(tmp_path / "a.db") as local:
        reachable, unreachable = racing(client), racing(local)
        reachable.optimize(rounds, executor=pool, progress=False)
        unreachable.optimize(rounds, executor=pool, progress=False)
        assert counts(reachable)["stopped"] > 3
        assert counts(unreachable) == {"complete": 12}
    assert capfd.readouterr().err.count("run to their end") == 1


def test_a_loop_of_ones_own_catches_stopped_and_tells_nothing(client):
    with racing(client, goals={"rate": {"high": -9}}) as session:
        while trial := session.ask():
            try:
                for step in range(10):
                    trial.report({"rate": trial.params["x"], "map": "dust"}, step)
                session.tell(trial, {"rate": trial.params["x"]})
            except asktell.Stopped:
                assert not session._exchange.leases.held()
    assert counts(session).keys() == {"complete", "stopped"}
    assert session.curves()[-1]["steps"] == list(range(10))


def test_without_early_stopping_a_report_sends_nothing(proxy):
    session = new_session(Client(proxy.url), max_trials=2)
    session.optimize(rounds, processes=False, progress=False)
    assert (counts(session), proxy.seen("/report")) == ({"complete": 2}, [])


def test_reports_that_do_not_get_through_go_with_a_later_one(proxy, monkeypatch, caplog):
    monkeypatch.setattr("asktell._reports._QUIET_SECONDS", 0.0)
    session = racing(Client(proxy.url), max_trials=1)
    proxy.answer("/report", 503, {}, b"down")
    proxy.lose_reply("/report")
    session.optimize(rounds, processes=False, progress=False)
    assert session.curves()[0]["steps"] == list(range(1, 11))
    assert caplog.text.count("no trial is stopped early") == 1


def test_a_refused_report_costs_the_trial_nothing(client, caplog):
    def stutter(trial):
        for value in (1, 2, float("nan")):
            trial.report(value, step=0)
        return 3

    session = racing(client, max_trials=1)
    assert session.optimize(stutter, processes=False, progress=False).value == 3
    assert caplog.text.count("step 0 already has a different report") == 1


def test_a_trial_that_blows_up_is_stopped_at_once(client):
    session = racing(client)
    first, second = session.ask_batch(2)
    session.tell(first, rounds(first))
    with pytest.raises(asktell.Stopped):
        second.report(float("inf"))
