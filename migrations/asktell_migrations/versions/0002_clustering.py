"""Datasets, clustering jobs, and the chunks that hold their rows and labels."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ROW_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "chunks",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("first_row", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "loose_chunks",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    _create_named(
        "datasets",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
    )
    _create_named(
        "clusterings",
        sa.Column("dataset_uid", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("run", sa.Text),
        sa.Column("expires_at", sa.Double),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("map", sa.Text),
    )
    op.create_index("clusterings_by_status", "clusterings", ["status", "id"])


def _create_named(table: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("id", ROW_ID, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("uid", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        *columns,
        sqlite_autoincrement=True,
    )
