"""Routes that move a whole session between servers."""

import tempfile
from collections.abc import Iterator
from typing import IO, Annotated

from anyio import to_thread
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from asktell_service.api.context import context
from asktell_service.api.route import new_router, replay_of, reply
from asktell_service.api.uploads import spooled
from asktell_service.errors import Unavailable
from asktell_service.records import Receipt
from asktell_service.schema import NAME_PATTERN
from asktell_service.sessions.replies import SessionReply
from asktell_service.transfer.export_format import verify
from asktell_service.transfer.exports import export_session, import_session

router = new_router("exports")

_MEDIA_TYPE = "application/gzip"
_FILE = {"schema": {"type": "string", "format": "binary"}}
_NewName = Annotated[
    str | None, Query(pattern=NAME_PATTERN, description="In place of the name in the file.")
]


@router.get(
    "/sessions/{name}/export",
    response_class=Response,
    responses={200: {"content": {_MEDIA_TYPE: _FILE}}},
)
def export_file(request: Request, name: str) -> Response:
    """The session's definition, state and trials, in one versioned file."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    try:
        export_session(context(request).sessions, name, file)
    except BaseException as error:
        file.close()
        if isinstance(error, OSError):
            raise Unavailable(f"the server could not hold the export: {error.strerror}") from None
        raise
    headers = {
        "Content-Disposition": f'attachment; filename="{name}.jsonl.gz"',
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(_pieces(file), media_type=_MEDIA_TYPE, headers=headers)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")


@router.post(
    "/imports",
    status_code=201,
    response_model=SessionReply,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": _FILE}}},
)
async def import_file(request: Request, name: _NewName = None) -> Response:
    """Create a session from an export. It goes on exactly where it was."""
    app = context(request)

    def load(file: IO[bytes]) -> Receipt:
        checksum = verify(file, app.settings.limits)
        return import_session(app.sessions, file, name, replay_of(request, checksum))

    try:
        async with spooled(request) as file:
            return reply(await to_thread.run_sync(load, file, limiter=app.upload_threads), 201)
    except OSError as error:
        raise Unavailable(f"the server could not hold the upload: {error.strerror}") from None
