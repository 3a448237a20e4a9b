"""The clustering tables, under the conventions of `store.tables`."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, Table, Text
from sqlalchemy.schema import SchemaItem

from asktell_service.store.tables import ROW_ID, metadata

# A dataset's rows or a run's labels, by the uid of either.
chunks = Table(
    "chunks",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("first_row", BigInteger, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)

# Owners whose chunks nothing refers to: still being written, or waiting to be deleted.
loose_chunks = Table(
    "loose_chunks",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("expires_at", Double, nullable=False),
)


def _named(table: str, *items: SchemaItem) -> Table:
    return Table(
        table,
        metadata,
        Column("id", ROW_ID, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("uid", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        *items,
        sqlite_autoincrement=True,
    )


datasets = _named(
    "datasets",
    Column("digest", Text, nullable=False),
    Column("description", Text, nullable=False),
)

# Its fields are explained on `JobRow`. The large ones come last, where SQLite need not read them.
clusterings = _named(
    "clusterings",
    Column("dataset_uid", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("run", Text),
    Column("expires_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("error", Text),
    Column("request", Text, nullable=False),
    Column("result", Text),
    Column("model", Text),
    Column("map", Text),
    Index("clusterings_by_status", "status", "id"),
)
