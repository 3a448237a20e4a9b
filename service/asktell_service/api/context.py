"""What a running app holds, for its routes to use."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from anyio import CapacityLimiter
from fastapi import Request

from asktell_service.api.access import Gate
from asktell_service.sessions.engine import Engine
from asktell_service.settings import Settings
from asktell_service.store.database import Database

if TYPE_CHECKING:
    from asktell_service.clustering.runner import Runner


class Jobs:
    """The runner of clustering jobs, made on first use, since importing it loads Numba."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._runner: Runner | None = None
        self._lock = threading.Lock()

    def runner(self) -> "Runner":
        from asktell_service.clustering.runner import Runner
        from asktell_service.clustering.service import Service

        with self._lock:
            self._runner = self._runner or Runner(Service(self._database, self._settings))
            return self._runner

    def stop(self) -> None:
        if self._runner:
            self._runner.stop()


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    gate: Gate
    sessions: Engine
    kernels_ready: threading.Event
    _jobs: Jobs
    # Reading a file takes a core for long, so uploads queue for threads of their own.
    upload_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))

    @property
    def jobs(self) -> "Runner":
        return self._jobs.runner()


def context(request: Request) -> Context:
    return request.app.state.context
