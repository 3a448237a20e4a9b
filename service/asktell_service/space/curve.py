"""`curve` parameters: a few control points are searched, and workers get the full-size array."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, field_validator

from asktell_kernels import Clip, gaussian_filter, resample, resample_backward
from asktell_kernels.search import gaussian_filter_backward
from asktell_service.errors import Invalid
from asktell_service.schema import Positive
from asktell_service.space.array import Array, Elements, Numbered
from asktell_service.space.axes import LARGEST, Floats
from asktell_service.space.monotone import Monotone
from asktell_service.space.nested import read_numbers, shape_of
from asktell_service.space.parameter import Parameter

# Elements times `smooth`: every trial pays for this much filtering.
_MOST_SMOOTHING = 2e7
_FIT_STEPS = 60


class CurveSpec(Elements):
    """An array of 1 to 3 axes, interpolated between control points.

    `low`, `high`, `start` and `scale` may be given for each element or for each control point.
    """

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"type": "curve", "shape": [50], "points": [6], "low": 10, "high": 500}]
        }
    )

    type: Literal["curve"]
    shape: list[Positive] = Field(
        min_length=1, max_length=3, description="The length of each axis."
    )
    points: list[Positive] = Field(
        description="Control points on each axis; the outer ones lie on the end elements."
    )
    interpolation: Literal["linear", "nearest"] = Field(
        "linear", description="Straight lines between control points, or flat steps."
    )
    smooth: float = Field(0.0, ge=0, description="The std, in elements, of a Gaussian filter.")

    @field_validator("points", mode="before", json_schema_input_type=list[Positive] | Positive)
    @classmethod
    def _one_for_every_axis(cls, given: Any, fields: Any) -> Any:
        return given if isinstance(given, list) else [given] * len(fields.data.get("shape", [1]))

    def _check_shape(self) -> None:
        if len(self.points) != len(self.shape):
            raise Invalid(f"points must have one count for each of shape's {len(self.shape)} axes")
        if any(count > length for count, length in zip(self.points, self.shape, strict=True)):
            raise Invalid(f"points {self.points} has more than shape {self.shape} has elements")
        if self.smooth > min(max(self.shape), _MOST_SMOOTHING / self.numbers):
            raise Invalid(f"smooth ({self.smooth:g}) is too wide for shape {self.shape}")

    def layout(self) -> list[int]:
        fields = (self.low, self.high, self.start, self.scale)
        by_point = any(shape_of(given) == self.points for given in fields)
        return self.points if by_point else self.shape

    def build(self) -> Parameter:
        return Curve(self)


class Curve(Numbered):
    def __init__(self, spec: CurveSpec) -> None:
        self.spec = spec
        self.shape = tuple(spec.shape)
        # Control points within one pair of bounds give elements within them, up to rounding.
        self._varied_bounds = isinstance(spec.low, list) or isinstance(spec.high, list)
        self._low = self._field("low", spec.shape, -LARGEST)
        self._high = self._field("high", spec.shape, LARGEST)
        if spec.monotone and self._varied_bounds:
            ends = np.broadcast_arrays(self._low, self._high)
            self._low, self._high = Monotone(spec.monotone).bounds(*ends)
        low, high = self._by_point("low", -math.inf), self._by_point("high", math.inf)
        start = None if spec.start is None else self._by_point("start", 0)
        if shape_of(spec.start) == spec.shape:
            start = np.clip(self._fit(self._field("start", spec.shape, 0)), low, high)
        scale = None if spec.scale is None else self._by_point("scale", 1)
        super().__init__(spec, low, high, start, scale)

    def show(self, values: Floats) -> Floats:
        if self._varied_bounds or self.spec.smooth:
            curve = np.clip(self._expand(values), self._low, self._high)
        else:
            curve = self._resize(values, post=[Clip(self._low.item(), self._high.item())])
        return self.tie.tidied(curve) if self.tie else curve

    def parse(self, given: Any) -> Floats:
        """The control points whose curve is nearest to the one given."""
        fitted = self._fit(self._read(given, self._low, self._high).reshape(self.shape))
        if self.tie:
            return self.tie.projected(fitted[None])[0]
        return np.clip(fitted, self.axes["smallest"], self.axes["largest"])

    def gradient(self, values: Floats, given: Any) -> Floats:
        gradient = read_numbers(given, self.shape).reshape(self.shape)
        if self._varied_bounds:
            curve = self._expand(values)
            gradient *= (self._low <= curve) & (curve <= self._high)
        return self._backward(gradient)

    def carry(self, parent: Parameter, values: Floats) -> Floats:
        """Fit the parent's curves, stretched to this shape."""
        if not isinstance(parent, Curve | Array) or len(parent.shape) != len(self.shape):
            return self._unknown(values)
        if isinstance(parent, Curve) and parent._meaning() == self._meaning():
            return values
        curves = [resample(parent.show(row), self.shape, align_corners=True) for row in values]
        return np.array([self._fit(curve) for curve in curves])

    def _meaning(self) -> Any:
        return self.spec.points, self.spec.interpolation, self.spec.smooth

    def _field(self, name: str, shape: Sequence[int], default: float) -> Floats:
        """One number as it is; nested lists brought to `shape`."""
        given = self.spec.read(name)
        if given is None or given.size == 1:
            return np.array(default if given is None else given.item())
        return resample(given.reshape(self.spec.layout()), shape, align_corners=True)

    def _by_point(self, name: str, default: float) -> Floats:
        points = self.spec.points
        return np.broadcast_to(self._field(name, points, default), points).flatten()

    def _resize(self, values: Floats, post: Sequence[Clip] = ()) -> Floats:
        controls, mode = values.reshape(self.spec.points), self.spec.interpolation
        return resample(controls, self.shape, mode, align_corners=True, post=post)

    def _expand(self, values: Floats) -> Floats:
        return np.ascontiguousarray(self._filter(gaussian_filter, self._resize(values)))

    def _backward(self, gradient: Floats) -> Floats:
        """The adjoint of `_expand`."""
        gradient, mode = self._filter(gaussian_filter_backward, gradient), self.spec.interpolation
        return resample_backward(gradient, self.spec.points, mode, align_corners=True).ravel()

    def _filter(self, along: Callable[[Floats, float, int], Floats], curve: Floats) -> Floats:
        for axis in range(curve.ndim if self.spec.smooth else 0):
            curve = along(curve, self.spec.smooth, axis)
        return curve

    def _fit(self, curve: Floats) -> Floats:
        """Least squares by conjugate gradients, from the curve's values at the control points."""
        curve = np.broadcast_to(curve, self.shape)
        values = resample(curve, self.spec.points, align_corners=True).ravel()
        # An element on a bound of its own may have been clipped, and then tells nothing.
        known = (self._low < curve) & (curve < self._high) if self._varied_bounds else True
        unit = np.abs(curve).max() or 1.0
        residual = known * (curve - self._expand(values)) / unit
        direction = descent = self._backward(residual)
        for _ in range(_FIT_STEPS):
            if (size := descent @ descent) < 1e-26:
                break
            change = known * self._expand(direction)
            length = size / np.vdot(change, change)
            values, residual = values + unit * length * direction, residual - length * change
            descent = self._backward(residual)
            direction = descent + (descent @ descent) / size * direction
        return values
