"""The server's ASGI app inside this process: the same requests, with no socket."""

import asyncio
import atexit
import io
import os
import threading
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any, TypeVar
from urllib.parse import unquote

from asktell._errors import AskTellError
from asktell._wire import CHUNK_BYTES, Request, Response

T = TypeVar("T")


class AsgiWire:
    """Runs a Starlette app, lifespan included, on an event loop in a thread of its own."""

    def __init__(self, app: Any, address: str) -> None:
        self.address = address
        self._app = app
        self._process = os.getpid()
        self._lifespan = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="asktell-local", daemon=True
        )
        self._thread.start()
        self._open = True
        atexit.register(self.close)
        try:
            starting = self._lifespan.enter_async_context(app.router.lifespan_context(app))
            self._state = self._run(starting) or {}
        except BaseException:
            self.close()
            raise

    def send(self, request: Request) -> Response:
        if not self._open or self._process != os.getpid():
            raise AskTellError(f"{self.address} is not open in this process; call asktell.local")
        return self._run(_Call(request).through(self._app, self._state))

    def close(self) -> None:
        if not self._open or self._process != os.getpid():
            return
        self._open = False
        atexit.unregister(self.close)
        self._run(self._lifespan.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a client from asktell.local cannot be sent to another process")


class _Call:
    """The two ASGI channels of one request."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._headers = {"host": "localhost", **request.headers}
        body = request.body or b""
        if isinstance(body, bytes):
            self._headers["Content-Length"] = str(len(body))
            body = io.BytesIO(body)
        self._source = body
        self._all_read = False
        self._answered = asyncio.Event()
        self._start: dict[str, Any] = {}
        self._reply = io.BytesIO()

    async def through(self, app: Any, state: dict[str, Any]) -> Response:
        path, _, query = self._request.target.partition("?")
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "scheme": "http",
            "method": self._request.method,
            "root_path": "",
            "path": unquote(path),
            "raw_path": path.encode(),
            "query_string": query.encode(),
            "headers": [(k.lower().encode(), v.encode()) for k, v in self._headers.items()],
            "client": None,
            "server": None,
            "state": dict(state),
        }
        await app(scope, self._receive, self._send)
        headers = {name.decode(): value.decode("latin-1") for name, value in self._start["headers"]}
        return Response(self._start["status"], headers, self._reply.getvalue())

    async def _receive(self) -> dict[str, Any]:
        if self._all_read:
            await self._answered.wait()
            return {"type": "http.disconnect"}
        chunk = self._source.read(CHUNK_BYTES)
        self._all_read = not chunk
        return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

    async def _send(self, message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        sink = self._request.sink
        if sink is None or self._start["status"] != 200:
            sink = self._reply
        sink.write(message.get("body", b""))
        if not message.get("more_body"):
            self._answered.set()
