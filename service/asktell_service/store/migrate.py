"""Opens a database, and brings it to this release's schema, all or nothing."""

from importlib import resources

from sqlalchemy import Connection, exc, inspect

from asktell_service.errors import CannotStart, Unavailable
from asktell_service.settings import DATABASE_TIMEOUT
from asktell_service.store.database import Database
from asktell_service.store.engine import parse_url
from asktell_service.store.sqlite import Sqlite


def database_at(url: str, timeout: float = DATABASE_TIMEOUT) -> Database:
    """The back end for this URL. It connects when it is first used."""
    parsed = parse_url(url)
    if parsed.get_backend_name() == "sqlite":
        return Sqlite(parsed, timeout)
    try:
        from asktell_service.store.postgres import Postgres
    except ImportError:
        raise CannotStart("PostgreSQL needs the extra: pip install '.[postgres]'") from None
    return Postgres(parsed, timeout)


def open_database(url: str, timeout: float = DATABASE_TIMEOUT) -> Database:
    """Connect, and create or upgrade the tables. Any number of processes may do so at once."""
    database = database_at(url, timeout)
    try:
        database.migrate(_is_current, _upgrade)
    except (exc.DBAPIError, Unavailable) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        shown = database.url.set(query={}).render_as_string(hide_password=True)
        raise CannotStart(f"cannot open the database {shown}: {cause}") from None
    return database


def _revisions() -> list[str]:
    """In order. A migration's file name begins with its revision."""
    files = resources.files("asktell_migrations").joinpath("versions").iterdir()
    return sorted(file.name.partition("_")[0] for file in files if file.name.endswith(".py"))


def _is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    current = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    known = _revisions()
    if current is not None and current not in known:
        raise CannotStart(
            f"the database has schema {current}, from a newer version of asktell, and was left "
            f"untouched; this version knows schemas up to {known[-1]}"
        )
    return current == known[-1]


def _upgrade(connection: Connection) -> None:
    if _is_current(connection):  # another process may have been first
        return
    # Here, since Alembic is slow to import and most starts find the schema current.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "asktell_migrations:.")
    command.upgrade(config, "head")
