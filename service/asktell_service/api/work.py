"""The workers' routes: ask, tell and heartbeat."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import Request, Response
from pydantic import ConfigDict, Field

from asktell_service.api import binary, replies
from asktell_service.api.context import context
from asktell_service.api.observe import RESULTS
from asktell_service.api.route import needs, new_router, replay_of, reply
from asktell_service.errors import Invalid
from asktell_service.schema import STORABLE, Model, Natural, Positive
from asktell_service.sessions.ask import Count, ask, with_params
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.leases import heartbeat
from asktell_service.sessions.service import Change
from asktell_service.sessions.tell import Result, tell
from asktell_service.store.replays import Receipt

router = new_router("work", "/v1/sessions/{name}")

_ALSO_BINARY: dict[int | str, dict[str, Any]] = {200: {"content": {binary.MEDIA_TYPE: {}}}}


class _FromWorker(Model):
    worker: Annotated[str, Field(max_length=200), STORABLE] | None = Field(
        default=None, description="A name to show beside the trials."
    )
    uid: str | None = Field(default=None, description="409 if the session's is another.")


class Ask(_FromWorker):
    model_config = ConfigDict(json_schema_extra={"examples": [{"count": 1, "worker": "eu-3"}]})

    count: Positive | Literal["generation"] = 1


class Tell(_FromWorker):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"results": [{"trial": 1, "value": 0.031}], "ask": 1}]}
    )

    results: list[Result]
    ask: Natural | Literal["generation"] | None = Field(
        default=None, description="Also ask for this many trials."
    )


class Heartbeat(_FromWorker):
    model_config = ConfigDict(json_schema_extra={"examples": [{"trials": [1]}]})

    trials: list[Natural]


@router.post("/ask", response_model=replies.Asked, responses=_ALSO_BINARY)
@needs("work")
async def ask_trials(request: Request, name: str, body: Ask | None = None) -> Response:
    """Lease trials. It never waits for another worker."""
    asked = body or Ask()

    def operation(draft: Draft) -> Receipt:
        draft.check_uid(asked.uid)
        return ask(draft, asked.count, asked.worker)

    return _with_trials(request, await _run(request, name, operation, _size(asked.count)))


@router.post("/tell", response_model=replies.Told, responses=_ALSO_BINARY)
@needs("work")
async def tell_results(request: Request, name: str, body: Tell) -> Response:
    """Report results, all or none. They are on disk before the reply."""
    count = body.ask or 0

    def operation(draft: Draft) -> Receipt:
        draft.check_uid(body.uid)
        return tell(draft, body.results) | ask(draft, count, body.worker)

    told = await _run(request, name, operation, len(body.results) + _size(count))
    RESULTS.inc(told["accepted"])
    return _with_trials(request, told)


@router.post("/heartbeat", response_model=replies.Renewed)
@needs("work")
async def renew_leases(request: Request, name: str, body: Heartbeat) -> Response:
    """Renew the leases of trials that are still running."""
    service = context(request).sessions
    if len(body.trials) > service.limits.count:
        raise Invalid(f"trials has more than {service.limits.count} items (ASKTELL_MAX_COUNT)")

    def operation(draft: Draft) -> Receipt:
        draft.check_uid(body.uid)
        return heartbeat(draft, body.trials)

    change = Change(name, operation, replay_of(request), len(body.trials))
    return reply(await asyncio.wrap_future(service.submit(change)))


async def _run(
    request: Request, name: str, operation: Callable[[Draft], Receipt], trials: int
) -> Receipt:
    change = Change(name, operation, replay_of(request), trials, with_params)
    return await asyncio.wrap_future(context(request).sessions.submit(change))


def _size(count: Count) -> int:
    return 20 if count == "generation" else count


def _with_trials(request: Request, content: Receipt) -> Response:
    wants_binary = binary.MEDIA_TYPE in request.headers.get("accept", "")
    if wants_binary and binary.has_large_array(content["trials"][:1]):
        return Response(binary.encode(content), media_type=binary.MEDIA_TYPE)
    return reply(content)
