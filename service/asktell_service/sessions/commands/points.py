"""The user's own points: finished ones to learn from, and others to try next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from asktell_service.errors import Invalid, counted, naming
from asktell_service.objectives.objective import Measurement
from asktell_service.optimizers.protocol import Floats
from asktell_service.records import Receipt, Vectors
from asktell_service.sessions.commands.outcomes import judge, note_spread, record
from asktell_service.sessions.commands.session import Command, Session, check_uid
from asktell_service.sessions.commands.status import settle


class Point(Measurement):
    """With a result it is learned from, and uses no budget; without, it is asked next."""

    params: dict[str, Any]
    opponent: dict[str, Any] | None = Field(
        default=None, description="In self-play, whom the result was against. Default: the start."
    )


@dataclass(frozen=True)
class AddPoints(Command):
    points: Sequence[tuple[str, Point]]  # each with the words that name it in an error
    uid: str | None = None
    warnings: Sequence[str] = ()  # from reading them

    @property
    def size(self) -> int:
        return len(self.points)

    def apply(self, session: Session) -> Receipt:
        row, state, setup = session.row, session.state, session.setup
        check_uid(row, self.uid)
        self._check_size(session)
        queued, learned, finished, opponents = [], [], [], []
        for place, point in self.points:
            with naming(place):
                values = setup.space.parse(point.params)
                opponent = _opponent(session, point)
                if _has_result(session, point):
                    trial = session.add("user", Vectors.of(values, opponent=opponent))
                    opponents += [] if opponent is None else [opponent]
                    finished.append(record(session, trial, judge(session, point)))
                    learned.append(values)
                else:
                    queued.append(values)
        if queued:
            session.check_room(
                "trials", row.pending, setup.search.queue.length(state) + len(queued)
            )
        if finished:
            row.imported += len(finished)
            scores, against = setup.objective.scores(finished), np.array(opponents)
            setup.search.learn(state, np.array(learned), scores, against if opponents else None)
            note_spread(session, finished)
        warnings, new = list(self.warnings), 0
        if queued and (new := setup.search.queue.append(state, np.array(queued))) < len(queued):
            warnings.append(
                f"{counted(len(queued) - new, 'repeated point')} will not be asked again,"
                " as the session is not noisy"
            )
        settle(session)
        counts = {"learned": len(finished), "queued": new}
        return {"status": row.status, **counts, "warnings": warnings}

    def _check_size(self, session: Session) -> None:
        limits = session.limits
        if self.size > limits.imported_trials:
            raise Invalid(
                f"trials has more than {limits.imported_trials} items (ASKTELL_MAX_IMPORTED_TRIALS)"
            )
        if self.size * session.setup.space.width > limits.reply_numbers:
            raise Invalid(
                f"trials has more than {limits.reply_numbers} numbers (ASKTELL_MAX_REPLY_NUMBERS)"
            )


def _opponent(session: Session, point: Point) -> Floats | None:
    setup = session.setup
    if point.opponent is None:
        return setup.search.usual_opponent
    if setup.definition.matches != "self":
        raise Invalid('opponent needs a session whose matches are "self"')
    if not _has_result(session, point):
        raise Invalid("opponent needs a result; a point without one is played against the start")
    with naming("opponent"):
        return setup.space.parse(point.opponent)


def _has_result(session: Session, point: Point) -> bool:
    if (
        point.value is not None
        or point.error
        or point.counts()
        or (session.setup.objective.metrics and point.metrics)
    ):
        return True
    if point.metrics or point.constraints:
        raise Invalid("value is missing beside metrics or constraints")
    return False
