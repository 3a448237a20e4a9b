"""Work that no request waits for: compiling kernels at start, and clearing out old rows."""

import logging
import threading

import numpy as np

from asktell_service.errors import Unavailable
from asktell_service.limits import Limits
from asktell_service.optimizers import OPTIONS
from asktell_service.optimizers.protocol import Results
from asktell_service.optimizers.state import State
from asktell_service.search import Budget
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.lifecycle import purge
from asktell_service.sessions.setup import Setup
from asktell_service.store import replays, sessions
from asktell_service.store.database import Database

_SWEEP_SECONDS = 60
_ABANDONED_SECONDS = 3600
_ROWS_AT_ONCE = 1_000

log = logging.getLogger("asktell.upkeep")


def warm_up(limits: Limits, stop: threading.Event) -> None:
    """Run a short search with each algorithm, which compiles its kernels or loads them."""
    space = {
        "x": {"type": "float"},
        "n": {"type": "int", "low": 0, "high": 9},
        "b": {"type": "bool"},
    }
    for algorithm in OPTIONS:
        given = Definition.model_validate({"algorithm": algorithm, "seed": 0, "space": space})
        search, state = Setup.resolve(given, limits).search, State()
        search.start(state)
        for used in range(0, 48, 4):
            if stop.is_set():
                return
            asked = search.ask(state, used + 1, 4, 0, Budget(used, None))
            losses = np.square(asked.values).sum(axis=1)
            results = Results(asked.points, asked.tags, losses, np.zeros(len(losses)))
            search.tell(state, asked.values, results, 0)


def sweep_until(database: Database, limits: Limits, stop: threading.Event) -> None:
    while not stop.wait(min(_SWEEP_SECONDS, limits.idempotency_seconds)):
        try:
            _sweep(database, limits, stop)
        except Unavailable:
            continue  # the store has logged why
        except Exception:
            log.exception("Clearing out old rows failed")


def _sweep(database: Database, limits: Limits, stop: threading.Event) -> None:
    with database.read() as connection:
        now = database.now(connection)
        abandoned = sessions.nameless(connection, now - _ABANDONED_SECONDS)
    before = now - limits.idempotency_seconds
    while database.write(lambda locked: replays.forget_some(locked, before, _ROWS_AT_ONCE)):
        if stop.is_set():
            return
    for session_id in abandoned:
        purge(database, session_id)
