"""The `space` field of a session: every kind of parameter, by name."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from asktell_service.errors import Invalid, quote
from asktell_service.limits import Limits
from asktell_service.schema import Identifier
from asktell_service.space.array import ArraySpec
from asktell_service.space.choice import BoolSpec, ChoiceSpec
from asktell_service.space.curve import CurveSpec
from asktell_service.space.number import FloatSpec, IntSpec
from asktell_service.space.policy import PolicySpec

ParameterSpec = Annotated[
    FloatSpec | IntSpec | ChoiceSpec | BoolSpec | ArraySpec | CurveSpec | PolicySpec,
    Field(discriminator="type"),
]


def _refuse_clashing_names(space: dict[str, Any]) -> dict[str, Any]:
    """Spreadsheet headers and environment variables do not tell `Speed` from `speed`."""
    seen: dict[str, str] = {}
    for name in space:
        first = seen.setdefault(name.lower(), name)
        if first != name:
            raise Invalid(f"the names {quote(first)} and {quote(name)} differ only by case")
    return space


SpaceSpec = Annotated[
    dict[Identifier, ParameterSpec],
    Field(
        min_length=1,
        description="The parameters to tune, by name. Their order has no effect.",
        examples=[
            {
                "damage": {"type": "float", "low": 1, "high": 100, "log": True, "start": 20},
                "minions": {"type": "int", "low": 0, "high": 12, "step": 2},
                "stance": {"type": "choice", "values": ["rush", "kite"]},
            }
        ],
    ),
    AfterValidator(_refuse_clashing_names),
]


def check_size(spec: SpaceSpec, limits: Limits) -> None:
    """Refuse a space that is too large, before any memory is spent on it."""
    if len(spec) > limits.parameters:
        raise Invalid(
            f"space has {len(spec):,} parameters and the limit is {limits.parameters:,};"
            " an array holds many numbers in one"
        )
    total = sum(parameter.numbers for parameter in spec.values())
    if total > limits.dimensions:
        largest = max(spec, key=lambda name: spec[name].numbers)
        raise Invalid(
            f"space.{largest} brings the space to {total:,} numbers"
            f" and the limit is {limits.dimensions:,}"
        )
