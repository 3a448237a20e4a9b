import contextlib
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, text

from asktell_service.errors import CannotStart, Conflict
from asktell_service.store import replays, sessions, tables
from asktell_service.store.migrate import open_database


@pytest.fixture
def database(database_url):
    with contextlib.closing(open_database(database_url)) as opened:
        row = sessions.SessionRow(0, "counter", "uid", 0, 0.0, 0.0, None, None, 1.0)
        opened.write(lambda connection: sessions.add(connection, row, "{}", "{}"))
        yield opened


def count_up(connection):
    row = sessions.get(connection, "counter", lock=True)
    row.complete += 2**31
    sessions.save(connection, row)


def count(database):
    with database.read() as connection:
        return sessions.get(connection, "counter").complete // 2**31


def test_writers_on_separate_connections_lose_no_update(database, database_url):
    with contextlib.closing(open_database(database_url)) as other, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: (database, other)[i % 2].write(count_up), range(200)))
    assert count(database) == 200


def test_a_failing_write_in_a_shared_commit_takes_only_itself_back(database):
    queued, connections = threading.Event(), set()

    def first(connection):
        queued.wait()
        count_up(connection)

    def failing(connection):
        connections.add(connection)
        count_up(connection)
        raise Conflict("no")

    futures = [database.submit(work, "counter") for work in [first, *[failing, count_up] * 10]]
    queued.set()
    assert [type(future.exception()) for future in futures[1::2]] == [Conflict] * 10
    assert [future.result() for future in futures[::2]] == [None] * 11
    assert count(database) == 11
    assert len(connections) < 10  # so they did share


def test_commits_shared_among_sessions_do_not_deadlock_between_servers(database, database_url):
    names = [f"session-{i}" for i in range(12)]
    with contextlib.closing(open_database(database_url)) as other:
        futures = [
            each.submit(functools.partial(each.lock, name=name), name)
            for pair in zip(names * 20, names[::-1] * 20, strict=True)
            for each, name in zip((database, other), pair, strict=True)
        ]
    assert [future.exception() for future in futures] == [None] * 480


def test_a_read_sees_one_snapshot(database):
    with database.read() as connection:
        before = sessions.get(connection, "counter")
        database.write(count_up)
        assert sessions.get(connection, "counter") == before


def test_the_id_of_a_deleted_session_is_not_given_out_again(database):
    def replace(connection):
        row = sessions.get(connection, "counter")
        old_id = row.id
        sessions.remove(connection, old_id)
        sessions.add(connection, row, "{}", "{}")
        return old_id, row.id

    old_id, new_id = database.write(replace)
    assert new_id > old_id


def test_only_old_idempotency_records_are_forgotten(database):
    def record_and_forget(connection):
        for time in range(5):
            replays.record(connection, replays.Replay(bytes([time]), b""), {}, time)
        while replays.forget_some(connection, before=3, count=2):
            pass
        return sorted(connection.scalars(select(tables.replays.c.created_at)))

    assert database.write(record_and_forget) == [3, 4]


def test_sqlite_syncs_its_log_at_every_commit(tmp_path):
    with contextlib.closing(open_database(str(tmp_path / "a.db"))) as database:
        modes = database.write(
            lambda c: [c.scalar(text(f"PRAGMA {name}")) for name in ("journal_mode", "synchronous")]
        )
    assert modes == ["wal", 2]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:hunter2@127.0.0.1:port/name",
        "postgresql://user:x@hunter2@127.0.0.1/name",
        "mysql://user:hunter2@127.0.0.1/name",
        "host=127.0.0.1 password=hunter2",
        "sqlite://",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(CannotStart) as refusal:
        open_database(url)
    assert "hunter2" not in str(refusal.value)
