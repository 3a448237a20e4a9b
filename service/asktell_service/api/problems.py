"""Every error leaves the server as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from asktell_service.errors import Refusal, quote
from asktell_service.schema import describe, storable

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    type: str = Field(examples=["about:blank"])
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=["there is no session named 'boss-fight'"])


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body = orjson.dumps(document | {"detail": storable(detail)})
    return Response(body, status, _HEADERS.get(status, {}) | dict(headers or {}), MEDIA_TYPE)


def cut_short() -> Response:
    return problem(400, "the connection closed before the body had arrived")


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, error: Refusal) -> Response:
        return problem(error.status, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        errors = error.errors()
        source = errors[0]["loc"][0]
        given = error.body if source == "body" else {**request.query_params, **request.path_params}
        inside = [{**each, "loc": each["loc"][1:]} for each in errors if each["loc"][0] == source]
        return problem(422, describe(inside, given))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        path = quote(request.scope["path"], 150)
        details = {404: f"there is no route {path}", 405: f"{path} does not take {request.method}"}
        return problem(
            error.status_code, details.get(error.status_code, error.detail), error.headers
        )

    @app.exception_handler(ClientDisconnect)
    async def disconnected(_: Request, __: ClientDisconnect) -> Response:
        return cut_short()
