"""Round trips, deadlines, poolers and the operator's own options."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import text

from asktell_service.errors import Unavailable
from asktell_service.store import changes, sessions
from asktell_service.store import postgres as back_end
from asktell_service.store.migrate import open_database
from testbed.proxies import pgbouncer
from testbed.relay import Relay
from testbed.servers import eventually

NAMES = [f"session-{i}" for i in range(8)]


@pytest.fixture
def url(postgres):
    url = postgres.new_database()
    with opened(url) as database:
        for name in NAMES:
            row = sessions.SessionRow(0, name, "uid", 0, 0.0, 0.0, None, None, 1.0)
            database.write(lambda connection, row=row: sessions.add(connection, row, "{}", "{}"))
    return url


def opened(url, *timeout):
    return contextlib.closing(open_database(url, *timeout))


def count_up(database, name=NAMES[0], meanwhile=lambda: None):
    def work(connection):
        row = sessions.get(connection, name, lock=True)
        meanwhile()
        row.complete += 1
        changes.save_row(connection, row, row.version, 0.0)
        changes.save_parts(connection, row.id, {"a": b"1", "b": b"2"})
        return row.complete

    return database.write(work)


def scalar(database, query):
    return database.write(lambda connection: connection.scalar(text(query)))


def succeeds(call):
    with contextlib.suppress(Unavailable):
        return call()


def test_a_write_takes_one_trip_to_lock_and_one_to_save_and_commit(url, monkeypatch):
    monkeypatch.setattr(back_end, "_CLOCK_SECONDS", 1e6)
    with Relay(url) as relay, opened(relay.url) as database:
        count_up(database)
        before = relay.trips
        count_up(database, meanwhile=database.now)
        assert relay.trips - before == 2
        assert scalar(database, "SELECT count(*) FROM pg_prepared_statements") > 3


def test_a_held_row_refuses_its_own_session_and_no_other(url, caplog):
    with opened(url, 1) as database, psycopg.connect(url) as holder, ThreadPoolExecutor(1) as pool:
        holder.execute("SELECT 1 FROM sessions WHERE name = %s FOR UPDATE", [NAMES[0]])
        stuck = pool.submit(count_up, database)
        assert [count_up(database, name) for name in NAMES[1:]] == [1] * 7
        assert isinstance(stuck.exception(), Unavailable)
        assert "lock timeout" in caplog.text
        database.check()


def test_the_row_of_a_frozen_server_is_freed_and_its_write_is_lost_aloud(url):
    holding, thawed = threading.Event(), threading.Event()

    def freeze():
        holding.set()
        thawed.wait(100)

    with opened(url, 0.3) as frozen, opened(url, 0.3) as healthy, ThreadPoolExecutor(1) as pool:
        late = pool.submit(count_up, frozen, meanwhile=freeze)
        holding.wait(100)
        assert eventually(lambda: succeeds(lambda: count_up(healthy)), 60) == 1
        thawed.set()
        assert isinstance(late.exception(), Unavailable)


@pytest.mark.parametrize("silent_from", ["the start", "the commit"])
def test_a_silent_connection_is_given_up_and_replaced(url, silent_from, caplog):
    with Relay(url) as relay, opened(relay.url, 0.5) as database:
        count_up(database)
        if silent_from == "the start":
            relay.go_silent()
        with pytest.raises(Unavailable):
            count_up(database, meanwhile=relay.go_silent)
        assert "no answer for 0.75 s" in caplog.text
        relay.recover()
        assert eventually(lambda: succeeds(lambda: count_up(database)), 60) == 2


def test_a_connection_that_was_ended_while_idle_costs_no_request(url):
    with opened(url) as database, psycopg.connect(url, autocommit=True) as admin:
        backend = scalar(database, "SELECT pg_backend_pid()")
        admin.execute("SELECT pg_terminate_backend(%s, 60000)", [backend])
        assert count_up(database) == 1


def test_a_database_that_only_reads_fails_the_check(url):
    read_only = url + "?options=-c%20default_transaction_read_only%3Don"
    with opened(read_only) as database, pytest.raises(Unavailable):
        database.check()


@pytest.mark.parametrize("through", ["PGOPTIONS", "the URL"])
def test_the_operators_options_and_our_timeouts_both_apply(url, through, monkeypatch):
    if through == "PGOPTIONS":
        monkeypatch.setenv("PGOPTIONS", "-c work_mem=7MB -c lock_timeout=3s")
    else:
        url += "?options=-c%20work_mem%3D7MB%20-c%20lock_timeout%3D3s"
    with opened(url) as database:
        names = ("work_mem", "lock_timeout", "idle_in_transaction_session_timeout")
        assert [scalar(database, f"SHOW {name}") for name in names] == ["7MB", "3s", "30s"]


def test_behind_pgbouncer_writes_work_and_leave_nothing_on_its_backends(url):
    with pgbouncer(url) as pooled, opened(pooled) as database, ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda name: count_up(database, name), NAMES * 25)
        assert sorted(counts) == sorted([*range(1, 26)] * 8)
        assert scalar(database, "SHOW lock_timeout") == "10s"
        assert scalar(database, "SELECT count(*) FROM pg_prepared_statements") == 0
        with psycopg.connect(pooled) as stranger:
            assert stranger.execute("SHOW lock_timeout").fetchone() == ("0",)
