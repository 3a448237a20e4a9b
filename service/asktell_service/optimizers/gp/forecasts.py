"""Whether the forecasts that stand in for stopped trials are too rough to be taken as exact."""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.scores import Floats
from asktell_service.optimizers.state import State, part

_REMEMBERED = 15
_ROUGH = 0.25  # a usual doubt, as in `Scores`


@part("gp.forecasts")
class _Latest(NamedTuple):
    doubts: Floats


def note(state: State, doubts: Floats) -> None:
    earlier = state.get(_Latest).doubts if state.has(_Latest) else np.empty(0)
    state.put(_Latest(np.append(earlier, doubts)[-_REMEMBERED:]))


def are_rough(state: State) -> bool:
    return state.has(_Latest) and bool(np.median(state.get(_Latest).doubts) > _ROUGH)
