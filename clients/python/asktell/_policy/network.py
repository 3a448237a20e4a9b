"""A policy's weights, run with NumPy alone."""

import operator
import os
import secrets
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from asktell._optional import optional_imports
from asktell._policy import json_file
from asktell._policy.dice import LEAST_NOISE, Tensor, child_seed
from asktell._policy.tally import Tally
from asktell._policy.weights import Weights

_LARGEST_OUTPUT = float(np.finfo(np.float32).max)
_NONE: Mapping[str, Any] = {}


class Network:
    """What `trial.policy` is. It gives the same actions as the server's `/act`."""

    def __init__(self, weights: Weights, seed: int | None = None, *, tallies: bool = False) -> None:
        """With a `seed` its noise can be replayed. If it `tallies`, it sums up what it sees."""
        self._weights = weights
        self._inputs, self._discrete, self._layers, self._heads = weights
        self._seed = secrets.randbits(32) if seed is None else seed
        self._noisy_steps = 0
        self._tally = Tally(self._inputs) if tallies and not self._discrete else None

    def act(
        self,
        observations: Any,
        *,
        noise: float | Mapping[str, float] = 0.0,
        seed: int | None = None,
        masks: Mapping[str, Any] = _NONE,
        masked_values: Mapping[str, Any] = _NONE,
    ) -> dict[str, Any]:
        """The actions, by name, for one agent's observation or for a batch of them.

        `noise` is for all actions or by name; 0 is deterministic. Without a `seed`, each call has
        new noise. True in a mask forbids: a continuous value becomes its masked value, or 0.
        """
        by_name = _NONE if isinstance(noise, float) or not isinstance(noise, Mapping) else noise
        if by_name or masks or masked_values:
            self._check_names(*by_name, *masks, *masked_values)
        seen = self._checked(observations)
        outputs, seed = self._outputs(seen), self._step_seed(seed) if noise else 0
        actions = {}
        for index, head in enumerate(self._heads):
            scale: Any = by_name.get(head.name, 0) if noise is by_name else noise
            check_noise(scale)
            own_seed = child_seed(seed, index) if scale >= LEAST_NOISE else 0
            mask, fixed = masks.get(head.name), masked_values.get(head.name, 0)
            actions[head.name] = head.act(outputs, own_seed, scale, mask, fixed)
        if self._tally:
            self._tally.add(seen)
        return actions

    def save_json(self, path: str | os.PathLike[str]) -> None:
        """Write the weights and the actions, for a game's own code or for `load_policy`."""
        json_file.save(self._weights, path)

    def save_onnx(self, path: str | os.PathLike[str], *, masks: Collection[str] = ()) -> None:
        """Write a model of the deterministic actions; those in `masks` get an input NAME/mask."""
        with optional_imports():
            from asktell._policy import onnx_file

        masked = [masks] if isinstance(masks, str) else masks
        self._check_names(*masked)
        onnx_file.save(self._weights, path, masked)

    def _checked(self, observations: Any) -> Tensor:
        if self._discrete:
            seen = np.asarray(observations)
            whole = seen.dtype.kind in "iuf" and seen.ndim <= 1 and (seen % 1 == 0).all()
            if not (whole and ((seen >= 0) & (seen < self._inputs)).all()):
                raise ValueError(f"an observation must be an index from 0 to {self._inputs - 1}")
            return seen.astype(np.int64)
        seen = np.array(observations, np.float64)  # a copy: simulators reuse their buffers
        if seen.shape == (0,):
            return seen.reshape(0, self._inputs)
        if seen.ndim not in (1, 2) or seen.shape[-1] != self._inputs:
            raise ValueError(f"an observation has {self._inputs} numbers; got shape {seen.shape}")
        return seen

    def _outputs(self, seen: Tensor) -> Tensor:
        (weights, bias), *others = self._layers
        signal = (weights[seen] if self._discrete else seen.dot(weights)) + bias
        for weights, bias in others:
            signal = np.tanh(signal).dot(weights) + bias
        # The sum of squares settles it sooner, for all but huge outputs.
        if not (
            np.vdot(signal, signal) < _LARGEST_OUTPUT or (abs(signal) <= _LARGEST_OUTPUT).all()
        ):
            raise ValueError("an observation is not finite, or makes the outputs overflow")
        return signal.astype(np.float32)

    def _step_seed(self, seed: int | None) -> int:
        if seed is None:
            self._noisy_steps += 1
            return child_seed(self._seed, self._noisy_steps)
        if not 0 <= operator.index(seed) < 2**32:
            raise ValueError(f"seed must be from 0 to {2**32 - 1}, not {seed}")
        return int(seed)

    def _check_names(self, *names: str) -> None:
        known = [head.name for head in self._heads]
        for name in names:
            if name not in known:
                raise ValueError(f"there is no action {name!r}, only {', '.join(known)}")

    def __repr__(self) -> str:
        sizes = [self._inputs, *(len(bias) for _, bias in self._layers)]
        return f"<asktell policy {'-'.join(map(str, sizes))}>"


def check_noise(noise: float) -> None:
    if not 0 <= noise <= 1e30:
        raise ValueError(f"noise must be from 0 to 1e30, not {noise}")


def networks(
    specs: Mapping[str, Mapping[str, Any]], params: Mapping[str, Any], seed: int | None
) -> dict[str, Network]:
    """A network for each policy in `params`. Only a trial's have a `seed`, and they tally."""
    return {
        name: Network(
            Weights.checked(specs[name], params[name]["layers"]),
            None if seed is None else child_seed(seed, index),
            tallies=seed is not None and specs[name]["normalize"],
        )
        for index, name in enumerate(sorted(specs))
        if name in params
    }
