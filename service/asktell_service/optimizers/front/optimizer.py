"""First trials across the space; then those that models choose; then a population's children."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from asktell_kernels.search import derive_state
from asktell_service.models.covariance import Mask
from asktell_service.models.inputs import Inputs
from asktell_service.optimizers.front import ranking
from asktell_service.optimizers.front.memory import Memory, Searched, Table
from asktell_service.optimizers.front.models import Fits, Models
from asktell_service.optimizers.front.planner import Planner
from asktell_service.optimizers.front.variation import WAYS, Variation
from asktell_service.optimizers.gp.warps import penalties
from asktell_service.optimizers.protocol import (
    TAG_WIDTH,
    Batch,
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

_MODELLED = 200  # results that models choose, under `auto`
_WIDEST_FLEET = 64  # trials out that models place; further ones are children
_MEMORY = 256  # rows
_POPULATION, _GENERATION = 100, 16
_LEAST_RESULTS, _MOST_FIRST_TRIALS = 3, 10
_PATIENCE, _LONG_PATIENCE = 0.04, 0.5  # see `Models`
_WAY_COLUMN = 2  # of a tag: 1 more than the way in which a child was made, and 0 for other trials
_FADING, _LEAST_SHARE = 0.99, 0.08
_REDRAWS = 6


@part("front.counters")
class _Counters(NamedTuple):
    asked: int = 0
    told: int = 0
    seen: int = 0  # results of any origin
    bred: int = 0  # `seen` when the parents were chosen


@part("front.fits")
class _Fits(Fits):
    pass


@part("front.parents")
class _Parents(NamedTuple):
    """Best first."""

    x: Floats  # inputs
    losses: Floats
    borrowed: Mask  # known only from a fork's parent
    leaders: int  # how many are on the front
    spread: float


@part("front.ways")
class _Ways(NamedTuple):
    """For each way to make a child: fading counts of its children, and of those on the front."""

    tried: Floats
    won: Floats


class FrontSearch:
    """`options` are those of `auto` or of `gp`, which never gives its models up."""

    def __init__(self, options: Mapping[str, Any], domain: Domain, problem: Problem) -> None:
        self._domain, self._problem, self._inputs = domain, problem, Inputs(domain)
        self._variation = Variation(self._inputs, domain.categories)
        self._noisy = problem.noisy or problem.shared_seeds
        self._modelled = _MODELLED * options["surrogate"] if "method" in options else np.inf
        self._batch = options["population"] or problem.workers
        wanted = options["population"] or _POPULATION
        self._memory = Memory("front", Searched, max(_MEMORY, 2 * wanted), domain.size)
        self._population = min(wanted, self._memory.capacity // (4 if self._noisy else 2))
        self._first_trials = min(_MOST_FIRST_TRIALS, _LEAST_RESULTS + domain.size)

    def start(self, state: State) -> None:
        self._memory.clear(state)
        state.drop(_Fits)
        state.drop(_Parents)
        state.put(_Counters())
        state.put(_Ways(np.ones(len(WAYS)), np.ones(len(WAYS))))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        counters, tags = state.get(_Counters), np.zeros((count, TAG_WIDTH), np.int64)
        rng = np.random.default_rng(derive_state(self._problem.seed, 5, counters.asked))
        x, out = np.empty((0, self._domain.size)), self._inputs.of(pending.points)
        if self._is_modelling(state) or not state.has(_Parents):
            table = self._memory.read(state)
            is_ready = table is not None and table.complete.sum() >= _LEAST_RESULTS
            lacking = self._first_trials - counters.seen - pending.count if is_ready else count
            x = self._first(counters.asked, min(max(lacking, 0), count))
            placed = min(count - len(x), _WIDEST_FLEET - pending.count - len(x))
            if table and placed > 0 and self._is_modelling(state):
                x = np.vstack([x, self._planned(state, table, placed, np.vstack([out, x]), rng)])
            if len(x) < count and (counters.bred < counters.seen or not state.has(_Parents)):
                self._choose_parents(state)
        if len(x) < count:
            children, ways = self._children(state, count - len(x), np.vstack([out, x]), rng)
            tags[len(x) :, _WAY_COLUMN], x = ways + 1, np.vstack([x, children])
        state.put(state.get(_Counters)._replace(asked=counters.asked + count))
        tags[:, 1] = generation = counters.told // _GENERATION
        groups = np.full(count, generation if self._problem.shared_seeds else -1)
        return Batch(self._inputs.points(x), tags, groups)

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        counters = state.get(_Counters)
        state.put(counters._replace(told=counters.told + len(results.points)))
        if state.has(_Parents):
            self._credit(state, results)
        self.learn(state, results.points, results.scores)

    def release(self, state: State, tags: Integers) -> None:
        """The trials that are out come with each ask."""

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        for first in range(0, len(points), self._memory.capacity):
            rows = slice(first, first + self._memory.capacity)
            self._memory.add(state, points[rows], scores.rows(rows))
            counters = state.get(_Counters)
            counters = counters._replace(seen=counters.seen + len(points[rows]))
            state.put(counters)
            is_due = counters.seen - counters.bred >= _GENERATION * (1 + self._noisy)
            is_full = self._memory.length(state) > self._memory.capacity
            if is_full or (is_due and not self._is_modelling(state)):
                self._choose_parents(state)

    def wanted(self, state: State, out: int) -> int:
        usual = 1 if self._is_modelling(state) and not self._noisy else _GENERATION // 2
        return max(1, (self._batch or usual) - out)

    def recommend(self, state: State) -> Floats:
        if not (table := self._memory.read(state)) or not table.complete.any():
            return self._domain.start
        state = state.copy()
        self._choose_parents(state)
        x, losses, _, leaders, _ = state.get(_Parents)
        return self._inputs.points(x[ranking.most_balanced_first(losses[:leaders])[:1]])[0]

    def progress(self, state: State) -> Progress:
        counters, phase = state.get(_Counters), "evolving a population along the front"
        if counters.seen < self._first_trials:
            phase = "making first trials"
        elif self._is_modelling(state):
            phase = "following a model of each objective"
        spread = state.get(_Parents).spread if state.has(_Parents) else 1.0
        return Progress(counters.told // _GENERATION, _GENERATION, spread, phase=phase)

    def state_bytes(self, fleet: int) -> int:
        return 2 * self._memory.bytes

    def _is_modelling(self, state: State) -> bool:
        return state.get(_Counters).told < self._modelled

    def _first(self, asked: int, count: int) -> Floats:
        """The start, then one Latin hypercube after another. Later ones reach further."""
        size, rows = self._first_trials - 1, [self._inputs.of(self._domain.start[None])]
        blocks = range(max(asked - 1, 0) // size, (asked + count - 2) // size + 1)
        for block in blocks:
            rng = np.random.default_rng(derive_state(self._problem.seed, 6, block))
            rows.append(self._variation.first(size, rng))
        return np.vstack(rows)[asked - blocks.start * size :][:count]

    def _models(self, state: State, table: Table, x: Floats, patience: float) -> Models:
        last, seen = state.get(_Fits) if state.has(_Fits) else None, state.get(_Counters).seen
        models = Models(table, x, self._inputs.unordered, self._noisy, last, seen, patience)
        if models.fits is not last:
            state.put(_Fits(*models.fits))
        return models

    def _planned(
        self, state: State, table: Table, count: int, out: Floats, rng: Generator
    ) -> Floats:
        x, table = self._inputs.of(table.places), _without_penalties(table)
        models = self._models(state, table, x, _PATIENCE)
        known = models.estimates() if self._noisy else table
        planner = Planner(models, known, x, self._inputs, self._variation, rng)
        steps: list[Floats] = []
        models.expect(x[~table.complete][-_WIDEST_FLEET:])
        asked = state.get(_Counters).asked
        for number in range(asked, asked + count):
            planner.expect(steps[-1][None] if steps else out)
            steps.append(planner.best(number))
        return np.array(steps)

    def _choose_parents(self, state: State) -> None:
        """And forget the results that are of no further use."""
        table, capacity = self._memory.read(state), self._memory.capacity
        assert table is not None
        x, known = self._inputs.of(table.places), table
        if self._noisy and table.complete.sum() >= _LEAST_RESULTS:
            known = self._models(state, table, x, _LONG_PATIENCE).estimates()
        firsts = table._replace(places=x).firsts()
        rows, borrowed = np.unique(firsts), np.bincount(firsts, table.trials != 0) == 0
        tiers = known.tiers()
        best = rows[ranking.best_first(known.losses[rows], tiers[rows], self._population)]
        if not (self._noisy or self._is_modelling(state)):
            self._memory.shrink(state, table, best, 2 * self._population)
        elif len(x) > capacity:
            self._memory.shrink(state, table, best, capacity * 7 // 8)
        counters, best = state.get(_Counters), best[table.complete[best]]
        state.put(counters._replace(bred=counters.seen))
        if best.size:
            top = best[tiers[best] == tiers[best[0]]]
            leaders = int((ranking.depths(known.losses[top]) == 0).sum())
            spreads = x[best].std(axis=0) * self._inputs.units * ~self._inputs.unordered
            spread = float(spreads.max()) or 1.0
            state.put(_Parents(x[best], known.losses[best], borrowed[best], leaders, spread))

    def _children(
        self, state: State, count: int, out: Floats, rng: Generator
    ) -> tuple[Floats, Integers]:
        """Their inputs, and the way in which each was made."""
        parents, (tried, won) = state.get(_Parents), state.get(_Ways)
        rates = won / tried + 1e-9
        chances = _LEAST_SHARE + (1 - _LEAST_SHARE * len(WAYS)) * rates / rates.sum()
        ways = chances.cumsum()[:-1].searchsorted(rng.random(count))
        pool = min(len(parents.x), max(parents.leaders, self._population // 3))
        chosen = rng.integers(pool, size=(2, count)).min(axis=0)
        scaled = ranking.shares(parents.losses[:pool])
        x = self._variation.children(parents.x[:pool], scaled, chosen, ways, rng)
        x = self._inputs.legal(np.where(parents.borrowed[chosen, None], parents.x[chosen], x))
        if self._noisy:
            return x, ways
        table = self._memory.read(state)
        assert table is not None
        known = np.vstack([self._inputs.of(table.places[table.trials != 0]), out])
        # Rows are told apart by a random sum of their inputs.
        weights = rng.random(x.shape[1])
        for attempt in range(_REDRAWS):
            keys = (np.vstack([known, x]) @ weights).round(12)
            repeats = np.ones(len(keys), bool)
            repeats[np.unique(keys, return_index=True)[1]] = False
            if not (again := repeats[len(known) :]).any():
                break
            x[again] = self._inputs.legal(self._variation.shaken(x[again], 0.02 * 2**attempt, rng))
        return x, ways

    def _credit(self, state: State, results: Results) -> None:
        """A child wins if no leader is as good in every objective."""
        parents, (tried, won) = state.get(_Parents), state.get(_Ways)
        ways, scores = results.tags[:, _WAY_COLUMN], results.scores
        is_lower = scores.losses[:, None] < parents.losses[: parents.leaders]
        wins = np.all(np.any(is_lower, axis=2), axis=1) & (scores.violations == 0)
        fading, bins = _FADING ** min(len(ways), 200), len(WAYS) + 1
        tried = fading * tried + np.bincount(ways, minlength=bins)[1:]
        state.put(_Ways(tried + 1e-9, fading * won + np.bincount(ways, wins, bins)[1:]))


def _without_penalties(table: Table) -> Table:
    """A loss that only says that a trial went wrong counts as the worst of the others."""
    losses = table.losses.copy()
    for column in losses.T:
        told = column[table.complete]
        column[table.complete] = np.minimum(told, told[~penalties(told)].max())
    return table._replace(losses=losses)
