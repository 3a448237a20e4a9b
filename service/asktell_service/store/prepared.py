"""Core statements compiled once and run on the driver's cursor.

An ask or tell runs about ten statements, and SQLAlchemy's work around each costs several times
what SQLite does. Only plain types pass through here: text, integers, floats, bytes and None.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect, Table, bindparam

Values = Mapping[str, Any]


class Prepared:
    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, Callable[[Values], Any]]] = {}

    def rows(self, connection: Connection, values: Values) -> list[Any]:
        sql, bind = self._compile(connection.dialect)
        return driver(connection).execute(sql, bind(values)).fetchall()

    def run(self, connection: Connection, each: Sequence[Values]) -> None:
        """Run once for each mapping."""
        sql, bind = self._compile(connection.dialect)
        if len(each) == 1:
            driver(connection).execute(sql, bind(each[0]))
        elif each:
            driver(connection).cursor().executemany(sql, map(bind, each))

    def _compile(self, dialect: Dialect) -> tuple[str, Callable[[Values], Any]]:
        """The SQL, and what turns named values into the driver's parameters."""
        if dialect.name not in self._compiled:
            compiled: Any = self._statement.compile(dialect=dialect)
            constants = {name: v for name, v in compiled.params.items() if v is not None}
            order = compiled.positiontup

            def bind(values: Values) -> Any:
                if constants:
                    values = {**constants, **values}
                return [values[name] for name in order] if order else values

            self._compiled[dialect.name] = str(compiled), bind
        return self._compiled[dialect.name]


def driver(connection: Connection) -> Any:
    """The sqlite3 or psycopg connection underneath."""
    return connection.connection.dbapi_connection


def placeholders(table: Table, *names: str) -> dict[str, Any]:
    """A parameter named after each of these columns, or after all of them."""
    return {name: bindparam(name) for name in names or table.c.keys()}
