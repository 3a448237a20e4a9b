"""One attempt at one request. `HttpWire` crosses a network; `_asgi.AsgiWire` does not."""

import io
import os
import re
from collections.abc import Mapping
from typing import IO, Any, NamedTuple, Protocol

import urllib3
from urllib3.exceptions import HTTPError, LocationParseError, SSLError

from asktell._errors import AskTellError, NetworkError

CHUNK_BYTES = 2**18
_CONNECT_SECONDS = 10.0
_KEPT_CONNECTIONS = 32
# A socket's timeout bounds each whole write, so a slow link needs small ones.
_WRITE_BYTES = 2**14


class Request(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes | IO[bytes] | None = None
    sink: IO[bytes] | None = None  # takes the body of a successful reply, piece by piece
    timeout: float | None = None  # can shorten the wire's


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # found by their lower-case names
    body: bytes


class Wire(Protocol):
    address: str  # safe to show

    def send(self, request: Request) -> Response:
        """Raises NetworkError when another attempt could succeed."""

    def close(self) -> None: ...


class HttpWire:
    """Keeps connections open. Threads may share it, and it survives a fork or a pickle."""

    def __init__(self, url: str, timeout: float) -> None:
        self.address = _checked_url(url)
        self._prefix = urllib3.util.parse_url(self.address).path or ""
        self._timeout = timeout
        self._open_pool()

    def _open_pool(self) -> None:
        self._pool = urllib3.connection_from_url(
            self.address,
            retries=False,
            maxsize=_KEPT_CONNECTIONS,
            blocksize=_WRITE_BYTES,
        )
        self._pool.ConnectionCls = _quick_to_connect(self._pool.ConnectionCls)
        self._process = os.getpid()

    def send(self, request: Request) -> Response:
        if self._process != os.getpid():  # a forked child must not talk on its parent's sockets
            self._open_pool()
        try:
            return self._exchange(request)
        except HTTPError as error:
            if isinstance(error, SSLError) and "CERTIFICATE" in str(error):
                raise AskTellError(f"{self.address} is not trusted: {error}") from None
            raise NetworkError(_root_cause(error)) from None

    def _exchange(self, request: Request) -> Response:
        body, headers = request.body, request.headers
        if isinstance(body, bytes) and len(body) > _WRITE_BYTES:
            headers = {**headers, "Content-Length": str(len(body))}
            body = io.BytesIO(body)
        reply = self._pool.urlopen(
            request.method,
            self._prefix + request.target,
            body=body,
            headers=headers,
            timeout=min(request.timeout or self._timeout, self._timeout),
            redirect=False,  # a redirect could lead the token to another host
            assert_same_host=False,
            preload_content=request.sink is None,
        )
        if request.sink is None or reply.status != 200:
            return Response(reply.status, reply.headers, reply.data)
        with reply:
            for chunk in reply.stream(CHUNK_BYTES):
                request.sink.write(chunk)
        return Response(reply.status, reply.headers, b"")

    def close(self) -> None:
        used = self._pool
        self._open_pool()  # a closed pool refuses all work, while an empty one holds no socket
        used.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return HttpWire, (self.address, self._timeout)


def _quick_to_connect(connection_class: Any) -> Any:
    """urllib3's own connect timeout stays in force while it sends, and would cut long uploads."""

    class Connection(connection_class):
        timeout: float

        def connect(self) -> None:
            silence, self.timeout = self.timeout, min(self.timeout, _CONNECT_SECONDS)
            try:
                super().connect()
            finally:
                self.timeout = silence
            self.sock.settimeout(silence)

    return Connection


def _checked_url(url: str) -> str:
    """Never quotes a faulty URL, since it may hold a secret."""
    url = url.strip()
    try:
        parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
    except LocationParseError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.host:
        raise AskTellError("the server's URL must look like http://HOST:PORT or https://HOST")
    if parts.auth or parts.query or parts.fragment:
        raise AskTellError(
            "the server's URL takes no user, password or query; a token goes in ASKTELL_TOKEN"
        )
    return parts.url.rstrip("/")


def _root_cause(error: BaseException) -> str:
    """Gives "Connection refused" for the three layers of exceptions around it."""
    while (inner := error.__cause__ or error.__context__) and isinstance(error, HTTPError):
        error = inner
    return re.sub(r"^\[\w+ -?\d+\] ", "", str(error)) or type(error).__name__
