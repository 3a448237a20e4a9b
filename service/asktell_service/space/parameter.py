"""What every kind of parameter offers the space."""

from abc import ABC, abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from asktell_service.errors import Invalid
from asktell_service.schema import Identifier, Model
from asktell_service.space.axes import Axes, Floats
from asktell_service.space.tie import Tie
from asktell_service.space.value import MOST_VALUES, Value


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


_Values = Annotated[
    list[Value],
    Field(min_length=1, max_length=MOST_VALUES),
    BeforeValidator(_listed, json_schema_input_type=list[Value] | Value),
]


class Spec(Model):
    """A parameter as the user defines it. Checking one takes no memory beyond what was sent."""

    when: dict[Identifier, _Values] | None = Field(
        None, description="It exists only while each named choice, bool or int has such a value."
    )

    @property
    def numbers(self) -> int:
        """How many numbers a worker receives."""
        return 1

    def build(self) -> "Parameter":
        raise NotImplementedError


class Parameter(ABC):
    """Turns its columns of a row of values into what a worker receives, and back.

    Methods that take a user's input raise `Invalid` with the cause; the space adds the name.
    """

    columns: slice  # set by the space
    tie: Tie | None = None  # among its own numbers
    is_plain = False  # a worker receives its one value as it is
    categories = 0  # how many unordered values there are
    levels = float("inf")  # how many values there are in all

    def __init__(self, spec: Any, axes: Axes, start: Floats | None) -> None:
        self.spec = spec
        self.axes = axes  # one for each column; equal bounds make that column a constant
        self.start = start  # the values that the user gave to start from

    @abstractmethod
    def show(self, values: Floats) -> Any:
        """What a worker receives."""

    @abstractmethod
    def parse(self, given: Any) -> Floats | float:
        """The inverse of `show`."""

    def ladder(self) -> Floats:
        """Every value, in rising order. Only called when there are few."""
        return np.arange(self.levels, dtype=np.float64)

    def gradient(self, values: Floats, given: Any) -> Floats | float:
        """Carry a gradient by what the worker received back to one by the values."""
        raise Invalid("has no order, and so no gradient")

    def carry(self, parent: "Parameter", values: Floats) -> Floats:
        """Translate rows of a forked session's values; NaN where they have no counterpart."""
        same = type(parent) is type(self) and len(parent.axes) == len(self.axes)
        return values if same else self._unknown(values)

    def _unknown(self, values: Floats) -> Floats:
        return np.full((len(values), len(self.axes)), np.nan)
