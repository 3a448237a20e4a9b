"""Idempotency records: what a write answered, stored in the same commit as the write."""

from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, delete, insert, select

from asktell_service.errors import Invalid
from asktell_service.store.database import Database
from asktell_service.store.prepared import Prepared, placeholders
from asktell_service.store.tables import replays

Receipt = dict[str, Any]


class Replay(NamedTuple):
    key: bytes  # a hash of the caller, the path and the Idempotency-Key
    fingerprint: bytes  # a hash of the request's content


_FIND = Prepared(
    select(replays.c.fingerprint, replays.c.receipt).where(replays.c.key == bindparam("key"))
)
_RECORD = Prepared(
    insert(replays)
    .values(placeholders(replays, "key", "fingerprint", "receipt", "created_at"))
    .inline()
)


def find(connection: Connection, replay: Replay | None) -> Receipt | None:
    rows = _FIND.rows(connection, {"key": replay.key}) if replay else None
    if not replay or not rows:
        return None
    fingerprint, receipt = rows[0]
    if fingerprint != replay.fingerprint:
        raise Invalid("this Idempotency-Key was already used with another body")
    return orjson.loads(receipt)


def record(connection: Connection, replay: Replay | None, receipt: Receipt, now: float) -> None:
    if replay:
        text = orjson.dumps(receipt, option=orjson.OPT_UTC_Z).decode()
        _RECORD.run(connection, [{**replay._asdict(), "receipt": text, "created_at": now}])


def write_once(
    database: Database, replay: Replay | None, work: Callable[[Connection], Receipt]
) -> Receipt:
    """Write, unless a request with this key already did; either way, give the first receipt."""

    def once(connection: Connection) -> Receipt:
        if replay:
            database.lock(connection, replay.key.hex())
        receipt = find(connection, replay)
        if receipt is None:
            receipt = work(connection)
            record(connection, replay, receipt, database.now(connection))
        return receipt

    return database.write(once)


def forget_some(connection: Connection, before: float, count: int) -> bool:
    """Delete old records among the `count` first; False once there are none to delete."""
    first = select(replays.c.id).order_by(replays.c.id).limit(count)
    old = delete(replays).where(replays.c.id.in_(first), replays.c.created_at < before)
    return connection.execute(old).rowcount > 0
