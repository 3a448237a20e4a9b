"""The tables as queries see them. Migrations create them, and a test keeps the two in step.

Times are seconds since 1970 by the database's clock. JSON is stored as text, because JSONB
reorders keys and changes numbers. No column ever holds NaN, which SQLite would turn into NULL.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

# SQLite numbers rows only through a column declared exactly INTEGER.
ROW_ID = BigInteger().with_variant(Integer, "sqlite")


def _session_key() -> Column[int]:
    parent = ForeignKey("sessions.id", ondelete="CASCADE")
    return Column("session_id", BigInteger, parent, primary_key=True, autoincrement=False)


# What a request may change. Its fields are explained on `SessionRow`.
sessions = Table(
    "sessions",
    metadata,
    Column("id", ROW_ID, primary_key=True),
    Column("name", Text, unique=True),
    Column("uid", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("max_trials", BigInteger),
    Column("target", Double),
    Column("lease_seconds", Double, nullable=False),
    Column("hold", Text),
    Column("finish_reason", Text),
    Column("pending", BigInteger, nullable=False),
    Column("complete", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    Column("expired", BigInteger, nullable=False),
    Column("imported", BigInteger, nullable=False),
    Column("next_expiry", Double),
    Column("best_trial", BigInteger),
    Column("best_value", Double),
    Column("start_trial", BigInteger),
    Column("metric_names", Text, nullable=False),
    Column("progress", Text, nullable=False),
    Column("waiting", Text, nullable=False, server_default="[]"),
    Column("stopped", BigInteger, nullable=False, server_default="0"),
    Column("saved", Double, nullable=False, server_default="0"),
    Column("reserved_until", Double, nullable=False, server_default="0"),
    sqlite_autoincrement=True,
)

# What no request changes, apart because it can be large and SQLite rewrites whole rows.
definitions = Table(
    "definitions",
    metadata,
    _session_key(),
    Column("definition", Text, nullable=False),
    Column("chosen_options", Text, nullable=False),
)

state_parts = Table(
    "state_parts",
    metadata,
    _session_key(),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

_HAS_RESULT = text("sequence IS NOT NULL")
_IS_COMPLETE = text("loss IS NOT NULL")

# Its fields are explained on `Trial`.
trials = Table(
    "trials",
    metadata,
    _session_key(),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("status", Text, nullable=False),
    Column("generation", BigInteger),
    Column("seed", BigInteger),
    Column("worker", Text),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("finished_at", Double),
    Column("value", Double),
    Column("loss", Double),
    Column("violation", Double),
    Column("metrics", Text),
    Column("constraints", Text),
    Column("error", Text),
    Column("sequence", BigInteger),
    Column("best_value", Double),
    Column("spread", Double),
    Column("source", Text, nullable=False, server_default="optimizer"),
    Column("notes", Text),
    Column("stopped_at", Double),
    Column("saved", Double),
    Index("trials_by_status", "session_id", "status", "id"),
    Index(
        "trials_by_sequence",
        *("session_id", "sequence"),
        sqlite_where=_HAS_RESULT,
        postgresql_where=_HAS_RESULT,
    ),
    Index(
        "trials_by_rank",
        *("session_id", "violation", "loss", "id"),
        sqlite_where=_IS_COMPLETE,
        postgresql_where=_IS_COMPLETE,
    ),
    sqlite_with_rowid=False,
)

# Apart from the trials, so that a heartbeat does not rewrite them.
vectors = Table(
    "vectors",
    metadata,
    _session_key(),
    Column("trial_id", BigInteger, primary_key=True, autoincrement=False),
    Column("user_values", LargeBinary, nullable=False),
    Column("point", LargeBinary),
    Column("tag", LargeBinary),
    Column("opponent", LargeBinary),
)

# Its fields are explained in `store.curves`.
curves = Table(
    "curves",
    metadata,
    _session_key(),
    Column("trial_id", BigInteger, primary_key=True, autoincrement=False),
    Column("reports", LargeBinary, nullable=False),
    Column("stop", Text),
)

replays = Table(
    "replays",
    metadata,
    Column("id", ROW_ID, primary_key=True),
    Column("key", LargeBinary, nullable=False, unique=True),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("receipt", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("sessions", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)
