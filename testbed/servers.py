"""A real server process, and plain HTTP calls to it."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from typing import Any, NamedTuple

import urllib3


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def unique(prefix="test"):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def eventually(condition, seconds=120):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return found


class Reply(NamedTuple):
    status: int
    body: Any  # parsed if it is JSON, else bytes
    headers: Any


class Server:
    """`with Server(url) as server` starts and stops it. It keeps its port across restarts."""

    def __init__(self, database_url, env=None):
        self.database_url = database_url
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: v for name, v in os.environ.items() if not name.startswith("ASKTELL_")}
        self.env |= {
            "ASKTELL_DATABASE": database_url,
            "ASKTELL_PORT": str(self.port),
            **(env or {}),
        }
        self.process = None
        self._folder = tempfile.TemporaryDirectory(prefix="asktell-server-")
        self._log = os.path.join(self._folder.name, "log")
        self._http = urllib3.PoolManager(retries=False, timeout=300, maxsize=32)

    def start(self, wait="/healthz"):
        """Return once `wait` answers 200, or at once if it is None."""
        with open(self._log, "ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "asktell_service"],
                env=self.env,
                cwd=self._folder.name,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        if wait:
            self.wait_for(wait)
        return self

    def wait_for(self, path):
        def answers():
            assert self.process.poll() is None, f"the server exited:\n{self.log()}"
            try:
                return self.call("GET", path).status == 200
            except urllib3.exceptions.HTTPError:
                return False

        eventually(answers, 300)

    def kill(self):
        """kill -9 of the whole group: workers would outlive their parent."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._http.clear()

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(120)
            except subprocess.TimeoutExpired:
                self.kill()
                raise
        self._http.clear()

    def log(self):
        with open(self._log, encoding="utf-8") as log:
            return log.read()

    def call(self, method, path, body=None, headers=None):
        """`body` is sent as JSON, or as it is if it is bytes."""
        if body is not None:
            headers = {"Content-Type": "application/json", **(headers or {})}
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        reply = self._http.request(method, self.url + path, body=body, headers=headers)
        is_json = "json" in reply.headers.get("content-type", "") and reply.data
        return Reply(reply.status, json.loads(reply.data) if is_json else reply.data, reply.headers)

    def ok(self, method, path, body=None, headers=None):
        """The body of a call that must succeed."""
        reply = self.call(method, path, body, headers)
        assert reply.status < 500, self.log()[-3000:]
        assert reply.status < 300, reply.body
        return reply.body

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()
