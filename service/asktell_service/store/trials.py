"""SQL for trials and their vectors. Every query runs on an index. `changes.py` saves them."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, Literal

from sqlalchemy import (
    Connection,
    Select,
    bindparam,
    delete,
    func,
    select,
    tuple_,
    update,
)

from asktell_service.records import MOVES, Status, Trial, Vectors
from asktell_service.store.prepared import Prepared
from asktell_service.store.tables import curves, trials, vectors

Order = Literal["id", "-id", "best", "worst", "rank", "-rank"]

TRIAL_COLUMNS = [field.name for field in fields(Trial) if field.name != "vectors"]
_OF_SESSION = trials.c.session_id == bindparam("session_id")
_WHOLE = (
    select(
        *(trials.c[name] for name in TRIAL_COLUMNS), *(vectors.c[name] for name in Vectors._fields)
    )
    .where(_OF_SESSION)
    .outerjoin_from(
        trials,
        vectors,
        (vectors.c.session_id == trials.c.session_id) & (vectors.c.trial_id == trials.c.id),
    )
)
_RENEW = Prepared(
    update(trials)
    .where(_OF_SESSION, trials.c.id == bindparam("id"), trials.c.finished_at.is_(None))
    .values(expires_at=bindparam("expires_at"))
)
# Ids are picked in a subquery that an index covers. Asked for any other column, SQLite would
# sooner walk the whole session by its primary key.
_IDS = select(trials.c.id).where(_OF_SESSION).correlate(None)
_LEASES = select(trials.c.id, trials.c.expires_at).where(_OF_SESSION)
_ALL_LEASES = Prepared(
    _LEASES.where(trials.c.id.in_(_IDS.where(trials.c.status == bindparam("status"))))
)
_SOME_LEASES = _LEASES.where(trials.c.finished_at.is_(None))
_LOOKUP_SIZES = (1, 4, 16, 64, 256)


@functools.cache
def _lookup(query: Select[Any], size: int) -> Prepared:
    return Prepared(query.where(trials.c.id.in_([bindparam(f"id{i}") for i in range(size)])))


def _rows_by_id(
    connection: Connection, query: Select[Any], session_id: int, ids: Sequence[int]
) -> list[Any]:
    found = []
    for start in range(0, len(ids), _LOOKUP_SIZES[-1]):
        chunk = ids[start : start + _LOOKUP_SIZES[-1]]
        size = next(size for size in _LOOKUP_SIZES if size >= len(chunk))
        values = {f"id{i}": chunk[min(i, len(chunk) - 1)] for i in range(size)}
        found += _lookup(query, size).rows(connection, {"session_id": session_id, **values})
    return found


def _trial(row: Sequence[Any]) -> Trial:
    trial, rest = Trial(*row[: len(TRIAL_COLUMNS)]), row[len(TRIAL_COLUMNS) :]
    trial.vectors = None if rest[0] is None else Vectors(*rest)
    return trial


def by_id(connection: Connection, session_id: int, ids: Collection[int]) -> dict[int, Trial]:
    """Those of these trials that exist."""
    return {row[0]: _trial(row) for row in _rows_by_id(connection, _WHOLE, session_id, list(ids))}


def leases(
    connection: Connection, session_id: int, ids: Sequence[int] | None = None
) -> dict[int, float]:
    """When the lease ends of each pending trial, or of each among `ids`."""
    if ids is None:
        return dict(_ALL_LEASES.rows(connection, {"session_id": session_id, "status": "pending"}))
    return dict(_rows_by_id(connection, _SOME_LEASES, session_id, ids))


def renew(connection: Connection, session_id: int, ids: Collection[int], until: float) -> None:
    rows = [{"session_id": session_id, "id": each, "expires_at": until} for each in sorted(ids)]
    _RENEW.run(connection, rows)


def page(
    connection: Connection,
    session_id: int,
    limit: int,
    *,
    order: Order = "id",
    status: Status | None = None,
    after: Trial | None = None,
) -> list[Trial]:
    """Trials that follow `after`. The orders `best` and `worst` hold only complete ones."""
    if order in ("rank", "-rank"):
        return _ranked_page(connection, session_id, limit, order, status, after)
    query, names = _IDS, ["id"]
    if order in ("best", "worst"):
        if status not in (None, "complete"):
            return []
        query, names = query.where(trials.c.loss.is_not(None)), ["violation", "loss", "id"]
    elif status is not None:
        query = query.where(trials.c.status == status)
    keys = [trials.c[name] for name in names]
    ascending = order in ("id", "best")
    if after is not None:
        last = tuple_(*(getattr(after, name) for name in names))
        query = query.where(tuple_(*keys) > last if ascending else tuple_(*keys) < last)
    ordering = [key if ascending else key.desc() for key in keys]
    found = _with_ids(connection, session_id, query.order_by(*ordering).limit(limit))
    return sorted(found, key=attrgetter(*names), reverse=not ascending)


def _ranked_page(
    connection: Connection,
    session_id: int,
    limit: int,
    order: Order,
    status: Status | None,
    after: Trial | None,
) -> list[Trial]:
    """Complete trials by rank, and then those of each other status, the latest first."""
    statuses: list[Status] = list(dict.fromkeys(["complete", "failed", *MOVES]))
    ranking: Order = "best" if order == "rank" else "worst"
    found: list[Trial] = []
    for each in statuses[statuses.index(after.status) if after else 0 :]:
        if status in (None, each) and (room := limit - len(found)):
            within: Order = ranking if each == "complete" else "-id"
            found += page(connection, session_id, room, order=within, status=each, after=after)
        after = None
    return found


def results_between(connection: Connection, session_id: int, first: int, last: int) -> list[Trial]:
    """The results with these sequence numbers, both included, in the order that they came."""
    found = _with_ids(connection, session_id, _IDS.where(trials.c.sequence.between(first, last)))
    return sorted(found, key=attrgetter("sequence"))


def _with_ids(connection: Connection, session_id: int, ids: Select[Any]) -> list[Trial]:
    query = _WHOLE.where(trials.c.id.in_(ids))
    return [_trial(row) for row in connection.execute(query, {"session_id": session_id})]


def remove_some(connection: Connection, session_id: int, count: int) -> bool:
    """Delete a session's oldest trials; False once it has none."""
    oldest = connection.scalar(select(func.min(trials.c.id)).filter_by(session_id=session_id))
    if oldest is None:
        return False
    for key in (curves.c.trial_id, vectors.c.trial_id, trials.c.id):
        connection.execute(
            delete(key.table).filter_by(session_id=session_id).where(key < oldest + count)
        )
    return True


def vector_bytes(connection: Connection, session_id: int) -> int:
    """The size of one trial's values; 0 if the session has none."""
    query = select(func.length(vectors.c.user_values)).filter_by(session_id=session_id)
    return connection.scalar(query.limit(1)) or 0
