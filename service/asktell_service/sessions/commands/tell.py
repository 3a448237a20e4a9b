"""Taking results: in any order, from any worker, each counted once."""

from collections.abc import Sequence
from typing import Any, Literal, Self, TypeGuard

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from asktell_service.errors import Conflict, Invalid, NotFound, naming
from asktell_service.objectives.objective import COUNTS, Measurement
from asktell_service.optimizers import ALGORITHMS
from asktell_service.optimizers.protocol import Floats
from asktell_service.policies.observed import Observed, moments_of
from asktell_service.records import MOVES, Receipt, SessionRow, Trial
from asktell_service.schema import Model, Natural
from asktell_service.sessions.commands import leases
from asktell_service.sessions.commands.ask import (
    Ask,
    FromWorker,
    ask,
    most_at_once,
    size_of,
    ticket,
)
from asktell_service.sessions.commands.outcomes import Outcome, judge, note_spread, record
from asktell_service.sessions.commands.session import Command, Session, check_uid
from asktell_service.sessions.commands.status import settle
from asktell_service.sessions.commands.stops import finish_anyway


class OfTrial(Model):
    trial: Natural
    ticket: str | None = Field(
        default=None,
        max_length=64,
        description="The trial's, from the ask. With any other, nothing is recorded.",
    )

    def is_of(self, trial: Trial | None, row: SessionRow) -> TypeGuard[Trial]:
        """Given the trial with its id. False if the ticket shows that the worker ran another."""
        if self.ticket is None and trial is None:
            raise NotFound(f"trial {self.trial} was never handed out by this session")
        if self.ticket is not None and trial and trial.vectors:
            return ticket(row, trial, trial.vectors) == self.ticket
        return trial is not None


class Result(Measurement, OfTrial):
    gradient: dict[str, Any] | None = Field(
        default=None, description="Of the value, by parameter. For `adam` sessions."
    )
    observations: dict[str, Observed] | None = Field(
        default=None, description="Statistics of what each policy saw, by parameter."
    )
    skip: bool = Field(default=False, description="Give the trial back untried.")

    @model_validator(mode="after")
    def _check_one_meaning(self) -> Self:
        has_games = self.wins or self.draws or self.losses
        if self.skip and (self.value is not None or self.error or self.metrics or has_games):
            raise Invalid(f"trial {self.trial} has both skip and a result")
        if not self.skip and not self.model_fields_set & {"value", "error", "metrics", *COUNTS}:
            raise Invalid(f"trial {self.trial} needs a value, an error or skip")
        return self


_Taken = list[tuple[Trial, Result]]  # each trial as it was before its result


class Tell(FromWorker, Command):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"results": [{"trial": 1, "value": 0.031}], "ask": 1}]}
    )

    results: list[Result]
    ask: Natural | Literal["generation"] | None = Field(
        default=None, description="Also ask for this many trials."
    )

    @property
    def named(self) -> list[int]:
        return [result.trial for result in self.results]

    @property
    def size(self) -> int:
        return len(self.results) + size_of(self.ask or 0)

    def apply(self, session: Session) -> Receipt:
        return trade(session, [self])[0]


def trade(session: Session, commands: Sequence[Ask | Tell]) -> list[Receipt]:
    """Take everyone's results, and then hand out everyone's trials: one step of the search each."""
    fresh: _Taken = []
    late: _Taken = []  # of trials that were stopped
    receipts, wishes = [], []
    for command in commands:
        check_uid(session.row, command.uid)
        if type(command) is Tell:
            receipts.append(_take_all(session, command.results, fresh, late))
            wishes.append((command.ask or 0, command.worker))
        elif type(command) is Ask:
            receipts.append({})
            wishes.append((command.count, command.worker))
    if fresh:
        _teach(session, fresh)
    for trial, _ in late:
        finish_anyway(session, session.changed[trial.id])
    if fresh or late:
        settle(session)
    return [told | asked for told, asked in zip(receipts, ask(session, wishes), strict=True)]


def _take_all(session: Session, results: Sequence[Result], fresh: _Taken, late: _Taken) -> Receipt:
    """Record one request's results, and add each new one to `fresh` or `late`."""
    most, limit = most_at_once(session.setup, session.limits)
    if len(results) > most:
        raise Invalid(f"results has more than {most} items ({limit})")
    accepted, unknown = 0, []
    for result in results:
        trial = session.trial(result.trial)
        if not result.is_of(trial, session.row):
            unknown.append(result.trial)
        elif result.skip:
            accepted += _skip(session, trial)
        elif _take(session, trial, result):
            accepted += 1
            (late if trial.status == "stopped" else fresh).append((trial, result))
    duplicates = len(results) - accepted - len(unknown)
    return {"accepted": accepted, "duplicates": duplicates, "unknown": unknown}


def _skip(session: Session, trial: Trial) -> bool:
    is_out = trial.status == "pending"
    if is_out:
        leases.release(session, [trial])
    return is_out


def _take(session: Session, trial: Trial, result: Result) -> bool:
    """Record a result; False if the trial already has this very one."""
    with naming(f"trial {trial.id}"):
        outcome = judge(session, result)
    if outcome.status in MOVES[trial.status]:
        record(session, trial, outcome)
        return True
    # A stopped trial's error is most likely that of its being ended.
    if trial.status != "stopped" and outcome != Outcome.of(trial):
        raise Conflict(f"trial {trial.id} already has a different result")
    return False


def _teach(session: Session, fresh: _Taken) -> None:
    setup, results = session.setup, [result for _, result in fresh]
    trials = session.for_search([trial for trial, _ in fresh])
    recorded = [session.changed[result.trial] for result in results]
    scores = setup.objective.scores(recorded)
    if any(result.gradient for result in results):
        scores = scores._replace(gradients=_gradients(session, trials.points, results))
    for trial, result in zip(recorded, results, strict=True):
        if result.observations:
            _normalize(session, trial, result.observations)
    setup.search.tell(session.state, trials, scores, session.pending())
    note_spread(session, recorded)


def _normalize(session: Session, trial: Trial, observations: dict[str, Observed]) -> None:
    with naming(f"trial {trial.id}"):
        told = moments_of(session.setup.space, observations)
    if trial.status == "complete":  # a simulation that blew up saw nothing typical
        for name, moments in told.items():
            session.setup.search.normalize(session.state, name, moments)


def _gradients(session: Session, points: Floats, results: list[Result]) -> Floats:
    setup, gradients = session.setup, np.full(points.shape, np.nan)
    algorithm = setup.definition.algorithm
    for row, result in enumerate(results):
        if result.gradient:
            with naming(f"trial {result.trial}"):
                if not ALGORITHMS[algorithm].takes_gradients:
                    raise Invalid(f"gradient is for adam sessions, not {algorithm}")
                given = setup.search.normalization.unfold_gradient(session.state, result.gradient)
                gradients[row] = setup.space.gradient(points[row], given, setup.objective.sign)
    return gradients
