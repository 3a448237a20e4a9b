"""A session as one read transaction sees it."""

from collections.abc import Collection
from functools import cached_property

from sqlalchemy import Connection

from asktell_service.errors import Invalid
from asktell_service.optimizers.state import State
from asktell_service.records import Status, Trial
from asktell_service.sessions.cache import Entry
from asktell_service.sessions.replies import TrialReply, trial_reply
from asktell_service.store import sessions, trials
from asktell_service.store.trials import Order

_NUMBERS_A_PAGE = 2_000_000


class Snapshot:
    def __init__(self, connection: Connection, entry: Entry, now: float) -> None:
        self.connection, self.now = connection, now
        self.row, self.setup, self._state = entry.row, entry.setup, entry.state

    @cached_property
    def state(self) -> State:
        """Changing it changes nothing else."""
        if self._state is None:
            return State(sessions.parts(self.connection, self.row.id))
        return self._state.copy()

    def trials(self, ids: Collection[int]) -> dict[int, Trial]:
        return trials.by_id(self.connection, self.row.id, ids)

    def page_size(self, limit: int) -> int:
        """Pages of large trials are shorter."""
        return max(1, min(limit, _NUMBERS_A_PAGE // self.setup.space.numbers))

    def page(self, after: int, count: int, status: Status | None, order: Order) -> list[TrialReply]:
        last = self.trials([after]).get(after) if after else None
        if after and (last is None or (order in ("best", "worst") and last.loss is None)):
            raise Invalid("cursor is not one that this list gave out")
        found = trials.page(
            self.connection, self.row.id, count, order=order, status=status, after=last
        )
        return [trial_reply(trial, self.setup.space) for trial in found]
