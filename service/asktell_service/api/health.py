"""Routes about the server itself, mostly for load balancers and monitoring."""

import os
from typing import Literal

import prometheus_client
from fastapi import Request, Response
from prometheus_client.multiprocess import MultiProcessCollector
from pydantic import BaseModel

from asktell_service.api.context import context
from asktell_service.api.route import needs, new_router
from asktell_service.errors import Unavailable
from asktell_service.store.tokens import Role

router = new_router("operations", prefix="")


class Caller(BaseModel):
    role: Role


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
@needs("nothing")
async def alive() -> Health:
    """The process is running."""
    return Health()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
@needs("nothing")
async def ready(request: Request) -> Health:
    """The database takes writes, and the optimizers' kernels are compiled."""
    app = context(request)
    await request.app.state.database_check.within(app.database.timeout / 2)
    if not app.kernels_ready.is_set():
        raise Unavailable("the kernels are still compiling")
    return Health()


@router.get("/v1/caller")
@needs("read or work")
async def caller(request: Request) -> Caller:
    """What the caller's token may do. Where no token is needed, the role is `admin`."""
    return Caller(role=request.scope["caller"].role)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics() -> Response:
    """Prometheus metrics, summed over this server's processes."""
    registry = prometheus_client.REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry := prometheus_client.CollectorRegistry())
    text = prometheus_client.generate_latest(registry)
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)
