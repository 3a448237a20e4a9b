"""The outermost layer: request ids, logs, metrics, and turning work away under overload."""

import functools
import logging
import random
import re
import time

from prometheus_client import Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asktell_service.api.problems import problem
from asktell_service.logs import request_id

RESULTS = Counter("asktell_results", "Results and skips that replies to tell called accepted.")
_REQUESTS = Counter("asktell_requests", "Requests answered.", ["route", "status"])
_SECONDS = Histogram(
    "asktell_request_seconds",
    "Time to answer a request.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
)
_ACTIVE = Gauge("asktell_requests_active", "Requests under way.", multiprocess_mode="livesum")
_USABLE_ID = re.compile(rb"[\w.:-]{1,100}")
_ids = random.Random()

log = logging.getLogger("asktell.requests")


class Observer:
    def __init__(self, app: ASGIApp, most_requests: int) -> None:
        self._app = app
        self._most = most_requests
        self._active = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        identifier, started, status = _identify(scope), time.perf_counter(), 0
        request_id.set(identifier)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identifier.encode())]
            await send(message)

        self._active += 1
        _ACTIVE.set(self._active)
        try:
            if self._active > self._most and scope["path"] != "/healthz":
                detail = f"the server is busy with {self._most} requests (ASKTELL_MAX_REQUESTS)"
                await problem(503, detail)(scope, receive, send_with_id)
            else:
                await self._app(scope, receive, send_with_id)
        except Exception:
            log.exception("A request failed")
            if status:
                raise  # the server then breaks the connection, so a cut download shows as one
            detail = f"the server failed; its log has the cause under request id {identifier}"
            await problem(500, detail)(scope, receive, send_with_id)
        finally:
            self._active -= 1
            _ACTIVE.set(self._active)
            _record(scope, status, time.perf_counter() - started)


def _identify(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return value.decode()
    return _ids.randbytes(8).hex()


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labelled by the route's name, never by the path, so that users cannot add series.
    count, duration = _series(getattr(scope.get("route"), "name", "none"), status)
    count.inc()
    duration.observe(seconds)
    fields = {"method": scope["method"], "path": scope["path"][:300], "status": status}
    fields["milliseconds"] = round(seconds * 1000, 2)
    routine = status < 400 and scope["path"] in ("/healthz", "/readyz", "/metrics")
    log.log(logging.DEBUG if routine else logging.INFO, "request", extra={"fields": fields})


@functools.cache
def _series(route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, status), _SECONDS.labels(route)
