"""From a network's float32 outputs to actions, for one agent or a batch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from asktell._policy import dice
from asktell._policy.dice import Tensor


class Head(NamedTuple):
    name: str
    type: str
    columns: slice
    low: Tensor  # (size,) unused unless continuous
    high: Tensor

    def act(self, outputs: Tensor, seed: int, noise: float, mask: Any, masked_values: Any) -> Any:
        outputs, noisy = outputs[..., self.columns], noise >= dice.LEAST_NOISE
        if mask is not None:
            mask = self._spread(mask, outputs, bool, "masks")
        if self.type == "continuous":
            drawn = dice.add_noise(outputs, seed, noise, mask is not None) if noisy else outputs
            if mask is not None:
                fixed = self._spread(masked_values, outputs, np.float32, "masked_values")
                if np.isnan(fixed).any():
                    raise ValueError(f"masked_values.{self.name} must hold only numbers")
                drawn = np.where(mask, fixed, drawn)
            return np.minimum(np.maximum(drawn, self.low), self.high)
        if self.type == "binary":
            on = dice.toss(outputs, seed, noise, mask is not None) if noisy else outputs > 0
            return (on if mask is None else on & ~mask).astype(np.int64)
        if mask is not None:
            if mask.all(axis=-1).any():
                raise ValueError(f"masks.{self.name}: every option of an agent is masked")
            outputs = np.where(mask, -np.inf, outputs)
        chosen = dice.choose(outputs, seed, noise) if noisy else outputs.argmax(axis=-1)
        return chosen if outputs.ndim > 1 else int(chosen)

    def describe(self) -> dict[str, Any]:
        """As in a space, with every bound spelled out."""
        fields = {"type": self.type, "size": len(self.low)}
        if self.type == "continuous":
            fields |= {"low": self.low.tolist(), "high": self.high.tolist()}
        return fields

    def _spread(self, given: Any, outputs: Tensor, dtype: DTypeLike, field: str) -> Tensor:
        array: Tensor = np.asarray(given, dtype)
        if array.shape not in ((), outputs.shape[-1:], outputs.shape):
            raise ValueError(f"{field}.{self.name} has shape {array.shape}, not {outputs.shape}")
        return np.broadcast_to(array, outputs.shape)


def heads_of(actions: Mapping[str, Mapping[str, Any]], outputs: int) -> list[Head]:
    sizes = [spec["size"] for spec in actions.values()]
    if sum(sizes) != outputs or min(sizes, default=0) < 1:
        raise ValueError(f"the actions' sizes must be positive and add up to {outputs} outputs")
    heads, first = [], 0
    for name, spec in sorted(actions.items()):
        if spec["type"] not in ("continuous", "binary", "choice"):
            raise ValueError(f"the action {name!r} has an unknown type")
        bounds = (spec["low"], spec["high"]) if spec["type"] == "continuous" else (0, 0)
        low, high = (np.full(spec["size"], bound, float) for bound in bounds)
        if not (low <= high).all():
            raise ValueError(f"the action {name!r} needs a low that is not above its high")
        heads.append(Head(name, spec["type"], slice(first, first + spec["size"]), low, high))
        first += spec["size"]
    return heads
