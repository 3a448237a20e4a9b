"""Lists: `{"items": [...], "next": cursor or null}`."""

from collections.abc import Sequence
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Query, Response
from pydantic import BaseModel, Field

from asktell_service.api.route import reply
from asktell_service.errors import Invalid
from asktell_service.schema import STORABLE
from asktell_service.store.window import Window

Item = TypeVar("Item")

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The cursor of the next page; null on the last.")


class _Listing(BaseModel):
    limit: Limit = 100
    cursor: Cursor = None
    order: Literal["oldest", "newest"] = Field("oldest", description="Which come first.")
    search: Annotated[str, Field(max_length=200), STORABLE] = Field(
        "", description="Words that a name must all contain, in any letter case."
    )

    def window(self) -> Window:
        """One row more than the limit, which tells `page` whether another page follows."""
        return Window(self.limit + 1, after(self.cursor), self.order == "newest", self.search)


# The query of a list of named things: sessions, datasets or clusterings.
Listing = Annotated[_Listing, Query()]


def after(cursor: str | None) -> int:
    """The id that a page starts after; 0 for the first."""
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 16):
        raise Invalid("cursor is not one that this list gave out")
    return int(cursor or 0)


def page(found: Sequence[tuple[int, Any]], limit: int) -> Response:
    """Reply with `limit` items, given up to `limit + 1` pairs of an id and an item."""
    following = str(found[limit - 1][0]) if len(found) > limit else None
    return reply({"items": [item for _, item in found[:limit]], "next": following})
