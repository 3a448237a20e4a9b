"""Core statements compiled once and run on the driver itself.

An ask or tell runs about ten statements, and SQLAlchemy's work around each costs several times
what SQLite does. Only plain types pass through here: text, integers, floats, bytes and None.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect, Table, bindparam

Values = Mapping[str, Any]


class Prepared:
    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, Callable[[Values], Any]]] = {}

    def rows(self, connection: Connection, values: Values) -> list[Any]:
        sql, bind = self._compile(connection.dialect)
        if connection.dialect.name == "sqlite":
            return driver(connection).execute(sql, bind(values)).fetchall()
        return driver(connection).fetch(sql, bind(values))

    def run(self, connection: Connection, each: Sequence[Values]) -> None:
        """Run once for each mapping.

        On PostgreSQL it travels with the next query or the commit, which then raises its error.
        """
        if not each:
            return
        sql, bind = self._compile(connection.dialect)
        if connection.dialect.name == "sqlite":
            driver(connection).executemany(sql, map(bind, each))
        else:
            for values in each:
                driver(connection).defer(sql, bind(values))

    def _compile(self, dialect: Dialect) -> tuple[str, Callable[[Values], Any]]:
        """The SQL, and what turns named values into the driver's parameters."""
        if dialect.name not in self._compiled:
            style = "qmark" if dialect.name == "sqlite" else "numeric_dollar"
            positional = type(dialect)(paramstyle=style)  # type: ignore[call-arg]
            compiled: Any = self._statement.compile(dialect=positional)
            constants = {name: v for name, v in compiled.params.items() if v is not None}
            order = compiled.positiontup

            def bind(values: Values) -> Any:
                values = {**constants, **values}
                return [values[name] for name in order]

            is_plain = len(order) > 1 and not constants
            self._compiled[dialect.name] = str(compiled), itemgetter(*order) if is_plain else bind
        return self._compiled[dialect.name]


def driver(connection: Connection) -> Any:
    """The `sqlite3.Connection` or `PipelinedConnection` underneath."""
    return connection.connection.dbapi_connection


def placeholders(table: Table, *names: str) -> dict[str, Any]:
    """A parameter named after each of these columns, or after all of them."""
    return {name: bindparam(name) for name in names or table.c.keys()}
