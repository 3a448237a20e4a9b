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
from asktell_service.optimizers.cma.pool import Arrivals, Pool
from asktell_service.optimizers.cma.restarts import Level, Run
from asktell_service.optimizers.cma.surrogate import Candidates, Model, Surrogate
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
        modelled = options.surrogate and self._distribution.ordered.size
        self._surrogate = Surrogate(self._distribution) if modelled else None
        self._least = default_population(domain.size)
        room = _GENERATION_NUMBERS // max(domain.size, 1)
        self._most = max(self._least, min(LARGEST_POPULATION, room))

    def start(self, state: State) -> None:
        for record in (Counters(0, self._problem.workers or 0), Run(), Pool()):
            state.put(record)
        self._distribution.adopt(state, Belief(self._domain.start, np.ones(self._size)))
        if self._surrogate:
            self._surrogate.forget(state)
        self._open(state, self._problem.workers or 0)

    def ask(self, state: State, count: int, out: int) -> Batch:
        run = state.get(Run)
        if self._surrogate:
            points = self._surrogate.hand_out(state, count)
            if len(points) < count or out + count > state.get(Counters).fleet:
                points = np.concatenate(
                    [points, self._draw(state, count - len(points), out + count)]
                )
        else:
            points = self._draw(state, count, out + count)
        tags, groups = np.empty((count, TAG_WIDTH), np.int64), np.empty(count, np.int64)
        tags[:] = (run.restarts, run.generation, 0, 0)
        groups.fill(run.generation if self._problem.shared_seeds else -1)
        return Batch(points, tags, groups)

    def tell(self, state: State, results: Results, out: int) -> None:
        run = state.get(Run)
        arrivals = Arrivals(results.points, results.losses, results.violations, results.tags[:, 1])
        usable = arrivals.generations >= max(run.generation - 4, run.began)
        if run.converged:
            return
        if self._surrogate:
            self._surrogate.record(state, *arrivals.rows(arrivals.generations >= run.began)[:3])
        self._take(state, arrivals.rows(usable), out + usable.size)

    def release(self, state: State, tags: Integers) -> None:
        """Nothing waits for any one trial."""

    def learn(self, state: State, points: Floats, losses: Floats, violations: Floats) -> None:
        if self._surrogate:
            self._surrogate.record(state, points, losses, violations)

    def belief(self, state: State) -> Belief:
        return self._distribution.belief(state)

    def adopt(self, state: State, belief: Belief) -> None:
        run = state.get(Run)
        first = run.generation + (state.get(Counters).drawn > 0)  # disowns the trials that are out
        state.put(Run(first, first, run.restarts, run.reason))
        pool.drain(state)
        self._distribution.adopt(state, belief)
        self._open(state, 0)

    def wanted(self, state: State, out: int) -> int:
        due = self._population(state)
        if self._surrogate:
            due = min(due, state.get(Candidates).due)
        return max(1, due - state.get(Pool).results - out)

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
        population = self._population(state)
        if state.get(Pool).results + arrivals.losses.size < population:
            pool.add(state, arrivals)
            if self._surrogate:
                self._try_model(state, self._surrogate, fleet)
            return
        arrivals = pool.merge([*pool.drain(state), arrivals])
        while arrivals.losses.size >= population:
            closing, arrivals = (
                arrivals.rows(slice(population)),
                arrivals.rows(slice(population, None)),
            )
            if not self._close(state, closing.points, *_rank(closing.losses, closing.violations)):
                break
        else:
            pool.add(state, arrivals)
        self._open(state, fleet)

    def _try_model(self, state: State, surrogate: Surrogate, fleet: int) -> None:
        """Close the generation early if the model can stand in for the missing results."""
        results, candidates = state.get(Pool).results, state.get(Candidates)
        if results < max(candidates.due, fleet // 2):
            return
        model = surrogate.fit(state)
        if not (model and model.trusted):
            surrogate.postpone(state, model, results)
            return
        real = pool.merge(pool.drain(state))
        predicted = model.predict(candidates.points)
        selection, _ = _rank(predicted, np.zeros(predicted.size))
        _, levels = _rank(real.losses, real.violations)
        going = self._close(state, candidates.points, selection, levels)
        self._open(state, fleet, model if going else None)

    def _open(self, state: State, fleet: int, model: Model | None = None) -> None:
        """Begin a generation."""
        drawn, peak = state.get(Counters)
        state.put(Counters(drawn, max(fleet, peak * 3 // 4)))
        if self._surrogate:
            from asktell_service.optimizers.cma.surrogate import K

            samples = self._draw(
                state, int(self._population(state) * (K["more"] if model else 1)), 0
            )
            self._surrogate.propose(state, model or self._surrogate.fit(state), samples)

    def _draw(self, state: State, count: int, fleet: int) -> Floats:
        drawn, peak = state.get(Counters)
        state.put(Counters(drawn + count, max(peak, fleet)))
        return self._distribution.sample(state, drawn, count)

    def _close(
        self, state: State, points: Floats, selection: Selection, levels: tuple[Level, Level]
    ) -> bool:
        """Update the distribution with one generation. Returns whether the run goes on."""
        self._distribution.update(state, points, selection)
        run = restarts.follow(state.get(Run), *levels, not selection.mass)
        state.put(run)
        reason = self._reason_to_end(state, run, len(points))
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
        if self._surrogate:
            self._surrogate.forget(state)


def _rank(losses: Floats, violations: Floats) -> tuple[Selection, tuple[Level, Level]]:
    weights = np.empty(losses.size)
    best, median, mass = rank_weights(losses, violations, weights)
    levels = _level(losses, violations, best), _level(losses, violations, median)
    return Selection(weights, mass), levels


def _level(losses: Floats, violations: Floats, row: int) -> Level:
    loss = losses.item(row)
    return (violations.item(row) if loss < math.inf else math.inf, loss)
