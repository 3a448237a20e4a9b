"""SQL for trials and their vectors. Every query here runs on an index."""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, tuple_, update

from asktell_service.store.prepared import Prepared, placeholders
from asktell_service.store.tables import trials, vectors

Status = Literal["pending", "complete", "failed", "expired"]
Order = Literal["id", "-id", "best", "worst"]


@dataclass
class TrialRow:
    session_id: int
    id: int
    status: Status
    created_at: float
    generation: int | None = None  # None for an imported trial, as is the seed
    seed: int | None = None
    worker: str | None = None
    expires_at: float | None = None
    finished_at: float | None = None
    value: float | None = None  # set for a complete trial, as are the next two
    loss: float | None = None  # the value, negated when maximizing
    violation: float | None = None  # the summed excess of the constraints; 0 is feasible
    metrics: str | None = None  # JSON
    constraints: str | None = None  # JSON
    error: str | None = None
    sequence: int | None = None  # this was the session's n-th result, from 1
    best_value: float | None = None  # the session's best value once this result was in
    spread: float | None = None  # and the search's spread, as a share of the first


class Vectors(NamedTuple):
    """Little-endian float64, float64 and int64. An imported trial has only its values."""

    user_values: bytes
    point: bytes | None = None
    tag: bytes | None = None


# The vectors are None once they have been dropped.
Stored = tuple[TrialRow, Vectors | None]

_NAMES = [field.name for field in fields(TrialRow)]
_OF_SESSION = trials.c.session_id == bindparam("session_id")
_ROWS = select(*(trials.c[name] for name in _NAMES)).where(_OF_SESSION)
_STORED = _ROWS.add_columns(*(vectors.c[name] for name in Vectors._fields)).outerjoin_from(
    trials,
    vectors,
    (vectors.c.session_id == trials.c.session_id) & (vectors.c.trial_id == trials.c.id),
)
_ADD = Prepared(insert(trials).values(placeholders(trials)))
_ADD_VECTORS = Prepared(insert(vectors).values(placeholders(vectors)))
_SAVE = Prepared(
    update(trials)
    .where(_OF_SESSION, trials.c.id == bindparam("id"))
    .values(placeholders(trials, "status", *_NAMES[_NAMES.index("worker") :]))
)
# Ids are picked in a subquery that an index covers. Asked for any other column, SQLite would
# sooner walk the whole session by its primary key.
_IDS = select(trials.c.id).where(_OF_SESSION).correlate(None)
_LEASES = Prepared(
    select(trials.c.id, trials.c.expires_at).where(
        _OF_SESSION, trials.c.id.in_(_IDS.where(trials.c.status == bindparam("status")))
    )
)
_LOOKUP_SIZES = (1, 4, 16, 64, 256)


@functools.cache
def _lookup(size: int, with_vectors: bool) -> Prepared:
    wanted = trials.c.id.in_([bindparam(f"id{i}") for i in range(size)])
    return Prepared((_STORED if with_vectors else _ROWS).where(wanted))


def _stored(row: Sequence[Any]) -> Stored:
    trial, rest = row[: len(_NAMES)], row[len(_NAMES) :]
    return TrialRow(*trial), Vectors(*rest) if rest and rest[0] is not None else None


def by_id(
    connection: Connection, session_id: int, ids: Sequence[int], *, with_vectors: bool = True
) -> list[Stored]:
    """Those of these trials that exist, in no order."""
    found = []
    for start in range(0, len(ids), _LOOKUP_SIZES[-1]):
        chunk = ids[start : start + _LOOKUP_SIZES[-1]]
        size = next(size for size in _LOOKUP_SIZES if size >= len(chunk))
        values = {f"id{i}": chunk[min(i, len(chunk) - 1)] for i in range(size)}
        found += _lookup(size, with_vectors).rows(connection, {"session_id": session_id, **values})
    return [_stored(row) for row in found]


def leases(connection: Connection, session_id: int) -> list[tuple[int, float]]:
    """The id of each pending trial, and when its lease ends."""
    return _LEASES.rows(connection, {"session_id": session_id, "status": "pending"})


def page(
    connection: Connection,
    session_id: int,
    limit: int,
    *,
    order: Order = "id",
    status: Status | None = None,
    after: TrialRow | None = None,
) -> list[Stored]:
    """Trials that follow `after`. The orders `best` and `worst` hold only complete ones."""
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
    return sorted(found, key=lambda each: attrgetter(*names)(each[0]), reverse=not ascending)


def results_between(connection: Connection, session_id: int, first: int, last: int) -> list[Stored]:
    """The results with these sequence numbers, both included, in the order that they came."""
    found = _with_ids(connection, session_id, _IDS.where(trials.c.sequence.between(first, last)))
    return sorted(found, key=lambda each: each[0].sequence or 0)


def _with_ids(connection: Connection, session_id: int, ids: Select[Any]) -> list[Stored]:
    query = _STORED.where(trials.c.id.in_(ids))
    return [_stored(row) for row in connection.execute(query, {"session_id": session_id})]


def add(connection: Connection, new: Sequence[Stored]) -> None:
    _ADD.run(connection, [vars(trial) for trial, _ in new])
    _ADD_VECTORS.run(
        connection,
        [
            {"session_id": trial.session_id, "trial_id": trial.id, **kept._asdict()}
            for trial, kept in new
            if kept is not None
        ],
    )


def save(connection: Connection, changed: Iterable[TrialRow]) -> None:
    _SAVE.run(connection, [vars(trial) for trial in changed])


def drop_vectors(
    connection: Connection, session_id: int, first: int, last: int, spare: Collection[int]
) -> None:
    """Drop the vectors of the results with these sequence numbers, but not of the ids to spare."""
    old = select(trials.c.id).where(
        trials.c.session_id == session_id,
        trials.c.sequence.between(first, last),
        trials.c.id.not_in(spare),
    )
    connection.execute(
        delete(vectors).where(vectors.c.session_id == session_id, vectors.c.trial_id.in_(old))
    )


def remove_some(connection: Connection, session_id: int, count: int) -> bool:
    """Delete a session's oldest trials; False once it has none."""
    oldest = connection.scalar(select(func.min(trials.c.id)).filter_by(session_id=session_id))
    if oldest is None:
        return False
    for table, key in ((vectors, vectors.c.trial_id), (trials, trials.c.id)):
        connection.execute(
            delete(table).filter_by(session_id=session_id).where(key < oldest + count)
        )
    return True
