"""The front of a noisy session: estimated means, and the re-runs that put them to the test.

A model of each metric pools every trial's runs with its neighbours', so one lucky run does not put
a trial on the front. Those that it does put there are run again, the least tried first.
"""

from typing import NamedTuple

import numpy as np

from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.front import ranking
from asktell_service.optimizers.front.memory import Memory, Table
from asktell_service.optimizers.front.models import Fits, Models
from asktell_service.optimizers.protocol import Budget, Floats, Integers, Pending
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State, part
from asktell_service.search.guard import Guard
from asktell_service.search.source import Proposal, Trials, blank_tags
from asktell_service.space import Space

_MEMORY = 320  # rows
_FIRST_RESULTS = 20  # before any re-run
_SHARE, _LAST_SHARE = 0.15, 0.1  # of the trials as they go, and of the budget at its end
_PATIENCE = 0.2  # see `Models`
_PLAN = 8  # re-runs that are chosen at a time


@part("means.results")
class _Results(Table):
    """Its places are values."""


@part("means.fits")
class _Fits(Fits):
    pass


@part("means.clock")
class _Clock(NamedTuple):
    seen: int = 0
    reruns: int = 0  # handed out
    fitted: int = 0  # `seen` when the models were last brought up to date


@part("means.plan")
class _Plan(NamedTuple):
    values: Floats


class Estimated(NamedTuple):
    """The feasible trials whose means no other's beat, with a row for each."""

    means: Table  # `runs` counts all of a place's complete runs
    intervals: Floats | None  # (n, m, 2) of the losses, at 95%
    noise: Floats  # (m,) the standard deviation of one run's losses about their means


class FrontMeans:
    """A source of repeated trials, whose results the optimizer learns too."""

    name = "rerun"

    def __init__(self, space: Space, optimizer: Guard) -> None:
        self._space, self._optimizer, self._inputs = space, optimizer, Inputs(space)
        self._memory = Memory("means", _Results, _MEMORY, space.width)
        self.bytes = self._memory.bytes

    def start(self, state: State) -> None:
        state.put(_Clock())
        state.put(_Plan(np.empty((0, self._space.width))))

    def note_results(self, state: State, values: Floats, scores: Scores) -> None:
        """Those of every source, and the user's own."""
        if scores.doubts is not None:  # a stopped trial has no result to list
            return
        capacity = self._memory.capacity
        for first in range(0, len(values), capacity):
            rows = slice(first, first + capacity)
            self._memory.add(state, values[rows], scores.rows(rows))
            clock, length = state.get(_Clock), self._memory.length(state)
            clock = clock._replace(seen=clock.seen + len(values[rows]))
            state.put(clock)
            if length > capacity or clock.seen - clock.fitted > _PATIENCE * length:
                self._refresh(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Proposal | None:
        clock = state.get(_Clock)
        if max(clock.seen, budget.used) < _FIRST_RESULTS:  # stopped trials use budget too
            return None
        begun = budget.used + pending.count + count
        due = min(int(_SHARE * (begun - _FIRST_RESULTS)) - clock.reruns, count // 2 + 1)
        if budget.limit is not None:
            due = max(due, begun - budget.limit + int(_LAST_SHARE * budget.limit))
        if (count := min(count, due)) <= 0:
            return None
        plan = state.get(_Plan).values
        if len(plan) < count:
            if not (found := self.front(state)):
                return None
            plan = found.means.places[_least_tried(found.means, max(count, _PLAN))]
        state.put(_Plan(plan[count:]))
        state.put(clock._replace(reruns=clock.reruns + count))
        return Proposal(plan[:count], blank_tags(count))

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        self._optimizer.learn(state, trials.points, scores)

    def release(self, state: State, trials: Trials) -> None:
        """A place that still has few runs is chosen again."""

    def front(self, state: State) -> Estimated | None:
        if not (table := self._memory.read(state)) or not table.complete.any():
            return None
        models = self._models(state, table, np.inf)
        rows, means = _by_place(models.estimates())
        if not (feasible := np.flatnonzero(means.tiers() == 0)).size:
            return None
        front = feasible[ranking.depths(means.losses[feasible]) == 0]
        is_sure = state.get(_Clock).seen >= _FIRST_RESULTS  # fewer cannot tell noise from shape
        intervals = models.intervals(rows[front]) if is_sure else None
        return Estimated(means.rows(front), intervals, models.noise())

    def _refresh(self, state: State) -> None:
        table, capacity, clock = self._memory.read(state), self._memory.capacity, state.get(_Clock)
        assert table is not None
        state.put(clock._replace(fitted=clock.seen))
        state.put(_Plan(table.places[:0]))
        best = np.empty(0, np.int64)
        if table.complete.any():
            models = self._models(state, table, _PATIENCE)
            state.put(_Fits(*models.fits))
            rows, means = _by_place(models.estimates())
            best = rows[ranking.best_first(means.losses, means.tiers(), capacity // 6)]
        if len(table.runs) > capacity:
            self._memory.shrink(state, table, best, capacity * 4 // 5)

    def _models(self, state: State, table: Table, patience: float) -> Models:
        x, seen = self._inputs.of(self._space.points(table.places)), state.get(_Clock).seen
        last = state.get(_Fits) if state.has(_Fits) else None
        return Models(table, x, self._inputs.unordered, True, last, seen, patience)


def _by_place(estimates: Table) -> tuple[Integers, Table]:
    """A complete row of each place at which most runs are complete, and those with all its runs."""
    firsts, complete = estimates.firsts(), estimates.complete
    runs, failures = (np.bincount(firsts, estimates.runs * each) for each in (complete, ~complete))
    places, rows = np.unique(firsts[complete], return_index=True)
    sound = runs[places] > failures[places]
    rows = np.flatnonzero(complete)[rows[sound]]
    return rows, estimates.rows(rows)._replace(runs=runs[places[sound]])


def _least_tried(front: Table, count: int) -> Integers:
    """Rows of the front to run again. Those that it would miss most get more runs."""
    order = ranking.best_first(front.losses, np.zeros(len(front.runs)), len(front.runs))
    balanced = ranking.most_balanced_first(front.losses)[0]
    order = np.append(balanced, order[order != balanced])
    runs, worth = front.runs[order], 1 / np.sqrt(3 + np.arange(len(order)))
    chosen = np.empty(count, np.int64)
    for i in range(count):
        chosen[i] = (runs / worth).argmin()
        runs[chosen[i]] += 1
    return order[chosen]
