"""The rows of the clusterings table, which is also the queue of jobs."""

from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, delete, func, insert, select, update

from asktell_service.errors import NotFound, quote
from asktell_service.store.clustering.tables import clusterings
from asktell_service.store.window import Window

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
OPEN: tuple[Status, ...] = ("queued", "running")


class JobRow(NamedTuple):
    id: int
    name: str
    uid: str
    created_at: float
    dataset_uid: str
    request: str
    status: Status = "queued"
    stage: str = "waiting"
    progress: float = 0.0
    attempts: int = 0  # runs begun, less those given back by a server that stopped cleanly
    run: str | None = None  # the latest run's uid: it holds the lease and owns the labels
    expires_at: float | None = None  # of the lease
    started_at: float | None = None
    finished_at: float | None = None
    error: str | None = None


_ROWS = select(*(clusterings.c[field] for field in JobRow._fields))
_IS_OPEN = clusterings.c.status.in_(OPEN)


def _first(
    connection: Connection, query: "Select[*tuple[Any, ...]]", lock: bool = False
) -> JobRow | None:
    found = connection.execute(query.with_for_update() if lock else query).first()
    return None if found is None else JobRow(*found)


def add(connection: Connection, row: JobRow) -> None:
    fields = {name: value for name, value in row._asdict().items() if name != "id"}
    connection.execute(insert(clusterings), fields)


def find(connection: Connection, name: str, lock: bool = False) -> JobRow | None:
    return _first(connection, _ROWS.filter_by(name=name), lock)


def get(connection: Connection, name: str, lock: bool = False) -> JobRow:
    if row := find(connection, name, lock):
        return row
    raise NotFound(f"there is no clustering named {quote(name)}")


def document(connection: Connection, row: JobRow, name: Literal["result", "model", "map"]) -> Any:
    """One of the JSON texts that a job has once it has succeeded; None before."""
    return connection.scalar(select(clusterings.c[name]).filter_by(id=row.id))


def page(connection: Connection, window: Window) -> list[JobRow]:
    query = window.select(_ROWS, clusterings)
    return [JobRow(*found) for found in connection.execute(query)]


def count_open(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(_IS_OPEN)).scalar_one()


def open_on(connection: Connection, dataset_uid: str) -> JobRow | None:
    return _first(connection, _ROWS.where(_IS_OPEN).filter_by(dataset_uid=dataset_uid).limit(1))


def free(connection: Connection, now: float) -> list[JobRow]:
    """The open jobs on which no runner holds a lease, oldest first."""
    query = _ROWS.where(_IS_OPEN, func.coalesce(clusterings.c.expires_at, 0) < now)
    return [JobRow(*found) for found in connection.execute(query.order_by(clusterings.c.id))]


def change(connection: Connection, row: JobRow, **fields: Any) -> bool:
    """Change an open job, unless it has ended or another run has taken it since `row` was read."""
    same = update(clusterings).where(_IS_OPEN).filter_by(id=row.id, run=row.run)
    return connection.execute(same.values(**fields)).rowcount > 0


def remove(connection: Connection, row: JobRow) -> None:
    connection.execute(delete(clusterings).filter_by(id=row.id))
