"""The optimizer as a source of trials."""

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service.optimizers.protocol import Budget, Pending, Results
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State
from asktell_service.policies.normalization import Normalization
from asktell_service.search.grid import Grid
from asktell_service.search.guard import Guard
from asktell_service.search.repeats import DiscreteBranches
from asktell_service.search.source import OWN_SEED, Proposal, Trials

_SHARED_SEEDS = -2  # keeps them apart from other seeds, and from the optimizers' streams


class Sampler:
    """Turns the optimizer's points into values. In a small space it repeats none."""

    name = "optimizer"

    def __init__(
        self,
        optimizer: Guard,
        normalization: Normalization,
        grid: Grid | None,
        branches: DiscreteBranches | None,
        seed: int,
        size: int,
    ) -> None:
        self._optimizer = optimizer
        self._normalization = normalization
        self._grid, self._branches = grid, branches
        self._seed, self._size = seed, size

    def start(self, state: State) -> None:
        self._optimizer.start(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Proposal | None:
        if self._grid and not (count := min(count, self._grid.left(state))):
            return None
        points, tags, groups = self._optimizer.ask(state, count, pending, budget)
        opponents = None
        if points.shape[1] > self._size:  # each row also holds an opponent
            points, theirs = map(np.ascontiguousarray, np.hsplit(points, 2))
            opponents = self._normalization.values(state, theirs)
        if self._grid:
            points = self._grid.claim(state, points)
        elif self._branches:
            points = self._branches.claim(state, points)
        seeds = [
            OWN_SEED if group < 0 else derive_state(self._seed, _SHARED_SEEDS, restart, group) >> 1
            for restart, group in zip(tags[:, 0].tolist(), groups.tolist(), strict=True)
        ]
        values = self._normalization.values(state, points)
        return Proposal(values, tags, points, tags[:, 1], np.array(seeds), opponents)

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        self._optimizer.tell(state, Results(trials.points, trials.tags, scores), pending)

    def release(self, state: State, trials: Trials) -> None:
        if self._branches:
            self._branches.mark(state, trials.values, seen=False)
        self._optimizer.release(state, trials.tags)
