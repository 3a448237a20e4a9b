"""One session's search: it asks its sources in turn, and gives each the results of its own."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service import optimizers
from asktell_service.objectives.objective import Objective
from asktell_service.optimizers.protocol import Belief, Budget, Floats, Pending, Problem
from asktell_service.optimizers.scores import Scores, best_first, feasible_losses
from asktell_service.optimizers.state import State
from asktell_service.policies.normalization import Moments, Normalization
from asktell_service.search import grid, parent_front, parent_results, translation, warm_start
from asktell_service.search.front_means import FrontMeans
from asktell_service.search.guard import Guard
from asktell_service.search.queue import Queue
from asktell_service.search.repeats import DiscreteBranches
from asktell_service.search.reruns import Recommendation, Reruns
from asktell_service.search.sampler import Sampler
from asktell_service.search.source import OWN_SEED, Proposal, Source, Trials
from asktell_service.space import Space

_ALL = slice(None)


class Offer(NamedTuple):
    """A new trial."""

    source: str
    values: Floats
    point: Floats
    tag: np.ndarray
    generation: int
    seed: int
    opponent: Floats | None


class Search:
    """Fixed settings; all that changes is in the `State`. Losses are minimized."""

    def __init__(
        self,
        space: Space,
        algorithm: str,
        options: Mapping[str, Any],
        problem: Problem,
        objective: Objective,
    ) -> None:
        self.space = space
        self.normalization = Normalization(space)
        self.optimizer = Guard(
            functools.partial(optimizers.build, algorithm, options, space), problem
        )
        self._problem = problem
        self.reruns, self.means = None, None
        if problem.noisy and problem.objectives > 1:
            self.means = FrontMeans(space, self.optimizer)
        elif problem.noisy:
            self.reruns = Reruns(objective, space.width, self.start_values, self._centre)
        self._grid = None if problem.noisy else grid.grid_of(space)
        may_repeat = space.conditions and not (self._grid or problem.noisy)
        self._branches = DiscreteBranches(space) if may_repeat else None
        self.queue = Queue(self.optimizer, self._grid, repeats=problem.noisy)
        self._sampler = Sampler(
            self.optimizer, self.normalization, self._grid, self._branches, problem.seed, space.size
        )
        self._sources: list[Source] = [
            source for source in (self.queue, self.reruns or self.means, self._sampler) if source
        ]

    def start(self, state: State) -> None:
        for source in self._sources:
            source.start(state)
        if self._grid:
            self._grid.start(state)
        warm_start.start(state, informed=self.start_values is not None)
        if self.start_values is not None and self.usual_opponent is None:  # it would play itself
            self.queue.append(state, self.start_values[None])

    @functools.cached_property
    def start_values(self) -> Floats | None:
        """The first trial's values, if any parameter has a `start`. Elo always needs one."""
        given = self.space.given_start
        if np.isnan(given).all() and not self._problem.matches:
            return None
        return translation.fill(given[None], self.space)[0]

    @property
    def usual_opponent(self) -> Floats | None:
        """Whom a trial plays in self-play, unless the optimizer chose both sides."""
        return self.start_values if self._problem.matches == "self" else None

    def state_bytes(self, fleet: int = 0, queued: int = 0) -> int:
        """About how much memory the search takes, with this many trials out and in the queue."""
        fleet = max(fleet, self._problem.workers or 0)
        own = 8 * (24 + queued) * self.space.width + (self.means.bytes if self.means else 0)
        return self.optimizer.state_bytes(fleet) + own

    def finish_reason(self, state: State) -> Literal["exhausted", "converged"] | None:
        if self.queue.length(state):
            return None
        if self._grid and self._grid.exhausted(state):
            return "exhausted"
        return "converged" if self.optimizer.progress(state).converged else None

    def ask(
        self, state: State, first_id: int, count: int, pending: Pending, budget: Budget
    ) -> list[Offer]:
        """Queued points, then the optimizer's, then re-runs. Short only if a small space is out."""
        proposals: list[tuple[Source, Proposal]] = []
        for source in self._sources:
            if count and (proposal := source.ask(state, count, pending, budget)):
                proposal = self._completed(state, proposal)
                proposals.append((source, proposal))
                count -= len(proposal.tags)
                if source is self.queue:
                    pending = _with_more(pending, proposal)
        proposals.sort(key=lambda each: each[0].name == Reruns.name)
        offers: list[Offer] = []
        for source, (values, tags, points, generations, seeds, opponents) in proposals:
            assert points is not None
            assert generations is not None
            assert seeds is not None
            against = [self.usual_opponent] * len(tags) if opponents is None else opponents
            for *row, seed, opponent in zip(
                values, points, tags, generations.tolist(), seeds.tolist(), against, strict=True
            ):
                if seed == OWN_SEED:
                    seed = derive_state(self._problem.seed, OWN_SEED, first_id + len(offers)) >> 1
                offers.append(Offer._make((source.name, *row, seed, opponent)))
        return offers

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        if self._grid:
            self._grid.mark(state, trials.values, finished=True)
        warm_start.raise_bar(state, scores)
        scores = self._against(state, scores, trials.opponents)
        for source, rows in self._by_source(trials):
            own = (trials, scores) if rows is _ALL else (trials.rows(rows), scores.rows(rows))
            source.tell(state, *own, pending)
        if self.reruns:
            self.reruns.note_results(state, trials, scores)
        if self.means:
            self.means.note_results(state, trials.values, scores)

    def release(self, state: State, trials: Trials) -> None:
        if self._grid:
            self._grid.release(state, trials.values)
        for source, rows in self._by_source(trials):
            source.release(state, trials.rows(rows))

    def learn(
        self, state: State, values: Floats, scores: Scores, opponents: Floats | None = None
    ) -> None:
        """Take results that the user already has."""
        if self._grid:
            self._grid.mark(state, values, finished=True)
        elif self._branches:
            self._branches.mark(state, values, seen=True)
        points = self.normalization.points(state, values)
        if self.means:
            self.means.note_results(state, values, scores)
        # With matches the best results are the luckiest, and several objectives have no best.
        if self._problem.matches or self._problem.objectives > 1:
            self.optimizer.learn(state, points, self._against(state, scores, opponents))
            return
        losses = feasible_losses(scores.loss, scores.violations)
        warm_start.learn(state, self.space, self.optimizer, points, losses)
        order = best_first(scores.loss, scores.violations)[::-1]  # a short memory keeps the last
        self.optimizer.learn(state, points[order], scores.rows(order))

    def normalize(self, state: State, name: str, moments: Moments) -> None:
        """Take a worker's observation statistics for the policy `name`."""
        if self.normalization.has(state, name):
            self.normalization.merge(state, name, moments)
            return
        belief = self.optimizer.belief(state)
        centre = self.normalization.values(state, belief.centre[None])
        self.normalization.merge(state, name, moments)
        if not np.allclose(belief.centre, self.space.start):
            # The first statistics change what coordinates mean; keep what has been learned.
            moved = self.normalization.points(state, centre)[0]
            self.optimizer.adopt(state, belief._replace(centre=moved))

    def recommend(self, state: State) -> Recommendation:
        """For a noisy session: the latest winner of the re-runs, or the centre of the search."""
        return (
            self.reruns.recommend(state) if self.reruns else Recommendation(self._centre(state)[0])
        )

    def inherit(
        self, state: State, parent: "Search", parent_state: State, values: Floats, scores: Scores
    ) -> None:
        """Go on from where `parent` stands, beginning with a trial of its best result."""
        if self.space.size == 0 or not np.isfinite(scores.loss).any():
            return
        warm_start.start(state, informed=True)
        self.normalization.inherit(state, parent.normalization, parent_state)
        if self._problem.objectives > 1:
            order, count = parent_front.best_first(scores)
            repeated = values[order[:count]]
        else:
            order = best_first(scores.loss, scores.violations)
            belief, best = parent._standing(parent_state, values[order])
            self.optimizer.adopt(state, translation.translate(belief, parent.space, self.space))
            repeated = best[None]
        carried = translation.nearest_legal(self.space.carry(parent.space, repeated), self.space)
        new = {row.tobytes(): row for row in carried if not (row == self.start_values).all()}
        self.queue.append(state, np.array(list(new.values())))
        if not (self._problem.noisy or parent._problem.noisy):
            unfolded = parent.normalization.unfold(parent_state, values[order])
            kept = parent_results.keep(
                state, parent.space, self.space, unfolded, scores.rows(order)
            )
            self.queue.append(state, kept)

    def _standing(self, state: State, best_values: Floats) -> tuple[Belief, Floats]:
        """What a fork goes on from, and the values to repeat. `best_values` come best first."""
        progress, noisy = self.optimizer.progress(state), self._problem.noisy
        if progress.generation == 0 or (progress.restarts and not noisy):
            # The optimizer has not yet moved to its best results, or has left them behind.
            unfolded = self.normalization.unfold(state, best_values)
            return translation.around_the_best(self.space, unfolded), best_values[0]
        best = self.recommend(state).values if noisy else best_values[0]
        return self.optimizer.belief(state), best

    def _completed(self, state: State, proposal: Proposal) -> Proposal:
        values, tags, points, generations, seeds, opponents = proposal
        if points is None:
            points = self.normalization.points(state, values)
            if self._grid:
                self._grid.mark(state, values, finished=False)
        if generations is None:
            generations = np.full(len(tags), self.optimizer.progress(state).generation)
        if seeds is None:
            seeds = np.full(len(tags), OWN_SEED)
        return Proposal(values, tags, points, generations, seeds, opponents)

    def _against(self, state: State, scores: Scores, opponents: Floats | None) -> Scores:
        if opponents is None:
            return scores
        return scores._replace(opponents=self.normalization.points(state, opponents))

    def _by_source(self, trials: Trials) -> Iterator[tuple[Source, Any]]:
        """Each source that has trials among these, and which rows they are."""
        names = set(trials.sources)
        for source in self._sources:
            if source.name in names:
                yield source, _ALL if len(names) == 1 else np.array(trials.sources) == source.name

    def _centre(self, state: State) -> tuple[Floats, float | None]:
        values = self.normalization.values(state, self.optimizer.recommend(state)[None])[0]
        return values, self.optimizer.progress(state).evidence


def _with_more(pending: Pending, proposal: Proposal) -> Pending:
    count, points = pending.count, pending.points
    if len(points) == count and proposal.points is not None:
        points = np.concatenate([points, proposal.points])
    return Pending(count + len(proposal.tags), points)
