"""The workers' routes: ask, tell, heartbeat and report.

`Workers` serves them, ahead of FastAPI, whose layers cost as much as an ask's own work. The
router here is not mounted: it gives them their checks and their place in the schema.
"""

from typing import Any, get_type_hints

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from asktell_service.api import binary
from asktell_service.api.bodies import header
from asktell_service.api.context import context
from asktell_service.api.observe import RESULTS
from asktell_service.api.problems import cut_short, problem
from asktell_service.api.route import CheckedRequest, Route, needs, new_router, replay_of, reply
from asktell_service.errors import Refusal, quote
from asktell_service.records import Receipt
from asktell_service.schema import validate
from asktell_service.sessions.commands.ask import Ask
from asktell_service.sessions.commands.tell import Tell
from asktell_service.sessions.heartbeats import Heartbeat, Renewed
from asktell_service.sessions.replies import Asked, Told
from asktell_service.sessions.reports import Reported, Reports

_PREFIX = "/v1/sessions/"
_ALSO_BINARY: dict[int | str, dict[str, Any]] = {200: {"content": {binary.MEDIA_TYPE: {}}}}

router = new_router("work", _PREFIX + "{name}")


@router.post("/ask", response_model=Asked, responses=_ALSO_BINARY)
@needs("work")
async def ask_trials(request: Request, name: str, body: Ask = Ask()) -> Response:  # noqa: B008
    """Lease trials. It never waits for another worker."""
    asked = await context(request).sessions.apply(name, body, replay_of(request))
    return _with_trials(request, asked)


@router.post("/tell", response_model=Told, responses=_ALSO_BINARY)
@needs("work")
async def tell_results(request: Request, name: str, body: Tell) -> Response:
    """Report results, all or none. They are on disk before the reply."""
    told = await context(request).sessions.apply(name, body, replay_of(request))
    RESULTS.inc(told["accepted"])
    return _with_trials(request, told)


@router.post("/heartbeat", response_model=Renewed)
@needs("work")
async def renew_leases(request: Request, name: str, body: Heartbeat) -> Response:
    """Renew the leases of trials that are still running."""
    return reply(await context(request).sessions.renew(name, body, replay_of(request)))


@router.post("/report", response_model=Reported)
@needs("work")
async def report_progress(request: Request, name: str, body: Reports) -> Response:
    """Report on running trials, all or none, and renew their leases. A repeat changes nothing."""
    return reply(await context(request).sessions.report(name, body))


def _with_trials(request: Request, content: Receipt) -> Response:
    trials, accepted = content["trials"], header(request, b"accept") or ""
    if trials and binary.MEDIA_TYPE in accepted and binary.has_large_array(trials[0]["params"]):
        return Response(binary.encode(content), media_type=binary.MEDIA_TYPE)
    return reply(content)


class Workers:
    """Answers the routes above, and passes every other request on."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._routes = {
            route.path.rpartition("/")[2]: (route, get_type_hints(route.endpoint)["body"])
            for route in router.routes
            if isinstance(route, Route)
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        name, _, action = path.removeprefix(_PREFIX).partition("/")
        if not (path.startswith(_PREFIX) and action in self._routes):
            return await self._app(scope, receive, send)
        route, model = self._routes[action]
        scope["route"], scope["path_params"] = route, {"name": name}
        request = CheckedRequest(scope, receive)
        try:
            if request.method != "POST":
                detail = f"{quote(path, 150)} does not take {request.method}"
                response = problem(405, detail, {"Allow": "POST"})
            else:
                await route.check(request)
                response = await route.endpoint(
                    request, name, validate(model, request.parsed or {})
                )
        except Refusal as error:
            response = problem(error.status, str(error))
        except ClientDisconnect:
            response = cut_short()
        await response(scope, receive, send)
