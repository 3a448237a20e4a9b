"""Re-run the finalists of a noisy search, so that its recommendation has an honest mean.

A round freezes the centre of the search and one or two rivals: the luckiest recent trials, and
the last round's winner. Its first slots screen them all; the rest go to the leader, which is the
centre unless a rival is clearly better. A rival's mean is of its later samples, since the
first are why it was picked. One round ends a budget. With no budget, or with a target to
detect, rounds recur.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.optimizers.elite import keep_best
from asktell_service.optimizers.protocol import Budget, Floats, Integers, Pending
from asktell_service.optimizers.scores import Scores, feasible_losses, tiers
from asktell_service.optimizers.state import State, part
from asktell_service.search.source import Proposal, Trials, blank_tags
from asktell_service.search.statistics import clearly_lower, mean_and_interval

_RIVALS = 2
_SMALLEST_ROUND, _LARGEST_ROUND = 10, 60
_LAST_ROUND_SHARE = 0.05
_ENOUGH_SAMPLES = 8  # to replace the last winner before the round has ended
_ROUND_COLUMN, _SLOT_COLUMN = 2, 3
_CENTRE, _NOBODY = 0, -1


@part("finalists.clock")
class _Clock(NamedTuple):
    told: int = 0  # results other than re-runs
    opened: int = 0  # `told` when the latest round began
    rounds: int = 0
    closed_limit: int | None = None  # the budget whose last round has begun


@part("finalists.rivals")
class _Rivals(NamedTuple):
    values: Floats
    losses: Floats


@part("finalists.entrants")
class _Entrants(NamedTuple):
    values: Floats  # the centre first


@part("finalists.slots")
class _Slots(NamedTuple):
    entrants: Integers  # who runs in each slot
    waiting: NDArray[np.bool_]  # not yet handed out, or handed back
    losses: Floats  # NaN until told
    sound: NDArray[np.bool_]  # complete and feasible
    screening: int  # how many of the first slots are shared by all entrants


@part("finalists.winner")
class _Winner(NamedTuple):
    values: Floats
    samples: Floats
    told: int  # when it was frozen


class Recommendation(NamedTuple):
    """The last three come from re-runs of these very values, or are None."""

    values: Floats
    loss: float | None = None
    interval: tuple[float, float] | None = None
    samples: int | None = None


class Reruns:
    """A source of repeated trials. `centre` gives the values at the centre of the search."""

    name = "rerun"

    def __init__(self, width: int, centre: Callable[[State], Floats]) -> None:
        self._width = width
        self._centre = centre

    def start(self, state: State) -> None:
        state.put(_Clock())
        state.put(_Rivals(np.empty((0, self._width)), np.empty(0)))

    def note_rivals(self, state: State, trials: Trials, scores: Scores) -> None:
        """Count the other sources' results, and keep the luckiest as rivals."""
        others = np.array(trials.sources) != self.name
        clock, rivals = state.get(_Clock), state.get(_Rivals)
        state.put(clock._replace(told=clock.told + int(others.sum())))
        losses = feasible_losses(scores.loss, scores.violations)[others]
        if merged := keep_best(*rivals, trials.values[others], losses, _RIVALS):
            state.put(_Rivals(*merged))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Proposal | None:
        if not _waiting(state).size:
            count = _open_round_if_due(state, count, pending.count, budget, self._centre)
        chosen = _waiting(state)[:count]
        if not chosen.size:
            return None
        slots = state.get(_Slots)
        entrants, waiting = slots.entrants.copy(), slots.waiting.copy()
        entrants[chosen[entrants[chosen] == _NOBODY]] = _leader(slots)
        waiting[chosen] = False
        state.put(slots._replace(entrants=entrants, waiting=waiting))
        tags = blank_tags(len(chosen))
        tags[:, _ROUND_COLUMN], tags[:, _SLOT_COLUMN] = state.get(_Clock).rounds, chosen
        return Proposal(state.get(_Entrants).values[entrants[chosen]], tags)

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        current = trials.tags[:, _ROUND_COLUMN] == state.get(_Clock).rounds
        if not current.any():
            return
        slots, told = state.get(_Slots), trials.tags[current, _SLOT_COLUMN]
        slots = slots._replace(
            waiting=slots.waiting.copy(), losses=slots.losses.copy(), sound=slots.sound.copy()
        )
        slots.waiting[told] = False
        slots.losses[told] = scores.loss[current]
        slots.sound[told] = tiers(scores.loss, scores.violations)[current] == 0
        state.put(slots)
        _name_winner(state, slots)

    def release(self, state: State, trials: Trials) -> None:
        current = trials.tags[:, _ROUND_COLUMN] == state.get(_Clock).rounds
        if current.any():
            slots, freed = state.get(_Slots), trials.tags[current, _SLOT_COLUMN]
            waiting = slots.waiting.copy()
            waiting[freed] = np.isnan(slots.losses[freed])
            state.put(slots._replace(waiting=waiting))

    @staticmethod
    def winner(state: State) -> Recommendation | None:
        """The latest winner, unless the search has since moved on too far."""
        if not state.has(_Winner):
            return None
        values, samples, frozen = state.get(_Winner)
        if state.get(_Clock).told - frozen > 2 * _period(frozen):
            return None
        if len(samples) < 2:
            return Recommendation(values)
        return Recommendation(values, *mean_and_interval(samples), len(samples))


