"""The latest results, which models are fitted to."""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Domain, Floats
from asktell_service.optimizers.scores import feasible_losses
from asktell_service.optimizers.state import State, part


@part("cma.archive")
class Archive(NamedTuple):
    points: Floats  # eased, oldest first
    losses: Floats  # infinite for failed and infeasible trials


def clear(state: State, domain: Domain) -> None:
    state.put(Archive(np.empty((0, domain.size)), np.empty(0)))


def record(
    state: State, domain: Domain, capacity: int, points: Floats, losses: Floats, violations: Floats
) -> None:
    old, kept = state.get(Archive), slice(-capacity, None)
    points = np.concatenate([old.points, domain.ease(points[kept])])
    losses = np.concatenate([old.losses, feasible_losses(losses[kept], violations[kept])])
    state.put(Archive(points[kept], losses[kept]))
