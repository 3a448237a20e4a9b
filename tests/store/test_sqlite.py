"""Shared commits, deadlines, and the file's size."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from asktell_service.errors import Conflict, Unavailable
from asktell_service.store.file_lock import FileLock
from asktell_service.store.migrate import open_database
from asktell_service.store.prepared import driver
from testbed.servers import eventually

MIB = 2**20
HOLD_LOCK = (
    "import portalocker as p, sys; lock = p.Lock(sys.argv[1]); lock.acquire(); print(); input()"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "asktell.db"


def opened(path, *timeout):
    return contextlib.closing(open_database(str(path), *timeout))


def run(sql):
    return lambda connection: connection.execute(text(sql)).close()


def size(path):
    return sum(each.stat().st_size for each in path.parent.glob(f"{path.name}*"))


def test_writes_that_wait_share_a_commit_and_fail_alone(path, monkeypatch):
    monkeypatch.setattr("asktell_service.store.sqlite._SHARED_SECONDS", 100)
    statements, begun = [], threading.Event()

    def first(connection):
        driver(connection).set_trace_callback(statements.append)
        run("CREATE TABLE numbers (n)")(connection)
        begun.set()
        eventually(lambda: len(database._waiting) == 10)

    def insert(number):
        def work(connection):
            run(f"INSERT INTO numbers VALUES ({number})")(connection)
            if number % 2:
                raise Conflict("odd")

        return work

    with opened(path, 100) as database, ThreadPoolExecutor(11) as pool:
        pool.submit(database.write, first)
        begun.wait(100)
        futures = [pool.submit(database.write, insert(number)) for number in range(10)]
        assert [type(future.exception()) for future in futures] == [type(None), Conflict] * 5
        with database.read() as connection:
            assert sorted(connection.scalars(text("SELECT n FROM numbers"))) == [0, 2, 4, 6, 8]
    assert statements.count("COMMIT") == 1


def test_a_process_that_keeps_the_lock_gets_writes_refused_until_it_lets_go(path, caplog):
    open_database(str(path)).close()
    command = [sys.executable, "-uc", HOLD_LOCK, f"{path}-lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with opened(path, 0.2) as database, ThreadPoolExecutor(8) as pool:
            refusals = [pool.submit(database.check) for _ in range(50)]
            assert {type(each.exception()) for each in refusals} == {Unavailable}
            assert "Ctrl-Z" in caplog.text
            with database.read() as connection:
                assert connection.scalar(text("SELECT count(*) FROM sessions")) == 0
            holder.communicate(b"\n")
            eventually(lambda: not pool.submit(database.check).exception())


def test_a_write_that_is_stuck_gets_the_others_refused_and_never_run(path):
    begun, freed, ran = threading.Event(), threading.Event(), []
    with opened(path, 0.2) as database, ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(database.write, lambda _: begun.set() or freed.wait(100))
        begun.wait(100)
        with pytest.raises(Unavailable):
            database.write(ran.append)
        freed.set()
        assert stuck.result()
        database.check()
    assert not ran


@pytest.mark.parametrize("made_by", ["this release", "the first release"])
def test_deleting_gives_the_space_back_and_never_doubles_the_file(path, made_by):
    if made_by == "the first release":
        open_database(str(path)).close()
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript("PRAGMA auto_vacuum=NONE; VACUUM")
    with opened(path) as database:
        database.write(run("CREATE TABLE blobs (content)"))
        for _ in range(20):
            database.write(run(f"INSERT INTO blobs VALUES (randomblob({MIB}))"))
        database.shrink()
        assert 20 * MIB < size(path) < 21 * MIB
        database.write(run("DELETE FROM blobs"))
        assert size(path) < 22 * MIB
        database.shrink()
        assert size(path) < MIB


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_keep_its_killed_parents_lock(tmp_path):
    parent = (
        "import os, sys; from asktell_service.store.file_lock import FileLock\n"
        "lock = FileLock(sys.argv[1]); lock.acquire(1)\n"
        "if not os.fork(): print(flush=True)\n"
        "sys.stdin.read()"
    )
    path, pipes = str(tmp_path / "lock"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", parent, path], **pipes) as process:
        process.stdout.readline()
        assert not FileLock(path).acquire(0)
        process.kill()
        assert FileLock(path).acquire(30)
