"""A fork's parent's results, held back until they are shown to hold for the fork too.

A fork often follows a change to the game itself, and old losses would then mislead. The fork's
first trial repeats the parent's best: only if it gives the same loss are the others used.
If it does not, the search is widened, as the optimum may have moved.
"""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.scores import Floats, Scores
from asktell_service.optimizers.state import State, part
from asktell_service.search.guard import Guard
from asktell_service.search.translation import nearest_legal
from asktell_service.space import Space

_MOST_NUMBERS = 100_000
_SPREAD_AFTER_A_CHANGE = 0.3


@part("legacy")
class _Held(NamedTuple):
    points: Floats  # best first
    losses: Floats
    violations: Floats
    constraints: Floats | None = None
    metrics: Floats | None = None

    def scores(self) -> Scores:
        none = np.empty((len(self.points), 0))
        extras = [none if each is None else each for each in (self.constraints, self.metrics)]
        return Scores(
            self.losses.reshape(len(self.points), -1), self.violations, extras[0], extras[1]
        )


def keep(state: State, parent: Space, child: Space, values: Floats, scores: Scores) -> Floats:
    """Hold those results, given best first, that mean the very same point in the child's space.

    Where a new rule shuts the best one out, returns the row to repeat in its place; else no rows.
    """
    values = values[: 1 + _MOST_NUMBERS // max(parent.numbers, child.numbers)]
    carried = nearest_legal(child.carry(parent, values), child)
    exists, shared = parent.exists(values), child.parameters.keys() & parent.parameters.keys()
    here, there = ([each.parameters[n].columns.start for n in shared] for each in (child, parent))
    alike = (np.isclose(parent.carry(child, carried), values, 1e-9, 0) | ~exists).all(axis=1)
    same = np.flatnonzero(alike & (child.exists(carried)[:, here] == exists[:, there]).all(axis=1))
    if not same.size or (same[0] and not child.tied.any()):
        return carried[:0]
    state.put(_Held(child.points(carried[same]), *scores.rows(same)[:4]))
    return carried[same[: int(same[0] > 0)]]


def confirm(state: State, optimizer: Guard, points: Floats, scores: Scores) -> None:
    """Look among results of queued points for the repeat of the parent's best."""
    if not state.has(_Held):
        return
    held = state.get(_Held)
    repeats = np.flatnonzero((points == held.points[0]).all(axis=1))
    if not repeats.size:
        return
    state.drop(_Held)
    if np.allclose(scores.losses[repeats[0]], held.scores().losses[0], 1e-6, 0):
        order = np.arange(len(held.points))[::-1]  # a short memory keeps the last
        optimizer.learn(state, held.points[order], held.scores().rows(order))
    else:
        belief = optimizer.belief(state)
        wider = np.maximum(belief.spread, _SPREAD_AFTER_A_CHANGE)
        optimizer.adopt(state, belief._replace(spread=wider))
