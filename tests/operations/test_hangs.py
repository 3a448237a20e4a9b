"""Whatever its database does, a server answers in time, says what is wrong, and can be stopped."""

import contextlib
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import portalocker
import pytest

from testbed.postgres import Postgres
from testbed.relay import Relay
from testbed.servers import Server, eventually
from testbed.sessions import Remote, refused

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

QUICK = {"ASKTELL_DATABASE_TIMEOUT": "2"}


def check_outage(server, session, logged):
    """More requests than the server has threads, of the kinds that each wait in their own way."""
    requests = [("POST", "/ask", None), ("PATCH", "", {"max_trials": 99})] * 50
    with ThreadPoolExecutor(len(requests)) as pool:
        replies = pool.map(lambda request: session.call(*request), requests, timeout=40)
        refused(server.call("GET", "/readyz"), 503, "database")
        assert server.call("GET", "/healthz").status == 200
        for reply in replies:
            refused(reply, 503, "database")
    assert logged in server.log()


def test_a_suspended_process_that_holds_sqlite_gets_requests_refused(tmp_path):
    with Server(f"sqlite:///{tmp_path / 'asktell.db'}", QUICK) as server:
        server.wait_for("/readyz")
        session = Remote(server, algorithm="random")
        with portalocker.Lock(tmp_path / "asktell.db-lock"):
            check_outage(server, session, "another process has held")
            assert session.counts() == {}
        server.wait_for("/readyz")
        assert session.ask()[0]["id"] == 1


def test_connections_that_go_silent_get_requests_refused(postgres):
    with Relay(postgres.new_database()) as relay, Server(relay.url, QUICK) as server:
        server.wait_for("/readyz")
        session = Remote(server, algorithm="random")
        relay.go_silent()
        check_outage(server, session, "no answer")
        relay.recover()
        server.wait_for("/readyz")
        assert eventually(lambda: session.call("POST", "/ask").body.get("trials"))[0]["id"] == 1


def test_sigterm_ends_a_server_whose_write_is_stuck(tmp_path):
    patient = {"ASKTELL_DATABASE_TIMEOUT": "1000"}
    with Server(f"sqlite:///{tmp_path / 'asktell.db'}", patient) as server:
        session = Remote(server, algorithm="random")
        with portalocker.Lock(tmp_path / "asktell.db-lock"), stuck_request(server, session):
            server.process.terminate()
            assert server.process.wait(30) != -signal.SIGKILL


@contextlib.contextmanager
def stuck_request(server, session, length=0):
    head = (
        f"POST {session.path}/ask HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(head.encode())
        eventually(lambda: active(server) == 2)
        yield


def active(server):
    """The requests under way, this one included."""
    return float(re.search(rb"\nasktell_requests_active (\S+)", server.ok("GET", "/metrics"))[1])


def workers(server):
    return [int(pid) for pid in re.findall(r"Process (\d+) has started", server.log())]


def test_workers_that_die_during_an_outage_are_replaced_and_a_frozen_one_is_ended():
    with (
        Postgres() as postgres,
        Server(postgres.new_database(), {"ASKTELL_WORKERS": "2"}) as server,
    ):
        eventually(lambda: len(workers(server)) == 2)
        session = Remote(server, algorithm="random")
        with stuck_request(server, session, length=5):
            postgres.stop()
            for pid in workers(server):
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: len(workers(server)) == 4 or server.process.poll() is not None)
        server.wait_for("/healthz")
        refused(server.call("GET", "/readyz"), 503, "database")
        postgres.start()
        assert eventually(lambda: session.call("POST", "/ask").body.get("trials"))
        eventually(lambda: active(server) == 1, 30)

        frozen = workers(server)[-1]
        os.kill(frozen, signal.SIGSTOP)
        server.process.terminate()
        assert server.process.wait(30) == 0
        with pytest.raises(ProcessLookupError):
            os.kill(frozen, 0)
