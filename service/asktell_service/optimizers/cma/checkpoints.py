"""The best stretch of a policy's training, since a later generation may unlearn it.

One generation's seed decides much of its level and pulls the centre its own way. Over a stretch of
generations both even out, so stretches are compared, and the best one's mean centre is recommended.
"""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.cma.ranking import Level
from asktell_service.optimizers.protocol import Domain, Floats
from asktell_service.optimizers.state import State, part

_FIRST = 60  # generations, before which the latest centre is well ahead of any mean
_STRETCH = 12
_OPEN, _BEST = 0, 1


@part("cma.stretch")
class _Stretch(NamedTuple):
    """Means over its generations."""

    centre: Floats
    violation: float
    loss: float
    generations: int


def note(state: State, domain: Domain, age: int, centre: Floats, level: Level) -> None:
    """Count a generation, which is the run's `age`th, with its median result."""
    if age <= _FIRST - _STRETCH or not np.isfinite(level).all():
        return
    old = state.get(_Stretch, _OPEN) if state.has(_Stretch, _OPEN) else _Stretch(centre, 0, 0, 0)
    share = 1 / (old.generations + 1)
    new = _Stretch(
        np.where(domain.categories > 0, centre, (1 - share) * old.centre + share * centre),
        (1 - share) * old.violation + share * level[0],
        (1 - share) * old.loss + share * level[1],
        old.generations + 1,
    )
    state.put(new, _OPEN)
    if new.generations == _STRETCH:
        state.drop(_Stretch, _OPEN)
        if not state.has(_Stretch, _BEST) or new[1:] <= state.get(_Stretch, _BEST)[1:]:
            state.put(new, _BEST)


def best(state: State) -> Floats | None:
    return state.get(_Stretch, _BEST).centre if state.has(_Stretch, _BEST) else None


def begin_run(state: State) -> None:
    state.drop(_Stretch, _OPEN)


def forget(state: State) -> None:
    state.drop(_Stretch, _BEST)
