"""A bounded table of results, which keeps the best and the latest."""

from typing import Any, NamedTuple, Self

import numpy as np

from asktell_service.optimizers.history import History
from asktell_service.optimizers.scores import Floats, Integers, Scores
from asktell_service.optimizers.state import State, part

_HUGE = 1e150  # its square is still finite
_MOST_NUMBERS, _FEWEST_ROWS = 2_000_000, 16


class Table(NamedTuple):
    """A row is one result, or the mean of several `runs` of one place."""

    places: Floats  # (n, d)
    losses: Floats  # (n, m) infinite for a failure
    constraints: Floats  # (n, c) NaN where a result's list was shorter
    runs: Floats
    trials: Integers  # the id of a trial of that place; 0 if a fork's parent's, -1 if stopped

    @classmethod
    def of(cls, places: Floats, scores: Scores) -> Self:
        failed, count = np.isinf(scores.losses[:, :1]), len(places)
        losses = np.where(failed, np.inf, scores.losses.clip(-_HUGE, _HUGE))
        unlisted = 0 if scores.doubts is None else -1
        trials = np.full(count, unlisted) if scores.trials is None else scores.trials
        return cls(places, losses, scores.constraints.clip(-_HUGE, _HUGE), np.ones(count), trials)

    @property
    def complete(self) -> Any:
        return self.losses[:, 0] < np.inf

    def rows(self, which: Any) -> Self:
        return type(self)(*(column[which] for column in self))

    def tiers(self) -> Floats:
        """As `scores.tiers`, with each constraint's excess in units of its usual excess."""
        excess = np.nan_to_num(self.constraints).clip(0)
        units = [np.median(each[each > 0]) if each.any() else 1.0 for each in excess.T]
        return np.where(self.complete, np.log1p(excess / units).sum(axis=1), np.inf)

    def firsts(self) -> Integers:
        """For each row, the first with the same place."""
        seen: dict[bytes, int] = {}
        rows = enumerate(self.places + 0.0)  # which turns -0.0 into 0.0
        return np.array([seen.setdefault(place.tobytes(), i) for i, place in rows], np.int64)

    def merged(self) -> Self:
        """At most three rows a place: its failures, and two means whose gap shows the noise."""
        table, groups = self.rows(np.arange(len(self.runs))), dict[Any, list[int]]()
        for i, key in enumerate(zip(self.firsts().tolist(), self.complete.tolist(), strict=True)):
            kept = groups.setdefault(key, [])
            if len(kept) < 1 + key[1]:
                kept.append(i)
                continue
            into = min(kept, key=table.runs.__getitem__)
            table.trials[into] = table.trials[into] or self.trials[i]
            table.runs[into] += self.runs[i]
            for column in (table.losses, table.constraints) if key[1] else ():
                change = np.nan_to_num(column[i] - column[into])
                column[into] += change * self.runs[i] / table.runs[into]
        return table.rows(sorted(i for kept in groups.values() for i in kept))


@part("front.results")
class Searched(Table):
    """The optimizer's, whose places are points."""


class Memory:
    """`kind` is a part that extends `Table`. Wide places leave room for fewer rows."""

    def __init__(self, name: str, kind: type[Table], capacity: int, width: int) -> None:
        self.capacity = min(capacity, max(_FEWEST_ROWS, _MOST_NUMBERS // max(width, 1)))
        self.bytes = 8 * self.capacity * (width + 16)
        self._kind, self._history = kind, History(name, kind, 2 * self.capacity)

    def length(self, state: State) -> int:
        return self._history.length(state)

    def read(self, state: State) -> Table | None:
        return self._history.read(state)

    def add(self, state: State, places: Floats, scores: Scores) -> None:
        """At most `capacity` rows, to a memory that the caller keeps within it."""
        self._history.append(state, self._kind.of(places, scores))

    def clear(self, state: State) -> None:
        self._history.clear(state)

    def shrink(self, state: State, table: Table, best: Integers, size: int) -> None:
        """Keep `size` rows of the table: those of the `best` rows' places, then the latest.

        The latest are kept whatever their luck, so that a model of the rest is not flattered.
        """
        chosen, table = {place.tobytes() for place in table.places[best]}, table.merged()
        is_best = np.array([place.tobytes() in chosen for place in table.places])
        kept = np.argsort(is_best, kind="stable")[-size:]
        self._history.clear(state)
        self._history.append(state, table.rows(np.sort(kept)))
