"""Run a session with early stopping in process, until it finishes or the work is done."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from asktell_service.limits import Limits
from asktell_service.objectives import archive
from asktell_service.optimizers.state import State
from asktell_service.records import SessionRow, Trial
from asktell_service.sessions.commands.ask import Ask, with_params
from asktell_service.sessions.commands.session import Command, Session
from asktell_service.sessions.commands.stops import StopTrials
from asktell_service.sessions.commands.tell import Result, Tell
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.replies import params_of
from asktell_service.sessions.setup import Setup
from asktell_service.stopping.curve import Curve
from asktell_service.stopping.referee import RECENT_RESULTS, referee_for
from testbed.seeds import shifted

_LIMITS = Limits()

# A trial's reports, given its parameters: values, or rows of the session's metrics.
Play = Callable[[Mapping[str, Any]], Iterable[Any]]


class Race:
    """`kind` says what a result is: the mean of the reports, or the last one."""

    def __init__(self, kind: str, stops: bool, seed: int, **fields: Any) -> None:
        given = {"early_stopping": kind if stops else None, "seed": shifted(seed), **fields}
        self.setup = Setup.resolve(Definition.model_validate(given), _LIMITS)
        self.trials: dict[int, Trial] = {}
        self.work = 0  # in reports
        self._kind = kind
        self._finished: list[tuple[Trial, Curve]] = []
        self._row, self._state = SessionRow(0, "race", "", 0, 0.0, 0.0, None, None, 1.0), State()
        self._row.target = fields.get("target")
        self.setup.search.start(self._state)

    def run(self, play: Play, work: int) -> "Race":
        """A trial that is under way when the work runs out counts for nothing."""
        while self.work < work and not self._row.finish_reason:
            [lease] = self._apply(Ask())["trials"]
            self._play(self.trials[lease["id"]], play(lease["params"]), work)
        return self

    def params(self, trial: Trial) -> dict[str, Any]:
        assert trial.vectors
        return params_of(trial.vectors, self.setup.space)

    @property
    def best(self) -> dict[str, Any]:
        if self.setup.problem.noisy:
            return self.setup.space.params(self.setup.search.recommend(self._state).values)
        return self.params(self.trials[self._row.best_trial or 0])

    @property
    def front(self) -> list[dict[str, Any]]:
        members = archive.members(self._state)
        return [self.params(self.trials[each]) for each in members.trials] if members else []

    def _play(self, trial: Trial, reports: Iterable[Any], work: int) -> None:
        setup, rows = self.setup, []
        objective, referee = setup.objective.scaled(self._state), None
        older, recent = self._finished[:-RECENT_RESULTS], self._finished[-RECENT_RESULTS:]
        known = [each for each in older if each[0].id == self._row.best_trial] + recent
        if trial.source == "optimizer" and self._row.best_trial:
            referee = referee_for(trial, known, setup.problem, objective, setup.space)
        for report in reports:
            if self.work == work:
                return
            self.work += 1
            rows.append(np.atleast_1d(report))
            curve = Curve(np.arange(1.0, len(rows) + 1), np.array(rows))
            if referee and (stop := referee.verdict(curve)):
                self._apply(StopTrials({trial.id: stop}))
                return
        end = (curve.numbers.mean(axis=0) if self._kind == "rounds" else rows[-1]).tolist()
        metrics = dict(zip(objective.metrics, end, strict=False))
        fields = {"metrics": metrics} if metrics else {"value": end[0]}
        self._apply(Tell(results=[Result(trial=trial.id, **fields)]))
        if self.trials[trial.id].status == "complete":
            self._finished.append((self.trials[trial.id], curve))

    def _apply(self, command: Command) -> dict[str, Any]:
        out = {each: self.trials[each] for each in command.named}
        session = Session(self._row, self.setup, self._state, 0.0, _LIMITS, out)
        receipt = with_params(session, command.apply(session))
        self.trials |= session.changed
        return receipt
