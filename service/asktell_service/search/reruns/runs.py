"""What the re-runs of one point have shown so far."""

import functools
import math
from typing import NamedTuple

import numpy as np

from asktell_service.objectives.estimates import Tally
from asktell_service.optimizers.scores import Floats, Scores, tiers
from asktell_service.optimizers.state import State, part

_RECENT = 64


@part("reruns.runs")
class Runs(NamedTuple):
    table: Floats  # a row of `Tally` for the loss and for each goal's metric, over complete runs
    total: int = 0
    unsound: int = 0  # those that failed or broke a constraint

    @classmethod
    def none(cls, goals: int) -> "Runs":
        return cls(np.array([Tally()] * (1 + goals)))

    @property
    def tallies(self) -> list[Tally]:
        return [Tally._make(row) for row in self.table.tolist()]

    @property
    def complete(self) -> int:
        return int(self.table[0, 0])

    @property
    def is_sound(self) -> bool:
        """Whether at least half of them were complete and feasible."""
        return 2 * self.unsound <= self.total

    def added(self, scores: Scores) -> "Runs":
        tallies, complete = self.tallies, np.isfinite(scores.loss)
        weights = np.ones(len(complete)) if scores.weights is None else scores.weights
        for row, weight in zip(_columns(scores).tolist(), weights[complete].tolist(), strict=True):
            tallies = [t.merged(Tally.of(x, weight)) for t, x in zip(tallies, row, strict=True)]
        unsound = np.count_nonzero(tiers(scores.loss, scores.violations))
        return Runs(np.array(tallies), self.total + len(complete), self.unsound + int(unsound))

    def merged(self, other: "Runs") -> "Runs":
        table = np.array(list(map(Tally.merged, self.tallies, other.tallies)))
        return Runs(table, self.total + other.total, self.unsound + other.unsound)


@part("reruns.seen")
class _Seen(NamedTuple):
    rows: Floats  # the least and the most of each column, then the latest results
    first: Floats  # the losses of the first results


def note_seen(state: State, scores: Scores) -> None:
    """Remember what values the search's results take. Intervals depend on whether they are few."""
    new = _columns(scores)
    if len(new):
        rows = np.concatenate([state.get(_Seen).rows, new]) if state.has(_Seen) else new
        latest = rows[2 * state.has(_Seen) :][-_RECENT:]
        first = np.append(state.get(_Seen).first if state.has(_Seen) else [], new[:, 0])[:_RECENT]
        state.put(_Seen(np.vstack([rows.min(axis=0), rows.max(axis=0), latest]), first))


def seen(state: State, goals: int) -> Floats:
    return state.get(_Seen).rows if state.has(_Seen) else np.empty((0, 1 + goals))


def noise_share(state: State, *sides: Runs) -> float:
    """The standard deviation of re-runs, as a share of that of the search's first results."""
    first = state.get(_Seen).first.tolist() if state.has(_Seen) else []
    whole = functools.reduce(Tally.merged, map(Tally.of, first), Tally()).spread
    noise = math.hypot(*(side.tallies[0].spread for side in sides)) / math.sqrt(len(sides))
    return noise / whole if noise < whole else 1.0


def _columns(scores: Scores) -> Floats:
    """The loss and the goals' metrics of the complete results."""
    return np.concatenate([scores.losses[:, :1], scores.metrics], axis=1)[scores.loss < np.inf]
