"""`float` and `int` parameters."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from asktell_service.errors import Invalid
from asktell_service.schema import LARGEST_INTEGER, Integer, Positive
from asktell_service.space.axes import LARGEST, Floats, continuous_axes, single, stepped_axis
from asktell_service.space.nested import check_range, check_within, read_numbers
from asktell_service.space.parameter import Parameter, Spec
from asktell_service.space.steps import Steps, steps_between

_LOG = "Search the logarithm, for a positive range that spans orders of magnitude."
_START = "The first trial's value and the centre of the search. Default: mid-range, or 0."
_SCALE = "The first spread, in your units. Default: a fifth of the range."
_Size = Annotated[float, Field(gt=0)]


class FloatSpec(Spec):
    """A real number. Equal bounds make it a constant."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"type": "float", "low": 1, "high": 100, "log": True}]}
    )

    type: Literal["float"]
    low: float | None = Field(None, description="The smallest value, inclusive.")
    high: float | None = Field(None, description="The largest value, inclusive.")
    log: bool = Field(False, description=_LOG)
    step: _Size | None = Field(None, description="Allow only `low` plus whole steps of this size.")
    start: float | None = Field(None, description=_START)
    scale: _Size | None = Field(None, description=_SCALE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("low", "high", "step", "start", "scale"):
            if abs(getattr(self, name) or 0) > LARGEST:
                raise Invalid(f"{name} must be within ±{LARGEST:g}; leave it out for no limit")
        _check_number(self)
        return self

    def build(self) -> Parameter:
        return Number(self)


class IntSpec(Spec):
    """A whole number. Equal bounds make it a constant."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"type": "int", "low": 0, "high": 12, "step": 2}]}
    )

    type: Literal["int"]
    low: Integer = Field(description="The smallest value, inclusive.")
    high: Integer = Field(description="The largest value, inclusive.")
    log: bool = Field(False, description=_LOG)
    step: Positive = Field(1, description="Allow only `low` plus whole steps of this size.")
    start: Integer | None = Field(None, description=_START)
    scale: _Size | None = Field(None, description=_SCALE)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_number(self)
        return self

    def build(self) -> Parameter:
        return Number(self)


def _check_number(spec: FloatSpec | IntSpec) -> None:
    check_range(spec.low, spec.high, spec.start)
    for name in ("low", "high", "start"):
        given = getattr(spec, name)
        if spec.log and given is not None and given <= 0:
            raise Invalid(f"log needs {name} to be above 0, not {given:g}")
    if spec.step is not None:
        _check_step(spec, spec.step)


def _check_step(spec: FloatSpec | IntSpec, step: float) -> None:
    if spec.log and spec.low is None:
        raise Invalid("log with a step needs low, from which the steps count")
    largest = max(abs(given or 0) for given in (spec.low, spec.high, spec.start, 1 / LARGEST))
    if largest / step > LARGEST_INTEGER:
        raise Invalid(f"step ({step:g}) is too fine for a float to tell apart near {largest:g}")
    steps = _steps(spec, step)
    if steps.levels == 1 and spec.low != spec.high:
        raise Invalid(f"step ({step:g}) is larger than the range from low to high")
    if spec.start is not None:
        _check_on_step(steps, "start", spec.start)


def _check_on_step(steps: Steps, subject: str, value: float) -> None:
    if not steps.holds(value):
        raise Invalid(
            f"{subject} ({value:.15g}) is between steps of {steps.size:g};"
            f" the nearest allowed is {steps.nearest(value):.15g}"
        )


def _steps(spec: FloatSpec | IntSpec, step: float) -> Steps:
    return steps_between(spec.low, spec.high, step, anchor=spec.start or 0)


class Number(Parameter):
    def __init__(self, spec: FloatSpec | IntSpec) -> None:
        self.is_plain = spec.type == "float"
        self.steps = None if spec.step is None else _steps(spec, spec.step)
        start, scale = spec.start, spec.scale
        if self.steps is None:
            low = np.array([-math.inf if spec.low is None else spec.low])
            high = np.array([math.inf if spec.high is None else spec.high])
            axes = continuous_axes(low, high, single(start), single(scale), spec.log)
        else:
            start = None if start is None else self.steps.nearest(start)
            axes = stepped_axis(self.steps, start, scale, spec.log)
            self.levels = self.steps.levels
        self._searched = self.steps
        super().__init__(spec, axes, single(start))

    def narrow(self, low: float, high: float, centre: float | None) -> None:
        """Search only between these values on its steps, from `centre` if it has no start."""
        spec = self.spec
        fields = {
            "low": low if low > (1 / LARGEST if spec.log else -math.inf) else spec.low,
            "high": high if high < math.inf else spec.high,
            "start": centre if spec.start is None else spec.start,
        }
        if fields["start"] is not None:
            fields["start"] = min(max(fields["start"], low), high)
        narrowed = Number(spec.model_copy(update=fields))
        self.axes, self.levels, self._searched = narrowed.axes, narrowed.levels, narrowed.steps

    def show(self, values: Floats) -> float:
        return values.item() if self.is_plain else int(values.item())

    def parse(self, given: Any) -> float:
        value = read_numbers(given, ()).item()
        check_within(self.spec.low, self.spec.high, ("the value", value))
        if self.spec.log and value <= 0:
            raise Invalid(f"must be above 0 on a log scale, not {value:g}")
        if self.steps is None:
            return value
        _check_on_step(self.steps, "the value", value)
        return self.steps.nearest(value)

    def ladder(self) -> Floats:
        assert self._searched is not None
        return self._searched.every_value()

    def gradient(self, values: Floats, given: Any) -> Floats:
        return read_numbers(given, ())
