"""The route that lists a session's front."""

from typing import Annotated

from fastapi import Query, Request, Response

from asktell_service.api import paging
from asktell_service.api.context import context
from asktell_service.api.route import needs, new_router
from asktell_service.sessions.best import best_as_front
from asktell_service.sessions.front import Front, FrontTrial

router = new_router("trials", "/v1/sessions/{name}")


@router.get("/front", response_model=paging.Page[FrontTrial])
@needs("read or work")
def read_front(
    request: Request,
    name: str,
    limit: paging.Limit = 100,
    cursor: paging.Cursor = None,
    thinned: Annotated[
        bool, Query(description="One page, of trials from all along the front.")
    ] = False,
) -> Response:
    """The feasible trials that no other beats: as good in every objective, and better in one."""
    after = paging.after(cursor)
    with context(request).sessions.read(name) as session:
        size = session.page_size(limit)
        if not Front.is_kept(session):
            found = [each for each in best_as_front(session) if each["id"] > after]
        elif thinned:
            front = Front(session)
            found = front.shown(front.spread(size))
        else:
            found = Front(session).page(after, size + 1)
    return paging.page([(trial["id"], trial) for trial in found], size)
