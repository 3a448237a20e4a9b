"""`policy` parameters: the weights of a small network from observations to actions.

Each layer is stored as a matrix with a row for each input, and its bias as one more row.
"""

import itertools
import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from asktell_kernels import fill_uniform, select_rows
from asktell_service.errors import Invalid
from asktell_service.schema import Identifier, Model, Positive
from asktell_service.space.actions import Head
from asktell_service.space.axes import Floats, continuous_axes
from asktell_service.space.nested import read_numbers
from asktell_service.space.parameter import Parameter, Spec

# The last layer starts this much smaller than the others, so that no action starts saturated.
_QUIET_START = 0.01
# Its biases vary less than its weights: a steady push is a common local optimum in locomotion.
_BIAS_SPREAD = 0.5
# With small weights tanh is straight, and a network settles for what a linear policy can do.
_LINEAR_SCALE, _HIDDEN_SCALE = 0.4, 4.0


class Discrete(Model):
    discrete: Positive = Field(description="An observation is one index below this.")


class PolicySpec(Spec):
    """A linear or tanh network. It arrives as `{"layers": [{"weights", "bias"}]}`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "type": "policy",
                    "observations": 8,
                    "actions": {
                        "drive": {"type": "continuous", "size": 2, "low": -1, "high": 1},
                        "weapon": {"type": "choice", "size": 4},
                    },
                }
            ]
        }
    )

    type: Literal["policy"]
    observations: Positive | Discrete = Field(description="How many numbers an agent sees.")
    hidden: list[Positive] = Field([], max_length=8, description="The sizes of the tanh layers.")
    actions: dict[Identifier, Head] = Field(
        min_length=1, max_length=200, description="The outputs follow their sorted names."
    )
    scale: Annotated[float, Field(ge=1e-9, le=1e9)] = Field(
        default_factory=lambda given: _HIDDEN_SCALE if given.get("hidden") else _LINEAR_SCALE,
        description="The first spread of a layer's outputs, given inputs of spread 1. "
        f"Default: {_LINEAR_SCALE}, or {_HIDDEN_SCALE:g} with hidden layers.",
    )
    normalize: bool = Field(True, description="Use the observation statistics that workers tell.")

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The inputs and outputs of each layer."""
        seen = self.observations
        inputs = seen.discrete if isinstance(seen, Discrete) else seen
        outputs = sum(head.size for head in self.actions.values())
        return list(itertools.pairwise([inputs, *self.hidden, outputs]))

    @property
    def numbers(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in self.shapes)

    @property
    def widest(self) -> float:
        """In first spreads. Past it outputs saturate, so a search widens at random and forgets."""
        return max(1.0, _HIDDEN_SCALE / self.scale)

    def build(self) -> Parameter:
        return Policy(self)


class Policy(Parameter):
    spec: PolicySpec

    def __init__(self, spec: PolicySpec) -> None:
        self.spec = spec
        self.shapes = spec.shapes
        self.inputs = self.shapes[0][0]
        self.is_discrete = isinstance(spec.observations, Discrete)
        self.heads = dict(sorted(spec.actions.items()))
        ends = itertools.accumulate((head.size for head in self.heads.values()), initial=0)
        spans = itertools.starmap(slice, itertools.pairwise(ends))
        self.head_columns = dict(zip(self.heads, spans, strict=True))
        endless = np.full(spec.numbers, np.inf)
        super().__init__(spec, continuous_axes(-endless, endless, *self._start_and_spread()), None)

    def layers(self, values: Floats) -> list[Floats]:
        """Views of one row or several, each of shape (..., inputs + 1, outputs)."""
        layers, first = [], 0
        for inputs, outputs in self.shapes:
            last = first + (inputs + 1) * outputs
            layers.append(values[..., first:last].reshape(*values.shape[:-1], inputs + 1, outputs))
            first = last
        return layers

    def outputs(self, values: Floats, observations: Any) -> Floats:
        """Run the network on (agents, inputs) numbers, or on (agents,) indices."""
        first, *others = self.layers(values)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.is_discrete:
                signal = select_rows(first[:-1], observations) + first[-1]
            else:
                signal = observations @ first[:-1] + first[-1]
            for layer in others:
                signal = np.tanh(signal) @ layer[:-1] + layer[-1]
        return signal

    def show(self, values: Floats) -> dict[str, Any]:
        return {
            "layers": [{"weights": each[:-1], "bias": each[-1]} for each in self.layers(values)]
        }

    def parse(self, given: Any) -> Floats:
        layers = given.get("layers") if isinstance(given, dict) else None
        if not isinstance(layers, list) or len(layers) != len(self.shapes):
            raise Invalid(f'must be {{"layers": [...]}} with {len(self.shapes)} in the list')
        parts = []
        for index, (layer, shape) in enumerate(zip(layers, self.shapes, strict=True)):
            if not isinstance(layer, dict) or layer.keys() != {"weights", "bias"}:
                raise Invalid(f"layers[{index}] must have weights and bias, and nothing else")
            parts.append(read_numbers(layer["weights"], shape, f"layers[{index}].weights "))
            parts.append(read_numbers(layer["bias"], shape[1:], f"layers[{index}].bias "))
        return np.concatenate(parts)

    def gradient(self, values: Floats, given: Any) -> Floats:
        return self.parse(given)

    def carry(self, parent: Parameter, values: Floats) -> Floats:
        """Inputs and hidden units keep their weights by index, and actions by name.

        New inputs and units have no effect at first, so a network that grew acts as it did.
        """
        carried = self._unknown(values)
        if not isinstance(parent, Policy) or parent._kind() != self._kind():
            return carried
        layers = zip(self.layers(carried), parent.layers(values), strict=True)
        for index, (new, old) in enumerate(layers):
            rows = min(new.shape[1], old.shape[1]) - 1
            for to, source in self._shared_outputs(parent, index):
                new[:, :, to] = 0
                new[:, :rows, to], new[:, -1, to] = old[:, :rows, source], old[:, -1, source]
        return carried

    def _kind(self) -> tuple[bool, int]:
        return self.is_discrete, len(self.shapes)

    def _shared_outputs(self, parent: "Policy", layer: int) -> list[tuple[slice, slice]]:
        """Pairs of columns, here and in the parent, that mean the same."""
        if layer < len(self.spec.hidden):
            shared = slice(min(self.spec.hidden[layer], parent.spec.hidden[layer]))
            return [(shared, shared)]
        pairs = []
        for name, head in self.heads.items():
            if name in parent.heads and parent.heads[name].type == head.type:
                size = min(head.size, parent.heads[name].size)
                to, source = self.head_columns[name].start, parent.head_columns[name].start
                pairs.append((slice(to, to + size), slice(source, source + size)))
        return pairs

    def _start_and_spread(self) -> tuple[Floats, Floats]:
        """Stored searches are relative to these, so a release must not change them."""
        start, spread = np.zeros((2, self.spec.numbers))
        starts, spreads = self.layers(start), self.layers(spread)
        for index, (inputs, _) in enumerate(self.shapes):
            active = 1 if index == 0 and self.is_discrete else inputs
            reach = math.sqrt(3 / active)  # outputs then vary as much as inputs do
            fill_uniform(starts[index][:-1], index, -reach, reach)
            spreads[index][:] = self.spec.scale / math.sqrt(active)
        centre, unit = np.hstack([head.centre_and_unit() for head in self.heads.values()])
        starts[-1] *= _QUIET_START * unit
        starts[-1][-1] = centre
        spreads[-1] *= unit
        spreads[-1][-1] *= _BIAS_SPREAD
        return start, spread
