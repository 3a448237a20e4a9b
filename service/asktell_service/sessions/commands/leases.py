"""Taking back trials that are out."""

from collections.abc import Sequence
from dataclasses import dataclass

from asktell_service.records import Receipt, Trial
from asktell_service.sessions.commands.session import Command, Session


@dataclass(frozen=True)
class Expire(Command):
    """These trials' leases have run out, and none of the others ends before `next_expiry`."""

    ids: Sequence[int]
    next_expiry: float | None

    @property
    def named(self) -> Sequence[int]:
        return self.ids

    def apply(self, session: Session) -> Receipt:
        session.row.next_expiry = self.next_expiry
        # One that has just been stopped is among the changed.
        if ended := [session.stored[each] for each in self.ids if each not in session.changed]:
            release(session, ended)
        return {}


def release(session: Session, pending: Sequence[Trial]) -> None:
    """They use no budget, and a result that still comes is kept."""
    for trial in pending:
        session.move(trial, "expired")
    session.setup.search.release(session.state, session.for_search(pending))
