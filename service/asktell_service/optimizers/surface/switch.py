"""Change to the response surface once the results show that noise swamps the signal.

Wins, draws and losses show it at once, by their few values. Otherwise it takes a probe: one point
is run several times, and their variance is compared with that of all the results. A search is
probed at its centre when it has grown long, and at its start if everything else gives one value,
as when the ranges are so wide that every other trial loses all its games.
"""

from typing import NamedTuple, Protocol

import numpy as np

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
_WATCHED = 256  # results
_WORTH_A_PROBE = 150  # trials left
_REPEATS, _ENOUGH_REPEATS = 14, 12
_HEAVY = 0.2  # the share of the results' variance that is noise
# A smaller share will do while the search has gained less than so many standard deviations.
_AUDIBLE, _SMALL_GAIN = 0.01, 4.0
_PLATEAU = 0.8  # the share of the results that have the worst value
_MOST_TROUBLE = 0.25  # failed or infeasible: the surface has no model of where that happens
_NEAR = 1.5  # root mean square, in first spreads: results further from the centre are dropped
_REPEAT, _PROBE_COLUMN, _KIND_COLUMN = -2, 2, 3
_AT_HOME, _AT_CENTRE = 1, 2


class Searcher(Optimizer, WarmStart, Protocol):
    """An optimizer with a warm start."""


@part("switch.watched")
class _Watched(NamedTuple):
    points: Floats
    losses: Floats
    violations: Floats


@part("switch.watch")
class _Watch(NamedTuple):
    home: Floats | None = None  # where a fork or added results put the search
    is_heavy: bool | None = None  # None until it is known
    is_flat: bool = False  # the first results were a plateau


@part("switch.probe")
class _Probe(NamedTuple):
    place: int  # `_AT_HOME` or `_AT_CENTRE`
    point: Floats
    losses: Floats
    unasked: int = _REPEATS


_HISTORY = History("switch", _Watched, 2 * _WATCHED)


