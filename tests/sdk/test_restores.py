"""A result is never recorded against other parameters, and the worker carries on."""

import threading

import pytest

from asktell import ApiError, Client, Float
from testbed.servers import Server
from tests.support.restores import backed_up, dumped, exported, mismatches, shift_ids
from tests.support.sdk import LINE, counts, new_session


def restored_with_other_trials(client, session):
    """The trial that was out at the restore. The next one has its id."""
    restore = exported(client, session.name)
    held = session.ask()
    restore()
    shift_ids(session)
    return held


def work_through(session, restore):
    once = [restore]

    def objective(trial):
        if trial.id == 3 and once:
            once.pop()()
        return trial.params["x"]

    session.optimize(objective, processes=False, progress=False)
    assert counts(session)["complete"] == 8
    assert mismatches(session) == []


def rival_takes_the_first_ids(client, name):
    session = client.session(name)
    shift_ids(session)
    shift_ids(session)
    shift_ids(session)
    session.update(lease_seconds=1)
    session.ask_batch(3)


@pytest.mark.parametrize("way", ["export", "create", pytest.param("copy", marks=pytest.mark.slow)])
def test_optimize_carries_on(way, client, caplog, tmp_path):
    def check(client, copy):
        session = new_session(client, max_trials=8)
        restore = copy(session)
        work_through(session, lambda: (restore(), rival_takes_the_first_ids(client, session.name)))
        assert "the results of trials [3] are dropped" in caplog.text

    def made_again(session):
        def restore():
            client.session(session.name).delete()
            client.session(session.name, LINE, algorithm="random", max_trials=8)

        return restore

    if way == "copy":
        with Server(f"sqlite:///{tmp_path / 'asktell.db'}") as own:
            check(Client(own.url), lambda _: backed_up(own, tmp_path))
    else:
        check(client, made_again if way == "create" else lambda s: exported(client, s.name))


@pytest.mark.slow
def test_optimize_carries_on_after_pg_restore(postgres):
    with Server(postgres.new_database()) as server:
        client = Client(server.url)
        session = new_session(client, max_trials=8)
        restore = dumped(server, postgres)
        work_through(session, lambda: (restore(), rival_takes_the_first_ids(client, session.name)))


def test_a_worker_waits_for_a_session_that_is_being_made_again(client):
    session = new_session(client)
    trial = session.ask()
    client.session(session.name).delete()
    threading.Timer(0.3, client.session, (session.name, LINE), {"algorithm": "random"}).start()
    session.tell(session.tell(trial, 100, ask=True), 1)
    assert [row["value"] for row in session.trials()] == [1]


def test_optimize_stops_when_the_new_session_has_another_definition(client):
    session = new_session(client)

    def objective(trial):
        client.session(session.name).delete()
        client.session(session.name, {"y": Float(0, 1)}, algorithm="random")
        return 1

    with pytest.raises(ApiError, match="made again with another 'space'"):
        session.optimize(objective, processes=False)
    assert counts(client.session(session.name)) == {}


@pytest.mark.parametrize("bare", [False, True])
def test_a_held_result_misses_another_workers_trial_of_the_same_id(client, bare, caplog):
    session = new_session(client)
    held = restored_with_other_trials(client, session)
    assert client.session(session.name).ask().id == held.id
    session.tell(held.id if bare else held, held.params["x"])
    assert counts(session) == {"pending": 1}
    assert "restored" in caplog.text


def test_one_process_keeps_two_trials_of_one_id_apart(client):
    session = new_session(client)
    old = restored_with_other_trials(client, session)
    new = session.ask()
    session.tell_batch((trial, trial.params["x"]) for trial in (old, new))
    assert [(row["id"], row["value"]) for row in session.trials()] == [(old.id, 4.5)]


def test_a_bare_id_that_may_mean_two_trials_is_not_recorded(client, caplog):
    session = new_session(client)
    old = restored_with_other_trials(client, session)
    new = session.ask()
    session.tell(old.id, old.params["x"])
    session.tell(new.id, new.params["x"])
    assert counts(session) == {"expired": 1}
    assert "two trials with that id" in caplog.text


def test_giving_back_spares_another_workers_trial_of_the_same_id(client):
    with new_session(client) as session:
        held = restored_with_other_trials(client, session)
        assert client.session(session.name).ask().id == held.id
    assert counts(session) == {"pending": 1}


def test_the_later_result_of_a_repeated_trial_does_not_stop_its_worker(client, caplog):
    session = new_session(client)
    restore = exported(client, session.name)
    first = session.ask()
    restore()
    other = client.session(session.name)
    again = other.ask()
    session.tell(first, 1)
    assert other.tell(again, 2, ask=True).id == 2
    assert "was not taken" in caplog.text
    with pytest.raises(ApiError, match="different result"):
        session.tell(first, 3)
