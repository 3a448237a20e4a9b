"""Ask for perturbed copies of the estimate, and step once enough pairs of them are back."""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels.search import derive_state
from asktell_kernels.search.adam import estimate_gradient, perturb
from asktell_service.optimizers.adam import pairs, told
from asktell_service.optimizers.adam.descent import Anchor, Descent, Moments, Slope
from asktell_service.optimizers.adam.layout import Layout
from asktell_service.optimizers.adam.options import Options, default_population, settle
from asktell_service.optimizers.adam.pairs import Waiting
from asktell_service.optimizers.averaging import Averaging
from asktell_service.optimizers.protocol import (
    Batch,
    Belief,
    Budget,
    Domain,
    Floats,
    Integers,
    Pending,
    Problem,
    Progress,
    Results,
)
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State, part

_OLDEST = 4  # a pair more generations old than this neither steers nor is completed
_ATTEMPTS = 3  # for a trial that keeps expiring
_CONVERGED = 1e-10
_LEAST_ADOPTED_SPREAD = 0.01


@part("adam.counters")
class _Counters(NamedTuple):
    generation: int
    asked: int  # in this generation
    owed: Integers  # (n, 2) the key and the attempts so far of trials that a pair still lacks
    population: int
    width: float
    exact: bool = False  # workers tell the whole gradient, so one trial is enough for a step
    epoch: int = 0  # trials from before a restart or a jump do not steer
    restarts: int = 0


