"""Ask samples the current distribution; any population's worth of results closes a generation."""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels._cma import rank_weights
from asktell_kernels._random import derive_state, random_normal
from asktell_service.optimizers.cma import pool, restarts
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.gaussian import Gaussian, Roots, Selection
from asktell_service.optimizers.cma.options import LARGEST_POPULATION, Options, default_population
from asktell_service.optimizers.cma.pool import NOT_DRAWN, Arrivals, Pool
from asktell_service.optimizers.cma.restarts import Level, Run
from asktell_service.optimizers.protocol import (
    TAG_WIDTH,
    Batch,
    Belief,
    Domain,
    Floats,
    Integers,
    Problem,
    Progress,
    Results,
)
from asktell_service.optimizers.state import State, part

_GENERATION_NUMBERS = 2**23  # a growing population stops at this many coordinates in all


@part("cma.counters")
class Counters(NamedTuple):
    drawn: int  # samples so far: the position in the random stream
    fleet: int  # the most trials that were out at once, lately


class Cma:
    def __init__(self, options: Options, domain: Domain, problem: Problem) -> None:
        self._options = options
        self._problem = problem
        self._domain = domain
        self._size = domain.size
        self._distribution = Distribution(domain, problem.seed, options.covariance == "full")
        self._least = default_population(domain.size)
        room = _GENERATION_NUMBERS // max(domain.size, 1)
        self._most = max(self._least, min(LARGEST_POPULATION, room))

    def start(self, state: State) -> None:
        for record in (Counters(0, self._problem.workers or 0), Run(), Pool()):
            state.put(record)
        self._distribution.adopt(state, Belief(self._domain.start, np.ones(self._size)))

    def ask(self, state: State, count: int, out: int) -> Batch:
        run, (drawn, fleet) = state.get(Run), state.get(Counters)
        state.put(Counters(drawn + count, max(fleet, out + count)))
        points = self._distribution.sample(state, drawn, count)
        tags, groups = np.empty((count, TAG_WIDTH), np.int64), np.empty(count, np.int64)
        tags[:] = (run.restarts, run.generation, 0, 0)
        groups.fill(run.generation if self._problem.shared_seeds else -1)
        return Batch(points, tags, groups)

    def tell(self, state: State, results: Results, out: int) -> None:
        run = state.get(Run)
        arrivals = Arrivals(results.points, results.losses, results.violations, results.tags[:, 1])
        usable = arrivals.generations >= max(run.generation - 4, run.began)
        self._take(state, arrivals.rows(usable), out + usable.size)

    def release(self, state: State, tags: Integers) -> None:
        """Nothing waits for any one trial."""

    def learn(self, state: State, points: Floats, losses: Floats, violations: Floats) -> None:
        arrivals = Arrivals(points, losses, violations, np.full(losses.size, NOT_DRAWN))
        self._take(state, arrivals, 0)

    def belief(self, state: State) -> Belief:
        return self._distribution.belief(state)

    def adopt(self, state: State, belief: Belief) -> None:
        run = state.get(Run)
        first = run.generation + (state.get(Counters).drawn > 0)  # disowns the trials that are out
        state.put(Run(first, first, run.restarts, run.reason))
        pool.drain(state)
        self._distribution.adopt(state, belief)

    def wanted(self, state: State, out: int) -> int:
        return max(1, self._population(state) - state.get(Pool).results - out)

    def recommend(self, state: State) -> Floats:
        return self._distribution.centre(state)

    def progress(self, state: State) -> Progress:
        run, spread = state.get(Run), state.get(Gaussian).spread
        population = self._population(state)
        return Progress(run.generation, population, spread, run.restarts, run.reason, run.converged)

    def state_bytes(self) -> int:
        ordered = self._distribution.ordered.size
        matrices = 5 * ordered**2 if self._distribution.full else 0
        return 8 * (matrices + (2 * (self._options.population or self._least) + 8) * self._size)

    def _population(self, state: State) -> int:
        """At least half the fleet, so that results are seldom more than two generations late."""
        if self._options.population:
            return self._options.population
        grown = self._least << min(state.get(Run).restarts, 7)
        return min(self._most, max(grown, state.get(Counters).fleet // 2))

    def _take(self, state: State, arrivals: Arrivals, fleet: int) -> None:
        """Close as many generations as the waiting results and these fill."""
        population, run = self._population(state), state.get(Run)
        if run.converged:
            return
        if state.get(Pool).results + arrivals.losses.size < population:
            pool.add(state, arrivals)
            return
        arrivals = pool.merge([*pool.drain(state), arrivals])
        while arrivals.losses.size >= population:
            if not self._close(state, arrivals.rows(slice(population))):
                return
            arrivals = arrivals.rows(slice(population, None))
        pool.add(state, arrivals)
        counters = state.get(Counters)
        state.put(Counters(counters.drawn, max(fleet, counters.fleet * 3 // 4)))

    def _close(self, state: State, arrivals: Arrivals) -> bool:
        """Update the distribution with one generation. Returns whether the run goes on."""
        run = state.get(Run)
        weights = np.empty(arrivals.losses.size)
        best, median, mass = rank_weights(arrivals.losses, arrivals.violations, weights)
        selection = Selection(weights, mass, arrivals.generations != run.generation)
        self._distribution.update(state, arrivals.points, selection)
        run = restarts.follow(run, _level(arrivals, best), _level(arrivals, median), not mass)
        state.put(run)
        reason = self._reason_to_end(state, run, weights.size)
        if reason:
            self._end_run(state, run, reason)
        return reason is None

    def _reason_to_end(self, state: State, run: Run, population: int) -> str | None:
        reason = None
        if self._distribution.ordered.size:
            reason = restarts.numerical_end(state.get(Gaussian).spread, state.get(Roots).elongation)
        if reason or self._problem.noisy:
            return reason
        return restarts.lack_of_progress(run, self._size, self._distribution.discrete, population)

    def _end_run(self, state: State, run: Run, reason: str) -> None:
        if not self._options.restarts and run.best_loss < math.inf:
            state.put(run._replace(reason=reason, converged=True))
            return
        state.put(restarts.next_run(run, reason))
        seed = derive_state(self._problem.seed, 2, run.restarts)
        mean = random_normal(self._distribution.ordered.size, seed).astype(np.float64)
        centre = self._distribution.join(mean, self._domain.start[self._distribution.unordered])
        self._distribution.adopt(state, Belief(centre, np.ones(self._size)))


def _level(arrivals: Arrivals, row: int) -> Level:
    loss = arrivals.losses.item(row)
    return (arrivals.violations.item(row) if loss < math.inf else math.inf, loss)
