import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import op
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect

import asktell_service.store.clustering.tables  # noqa: F401  (which adds to `metadata`)
from asktell_service.errors import CannotStart
from asktell_service.store.migrate import database_at, open_database
from asktell_service.store.tables import metadata


def test_migrations_make_the_tables_that_the_queries_expect(database_url):
    with contextlib.closing(open_database(database_url)) as database, database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_current_schema_is_known_without_alembic(database_url, monkeypatch):
    open_database(database_url).close()
    monkeypatch.delattr("alembic.command.upgrade")
    with contextlib.closing(open_database(database_url)) as database, database.read() as connection:
        assert MigrationContext.configure(connection).get_current_revision() >= "0003"


def test_several_may_migrate_an_empty_database_at_once(database_url):
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(open_database, [database_url] * 4))
    with opened[0].read() as connection:
        assert set(inspect(connection).get_table_names()) >= set(metadata.tables)
    for database in opened:
        database.close()


def test_a_migration_that_is_cut_short_leaves_nothing(database_url, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(op, "create_index", interrupt)
    with pytest.raises(KeyboardInterrupt):
        open_database(database_url)
    with contextlib.closing(database_at(database_url)) as database, database.read() as connection:
        assert inspect(connection).get_table_names() == []


def test_a_newer_database_is_refused_untouched(tmp_path):
    path = tmp_path / "newer.db"
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    before = path.read_bytes()
    with pytest.raises(CannotStart, match="newer version"):
        open_database(str(path))
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("not a database, " * 100)
    with pytest.raises(CannotStart, match="not a database"):
        open_database(str(path))
    assert path.read_text() == "not a database, " * 100
