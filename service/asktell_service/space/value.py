"""What a choice may hold, and a condition may ask for."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, WithJsonSchema

from asktell_service.errors import Invalid
from asktell_service.schema import LARGEST_INTEGER, storable

MOST_VALUES = 10_000


def _check_value(value: Any) -> Any:
    if isinstance(value, str):
        if value != storable(value):
            raise Invalid("must not hold a NUL or half of a surrogate pair")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise Invalid("must be finite")
    elif isinstance(value, int):
        if abs(value) > LARGEST_INTEGER:
            raise Invalid("is an integer past 2^53, which JSON cannot carry; send it as a string")
    elif value is not None:
        raise Invalid("must be a string, a number, true, false or null")
    return value


# Not a union of types, which would turn 1 into 1.0 or report one error for each of its members.
Value = Annotated[
    Any,
    AfterValidator(_check_value),
    WithJsonSchema({"type": ["string", "number", "boolean", "null"]}),
]
