"""Change to the response surface once the results show that noise swamps the signal.

Wins, draws and losses show it at once, by their few values. Otherwise the first trials are
repeated, when the search has grown long, to see how much of their variance was noise.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from asktell_service.optimizers.history import History
from asktell_service.optimizers.protocol import (
    TAG_WIDTH,
    Batch,
    Belief,
    Budget,
    Domain,
    Floats,
    Integers,
    Optimizer,
    Pending,
    Problem,
    Progress,
    Results,
    WarmStart,
)
from asktell_service.optimizers.scores import Scores, feasible_losses
from asktell_service.optimizers.state import State, part
from asktell_service.optimizers.surface.optimizer import ResponseSurface

_LEAST_RESULTS, _FEW_VALUES = 20, 5
_WATCHED = 256  # results, after which the first are repeated if as many are still to come
_REPEATS, _ENOUGH_REPEATS = 16, 14
_HEAVY = 0.1  # the share of the first trials' variance that is noise
_MOST_TROUBLE = 0.25  # failed or infeasible: the surface has no model of where that happens
_NEAR = 1.5  # root mean square, in first spreads: results further from the centre are dropped
_REPEAT, _ROW_COLUMN, _KIND_COLUMN = -2, 2, 3


class Searcher(Optimizer, WarmStart, Protocol):
    """An optimizer with a warm start."""


@part("switch.watched")
class _Watched(NamedTuple):
    points: Floats
    losses: Floats
    violations: Floats


@part("switch.watch")
class _Watch(NamedTuple):
    repeats: Floats  # the second loss of each of the first trials; NaN until told
    is_asked: NDArray[np.bool_]
    home: Floats | None = None  # where a fork or added results put the search
    is_heavy: bool | None = None  # None until it is known


_HISTORY = History("switch", _Watched, 2 * _WATCHED)


class Switch:
    def __init__(self, first: Searcher, domain: Domain, problem: Problem) -> None:
        self._first, self._surface = first, ResponseSurface(domain, problem)
        self._domain = domain

    def start(self, state: State) -> None:
        _HISTORY.clear(state)
        state.put(_Watch(np.full(_REPEATS, np.nan), np.zeros(_REPEATS, bool)))
        self._first.start(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        watch = state.get(_Watch)
        is_due = watch.is_heavy is None and _HISTORY.length(state) >= _WATCHED
        is_long = budget.limit is None or budget.limit - budget.used >= _WATCHED
        if not (is_due and is_long) or watch.is_asked.all():
            return self._current(state).ask(state, count, pending, budget)
        rows = np.flatnonzero(~watch.is_asked)[:count]
        state.put(watch._replace(is_asked=watch.is_asked | np.isin(np.arange(_REPEATS), rows)))
        progress, tags = self._first.progress(state), np.zeros((len(rows), TAG_WIDTH), np.int64)
        tags[:, 0], tags[:, 1] = progress.restarts, progress.generation
        tags[:, _ROW_COLUMN], tags[:, _KIND_COLUMN] = rows, _REPEAT
        batch = Batch(self._watched(state).points[rows], tags, np.full(len(rows), -1))
        if count == len(rows):
            return batch
        rest = self._first.ask(state, count - len(rows), pending, budget)
        return Batch(*map(np.concatenate, zip(batch, rest, strict=True)))

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        watch = state.get(_Watch)
        if watch.is_heavy:
            self._surface.tell(state, results, pending)
            return
        if (is_repeat := results.tags[:, _KIND_COLUMN] == _REPEAT).any():
            self._note_repeats(state, results.rows(is_repeat))
            if not is_repeat.all():
                self.tell(state, results.rows(~is_repeat), pending)
        elif not self._has_switched(state, results.points, results.scores):
            self._first.tell(state, results, pending)

    def release(self, state: State, tags: Integers) -> None:
        own, watch = tags[:, _KIND_COLUMN] != _REPEAT, state.get(_Watch)
        if not own.all():
            is_freed = np.isin(np.arange(_REPEATS), tags[~own, _ROW_COLUMN])
            state.put(watch._replace(is_asked=watch.is_asked & ~is_freed))
        if own.any():
            self._current(state).release(state, tags[own])

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        if not self._has_switched(state, points, scores):
            self._current(state).learn(state, points, scores)

    def belief(self, state: State) -> Belief:
        return self._current(state).belief(state)

    def adopt(self, state: State, belief: Belief) -> None:
        state.put(state.get(_Watch)._replace(home=belief.centre))
        self._current(state).adopt(state, belief)

    def wanted(self, state: State, out: int) -> int:
        return self._current(state).wanted(state, out)

    def recommend(self, state: State) -> Floats:
        return self._current(state).recommend(state)

    def progress(self, state: State) -> Progress:
        return self._current(state).progress(state)

    def state_bytes(self, fleet: int) -> int:
        return self._first.state_bytes(fleet) + self._surface.state_bytes(fleet)

    def _current(self, state: State) -> Searcher:
        return self._surface if state.get(_Watch).is_heavy else self._first

    @staticmethod
    def _watched(state: State) -> _Watched:
        watched = _HISTORY.read(state)
        assert watched is not None
        return watched

    def _has_switched(self, state: State, points: Floats, scores: Scores) -> bool:
        """Watch these results. If they prove to take few values, the surface gets them all."""
        room = _WATCHED - _HISTORY.length(state)
        if state.get(_Watch).is_heavy is not None or room <= 0:
            return False
        new = _Watched(points, scores.loss, scores.violations)
        if _HISTORY.length(state) + len(points) >= _LEAST_RESULTS:
            earlier = _HISTORY.read(state)
            known = _HISTORY.join([earlier, new]) if earlier else new
            if _has_few_values(known):
                self._switch(state, known, None)
                return True
        _HISTORY.append(state, _Watched._make(column[:room] for column in new))
        return False

    def _note_repeats(self, state: State, results: Results) -> None:
        watch = state.get(_Watch)
        if watch.is_heavy is not None:
            return
        known, repeats = self._watched(state), watch.repeats.copy()
        repeats[results.tags[:, _ROW_COLUMN]] = results.scores.loss
        state.put(watch._replace(repeats=repeats))
        if np.count_nonzero(~np.isnan(repeats)) < _ENOUGH_REPEATS:
            return
        if _noise_share(known.losses[:_REPEATS], repeats) > _HEAVY and _is_mostly_sound(known):
            self._switch(state, known, self._first.recommend(state))
        else:
            state.put(state.get(_Watch)._replace(is_heavy=False))
            _HISTORY.clear(state)

    def _switch(self, state: State, known: _Watched, centre: Floats | None) -> None:
        watch, nothing = state.get(_Watch), np.empty((len(known.losses), 0))
        home = self._domain.start if watch.home is None else watch.home
        centre = home if centre is None else centre
        state.put(watch._replace(is_heavy=True))
        _HISTORY.clear(state)
        self._surface.take_over(state, watch.home, centre, self._first.progress(state).generation)
        gaps = (self._domain.snap(known.points) - centre).clip(-1e100, 1e100)
        near = np.square(gaps * (self._domain.categories == 0)).mean(axis=1) <= _NEAR**2
        scores = Scores(known.losses[:, None], known.violations, nothing, nothing)
        self._surface.learn(state, known.points[near], scores.rows(near))


def _is_mostly_sound(known: _Watched) -> bool:
    return bool(np.isinf(feasible_losses(known.losses, known.violations)).mean() <= _MOST_TROUBLE)


def _has_few_values(known: _Watched) -> bool:
    """A plateau with a few other results beside it does not count: two values must recur."""
    counts = np.unique(known.losses[known.losses < np.inf], return_counts=True)[1]
    return len(counts) <= _FEW_VALUES and (counts > 1).sum() > 1 and _is_mostly_sound(known)


def _noise_share(first: Floats, second: Floats) -> float:
    pairs = np.array([first, second])[:, np.isfinite(first) & np.isfinite(second)]
    if pairs.shape[1] < _REPEATS // 2 or pairs.min() == pairs.max():
        return 0.0
    pairs /= np.abs(pairs).max()
    return float(np.square(pairs[0] - pairs[1]).mean() / 2 / pairs.var())
