"""What a user may say about a file, for when it cannot be told from the content."""

import io
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from asktell_service.errors import Invalid, quote

Decimal = Literal["point", "comma"]
Unit = str  # "%", a currency sign, or "duration" for seconds
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


class ReadOptions(BaseModel):
    """Not strict, unlike request bodies: these arrive as text, in a query."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    decimal: Decimal | None = Field(default=None, description="The decimal mark.")
    header: Annotated[int, Field(ge=0, le=100)] | None = Field(
        default=None, description="The line that holds the column names; 0 if none does."
    )
    encoding: Annotated[str, Field(max_length=40)] | None = Field(
        default=None, description="Needed unless the file is in UTF-8, UTF-16 or Windows-1252."
    )
    sheet: Annotated[str, Field(max_length=200)] | None = Field(
        default=None, description="The name of a workbook's sheet, if several hold data."
    )
    text: list[str] = Field(default=[], description="Columns to read as text, whatever they hold.")
    na: list[str] = Field(default=[], description="More words that mean a missing value.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name or "utf-8")
        except (LookupError, ValueError):
            raise Invalid(f"{quote(name)} is not a known text encoding") from None
        return name
