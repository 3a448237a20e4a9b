"""One request's changes to one session: worked out first, with reads only, and saved after."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

import orjson
from sqlalchemy import Connection

from asktell_service.errors import Conflict, quote
from asktell_service.limits import Limits
from asktell_service.optimizers.state import State
from asktell_service.sessions.setup import Setup
from asktell_service.store import sessions, trials
from asktell_service.store.sessions import SessionRow
from asktell_service.store.trials import Status, Stored, TrialRow, Vectors

# Narrower trials keep their vectors for ever.
DROPPABLE_WIDTH = 1_000

_versions = random.SystemRandom()  # never seeded alike in two processes


@dataclass
class Draft:
    connection: Connection  # for reading only
    row: SessionRow
    setup: Setup
    state: State
    now: float
    limits: Limits
    _known: dict[int, Stored] = field(default_factory=dict)
    _added: list[Stored] = field(default_factory=list)
    _changed: dict[int, TrialRow] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._before = dict(vars(self.row))
        self._results_before = self.row.results

    def check_uid(self, uid: str | None) -> None:
        if uid is not None and uid != self.row.uid:
            raise Conflict(
                f"uid {quote(uid)} is not that of session {quote(self.row.name)}, "
                "which was deleted and created again"
            )

    def trials(self, ids: Sequence[int]) -> dict[int, Stored]:
        """Those of these trials that exist, as this request has left them so far."""
        unknown = list({each for each in ids if each not in self._known})
        for stored in trials.by_id(self.connection, self.row.id, unknown):
            self._known[stored[0].id] = stored
        return {each: self._known[each] for each in ids if each in self._known}

    def add(self, vectors: Vectors) -> TrialRow:
        """A new pending trial."""
        trial = TrialRow(self.row.id, self.row.last_trial + 1, "pending", self.now)
        self.row.pending += 1
        self._known[trial.id] = (trial, vectors)
        self._added.append((trial, vectors))
        return trial

    def move(self, trial: TrialRow, status: Status) -> None:
        """Set a trial's status and keep the counts; the trial is then saved with all its fields."""
        setattr(self.row, trial.status, getattr(self.row, trial.status) - 1)
        setattr(self.row, status, getattr(self.row, status) + 1)
        trial.status = status
        if not self._added or trial.id < self._added[0][0].id:
            self._changed[trial.id] = trial

    def save(self, connection: Connection) -> None:
        """Write the changes. The caller holds the session's lock, at the version that was read."""
        row, parts = self.row, self.state.changes()
        if parts:
            row.progress = orjson.dumps(
                self.setup.search.progress(self.state)._asdict(), option=orjson.OPT_SERIALIZE_NUMPY
            ).decode()
        elif not self._added and not self._changed and vars(row) == self._before:
            return
        row.version, row.updated_at = _versions.getrandbits(63), self.now
        sessions.save(connection, row)
        sessions.save_parts(connection, row.id, parts)
        trials.save(connection, self._changed.values())
        trials.add(connection, self._added)
        self._drop_old_vectors(connection)

    def _drop_old_vectors(self, connection: Connection) -> None:
        row, space = self.row, self.setup.space
        if space.width < DROPPABLE_WIDTH or row.results == self._results_before:
            return
        kept = max(1, self.limits.kept_vector_bytes // (8 * (space.width + space.size)))
        spare = [each for each in (row.best_trial, row.start_trial) if each is not None]
        first, last = self._results_before - kept + 1, row.results - kept
        trials.drop_vectors(connection, row.id, first, last, spare)
