"""Rounds of re-runs.

A round freezes the centre of the search and one or two rivals: the luckiest recent trials, and
the last round's winner. Its first runs screen them all. The rest are shared by the start and the
leader, which is the centre unless a rival is clearly better. A rival's mean is of its later runs,
since the first are why it was picked.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from asktell_service.objectives.estimates import Estimate, at_any_time
from asktell_service.objectives.objective import Objective
from asktell_service.optimizers.elite import keep_best
from asktell_service.optimizers.protocol import SCEPTICISM, Budget, Floats, Integers, Pending
from asktell_service.optimizers.scores import Scores, feasible_losses
from asktell_service.optimizers.state import State, part
from asktell_service.search.reruns import runs, schedule, verdict
from asktell_service.search.reruns.runs import Runs
from asktell_service.search.reruns.schedule import Clock, Plan
from asktell_service.search.reruns.verdict import NO_GAIN, Measured, Recommendation, Winner
from asktell_service.search.source import Proposal, Trials, blank_tags

_RIVALS = 2
_ROUND_COLUMN, _RUNS_COLUMN = 2, 3
# Which `Runs` a result joins: an entrant's number, and for a rival that leads, `_LATER` more.
_START, _CENTRE, _LATER = -1, 0, _RIVALS
_ENOUGH = 0.75  # of a round's results, so that a few stragglers do not hold its outcome back
_SWAMPING = 0.5  # the `noise_share` from which a search is doubted in full
_NO_LUCK = 0.001  # a lead that is this unlikely may be measured by the runs that showed it
_MOST_SCREENING = 6  # runs of one entrant

# The values at the centre of the search, and its `Progress.evidence`.
Centre = Callable[[State], tuple[Floats, float | None]]


@part("finalists.rivals")
class _Rivals(NamedTuple):
    values: Floats
    losses: Floats


@part("finalists.entrants")
class _Entrants(NamedTuple):
    values: Floats  # the centre first


@part("reruns.round")
class _Round(NamedTuple):
    size: int
    planned: int  # its size before it was lengthened
    screening: int
    start_share: float  # of the runs after the screening
    alpha: float
    evidence: float | None
    began: int  # results in all
    again: Integers  # the `Runs` of the trials that were handed back
    handed: int = 0
    told: int = 0


class Reruns:
    """A source of repeated trials."""

    name = "rerun"

    def __init__(
        self, objective: Objective, width: int, start: Floats | None, centre: Centre
    ) -> None:
        self._objective = objective
        self._width = width
        self._start = start
        self._centre = centre
        self._goals = len(objective.ranges)

    def start(self, state: State) -> None:
        state.put(Clock())
        state.put(_Rivals(np.empty((0, self._width)), np.empty(0)))

    def note_results(self, state: State, trials: Trials, scores: Scores) -> None:
        """Count the other sources' results, and keep the luckiest as rivals."""
        if scores.doubts is not None:  # stopped trials are no rivals, and were little work
            return
        values = trials.values
        if self.name in trials.sources:
            others = np.array(trials.sources) != self.name
            values, scores = values[others], scores.rows(others)
        clock = state.get(Clock)
        state.put(clock._replace(told=clock.told + len(values)))
        if self._objective.matches:
            return
        runs.note_seen(state, scores)
        losses = feasible_losses(scores.loss, scores.violations)
        if merged := keep_best(*state.get(_Rivals), values, losses, _RIVALS):
            state.put(_Rivals(*merged))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Proposal | None:
        if state.get(Clock).target != budget.target:
            state.put(state.get(Clock)._replace(target=budget.target))
        if not _waiting(state):
            count = self._open_if_due(state, count, pending.count, budget)
        if not (count := min(count, _waiting(state))):
            return None
        current = state.get(_Round)
        again = current.again[:count]
        places = current.handed + np.arange(count - len(again))
        state.put(
            current._replace(again=current.again[count:], handed=current.handed + len(places))
        )
        tags = blank_tags(count)
        tags[:, _ROUND_COLUMN] = state.get(Clock).rounds
        tags[:, _RUNS_COLUMN] = np.concatenate([again, self._runs_at(state, current, places)])
        return Proposal(np.array([self._values(state, each) for each in tags[:, -1]]), tags)

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        which, is_current = trials.tags[:, _RUNS_COLUMN], _is_current(state, trials)
        counts = is_current | (which == _START)
        for index in np.unique(which[counts]).tolist():
            state.put(self._runs(state, index).added(scores.rows(counts & (which == index))), index)
        if is_current.any():
            current = state.get(_Round)
            state.put(current._replace(told=current.told + int(is_current.sum())))
            self._conclude(state)

    def release(self, state: State, trials: Trials) -> None:
        if (freed := trials.tags[_is_current(state, trials), _RUNS_COLUMN]).size:
            current = state.get(_Round)
            state.put(current._replace(again=np.concatenate([current.again, freed])))

    def recommend(self, state: State) -> Recommendation:
        """The latest winner. With none, the centre, unless the search prefers the start."""
        chosen = _latest(state)
        if chosen is None:
            values, evidence = self._centre(state)
            if self._start is not None and evidence is not None and evidence < 0:
                values = self._start
            chosen = Recommendation(values)
        if self._start is None or chosen.verdict:
            return chosen
        if np.array_equal(chosen.values, self._start):
            return chosen._replace(gain=NO_GAIN, verdict="start_kept")
        return chosen._replace(verdict="unclear")

    def has_reached(self, state: State, target: float) -> bool:
        """A mean that meets the target by less than its error must last through a longer round."""
        chosen = _latest(state)
        if not (chosen and (short := self._shortfall(chosen, target))):
            return False
        is_final = state.get(Winner).is_final and not self._objective.matches
        return short.high <= 0 or (short.mean <= 0 and is_final)

    gains = staticmethod(verdict.gains)

    def _shortfall(self, chosen: Recommendation, target: float) -> Estimate | None:
        loss = chosen.measured and chosen.measured.loss
        return self._objective.shortfall(target, loss, chosen.gain) if loss else None

    def _runs(self, state: State, index: int) -> Runs:
        return state.get(Runs, index) if state.has(Runs, index) else Runs.none(self._goals)

    def _values(self, state: State, index: int) -> Floats:
        if index == _START:
            assert self._start is not None
            return self._start
        return state.get(_Entrants).values[index - _LATER * (index > _LATER)]

    def _runs_at(self, state: State, current: _Round, places: Integers) -> Integers:
        """The start's runs are spread evenly, so that a drift in the results hits both sides."""
        leader, after = self._leader(state), places - current.screening
        share = current.start_share + 1e-9
        of_start = np.floor((after + 1) * share) > np.floor(after * share)
        later = np.where(of_start, _START, leader and leader + _LATER)
        return np.where(after < 0, places % len(state.get(_Entrants).values), later)

    def _open_if_due(self, state: State, count: int, out: int, budget: Budget) -> int:
        """Returns how many of the next `count` trials may be re-runs."""
        clock, is_open = state.get(Clock), state.has(_Round)
        is_over = is_open and budget.limit is not None and budget.limit == clock.closed_limit
        if clock.told == 0 or is_over:
            return 0
        measures_start = self._start is not None and self._objective.loss_of_start is None
        start_runs = self._runs(state, _START).total if measures_start else None
        plan, left = None, math.inf
        if budget.limit is not None:
            left = budget.limit - budget.used - out
            plan = schedule.last_round(budget, int(left), count, start_runs)
        if plan is None and is_open:
            current = state.get(_Round)
            if current.told < _ENOUGH * current.size:  # a new round would void it
                return 0
            if self._is_promising(state, budget) and schedule.has_room(budget, left, current.size):
                state.put(current._replace(size=2 * current.size))
                return count
        charted = self._objective.matches is not None
        if not (plan := plan or schedule.recurring_round(clock, budget, left, start_runs, charted)):
            return 0
        self._open(state, plan, budget.used)
        return count - plan.delay

    def _is_promising(self, state: State, budget: Budget) -> bool:
        """Whether more runs of the latest winner may confirm the target."""
        clock = state.get(Clock)
        if budget.target is None or not self._may_lengthen(state.get(_Round), clock):
            return False
        if not (chosen := _latest(state)) or state.get(Winner).told != clock.opened:
            return False
        short = self._shortfall(chosen, budget.target)
        return short is not None and short.mean <= 0

    def _open(self, state: State, plan: Plan, results: int) -> None:
        clock, rivals, last = state.get(Clock), state.get(_Rivals), _latest(state)
        centre, evidence = self._centre(state)
        rows = [*rivals.values[:1], *([last.values] if last else []), *rivals.values[1:]]
        others = {row.tobytes(): row for row in rows}
        for known in (centre, self._start):
            others.pop(b"" if known is None else known.tobytes(), None)
        own = plan.size - plan.of_start
        values = np.array([centre, *list(others.values())[: 1 + (own >= 24)]])
        # A model has weighed the luckiest trials already, and under goals one run says too little.
        # Rivals that are not screened still stand in for a centre that fails.
        is_screened = own >= 10 and len(values) > 1 and evidence is None and not self._goals
        screening = len(values) * min(max(2, own // 10), _MOST_SCREENING) * is_screened
        sizes = plan.size, plan.size, screening, plan.of_start / (plan.size - screening)
        state.put(_Round(*sizes, plan.alpha, evidence, results, np.empty(0, np.int64)))
        state.put(_Entrants(values))
        state.put(_Rivals(rivals.values[:0], rivals.losses[:0]))
        state.put(Clock(clock.told, clock.told, clock.rounds + 1, plan.limit, clock.target))
        for index in range(_RIVALS + _LATER + 1):
            state.drop(Runs, index)

    def _leader(self, state: State) -> int:
        leader, ahead = _CENTRE, self._runs(state, _CENTRE)
        for rival in range(1, len(state.get(_Entrants).values)):
            own = self._runs(state, rival).merged(self._runs(state, rival + _LATER))
            is_lost = ahead.total > 1 and not ahead.is_sound
            if own.is_sound and (is_lost or own.tallies[0].is_clearly_below(ahead.tallies[0])):
                leader, ahead = rival, own
        return leader

    def _conclude(self, state: State) -> None:
        """Name a winner once the round is nearly in, or at once if it proves a target in Elo."""
        current, clock, leader = state.get(_Round), state.get(Clock), self._leader(state)
        is_sequential = self._objective.matches is not None and clock.target is not None
        is_in = current.told >= _ENOUGH * current.size
        if not (is_in or is_sequential):
            return
        own = self._runs(state, leader and leader + _LATER)
        if leader and own.complete < 2:  # the round went out at once, before the rival could lead
            own, centre = own.merged(self._runs(state, leader)), self._runs(state, _CENTRE)
            if centre.is_sound and not own.tallies[0].is_clearly_below(centre.tallies[0], _NO_LUCK):
                leader, own = _CENTRE, centre
        alpha = current.alpha
        if is_sequential:
            alpha = at_any_time(alpha, max(own.complete, 1), current.planned)
        chosen, measured_gain = self._choose(state, self._values(state, leader), own, alpha)
        if chosen is None:
            return
        if not is_in:
            short = self._shortfall(chosen, clock.target or 0.0)
            if not (short and short.high <= 0):
                return
        is_final = current.told >= current.size and not self._may_lengthen(current, clock)
        state.put(Winner.of(chosen, clock.opened, is_final))
        if measured_gain:  # a chart's band is pointwise: nothing is decided by it
            shown = measured_gain is not NO_GAIN and self._compared(state, own, schedule.ALPHA)[2]
            verdict.note_gain(state, clock.rounds, current.began, shown or NO_GAIN)

    def _may_lengthen(self, current: _Round, clock: Clock) -> bool:
        """A round doubles once. A sequential test may grow to half the length of the search."""
        if self._objective.matches:
            return 4 * current.size <= clock.told
        return clock.closed_limit is None and current.size == current.planned

    def _choose(
        self, state: State, values: Floats, own: Runs, alpha: float
    ) -> tuple[Recommendation | None, Estimate | None]:
        """What to recommend, if anything, and the candidate's gain even if it is not that."""
        if self._start is not None and np.array_equal(values, self._start):
            same = self._measured(state, own.merged(self._runs(state, _START)), alpha)
            kept = Recommendation(values, same, same, NO_GAIN, "start_kept")
            return (kept if same.is_sound else None), NO_GAIN
        candidate, start, gain = self._compared(state, own, alpha)
        if start is None:
            return (Recommendation(values, candidate) if candidate.is_sound else None), None
        if not (candidate.is_sound or start.is_sound):
            return None, None
        _, roughly, rough = self._compared(state, own, verdict.ONE_ERROR)
        outcome = verdict.judge(
            candidate, start, gain, rough or NO_GAIN, self._evidence(state, own)
        )
        may_meet_goals = self._goals and roughly and roughly.loss and roughly.loss.low == 0
        if outcome == "unclear" and may_meet_goals and self._evidence(state, own) <= 0:
            outcome = "start_kept"
        if outcome == "start_kept":
            assert self._start is not None
            return Recommendation(self._start, start, start, NO_GAIN, outcome), gain
        if gain and not start.is_sound and gain.low <= 0:  # its value was had by breaking a rule
            gain = None
        return Recommendation(values, candidate, start, gain, outcome), gain

    def _compared(
        self, state: State, own: Runs, alpha: float
    ) -> tuple[Measured, Measured | None, Estimate | None]:
        """A candidate, the start, and the gain from one to the other."""
        candidate, of_start = self._measured(state, own, alpha), self._runs(state, _START)
        if known := self._objective.loss_of_start:
            start = Measured(known, (), 0)
        elif self._start is not None and of_start.total:
            start = self._measured(state, of_start, alpha)
        else:
            return candidate, None, None
        gain = candidate.loss and start.loss and self._objective.gain(start.loss, candidate.loss)
        return candidate, start, gain

    def _evidence(self, state: State, own: Runs) -> float:
        """A search that gives none of its own is doubted as far as noise swamped its results."""
        if (evidence := state.get(_Round).evidence) is not None or self._goals:
            return evidence or 0.0
        share = runs.noise_share(state, own, self._runs(state, _START))
        return -SCEPTICISM * min(share / _SWAMPING, 1)

    def _measured(self, state: State, own: Runs, alpha: float) -> Measured:
        if own.complete < 2:
            return Measured(None, (), own.complete, own.is_sound)
        objective, seen = self._objective.scaled(state), runs.seen(state, self._goals)
        loss, *metrics = objective.estimates(own.tallies, seen, alpha)
        return Measured(loss, tuple(metrics), own.complete, own.is_sound)


def _latest(state: State) -> Recommendation | None:
    """The latest winner, unless the search has since moved on too far."""
    if not state.has(Winner):
        return None
    winner = state.get(Winner)
    is_stale = state.get(Clock).told - winner.told > 2 * schedule.period(winner.told)
    return None if is_stale else winner.recommendation()


def _waiting(state: State) -> int:
    if not state.has(_Round):
        return 0
    current = state.get(_Round)
    return current.size - current.handed + len(current.again)


def _is_current(state: State, trials: Trials) -> np.ndarray:
    return (trials.tags[:, _ROUND_COLUMN] == state.get(Clock).rounds) & state.has(_Round)
