"""`when`: parameters that exist only while others have certain values."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from asktell_service.errors import Invalid, naming, quote, suggest
from asktell_service.space.axes import Floats
from asktell_service.space.parameter import Parameter
from asktell_service.space.rule import Sum
from asktell_service.space.tie import Mask

_PARENTS = ("choice", "bool", "int")


class _Condition(NamedTuple):
    parent: str
    column: int  # the parent's
    values: frozenset[float]


class Conditions:
    """Which parameters a row of values has."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self._parameters = parameters
        self.order = _parents_first(parameters)
        self.own = {name: frozenset(self._read(name)) for name in self.order}
        self._sorted = [
            (parameters[name].columns, each.column, np.array([*sorted(each.values), np.inf]))
            for name, own in self.own.items()
            for each in own
        ]

    def names(self, row: Floats) -> Iterator[str]:
        """Those that exist, parents first. The caller may fill in each one's value as it comes."""
        present = set()
        for name, own in self.own.items():
            if all(each.parent in present and row[each.column] in each.values for each in own):
                present.add(name)
                yield name

    def columns(self, values: Floats) -> Mask:
        """Which of the (n, width) values exist."""
        present = np.ones(values.shape, bool)
        for columns, parent, wanted in self._sorted:
            is_met = wanted[wanted.searchsorted(values[:, parent])] == values[:, parent]
            present[:, columns] &= (present[:, parent] & is_met)[:, None]
        return present

    def refuse_mixed(self, sums: Sequence[Sum]) -> None:
        """An absent term could count as 0, as in a budget, or lift the rule, as in near ≤ far."""
        for each in sums:
            first, *others = each.weights
            for name in others:
                if self.own[name] != self.own[first]:
                    raise Invalid(
                        f"{each.label} names {quote(first)} and {quote(name)}, which differ in"
                        " `when`; a rule's parameters must all have the same `when`, or none"
                    )

    def _read(self, name: str) -> Iterator[_Condition]:
        for key, values in (self._parameters[name].spec.when or {}).items():
            parent = self._parameters[key]
            with naming(f"space.{name}.when.{key}"):
                held = frozenset(float(parent.parse(value)) for value in values)
            yield _Condition(key, parent.columns.start, held)


def _parents_first(parameters: Mapping[str, Parameter]) -> list[str]:
    parents = {name: sorted(parameter.spec.when or ()) for name, parameter in parameters.items()}
    for name, own in parents.items():
        for parent in own:
            if parent not in parameters:
                hint = suggest(parent, parameters)
                raise Invalid(f"space.{name}.when names an unknown parameter {quote(parent)}{hint}")
            if (kind := parameters[parent].spec.type) not in _PARENTS:
                raise Invalid(
                    f"space.{name}.when names {quote(parent)}, whose type is {kind};"
                    " a condition is on a choice, a bool or an int"
                )
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        chain = " needs ".join(map(quote, cycle[:12]))
        raise Invalid(f"space.{cycle[0]}.when is in a cycle of conditions: {chain}") from None
