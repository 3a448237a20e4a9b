"""Ask samples the current distribution; any population's worth of results closes a generation."""

from typing import NamedTuple

import numpy as np

from asktell_kernels import random_normal
from asktell_kernels.search import derive_state
from asktell_service.optimizers.cma import archive, checkpoints, pool, ranking, restarts
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.gaussian import Gaussian, Roots
from asktell_service.optimizers.cma.noise import Champion, Smoother, Stage
from asktell_service.optimizers.cma.options import LARGEST_POPULATION, Options
from asktell_service.optimizers.cma.pool import Arrivals, Pool
from asktell_service.optimizers.cma.ranking import Rivals, Selection
from asktell_service.optimizers.cma.restarts import Run
from asktell_service.optimizers.cma.surrogate import Candidates, Model, Screening, Surrogate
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

_GENERATION_NUMBERS = 2**23  # a growing population stops at this many coordinates in all
_MOST_DOUBLINGS = 7
_LATEST = 6  # generations after which a result no longer steers
_LATEST_CROWDED = 1
_CLOSER = 0.4


@part("cma.counters")
class Counters(NamedTuple):
    drawn: int  # samples so far: the position in the random stream
    fleet: int  # the most trials that were out at once, lately


class Cma:
    def __init__(self, options: Options, domain: Domain, problem: Problem) -> None:
        self._options, self._domain, self._problem = options, domain, problem
        # A surrogate runs through generations on few results, so each must count for less.
        full, choice_rate = options.covariance == "full", 0.1 if options.surrogate else 0.25
        self._distribution = Distribution(domain, problem.seed, full, choice_rate)
        modelled = options.surrogate and self._distribution.ordered.size
        self._surrogate = Surrogate(self._distribution) if modelled else None
        # With noise, one generation's values say little beside another's.
        self._repeatable = not (problem.noisy or problem.shared_seeds)
        self._smoother = None
        if problem.noisy:
            self._smoother = Smoother(self._distribution, problem)
        self._remembered = max(
            user.capacity if user else 0 for user in (self._surrogate, self._smoother)
        )
        self._fixed = options.population
        self._least = default_population(domain.size)
        room = _GENERATION_NUMBERS // max(domain.size, 1)
        self._most = max(self._least, min(LARGEST_POPULATION, room))

    def start(self, state: State) -> None:
        self.take_over(state, Belief(self._domain.start, np.ones(self._domain.size)), 0)

    def take_over(
        self,
        state: State,
        belief: Belief,
        generation: int,
        known: tuple[Floats, Scores] | None = None,
    ) -> None:
        """Start where another search stands, with the points and scores that it knows."""
        state.put(Counters(0, self._problem.workers or 0))
        if known and self._surrogate:
            belief = self._surrogate.inward(belief)
        self._begin_run(state, Run(generation, generation), belief)
        if known:
            self.learn(state, *known)
        self._open(state, self._problem.workers or 0)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        fleet = pending.count + count
        if self._surrogate:
            points = self._surrogate.hand_out(state, count)
            if len(points) < count or fleet > state.get(Counters).fleet:
                fresh = self._draw(state, count - len(points), fleet)
                points = np.concatenate([points, fresh])
        else:
            points = self._draw(state, count, fleet)
        run = state.get(Run)
        tags, groups = np.zeros((count, TAG_WIDTH), np.int64), np.empty(count, np.int64)
        tags[:, 0], tags[:, 1] = run.restarts, run.generation
        groups.fill(run.generation if self._problem.shared_seeds else -1)
        return Batch(points, tags, groups)

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        run, population = state.get(Run), self._population(state)
        if run.converged:
            return
        if self._smoother:
            self._smoother.averaging.note(state, results)
        points, tags, scores = results
        fleet = pending.count + len(tags)
        arrivals = Arrivals(points, scores.loss, scores.violations, tags[:, 1])
        if self._surrogate:
            self._remember(state, *arrivals.since(run.began)[:3])
        # A fixed population that is small for its fleet would be steered mostly by the past.
        latest = _LATEST if fleet <= 3 * population else _LATEST_CROWDED
        generations = pool.fill(
            state, arrivals.since(max(run.began, run.generation - latest)), population
        )
        for generation in generations:
            if not self._close(state, generation.points, self._rank(state, generation)):
                break
        if generations:
            self._open(state, fleet)
        elif self._surrogate:
            self._try_model(state, self._surrogate, fleet)

    def release(self, state: State, tags: Integers) -> None:
        """Nothing waits for any one trial."""

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        self._remember(state, points, scores.loss, scores.violations)

    def belief(self, state: State) -> Belief:
        return self._distribution.belief(state)

    def adopt(self, state: State, belief: Belief) -> None:
        run = state.get(Run)
        state.drop(Champion)
        checkpoints.forget(state)
        first = run.generation + 1  # disowns the trials that are out
        self._begin_run(state, Run(first, first, run.restarts, run.reason), belief)
        self._open(state, 0)

    def wanted(self, state: State, out: int) -> int:
        due = self._population(state)
        if self._surrogate:
            due = min(due, state.get(Screening).due)
        return max(1, due - state.get(Pool).results - out)

    def recommend(self, state: State) -> Floats:
        if self._smoother:
            return self._smoother.recommend(state)
        return self._distribution.centre(state)

    def progress(self, state: State) -> Progress:
        run, spread = state.get(Run), state.get(Gaussian).spread
        population = self._population(state)
        return Progress(run.generation, population, spread, run.restarts, run.reason, run.converged)

    def state_bytes(self, fleet: int) -> int:
        matrices = 5 * self._distribution.ordered.size**2 if self._distribution.full else 0
        vectors = 2 * (self._fixed or self._least) + 8
        return 8 * (matrices + vectors * self._domain.size)

    def _remember(self, state: State, points: Floats, losses: Floats, violations: Floats) -> None:
        if self._remembered:
            archive.record(state, self._domain, self._remembered, points, losses, violations)

    def _population(self, state: State) -> int:
        """At least half the fleet, so that results are seldom more than two generations late."""
        if self._fixed:
            return self._fixed
        if self._smoother:
            grown = int(self._least * state.get(Stage).growth)
        else:
            # Among discrete values, another try is worth as much as a larger one.
            doublings = state.get(Run).restarts // (2 if self._distribution.discrete else 1)
            grown = self._least << min(doublings, _MOST_DOUBLINGS)
        return min(self._most, max(grown, state.get(Counters).fleet // 2))

    def _draw(self, state: State, count: int, fleet: int = 0) -> Floats:
        drawn, peak = state.get(Counters)
        state.put(Counters(drawn + count, max(peak, fleet)))
        return (self._smoother or self._distribution).sample(state, drawn, count)

    def _rank(self, state: State, generation: Arrivals) -> Selection:
        if self._problem.shared_seeds:
            oldest = state.get(Run).generation - _LATEST
            return ranking.rank_by_seed(state, Rivals(*generation[1:]), oldest)
        if self._smoother and not self._surrogate:
            self._remember(state, *generation[:3])
        return ranking.rank(generation.losses, generation.violations)

    def _try_model(self, state: State, surrogate: Surrogate, fleet: int) -> None:
        """Close the generation early if the model can stand in for the missing results."""
        results = state.get(Pool).results
        if results < max(state.get(Screening).due, fleet // 2):
            return
        model = surrogate.fit(state)
        if not (model and model.trusted):
            surrogate.postpone(state, model, results)
            return
        real = pool.merge(pool.drain(state))
        selection = ranking.rank(real.losses, real.violations)
        points = state.get(Candidates).points
        goes_on = self._close(state, points, selection.weighted_as(model.predict(points)))
        self._open(state, fleet, model if goes_on else None)

    def _open(self, state: State, fleet: int, model: Model | None = None) -> None:
        """Begin a generation."""
        drawn, peak = state.get(Counters)
        if peak != fleet:
            state.put(Counters(drawn, max(fleet, peak * 3 // 4)))
        if self._surrogate:
            samples = self._draw(state, self._population(state))
            self._surrogate.propose(state, model or self._surrogate.fit(state), samples)

    def _close(self, state: State, points: Floats, selection: Selection) -> bool:
        """Update the distribution with one generation. Returns whether the run goes on."""
        (self._smoother or self._distribution).update(state, points, selection)
        run = restarts.follow(state.get(Run), selection)
        state.put(run)
        if self._repeatable and run.stale:
            spread = state.get(Gaussian).spread
            if restarts.is_adrift(run, spread, self._domain.size, len(points)):
                self._distribution.widen(state, _CLOSER)
        reason = self._reason_to_end(state, run, len(points))
        if reason and self._smoother:
            self._smoother.retire(state, selection)
        if reason:
            self._end_run(state, run, reason)
        return reason is None

    def _reason_to_end(self, state: State, run: Run, population: int) -> str | None:
        distribution, reason = self._distribution, None
        if distribution.ordered.size:
            reason = restarts.numerical_end(state.get(Gaussian).spread, state.get(Roots).elongation)
        if reason or not self._repeatable:
            return reason
        if distribution.discrete and distribution.ordered.size:
            spread = distribution.continuous_spread(state)  # margins hold the others open
            if restarts.has_collapsed(spread):
                return "converged"
        return restarts.lack_of_progress(run, self._domain.size, distribution.discrete, population)

    def _end_run(self, state: State, run: Run, reason: str) -> None:
        if not self._options.restarts and run.best_loss < np.inf:
            state.put(run._replace(reason=reason, converged=True))
            return
        seed = derive_state(self._problem.seed, 2, run.restarts)
        shift = random_normal(self._domain.size, seed) * (self._domain.categories == 0)
        belief = Belief(self._domain.start + shift, np.ones(self._domain.size))
        self._begin_run(state, restarts.next_run(run, reason), belief)

    def _begin_run(self, state: State, run: Run, belief: Belief) -> None:
        state.put(run)
        pool.clear(state)
        archive.clear(state, self._domain)
        self._distribution.adopt(state, belief)
        if self._smoother:
            self._smoother.begin(state)
