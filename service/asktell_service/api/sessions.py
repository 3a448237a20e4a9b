"""Routes that create, read, change, fork and delete sessions."""

from fastapi import Request, Response

from asktell_service.api import paging, replies
from asktell_service.api.access import require_session
from asktell_service.api.context import context
from asktell_service.api.route import needs, new_router, replay_of, reply
from asktell_service.errors import Forbidden, NotFound, quote
from asktell_service.sessions import lifecycle, status
from asktell_service.sessions.best import best
from asktell_service.sessions.definition import Definition, Fork, Patch
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.fork import fork
from asktell_service.sessions.service import Change
from asktell_service.sessions.views import session_view
from asktell_service.store.replays import Receipt

router = new_router("sessions")


@router.post(
    "/sessions",
    status_code=201,
    response_model=replies.Session,
    responses={200: {"model": replies.Session, "description": "It already existed."}},
)
@needs("work")
def create_session(request: Request, given: Definition) -> Response:
    """Create a session, or join the one of this name if no field that was sent differs."""
    service, caller = context(request).sessions, request.scope["caller"]
    if caller.role != "worker":
        receipt = lifecycle.create(service, given, replay_of(request))
        return reply(receipt["session"], 201 if receipt["created"] else 200)
    require_session(caller, given.name)
    try:
        return reply(service.view(given.name or "", lambda d: lifecycle.join(d, given))["session"])
    except NotFound:
        raise Forbidden(f"a worker token may not create the session {quote(given.name)}") from None


@router.get("/sessions", response_model=paging.Page[replies.Session])
def list_sessions(
    request: Request, limit: paging.Limit = 100, cursor: paging.Cursor = None
) -> Response:
    """Sessions, oldest first."""
    found = lifecycle.page(context(request).sessions, paging.after(cursor), limit + 1)
    return paging.page(found, limit)


@router.get("/sessions/{name}", response_model=replies.Session)
@needs("read or work")
def read_session(request: Request, name: str) -> Response:
    """A session's definition, status and counts."""
    return reply(context(request).sessions.view(name, _view))


@router.patch("/sessions/{name}", response_model=replies.Session)
def change_session(request: Request, name: str, changes: Patch) -> Response:
    """Pause, resume or stop a session, or change its budget, target or lease."""

    def operation(draft: Draft) -> Receipt:
        status.patch(draft, changes)
        return _view(draft)

    return reply(context(request).sessions.submit(Change(name, operation)).result())


@router.delete("/sessions/{name}", status_code=204)
def delete_session(request: Request, name: str) -> None:
    """Remove a session and all its trials."""
    lifecycle.delete(context(request).sessions, name)


@router.post("/sessions/{name}/fork", status_code=201, response_model=replies.Session)
def fork_session(request: Request, name: str, changes: Fork | None = None) -> Response:
    """A new session that starts from what this one learned."""
    receipt = fork(context(request).sessions, name, changes or Fork(), replay_of(request))
    return reply(receipt["session"], 201)


@router.get("/sessions/{name}/best", response_model=replies.Best)
@needs("read or work")
def read_best(request: Request, name: str) -> Response:
    """The best trial seen, and the parameters to ship."""
    return reply(context(request).sessions.view(name, best))


def _view(draft: Draft) -> Receipt:
    return session_view(draft.row, draft.setup.fields)
