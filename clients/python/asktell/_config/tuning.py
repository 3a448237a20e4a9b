"""A session's parameters matched with the keys of a config file."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from asktell._config.config import Config
from asktell._config.spelling import is_number, read_word
from asktell._errors import AskTellError

Spec = Mapping[str, Any]

_REAL = ("float", "array", "curve")
# Over a narrower range, a real parameter was hardly meant to be rounded.
_NARROWEST_ROUNDED = 10


class Tuning:
    """Raises AskTellError for a parameter that the file lacks, or holds as another kind of value.

    The specs may be as a user wrote them: their own faults are left for the server to name.
    """

    def __init__(self, config: Config, space: Mapping[str, Spec]) -> None:
        self.config = config
        self._space = space
        self._shipped = {name: self._read(name, spec) for name, spec in space.items()}
        self.rounded = [name for name, spec in space.items() if self._is_rounded(name, spec)]
        """The real parameters that the file holds as integers, which they stay."""
        for name, spec in space.items():
            if spec.get("type") in ("array", "curve"):
                self._refuse_overlap(name)
            if spec.get("type") == "choice" and None in _choices(spec):
                config.render({name: None})

    def space(self, starts: Mapping[str, Spec] | None = None) -> dict[str, Spec]:
        """With the file's values where there is no `start`, and whole steps where it has integers.

        A session that exists has `starts` of its own: the file may have been written since.
        """
        space = {}
        for name, spec in self._space.items():
            spec = dict(spec)
            if name in self.rounded and spec["type"] == "float" and "step" not in spec:
                ends = {"low": math.ceil, "high": math.floor}
                spec |= {
                    end: to(spec[end]) for end, to in ends.items() if _is_finite(spec.get(end))
                }
                spec["step"] = 1
            is_constant = "low" in spec and spec["low"] == spec.get("high")
            if "start" in spec or is_constant:
                pass
            elif starts is None:
                spec["start"] = self._shipped[name]
            elif starts.get(name, {}).get("start") is not None or self._shipped[name] is None:
                spec["start"] = starts.get(name, {}).get("start")
            space[name] = spec
        return dict(space)

    def render(self, params: Mapping[str, Any]) -> bytes:
        """The file with these values. A parameter that is absent keeps the file's."""
        rounded = {name: _round(params[name]) for name in self.rounded if name in params}
        return self.config.render({**params, **rounded})

    def _read(self, name: str, spec: Spec) -> Any:
        kind, held = spec.get("type"), self.config.value(name)
        value = _meaning(held)
        if kind in ("array", "curve"):
            if not _has_shape(value, spec.get("shape")):
                raise self._misfit(
                    name, held, f"a list of numbers of the shape {spec.get('shape')}"
                )
            return value
        if isinstance(held, list) or kind == "policy":
            raise self._misfit(name, held, f"a {kind}")
        if kind in ("float", "int") and not is_number(value):
            raise self._misfit(name, held, "a number")
        if kind == "bool":
            if value not in (0, 1):
                raise self._misfit(name, held, "true or false")
            return bool(value)
        if kind == "choice":
            same = [each for each in _choices(spec) if value == _meaning(each)]
            return min(same, key=lambda each: type(each) is not type(held), default=held)
        return value

    def _is_rounded(self, name: str, spec: Spec) -> bool:
        if spec.get("type") not in _REAL:
            return False
        held = list(_elements(self._shipped[name]))
        if not all(isinstance(each, int) for each in held):
            return False
        ends = [*_elements(spec.get("low")), *_elements(spec.get("high"))]
        width = max(ends) - min(ends) if all(map(is_number, ends)) else max(map(abs, held))
        step: Any = spec.get("step")
        if is_number(step) or (width == 0 and None not in ends):
            given: list[Any] = [step, ends[0]]
            is_whole = all(each % 1 == 0 for each in given if is_number(each))
        else:
            is_whole = width >= _NARROWEST_ROUNDED
        if not is_whole:
            other = ", or make the parameter an int" if spec["type"] == "float" else ""
            raise AskTellError(
                f"{name} is an integer in {self.config.path}, and would stay one; "
                f"write {held[0]}.0 there to tune its decimals{other}"
            )
        return True

    def _refuse_overlap(self, name: str) -> None:
        for other in self._space:
            if other.startswith(f"{name}."):
                raise AskTellError(f"the parameter {other} is an element of the parameter {name}")

    def _misfit(self, name: str, held: Any, wanted: str) -> AskTellError:
        shown = f"a list of {len(held)}" if isinstance(held, list) else f"{held!r:.60}"
        return AskTellError(f"{name} is {shown} in {self.config.path}, not {wanted}")


def _choices(spec: Spec) -> list[Any]:
    return spec["values"] if isinstance(spec.get("values"), list) else []


def _meaning(held: Any) -> Any:
    """Some files quote their numbers."""
    if isinstance(held, list):
        return [_meaning(each) for each in held]
    return read_word(held) if isinstance(held, str) else held


def _is_finite(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)


def _has_shape(value: Any, shape: Any) -> bool:
    if not shape or not isinstance(shape, list):
        return is_number(value)
    is_list = isinstance(value, list) and len(value) == shape[0] > 0
    return is_list and all(_has_shape(each, shape[1:]) for each in value)


def _elements(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for each in value:
            yield from _elements(each)
    else:
        yield value


def _round(value: Any) -> Any:
    return [_round(each) for each in value] if isinstance(value, list) else round(value)
