"""Routes that start and follow clustering jobs, and read their results."""

from typing import Annotated, Literal

from fastapi import Path, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from asktell_service.api import paging
from asktell_service.api.context import context
from asktell_service.api.route import needs, new_router, replay_of, reply
from asktell_service.clustering.jobs import queue
from asktell_service.clustering.service import Service
from asktell_service.clustering.shapes import (
    Clustering,
    ClusteringRequest,
    Map,
    Member,
    Prediction,
    PredictRequest,
)

router = new_router("clusterings")


class Labels(BaseModel):
    labels: list[int] = Field(description="One for each row of the dataset; −1 for a dropped one.")


def _service(request: Request) -> Service:
    return context(request).jobs.service


@router.post("/clusterings", status_code=202, response_model=Clustering)
def create_clustering(request: Request, given: ClusteringRequest) -> Response:
    """Queue a K-means job on a dataset."""
    job = queue.submit(_service(request), given, replay_of(request))
    context(request).jobs.wake()
    return reply(job, 202)


@router.get("/clusterings", response_model=paging.Page[Clustering])
def list_clusterings(request: Request, listing: paging.Listing) -> Response:
    """Clusterings without their results, oldest first by default."""
    return paging.page(queue.page(_service(request), listing.window()), listing.limit)


@router.get("/clusterings/{name}", response_model=Clustering)
def read_clustering(request: Request, name: str) -> Response:
    """A job's progress, and its result once it has succeeded."""
    job = queue.show(_service(request), name)
    if job["finished_at"] is None:
        context(request).jobs.wake()
    return reply(job)


@router.delete("/clusterings/{name}", status_code=204)
def delete_clustering(request: Request, name: str) -> None:
    """Remove a clustering and its labels, stopping it if it is running."""
    queue.delete(_service(request), name)
    context(request).jobs.wake()  # to sweep the labels away


@router.post("/clusterings/{name}/cancel", response_model=Clustering)
def cancel_clustering(request: Request, name: str) -> Response:
    """Stop a job that is queued or running."""
    return reply(queue.cancel(_service(request), name, replay_of(request)))


@router.get(
    "/clusterings/{name}/labels",
    response_model=Labels,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def read_labels(request: Request, name: str, format: Literal["json", "csv"] = "json") -> Response:
    """Each row's cluster. As CSV, beside the row's id or else its number."""
    from asktell_service.clustering.jobs.labels import Labels as StoredLabels  # loads PyArrow

    labels = StoredLabels(_service(request), name)
    if format == "json":
        return StreamingResponse(labels.as_json(), media_type="application/json")
    headers = {"Content-Disposition": f'attachment; filename="{name}-labels.csv"'}
    return StreamingResponse(labels.as_csv(), media_type="text/csv", headers=headers)


@router.get("/clusterings/{name}/clusters/{cluster}/rows", response_model=paging.Page[Member])
def list_cluster_rows(
    request: Request,
    name: str,
    cluster: Annotated[int, Path(ge=0, le=2**31)],
    limit: paging.Limit = 100,
    cursor: paging.Cursor = None,
) -> Response:
    """A cluster's rows in the dataset's order, with their values while the dataset exists."""
    from asktell_service.clustering.jobs.labels import Labels as StoredLabels

    labels = StoredLabels(_service(request), name)
    members = labels.members(cluster, paging.after(cursor), limit + 1)
    return paging.page([(member["row"] + 1, member) for member in members], limit)


@router.get("/clusterings/{name}/map", response_model=Map)
def read_map(request: Request, name: str) -> Response:
    """Up to 2,000 rows and the centres on a plane, for drawing."""
    _, text = queue.finished(_service(request), name, "map")
    return Response(text, media_type="application/json")


@router.post("/clusterings/{name}/predict", response_model=Prediction)
@needs("read")
def predict(request: Request, name: str, given: PredictRequest) -> Response:
    """Place new rows, as objects or as lists in the order of the columns."""
    from asktell_service.clustering.results.predict import Predictor

    service = _service(request)
    predictor = Predictor.model_validate_json(queue.finished(service, name, "model")[1])
    return reply(predictor.predict(given.rows, service.limits))
