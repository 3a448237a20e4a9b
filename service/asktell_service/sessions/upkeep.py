"""Work that no request waits for: compiling kernels at start, and clearing out old rows."""

import logging
import threading

from asktell_service.errors import Unavailable
from asktell_service.limits import Limits
from asktell_service.optimizers import ALGORITHMS
from asktell_service.optimizers.state import State
from asktell_service.records import SessionRow
from asktell_service.sessions.commands.ask import with_params
from asktell_service.sessions.commands.session import Session
from asktell_service.sessions.commands.tell import Result, Tell
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.lifecycle import purge
from asktell_service.sessions.setup import Setup
from asktell_service.store import replays, sessions
from asktell_service.store.database import Database

_WARMING_TRIALS = 48
_MODELLED_TRIALS = {"auto": 0, "gp": 12}  # these are slow, and `auto` has no kernels of its own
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
    for algorithm in ALGORITHMS:
        given = Definition.model_validate({"algorithm": algorithm, "seed": 0, "space": space})
        row = SessionRow(0, algorithm, "", 0, 0.0, 0.0, None, None, 1.0)
        session = Session(row, Setup.resolve(given, limits), State(), 0.0, limits)
        session.setup.search.start(session.state)
        results: list[Result] = []
        trials = _MODELLED_TRIALS.get(algorithm, _WARMING_TRIALS)
        while session.row.results < trials and not stop.is_set():
            receipt = with_params(session, Tell(results=results, ask=4).apply(session))
            results = [
                Result(trial=trial["id"], value=sum(x * x for x in trial["params"].values()))
                for trial in receipt["trials"]
            ]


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
        now = database.now()
        abandoned = sessions.nameless(connection, now - _ABANDONED_SECONDS)
    before = now - limits.idempotency_seconds
    while database.write(lambda locked: replays.forget_some(locked, before, _ROWS_AT_ONCE)):
        if stop.is_set():
            return
    for session_id in abandoned:
        purge(database, session_id)
    database.shrink()
