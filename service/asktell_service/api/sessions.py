"""Routes that create, read, change, fork and delete sessions."""

from typing import Annotated

from fastapi import Query, Request, Response

from asktell_service.api import paging
from asktell_service.api.access import require_session
from asktell_service.api.context import context
from asktell_service.api.route import needs, new_router, replay_of, reply
from asktell_service.errors import Forbidden, NotFound, quote
from asktell_service.sessions import lifecycle
from asktell_service.sessions.best import Best, best
from asktell_service.sessions.best_of_front import best_of_front
from asktell_service.sessions.commands.status import Patch
from asktell_service.sessions.definition import Definition, Fork
from asktell_service.sessions.fork import fork
from asktell_service.sessions.replies import SessionReply, session_reply

router = new_router("sessions")


@router.post(
    "/sessions",
    status_code=201,
    response_model=SessionReply,
    responses={200: {"model": SessionReply, "description": "It already existed."}},
)
@needs("work")
def create_session(request: Request, given: Definition) -> Response:
    """Create a session, or join the one of this name if no field that was sent differs."""
    engine, caller = context(request).sessions, request.scope["caller"]
    if caller.role != "worker":
        receipt = lifecycle.create(engine, given, replay_of(request))
        return reply(receipt["session"], 201 if receipt["created"] else 200)
    require_session(caller, given.name)
    try:
        with engine.read(given.name or "") as session:
            return reply(lifecycle.join(session.row, session.setup, given)["session"])
    except NotFound:
        raise Forbidden(f"a worker token may not create the session {quote(given.name)}") from None


@router.get("/sessions", response_model=paging.Page[SessionReply])
def list_sessions(request: Request, listing: paging.Listing) -> Response:
    """Sessions, in the order of their creation."""
    return paging.page(lifecycle.page(context(request).sessions, listing.window()), listing.limit)


@router.get("/sessions/{name}", response_model=SessionReply)
@needs("read or work")
def read_session(request: Request, name: str) -> Response:
    """A session's definition, status and counts."""
    with context(request).sessions.read(name) as session:
        return reply(session_reply(session.row, session.setup.fields))


@router.patch("/sessions/{name}", response_model=SessionReply)
def change_session(request: Request, name: str, changes: Patch) -> Response:
    """Pause, resume or stop a session, or change its budget, target or lease."""
    return reply(context(request).sessions.submit(name, changes, replay_of(request)).result())


@router.delete("/sessions/{name}", status_code=204)
def delete_session(request: Request, name: str) -> None:
    """Remove a session and all its trials."""
    lifecycle.delete(context(request).sessions, name)


@router.post("/sessions/{name}/fork", status_code=201, response_model=SessionReply)
def fork_session(request: Request, name: str, changes: Fork | None = None) -> Response:
    """A new session that starts from what this one learned."""
    receipt = fork(context(request).sessions, name, changes or Fork(), replay_of(request))
    return reply(receipt["session"], 201)


@router.get("/sessions/{name}/best", response_model=Best)
@needs("read or work")
def read_best(
    request: Request,
    name: str,
    where: Annotated[
        list[str] | None, Query(description="With several objectives: such as `frame_ms<=16`.")
    ] = None,
) -> Response:
    """The best trial seen, and the parameters to ship."""
    with context(request).sessions.read(name) as session:
        if where or session.setup.objective.count > 1:
            return reply(best_of_front(session, where or []))
        return reply(best(session))
