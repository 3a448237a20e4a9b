"""`array` parameters: many real numbers under one name."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, WithJsonSchema, model_validator

from asktell_service.errors import Invalid
from asktell_service.schema import Positive
from asktell_service.space.axes import Axes, Floats, continuous_axes
from asktell_service.space.monotone import Direction, Monotone
from asktell_service.space.nested import check_range, check_within, read_numbers
from asktell_service.space.parameter import Parameter, Spec

# Checked against the shape by `Elements`, which gives one message where a union would give many.
Numbers = Annotated[
    Any, WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "array"}, {"type": "null"}]})
]
_EACH = " One number for all elements, or nested lists of `shape`."


class Elements(Spec):
    """The fields that arrays and curves share."""

    shape: list[Positive] = Field(
        min_length=1, max_length=8, description="The length of each axis."
    )
    low: Numbers = Field(None, description="The smallest values, inclusive." + _EACH)
    high: Numbers = Field(None, description="The largest values, inclusive." + _EACH)
    start: Numbers = Field(None, description="The first trial. Default: mid-range, or 0." + _EACH)
    scale: Numbers = Field(None, description="The first spread, in your units." + _EACH)
    monotone: Direction | None = Field(
        None, description="With one axis: it never falls, or never rises."
    )

    @model_validator(mode="after")
    def _check_elements(self) -> Self:
        self._check_shape()
        check_range(self.read("low"), self.read("high"), self.read("start"), self.layout())
        scale = self.read("scale")
        if scale is not None and scale.min() <= 0:
            raise Invalid(f"scale must be above 0, not {scale.min():g}")
        if self.monotone and len(self.shape) > 1:
            raise Invalid(f"monotone needs a shape of one axis, not {self.shape}")
        if self.monotone and (start := self.read("start")) is not None:
            Monotone(self.monotone).refuse_disorder("start", start)
        return self

    def _check_shape(self) -> None:
        """Any shape will do for an array."""

    def layout(self) -> list[int]:
        """The shape of the fields that are nested lists."""
        return self.shape

    @property
    def numbers(self) -> int:
        return math.prod(self.shape)

    def read(self, field: str) -> Floats | None:
        """A field as one number, or as all its numbers in a flat array."""
        given = getattr(self, field)
        if given is None:
            return None
        return read_numbers(given, self.layout() if isinstance(given, list) else (), f"{field} ")


class ArraySpec(Elements):
    """Real numbers that arrive as nested lists. An element with equal bounds is a constant."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"type": "array", "shape": [4, 2], "start": 0, "scale": 0.5}]
        }
    )

    type: Literal["array"]

    def each(self, field: str) -> Floats | None:
        given = self.read(field)
        return None if given is None else np.broadcast_to(given, self.numbers)

    def bounds(self) -> tuple[Floats, Floats]:
        low, high = self.each("low"), self.each("high")
        endless = np.full(self.numbers, np.inf)
        return -endless if low is None else low, endless if high is None else high

    def build(self) -> Parameter:
        return Array(self)


class Numbered(Parameter):
    """What arrays and curves share."""

    tie: Monotone | None

    def __init__(
        self, spec: Elements, low: Floats, high: Floats, start: Floats | None, scale: Floats | None
    ) -> None:
        self.tie = spec.monotone and Monotone(spec.monotone)
        axes: Axes = (self.tie.lay_axes if self.tie else continuous_axes)(low, high, start, scale)
        if self.tie and start is not None:
            start = self.tie.projected(start[None])[0]  # a fitted curve may overshoot
        super().__init__(spec, axes, start)

    def _read(self, given: Any, low: Floats, high: Floats) -> Floats:
        shape = self.spec.shape
        values = read_numbers(given, shape)
        if self.tie:
            self.tie.refuse_disorder("the value", values)
        check_within(low, high, ("the value", values), shape)
        return values


class Array(Numbered):
    def __init__(self, spec: ArraySpec) -> None:
        self.shape = tuple(spec.shape)
        super().__init__(spec, *spec.bounds(), spec.each("start"), spec.each("scale"))

    def show(self, values: Floats) -> Floats:
        return values.reshape(self.shape)

    def parse(self, given: Any) -> Floats:
        return self._read(given, self.axes["smallest"], self.axes["largest"])

    def gradient(self, values: Floats, given: Any) -> Floats:
        return read_numbers(given, self.shape)

    def carry(self, parent: Parameter, values: Floats) -> Floats:
        """An array that grew or shrank keeps the elements whose indices remain."""
        if not isinstance(parent, Array) or len(parent.shape) != len(self.shape):
            return self._unknown(values)
        shared: Any = (..., *map(slice, np.minimum(parent.shape, self.shape)))
        carried = np.full((len(values), *self.shape), np.nan)
        carried[shared] = values.reshape(-1, *parent.shape)[shared]
        return carried.reshape(len(values), len(self.axes))
