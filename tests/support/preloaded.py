"""Imported once by the process that `ForkedServer` forks from, to load all that a server needs."""

import contextlib
import threading

import asktell_service.serve
from asktell_service.api.app import create_app
from asktell_service.limits import Limits
from asktell_service.sessions import upkeep

with contextlib.suppress(ImportError):
    import asktell_service.store.postgres  # noqa: F401

create_app()  # imports every route
upkeep.warm_up(Limits(), threading.Event())
upkeep.warm_up = lambda *_: None  # each fork inherits what it loaded
