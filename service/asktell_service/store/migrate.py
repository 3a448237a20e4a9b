"""Brings a database to this release's schema, all or nothing."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, exc

from asktell_service.errors import CannotStart
from asktell_service.store.database import Database
from asktell_service.store.engine import open_engine, write_lock

_MIGRATION_LOCK = int.from_bytes(b"asktell")


def open_database(url: str) -> Database:
    """Connect, and create or upgrade the tables. Any number of processes may do so at once."""
    database = Database(url)
    engine = open_engine(database.url)
    try:
        with write_lock(database.url), engine.connect() as connection:
            if database.is_sqlite:
                _migrate_sqlite(connection)
            else:
                _migrate_postgres(connection)
    except (exc.DBAPIError, OSError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        shown = database.url.set(query={}).render_as_string(hide_password=True)
        raise CannotStart(f"cannot open the database {shown}: {cause}") from None
    finally:
        engine.dispose()
    return database


def _migrate_sqlite(connection: Connection) -> None:
    # With foreign keys on, a migration that rebuilds a table would empty its children.
    connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    _upgrade(connection)
    connection.exec_driver_sql("COMMIT")
    # Last, because it rewrites the file's header, and a newer database must stay untouched.
    connection.exec_driver_sql("PRAGMA journal_mode=WAL")


def _migrate_postgres(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN")
    connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
    _upgrade(connection)
    connection.exec_driver_sql("COMMIT")


def _upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "asktell_migrations:.")
    scripts = ScriptDirectory.from_config(config)
    current = MigrationContext.configure(connection).get_current_revision()
    if current == scripts.get_current_head():
        return
    if current is not None and current not in {s.revision for s in scripts.walk_revisions()}:
        raise CannotStart(
            f"the database has schema {current}, from a newer version of asktell, and was left "
            f"untouched; this version knows schemas up to {scripts.get_current_head()}"
        )
    command.upgrade(config, "head")
