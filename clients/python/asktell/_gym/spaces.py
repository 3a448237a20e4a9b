"""Gymnasium's spaces as a policy's observations and actions."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from asktell._errors import AskTellError

ACTION = "action"
_LARGEST = float(np.finfo(np.float32).max)  # stands for no bound


class Senses(NamedTuple):
    spec: int | dict[str, int]
    encode: Callable[[Any], Any]


class Controls(NamedTuple):
    spec: dict[str, dict[str, Any]]
    decode: Callable[[Mapping[str, Any]], Any]


def senses_of(space: Space[Any]) -> Senses:
    if isinstance(space, spaces.Discrete):
        return Senses({"discrete": int(space.n)}, lambda seen: int(seen - space.start))
    if not space.is_np_flattenable:
        raise AskTellError(f"a policy needs observations of a fixed size, not {space}")
    if isinstance(space, spaces.Box):
        return Senses(spaces.flatdim(space), np.ravel)
    return Senses(spaces.flatdim(space), lambda seen: spaces.flatten(space, seen))


def controls_of(space: Space[Any], name: str = ACTION) -> Controls:
    """One head for each part of the space, named by its path: `action.steer`, `action.0`."""
    if isinstance(space, spaces.Discrete):
        head = {"type": "choice", "size": int(space.n)}
        return Controls({name: head}, lambda actions: actions[name] + int(space.start))
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return _array(space, name)
    if isinstance(space, spaces.MultiDiscrete):
        each = zip(space.nvec.flat, space.start.flat, strict=True)
        parts = {i: spaces.Discrete(n, start=start) for i, (n, start) in enumerate(each)}
        return _joined(parts, name, lambda chosen: _shaped(list(chosen.values()), space))
    if isinstance(space, spaces.Tuple):
        return _joined(dict(enumerate(space.spaces)), name, lambda chosen: tuple(chosen.values()))
    if isinstance(space, spaces.Dict):
        return _joined(space.spaces, name, dict)
    raise AskTellError(f"a policy needs actions of a fixed size, not {space}")


def _array(space: spaces.Box | spaces.MultiBinary, name: str) -> Controls:
    head: dict[str, Any] = {"type": "binary", "size": spaces.flatdim(space)}
    if isinstance(space, spaces.Box):
        low, high = np.clip(np.array([space.low, space.high], float), -_LARGEST, _LARGEST)
        head |= {"type": "continuous", "low": low.ravel().tolist(), "high": high.ravel().tolist()}
    if np.dtype(space.dtype).kind == "f":
        return Controls({name: head}, lambda actions: _shaped(actions[name], space))
    return Controls({name: head}, lambda actions: _shaped(np.rint(actions[name]), space))


def _shaped(values: Any, space: Any) -> Any:
    return np.asarray(values, space.dtype).reshape(space.shape)


def _joined(
    parts: Mapping[Any, Space[Any]], name: str, join: Callable[[dict[Any, Any]], Any]
) -> Controls:
    by_key = all(re.fullmatch(r"[A-Za-z0-9_]{1,24}", str(key)) for key in parts)
    controls = {
        key: controls_of(part, f"{name}.{key if by_key else index}")
        for index, (key, part) in enumerate(parts.items())
    }
    return Controls(
        {name: head for each in controls.values() for name, head in each.spec.items()},
        lambda actions: join({key: each.decode(actions) for key, each in controls.items()}),
    )
