"""The space of a script, which shows itself only as its trials run."""

import re
import zlib
from collections.abc import Collection, Mapping
from typing import Any

from optuna.trial import FrozenTrial

from asktell._optuna import distributions
from asktell._optuna.distributions import Distribution, Spec
from asktell._parameters import Choice, Float

Space = Mapping[str, Spec]

# A parameter whose range changes from trial to trial is searched by its position in that range.
_POSITION = ".position"
_LONGEST_KEY = 64 - len(_POSITION)
# A value that the script sets in this many trials in a row, as PartialFixedSampler does, is frozen.
_TO_FREEZE = 3


class ScriptSpace:
    """Relates a script's parameters to a session's. A key is a parameter's name in the session."""

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}
        self._settled: set[str] = set()  # keys whose range this script has shown already
        self._fixed: dict[str, tuple[Any, int]] = {}  # by key: a value, and in how many trials

    def key(self, name: str) -> str:
        if name not in self._keys:
            key = re.sub(r"^(?=[\d.]|$)|[^\w.]+", "_", name, flags=re.ASCII)
            if len(key) > _LONGEST_KEY or key.lower() in map(str.lower, self._keys.values()):
                key = f"{key[: _LONGEST_KEY - 9]}_{zlib.crc32(ascii(name).encode()):08x}"
            self._keys[name] = key
        return self._keys[name]

    def pick(
        self, space: Space, params: Mapping[str, Any], name: str, distribution: Distribution
    ) -> Any:
        """The script's value in a session's `params`. Raises KeyError if they have none for it."""
        key = self.key(name)
        if key + _POSITION in space:
            return distributions.value_at(distribution, params[key + _POSITION])
        if not distributions.is_same(space[key], distributions.spec_of(distribution)):
            raise KeyError(key)
        return distributions.from_session(distribution, params[key])

    def shares(self, space: Space, trial: FrozenTrial) -> bool:
        """Whether `space` has any of the trial's parameters."""
        return any(key in space or key + _POSITION in space for key in map(self.key, trial.params))

    def ran(self, space: Space, params: Mapping[str, Any], trial: FrozenTrial) -> bool:
        """Whether the trial used `params` and nothing else, constants aside."""
        for name, distribution in trial.distributions.items():
            used = distributions.to_session(distribution, trial.params[name])
            try:
                asked = distributions.to_session(
                    distribution, self.pick(space, params, name, distribution)
                )
            except KeyError:
                if self.key(name) not in params and not distribution.single():
                    return False
                asked = params.get(self.key(name), used)
            if asked != used:
                return False
        return True

    def params(self, space: Space, trial: FrozenTrial) -> dict[str, Any] | None:
        """The trial as a point of `space`; None if it lies outside."""
        params = {key: distributions.any_value(spec) for key, spec in space.items()}
        for name, distribution in trial.distributions.items():
            key, value = self.key(name), trial.params[name]
            if key + _POSITION in space:
                key, value = key + _POSITION, distributions.position_of(distribution, value)
            elif key in space:
                value = distributions.to_session(distribution, value)
            else:
                continue
            if not distributions.holds(space[key], value):
                return None
            params[key] = value
        return params

    def of_history(self, trials: Collection[FrozenTrial]) -> dict[str, Spec]:
        """Each parameter with its latest range."""
        latest = {name: each for trial in trials for name, each in trial.distributions.items()}
        return {
            self.key(name): distributions.spec_of(distribution)
            for name, distribution in latest.items()
            if not distribution.single()
        }

    def revised(self, space: Space, trial: FrozenTrial, sampled: Collection[str]) -> Space:
        """`space` with what a finished trial has shown. What is not `sampled`, the script set."""
        space = dict(space)
        for name, distribution in trial.distributions.items():
            key, spec = self.key(name), distributions.spec_of(distribution)
            if key + _POSITION in space or (distribution.single() and key not in space):
                continue
            value = distributions.to_session(distribution, trial.params[name])
            if sampled and self._is_frozen(key, value, is_set=name not in sampled):
                spec = Choice([value])
                self._settled.discard(key)
            elif (
                key in self._settled
                and key in space
                and not distributions.is_same(space[key], spec)
            ):
                del space[key]
                key, spec = key + _POSITION, Float(0, 1, log=False)
            else:
                self._settled.add(key)
            if key not in space or not distributions.is_same(space[key], spec):
                space[key] = spec
        return space

    def _is_frozen(self, key: str, value: Any, is_set: bool) -> bool:
        last, count = self._fixed.pop(key, (value, 0))
        if is_set:
            count = count + 1 if value == last else 1
            self._fixed[key] = value, count
        return is_set and count >= _TO_FREEZE
