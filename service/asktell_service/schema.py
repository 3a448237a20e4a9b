"""The base model and the field types that every request body is made of."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    model_validator,
)

from asktell_service.errors import Invalid, quote, suggest

LARGEST_INTEGER = 2**53
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
_IDENTIFIER_PATTERN = r"^[A-Za-z_][A-Za-z0-9_.]{0,63}$"
_PATTERNS_IN_WORDS = {
    NAME_PATTERN: "100 unaccented letters, digits, dots, dashes and underscores, "
    "starting with a letter or a digit",
    _IDENTIFIER_PATTERN: "64 unaccented letters, digits, dots and underscores, "
    "starting with a letter or an underscore",
}


def _stop_at_first_bad_item(schema: Any) -> Any:
    """Only one error is reported, and a million bad items would each build theirs."""
    if isinstance(schema, dict) and schema.get("type") in ("list", "dict"):
        schema["fail_fast"] = True
    if isinstance(schema, dict):
        _stop_at_first_bad_item([v for k, v in schema.items() if k not in ("default", "metadata")])
    elif isinstance(schema, list | tuple):
        for part in schema:
            _stop_at_first_bad_item(part)
    return schema


class Model(BaseModel):
    """Takes JSON types as they are (`"3"` and `true` are no numbers) and no unknown field."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return _stop_at_first_bad_item(handler(source))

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
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
# Parameters, metrics and actions.
Identifier = Annotated[str, Field(pattern=_IDENTIFIER_PATTERN)]


Checked = TypeVar("Checked", bound=BaseModel)


def validate(model: type[Checked], given: Any) -> Checked:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise Invalid(describe(error.errors(), given)) from None


def describe(errors: Sequence[Mapping[str, Any]], given: Any) -> str:
    """One sentence for pydantic's errors, naming the field. It never echoes the input."""
    # Of a union's alternatives, the one that got past the type has the real complaint.
    place = _place(errors[0], given)
    rivals = [each for each in errors[:20] if _place(each, given).startswith(place)]
    error = next((each for each in rivals if not each["type"].endswith("_type")), errors[0])
    if error["type"] == "literal_error" and len(rivals) > 1:
        error = errors[0]
    place, context = _place(error, given), error.get("ctx", {})
    if error["type"] == "missing":
        return f"{place or 'the body'} is required"
    if error["type"] in ("model_type", "model_attributes_type", "dict_type"):
        return f"{place or 'the body'} should be a JSON object"
    if rule := _PATTERNS_IN_WORDS.get(context.get("pattern")):
        return f"{place} is not a valid name: use up to {rule}"
    if error["type"] == "union_tag_not_found":
        return f"{place}.type is required"
    if error["type"] == "union_tag_invalid":
        return f"{place}.type should be one of {context['expected_tags']}"
    cause = str(context.get("error") or error["msg"]).replace(" after validation", "")[:300]
    if len(rivals) > 1 and rivals[-1]["type"] == "literal_error" and error is not rivals[-1]:
        cause += f", or {rivals[-1]['ctx']['expected']}"
    if cause.startswith(("Input should ", "String should ", "List should ", "Dictionary should ")):
        return f"{place or 'the body'} {cause.partition(' ')[2]}"
    return f"{place}: {cause}" if place else cause


def _place(error: Mapping[str, Any], given: Any) -> str:
    """Follow an error's location through the input, leaving out pydantic's own labels."""
    place = ""
    for position, step in enumerate(error["loc"], 1):
        is_absent = error["type"] == "missing" and position == len(error["loc"])
        if isinstance(given, list) and isinstance(step, int):
            place, given = f"{place}[{step}]", given[step] if step < len(given) else None
        elif isinstance(given, Mapping) and (step in given or is_absent):
            is_plain = str(step).replace(".", "_").isidentifier() and len(step) <= 64
            place, given = f"{place}.{step if is_plain else quote(step)}", given.get(step)
    return place.removeprefix(".")
