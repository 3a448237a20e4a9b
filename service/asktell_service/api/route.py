"""What every route does before its handler runs, and the helpers that handlers share."""

import hashlib
import re
from collections.abc import Callable, Coroutine
from operator import attrgetter
from typing import Any, TypeVar

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from asktell_service.api.access import Need
from asktell_service.api.bodies import header, parse_json, read_body
from asktell_service.api.context import context
from asktell_service.errors import Invalid, NotFound, quote, suggest
from asktell_service.records import Replay
from asktell_service.schema import NAME_PATTERN

Handler = TypeVar("Handler", bound=Callable[..., Any])

JSON_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z
_KEY_LENGTH = 255
_NAME = re.compile(NAME_PATTERN)


def new_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(
        prefix=prefix, tags=[tag], route_class=Route, generate_unique_id_function=attrgetter("name")
    )


def needs(need: Need) -> Callable[[Handler], Handler]:
    """Say who may use a route. Otherwise GET needs a read token, and the rest an admin's."""

    def mark(handler: Handler) -> Handler:
        handler.need = need  # type: ignore[attr-defined]
        return handler

    return mark


class CheckedRequest(Request):
    """A request whose body is read and parsed within the limits, once."""

    content = b""
    parsed: dict[str, Any] | None = None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> dict[str, Any] | None:
        return self.parsed


class Route(APIRoute):
    """Checks the caller, then reads the body that the handler declares, within the limits."""

    @property
    def need(self) -> Need:
        return getattr(self.endpoint, "need", "read" if self.methods == {"GET"} else "admin")

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_then_handle(request: Request) -> Response:
            checked = CheckedRequest(request.scope, request.receive)
            await self.check(checked)
            return await handle(checked)

        return check_then_handle

    async def check(self, request: CheckedRequest) -> None:
        app, need = context(request), self.need
        request.scope["caller"] = await app.gate.admit(request, need)
        name = request.path_params.get("name")
        if name is not None and not _NAME.fullmatch(name):
            raise NotFound(f"nothing is named {quote(name)}, which is not a valid name")
        if request.scope["query_string"] and need != "nothing":
            self._refuse_unknown_query(request)
        if self.body_field is not None:
            request.content = await read_body(request, app.settings.limits)
            if request.content:
                request.parsed = parse_json(request, request.content, app.settings.limits)

    def _refuse_unknown_query(self, request: Request) -> None:
        known = [
            name
            for field in self.dependant.query_params  # each a parameter, or a model of several
            for name in getattr(field.field_info.annotation, "model_fields", [field.alias])
        ]
        for name in request.query_params:
            if name not in known:
                raise Invalid(f"unknown query parameter {quote(name)}{suggest(name, known)}")


def replay_of(request: Request, content: bytes | None = None) -> Replay | None:
    """The request's Idempotency-Key, if any. `content` stands for a body that the route read."""
    key = header(request, b"idempotency-key")
    if key is None:
        return None
    if not 0 < len(key) <= _KEY_LENGTH:
        raise Invalid(f"the header Idempotency-Key takes 1 to {_KEY_LENGTH} characters")
    scope = request.scope
    if content is None:
        content = getattr(request, "content", b"")
    owner = f"{scope['caller'].digest} {scope['path']} {key}".encode()
    return Replay(_digest(owner), _digest(scope["query_string"] + b" " + content))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:20]


def reply(content: Any, status: int = 200) -> Response:
    """Handlers return this, which is quicker than FastAPI's encoder and knows NumPy arrays."""
    return Response(
        orjson.dumps(content, option=JSON_OPTIONS), status, media_type="application/json"
    )
