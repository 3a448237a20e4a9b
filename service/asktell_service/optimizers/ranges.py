"""How far metrics lie outside their goals' ranges, counted so that their units do not matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Range
from asktell_service.optimizers.scores import Floats
from asktell_service.optimizers.state import State, part

_ONE_END_ROOM = 0.1  # of the scale


@part("goals.scales")
class _Scales(NamedTuple):
    sizes: Floats  # 0 while a goal with no scale has seen nothing but 0


class Ranges(NamedTuple):
    """The goals as (g,) arrays."""

    low: Floats
    high: Floats
    weight: Floats
    scale: Floats

    @classmethod
    def of(cls, goals: Sequence[Range], state: State) -> "Ranges":
        low, high, weight, scale = np.array(goals, np.float64).reshape(-1, 4).T
        scale = state.get(_Scales).sizes if state.has(_Scales) else scale
        return cls(low, high, weight, np.where(scale > 0, scale, 1.0))

    def misses(self, metrics: Floats) -> Floats:
        """For (..., g) metrics, the distances outside the ranges, in scales."""
        with np.errstate(over="ignore"):
            return np.maximum(np.maximum(self.low - metrics, metrics - self.high), 0) / self.scale

    def value(self, metrics: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (self.weight * np.square(self.misses(metrics))).sum(axis=-1)

    def room(self) -> Floats:
        """How far inside its ends each metric is safest: half the range, or part of the scale."""
        half = self.high / 2 - self.low / 2
        return np.where(np.isinf(half), _ONE_END_ROOM * self.scale, half)

    def margin(self, metrics: Floats) -> float:
        """The least share of its `room` by which any of the (g,) metrics lies inside its range."""
        room = self.room()
        with np.errstate(over="ignore"):
            inside = np.minimum(metrics - self.low, self.high - metrics)
            return float((inside[room > 0] / room[room > 0]).min(initial=1.0))

    def aims(self) -> Floats:
        """The middle of each range, or its only end."""
        low, high = self.low, self.high
        return np.where(np.isinf(low), high, low) / 2 + np.where(np.isinf(high), low, high) / 2


def learn_scales(goals: Sequence[Range], state: State, metrics: Floats) -> None:
    """Give each goal that has no scale the size of its first metric other than 0, for good."""
    known = state.get(_Scales).sizes if state.has(_Scales) else np.array([g.scale for g in goals])
    if known.all() or not len(metrics):
        return
    sizes = np.nan_to_num(np.abs(metrics))
    first = sizes[(sizes > 0).argmax(axis=0), np.arange(known.size)]
    if first[known == 0].any():
        state.put(_Scales(np.where(known > 0, known, first)))