def _period(told: int) -> int:
    """How many results lie between rounds."""
    return max(60, told // 5)


def _waiting(state: State) -> Integers:
    return np.flatnonzero(state.get(_Slots).waiting if state.has(_Slots) else [])


def _open_round_if_due(
    state: State, count: int, out: int, budget: Budget, centre: Callable[[State], Floats]
) -> int:
    """Returns how many of the next `count` trials the round may have."""
    clock = state.get(_Clock)
    if clock.told == 0 or (budget.limit is not None and budget.limit == clock.closed_limit):
        return 0
    period = _period(clock.opened)
    size = min(max(period // 8, _SMALLEST_ROUND), _LARGEST_ROUND)
    if budget.limit is not None:
        left, last = budget.limit - budget.used - out, _last_round_size(budget.limit)
        if left - count < last:
            if min(left, last) < max(2, last // 2):
                return 0
            _open_round(state, centre(state), min(left, last), budget.limit)
            return count - max(0, left - last)
        if not budget.has_target or left < 2 * (last + size):
            return 0
    if clock.told - clock.opened < period or _is_running(state):
        return 0
    _open_round(state, centre(state), size, None)
    return count


def _last_round_size(limit: int) -> int:
    return min(max(round(_LAST_ROUND_SHARE * limit), _SMALLEST_ROUND), _LARGEST_ROUND, limit // 4)


def _is_running(state: State) -> bool:
    """In a large fleet a period can pass before any re-run is back; a new round would void it."""
    return state.has(_Slots) and np.isnan(state.get(_Slots).losses).mean() > 0.25


def _open_round(state: State, centre: Floats, size: int, limit: int | None) -> None:
    clock, rivals, last = state.get(_Clock), state.get(_Rivals), Reruns.winner(state)
    rows = [centre, *rivals.values[:1], *([last.values] if last else []), *rivals.values[1:]]
    distinct = list({row.tobytes(): row for row in rows}.values())
    values = np.array(distinct[: 1 + (size >= _SMALLEST_ROUND) + (size >= 24)])
    screening = len(values) * max(2, size // 10) if len(values) > 1 else 0
    entrants = np.full(size, _NOBODY)
    entrants[:screening] = np.arange(screening) % len(values)
    nothing = np.zeros(size, bool)
    state.put(_Slots(entrants, ~nothing, np.full(size, np.nan), nothing, screening))
    state.put(_Entrants(values))
    state.put(_Rivals(rivals.values[:0], rivals.losses[:0]))
    state.put(_Clock(clock.told, clock.told, clock.rounds + 1, limit))


def _samples(slots: _Slots, entrant: int, first: int = 0) -> Floats:
    losses = slots.losses[first:][slots.entrants[first:] == entrant]
    return losses[np.isfinite(losses)]


def _is_unsound(slots: _Slots, entrant: int) -> bool:
    """Whether most of its re-runs failed or broke a constraint."""
    sound = slots.sound[(slots.entrants == entrant) & ~np.isnan(slots.losses)]
    return bool(2 * sound.sum() < len(sound))


def _leader(slots: _Slots) -> int:
    leader = _CENTRE
    for rival in range(1, slots.entrants.max() + 1):
        if _is_unsound(slots, rival):
            continue
        better = clearly_lower(_samples(slots, rival), _samples(slots, leader))
        if better or _is_unsound(slots, leader):
            leader = rival
    return leader


def _name_winner(state: State, slots: _Slots) -> None:
    leader = _leader(slots)
    samples = _samples(slots, leader, 0 if leader == _CENTRE else slots.screening)
    ended = not np.isnan(slots.losses).any()
    if len(samples) < 2:  # the whole round went out at once, before the rival could lead
        samples = _samples(slots, leader)
    if (ended or len(samples) >= _ENOUGH_SAMPLES) and not _is_unsound(slots, leader):
        state.put(_Winner(state.get(_Entrants).values[leader], samples, state.get(_Clock).opened))
