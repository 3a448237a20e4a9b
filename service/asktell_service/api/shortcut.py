"""Takes the workers' requests straight to their handlers.

FastAPI's layers, router and dependency solver cost as much as an ask's own work. The routes stay
declared there, for the schema and for every request that does not match here.
"""

from collections.abc import Sequence
from typing import Any, get_type_hints

from fastapi import Request, Response
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from asktell_service.api.problems import cut_short, problem
from asktell_service.api.route import Route
from asktell_service.errors import Invalid, Refusal
from asktell_service.schema import describe


class Shortcut:
    """For POST routes whose handlers take `request`, the path's parameters and `body`."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._routes = {
            route.path.rpartition("/")[2]: (
                route,
                TypeAdapter(get_type_hints(route.endpoint)["body"]),
            )
            for route in routes
            if isinstance(route, Route)
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (
            found := self._routes.get(scope["path"].rpartition("/")[2])
        ):
            route, model = found
            if match := route.path_regex.fullmatch(scope["path"]):
                scope["route"], scope["path_params"] = route, match.groupdict()
                response = await _answer(route, model, Request(scope, receive))
                return await response(scope, receive, send)
        await self._app(scope, receive, send)


async def _answer(route: Route, model: TypeAdapter[Any], request: Request) -> Response:
    try:
        given = await route.check(request)
        try:
            body = model.validate_python(given)
        except ValidationError as error:
            raise Invalid(describe(error.errors(), given)) from None
        return await route.endpoint(request, body=body, **request.path_params)
    except Refusal as error:
        return problem(error.status, str(error))
    except ClientDisconnect:
        return cut_short()
