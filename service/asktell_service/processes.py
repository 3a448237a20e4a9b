"""The server's processes: they stop when told to, and one that dies is replaced."""

import logging
import os
import socket
import threading
import time
from types import FrameType

import uvicorn
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.supervisors.multiprocess import Multiprocess, Process

GRACE_SECONDS = 8  # for requests under way
_STOP_SECONDS = 9  # container engines kill after 10
_PING_SECONDS = 0.1

log = logging.getLogger("asktell.server")


class Server(uvicorn.Server):
    """Ends soon after a signal, whatever its threads wait for. What it acknowledged is on disk."""

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        deadline = threading.Timer(_STOP_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()


def _exit_now() -> None:
    log.warning("Stopping with work still under way after %d s", _STOP_SECONDS)
    os._exit(1)


class Supervisor(Multiprocess):
    """Unlike uvicorn's, it outlives a worker that cannot start, and never waits long for one."""

    def __init__(self, config: uvicorn.Config, sockets: list[socket.socket]) -> None:
        super().__init__(config, sockets)
        self._heard_at: dict[Process, float] = {}

    def keep_subprocess_alive(self) -> None:
        for place, worker in enumerate(self.processes):
            if self.should_exit.is_set() or self._is_well(worker):
                continue
            worker.kill()
            worker.join()
            log.warning("Replacing process %d, which ended with %d", worker.pid, worker.exitcode)
            mark_process_dead(worker.pid)  # or its requests would count as active for ever
            del self._heard_at[worker]
            self.processes[place] = Process(self.config, self.sockets)
            self.processes[place].start()

    def _is_well(self, worker: Process) -> bool:
        if worker.is_alive(_PING_SECONDS) or worker not in self._heard_at:
            self._heard_at[worker] = time.monotonic()
        silence = time.monotonic() - self._heard_at[worker]
        return worker.exitcode is None and silence < self.config.timeout_worker_healthcheck

    def join_all(self) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        for worker in self.processes:
            worker.process.join(max(deadline - time.monotonic(), 0))
            if worker.exitcode is None:
                log.warning("Killing process %d, which did not stop", worker.pid)
                worker.process.kill()
