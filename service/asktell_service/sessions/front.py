"""The trials that no other beats, and the most balanced of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import numpy as np

from asktell_service.objectives import archive
from asktell_service.objectives.metrics import Metrics
from asktell_service.optimizers.front import ranking
from asktell_service.optimizers.scores import Floats, Integers
from asktell_service.records import Trial
from asktell_service.search.reruns import Verdict
from asktell_service.sessions.replies import TrialReply, about, trial_reply
from asktell_service.sessions.snapshot import Snapshot

_TRIALS_AT_ONCE = 16
_DOUBT = 1.645  # standard deviations


class FrontTrial(TrialReply):
    """In a noisy session its objectives, goals' metrics and constraints are estimated means."""

    samples: Annotated[int, about("How many runs of these very parameters were complete.")]
    intervals: Annotated[
        dict[str, list[float]] | None, about("In a noisy session: of each objective, at 95%.")
    ]


class Front:
    """Of a session with `objectives`: several of them, if it is noisy. Rows run in step."""

    trials: Integers  # their ids
    losses: Floats  # (n, m)

    def __init__(self, session: Snapshot) -> None:
        objective, means = session.setup.objective, session.setup.search.means
        assert isinstance(objective, Metrics)
        self._session, self._objective = session, objective
        self._estimated = means.front(session.state) if means else None
        if self._estimated:
            self.trials, self.losses = self._estimated.means.trials, self._estimated.means.losses
        else:
            none = np.empty(0, np.int64), np.empty((0, objective.count))
            self.trials, self.losses = archive.members(session.state) or none

    @staticmethod
    def is_kept(session: Snapshot) -> bool:
        definition = session.setup.definition
        return len(definition.objectives or ()) > definition.noisy

    def page(self, after: int, count: int) -> list[FrontTrial]:
        """In the order of their ids."""
        order = np.argsort(self.trials)
        return self.shown(order[self.trials[order] > after][:count].tolist())

    def spread(self, count: int) -> list[int]:
        """At most `count` rows from all along the front, with each objective's best among them."""
        if len(self.trials) <= count:
            return list(range(len(self.trials)))
        ends = np.unique(self.losses.argmin(axis=0))[:count]
        order = np.setdiff1d(np.arange(len(self.trials)), ends)
        order = order[np.argsort(self.losses[order, 0])]
        places = np.linspace(0, len(order) - 1, count - len(ends)).astype(np.int64)
        return [*ends.tolist(), *order[places].tolist()]

    @cached_property
    def balanced(self) -> tuple[int, Trial] | None:
        """The row and the trial to recommend. An operator's cap may have dropped others' values."""
        order = ranking.most_balanced_first(self.losses).tolist() if len(self.trials) else []
        for first in range(0, len(order), _TRIALS_AT_ONCE):
            rows = order[first : first + _TRIALS_AT_ONCE]
            stored = self._session.trials(self.trials[rows].tolist())
            for row in rows:
                if stored[self.trials[row]].vectors:
                    return row, stored[self.trials[row]]
        return None

    def verdict(self, start: Trial | None) -> Verdict:
        """Whether the balanced trial beats the start: in a noisy session, beyond doubt."""
        assert self.balanced
        (row, trial), session = self.balanced, self._session
        if trial.vectors and trial.vectors.user_values == session.setup.start_values:
            return "start_kept"
        if start is None:
            return "unclear"
        ours, theirs = self.losses[row], self._objective.losses([start])[0]
        if self._estimated:  # the start has been run only once
            if self._estimated.intervals is None:
                return "unclear"
            ours = self._estimated.intervals[row, :, 1] + _DOUBT * self._estimated.noise
        elif start.violation:
            return "better"
        return "better" if (ours <= theirs).all() and (ours < theirs).any() else "unclear"

    def shown(self, rows: Sequence[int]) -> list[FrontTrial]:
        stored = self._session.trials(self.trials[rows].tolist())
        return [self._reply(row, stored[self.trials[row]]) for row in rows]

    def _reply(self, row: int, trial: Trial) -> FrontTrial:
        shown = trial_reply(trial, self._session.setup.space)
        reply = FrontTrial(**shown, samples=1, intervals=None)
        if self._estimated:
            (means, intervals, _), objective = self._estimated, self._objective
            metrics, constraints = objective.measured(means.losses[row], means.constraints[row])
            reply["metrics"] |= metrics
            reply["constraints"], reply["feasible"] = constraints, True
            reply["value"], reply["samples"] = metrics[objective.names[0]], int(means.runs[row])
            if intervals is not None:
                ends = np.sort(objective.signs[:, None] * intervals[row]).tolist()
                reply["intervals"] = dict(zip(objective.names, ends, strict=True))
        return reply
