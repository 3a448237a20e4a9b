import contextlib
import gzip
import io
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import asktell
from testbed.servers import unique
from testbed.sessions import ALGORITHMS, Remote, bowl, refused

FILE = {"Content-Type": "application/gzip"}


def continued(session):
    return [(t["id"], t["params"], t["seed"]) for t in session.run(20, batch=4)]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_export_moves_from_sqlite_to_either_database_and_goes_on_alike(
    server, each_server, algorithm
):
    source = Remote(server, algorithm=algorithm, max_trials=500)
    source.run(25, lambda params: {"value": bowl(params), "metrics": {"m": 1}}, batch=5)
    source.tell(source.ask(3)[0], error="crashed")
    name = unique()
    each_server.ok("POST", f"/v1/imports?name={name}", source.get("/export"), FILE)
    copy = Remote(each_server, name=name, algorithm=algorithm)
    assert copy.get() | {"name": source.name, "uid": source.created["uid"]} == source.get()
    assert copy.trials() == source.trials()
    assert continued(copy) == continued(source)


def test_a_session_restored_under_its_name_takes_its_workers_results(server):
    session = Remote(server)
    [held] = session.ask()
    exported = session.get("/export")
    refused(server.call("POST", "/v1/imports", exported, FILE), 409, session.name)
    session.call("DELETE")
    server.ok("POST", "/v1/imports", gzip.decompress(exported).replace(b"\n", b"\r\n"), FILE)
    body = {"uid": session.created["uid"], "results": [{"trial": held["id"], "value": 1}]}
    assert session.post("/tell", body)["accepted"] == 1


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: gzip.compress(text)[:-30], ["cut short"]),
        (lambda text: text[: text.rindex(b'{"trial"')], ["cut short"]),
        (lambda text: text.replace(b'"complete":3', b'"complete":4'), ["edited"]),
        (lambda text: text.replace(b'"version":2}', b'"version":3}'), ["newer"]),
        (lambda text: b"x,y,value\n1,2,3\n", ["not a session's export"]),
        (lambda text: b"", ["not a session's export"]),
    ],
)
def test_a_damaged_export_is_refused_and_leaves_nothing(server, damage, words):
    session, name = Remote(server), unique()
    session.run(3)
    damaged = damage(gzip.decompress(session.get("/export")))
    refused(server.call("POST", f"/v1/imports?name={name}", damaged, FILE), 422, *words)
    assert server.call("GET", f"/v1/sessions/{name}").status == 404


def run(*arguments):
    command = [sys.executable, "-m", "asktell", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_export_and_import_from_the_command_line(server, tmp_path):
    session, name = Remote(server), unique()
    session.run(4)
    for file, target in (("whole.gz", "--name"), ("trials.csv", "--session")):
        assert run("export", session.name, tmp_path / file, "--url", server.url).returncode == 0
        assert run("import", tmp_path / file, target, name, "--url", server.url).returncode == 0
    assert server.ok("GET", f"/v1/sessions/{name}")["counts"]["complete"] == 8


def test_a_backup_taken_under_load_is_whole_and_goes_on(server, tmp_path):
    session, copy = Remote(server, algorithm="random"), tmp_path / "copy.db"
    session.run(10)
    with ThreadPoolExecutor(1) as pool:
        backing_up = pool.submit(run, "backup", copy, "--database", server.database_url)
        for _ in range(300):
            if not backing_up.done():
                session.run(1)
    assert backing_up.result().returncode == 0, backing_up.result().stderr
    with contextlib.closing(sqlite3.connect(copy)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with asktell.local(copy) as client:
        restored = client.session(session.name)
        assert len(restored.trials("complete")) == restored.info()["counts"]["complete"] >= 10
        restored.tell(restored.ask(), 1.0)
        restored.export(io.BytesIO())
    assert "is a database" in run("backup", copy, "--database", server.database_url).stderr


@pytest.mark.slow
def test_tokens_are_made_listed_and_revoked_from_the_command_line(tmp_path):
    where = ("--database", tmp_path / "asktell.db")
    made = run("token", "create", "eu", "--role", "worker", "--session", "boss", *where)
    listed = run("token", "list", *where).stdout
    assert made.stdout.startswith("asktell_")
    assert "boss" in listed
    assert made.stdout.strip() not in listed
    assert [run("token", "revoke", "eu", *where).returncode for _ in range(2)] == [0, 1]
