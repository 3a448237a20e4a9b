"""What a running app holds, for its routes to use."""

import threading
from dataclasses import dataclass, field

from anyio import CapacityLimiter
from fastapi import Request

from asktell_service.api.access import Gate
from asktell_service.clustering.runner import Runner
from asktell_service.sessions.engine import Engine
from asktell_service.settings import Settings
from asktell_service.store.database import Database


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    gate: Gate
    sessions: Engine
    kernels_ready: threading.Event
    jobs: Runner
    # Reading a file takes a core for long, so uploads queue for threads of their own.
    upload_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))


def context(request: Request) -> Context:
    return request.app.state.context
