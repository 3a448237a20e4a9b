"""The rows of the datasets table."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from asktell_service.errors import NotFound, quote
from asktell_service.store.clustering.tables import datasets
from asktell_service.store.window import Window


class DatasetRow(NamedTuple):
    id: int
    name: str
    uid: str  # owns its chunks
    created_at: float
    digest: str  # of the file and the options it was read with
    description: str


def add(connection: Connection, row: DatasetRow) -> None:
    fields = {name: value for name, value in row._asdict().items() if name != "id"}
    connection.execute(insert(datasets), fields)


def find(connection: Connection, name: str, lock: bool = False) -> DatasetRow | None:
    query = select(datasets).filter_by(name=name)
    found = connection.execute(query.with_for_update() if lock else query).first()
    return None if found is None else DatasetRow(*found)


def get(connection: Connection, name: str, lock: bool = False) -> DatasetRow:
    if row := find(connection, name, lock):
        return row
    raise NotFound(f"there is no dataset named {quote(name)}")


def page(connection: Connection, window: Window) -> list[DatasetRow]:
    query = window.select(select(datasets), datasets)
    return [DatasetRow(*found) for found in connection.execute(query)]


def remove(connection: Connection, row: DatasetRow) -> None:
    connection.execute(delete(datasets).filter_by(id=row.id))
