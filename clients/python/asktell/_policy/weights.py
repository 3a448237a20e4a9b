"""All that defines a policy: its inputs, layers and actions."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from asktell._policy.dice import Tensor
from asktell._policy.heads import Head, heads_of


class Weights(NamedTuple):
    inputs: int
    discrete: bool  # an observation is one index below `inputs`
    layers: list[tuple[Tensor, Tensor]]  # weights (inputs, outputs) and bias (outputs,)
    heads: list[Head]

    @classmethod
    def checked(cls, spec: Mapping[str, Any], layers: Any) -> Self:
        """From a space's `policy` and a trial's `layers`. Raises ValueError unless they fit."""
        discrete = isinstance(spec["observations"], Mapping)
        inputs = spec["observations"]["discrete"] if discrete else spec["observations"]
        layers = _checked_layers(layers, inputs)
        return cls(inputs, discrete, layers, heads_of(spec["actions"], len(layers[-1][1])))


def _checked_layers(given: Any, inputs: int) -> list[tuple[Tensor, Tensor]]:
    layers = []
    for index, layer in enumerate(given):
        weights, bias = np.array(layer["weights"], np.float64), np.array(layer["bias"], np.float64)
        if bias.ndim != 1 or weights.shape != (inputs, len(bias)):
            raise ValueError(f"layers[{index}].weights needs {inputs} rows as long as its bias")
        if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
            raise ValueError(f"layers[{index}] must hold only finite numbers")
        layers.append((weights, bias))
        inputs = len(bias)
    if not layers:
        raise ValueError("layers is empty")
    return layers
