"""Observation statistics, shared by all workers (Augmented Random Search V2, arXiv 1803.07055).

The optimizer searches a policy's weights for standardized observations. A trial's values are those
weights with the statistics of the moment folded into the first layer: they take raw observations,
and so mean the same for ever, whatever is told later.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from asktell_service.errors import naming
from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import State
from asktell_service.policies.moments import Moments, Votes, update
from asktell_service.space import Space
from asktell_service.space.axes import LARGEST
from asktell_service.space.policy import Policy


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

    def merge(self, state: State, name: str, report: Moments) -> None:
        key = self._key(name)
        if self.has(state, name):
            moments = state.get(Moments, key)
            votes = state.get(Votes, key) if state.has(Votes, key) else Votes.inherited(moments)
            moments, votes = update(moments, votes, report)
        else:
            # Hidden units switch at an input's origin, and a mean drifts as the policy learns.
            moments = report._replace(keeps_zero=bool(self._policies[name].spec.hidden))
            votes = Votes.first(report)
        state.put(moments, key)
        state.put(votes, key)

    def inherit(self, state: State, parent: "Normalization", parent_state: State) -> None:
        """A fork's inputs keep their moments by index."""
        for name, policy in self._policies.items():
            if parent.has(parent_state, name):
                moments = parent_state.get(Moments, parent._key(name))
                old = np.array(moments[:3])[:, : policy.inputs]
                counts, mean, variance = np.pad(old, ((0, 0), (0, policy.inputs - old.shape[1])))
                state.put(Moments(counts, mean, variance, moments.keeps_zero), self._key(name))

    def values(self, state: State, points: Floats) -> Floats:
        """As `Space.values`, with the statistics folded in."""
        values = self._space.values(points)
        for layer, origin, unit in self._first_layers(state, values):
            with np.errstate(over="ignore", invalid="ignore"):
                layer[:, :-1] /= unit[:, None]
                layer[:, -1] -= origin @ layer[:, :-1]
            _keep_finite(layer)
        return values

    def points(self, state: State, values: Floats) -> Floats:
        """The inverse of `values`."""
        return self._space.points(self.unfold(state, values))

    def unfold(self, state: State, values: Floats) -> Floats:
        """The values that act on standardized observations as these do on raw ones."""
        values = values.copy() if self._policies else values
        for layer, origin, unit in self._first_layers(state, values):
            with np.errstate(over="ignore", invalid="ignore"):
                layer[:, -1] += origin @ layer[:, :-1]
                layer[:, :-1] *= unit[:, None]
            _keep_finite(layer)
        return values

    def unfold_gradient(self, state: State, by_name: Mapping[str, Any]) -> dict[str, Any]:
        """A worker's gradient, as one by the values that `unfold` gives."""
        unfolded = dict(by_name)
        for name, policy in self._policies.items():
            if name in by_name and self.has(state, name):
                with naming(f"gradient.{name}"):
                    gradient = policy.parse(by_name[name])
                layer = policy.layers(gradient)[0]
                origin, unit = state.get(Moments, self._key(name)).origin_and_unit()
                with np.errstate(over="ignore", invalid="ignore"):
                    layer[:-1] -= np.outer(origin, layer[-1])
                    layer[:-1] /= unit[:, None]
                unfolded[name] = policy.show(gradient)
        return unfolded

    def _first_layers(self, state: State, rows: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """A view into `rows` for each policy that has statistics, and its inputs' scaling."""
        for name, policy in self._policies.items():
            if self.has(state, name):
                scaling = state.get(Moments, self._key(name)).origin_and_unit()
                yield policy.layers(rows[:, policy.columns])[0], *scaling

    def _key(self, name: str) -> int:
        return self._policies[name].columns.start


def _keep_finite(layer: Floats) -> None:
    np.clip(np.nan_to_num(layer, copy=False), -LARGEST, LARGEST, out=layer)
