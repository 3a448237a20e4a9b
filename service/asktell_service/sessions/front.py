"""The trials that no other beats, and the most balanced of them."""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

import numpy as np
import orjson

from asktell_service.errors import Invalid
from asktell_service.objectives import archive
from asktell_service.objectives.metrics import Metrics
from asktell_service.optimizers.front import ranking
from asktell_service.optimizers.scores import Floats, Integers
from asktell_service.records import Trial
from asktell_service.search.reruns import Verdict
from asktell_service.sessions.replies import TrialReply, about, trial_reply
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.sessions.where import Bound

_FEW, _MANY = 4, 1000  # trials read at a time
_DOUBT = 1.645  # standard deviations


class FrontTrial(TrialReply):
    """In a noisy session its objectives, goals' metrics and constraints are estimated means."""

    samples: Annotated[int, about("How many runs of these very parameters were complete.")]
    intervals: Annotated[
        dict[str, list[float]] | None, about("In a noisy session: of each objective, at 95%.")
    ]


class Picked(NamedTuple):
    row: int
    trial: Trial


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

    def pick(self, where: Sequence[Bound] = ()) -> Picked | None:
        """The most balanced trial that meets the conditions.

        An objective that a condition keeps from getting too bad no longer counts in the balance.
        """
        if not len(self.trials):
            return None
        rows, names, signs = self._meeting(where), self._objective.names, self._objective.signs
        bounded = {(each.metric, 1 if each.test[0] == "<" else -1) for each in where}
        free = np.array([each not in bounded for each in zip(names, signs.tolist(), strict=True)])
        losses = self.losses[rows][:, free] if free.any() else self.losses[rows]
        for row, trial in self._stored(rows[ranking.most_balanced_first(losses)], _FEW):
            if trial.vectors:  # an operator's cap may have dropped them
                return Picked(row, trial)
        return None

    def verdict(self, picked: Picked, start: Trial | None) -> Verdict:
        """Whether a trial beats the start: in a noisy session, beyond doubt."""
        (row, trial), session = picked, self._session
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

    def _stored(self, rows: Integers, count: int) -> Iterator[tuple[int, Trial]]:
        count = self._session.page_size(count)
        for first in range(0, len(rows), count):
            ids = self.trials[rows[first : first + count]].tolist()
            stored = self._session.trials(ids)
            yield from zip(rows[first:][:count].tolist(), map(stored.__getitem__, ids), strict=True)

    def _meeting(self, where: Sequence[Bound]) -> Integers:
        rows = np.arange(len(self.trials))
        if not where:
            return rows
        told = [self._metrics(row, trial) for row, trial in self._stored(rows, _MANY)]
        if (meets := np.array([all(c.holds(each) for c in where) for each in told])).any():
            return rows[meets]
        spans = [
            f"; {name} runs from {min(seen):.6g} to {max(seen):.6g}"
            for name in dict.fromkeys(each.metric for each in where)
            if (seen := [each[name] for each in told if name in each])
        ]
        wanted = " and ".join(map(str, where))
        raise Invalid(f"where fits no trial on the front: none has {wanted}{''.join(spans)}")

    def _metrics(self, row: int, trial: Trial) -> dict[str, float]:
        told = orjson.loads(trial.metrics or "{}")
        if not self._estimated:
            return told
        means = self._estimated.means
        return told | self._objective.measured(means.losses[row], means.constraints[row])[0]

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
