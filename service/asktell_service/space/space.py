"""A session's parameters as one row of values, and that row as an optimizer's coordinates."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from asktell_service.errors import Invalid, naming, quote, suggest
from asktell_service.limits import Limits
from asktell_service.space.axes import Floats
from asktell_service.space.box import Box
from asktell_service.space.branches import branches
from asktell_service.space.conditions import Conditions
from asktell_service.space.parameter import Parameter
from asktell_service.space.rule import Rule, sums_of
from asktell_service.space.spec import SpaceSpec, check_size
from asktell_service.space.sums import Sums, tie_together
from asktell_service.space.tie import Mask, Tie


class Space:
    """A `Box` with rules, orders and conditions. `optimizers.protocol.Domain` defines its terms.

    Every point gives values that meet the rules, so no optimizer has to know of them. A parameter
    that is absent keeps its `defaults` in a row of values, so equal trials have equal rows.
    """

    def __init__(
        self, spec: SpaceSpec, limits: Limits | None = None, rules: Sequence[Rule] | None = None
    ) -> None:
        """`limits` are given for a space that a user has just sent."""
        if limits is not None:
            check_size(spec, limits)
        self.parameters: dict[str, Parameter] = {}
        for name in sorted(spec):
            with naming(f"space.{name}"):
                self.parameters[name] = spec[name].build()
        sums = sums_of(rules or (), self.parameters)
        self.sums = tie_together(sums, self.parameters)
        for tie in self.sums if limits is not None else ():
            tie.refuse_if_tangled()

        self.box = box = Box(self.parameters)
        self.width, self.size, self.columns = box.width, box.size, box.columns
        self.low, self.high, self.categories = box.low, box.high, box.categories
        self.start, self.given_start = box.start, box.given_start
        self.points, self.scatter, self.steps = box.points, box.scatter, box.steps
        self.numbers = sum(parameter.numbers for parameter in spec.values())
        self._first_columns = np.array([each.columns.start for each in self.parameters.values()])
        self._not_plain = [item for item in self.parameters.items() if not item[1].is_plain]

        self._ties = self._place_ties()
        self._tied = np.zeros(self.width, bool)
        for each in self._ties:
            self._tied[each.columns] = True
        self.tied = self._tied[self.columns]
        is_conditional = any(parameter.when for parameter in spec.values())
        self.conditions = Conditions(self.parameters) if is_conditional else None
        if self.conditions:
            self.conditions.refuse_mixed(sums)

    @property
    def eased_bounds(self) -> Floats:
        return self.box.eased_bounds

    @cached_property
    def branches(self) -> Floats:
        if not self.conditions:
            return np.empty((0, self.size))
        ruled = {name for sums in self.sums for name in sums.numbers}
        return branches(self.box, self.conditions, ruled)

    @cached_property
    def defaults(self) -> Floats:
        """(width,) the values that the search starts from, whether or not they were given."""
        row = self.box.values(self.start[None])[0]
        row = np.where(np.isnan(self.given_start), row, self.given_start)
        for tie in self._ties:
            first = tie.first if isinstance(tie, Sums) else tie.projected(row[None, tie.columns])[0]
            row[tie.columns] = first
        return row

    def values(self, points: Floats) -> Floats:
        """(n, size) points as (n, width) values."""
        return self._blanked(self._allowed(points))

    def nearest(self, values: Floats) -> Floats:
        """The nearest rows that a trial can have. A legal value keeps its last digit."""
        nearest = self.box.nearest(values)
        for tie in self._ties:
            broken = np.flatnonzero(~tie.holds(nearest[:, tie.columns]))[:, None], tie.columns
            nearest[broken] = tie.allowed(nearest[broken], fold=False)
        return self._blanked(nearest)

    def snap(self, points: Floats) -> Floats:
        if not self._ties:
            return self.box.snap(points)
        return np.where(self.tied, self.points(self._allowed(points)), self.box.snap(points))

    def ease(self, points: Floats) -> Floats:
        if not (self._ties or self.conditions):
            return self.box.ease(points)
        values = self.values(points)
        moved = self.tied | ~self.exists(values)[:, self.columns]
        return self.box.ease(np.where(moved, self.points(values), points))

    def unease(self, eased: Floats) -> Floats:
        points = self.box.unease(eased)
        if not self._ties:
            return points
        values = self._untie(points, lambda tie, rows: tie.projected(rows))
        return np.where(self.tied, self.points(values), points)

    def present(self, points: Floats) -> Mask:
        if not self.conditions:
            return np.ones(points.shape, bool)
        return self.conditions.columns(self._allowed(points))[:, self.columns]

    def exists(self, values: Floats) -> Mask:
        """(n, width) which values of these rows belong to parameters that are not absent."""
        return self.conditions.columns(values) if self.conditions else np.ones(values.shape, bool)

    def params(self, row: Floats) -> dict[str, Any]:
        """A row of values as a worker receives it."""
        params = dict(zip(self.parameters, row[self._first_columns].tolist(), strict=True))
        for name, parameter in self._not_plain:
            params[name] = parameter.show(row[parameter.columns])
        if not self.conditions:
            return params
        return {name: params[name] for name in sorted(self.conditions.names(row))}

    def parse(self, params: Mapping[str, Any]) -> Floats:
        """The inverse of `params`. Constants may be left out, and what is absent is ignored."""
        self._refuse_unknown(params, "params")
        row = self.defaults.copy()
        for name in self.conditions.names(row) if self.conditions else self.parameters:
            parameter = self.parameters[name]
            with naming(f"params.{name}"):
                if name in params:
                    row[parameter.columns] = parameter.parse(params[name])
                elif (parameter.axes["smallest"] < parameter.axes["largest"]).any():
                    raise Invalid("is missing")
        with naming("params"):
            for tie in self.sums:
                tie.check(row[tie.columns])
        return row

    def gradient(self, point: Floats, by_name: Mapping[str, Any], sign: float = 1.0) -> Floats:
        """Carry a worker's gradient back to the coordinates; NaN for parameters it leaves out.

        The loss is `sign` times what the worker measured.
        """
        self._refuse_unknown(by_name, "gradient")
        row = self.values(point[None])[0]
        by_value = np.full(self.width, math.nan)
        for name, given in by_name.items():
            parameter = self.parameters[name]
            with naming(f"gradient.{name}"):
                by_value[parameter.columns] = parameter.gradient(row[parameter.columns], given)
        by_value *= sign
        with np.errstate(all="ignore"):
            for tie in self._ties:
                unrounded = self.box.unrounded(point[None])[0, tie.columns]
                varies = np.isin(tie.columns, self.columns)
                by_value[tie.columns] = tie.gradient(
                    unrounded, np.where(varies, by_value[tie.columns], 0)
                )
            by_value[~self.exists(row[None])[0]] = 0
            return by_value[self.columns] * self.box.slopes(point)

    def carry(self, parent: "Space", values: Floats) -> Floats:
        """Rows of `parent`'s values in this layout; NaN where they have no counterpart."""
        carried = np.full((len(values), self.width), math.nan)
        for name in self.parameters.keys() & parent.parameters.keys():
            new, old = self.parameters[name], parent.parameters[name]
            carried[:, new.columns] = new.carry(old, values[:, old.columns])
        return carried

    def _allowed(self, points: Floats) -> Floats:
        if not self._ties:
            return self.box.values(points)
        allowed = self._untie(points, lambda tie, rows: tie.allowed(rows, fold=True))
        return np.where(self._tied, allowed, self.box.values(points))

    def _untie(self, points: Floats, move: Callable[[Tie, Floats], Floats]) -> Floats:
        values = self.box.unrounded(points)
        for tie in self._ties:
            values[:, tie.columns] = move(tie, values[:, tie.columns])
        return values

    def _blanked(self, values: Floats) -> Floats:
        return np.where(self.exists(values), values, self.defaults) if self.conditions else values

    def _place_ties(self) -> list[Tie]:
        for sums in self.sums:
            sums.columns = np.array([each.columns.start for each in sums.numbers.values()])
        orders = []
        for parameter in self.parameters.values():
            if parameter.tie:
                parameter.tie.columns = np.arange(parameter.columns.start, parameter.columns.stop)
                orders.append(parameter.tie)
        return [*self.sums, *orders]

    def _refuse_unknown(self, by_name: Mapping[str, Any], field: str) -> None:
        for name in by_name:
            if name not in self.parameters:
                hint = suggest(name, self.parameters)
                raise Invalid(f"{field} names an unknown parameter {quote(name)}{hint}")
