"""First trials around the start; then steps near the best result, and steps across the space."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from asktell_kernels.search import derive_state
from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.gp import forecasts, memory, newton, regions
from asktell_service.optimizers.gp.acquisition import Acquisition
from asktell_service.optimizers.gp.fitting import Fit
from asktell_service.optimizers.gp.memory import Sample
from asktell_service.optimizers.gp.options import Options
from asktell_service.optimizers.gp.regions import Region
from asktell_service.optimizers.options import default_population
from asktell_service.optimizers.protocol import (
    TAG_WIDTH,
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

WIDEST_FLEET = 32  # trials out that a model places one by one; further ones are drawn at random
_WIDE, _NEAR = 0, 1  # the kinds of step, and the indices of their fits
_LEAST_RESULTS, _MOST_FIRST_TRIALS = 3, 10
_KINDS = (_NEAR, _WIDE, _NEAR)  # in turn
_SETTLED_KINDS, _SETTLED = (_WIDE, _NEAR, _WIDE), 1e-3  # once the spread is under this
_PARTIAL_WORTH = 0.1  # of a stopped trial in a noisy session, in results
_CENTRE_EVERY = 5  # steps, among rough forecasts
_PLATEAU_GROWTH, _WIDEST = 1.4, 1e6  # of the spread: for each generation with no slope, and in all


@part("gp.counters")
class Counters(NamedTuple):
    asked: int = 0
    told: int = 0
    learned: int = 0
    steps: int = 0  # trials that a model placed since the origin was set
    spread: float = 1.0


@part("gp.origin")
class _Origin(NamedTuple):
    """The `Belief` that the first trials are drawn from."""

    centre: Floats
    spread: Floats
    correlation: Floats | None = None


class Gp:
    def __init__(self, options: Options, domain: Domain, problem: Problem) -> None:
        self._domain, self._problem, self._inputs = domain, problem, Inputs(domain)
        self._acquisition = Acquisition(domain, self._inputs)
        self._noisy = problem.noisy or problem.shared_seeds
        self._population = options.population or default_population(domain.size)
        # Without noise, each result is worth waiting for.
        self._batch = (
            options.population or problem.workers or (self._population if self._noisy else 1)
        )
        self._first_trials = min(_MOST_FIRST_TRIALS, _LEAST_RESULTS + domain.size)

    def start(self, state: State) -> None:
        self.forget(state)
        state.put(Counters())
        state.put(_Origin(self._domain.start, np.ones(self._domain.size)))

    def forget(self, state: State) -> None:
        """Drop the results and the fits."""
        memory.HISTORY.clear(state)
        _drop_fits(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        counters, sample = state.get(Counters), memory.sample(state, self._inputs)
        rng = np.random.default_rng(derive_state(self._problem.seed, 3, counters.asked))
        known = len(sample.x) + pending.count
        drawn = max(0, self._first_trials - known) if _has_a_slope(sample) else count
        points = self._draw(state, sample, min(drawn, count), rng)
        if count and not (known or counters.asked):
            points[0] = state.get(_Origin).centre
        if len(points) < count:
            out = self._inputs.of(np.concatenate([pending.points, points]))
            placed = min(count - len(points), max(1, WIDEST_FLEET - pending.count - len(points)))
            step = self._noisy_steps if self._is_noisy(state) else self._steps
            region, steps = step(state, sample, placed, out[-WIDEST_FLEET:], rng)
            steps += [
                self._acquisition.any(region, rng) for _ in range(count - len(points) - placed)
            ]
            points = np.concatenate([points, self._inputs.points(np.array(steps))])
        state.put(state.get(Counters)._replace(asked=counters.asked + count))
        tags, generation = np.zeros((count, TAG_WIDTH), np.int64), counters.told // self._population
        tags[:, 1] = generation
        return Batch(points, tags, np.full(count, generation if self._problem.shared_seeds else -1))

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        is_partial = self._noisy and results.scores.doubts is not None
        memory.record(state, results.points, results.scores, _PARTIAL_WORTH if is_partial else 1.0)
        if results.scores.doubts is not None:
            was_noisy = self._is_noisy(state)
            forecasts.note(state, results.scores.doubts)
            if self._is_noisy(state) != was_noisy:
                _drop_fits(state)
        counters = state.get(Counters)
        state.put(counters._replace(told=counters.told + len(results.points)))

    def release(self, state: State, tags: Integers) -> None:
        """The trials that are out come with each ask."""

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        memory.record(state, points, scores)
        counters = state.get(Counters)
        state.put(counters._replace(learned=counters.learned + len(points)))

    def belief(self, state: State) -> Belief:
        sample, inputs = memory.sample(state, self._inputs), self._inputs
        if not (state.get(Counters).steps and _has_a_slope(sample)):
            return Belief(*state.get(_Origin))
        if self._is_noisy(state):
            region = self._region(state, sample)
            return regions.surroundings(region.model, sample, inputs, self._safest(region))
        return regions.contours(self._region(state, sample, _NEAR), sample, inputs)

    def adopt(self, state: State, belief: Belief) -> None:
        state.put(_Origin(*belief))
        state.put(state.get(Counters)._replace(steps=0, spread=float(belief.spread.max())))

    def wanted(self, state: State, out: int) -> int:
        return max(1, self._batch - out)

    def recommend(self, state: State) -> Floats:
        sample = memory.sample(state, self._inputs)
        if not sample.good.any():
            return state.get(_Origin).centre
        if not (self._noisy and _has_a_slope(sample)):
            return self._inputs.points(sample.x[sample.ranking()[:1]])[0]
        return self._inputs.points(self._safest(self._region(state, sample))[None])[0]

    def progress(self, state: State) -> Progress:
        counters = state.get(Counters)
        phase = "following a model of the results" if counters.steps else "making first trials"
        generation = counters.told // self._population
        return Progress(generation, self._population, counters.spread, phase=phase)

    def state_bytes(self, fleet: int) -> int:
        return 8 * (memory.CAPACITY + 2 * fleet) * (self._domain.size + 2)

    def _draw(self, state: State, sample: Sample, count: int, rng: Generator) -> Floats:
        """Random points around the origin, and ever further out while results show no slope."""
        centre, spread, _ = state.get(_Origin)
        if len(sample.x) >= self._first_trials and 0 < sample.good.sum() < _LEAST_RESULTS:
            centre = self._inputs.points(sample.x[sample.ranking()[:1]])[0]
        else:
            spread = spread * min(_WIDEST, _PLATEAU_GROWTH ** (len(sample.x) // self._population))
        shape, categories = (count, centre.size), self._domain.categories
        choices = np.where(
            rng.random(shape) < spread, np.floor(rng.random(shape) * categories), centre
        )
        return np.where(categories > 0, choices, centre + spread * rng.normal(size=shape))

    def _steps(
        self, state: State, sample: Sample, count: int, out: Floats, rng: Generator
    ) -> tuple[Region, list[Floats]]:
        """The inputs of `count` trials beside those that are `out`, and the last one's region."""
        counters, found = state.get(Counters), {}
        steps: list[Floats] = []
        kinds = _SETTLED_KINDS if counters.steps and counters.spread < _SETTLED else _KINDS
        for number in range(counters.steps, counters.steps + count):
            kind = kinds[number % len(kinds)]
            if kind not in found:
                found[kind] = self._region(state, sample, kind)
                found[kind].model.expect(np.vstack([out, *steps]))
                state.put(found[kind].model.fit, kind)
            region, taken = found[kind], np.vstack([sample.x, out, *steps])
            x = None
            if number % len(kinds) == 0 and len(steps) < len(kinds):
                x = newton.step(sample, self._inputs, self._acquisition.smooth)
            if x is None or not region.is_new(x, taken):
                x = self._acquisition.best(region, region.model.improvement, taken, rng)
            steps.append(x)
            for each in found.values() if len(steps) < count else ():
                each.model.expect(steps[-1][None])
        self._count(
            state, count, (found[_NEAR].high - found[_NEAR].low) / 4 if _NEAR in found else None
        )
        return region, steps

    def _noisy_steps(
        self, state: State, sample: Sample, count: int, out: Floats, rng: Generator
    ) -> tuple[Region, list[Floats]]:
        """As `_steps`. Expected improvement would crowd around a lucky result."""
        region = self._region(state, sample)
        steps: list[Floats] = []
        state.put(region.model.fit, _WIDE)
        centre, first = self._safest(region), state.get(Counters).steps + 1
        for number in range(first, first + count):
            region.model.expect(steps[-1][None] if steps else out)
            if self._noisy or number % _CENTRE_EVERY:
                steps.append(self._acquisition.instructive(region, centre, rng))
            else:  # with no re-runs, only a point that has been tried can be recommended
                taken = np.vstack([sample.x, out, *steps])
                steps.append(self._acquisition.best(region, region.model.safety, taken, rng))
        self._count(state, count, sample.x[-2 * self._population :].std(axis=0))
        return region, steps

    def _count(self, state: State, steps: int, spreads: Floats | None) -> None:
        counters, inputs = state.get(Counters), self._inputs
        widest = 0.0 if spreads is None else (spreads * inputs.units * ~inputs.unordered).max()
        spread = float(widest) or counters.spread
        state.put(counters._replace(steps=counters.steps + steps, spread=spread))

    def _safest(self, region: Region) -> Floats:
        none, rng = np.empty((0, self._domain.size)), np.random.default_rng(0)
        return self._acquisition.best(region, region.model.safety, none, rng)

    def _region(self, state: State, sample: Sample, kind: int = _WIDE) -> Region:
        """Its model starts from the last fit of its kind, or else from one of the other."""
        fits = (state.get(Fit, each) for each in (kind, 1 - kind) if state.has(Fit, each))
        last = next(fits, None)
        if kind == _NEAR:
            return regions.near(sample, self._inputs, last or self._region(state, sample).model.fit)
        spread = state.get(_Origin).spread
        return regions.wide(sample, self._inputs, self._is_noisy(state), last, spread)

    def _is_noisy(self, state: State) -> bool:
        """Small steps would be lost in rough forecasts, while long ones are soon stopped."""
        return self._noisy or forecasts.are_rough(state)


def _drop_fits(state: State) -> None:
    state.drop(Fit, _WIDE)
    state.drop(Fit, _NEAR)


def _has_a_slope(sample: Sample) -> bool:
    losses = sample.losses[sample.losses < np.inf]
    return losses.size >= _LEAST_RESULTS and losses.min() < losses.max()
