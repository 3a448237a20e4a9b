"""Showing, listing and deleting datasets."""

from typing import Any

import orjson
from sqlalchemy import Connection

from asktell_service.clustering.service import Service
from asktell_service.errors import Conflict, quote
from asktell_service.records import moment
from asktell_service.store.clustering import chunks, datasets, jobs
from asktell_service.store.clustering.datasets import DatasetRow
from asktell_service.store.window import Window


def dataset_view(row: DatasetRow) -> dict[str, Any]:
    return {"name": row.name, **orjson.loads(row.description), "created_at": moment(row.created_at)}


def show(service: Service, name: str) -> dict[str, Any]:
    with service.database.read() as connection:
        return dataset_view(datasets.get(connection, name))


def page(service: Service, window: Window) -> list[tuple[int, dict[str, Any]]]:
    with service.database.read() as connection:
        return [(row.id, dataset_view(row)) for row in datasets.page(connection, window)]


def delete(service: Service, name: str) -> None:
    """Finished clusterings of it keep their results and labels."""

    def remove(connection: Connection) -> None:
        row = datasets.get(connection, name, lock=True)
        if job := jobs.open_on(connection, row.uid):
            raise Conflict(
                f"dataset {quote(name)} is in use by the clustering {quote(job.name)}, which is "
                f"{job.status}; wait for it or cancel it"
            )
        datasets.remove(connection, row)
        chunks.discard(connection, row.uid)

    service.database.write(remove)
