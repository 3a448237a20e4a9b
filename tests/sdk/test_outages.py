"""A finished result outlives any outage, and the process that measured it."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from asktell import ApiError, Client, NetworkError
from testbed.servers import eventually
from tests.support.sdk import counts, new_session, started


@pytest.fixture(autouse=True)
def outbox(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKTELL_OUTBOX", str(tmp_path / "outbox"))
    return tmp_path / "outbox"


@pytest.fixture
def session(proxy):
    return new_session(Client(proxy.url, retry_seconds=0))


def values_on_joining(client, session):
    return [row["value"] for row in client.session(session.name).trials("complete")]


def tell_in_vain(proxy, session, value):
    trial = session.ask()
    proxy.hang_up("/tell")
    with pytest.raises(NetworkError) as failure:
        session.tell(trial, value)
    return str(failure.value)


def test_the_next_worker_to_join_tells_a_kept_result(proxy, session, client, outbox):
    assert f"kept in {outbox}" in tell_in_vain(proxy, session, 7)
    new_session(client).ask()  # another session leaves it alone
    assert values_on_joining(client, session) == [7]
    assert list(outbox.iterdir()) == []


def test_the_same_worker_tells_it_with_its_next_request(proxy, session):
    tell_in_vain(proxy, session, 7)
    proxy.heal()
    assert session.best().value == 7


@pytest.mark.parametrize("status", [401, 500, 503])
def test_a_refusal_that_is_not_the_results_fault_keeps_it(proxy, session, client, status):
    proxy.answer("/tell", status)
    with pytest.raises(ApiError):
        session.tell(session.ask(), 7)
    assert values_on_joining(client, session) == [7]


def test_optimize_lets_running_trials_finish_and_keeps_them_all(proxy, session, client, outbox):
    def objective(trial):
        eventually(lambda: len(list(outbox.glob("*.json"))) >= trial.id - 1)
        return trial.id if trial.id != 2 else 1 / 0

    proxy.hang_up("/tell")
    with pytest.raises(NetworkError):
        session.optimize(objective, workers=3, processes=False)
    assert values_on_joining(client, session) == [1, 3]
    assert counts(session) == {"complete": 2, "failed": 1}


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_a_worker_that_is_ended_in_an_outage_loses_nothing(
    proxy, session, client, outbox, tmp_path, end
):
    proxy.hang_up("/tell")
    code = (
        f"import asktell; asktell.Client().session({session.name!r})"
        ".optimize(lambda trial: trial.id, workers=2, processes=False)"
    )
    variables = {"ASKTELL_URL": proxy.url, "ASKTELL_OUTBOX": str(outbox)}
    with started([sys.executable, "-c", code], tmp_path, **variables) as worker:
        eventually(lambda: len(list(outbox.glob("*.json"))) == 2)
        os.killpg(worker.pid, end)
        worker.communicate()
    assert values_on_joining(client, session) == [1, 2]


def test_a_costly_result_is_on_disk_before_its_first_attempt(proxy, session, outbox, monkeypatch):
    monkeypatch.setattr("asktell._exchange._COSTLY_SECONDS", 0)
    on_disk = []
    proxy.hang_up("/tell", then=lambda: on_disk.extend(outbox.iterdir()))
    with pytest.raises(NetworkError):
        session.tell(session.ask(), 7)
    assert len(on_disk) == 1


def test_workers_that_join_at_once_count_each_result_once(proxy, session, client, outbox):
    trials = session.ask_batch(5)
    proxy.hang_up("/tell")
    with pytest.raises(NetworkError):
        session.tell_batch((trial, 1 if trial.id > 1 else {"no such": 1}) for trial in trials)
    (outbox / f"{session.uid}.0-torn.json").write_text('{"id": ')
    together = threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: (together.wait(60), client.session(session.name)), range(3)))
    assert counts(client.session(session.name)) == {"complete": 4, "failed": 1}
    assert [path.suffix for path in outbox.iterdir()] == [".damaged"]


@pytest.mark.parametrize("writable", ["temp", None])
def test_a_home_that_cannot_be_written_loses_nothing(
    proxy, session, client, tmp_path, monkeypatch, writable
):
    (tmp_path / "file").touch()  # unlike a permission, this stops root too
    for variable in ("ASKTELL_OUTBOX", "XDG_STATE_HOME", "HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / (writable or "file")))
    message = tell_in_vain(proxy, session, 7)
    if writable:
        assert values_on_joining(client, session) == [7]
    else:
        assert "no folder is writable" in message
        proxy.heal()
        assert session.best().value == 7