class Switch:
    def __init__(self, first: Searcher, domain: Domain, problem: Problem) -> None:
        self._first, self._surface = first, ResponseSurface(domain, problem)
        self._domain = domain

    def start(self, state: State) -> None:
        _HISTORY.clear(state)
        state.drop(_Probe)
        state.put(_Watch())
        self._first.start(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        if budget.limit is None or budget.limit - budget.used >= _WORTH_A_PROBE:
            self._probe_if_due(state)
        if not (state.has(_Probe) and (repeats := min(count, state.get(_Probe).unasked))):
            return self._current(state).ask(state, count, pending, budget)
        probe, progress = state.get(_Probe), self._first.progress(state)
        state.put(probe._replace(unasked=probe.unasked - repeats))
        tags = np.zeros((repeats, TAG_WIDTH), np.int64)
        tags[:] = progress.restarts, progress.generation, probe.place, _REPEAT
        batch = Batch(np.tile(probe.point, (repeats, 1)), tags, np.full(repeats, -1))
        if count == repeats:
            return batch
        rest = self._first.ask(state, count - repeats, pending, budget)
        return Batch._make(np.concatenate(both) for both in zip(batch, rest, strict=True))

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        if state.get(_Watch).is_heavy:
            self._surface.tell(state, results, pending)
        elif (is_repeat := results.tags[:, _KIND_COLUMN] == _REPEAT).any():
            self._note_repeats(state, results.scores.loss[_of_probe(state, results.tags)])
            if not is_repeat.all():
                self.tell(state, results.rows(~is_repeat), pending)
        elif not self._has_switched(state, results.points, results.scores):
            self._first.tell(state, results, pending)

    def release(self, state: State, tags: Integers) -> None:
        if freed := int(_of_probe(state, tags).sum()):
            probe = state.get(_Probe)
            state.put(probe._replace(unasked=probe.unasked + freed))
        if (own := tags[:, _KIND_COLUMN] != _REPEAT).any():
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

    def _home(self, state: State) -> Floats:
        home = state.get(_Watch).home
        return self._domain.start if home is None else home

    def _has_switched(self, state: State, points: Floats, scores: Scores) -> bool:
        """Watch these results. If they prove to take few values, the surface gets them all."""
        watch, count = state.get(_Watch), _HISTORY.length(state)
        if watch.is_heavy is not None or count >= _WATCHED:
            return False
        new = _Watched(points, scores.loss, scores.violations)
        if count + len(points) >= _LEAST_RESULTS:
            earlier = _HISTORY.read(state)
            known = _HISTORY.join([earlier, new]) if earlier else new
            if _has_few_values(known):
                self._switch(state, known, self._home(state))
                return True
            if count < _LEAST_RESULTS and _is_flat(known):
                state.put(watch._replace(is_flat=True))
        _HISTORY.append(state, _Watched._make(column[: _WATCHED - count] for column in new))
        return False

    def _probe_if_due(self, state: State) -> None:
        watch = state.get(_Watch)
        if watch.is_heavy is not None or state.has(_Probe):
            return
        if watch.is_flat:
            state.put(watch._replace(is_flat=False))
            state.put(_Probe(_AT_HOME, self._home(state), np.empty(0)))
        elif _HISTORY.length(state) >= _WATCHED:
            state.put(_Probe(_AT_CENTRE, self._first.recommend(state), np.empty(0)))

    def _note_repeats(self, state: State, losses: Floats) -> None:
        if not losses.size:
            return
        place, point, earlier, unasked = state.get(_Probe)
        losses = np.concatenate([earlier, losses])
        state.put(_Probe(place, point, losses, unasked))
        if len(losses) < _ENOUGH_REPEATS:
            return
        state.drop(_Probe)
        known = _HISTORY.read(state)
        assert known is not None
        is_off_plateau = place == _AT_CENTRE or np.any(losses < known.losses.max())
        at_home = np.abs(known.points - self._home(state)).max(axis=1, initial=0) < 1e-6
        if is_off_plateau and _is_mostly_sound(known) and _is_heavy(losses, known.losses, at_home):
            repeats = _Watched(np.tile(point, (len(losses), 1)), losses, np.zeros(len(losses)))
            if _is_flat(known):  # its results would hide how narrow the peak is
                self._switch(state, repeats, point)
                self._surface.expect_a_peak(state, losses, float(known.losses.max()))
            else:
                self._switch(state, _HISTORY.join([known, repeats]), point)
        elif place == _AT_CENTRE:
            state.put(state.get(_Watch)._replace(is_heavy=False))
            _HISTORY.clear(state)

    def _switch(self, state: State, known: _Watched, centre: Floats) -> None:
        watch, nothing = state.get(_Watch), np.empty((len(known.losses), 0))
        state.put(watch._replace(is_heavy=True))
        state.drop(_Probe)
        _HISTORY.clear(state)
        generation = self._first.progress(state).generation
        self._surface.take_over(state, watch.home, centre, generation)
        gaps = (self._domain.snap(known.points) - centre).clip(-1e100, 1e100)
        near = np.square(gaps * (self._domain.categories == 0)).mean(axis=1) <= _NEAR**2
        scores = Scores(known.losses[:, None], known.violations, nothing, nothing)
        self._surface.learn(state, known.points[near], scores.rows(near))


def _of_probe(state: State, tags: Integers) -> np.ndarray:
    """Which trials belong to the probe that is under way."""
    place = state.get(_Probe).place if state.has(_Probe) else 0
    return (tags[:, _KIND_COLUMN] == _REPEAT) & (tags[:, _PROBE_COLUMN] == place)


def _is_mostly_sound(known: _Watched) -> bool:
    return bool(np.isinf(feasible_losses(known.losses, known.violations)).mean() <= _MOST_TROUBLE)


def _is_flat(known: _Watched) -> bool:
    return bool((known.losses == known.losses.max()).mean() >= _PLATEAU)


def _has_few_values(known: _Watched) -> bool:
    """A plateau with a few other results beside it does not count: two values must recur."""
    counts = np.unique(known.losses[known.losses < np.inf], return_counts=True)[1]
    return len(counts) <= _FEW_VALUES and (counts > 1).sum() > 1 and _is_mostly_sound(known)


def _is_heavy(repeats: Floats, others: Floats, at_home: np.ndarray) -> bool:
    repeats, complete = repeats[repeats < np.inf], others < np.inf
    if repeats.size < _REPEATS // 2 or repeats.min() == repeats.max():
        return False
    size = np.abs([*repeats, *others[complete]]).max()  # or the squares may overflow
    repeats, others, at_home = repeats / size, others[complete] / size, at_home[complete]
    gain = others[at_home].mean() - repeats.mean() if at_home.any() else np.inf
    noise = repeats.std(ddof=1)
    return bool(noise**2 > (_AUDIBLE if gain < _SMALL_GAIN * noise else _HEAVY) * others.var())
