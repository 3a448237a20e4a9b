"""Helpers that spell a search space. Each is the plain dict that the server takes and checks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

# One number for every element, or nested lists or an array of the parameter's shape.
_Elements = Any
# By parent, the values for which a parameter exists: {"weapon": ["bow", "sling"]}.
_When = Mapping[str, Any] | None
_Monotone = Literal["increasing", "decreasing"] | None
_UNSET: Any = object()


class _Parameter(dict[str, Any]):
    def __init__(self, kind: str, when: _When, **fields: Any) -> None:
        if when is not None:
            fields["when"] = {parent: _listed(values) for parent, values in when.items()}
        given = {name: value for name, value in fields.items() if value is not None}
        super().__init__(type=kind, **given)


def _listed(values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    # A set's order differs between processes, and workers must agree on the space.
    return sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)


def _axes(sizes: int | Sequence[int]) -> list[Any]:
    return list(sizes) if isinstance(sizes, Iterable) else [sizes]


class Float(_Parameter):
    """A number between two inclusive, optional bounds. `scale` is the search's first spread."""

    def __init__(
        self,
        low: float | None = None,
        high: float | None = None,
        *,
        log: bool | None = None,
        step: float | None = None,
        start: float | None = None,
        scale: float | None = None,
        when: _When = None,
    ) -> None:
        super().__init__(
            "float", when, low=low, high=high, log=log, step=step, start=start, scale=scale
        )


class Int(_Parameter):
    """A whole number between two inclusive bounds. `scale` is the search's first spread."""

    def __init__(
        self,
        low: int,
        high: int,
        *,
        log: bool | None = None,
        step: int | None = None,
        start: int | None = None,
        scale: float | None = None,
        when: _When = None,
    ) -> None:
        super().__init__(
            "int", when, low=low, high=high, log=log, step=step, start=start, scale=scale
        )


class Choice(_Parameter):
    """One of some strings, numbers, booleans or None, which have no order."""

    def __init__(self, values: Iterable[Any], *, start: Any = _UNSET, when: _When = None) -> None:
        if isinstance(values, str):
            raise TypeError(f"Choice takes a list of values, such as [{values!r}, ...]")
        super().__init__("choice", when, values=_listed(values))
        if start is not _UNSET:
            self["start"] = start


class Bool(_Parameter):
    """True or False."""

    def __init__(self, *, start: bool | None = None, when: _When = None) -> None:
        super().__init__("bool", when, start=start)


class Array(_Parameter):
    """Nested lists of floats, each searched by itself."""

    def __init__(
        self,
        shape: int | Sequence[int],
        low: _Elements = None,
        high: _Elements = None,
        *,
        start: _Elements = None,
        scale: _Elements = None,
        monotone: _Monotone = None,
        when: _When = None,
    ) -> None:
        super().__init__(
            "array",
            when,
            shape=_axes(shape),
            low=low,
            high=high,
            start=start,
            scale=scale,
            monotone=monotone,
        )


class Curve(_Parameter):
    """An array of 1 to 3 axes, interpolated from the few control `points` that are searched."""

    def __init__(
        self,
        shape: int | Sequence[int],
        low: _Elements = None,
        high: _Elements = None,
        *,
        points: int | Sequence[int],
        interpolation: Literal["linear", "nearest"] | None = None,
        smooth: float | None = None,
        start: _Elements = None,
        scale: _Elements = None,
        monotone: _Monotone = None,
        when: _When = None,
    ) -> None:
        axes = _axes(shape)
        super().__init__(
            "curve",
            when,
            shape=axes,
            points=list(points) if isinstance(points, Iterable) else [points] * len(axes),
            low=low,
            high=high,
            interpolation=interpolation,
            smooth=smooth,
            start=start,
            scale=scale,
            monotone=monotone,
        )


class Policy(_Parameter):
    """A small network from observations to named actions; linear unless `hidden` is given."""

    def __init__(
        self,
        observations: int | Mapping[str, int],
        actions: Mapping[str, Mapping[str, Any]],
        *,
        hidden: int | Sequence[int] | None = None,
        scale: float | None = None,
        normalize: bool | None = None,
        when: _When = None,
    ) -> None:
        layers = None if hidden is None else _axes(hidden)
        super().__init__(
            "policy",
            when,
            observations=observations,
            actions=actions,
            hidden=layers,
            scale=scale,
            normalize=normalize,
        )