class Adam:
    def __init__(self, options: Options, domain: Domain, problem: Problem) -> None:
        self._settings = settle(options, domain)
        self._one_sided = self._settings.estimator == "one_sided"
        self._domain = domain
        self._problem = problem
        self._layout = Layout(domain)
        self._descent = Descent(self._settings, self._layout, problem.noisy)
        self._averaging = Averaging(domain, problem)

    def start(self, state: State) -> None:
        population = self._population(False, self._problem.workers or 0)
        state.put(_Counters(0, 0, np.empty((0, 2), np.int64), population, 1.0))
        self._begin(state, Belief(self._domain.start, np.ones(self._domain.size)))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        counters = state.get(_Counters)
        again, fresh = counters.owed[:count], max(0, count - len(counters.owed))
        new = pairs.key_of(counters.generation, counters.asked + np.arange(fresh))
        keys = np.concatenate([again[:, 0], new])
        attempts = np.concatenate([again[:, 1], np.zeros(fresh, np.int64)]) + 1
        state.put(counters._replace(asked=counters.asked + fresh, owed=counters.owed[count:]))

        generations, indices = pairs.split(keys)
        vectors, layout = np.empty((count, self._layout.size)), self._layout
        for row, generation, index in zip(vectors, generations.tolist(), indices, strict=True):
            centre, spread = state.get(Anchor, generation)
            sign = 1.0 if self._one_sided or index % 2 == 0 else -1.0
            if index == 0 and (self._one_sided or counters.exact):
                sign = 0.0
            perturb(
                centre, spread, layout.low, layout.high, self._seed(generation, index), sign, row
            )
        tags = np.column_stack([np.full(count, counters.epoch), generations, indices, attempts])
        return Batch(layout.points(vectors), tags, self._seed_groups(keys))

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        self._averaging.note(state, results)
        counters = state.get(_Counters)
        current = self._is_current(counters, results.tags)
        if not current.any():
            return
        keys = pairs.key_of(results.tags[current, 1], results.tags[current, 2])
        losses, violations = results.scores.loss[current], results.scores.violations[current]
        waiting = state.get(Waiting).add(keys, losses, violations)
        state.put(waiting)
        exact = told.add(state, self._layout, results, current) and not waiting.is_troubled()
        fleet = max(pending.count + len(results.tags), self._problem.workers or 0)
        population = self._population(exact, fleet)
        owed = counters.owed
        if len(owed):
            owed = owed[~np.isin(owed[:, 0], keys)]
        state.put(counters._replace(owed=owed, population=population, exact=exact))

        rows, others = pairs.matches(waiting, self._one_sided)
        if exact and (told.count(state) >= population or len(waiting.keys) >= 2 * population):
            self._step(state, rows[:0], others[:0])
        elif not exact and (len(rows) + 1 if self._one_sided else 2 * len(rows)) >= population:
            self._step(state, rows, others)

    def release(self, state: State, tags: Integers) -> None:
        counters = state.get(_Counters)
        tags = tags[self._is_current(counters, tags) & (tags[:, 3] < _ATTEMPTS)]
        owed = np.column_stack([pairs.key_of(tags[:, 1], tags[:, 2]), tags[:, 3]])
        state.put(counters._replace(owed=np.concatenate([counters.owed, owed])))

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        """A point with no partner gives no slope."""

    def belief(self, state: State) -> Belief:
        centre, spread = state.get(Anchor, state.get(_Counters).generation)
        return self._layout.belief(centre, spread / self._settings.perturbation)

    def adopt(self, state: State, belief: Belief) -> None:
        self._averaging.forget(state)
        counters = state.get(_Counters)
        if counters.asked or counters.generation:
            self._next_generation(state, nothing_owed=True)
            state.put(state.get(_Counters)._replace(epoch=counters.epoch + 1))
        self._begin(state, belief)

    def wanted(self, state: State, out: int) -> int:
        counters, waiting = state.get(_Counters), state.get(Waiting)
        back = np.count_nonzero(pairs.split(waiting.keys)[0] == counters.generation)
        return max(1, counters.population - int(back) - out)

    def recommend(self, state: State) -> Floats:
        return self._averaging.steadied(state, self.belief(state).centre)

    def progress(self, state: State) -> Progress:
        counters = state.get(_Counters)
        reason = "converged" if counters.restarts else None
        return Progress(
            counters.generation, counters.population, counters.width, counters.restarts, reason
        )

    def state_bytes(self, fleet: int) -> int:
        return 8 * self._layout.size * (2 * (_OLDEST + 1) + 7)

    def _population(self, exact: bool, fleet: int) -> int:
        """It follows the fleet, so that most pairs are back before they are too old to steer."""
        if exact:
            return max(1, fleet // 2)
        least = default_population(self._domain.size)
        return self._settings.population or max(least, 2 * (fleet // 10))

    def _seed(self, generation: int, index: int) -> int:
        return derive_state(
            self._problem.seed, generation, index if self._one_sided else index // 2
        )

    def _seed_groups(self, keys: Integers) -> Integers:
        if self._problem.shared_seeds:
            return pairs.split(keys)[0]
        return np.full(len(keys), -1) if self._one_sided else keys // 2

    @staticmethod
    def _is_current(counters: _Counters, tags: Integers) -> np.ndarray:
        return (tags[:, 0] == counters.epoch) & (tags[:, 1] >= counters.generation - _OLDEST)

    def _slope(self, state: State, rows: Integers, others: Integers) -> Slope:
        """Told gradients where there are any, and elsewhere the estimate from these pairs."""
        waiting = state.get(Waiting)
        gradient, trust = np.zeros(self._layout.size), 1.0
        generations, indices = pairs.split(waiting.keys[rows] if len(rows) else waiting.keys)
        if len(rows):
            seeds = np.array(list(map(self._seed, generations, indices)))
            gaps = pairs.differences(waiting, rows, others)
            estimate_gradient(seeds, gaps, self._one_sided, gradient)
            gradient, trust = _of_unit_size(gradient), min(1, len(rows) / math.sqrt(len(gradient)))
        known = None if waiting.is_troubled() else told.mean(state)
        if known is not None:
            gradient = np.where(np.isnan(known), gradient, _of_unit_size(np.nan_to_num(known)))
        measured = int(generations[len(generations) // 2])
        age = state.get(_Counters).generation - measured
        return Slope(gradient, _heading(state, measured), trust, age, known is not None)

    def _step(self, state: State, rows: Integers, others: Integers) -> None:
        counters, waiting = state.get(_Counters), state.get(Waiting)
        anchor, moments = self._descent.step(
            state.get(Anchor, counters.generation),
            state.get(Moments),
            self._slope(state, rows, others),
        )
        told.forget(state)
        unused = pairs.split(waiting.keys)[0] > counters.generation - _OLDEST
        unused[rows] = False
        unused[others] &= self._one_sided  # the estimate's loss serves late trials too
        state.put(waiting.only(unused & bool(len(rows))))
        self._next_generation(state, nothing_owed=not len(rows))
        self._put(state, anchor, moments)
        if min(moments.stride, moments.width) < _CONVERGED:
            self._restart(state)

    def _next_generation(self, state: State, nothing_owed: bool) -> None:
        counters = state.get(_Counters)
        generation, owed = counters.generation + 1, counters.owed
        if counters.asked % 2 and not self._one_sided:
            owed = np.vstack([owed, [pairs.key_of(counters.generation, counters.asked), 0]])
        keep = (pairs.split(owed[:, 0])[0] >= generation - _OLDEST) & (not nothing_owed)
        state.put(counters._replace(generation=generation, asked=0, owed=owed[keep]))
        state.drop(Anchor, generation - _OLDEST - 1)

    def _restart(self, state: State) -> None:
        restarts = state.get(_Counters).restarts + 1
        centre = self._domain.scatter(derive_state(self._problem.seed, restarts), 1)[0]
        self.adopt(state, Belief(centre, np.ones(self._domain.size)))
        state.put(state.get(_Counters)._replace(restarts=restarts))

    def _begin(self, state: State, belief: Belief) -> None:
        spread = self._layout.widen(np.maximum(belief.spread, _LEAST_ADOPTED_SPREAD), 0.0)
        factor = float(spread.max()) or 1.0
        self._put(state, *self._descent.begin(self._layout.vector(belief), spread / factor, factor))
        state.put(pairs.nothing_waiting())
        told.forget(state)

    @staticmethod
    def _put(state: State, anchor: Anchor, moments: Moments) -> None:
        counters = state.get(_Counters)
        state.put(anchor, counters.generation)
        state.put(moments)
        state.put(counters._replace(width=moments.width))


def _heading(state: State, generation: int) -> Floats:
    centre, spread = state.get(Anchor, generation)
    before = (
        state.get(Anchor, generation - 1).centre if state.has(Anchor, generation - 1) else centre
    )
    return (centre - before) / spread


def _of_unit_size(gradient: Floats) -> Floats:
    """Only a gradient's direction is used, which makes the search free of the loss's scale."""
    gradient = gradient / (np.abs(gradient).max() or 1)
    return gradient / (math.sqrt(gradient @ gradient / len(gradient)) or 1)
