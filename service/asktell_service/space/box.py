"""Rows of values as an optimizer's coordinates, each number by itself: bounds, logs and steps."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from asktell_kernels import random_normal, random_uniform
from asktell_kernels.search import axes as kernels
from asktell_service.space.axes import Axes, Floats
from asktell_service.space.parameter import Parameter

_FAR = 1e100  # in coordinates


class Box:
    """Values are `width` numbers in the user's units; points are `size` coordinates.

    Parameters are laid out in their order. Constants have a value and no coordinate.
    """

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.parameters = parameters
        axes = self._lay_out()
        self.width = len(axes)
        self.constants = axes["smallest"].copy()
        free = axes["smallest"] < axes["largest"]
        self._axes = axes if free.all() else axes[free]
        self.size = len(self._axes)
        self.columns = self._axes["column"].copy()  # (size,) where each coordinate's value is
        self.low, self.high = self._axes["low"].copy(), self._axes["high"].copy()
        self.categories = self._by_coordinate("categories").astype(np.int64)
        self.levels = self._by_coordinate("levels").astype(np.float64)

        self.given_start = np.full(self.width, np.nan)  # NaN where the user gave none
        for parameter in self.parameters.values():
            if parameter.start is not None:
                self.given_start[parameter.columns] = parameter.start
        self.start = np.where(self.categories > 0, np.nan_to_num(self.given_start[self.columns]), 0)

    @cached_property
    def eased_bounds(self) -> Floats:
        bounds = np.array([self.low, self.high])
        eased = self._mapped(kernels.snap, bounds.clip(-_FAR, _FAR), True)
        return np.where(np.isinf(bounds), bounds, eased)

    def values(self, points: Floats) -> Floats:
        """(n, size) points as (n, width) values."""
        return self._decoded(points, self._axes)

    def unrounded(self, points: Floats) -> Floats:
        """As `values`, if there were no steps."""
        return self._decoded(points, self._stepless_axes)

    def points(self, values: Floats) -> Floats:
        """The inverse of `values`. A value out of bounds counts as the bound."""
        points = np.empty((len(values), self.size))
        kernels.encode(self._checked(values, self.width), self._axes, points)
        return points

    def nearest(self, values: Floats) -> Floats:
        """Rows moved within the bounds and onto the steps. A legal value keeps its last digit."""
        nearest = self.values(self.points(values))
        smooth = self._axes[self._axes["stride"] == 0]
        columns = smooth["column"]
        nearest[:, columns] = np.clip(values[:, columns], smooth["smallest"], smooth["largest"])
        return nearest

    def scatter(self, seed: int, count: int) -> Floats:
        shape, total = (count, self.size), count * self.size
        points = random_normal(total, seed).astype(np.float64).reshape(shape)
        shares = random_uniform(total, seed).astype(np.float64).reshape(shape)
        kernels.spread_evenly(shares, self._axes, points)
        return np.where(self.categories > 0, np.floor(shares * self.categories), points)

    def snap(self, points: Floats) -> Floats:
        return self._mapped(kernels.snap, points, False)

    def ease(self, points: Floats) -> Floats:
        return self._mapped(kernels.snap, points, True)

    def unease(self, eased: Floats) -> Floats:
        return self._mapped(kernels.unease, eased)

    def steps(self, point: Floats) -> Floats:
        widths = np.empty(self.size)
        kernels.step_widths(self._checked(point, self.size), self._axes, widths)
        widths[self.categories > 0] = 0
        return widths

    def slopes(self, point: Floats) -> Floats:
        """The derivative of each coordinate's value."""
        slopes = np.empty(self.size)
        kernels.slopes(self._checked(point, self.size), self._axes, slopes)
        return slopes

    def _lay_out(self) -> Axes:
        """Give each parameter its columns, and join their axes into one table."""
        axes, first = np.concatenate([each.axes for each in self.parameters.values()]), 0
        axes["column"] = np.arange(len(axes))
        for parameter in self.parameters.values():
            parameter.columns = slice(first, first + len(parameter.axes))
            parameter.axes = axes[parameter.columns]  # a view, so that its own copy is freed
            first = parameter.columns.stop
        return axes

    @cached_property
    def _stepless_axes(self) -> Axes:
        axes = self._axes.copy()
        axes["stride"] = 0
        return axes

    def _decoded(self, points: Floats, axes: Axes) -> Floats:
        values = np.empty((len(points), self.width))
        if self.size < self.width:
            values[:] = self.constants
        kernels.decode(self._checked(points, self.size), axes, values)
        return values

    def _mapped(self, kernel: Callable[..., None], points: Floats, *flags: bool) -> Floats:
        out = np.empty(points.shape)
        kernel(self._checked(points, self.size), self._axes, out, *flags)
        return out

    def _by_coordinate(self, attribute: str) -> Any:
        parameters = self.parameters.values()
        widths = [len(parameter.axes) for parameter in parameters]
        return np.repeat([getattr(each, attribute) for each in parameters], widths)[self.columns]

    @staticmethod
    def _checked(array: Floats, length: int) -> Floats:
        """Kernels check no bounds, and compile again for a read-only or strided array."""
        if array.shape[-1] != length:
            raise ValueError(f"expected rows of {length} numbers, got shape {array.shape}")
        return array if array.flags.carray else array.copy()
