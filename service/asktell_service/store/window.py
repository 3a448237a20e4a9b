"""The part of a table of named things that one page of a list shows."""

from typing import Any, NamedTuple

from sqlalchemy import Select, Table


class Window(NamedTuple):
    rows: int
    after: int = 0  # the id of the last row of the page before; 0 for the first page
    newest_first: bool = False
    search: str = ""  # words that a name must all contain, in any letter case

    def select(self, query: "Select[*tuple[Any, ...]]", table: Table) -> "Select[*tuple[Any, ...]]":
        """Narrow a query of `table`, which has the columns `id` and `name`."""
        place = table.c.id
        if self.after:
            query = query.where(place < self.after if self.newest_first else place > self.after)
        for word in self.search.split():
            query = query.where(table.c.name.icontains(word, autoescape=True))
        return query.order_by(place.desc() if self.newest_first else place).limit(self.rows)
