"""Requests that are safe to repeat, repeated until the server answers."""

import logging
import os
import random
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import IO, Any
from urllib.parse import quote, urlencode

from asktell import _codec
from asktell._errors import ApiError, AskTellError, NetworkError
from asktell._wire import Request, Response, Wire

File = str | os.PathLike[str] | IO[bytes]
Query = Mapping[str, Any] | None

log = logging.getLogger("asktell")

# A server that never answered is more likely a wrong address than one that is restarting.
_FIRST_CONTACT_SECONDS = 5.0
_OUTAGE_SECONDS = 600.0
_QUIET_SECONDS = 2.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_TRY_AGAIN = frozenset({408, 429, 502, 503, 504})
_PAGE_SIZE = 1000
# Apart from the global generator, which the user may have seeded for a simulation.
_jitter = random.SystemRandom()


def route(*segments: object) -> str:
    """The path /v1/A/B/..., in which a user's text stays one segment."""
    for segment in segments:
        if segment in ("", ".", ".."):
            raise AskTellError(f"{segment!r} is not a valid name")
    return "/v1/" + "/".join(quote(str(part), safe="", errors="replace") for part in segments)


def new_key() -> str:
    return os.urandom(16).hex()


def is_outage(error: BaseException) -> bool:
    """Whether the same request could succeed later."""
    return isinstance(error, NetworkError) or (
        isinstance(error, ApiError) and error.status in _TRY_AGAIN
    )


class Transport:
    def __init__(
        self, wire: Wire, token: str | None = None, retry_seconds: float | None = None
    ) -> None:
        self.wire = wire
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._token = (token or "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise AskTellError("the token holds a character that no token has")

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query = None,
        writes: bool = True,
        key: str | None = None,
        retry_seconds: float | None = None,
        timeout: float | None = None,
        on_failure: Callable[[], None] | None = None,
    ) -> Any:
        """Send JSON and decode the reply. A POST that `writes` gets an idempotency key.

        `retry_seconds` and `timeout` can shorten the client's. `on_failure` is called after each
        attempt that is worth repeating.
        """
        headers = self._headers((key or new_key()) if writes and method == "POST" else None)
        payload = None
        if body is not None:
            payload = _codec.encode(body)
            headers["Content-Type"] = _codec.JSON
        request = Request(method, _target(path, query), headers, payload, timeout=timeout)
        return self._decode(self._send(request, retry_seconds, on_failure))

    def items(self, path: str, query: Query = None) -> Iterator[Any]:
        """Every item of a list, fetched a page at a time."""
        query = {"limit": _PAGE_SIZE, **(query or {})}
        while True:
            page = self.call("GET", path, query=query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def upload(
        self,
        path: str,
        source: File,
        *,
        query: Query = None,
        content_type: str = "application/octet-stream",
    ) -> Any:
        """POST a file without holding it in memory."""
        with ExitStack() as stack:
            file = _rewindable(source, stack)
            headers = self._headers(new_key())
            headers["Content-Type"] = content_type
            headers["Content-Length"] = str(file.seek(0, os.SEEK_END))
            return self._decode(self._send(Request("POST", _target(path, query), headers, file)))

    def download(self, path: str, destination: File, *, query: Query = None) -> None:
        """GET into a file, which is left untouched unless the whole reply arrives."""
        with ExitStack() as stack:
            spool = stack.enter_context(tempfile.TemporaryFile())
            headers = self._headers(None) | {"Accept": "*/*"}
            self._send(Request("GET", _target(path, query), headers, sink=spool))
            if isinstance(destination, str | os.PathLike):
                destination = stack.enter_context(open(destination, "wb"))
            spool.seek(0)
            shutil.copyfileobj(spool, destination)

    def _headers(self, key: str | None) -> dict[str, str]:
        headers = {"Accept": f"{_codec.BINARY}, {_codec.JSON}"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        if key:
            headers["Idempotency-Key"] = key
        return headers

    def _send(
        self,
        request: Request,
        retry_seconds: float | None = None,
        on_failure: Callable[[], None] | None = None,
    ) -> Response:
        outage = None
        while True:
            try:
                response = self._attempt(request)
            except NetworkError as error:
                failure: AskTellError = NetworkError(f"cannot reach {self.wire.address}: {error}")
                asked_pause = 0.0
            else:
                if response.status < 300:
                    return response
                if outage and request.method == "DELETE" and response.status == 404:
                    return Response(204, {}, b"")  # an earlier attempt did it
                failure = self._refusal(response)
                if response.status not in _TRY_AGAIN:
                    raise failure
                asked_pause = _retry_after(response)
            if on_failure:
                on_failure()
            outage = outage or _Outage(self.patience(retry_seconds))
            outage.pause(failure, asked_pause)

    def _attempt(self, request: Request) -> Response:
        if request.body is not None and not isinstance(request.body, bytes):
            request.body.seek(0)
        if request.sink is not None:
            request.sink.seek(0)
            request.sink.truncate()
        response = self.wire.send(request)
        self._has_answered = True
        return response

    def patience(self, for_this_request: float | None) -> float:
        """The seconds for which a request is repeated."""
        if given := [each for each in (for_this_request, self._retry_seconds) if each is not None]:
            return min(given)
        return _OUTAGE_SECONDS if self._has_answered else _FIRST_CONTACT_SECONDS

    def _decode(self, response: Response) -> Any:
        try:
            return _codec.decode(response.headers.get("content-type", ""), response.body)
        except ValueError:
            raise AskTellError(f"{self.wire.address} does not answer like asktell") from None

    def _refusal(self, response: Response) -> ApiError:
        try:
            detail = str(self._decode(response)["detail"])
        except (AskTellError, KeyError, TypeError):
            detail = f"{self.wire.address} refused the request and gave no reason"
            if location := response.headers.get("location"):
                detail = f"{self.wire.address} redirects to {location}; use the final address"
        if response.status == 401 and not self._token:
            detail = f"{self.wire.address} needs a token: set ASKTELL_TOKEN"
        if self._token and len(self._token) > 7:  # a proxy's error page may echo headers
            detail = detail.replace(self._token, "***")
        return ApiError(response.status, detail)


class _Outage:
    """The pauses between attempts at one request: growing, and jittered to spread a fleet out."""

    def __init__(self, patience: float) -> None:
        self._began = time.monotonic()
        self._patience = patience
        self._pause = _FIRST_PAUSE
        self._announced = patience <= _FIRST_CONTACT_SECONDS

    def pause(self, failure: AskTellError, at_least: float) -> None:
        """Sleep until the next attempt is due, or raise `failure` if time is up."""
        waited = time.monotonic() - self._began
        left = self._patience - waited
        if left <= at_least:
            raise failure
        if waited > _QUIET_SECONDS and not self._announced:
            log.warning("%s; trying again for up to %.0f s", failure, left)
            self._announced = True
        time.sleep(min(left, at_least + self._pause * _jitter.uniform(0.5, 1)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)


def _retry_after(response: Response) -> float:
    seconds = response.headers.get("retry-after", "")
    return float(seconds) if seconds.isdecimal() else 0.0


def _target(path: str, query: Query) -> str:
    given = {name: value for name, value in (query or {}).items() if value is not None}
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


def _rewindable(source: File, stack: ExitStack) -> IO[bytes]:
    """A file that each attempt can read from its start; a pipe is copied to one first."""
    if isinstance(source, str | os.PathLike):
        source = stack.enter_context(open(source, "rb"))  # noqa: SIM115
    if source.seekable() and source.tell() == 0:
        return source
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, spool)
    return spool
