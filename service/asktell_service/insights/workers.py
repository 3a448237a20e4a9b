"""Who has been working on a session lately, judged by its latest trials."""

import statistics
from collections import Counter, defaultdict
from typing import Literal, get_args

from pydantic import BaseModel, Field

from asktell_service.records import MOVES
from asktell_service.sessions.commands.waiting import waiting
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.store import insights
from asktell_service.store.insights import Errand

_TRIALS = 1_000
# A worker is missed after this many of its usual trials, but no sooner than this many seconds.
_PATIENCE_TRIALS = 5
_PATIENCE_SECONDS = 30.0

State = Literal["silent", "working", "waiting", "idle"]


class Worker(BaseModel):
    """Its counts cover the session's latest 1,000 trials."""

    name: str | None = Field(description="Null stands for all workers that gave no name.")
    state: State = Field(
        description="`silent`: it took a trial and has not been heard from. "
        "`waiting`: it asks, and the session has no trial to give."
    )
    quiet_seconds: float = Field(description="Since its last ask, tell or heartbeat.")
    trial_seconds: float | None = Field(description="The median time from ask to tell.")
    pending: int
    complete: int
    failed: int
    expired: int
    stopped: int


class Workers(BaseModel):
    workers: list[Worker] = Field(description="Silent ones first, then working, waiting and idle.")


def workers(session: Snapshot) -> Workers:
    asked = {} if session.row.finish_reason else waiting(session.row, session.now)
    by_name: dict[str | None, list[Errand]] = defaultdict(list, {name: [] for name in asked})
    for errand in insights.errands(session.connection, session.row.id, _TRIALS):
        by_name[errand.worker].append(errand)
    found = [_worker(session, name, errands, asked.get(name)) for name, errands in by_name.items()]
    order = get_args(State)
    return Workers(workers=sorted(found, key=lambda w: (order.index(w.state), w.name or "")))


def _worker(
    session: Snapshot, name: str | None, errands: list[Errand], asked: float | None
) -> Worker:
    """`asked` is when it last asked in vain, if it lately has."""
    counts = Counter(errand.status for errand in errands)
    durations = [
        errand.finished_at - errand.created_at
        for errand in errands
        if errand.finished_at and errand.status in ("complete", "failed")
    ]
    usual = statistics.median(durations) if durations else None
    latest = max(errands, key=lambda errand: _last_heard(session, errand), default=None)
    quiet = max(0.0, session.now - max(asked or 0, _last_heard(session, latest) if latest else 0))

    patience = session.row.lease_seconds / 2 if usual is None else _PATIENCE_TRIALS * usual
    recent = quiet < max(patience, _PATIENCE_SECONDS)
    state: State = "idle"
    if counts["pending"]:
        state = "working" if recent else "silent"
    elif asked:
        state = "waiting"
    elif latest and _abandoned(latest):
        state = "silent"
    elif quiet < _PATIENCE_SECONDS and session.row.status == "running":
        state = "working"
    return Worker(
        name=name,
        state=state,
        quiet_seconds=quiet,
        trial_seconds=usual,
        **{status: counts[status] for status in MOVES},
    )


def _abandoned(errand: Errand) -> bool:
    """Its lease ran out, as opposed to its being handed back."""
    return errand.status == "expired" and (errand.finished_at or 0) >= (errand.expires_at or 0)


def _last_heard(session: Snapshot, errand: Errand) -> float:
    if errand.finished_at and not _abandoned(errand):
        return errand.finished_at
    renewed = (errand.expires_at or 0) - session.row.lease_seconds
    return max(errand.created_at, renewed)
