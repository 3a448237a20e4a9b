"""Idempotency records: what a write answered, stored in the same commit as the write."""

from collections.abc import Callable, Mapping

import orjson
from sqlalchemy import Connection, bindparam, delete, insert, select

from asktell_service.errors import Invalid
from asktell_service.records import Receipt, Replay
from asktell_service.store.database import Database
from asktell_service.store.prepared import Prepared, placeholders
from asktell_service.store.tables import replays

_FIND = Prepared(
    select(replays.c.fingerprint, replays.c.receipt).where(replays.c.key == bindparam("key"))
)
_RECORD = Prepared(
    insert(replays)
    .values(placeholders(replays, "key", "fingerprint", "receipt", "created_at"))
    .inline()
)


def find(connection: Connection, replay: Replay | None) -> Receipt | None:
    """The receipt of the request that this one repeats, if there was one."""
    found = stored(connection, replay.key) if replay else None
    return receipt_for(replay, *found) if found else None


def stored(connection: Connection, key: bytes) -> tuple[bytes, Receipt] | None:
    """The fingerprint and the receipt under a key."""
    rows = _FIND.rows(connection, {"key": key})
    return (rows[0][0], orjson.loads(rows[0][1])) if rows else None


def receipt_for(replay: Replay | None, fingerprint: bytes, receipt: Receipt) -> Receipt:
    if replay and fingerprint != replay.fingerprint:
        raise Invalid("this Idempotency-Key was already used with another body")
    return receipt


def record(connection: Connection, receipts: Mapping[Replay, Receipt], now: float) -> None:
    rows = [
        {"key": key, "fingerprint": fingerprint, "receipt": _text(receipt), "created_at": now}
        for (key, fingerprint), receipt in receipts.items()
    ]
    _RECORD.run(connection, rows)


def _text(receipt: Receipt) -> str:
    return orjson.dumps(receipt, option=orjson.OPT_UTC_Z).decode()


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
            record(connection, {replay: receipt} if replay else {}, database.now())
        return receipt

    return database.write(once)


def forget_some(connection: Connection, before: float, count: int) -> bool:
    """Delete old records among the `count` first; False once there are none to delete."""
    first = select(replays.c.id).order_by(replays.c.id).limit(count)
    old = delete(replays).where(replays.c.id.in_(first), replays.c.created_at < before)
    return connection.execute(old).rowcount > 0
