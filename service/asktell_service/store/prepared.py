"""Core statements compiled once and run on the driver's cursor.

An ask or tell runs about ten statements, and SQLAlchemy's work around each costs several times
what SQLite does. Only plain types pass through here: text, integers, floats, bytes and None.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Table, bindparam


class Prepared:
    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def rows(self, connection: Connection, values: Mapping[str, Any]) -> list[Any]:
        sql, constants = self._compile(connection)
        return driver(connection).execute(sql, {**constants, **values}).fetchall()

    def run(self, connection: Connection, each: Sequence[Mapping[str, Any]]) -> None:
        """Run once for each mapping."""
        sql, constants = self._compile(connection)
        if constants:
            each = [{**constants, **values} for values in each]
        if len(each) == 1:
            driver(connection).execute(sql, each[0])
        elif each:
            driver(connection).cursor().executemany(sql, each)

    def _compile(self, connection: Connection) -> tuple[str, dict[str, Any]]:
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            compiled = self._statement.compile(dialect=dialect)
            constants = {k: v for k, v in (compiled.params or {}).items() if v is not None}
            self._compiled[dialect.name] = str(compiled), constants
        return self._compiled[dialect.name]


def driver(connection: Connection) -> Any:
    """The sqlite3 or psycopg connection underneath."""
    return connection.connection.dbapi_connection


def placeholders(table: Table, *names: str) -> dict[str, Any]:
    """A parameter named after each of these columns, or after all of them."""
    return {name: bindparam(name) for name in names or table.c.keys()}
