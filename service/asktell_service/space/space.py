"""A session's parameters as one row of values, and that row as an optimizer's coordinates."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from asktell_kernels import random_normal, random_uniform
from asktell_kernels.search import axes as kernels
from asktell_service.errors import Invalid, naming, quote, suggest
from asktell_service.limits import Limits
from asktell_service.space.axes import Axes, Floats
from asktell_service.space.spec import SpaceSpec, check_size


class Space:
    """Values are `width` numbers in the user's units; points are `size` coordinates.

    Parameters are laid out in the order of their names. Constants have a value and no coordinate.
    """

    def __init__(self, spec: SpaceSpec, limits: Limits | None = None) -> None:
        if limits is not None:
            check_size(spec, limits)
        self.parameters = {name: spec[name].build() for name in sorted(spec)}
        self.numbers = sum(parameter.numbers for parameter in spec.values())
        axes = self._lay_out()
        self.width = len(axes)
        self._first_columns = np.array([each.columns.start for each in self.parameters.values()])
        self._not_plain = [item for item in self.parameters.items() if not item[1].is_plain]

        self._constants = axes["smallest"].copy()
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

    def values(self, points: Floats) -> Floats:
        """(n, size) points as (n, width) values."""
        values = np.empty((len(points), self.width))
        if self.size < self.width:
            values[:] = self._constants
        kernels.decode(self._checked(points, self.size), self._axes, values)
        return values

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

    def params(self, row: Floats) -> dict[str, Any]:
        """A row of values as a worker receives it."""
        params = dict(zip(self.parameters, row[self._first_columns].tolist(), strict=True))
        for name, parameter in self._not_plain:
            params[name] = parameter.show(row[parameter.columns])
        return params

    def parse(self, params: Mapping[str, Any]) -> Floats:
        """The inverse of `params`. Constants may be left out."""
        self._refuse_unknown(params, "params")
        row = self._constants.copy()
        for name, parameter in self.parameters.items():
            with naming(f"params.{name}"):
                if name in params:
                    row[parameter.columns] = parameter.parse(params[name])
                elif (parameter.axes["smallest"] < parameter.axes["largest"]).any():
                    raise Invalid("is missing")
        return row

    def gradient(self, point: Floats, by_name: Mapping[str, Any]) -> Floats:
        """Carry a worker's gradient back to the coordinates; NaN for parameters it leaves out."""
        self._refuse_unknown(by_name, "gradient")
        row = self.values(point[None])[0]
        by_value = np.full(self.width, math.nan)
        for name, given in by_name.items():
            parameter = self.parameters[name]
            with naming(f"gradient.{name}"):
                by_value[parameter.columns] = parameter.gradient(row[parameter.columns], given)
        with np.errstate(over="ignore", invalid="ignore"):
            return by_value[self.columns] * self.slopes(point)

    def carry(self, parent: "Space", values: Floats) -> Floats:
        """Rows of `parent`'s values in this layout; NaN where they have no counterpart."""
        carried = np.full((len(values), self.width), math.nan)
        for name in self.parameters.keys() & parent.parameters.keys():
            new, old = self.parameters[name], parent.parameters[name]
            carried[:, new.columns] = new.carry(old, values[:, old.columns])
        return carried

    def _lay_out(self) -> Axes:
        """Give each parameter its columns, and join their axes into one table."""
        axes, first = np.concatenate([each.axes for each in self.parameters.values()]), 0
        axes["column"] = np.arange(len(axes))
        for parameter in self.parameters.values():
            parameter.columns = slice(first, first + len(parameter.axes))
            parameter.axes = axes[parameter.columns]  # a view, so that its own copy is freed
            first = parameter.columns.stop
        return axes

    def _mapped(self, kernel: Callable[..., None], points: Floats, *flags: bool) -> Floats:
        out = np.empty(points.shape)
        kernel(self._checked(points, self.size), self._axes, out, *flags)
        return out

    def _by_coordinate(self, attribute: str) -> Any:
        parameters = self.parameters.values()
        widths = [len(parameter.axes) for parameter in parameters]
        return np.repeat([getattr(each, attribute) for each in parameters], widths)[self.columns]

    def _refuse_unknown(self, by_name: Mapping[str, Any], field: str) -> None:
        for name in by_name:
            if name not in self.parameters:
                hint = suggest(name, self.parameters)
                raise Invalid(f"{field} names an unknown parameter {quote(name)}{hint}")

    @staticmethod
    def _checked(array: Floats, length: int) -> Floats:
        """Kernels check no bounds, and compile again for a read-only or strided array."""
        if array.shape[-1] != length:
            raise ValueError(f"expected rows of {length} numbers, got shape {array.shape}")
        return array if array.flags.carray else array.copy()
