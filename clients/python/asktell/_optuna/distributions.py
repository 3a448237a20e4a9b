"""Optuna's distributions as parameters, and their values in both directions."""

import json
import math
from collections.abc import Mapping
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution

from asktell._parameters import Choice, Float, Int

Spec = Mapping[str, Any]
Distribution = Any  # float, int or categorical; their base class declares none of their fields

_LARGEST_INTEGER = 2**53


def spec_of(distribution: Distribution) -> Spec:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(_labels(distribution))
    kind: Any = Int if isinstance(distribution, IntDistribution) else Float
    return kind(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


def is_bounded_scalar(spec: Spec) -> bool:
    """Whether some distribution could have given it."""
    is_number = spec["type"] in ("float", "int")
    return spec["type"] == "choice" or (
        is_number and None not in (spec.get("low"), spec.get("high"))
    )


def is_same(stored: Spec, spec: Spec) -> bool:
    return all(stored.get(key) == spec.get(key) for key in {*spec, "step"})


def holds(spec: Spec, value: Any) -> bool:
    if spec["type"] == "choice":
        return json.dumps(value) in map(json.dumps, spec["values"])
    if not isinstance(value, int | float) or not spec["low"] <= value <= spec["high"]:
        return False
    steps = (value - spec["low"]) / spec["step"] if spec.get("step") else 0
    return abs(steps - round(steps)) < 1e-9


def any_value(spec: Spec) -> Any:
    """For a parameter that a trial did not use, and so could have had any value."""
    if spec["type"] == "choice":
        return spec["values"][0]
    half = (spec["high"] - spec["low"]) / 2
    return spec["low"] + (half // spec["step"] * spec["step"] if spec.get("step") else half)


def to_session(distribution: Distribution, value: Any) -> Any:
    number = distribution.to_internal_repr(value)
    if isinstance(distribution, CategoricalDistribution):
        return _labels(distribution)[int(number)]
    return distribution.to_external_repr(number)


def from_session(distribution: Distribution, value: Any) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        labels = [json.dumps(label) for label in _labels(distribution)]
        return distribution.choices[labels.index(json.dumps(value))]
    return value if isinstance(distribution, IntDistribution) else float(value)


def value_at(distribution: Distribution, position: float) -> Any:
    """The value at a `position` from 0 to 1 in the distribution's range."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[round(position * (len(distribution.choices) - 1))]
    low, high, step = distribution.low, distribution.high, distribution.step
    value = low * (high / low) ** position if distribution.log else low + position * (high - low)
    if step:
        value = low + round((value - low) / step) * step
    return min(max(value, low), high)


def position_of(distribution: Distribution, value: Any) -> float:
    """The inverse of `value_at`."""
    number = distribution.to_internal_repr(value)
    if distribution.single():
        return 0.5
    if isinstance(distribution, CategoricalDistribution):
        return number / (len(distribution.choices) - 1)
    scale = math.log if distribution.log else float
    low, high = scale(distribution.low), scale(distribution.high)
    return (scale(number) - low) / (high - low)


def _labels(distribution: CategoricalDistribution) -> list[Any]:
    """A choice that JSON cannot carry goes by its repr, and a repeated one gains its index."""
    labels: dict[str, Any] = {}
    for index, choice in enumerate(distribution.choices):
        is_number = isinstance(choice, int | float) and abs(choice) <= _LARGEST_INTEGER
        label = choice if is_number or isinstance(choice, str | None) else repr(choice)[:200]
        if json.dumps(label) in labels:
            label = f"{label} #{index}"
        labels[json.dumps(label)] = label
    return list(labels.values())
