"""Submitting, showing, cancelling and deleting clustering jobs."""

import secrets
import uuid
from typing import Any, Literal

import orjson
from sqlalchemy import Connection

from asktell_service.clustering.features.selection import check_init, select
from asktell_service.clustering.service import Service
from asktell_service.clustering.shapes import ClusteringRequest, Description
from asktell_service.errors import Conflict, NotFound, Unavailable, quote
from asktell_service.records import moment
from asktell_service.store import replays
from asktell_service.store.clustering import chunks, datasets, jobs
from asktell_service.store.clustering.jobs import JobRow
from asktell_service.store.replays import Receipt, Replay
from asktell_service.store.window import Window


def job_view(row: JobRow, result: str | None = None) -> dict[str, Any]:
    return {
        "name": row.name,
        **ClusteringRequest.stored(row.request).model_dump(exclude={"name"}),
        **{field: getattr(row, field) for field in ("status", "stage", "progress", "attempts")},
        "error": row.error,
        "created_at": moment(row.created_at),
        "started_at": moment(row.started_at),
        "finished_at": moment(row.finished_at),
        "result": None if result is None else orjson.Fragment(result),
    }


def submit(service: Service, request: ClusteringRequest, replay: Replay | None) -> Receipt:
    """Queue a job. The same request under the same name is the job that already has it."""
    database, limits = service.database, service.limits
    name = request.name or f"clustering-{secrets.token_hex(5)}"
    with database.read() as connection:
        if (recorded := replays.find(connection, replay)) is not None:
            return recorded
        dataset = datasets.get(connection, request.dataset)
    selection = select(request, Description.model_validate_json(dataset.description), limits)
    if all(column.kind == "number" for column in selection.columns):
        check_init(request, [column.name for column in selection.columns])
    settled = request.model_copy(update={"standardize": selection.standardize})
    text = settled.model_dump_json(exclude={"name"})

    def add(connection: Connection) -> Receipt:
        database.lock(connection, "clustering queue")
        if datasets.get(connection, request.dataset, lock=True).uid != dataset.uid:
            raise NotFound(f"dataset {quote(request.dataset)} was deleted meanwhile")
        if row := jobs.find(connection, name):
            if row.dataset_uid != dataset.uid or not _is_same(row.request, text, request):
                raise Conflict(f"name {quote(name)} is taken by another clustering")
            return job_view(row)
        if jobs.count_open(connection) >= limits.queued_jobs:
            raise Unavailable(
                f"the queue is at its limit of {limits.queued_jobs:,} clustering jobs"
            )
        row = JobRow(0, name, str(uuid.uuid4()), database.now(), dataset.uid, text)
        jobs.add(connection, row)
        return job_view(row)

    return replays.write_once(database, replay, add)


def _is_same(stored: str, text: str, request: ClusteringRequest) -> bool:
    """A stored job that lacks a field was asked for by a request that does not set it."""
    earlier, asked = orjson.loads(stored), orjson.loads(text)
    unset = asked.keys() - earlier.keys() - request.model_fields_set
    settled = ClusteringRequest.stored(stored).model_dump(mode="json")
    return all(settled[field] == asked[field] for field in asked.keys() - unset)


def show(service: Service, name: str) -> dict[str, Any]:
    with service.database.read() as connection:
        row = jobs.get(connection, name)
        return job_view(row, jobs.document(connection, row, "result"))


def finished(
    service: Service, name: str, document: Literal["result", "model", "map"]
) -> tuple[JobRow, str]:
    with service.database.read() as connection:
        job = jobs.get(connection, name)
        if job.status != "succeeded":
            raise Conflict(f"clustering {quote(name)} has no result: its status is {job.status}")
        return job, jobs.document(connection, job, document)


def page(service: Service, window: Window) -> list[tuple[int, dict[str, Any]]]:
    with service.database.read() as connection:
        return [(row.id, job_view(row)) for row in jobs.page(connection, window)]


def cancel(service: Service, name: str, replay: Replay | None) -> Receipt:
    """Its runner finds out when it next renews the lease."""

    def end(connection: Connection) -> Receipt:
        row, now = jobs.get(connection, name, lock=True), service.database.now()
        if row.status in ("succeeded", "failed"):
            raise Conflict(f"clustering {quote(name)} has already {row.status}")
        jobs.change(connection, row, status="cancelled", stage="finished", finished_at=now)
        return job_view(jobs.get(connection, name))

    return replays.write_once(service.database, replay, end)


def delete(service: Service, name: str) -> None:
    def remove(connection: Connection) -> None:
        row = jobs.get(connection, name, lock=True)
        jobs.remove(connection, row)
        if row.status == "succeeded" and row.run:
            chunks.discard(connection, row.run)

    service.database.write(remove)
