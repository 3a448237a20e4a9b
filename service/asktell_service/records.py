"""Sessions and trials as they are stored, and the statuses that a trial moves through."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

Status = Literal["pending", "complete", "failed", "expired", "stopped"]
# The statuses that may follow each. A result is welcome even after an expiry or a stop.
MOVES: dict[Status, tuple[Status, ...]] = {
    "pending": ("complete", "failed", "expired", "stopped"),
    "expired": ("complete", "failed"),
    "stopped": ("complete",),
    "complete": (),
    "failed": (),
}

# What a write did, in JSON. It is stored with the write, and given again to a repeat of it.
Receipt = dict[str, Any]

_versions = random.SystemRandom()  # never seeded alike in two processes


def new_version() -> int:
    return _versions.getrandbits(63)


def moment(seconds: float | None) -> datetime | None:
    """A stored time, as replies show it."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


class Replay(NamedTuple):
    """What tells a repeat of a request from a new one."""

    key: bytes  # a hash of the caller, the path and the Idempotency-Key
    fingerprint: bytes  # a hash of the request's content


class _Fields:
    def copy(self) -> Self:
        """As `dataclasses.replace`, in a tenth of the time."""
        copied = object.__new__(type(self))
        copied.__dict__ = self.__dict__.copy()
        return copied


@dataclass
class SessionRow(_Fields):
    """What commands change about a session as a whole."""

    id: int
    name: str | None  # None while the session is being deleted or imported
    uid: str
    # Drawn anew by every change, so no two states ever share one, even after a rollback.
    version: int
    created_at: float
    updated_at: float
    max_trials: int | None
    target: float | None
    lease_seconds: float
    hold: Literal["paused", "stopped"] | None = None  # set by the user
    finish_reason: str | None = None
    pending: int = 0
    complete: int = 0
    failed: int = 0
    expired: int = 0
    stopped: int = 0
    saved: float = 0.0  # the sum of the stopped trials' `saved`
    imported: int = 0  # those of the complete and failed trials that the user brought
    next_expiry: float | None = None  # no lease ends earlier
    best_trial: int | None = None
    best_value: float | None = None
    start_trial: int | None = None  # the first complete trial at the starting values
    metric_names: str = ""  # separated by spaces
    progress: str = "{}"  # JSON: the optimizer's `Progress`
    waiting: str = "[]"  # JSON: [name, time] for each worker that lately asked in vain
    reserved_until: float = 0.0  # till then, only the server that set this may change it

    @property
    def status(self) -> str:
        return "finished" if self.finish_reason else "paused" if self.hold else "running"

    @property
    def results(self) -> int:
        return self.complete + self.failed

    @property
    def budget_used(self) -> int:
        return self.results + self.stopped - self.imported

    @property
    def last_trial(self) -> int:
        return self.pending + self.results + self.expired + self.stopped


class Vectors(NamedTuple):
    """Little-endian float64, but int64 for the tag. It and the point are needed until a result."""

    user_values: bytes
    point: bytes | None = None
    tag: bytes | None = None
    opponent: bytes | None = None  # in self-play, the other side's values

    @classmethod
    def of(cls, values: Any, point: Any = None, tag: Any = None, opponent: Any = None) -> "Vectors":
        """From arrays."""
        rest = [None if each is None else each.tobytes() for each in (point, tag, opponent)]
        return cls(values.tobytes(), *rest)


class Stop(NamedTuple):
    """The decision to stop a trial early."""

    step: float
    saved: float
    forecast: list[float] | None = None  # of its value or metrics; None if it blew up
    doubt: float = 1.0  # how far off that may be, as a share of the distance by which it is behind


@dataclass
class Trial(_Fields):
    """One evaluation: what was handed out, and what came back."""

    id: int
    status: Status
    created_at: float
    source: str  # the name of the search's source that proposed it, or "user" for an added result
    generation: int | None = None  # None for an added result, as is the seed
    seed: int | None = None
    worker: str | None = None
    expires_at: float | None = None
    finished_at: float | None = None
    value: float | None = None  # set for a complete trial, as are the next two
    loss: float | None = None  # the value, negated when maximizing
    violation: float | None = None  # the summed excess of the constraints; 0 is feasible
    metrics: str | None = None  # JSON
    constraints: str | None = None  # JSON
    notes: str | None = None  # JSON
    error: str | None = None
    sequence: int | None = None  # this was the session's n-th result, from 1
    best_value: float | None = None  # the session's best value once this result was in
    spread: float | None = None  # and the search's spread, as a share of the first
    stopped_at: float | None = None  # for a stopped trial, its last step, or its number of rounds
    saved: float | None = None  # and the share of its work that it was spared
    vectors: Vectors | None = None  # None once an operator's cap has dropped them
