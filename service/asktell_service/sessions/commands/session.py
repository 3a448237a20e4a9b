"""A session as commands see it, and what every command is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from asktell_service.errors import Conflict, Invalid, quote
from asktell_service.limits import MIB, Limits
from asktell_service.optimizers.protocol import MOST_PENDING_SHOWN, TAG_WIDTH, Floats, Pending
from asktell_service.optimizers.state import State
from asktell_service.records import MOVES, Receipt, SessionRow, Status, Trial, Vectors
from asktell_service.search import Trials
from asktell_service.sessions.setup import Setup


@dataclass
class Session:
    """One session in memory. Its trials are those in hand: the engine fetches what is needed."""

    row: SessionRow
    setup: Setup
    state: State
    now: float
    limits: Limits
    stored: Mapping[int, Trial] = field(default_factory=dict)  # as saved, and never changed
    changed: dict[int, Trial] = field(default_factory=dict)

    def copy(self) -> Self:
        """For commands to change, so that one that is refused leaves nothing behind."""
        row, state = self.row.copy(), self.state.copy()
        return type(self)(
            row, self.setup, state, self.now, self.limits, self.stored, dict(self.changed)
        )

    def trial(self, trial_id: int) -> Trial | None:
        return self.changed.get(trial_id) or self.stored.get(trial_id)

    def add(self, source: str, vectors: Vectors) -> Trial:
        """A new pending trial, for the caller to fill in."""
        trial = Trial(self.row.last_trial + 1, "pending", self.now, source, vectors=vectors)
        self.row.pending += 1
        self.changed[trial.id] = trial
        return trial

    def move(self, trial: Trial, status: Status) -> Trial:
        """A copy of the trial in its next status, for the caller to fill in."""
        assert status in MOVES[trial.status]
        counts = vars(self.row)
        counts[trial.status] -= 1
        counts[status] += 1
        moved = self.changed[trial.id] = trial.copy()
        moved.status, moved.finished_at = status, self.now
        return moved

    def pending(self) -> Pending:
        """Holds until the session next changes."""
        return Pending(self.row.pending, self._pending_points)

    def _pending_points(self) -> Floats:
        points = []
        if shows_pending(self.setup, self.row.pending):
            in_hand = sorted({**self.stored, **self.changed}.items())
            points = [t.vectors.point for _, t in in_hand if t.status == "pending" and t.vectors]
        return _stack(points, "<f8", self.setup.space.size)

    def for_search(self, trials: Sequence[Trial]) -> Trials:
        """Trials that were handed out, and had no result so far."""
        space = self.setup.space
        values, points, tags, opponents = zip(*(t.vectors or () for t in trials), strict=True)
        return Trials(
            [trial.source for trial in trials],
            _stack(values, "<f8", space.width),
            _stack(points, "<f8", space.size),
            _stack(tags, "<i8", TAG_WIDTH),
            opponents[0] and _stack(opponents, "<f8", space.width),
        )

    def check_room(self, field: str, fleet: int, queued: int = 0) -> None:
        """Refuse to let the search outgrow its memory with these trials out and in the queue."""
        search, limit = self.setup.search, self.limits.state_bytes
        needed = search.state_bytes(fleet, queued)
        if needed > limit and needed > self.setup.state_bytes:
            raise Invalid(
                f"{field} would take the search past {limit // MIB} MiB, with "
                f"{fleet} trials out and {queued} queued (ASKTELL_MAX_STATE_BYTES)"
            )


class Command:
    """A request to change a session."""

    @property
    def named(self) -> Sequence[int]:
        """The ids of the trials that it reads."""
        return ()

    @property
    def size(self) -> int:
        """About how many trials it reads or adds."""
        return len(self.named)

    def apply(self, session: Session) -> Receipt:
        return {}


def shows_pending(setup: Setup, count: int) -> bool:
    """Whether a search is given the points of the trials that are out, or only their count."""
    return max(count, setup.space.width) <= MOST_PENDING_SHOWN


def check_uid(row: SessionRow, uid: str | None) -> None:
    if uid is not None and uid != row.uid:
        raise Conflict(
            f"uid {quote(uid)} is not that of session {quote(row.name)}, "
            "which was deleted and created again"
        )


def _stack(rows: Sequence[bytes | None], dtype: str, width: int) -> np.ndarray:
    # A bytearray, because kernels compile a second time for read-only arrays.
    joined = bytearray().join(rows)  # type: ignore[arg-type]
    return np.frombuffer(joined, dtype).reshape(len(rows), width)
