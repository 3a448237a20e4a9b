"""The base model and the field types that every request body is made of."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from asktell_service.errors import Invalid, quote, suggest

LARGEST_INTEGER = 2**53


class Model(BaseModel):
    """Takes JSON types as they are (`"3"` and `true` are no numbers) and no unknown field."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        if isinstance(given, dict):
            known = cls.__pydantic_fields__
            for name in given:
                if name not in known:
                    raise Invalid(f"unknown field {quote(name)}{suggest(str(name), known)}")
        return given


def _whole(value: Any) -> Any:
    """Game engines write 3 as 3.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def storable(text: str) -> str:
    """Replace what PostgreSQL refuses in text: NUL and lone surrogates."""
    return (
        text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")
    )


# Constraints reach the JSON schema only when they come before a validator, hence this pair:
# Annotated[int, Field(ge=1, le=10), WHOLE] and Annotated[str, Field(max_length=80), STORABLE].
WHOLE = BeforeValidator(_whole)
STORABLE = AfterValidator(storable)

Integer = Annotated[int, Field(ge=-LARGEST_INTEGER, le=LARGEST_INTEGER), WHOLE]
Natural = Annotated[int, Field(ge=0, le=LARGEST_INTEGER), WHOLE]
Positive = Annotated[int, Field(ge=1, le=LARGEST_INTEGER), WHOLE]
# Sessions, datasets and clusterings.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
# Parameters, metrics and actions.
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.]{0,63}$")]
