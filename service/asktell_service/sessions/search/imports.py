"""Move a search to where imported results are best (warm starting, arXiv 2012.06932)."""

import math
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.elite import keep_best, summarize
from asktell_service.optimizers.protocol import Belief, Floats, Optimizer
from asktell_service.optimizers.state import State, part
from asktell_service.space import Space

_ELITE_SHARE = 0.1
_LARGEST_ELITE = 32
# Imports may come from an older version of the game: leave the search room to disagree.
_LEAST_SPREAD = 0.05
# Fewer imports than this do not outweigh a start that the user gave.
_TO_OVERRULE_A_START = 10


@part("imports")
class _Imports(NamedTuple):
    points: Floats  # the best, best first
    losses: Floats
    seen: int


@part("imports.own")
class _OwnBest(NamedTuple):
    """What the session has found by itself. Imports steer only if they do better."""

    loss: float


def observe(state: State, losses: Floats) -> None:
    """Note results of asked trials; infeasible ones have a loss of inf."""
    loss = float(losses.min(initial=math.inf))
    if loss < _own_best(state):
        state.put(_OwnBest(loss))


def learn(state: State, space: Space, optimizer: Optimizer, points: Floats, losses: Floats) -> None:
    """Take imported results, at once or a few at a time; infeasible ones have a loss of inf."""
    kept = state.get(_Imports) if state.has(_Imports) else _Imports(points[:0], losses[:0], 0)
    merged = keep_best(kept.points, kept.losses, points, losses, _LARGEST_ELITE)
    kept = _Imports(*(merged or kept[:2]), kept.seen + len(losses))
    state.put(kept)
    if not _should_steer(state, space, kept, losses):
        return
    searching = state.has(_OwnBest)
    prior = optimizer.belief(state).spread if searching else np.ones(space.size)
    elite = kept.points[: math.ceil(_ELITE_SHARE * kept.seen)]
    centre, spread, correlation = summarize(elite, space.categories, prior)
    optimizer.adopt(state, Belief(centre, np.maximum(spread, _LEAST_SPREAD), correlation))


def _should_steer(state: State, space: Space, kept: _Imports, losses: Floats) -> bool:
    if len(kept.losses) == 0 or space.size == 0:
        return False
    if state.has(_OwnBest):
        return bool(losses.min(initial=math.inf) < _own_best(state))
    return kept.seen >= _TO_OVERRULE_A_START or bool(np.isnan(space.given_start).all())


def _own_best(state: State) -> float:
    return state.get(_OwnBest).loss if state.has(_OwnBest) else math.inf
