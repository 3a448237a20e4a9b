"""Sessions, their state and trials, idempotency records and tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ROW_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _create_sessions()
    _create_trials()
    op.create_table(
        "replays",
        sa.Column("id", ROW_ID, primary_key=True),
        sa.Column("key", sa.LargeBinary, nullable=False, unique=True),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False),
        sa.Column("receipt", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("sessions", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )


def _session_key() -> sa.Column[int]:
    parent = sa.ForeignKey("sessions.id", ondelete="CASCADE")
    return sa.Column("session_id", sa.BigInteger, parent, primary_key=True, autoincrement=False)


def _create_sessions() -> None:
    counts = ("pending", "complete", "failed", "expired", "imported")
    op.create_table(
        "sessions",
        sa.Column("id", ROW_ID, primary_key=True),
        sa.Column("name", sa.Text, unique=True),
        sa.Column("uid", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("max_trials", sa.BigInteger),
        sa.Column("target", sa.Double),
        sa.Column("lease_seconds", sa.Double, nullable=False),
        sa.Column("hold", sa.Text),
        sa.Column("finish_reason", sa.Text),
        *(sa.Column(count, sa.BigInteger, nullable=False) for count in counts),
        sa.Column("next_expiry", sa.Double),
        sa.Column("best_trial", sa.BigInteger),
        sa.Column("best_value", sa.Double),
        sa.Column("start_trial", sa.BigInteger),
        sa.Column("metric_names", sa.Text, nullable=False),
        sa.Column("progress", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "definitions",
        _session_key(),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("chosen_options", sa.Text, nullable=False),
    )
    op.create_table(
        "state_parts",
        _session_key(),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )


def _create_trials() -> None:
    op.create_table(
        "trials",
        _session_key(),
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("generation", sa.BigInteger),
        sa.Column("seed", sa.BigInteger),
        sa.Column("worker", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        *(sa.Column(time, sa.Double) for time in ("expires_at", "finished_at")),
        *(sa.Column(number, sa.Double) for number in ("value", "loss", "violation")),
        *(sa.Column(text, sa.Text) for text in ("metrics", "constraints", "error")),
        sa.Column("sequence", sa.BigInteger),
        sa.Column("best_value", sa.Double),
        sa.Column("spread", sa.Double),
        sqlite_with_rowid=False,
    )
    op.create_index("trials_by_status", "trials", ["session_id", "status", "id"])
    for name, columns, condition in (
        ("trials_by_sequence", ["sequence"], sa.text("sequence IS NOT NULL")),
        ("trials_by_rank", ["violation", "loss", "id"], sa.text("loss IS NOT NULL")),
    ):
        op.create_index(
            name,
            "trials",
            ["session_id", *columns],
            sqlite_where=condition,
            postgresql_where=condition,
        )
    op.create_table(
        "vectors",
        _session_key(),
        sa.Column("trial_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("user_values", sa.LargeBinary, nullable=False),
        sa.Column("point", sa.LargeBinary),
        sa.Column("tag", sa.LargeBinary),
    )
