import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, text

from asktell_service.errors import CannotStart, Conflict
from asktell_service.store import changes, replays, sessions, tables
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
    changes.save_row(connection, row, row.version, 0.0)


def count(database):
    with database.read() as connection:
        return sessions.get(connection, "counter").complete // 2**31


def test_writers_on_separate_connections_lose_no_update(database, database_url):
    with contextlib.closing(open_database(database_url)) as other, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: (database, other)[i % 2].write(count_up), range(200)))
    assert count(database) == 200


def test_a_write_that_waits_for_nobody_runs_in_its_callers_thread(database):
    assert database.write(lambda _: threading.current_thread()) is threading.current_thread()


def test_a_failing_write_takes_only_itself_back(database):
    def failing(connection):
        count_up(connection)
        count_up(connection)
        raise Conflict("no")

    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(database.write, work) for work in [failing, count_up] * 50]
    assert [type(future.exception()) for future in futures] == [Conflict, type(None)] * 50
    assert count(database) == 50


def test_a_statement_that_fails_is_never_acknowledged(database):
    def record_twice(connection):
        count_up(connection)
        for _ in range(2):
            replays.record(connection, {replays.Replay(b"key", b""): {}}, 0)

    with pytest.raises(Exception, match=r"(?i)unique"):
        database.write(record_twice)
    database.write(count_up)
    assert count(database) == 1


def test_values_come_back_as_they_were_written(database):
    parts = {"empty": b"", "ünï'$1%s": bytes(range(256)) * 4000}

    def save(connection):
        row = sessions.get(connection, "counter", lock=True)
        row.version, row.target, row.best_value = -(2**63), 5e-324, 0.1 + 0.2
        row.next_expiry, row.progress = float("inf"), "\\x00 ✓"
        changes.save_row(connection, row, 0, 0.0)
        changes.save_parts(connection, row.id, parts)
        return row

    row = database.write(save)
    with database.read() as connection:
        assert sessions.get(connection, "counter") == row
        assert sessions.parts(connection, row.id) == parts
        assert database.now() == pytest.approx(time.time(), abs=5)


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
        for second in range(5):
            replays.record(connection, {replays.Replay(bytes([second]), b""): {}}, second)
        while replays.forget_some(connection, before=3, count=2):
            pass
        return sorted(connection.scalars(select(tables.replays.c.created_at)))

    assert database.write(record_and_forget) == [3, 4]


def test_sqlite_syncs_its_log_at_every_commit(tmp_path):
    with contextlib.closing(open_database(str(tmp_path / "a.db"))) as database:
        names = ("journal_mode", "synchronous", "fullfsync")
        modes = database.write(lambda c: [c.scalar(text(f"PRAGMA {name}")) for name in names])
    assert modes == ["wal", 2, 1]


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
