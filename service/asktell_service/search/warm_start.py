"""Move a search to where the results that a user adds are best (arXiv 2012.06932)."""

import math
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.elite import keep_best
from asktell_service.optimizers.protocol import Belief, Floats, WarmStart
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State, part
from asktell_service.search.translation import describe
from asktell_service.space import Space

_ELITE_SHARE = 0.1
_LARGEST_ELITE = 32
# They may come from an older version of the game: leave the search room to disagree.
_LEAST_SPREAD = 0.05
# Fewer of them than this do not outweigh a start that the user gave, or a fork's parent.
_TO_OVERRULE = 10


@part("imports")
class _Added(NamedTuple):
    points: Floats  # the best, best first
    losses: Floats
    seen: int


@part("imports.bar")
class _Bar(NamedTuple):
    """What added results must beat before they steer."""

    loss: float = math.inf  # the best that the session has found by itself
    least: int = 1  # how many there must be, while it has found nothing


def start(state: State, informed: bool) -> None:
    state.put(_Bar(least=_TO_OVERRULE if informed else 1))


def raise_bar(state: State, scores: Scores) -> None:
    """Note the results of asked trials."""
    pairs = zip(scores.loss.tolist(), scores.violations.tolist(), strict=True)
    best = min((loss for loss, violation in pairs if not violation), default=math.inf)
    if best < state.get(_Bar).loss:
        state.put(_Bar(best))


def learn(state: State, space: Space, optimizer: WarmStart, points: Floats, losses: Floats) -> None:
    """Take added results, at once or a few at a time; infeasible ones have a loss of inf."""
    kept = state.get(_Added) if state.has(_Added) else _Added(points[:0], losses[:0], 0)
    merged = keep_best(kept.points, kept.losses, points, losses, _LARGEST_ELITE)
    kept = _Added(*(merged or kept[:2]), kept.seen + len(losses))
    state.put(kept)
    bar = state.get(_Bar)
    if not (space.size and kept.seen >= bar.least and losses.min(initial=math.inf) < bar.loss):
        return
    prior = optimizer.belief(state).spread if bar.loss < math.inf else np.ones(space.size)
    elite = kept.points[: math.ceil(_ELITE_SHARE * kept.seen)]
    centre, spread, correlation = describe(space, elite, prior)
    optimizer.adopt(state, Belief(centre, np.maximum(spread, _LEAST_SPREAD), correlation))
