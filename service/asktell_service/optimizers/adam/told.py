"""The gradients that workers have told since the last step."""

import math
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.adam.layout import Layout
from asktell_service.optimizers.protocol import Floats, Integers, Results
from asktell_service.optimizers.scores import tiers
from asktell_service.optimizers.state import State, part

_LARGEST = 1e290  # so that a sum stays finite


@part("adam.told")
class _Sum(NamedTuple):
    total: Floats
    counts: Integers


def add(state: State, layout: Layout, results: Results, rows: np.ndarray) -> bool:
    """Add the gradients among these rows. Returns whether every dimension now has one."""
    if (scores := results.scores).gradients is not None:
        usable = rows & (tiers(scores.loss, scores.violations) == 0)
        gradients = layout.widen(scores.gradients[usable], math.nan)
        counts = np.count_nonzero(~np.isnan(gradients), axis=0)
        if counts.any():
            total = np.nansum(np.clip(gradients, -_LARGEST, _LARGEST), axis=0)
            before = state.get(_Sum) if state.has(_Sum) else (0, 0)
            state.put(_Sum(total + before[0], counts + before[1]))
    return count(state) > 0


def count(state: State) -> int:
    """How many gradients every dimension has."""
    return int(state.get(_Sum).counts.min()) if state.has(_Sum) else 0


def mean(state: State) -> Floats | None:
    """NaN for a dimension with no told gradient."""
    if not state.has(_Sum):
        return None
    total, counts = state.get(_Sum)
    return total / np.where(counts > 0, counts, math.nan)


def forget(state: State) -> None:
    state.drop(_Sum)
