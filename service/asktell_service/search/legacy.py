"""A fork's parent's results, held back until they are shown to hold for the fork too.

A fork often follows a change to the game itself, and old losses would then mislead. The fork's
first trial repeats the parent's best: only if it gives the same loss are the others used.
If it does not, the search is widened, as the optimum may have moved.
"""

import math
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Floats, Optimizer, Results
from asktell_service.optimizers.state import State, part
from asktell_service.search.fork import nearest_legal
from asktell_service.space import Space

_MOST_NUMBERS = 100_000
_SPREAD_AFTER_A_CHANGE = 0.3


@part("legacy")
class _Legacy(NamedTuple):
    points: Floats  # best first
    losses: Floats
    violations: Floats


def keep(
    state: State, parent: Space, child: Space, values: Floats, losses: Floats, violations: Floats
) -> None:
    """Hold those results, given best first, that mean the very same point in the child's space."""
    values = values[: 1 + _MOST_NUMBERS // max(parent.numbers, child.numbers)]
    carried = nearest_legal(child.carry(parent, values), child)
    same = np.flatnonzero(np.isclose(parent.carry(child, carried), values, 1e-9, 0).all(axis=1))
    if same.size and same[0] == 0:
        state.put(_Legacy(child.points(carried[same]), losses[same], violations[same]))


def confirm(state: State, optimizer: Optimizer, queued: Results) -> None:
    """Look among results of queued points for the repeat of the parent's best."""
    if not state.has(_Legacy):
        return
    points, losses, violations = state.get(_Legacy)
    repeats = np.flatnonzero((queued.points == points[0]).all(axis=1))
    if not repeats.size:
        return
    state.drop(_Legacy)
    if math.isclose(queued.losses[repeats[0]], losses[0], rel_tol=1e-6):
        # The best come last, where an optimizer with a short memory keeps them.
        optimizer.learn(state, *(array[::-1].copy() for array in (points, losses, violations)))
    else:
        belief = optimizer.belief(state)
        wider = np.maximum(belief.spread, _SPREAD_AFTER_A_CHANGE)
        optimizer.adopt(state, belief._replace(spread=wider))
