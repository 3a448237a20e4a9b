"""A proxy in front of a test server, which loses or replaces the replies that it is told to."""

import threading
from collections import defaultdict, deque
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

_OWN_HEADERS = {"connection", "content-length", "transfer-encoding", "date", "server"}


class Seen(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes


class Proxy:
    """Use in a `with` block. A fault names its requests by the end of their path, as in "/ask"."""

    def __init__(self, server_url):
        self.requests = []
        self._upstream = urlsplit(server_url).netloc
        self._faults = defaultdict(deque)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def lose_reply(self, ending, times=1, then=lambda: None):
        """Let the server apply the request, call `then`, and hang up on the client."""

        def fault(request):
            self._forward(request)
            then()

        self._faults[ending].extend([fault] * times)

    def cut_reply(self, ending):
        """Hang up halfway through the reply's body."""

        def fault(request):
            status, headers, body = self._forward(request)
            return status, headers | {"Content-Length": str(len(body))}, body[: len(body) // 2]

        self._faults[ending].append(fault)

    def answer(self, ending, status, headers=None, body=b"", times=1):
        """Reply in the server's place."""
        self._faults[ending].extend([lambda request: (status, headers or {}, body)] * times)

    def hang_up(self, ending, times=10_000, then=lambda: None):
        """Call `then` and close the connection, with the server none the wiser."""
        self._faults[ending].extend([lambda request: then() and None] * times)

    def heal(self):
        with self._lock:
            self._faults.clear()

    def seen(self, ending):
        return [request for request in self.requests if _matches(request, ending)]

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            due = [queue for end, queue in self._faults.items() if queue and _matches(request, end)]
            respond = due[0].popleft() if due else self._forward
        return respond(request)

    def _forward(self, request):
        connection = HTTPConnection(self._upstream, timeout=300)
        try:
            connection.request(request.method, request.path, request.body, dict(request.headers))
            reply = connection.getresponse()
            headers = {k: v for k, v in reply.getheaders() if k.lower() not in _OWN_HEADERS}
            return reply.status, headers, reply.read()
        finally:
            connection.close()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


def _matches(request, ending):
    return urlsplit(request.path).path.endswith(ending)


class _Handler(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, so the connection closes after each request, answered or not."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(Seen(self.command, self.path, self.headers, body))
        if reply is None:
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_DELETE = relay

    def log_message(self, *arguments):
        pass
