"""Observation statistics, shared by all workers (Augmented Random Search V2, arXiv 1803.07055).

The optimizer searches a policy's weights for standardized observations. A trial's values are those
weights with the statistics of the moment folded into the first layer: they take raw observations,
and so mean the same for ever, whatever is told later.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from asktell_service.errors import naming
from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import State, part
from asktell_service.space import Space
from asktell_service.space.axes import LARGEST
from asktell_service.space.policy import Policy

# An observation that varies less than this, outright or beside its mean, counts as constant.
_LEAST_STD, _LEAST_SHARE_OF_MEAN = 1e-8, 1e-6


@part("observations")
class Moments(NamedTuple):
    counts: Floats  # (inputs,) 0 for an input that a fork has added
    mean: Floats
    variance: Floats

    @property
    def std(self) -> Floats:
        """1 for a constant, whose weights would otherwise magnify rounding errors."""
        std = np.sqrt(self.variance)
        return np.where(std > _LEAST_STD + _LEAST_SHARE_OF_MEAN * np.abs(self.mean), std, 1.0)

    def merged(self, other: "Moments") -> "Moments":
        """The moments of both samples together. `other` must not be empty."""
        counts = self.counts + other.counts
        share, gap = other.counts / counts, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Moments(counts, self.mean + share * gap, variance)


class Normalization:
    """The moments of each policy in a space, stored under the policy's first column."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._policies = {
            name: each
            for name, each in space.parameters.items()
            if isinstance(each, Policy) and not each.is_discrete
        }

    def has(self, state: State, name: str) -> bool:
        return name in self._policies and state.has(Moments, self._key(name))

    def merge(self, state: State, name: str, moments: Moments) -> None:
        if self.has(state, name):
            moments = state.get(Moments, self._key(name)).merged(moments)
        state.put(moments, self._key(name))

    def inherit(self, state: State, parent: "Normalization", parent_state: State) -> None:
        """A fork's inputs keep their moments by index."""
        for name, policy in self._policies.items():
            if parent.has(parent_state, name):
                old = np.array(parent_state.get(Moments, parent._key(name)))[:, : policy.inputs]
                new = np.pad(old, ((0, 0), (0, policy.inputs - old.shape[1])))
                state.put(Moments(*new), self._key(name))

    def values(self, state: State, points: Floats) -> Floats:
        """As `Space.values`, with the statistics folded in."""
        values = self._space.values(points)
        for layer, moments in self._first_layers(state, values):
            with np.errstate(over="ignore", invalid="ignore"):
                layer[:, :-1] /= moments.std[:, None]
                layer[:, -1] -= moments.mean @ layer[:, :-1]
            _keep_finite(layer)
        return values

    def points(self, state: State, values: Floats) -> Floats:
        """The inverse of `values`."""
        return self._space.points(self.unfold(state, values))

    def unfold(self, state: State, values: Floats) -> Floats:
        """The values that act on standardized observations as these do on raw ones."""
        values = values.copy() if self._policies else values
        for layer, moments in self._first_layers(state, values):
            with np.errstate(over="ignore", invalid="ignore"):
                layer[:, -1] += moments.mean @ layer[:, :-1]
                layer[:, :-1] *= moments.std[:, None]
            _keep_finite(layer)
        return values

    def unfold_gradient(self, state: State, by_name: Mapping[str, Any]) -> dict[str, Any]:
        """A worker's gradient, as one by the values that `unfold` gives."""
        unfolded = dict(by_name)
        for name, policy in self._policies.items():
            if name in by_name and self.has(state, name):
                with naming(f"gradient.{name}"):
                    gradient = policy.parse(by_name[name])
                layer, moments = policy.layers(gradient)[0], state.get(Moments, self._key(name))
                with np.errstate(over="ignore", invalid="ignore"):
                    layer[:-1] -= np.outer(moments.mean, layer[-1])
                    layer[:-1] /= moments.std[:, None]
                unfolded[name] = policy.show(gradient)
        return unfolded

    def _first_layers(self, state: State, rows: Floats) -> Iterator[tuple[Floats, Moments]]:
        """A view into `rows` for each policy that has statistics."""
        for name, policy in self._policies.items():
            if self.has(state, name):
                yield policy.layers(rows[:, policy.columns])[0], state.get(Moments, self._key(name))

    def _key(self, name: str) -> int:
        return self._policies[name].columns.start


def _keep_finite(layer: Floats) -> None:
    np.clip(np.nan_to_num(layer, copy=False), -LARGEST, LARGEST, out=layer)
