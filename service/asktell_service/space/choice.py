"""`choice` and `bool` parameters: unordered values, searched by their index."""

import json
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import (
    ConfigDict,
    Field,
    model_serializer,
    model_validator,
)

from asktell_service.errors import Invalid, quote, suggest
from asktell_service.space.axes import Floats, index_axis, single
from asktell_service.space.parameter import Parameter, Spec
from asktell_service.space.value import MOST_VALUES, Value


class ChoiceSpec(Spec):
    """One of several values that have no order. Each arrives exactly as it is written here."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"type": "choice", "values": ["rush", "kite"]}]}
    )

    type: Literal["choice"]
    values: list[Value] = Field(
        min_length=1, max_length=MOST_VALUES, description="Strings, numbers, booleans or null."
    )
    start: Value = Field(None, description="The first trial's value.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        index = _Index(self.values)
        for position, value in enumerate(self.values):
            if index.find(value) != position:
                raise Invalid(f"values holds {_shown(value)} twice")
        if self._has_start() and index.find(self.start) is None:
            raise Invalid(f"start ({_shown(self.start)}) is not one of the values")
        return self

    @model_serializer(mode="wrap")
    def _dump(self, dump: Any):  # type: ignore[no-untyped-def]  # noqa: ANN202
        """Null may be a value, so a start that was left out stays out.

        A return type would replace this model in the OpenAPI schema.
        """
        fields = {name: value for name, value in dump(self).items() if name != "start"}
        return {**fields, "start": self.start} if self._has_start() else fields

    def _has_start(self) -> bool:
        if self.start is None:
            return "start" in self.model_fields_set and None in self.values
        return True

    def build(self) -> Parameter:
        return Choice(self, self.values, self._has_start())


class BoolSpec(Spec):
    """True or false."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"type": "bool", "start": True}]})

    type: Literal["bool"]
    start: bool | None = Field(None, description="The first trial's value.")

    def build(self) -> Parameter:
        return Choice(self, [False, True], self.start is not None)


class _Index:
    """Python holds 1, 1.0 and True equal. Here 1.0 finds 1 only if there is no 1.0; True never."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._positions = {(type(value), value): i for i, value in enumerate(values)}

    def find(self, value: Any) -> int | None:
        if isinstance(value, list | dict):
            return None
        kinds = (type(value), int, float) if type(value) in (int, float) else (type(value),)
        found = (self._positions.get((kind, value)) for kind in kinds)
        return next((position for position in found if position is not None), None)


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list or an object"
    return quote(value) if isinstance(value, str) else json.dumps(value)[:60]


class Choice(Parameter):
    def __init__(self, spec: ChoiceSpec | BoolSpec, values: Sequence[Any], has_start: bool) -> None:
        self.values = values
        self.levels = self.categories = len(values)
        self._index = _Index(values)
        start = self._index.find(spec.start) if has_start else None
        super().__init__(spec, index_axis(len(values)), single(start))

    def show(self, values: Floats) -> Any:
        return self.values[int(values.item())]

    def parse(self, given: Any) -> float:
        position = self._index.find(given)
        if position is not None:
            return position
        if self.spec.type == "bool":
            raise Invalid(f"must be true or false, not {_shown(given)}")
        texts = [value for value in self.values if isinstance(value, str)]
        hint = suggest(given, texts) if isinstance(given, str) else ""
        raise Invalid(f"{_shown(given)} is not one of the values{hint}")

    def carry(self, parent: Parameter, values: Floats) -> Floats:
        if not isinstance(parent, Choice):
            return self._unknown(values)
        positions = np.array([self._index.find(value) for value in parent.values], np.float64)
        return positions[values.astype(np.int64)]
