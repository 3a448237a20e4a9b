"""One session's search: an optimizer, and the trials that come before or beside its own."""

import functools
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service import optimizers
from asktell_service.optimizers.elite import best_first, feasible_losses
from asktell_service.optimizers.protocol import Belief, Floats, Integers, Problem, Progress, Results
from asktell_service.optimizers.state import State
from asktell_service.search import finalists, fork, grid, imports, legacy, queue
from asktell_service.search.guard import Guard
from asktell_service.search.observations import Moments, Observations
from asktell_service.search.records import (
    QUEUED,
    RERUN,
    Asked,
    Budget,
    Recommendation,
    own_tags,
    select,
)
from asktell_service.space import Space

# Keep the simulations' seeds apart from each other and from the optimizers' streams.
_OWN_SEED, _SHARED_SEED = -1, -2


class Search:
    """Fixed settings; all that changes is in the `State`. Losses are minimized."""

    def __init__(
        self, space: Space, algorithm: str, options: Mapping[str, Any], problem: Problem
    ) -> None:
        self.space = space
        self.observations = Observations(space)
        self._problem = problem
        self._guard = Guard(functools.partial(optimizers.build, algorithm, options, space), problem)
        self._grid = grid.Grid(space) if grid.is_small(space) and not problem.noisy else None

    def start(self, state: State) -> None:
        self._guard.start(state)
        queue.start(state)
        if self._grid:
            self._grid.start(state)
        if self._problem.noisy:
            finalists.start(state, self.space.width)
        has_start = not np.isnan(self.space.given_start).all()
        imports.start(state, informed=has_start)
        if has_start:
            self.queue(state, self._start())

    def state_bytes(self) -> int:
        return self._guard.first.state_bytes() + 8 * 24 * self.space.width

    def wanted(self, state: State, out: int) -> int:
        return self._guard.optimizer(state).wanted(state, out)

    def progress(self, state: State) -> Progress:
        return self._guard.progress(state)

    def finish_reason(self, state: State) -> Literal["exhausted", "converged"] | None:
        if queue.length(state):
            return None
        if self._grid and self._grid.exhausted(state):
            return "exhausted"
        return "converged" if self.progress(state).converged else None

    def ask(self, state: State, first_id: int, count: int, out: int, budget: Budget) -> Asked:
        """Queued points, then the optimizer's, then re-runs. Short only if a small space is out."""
        queued, reruns = [], []
        if count and queue.length(state):
            queued.append(self._own(state, *queue.take(state, count)))
            count, out = count - len(queued[0].tags), out + len(queued[0].tags)
        if count and self._problem.noisy:
            centre = functools.partial(self._centre, state)
            if taken := finalists.take(state, count, out, budget, centre):
                reruns.append(self._own(state, *taken))
                count -= len(reruns[0].tags)
        batches = [*queued, self._sample(state, count, out), *reruns]
        asked = batches[0]
        if len(batches) > 1:
            asked = Asked(*map(np.concatenate, zip(*batches, strict=True)))
        return asked._replace(seeds=self._seeds(first_id, asked))

    def tell(self, state: State, values: Floats, results: Results, out: int) -> None:
        if self._grid:
            self._grid.mark(state, values, finished=True)
        kinds = results.tags[:, 0]
        if self._problem.noisy:
            rerun = kinds == RERUN
            finalists.tell(state, select(results, rerun))
            finalists.observe(state, values[~rerun], select(results, ~rerun))
        imports.observe(state, results.losses, results.violations)
        if min(kinds.tolist(), default=0) < 0:
            queued = select(results, kinds == QUEUED)
            self._teach(state, queued.points, queued.losses, queued.violations)
            legacy.confirm(state, self._guard.optimizer(state), queued)
            results = select(results, kinds >= 0)
        self._guard.tell(state, results, out)

    def release(self, state: State, values: Floats, tags: Integers) -> None:
        if self._grid:
            self._grid.release(state, values)
        kinds = tags[:, 0]
        queue.put_back(state, values[kinds == QUEUED], tags[kinds == QUEUED])
        if self._problem.noisy:
            finalists.release(state, tags[kinds == RERUN])
        self._guard.release(state, tags[kinds >= 0])

    def queue(self, state: State, values: Floats) -> None:
        queue.append(state, values)

    def learn(self, state: State, values: Floats, losses: Floats, violations: Floats) -> None:
        """Take results that the user already has."""
        if self._grid:
            self._grid.mark(state, values, finished=True)
        points, optimizer = self.observations.points(state, values), self._guard.optimizer(state)
        imports.learn(state, self.space, optimizer, points, feasible_losses(losses, violations))
        order = best_first(losses, violations)[::-1]  # a short memory keeps the last
        self._teach(state, points[order], losses[order], violations[order])

    def observe(self, state: State, name: str, moments: Moments) -> None:
        """Take a worker's observation statistics for the policy `name`."""
        if self.observations.has(state, name):
            self.observations.merge(state, name, moments)
            return
        optimizer = self._guard.optimizer(state)
        belief = optimizer.belief(state)
        centre = self.observations.values(state, belief.centre[None])
        self.observations.merge(state, name, moments)
        if not np.allclose(belief.centre, self.space.start):
            # The first statistics change what coordinates mean; keep what has been learned.
            moved = self.observations.points(state, centre)[0]
            optimizer.adopt(state, belief._replace(centre=moved))

    def recommend(self, state: State) -> Recommendation:
        """For a noisy session: the latest winner of the re-runs, or the centre of the search."""
        return finalists.winner(state) or Recommendation(self._centre(state))

    def confirmed_loss(self, state: State) -> float | None:
        """The loss that `recommend` would give, without the cost of finding the centre."""
        winner = finalists.winner(state)
        return winner.loss if winner else None

    def inherit(
        self,
        state: State,
        parent: "Search",
        parent_state: State,
        values: Floats,
        losses: Floats,
        violations: Floats,
    ) -> None:
        """Go on from where `parent` stands, beginning with a trial of its best result."""
        if self.space.size == 0 or not np.isfinite(losses).any():
            return
        imports.start(state, informed=True)
        self.observations.inherit(state, parent.observations, parent_state)
        order = best_first(losses, violations)
        belief, best = parent._standing(parent_state, values[order])
        self._guard.optimizer(state).adopt(state, fork.translate(belief, parent.space, self.space))
        first = fork.nearest_legal(self.space.carry(parent.space, best[None]), self.space)
        if not (queue.length(state) and (first == self._start()).all()):
            self.queue(state, first)
        if not (self._problem.noisy or parent._problem.noisy):
            unfolded = parent.observations.unfold(parent_state, values[order])
            results = unfolded, losses[order], violations[order]
            legacy.keep(state, parent.space, self.space, *results)

    def _standing(self, state: State, best_values: Floats) -> tuple[Belief, Floats]:
        """What a fork goes on from, and the values to repeat. `best_values` come best first."""
        progress, noisy = self.progress(state), self._problem.noisy
        if progress.generation == 0 or (progress.restarts and not noisy):
            # The optimizer has not yet moved to its best results, or has left them behind.
            unfolded = self.observations.unfold(state, best_values)
            return fork.around_the_best(self.space, unfolded), best_values[0]
        best = self.recommend(state).values if noisy else best_values[0]
        return self._guard.optimizer(state).belief(state), best

    def _start(self) -> Floats:
        return fork.fill(self.space.given_start[None], self.space)

    def _sample(self, state: State, count: int, out: int) -> Asked:
        """The optimizer's trials, with their seed groups in the place of seeds."""
        if self._grid:
            count = min(count, self._grid.left(state))
        if count == 0:
            return self._own(state, np.empty((0, self.space.width)), own_tags(QUEUED, 0))
        points, tags, groups = self._guard.ask(state, count, out)
        if self._grid:
            points = self._grid.claim(state, points)
        return Asked(points, self.observations.values(state, points), tags, groups)

    def _own(self, state: State, values: Floats, tags: Integers) -> Asked:
        """Trials that the optimizer did not ask for."""
        if self._grid and len(values):
            self._grid.mark(state, values, finished=False)
        tags[:, 1] = self.progress(state).generation
        points = self.observations.points(state, values)
        return Asked(points, values, tags, np.full(len(values), -1))

    def _seeds(self, first_id: int, asked: Asked) -> Integers:
        seed, restarts = self._problem.seed, asked.tags[:, 0].tolist()
        states = [
            derive_state(seed, _OWN_SEED, first_id + i)
            if group < 0
            else derive_state(seed, _SHARED_SEED, restarts[i], group)
            for i, group in enumerate(asked.seeds.tolist())
        ]
        return np.array(states, np.int64) >> 1

    def _teach(self, state: State, points: Floats, losses: Floats, violations: Floats) -> None:
        if len(losses):
            self._guard.optimizer(state).learn(state, points, losses, violations)

    def _centre(self, state: State) -> Floats:
        return self.observations.values(state, self._guard.recommend(state)[None])[0]
