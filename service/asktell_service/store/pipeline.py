"""A PostgreSQL connection that saves round trips, and gives up on a server that has gone silent."""

import selectors
import time
from collections.abc import Generator, Sequence
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.adapt import Transformer
from psycopg.waiting import Ready, Wait

_TEXT, _BINARY = pq.Format.TEXT, pq.Format.BINARY


class PipelinedConnection(psycopg.Connection[Any]):
    """Statements that return nothing wait here, and travel with the next one that does.

    They go to libpq's pipeline directly. psycopg's own sends each statement apart, which costs
    more, and a client frozen between two of them escapes PostgreSQL's idle timeout.
    """

    silence_seconds = float("inf")
    prepares = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._deferred: list[tuple[str, Sequence[Any]]] = []
        self._statement_names: dict[str, bytes] = {}

    def defer(self, sql: str, values: Sequence[Any] = ()) -> None:
        """`sql` has the placeholders $1, $2 and so on."""
        self._deferred.append((sql, values))

    def fetch(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        self.defer(sql, values)
        result = self.send()
        loader = Transformer(self)
        loader.set_pgresult(result)
        return loader.load_rows(0, result.ntuples, tuple)

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        """SQLAlchemy's statements come through here, and must follow the deferred ones."""
        if self._deferred:
            self.send()
        return super().cursor(*arguments, **options)

    def send(self) -> Any:
        """Run the deferred statements in one round trip, and return the last one's result."""
        statements, self._deferred = self._deferred, []
        self.pgconn.enter_pipeline_mode()
        try:
            for sql, values in statements:
                self._enqueue(sql, values)
            self.pgconn.pipeline_sync()
            result = self.wait(self._exchange())
            self.pgconn.exit_pipeline_mode()
        except BaseException:
            self.close()  # nobody knows which statements were run or prepared
            raise
        return result

    def abandon(self) -> None:
        """Roll back, without sending what was deferred."""
        self._deferred.clear()
        if self.pgconn.transaction_status != pq.TransactionStatus.IDLE:
            self.defer("ROLLBACK")
            self.send()

    def was_dropped(self) -> bool:
        """An idle connection has nothing to read, unless the server has hung up."""
        with _Selector() as selector:
            selector.register(self.pgconn.socket, selectors.EVENT_READ)
            return bool(selector.select(0))

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """psycopg does all its waiting here."""
        return super().wait(self._until_silence(gen), *arguments, **options)

    def _until_silence(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        try:
            wanted, heard_at = next(steps), time.monotonic()
            while True:
                if ready := (yield wanted):  # psycopg also wakes us ten times a second, with none
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.silence_seconds:
                    raise errors.ConnectionTimeout(f"no answer for {self.silence_seconds:g} s")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value

    def _enqueue(self, sql: str, values: Sequence[Any]) -> None:
        formats = [_BINARY if isinstance(value, bytes | memoryview) else _TEXT for value in values]
        encoded = [
            value if value is None or form is _BINARY else _as_text(value)
            for value, form in zip(values, formats, strict=True)
        ]
        if not self.prepares:
            self.pgconn.send_query_params(sql.encode(), encoded, None, formats, _BINARY)
            return
        if (name := self._statement_names.get(sql)) is None:
            name = self._statement_names[sql] = b"asktell_%d" % len(self._statement_names)
            self.pgconn.send_prepare(name, sql.encode())
        self.pgconn.send_query_prepared(name, encoded, formats, _BINARY)

    def _exchange(self) -> Generator[Wait, int, Any]:
        libpq, last = self.pgconn, None
        while libpq.flush():
            if (yield Wait.RW) & Ready.R:
                libpq.consume_input()
        while libpq.status == pq.ConnStatus.OK:
            if libpq.is_busy():
                if (yield Wait.R):
                    libpq.consume_input()
            elif (result := libpq.get_result()) is not None:  # None parts one result from the next
                if result.status == pq.ExecStatus.PIPELINE_SYNC:
                    return last
                if result.status == pq.ExecStatus.FATAL_ERROR:
                    error = errors.error_from_result(result)
                    raise error if error.sqlstate else errors.OperationalError(str(error))
                last = result
        raise errors.OperationalError("the connection was lost")


# Neither opens a descriptor of its own, as the default one does.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def _as_text(value: object) -> bytes:
    text = str(value)
    if "\0" in text:  # libpq would cut the text there
        raise errors.DataError("PostgreSQL's text cannot hold NUL")
    return text.encode()
