"""The C++ and the C# client through restores and long outages."""

import pytest

from asktell import Client, Float
from testbed.servers import eventually
from tests.support.proxy import Proxy
from tests.support.restores import exported, mismatches, shift_ids
from tests.support.sdk import LINE, counts, new_session


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def session(client):
    return new_session(client, max_trials=3)


def holding(worker):
    assert worker.stdout.readline() == "1\n", worker.stderr.read()
    return worker


def test_a_worker_carries_on_after_a_restore(start_probe, server, client, session):
    restore = exported(client, session.name)
    worker = holding(start_probe("work", server.url, session.name))
    restore()
    shift_ids(session)
    session.tell(session.ask(), 4.5)
    _, errors = worker.communicate()
    assert (worker.returncode, counts(session), mismatches(session)) == (0, {"complete": 3}, [])
    assert "the result of trial 1 is dropped: the session was restored" in errors


def test_closing_after_a_restore_spares_the_trial_that_has_the_id_now(
    start_probe, server, client, session
):
    restore = exported(client, session.name)
    worker = start_probe("hold", server.url, session.name)
    worker.stdout.readline()
    restore()
    shift_ids(session)
    session.ask()
    worker.communicate("quit\n")
    assert counts(session) == {"pending": 1}


def test_a_worker_carries_on_when_another_told_its_trial_first(start_probe, server, session):
    worker = holding(start_probe("work", server.url, session.name))
    session.tell(1, 100)
    worker.communicate()
    assert (worker.returncode, counts(session)) == (0, {"complete": 3})


@pytest.mark.parametrize("space", [LINE, {"x": Float(0, 1)}])
def test_a_worker_follows_a_new_session_only_if_it_has_the_same_definition(
    start_probe, server, client, session, space
):
    with Proxy(server.url) as proxy:
        worker = holding(start_probe("work", proxy.url, session.name))
        session.delete()
        print(file=worker.stdin, flush=True)
        eventually(lambda: len(proxy.seen(session.name)) > 1)  # it has found the session gone
        new = client.session(session.name, space, algorithm="random", max_trials=3)
        _, errors = worker.communicate()
    if space == LINE:
        assert (worker.returncode, counts(new), mismatches(new)) == (0, {"complete": 3}, [])
        assert "the result of trial 1 is dropped" in errors
    else:
        assert (worker.returncode, counts(new)) == (1, {})
        assert "made again with another 'space'" in errors


@pytest.mark.parametrize("home", ["writable", "read-only"])
def test_the_next_run_tells_what_an_outage_kept_back(start_probe, server, session, tmp_path, home):
    (tmp_path / "read-only").touch()  # unlike a permission, a file in the way stops root too
    variables = {"ASKTELL_OUTBOX": str(tmp_path / home / "outbox"), "RETRY_SECONDS": "0"}
    with Proxy(server.url) as proxy:
        proxy.hang_up("/tell")
        _, errors = start_probe("work", proxy.url, session.name, **variables).communicate()
    assert "the result waits on disk" in errors
    output, _ = start_probe("work", server.url, session.name, **variables).communicate(timeout=100)
    assert (output, counts(session), mismatches(session)) == ("2\n3\n", {"complete": 3}, [])
    assert list(tmp_path.rglob("*.json")) == []


def test_the_sdk_tells_the_result_of_an_engine_that_was_killed(
    start_probe, server, client, session
):
    with Proxy(server.url) as proxy:
        proxy.hang_up("/tell")
        worker = start_probe("work", proxy.url, session.name)
        worker.stdin.close()
        eventually(lambda: proxy.seen("/tell"))
        worker.kill()
    assert counts(client.session(session.name)) == {"complete": 1}
