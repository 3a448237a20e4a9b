"""Routes that upload, read and delete datasets."""

import contextlib
import re
from collections.abc import AsyncIterator
from typing import IO, Annotated, Any

from anyio import to_thread
from fastapi import Query, Request, Response
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from asktell_service.api import paging
from asktell_service.api.bodies import media_type
from asktell_service.api.context import context
from asktell_service.api.route import new_router, replay_of, reply
from asktell_service.api.uploads import spooled, within_limit
from asktell_service.clustering.datasets import catalog
from asktell_service.clustering.shapes import Dataset, Upload
from asktell_service.errors import Invalid, Unavailable
from asktell_service.schema import validate
from asktell_service.store.replays import Receipt

router = new_router("datasets")

_ONE_LINE = re.compile(rb"[^\0\r\n\[{]+")  # of text that is not JSON
_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "text/csv": {"schema": {"type": "string", "examples": ["kills,deaths\n3,1\n0,4\n"]}},
    "application/octet-stream": {"schema": _FILE},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
}


@router.post(
    "/datasets",
    status_code=201,
    response_model=Dataset,
    responses={200: {"model": Dataset, "description": "The same file already had this name."}},
    openapi_extra={"requestBody": {"content": _BODY}},
)
async def create_dataset(request: Request, given: Annotated[Upload, Query()]) -> Response:
    """Upload CSV, XLSX, JSON rows, NPY or Parquet, gzipped or not, as the body or in a form."""
    try:
        async with _received(request) as (file, fields):
            given = validate(Upload, given.model_dump() | fields)
            limiter = context(request).upload_threads
            receipt = await to_thread.run_sync(_create, request, given, file, limiter=limiter)
    except OSError as error:
        raise Unavailable(f"the server could not hold the upload: {error.strerror}") from None
    return reply(receipt["dataset"], 201 if receipt["created"] else 200)


def _create(request: Request, given: Upload, file: IO[bytes]) -> Receipt:
    from asktell_service.clustering.datasets import uploads  # PyArrow is slow to import

    service, replay = context(request).jobs.service, replay_of(request, b"")
    file.seek(0)
    head = file.read(2**16)
    if given.path is not None:
        if head:
            raise Invalid("path: send a path or a file, not both")
        return uploads.register(service, given.name, given.path, replay)
    if media_type(request) == "application/x-www-form-urlencoded" and _ONE_LINE.fullmatch(head):
        raise Invalid(
            "the file arrived as one line; curl -d drops line ends, --data-binary does not"
        )
    return uploads.upload(service, given.name, file, given, replay, given.file_name)


@contextlib.asynccontextmanager
async def _received(request: Request) -> AsyncIterator[tuple[IO[bytes], dict[str, Any]]]:
    """The file, and a form's other fields."""
    if media_type(request) != "multipart/form-data":
        async with spooled(request) as file:
            yield file, {}
        return
    parser = MultiPartParser(request.headers, within_limit(request), max_files=1, max_fields=100)
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise Invalid(f"the form cannot be read: {getattr(error, 'message', error)}") from None
    try:
        files = [part.file for _, part in form.multi_items() if isinstance(part, UploadFile)]
        if not files:
            raise Invalid("the form has no file; with curl, send it as -F file=@NAME")
        fields = {
            name: form.getlist(name) if name in ("text", "na") else value
            for name, value in form.items()
            if isinstance(value, str) and value
        }
        yield files[0], fields
    finally:
        await form.close()


@router.get("/datasets", response_model=paging.Page[Dataset])
def list_datasets(request: Request, listing: paging.Listing) -> Response:
    """Datasets, oldest first by default."""
    return paging.page(catalog.page(context(request).jobs.service, listing.window()), listing.limit)


@router.get("/datasets/{name}", response_model=Dataset)
def read_dataset(request: Request, name: str) -> Response:
    """A dataset's size and columns."""
    return reply(catalog.show(context(request).jobs.service, name))


@router.delete("/datasets/{name}", status_code=204)
def delete_dataset(request: Request, name: str) -> None:
    """Remove a dataset that no open job uses. Finished clusterings keep their results."""
    runner = context(request).jobs
    catalog.delete(runner.service, name)
    runner.wake()  # to sweep its chunks away
