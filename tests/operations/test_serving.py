import contextlib
import json
import socket
import sqlite3
import sys

import portalocker
import pytest

from testbed.postgres import Postgres
from testbed.servers import Server, eventually, free_port
from testbed.sessions import Remote, refused

SMALL = {
    "ASKTELL_MAX_REQUESTS": "4",
    "ASKTELL_MAX_KEPT_VECTOR_BYTES": "50000",
    "ASKTELL_MAX_IDEMPOTENCY_SECONDS": "1",
    "ASKTELL_MAX_TEXT_LENGTH": "20",
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A server with low limits."""
    with Server(f"sqlite:///{tmp_path_factory.mktemp('small') / 'asktell.db'}", SMALL) as server:
        server.wait_for("/readyz")
        yield server


def test_requests_are_logged_as_json_under_their_id_and_counted(small):
    reply = small.call("GET", "/v1/sessions/absent", None, {"X-Request-ID": "match-17"})
    assert reply.headers["x-request-id"] == "match-17"
    eventually(lambda: "match-17" in small.log())
    lines = [json.loads(line) for line in small.log().splitlines()]
    [line] = [line for line in lines if line.get("request_id") == "match-17"]
    assert (line["path"], line["status"]) == ("/v1/sessions/absent", 404)
    counted = b'asktell_requests_total{route="read_session",status="404"} 1.0'
    assert counted in small.ok("GET", "/metrics")


def test_the_api_docs_load_nothing_from_elsewhere(small):
    page = small.ok("GET", "/docs")
    assert b"swagger-ui-bundle.js" in page
    assert b"https://" not in page


def test_an_overloaded_server_says_when_to_come_back(small):
    session = Remote(small)
    request = f"POST {session.path}/ask HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    lock = portalocker.Lock(small.database_url.removeprefix("sqlite:///") + "-lock")
    with lock, contextlib.ExitStack() as stack:
        for _ in range(20):
            if (reply := session.call("GET")).status == 200:
                stuck = stack.enter_context(socket.create_connection(("127.0.0.1", small.port)))
                stuck.sendall(request)
        refused(reply, 503, "busy")
        assert reply.headers["retry-after"] == "1"
        assert small.call("GET", "/healthz").status == 200
    eventually(lambda: session.call("GET").status == 200)


def test_old_large_vectors_are_dropped_but_never_the_best_or_a_pending_one(small):
    session = Remote(small, space={"w": {"type": "array", "shape": [1000]}})
    [pending] = session.ask()
    values = iter([5, 0, *range(1, 9)])
    session.run(10, lambda _: next(values))
    trials = session.trials()
    assert [trial["id"] for trial in trials if trial["params"]] == [1, 3, *range(6, 12)]
    assert [trial["value"] for trial in trials[1:]] == [5, 0, *range(1, 9)]
    assert session.get("/best")["recommended"]["params"] == trials[2]["params"]
    assert session.tell(pending, value=9)["accepted"] == 1


def test_a_long_error_is_cut_and_its_result_kept(small):
    session = Remote(small)
    session.tell(session.ask()[0], error="e" * 100)
    assert session.trials()[0]["error"] == "e" * 20


def test_idempotency_records_expire(small):
    session = Remote(small)
    eventually(lambda: session.post("/ask", None, {"Idempotency-Key": "k"})["trials"][0]["id"] > 1)
    assert session.counts()["pending"] > 1


@pytest.mark.slow
def test_a_full_disk_gets_a_clear_error_and_the_server_recovers(tmp_path):
    if sys.platform != "linux":
        pytest.skip("needs Linux's prlimit, which stands in for the full disk")
    import resource

    path = tmp_path / "asktell.db"
    with Server(f"sqlite:///{path}") as server:
        session = Remote(server, algorithm="random")
        *told, last = session.ask(3)
        for trial in told:
            session.tell(trial, value=1)
        size = path.with_name("asktell.db-wal").stat().st_size
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size + 5000, before[1]))
        body = {"results": [{"trial": last["id"], "value": 2}], "ask": 50}
        refused(session.call("POST", "/tell", body), 503, "disk is full")
        assert session.counts() == {"pending": 1, "complete": 2}
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        assert session.post("/tell", body)["accepted"] == 1
    with contextlib.closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.slow
def test_while_postgres_is_away_requests_get_503_and_no_password_shows():
    with Postgres() as postgres:
        url = postgres.new_database().replace("asktell@", "asktell:hunter2@")
        with Server(url, {"ASKTELL_TOKEN": "sesame"}) as server:
            token = {"Authorization": "Bearer sesame"}
            assert server.call("GET", "/v1/sessions").status == 401
            postgres.stop()
            refused(server.call("POST", "/v1/sessions/any/ask", None, token), 503, "database")
            assert [server.call("GET", path).status for path in ("/healthz", "/readyz")] == [
                200,
                503,
            ]
            postgres.start()
            server.ok("GET", "/v1/sessions", None, token)
            assert "The database failed" in server.log()
            assert "hunter2" not in server.log()


def test_a_server_that_cannot_start_says_why_in_one_line():
    server = Server(f"postgresql://asktell:hunter2@127.0.0.1:{free_port()}/none").start(wait=None)
    assert server.process.wait(120) == 1
    [line] = server.log().splitlines()
    assert "cannot open the database" in line
    assert "hunter2" not in line


@pytest.mark.slow
def test_several_processes_share_one_port_and_stop_on_sigterm(database_url):
    with Server(database_url, {"ASKTELL_WORKERS": "2"}) as server:
        eventually(lambda: server.log().count('"Ready"') == 2)
        session = Remote(server)
        for trial in session.ask(30):
            body = {"results": [{"trial": trial["id"], "value": 1}]}
            session.post("/tell", body, {"Connection": "close"})
        assert b"asktell_results_total 30.0" in server.ok("GET", "/metrics")
        server.stop()
        assert server.process.returncode == 0
