"""Large content, written and deleted a chunk a commit so that other writers get their turn.

While it is written, its owner is listed as loose, with an expiry that each chunk renews. The commit
that makes it visible takes it off that list; whatever expires there is swept away.
"""

import contextlib
from typing import Self

from sqlalchemy import Connection, bindparam, column, delete, func, insert, select, update

from asktell_service.errors import NotFound, Unavailable
from asktell_service.store.clustering.tables import chunks, loose_chunks
from asktell_service.store.database import Database
from asktell_service.store.prepared import Prepared, Values, driver, placeholders

ABANDONED_SECONDS = 600
_DISCARDED = 0.0  # an expiry that no writer renews
_SWEPT_AT_ONCE = 4
_DELETED = "the rows were deleted while they were being read"

_HOLDING = Prepared(
    select(func.max(chunks.c.first_row)).where(
        chunks.c.owner == bindparam("owner"),
        chunks.c.first_row <= bindparam("row"),
        ~select(loose_chunks).filter_by(owner=bindparam("owner")).exists(),
    )
)
_ROWID = Prepared(
    select(column("rowid"))
    .select_from(chunks)
    .filter_by(**placeholders(chunks, "owner", "first_row"))
)


class Writer:
    """Chunks added inside its `with` are discarded at the end, unless `keep` has committed."""

    def __init__(self, database: Database, owner: str) -> None:
        self._database, self.owner = database, owner
        self._begun = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        give_up = update(loose_chunks).filter_by(owner=self.owner).values(expires_at=_DISCARDED)
        if self._begun:
            with contextlib.suppress(Unavailable):  # then they expire by themselves
                self._database.write(lambda connection: connection.execute(give_up))

    def add(self, first_row: int, content: bytes) -> None:
        def append(connection: Connection) -> None:
            if not self._begun:
                connection.execute(insert(loose_chunks).values(owner=self.owner, expires_at=1.0))
            self._renew(connection)
            chunk = {"owner": self.owner, "first_row": first_row, "content": content}
            connection.execute(insert(chunks), chunk)

        self._database.write(append)
        self._begun = True

    def keep(self, connection: Connection) -> None:
        """Call this in the commit that makes something refer to the chunks."""
        if self._begun:
            self._renew(connection)
            connection.execute(delete(loose_chunks).filter_by(owner=self.owner))

    def _renew(self, connection: Connection) -> None:
        expires_at = self._database.now() + ABANDONED_SECONDS
        live = (loose_chunks.c.owner == self.owner) & (loose_chunks.c.expires_at != _DISCARDED)
        renewal = update(loose_chunks).where(live).values(expires_at=expires_at)
        if not connection.execute(renewal).rowcount:
            raise Unavailable("the write stood still for so long that it was discarded; try again")


def discard(connection: Connection, owner: str) -> None:
    """Give chunks that were kept to the sweep."""
    connection.execute(insert(loose_chunks).values(owner=owner, expires_at=_DISCARDED))


def sweep_some(database: Database) -> bool:
    """Delete a few chunks that are discarded or abandoned; False once there are none."""
    with database.read() as connection:
        expired = loose_chunks.c.expires_at < database.now()
        owner = connection.scalar(select(loose_chunks.c.owner).where(expired).limit(1))
    if owner is None:
        return False

    def remove(connection: Connection) -> None:
        claim = update(loose_chunks).filter_by(owner=owner).where(expired)
        if not connection.execute(claim.values(expires_at=_DISCARDED)).rowcount:
            return  # its writer came back
        some = select(chunks.c.first_row).filter_by(owner=owner).limit(_SWEPT_AT_ONCE)
        removal = delete(chunks).filter_by(owner=owner).where(chunks.c.first_row.in_(some))
        if connection.execute(removal).rowcount < _SWEPT_AT_ONCE:
            connection.execute(delete(loose_chunks).filter_by(owner=owner))

    database.write(remove)
    return True


def starts_after(database: Database, owner: str, row: int) -> list[int]:
    """The first rows of the chunks that follow the one holding `row`."""
    later = select(chunks.c.first_row).filter_by(owner=owner).where(chunks.c.first_row > row)
    with database.read() as connection:
        starts = list(connection.scalars(later.order_by(chunks.c.first_row)))
        loose = connection.scalar(select(loose_chunks.c.owner).filter_by(owner=owner))
        kept = connection.scalar(select(chunks.c.first_row).filter_by(owner=owner).limit(1))
    if loose or kept is None:
        raise NotFound(_DELETED)
    return starts


def holding(database: Database, owner: str, row: int) -> tuple[int, bytes]:
    """The first row and the content of the last chunk that starts at or before `row`."""
    with database.read() as connection:
        ((first_row,),) = _HOLDING.rows(connection, {"owner": owner, "row": row})
        if first_row is None:
            raise NotFound(_DELETED)
        return first_row, _content(connection, {"owner": owner, "first_row": first_row})


def _content(connection: Connection, key: Values) -> bytes:
    if connection.dialect.name != "sqlite":
        return connection.execute(select(chunks.c.content).filter_by(**key)).scalar_one()
    # A query would copy the content once more, and hold the GIL meanwhile.
    ((rowid,),) = _ROWID.rows(connection, key)
    with driver(connection).blobopen(chunks.name, "content", rowid, readonly=True) as blob:
        return blob.read()
