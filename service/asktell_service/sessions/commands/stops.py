"""Putting on record the trials that have been told to stop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from asktell_service.records import Receipt, Stop, Trial
from asktell_service.sessions.commands.outcomes import note_spread
from asktell_service.sessions.commands.session import Command, Session
from asktell_service.sessions.commands.status import settle
from asktell_service.stopping.referee import scores_of


@dataclass(frozen=True)
class StopTrials(Command):
    """They use budget and have no result. The search is told where each was heading."""

    stops: Mapping[int, Stop]

    @property
    def named(self) -> Sequence[int]:
        return list(self.stops)

    def apply(self, session: Session) -> Receipt:
        setup, pending = session.setup, [session.stored[each] for each in self.stops]
        for trial, stop in zip(pending, self.stops.values(), strict=True):
            stopped = session.move(trial, "stopped")
            stopped.stopped_at, stopped.saved = stop.step, stop.saved
            session.row.saved += stop.saved
        scores = scores_of(setup.objective.scaled(session.state), list(self.stops.values()))
        setup.search.tell(session.state, session.for_search(pending), scores, session.pending())
        settle(session)
        return {}


def finish_anyway(session: Session, trial: Trial) -> None:
    """A stopped trial has just been given a full result, so it saved nothing.

    The search has had a forecast of it, and is told again only if that was wrong about the best.
    """
    row, setup = session.row, session.setup
    row.saved = max(0.0, row.saved - (trial.saved or 0.0))
    trial.stopped_at = trial.saved = None
    note_spread(session, [trial])
    if row.best_trial == trial.id and trial.vectors:
        values = np.frombuffer(trial.vectors.user_values).copy()
        setup.search.learn(session.state, values[None], setup.objective.scores([trial]))
